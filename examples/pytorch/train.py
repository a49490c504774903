"""build/train's twin in PyTorch. It runs from a clone, with python or with torchrun.

Where the package is installed, `python -m normtx train` is the same. --help lists the flags.
"""

import sys

from normtx.programs.train import main

if __name__ == "__main__":
    main(sys.argv[1:])
