"""Dawid-Skene in plain Spark SQL joins, from Parquet to Parquet: LABELS OUTPUT ITERATIONS."""

import json
import sys
import time
from pathlib import Path

from pyspark.sql import SparkSession, Window
from pyspark.sql import functions as sql

labels, output, iterations = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
spark = (
    SparkSession.builder.master("local[*]")
    .config("spark.driver.memory", "6g")
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.sql.shuffle.partitions", "8")
    .config("spark.ui.enabled", "false")
    .getOrCreate()
)
votes = spark.read.parquet(labels).repartition("item").cache()
classes = sorted(row.label for row in votes.select("label").distinct().collect())
columns = [f"class_{index}" for index in range(len(classes))]


def m_step(posteriors):
    """Confusion rows by (annotator, given label), and the class prior."""
    counts = (
        votes.join(posteriors, "item")
        .groupBy("annotator", "label")
        .agg(*((sql.sum(name) + 0.1).alias(name) for name in columns))
    )
    by_annotator = Window.partitionBy("annotator")
    rates = [(sql.col(name) / sql.sum(name).over(by_annotator)).alias(name) for name in columns]
    prior = posteriors.agg(*map(sql.avg, columns)).first()
    return counts.select("annotator", "label", *rates).localCheckpoint(), prior


def e_step(confusion, prior):
    sums = [
        (sql.sum(sql.log(name)) + sql.log(sql.lit(share))).alias(name)
        for name, share in zip(columns, prior, strict=True)
    ]
    logs = votes.join(sql.broadcast(confusion), ["annotator", "label"]).groupBy("item").agg(*sums)
    scores = [sql.exp(sql.col(name) - sql.greatest(*columns)) for name in columns]
    shares = [(s / sum(scores)).alias(name) for s, name in zip(scores, columns, strict=True)]
    return logs.select("item", *shares)


start = time.perf_counter()
shares = [sql.avg((votes.label == label).cast("double")) for label in classes]
posteriors = votes.groupBy("item").agg(*map(sql.Column.alias, shares, columns))
for _ in range(iterations):
    posteriors.cache()
    confusion, prior = m_step(posteriors)
    posteriors.unpersist()
    posteriors = e_step(confusion, prior)
fit_seconds = time.perf_counter() - start

best = sql.array_position(sql.array(*columns), sql.greatest(*columns)).cast("int")
posteriors = posteriors.withColumn("label", sql.element_at(sql.lit(classes), best))
posteriors.write.mode("overwrite").parquet(str(output / "posteriors"))
confusion.write.mode("overwrite").parquet(str(output / "confusion"))
record = {"iterations": iterations, "seconds": {"fit": fit_seconds}}
(output / "run.json").write_text(json.dumps(record))
