"""Simulated crowds whose errors are not independent, as tables of (item, annotator, label)."""

import numpy as np
import pandas as pd


def answers(rng, truth, accuracy, n_classes=2):
    """Right with the given probability (one, or one for each item), else evenly wrong."""
    wrong = (truth + rng.integers(1, n_classes, len(truth))) % n_classes
    return np.where(rng.random(len(truth)) < accuracy, truth, wrong)


def long_form(by_annotator):
    """Every annotator labels every item."""
    wide = pd.DataFrame(by_annotator).rename_axis("item").reset_index()
    return wide.melt("item", var_name="annotator", value_name="label")


def people_and_copies(n_copies, likeness=1.0, n_items=2000, n_classes=2, seed=0):
    """Three people at 80%, and a model at 70% that is entered `n_copies` times."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(n_classes, size=n_items)
    crowd = {f"person {j}": answers(rng, truth, 0.8, n_classes) for j in range(3)}
    crowd["model 0"] = answers(rng, truth, 0.7, n_classes)
    for copy in range(1, n_copies):
        crowd[f"model {copy}"] = answers(rng, crowd["model 0"], likeness, n_classes)
    return long_form(crowd), truth


def misleading_items(n_items=1500, n_annotators=9, n_classes=2, seed=0):
    """Each item has an accuracy of its own, and on some the crowd is mostly wrong. Every third
    annotator has a habit of answering 0."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(n_classes, size=n_items)
    accuracy = rng.beta(3, 1, n_items)
    crowd = {j: answers(rng, truth, accuracy, n_classes) for j in range(n_annotators)}
    for j in range(0, n_annotators, 3):
        crowd[j][rng.random(n_items) < 0.3] = 0
    return long_form(crowd), truth


def quiz(n_items=100, seed=0):
    """Three experts, and 30 people who mostly guess and find the same wrong options tempting."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(4, size=n_items)
    tempting = rng.dirichlet(np.full(4, 3.0), n_items).cumsum(axis=1)
    crowd = {}
    for j, knows in enumerate([0.95] * 3 + [0.1] * 30):
        guess = (rng.random((n_items, 1)) > tempting[:, :-1]).sum(axis=1)
        crowd[j] = np.where(rng.random(n_items) < knows, truth, guess)
    return long_form(crowd), truth


def accuracy_of(result, truth):
    posteriors = result.posteriors
    return np.mean(posteriors["label"].to_numpy() == np.asarray(truth[posteriors["item"]]))


def calibration_error(result, truth):
    """On the top label, in 15 equal bins."""
    posteriors = result.posteriors
    confidence = posteriors["confidence"].to_numpy()
    is_right = posteriors["label"].to_numpy() == np.asarray(truth[posteriors["item"]])
    bins = np.minimum((confidence * 15).astype(int), 14)
    return np.abs(np.bincount(bins, is_right - confidence)).sum() / len(bins)
