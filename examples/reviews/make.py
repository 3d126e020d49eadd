"""Rewrite this folder's CSV files: simulated sentiment labels on 600 imaginary reviews."""

import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

SIMULATE = (
    "simulate --engine local --n-items 600 --n-annotators 24 --labels-per-item 5 "
    "--classes negative,neutral,positive --accuracy 0.75 --spammer-share 0.2 --seed 1"
)

with tempfile.TemporaryDirectory() as folder:
    command = [sys.executable, "-m", "crowdspark", *SIMULATE.split(), "--output", folder]
    subprocess.run(command, check=True)
    for name in ("labels", "truth", "annotators"):
        table = pd.read_parquet(Path(folder, name))
        table.to_csv(Path(__file__).with_name(f"{name}.csv"), index=False, float_format="%.3f")
