"""`python -m neuroevo_experiments` is the `neuroevo` command."""

import sys

from neuroevo_experiments._cli import main

if __name__ == "__main__":
    sys.exit(main())
