"""`python -m west_memreport` is the `memreport` command."""

import sys

from .cli.main import main

if __name__ == "__main__":
    sys.exit(main())
