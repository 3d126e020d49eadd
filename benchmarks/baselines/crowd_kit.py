"""Crowd-Kit's Dawid-Skene, from Parquet to Parquet: LABELS OUTPUT ITERATIONS."""

import json
import math
import sys
import time
from pathlib import Path

import pandas as pd
from crowdkit.aggregation import DawidSkene

labels, output, iterations = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
output.mkdir(parents=True, exist_ok=True)
votes = pd.read_parquet(labels).rename(columns={"item": "task", "annotator": "worker"})

start = time.perf_counter()
model = DawidSkene(n_iter=iterations, tol=-math.inf).fit(votes)
fit_seconds = time.perf_counter() - start

posteriors = model.probas_.rename(columns=str).assign(label=model.labels_)
posteriors.rename_axis("item").reset_index().to_parquet(output / "posteriors")
model.errors_.rename(columns=str).reset_index().to_parquet(output / "confusion")
record = {"iterations": len(model.loss_history_), "seconds": {"fit": fit_seconds}}
(output / "run.json").write_text(json.dumps(record))
