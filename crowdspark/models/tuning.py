"""Empirical Bayes: a prior's strength is the one under which the counts are most probable."""

from dataclasses import replace
from functools import partial
from typing import Any, Protocol, Self

import numpy as np
from scipy.special import gammaln

from crowdspark.blocks import trees
from crowdspark.blocks.arrays import Floats, Ints
from crowdspark.blocks.block import Block
from crowdspark.models.loop import Model, iterate, step
from crowdspark.models.passes import Parameters, Passes, State, Trace
from crowdspark.models.problem import Problem

STRENGTHS = 2.0 ** np.arange(11)
"""The candidates, in imagined labels. On a grid, rounding errors cannot move the choice."""
FIRST_STRENGTH = 4.0

_ROUNDS = 2
_STEPS_PER_ROUND = 3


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


def fit_tuned(
    model: Tunable[Parameters], passes: Passes, problem: Problem, start: Parameters | None = None
) -> tuple[Tunable[Parameters], State[Parameters]]:
    """Choose the strengths in the first few iterations, then iterate with them held fixed."""
    most = problem.options.max_iter
    parameters = step(model, passes, None)[0] if start is None else start
    objectives: list[float] = []
    while len(objectives) < _ROUNDS * _STEPS_PER_ROUND and len(objectives) + 1 < most:
        parameters, objective = step(model, passes, parameters)
        objectives.append(objective)
        if len(objectives) % _STEPS_PER_ROUND == 0:
            model = _retuned(model, passes, parameters)
    rest = replace(problem, options=replace(problem.options, max_iter=most - len(objectives)))
    state = iterate(model, passes, rest, parameters)
    trace = Trace((*objectives, *state.trace.objective), state.trace.converged)
    return model, State(state.parameters, trace)


def refit_tuned(
    model: Tunable[Parameters], passes: Passes, problem: Problem, earlier: Parameters
) -> tuple[Tunable[Parameters], State[Parameters]]:
    """The same from an earlier run's parameters, which are close enough to choose strengths by."""
    model = _retuned(model, passes, earlier)
    return model, iterate(model, passes, problem, step(model, passes, earlier)[0])


def _retuned(
    model: Tunable[Parameters], passes: Passes, parameters: Parameters
) -> Tunable[Parameters]:
    scores, _ = passes.by_annotator(
        partial(_counts, model, parameters), model.score_strengths, model.width
    )
    return model.with_strengths(trees.map_leaves(lambda leaf: leaf.sum(axis=0), scores))


def _counts(model: Tunable[Parameters], parameters: Parameters, block: Block) -> tuple[Any, Any]:
    statistics = model.e_step(block, parameters)
    return statistics.by_annotator, statistics.totals
