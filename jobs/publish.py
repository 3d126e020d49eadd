"""spark-submit jobs/publish.py --from DIR --to TARGET"""

import sys

from crowdspark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["publish", *sys.argv[1:]]))
