"""DeLong's AUC and variance for many columns or segments, at the speed of a sort.

A row's placement is here the number of rows of the other class that score below it, a
tie counting half. For n0 negatives and n1 positives (DeLong, DeLong and Clarke-Pearson,
1988),

    AUC = sum of the positives' placements / (n0 * n1)
    influence = (placement - its class's mean placement) / (n0 * n1)

but for the sign of the negatives' influence, which the variance does not need.

Once the rows are sorted by score, a placement is a row's position minus its position
within its class. A key is an integer that sorts like the score, with the label as its
last bit. The code works in place and on whole blocks of columns, for speed.
"""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
from tqdm.auto import tqdm

from skroc._costs.predictions import Columns
from skroc._roc.sorting import label_bits, pack_with_labels
from skroc._roc.tally import first_of_run
from skroc._stats.design import delong_variance
from skroc._validation.arrays import Array, check_numbers

# Scores handled at a time, so that the passes over them stay in the CPU's cache.
_BLOCK_SIZE = 1 << 17
_GRID_SIZE = 1 << 12

# For the negatives and then the positives: the sum of each column's placements, and the
# sum of their squared deviations from their mean.
_Moments: TypeAlias = Iterator[tuple[Array, Array]]


def aucs_of_columns(
    columns: Columns, is_positive: Array, verbose: bool
) -> tuple[Array, Array]:
    """Return each column's AUC and variance. Both classes must be present."""
    n_positive = int(is_positive.sum())
    n_negative = len(is_positive) - n_positive
    class_sizes = n_negative, n_positive
    n_pairs = float(n_negative * n_positive)

    aucs, variances = [], []
    is_on_grid = True
    with tqdm(total=len(columns), desc="Columns", disable=not verbose) as bar:
        for block in _column_blocks(columns):
            # One block that is off the grid suggests that the others will be too.
            grid = _grid_ranks(block) if is_on_grid else None
            is_on_grid = grid is not None
            moments = _placement_moments(block, grid, is_positive, class_sizes)
            (_, negative_squares), (positive_total, positive_squares) = moments

            aucs.append(positive_total / n_pairs)
            squares = negative_squares / n_pairs**2, positive_squares / n_pairs**2
            variances.append(delong_variance(squares, np.array(class_sizes)))
            bar.update(len(block))
    return np.concatenate(aucs), np.concatenate(variances)


def aucs_of_segments(
    scores: Array, is_positive: Array, segments: Array, class_sizes: Array
) -> tuple[Array, Array]:
    """Return each segment's AUC and variance.

    `class_sizes` has a row of the segments' negatives, and a row of their positives.
    """
    # With the segment in the leading bits, one sort orders each segment's rows.
    n_key_bits = (2 * len(scores) + 1).bit_length()
    keys = 2 * _dense_ranks(scores) + is_positive
    keys |= segments.astype(np.int64) << n_key_bits
    keys.sort()

    n_segments = class_sizes.shape[1]
    n_pairs = class_sizes.prod(axis=0, dtype=float)
    totals, squares = [], []
    for positions, sizes, other_sizes in zip(
        _class_positions(keys), class_sizes, class_sizes[::-1], strict=True
    ):
        # Subtract the rows of the same class, and the other's in earlier segments.
        placements = positions - np.arange(len(positions))
        placements -= np.repeat(np.cumsum(other_sizes) - other_sizes, sizes)
        row_segments = np.repeat(np.arange(n_segments), sizes)
        total = np.bincount(row_segments, placements, n_segments)
        placements -= np.repeat(total / sizes, sizes)
        sum_of_squares = np.bincount(row_segments, placements**2, n_segments)
        totals.append(total)
        squares.append(sum_of_squares / n_pairs**2)

    _, positive_totals = totals
    return positive_totals / n_pairs, delong_variance(squares, class_sizes)


def column_checksums(columns: Columns) -> Array:
    """Return a number for each column that almost surely changes if a score does."""
    weights = np.linspace(1, 2, len(columns[0]))
    with np.errstate(over="ignore", invalid="ignore"):
        sums = [(block * weights).sum(axis=1) for block in _column_blocks(columns)]
    return np.concatenate(sums)


def _column_blocks(columns: Columns) -> Iterator[Array]:
    """Yield the columns a few at a time, as the rows of an array."""
    n_columns = max(_BLOCK_SIZE // len(columns[0]), 1)
    for start in range(0, len(columns), n_columns):
        block = columns[start : start + n_columns]
        if isinstance(block, list) and any(c.dtype != block[0].dtype for c in block):
            yield from (column[None] for column in block)  # a common type could round
        else:
            yield np.ascontiguousarray(block)


def _dense_ranks(scores: Array) -> Array:
    order = np.argsort(scores)
    ranks = np.empty(len(scores), dtype=np.int64)
    ranks[order] = np.cumsum(first_of_run(scores[order]))
    return ranks


def _sort_keys(block: Array, is_positive: Array) -> Array:
    """Return integers that rise with the scores, with the label as their last bit."""
    scores = block.ravel()
    if scores.dtype.kind != "f" or scores.itemsize < 4:
        scores = check_numbers(scores, "y_score")
    labels = np.tile(is_positive, len(block))
    packed = pack_with_labels(scores, labels)
    keys = 2 * _dense_ranks(scores) + labels if packed is None else packed.keys
    return keys.reshape(block.shape)


def _grid_ranks(block: Array) -> tuple[Array, int] | None:
    """Rank scores that lie well apart, as counts and rounded ones do, without a sort.

    Each falls into a bin of an even grid. If no bin gets two different scores, the
    bins' order is theirs. Return the dense ranks and their number, or else None.
    """
    if block.dtype.kind not in "iuf":
        return None
    lowest = float(block.min())
    span = float(block.max()) - lowest
    if not 1e-300 < span < 1e300:
        return None

    scaled = np.subtract(block, lowest, dtype=np.float64)
    scaled *= (_GRID_SIZE - 1) / span
    bins = scaled.astype(np.intp)

    filler = block.flat[0]
    score_of_bin = np.full(_GRID_SIZE, filler)
    score_of_bin[bins] = block
    # No bin is out of range: mode="clip" is only for speed.
    if not np.array_equal(score_of_bin.take(bins, mode="clip"), block):
        return None

    is_used = score_of_bin != filler
    is_used[bins.flat[0]] = True  # the filler's real bin
    rank_of_bin = np.cumsum(is_used) - 1
    return rank_of_bin.take(bins, mode="clip"), int(rank_of_bin[-1]) + 1


def _placement_moments(
    block: Array,
    grid: tuple[Array, int] | None,
    is_positive: Array,
    class_sizes: tuple[int, int],
) -> _Moments:
    """Take the fastest of three ways to a block's moments. All give the same."""
    n_rows = len(is_positive)
    if grid is None:
        keys = _sort_keys(block, is_positive)
    else:
        ranks, n_scores = grid
        if n_scores < n_rows / 2:
            return _moments_by_score(ranks, n_scores, is_positive)
        keys = 2 * ranks.astype(np.int32) + is_positive  # 32 bits sort twice as fast

    keys.sort()
    starts_run = first_of_run(keys.ravel())
    starts_run[::n_rows] = True  # a run ends with its column
    if np.count_nonzero(starts_run) < keys.size / 4:
        return _moments_by_run(keys, starts_run, class_sizes)
    return _moments_by_row(keys, class_sizes)


def _moments_by_score(ranks: Array, n_scores: int, is_positive: Array) -> _Moments:
    """Count each class at each score, which needs no sort. This overwrites `ranks`."""
    n_columns = len(ranks)
    n_cells = n_columns * n_scores
    cells = ranks
    cells += n_scores * np.arange(n_columns)[:, None]
    cells += n_cells * is_positive
    counts = np.bincount(cells.ravel(), minlength=2 * n_cells)
    counts = counts.reshape(2, n_columns, n_scores)

    # Twice a placement is a whole number, and integers add up fastest. Reversing the
    # first axis gives each class the rows of the other that lie below it.
    doubled_placements = (2 * np.cumsum(counts, axis=2) - counts)[::-1]
    for class_counts, doubled in zip(
        counts.astype(float), doubled_placements.astype(float), strict=True
    ):
        total = np.vecdot(class_counts, doubled)
        doubled -= (total / class_counts[0].sum())[:, None]
        yield total / 2, np.vecdot(class_counts * doubled, doubled) / 4


def _moments_by_run(
    keys: Array, starts_run: Array, class_sizes: tuple[int, int]
) -> _Moments:
    """Work on the runs of equal sorted keys, which is faster if they are few."""
    starts = np.flatnonzero(starts_run)
    lengths = np.diff(starts, append=keys.size)
    columns = starts // keys.shape[1]
    run_keys = keys.ravel()[starts]
    is_positive = (run_keys & 1).astype(bool)

    n_negative, n_positive = class_sizes
    negatives = lengths * ~is_positive
    positives = lengths * is_positive
    negatives_so_far = np.cumsum(negatives) - columns * n_negative
    positives_so_far = np.cumsum(positives) - columns * n_positive
    placements = np.where(is_positive, negatives_so_far, positives_so_far)
    placements = placements.astype(np.float64)

    # Neighbouring runs whose keys differ in the label alone are tied, and count half.
    is_tied = ((run_keys[1:] ^ run_keys[:-1]) == 1) & (columns[1:] == columns[:-1])
    halves = is_tied / 2
    placements[:-1] += halves * lengths[1:]
    placements[1:] -= halves * lengths[:-1]

    for counts, class_size in ((negatives, n_negative), (positives, n_positive)):
        total = np.bincount(columns, counts * placements)
        deviations = placements - (total / class_size)[columns]
        yield total, np.bincount(columns, counts * deviations**2)


def _moments_by_row(keys: Array, class_sizes: tuple[int, int]) -> _Moments:
    """Work on each row's position among the sorted keys."""
    n_columns, n_rows = keys.shape
    for positions, class_size in zip(_class_positions(keys), class_sizes, strict=True):
        placements = positions.reshape(n_columns, class_size)
        placements -= np.arange(class_size)
        placements -= n_rows * np.arange(n_columns)[:, None]
        total = placements.sum(axis=1)
        placements -= (total / class_size)[:, None]
        yield total, np.vecdot(placements, placements)


def _class_positions(keys: Array) -> tuple[Array, Array]:
    """Return the flat positions of the negatives and the positives in sorted keys.

    Ties count half, so tied rows get the mean of their positions with the negatives
    first and with the positives first. This may overwrite `keys`.
    """
    is_positive = label_bits(keys)
    negatives = np.flatnonzero(~is_positive)
    positives = np.flatnonzero(is_positive)
    has_ties = ((keys[..., 1:] ^ keys[..., :-1]) == 1).any()
    if not has_ties:
        return negatives.astype(np.float64), positives.astype(np.float64)

    keys ^= 1
    keys.sort()
    is_negative = label_bits(keys)
    mean_negatives = (negatives + np.flatnonzero(is_negative)) / 2
    mean_positives = (positives + np.flatnonzero(~is_negative)) / 2
    return mean_negatives, mean_positives
