"""10M labels on one executor and on two, a core each: python -m benchmarks.executors

Each run is confined to a core for each executor. Otherwise a lone executor's JVM would take the
spare one, and the run would not be on one core at all.
"""

import os
import sys
from pathlib import Path

import psutil
import pyspark

from benchmarks import harness

SPARK_HOME = Path(pyspark.__file__).parent


def run(n_executors, data):
    """Seconds for the whole process, and for the iterations."""
    output = harness.WORK / "executors"
    options = {"model": "dawid-skene", "max_iter": 20, "tol": 0, "partitions": 10}
    cost = harness.measure(
        [
            SPARK_HOME / "bin" / "spark-submit",
            *("--master", f"local-cluster[{n_executors},1,2048]", "--executor-memory", "2g"),
            *("--conf", f"spark.default.parallelism={n_executors}"),
            *("--conf", f"spark.executorEnv.PYTHONPATH={harness.ROOT}"),
            harness.ROOT / "jobs" / "aggregate.py",
            *harness.flags(output, labels=data / "labels", **options),
        ]
    )
    return cost.seconds, harness.record_of(output)["seconds"]["fit"]


def main():
    data = harness.ten_million(harness.arguments(__doc__).parse_args().scale)
    os.environ.update(
        PYSPARK_PYTHON=sys.executable, SPARK_HOME=str(SPARK_HOME), SPARK_LOCAL_IP="127.0.0.1"
    )
    cores, results = psutil.Process().cpu_affinity(), {}
    for count in (1, 2):
        psutil.Process().cpu_affinity(cores[:count])
        results[count] = run(count, data)
    whole_alone, fit_alone = results[1]
    harness.print_table(
        ["executors", "whole process", "speed-up", "iterations", "speed-up"],
        [
            [
                n,
                f"{whole:.1f} s",
                f"{whole_alone / whole:.2f}",
                f"{fit:.1f} s",
                f"{fit_alone / fit:.2f}",
            ]
            for n, (whole, fit) in results.items()
        ],
    )


if __name__ == "__main__":
    main()
