"""Turns a folder that export.py wrote back into a checkpoint. --help says how.

This runs from a clone. Where the package is installed, `python -m normtx import` is the same.
"""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parent / "pytorch"))
    from normtx.convert.importing import main

    main(sys.argv[1:])
