import numpy as np
import pandas as pd
import pytest
from sklearn.svm import LinearSVC

import crowdspark
from tests.support.learning import columns, study

N_FEATURES, N_EACH = 8, 250
CONSENSUS = np.ones(N_FEATURES) / np.sqrt(N_FEATURES)
SIDEWAYS = CONSENSUS * np.resize([1, -1], N_FEATURES)
TEST = np.random.default_rng(9).normal(size=(4000, N_FEATURES))


def panel(tilts=0.0, offsets=0.0, flips=0.0, n_experts=6, seed=0):
    """Experts with items of their own. Each tilts and shifts the consensus, and flips labels."""
    rng, expert = np.random.default_rng(seed), np.repeat(np.arange(n_experts), N_EACH)
    tilt, offset, flip = (
        np.broadcast_to(each, n_experts)[expert] for each in (tilts, offsets, flips)
    )
    x = rng.normal(size=(len(expert), N_FEATURES))
    score = x @ CONSENSUS + tilt * (x @ SIDEWAYS) + offset + rng.normal(0, 0.2, len(x))
    label = ((score > 0) ^ (rng.random(len(x)) < flip)).astype(int)
    return pd.DataFrame({"item": range(len(x)), "annotator": expert, "label": label}), x


def fit(labels, x, **options):
    return crowdspark.train(labels, columns(x), model="multi-expert", **options)


def accuracy(result, direction, **options):
    predicted = crowdspark.predict(result, columns(TEST), **options).predictions["label"]
    return np.mean(predicted == (TEST @ direction > 0))


@pytest.mark.parametrize("bias", ["tilts", "offsets"])
def test_it_beats_one_pooled_svm_where_some_experts_are_biased(bias):
    labels, x = panel(**{bias: [1.5, 1.5, 0, 0, 0, 0]})
    pooled = max(
        LinearSVC(C=c).fit(x, labels["label"]).score(TEST, TEST @ CONSENSUS > 0) for c in (0.01, 1)
    )
    assert accuracy(fit(labels, x), CONSENSUS) > pooled + 0.02


def test_both_consistencies_and_each_experts_model_are_recovered():
    labels, x = panel(tilts=[2, 0.8, 0, 0, 0, 0, 0], flips=[0, 0, 0.3, 0.1, 0, 0, 0], n_experts=7)
    result = fit(labels, x)
    own, shared = result.annotators["self_consistency"], result.annotators["consensus_consistency"]
    assert own[2] < own[3] < own[[0, 1, 4, 5, 6]].min()
    assert shared[0] < shared[1] < shared[4:].min()
    tilted = CONSENSUS + 2 * SIDEWAYS
    assert accuracy(result, tilted, annotator=0) > 0.93 > 0.8 > accuracy(result, tilted)
    careless = crowdspark.predict(result, columns(TEST), annotator=2).predictions
    assert careless["confidence"].mean() == pytest.approx(0.68, abs=0.07)


def test_more_than_two_classes_go_one_against_the_rest():
    data = study(np.full((4, 3), 0.9), 600, per_item=1, signal=6)
    predictions = crowdspark.predict(fit(data.labels, data.x), data.features).predictions
    assert np.mean(predictions["label"] == (data.x @ data.weights).argmax(axis=1)) > 0.9
    as_labelled = np.mean(predictions["label"] == data.labels["label"])
    assert predictions["confidence"].mean() == pytest.approx(as_labelled, abs=0.08)


def test_gold_anchors_the_consensus_when_every_expert_is_biased():
    labels, x = panel(tilts=1.0, n_experts=2)
    gold = pd.DataFrame({"item": range(0, 500, 2), "label": (x[::2] @ CONSENSUS > 0).astype(int)})
    assert (
        accuracy(fit(labels, x, gold=gold), CONSENSUS) > accuracy(fit(labels, x), CONSENSUS) + 0.1
    )
