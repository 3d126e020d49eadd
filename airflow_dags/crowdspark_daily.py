"""Each day: check the labels, aggregate them, publish the result and plan the next batch."""

from datetime import UTC, datetime

from airflow.sdk import DAG, chain, get_current_context, task
from airflow.timetables.interval import CronDataIntervalTimetable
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

PENDING_DAYS = 7


def count_arguments(day: Day) -> list[str]:
    return [*day.labels(), "--since", str(day.date), *day.output("count")]


def aggregate_arguments(day: Day) -> list[str]:
    """Warm-start from the newest earlier run that passed its audit."""
    sound = (d for d in day.earlier_days() if day.record("aggregate_audit", d).get("success"))
    newest = next(sound, None)
    start = ["--warm-start", day.folder("aggregate", newest)] if newest else []
    return [*day.labels(), *start, *day.resume(), *day.output("aggregate")]


def plan_arguments(day: Day) -> list[str]:
    """A plan's `pending/` holds its own requests and all earlier ones that were still waiting."""
    newest = next((d for d in day.earlier_days() if day.record("plan", d)), None)
    pending = ["--pending", day.folder("plan/pending", newest)] if newest else []
    hours = 24 * day.settings.get("pending_days", PENDING_DAYS)
    expiry = ["--now", day.end, "--expire-after", str(hours)]
    fitted = ["--from", day.folder("aggregate"), "--budget", str(day["budget"])]
    return [*day.labels(), *fitted, *pending, *expiry, *day.output("plan")]


@task.short_circuit
def has_new_labels() -> bool:
    return bool(Day.of(get_current_context()).record("count")["labels_read"])


with DAG(
    "crowdspark_daily",
    doc_md=__doc__,
    schedule=CronDataIntervalTimetable("0 0 * * *", timezone="UTC"),
    start_date=datetime(2020, 1, 1, tzinfo=UTC),
    catchup=False,
    max_active_runs=1,
    default_args=DEFAULT_ARGS,
    params={
        **COMMON_PARAMS,
        "budget": setting("What to spend on the next batch.", "number"),
        "pending_days": setting("The days for which a request stays pending.", "integer"),
    },
    tags=["crowdspark"],
):
    chain(
        CrowdsparkOperator(task_id="count", job="count", arguments=count_arguments),
        has_new_labels(),
        validate_labels(),
        CrowdsparkOperator(task_id="aggregate", job="aggregate", arguments=aggregate_arguments),
        audit("aggregate"),
        publish("aggregate"),
        CrowdsparkOperator(task_id="plan", job="plan", arguments=plan_arguments),
    )
