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
        return label_bits(self.keys)

    def scores(self) -> Array:
        """Return the scores exactly as they came, except that -0.0 becomes 0.0."""
        signed_bits = self.keys >> 1
        scores = np.abs(signed_bits).view(self.scale.dtype)
        if self.scale != 1:
            scores /= self.scale

        # The keys are sorted, so the scores below zero come first.
        n_below_zero = np.searchsorted(signed_bits, signed_bits.dtype.type(0))
        below_zero = scores[:n_below_zero]
        np.negative(below_zero, out=below_zero)
        return scores

    def corners(self) -> tuple[Array, Array]:
        """Return the negatives and positives from each corner of the ROC to the next.

        This is all that an area needs, and far shorter than a step per score.
        """
        keys = self.keys
        labels = self.labels()
        label_changes = 1 + np.flatnonzero(labels[1:] != labels[:-1])
        # Neighbours that differ in the label bit alone have the same score.
        is_tied = (keys[label_changes] ^ keys[label_changes - 1]) == 1

        if is_tied.any():
            # A tie of both classes is one sloping segment, with a corner at each end.
            positive_keys = keys[label_changes[is_tied]]
            tie_starts = keys.searchsorted(positive_keys - 1)
            tie_ends = keys.searchsorted(positive_keys, "right")
            edges = np.unique(
                np.concatenate(
                    [[0, len(keys)], label_changes[~is_tied], tie_starts, tie_ends]
                )
            )
            positives = np.add.reduceat(labels, edges[:-1], dtype=np.float64)
        else:
            edges = np.concatenate([[0], label_changes, [len(keys)]])
            positives = np.multiply(np.diff(edges), labels[edges[:-1]], dtype=float)

        negatives = np.diff(edges) - positives
        return negatives[::-1], positives[::-1]


def label_bits(keys: Array) -> Array:
    """Return each key's last bit, which holds its row's label."""
    return (keys.astype(np.uint8) & 1).view(bool)


def sort_with_labels(scores: Array, positive: Array) -> SortedKeys | None:
    """Sort scores and labels together, or return None if a bit would be lost."""
    packed = pack_with_labels(scores, positive)
    if packed is not None:
        packed.keys.sort()
    return packed


def pack_with_labels(scores: Array, positive: Array) -> SortedKeys | None:
    """Return the keys, still to be sorted, or None if a bit would be lost.

    Read as an integer, the bits of a float's magnitude rise with the magnitude.
    Below 2 the exponent's top bit is clear, so the bits can shift left by one and
    leave the lowest for the label. Larger scores are first scaled by a power of two,
    which is exact unless some score underflows. The integer is then negated for a
    negative score, which also makes -0.0 and 0.0 equal. Within a tie, negatives
    sort before positives.
    """
    if scores.dtype not in (np.float32, np.float64) or not scores.size:
        return None

    lowest = scores.min()
    _, exponent = np.frexp(max(-lowest, scores.max()))
    n_halvings = max(int(exponent) - 1, 0)
    scale = scores.dtype.type(2.0**-n_halvings)

    keys = np.empty(len(scores), dtype=f"i{scores.itemsize}")
    for start in range(0, len(scores), _BLOCK):
        rows = slice(start, start + _BLOCK)
        block = scores[rows]
        if n_halvings:
            with np.errstate(under="ignore"):
                block = block * scale
            if not np.array_equal(block * 2.0**n_halvings, scores[rows]):
                return None

        bits = block.view(keys.dtype)
        block_keys = keys[rows]  # a view, which is filled in place
        np.left_shift(bits, 1, out=block_keys)  # the sign bit falls off
        if lowest < 0:
            # Two's complement without a branch: (x ^ -1) + 1 is -x.
            sign = bits >> (8 * scores.itemsize - 1)  # -1 or 0
            block_keys ^= sign
            block_keys -= sign
        block_keys |= positive[rows]
    return SortedKeys(keys, scale)


def auc_from_keys(keys: Array) -> float:
    """Return the AUC as U / (n1 n0), where U is Mann and Whitney's (1947) statistic.

    With ranks from 0, U = (sum of the positives' ranks) - n1 (n1 - 1) / 2 - T / 2.
    The sort puts the positives last within a tie, so the ranks count each of the T
    tied pairs in full. All is summed in whole numbers, and so exactly.
    """
    n_positive = 0
    rank_sum = 0
    tied_pairs = 0
    for start in range(0, len(keys), _BLOCK):
        # One key more, to compare the block's last key with its neighbour.
        block = keys[start : start + _BLOCK + 1]
        ranks_in_block = label_bits(block[:_BLOCK]).nonzero()[0]
        n_positive += len(ranks_in_block)
        rank_sum += int(ranks_in_block.sum()) + start * len(ranks_in_block)

        # Where neighbours differ in the label bit alone, a tie's positives begin.
        splits = start + 1 + ((block[1:] ^ block[:-1]) == 1).nonzero()[0]
        if len(splits):
            tied_negatives = splits - keys.searchsorted(keys[splits - 1], "left")
            tied_positives = keys.searchsorted(keys[splits], "right") - splits
            tied_pairs += int(tied_negatives @ tied_positives)

    concordant_or_tied = rank_sum - n_positive * (n_positive - 1) // 2
    n_pairs = n_positive * (len(keys) - n_positive)
    return (2 * concordant_or_tied - tied_pairs) / (2 * n_pairs)
