"""spark-submit jobs/count.py --labels SRC --since TIME --until TIME"""

import sys

from crowdspark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["count", *sys.argv[1:]]))
