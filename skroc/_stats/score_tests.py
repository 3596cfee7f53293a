"""Score intervals and tests for statistics of decisions, differences and ratios.

`score_solver` treats the rows as independent. This module allows for groups, through
the critical value, and for the optimism of a rule that was chosen on the same rows.

Where `segments` has two axes, each column is one problem. It has one row for a single
rule or a pair of rules, and two rows for a pair of segments.
"""

import math
from collections.abc import Callable
from functools import cached_property, partial, reduce
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skroc._stats.count_tables import Cells, SegmentTables, TableStatistic
from skroc._stats.design import (
    Segments,
    Units,
    distinct_rows,
    finite_or_zero,
    segment_correlations,
    segment_variances,
)
from skroc._stats.design_effect import Clusters, DesignEffect, Influences
from skroc._stats.intervals import MAX_CRITICAL_VALUE
from skroc._stats.score_solver import (
    Formula,
    score_limits,
    score_statistic,
    value_and_gradient,
)
from skroc._validation.arrays import Array


class Tabulation:
    """A statistic on each segment's table: one rule's, or the difference of two."""

    def __init__(
        self, statistic: TableStatistic, tables: SegmentTables, n_sampled: float | None
    ) -> None:
        self.statistic = statistic
        self.tables = tables
        self.n_sampled = n_sampled  # the number of rows, if they have sampling weights
        self.cells = tables.observed
        self.segments = Segments(self.cells.segments, tables.n_segments)
        self.contributions = self.contributions_of(self.cells)
        self.totals = self.totals_of(self.cells, self.contributions)

    def contributions_of(self, cells: Cells) -> Array:
        """Return what one row adds to the totals, as rule by total by cell."""
        rules = range(len(cells.actions))
        return np.array([self.statistic.contributions(cells, rule) for rule in rules])

    def totals_of(self, cells: Cells, contributions: Array) -> Array:
        """Return the totals, as rule by total by segment."""
        segments = self.segments._replace(codes=cells.segments)
        totals = np.array(
            [
                [segments.totals(cells.counts * to_total) for to_total in of_rule]
                for of_rule in contributions
            ],
            dtype=float,
        )
        if self.statistic.prevalence is not None:
            # The first two are the classes' weights, which are over all segments.
            totals[:, :2] = totals[:, :2].sum(axis=2, keepdims=True)
        return totals

    def n_rows(self) -> Array:
        """Count the rows of each segment that enter the statistic."""
        is_relevant = self.contributions.any(axis=(0, 1))
        return self.segments.totals(self.cells.counts * is_relevant)

    def variances(self) -> Array:
        """Return each segment's sandwich variance, by the grouping that gives most."""
        if not self._groupings:
            return self.sandwich_variances(None)
        return np.fmax.reduce([self.sandwich_variances(g) for g in self._groupings])

    def sandwich_variances(self, groups: Array | None) -> Array:
        """Return each segment's variance, with these groups or the rows as units.

        It is the sum of squares of the units' weighted influences (the delta method).
        """
        is_positive = None
        if self.statistic.prevalence is not None:
            is_positive = self.cells.codes == self.statistic.positive
        units = self._units(groups)
        return segment_variances(units, self._influence, self.segments, is_positive)

    def correlations(self) -> sparse.csr_array | None:
        """Return the correlations between segments, if they share groups."""
        units = self._units(self.cells.groups)
        return segment_correlations(units, self._influence, self.segments)

    def design_effect(self, segments: Array) -> DesignEffect:
        """Return the design effect of each column of `segments`.

        See `design_effect.py`, after Korn and Graubard (1998). With both groups and
        blocks of time, it is the one that gives the wider interval.
        """
        no_effect = DesignEffect.none(segments.shape[1])
        if not self._groupings:
            return no_effect

        clusterings, squared_ranges = self._clusterings
        effects = []
        for clusters in clusterings:
            if len(segments) == 1:
                capped = clusters.design_effect().narrower(clusters.ceiling())
                effects.append(DesignEffect(*np.array(capped)[:, segments[0]]))
            else:
                first, second = segments
                effect, ceiling = clusters.of_differences(first, second, squared_ranges)
                effects.append(effect.narrower(ceiling))
        widest = reduce(DesignEffect.wider, effects)

        # A statistic that no row can move is constant, whatever the groups.
        is_constant = squared_ranges[segments].sum(axis=0) == 0
        return DesignEffect(*np.where(is_constant, no_effect, widest))

    @property
    def _groupings(self) -> list[Array]:
        """The groups, and for rows in time order their blocks."""
        groupings = []
        if self.cells.groups is not None:
            groupings.append(self.cells.groups)
        if self.cells.blocks is not None:
            groupings.append(self.cells.blocks[0])
        return groupings

    def _units(self, groups: Array | None) -> Units:
        counts = self.cells.counts
        return Units(
            weights=counts * self.cells.weights,
            ids=groups,
            copies=counts if groups is None else np.ones(groups.max() + 1),
            is_sampled=self.n_sampled is not None,
            n_pooled=self.n_sampled,
        )

    def _gradient(self, totals: Array) -> Array:
        """Return the gradient in the totals, in the same shape as they have."""
        formula = self.statistic.formula
        gradient = np.array([value_and_gradient(formula, rule)[1] for rule in totals])
        gradient[1:] *= -1  # a second rule is subtracted
        return gradient

    @cached_property
    def _influence(self) -> Array:
        """How far a unit of weight in each cell moves its segment's statistic."""
        gradient = self._gradient(self.totals)
        if self.statistic.prevalence is not None:
            gradient[:, :2] = 0  # the sandwich allows for fixed class weights by itself
        per_row = _cell_gradient(gradient, self.cells, self.contributions)
        return per_row / self.cells.weights

    @cached_property
    def _clusterings(self) -> tuple[list[Clusters], Array]:
        """Each grouping's summed influences, and each segment's squared range of them.

        The latter is the most that one row could add to the segment's variance.
        """
        all_cells = self.tables.cells
        contributions = self.contributions_of(all_cells)
        is_relevant = contributions.any(axis=(0, 1))
        gradient, added_variances, ranges = self._regularized_gradient(
            contributions, self.tables.is_unobserved & is_relevant
        )

        # Only the classes that enter the statistic count towards the number of groups.
        cells = self.cells
        kept = np.isin(cells.codes, all_cells.codes[is_relevant])
        if not kept.any():
            kept = ~kept
        influence = _cell_gradient(gradient, cells, self.contributions) / cells.weights
        influences = Influences(
            segments=self.segments._replace(codes=cells.segments[kept]),
            classes=cells.codes[kept],
            weights=(cells.counts * cells.weights)[kept],
            copies=cells.counts[kept],
            values=finite_or_zero(influence[kept]),
        )
        clusterings = [
            Clusters(influences, groups[kept], unseen=added_variances)
            for groups in self._groupings
        ]
        return clusterings, ranges**2

    def _regularized_gradient(
        self, contributions: Array, is_unobserved: Array
    ) -> tuple[Array, Array, Array]:
        """Return the gradient, with a row added where nothing varies within a class.

        Such a class, as at a perfect rate, would hide its groups. So in each segment
        one row is spread over the unobserved cells of such classes. Also return, by
        segment, the variance that this row adds, and the range of a row's influence.
        """
        cells = self.tables.cells
        segments = self.segments._replace(codes=cells.segments)

        def spread_one_row(is_filled: Array) -> Array:
            return is_filled / np.maximum(segments.totals(is_filled), 1)[cells.segments]

        def gradient_with(added_counts: Array) -> Array:
            augmented = cells._replace(counts=cells.counts + added_counts)
            return self._gradient(self.totals_of(augmented, contributions))

        # A first pass fills every unobserved cell, to find the classes that are flat.
        gradient = gradient_with(spread_one_row(is_unobserved))
        per_row = _cell_gradient(gradient, cells, contributions)
        ranges = _ranges(per_row, cells.segments, np.ones(len(per_row), dtype=bool))
        _, strata = distinct_rows([cells.segments, cells.codes])
        class_ranges = _ranges(per_row / cells.weights, strata, cells.counts > 0)
        is_flat = class_ranges[strata] * cells.weights <= 1e-9 * ranges[cells.segments]

        added_counts = spread_one_row(is_unobserved & is_flat)
        gradient = gradient_with(added_counts)
        per_row = _cell_gradient(gradient, cells, contributions)
        added_variances = segments.totals(added_counts * per_row**2)
        return gradient, np.nan_to_num(added_variances, posinf=0), ranges


def _ranges(values: Array, ids: Array, is_included: Array) -> Array:
    """Return max - min of the included values, for each id. Without any it is 0."""
    low = np.full(ids.max() + 1, np.inf)
    high = np.full(ids.max() + 1, -np.inf)
    np.minimum.at(low, ids[is_included], values[is_included])
    np.maximum.at(high, ids[is_included], values[is_included])
    return (high - low).clip(0)


def _cell_gradient(gradient: Array, cells: Cells, contributions: Array) -> Array:
    """Return how far one more row in each cell moves its segment's statistic."""
    by_cell = gradient.take(cells.segments, axis=2)
    return np.einsum("rtk,rtk->k", by_cell, contributions)  # rule, total, cell


class CorrectedValues(NamedTuple):
    """Values of a statistic, after and before their optimism is subtracted."""

    estimate: Array
    apparent: Array

    def take(self, rule: int, segments: Array) -> "CorrectedValues":
        """Keep one rule's values, in some segments."""
        return CorrectedValues(
            estimate=self.estimate[rule, segments],
            apparent=self.apparent[rule, segments],
        )

    @property
    def optimism(self) -> Array:
        """The apparent value minus the estimate, and 0 where both are infinite."""
        is_uncorrected = self.apparent == self.estimate
        return np.where(is_uncorrected, 0, self.apparent - self.estimate)


def confidence_limits(
    tabulation: Tabulation,
    segments: Array,
    values: CorrectedValues,
    level: float,
    exact_limits: Array | None = None,
) -> Array:
    """Return the lower and upper limits of one rule's statistic in some segments.

    The interval is the union of the apparent value's and the same shifted by the
    optimism. The former is the score interval, unless `exact_limits` are given.
    """
    statistic = tabulation.statistic
    bounds = statistic.bounds(segments)
    limits = exact_limits
    if limits is None:
        z = tabulation.design_effect(segments[None]).z(level)
        z[np.isnan(values.estimate)] = 0  # there is nothing to solve
        limits = _solve_limits(tabulation, statistic.formula, segments[None], z, bounds)

    shifted = limits - values.optimism
    if not statistic.is_cost and math.isinf(statistic.range[1]):
        # A likelihood ratio may be infinite, so it is shifted on the scale 1 / (1 + x).
        scaled = (
            1 / (1 + limits) + 1 / (1 + values.estimate) - 1 / (1 + values.apparent)
        )
        shifted = np.where(values.optimism == 0, limits, 1 / scaled.clip(0) - 1)
    return _enclose([values.estimate, *limits, *shifted, values.apparent], bounds)


def score_statistics(tabulation: Tabulation, segments: Array, null: Array) -> Array:
    """Return the score statistic of each of some segments, against its `null`."""
    solver = partial(score_statistic, tabulation.statistic.formula)
    return tabulation.tables.solve(solver, tabulation.statistic, segments[None], null)


def difference_test(
    tabulation: Tabulation,
    segments: Array,
    first: CorrectedValues,
    second: CorrectedValues,
    level: float,
) -> tuple[Array, Array]:
    """Return a row for each field of a `Comparison`, and the degrees of freedom.

    The difference is one more function of the table. For shares, its limits are Tango's
    (1998) between two rules, and Mee's (1984) between two segments. They allow for
    optimism as `confidence_limits` does.
    """
    statistic = tabulation.statistic
    design_effect = tabulation.design_effect(segments)
    formula = _contrast_formula(statistic.formula, np.subtract)
    apparent = first.apparent - second.apparent
    optimism = first.optimism - second.optimism
    is_defined = np.isfinite(apparent + optimism)
    difference = np.where(is_defined, first.estimate - second.estimate, np.nan)

    bounds = statistic.bounds(segments[0]) - statistic.bounds(segments[-1])[::-1]
    z = np.where(np.isnan(difference), 0, design_effect.z(level))
    limits = _solve_limits(tabulation, formula, segments, z, bounds)
    low, high = _enclose([difference, *limits, *(limits - optimism)], bounds)

    # The union excludes 0 if the apparent limits exclude all from 0 to the optimism.
    # So the null is the nearest value in that range.
    null = np.clip(apparent, np.minimum(optimism, 0), np.maximum(optimism, 0))
    solver = partial(score_statistic, formula)
    score = tabulation.tables.solve(solver, statistic, segments, null)
    is_constant = limits[0] == limits[1]
    score = np.where(is_constant, apparent * np.inf, score)
    score = np.where(apparent == null, 0, score)
    t_statistic, pvalue = design_effect.test(score)

    # The limits and the test are solved apart, and must agree in spite of rounding.
    alpha = round(1 - level, 12)
    pvalue = np.where(
        (low > 0) | (high < 0),
        np.minimum(pvalue, np.nextafter(alpha, 0)),
        np.maximum(pvalue, alpha),
    )
    table = np.array([difference, low, high, t_statistic, pvalue])
    return np.where(np.isnan(difference), np.nan, table), design_effect.df


def score_ratio_limits(
    tabulation: Tabulation,
    segments: Array,
    numerator: CorrectedValues,
    denominator: CorrectedValues,
    level: float,
) -> tuple[float, float]:
    """Return the limits of the ratio of two values, between 0 and infinity.

    For two segments' shares they are Koopman's (1984). A score interval is the same on
    any monotone scale, so it is solved for the sine of arctan(ratio) - pi / 4, which is
    smooth where either value is 0. It is the union of those with and without optimism.
    """
    z = tabulation.design_effect(segments).z(level)
    bounds = np.array([[-1], [1]]) / np.sqrt(2)
    optimism = numerator.optimism.item(), denominator.optimism.item()
    sines = []
    for offsets in {(0.0, 0.0), optimism}:
        contrast = partial(_sine_from_diagonal, offsets)
        formula = _contrast_formula(tabulation.statistic.formula, contrast)
        sines.append(_solve_limits(tabulation, formula, segments, z, bounds))

    angles = np.pi / 4 + np.arcsin([np.min(sines), np.max(sines)])
    # The solver's least count keeps an angle just short of either end.
    is_zero = angles < 1e-9
    is_infinite = angles > np.pi / 2 - 1e-9
    low, high = np.select([is_zero, is_infinite], [0, np.inf], np.tan(angles))
    return float(low), float(high)


def _sine_from_diagonal(offsets: tuple[float, float], y: Array, x: Array) -> Array:
    """Return the sine of a point's angle from the line y = x, after the offsets."""
    y_offset, x_offset = offsets
    y = y - y_offset
    x = x - x_offset
    return (y - x) / np.sqrt(2 * (y**2 + x**2))


def _contrast_formula(
    formula: Formula, contrast: Callable[[Array, Array], Array]
) -> Formula:
    """Return a contrast of two values, whose totals come one set after the other."""

    def of_totals(totals: Array) -> Array:
        half = len(totals) // 2
        return contrast(formula(totals[:half]), formula(totals[half:]))

    return of_totals


def _solve_limits(
    tabulation: Tabulation, formula: Formula, segments: Array, z: Array, bounds: Array
) -> Array:
    """Return the score limits, or the bounds where z is too large to reject a value."""
    is_solvable = z < MAX_CRITICAL_VALUE
    z = np.where(is_solvable, z, 0)
    solver = partial(score_limits, formula)
    limits = tabulation.tables.solve(solver, tabulation.statistic, segments, z)
    return np.where(is_solvable, limits, bounds)


def _enclose(points: list[Array], bounds: Array) -> Array:
    """Return the shortest interval that holds all the points, within the bounds."""
    stacked = np.array(points)
    return np.clip([stacked.min(axis=0), stacked.max(axis=0)], *bounds)
