"""The Spark engine: records are binary cells of a DataFrame, worked on by `mapInArrow`.

Steps between two shuffles or caches are composed in Python, so each stage crosses the border
between the JVM and Python once. Nothing but broadcasting needs a `SparkContext`, so the same code
runs on Spark Connect.
"""

from __future__ import annotations

import math
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import pyarrow as pa
from pyspark import Broadcast, SparkContext, StorageLevel, cloudpickle
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from crowdspark.engine import cells
from crowdspark.engine.cells import Batches, Reader
from crowdspark.engine.dataset import Dataset
from crowdspark.engine.scratch import rest
from crowdspark.errors import InputError
from crowdspark.storage.locate import is_classic

T = TypeVar("T")
U = TypeVar("U")
V = TypeVar("V")

_BROADCAST_BYTES = 2**20
"""A function that holds more than this is broadcast, not sent with every task."""

_PARTITIONS_PER_TASK = 8
"""A pass reads up to this many cached partitions in one task, since starting a task is slow."""

_TABLE_BYTES = 32 * 2**20


def _context(spark: SparkSession) -> SparkContext | None:
    """None on Spark Connect."""
    return spark.sparkContext if is_classic(spark) else None


def _parallelism(spark: SparkSession) -> int:
    context = _context(spark)
    return context.defaultParallelism if context else 8


@dataclass(frozen=True)
class SparkDataset(Dataset[T]):
    """A DataFrame, and the function that makes records of its batches."""

    frame: DataFrame
    read: Reader
    n_partitions: int | None = None
    broadcasts: tuple[Broadcast[bytes], ...] = ()
    """Made for `frame`, and not needed by any cache."""
    scratch: str | None = None
    """A folder that stands in for Spark's cache."""
    drop_cache: Callable[[], object] | None = None

    def map_partitions(self, function: Callable[[Iterator[T]], Iterable[U]]) -> Dataset[U]:
        read = partial(_compose, function, self.read)
        return SparkDataset(self.frame, read, self.n_partitions, self.broadcasts, self.scratch)

    def union(self, other: Dataset[T]) -> Dataset[T]:
        if not isinstance(other, SparkDataset):
            raise TypeError("Datasets of different engines cannot be united.")
        left, right = self._as_cells(), other._as_cells()
        frame = left.frame.union(right.frame)
        return replace(
            left, frame=frame, n_partitions=None, broadcasts=left.broadcasts + right.broadcasts
        )

    def group(self: Dataset[tuple[int, V]], n_groups: int) -> Dataset[tuple[int, list[V]]]:
        assert isinstance(self, SparkDataset)
        write = partial(cells.write_keyed, self.read, cells.partition_tokens(n_groups))
        keyed = self._written(write, "key int, token int, cell binary", cells.read_groups)
        frame = keyed.frame.repartition(n_groups, "token").sortWithinPartitions("key")
        return replace(keyed, frame=frame, n_partitions=n_groups)

    def cache(self) -> Dataset[T]:
        return self._as_cells()._persisted()

    def cache_pairs(self: Dataset[tuple[U, V]]) -> tuple[Dataset[U], Dataset[tuple[U, V]]]:
        assert isinstance(self, SparkDataset)
        write = partial(cells.write_pairs, self.read)
        pairs = self._written(write, "cell binary, second binary", cells.read_pairs)._persisted()
        return replace(pairs, frame=pairs.frame.select("cell"), read=cells.read_cells), pairs

    def release(self) -> None:
        if self.drop_cache is not None:
            self.drop_cache()

    def collect(self) -> list[T]:
        written = self._as_cells()
        try:
            rows = written.frame.collect()
        finally:
            for broadcast in written.broadcasts:
                if broadcast in self.broadcasts:
                    broadcast.unpersist()
                else:
                    broadcast.destroy()
        return [cells.load(row[0]) for row in rows]

    def _as_cells(self) -> SparkDataset[T]:
        return self._written(partial(cells.write_cells, self.read), "cell binary", cells.read_cells)

    def _written(
        self, write: Callable[[Batches], Batches], schema: str, read: Reader
    ) -> SparkDataset[Any]:
        shipped: bytes | Broadcast[bytes] = cloudpickle.dumps(write)  # type: ignore[no-untyped-call]
        broadcasts = self.broadcasts
        context = _context(self.frame.sparkSession)
        if context and isinstance(shipped, bytes) and len(shipped) > _BROADCAST_BYTES:
            shipped = context.broadcast(shipped)
            broadcasts = (*broadcasts, shipped)
        frame = self.frame.mapInArrow(partial(_run_shipped, shipped), schema)
        return SparkDataset(frame, read, self.n_partitions, broadcasts, self.scratch)

    def _persisted(self) -> SparkDataset[T]:
        if self.scratch is not None:
            resting = rest(self.frame, self.scratch)
            return replace(self, frame=resting.frame, broadcasts=(), drop_cache=resting.delete)
        try:
            frame = cached = self.frame.persist(StorageLevel.MEMORY_AND_DISK_DESER)
        except PySparkException as error:
            if "NOT_SUPPORTED" not in str(error):
                raise
            raise InputError(
                "This Spark session refuses to cache data.",
                "Give --scratch a folder that the executors can write to.",
            ) from error
        if self.n_partitions is not None:
            n_tasks = math.ceil(self.n_partitions / _PARTITIONS_PER_TASK)
            cores = _parallelism(cached.sparkSession)
            frame = cached.coalesce(cores * math.ceil(n_tasks / cores))
        return SparkDataset(frame, self.read, self.n_partitions, drop_cache=cached.unpersist)


@dataclass(frozen=True)
class SparkEngine:
    """Runs on the executors of a session."""

    spark: SparkSession
    scratch: str | None = None

    @property
    def parallelism(self) -> int:
        return _parallelism(self.spark)

    def distribute(self, records: Sequence[T]) -> Dataset[T]:
        n_tasks = math.ceil(len(records) / _PARTITIONS_PER_TASK)
        n_tasks = max(
            1, min(len(records), self.parallelism * math.ceil(n_tasks / self.parallelism))
        )
        positions = self.spark.range(0, len(records), 1, n_tasks)
        return SparkDataset(positions, partial(_look_up, records), scratch=self.scratch)

    def from_spark(self, frame: DataFrame) -> Dataset[pa.Table]:
        return SparkDataset(frame, _join_batches, scratch=self.scratch)

    def to_spark(self, tables: Dataset[pa.Table]) -> DataFrame:
        """A DataFrame of tables that have one schema, of which there is at least one."""
        if isinstance(tables, SparkDataset):
            schema = tables.map_partitions(_first_schema).collect()[0]
        else:
            held = tables.collect()
            schema, tables = held[0].schema, self.distribute(held)
        assert isinstance(tables, SparkDataset)
        batches = partial(_as_batches, tables.read)
        return tables.frame.mapInArrow(batches, from_arrow_schema(schema))


def _compose(
    function: Callable[[Iterator[Any]], Iterable[Any]], read: Reader, batches: Batches
) -> Iterable[Any]:
    return function(iter(read(batches)))


def _run_shipped(shipped: bytes | Broadcast[bytes], batches: Batches) -> Batches:
    write = pickle.loads(shipped if isinstance(shipped, bytes) else shipped.value)
    yield from write(batches)
    for _ in batches:  # Spark discards a Python worker that leaves input unread.
        pass


def _look_up(records: Sequence[T], batches: Batches) -> Iterator[T]:
    for batch in batches:
        yield from (records[position] for position in batch["id"].to_pylist())


def _join_batches(batches: Batches) -> Iterator[pa.Table]:
    held: list[pa.RecordBatch] = []
    n_bytes = 0
    for batch in batches:
        held.append(batch)
        n_bytes += batch.nbytes
        if n_bytes >= _TABLE_BYTES:
            yield pa.Table.from_batches(held).combine_chunks()
            held, n_bytes = [], 0
    if held:
        yield pa.Table.from_batches(held).combine_chunks()


def _first_schema(tables: Iterator[pa.Table]) -> Iterator[pa.Schema]:
    for table in tables:
        yield table.schema
        return


def _as_batches(read: Reader, batches: Batches) -> Batches:
    for table in read(batches):
        yield from table.to_batches()
