"""Decisions on labelled rows as tables of counts, and statistics of such tables."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from skroc._costs.cost_table import CostTable
from skroc._persistence.records import stored_as
from skroc._roc.measures import Measure
from skroc._stats.design import distinct_rows
from skroc._stats.score_solver import CountTables, Formula
from skroc._validation.arrays import Array, Rows
from skroc._validation.labels import rows_by_group

# Sampling weights within a quarter of a doubling are pooled, at Kish's effective count.
# That keeps every total and variance, and bounds the kinds whatever the rows.
BINS_PER_DOUBLING = 4

# Kinds in one stack of tables: enough to vectorise, and few enough for the cache.
_STACK = 1 << 15


@stored_as("cells")
class Cells(NamedTuple):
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
    def joined(cls, parts: Sequence["Cells"]) -> "Cells":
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

    def take(self, rows: Rows) -> "Cells":
        """Keep some of the kinds."""
        return Cells(
            self.segments[rows],
            self.codes[rows],
            self.actions[:, rows],
            self.counts[rows],
            self.weights[rows],
            None if self.groups is None else self.groups[rows],
            self.table.take(rows),
            None if self.blocks is None else self.blocks[:, rows],
        )

    def independent(self) -> "Cells":
        """Forget the groups and the order in time."""
        return self._replace(groups=None, blocks=None)

    def without_amounts(self) -> "Cells":
        """Forget the costs that vary by row."""
        return self._replace(table=self.table._replace(varying={}))

    def pooled(self) -> "Cells":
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

    def with_unseen(self, cells: Array, n_segments: int) -> tuple["Cells", Array]:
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
        unseen = Cells(segments, every[0], every[1:], none, none, None, table)
        both = Cells.joined([self, unseen])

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


class TableStatistic(NamedTuple):
    """What the score engine needs to know of a measure.

    Under a prevalence the totals are those of the two classes over all rows, and then
    the figure's own, within the negatives and within the positives.
    """

    of_totals: Formula
    range: tuple[float, float]
    n_totals: int
    # For each class and action, the total that such a row counts in, or -1 for none.
    # A cost has no such table: its totals are the amount and the weight.
    cells: Array | None
    prevalence: float | None
    positive: int | None
    sizes: Array | None = None  # what each segment's mean cost is multiplied by
    # Whether its totals are instead each class's hits, misses and false alarms.
    of_classes: bool = False
    needs_every_class: bool = False

    @classmethod
    def of_measure(
        cls,
        measure: Measure,
        layout: Array,
        prevalence: float | None,
        positive: int | None,
    ) -> "TableStatistic":
        """`layout` gives the measure's argument for each class and action."""
        if measure.cells is None:
            n_totals = 3 * len(layout) if measure.of_classes else 4
            if measure.of_classes or not measure.reads_prevalence:
                prevalence = None

            def of_totals(totals: Array) -> Array:
                parts = np.split(totals, 3) if measure.of_classes else totals
                return measure.formula(*parts)

            return cls(
                of_totals,
                measure.range,
                n_totals,
                layout if measure.layout is None else measure.layout,
                prevalence,
                positive,
                of_classes=measure.of_classes,
                needs_every_class=measure.needs_every_class,
            )
        part, whole = measure.cells
        totals = np.full(layout.size, -1)
        totals[whole], totals[part] = 1, 0
        cells = totals[layout]
        if np.count_nonzero((cells >= 0).any(axis=1)) == 1:  # within one class
            prevalence = None
        return cls(_share, measure.range, 2, cells, prevalence, positive)

    @classmethod
    def of_cost(
        cls, table: CostTable, prevalence: float | None, positive: int | None
    ) -> "TableStatistic":
        """Return the mean cost. No amount is known to be the greatest."""
        least, most = table.fixed.min(), table.fixed.max()
        for _, amounts in table.varying.values():
            least = -np.inf if np.min(amounts) < 0 else least
            most = np.inf if np.max(amounts) > 0 else most
        return cls(_mean, (least, most), 2, None, prevalence, positive)

    @property
    def is_binomial(self) -> bool:
        """Whether it is a plain share of some rows."""
        return self.of_totals is _share and self.prevalence is None

    @property
    def is_of_fixed_rows(self) -> bool:
        """Whether it is a plain share of rows that are the same under any rule."""
        if self.cells is None or not self.is_binomial:
            return False
        in_whole = self.cells >= 0
        return bool(np.all(in_whole == in_whole[:, :1]))

    @property
    def reads_outcomes(self) -> bool:
        """Whether it depends on the rows' classes, and not on their actions alone."""
        return self.cells is None or bool(np.any(self.cells != self.cells[0]))

    def ends(self, segments: Array) -> Array:
        """Return the least and the greatest value in each of some segments."""
        sizes = np.ones(len(segments)) if self.sizes is None else self.sizes[segments]
        return np.outer(self.range, sizes)

    def tallies(self, rows: Cells, rule: int, is_own: Array | bool = True) -> Array:
        """Return what a row of each kind adds to each total."""
        weights = rows.weights * is_own
        if self.cells is None:
            sizes = 1 if self.sizes is None else self.sizes[rows.segments]
            own = [weights * sizes * rows.paid(rule), weights]
        elif self.of_classes:
            decided, classes = rows.actions[rule], range(len(self.cells))
            hits, errors = (
                weights * own for own in (decided == rows.codes, decided != rows.codes)
            )
            parts = (hits, rows.codes), (errors, rows.codes), (errors, decided)
            own = [tally * (of == k) for tally, of in parts for k in classes]
        else:
            totals = self.cells[rows.codes, rows.actions[rule]]
            own = [weights * (totals == total) for total in range(self.n_totals)]
        if self.prevalence is None:
            return np.array(own)
        sides = [rows.codes != self.positive, rows.codes == self.positive]
        split = [tally * is_of for is_of in sides for tally in own]
        return np.array([rows.weights * is_of for is_of in sides] + split)

    def reweighted(self, totals: Array) -> Array:
        """Return the figure's own totals, at the prevalence if there is one."""
        if self.prevalence is None:
            return totals
        negatives, positives = np.split(totals[2:], 2)
        odds = self.prevalence / (1 - self.prevalence) * totals[0] / totals[1]
        return negatives + odds * positives

    def formula(self, totals: Array) -> Array:
        """Evaluate the figure."""
        return self.of_totals(self.reweighted(totals))

    def estimate(self, totals: Array) -> Array:
        """Evaluate the figure on totals that may lack a class or fall below 0."""
        totals = self.reweighted(totals)
        if self.cells is None:
            return self.of_totals(totals)
        values = self.of_totals(totals.clip(0))
        if self.of_classes:
            sizes = np.add(*np.split(totals, 3)[:2])
        else:
            sizes = np.add(*np.split(totals, 2))  # tp + fn and fp + tn
        # MCC and kappa need only two classes, to set one against another.
        n_needed = len(sizes) if self.needs_every_class else 2 * self.of_classes
        return np.where(np.sum(sizes > 0, axis=0) >= n_needed, values, np.nan)

    def possible_cells(
        self, table: CostTable, choices: list[list[int]]
    ) -> tuple[tuple[int, ...], ...]:
        """Return each class with the rules' actions that would move the figure most.

        `choices` holds the actions that each rule can take.
        """
        if self.of_classes:
            return _any_error(len(table.actions), choices)
        grid, cells = table.fixed if self.cells is None else self.cells, []
        varying = table.varying if self.cells is None else {}
        for code, row in enumerate(grid):
            priced = [action for true, action in varying if true == code]
            extremes = [_extremes(row, np.array(own), priced) for own in choices]
            cells += [(code, *actions) for actions in product(*extremes)]
        return tuple(cells)


def _extremes(row: Array, actions: Array, priced: list[int]) -> set[int]:
    """Pick the actions at the ends of one class's row, and any whose cost varies."""
    values = row[actions]
    found = [actions[values.argmin()], actions[::-1][values[::-1].argmax()]]
    if priced:  # beside which a cost of 0 may be either end
        found += [*np.intersect1d(priced, actions), *actions[values == 0][:2]]
    return set(map(int, found))


def _any_error(n_classes: int, choices: list[list[int]]) -> tuple[tuple[int, ...], ...]:
    """Return the cells in which at most one of the rules that are free is wrong."""
    cells = set()
    for code, other in product(range(n_classes), repeat=2):
        for wrong in range(len(choices)):
            free = [other if k == wrong else code for k in range(len(choices))]
            pairs = zip(free, choices, strict=True)
            cells.add(
                (code, *(action if len(own) > 1 else own[0] for action, own in pairs))
            )
    return tuple(sorted(cells))


def _share(totals: Array) -> Array:
    return totals[0] / (totals[0] + totals[1])


def _mean(totals: Array) -> Array:
    return totals[0] / totals[1]


class SegmentTables:
    """The rows of one rule or of a pair, with the kinds that could have occurred."""

    def __init__(self, observed: Cells, cells: Array, n_segments: int) -> None:
        self.observed, self.n_segments = observed, n_segments
        alone = observed.independent().pooled()
        rows, is_missing = alone.with_unseen(cells, n_segments)
        # Without weights or amounts, an empty kind in a cell with rows adds nothing.
        are_alike = not rows.table.varying and rows.weights.min() == 1
        kept = np.flatnonzero((rows.counts > 0) | is_missing | (not are_alike))
        kept = kept[np.argsort(rows.segments[kept], kind="stable")]
        self.rows, self.is_missing = rows.take(kept), is_missing[kept]
        self._widths = np.bincount(self.rows.segments)
        self._starts = np.cumsum(self._widths) - self._widths

    def solve(
        self,
        engine: Callable[[CountTables, Array], Array],
        statistic: TableStatistic,
        segments: Array,
        argument: Array,
    ) -> Array:
        """Run the engine on each column of `segments`, which holds one or a pair.

        Each distinct table is solved once. The results lie along the last axis.
        """
        if segments.shape[1] == 1:
            return engine(self._tables(statistic, segments), argument)
        _, arguments = np.unique(argument, return_inverse=True)
        first, same = distinct_rows([arguments, *self._alike[segments]])
        places, found = [], []
        for stack in _stacks(self._widths[segments[:, first]].sum(axis=0)):
            own = first[stack]
            found.append(
                engine(self._tables(statistic, segments[:, own]), argument[own])
            )
            places.append(stack)
        order = np.argsort(np.concatenate(places))
        return np.concatenate(found, axis=-1)[..., order[same]]

    @cached_property
    def _alike(self) -> Array:
        """For each segment, the first one that has the very same table."""
        alike = np.arange(self.n_segments)
        for stack in () if self.rows.table.varying else _stacks(self._widths, np.inf):
            rows = self._padded(stack)
            table = np.hstack([rows.codes, *rows.actions, rows.counts, rows.weights])
            whole = table.view(f"V{table[0].nbytes}").ravel()
            _, first, same = np.unique(whole, return_index=True, return_inverse=True)
            alike[stack] = stack[first[same]]
        return alike

    def _padded(self, segments: Array) -> Cells:
        """Return a row of kinds for each segment, filled up with empty copies."""
        widths = self._widths[segments, None]
        steps = np.arange(widths.max())
        rows = self.rows.take(self._starts[segments, None] + steps % widths)
        return rows._replace(counts=rows.counts * (steps < widths))

    def _tables(self, statistic: TableStatistic, segments: Array) -> CountTables:
        """Return tables whose totals are the first side's, and then the second's."""
        parts = [self._padded(own) for own in segments]
        if statistic.prevalence is not None and self.n_segments > 1:
            parts.append(self._rest(parts))
        rows = Cells.joined(parts)
        owners = np.repeat(range(len(parts)), [p.codes.shape[1] for p in parts])
        sides = [
            statistic.tallies(rows, rule, owners == side)
            for side in range(len(segments))
            for rule in range(len(rows.actions))
        ]
        tallies = np.concatenate(sides)
        # Rows that count in no total have no say, and without them a share is linear.
        return CountTables(
            (rows.counts * tallies.any(axis=0)).T, tallies.swapaxes(1, 2)
        )

    def _rest(self, parts: list[Cells]) -> Cells:
        """Pool the other segments by class, since they too set the classes' weights."""
        own = Cells.joined(parts)
        totals, squares = (self._moments - _class_moments(own)).transpose(1, 0, 2)
        is_there = totals > 1e-9 * self._moments[0]  # and not mere rounding
        weights = np.where(is_there, squares / totals, 0)
        rest = self.rows.take(np.zeros(totals.shape, dtype=np.intp))
        return rest._replace(
            codes=np.broadcast_to([0, 1], totals.shape),
            counts=np.where(weights > 0, totals / weights, 0),
            weights=weights,
        )

    @cached_property
    def _moments(self) -> Array:
        return _class_moments(self.rows)


def _class_moments(rows: Cells) -> Array:
    """Return the sum of weights and of their squares, in each of two classes."""
    of_class = rows.codes[..., None] == [0, 1]
    weighted = rows.counts * rows.weights
    return np.stack([weighted, weighted * rows.weights], axis=-2) @ of_class


def _stacks(widths: Array, most: float = _STACK) -> Iterator[Array]:
    """Yield the positions of tables that are within a factor of 2 in width."""
    for tables in rows_by_group(np.log2(widths).astype(np.intp)):
        if len(tables):
            n_stacks = min(int(widths[tables].sum() / most) + 1, len(tables))
            yield from np.array_split(tables, n_stacks)
