"""100,000 requests over 2M items and 10,000 annotators: python -m benchmarks.planning"""

import sys

from benchmarks import harness

REQUESTS = 100_000


def main():
    parser = harness.arguments(__doc__)
    parser.add_argument("--engine", choices=("spark", "local"), default="spark")
    options = parser.parse_args()
    given = {"labels": harness.ten_million(options.scale) / "labels", "engine": options.engine}
    budget, run = round(REQUESTS * options.scale), harness.WORK / "planning-fit"
    fit_cost, fit = harness.crowdspark("aggregate", run, **given)
    plan_cost, plan = harness.crowdspark(
        "plan", harness.WORK / "planning-plan", from_=run, budget=budget, **given
    )
    if plan["plan"]["n_requests"] != budget:
        sys.exit(f"The plan has {plan['plan']['n_requests']:,} requests, not {budget:,}.")
    print(f"{budget:,} requests; items: {plan['plan']['items_by_status']}\n")
    harness.print_table(
        ["", "its own phase", "whole process", "peak memory"],
        [
            [name, f"{seconds:.1f} s", f"{cost.seconds:.1f} s", f"{cost.peak_gb:.1f} GB"]
            for name, seconds, cost in (
                ("aggregate", fit["seconds"]["fit"], fit_cost),
                ("plan --from", plan["seconds"]["plan"], plan_cost),
            )
        ],
    )


if __name__ == "__main__":
    main()
