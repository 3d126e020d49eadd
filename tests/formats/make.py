"""Saves simulated runs in the current format: python -m tests.formats.make

Run it once for each new `format_version`. The folder of a released version is never made again.
"""

from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd

from crowdspark.cli.main import main
from crowdspark.outputs.run import FORMAT_VERSION
from tests.support.crowds import simulate

COMMANDS = [
    "aggregate --labels labels.csv --output aggregate",
    "train --labels labels.csv --features features.csv --output train",
    "predict --from train --features features.csv --output predict",
]

if __name__ == "__main__":
    folder = Path(__file__).parent / f"version_{FORMAT_VERSION}"
    folder.mkdir()
    crowd = simulate(n_items=40, n_annotators=5, n_classes=2, per_item=3)
    feature = np.round(crowd.truth + np.sin(np.arange(40)), 2)
    with chdir(folder):
        crowd.labels.to_csv("labels.csv", index=False)
        pd.DataFrame({"item": range(40), "x": feature}).to_csv("features.csv", index=False)
        for command in COMMANDS:
            assert main([*command.split(), "--engine", "local"]) == 0
