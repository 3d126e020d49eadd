"""What a layout provides."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

import pyarrow as pa

from crowdspark.inputs.readers.parts import Flatten, Part, Record, Rows, Selection
from crowdspark.options.reading import ReadOptions

Getter: TypeAlias = str | Callable[[Rows], pa.Array]
"""A column's name, or a function that makes a column from others."""


@dataclass(frozen=True)
class Plan:
    """How the rows of parts with the same columns become votes.

    Attributes:
        extract: Gives a row for each vote, in any types, with the columns `item`, `annotator` and
            `label`, and any of `reason`, `time`, `seconds`, `slice` and `gold`.
        date_order: The order of day and month that the platform always writes.
    """

    selection: Selection
    extract: Callable[[Rows], Rows]
    warnings: tuple[str, ...] = ()
    date_order: str | None = None


@dataclass(frozen=True)
class Layout:
    """One way to lay out votes. The last two fields are for exports that nest them in JSON."""

    name: str
    recognises: Callable[[Part, ReadOptions], bool]
    plan: Callable[[Part, ReadOptions], Plan]
    header_names: tuple[str, ...] = ()
    recognises_record: Callable[[Record], bool] = lambda record: False
    flatten: Flatten | None = None


def plan_of(roles: Mapping[str, Getter | None], *also_read: str | None) -> Plan:
    """The plan for one vote in each row. `also_read` names the columns that functions use."""
    getters = {role: getter for role, getter in roles.items() if getter is not None}
    named = {role: getter for role, getter in getters.items() if isinstance(getter, str)}
    columns = tuple(dict.fromkeys([*named.values(), *filter(None, also_read)]))
    repetitive = {named[role] for role in ("annotator", "label", "slice") if role in named}

    def extract(rows: Rows) -> Rows:
        made = {r: rows[get] if isinstance(get, str) else get(rows) for r, get in getters.items()}
        return replace(rows, table=pa.table(made))

    return Plan(Selection(columns, frozenset(repetitive - set(also_read))), extract)


def chosen_columns(part: Part, options: ReadOptions) -> dict[str, str]:
    """The columns that the user named, by role. Layouts read `--label-column` themselves."""
    named = {
        "item": options.item_column,
        "annotator": options.annotator_column,
        "time": options.time_column,
        "slice": options.slice_column,
    }
    header = part.header
    return {role: header.named(n, f"--{role}-column") for role, n in named.items() if n}
