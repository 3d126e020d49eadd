"""`train` on 1M items x 50 features x 5 labels, beside Spark ML: python -m benchmarks.training

The data is simulated. A third of the items are positive, and sensitivities and specificities are
drawn from different ranges, so the majority vote misses more positives than it invents.
"""

import json
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.special import expit

from benchmarks import harness

N_ITEMS, N_FEATURES, N_ANNOTATORS, PER_ITEM = 1_000_000, 50, 1_000, 5
N_FILES, N_TEST = 8, 200_000
SENSITIVITY, SPECIFICITY = (0.4, 0.9), (0.6, 0.95)
WEIGHTS = np.append(np.random.default_rng(0).normal(0, 3 / N_FEATURES**0.5, N_FEATURES), -1.5)
"""The intercept is last."""


def items(rng, n_items):
    x = rng.normal(size=(n_items, N_FEATURES))
    return x, rng.random(n_items) < expit(x @ WEIGHTS[:-1] + WEIGHTS[-1])


def simulated(n_items):
    """A folder with labels/ and features/, made on first use."""
    folder = harness.WORK / f"training-{n_items}"
    if (folder / "whole").exists():
        return folder
    rng = np.random.default_rng(1)
    rates = np.stack([rng.uniform(*bounds, N_ANNOTATORS) for bounds in (SPECIFICITY, SENSITIVITY)])
    for at, ids in enumerate(np.array_split(np.arange(n_items), N_FILES)):
        x, truth = items(rng, len(ids))
        gaps = rng.integers(1, N_ANNOTATORS // PER_ITEM, (len(ids), PER_ITEM)).cumsum(axis=1)
        annotator = (gaps + rng.integers(N_ANNOTATORS, size=(len(ids), 1))).ravel() % N_ANNOTATORS
        true = np.repeat(truth, PER_ITEM).astype(np.int64)
        label = np.where(rng.random(len(true)) < rates[true, annotator], true, 1 - true)
        tables = {
            "labels": {"item": np.repeat(ids, PER_ITEM), "annotator": annotator, "label": label},
            "features": {"item": ids} | {f"f{index}": column for index, column in enumerate(x.T)},
        }
        for name, columns in tables.items():
            (folder / name).mkdir(parents=True, exist_ok=True)
            pq.write_table(pa.table(columns), folder / name / f"part-{at}.parquet")
    (folder / "whole").touch()
    return folder


def spark_ml(data):
    script = harness.ROOT / "benchmarks" / "baselines" / "spark_ml.py"
    output = harness.WORK / "training-spark-ml.json"
    cost = harness.measure([sys.executable, script, data / "labels", data / "features", output])
    return cost, np.array(json.loads(output.read_text("utf-8")))


def crowdspark(data, engine):
    output = harness.WORK / f"training-{engine}"
    inputs = {"labels": data / "labels", "features": data / "features"}
    cost, record = harness.crowdspark("train", output, engine=engine, **inputs)
    print(f"{engine}: {record['iterations']} iterations, {record['seconds']}", file=sys.stderr)
    return cost, pq.read_table(output / "coefficients")["weight"].to_numpy()


def scores(weights):
    """Accuracy and log-loss on new items."""
    x, truth = items(np.random.default_rng(2), N_TEST)
    margins = np.where(truth, 1, -1) * (x @ weights[:-1] + weights[-1])
    return f"{np.mean(margins > 0):.2%}", f"{np.logaddexp(0, -margins).mean():.3f}"


def main():
    data = simulated(round(N_ITEMS * harness.arguments(__doc__).parse_args().scale))
    results = {
        "Spark ML on the majority vote": spark_ml(data),
        "crowdspark on Spark": crowdspark(data, "spark"),
        "crowdspark, local engine": crowdspark(data, "local"),
    }
    baseline = next(iter(results.values()))[0].seconds
    rows = [
        [
            name,
            f"{cost.seconds:.1f} s",
            f"{cost.seconds / baseline:.2f}",
            f"{cost.peak_gb:.1f} GB",
            *scores(weights),
        ]
        for name, (cost, weights) in results.items()
    ]
    header = ["", "whole process", "ratio", "peak memory", "test accuracy", "test log-loss"]
    harness.print_table(header, [*rows, ["the true weights", "", "", "", *scores(WEIGHTS)]])


if __name__ == "__main__":
    main()
