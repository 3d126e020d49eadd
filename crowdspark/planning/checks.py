"""Gold items, sent to the annotators about whom least is known."""

import heapq
from collections.abc import Iterator

from crowdspark.blocks.hashing import uniform
from crowdspark.planning.market import GOLD, Ledger, Market, Request
from crowdspark.planning.prospects import Prospects


def checks(gold: Prospects, market: Market, ledger: Ledger) -> Iterator[Request]:
    """Each check goes to whoever has the fewest labels and checks, so newcomers come first.

    Every annotator goes through the gold items from a starting point of their own.
    """
    roster, ids = market.roster, gold.ids.to_pylist()
    seen = set(zip(gold.asked.item.tolist(), gold.asked.annotator.tolist(), strict=True))
    luck = uniform(roster.hashes, market.seed, GOLD)
    heap = [(roster.n_labels[who], luck[who], who, 0) for who in market.queue.tolist()]
    heapq.heapify(heap)
    while heap and ids:
        n_labels, own_luck, who, n_tried = heapq.heappop(heap)
        first = int(own_luck * len(ids))
        for turn in range(n_tried, len(ids)):
            if (row := (first + turn) % len(ids), who) not in seen:
                if ledger.charge(who):
                    heapq.heappush(heap, (n_labels + 1, own_luck, who, turn + 1))
                    yield Request(ids[row], int(gold.hashes[row]), who, is_gold=True)
                break
