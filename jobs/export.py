"""spark-submit jobs/export.py --from DIR --output FILE"""

import sys

from crowdspark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["export", *sys.argv[1:]]))
