"""The one shuffle: every row about an item goes to the bucket that the item's hash names."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
import pyarrow as pa

from crowdspark.blocks.hashing import hash_text
from crowdspark.engine.dataset import Dataset
from crowdspark.inputs.source import Chunk
from crowdspark.packing.columns import as_array, compact, stable_order

VOTES = "--labels"
"""The name under which the votes travel. Other inputs travel under their own flags."""


@dataclass(frozen=True)
class Bucket:
    """All that the inputs say about some items."""

    tables: Mapping[str, pa.Table]
    """By input. The votes' `item` column is dictionary-encoded."""
    rows_read: int
    """A share of the rows that the votes were read from."""


_Piece = tuple[str, Chunk]


def into_buckets(inputs: Mapping[str, Dataset[Chunk]], n_buckets: int) -> Dataset[Bucket]:
    """Shuffle inputs that have an `item` column of text. Buckets that get nothing are left out."""
    routed = [chunks.flat_map(partial(_route, name, n_buckets)) for name, chunks in inputs.items()]
    return reduce(lambda left, right: left.union(right), routed).group(n_buckets).map(_gather)


def _route(name: str, n_buckets: int, chunk: Chunk) -> Iterator[tuple[int, _Piece]]:
    if n_buckets == 1 or chunk.table.num_rows == 0:
        yield 0, (name, chunk)
        return
    table = chunk.table.unify_dictionaries().combine_chunks()
    bucket = (hash_text(as_array(table["item"])) % np.uint64(n_buckets)).astype(np.int32)
    order = stable_order(bucket, n_buckets)
    stops = np.cumsum(np.bincount(bucket))
    rows_read = chunk.rows_read
    for index, rows in enumerate(np.split(order, stops[:-1])):
        if len(rows):
            yield index, (name, Chunk(_take(table, rows), rows_read))
            rows_read = 0


def _take(table: pa.Table, rows: np.ndarray) -> pa.Table:
    """Some rows, carrying only their own part of each dictionary."""
    taken = table.take(rows)
    columns = [
        compact(as_array(column)) if pa.types.is_dictionary(column.type) else column
        for column in taken.columns
    ]
    return pa.table(columns, schema=taken.schema)


def _gather(group: tuple[int, list[_Piece]]) -> Bucket:
    pieces: dict[str, list[pa.Table]] = defaultdict(list)
    rows_read = 0
    for name, chunk in group[1]:
        pieces[name].append(chunk.table)
        rows_read += chunk.rows_read if name == VOTES else 0
    tables = {
        name: pa.concat_tables(parts, promote_options="permissive")
        .unify_dictionaries()
        .combine_chunks()
        for name, parts in pieces.items()
    }
    if VOTES in tables:
        votes = tables[VOTES]
        items = as_array(votes["item"]).dictionary_encode()
        tables[VOTES] = votes.set_column(votes.column_names.index("item"), "item", items)
    return Bucket(tables, rows_read)
