"""A digest of the posteriors, small enough for `run.json`."""

from dataclasses import dataclass

import numpy as np

from crowdspark.blocks.arrays import Ints
from crowdspark.blocks.block import Block
from crowdspark.models.decision import TIE, decide
from crowdspark.models.fitted import FittedClasses
from crowdspark.models.posterior import row_max, vote_shares

CONFIDENCE_BINS = 20


@dataclass(frozen=True)
class Digest:
    """Counts of items. Digests of different blocks add up."""

    by_class: Ints
    """(K,) by the class that was chosen."""
    by_confidence: Ints
    """In equal bins from 0 to 1."""
    total_confidence: float
    n_tied: int
    n_against_majority: int
    """Items whose chosen class had fewer votes than another."""


def digest(model: FittedClasses, block: Block) -> Digest:
    """One block's digest."""
    probabilities = model.posterior(block).probabilities
    decision = decide(probabilities)
    shares = vote_shares(block, probabilities.shape[1])
    chosen_share = shares[np.arange(block.n_items), decision.label]
    bins = np.minimum((decision.confidence + TIE) * CONFIDENCE_BINS, CONFIDENCE_BINS - 1)
    return Digest(
        by_class=np.bincount(decision.label, minlength=probabilities.shape[1]),
        by_confidence=np.bincount(bins.astype(np.intp), minlength=CONFIDENCE_BINS),
        total_confidence=float(decision.confidence.sum()),
        n_tied=int(decision.is_tied.sum()),
        n_against_majority=int(np.count_nonzero(chosen_share < row_max(shares) - TIE)),
    )
