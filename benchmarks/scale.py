"""100M labels in a 4 GB heap, beside the same job on 10M: python -m benchmarks.scale"""

import os

from benchmarks import harness

FIXED = {"model": "dawid-skene", "max_iter": 10, "tol": 0}
JOBS = (
    ("dawid-skene", 1_000_000, FIXED),
    ("dawid-skene", 10_000_000, FIXED),
    ("auto", 10_000_000, {}),
)


def row(name, n_items, options):
    data = harness.simulated(
        n_items=n_items, n_annotators=10_000, labels_per_item=10, ids="integer"
    )
    output = harness.WORK / "scale"
    cost, record = harness.crowdspark("aggregate", output, labels=data / "labels", **options)
    return [
        name,
        f"{record['labels_used']:,}",
        f"{cost.seconds:.0f} s",
        ", ".join(f"{phase} {seconds:.0f}" for phase, seconds in record["seconds"].items()),
        f"{cost.peak_gb:.1f} GB",
        f"{harness.accuracy(output / 'posteriors', data / 'truth'):.2%}",
    ]


def main():
    scale = harness.arguments(__doc__).parse_args().scale
    os.environ["SPARK_DRIVER_MEMORY"] = "4g"
    harness.print_table(
        ["model", "labels", "whole process", "seconds by phase", "peak memory", "accuracy"],
        [row(name, round(n_items * scale), options) for name, n_items, options in JOBS],
    )


if __name__ == "__main__":
    main()
