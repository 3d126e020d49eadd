"""A row for each item and a column for each annotator. In Snorkel's matrices, -1 abstains."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median_low

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crowdspark.errors import InputError
from crowdspark.inputs import reasons
from crowdspark.inputs.cells.numbers import as_numbers
from crowdspark.inputs.cells.text import NO_TEXT, as_given, as_id, is_list, is_text
from crowdspark.inputs.classes import class_key
from crowdspark.inputs.columns import label_role, listed, name_key
from crowdspark.inputs.layouts.layout import Layout, Plan, chosen_columns
from crowdspark.inputs.readers.header import is_unnamed, unnamed
from crowdspark.inputs.readers.parts import Part, Rows, Selection
from crowdspark.options.reading import ReadOptions

_NOT_ANNOTATORS = re.compile(
    r"gold(label)?|(ground)?truth|truelabel|consensus|majority|text|notes?|comments?|url"
    r"|unnamed0|indexlevel0"
)
_MOST_CLASSES_TO_RECOGNISE = 20
_FEWEST_COLUMNS_OF_A_FULL_MATRIX = 5
_ROWS_TO_LOOK_AT = 1_000


@dataclass(frozen=True)
class _Shape:
    """What a sample says about the columns. `values` has each annotator's non-empty cells."""

    roles: Mapping[str, str]
    values: Mapping[str, list[str]]
    left_out: Sequence[str]
    n_rows: int
    has_distinct_items: bool

    @property
    def classes(self) -> set[str]:
        return set().union(*self.values.values())


def _shape(part: Part, options: ReadOptions) -> _Shape:
    header, roles = part.header, chosen_columns(part, options)
    sample = part.sample(Selection(tuple(dict.fromkeys(header.names))))
    cells = {name: sample[name][:_ROWS_TO_LOOK_AT] for name in header.names}
    n_rows = min(len(sample), _ROWS_TO_LOOK_AT)
    values = {n: list(map(class_key, as_id(c).drop_null().to_pylist())) for n, c in cells.items()}
    n_columns_with = Counter(value for own in values.values() for value in set(own))

    def is_apart(name: str) -> bool:
        """Whether a column has values of its own, where the annotators share theirs."""
        own = set(values[name])
        n_shared = sum(n_columns_with[value] > 1 for value in own)
        if len(own) > 2:
            return 2 * n_shared < len(own)
        return bool(own) and not n_shared and max(n_columns_with.values()) > 1

    n_values = median_low(len(set(own)) for own in values.values())
    holds_classes = n_values <= _MOST_CLASSES_TO_RECOGNISE and 2 * n_values <= n_rows

    def is_foreign(name: str) -> bool:
        """Measurements and lists differ between annotators anyway."""
        is_measured = not holds_classes and _is_numeric(cells[name])
        return is_apart(name) and not is_measured and not is_list(cells[name].type)

    first = header.names[0]
    item = roles.get("item") or header.find(label_role("item"), "Name it with --item-column.")
    is_distinct = len(set(values[item or first])) == n_rows
    is_index = _counts_rows(values[first]) and (is_unnamed(first) or is_apart(first))
    if item or (is_distinct and (is_index or is_foreign(first))):
        roles["item"] = item or first
    rest = [name for name in header.names if name not in roles.values()]
    left_out = [
        name for name in rest if _NOT_ANNOTATORS.fullmatch(name_key(name)) or is_foreign(name)
    ]
    voters = {name: values[name] for name in rest if name not in left_out}
    return _Shape(roles, voters, left_out, n_rows, "item" in roles and is_distinct)


def _is_numeric(column: pa.Array) -> bool:
    numbers = as_numbers(pc.utf8_trim(as_id(column), "[]"), "", ".")
    return 2 * len(numbers.drop_null()) > len(as_id(column).drop_null())


def _counts_rows(values: Sequence[str]) -> bool:
    """Whether the values are rising whole numbers, as an index or ids are."""
    numbers = [int(value) for value in values if value.isdecimal() and len(value) < 20]
    return len(numbers) == len(values) > 2 and numbers == sorted(set(numbers))


def _recognised_shape(part: Part, options: ReadOptions) -> _Shape | None:
    """A table is taken to be wide only if it cannot be long, and its columns share few values."""
    header = part.header
    if options.annotator_column or options.label_column or len(header.names) < 3:
        return None
    if any(header.candidates(label_role(role)) for role in ("annotator", "label")):
        return None
    if len(header.candidates(label_role("item"))) > 1 and not options.item_column:
        return None
    shape = _shape(part, options)
    used = [set(own) for own in shape.values.values() if own]
    n_cells = sum(map(len, shape.values.values()))
    is_matrix = (
        "item" not in shape.roles
        and not shape.left_out
        and (
            len(used) >= _FEWEST_COLUMNS_OF_A_FULL_MATRIX
            or n_cells < 0.9 * shape.n_rows * len(used)
            or "-1" in shape.classes
        )
    )
    shares_classes = len(used) > 1 and 2 * len(shape.classes) <= sum(map(len, used))
    is_few = len(shape.classes) <= _MOST_CLASSES_TO_RECOGNISE
    return shape if (shape.has_distinct_items or is_matrix) and shares_classes and is_few else None


def _recognises_wide(part: Part, options: ReadOptions) -> bool:
    return _recognised_shape(part, options) is not None


def _recognises_snorkel(part: Part, options: ReadOptions) -> bool:
    shape = _recognised_shape(part, options)
    return (
        shape is not None
        and "-1" not in (options.classes or ())
        and {"-1", "0"} <= shape.classes
        and all(value.isdecimal() for value in shape.classes - {"-1"})
        and all(len(own) == shape.n_rows for own in shape.values.values())
    )


def _plan(abstains: bool, part: Part, options: ReadOptions) -> Plan:
    if options.annotator_column or options.label_column:
        raise InputError(
            "A wide table has no annotator or label column.",
            "Leave out --annotator-column and --label-column, or --format.",
        )
    shape = _shape(part, options)
    if not shape.values:
        raise InputError(f"{part.name} has no annotators' columns.", "Check the file and --format.")
    voters = [part.header.named(name, "--labels") for name in shape.values]
    positions = {unnamed(at): str(at) for at in range(len(part.schema))}
    annotators = {name: positions.get(name, name) for name in voters}
    warnings = []
    if not options.format:
        minus_one = ", and -1 as no answer (--format wide keeps it a class)" if abstains else ""
        warnings.append(f"The labels were read as a column for each annotator{minus_one}.")
    if shape.left_out:
        warnings.append(f"These columns were not taken for annotators: {listed(shape.left_out)}.")
    has_ids = "item" in shape.roles
    return Plan(
        Selection((*dict.fromkeys(shape.roles.values()), *voters), needs_numbers=not has_ids),
        partial(_melt, shape.roles, annotators, part.first_row, abstains),
        tuple(warnings),
        check_parts=None if has_ids else _check_one_part,
        has_one_vote_a_row=False,
    )


def _check_one_part(parts: Sequence[Part]) -> None:
    if len(parts) > 1:
        raise _needs_ids("several files")


def _needs_ids(what: str) -> InputError:
    return InputError(
        f"A wide table with no item column cannot be read from {what}: its rows have no order.",
        "Add a column of item ids, and name it with --item-column.",
    )


def _melt(
    roles: Mapping[str, str], annotators: Mapping[str, str], first: int, abstains: bool, rows: Rows
) -> Rows:
    """A vote for each cell that is not empty. A row with none is kept, as skipped."""
    columns = [rows[name] for name in annotators]
    is_uniform = len({column.type for column in columns}) == 1 and not is_text(columns[0].type)
    columns = columns if is_uniform else [as_given(column) for column in columns]
    filled = [
        np.flatnonzero(~column.is_null(nan_is_null=True).to_numpy(False)) for column in columns
    ]
    empty = np.setdiff1d(np.arange(len(rows)), np.concatenate(filled))
    voter = np.repeat(np.arange(len(columns) + 1), [*map(len, filled), len(empty)])
    labels = [column.take(at) for column, at in zip(columns, filled, strict=True)]
    label = pa.concat_arrays([*labels, pa.nulls(len(empty), columns[0].type)])
    reason = pc.if_else(pa.array(voter == len(columns)), reasons.SKIPPED, NO_TEXT)
    if abstains:
        reason = pc.if_else(
            pc.equal(as_numbers(label, rows.source, "."), -1).fill_null(False),
            reasons.ABSTAINED,
            reason,
        )
        label = pc.if_else(reason.is_valid(), pa.scalar(None, label.type), label)
    at = np.concatenate([*filled, empty])
    if "item" not in roles and rows.numbers.null_count:
        raise _needs_ids(rows.source)
    numbers = rows.numbers.take(at)
    made = {
        "item": pc.subtract(numbers, first),
        **{role: rows[name].take(at) for role, name in roles.items()},
        "annotator": pa.DictionaryArray.from_arrays(voter, [*annotators.values(), ""]),
        "label": label,
        "reason": reason,
    }
    ragged = None if rows.ragged is None else rows.ragged.take(at)
    return Rows(pa.table(made), rows.source, numbers, ragged)


WIDE = Layout("wide", _recognises_wide, partial(_plan, False))
SNORKEL = Layout("snorkel", _recognises_snorkel, partial(_plan, True))
