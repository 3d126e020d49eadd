"""Opens the labels: finds each part's layout, and settles how its cells are read."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from crowdspark.errors import InputError
from crowdspark.inputs.cells.numbers import holds_vectors, settle_decimal
from crowdspark.inputs.cells.tags import as_tags
from crowdspark.inputs.cells.text import is_list, is_text, value_type
from crowdspark.inputs.cells.times import date_order
from crowdspark.inputs.classes import class_key
from crowdspark.inputs.columns import Role, labels_columns, listed, name_key
from crowdspark.inputs.layouts.layout import Layout, Plan
from crowdspark.inputs.layouts.registry import LAYOUTS
from crowdspark.inputs.period import as_of
from crowdspark.inputs.readers.detect import FILE_TYPES
from crowdspark.inputs.readers.parts import Flatten, Hints, Part, Reading, Record, Rows
from crowdspark.inputs.readers.scan import scan
from crowdspark.inputs.source import Source, common_type, few_warnings
from crowdspark.inputs.votes import OPTIONAL, Kind, VoteMaker
from crowdspark.options.reading import ReadOptions

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


@dataclass(frozen=True)
class _Planned:
    """The plan for all parts with the same columns, and the types that it extracts."""

    layout: str
    plan: Plan
    maker: VoteMaker
    schema: pa.Schema


def open_labels(
    options: ReadOptions, kind: Kind, spark: SparkSession | None, also: Sequence[str] = ()
) -> Source:
    """The votes, whose labels are each a class, a number (or vector) or a list of tags.

    Chunks have a row for each vote, with `item`, `annotator`, `label`, `source`, `row` and
    `reason`, which is null for a usable vote. Numbers add `given`, the text of a rejected label.
    `time`, `seconds`, `slice` and `gold` are there if any part of the input has them. Of the
    input's own columns, those in `also` are passed through if every part has them in one type.
    """
    layout, file_type = _format(options.format)
    scanned = scan(options.labels, _hints(options, layout, file_type), spark)
    keys = [(part.schema, part.decimal) for part in scanned.parts]
    planned: dict[tuple[pa.Schema, str | None], _Planned] = {}
    for key, part in zip(keys, scanned.parts, strict=True):
        if key not in planned:
            planned[key] = _plan(part, layout, options, kind)
    distinct = list(planned.values())
    _check_together(distinct, scanned.parts)
    shared = partial(
        replace,
        optional=tuple(n for n in OPTIONAL if any(n in each.maker.optional for each in distinct)),
        is_vector=any(each.maker.is_vector for each in distinct),
    )
    passed = _passed_through(also, scanned.parts, distinct, shared(distinct[0].maker).columns)
    by_key = {
        key: Reading(each.plan.selection.plus(passed), shared(each.maker, passed=passed))
        for key, each in planned.items()
    }
    readings = [by_key[key] for key in keys]
    is_typed = all(part.is_typed for part in scanned.parts)
    types = {
        role: common_type(each.schema.field(role).type for each in distinct)
        if is_typed
        else pa.string()
        for role in ("item", "annotator", "label")
    }
    if kind != "class" or not _can_hold(types["label"], options.classes or ()):
        types["label"] = pa.string()
    labels = Source(
        name=scanned.name,
        n_bytes=scanned.n_bytes(readings),
        types=types,
        warnings=few_warnings(scanned.parts) + few_warnings(each.plan for each in distinct),
        fingerprint=scanned.fingerprint,
        columns=shared(distinct[0].maker, passed=passed).columns,
        chunks=partial(scanned.read, readings),
        holds_vectors=kind == "number" and shared(distinct[0].maker).is_vector,
    )
    return as_of(labels, options.until)


def _passed_through(
    names: Sequence[str], parts: Sequence[Part], planned: Sequence[_Planned], taken: Sequence[str]
) -> tuple[str, ...]:
    if not names or not all(each.plan.has_one_vote_a_row for each in planned):
        return ()
    everywhere = set.intersection(*({(f.name, f.type) for f in part.schema} for part in parts))
    return tuple(sorted({name for name, _ in everywhere} & set(names) - set(taken)))


def _format(name: str | None) -> tuple[Layout | None, str | None]:
    """`--format` names a layout or a file type."""
    layouts = {name_key(known): layout for known, layout in LAYOUTS.items()}
    if name is None or name == "auto":
        return None, None
    if name_key(name) in layouts:
        return layouts[name_key(name)], None
    if name.lower() in FILE_TYPES:
        return None, name.lower()
    raise InputError(
        f"--format cannot be {name!r}.", f"It must be one of {', '.join([*LAYOUTS, *FILE_TYPES])}."
    )


def _hints(options: ReadOptions, layout: Layout | None, file_type: str | None) -> Hints:
    named = (options.item_column, options.annotator_column, options.label_column)
    names = [*filter(None, named), *(n for each in LAYOUTS.values() for n in each.header_names)]
    roles = [Role.of(column).keys for column in labels_columns() if column.required]

    def flatten_for(records: Sequence[Record]) -> Flatten | None:
        fitting = (each for each in LAYOUTS.values() if any(map(each.recognises_record, records)))
        chosen = layout or next(fitting, None)
        return chosen.flatten if chosen else None

    return Hints(
        flag="--labels",
        known=frozenset(map(name_key, names)).union(*roles),
        file_type=file_type,
        encoding=options.encoding,
        sheet=options.sheet,
        flatten_for=flatten_for,
    )


def _plan(part: Part, layout: Layout | None, options: ReadOptions, kind: Kind) -> _Planned:
    layout = layout or next(each for each in LAYOUTS.values() if each.recognises(part, options))
    plan = layout.plan(part, options)
    schema = plan.extract(part.no_rows(plan.selection)).table.schema
    optional = [name for name in OPTIONAL if name in schema.names]
    order = options.date_order or plan.date_order
    decimal, is_vector = part.decimal, holds_vectors(schema.field("label").type, None)
    has_text_numbers = kind == "number" and is_text(schema.field("label").type)
    has_text_times = not order and "time" in optional and is_text(schema.field("time").type)
    if has_text_numbers or has_text_times or plan.question:
        sample = plan.extract(part.sample(plan.selection))
    if plan.question:
        plan = replace(plan, warnings=_export_warnings(plan, sample, kind))
    if has_text_numbers:
        decimal = settle_decimal([sample["label"]], decimal, part.name)
        is_vector = holds_vectors(sample["label"].type, sample["label"])
    try:
        order = date_order(sample["time"], part.name) if has_text_times else order
    except InputError as ambiguous:
        if options.time_column:
            raise
        optional.remove("time")
        plan = replace(plan, warnings=(*plan.warnings, f"The times are not used. {ambiguous}"))
    maker = VoteMaker(
        extract=plan.extract,
        kind=kind,
        optional=tuple(optional),
        is_vector=is_vector,
        decimal=decimal,
        date_order=order,
        tag_separator=options.tag_separator or plan.tag_separator,
        is_export=plan.question is not None,
        abstain=frozenset(map(class_key, options.abstain)),
        has_classes=bool(options.classes),
    )
    return _Planned(layout.name, plan, maker, schema)


def _export_warnings(plan: Plan, sample: Rows, kind: Kind) -> tuple[str, ...]:
    warnings = list(plan.warnings)
    if kind == "class" and (plan.tag_separator or is_list(sample["label"].type)):
        n_choices = pc.list_value_length(as_tags(sample["label"], plan.tag_separator))
        if (pc.max(n_choices).as_py() or 0) > 1:
            warnings.append(
                "Some answers hold several choices, and each combination was read as a class. "
                "--task multilabel reads them as tags."
            )
    return tuple(warnings)


def _check_together(planned: Sequence[_Planned], parts: Sequence[Part]) -> None:
    plans = [each.plan for each in planned]
    questions = {name_key(plan.question): plan.question for plan in plans if plan.question}
    if len(questions) > len({each.layout for each in planned if each.plan.question}):
        raise InputError(
            f"The files answer different questions: {listed(questions.values())}.",
            "Give only the files of one question.",
        )
    for plan in plans:
        if plan.check_parts:
            plan.check_parts(parts)


def _can_hold(label_type: pa.DataType, classes: Iterable[str]) -> bool:
    """Whether every declared class keeps its spelling as a value of this type."""
    names = pa.array(classes, pa.string())
    try:
        return bool(names.cast(value_type(label_type)).cast(pa.string()).equals(names))
    except pa.ArrowInvalid:
        return False
