"""Rules' actions on labelled rows, pooled wherever rows are alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._inference._units import distinct_rows
from .._inputs._arrays import Array, Rows
from .._inputs._cost_table import CostTable
from .._persistence.records import stored_as

# Sampling weights within a quarter of a doubling are pooled, at Kish's effective count.
# That keeps every total and variance, and bounds the kinds whatever the rows.
BINS_PER_DOUBLING = 4


@stored_as("cells")
class Outcomes(NamedTuple):
    """Kinds of rows, along the last axis of each array."""

    segments: Array
    codes: Array  # the true class
    actions: Array  # with a first axis for the rules
    counts: Array  # how many rows are of this kind
    weights: Array  # the sampling weight of each of them, at most 1
    groups: Array | None
    table: CostTable
    # For rows in time order, each one's block among all rows, and within its segment.
    blocks: Array | None = None

    @classmethod
    def joined(cls, parts: Sequence["Outcomes"]) -> "Outcomes":
        """Put kinds side by side, without their groups."""
        arrays = zip(*(part[:5] for part in parts), strict=True)
        segments, codes, actions, counts, weights = map(_side_by_side, arrays)
        table = parts[0].table
        varying = {
            cell: (name, _side_by_side([p.table.varying[cell][1] for p in parts]))
            for cell, (name, _) in table.varying.items()
        }
        table = table._replace(varying=varying)
        return cls(segments, codes, actions, counts, weights, None, table)

    def take(self, rows: Rows) -> "Outcomes":
        """Keep some of the kinds."""
        return Outcomes(
            self.segments[rows],
            self.codes[rows],
            self.actions[:, rows],
            self.counts[rows],
            self.weights[rows],
            None if self.groups is None else self.groups[rows],
            self.table.take(rows),
            None if self.blocks is None else self.blocks[:, rows],
        )

    def independent(self) -> "Outcomes":
        """Forget the groups and the order in time."""
        return self._replace(groups=None, blocks=None)

    def without_amounts(self) -> "Outcomes":
        """Forget the costs that vary by row."""
        return self._replace(table=self.table._replace(varying={}))

    def pooled(self) -> "Outcomes":
        """Join the kinds that are alike. Amounts keep each row a kind of its own."""
        if self.table.varying or not len(self.codes):
            return self
        columns = [self.segments, self.codes, *self.actions]
        if self.groups is not None:
            columns.append(self.groups)
        if self.blocks is not None:
            columns.extend(self.blocks)
        if self.weights.min() == 1:
            first, kinds = distinct_rows(columns)
            return self.take(first)._replace(counts=np.bincount(kinds, self.counts))
        bins = (-BINS_PER_DOUBLING * np.log2(self.weights)).astype(np.intp)
        first, kinds = distinct_rows([*columns, bins])
        weighted = self.counts * self.weights
        totals = np.bincount(kinds, weighted)
        weights = np.bincount(kinds, weighted * self.weights) / totals
        return self.take(first)._replace(counts=totals / weights, weights=weights)

    def paid(self, rule: int) -> Array:
        """Return what a row of each kind costs under a rule."""
        actions = self.actions[rule]
        paid = self.table.fixed[self.codes, actions]
        for (code, action), (_, amounts) in self.table.varying.items():
            np.copyto(paid, amounts, where=(self.codes == code) & (actions == action))
        return paid

    def with_unseen(self, cells: Array, n_segments: int) -> tuple["Outcomes", Array]:
        """Give each segment an empty kind for each of `cells`: a class, then actions.

        A row that could have occurred has the size-biased weight of its class, and the
        size-biased amounts of the rows that got its actions. Also return which of the
        kinds lie in a cell that has no rows at all.
        """
        every = np.tile(cells.T, n_segments)
        segments = np.repeat(np.arange(n_segments), len(cells))
        none = np.zeros(len(segments))
        varying = {cell: (name, none) for cell, (name, _) in self.table.varying.items()}
        table = self.table._replace(varying=varying)
        unseen = Outcomes(segments, every[0], every[1:], none, none, None, table)
        both = Outcomes.joined([self, unseen])

        _, decided = distinct_rows([both.segments, *both.actions])
        _, of_class = distinct_rows([both.segments, both.codes])
        _, of_cell = distinct_rows([decided, both.codes])
        _fill_size_biased(both.weights, both.counts, [of_class, both.codes])
        for _, amounts in both.table.varying.values():
            _fill_size_biased(amounts, both.counts * both.weights, [decided])
        return both, np.bincount(of_cell, both.counts)[of_cell] == 0


def _side_by_side(arrays: Sequence[Array]) -> Array:
    return np.concatenate(arrays, axis=-1)


def _fill_size_biased(values: Array, counts: Array, likenesses: list[Array]) -> None:
    """Give each empty kind the mean, weighted by size, of the rows most like it."""
    sizes, is_empty = counts * np.abs(values), counts == 0
    found = np.full(np.count_nonzero(is_empty), np.nan)
    for ids in (*likenesses, np.zeros(len(values), dtype=np.intp)):
        if np.isnan(found).any():
            means = np.bincount(ids, sizes * values) / np.bincount(ids, sizes)
            found = np.where(np.isnan(found), means[ids[is_empty]], found)
    values[is_empty] = np.nan_to_num(found)
