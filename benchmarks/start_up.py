"""A small file beside the least that Spark can do: python -m benchmarks.start_up LABELS"""

import argparse
import statistics
import sys

from benchmarks import harness

ONE_ROW = """
import sys
from pyspark.sql import SparkSession
builder = SparkSession.builder.master("local[*]").config("spark.driver.host", "127.0.0.1")
spark = builder.config("spark.ui.enabled", "false").getOrCreate()
spark.range(1).write.mode("overwrite").parquet(sys.argv[1])
spark.stop()
"""
REPEATS = 3


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", help="a small file of labels")
    labels, output = parser.parse_args().labels, harness.WORK / "start-up"
    aggregate = ["-m", "crowdspark", "aggregate", *harness.flags(output, labels=labels)]
    commands = {
        "start Spark and write one row": ["-c", ONE_ROW, harness.WORK / "one-row"],
        "aggregate": aggregate,
        "aggregate --engine local": [*aggregate, "--engine", "local"],
    }
    rows = []
    for name, command in commands.items():
        runs = [harness.measure([sys.executable, *command]).seconds for _ in range(REPEATS)]
        rows.append([name, f"{statistics.median(runs):.1f} s"])
    harness.print_table(["", f"whole process, median of {REPEATS}"], rows)


if __name__ == "__main__":
    main()
