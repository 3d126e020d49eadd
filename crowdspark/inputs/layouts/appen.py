"""Appen's full report, also known from Figure Eight and CrowdFlower."""

import re

from crowdspark.inputs import reasons
from crowdspark.inputs.cells.times import MONTH_FIRST
from crowdspark.inputs.layouts.layout import Layout, Plan, elapsed, export_plan, flagged
from crowdspark.inputs.layouts.questions import pick_question, varying
from crowdspark.inputs.readers.parts import Part
from crowdspark.options.reading import ReadOptions

_ADDED = re.compile(
    r"^_|[_ ]gold([_ ]reason)?$"
    r"|^((unit|worker) )?id$|^(created|started) at$|^(tainted|trust|channel)$",
    re.I,
)


def _recognises(part: Part, options: ReadOptions) -> bool:
    is_as_exported = {"_unit_id", "_worker_id"} <= set(part.schema.names)
    return is_as_exported or part.header.has("_unit_id", "_worker_id", "_tainted")


def _plan(part: Part, options: ReadOptions) -> Plan:
    header = part.header
    item, started, created = map(header.get, ("_unit_id", "_started_at", "_created_at"))
    own = [name for name in header.names if not _ADDED.search(name)]
    with_gold = [name for name in own if header.has(f"{name}_gold")]
    questions = own if options.label_column else [*with_gold, *varying(part, item, own)] or own
    question = pick_question(part, list(dict.fromkeys(questions)), "", options)
    order = options.date_order or MONTH_FIRST
    roles = {
        "item": item,
        "annotator": header.get("_worker_id"),
        "label": question,
        "gold": header.get(f"{question}_gold"),
        "time": created,
        "seconds": elapsed(started, created, order),
        "reason": flagged(header.get("_tainted"), dict.fromkeys(("true", "1"), reasons.TAINTED)),
    }
    return export_plan(
        part,
        options,
        roles,
        question,
        is_inferred=not with_gold,
        tag_separator="\n",
        date_order=order,
    )


APPEN = Layout("appen", _recognises, _plan, ("_unit_id", "_worker_id", "_created_at"))
