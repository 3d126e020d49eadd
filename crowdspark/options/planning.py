"""Options that say which labels are worth buying."""

from dataclasses import dataclass

from crowdspark.errors import InputError
from crowdspark.options.declare import choice, integer, number, option

POLICIES = ("information-gain", "experts", "random")
DEFAULT_CONFIDENCE = 0.95


@dataclass(frozen=True, kw_only=True)
class PolicyOptions:
    """Whom to ask, and when to stop"""

    policy: str = option(
        "how items and annotators are chosen",
        choice(*POLICIES),
        default="information-gain",
        metavar="|".join(POLICIES),
    )
    confidence: float | None = option(
        f"an item is settled once its label is this probable (default: {DEFAULT_CONFIDENCE})",
        number(0.5, 1),
        metavar="P",
    )
    entropy: float | None = option("or once its entropy is down to this", number(0), metavar="BITS")
    min_labels: int = option(
        "the labels that every item gets, however sure it looks", integer(1), default=1, metavar="N"
    )
    max_labels: int = option(
        "the most labels for one item, pending ones included", integer(1), default=20, metavar="N"
    )
    min_gain: float | None = option(
        "give up on an item when no label of average cost is expected to add this much "
        "(default: about an eighth of what a good first label adds)",
        number(0),
        metavar="BITS",
    )
    explore: float = option(
        "the share of information-gain's requests that go to a random annotator",
        number(0, 1),
        default=0.1,
        metavar="SHARE",
    )

    def __post_init__(self) -> None:
        if self.confidence is not None and self.entropy is not None:
            raise InputError("--confidence and --entropy are both given.", "Keep one of them.")
        if self.min_labels > self.max_labels:
            raise InputError(
                f"--min-labels {self.min_labels} is more than --max-labels {self.max_labels}.",
                "Lower the first, or raise the second.",
            )
