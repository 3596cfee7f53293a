"""Rows whose outcomes are expected from their risks, and the variance of doing so.

A row without an outcome counts in each class by its calibrated risk. That is unbiased
as long as the risk at each score stays what it was, however the scores move.
"""

from typing import NamedTuple

import numpy as np

from skroc._costs.cost_table import CostTable
from skroc._costs.predictions import Predictions
from skroc._persistence.records import stored_as
from skroc._stats.count_tables import Cells
from skroc._stats.design import Design, Segments, distinct_rows
from skroc._stats.method_notes import VARIANCE, note
from skroc._validation.arrays import Array


@stored_as("calibration error")
class CalibrationVariance(NamedTuple):
    """What the held-out rows show of the errors of the calibrated risks."""

    variances: Array  # class by bin of scores: that of an offset in the log risk
    correlation: float  # between the outcomes within a group


@stored_as("forecast")
class Forecast(NamedTuple):
    """Cells of rows that share a segment, a bin of scores and each rule's action."""

    segments: Array
    bins: Array
    actions: Array  # rule by cell
    groups: Array | None
    table: CostTable
    is_known: Array  # whether the rows have outcomes
    weights: Array  # the sum of the rows' weights
    squares: Array  # the sum of their squares, or of the weights if those are counts
    outcomes: Array  # class by cell: the weight that is known or expected to be of it
    risks: Array  # class by cell: the rows' mean risk
    # The rows' mean variance, over that at their mean risk. It is 1 for a single row.
    variance_ratios: Array

    @classmethod
    def of(
        cls,
        design: Design,
        weights: Array,
        predictions: Predictions,
        risks: Array,
        bins: Array,
    ) -> "Forecast":
        """Make each row a cell. `risks` is class by row."""
        codes = predictions.labels.codes
        is_known = codes >= 0
        class_shares = risks
        if is_known.any():
            one_hot = codes == np.arange(len(risks))[:, None]
            class_shares = np.where(is_known, one_hot, risks)

        segments = design.segments or Segments.single(len(weights))
        return cls(
            segments=segments.codes,
            bins=bins,
            actions=np.array(predictions.actions, dtype=np.int32),
            groups=design.groups,
            table=predictions.costs,
            is_known=is_known,
            weights=weights,
            squares=weights**2 / design.counts,
            outcomes=weights * class_shares,
            risks=risks,
            variance_ratios=np.ones(len(weights)),
        )

    def pooled(self) -> "Forecast":
        """Drop the amounts, and merge the cells that are then alike."""
        columns = [self.segments, self.bins, *self.actions, self.is_known]
        if self.groups is not None:
            columns.append(self.groups)
        first, cell_ids = distinct_rows(columns)

        def total(values: Array) -> Array:
            return np.bincount(cell_ids, values)

        weights = total(self.weights)
        risks = np.array([total(self.weights * risk) for risk in self.risks]) / weights
        variances = total(
            self.weights * self.variance_ratios * outcome_variance(self.risks)
        )
        variances_at_mean = np.maximum(weights * outcome_variance(risks), 1e-300)
        return Forecast(
            segments=self.segments[first],
            bins=self.bins[first],
            actions=self.actions[:, first],
            groups=None if self.groups is None else self.groups[first],
            table=self.table._replace(varying={}),
            is_known=self.is_known[first],
            weights=weights,
            squares=total(self.squares),
            outcomes=np.array([total(of_class) for of_class in self.outcomes]),
            risks=risks,
            variance_ratios=np.clip(variances / variances_at_mean, 0, 1),
        )

    def split(self, n_segments: int | None) -> Segments:
        """Return the cells' segments, or with None one segment for them all."""
        if n_segments is None:
            return Segments.single(len(self.weights))
        return Segments(self.segments, n_segments)

    def cells_of_class(self, code: int, segments: Segments) -> Cells:
        """Return the cells, with their weight in one class as their count."""
        n_cells = len(self.weights)
        return Cells(
            segments=segments.codes,
            codes=np.full(n_cells, code),
            actions=self.actions,
            counts=self.outcomes[code],
            weights=np.ones(n_cells),
            groups=None,
            table=self.table,
        )

    def expected_cells(self) -> Cells:
        """Return labelled cells whose counts are the known and expected outcomes."""
        codes, index = np.nonzero(self.outcomes)
        row_weights = self.squares / self.weights  # 1, unless they are sampling weights
        cells = Cells(
            segments=self.segments[index],
            codes=codes,
            actions=self.actions[:, index],
            counts=self.outcomes[codes, index] / row_weights[index],
            weights=row_weights[index] / row_weights.max(),
            groups=None if self.groups is None else self.groups[index],
            table=self.table.take(index),
        )
        return cells.pooled()

    def sampling_variances(
        self, gradient: Array, segments: Segments
    ) -> tuple[Array, Array]:
        """Return each segment's sampling variance from its known rows, and from all.

        Each is the sum of w^2 r g^2 over rows and classes, for weights w, risks r and
        the gradient g. Both use the risks, so that neither hangs on a single outcome.
        """
        variances = self.squares * np.sum(self.risks * gradient**2, axis=0)
        # If no row moves the statistic, as between rules that agree, all count alike.
        is_flat = ~(segments.totals(variances) > 0)
        variances = np.where(is_flat[segments.codes], 1e-100 * self.squares, variances)
        return segments.totals(variances * self.is_known), segments.totals(variances)

    def variance_components(
        self,
        gradient: Array,
        segments: Segments,
        calibration: CalibrationVariance | None,
        uses_risks: Array,
    ) -> tuple[Array, Array]:
        """Return each segment's variance from the outcomes, and its loadings.

        `gradient` says how far a unit of weight in each class and cell moves the
        statistic, and `uses_risks` marks the cells on whose risks it rests. Let a row
        have the weight w and the risks r, and let c = g - sum(r g) be its centred
        gradient. By the delta method:

        - its outcome adds w^2 sum(r c^2) to the variance;
        - an offset in the log risk of one class and bin moves the statistic by the sum
          of w r c over that bin's rows. A loading is that times the offset's standard
          error.

        The loadings' sum of squares is the variance from the calibration. Segments
        share the offsets, so the loadings also give their covariances.
        """
        if calibration is None:
            note(
                VARIANCE, "There is no interval, since the model kept no held-out rows."
            )
            return np.full(segments.count, np.nan), np.zeros((segments.count, 1))
        note(
            VARIANCE,
            "The intervals allow for chance in the outcomes and in the calibration, by "
            "the delta method.",
        )
        centred = gradient - np.sum(self.risks * gradient, axis=0)
        offset_gradient = self.risks * centred * self.variance_ratios
        row_variances = uses_risks * np.sum(offset_gradient * centred, axis=0).clip(0)
        variances = self._sum_variances(
            row_variances, segments, calibration.correlation
        )

        n_bins = calibration.variances.shape[1]
        segment_bins = segments.codes * n_bins + self.bins
        by_class = []
        for of_class in offset_gradient:
            weighted = self.weights * uses_risks * of_class
            sums = np.bincount(segment_bins, weighted, segments.count * n_bins)
            by_class.append(sums.reshape(-1, n_bins))
        loadings = np.hstack(by_class) * np.sqrt(calibration.variances.ravel())
        return variances, loadings

    def _sum_variances(
        self, row_variances: Array, segments: Segments, correlation: float
    ) -> Array:
        """Return the variance of each segment's weighted sum of outcomes.

        A group whose rows have standard deviations s, and the correlation rho, has the
        variance (1 - rho) sum(w^2 s^2) + rho (sum(w s))^2.
        """
        independent = segments.totals(self.squares * row_variances)
        if self.groups is None:
            return independent
        note(
            VARIANCE,
            "The outcomes within a group were given a correlation of "
            f"{correlation:.2g}.",
        )
        first, units = distinct_rows([segments.codes, self.groups])
        by_group = np.bincount(units, self.weights * np.sqrt(row_variances)) ** 2
        fully_correlated = np.bincount(segments.codes[first], by_group, segments.count)
        return independent + correlation * (fully_correlated - independent).clip(0)


def outcome_variance(risks: Array) -> Array:
    """Return the sum of r (1 - r) over the classes, which is the Gini impurity."""
    return np.sum(risks * (1 - risks), axis=0)
