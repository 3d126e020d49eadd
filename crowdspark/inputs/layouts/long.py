"""The plain layout: a row for each vote."""

from crowdspark.errors import InputError
from crowdspark.inputs.columns import Role, labels_columns
from crowdspark.inputs.layouts.layout import Layout, Plan, chosen_columns, plan_of
from crowdspark.inputs.readers.parts import Part
from crowdspark.options.reading import ReadOptions


def _plan(part: Part, options: ReadOptions) -> Plan:
    header, found = part.header, chosen_columns(part, options)
    if options.label_column:
        found["label"] = header.named(options.label_column, "--label-column")
    for column in labels_columns():
        if column.name in found:
            continue
        role = Role.of(column)
        if column.required:
            found[role.name] = header.require(role, _remedy(role.name), found.values())
        elif len(candidates := header.candidates(role, found.values())) == 1:
            found[role.name] = candidates[0]
    if len({found["item"], found["annotator"], found["label"]}) < 3:
        raise InputError(
            "The item, the annotator and the label cannot share a column.",
            "Check --item-column, --annotator-column and --label-column.",
        )
    return plan_of(found)


def _remedy(role: str) -> str:
    wide = ", or give --format wide if each annotator has a column" if role != "label" else ""
    return f"Name the right one with --{role}-column{wide}."


LONG = Layout("long", lambda part, options: True, _plan)
