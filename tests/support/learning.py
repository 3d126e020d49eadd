"""Simulated items with features, and ways to read a trained model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import softmax

from tests.support.ratings import assign


@dataclass(frozen=True)
class Study:
    x: np.ndarray
    weights: np.ndarray
    truth: np.ndarray
    labels: pd.DataFrame

    @property
    def features(self):
        return columns(self.x)


def columns(x):
    return pd.DataFrame(x).add_prefix("f").rename_axis("item").reset_index()


def sparse_vectors(matrix):
    """A CSR array as Spark ML vectors, in the form that Parquet holds them."""
    fields = {
        "type": pa.array(np.zeros(matrix.shape[0], np.int8)),
        "size": pa.array(np.full(matrix.shape[0], matrix.shape[1], np.int32)),
        "indices": pa.ListArray.from_arrays(matrix.indptr, matrix.indices),
        "values": pa.ListArray.from_arrays(matrix.indptr, matrix.data),
    }
    vectors = pa.StructArray.from_arrays(fields.values(), fields.keys())
    return pa.table({"item": np.arange(matrix.shape[0]), "f": vectors})


def draw(rng, probabilities):
    return (rng.random((len(probabilities), 1)) > probabilities.cumsum(axis=1)[:, :-1]).sum(axis=1)


def answer(rng, truth, rates, per_item):
    """Labels from annotators with (M, K) chances of a right answer, and even errors."""
    n_annotators, n_classes = rates.shape
    item, annotator = assign(rng, len(truth), n_annotators, per_item)
    is_right = rng.random(len(item)) < rates[annotator, truth[item]]
    wrong = (truth[item] + rng.integers(1, n_classes, len(item))) % n_classes
    label = np.where(is_right, truth[item], wrong)
    return pd.DataFrame({"item": item, "annotator": annotator, "label": label})


def study(rates, n_items=300, n_features=4, per_item=3, signal=2.0, seed=0):
    """Classes drawn from a softmax whose log odds spread by about `signal`."""
    rng, rates = np.random.default_rng(seed), np.asarray(rates, float)
    x = rng.normal(size=(n_items, n_features))
    weights = rng.normal(size=(n_features, rates.shape[1]))
    weights -= weights.mean(axis=1, keepdims=True)
    weights *= signal / np.linalg.norm(weights[:, 1] - weights[:, 0])
    truth = draw(rng, softmax(x @ weights, axis=1))
    return Study(x, weights, truth, answer(rng, truth, rates, per_item))


def weights_of(result):
    """(D + 1, P) with the intercepts last."""
    table = result.coefficients
    table = table.to_pandas() if isinstance(table, pa.Table) else table
    return table["weight"].to_numpy().reshape(-1, table["feature"].nunique()).T
