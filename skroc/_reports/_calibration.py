"""How well a model's own probabilities match what happened."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit

from .._inference._limits import paired_test
from .._inference._results import Comparison
from .._inference._shares import linked_limits
from .._inference._units import Units, segment_freedom, segment_variances
from .._inputs._arrays import Array
from .._inputs._storing import storable
from ._section import Estimates, Section, Segments, estimates_from, widened

_RANGES = {
    "brier": (0.0, 1.0),
    "observed_over_expected": (0.0, np.inf),
    "calibration_intercept": (-np.inf, np.inf),
    "calibration_slope": (-np.inf, np.inf),
}
_MOST_STEPS = 60


@storable
@dataclass
class CalibrationRows(Section):
    """The positive class's probabilities, by one model or more."""

    is_positive: Array
    risks: list[Array]
    units: Units
    is_restated: bool
    segments: Segments | None
    level: float

    @property
    def titles(self) -> dict[str, str]:
        """Map each measure to its name in words."""
        words = (
            "Brier score",
            "Observed / expected",
            "Calibration intercept",
            "Calibration slope",
        )
        return dict(zip(_RANGES, words, strict=True))

    @property
    def n_models(self) -> int:
        """How many models there are."""
        return len(self.risks)

    def _segments(self, by_segment: bool) -> Segments:
        return (
            self.segments
            if by_segment and self.segments
            else Segments.single(len(self.is_positive))
        )

    def _influence(
        self, measure: str, model: int, segments: Segments
    ) -> tuple[Array, Array]:
        """Return the figure in each segment, and each row's influence on its own."""
        y = self.is_positive
        risk = self.risks[model].astype(float)
        weights = self.units.weights
        if measure.startswith("calibration"):
            return _logistic_fit(
                y, _logits(risk), weights, segments, measure.endswith("slope")
            )
        above, below = ((y - risk) ** 2, risk**0) if measure == "brier" else (y, risk)
        totals = segments.totals(weights * below)
        value = segments.totals(weights * above) / totals
        return value, (above - value[segments.codes] * below) / totals[segments.codes]

    def _variances(self, influence: Array, segments: Segments) -> Array:
        fixed = self.is_positive if self.is_restated else None
        influence = np.nan_to_num(influence, posinf=0, neginf=0)
        return segment_variances(self.units, influence, *segments, fixed)

    def _estimate(self, measure: str, model: int, by_segment: bool) -> Estimates:
        value, influence = self._influence(
            measure, model, segments := self._segments(by_segment)
        )
        variance = self._variances(influence, segments)
        # No spread, as without any positive, is no certainty: the limits are unknown.
        variance = np.where((variance > 0) & np.isfinite(value), variance, np.nan)

        freedom = segment_freedom(self.units, *segments)

        def margins(z: Any, at: Any) -> Array:
            z, std_error = widened(z, freedom[at]), np.sqrt(variance[at])
            return np.abs(
                linked_limits(value[at], std_error, _RANGES[measure], z) - value[at]
            )

        return estimates_from(
            value, variance, segments.totals(None), margins, self.level
        )

    def _pair(
        self, measure: str, first: int, second: int, segment: int | None
    ) -> tuple[Comparison, float]:
        segments, at = self._segments(segment is not None), segment or 0
        (a, of_a), (b, of_b) = (
            self._influence(measure, m, segments) for m in (first, second)
        )
        variance = self._variances(of_a - of_b, segments)[at]
        return paired_test(a[at] - b[at], np.sqrt(variance), self.level), variance

    def unit_influences(self, measure: str, model: int) -> tuple[Units, Array] | None:
        """Return each row's influence on its own segment, if groups can span two."""
        if self.units.ids is None:
            return None
        return self.units, self._influence(measure, model, self._segments(True))[1]


def _logits(risks: Array) -> Array:
    """Move a risk of exactly 0 or 1 halfway to the nearest one that is not."""
    inner = risks[(risks > 0) & (risks < 1)]
    low, high = inner.min(initial=0.5) / 2, (1 + inner.max(initial=0.5)) / 2
    return logit(risks.clip(max(low, 1e-300), min(high, 1 - 1e-16)))


def _logistic_fit(
    y: Array, logits: Array, weights: Array, segments: Segments, has_slope: bool
) -> tuple[Array, Array]:
    """Fit each segment's slope, or its intercept at a slope of 1, by Newton."""

    def total(values: Any) -> Array:
        return segments.totals(weights * values)

    own = segments.codes
    intercept = np.zeros(segments.count)
    slope = np.full(segments.count, float(not has_slope))
    for _ in range(_MOST_STEPS):
        fitted = expit(intercept[own] + slope[own] * logits)
        residuals, spreads = y - fitted, fitted * (1 - fitted)
        information = total(spreads)
        step = (total(residuals) / information).clip(-2, 2)  # a full one can overshoot
        influence = residuals / information[own]
        if has_slope:
            # About their weighted mean, the logits are uncorrelated with the intercept.
            centre = total(spreads * logits) / information
            centred = logits - centre[own]
            information = total(spreads * centred**2)
            information[information <= 1e-20 * total(1)] = np.nan
            influence = residuals * centred / information[own]
            slope += (turn := total(influence))
            intercept -= turn * centre
        intercept += step
        if not (is_moving := np.abs(step) + np.abs(total(influence)) > 1e-10).any():
            break
    # A fit that never settles has one class, or two that are separated.
    is_settled = ~is_moving & (total(y) > 0) & (total(~y) > 0) & np.isfinite(intercept)
    return np.where(is_settled, slope if has_slope else intercept, np.nan), influence
