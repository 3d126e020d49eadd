"""Options for surviving the death of the driver."""

from dataclasses import dataclass

from crowdspark.options.declare import number, option, switch


@dataclass(frozen=True, kw_only=True)
class RecoveryOptions:
    """Recovery"""

    resume: bool = option(
        "carry on from the checkpoint that an interrupted run left in --output, if there is one",
        switch,
        default=False,
    )
    checkpoint_seconds: float = option(
        "the time between checkpoints of a fit", number(0), default=60.0, metavar="SECONDS"
    )
