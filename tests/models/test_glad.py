import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import crowdspark
from crowdspark.models.glad import EASE, EASE_PRIOR, Abilities, Skills
from tests.support.blocks import labels_of_item, random_block
from tests.support.dependent import answers, long_form

ABILITY = np.array([-1.0, 0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0] * 3)


def crowd(n_items=1500):
    rng = np.random.default_rng(0)
    truth, ease = rng.integers(3, size=n_items), rng.lognormal(0, 0.6, n_items)
    chances = expit(np.outer(ABILITY, ease) - np.log(2))
    return long_form({j: answers(rng, truth, own, 3) for j, own in enumerate(chances)}), ease


def test_the_e_step_is_the_sum_over_the_grid():
    block, ability, prior = random_block(), np.array([-0.5, 0, 1, 3]), np.array([0.5, 0.3, 0.2])
    model = Abilities(Skills(ability, ability, ability, ability), prior)
    joint = np.tile(np.outer(prior, EASE_PRIOR), (block.n_items, 1, 1))
    for item in range(block.n_items):
        for at in labels_of_item(block, item):
            odds = np.exp(ability[block.annotator[at]] * EASE)
            joint[item] *= np.where(np.arange(3)[:, None] == block.value[at], odds, 1) / (odds + 2)
    totals = joint.sum(axis=(1, 2))
    posterior = model.posterior(block)
    np.testing.assert_allclose(posterior.probabilities, joint.sum(axis=2) / totals[:, None])
    np.testing.assert_allclose(
        posterior.columns["difficulty"], joint.sum(axis=1) @ (1 / EASE) / totals
    )
    assert model.expect(block)[2] == pytest.approx(np.log(totals).sum())


def test_abilities_and_difficulties_are_recovered():
    labels, ease = crowd()
    result = crowdspark.aggregate(labels, model="glad")
    found = result.annotators.sort_values("annotator")["ability"]
    np.testing.assert_allclose(found, ABILITY, atol=0.3)
    difficulty = result.posteriors.sort_values("item")["difficulty"]
    assert np.corrcoef(np.log(difficulty), -np.log(ease))[0, 1] > 0.75


def test_the_objective_never_falls():
    labels, _ = crowd(100)
    gold = pd.DataFrame({"item": [0], "label": [1]})
    repeated = pd.concat([labels, labels[:50].assign(label=0)])
    result = crowdspark.aggregate(repeated, model="glad", gold=gold, max_iter=25, tol=0)
    gains = np.diff(result.run["objective"])
    assert gains.min() > -1e-9
    assert gains.sum() > 1
