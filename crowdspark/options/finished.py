"""The option of every command that shows a finished run."""

from dataclasses import dataclass

from crowdspark.options.declare import required, text


@dataclass(frozen=True, kw_only=True)
class FromOptions:
    """The run"""

    from_: str = required("the folder or URI of a finished run", text, "DIR")
