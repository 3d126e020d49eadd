import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import crowdspark
from tests.support.crowds import probabilities
from tests.support.paths import ROOT

EXAMPLE = ROOT / "examples" / "reviews" / "labels.csv"


@pytest.mark.spark
def test_the_job_runs_on_a_cluster_of_two_executors(tmp_path, record_of):
    import pyspark

    command = [Path(pyspark.__file__).parent / "bin" / "spark-submit"]
    command += ["--master", "local-cluster[2,1,2048]", "--conf", "spark.ui.enabled=false"]
    command += ["--conf", f"spark.executorEnv.PYTHONPATH={ROOT}", ROOT / "jobs" / "aggregate.py"]
    command += ["--labels", EXAMPLE, "--output", tmp_path / "run", "--model", "dawid-skene"]
    command += ["--max-iter", "3", "--tol", "0", "--partitions", "2", "--annotator-partitions", "2"]
    environment = os.environ | {
        "PYSPARK_PYTHON": sys.executable,
        "PYTHONPATH": str(ROOT),
        "SPARK_HOME": str(Path(pyspark.__file__).parent),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_WORKER_DIR": str(tmp_path / "work"),
    }
    done = subprocess.run(
        command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=900
    )
    assert done.returncode == 0, done.stdout + done.stderr[-5000:]
    assert "600 items labelled by 24 annotators" in done.stdout
    execution = record_of(tmp_path / "run")["execution"]
    assert (execution["loop"], execution["annotator_partitions"]) == ("executors", 2)
    local = crowdspark.aggregate(EXAMPLE, engine="local", model="dawid-skene", max_iter=3, tol=0)
    np.testing.assert_allclose(
        probabilities(pd.read_parquet(tmp_path / "run" / "posteriors")),
        probabilities(local.posteriors),
        atol=1e-9,
        rtol=0,
    )
