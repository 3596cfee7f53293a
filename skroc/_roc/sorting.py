"""One plain sort in place of an argsort, by packing each label into its score."""

from typing import NamedTuple

import numpy as np

from skroc._validation.arrays import Array

# Rows handled at a time, so that the few passes over them stay in the CPU's cache.
_BLOCK = 1 << 15


class SortedKeys(NamedTuple):
    """Rising integers, each a score's bits followed by one bit for its label."""

    keys: Array
    scale: np.floating  # the power of two that the scores were multiplied by

    def labels(self) -> Array:
        """Return True for each positive row."""
        return (self.keys.astype(np.uint8) & 1).view(bool)

    def scores(self) -> Array:
        """Return the scores exactly as they came, but for -0.0."""
        signed = self.keys >> 1
        magnitudes = np.abs(signed).view(self.scale.dtype)
        if self.scale != 1:
            magnitudes /= self.scale
        below_zero = magnitudes[: np.searchsorted(signed, signed.dtype.type(0))]
        np.negative(below_zero, out=below_zero)
        return magnitudes

    def corners(self) -> tuple[Array, Array]:
        """Return the negatives and positives from each corner of the ROC to the next.

        This is all that an area needs, and far shorter than a step per score.
        """
        keys, labels = self.keys, self.labels()
        seams = 1 + np.flatnonzero(labels[1:] != labels[:-1])
        is_tied = (keys[seams] ^ keys[seams - 1]) == 1
        if is_tied.any():
            tied = keys[seams[is_tied]]
            ends = keys.searchsorted(tied - 1), keys.searchsorted(tied, "right")
            edges = np.unique(np.concatenate([[0, len(keys)], seams[~is_tied], *ends]))
            positives = np.add.reduceat(labels, edges[:-1], dtype=np.float64)
        else:
            edges = np.concatenate([[0], seams, [len(keys)]])
            positives = np.multiply(np.diff(edges), labels[edges[:-1]], dtype=float)
        return (np.diff(edges) - positives)[::-1], positives[::-1]


def sort_with_labels(scores: Array, positive: Array) -> SortedKeys | None:
    """Sort scores and labels together, or return None if a bit would be lost."""
    if (packed := pack_with_labels(scores, positive)) is not None:
        packed.keys.sort()
    return packed


def pack_with_labels(scores: Array, positive: Array) -> SortedKeys | None:
    """Return the keys, still to be sorted, or None if a bit would be lost.

    Read as an integer, the bits of a float's magnitude rise with the magnitude.
    Below 2 the exponent's top bit is clear, so the bits can move up one place and
    leave the lowest for the label. Larger scores are first scaled by a power of two,
    which is exact unless some score underflows. The integer is then negated for a
    negative score, which also makes -0.0 and 0.0 equal. Within a tie, negatives
    sort before positives.
    """
    if scores.dtype not in (np.float32, np.float64) or not scores.size:
        return None
    lowest, highest = scores.min(), scores.max()
    halvings = max(int(np.frexp(max(-lowest, highest))[1]) - 1, 0)
    scale = scores.dtype.type(2.0**-halvings)
    keys = np.empty(len(scores), dtype=f"i{scores.itemsize}")
    for start in range(0, len(scores), _BLOCK):
        rows = slice(start, start + _BLOCK)
        block, key = scores[rows], keys[rows]
        if halvings:
            with np.errstate(under="ignore"):
                block = block * scale
            if not np.array_equal(block * 2.0**halvings, scores[rows]):
                return None
        bits = block.view(keys.dtype)
        np.left_shift(bits, 1, out=key)  # the sign bit falls off
        if lowest < 0:
            sign = bits >> (8 * scores.itemsize - 1)  # -1 or 0
            key ^= sign
            key -= sign
        key |= positive[rows]
    return SortedKeys(keys, scale)


def auc_from_keys(keys: Array) -> float:
    """Count the pairs in the right order, in whole numbers and so exactly."""
    n_positive = rank_sum = tied_pairs = 0
    for start in range(0, len(keys), _BLOCK):
        block = keys[start : start + _BLOCK + 1]
        ranks = (block[:_BLOCK].astype(np.uint8) & 1).view(bool).nonzero()[0]
        n_positive += len(ranks)
        rank_sum += int(ranks.sum()) + start * len(ranks)
        # Neighbours that differ in the label alone are the seam inside a tie.
        seams = start + 1 + ((block[1:] ^ block[:-1]) == 1).nonzero()[0]
        if len(seams):
            negatives = seams - keys.searchsorted(keys[seams - 1], "left")
            positives = keys.searchsorted(keys[seams], "right") - seams
            tied_pairs += int(negatives @ positives)
    ordered_pairs = rank_sum - n_positive * (n_positive - 1) // 2
    n_pairs = n_positive * (len(keys) - n_positive)
    return (2 * ordered_pairs - tied_pairs) / (2 * n_pairs)
