"""Decisions on labelled rows, as totals of each class and action."""

from typing import NamedTuple

import numpy as np

from .._inference._units import Units, segment_freedom, segment_variances
from .._inputs._arrays import Array
from .._inputs._cost_table import CostTable
from .._inputs._storing import storable
from ._section import Segments


@storable
class Outcomes(NamedTuple):
    """One rule's decisions. A row here may stand for many that are alike."""

    codes: Array
    actions: Array
    units: Units
    segments: Segments
    table: CostTable
    fixed: int | None  # the positive class, if a prevalence fixes each class's weight

    @property
    def cells(self) -> Array:
        """Each row's place in the flattened table of classes by actions."""
        return self.codes * self.table.fixed.shape[1] + self.actions

    def totals(self, weights: Array | None = None) -> Array:
        """Return the weight in each cell, with a column per segment."""
        size, (segments, count) = self.table.fixed.size, self.segments
        weights = self.units.weights if weights is None else weights
        return np.bincount(
            self.cells * count + segments, weights, size * count
        ).reshape(size, count)

    def pooled(self) -> "Outcomes":
        """Join independent rows that are alike, so that what follows is quick."""
        if self.units.ids is not None or self.table.varying:
            return self
        totals = self.totals()
        squares = self.totals(self.units.weights**2 / self.units.copies)
        cells, segments = kept = np.nonzero(totals)
        units = Units(
            totals[kept],
            None,
            totals[kept] ** 2 / squares[kept],
            self.units.is_sampled,
            self.units.number(),
        )
        codes, actions = np.divmod(cells, self.table.fixed.shape[1])
        return Outcomes(
            codes,
            actions,
            units,
            Segments(segments, self.segments.count),
            self.table,
            self.fixed,
        )

    def variances(self, influence: Array) -> Array:
        """Return the variance of each segment's weighted total."""
        fixed = None if self.fixed is None else self.codes == self.fixed
        return segment_variances(self.units, influence, *self.segments, fixed)

    def freedom(self) -> Array:
        """Return the degrees of freedom of each segment's variance."""
        return segment_freedom(self.units, *self.segments)

    def row_weights(self) -> Array:
        """Return what one more row of each class would weigh in each segment."""
        weights, (segments, count) = self.units.weights, self.segments
        copies = self.units.copies[
            slice(None) if self.units.ids is None else self.units.ids
        ]
        places, n_classes = self.codes * count + segments, len(self.table.fixed)
        squares, totals = (
            np.bincount(places, values, n_classes * count).reshape(n_classes, count)
            for values in (weights**2 / copies, weights)
        )
        # A class that a segment lacks weighs as it does elsewhere, or as any row.
        overall = np.nan_to_num(
            squares.sum(axis=1) / totals.sum(axis=1), nan=squares.sum() / totals.sum()
        )
        return np.where(totals > 0, squares / totals, overall[:, None])

    def design_effects(self, influence: Array) -> Array:
        """Return how many times groups raise the variance, in each segment."""
        if self.units.ids is None:
            return np.ones(self.segments.count)
        own = self._replace(fixed=None)
        alone = own._replace(
            units=Units(
                self.units.weights, None, self.units.copies[self.units.ids], True
            )
        )
        most, found = (
            own.variances(x) / alone.variances(x)
            for x in (np.ones(len(influence)), influence)
        )
        # Without any spread to tell, each group may be all alike.
        return np.fmin(np.maximum(found, 1), most)

    def sizes(self) -> Array:
        """Return the effective number of rows in each segment."""
        totals = self.segments.totals(self.units.weights)
        return totals**2 / self._replace(fixed=None).variances(np.ones(len(self.codes)))
