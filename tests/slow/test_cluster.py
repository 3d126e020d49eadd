"""Jobs on a standalone cluster, from the built zip, with crowdspark installed nowhere."""

import os
import signal

import numpy as np
import pandas as pd
import pytest

import crowdspark
from tests.slow.cluster import standalone
from tests.slow.processes import TIMEOUT_SECONDS, run, started, variables, wait_until
from tests.slow.results import assert_ran_on_executors, assert_same_posteriors
from tests.support.crowds import simulate


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with standalone(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def crowd(tmp_path):
    crowd = simulate()
    crowd.labels.to_parquet(tmp_path / "labels.parquet")
    return crowd


def test_losing_an_executor_in_mid_fit_changes_nothing(cluster, dist, crowd, tmp_path):
    options = {"cwd": tmp_path, "env": variables(cluster.prefix)}
    run(cluster.prefix / "bin" / "python", "-c", "import crowdspark", status=1, **options)
    fit = {"model": "dawid-skene", "max_iter": 12, "tol": 0}
    crowdspark.aggregate(crowd.labels, output=tmp_path / "undisturbed", **fit)

    command = cluster.submit(
        *(dist, "aggregate", "--labels", "labels.parquet", "--output", "run"),
        *(f"--{name.replace('_', '-')}={value}" for name, value in fit.items()),
        *("--partitions", 4, "--annotator-partitions", 2),
    )
    log = tmp_path / "driver.log"
    with started(*command, log=log, **options) as driver:
        wait_until(lambda: "dawid-skene: iteration" in log.read_text(), driver, log)
        victim, _ = cluster.executor_ids()
        os.kill(victim, signal.SIGKILL)
        assert driver.wait(TIMEOUT_SECONDS) == 0, log.read_text()[-8000:]

    assert "Lost executor" in log.read_text()
    assert_ran_on_executors(tmp_path / "run")
    assert_same_posteriors(tmp_path / "run", tmp_path / "undisturbed")


def test_executors_with_no_libraries_train_in_the_packed_environment(
    cluster, dist, crowd, tmp_path
):
    run(cluster.bare_python, "-I", "-c", "import numpy", status=1)
    noise = np.random.default_rng(0).normal(size=len(crowd.truth))
    features = pd.DataFrame({"item": np.arange(len(noise)), "x": crowd.truth + noise})
    features.to_parquet(tmp_path / "features.parquet")
    crowdspark.train(crowd.labels, features, penalty=1, max_iter=2, output=tmp_path / "local")

    command = cluster.submit(
        *(dist, "train", "--labels", "labels.parquet", "--features", "features.parquet"),
        *("--output", "run", "--partitions", 2, "--penalty", 1, "--max-iter", 2),
        packed_environment=True,
    )
    run(*command, cwd=tmp_path, env=variables(cluster.prefix))
    assert_ran_on_executors(tmp_path / "run")
    assert_same_posteriors(tmp_path / "run", tmp_path / "local", tolerance=1e-6)
