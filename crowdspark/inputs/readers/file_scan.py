"""A file, folder or glob. The driver looks at each file's start, and executors read the rest."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import pyarrow as pa

from crowdspark.engine.dataset import Dataset, Engine
from crowdspark.errors import InputError
from crowdspark.inputs.cells.text import repeated
from crowdspark.inputs.readers import files
from crowdspark.inputs.readers.detect import harmonised, inspect
from crowdspark.inputs.readers.files import File, FileReader, Span
from crowdspark.inputs.readers.parts import Hints, Part, Reading, Rows, Selection, empty_rows
from crowdspark.inputs.source import CHUNK_ROWS, Chunk
from crowdspark.storage.locate import storage_for

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_MOST_TASK_BYTES = 32 << 20
_BYTES_TO_OPEN = 64 << 10
_REMOTE_THREADS = 16


@dataclass(frozen=True)
class Member:
    """One file of a source, with the columns that the folders above it stand for."""

    file: File
    file_type: str
    reader: FileReader
    constants: Mapping[str, str | None]

    @property
    def schema(self) -> pa.Schema:
        """The file's columns, then the folders'."""
        return pa.schema([*self.reader.schema, *((name, pa.string()) for name in self.constants)])

    def stored(self, selection: Selection) -> Selection:
        """The part of a selection that is in the file itself. It is never empty."""
        columns = tuple(name for name in selection.columns if name not in self.constants)
        return replace(selection, columns=columns or (self.reader.schema[0].name,))

    def completed(self, rows: Rows) -> Rows:
        """Rows of the file, with the folders' columns."""
        table = rows.table
        for name, value in self.constants.items():
            table = table.append_column(name, repeated(value, len(rows)))
        return replace(rows, table=table)

    def sample(self, selection: Selection) -> Rows:
        """The first rows."""
        batches = (rows for rows in self.reader.sample(self.file, self.stored(selection)) if rows)
        first = next(batches, None)
        return (
            self.completed(first) if first else empty_rows(self.schema, selection, self.file.name)
        )

    def spans(self, reading: Reading) -> Sequence[Span]:
        """Shares of the file that can be read side by side."""
        return self.reader.spans(self.file, self.stored(reading.selection))

    def chunks(self, span: Span, reading: Reading) -> Iterator[Chunk]:
        """Read a span."""
        self.file.check_unchanged()
        for rows in self.reader.read(self.file, span, self.stored(reading.selection)):
            if rows:
                yield reading.convert(self.completed(rows))


@dataclass(frozen=True)
class FileScan:
    """The pinned files of a location. `spark` is set where executors cannot open them."""

    name: str
    parts: Sequence[Part]
    fingerprint: str
    members: Sequence[Member]
    spark: SparkSession | None

    def n_bytes(self, readings: Sequence[Reading]) -> int:
        return sum(span.n_bytes for _, span, _ in self._splits(readings))

    def read(self, readings: Sequence[Reading], engine: Engine) -> Dataset[Chunk]:
        if self.spark is not None:
            from crowdspark.inputs.readers.through_spark import read_through_spark

            pairs = list(zip(self.members, readings, strict=True))
            return read_through_spark(self.spark, pairs, engine).map_partitions(coalesced)
        tasks = _batched(self._splits(readings), engine.parallelism)
        return engine.distribute(tasks).flat_map(_read_task)

    def _splits(self, readings: Sequence[Reading]) -> list[tuple[Member, Span, Reading]]:
        return [
            (member, span, reading)
            for member, reading in zip(self.members, readings, strict=True)
            for span in member.spans(reading)
        ]


def scan_files(location: str, hints: Hints, spark: SparkSession | None) -> FileScan:
    """Pin a location's files and look at each. Empty files among others are passed over."""
    storage = storage_for(location, spark)
    root, infos = files.pin(storage, location, hints.flag)
    opened = [File(info, storage) for info in infos]
    with ThreadPoolExecutor(_REMOTE_THREADS if "://" in root else 1) as pool:
        inspected = harmonised(list(pool.map(partial(inspect, hints=hints), opened)))
    members, parts, empty = [], [], []
    for file, found in zip(opened, inspected, strict=True):
        if found is None:
            empty.append(file.name)
            continue
        constants = files.partition_values(root, file.info)
        constants = {k: v for k, v in constants.items() if k not in found.reader.schema.names}
        member = Member(file, found.file_type, found.reader, constants)
        is_typed = found.file_type in ("parquet", "orc", "npy")
        members.append(member)
        parts.append(
            Part(
                file.name,
                member.schema,
                is_typed,
                member.sample,
                found.warnings,
                found.decimal,
                found.reader.first_row,
            )
        )
    if not parts:
        raise InputError(f"{empty[0]} is empty.", f"Give {hints.flag} a file with rows in it.")
    if empty:
        skipped = f"Empty files were passed over: {empty[0]} ({len(empty):,} in all)."
        parts[0] = replace(parts[0], warnings=(*parts[0].warnings, skipped))
    return FileScan(
        files.without_credentials(location),
        parts,
        files.fingerprint(infos),
        members,
        None if storage.worker_readable else spark,
    )


def _batched(
    splits: Sequence[tuple[Member, Span, Reading]], parallelism: int
) -> list[list[tuple[Member, Span, Reading]]]:
    """Small files share a task, as long as every core still gets one."""
    costs = [span.n_bytes + _BYTES_TO_OPEN for _, span, _ in splits]
    target = min(_MOST_TASK_BYTES, sum(costs) // parallelism + 1)
    tasks = defaultdict(list)
    before = 0
    for split, cost in zip(splits, costs, strict=True):
        tasks[before // target].append(split)
        before += cost
    return list(tasks.values())


def _read_task(splits: Sequence[tuple[Member, Span, Reading]]) -> Iterator[Chunk]:
    return coalesced(
        chunk for member, span, reading in splits for chunk in member.chunks(span, reading)
    )


def coalesced(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Join small chunks, so that later steps pay their fixed costs less often."""
    held: list[Chunk] = []
    n_rows = n_bytes = 0
    for chunk in chunks:
        size = chunk.table.get_total_buffer_size()
        if held and (n_rows + len(chunk.table) > CHUNK_ROWS or n_bytes + size > _MOST_TASK_BYTES):
            yield _joined(held)
            held, n_rows, n_bytes = [], 0, 0
        held.append(chunk)
        n_rows, n_bytes = n_rows + len(chunk.table), n_bytes + size
    if held:
        yield _joined(held)


def _joined(chunks: Sequence[Chunk]) -> Chunk:
    if len(chunks) == 1:
        return chunks[0]
    table = pa.concat_tables([chunk.table for chunk in chunks], promote_options="permissive")
    return Chunk(table.combine_chunks(), sum(chunk.rows_read for chunk in chunks))
