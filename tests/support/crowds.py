"""Small simulated crowds for tests, and ways to read a result."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


def votes(*rows):
    """Labels from (item, annotator, label) rows."""
    return pd.DataFrame(list(rows), columns=["item", "annotator", "label"])


@dataclass(frozen=True)
class Simulation:
    labels: pd.DataFrame
    truth: np.ndarray
    confusion: np.ndarray

    def accuracy(self, posteriors):
        return np.mean(posteriors["label"].to_numpy() == self.truth[posteriors["item"]])


def simulate(n_items=300, n_annotators=8, n_classes=3, per_item=4, class_prior=None, seed=0):
    """Independent annotators with lopsided confusion matrices. Ids and classes are integers."""
    rng = np.random.default_rng(seed)
    skill = rng.uniform(0.3, 0.85, (n_annotators, n_classes, 1))
    errors = rng.dirichlet(np.full(n_classes, 2.0), (n_annotators, n_classes))
    confusion = skill * np.eye(n_classes) + (1 - skill) * errors
    truth = rng.choice(n_classes, n_items, p=class_prior)
    item = np.repeat(np.arange(n_items), per_item)
    annotator = rng.random((n_items, n_annotators)).argsort(axis=1)[:, :per_item].ravel()
    cumulative = confusion[annotator, truth[item]].cumsum(axis=1)
    label = (rng.random((len(item), 1)) > cumulative[:, :-1]).sum(axis=1)
    labels = pd.DataFrame({"item": item, "annotator": annotator, "label": label})
    return Simulation(labels, truth, confusion)


def probabilities(posteriors):
    """(n, K), in the order of the items' ids."""
    return np.stack(posteriors.sort_values("item")["probabilities"].to_list())


def labels_of(posteriors):
    return dict(zip(posteriors["item"], posteriors["label"], strict=True))
