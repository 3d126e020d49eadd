"""Prodigy's `db-out`: choice tasks, and binary ones whose label is `accept` or `reject`."""

from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from crowdspark.inputs import reasons
from crowdspark.inputs.cells.tags import as_tags
from crowdspark.inputs.cells.text import NO_TEXT, among
from crowdspark.inputs.layouts.layout import Derived, Layout, Plan, export_plan
from crowdspark.inputs.readers.parts import Part, Rows
from crowdspark.options.reading import ReadOptions


def _recognises(part: Part, options: ReadOptions) -> bool:
    return "_task_hash" in part.schema.names and part.header.has("answer")


def _plan(part: Part, options: ReadOptions) -> Plan:
    header = part.header
    answer = header.named("answer", "--label-column")
    question = header.named(options.label_column or "answer", "--label-column")
    if not options.label_column:
        question = header.get("accept") or answer
    is_binary = question == answer
    roles = {
        "item": header.get("_task_hash"),
        "annotator": header.get("_annotator_id") or header.get("_session_id"),
        "label": Derived(_choices, (question,)) if question == "accept" else question,
        "time": header.get("_timestamp"),
        "reason": Derived(partial(_reason, answer, is_binary), (answer,)),
    }
    return export_plan(part, options, roles, question)


def _choices(rows: Rows) -> pa.Array:
    return as_tags(rows["accept"], None)


def _reason(answer: str, is_binary: bool, rows: Rows) -> pa.Array:
    reason = pc.if_else(among(rows[answer], "ignore"), reasons.SKIPPED, NO_TEXT)
    if is_binary:
        return reason
    return pc.if_else(among(rows[answer], "reject"), reasons.REJECTED, reason)


PRODIGY = Layout("prodigy", _recognises, _plan, ("_task_hash", "_annotator_id"))
