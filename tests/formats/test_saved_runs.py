"""Runs that each release saved are still read, and a run from a later release is refused."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from crowdspark.outputs.run import FORMAT_VERSION
from tests.support.crowds import probabilities

READERS = [
    "aggregate --labels labels.csv --warm-start aggregate --output new",
    "plan --labels labels.csv --from aggregate --budget 5 --output new",
    "predict --from train --features features.csv --output new",
    "report --from aggregate",
    "validate --from aggregate",
]


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def run(request, cli, tmp_path, monkeypatch):
    """Runs a command line in a copy of a version's folder."""
    saved = Path(__file__).parent / f"version_{request.param}"
    monkeypatch.chdir(shutil.copytree(saved, tmp_path / "copy"))
    return lambda command: cli(*command.split(), "--engine", "local")


@pytest.mark.parametrize("command", READERS)
def test_a_saved_run_is_read(run, command):
    done = run(command)
    assert done.status == 0, done.stderr


def test_a_saved_model_predicts_what_it_did(run):
    run("predict --from train --features features.csv --output new")
    now, then = (
        probabilities(pd.read_parquet(f"{name}/predictions")) for name in ("new", "predict")
    )
    np.testing.assert_allclose(now, then, atol=1e-9)


@pytest.mark.parametrize("command", READERS)
def test_a_newer_version_is_refused(run, command):
    for path in Path().rglob("*.json"):
        document = json.loads(path.read_text()) | {"format_version": FORMAT_VERSION + 1}
        path.write_text(json.dumps(document))
    refused = run(command)
    assert (refused.status, "Upgrade crowdspark" in refused.stderr) == (2, True)
