"""Decisions on labelled rows as tables of counts, and statistics of such tables.

A *pattern* is a true class together with an action by each rule. A *cell* holds the
rows that share a pattern and all else that matters: segment, group, sampling weight and
amount. Each statistic is a smooth function of a few *totals* over the cells.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np

from skroc._costs.cost_table import CostTable
from skroc._persistence.records import stored_as
from skroc._roc.confusion_measures import Measure
from skroc._stats.design import distinct_rows
from skroc._stats.score_solver import CountTables, Formula
from skroc._validation.arrays import Array, Rows
from skroc._validation.labels import rows_by_group

# The cells in one stack of tables: enough to vectorise, and few enough for the cache.
_CELLS_PER_STACK = 1 << 15

# Each holds the code of a class, and then the index of each rule's action.
Patterns: TypeAlias = tuple[tuple[int, ...], ...]

# Sampling weights within a factor of 2^(1/4) are pooled, at Kish's effective count.
# That keeps every total and variance, and bounds the cells however many the rows.
BINS_PER_DOUBLING = 4


@stored_as("cells")
class Cells(NamedTuple):
    """Sets of like rows, which lie along the last axis of each array."""

    segments: Array
    codes: Array  # the true class
    actions: Array  # rule by cell
    counts: Array  # the rows in the cell
    weights: Array  # the sampling weight of each of those rows, at most 1
    groups: Array | None
    table: CostTable
    # For rows in time order, each one's block among all rows, and within its segment.
    blocks: Array | None = None

    @classmethod
    def joined(cls, parts: Sequence["Cells"]) -> "Cells":
        """Concatenate cells, without their groups and blocks."""
        table = parts[0].table
        varying = {}
        for entry, (name, _) in table.varying.items():
            amounts = [part.table.cell(entry) for part in parts]
            varying[entry] = name, np.concatenate(amounts, axis=-1)
        return cls(
            segments=np.concatenate([part.segments for part in parts], axis=-1),
            codes=np.concatenate([part.codes for part in parts], axis=-1),
            actions=np.concatenate([part.actions for part in parts], axis=-1),
            counts=np.concatenate([part.counts for part in parts], axis=-1),
            weights=np.concatenate([part.weights for part in parts], axis=-1),
            groups=None,
            table=table._replace(varying=varying),
        )

    def take(self, index: Rows) -> "Cells":
        """Keep some of the cells."""
        return Cells(
            segments=self.segments[index],
            codes=self.codes[index],
            actions=self.actions[:, index],
            counts=self.counts[index],
            weights=self.weights[index],
            groups=None if self.groups is None else self.groups[index],
            table=self.table.take(index),
            blocks=None if self.blocks is None else self.blocks[:, index],
        )

    def independent(self) -> "Cells":
        """Drop the groups and the order in time."""
        return self._replace(groups=None, blocks=None)

    def without_amounts(self) -> "Cells":
        """Drop the costs that vary by row."""
        return self._replace(table=self.table._replace(varying={}))

    def pooled(self) -> "Cells":
        """Merge the cells that are alike. With amounts, each row stays a cell.

        Rows of weights w become sum(w)^2 / sum(w^2) rows, the effective count of Kish
        (1965), of weight sum(w^2) / sum(w). That keeps both sums.
        """
        if self.table.varying or not len(self.codes):
            return self
        columns = [self.segments, self.codes, *self.actions]
        if self.groups is not None:
            columns.append(self.groups)
        if self.blocks is not None:
            columns.extend(self.blocks)
        if self.weights.min() == 1:
            first, cell_ids = distinct_rows(columns)
            return self.take(first)._replace(counts=np.bincount(cell_ids, self.counts))

        weight_bins = (-BINS_PER_DOUBLING * np.log2(self.weights)).astype(np.intp)
        first, cell_ids = distinct_rows([*columns, weight_bins])
        weighted_counts = self.counts * self.weights
        weight_sums = np.bincount(cell_ids, weighted_counts)
        weights = np.bincount(cell_ids, weighted_counts * self.weights) / weight_sums
        return self.take(first)._replace(counts=weight_sums / weights, weights=weights)

    def costs(self, rule: int) -> Array:
        """Return what one row of each cell costs under a rule."""
        actions = self.actions[rule]
        costs = self.table.fixed[self.codes, actions]
        for (code, action), (_, amounts) in self.table.varying.items():
            np.copyto(costs, amounts, where=(self.codes == code) & (actions == action))
        return costs

    def with_empty_cells(
        self, patterns: Patterns, n_segments: int
    ) -> tuple["Cells", Array]:
        """Give each segment an empty cell for each pattern.

        A row that could have occurred has the size-biased weight of its class, and the
        size-biased amounts of the rows that got its actions. Also return a mask of the
        cells whose pattern has no rows at all in their segment.
        """
        columns = np.tile(np.array(patterns).T, n_segments)
        zeros = np.zeros(columns.shape[1])
        amounts_by_entry = {
            entry: (name, zeros) for entry, (name, _) in self.table.varying.items()
        }
        empty = Cells(
            segments=np.repeat(np.arange(n_segments), len(patterns)),
            codes=columns[0],
            actions=columns[1:],
            counts=zeros,
            weights=zeros,
            groups=None,
            table=self.table._replace(varying=amounts_by_entry),
        )
        cells = Cells.joined([self, empty])

        _, class_ids = distinct_rows([cells.segments, cells.codes])
        _fill_size_biased(cells.weights, cells.counts, [class_ids, cells.codes])
        _, action_ids = distinct_rows([cells.segments, *cells.actions])
        for _, amounts in cells.table.varying.values():
            _fill_size_biased(amounts, cells.counts * cells.weights, [action_ids])

        _, pattern_ids = distinct_rows([action_ids, cells.codes])
        is_unobserved = np.bincount(pattern_ids, cells.counts)[pattern_ids] == 0
        return cells, is_unobserved


def _fill_size_biased(values: Array, counts: Array, strata: list[Array]) -> None:
    """Set each empty cell's value to the size-biased mean, sum(|x| x) / sum(|x|).

    The mean is over the cell's stratum, in the first of `strata` where that has one,
    and else over all rows.
    """
    sizes = counts * np.abs(values)
    is_empty = counts == 0
    all_rows = np.zeros(len(values), dtype=np.intp)
    filled = np.full(np.count_nonzero(is_empty), np.nan)
    for ids in (*strata, all_rows):
        if not np.isnan(filled).any():
            break
        means = np.bincount(ids, sizes * values) / np.bincount(ids, sizes)
        filled = np.where(np.isnan(filled), means[ids[is_empty]], filled)
    values[is_empty] = np.nan_to_num(filled)


class TableStatistic(NamedTuple):
    """A measure as a function of totals, which is the form that the solver takes.

    The measure's totals are:

    - for a share, the rows in its numerator, and the rest of its denominator;
    - for a cost, the amount and the weight;
    - for a multiclass measure, each class's tp, then each one's fn, then each one's fp;
    - for any other, tp, fp, fn and tn.

    With a `prevalence`, the totals are the weights of the negatives and the positives
    over all segments, then the measure's among the negatives, then among the positives.
    """

    of_totals: Formula  # takes the measure's totals
    range: tuple[float, float]
    n_totals: int
    # Class by action: the total that such a row counts in, or -1. None for a cost.
    layout: Array | None
    prevalence: float | None
    positive: int | None
    multipliers: Array | None = None  # from each segment's mean cost to its total
    is_multiclass: bool = False
    needs_every_class: bool = False

    @classmethod
    def of_measure(
        cls,
        measure: Measure,
        layout: Array,
        prevalence: float | None,
        positive: int | None,
    ) -> "TableStatistic":
        """Return a measure of counts.

        `layout` says which of the measure's arguments each class and action counts in.
        """
        if measure.cells is not None:
            return cls._of_share(measure, layout, prevalence, positive)
        is_multiclass = measure.is_multiclass
        is_reweighted = not is_multiclass and measure.depends_on_prevalence

        def of_totals(totals: Array) -> Array:
            arguments = np.split(totals, 3) if is_multiclass else totals
            return measure.formula(*arguments)

        return cls(
            of_totals=of_totals,
            range=measure.range,
            n_totals=3 * len(layout) if is_multiclass else 4,
            layout=layout if measure.layout is None else measure.layout,
            prevalence=prevalence if is_reweighted else None,
            positive=positive,
            is_multiclass=is_multiclass,
            needs_every_class=measure.needs_every_class,
        )

    @classmethod
    def _of_share(
        cls,
        measure: Measure,
        layout: Array,
        prevalence: float | None,
        positive: int | None,
    ) -> "TableStatistic":
        assert measure.cells is not None
        numerator, denominator = measure.cells
        total_of_argument = np.full(layout.size, -1)
        total_of_argument[denominator] = 1
        total_of_argument[numerator] = 0
        share_layout = total_of_argument[layout]

        is_within_one_class = np.count_nonzero((share_layout >= 0).any(axis=1)) == 1
        return cls(
            of_totals=_share,
            range=measure.range,
            n_totals=2,
            layout=share_layout,
            prevalence=None if is_within_one_class else prevalence,
            positive=positive,
        )

    @classmethod
    def of_cost(
        cls, table: CostTable, prevalence: float | None, positive: int | None
    ) -> "TableStatistic":
        """Return the mean cost."""
        return cls(
            of_totals=_mean,
            range=cost_range(table),
            n_totals=2,
            layout=None,
            prevalence=prevalence,
            positive=positive,
        )

    @property
    def is_cost(self) -> bool:
        """Whether it is the mean cost or the total cost."""
        return self.layout is None

    @property
    def is_binomial(self) -> bool:
        """Whether it is a share of some rows, which are not reweighted."""
        return self.of_totals is _share and self.prevalence is None

    @property
    def has_fixed_denominator(self) -> bool:
        """Whether it is a binomial share of rows that are the same under any rule."""
        if self.layout is None or not self.is_binomial:
            return False
        in_denominator = self.layout >= 0
        return bool(np.all(in_denominator == in_denominator[:, :1]))

    @property
    def depends_on_outcomes(self) -> bool:
        """Whether it depends on the rows' classes, and not on their actions alone."""
        return self.layout is None or bool(np.any(self.layout != self.layout[0]))

    def bounds(self, segments: Array) -> Array:
        """Return the least and the greatest possible value in each of some segments."""
        if self.multipliers is None:
            return np.outer(self.range, np.ones(len(segments)))
        return np.outer(self.range, self.multipliers[segments])

    def contributions(
        self, cells: Cells, rule: int, is_included: Array | bool = True
    ) -> Array:
        """Return what one row of each cell adds to each total, as total by cell.

        A cell that is not included still counts in the weights of the two classes.
        """
        to_measure = self._to_measure(cells, rule, cells.weights * is_included)
        if self.prevalence is None:
            return np.array(to_measure)

        class_masks = [cells.codes != self.positive, cells.codes == self.positive]
        to_classes = [cells.weights * mask for mask in class_masks]
        by_class = [values * mask for mask in class_masks for values in to_measure]
        return np.array(to_classes + by_class)

    def _to_measure(self, cells: Cells, rule: int, weights: Array) -> list[Array]:
        """Return the contributions to each of the measure's totals."""
        if self.layout is None:
            factor = 1 if self.multipliers is None else self.multipliers[cells.segments]
            return [weights * factor * cells.costs(rule), weights]

        actions = cells.actions[rule]
        if not self.is_multiclass:
            total_index = self.layout[cells.codes, actions]
            return [weights * (total_index == k) for k in range(self.n_totals)]

        classes = range(len(self.layout))
        right = weights * (actions == cells.codes)
        wrong = weights * (actions != cells.codes)
        tp = [right * (cells.codes == k) for k in classes]
        fn = [wrong * (cells.codes == k) for k in classes]
        fp = [wrong * (actions == k) for k in classes]
        return tp + fn + fp

    def _reweighted(self, totals: Array) -> Array:
        """Return the measure's totals, at the prevalence p if there is one.

        The positives are multiplied by p / (1 - p) * N / P, where N and P are the
        weights of the negatives and the positives.
        """
        if self.prevalence is None:
            return totals
        negative_weight, positive_weight = totals[:2]
        among_negatives, among_positives = np.split(totals[2:], 2)
        odds = self.prevalence / (1 - self.prevalence)
        factor = odds * negative_weight / positive_weight
        return among_negatives + factor * among_positives

    def formula(self, totals: Array) -> Array:
        """Evaluate the statistic by smooth arithmetic alone, as the solver needs."""
        return self.of_totals(self._reweighted(totals))

    def estimate(self, totals: Array) -> Array:
        """Evaluate the statistic on totals that may lack a class or fall below 0."""
        totals = self._reweighted(totals)
        if self.is_cost:
            return self.of_totals(totals)
        values = self.of_totals(totals.clip(0))

        if self.is_multiclass:
            tp, fn, _ = np.split(totals, 3)
            class_sizes = tp + fn
        else:
            class_sizes = np.add(*np.split(totals, 2))  # tp + fn and fp + tn
        if self.needs_every_class:
            min_classes = len(class_sizes)
        elif self.is_multiclass:
            min_classes = 2  # MCC and kappa only need to set one against another
        else:
            min_classes = 0
        return np.where(np.sum(class_sizes > 0, axis=0) >= min_classes, values, np.nan)

    def extreme_patterns(self, table: CostTable, choices: list[list[int]]) -> Patterns:
        """Return, for each class, the patterns that would move the statistic most.

        Of the empty cells, only those can get a fitted count. `choices` holds the
        actions that each rule can take.
        """
        if self.is_multiclass:
            return _patterns_with_one_error(len(table.actions), choices)
        values = table.fixed if self.layout is None else self.layout
        varying_entries = list(table.varying) if self.is_cost else []

        patterns = []
        for code, class_values in enumerate(values):
            varying = [action for true, action in varying_entries if true == code]
            extremes = [
                _extreme_actions(class_values, np.array(actions), varying)
                for actions in choices
            ]
            patterns += [(code, *actions) for actions in product(*extremes)]
        return tuple(patterns)


def cost_range(table: CostTable) -> tuple[float, float]:
    """Return the range of a mean cost. No amount is known to be the greatest."""
    low = table.fixed.min()
    high = table.fixed.max()
    for _, amounts in table.varying.values():
        if np.min(amounts) < 0:
            low = -np.inf
        if np.max(amounts) > 0:
            high = np.inf
    return low, high


def _extreme_actions(
    class_values: Array, actions: Array, varying: list[int]
) -> set[int]:
    """Pick the actions of least and greatest value, and any whose cost varies."""
    values = class_values[actions]
    first_least = actions[values.argmin()]
    last_greatest = actions[::-1][values[::-1].argmax()]
    extremes = [first_least, last_greatest]
    if varying:
        extremes.extend(np.intersect1d(varying, actions))
        # Beside a cost that varies, a cost of 0 may be either extreme.
        extremes.extend(actions[values == 0][:2])
    return set(map(int, extremes))


def _patterns_with_one_error(n_classes: int, choices: list[list[int]]) -> Patterns:
    """Return the patterns in which at most one rule that has a choice is wrong."""
    classes = range(n_classes)
    patterns = set()
    for true, predicted, wrong_rule in product(classes, classes, range(len(choices))):
        pattern = [true]
        for rule, actions in enumerate(choices):
            if len(actions) == 1:
                pattern.append(actions[0])
            else:
                pattern.append(predicted if rule == wrong_rule else true)
        patterns.add(tuple(pattern))
    return tuple(sorted(patterns))


def _share(totals: Array) -> Array:
    hits, misses = totals
    return hits / (hits + misses)


def _mean(totals: Array) -> Array:
    amount, weight = totals
    return amount / weight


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
