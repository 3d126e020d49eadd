"""Opening a finished run, and starting Spark only where the work needs it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from crowdspark.commands.context import Context
from crowdspark.engine.dataset import Engine
from crowdspark.engine.local import LocalEngine
from crowdspark.engine.runtime import SMALL_BYTES
from crowdspark.options.declare import TableSource
from crowdspark.outputs.saved import SavedRun, open_run

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

T = TypeVar("T")


def session_for(context: Context, *locations: TableSource) -> SparkSession | None:
    """None if all the locations are on this machine's disk, unless Spark was asked for."""
    options = context.options
    is_asked = options.engine == "spark" or options.partitions
    on_disk = all(isinstance(each, str) and Path(each).exists() for each in locations)
    return None if on_disk and not is_asked else context.spark


def open_finished(location: str, context: Context) -> SavedRun:
    """Open a run."""
    return open_run(location, session_for(context, location))


def open_to_scan(
    opener: Callable[[SparkSession | None], T],
    sizes: Callable[[T], Sequence[int | None]],
    context: Context,
    *locations: TableSource,
) -> tuple[T, Engine, int | None]:
    """Inputs that may be large, the engine to read them on, and their size if it is known."""
    spark = session_for(context, *locations)
    opened = opener(spark)
    each = sizes(opened)
    n_bytes = None if None in each else sum(size or 0 for size in each)
    if spark is None and n_bytes is not None and n_bytes <= SMALL_BYTES:
        return opened, LocalEngine(), n_bytes
    if spark is not context.spark:
        opened = opener(context.spark)
    return opened, context.runtime.engine_for(n_bytes), n_bytes
