"""Every kind of dataset keeps the same promises."""

import numpy as np
import pyarrow as pa
import pytest

from crowdspark import InputError
from crowdspark.engine.frames import FrameEngine
from crowdspark.engine.local import LocalEngine
from crowdspark.engine.rdd import RddEngine
from crowdspark.engine.spark import to_spark

ON_SPARK = [pytest.param(kind, marks=pytest.mark.spark) for kind in (RddEngine, FrameEngine)]


@pytest.fixture(params=[LocalEngine, *ON_SPARK])
def engine(request):
    kind = request.param
    return kind() if kind is LocalEngine else kind(request.getfixturevalue("spark"))


def test_values_meet_at_their_key_and_pairs_can_be_read_in_halves(engine):
    numbers = engine.distribute(range(30)).union(engine.distribute([45]))
    groups = numbers.map(lambda n: (n % 20, n)).group(25).map(lambda g: (g[0], sorted(g[1])))
    keys, pairs = groups.cache_pairs()
    assert sorted(keys.collect()) == list(range(20))
    assert dict(pairs.collect())[5] == [5, 25, 45]
    pairs.release()


def test_an_error_passes_through_a_shuffle_and_a_cache(engine):
    def refuse(number):
        if number == 2:
            raise InputError("Two is wrong.", "Use three.")
        return 1, number

    groups = engine.distribute([1, 2, 3]).map(refuse).group(2).cache()
    with pytest.raises(InputError, match="Two is wrong"):
        groups.map(len).collect()
    groups.release()


def test_tables_go_into_a_data_frame_and_back(engine, spark):
    tables = engine.distribute([3, 0, 2]).map(lambda n: pa.table({"n": np.arange(n)}))
    back = pa.concat_tables(engine.from_spark(to_spark(spark, tables)).collect())
    assert sorted(back["n"].to_pylist()) == [0, 0, 1, 1, 2]


def test_a_large_function_is_broadcast_and_can_be_used_twice(spark):
    table = np.arange(500_000)
    pairs = RddEngine(spark).distribute([3, 4, 5]).map(lambda n: (n % 2, int(table[n])))
    sums = pairs.group(2).map(lambda group: sum(group[1]))
    assert len(sums.broadcasts) == 1
    assert sorted(sums.collect()) == sorted(sums.collect()) == [4, 8]
