"""Spark ML's LogisticRegression on the majority vote, with its defaults: LABELS FEATURES OUTPUT."""

import json
import sys
from pathlib import Path

from pyspark.ml.classification import LogisticRegression
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import SparkSession
from pyspark.sql import functions as sql

spark = (
    SparkSession.builder.master("local[*]")
    .config("spark.driver.memory", "6g")
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.sql.shuffle.partitions", "8")
    .config("spark.ui.enabled", "false")
    .getOrCreate()
)
labels, features = spark.read.parquet(sys.argv[1]), spark.read.parquet(sys.argv[2])
majority = labels.groupBy("item").agg(sql.round(sql.avg("label")).alias("label"))
assembler = VectorAssembler(inputCols=features.columns[1:], outputCol="features")
examples = assembler.transform(features.join(majority, "item")).select("features", "label").cache()
model = LogisticRegression().fit(examples)
Path(sys.argv[3]).write_text(json.dumps([*model.coefficients, model.intercept]), "utf-8")
