"""spark-submit jobs/replay.py --labels SRC --truth SRC --output DIR"""

import sys

from crowdspark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["replay", *sys.argv[1:]]))
