"""From the evidence for each class to an item's class probabilities."""

from functools import reduce

import numpy as np

from crowdspark.blocks.arrays import Floats
from crowdspark.blocks.block import Block
from crowdspark.models.priors import normalise

_SMALLEST_PROBABILITY = 1e-12
_NARROW = 16


def safe_log(probabilities: Floats) -> Floats:
    """A finite logarithm, so that no single label can rule a class out."""
    return np.log(np.maximum(probabilities, _SMALLEST_PROBABILITY))


def row_max(values: Floats) -> Floats:
    """(n,) each row's maximum. NumPy reduces short rows slowly, so those go column by column."""
    top: Floats = reduce(np.maximum, values.T) if values.shape[1] <= _NARROW else values.max(axis=1)
    return top


def softmax(log_scores: Floats) -> tuple[Floats, Floats]:
    """(n, K) probabilities and (n,) the log of each row's normaliser."""
    top = row_max(log_scores)
    scores = log_scores - top[:, None]
    np.exp(scores, out=scores)
    totals = scores @ np.ones(scores.shape[1])
    scores /= totals[:, None]
    return scores, top + np.log(totals)


def bayes(block: Block, log_likelihood: Floats, log_class_prior: Floats) -> tuple[Floats, float]:
    """(n, K) class probabilities, and the log evidence of the whole block.

    `log_class_prior` is (K,) or (n, K). An item's own prior replaces it, and gold overrides both.
    """
    log_joint = log_likelihood + log_class_prior
    if block.prior is not None:
        items = block.prior.items
        log_joint[items] = log_likelihood[items] + safe_log(block.prior.values)
    probabilities, log_evidence = softmax(log_joint)
    if block.gold is not None:
        log_evidence[block.gold.items] = log_joint[block.gold.items, block.gold.values]
    return clamp_to_gold(block, probabilities), float(log_evidence.sum())


def vote_shares(block: Block, n_classes: int) -> Floats:
    """(n, K) each class's share of an item's votes, or its gold."""
    votes = block.sum_by_item_and_class(np.ones(block.n_labels), n_classes)
    return clamp_to_gold(block, normalise(votes))


def clamp_to_gold(block: Block, probabilities: Floats) -> Floats:
    """Make gold items certain, in place."""
    if block.gold is not None:
        probabilities[block.gold.items] = 0
        probabilities[block.gold.items, block.gold.values] = 1
    return probabilities


def class_counts(block: Block, probabilities: Floats) -> Floats:
    """(K,) the expected items of each class, among those that share the common class prior."""
    counted = np.ones(block.n_items)
    if block.prior is not None:
        counted[block.prior.items] = 0
    counts: Floats = counted @ probabilities
    return counts
