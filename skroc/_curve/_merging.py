"""Joining the counts of shards, and coarsening them to fit a budget."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._inputs._arrays import Array
from .._inputs._labels import check_binary, refuse_many_classes, sort_labels
from .._inputs._messages import listed
from .._inputs._positive import positive_or_greater
from ._tally import Tally, count_scores, first_of_run, running_share

# While rows still arrive, this many steps are held for each one that is asked for.
# The surplus lets the last pass put its steps where the rows turned out to be.
_WORKING_FACTOR = 8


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
    rows = check_binary(
        y_true, y_score, pos_label, sample_weight, partial=partial, takes_greater=True
    )
    tally = count_scores(rows.positive, rows.scores, rows.weights)
    tally = _snap_to_grid(tally, max_points)
    return Shard(tally, rows.classes, pos_label, counts_rows=rows.weights is None)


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
