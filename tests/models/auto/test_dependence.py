import itertools

import numpy as np
import pytest

from crowdspark.models.auto.dependence import Residuals, judge, residuals
from tests.support.blocks import random_block, random_confusions


def test_the_sums_are_those_over_every_pair_of_votes():
    block, model = random_block(), random_confusions()
    hit_rates = np.einsum("akk->ak", model.confusion(block.annotators))
    products = []
    for item, posterior in enumerate(model.posterior(block).probabilities):
        own = range(block.offsets[item], block.offsets[item + 1])
        errors = [np.eye(3)[block.value[at]] - hit_rates[block.annotator[at]] for at in own]
        pairs = itertools.permutations(errors, 2)
        products.append(sum(posterior @ (first * second) for first, second in pairs) / len(own))
    sums = residuals(model, block)
    assert sums.products == pytest.approx(sum(products))
    assert sums.squared_products == pytest.approx(np.square(products).sum())


def test_only_a_large_set_can_show_independence():
    nothing_found = Residuals(products=0, squared_products=10, variance=100)
    assert judge(nothing_found, 10).probability > 0.8
    assert judge(nothing_found, 5000).probability == 0
    assert judge(Residuals(products=20, squared_products=10, variance=100), 5000).probability > 0.99
