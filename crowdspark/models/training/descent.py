"""One step on the weights for each pass, while the annotators are learnt in the same passes.

The annotators change the loss from one pass to the next. So each pass measures it at two points:
the last accepted weights, and a trial. That gives a fair test of the trial, and an exact curvature
pair for L-BFGS, with no pass spent on a line search. With few weights the step is Newton's.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import LbfgsInvHessProduct

from crowdspark.blocks.arrays import Floats
from crowdspark.models.training.objective import (
    CurvedLoss,
    Terms,
    hessian_of,
    penalised,
    scores_of,
    terms_of,
)
from crowdspark.models.training.scaling import Design

MOST_NEWTON_WEIGHTS = 256
_PAIRS = 15
_RETREAT = 0.25
_ROUNDING = 1e-11


@dataclass(frozen=True)
class Measurement:
    """What a pass finds, without the penalty. Those of different blocks add up."""

    at_trial: Terms
    at_accepted: Terms
    hessian: Floats | None
    """At the trial, if there are few weights."""


@dataclass(frozen=True)
class Memory:
    """What the driver knows of the curvature."""

    hessian: Floats | None = None
    """At the accepted weights."""
    pairs: tuple[tuple[Floats, Floats], ...] = ()
    """Recent changes in the weights and in the gradient."""

    def __reduce__(self) -> tuple[Any, ...]:
        """It is many times the size of the weights, and is not sent to the executors."""
        return Memory, ()


@dataclass(frozen=True)
class Descent:
    """The state of the search."""

    trial: Floats
    accepted: Floats
    step_size: float = 1.0
    memory: Memory = Memory()

    def measure(
        self, loss: CurvedLoss, design: Design, targets: Floats, scores: Floats
    ) -> Measurement:
        """Of some items, whose `scores` are those of the trial."""
        is_small = len(self.trial) <= MOST_NEWTON_WEIGHTS
        return Measurement(
            terms_of(loss, design, targets, scores),
            terms_of(loss, design, targets, scores_of(loss, design, self.accepted)),
            hessian_of(loss, design, targets, scores) if is_small else None,
        )

    def measure_nothing(self) -> Measurement:
        """Of a block with no features."""
        size = len(self.trial)
        terms = Terms(0.0, np.zeros(size))
        return Measurement(
            terms, terms, np.zeros((size, size)) if size <= MOST_NEWTON_WEIGHTS else None
        )

    def advance(
        self, found: Measurement, precision: Floats, curvature: Floats
    ) -> tuple["Descent", bool]:
        """The next state, and whether the trial was accepted. `curvature` is a rough diagonal."""
        at_trial = penalised(found.at_trial, self.trial, precision)
        at_accepted = penalised(found.at_accepted, self.accepted, precision)
        is_better = at_trial.loss <= at_accepted.loss + _ROUNDING * (1 + abs(at_accepted.loss))
        weights, terms = (self.trial, at_trial) if is_better else (self.accepted, at_accepted)
        if found.hessian is None:
            pair = (self.trial - self.accepted, at_trial.gradient - at_accepted.gradient)
            memory = Memory(pairs=_remember(self.memory.pairs, *pair))
            step = _quasi_newton(memory.pairs, terms.gradient, precision + curvature)
        else:
            memory = Memory(found.hessian) if is_better else self.memory
            assert memory.hessian is not None
            step = _newton(memory.hessian, terms.gradient, precision)
        size = min(2 * self.step_size, 1.0) if is_better else _RETREAT * self.step_size
        return Descent(weights - size * step, weights, size, memory), is_better


def _newton(hessian: Floats, gradient: Floats, precision: Floats) -> Floats:
    """With the truth unknown the loss need not be convex, so downward curvature is turned up."""
    curvatures, directions = np.linalg.eigh(hessian)
    convex = (directions * np.abs(curvatures)) @ directions.T
    step: Floats = np.linalg.solve(convex + np.diag(precision), gradient).astype(np.float64)
    return step


def _remember(
    pairs: tuple[tuple[Floats, Floats], ...], moved: Floats, turned: Floats
) -> tuple[tuple[Floats, Floats], ...]:
    """A pair is of use only if it shows the loss curving upwards."""
    is_convex = moved @ turned > 1e-8 * np.linalg.norm(moved) * np.linalg.norm(turned) + 1e-30
    return (*pairs, (moved, turned))[-_PAIRS:] if is_convex else pairs


def _quasi_newton(
    pairs: tuple[tuple[Floats, Floats], ...], gradient: Floats, diagonal: Floats
) -> Floats:
    """SciPy's product starts from the identity, so it is given weights scaled to suit that."""
    if not pairs:
        return gradient / diagonal
    moved, turned = (np.stack(side) for side in zip(*pairs, strict=True))
    scale = np.sqrt(diagonal * (turned[-1] @ (turned[-1] / diagonal)) / (moved[-1] @ turned[-1]))
    inverse = LbfgsInvHessProduct(moved * scale, turned / scale)
    step: Floats = inverse.matvec(gradient / scale) / scale
    return step
