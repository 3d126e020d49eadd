"""spark-submit jobs/validate.py --labels SRC [--output DIR], or --from DIR"""

import sys

from crowdspark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["validate", *sys.argv[1:]]))
