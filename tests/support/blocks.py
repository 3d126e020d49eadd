"""A tiny block and parameters for it, to compare a model's kernel with the obvious loops."""

import numpy as np

from crowdspark.blocks.block import Block
from crowdspark.models.dawid_skene import Confusions, Matrices


def random_block(n_items=12, n_annotators=4, n_classes=3, n_slices=2):
    """Each item has from one to all of the annotators."""
    rng = np.random.default_rng(0)
    sizes = rng.integers(1, n_annotators + 1, n_items)
    annotator = np.concatenate([np.sort(rng.permutation(n_annotators)[:size]) for size in sizes])
    return Block(
        offsets=np.append(0, sizes.cumsum()),
        item_hash=np.arange(n_items, dtype=np.uint64),
        annotators=np.arange(n_annotators),
        annotator=annotator,
        value=rng.integers(n_classes, size=len(annotator)).astype(np.int8),
        slice=rng.integers(-1, n_slices, len(annotator)),
    )


def random_confusions(n_annotators=4, n_classes=3):
    rng = np.random.default_rng(1)
    matrices = rng.dirichlet(np.ones(n_classes), (n_annotators, n_classes))
    ones = np.ones(n_annotators)
    solved = Matrices(np.log(matrices), np.ones((n_annotators, n_classes)), ones, ones, ones)
    return Confusions(solved, rng.dirichlet(np.ones(n_classes)))


def labels_of_item(block, item):
    """The positions of an item's labels."""
    return range(block.offsets[item], block.offsets[item + 1])
