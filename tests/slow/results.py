"""Comparing what runs wrote."""

import json

import numpy as np
import pandas as pd

from tests.support.crowds import probabilities


def assert_same_posteriors(run, expected, tolerance=1e-9):
    found, wanted = (pd.read_parquet(folder / "posteriors") for folder in (run, expected))
    assert sorted(found["item"]) == sorted(wanted["item"])
    np.testing.assert_allclose(probabilities(found), probabilities(wanted), atol=tolerance, rtol=0)


def assert_ran_on_executors(run):
    assert json.loads((run / "run.json").read_text())["execution"]["loop"] == "executors"


def visible_files(run):
    """The content of each file that a reader of the folder would see."""
    files = (path for path in run.rglob("*") if path.is_file() and ".crowdspark" not in path.parts)
    return {path: path.read_bytes() for path in files}
