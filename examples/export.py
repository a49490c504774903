"""Turns a checkpoint into a model for Hugging Face Transformers. --help says how.

This runs from a clone. Where the package is installed, `python -m normtx export` is the same.
"""

import sys
from pathlib import Path

if __name__ == "__main__":
    examples = Path(__file__).resolve().parent
    sys.path.insert(0, str(examples / "pytorch"))
    from normtx.convert.exporting import main

    main(sys.argv[1:], usual_eval=examples.parent / "build" / "eval")
