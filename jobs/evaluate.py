"""spark-submit jobs/evaluate.py --from DIR --truth SRC"""

import sys

from crowdspark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
