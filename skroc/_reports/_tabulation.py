"""One figure's totals, influences and groups in every segment, for one rule or two."""

from functools import cached_property, reduce

import numpy as np
from scipy import sparse

from .._inference._clusters import Clusters, Influences, Widening
from .._inference._likeliest import value_and_gradient
from .._inference._sandwich import (
    segment_correlations,
    segment_variances,
)
from .._inference._units import Segments, Units, distinct_rows
from .._inputs._arrays import Array
from ._figures import Figure
from ._kinds import Kinds
from ._outcomes import Outcomes


class Tabulation:
    """A rule's figure, or the first rule's less the second's."""

    def __init__(self, figure: Figure, kinds: Kinds, n_sampled: float | None) -> None:
        self.figure, self.kinds, self.n_sampled = figure, kinds, n_sampled
        self.rows = kinds.observed
        self.segments = Segments(self.rows.segments, kinds.n_segments)
        self.tallies = self.tallies_of(self.rows)
        self.totals = self.totals_of(self.rows, self.tallies)

    def tallies_of(self, rows: Outcomes) -> Array:
        """Return what each kind adds to the totals, by rule."""
        rules = range(len(rows.actions))
        return np.array([self.figure.tallies(rows, rule) for rule in rules])

    def totals_of(self, rows: Outcomes, tallies: Array) -> Array:
        """Return the totals, by rule, with a column for each segment."""
        segments = self.segments._replace(codes=rows.segments)
        totals = np.array(
            [[segments.totals(rows.counts * own) for own in rule] for rule in tallies],
            dtype=float,
        )
        if self.figure.prevalence is not None:
            totals[:, :2] = totals[:, :2].sum(axis=2, keepdims=True)
        return totals

    def _gradient(self, totals: Array) -> Array:
        """Return the slopes in the totals, in the same shape."""
        slopes = [value_and_gradient(self.figure.formula, own)[1] for own in totals]
        return np.array([slopes[0], *(-other for other in slopes[1:])])

    @cached_property
    def _influence(self) -> Array:
        """How far a unit of each kind's weight moves its segment's figure."""
        gradient = self._gradient(self.totals)
        if self.figure.prevalence is not None:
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
        is_restated = self.figure.prevalence is not None
        fixed = self.rows.codes == self.figure.positive if is_restated else None
        units = self._units(groups)
        return segment_variances(units, self._influence, self.segments, fixed)

    def correlations(self) -> sparse.csr_array | None:
        """Return the correlations between segments, if they share groups."""
        units = self._units(self.rows.groups)
        return segment_correlations(units, self._influence, self.segments)

    def n_rows(self) -> Array:
        """Count the rows of each segment that have a say in the figure."""
        return self.segments.totals(self.rows.counts * self.tallies.any(axis=(0, 1)))

    def widening(self, segments: Array) -> Widening:
        """Return what groups do to each column of `segments`: one, or a pair."""
        none = Widening.none(segments.shape[1])
        if not self._groupings:
            return none
        clusters, turned = self._clusters
        found = []
        for own in clusters:
            if len(segments) == 1:
                each = own.widening().narrower(own.ceiling())
                found.append(Widening(*np.array(each)[:, segments[0]]))
            else:
                each, ceiling = own.between(segments[0], segments[1], turned)
                found.append(each.narrower(ceiling))
        is_constant = turned[segments].sum(axis=0) == 0  # whatever the groups
        return Widening(*np.where(is_constant, none, reduce(Widening.wider, found)))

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


def _slopes(gradient: Array, rows: Outcomes, tallies: Array) -> Array:
    """Return how far one more row of each kind moves its segment's figure."""
    return np.einsum("rtk,rtk->k", gradient.take(rows.segments, axis=2), tallies)
