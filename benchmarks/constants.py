"""Check auto's constants by leaving each core set out: python -m benchmarks.constants

For each set, a group of constants is chosen on the other sets and scored on that one. Sets that
share their items or their annotators are left out together.
"""

import argparse
import itertools
from contextlib import ExitStack
from unittest.mock import patch

import pandas as pd

from benchmarks import harness
from benchmarks.accuracy import CORE, FORMATS, measure

GROUPS = {
    "anchor, by accuracy": ("accuracy", {"ensemble._ANCHOR": (0, 0.25, 0.5, 0.75)}),
    "test for grades, by accuracy": ("accuracy", {"structure._LEAST_EXPLAINED": (0.6, 0.8, 2)}),
    "damping, by log-loss": (
        "log_loss",
        {"blend._MOST_EXPONENT": (0.6, 0.8, 1), "blend._HALFWAY_CORRELATION": (0.01, 0.025, 0.06)},
    ),
    "floor, by log-loss": ("log_loss", {"blend._MOST_FLOOR": (0, 0.02, 0.06)}),
}
FAMILIES = {
    "cf_amt": "cf",
    "sp_amt": "sp",
    "trec": "relevance",
    "zc_in": "zc_all",
    "zc_us": "zc_all",
}


def scores_with(constants):
    """A row for each core set."""
    with ExitStack() as stack:
        for name, value in constants.items():
            stack.enter_context(patch(f"crowdspark.models.auto.{name}", value))
        return pd.DataFrame([measure(name) for name in CORE], CORE)


def left_out(tried, figure):
    """Each set's scores under the constants that are best on the sets of other families."""
    family = pd.Series([FAMILIES.get(name, name) for name in CORE], CORE)
    best = max if figure == "accuracy" else min
    return pd.DataFrame(
        best(tried, key=lambda table: table[figure][family != family[name]].mean()).loc[name]
        for name in CORE
    )


def row(title, table):
    return [title, *(FORMATS[figure].format(table[figure].mean()) for figure in FORMATS)]


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    rows = []
    for title, (figure, candidates) in GROUPS.items():
        tried = []
        for values in itertools.product(*candidates.values()):
            tried.append(scores_with(dict(zip(candidates, values, strict=True))))
            rows.append(row(", ".join(map("{} {}".format, candidates, values)), tried[-1]))
        rows.append(row(f"**left out: {title}**", left_out(tried, figure)))
    harness.print_table(["constants", *FORMATS], rows)


if __name__ == "__main__":
    main()
