import numpy as np
import pandas as pd

import crowdspark
from tests.support.crowds import simulate
from tests.support.dependent import calibration_error


def gold_of(truth, n_items):
    return pd.DataFrame({"item": range(n_items), "label": truth[:n_items]})


def test_held_out_accuracy_foretells_that_of_the_other_items():
    crowd = simulate(n_items=3000, n_annotators=12, per_item=3)
    result = crowdspark.aggregate(crowd.labels, gold=gold_of(crowd.truth, 1500))
    report, rest = result.run["choice"]["gold"], result.posteriors.query("not is_gold")
    assert report["held_out_items"] == 1500
    assert abs(report["held_out_accuracy"] - crowd.accuracy(rest)) < 0.03
    assert 0.85 < result.run["choice"]["rescaling"]["temperature"] < 1.15

    counts = pd.crosstab(crowd.labels["item"], crowd.labels["label"]).to_numpy()[:1500]
    is_top = counts == counts.max(axis=1, keepdims=True)
    credit = is_top[np.arange(1500), crowd.truth[:1500]] / is_top.sum(axis=1)
    np.testing.assert_allclose(report["majority_accuracy"], credit.mean())
    assert "1,500 gold items; the majority vote gets" in repr(result)


def test_gold_does_not_leak_into_its_own_score():
    """With random gold and six labels for each annotator, a leak would look like skill."""
    rng = np.random.default_rng(0)
    labels = simulate(n_items=1000, n_annotators=500, n_classes=2, per_item=3).labels
    labels["label"] = rng.integers(2, size=len(labels))
    result = crowdspark.aggregate(labels, gold=gold_of(rng.integers(2, size=1000), 1000))
    assert abs(result.run["choice"]["gold"]["held_out_accuracy"] - 0.5) < 0.05


def test_gold_corrects_an_error_that_the_votes_cannot_show():
    crowd = simulate(n_items=4000, n_classes=2, per_item=6)
    truth = crowd.truth ^ (np.random.default_rng(1).random(4000) < 0.15)
    result = crowdspark.aggregate(crowd.labels, gold=gold_of(truth, 400))
    assert (result.posteriors.query("is_gold")["confidence"] == 1).all()
    result.posteriors = result.posteriors.query("not is_gold")
    assert calibration_error(crowdspark.aggregate(crowd.labels), truth) > 0.12
    assert calibration_error(result, truth) < 0.06


def test_a_little_gold_changes_little():
    crowd = simulate(n_items=1000)
    report = crowdspark.aggregate(crowd.labels, gold=gold_of(crowd.truth, 3)).run["choice"][
        "rescaling"
    ]
    assert 0.85 < report["temperature"] < 1.15
    assert report["floor"] < 0.02
