"""Rows whose outcomes are taken from their risks, and how far off that may be."""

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
    """Kinds of rows, each within one segment, bin of scores and action by each rule."""

    segments: Array
    bins: Array
    actions: Array  # rule by kind
    groups: Array | None
    table: CostTable
    is_known: Array
    weights: Array
    squares: Array  # what the variance of one row's outcome is multiplied by
    outcomes: Array  # class by kind: the weight that is known or expected to be of it
    risks: Array  # class by kind
    # The rows' mean variance, over that at their mean risk. It is 1 for a single row.
    spreads: Array

    @classmethod
    def of(
        cls,
        design: Design,
        weights: Array,
        predictions: Predictions,
        risks: Array,
        bins: Array,
    ) -> "Forecast":
        """Make each row a kind of its own. `risks` is by class and row."""
        codes = predictions.labels.codes
        is_known = codes >= 0
        shares = risks
        if is_known.any():
            classes = np.arange(len(shares))[:, None]
            shares = np.where(is_known, codes == classes, shares)
        return cls(
            (design.segments or Segments.single(len(weights))).codes,
            bins,
            np.array(predictions.actions, dtype=np.int32),
            design.groups,
            predictions.costs,
            is_known,
            weights,
            weights**2 / design.counts,
            weights * shares,
            risks,
            np.ones(len(weights)),
        )

    def pooled(self) -> "Forecast":
        """Forget the amounts, and join the kinds that are then alike."""
        columns = [self.segments, self.bins, *self.actions, self.is_known]
        first, kinds = distinct_rows(
            columns if self.groups is None else [*columns, self.groups]
        )
        weights = np.bincount(kinds, self.weights)
        risks = np.array([np.bincount(kinds, self.weights * r) for r in self.risks])
        risks = risks / weights
        within = np.bincount(kinds, self.weights * self.spreads * _gini(self.risks))
        return Forecast(
            self.segments[first],
            self.bins[first],
            self.actions[:, first],
            None if self.groups is None else self.groups[first],
            self.table._replace(varying={}),
            self.is_known[first],
            weights,
            np.bincount(kinds, self.squares),
            np.array([np.bincount(kinds, own) for own in self.outcomes]),
            risks,
            np.clip(within / np.maximum(weights * _gini(risks), 1e-300), 0, 1),
        )

    def of_class(self, code: int, segments: Segments) -> Cells:
        """Return the kinds, with their weight in one class as their count."""
        ones = np.ones(len(self.weights))
        codes = np.full(len(ones), code)
        counts = self.outcomes[code]
        return Cells(
            segments.codes, codes, self.actions, counts, ones, None, self.table
        )

    def expected_table(self) -> Cells:
        """Return rows that have, between them, just the known and expected outcomes."""
        codes, kinds = np.nonzero(self.outcomes)
        weights = self.squares / self.weights  # 1, unless they are sampling weights
        return Cells(
            self.segments[kinds],
            codes,
            self.actions[:, kinds],
            self.outcomes[codes, kinds] / weights[kinds],
            weights[kinds] / weights.max(),
            None if self.groups is None else self.groups[kinds],
            self.table.take(kinds),
        ).pooled()

    def known_parts(self, slopes: Array, segments: Segments) -> Array:
        """Return each segment's sampling variance from its known rows, and from all.

        Both go by the risks, so that neither hangs on the outcome of a single row.
        """
        variances = self.squares * np.sum(self.risks * slopes**2, axis=0)
        # Where no row moves the figure, as between rules that agree, all count alike.
        is_flat = ~(segments.totals(variances) > 0)[segments.codes]
        variances = np.where(is_flat, 1e-100 * self.squares, variances)
        return np.array(
            [segments.totals(variances * own) for own in (self.is_known, 1)]
        )

    def errors(
        self,
        slopes: Array,
        segments: Segments,
        error: CalibrationVariance | None,
        risked: Array,
    ) -> tuple[Array, Array]:
        """Return each segment's variance from chance, and its loadings on the risks.

        `slopes` says how far a unit of weight of each class and kind moves the figure.
        `risked` marks the kinds whose risks it rests on. The loadings' sum of squares
        is the variance from the calibration, and segments share it through them.
        """
        if error is None:
            note(
                VARIANCE, "There are no limits, since the model kept no held-out rows."
            )
            return np.full(segments.count, np.nan), np.zeros((segments.count, 1))
        note(
            VARIANCE,
            "The variance has two parts, both by the delta method. One is that of each "
            "row's outcome, given its risk. The other is the calibration's: the "
            "held-out rows are cut at their deciles and at the rule's thresholds, and "
            "each bin's log odds are off by the binomial error of its rows.",
        )
        centred = slopes - np.sum(self.risks * slopes, axis=0)
        moves = self.risks * centred * self.spreads
        variances = risked * np.sum(moves * centred, axis=0).clip(0)
        chance = segments.totals(self.squares * variances)
        if self.groups is not None:
            note(
                VARIANCE,
                "Outcomes within a group have the correlation of the held-out rows' "
                f"residuals, or 1 if those had no groups: {error.correlation:.2g}.",
            )
            first, units = distinct_rows([segments.codes, self.groups])
            alike = np.bincount(units, self.weights * np.sqrt(variances)) ** 2
            alike = np.bincount(segments.codes[first], alike, segments.count)
            chance += error.correlation * (alike - chance).clip(0)
        n_bins = error.variances.shape[1]
        cells, size = segments.codes * n_bins + self.bins, segments.count * n_bins
        loadings = [
            np.bincount(cells, self.weights * risked * own, size).reshape(-1, n_bins)
            for own in moves
        ]
        return chance, np.hstack(loadings) * np.sqrt(error.variances.ravel())

    def split(self, n_segments: int | None) -> Segments:
        """Return the kinds' segments, or with None one for them all."""
        if n_segments is None:
            return Segments.single(len(self.weights))
        return Segments(self.segments, n_segments)


def _gini(risks: Array) -> Array:
    """Return the variance of an outcome, summed over the classes."""
    return np.sum(risks * (1 - risks), axis=0)
