"""spark-submit jobs/predict.py --from DIR --features SRC --output DIR"""

import sys

from crowdspark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["predict", *sys.argv[1:]]))
