"""Spark ML's LogisticRegression on the majority vote, with its defaults: LABELS FEATURES OUTPUT."""

import json
import sys
from pathlib import Path

from pyspark.ml.classification import LogisticRegression
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import functions as sql

from crowdspark.engine.session import start_session

spark = start_session()
spark.conf.set("spark.sql.adaptive.enabled", "true")
spark.conf.set("spark.sql.shuffle.partitions", "8")
labels, features = spark.read.parquet(sys.argv[1]), spark.read.parquet(sys.argv[2])
majority = labels.groupBy("item").agg(sql.round(sql.avg("label")).alias("label"))
assembler = VectorAssembler(inputCols=features.columns[1:], outputCol="features")
examples = assembler.transform(features.join(majority, "item")).select("features", "label").cache()
model = LogisticRegression().fit(examples)
Path(sys.argv[3]).write_text(json.dumps([*model.coefficients, model.intercept]), "utf-8")
