"""SIGKILL of the driver, and a write that fails. test_publish.py kills one that is publishing."""

import resource
import sys
from functools import partial

import pytest

import crowdspark
from crowdspark.storage.arrow import LocalStorage
from crowdspark.storage.lease import leased
from tests.slow.processes import kill, run, started, variables, wait_until
from tests.slow.results import assert_same_posteriors, visible_files
from tests.support.crowds import simulate
from tests.support.paths import ROOT


@pytest.fixture
def output(tmp_path):
    """It holds an earlier run, and `undisturbed` beside it holds what the next should be."""
    labels = simulate().labels
    labels.to_parquet(tmp_path / "labels.parquet")
    crowdspark.aggregate(labels[:100], model="majority", output=tmp_path / "run")
    fit = {"model": "dawid-skene", "max_iter": 12, "tol": 0}
    crowdspark.aggregate(labels, output=tmp_path / "undisturbed", **fit)
    return tmp_path / "run"


def aggregate(output, *options):
    return (
        *(sys.executable, "-m", "crowdspark", "aggregate", "--output", output, "--overwrite"),
        *("--labels", output.parent / "labels.parquet", "--model", "dawid-skene"),
        *("--max-iter", 12, "--tol", 0, *options),
    )


@pytest.fixture
def options(tmp_path):
    return {"cwd": tmp_path, "env": variables(sys.prefix, PYTHONPATH=ROOT)}


def test_killed_while_fitting_and_again_while_writing(output, options, tmp_path):
    earlier, log = visible_files(output), tmp_path / "driver.log"
    resuming = ("--checkpoint-seconds", 0, "--resume")
    command = aggregate(output, "--partitions", 2, "--annotator-partitions", 2, *resuming)

    def kill_when(condition):
        with started(*command, log=log, **options) as driver:
            wait_until(condition, driver, log)
            kill(driver)
        assert visible_files(output) == earlier

    # While we hold the folder's lock the driver cannot commit, however late the signal is.
    with leased(LocalStorage(), f"{output}/.crowdspark/writers") as lease, lease.lock():
        kill_when(lambda: "dawid-skene: iteration" in log.read_text())
        assert "Phase: write" not in log.read_text()
        kill_when(lambda: any(output.glob(".crowdspark/writers/*/new/posteriors/*.parquet")))
        assert "Resuming dawid-skene after iteration" in log.read_text()
    LocalStorage().delete(lease.folder)

    last_try = run(*aggregate(output, "--engine", "local", *resuming), **options)
    assert "after iteration 12" in last_try.stderr
    assert_same_posteriors(output, tmp_path / "undisturbed")
    assert not (output / ".crowdspark").exists()


def test_a_write_that_fails(output, options, tmp_path):
    earlier, command = visible_files(output), aggregate(output, "--engine", "local")
    small_files_only = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (4096, 4096))
    failed = run(*command, status=1, preexec_fn=small_files_only, **options)
    assert "File too large" in failed.stderr
    assert "Traceback" not in failed.stderr
    assert visible_files(output) == earlier

    run(*command, **options)
    assert_same_posteriors(output, tmp_path / "undisturbed")
