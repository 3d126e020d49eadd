import numpy as np
import pandas as pd
import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.evaluation import MulticlassClassificationEvaluator
from pyspark.ml.feature import VectorAssembler

import crowdspark
from tests.support.learning import columns, study

DATA = study(np.full((4, 2), 0.8), 150, n_features=6)
X = DATA.x * (np.abs(DATA.x) > 1)
"""With this many zeros, Spark makes some rows sparse vectors and others dense."""
NAMES = [f"f{at}" for at in range(6)]


@pytest.mark.parametrize(
    ("model", "tolerance"), [("logistic", 1e-9), ("linear", 1e-9), ("multi-expert", 1e-4)]
)
def test_spark_equals_local(spark, cli, record_of, tmp_path, model, tolerance):
    DATA.labels.to_parquet(tmp_path / "labels.parquet")
    DATA.features.to_parquet(tmp_path / "features.parquet")
    inputs = ["--labels", tmp_path / "labels.parquet", "--features", tmp_path / "features.parquet"]
    options = ["--model", model, "--max-iter", 2, "--tol", 0, *inputs]
    assert cli("train", *options, "--engine", "local", "--output", tmp_path / "local").status == 0
    assert cli("train", *options, "--partitions", 2, "--output", tmp_path / "spark").status == 0
    assert record_of(tmp_path / "spark")["execution"]["loop"] == "executors"
    for table, column in (
        ("coefficients", "weight"),
        ("posteriors", "value" if model == "linear" else "confidence"),
    ):
        here, there = (pd.read_parquet(tmp_path / engine / table) for engine in ("local", "spark"))
        both = here.merge(there, on=here.columns[0], validate="one_to_one")
        assert len(both) == len(here)
        np.testing.assert_allclose(both[f"{column}_x"], both[f"{column}_y"], atol=tolerance, rtol=0)


def test_spark_ml_vectors_from_training_to_a_saved_pipeline(spark, tmp_path):
    raw = spark.createDataFrame(columns(X).assign(label=DATA.truth.astype(float)))
    assembler = VectorAssembler(inputCols=NAMES, outputCol="vector")
    vectors = assembler.transform(raw).select("item", "vector")
    assert len({type(row.vector) for row in vectors.collect()}) == 2
    expected = crowdspark.train(DATA.labels, columns(X)).transform(columns(X))

    with crowdspark.train(spark.createDataFrame(DATA.labels), vectors) as result:
        pipeline = Pipeline(stages=[assembler, result.model]).fit(raw)
    pipeline.save(str(tmp_path / "pipeline"))
    scored = PipelineModel.load(str(tmp_path / "pipeline")).transform(raw)
    rows = sorted(scored.collect())
    np.testing.assert_allclose([row.confidence for row in rows], expected["confidence"], atol=1e-9)
    np.testing.assert_array_equal([row.vector.toArray() for row in rows], X)
    accuracy = MulticlassClassificationEvaluator(metricName="accuracy").evaluate(scored)
    assert accuracy == np.mean(expected["prediction"] == DATA.truth)

    with crowdspark.predict(result, vectors, partitions=2) as predicted:
        assert predicted.run["execution"]["loop"] == "executors"
        found = predicted.predictions.toPandas().sort_values("item")
    np.testing.assert_allclose(found["confidence"], expected["confidence"], atol=1e-9)
