"""The run's names, and how a label as given becomes the number that a block holds."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa

from crowdspark.blocks.arrays import Array, Ints
from crowdspark.inputs.classes import UNKNOWN, Classes
from crowdspark.packing.columns import as_array, as_dictionary, look_up, to_numpy


class Codec(Protocol):
    """One kind of label."""

    @property
    def classes(self) -> tuple[str, ...]:
        """In class order. Empty for numbers."""

    def encode(self, labels: pa.Array | pa.ChunkedArray) -> tuple[Array, Ints]:
        """Each label's value, and its status: 0 for a vote, else `ABSTAINED` or `UNKNOWN`."""


@dataclass(frozen=True)
class ClassCodec:
    """A label is one class, held as its index."""

    resolved: Classes

    @property
    def classes(self) -> tuple[str, ...]:
        return self.resolved.names

    def encode(self, labels: pa.Array | pa.ChunkedArray) -> tuple[Array, Ints]:
        encoded = as_dictionary(labels)
        by_entry = [self.resolved.index_of(text) for text in encoded.dictionary.to_pylist()]
        indices = look_up(encoded, np.array(by_entry, np.int32), UNKNOWN)
        return indices, np.minimum(indices, 0)


@dataclass(frozen=True)
class NumberCodec:
    """A label is a number, or a vector of numbers."""

    vector_length: int | None = None
    classes: tuple[str, ...] = ()

    def encode(self, labels: pa.Array | pa.ChunkedArray) -> tuple[Array, Ints]:
        array = as_array(labels)
        if self.vector_length is None:
            values = to_numpy(array)
            return values, np.where(np.isfinite(values), 0, UNKNOWN)
        values = np.full((len(array), self.vector_length), np.nan)
        if pa.types.is_list(array.type):
            fits = to_numpy(array.value_lengths().fill_null(0)) == self.vector_length
            values[fits] = to_numpy(array.filter(fits).flatten()).reshape(-1, self.vector_length)
        return values, np.where(np.isfinite(values).all(axis=1), 0, UNKNOWN)


@dataclass(frozen=True)
class Vocabulary:
    """What the indices in the blocks stand for."""

    annotators: pa.Array
    """(M,) ids as text, in order."""
    slices: pa.Array
    codec: Codec

    @property
    def classes(self) -> tuple[str, ...]:
        return self.codec.classes
