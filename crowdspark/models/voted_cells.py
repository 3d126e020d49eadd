"""Posteriors over many classes, in time that grows with the labels and not with the classes.

Where a label is evidence only for the class that it names, the classes that nobody gave an item
keep the ratios of the class prior. They need not be visited one by one.
"""

from dataclasses import dataclass

import numpy as np

from crowdspark.blocks.arrays import Floats
from crowdspark.blocks.block import Block, sum_by


@dataclass(frozen=True)
class Expectation:
    """What an E-step needs of the posteriors."""

    of_given: Floats
    """(L,) the probability that each label is right."""
    class_counts: Floats
    """(K,) the expected items of each class."""
    log_evidence: float


def expect_shares(block: Block, n_classes: int) -> Expectation:
    """The same of `vote_shares`, for a block with no item priors."""
    totals = block.sum_by_item(np.ones(block.n_labels))
    per_vote = ~block.is_gold[block.label_item] / totals[block.label_item]
    of_given = block.votes_alike(n_classes) * per_vote
    counts = sum_by(block.label_class, block.weighted(per_vote), n_classes)
    counts += np.count_nonzero((totals == 0) & ~block.is_gold) / n_classes
    if block.gold is not None:
        of_given[block.label_class == block.gold_class[block.label_item]] = 1
        counts += np.bincount(block.gold.values, minlength=n_classes)
    return Expectation(of_given, counts, 0.0)


def expect_voted(block: Block, log_odds: Floats, log_class_prior: Floats) -> Expectation:
    """`bayes` for a block with no item priors, given (L,) each label's evidence for its class."""
    n_classes, prior = len(log_class_prior), np.exp(log_class_prior)
    cells, label_cell = np.unique(
        block.label_item * n_classes + block.label_class, return_inverse=True
    )
    item, given = np.divmod(cells, n_classes)
    scores = sum_by(label_cell, block.weighted(log_odds), len(cells))

    top = np.zeros(block.n_items)
    np.maximum.at(top, item, scores)
    voted = prior[given] * np.exp(scores - top[item])
    unvoted_prior = np.maximum(prior.sum() - sum_by(item, prior[given], block.n_items), 0)
    totals = sum_by(item, voted, block.n_items) + unvoted_prior * np.exp(-top)
    probability = voted / totals[item]
    unvoted_ratio = np.exp(-top) / totals
    log_evidence = top + np.log(totals)

    counts = np.zeros(n_classes)
    if block.gold is not None:
        is_gold_class = given == block.gold_class[item]
        probability[block.is_gold[item]] = unvoted_ratio[block.is_gold] = 0
        log_evidence[block.gold.items] = log_class_prior[block.gold.values]
        log_evidence[item[is_gold_class]] += scores[is_gold_class]
        counts += np.bincount(block.gold.values, minlength=n_classes)
    counts += prior * unvoted_ratio.sum()
    counts += sum_by(given, probability - prior[given] * unvoted_ratio[item], n_classes)
    if block.gold is not None:
        probability[is_gold_class] = 1
    return Expectation(probability[label_cell], np.maximum(counts, 0), float(log_evidence.sum()))
