"""spark-submit jobs/plan.py --labels SRC --budget N --output DIR"""

import sys

from crowdspark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["plan", *sys.argv[1:]]))
