"""`python -m crowdspark`."""

import sys

from crowdspark.cli.main import main

sys.exit(main())
