import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import crowdspark
from tests.support.learning import columns, weights_of
from tests.support.ratings import rate, rms

RNG = np.random.default_rng(1)
X, WEIGHTS = RNG.normal(3, 2, (3000, 4)), np.array([3.0, -2.0, 0.0, 1.0])
TRUTH = 40 + X @ WEIGHTS + RNG.normal(0, 2, len(X))


def fit(labels, x=X, **options):
    return crowdspark.train(labels, columns(x), model="linear", **options)


@pytest.mark.parametrize("n_features", [4, 300])
def test_with_one_perfect_annotator_the_weights_are_scikit_learns(n_features):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1000, n_features))
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    y = 5 + x[:, 0] + rng.uniform(-1, 1, len(x))
    result = fit(
        pd.DataFrame({"item": range(len(y)), "annotator": "a", "label": y}),
        x,
        penalty=30,
        tol=1e-12,
    )
    peer = Ridge(30).fit(x, y)
    np.testing.assert_allclose(weights_of(result)[:, 0], [*peer.coef_, peer.intercept_], atol=1e-5)
    np.testing.assert_allclose(result.posteriors["value"], y)


def test_weights_biases_and_precisions_are_recovered():
    crowd = rate(TRUTH, per_item=3)
    result = fit(crowd.labels)
    np.testing.assert_allclose(weights_of(result)[:-1, 0], WEIGHTS, atol=0.08)
    np.testing.assert_allclose(result.annotators["bias"], crowd.bias, atol=0.5)
    np.testing.assert_allclose(result.annotators["precision"] ** -0.5, crowd.noise, rtol=0.2)
    without = crowdspark.aggregate(crowd.labels, task="continuous").posteriors
    assert crowd.error(result.posteriors) < 0.9 * crowd.error(without)
    for table in (result.posteriors, crowdspark.predict(result, columns(X)).predictions):
        assert rms((table["value"] - TRUTH) / table["std"]) == pytest.approx(1, abs=0.1)


def test_one_label_for_each_item_is_enough():
    crowd = rate(TRUTH, per_item=1)
    result = fit(crowd.labels)
    np.testing.assert_allclose(weights_of(result)[:-1, 0], WEIGHTS, atol=0.15)
    np.testing.assert_allclose(result.annotators["bias"], crowd.bias, atol=0.8)
    assert result.annotators["precision"].corr(pd.Series(-crowd.noise), method="spearman") > 0.9


@pytest.mark.parametrize("per_item", [1, 3])
def test_slipped_decimal_points_do_not_bend_the_weights(per_item):
    labels = rate(TRUTH, per_item=per_item).labels
    labels.loc[::50, "label"] *= 100
    np.testing.assert_allclose(weights_of(fit(labels))[:-1, 0], WEIGHTS, atol=0.2)


def test_gold_puts_predictions_on_the_true_scale():
    labels = rate(TRUTH).labels
    gold = pd.DataFrame({"item": range(100), "label": TRUTH[:100]})
    result = fit(labels.assign(label=0.5 * labels["label"] + 10), gold=gold)
    assert rms(crowdspark.predict(result, columns(X)).predictions["value"] - TRUTH) < 2.1


def test_an_annotators_own_labels_can_be_predicted():
    crowd = rate(TRUTH)
    own = crowdspark.predict(fit(crowd.labels), columns(X), annotator=2).predictions
    assert rms(own["value"] - (40 + X @ WEIGHTS + crowd.bias[2])) < 0.3
    assert own["std"][0] == pytest.approx(np.hypot(2, crowd.noise[2]), rel=0.1)


def test_movie_reviews(datasets):
    def read(name):
        return pd.read_csv(datasets / "movie_reviews" / f"{name}.csv")

    result = crowdspark.train(read("labels"), read("features"), task="continuous")
    consensus = result.posteriors.merge(read("truth"))
    test = crowdspark.predict(result, read("test_features")).predictions.merge(read("test_truth"))
    assert rms(consensus["value"] - consensus["label"]) <= 0.060
    assert rms(test["value"] - test["label"]) <= 0.145
