"""The closing summaries of a plan and of a replay, from their records alone."""

from crowdspark.outputs.run import Json
from crowdspark.outputs.summary import count, layout

_REASONS = {
    "max_labels": "at --max-labels",
    "no_annotator": "with nobody left to ask",
    "low_gain": "that a label would hardly move",
}


def describe_plan(record: Json) -> str:
    """What is asked for, and how the items stand."""
    plan = record["plan"]
    statuses, reasons = plan["items_by_status"], plan["items_by_reason"]
    items = ", ".join(f"{n:,} {status.replace('_', ' ')}" for status, n in sorted(statuses.items()))
    why = ", ".join(
        f"{reasons[name]:,} {words}" for name, words in _REASONS.items() if reasons[name]
    )
    rows = [
        ("Items", items),
        *([("Out of labels", why)] if why else []),
        ("Budget", f"{plan['spent']:,.10g} of {plan['budget']:,.10g} spent"),
        (
            "Policy",
            f"{plan['policy']}: {plan['expected_gain']:,.1f} bits expected, "
            f"{plan['n_explorations']:,} to a random annotator, "
            f"{count(plan['n_checks'], 'gold check')}",
        ),
        *([("Pending", count(plan["n_pending"], "earlier request"))] if plan["n_pending"] else []),
        *(
            ("Matched", f"{flag}: {match['matched']:,} of {match['given']:,} occur in the labels")
            for flag, match in record["matches"].items()
        ),
    ]
    title = (
        f"{count(plan['n_requests'], 'request')} on {count(plan['n_items_asked'], 'item')}, "
        f"to {count(plan['n_annotators_asked'], 'annotator')}"
    )
    return layout(title if plan["n_requests"] else "Nothing to ask", rows, record)
