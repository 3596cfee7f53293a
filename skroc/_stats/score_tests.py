"""Score intervals and tests for statistics of decisions, differences and ratios."""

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
    segment_correlations,
    segment_variances,
)
from skroc._stats.design_effect import Clusters, DesignEffect, Influences
from skroc._stats.intervals import GREATEST_Z
from skroc._stats.score_solver import (
    Formula,
    score_limits,
    score_statistic,
    value_and_gradient,
)
from skroc._validation.arrays import Array


class Tabulation:
    """A rule's figure, or the first rule's less the second's."""

    def __init__(
        self, statistic: TableStatistic, kinds: SegmentTables, n_sampled: float | None
    ) -> None:
        self.statistic, self.kinds, self.n_sampled = statistic, kinds, n_sampled
        self.rows = kinds.observed
        self.segments = Segments(self.rows.segments, kinds.n_segments)
        self.tallies = self.tallies_of(self.rows)
        self.totals = self.totals_of(self.rows, self.tallies)

    def tallies_of(self, rows: Cells) -> Array:
        """Return what each kind adds to the totals, by rule."""
        rules = range(len(rows.actions))
        return np.array([self.statistic.tallies(rows, rule) for rule in rules])

    def totals_of(self, rows: Cells, tallies: Array) -> Array:
        """Return the totals, by rule, with a column for each segment."""
        segments = self.segments._replace(codes=rows.segments)
        totals = np.array(
            [[segments.totals(rows.counts * own) for own in rule] for rule in tallies],
            dtype=float,
        )
        if self.statistic.prevalence is not None:
            totals[:, :2] = totals[:, :2].sum(axis=2, keepdims=True)
        return totals

    def _gradient(self, totals: Array) -> Array:
        """Return the slopes in the totals, in the same shape."""
        slopes = [value_and_gradient(self.statistic.formula, own)[1] for own in totals]
        return np.array([slopes[0], *(-other for other in slopes[1:])])

    @cached_property
    def _influence(self) -> Array:
        """How far a unit of each kind's weight moves its segment's figure."""
        gradient = self._gradient(self.totals)
        if self.statistic.prevalence is not None:
            gradient[:, :2] = 0  # the sandwich allows for fixed classes by itself
        return _slopes(gradient, self.rows, self.tallies) / self.rows.weights

    def _units(self, groups: Array | None) -> Units:
        counts = self.rows.counts
        copies = counts if groups is None else np.ones(groups.max() + 1)
        is_sampled = self.n_sampled is not None
        weights = counts * self.rows.weights
        return Units(weights, groups, copies, is_sampled, self.n_sampled)

    @property
    def _groupings(self) -> list[Array]:
        """The groups, and for rows in time order their blocks."""
        found = [] if self.rows.groups is None else [self.rows.groups]
        return found if self.rows.blocks is None else [*found, self.rows.blocks[0]]

    def variances(self) -> Array:
        """Return the sandwich variance in each segment."""
        if not self._groupings:
            return self.sandwich(None)
        return np.fmax.reduce([self.sandwich(groups) for groups in self._groupings])

    def sandwich(self, groups: Array | None) -> Array:
        """Return the variance in each segment, with these groups as independent."""
        is_restated = self.statistic.prevalence is not None
        fixed = self.rows.codes == self.statistic.positive if is_restated else None
        units = self._units(groups)
        return segment_variances(units, self._influence, self.segments, fixed)

    def correlations(self) -> sparse.csr_array | None:
        """Return the correlations between segments, if they share groups."""
        units = self._units(self.rows.groups)
        return segment_correlations(units, self._influence, self.segments)

    def n_rows(self) -> Array:
        """Count the rows of each segment that have a say in the figure."""
        return self.segments.totals(self.rows.counts * self.tallies.any(axis=(0, 1)))

    def design_effect(self, segments: Array) -> DesignEffect:
        """Return what groups do to each column of `segments`: one, or a pair."""
        none = DesignEffect.none(segments.shape[1])
        if not self._groupings:
            return none
        clusters, turned = self._clusters
        found = []
        for own in clusters:
            if len(segments) == 1:
                each = own.design_effect().narrower(own.ceiling())
                found.append(DesignEffect(*np.array(each)[:, segments[0]]))
            else:
                each, ceiling = own.between(segments[0], segments[1], turned)
                found.append(each.narrower(ceiling))
        is_constant = turned[segments].sum(axis=0) == 0  # whatever the groups
        return DesignEffect(
            *np.where(is_constant, none, reduce(DesignEffect.wider, found))
        )

    @cached_property
    def _clusters(self) -> tuple[list[Clusters], Array]:
        """Each grouping's sums, and the most that one row could add to a variance."""
        rows, kinds = self.rows, self.kinds.rows
        tallies = self.tallies_of(kinds)
        has_say = tallies.any(axis=(0, 1))
        of_kinds = self.segments._replace(codes=kinds.segments)

        def with_one_more_row(is_added: Array) -> tuple[Array, Array]:
            added = is_added / np.maximum(of_kinds.totals(is_added), 1)[kinds.segments]
            table = kinds._replace(counts=kinds.counts + added)
            return added, self._gradient(self.totals_of(table, tallies))

        # A class in which nothing varies, as at a perfect rate, would hide its groups.
        # So one row is spread over its cells that did not occur.
        is_missing = self.kinds.is_missing & has_say
        slopes = _slopes(with_one_more_row(is_missing)[1], kinds, tallies)
        spans = _spans(slopes, kinds.segments, np.ones(len(slopes), dtype=bool))
        _, strata = distinct_rows([kinds.segments, kinds.codes])
        seen = _spans(slopes / kinds.weights, strata, kinds.counts > 0)
        is_flat = seen[strata] * kinds.weights <= 1e-9 * spans[kinds.segments]
        added, gradient = with_one_more_row(is_missing & is_flat)
        unseen = of_kinds.totals(added * _slopes(gradient, kinds, tallies) ** 2)

        values = _slopes(gradient, rows, self.tallies) / rows.weights
        kept = np.isin(rows.codes, kinds.codes[has_say])
        if not kept.any():
            kept = ~kept
        influences = Influences(
            self.segments._replace(codes=rows.segments[kept]),
            rows.codes[kept],
            (rows.counts * rows.weights)[kept],
            rows.counts[kept],
            np.nan_to_num(values[kept], posinf=0, neginf=0),
        )
        unseen = np.nan_to_num(unseen, posinf=0)
        return [
            Clusters(influences, groups[kept], unseen=unseen)
            for groups in self._groupings
        ], spans**2


def _spans(values: Array, ids: Array, is_counted: Array) -> Array:
    """Return the range of the values that count, for each id. Without any it is 0."""
    low, high = np.full((2, ids.max() + 1), [[np.inf], [-np.inf]])
    np.minimum.at(low, ids[is_counted], values[is_counted])
    np.maximum.at(high, ids[is_counted], values[is_counted])
    return (high - low).clip(0)


def _slopes(gradient: Array, rows: Cells, tallies: Array) -> Array:
    """Return how far one more row of each kind moves its segment's figure."""
    return np.einsum("rtk,rtk->k", gradient.take(rows.segments, axis=2), tallies)


class CorrectedValues(NamedTuple):
    """Figures after and before their optimism is taken off."""

    estimate: Array
    apparent: Array

    def take(self, rule: int, segments: Array) -> "CorrectedValues":
        """Keep one rule's figures, in some segments."""
        return CorrectedValues(
            self.estimate[rule, segments], self.apparent[rule, segments]
        )

    @property
    def optimism(self) -> Array:
        """How far the apparent figures are too high."""
        return np.where(
            self.apparent == self.estimate, 0, self.apparent - self.estimate
        )


def limits(
    counted: Tabulation,
    segments: Array,
    values: CorrectedValues,
    level: float,
    exact: Array | None = None,
) -> Array:
    """Return the lower and upper limits of one rule's figure in some segments."""
    statistic, ends = counted.statistic, counted.statistic.ends(segments)
    found = exact
    if found is None:
        z = counted.design_effect(segments[None]).z(level)
        z[np.isnan(values.estimate)] = 0  # there is nothing to solve
        found = _score_limits(counted, statistic.formula, segments[None], z, ends)
    shifted = found - values.optimism
    if statistic.cells is not None and math.isinf(statistic.range[1]):
        # A likelihood ratio may be infinite, so it is shifted on a bounded scale.
        rest = 1 / (1 + found) + 1 / (1 + values.estimate) - 1 / (1 + values.apparent)
        shifted = np.where(values.optimism == 0, found, 1 / rest.clip(0) - 1)
    return _union(values.estimate, [*found, *shifted, values.apparent], ends)


def statistics(counted: Tabulation, segments: Array, null: Array) -> Array:
    """Return the score statistics of some segments' figures against `null`."""
    engine = partial(score_statistic, counted.statistic.formula)
    return counted.kinds.solve(engine, counted.statistic, segments[None], null)


def difference_test(
    counted: Tabulation,
    segments: Array,
    a: CorrectedValues,
    b: CorrectedValues,
    level: float,
) -> tuple[Array, Array]:
    """Return the fields of each `Comparison`, and the degrees of freedom.

    `segments` has one row if two rules are compared, and else two.
    """
    statistic, design_effect = counted.statistic, counted.design_effect(segments)
    formula = _of_two(statistic.formula, np.subtract)
    ends = statistic.ends(segments[0]) - statistic.ends(segments[-1])[::-1]
    optimism, apparent = a.optimism - b.optimism, a.apparent - b.apparent
    difference = np.where(
        np.isfinite(apparent + optimism), a.estimate - b.estimate, np.nan
    )
    z = np.where(np.isnan(difference), 0, design_effect.z(level))
    found = _score_limits(counted, formula, segments, z, ends)
    low, high = _union(difference, [*found, *(found - optimism)], ends)

    # The union leaves out 0 if the apparent limits leave out 0 and the optimism.
    null = np.clip(apparent, np.minimum(optimism, 0), np.maximum(optimism, 0))
    engine = partial(score_statistic, formula)
    score = counted.kinds.solve(engine, statistic, segments, null)
    score = np.where(found[0] == found[1], apparent * np.inf, score)  # of constants
    t_statistic, pvalue = design_effect.test(np.where(apparent == null, 0, score))
    # The limits and the test are solved apart, and rounding must not part them.
    alpha = round(1 - level, 12)
    pvalue = np.where(
        (low > 0) | (high < 0),
        np.minimum(pvalue, np.nextafter(alpha, 0)),
        np.maximum(pvalue, alpha),
    )
    table = np.array([difference, low, high, t_statistic, pvalue])
    return np.where(np.isnan(difference), np.nan, table), design_effect.df


def ratio_limits(
    counted: Tabulation,
    segments: Array,
    a: CorrectedValues,
    b: CorrectedValues,
    level: float,
) -> tuple[float, float]:
    """Return the limits of one figure over another, from 0 to infinity."""

    def sine(offsets: tuple[float, float], top: Array, bottom: Array) -> Array:
        # Of the angle from the line of equality, which is smooth where either is 0.
        top, bottom = top - offsets[0], bottom - offsets[1]
        return (top - bottom) / np.sqrt(2 * (top**2 + bottom**2))

    z, ends = (
        counted.design_effect(segments).z(level),
        np.array([[-1], [1]]) / np.sqrt(2),
    )
    sines = []
    for offsets in {(0.0, 0.0), (a.optimism.item(), b.optimism.item())}:
        formula = _of_two(counted.statistic.formula, partial(sine, offsets))
        sines += [*_score_limits(counted, formula, segments, z, ends).ravel()]
    angles = np.pi / 4 + np.arcsin([np.min(sines), np.max(sines)])
    # What is left at either end is the engine's nudge.
    is_at_end = [angles < 1e-9, angles > np.pi / 2 - 1e-9]
    low, high = np.select(is_at_end, [0, np.inf], np.tan(angles))
    return float(low), float(high)


def _of_two(formula: Formula, contrast: Callable[[Array, Array], Array]) -> Formula:
    def of_both(totals: Array) -> Array:
        half = len(totals) // 2
        return contrast(formula(totals[:half]), formula(totals[half:]))

    return of_both


def _score_limits(
    counted: Tabulation, formula: Formula, segments: Array, z: Array, ends: Array
) -> Array:
    is_bounded = z < GREATEST_Z
    engine, z = partial(score_limits, formula), np.where(is_bounded, z, 0)
    found = counted.kinds.solve(engine, counted.statistic, segments, z)
    return np.where(is_bounded, found, ends)


def _union(estimate: Array, points: list[Array], ends: Array) -> Array:
    """Return the least interval that holds the points and the estimate, in range."""
    every = np.array([estimate, *points])
    return np.clip([every.min(axis=0), every.max(axis=0)], *ends)
