"""`python -m egomem_ros` is the `egomem` command."""

import sys

from egomem_ros.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
