"""usage: python -m normtx PROGRAM ..., where PROGRAM is one of

  train    train a model, as build/train does
  twin     compare your placement in Python with the same in C
  export   turn a checkpoint into a model for Transformers
  import   bring such a model back

PROGRAM --help says more.
"""

import importlib
import sys

PROGRAMS = {
    "train": "programs.train",
    "twin": "programs.twin",
    "export": "convert.exporting",
    "import": "convert.importing",
}

if __name__ == "__main__":
    name = sys.argv[1] if len(sys.argv) > 1 else ""
    if name not in PROGRAMS:
        asked = name in ("--help", "-h")
        print(__doc__, end="", file=sys.stdout if asked else sys.stderr)
        sys.exit(0 if asked else 2)
    importlib.import_module(f"normtx.{PROGRAMS[name]}").main(sys.argv[2:])
