"""The DAGs under `airflow dags test`, with real spark-submit jobs and a real PostgreSQL.

To keep this short, the config asks for the local engine wherever Spark is not the point.
"""

import json
import sqlite3
import sys
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from tests.slow.postgres import PASSWORD, USER
from tests.slow.processes import environment, run, variables
from tests.support.crowds import simulate
from tests.support.paths import ROOT

FIRST, SECOND, EMPTY, BAD = "2026-03-01", "2026-03-02", "2026-03-03", "2026-03-04"


@pytest.fixture(scope="module")
def airflow_home(tmp_path_factory):
    """The environment of an Airflow whose PATH has the project's spark-submit."""
    home = tmp_path_factory.mktemp("airflow")
    env = variables(
        sys.prefix,
        AIRFLOW_HOME=home,
        AIRFLOW__CORE__DAGS_FOLDER=ROOT / "airflow_dags",
        AIRFLOW__CORE__LOAD_EXAMPLES=False,
        AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT=600,
        AIRFLOW_CONN_SPARK_DEFAULT=json.dumps({"conn_type": "spark", "host": "local[2]"}),
        AIRFLOW_CONN_WAREHOUSE=json.dumps(
            {"conn_type": "generic", "login": USER, "password": PASSWORD}
        ),
    )
    run(environment("airflow") / "bin" / "airflow", "db", "migrate", env=env)
    return home, env


@pytest.fixture
def run_dag(airflow_home, dist, database, tmp_path):
    """Runs a DAG for a day, and gives the state of each task."""
    home, env = airflow_home
    env = {name: value for name, value in env.items() if "CROWDSPARK_JDBC" not in name}
    (tmp_path / "config.toml").write_text('engine = "local"\n')
    stored = {
        "dist": str(dist),
        "labels": str(tmp_path / "labels"),
        "runs": str(tmp_path / "runs"),
        "config": str(tmp_path / "config.toml"),
        "target": database.url,
        "warehouse_conn_id": "warehouse",
        "spark_conf": {"spark.jars": database.jar, "spark.ui.enabled": "false"},
    }

    def run_dag(dag, day, status=0, **params):
        done = run(
            *(environment("airflow") / "bin" / "airflow", "dags", "test", dag, day),
            *("--conf", json.dumps(params)),
            env=env | {f"AIRFLOW_VAR_{dag.upper()}": json.dumps(stored)},
            cwd=tmp_path,
            status=status,
        )
        assert PASSWORD not in done.stdout + done.stderr
        with closing(sqlite3.connect(home / "airflow.db")) as metadata:
            newest = "SELECT run_id FROM dag_run ORDER BY id DESC LIMIT 1"
            query = f"SELECT task_id, state FROM task_instance WHERE run_id = ({newest})"
            return dict(metadata.execute(query))

    return run_dag


def deliver(folder, day, labels):
    (folder / "labels").mkdir(exist_ok=True)
    labels.assign(time=f"{day}T12:00:00Z").to_csv(folder / "labels" / f"{day}.csv", index=False)


def test_parsing_the_dags_imports_no_spark(airflow_home):
    program = (
        "import sys, crowdspark_daily, crowdspark_train\n"
        "assert not {'pyspark', 'py4j', 'crowdspark'} & set(sys.modules)"
    )
    python = environment("airflow") / "bin" / "python"
    run(python, "-B", "-c", program, env=airflow_home[1], cwd=ROOT / "airflow_dags")


def test_the_daily_dag(run_dag, database, tmp_path, record_of):
    labels = simulate(n_items=60, per_item=3).labels
    deliver(tmp_path, FIRST, labels[:92])  # Item 30 gets two votes, and its third a day later.
    deliver(tmp_path, SECOND, labels[92:])

    for day in (FIRST, SECOND, FIRST):
        assert set(run_dag("crowdspark_daily", day, budget=10).values()) == {"success"}

    def published():
        by_run = database.rows("SELECT run_id, COUNT(*) AS n FROM posteriors GROUP BY 1 ORDER BY 1")
        return [(row["run_id"][-10:], row["n"]) for row in by_run]

    assert published() == [(FIRST, 31), (SECOND, 60)]
    assert database.column("SELECT COUNT(*) FROM runs") == [2]
    assert (
        database.column("SELECT run_id FROM latest_posteriors")
        == [f"crowdspark_daily-{SECOND}"] * 60
    )
    assert database.column("SELECT n_labels FROM posteriors WHERE item = '30' ORDER BY run_id") == [
        2,
        3,
    ]

    runs = tmp_path / "runs"
    starts = [record_of(runs / d / "aggregate")["settings"]["warm_start"] for d in (FIRST, SECOND)]
    assert starts == [None, str(runs / FIRST / "aggregate")]
    assert FIRST in record_of(runs / SECOND / "plan")["settings"]["pending"]
    requests = pd.concat(pd.read_parquet(runs / d / "plan/assignments") for d in (FIRST, SECOND))
    assert len(requests) == 20
    assert not requests.duplicated(["item", "annotator"]).any()

    states = run_dag("crowdspark_daily", EMPTY, budget=10)
    assert (states["count"], states["aggregate"], states["publish"]) == (
        "success",
        "skipped",
        "skipped",
    )

    deliver(tmp_path, BAD, labels.assign(annotator=None))
    states = run_dag("crowdspark_daily", BAD, status=1, budget=10)
    assert (states["validate"], states["publish"]) == ("failed", "upstream_failed")
    assert published() == [(FIRST, 31), (SECOND, 60)]


def test_the_training_dag(run_dag, database, tmp_path):
    crowd = simulate(n_items=60, n_classes=2)
    deliver(tmp_path, FIRST, crowd.labels[:160])
    features = pd.DataFrame({"item": np.arange(60), "x": 2.0 * crowd.truth})
    features.to_parquet(tmp_path / "features.parquet")

    run_dag("crowdspark_train", FIRST, features=str(tmp_path / "features.parquet"))
    predicted = database.column("SELECT label::int FROM latest_predictions ORDER BY item::int")
    assert predicted == crowd.truth.tolist()
