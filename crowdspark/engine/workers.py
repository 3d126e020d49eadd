"""What both ways of running on Spark share: the size of a task, and how its function is run.

A `CrowdsparkError` on an executor becomes a record. It travels through shuffles and caches to the
driver and is raised there, so Spark neither retries a task for bad input nor logs a stack trace.
"""

import gc
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any, TypeVar

from crowdspark.errors import CrowdsparkError

T = TypeVar("T")

Reader = Callable[[Iterator[Any]], Iterable[Any]]
"""Turns what Spark holds of a partition into the partition's records."""

_PARTS_PER_TASK = 8
"""A task takes up to this many buckets or file splits, because starting one is slow."""


def task_count(n_parts: int, cores: int) -> int:
    """Few enough tasks to be cheap, in whole rounds of the cores."""
    rounds = math.ceil(n_parts / _PARTS_PER_TASK / cores)
    return max(1, min(n_parts, rounds * cores))


def compose(function: Reader, read: Reader, held: Iterator[Any]) -> Iterable[Any]:
    """Steps between two shuffles or caches are joined here, so that they are one Spark function."""
    return function(iter(read(held)))


def look_up(records: Sequence[T], positions: Iterator[int]) -> Iterator[T]:
    """Records that the driver distributed travel in the function, and Spark splits positions."""
    return (records[position] for position in positions)


def checked(record: T) -> T:
    """The record, unless it is an error from an earlier stage."""
    if isinstance(record, CrowdsparkError):
        raise record
    return record


def guarded(
    read: Reader, as_record: Callable[[CrowdsparkError], Any], held: Iterator[Any]
) -> Iterator[Any]:
    """A partition's records, which end with the error if there was one."""
    try:
        yield from read(held)
    except CrowdsparkError as error:
        yield as_record(error)
    for _ in held:  # Spark discards a Python worker that leaves input unread.
        pass
    _spare_imports_from_collection()


@cache
def _spare_imports_from_collection() -> None:
    """A worker collects garbage after each task, and walking its modules takes a while."""
    gc.collect()
    gc.freeze()
