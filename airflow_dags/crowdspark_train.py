"""Each week: train a consensus model on all the labels, and publish its predictions."""

from datetime import UTC, datetime

from airflow.sdk import DAG, chain
from crowdspark_tasks import (
    COMMON_PARAMS,
    DEFAULT_ARGS,
    CrowdsparkOperator,
    Day,
    audit,
    publish,
    setting,
    validate_labels,
)


def train_arguments(day: Day) -> list[str]:
    return [*day.labels(), "--features", day["features"], *day.resume(), *day.output("train")]


def predict_arguments(day: Day) -> list[str]:
    features = day.settings.get("predict_features", day["features"])
    return ["--from", day.folder("train"), "--features", features, *day.output("predict")]


with DAG(
    "crowdspark_train",
    doc_md=__doc__,
    schedule="0 3 * * 1",
    start_date=datetime(2020, 1, 1, tzinfo=UTC),
    catchup=False,
    max_active_runs=1,
    default_args=DEFAULT_ARGS,
    params={
        **COMMON_PARAMS,
        "features": setting("The features of the labelled items."),
        "predict_features": setting("The features of the items to predict, if they are others."),
    },
    tags=["crowdspark"],
):
    chain(
        validate_labels(),
        CrowdsparkOperator(task_id="train", job="train", arguments=train_arguments),
        CrowdsparkOperator(task_id="predict", job="predict", arguments=predict_arguments),
        audit("predict"),
        publish("predict"),
    )
