"""Real labels. The true labels are used for scoring only."""

import numpy as np
import pandas as pd
import pytest


@pytest.mark.parametrize(("name", "least"), [("rte", 0.92), ("dog", 0.83)])
def test_dawid_skene_on_spark(spark, cli, record_of, datasets, tmp_path, name, least):
    arguments = ["--labels", datasets / name / "labels.csv", "--output", tmp_path]
    outcome = cli("aggregate", *arguments, "--model", "dawid-skene", "--partitions", 4)
    assert outcome.status == 0, outcome.stderr
    assert record_of(tmp_path)["execution"]["loop"] == "executors"
    truth = pd.read_csv(datasets / name / "truth.csv", dtype=str).set_index("item")["label"]
    found = pd.read_parquet(tmp_path / "posteriors").set_index("item")["label"]
    assert (found[truth.index] == truth).mean() >= least


def test_the_example_of_dawid_and_skene(cli, datasets, tmp_path):
    folder = datasets / "anaesthetist"
    arguments = ["--labels", folder / "labels.csv", "--output", tmp_path, "--engine", "local"]
    options = ["--model", "dawid-skene", "--smoothing", 0, "--repeats", "all"]
    assert cli("aggregate", *arguments, *options).status == 0

    def beside(reference, table, keys):
        expected = pd.read_csv(
            folder / f"reference_{reference}.csv", dtype=dict.fromkeys(keys, str)
        )
        return expected.merge(pd.read_parquet(tmp_path / table), on=keys)

    assert len(beside("consensus", "posteriors", ["item", "label"])) == 45
    priors = beside("marginals", "classes", ["label"])
    rates = beside("error_rates", "confusion", ["annotator", "true_label", "given_label"])
    assert (len(priors), len(rates)) == (4, 80)
    np.testing.assert_allclose(priors["prior_y"], priors["prior_x"], atol=0.01)
    np.testing.assert_allclose(rates["probability"], rates["rate"], atol=0.01)
