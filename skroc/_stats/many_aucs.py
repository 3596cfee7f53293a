"""DeLong's AUC and variance for many columns or segments, at the speed of a sort.

Once a block's keys are sorted, a positive's position less its number among the
positives counts the negatives below it. That is its placement, and so for negatives.
"""

from collections.abc import Iterator

import numpy as np
from tqdm.auto import tqdm

from skroc._costs.predictions import Columns
from skroc._roc.sorting import pack_with_labels
from skroc._roc.tally import first_of_run
from skroc._stats.design import delong_variance
from skroc._validation.arrays import Array, check_numbers

# Scores handled at a time, so that the passes over them stay in the CPU's cache.
_BLOCK = 1 << 17
_GRID = 1 << 12


def column_blocks(columns: Columns) -> Iterator[Array]:
    """Yield the columns a few at a time, as the rows of an array."""
    size = max(_BLOCK // len(columns[0]), 1)
    for start in range(0, len(columns), size):
        block = columns[start : start + size]
        if isinstance(block, list) and any(c.dtype != block[0].dtype for c in block):
            yield from (column[None] for column in block)  # a common type could round
        else:
            yield np.ascontiguousarray(block)


def checksums_of(columns: Columns) -> Array:
    """Return a number for each column that all but surely moves if a score does."""
    weights = np.linspace(1, 2, len(columns[0]))
    with np.errstate(over="ignore", invalid="ignore"):
        sums = [(block * weights).sum(axis=1) for block in column_blocks(columns)]
    return np.concatenate(sums)


def _dense_ranks(scores: Array) -> Array:
    order = np.argsort(scores)
    ranks = np.empty(len(scores), dtype=np.int64)
    ranks[order] = np.cumsum(first_of_run(scores[order]))
    return ranks


def _keys(block: Array, positive: Array) -> Array:
    """Return integers that rise with the scores, with the label as their last bit."""
    scores = block.ravel()
    if scores.dtype.kind != "f" or scores.itemsize < 4:
        scores = check_numbers(scores, "y_score")
    labels = np.tile(positive, len(block))
    packed = pack_with_labels(scores, labels)
    keys = 2 * _dense_ranks(scores) + labels if packed is None else packed.keys
    return keys.reshape(block.shape)


def _grid_ranks(block: Array) -> tuple[Array, int] | None:
    """Rank scores that lie well apart, as counts and rounded ones do, without a sort.

    Each falls into a cell of an even grid. If no cell gets two different scores, the
    cells' order is theirs. Also return the number of distinct scores.
    """
    if block.dtype.kind not in "iuf":
        return None
    low = float(block.min())
    if not 1e-300 < (span := float(block.max()) - low) < 1e300:
        return None
    places = np.subtract(block, low, dtype=np.float64)
    places *= (_GRID - 1) / span
    cells, held = places.astype(np.intp), np.full(_GRID, block.flat[0])
    held[cells] = block
    if not np.array_equal(held.take(cells, mode="clip"), block):
        return None
    is_used = held != block.flat[0]
    is_used[cells.flat[0]] = True
    ranks = np.cumsum(is_used) - 1
    return ranks.take(cells, mode="clip"), int(ranks[-1]) + 1


def _moments_by_score(ranks: Array, n_scores: int, positive: Array) -> Iterator[Array]:
    """Yield the moments from a count of each class at each score, if those are few."""
    n_cells = len(ranks) * n_scores
    ranks += n_scores * np.arange(len(ranks))[:, None]
    ranks += n_cells * positive
    counts = np.bincount(ranks.ravel(), minlength=2 * n_cells)
    sides = counts.reshape(2, len(ranks), n_scores)
    # Twice each placement is a whole number, and those add up quickest.
    doubled = (2 * np.cumsum(sides, axis=2) - sides)[::-1]
    for own, below in zip(sides.astype(float), doubled.astype(float), strict=True):
        total = np.vecdot(own, below)
        below -= (total / own[0].sum())[:, None]
        yield np.array([total / 2, np.vecdot(own * below, below) / 4])


def _positions(keys: Array) -> tuple[Array, Array]:
    """Return the flat positions of negatives and positives, in sorted keys.

    Ties count half, so their rows get the mean of both orders of the two classes.
    """
    labels = (keys.astype(np.uint8) & 1).view(bool)
    negatives, positives = np.flatnonzero(~labels), np.flatnonzero(labels)
    if not ((keys[..., 1:] ^ keys[..., :-1]) == 1).any():
        return negatives.astype(np.float64), positives.astype(np.float64)
    keys ^= 1
    keys.sort()
    labels = (keys.astype(np.uint8) & 1).view(bool)
    return (negatives + np.flatnonzero(labels)) / 2, (
        positives + np.flatnonzero(~labels)
    ) / 2


def _moments_by_row(keys: Array, sizes: tuple[int, int]) -> Iterator[Array]:
    """Yield the total and the sum of squares of each class's placements."""
    n_columns, n_rows = keys.shape
    for positions, own in zip(_positions(keys), sizes, strict=True):
        below = positions.reshape(n_columns, own)
        below -= np.arange(own)
        below -= n_rows * np.arange(n_columns)[:, None]
        total = below.sum(axis=1)
        below -= (total / own)[:, None]
        yield np.array([total, np.vecdot(below, below)])


def _moments_by_run(
    keys: Array, is_first: Array, sizes: tuple[int, int]
) -> Iterator[Array]:
    """Yield the same from the runs of equal keys, which is quicker if they are few."""
    starts = np.flatnonzero(is_first)
    counts, column = np.diff(starts, append=keys.size), starts // keys.shape[1]
    runs = keys.ravel()[starts]
    labels = (runs & 1).astype(bool)
    sides = counts * ~labels, counts * labels
    passed = [np.cumsum(own) - column * n for own, n in zip(sides, sizes, strict=True)]
    below = np.where(labels, *passed).astype(np.float64)
    half = ((runs[1:] ^ runs[:-1] == 1) & (column[1:] == column[:-1])) / 2
    below[:-1] += half * counts[1:]
    below[1:] -= half * counts[:-1]
    for own, size in zip(sides, sizes, strict=True):
        total = np.bincount(column, own * below)
        gaps = below - (total / size)[column]
        yield np.array([total, np.bincount(column, own * gaps**2)])


def _moments(
    block: Array,
    grid: tuple[Array, int] | None,
    positive: Array,
    sizes: tuple[int, int],
) -> Iterator[Array]:
    """Take the quickest way to a block's moments. All give the same."""
    if grid is None:
        keys = _keys(block, positive)
    elif grid[1] < len(positive) / 2:
        return _moments_by_score(*grid, positive)
    else:
        keys = 2 * grid[0].astype(np.int32) + positive  # which sort twice as fast
    keys.sort()
    is_first = first_of_run(keys.ravel())
    is_first[:: len(positive)] = True
    if np.count_nonzero(is_first) < keys.size / 4:
        return _moments_by_run(keys, is_first, sizes)
    return _moments_by_row(keys, sizes)


def aucs_of_columns(
    columns: Columns, positive: Array, verbose: bool
) -> tuple[Array, Array]:
    """Return each column's AUC and variance. Both classes must be there."""
    sizes = len(positive) - int(positive.sum()), int(positive.sum())
    areas, variances, is_on_grid = [], [], True
    with tqdm(total=len(columns), desc="Columns", disable=not verbose) as bar:
        for block in column_blocks(columns):
            # One block that is off the grid shows that the others will be too.
            grid = _grid_ranks(block) if is_on_grid else None
            is_on_grid = grid is not None
            moments = _moments(block, grid, positive, sizes)
            (_, of_negatives), (total, of_positives) = moments
            n_pairs = float(sizes[0] * sizes[1])
            areas.append(total / n_pairs)
            squares = of_negatives / n_pairs**2, of_positives / n_pairs**2
            variances.append(delong_variance(squares, np.array(sizes)))
            bar.update(len(block))
    return np.concatenate(areas), np.concatenate(variances)


def aucs_of_segments(
    scores: Array, positive: Array, segments: Array, sizes: Array
) -> tuple[Array, Array]:
    """Return each segment's AUC and variance, given its negatives and positives."""
    shift = (2 * len(scores) + 1).bit_length()
    keys = (segments.astype(np.int64) << shift) | (2 * _dense_ranks(scores) + positive)
    keys.sort()
    n_pairs, squares = sizes.prod(axis=0, dtype=float), []
    for positions, own, other in zip(_positions(keys), sizes, sizes[::-1], strict=True):
        # Take off the rows of its own class, and the other's in earlier segments.
        below = positions - np.arange(len(positions))
        below -= np.repeat(np.cumsum(other) - other, own)
        owner = np.repeat(np.arange(len(own)), own)
        total = np.bincount(owner, below, len(own))
        below -= np.repeat(total / own, own)
        squares.append(np.bincount(owner, below**2, len(own)) / n_pairs**2)
    return total / n_pairs, delong_variance(squares, sizes)
