import numpy as np
import pandas as pd
import pytest

import crowdspark


@pytest.fixture
def simulated(cli, tmp_path):
    def run(*options):
        arguments = ["--engine", "local", "--output", tmp_path, "--overwrite", *options]
        assert cli("simulate", *arguments).status == 0
        labels, truth, annotators = (
            pd.read_parquet(tmp_path / name) for name in ("labels", "truth", "annotators")
        )
        return labels.sort_values(["item", "annotator"], ignore_index=True), truth, annotators

    return run


def test_the_seed_alone_decides_the_data(simulated):
    first = simulated("--seed", 3)[0]
    pd.testing.assert_frame_equal(first, simulated("--seed", 3, "--partitions", 7)[0])
    assert not first.equals(simulated("--seed", 4)[0])


def test_annotators_are_as_accurate_as_their_parameters_say(simulated):
    labels, truth, annotators = simulated(
        *("--n-items", 20_000, "--n-annotators", 20, "--n-classes", 4, "--ids", "integer")
    )
    assert (labels.groupby("item")["annotator"].nunique() == 5).all()
    assert labels["annotator"].value_counts().between(4700, 5300).all()
    both = labels.merge(truth, on="item")
    observed = (both["label_x"] == both["label_y"]).groupby(both["annotator"]).mean()
    np.testing.assert_allclose(observed, annotators["accuracy"], atol=0.025)
    estimated = crowdspark.aggregate(labels, model="dawid-skene").annotators["accuracy"]
    np.testing.assert_allclose(estimated, annotators["accuracy"], atol=0.03)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--n-annotators", 3], "cannot give 5 labels"),
        (["--accuracy", 0.4], "no better than guessing"),
        (["--classes", "a,b", "--n-classes", 3], "as many as --n-classes"),
        (["--classes", "a,b,b"], "different classes"),
    ],
)
def test_an_impossible_crowd_is_refused(cli, tmp_path, options, message):
    outcome = cli("simulate", "--engine", "local", "--output", tmp_path, *options)
    assert outcome.status == 2
    assert message in outcome.stderr
