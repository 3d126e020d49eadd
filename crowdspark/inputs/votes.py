"""Turns what a layout extracted into a chunk of votes, and says why any cannot be used."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crowdspark.inputs import reasons
from crowdspark.inputs.cells.numbers import as_numbers, as_vectors, finite
from crowdspark.inputs.cells.tags import as_tags, single_choice
from crowdspark.inputs.cells.text import NO_TEXT, as_given, as_id, coded, is_list, is_text, repeated
from crowdspark.inputs.cells.times import as_times
from crowdspark.inputs.classes import class_key, too_many_classes
from crowdspark.inputs.limits import MAX_CLASSES
from crowdspark.inputs.readers.parts import Rows
from crowdspark.inputs.source import Chunk

Kind: TypeAlias = Literal["class", "number", "tags"]

KIND_OF_TASK: Mapping[str, Kind] = {
    "categorical": "class",
    "ordinal": "class",
    "continuous": "number",
    "multilabel": "tags",
}

_ALWAYS = ("item", "annotator", "label", "source", "row", "reason")
OPTIONAL = ("time", "seconds", "slice", "gold")
_SPELLINGS_PER_CLASS = 5


@dataclass(frozen=True)
class VoteMaker:
    """Everything that the driver settled about one part's votes.

    Attributes:
        optional: The optional columns of the whole source, which every chunk has.
        is_vector: Under the kind `number`, whether a label is a list of numbers.
        abstain: Under the kind `number`, the keys of the answers that mean no answer.
        has_classes: Whether the classes are declared, so that stray answers cannot be too many.
        is_export: Whether a blank answer is a skipped question, rather than a fault.
        passed: Columns of the input that the chunks also carry.
    """

    extract: Callable[[Rows], Rows]
    kind: Kind
    optional: tuple[str, ...]
    is_vector: bool
    decimal: str | None
    date_order: str | None
    tag_separator: str | None
    abstain: frozenset[str]
    has_classes: bool
    is_export: bool
    passed: tuple[str, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the chunks' columns."""
        given = ("given",) if self.kind == "number" else ()
        return (*_ALWAYS, *given, *self.optional, *self.passed)

    def __call__(self, read: Rows) -> Chunk:
        rows = self.extract(read)
        item, annotator = as_id(rows["item"]), coded(rows["annotator"])
        label = self._label(rows["label"], rows.source)
        faults = [
            (reasons.RAGGED_ROW, rows.ragged),
            (reasons.MISSING_ITEM, _missing(item)),
            (reasons.MISSING_ANNOTATOR, _missing(annotator)),
        ]
        made = {"item": item, "annotator": annotator, "label": label}
        if self.kind == "number":
            label, label_faults = self._number_faults(rows["label"], label)
            made["label"] = label
            faults += label_faults
        if self.kind == "tags" and self.is_export:
            made["label"] = label = label.fill_null(pa.scalar([], label.type))
        blank = reasons.SKIPPED if self.is_export else reasons.MISSING_LABEL
        faults.append((blank, _missing(label)))
        reason = _first_reason(rows, faults)
        made |= {"source": repeated(rows.source, len(rows)), "row": rows.numbers, "reason": reason}
        if self.kind == "number":
            made["given"] = _given(rows["label"], reason)
        made |= {name: self._optional(name, rows) for name in self.optional}
        made |= {
            name: as_given(read[name]) if is_text(read[name].type) else read[name]
            for name in self.passed
        }
        return Chunk(pa.table(made), len(read))

    def _label(self, column: pa.Array, source: str) -> pa.Array:
        if self.kind == "tags":
            return as_tags(column, self.tag_separator)
        if self.kind == "number" and self.is_vector:
            return finite(as_vectors(column, source))
        if self.kind == "number":
            column = single_choice(column) if is_list(column.type) else column
            return finite(as_numbers(column, source, self.decimal))
        label = coded(single_choice(column) if is_list(column.type) else column, as_given)
        if not self.has_classes and len(label.dictionary) > _SPELLINGS_PER_CLASS * MAX_CLASSES:
            used = label.dictionary.take(pc.unique(label.indices).drop_null())
            if len(used) > _SPELLINGS_PER_CLASS * MAX_CLASSES:
                raise too_many_classes(used.to_pylist())
        return label

    def _number_faults(
        self, raw: pa.Array, label: pa.Array
    ) -> tuple[pa.Array, list[tuple[str, pa.Array | None]]]:
        if not (label.null_count or self.abstain):
            return label, []
        given = coded(raw, as_given)
        keys = given.dictionary.to_pylist() if self.abstain else []
        listed = pa.array([i for i, k in enumerate(keys) if class_key(k) in self.abstain], "int32")
        abstained = pc.is_in(given.indices, listed)
        label = pc.if_else(abstained, pa.scalar(None, label.type), label)
        unreadable = pc.and_(label.is_null(), given.is_valid())
        return label, [(reasons.ABSTAINED, abstained), (reasons.NOT_A_NUMBER, unreadable)]

    def _optional(self, name: str, rows: Rows) -> pa.Array:
        has_it = name in rows.table.column_names
        column = rows[name] if has_it else pa.nulls(len(rows), pa.string())
        if name == "time":
            return as_times(column, rows.source, self.date_order)
        if name == "seconds":
            return finite(as_numbers(column, rows.source, self.decimal or "."))
        if name == "slice":
            return coded(column)
        return self._gold(column if is_list(column.type) else as_given(column), rows.source)

    def _gold(self, column: pa.Array, source: str) -> pa.Array:
        """A test question that accepts several classes has no single true one."""
        if self.kind == "class" and (self.tag_separator or is_list(column.type)):
            is_single = pc.equal(pc.list_value_length(as_tags(column, self.tag_separator)), 1)
            column = pc.if_else(is_single, column, pa.scalar(None, column.type))
        return self._label(column, source)


def _missing(column: pa.Array) -> pa.Array | None:
    return column.is_null() if column.null_count else None


def _given(raw: pa.Array, reason: pa.Array) -> pa.Array:
    if reason.null_count == len(reason):
        return pa.nulls(len(reason), pa.string())
    rejected = reason.is_valid()
    return pc.replace_with_mask(
        pa.repeat(NO_TEXT, len(reason)), rejected, as_given(raw.filter(rejected))
    )


def _first_reason(rows: Rows, faults: Sequence[tuple[str, pa.Array | None]]) -> pa.Array:
    """The platform's reason if it gave one, else the first fault that applies."""
    has_own = "reason" in rows.table.column_names
    reason = coded(rows["reason"]) if has_own else repeated(None, len(rows))
    for name, applies in faults:
        if applies is not None and applies.true_count:
            code = pa.scalar(np.int32(len(reason.dictionary)))
            indices = pc.if_else(pc.and_(applies, reason.is_null()), code, reason.indices)
            names = pa.concat_arrays([reason.dictionary, pa.array([name])])
            reason = pa.DictionaryArray.from_arrays(indices, names)
    return reason
