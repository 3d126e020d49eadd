"""A stable hash of ids, and random numbers that depend on the seed and the id alone."""

import numpy as np
import pyarrow as pa

from crowdspark.blocks.arrays import Floats, Hashes

_GOLDEN_RATIO = 0x9E3779B97F4A7C15
_CACHED_ROWS = 2**15
_LOW_BYTES = np.array([2 ** (8 * n) - 1 for n in range(9)], np.uint64)


def mix(values: Hashes) -> Hashes:
    """Spread every input bit over the whole word, with the finaliser of SplitMix64."""
    mixed: Hashes = values ^ (values >> np.uint64(30))
    mixed *= np.uint64(0xBF58476D1CE4E5B9)
    mixed ^= mixed >> np.uint64(27)
    mixed *= np.uint64(0x94D049BB133111EB)
    mixed ^= mixed >> np.uint64(31)
    return mixed


def hash_text(ids: pa.Array) -> Hashes:
    """Hash a `pa.string()` array, eight bytes of every id at a time. Null counts as empty.

    Arrow exposes no hash kernel, and pandas' needs a Python object for each row.
    """
    filled = ids.fill_null("") if ids.null_count else ids
    hashes = np.empty(len(ids), np.uint64)
    for start in range(0, len(ids), _CACHED_ROWS):
        hashes[start : start + _CACHED_ROWS] = _hash_stretch(filled[start : start + _CACHED_ROWS])
    return hashes


def _hash_stretch(ids: pa.Array) -> Hashes:
    _, offset_buffer, text_buffer = ids.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32)[ids.offset : ids.offset + len(ids) + 1]
    text = np.zeros(offsets[-1] - offsets[0] + 8, np.uint8)
    text[:-8] = np.frombuffer(text_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
    word_at: Hashes = np.ndarray(len(text) - 7, "<u8", text, strides=(1,))

    starts, lengths = (offsets[:-1] - offsets[0]).astype(np.intp), np.diff(offsets).astype(np.intp)
    hashes = lengths.astype(np.uint64) * np.uint64(_GOLDEN_RATIO)
    hashes = mix(hashes ^ (word_at[starts] & _LOW_BYTES[np.minimum(lengths, 8)]))
    rows = np.flatnonzero(lengths > 8)
    for done in range(8, int(lengths.max()), 8):
        left = lengths[rows] - done
        words = word_at[starts[rows] + done] & _LOW_BYTES[np.minimum(left, 8)]
        hashes[rows] = mix(hashes[rows] ^ words)
        rows = rows[left > 8]
    return hashes


def uniform(hashes: Hashes, seed: int, stream: int = 0) -> Floats:
    """A number in [0, 1) for each hash. Different streams are independent of each other."""
    key = mix(np.array([(seed * _GOLDEN_RATIO + 1) % 2**64], np.uint64))
    key = mix(key + np.uint64(stream))
    return (mix(hashes ^ key) >> np.uint64(11)) * 2.0**-53
