"""Every gradient and Hessian against finite differences."""

import pickle

import numpy as np
import pytest
from scipy.sparse import csr_array

from crowdspark.models.training import objective
from crowdspark.models.training.descent import Descent, Measurement
from crowdspark.models.training.experts import GOLD, Cases, gather_experts
from crowdspark.models.training.linear import SquaredLoss
from crowdspark.models.training.logistic import SoftmaxLoss
from crowdspark.models.training.multi_expert import PooledHinge
from crowdspark.models.training.panel import Panel
from crowdspark.models.training.penalty import FOLDS
from crowdspark.models.training.scaling import Design, Scaling

RNG = np.random.default_rng(0)
X = RNG.normal(2, 3, (40, 5)) * (RNG.random((40, 5)) < 0.6)
SCALING = Scaling(X.mean(axis=0), 1 / X.std(axis=0))
LOSSES = {
    "two classes": (SoftmaxLoss.of(2, False), RNG.normal(size=(40, 2))),
    "four classes": (SoftmaxLoss.of(4, False), RNG.normal(size=(40, 4))),
    "four grades": (SoftmaxLoss.of(4, True), RNG.normal(size=(40, 4))),
    "numbers": (SquaredLoss(), RNG.random((40, 2))),
    "hinge": (PooledHinge(3), RNG.random((40, 3))),
}


def differences(function, point, step=1e-6):
    steps = step * np.eye(len(point))
    return np.array([function(point + s) - function(point - s) for s in steps]) / (2 * step)


def terms(loss, design, targets, weights):
    return objective.terms_of(loss, design, targets, objective.scores_of(loss, design, weights))


def somewhere(loss):
    return np.random.default_rng(1).normal(size=objective.n_weights(loss, X.shape[1]))


@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize("name", LOSSES)
def test_gradients(name, form):
    (loss, targets), design = LOSSES[name], Design(form(X), SCALING)
    precision, point = objective.precisions(loss, X.shape[1], 3.0), somewhere(loss)

    def at(weights):
        return objective.penalised(terms(loss, design, targets, weights), weights, precision)

    expected = differences(lambda weights: at(weights).loss, point)
    np.testing.assert_allclose(at(point).gradient, expected, atol=1e-5)


@pytest.mark.parametrize("name", [name for name in LOSSES if name != "hinge"])
def test_hessians(name):
    (loss, targets), design = LOSSES[name], Design(csr_array(X), SCALING)
    point = somewhere(loss)
    found = objective.hessian_of(loss, design, targets, objective.scores_of(loss, design, point))
    expected = differences(lambda weights: terms(loss, design, targets, weights).gradient, point)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_the_gradient_of_the_experts_minima():
    x, expert = X.copy(), np.repeat([GOLD, 0, 1, 1], 10)
    x[:20, 2] = 0  # A feature that gold and the first expert never meet.
    cases = Cases(expert, np.arange(40, dtype=np.uint64), np.arange(40) % 2, np.ones(40), x)
    experts = gather_experts(2, SCALING, 0, [cases])

    def at(consensus):
        panel = Panel(SCALING, consensus.reshape(6, -1), np.array([1, 2]), np.array([3, 4]), 9.0)
        return panel.terms(experts)

    point = np.random.default_rng(1).normal(0, 0.3, 6 * (FOLDS + 1))
    expected = differences(lambda consensus: at(consensus).loss, point, 1e-3)
    np.testing.assert_allclose(at(point).gradient, expected, atol=0.05)


@pytest.mark.parametrize("is_newton", [True, False])
def test_descent_recovers_from_steps_that_overshoot(is_newton):
    def at(w):  # Full Newton steps on this function diverge from beyond 1.
        return objective.Terms(float(np.hypot(1, w).sum()), w / np.hypot(1, w))

    descent, verdicts = Descent(np.array([5.0, -3.0]), np.array([5.0, -3.0])), []
    for _ in range(40):
        hessian = np.diag(np.hypot(1, descent.trial) ** -3) if is_newton else None
        found = Measurement(at(descent.trial), at(descent.accepted), hessian)
        descent, is_better = descent.advance(found, np.zeros(2), np.full(2, 0.01))
        verdicts.append(is_better)
    assert not all(verdicts)
    np.testing.assert_allclose(descent.accepted, 0, atol=1e-6)
    assert pickle.loads(pickle.dumps(descent)).memory.pairs == ()
