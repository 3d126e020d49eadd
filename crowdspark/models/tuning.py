"""Empirical Bayes: a prior's strength is the one under which the counts are most probable."""

from typing import Any, Protocol, Self

import numpy as np
from scipy.special import gammaln

from crowdspark.blocks.arrays import Floats, Ints
from crowdspark.models.loop import Model
from crowdspark.models.passes import Parameters

STRENGTHS = 2.0 ** np.array([*range(9), 10, 12, 14])
"""The candidates, in imagined labels. On a grid, rounding errors cannot move the choice."""
FIRST_STRENGTH = 4.0


class Tunable(Model[Parameters, Any, Any, Any], Protocol[Parameters]):
    """A model whose priors have strengths to choose."""

    def score_strengths(self, annotators: Ints, rows: Any, totals: Any) -> Any:
        """(A, len(STRENGTHS)) each annotator's log marginal likelihood, or a tree of those."""

    def with_strengths(self, scores: Any) -> Self:
        """The model with the best strengths, given the scores summed over annotators."""


def log_marginals(counts: Floats, centre: Floats) -> Floats:
    """(A, len(STRENGTHS)) the Dirichlet-multinomial likelihood of (A, rows, cells) counts."""
    totals = counts.sum(axis=2)
    columns = [
        (gammaln(counts + strength * centre) - gammaln(strength * centre)).sum(axis=(1, 2))
        - (gammaln(totals + strength) - gammaln(strength)).sum(axis=1)
        for strength in STRENGTHS
    ]
    return np.column_stack(columns)


def best_strength(scores: Floats) -> float:
    """Of the strengths that score best, up to rounding, the strongest."""
    return float(STRENGTHS[scores >= scores.max() - 1e-6][-1])
