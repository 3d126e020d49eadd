"""spark-submit jobs/simulate.py --output DIR"""

import sys

from crowdspark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["simulate", *sys.argv[1:]]))
