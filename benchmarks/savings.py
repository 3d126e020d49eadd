"""What `replay` saves on the public sets, with its defaults: python -m benchmarks.savings"""

import argparse

import numpy as np

from benchmarks import harness

SETS = ("rte", "senti_1k", "sp_amt", "dog", "cf_amt", "face")


def replay(name, seed, policy):
    """Percentages: labels saved, accuracy, accuracy with all, and what each baseline would save.

    A baseline that is never as accurate is counted as needing every label.
    """
    _, record = harness.crowdspark(
        "replay",
        harness.WORK / "replay" / f"{name}-{policy}-{seed}",
        labels=harness.DATASETS / name / "labels.csv",
        truth=harness.DATASETS / name / "truth.csv",
        policy=policy,
        seed=seed,
        engine="local",
    )
    available, to_match = record["labels_available"], record["labels_to_match"]
    saved = [1 - (to_match.get(other) or available) / available for other in ("random", "fixed")]
    accuracies = [record["accuracy"], record["accuracy_all_labels"]]
    return 100 * np.array([record["labels_saved"] / available, *accuracies, *saved])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--seeds", type=int, default=1, help="average over this many")
    parser.add_argument("--policy", default="information-gain")
    options = parser.parse_args()
    rows = {
        name: np.mean(
            [replay(name, seed, options.policy) for seed in range(options.seeds)],
            axis=0,
        )
        for name in options.sets
    }
    rows["mean"] = np.mean(list(rows.values()), axis=0)
    harness.print_table(
        ["set", "saved", "accuracy", "with all labels", "random saves", "fixed saves"],
        [[name, *(f"{value:.1f}%" for value in row)] for name, row in rows.items()],
    )


if __name__ == "__main__":
    main()
