"""Why a reader sets a vote aside: the values of a chunk's `reason` column."""

MISSING_ITEM = "missing_item"
MISSING_ANNOTATOR = "missing_annotator"
MISSING_LABEL = "missing_label"
NOT_A_NUMBER = "not_a_number"
RAGGED_ROW = "ragged_row"

MALFORMED = frozenset({MISSING_ITEM, MISSING_ANNOTATOR, MISSING_LABEL, NOT_A_NUMBER, RAGGED_ROW})
"""Faults in the data, which count toward `--max-rejected`."""

# Work that the labelling platform itself turned down, or that holds no answer by design.
REJECTED = "rejected_by_platform"
CANCELLED = "cancelled"
EXPIRED = "expired"
TAINTED = "tainted"
SKIPPED = "skipped"

ABSTAINED = "abstained"
"""Snorkel's -1, or a number in `--abstain`. Classes abstain later, once they are settled."""
