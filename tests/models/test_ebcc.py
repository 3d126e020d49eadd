import numpy as np
import pandas as pd
import pytest
from scipy.special import digamma

import crowdspark
from crowdspark.models.ebcc import SubtypeRows, Subtypes
from tests.support.blocks import labels_of_item, random_block
from tests.support.crowds import probabilities, simulate
from tests.support.dependent import accuracy_of, misleading_items


def test_the_e_step_is_the_sum_over_subtypes():
    rng, block, ones = np.random.default_rng(0), random_block(), np.ones(4)
    rows, weights = rng.dirichlet(np.ones(3), (4, 3, 2)), rng.uniform(1, 9, (3, 2))
    prior = np.array([0.5, 0.3, 0.2])
    model = Subtypes(SubtypeRows(np.log(rows).reshape(4, 6, 3), ones, ones, ones), prior, weights)
    expected_weights = np.exp(digamma(weights) - digamma(weights.sum(axis=1, keepdims=True)))
    joint = np.tile(prior[:, None] * expected_weights, (block.n_items, 1, 1))
    for item in range(block.n_items):
        for at in labels_of_item(block, item):
            joint[item] *= rows[block.annotator[at], :, :, block.value[at]]
    classes, within, bound = model.expect(block)
    totals = joint.sum(axis=(1, 2), keepdims=True)
    np.testing.assert_allclose(classes[:, :, None] * within, joint / totals)
    assert bound == pytest.approx(np.log(totals).sum())


def test_shared_errors_count_for_less_than_under_dawid_skene():
    labels, truth = misleading_items()
    losses = {}
    for model in ("ebcc", "dawid-skene"):
        found = probabilities(crowdspark.aggregate(labels, model=model).posteriors)
        losses[model] = -np.log(found[np.arange(len(truth)), truth]).mean()
    assert losses["ebcc"] < 0.9 * losses["dawid-skene"]


def test_it_beats_dawid_skene_on_real_shared_errors(datasets):
    labels = pd.read_csv(datasets / "zc_us" / "labels.csv", dtype=str)
    truth = pd.read_csv(datasets / "zc_us" / "truth.csv", dtype=str).set_index("item")["label"]
    assert accuracy_of(crowdspark.aggregate(labels, model="dawid-skene"), truth) < 0.85
    assert accuracy_of(crowdspark.aggregate(labels, model="ebcc"), truth) > 0.89


def test_independent_annotators_are_recovered_and_the_bound_rises():
    crowd = simulate(n_items=4000)
    result = crowdspark.aggregate(crowd.labels, model="ebcc", max_iter=40, tol=0)
    rows = result.confusion.sort_values(["annotator", "true_label", "given_label"])
    np.testing.assert_allclose(rows["probability"], crowd.confusion.ravel(), atol=0.08)
    assert np.diff(result.run["objective"]).min() > 0
