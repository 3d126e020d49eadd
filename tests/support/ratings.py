"""Simulated numbers and grades for tests."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Ratings:
    labels: pd.DataFrame
    truth: np.ndarray
    bias: np.ndarray
    noise: np.ndarray

    def error(self, posteriors):
        return rms(posteriors["value"].to_numpy() - self.truth[posteriors["item"]])


def rms(errors):
    return float(np.sqrt(np.mean(np.square(errors))))


def assign(rng, n_items, n_annotators, per_item):
    """The item and the annotator of each label."""
    annotator = rng.random((n_items, n_annotators)).argsort(axis=1)[:, :per_item].ravel()
    return np.repeat(np.arange(n_items), per_item), annotator


def rate(truth, n_annotators=10, per_item=4, noise=(1.0, 6.0), bias=3.0, seed=0):
    """Annotators with normal noise, and biases that average to 0."""
    rng = np.random.default_rng(seed)
    biases = rng.permutation(np.linspace(-bias, bias, n_annotators))
    noises = np.geomspace(*noise, n_annotators)
    item, annotator = assign(rng, len(truth), n_annotators, per_item)
    label = truth[item] + biases[annotator] + noises[annotator] * rng.normal(size=len(item))
    labels = pd.DataFrame({"item": item, "annotator": annotator, "label": label})
    return Ratings(labels, truth, biases, noises)


def grade(truth, n_grades, **options):
    """The same, rounded to the grades from 0."""
    labels = rate(truth, noise=(0.4, 1.2), bias=0.5, **options).labels
    return labels.assign(label=labels["label"].round().clip(0, n_grades - 1).astype(int))
