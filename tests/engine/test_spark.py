import numpy as np
import pandas as pd
import pytest

import crowdspark
from crowdspark.engine import runtime
from crowdspark.engine.cells import partition_tokens
from tests.support.crowds import probabilities, simulate

LABELS = simulate().labels
BRIEF = {"model": "dawid-skene", "max_iter": 2, "tol": 0}


def n_cached(spark):
    return spark.sparkContext._jsc.getPersistentRDDs().size()


@pytest.mark.parametrize(
    ("model", "partitions", "shards"),
    [("dawid-skene", 1, 1), ("dawid-skene", 7, 3), ("one-coin", 7, 1), ("one-coin", 1, 3)],
)
def test_spark_equals_local_however_it_is_split(spark, model, partitions, shards):
    options = BRIEF | {"model": model, "gold": pd.DataFrame({"item": [1, 2], "label": [0, 1]})}
    local = crowdspark.aggregate(LABELS, **options)
    found = crowdspark.aggregate(
        LABELS, partitions=partitions, annotator_partitions=shards, **options
    )
    execution = found.run["execution"]
    assert (execution["engine"], execution["loop"]) == ("spark", "executors")
    assert (execution["partitions"], execution["annotator_partitions"]) == (partitions, shards)
    np.testing.assert_allclose(
        probabilities(found.posteriors), probabilities(local.posteriors), atol=1e-9, rtol=0
    )
    pd.testing.assert_frame_equal(found.annotators, local.annotators, atol=1e-9, rtol=0)
    np.testing.assert_allclose(found.run["objective"], local.run["objective"], rtol=1e-12)


def test_a_spark_result_holds_its_blocks_until_it_is_closed(spark):
    settings, before = spark.conf.getAll, n_cached(spark)
    with crowdspark.aggregate(spark.createDataFrame(LABELS), partitions=2, **BRIEF) as result:
        assert n_cached(spark) > before
        assert dict(result.posteriors.dtypes)["item"] == "bigint"
        assert result.posteriors.count() == 300
        assert result.rejected.count() == 0
    assert n_cached(spark) == before
    assert spark.conf.getAll == settings


def test_with_an_output_a_spark_result_reads_parquet_and_holds_nothing(spark, tmp_path):
    before = n_cached(spark)
    frame = spark.createDataFrame(LABELS)
    result = crowdspark.aggregate(frame, output=tmp_path, partitions=2, **BRIEF)
    assert n_cached(spark) == before
    assert all(str(tmp_path) in path for path in result.posteriors.inputFiles())
    assert result.posteriors.count() == 300
    assert len(result.posteriors.first()["probabilities"]) == 3


def test_bad_input_found_on_an_executor_is_an_input_error_and_leaves_nothing_cached(spark):
    before = n_cached(spark)
    gold = pd.DataFrame({"item": [1], "label": ["purple"]})
    with pytest.raises(crowdspark.InputError, match="gold label 'purple'"):
        crowdspark.aggregate(LABELS, gold=gold, partitions=2)
    assert n_cached(spark) == before


def test_small_data_is_iterated_on_the_driver_and_large_data_is_not(spark, monkeypatch):
    assert crowdspark.aggregate(LABELS, engine="spark").run["execution"]["loop"] == "driver"
    monkeypatch.setattr(runtime, "SMALL_BYTES", 100)
    result = crowdspark.aggregate(LABELS, engine="spark", **BRIEF)
    assert result.run["execution"]["loop"] == "executors"


def test_a_catalog_table_with_its_own_column_names(spark, cli, tmp_path):
    spark.createDataFrame(LABELS).toDF("doc", "who", "said").write.saveAsTable("default.ratings")
    columns = ["--item-column", "doc", "--annotator-column", "who", "--label-column", "said"]
    outcome = cli("aggregate", "--labels", "table:default.ratings", "--output", tmp_path, *columns)
    assert outcome.status == 0, outcome.stderr
    np.testing.assert_allclose(
        probabilities(pd.read_parquet(tmp_path / "posteriors")),
        probabilities(crowdspark.aggregate(LABELS).posteriors),
        atol=1e-9,
    )


def test_each_token_lands_in_its_own_partition(spark):
    frame = spark.createDataFrame([(int(token),) for token in partition_tokens(23)], "token int")
    found = frame.selectExpr("pmod(hash(token), 23)").collect()
    assert [row[0] for row in found] == list(range(23))
