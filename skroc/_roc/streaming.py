"""Counting rows in chunks or on Dask, and merging and coarsening the counts."""

import math
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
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

# While rows still arrive, this many steps are held for each one that is asked for.
# The surplus lets the last pass put its steps where the rows turned out to be.
_WORKING_FACTOR = 8

# Shards merged by one task of the tree reduction.
_FAN_IN = 4


class Shard(NamedTuple):
    """A tally, and what is known about the labels behind it."""

    tally: Tally
    classes: tuple[Any, ...]
    pos_label: Any  # as the user gave it
    sign: int = 1  # -1 if low values are positive, and the tally holds their negatives
    counts_rows: bool = True  # False under weights that nobody has said are counts


def count_shard(
    y_true: Any,
    y_score: Any,
    sample_weight: Any = None,
    *,
    pos_label: Any,
    max_points: int | None = None,
    partial: bool = True,
) -> Shard:
    """Check and count one batch of rows."""
    labels, scores = check_binary(
        y_true, y_score, pos_label, sample_weight, partial=partial, takes_greater=True
    )
    tally = count_scores(labels.is_positive, scores, labels.weights)
    tally = _snap_to_grid(tally, max_points)
    return Shard(
        tally, tuple(labels.classes), pos_label, counts_rows=labels.weights is None
    )


def merge_shards(shards: Sequence[Shard], max_points: int | None = None) -> Shard:
    """Join shards, to a result that depends on neither their order nor grouping."""
    chosen = {shard.pos_label for shard in shards} - {None}
    shards = [shard for shard in shards if shard.classes] or shards[:1]
    classes = sort_labels({c for shard in shards for c in shard.classes}, "y_true")
    refuse_many_classes(classes, "y_true")
    pos_label = next(iter(chosen), None)
    positive = positive_or_greater(classes, pos_label)
    chosen |= {
        positive_or_greater(shard.classes, shard.pos_label)
        for shard in shards
        if len(shard.classes) == 2
    }
    if len(chosen) > 1:
        raise ValueError(
            f"The curves disagree on the positive class: {listed(chosen)}. Build them "
            "all with the same pos_label."
        )
    if len({shard.sign for shard in shards}) > 1:
        raise ValueError(
            "High scores are positive in some of the curves and low ones in others, so "
            "no threshold serves them all."
        )
    joined = _join([_on_its_side(shard, positive) for shard in shards])
    return Shard(
        _snap_to_grid(joined, max_points),
        tuple(classes),
        pos_label,
        shards[0].sign,
        all(shard.counts_rows for shard in shards),
    )


def _on_its_side(shard: Shard, positive: Any) -> Tally:
    """Settle the side of a shard with one class, which it could not know alone."""
    tally = shard.tally
    if len(shard.classes) != 1:
        return tally
    counts, zeros = tally.negatives + tally.positives, np.zeros(len(tally.scores))
    if shard.classes[0] == positive:
        return tally._replace(negatives=zeros, positives=counts)
    return tally._replace(negatives=counts, positives=zeros)


def _join(tallies: Sequence[Tally]) -> Tally:
    """Interleave the steps, pooling those that share a score or overlap."""
    if len(tallies) == 1:
        return tallies[0]
    columns = [np.concatenate(column) for column in zip(*tallies, strict=True)]
    # A stable sort merges runs that are in order already, in linear time.
    order = np.argsort(-columns[1], kind="stable")
    scores, ceilings, negatives, positives = (column[order] for column in columns)
    floors = np.minimum.accumulate(scores)
    starts = np.flatnonzero(np.append(True, ceilings[1:] < floors[:-1]))
    with np.errstate(over="ignore"):  # ROCCurve refuses totals that overflow
        return Tally(floors, ceilings, negatives, positives).pooled(starts)


def _grid_keys(scores: Array) -> Array:
    """Return integers that rise as the scores fall, and whose low bits can go.

    A float's bits are finest near 0. Probabilities crowd near 1 as well, so the
    bits of the distance from 1 are added.
    """
    keys = np.full(len(scores), 2**62, dtype=np.int64)
    for anchor in (0.0, 1.0):
        bits = (scores.astype(np.float64) - anchor).view(np.int64)
        magnitude = (bits & (2**63 - 1)) >> 2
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
    is_wide = tally.scores != tally.ceilings
    if len(tally.scores) <= budget and not is_wide.any():
        return tally
    keys = _grid_keys(tally.scores)
    spans = keys[is_wide] ^ _grid_keys(tally.ceilings[is_wide])
    dropped = int(spans.max(initial=0)).bit_length()  # never finer than any shard
    if len(keys) > budget:
        gaps = keys[1:] ^ keys[:-1]
        dropped = max(dropped, int(np.partition(gaps, -budget)[-budget]).bit_length())
    return tally.pooled(np.flatnonzero(first_of_run(keys >> dropped)))


def thin(tally: Tally, max_points: int | None) -> Tally:
    """Keep the cuts that split the heaviest cells of the nested grids.

    Every step is still a cell of some grid, so the steps of two thinned curves
    nest or stay apart, and a later merge does not chain them together.
    """
    if max_points is None or len(tally.scores) <= max_points:
        return tally
    keys = _grid_keys(tally.scores)
    # Each cut halves one cell: the smallest that holds the steps on both its sides.
    cell: Array = keys[1:] ^ keys[:-1]
    for shift in (1, 2, 4, 8, 16, 32):
        cell |= cell >> shift
    first, last = keys[1:] & ~cell, keys[1:] | cell
    mass = np.nan_to_num(running_share(tally.negatives))
    mass += np.nan_to_num(running_share(tally.positives))
    weight = mass[keys.searchsorted(last, "right")] - mass[keys.searchsorted(first)]
    n_cuts = max_points - 2  # the two ends are points too
    cuts = np.lexsort((cell, weight))[len(cell) - n_cuts :]
    return tally.pooled(np.append(0, np.sort(cuts) + 1))


def count_predictions(
    y_true: Any, y_score: Any, weights: Any, pos_label: Any, max_points: int | None
) -> Shard:
    """Count columns that lie in memory, or on Dask's workers."""
    columns = {"y_true": y_true, "y_score": y_score}
    if weights is not None:
        columns["sample_weight"] = weights
    if any(map(is_dask, columns.values())):
        return _count_on_workers(columns, pos_label, max_points)
    return count_shard(
        **columns, pos_label=pos_label, max_points=max_points, partial=False
    )


def count_chunks(
    chunks: Iterable[Any], pos_label: Any, max_points: int | None, verbose: int
) -> Shard:
    """Fold chunks into one shard, holding one chunk at a time."""
    shards, n_waiting = [count_shard([], [], pos_label=pos_label)], 0
    classes: set[Any] = set()
    with tqdm(unit=" rows", unit_scale=True, disable=not check_verbose(verbose)) as bar:
        for number, chunk in enumerate(chunks):
            if not isinstance(chunk, tuple | list) or len(chunk) not in (2, 3):
                raise ValueError(
                    "Each chunk must be a tuple (y_true, y_score) or (y_true, y_score, "
                    f"sample_weight), but chunk {number} is {chunk!r:.60}."
                )
            try:
                shard = computes_dask(count_shard)(
                    *chunk, pos_label=pos_label, max_points=max_points
                )
                shards.append(shard)
                n_waiting += len(shard.tally.scores)
                # A merge costs as much as the total, so small chunks wait until they
                # are as large together. A new label is checked at once.
                is_new = not classes.issuperset(shard.classes)
                if is_new or n_waiting >= len(shards[0].tally.scores):
                    shards, n_waiting = [merge_shards(shards, max_points)], 0
                    classes.update(shard.classes)
            except ValueError as error:
                raise ValueError(f"In chunk {number}: {error}") from error
            bar.update(len(chunk[0]))
    return merge_shards(shards, max_points)


class _UnequalPartitionsError(Exception):
    """Columns of separate frames, which are not cut at the same rows."""


def _count_on_workers(
    columns: dict[str, Any], pos_label: Any, max_points: int | None
) -> Shard:
    """Count each partition where it lies, and merge the counts in a tree."""
    from dask import delayed

    for name, column in columns.items():
        if not is_dask(column):
            raise ValueError(
                f"{name} is not a Dask collection, but another column is. Pass all of "
                "them as Dask arrays or series, or compute them all."
            )
    count = partial(_count_partition, pos_label=pos_label, max_points=max_points)
    if (layer := map_together(count, list(columns.values()))) is not None:
        with suppress(_UnequalPartitionsError):
            return _merge_in_a_tree(layer, max_points)
    layer = [delayed(count)(*part) for part in zip(*_partitions(columns), strict=True)]
    return _merge_in_a_tree(layer, max_points)


def _count_partition(*columns: Any, **options: Any) -> Shard:
    if len(set(map(len, columns))) > 1:
        raise _UnequalPartitionsError
    return count_shard(*columns, **options)


def _merge_in_a_tree(layer: list[Any], max_points: int | None) -> Shard:
    from dask import delayed

    while len(layer) > 1:
        layer = [
            delayed(merge_shards)(layer[start : start + _FAN_IN], max_points)
            for start in range(0, len(layer), _FAN_IN)
        ]
    return layer[0].compute()


def _partitions(columns: dict[str, Any]) -> list[list[Any]]:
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
    if hasattr(column, "to_dask_array"):
        with warnings.catch_warnings():
            # Text and nullable columns become objects, which the checks then read.
            warnings.filterwarnings("ignore", ".*pandas extension dtypes")
            return column.to_dask_array(lengths=True)
    is_unknown = math.isnan(column.shape[0])
    return column.copy().compute_chunk_sizes() if is_unknown else column
