"""Numbers, grades and trained models on the public label sets: python -m benchmarks.ratings"""

import numpy as np
import pandas as pd

import crowdspark
from benchmarks import harness


def read(name, table):
    return pd.read_csv(harness.DATASETS / name / f"{table}.csv")


def score(found, truth, classes):
    """Of posteriors or predictions."""
    both = found.merge(truth.rename(columns={"label": "true"}))
    if "value" in both:
        errors = both["value"] - both["true"]
        covered = np.mean(errors.abs() < 1.96 * both["std"])
        return f"RMSE {np.sqrt(np.mean(errors**2)):.4g}, 95% intervals cover {covered:.0%}"
    true = pd.Index(classes).get_indexer(both["true"].astype(str))
    chance = np.stack(both["probabilities"])[np.arange(len(both)), true]
    return (
        f"{np.mean(both['label'] == both['true']):.1%} right, "
        f"{both['confidence'].mean():.1%} sure, log-loss {-np.log(chance.clip(1e-6)).mean():.2f}"
    )


def aggregated(name, task, model):
    result = crowdspark.aggregate(read(name, "labels"), task=task, model=model)
    return (
        name,
        f"{task}, {model}",
        score(result.posteriors, read(name, "truth"), result.run["classes"]),
        "",
    )


def trained(name, model):
    result = crowdspark.train(read(name, "labels"), read(name, "features"), model=model)
    predictions = crowdspark.predict(result, read(name, "test_features")).predictions
    tables = ((result.posteriors, "truth"), (predictions, "test_truth"))
    return name, model, *(score(t, read(name, truth), result.run["classes"]) for t, truth in tables)


def main():
    rows = [aggregated(name, "continuous", "gaussian") for name in ("emotion", "movie_reviews")]
    for name in ("web", "adult"):
        rows += [aggregated(name, "ordinal", model) for model in ("ordinal", "auto")]
    rows += [trained("music", "logistic"), trained("movie_reviews", "linear")]
    harness.print_table(["set", "model", "labelled items", "test items"], rows)


if __name__ == "__main__":
    main()
