"""Run the command line as `python -m certmetric`."""

import sys

from certmetric.cli import main

if __name__ == "__main__":
    sys.exit(main())
