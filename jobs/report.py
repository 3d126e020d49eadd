"""spark-submit jobs/report.py --from DIR"""

import sys

from crowdspark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["report", *sys.argv[1:]]))
