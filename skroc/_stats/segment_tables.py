"""Each segment's table of counts, stacked so that the solver takes many at once."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from skroc._stats.count_tables import Cells, Patterns, TableStatistic
from skroc._stats.design import distinct_rows
from skroc._stats.score_solver import CountTables
from skroc._validation.arrays import Array
from skroc._validation.labels import rows_by_group

# The cells in one stack of tables: enough to vectorise, and few enough for the cache.
_CELLS_PER_STACK = 1 << 15


class SegmentTables:
    """The cells of one rule or of a pair, with those that could have occurred.

    `observed` keeps the groups, for the variances. `cells` is for the solver: it has no
    groups, includes the empty cells, and is sorted by segment. `is_unobserved` marks
    those of `cells` whose pattern has no rows in their segment.
    """

    def __init__(self, observed: Cells, patterns: Patterns, n_segments: int) -> None:
        self.observed = observed
        self.n_segments = n_segments

        ungrouped = observed.independent().pooled()
        cells, is_unobserved = ungrouped.with_empty_cells(patterns, n_segments)
        # Without weights or amounts, an empty cell of an observed pattern adds nothing.
        is_plain = not cells.table.varying and cells.weights.min() == 1
        kept = np.flatnonzero((cells.counts > 0) | is_unobserved | (not is_plain))
        kept = kept[np.argsort(cells.segments[kept], kind="stable")]
        self.cells = cells.take(kept)
        self.is_unobserved = is_unobserved[kept]

        self._n_cells = np.bincount(self.cells.segments)
        self._starts = np.cumsum(self._n_cells) - self._n_cells

    def solve(
        self,
        solver: Callable[[CountTables, Array], Array],
        statistic: TableStatistic,
        segments: Array,
        arguments: Array,
    ) -> Array:
        """Call the solver on each column of `segments`: one segment, or a pair.

        `arguments` holds each column's z or null value. Each distinct problem is solved
        once. The results lie along the last axis.
        """
        if segments.shape[1] == 1:
            return solver(self._count_tables(statistic, segments), arguments)

        _, argument_ids = np.unique(arguments, return_inverse=True)
        distinct, inverse = distinct_rows([argument_ids, *self._table_ids[segments]])
        n_cells = self._n_cells[segments[:, distinct]].sum(axis=0)
        stacks = list(_split_into_stacks(n_cells, _CELLS_PER_STACK))

        solutions = []
        for stack in stacks:
            columns = distinct[stack]
            tables = self._count_tables(statistic, segments[:, columns])
            solutions.append(solver(tables, arguments[columns]))
        order = np.argsort(np.concatenate(stacks))
        return np.concatenate(solutions, axis=-1)[..., order[inverse]]

    @cached_property
    def _table_ids(self) -> Array:
        """For each segment, the first one that has an identical table."""
        table_ids = np.arange(self.n_segments)
        if self.cells.table.varying:
            return table_ids

        for stack in _split_into_stacks(self._n_cells, np.inf):
            cells = self._padded_cells(stack)
            tables = np.hstack(
                [cells.codes, *cells.actions, cells.counts, cells.weights]
            )
            # As one string of bytes, a table is compared in a single step.
            as_bytes = tables.view(f"V{tables[0].nbytes}").ravel()
            _, first, inverse = np.unique(
                as_bytes, return_index=True, return_inverse=True
            )
            table_ids[stack] = stack[first[inverse]]
        return table_ids

    def _padded_cells(self, segments: Array) -> Cells:
        """Return cells as segment by cell, padded to one length with empty copies."""
        n_cells = self._n_cells[segments, None]
        offsets = np.arange(n_cells.max())
        cells = self.cells.take(self._starts[segments, None] + offsets % n_cells)
        return cells._replace(counts=cells.counts * (offsets < n_cells))

    def _count_tables(self, statistic: TableStatistic, segments: Array) -> CountTables:
        """Return a table for each column, with totals for each segment and rule."""
        parts = [self._padded_cells(side) for side in segments]
        if statistic.prevalence is not None and self.n_segments > 1:
            parts.append(self._other_segments(parts))
        cells = Cells.joined(parts)

        lengths = [part.codes.shape[1] for part in parts]
        part_of_cell = np.repeat(range(len(parts)), lengths)
        contributions = np.concatenate(
            [
                statistic.contributions(cells, rule, part_of_cell == side)
                for side in range(len(segments))
                for rule in range(len(cells.actions))
            ]
        )
        # Rows that count in no total do not matter, and without them a share is linear.
        counts = cells.counts * contributions.any(axis=0)
        return CountTables(counts=counts.T, contributions=contributions.swapaxes(1, 2))

    def _other_segments(self, parts: list[Cells]) -> Cells:
        """Pool all other rows by class, since they too set the classes' weights.

        Each class becomes one cell, at Kish's effective count.
        """
        moments = self._moments - _weight_moments(Cells.joined(parts))
        sums, squares = moments.transpose(1, 0, 2)
        has_rows = sums > 1e-9 * self._moments[0]  # and not mere rounding error
        weights = np.where(has_rows, squares / sums, 0)

        # They count in none of the measure's totals, so any actions and costs will do.
        template = self.cells.take(np.zeros(sums.shape, dtype=np.intp))
        return template._replace(
            codes=np.broadcast_to([0, 1], sums.shape),
            counts=np.where(weights > 0, sums / weights, 0),
            weights=weights,
        )

    @cached_property
    def _moments(self) -> Array:
        return _weight_moments(self.cells)


def _weight_moments(cells: Cells) -> Array:
    """Return the sum of the weights and of their squares, by each of two classes."""
    in_class = cells.codes[..., None] == [0, 1]
    sums = cells.counts * cells.weights
    return np.stack([sums, sums * cells.weights], axis=-2) @ in_class


def _split_into_stacks(n_cells: Array, max_cells: float) -> Iterator[Array]:
    """Yield the indices of tables that are within a factor of 2 in size.

    So padding at most doubles a stack, which holds up to about `max_cells` cells.
    """
    for tables in rows_by_group(np.log2(n_cells).astype(np.intp)):
        if len(tables):
            n_stacks = min(int(n_cells[tables].sum() / max_cells) + 1, len(tables))
            yield from np.array_split(tables, n_stacks)
