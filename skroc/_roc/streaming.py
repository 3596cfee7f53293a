"""Counting rows in chunks or on Dask, and merging and coarsening the counts."""

import math
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from tqdm.auto import tqdm

from skroc._roc.tally import Tally, count_scores, first_of_run, running_share
from skroc._validation.arrays import Array, check_length
from skroc._validation.dask import computes_dask, is_dask, map_together
from skroc._validation.labels import (
    check_binary,
    positive_or_greater,
    refuse_many_classes,
    sort_labels,
)
from skroc._validation.messages import listed
from skroc._validation.options import check_verbose
from skroc._validation.types import Label

if TYPE_CHECKING:
    from dask.delayed import Delayed

# While rows still arrive, this many steps are kept for each one that is asked for.
# The surplus lets the last pass put its steps where the rows turned out to be.
_WORKING_FACTOR = 8

# Shards merged by one task of the tree reduction.
_FAN_IN = 4


class Shard(NamedTuple):
    """A tally, and what is known about the labels behind it."""

    tally: Tally
    classes: tuple[Label, ...]
    pos_label: Label | None  # as the user gave it
    sign: int = 1  # -1 if low values are positive, and the tally's scores are negated
    counts_rows: bool = True  # False under weights that nobody has said are counts


def count_shard(
    y_true: ArrayLike,
    y_score: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    pos_label: Label | None,
    max_points: int | None = None,
    may_be_empty: bool = True,
) -> Shard:
    """Check and count one batch of rows."""
    labels, scores = check_binary(
        y_true,
        y_score,
        pos_label,
        sample_weight,
        partial=may_be_empty,
        takes_greater=True,
    )
    tally = count_scores(labels.is_positive, scores, labels.weights)
    return Shard(
        _snap_to_grid(tally, max_points),
        classes=tuple(labels.classes),
        pos_label=pos_label,
        counts_rows=labels.weights is None,
    )


def merge_shards(shards: Sequence[Shard], max_points: int | None = None) -> Shard:
    """Join shards, to a result that depends on neither their order nor grouping."""
    pos_labels = {shard.pos_label for shard in shards} - {None}
    pos_label = next(iter(pos_labels), None)
    # Shards without rows are dropped, though one must remain.
    shards = [shard for shard in shards if shard.classes] or shards[:1]

    labels_seen = {label for shard in shards for label in shard.classes}
    classes = sort_labels(labels_seen, "y_true")
    refuse_many_classes(classes, "y_true")
    positive = positive_or_greater(classes, pos_label)
    _require_same_direction(shards, pos_labels)

    joined = _join([_assign_single_class(shard, positive) for shard in shards])
    return Shard(
        _snap_to_grid(joined, max_points),
        classes=tuple(classes),
        pos_label=pos_label,
        sign=shards[0].sign,
        counts_rows=all(shard.counts_rows for shard in shards),
    )


def _require_same_direction(shards: Sequence[Shard], pos_labels: set[Label]) -> None:
    """Refuse shards that differ in the positive class, or in the scores' sign."""
    positive_classes = pos_labels | {
        positive_or_greater(shard.classes, shard.pos_label)
        for shard in shards
        if len(shard.classes) == 2
    }
    if len(positive_classes) > 1:
        raise ValueError(
            f"The curves disagree on the positive class: {listed(positive_classes)}. "
            "Build them all with the same pos_label."
        )
    if len({shard.sign for shard in shards}) > 1:
        raise ValueError(
            "High scores are positive in some of the curves and low ones in others, so "
            "no threshold serves them all."
        )


def _assign_single_class(shard: Shard, positive: Label) -> Tally:
    """Count a one-class shard as positive or negative, which it cannot tell alone."""
    tally = shard.tally
    if len(shard.classes) != 1:
        return tally
    counts = tally.negatives + tally.positives
    zeros = np.zeros(len(counts))
    if shard.classes[0] == positive:
        return tally._replace(negatives=zeros, positives=counts)
    return tally._replace(negatives=counts, positives=zeros)


def _join(tallies: Sequence[Tally]) -> Tally:
    """Interleave the steps, pooling those that share a score or overlap."""
    if len(tallies) == 1:
        return tallies[0]
    stacked = Tally(*(np.concatenate(parts) for parts in zip(*tallies, strict=True)))
    # A stable sort merges runs that are in order already, in linear time.
    order = np.argsort(-stacked.ceilings, kind="stable")
    merged = Tally(*(column[order] for column in stacked))

    # A step stays apart only if it lies wholly below all the earlier ones.
    floors = np.minimum.accumulate(merged.scores)
    starts = np.flatnonzero(np.append(True, merged.ceilings[1:] < floors[:-1]))
    with np.errstate(over="ignore"):  # ROCCurve refuses totals that overflow
        return merged._replace(scores=floors).pooled(starts)


def _grid_keys(scores: Array) -> Array:
    """Return integers that rise as the scores fall, and define nested grids.

    Each low bit that is dropped from the keys gives a grid of half as many cells.
    A float's bits are finest near 0. Probabilities crowd near 1 as well, so the
    bits of the distance from 1 are added.
    """
    keys = np.full(len(scores), 2**62, dtype=np.int64)
    for anchor in (0.0, 1.0):
        bits = (scores.astype(np.float64) - anchor).view(np.int64)
        magnitude = (bits & (2**63 - 1)) >> 2  # so that two of them cannot overflow
        keys -= np.where(bits < 0, -magnitude, magnitude)
    return keys


def _snap_to_grid(tally: Tally, max_points: int | None) -> Tally:
    """Drop as few low bits of the keys as will fit the working budget.

    The grids are nested and fixed in advance, so the one reached depends only on
    the set of all scores.
    """
    if max_points is None:
        return tally
    budget = _WORKING_FACTOR * max_points
    is_pooled = tally.scores != tally.ceilings
    if len(tally.scores) <= budget and not is_pooled.any():
        return tally

    # Two keys fall into one cell once all the bits of their XOR are dropped. A step
    # that is already pooled must fit in a cell, so no grid is finer than a shard's.
    keys = _grid_keys(tally.scores)
    spans = keys[is_pooled] ^ _grid_keys(tally.ceilings[is_pooled])
    n_bits = int(spans.max(initial=0)).bit_length()
    if len(keys) > budget:
        gaps = keys[1:] ^ keys[:-1]
        widest_gap_to_close = int(np.partition(gaps, -budget)[-budget])
        n_bits = max(n_bits, widest_gap_to_close.bit_length())
    return tally.pooled(np.flatnonzero(first_of_run(keys >> n_bits)))


def thin(tally: Tally, max_points: int | None) -> Tally:
    """Keep the cuts that split the heaviest cells of the nested grids.

    Every step is still a cell of some grid, so the steps of two thinned curves
    nest or stay apart, and a later merge does not chain them together.
    """
    if max_points is None or len(tally.scores) <= max_points:
        return tally

    # Each cut halves one cell: the smallest that holds the steps on both its sides.
    # Its mask has the highest bit in which their keys differ, and all lower bits.
    keys = _grid_keys(tally.scores)
    cell_mask: Array = keys[1:] ^ keys[:-1]
    for shift in (1, 2, 4, 8, 16, 32):
        cell_mask |= cell_mask >> shift
    cell_start = keys.searchsorted(keys[1:] & ~cell_mask)
    cell_end = keys.searchsorted(keys[1:] | cell_mask, "right")

    # A cell's mass is how far FPR + TPR rises across it.
    cumulative_mass = np.nan_to_num(running_share(tally.negatives))
    cumulative_mass += np.nan_to_num(running_share(tally.positives))
    cell_mass = cumulative_mass[cell_end] - cumulative_mass[cell_start]

    n_cuts = max_points - 2  # the two ends are points too
    lightest_first = np.lexsort((cell_mask, cell_mass))
    cuts = lightest_first[len(lightest_first) - n_cuts :]
    return tally.pooled(np.append(0, np.sort(cuts) + 1))


def count_predictions(
    y_true: ArrayLike,
    y_score: ArrayLike,
    weights: ArrayLike | None,
    pos_label: Label | None,
    max_points: int | None,
) -> Shard:
    """Count columns that lie in memory, or on Dask's workers."""
    columns = {"y_true": y_true, "y_score": y_score}
    if weights is not None:
        columns["sample_weight"] = weights
    if any(map(is_dask, columns.values())):
        return _count_on_workers(columns, pos_label, max_points)
    return count_shard(
        **columns, pos_label=pos_label, max_points=max_points, may_be_empty=False
    )


def count_chunks(
    chunks: Iterable[Any], pos_label: Label | None, max_points: int | None, verbose: int
) -> Shard:
    """Reduce chunks to one shard, with one chunk in memory at a time."""
    count = computes_dask(count_shard)
    total = count_shard([], [], pos_label=pos_label)
    pending: list[Shard] = []
    n_pending_steps = 0
    with tqdm(unit=" rows", unit_scale=True, disable=not check_verbose(verbose)) as bar:
        for number, chunk in enumerate(chunks):
            _check_chunk(chunk, number)
            try:
                shard = count(*chunk, pos_label=pos_label, max_points=max_points)
                pending.append(shard)
                n_pending_steps += len(shard.tally.scores)
                # A merge costs as much as the total, so small chunks wait until they
                # are as large together. A new label is checked at once.
                has_new_label = not set(total.classes).issuperset(shard.classes)
                if has_new_label or n_pending_steps >= len(total.tally.scores):
                    total = merge_shards([total, *pending], max_points)
                    pending = []
                    n_pending_steps = 0
            except ValueError as error:
                raise ValueError(f"In chunk {number}: {error}") from error
            bar.update(len(chunk[0]))
    return merge_shards([total, *pending], max_points)


def _check_chunk(chunk: object, number: int) -> None:
    if not isinstance(chunk, tuple | list) or len(chunk) not in (2, 3):
        raise ValueError(
            "Each chunk must be a tuple (y_true, y_score) or (y_true, y_score, "
            f"sample_weight), but chunk {number} is {chunk!r:.60}."
        )


class _UnequalPartitionsError(Exception):
    """Columns of separate frames, which are not cut at the same rows."""


def _count_on_workers(
    columns: dict[str, ArrayLike], pos_label: Label | None, max_points: int | None
) -> Shard:
    """Count each partition where it lies, and merge the counts in a tree."""
    from dask import delayed

    for name, column in columns.items():
        if not is_dask(column):
            raise ValueError(
                f"{name} is not a Dask collection, but another column is. Pass all of "
                "them as Dask arrays or series, or compute them all."
            )

    # Partitions that line up are counted as they are. Only if they do not are the
    # columns measured and cut again, which takes a further pass.
    count = partial(_count_partition, pos_label=pos_label, max_points=max_points)
    shards = map_together(count, list(columns.values()))
    if shards is not None:
        with suppress(_UnequalPartitionsError):
            return _merge_in_a_tree(shards, max_points)
    partitions = zip(*_aligned_partitions(columns), strict=True)
    shards = [delayed(count)(*partition) for partition in partitions]
    return _merge_in_a_tree(shards, max_points)


def _count_partition(
    *columns: Array, pos_label: Label | None, max_points: int | None
) -> Shard:
    if len(set(map(len, columns))) > 1:
        raise _UnequalPartitionsError
    return count_shard(*columns, pos_label=pos_label, max_points=max_points)


def _merge_in_a_tree(layer: list["Delayed"], max_points: int | None) -> Shard:
    from dask import delayed

    while len(layer) > 1:
        layer = [
            delayed(merge_shards)(layer[start : start + _FAN_IN], max_points)
            for start in range(0, len(layer), _FAN_IN)
        ]
    return layer[0].compute()


def _aligned_partitions(columns: dict[str, ArrayLike]) -> list[list["Delayed"]]:
    """Return each column's partitions, cut at the same rows."""
    arrays = {name: _with_known_lengths(column) for name, column in columns.items()}
    row_chunks = arrays["y_true"].chunks[0]
    for name, array in arrays.items():
        check_length(name, len(array), sum(row_chunks))
    return [
        list(array.rechunk((row_chunks, *array.shape[1:])).to_delayed().ravel())
        for array in arrays.values()
    ]


def _with_known_lengths(column: Any) -> Any:
    """Return a Dask array or series as an array whose chunks' sizes are known."""
    if hasattr(column, "to_dask_array"):
        with warnings.catch_warnings():
            # Text and nullable columns become objects, which the checks then read.
            warnings.filterwarnings("ignore", ".*pandas extension dtypes")
            return column.to_dask_array(lengths=True)
    is_unknown = math.isnan(column.shape[0])
    return column.copy().compute_chunk_sizes() if is_unknown else column
