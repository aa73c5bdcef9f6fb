import sys

from fastgrid.cli import main

sys.exit(main())
