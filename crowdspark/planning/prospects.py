"""Items as the planner sees them: what is believed, who has been asked, and when to stop."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from crowdspark.blocks import trees
from crowdspark.blocks.arrays import Array, Bools, Floats, Hashes, Ints
from crowdspark.models.decision import TIE
from crowdspark.models.posterior import row_max
from crowdspark.options.planning import DEFAULT_CONFIDENCE, PolicyOptions
from crowdspark.planning.gain import Answers, entropy, gains
from crowdspark.planning.pairs import Pairs, next_in_line


@dataclass(frozen=True)
class Prospects:
    """Some items. Every array has a row for each."""

    ids: pa.Array
    hashes: Hashes
    probabilities: Floats
    freshness: Floats
    unresolved: Floats
    """The share of its entropy that is expected to outlast its pending requests."""
    n_labels: Ints
    """Pending ones included."""
    asked: Pairs
    on_offer: Pairs | None = None
    """In a replay, the only pairs that can be asked for."""

    def __len__(self) -> int:
        return len(self.hashes)

    @cached_property
    def entropy(self) -> Floats:
        return entropy(self.probabilities)

    def take(self, rows: Ints) -> Prospects:
        return Prospects(
            ids=self.ids.take(rows),
            asked=self.asked.take(rows),
            on_offer=self.on_offer and self.on_offer.take(rows),
            **trees.take(self._columns, rows),
        )

    def then(self, other: Prospects) -> Prospects:
        """These items, followed by others."""
        n_items = len(self)
        return Prospects(
            ids=pa.concat_arrays([self.ids, other.ids]),
            asked=self.asked.then(n_items, other.asked),
            on_offer=self.on_offer
            and other.on_offer
            and self.on_offer.then(n_items, other.on_offer),
            **trees.concatenate([self._columns, other._columns]),
        )

    def candidates(self, queue: Ints, wanted: Ints, starts: Ints) -> tuple[Ints, Ints]:
        """Pairs that could be asked for, in item order. See `next_in_line`."""
        if self.on_offer is None:
            return next_in_line(self.asked, queue, starts, wanted)
        item, annotator = self.on_offer.item, self.on_offer.annotator
        is_queued = np.isin(annotator, queue, kind="table")
        return item[is_queued], annotator[is_queued]

    def gains(self, answers: Answers, item: Ints, annotator: Ints) -> Floats:
        """The bits that each pair would add if it were the item's only request."""
        return gains(answers, self.probabilities, item, annotator) * self.freshness[item]

    @property
    def _columns(self) -> dict[str, Array]:
        names = ("hashes", "probabilities", "freshness", "unresolved", "n_labels")
        return {name: getattr(self, name) for name in names}


def is_confident(probabilities: Floats, options: PolicyOptions) -> Bools:
    """(n,) which items pass the stopping rule."""
    if options.entropy is not None:
        return entropy(probabilities) <= options.entropy + TIE
    return row_max(probabilities) >= (options.confidence or DEFAULT_CONFIDENCE) - TIE


def entropy_to_reach(options: PolicyOptions) -> float:
    """Every item that fails the stopping rule has more entropy than this."""
    if options.entropy is not None:
        return options.entropy
    confidence = options.confidence or DEFAULT_CONFIDENCE
    return float(entropy(np.array([confidence, 1 - confidence])))


def wants_label(options: PolicyOptions, n_labels: Ints, entropy: Floats, rate: Floats) -> Bools:
    """Which items should get one more request.

    `entropy` is what the requests so far are expected to leave, and `rate` the bits that the best
    next one would add for each unit of average cost.
    """
    is_worthwhile = (entropy > entropy_to_reach(options)) & (rate > options.min_gain)
    return (n_labels < options.min_labels) | (is_worthwhile & (n_labels < options.max_labels))
