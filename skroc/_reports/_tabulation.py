"""One figure's totals, influences and groups in every segment, for one rule or two."""

from functools import cached_property

import numpy as np
from scipy import sparse

from .._curve._tally import first_of_run
from .._inference._clusters import Clusters, Widening
from .._inference._design import Segments
from .._inference._likeliest import value_and_gradient
from .._inference._sandwich import (
    by_segment_and_group,
    segment_correlations,
    segment_variances,
)
from .._inference._units import Units, distinct_rows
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

    @cached_property
    def _units(self) -> Units:
        counts, groups = self.rows.counts, self.rows.groups
        copies = counts if groups is None else np.ones(groups.max() + 1)
        is_sampled = self.n_sampled is not None
        weights = counts * self.rows.weights
        return Units(weights, groups, copies, is_sampled, self.n_sampled)

    def variances(self) -> Array:
        """Return the sandwich variance in each segment."""
        is_restated = self.figure.prevalence is not None
        fixed = self.rows.codes == self.figure.positive if is_restated else None
        return segment_variances(self._units, self._influence, self.segments, fixed)

    def correlations(self) -> sparse.csr_array | None:
        """Return the correlations between segments, if they share groups."""
        return segment_correlations(self._units, self._influence, self.segments)

    def n_rows(self) -> Array:
        """Count the rows of each segment that have a say in the figure."""
        return self.segments.totals(self.rows.counts * self.tallies.any(axis=(0, 1)))

    def widening(self, segments: Array) -> Widening:
        """Return what groups do to each column of `segments`: one, or a pair."""
        if self.rows.groups is None:
            return Widening.none(segments.shape[1])
        if len(segments) == 1:
            return self._clusters.of(segments[0])
        return self._clusters.between(*segments)

    @cached_property
    def _clusters(self) -> Clusters:
        rows, kinds, groups = self.rows, self.kinds.rows, self.rows.groups
        assert groups is not None
        # A perfect rate has no slope in any observed row, and would hide its groups.
        # So one row is spread over the cells that did not occur.
        tallies = self.tallies_of(kinds)
        has_say = tallies.any(axis=(0, 1))
        of_kinds = self.segments._replace(codes=kinds.segments)
        is_added = self.kinds.is_missing & has_say
        added = is_added / np.maximum(of_kinds.totals(is_added), 1)[kinds.segments]
        counts = kinds.counts + added
        gradient = self._gradient(
            self.totals_of(kinds._replace(counts=counts), tallies)
        )
        of_kind = _slopes(gradient, kinds, tallies)
        squares = of_kind**2

        # The mean square within each class of each segment, for a unit of weight.
        both = Outcomes.joined([kinds.without_amounts(), rows.without_amounts()])
        _, ids = distinct_rows([both.segments, both.codes])
        kind_ids, row_ids = np.split(ids, [len(counts)])
        sizes = np.bincount(kind_ids, counts * has_say * kinds.weights**2)
        means = np.bincount(kind_ids, counts * squares) / sizes
        typical = np.sqrt(means[row_ids]) * rows.weights * self.tallies.any(axis=(0, 1))

        slopes = _slopes(gradient, rows, self.tallies)
        total, alike, square = (
            by_segment_and_group(rows.counts * values, self.segments, groups)
            for values in (slopes, typical, typical**2)
        )
        independent = of_kinds.totals(kinds.counts * squares)
        unseen = of_kinds.totals(added * squares)
        starts = np.flatnonzero(first_of_run(kinds.segments))
        span = np.maximum.reduceat(of_kind, starts) - np.minimum.reduceat(
            of_kind, starts
        )
        return Clusters(total, alike, square, independent, unseen, span**2)


def _slopes(gradient: Array, rows: Outcomes, tallies: Array) -> Array:
    """Return how far one more row of each kind moves its segment's figure."""
    return np.einsum("rtk,rtk->k", gradient.take(rows.segments, axis=2), tallies)
