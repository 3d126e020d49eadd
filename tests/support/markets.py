"""Simulated crowds with known accuracies, for tests of planning."""

import numpy as np
import pandas as pd


def crowd(accuracies, n_items=200, per_item=3, n_classes=2, seed=0, first_item=0):
    """Labels from independent annotators who spread their errors evenly, and the truth."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(n_classes, size=n_items)
    row = np.repeat(np.arange(n_items), per_item)
    annotator = rng.random((n_items, len(accuracies))).argsort(axis=1)[:, :per_item].ravel()
    is_right = rng.random(len(row)) < np.asarray(accuracies)[annotator]
    mistake = (truth[row] + rng.integers(1, n_classes, size=len(row))) % n_classes
    label = np.where(is_right, truth[row], mistake)
    return (
        pd.DataFrame({"item": row + first_item, "annotator": annotator, "label": label}),
        pd.DataFrame({"item": np.arange(n_items) + first_item, "label": truth}),
    )


def pairs(table):
    return list(zip(table["item"], table["annotator"], strict=True))


def loads(plan):
    """Requests by annotator, with 0 for everyone else who was available."""
    return plan.workloads.set_index("annotator")["n_requested"]
