"""How well a model's own probabilities match what happened."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit, logit, stdtrit

from .._inference._design import Segments
from .._inference._limits import paired_test
from .._inference._notes import ESTIMATE, LIMITS, note
from .._inference._results import Comparison
from .._inference._sandwich import segment_correlations, segment_df, segment_variances
from .._inference._units import Numbers, Units
from .._inputs._arrays import Array
from .._inputs._storing import storable
from ._influence import Errors, InfluenceSection

_TITLES = {
    "brier": "Brier score",
    "observed_over_expected": "Observed / expected",
    "calibration_intercept": "Calibration intercept",
    "calibration_slope": "Calibration slope",
}
_MOST_STEPS = 60


@storable
@dataclass
class Calibration(InfluenceSection):
    """The positive class's probabilities, by one model or more."""

    is_positive: Array
    risks: list[Array]
    units: Units
    is_restated: bool
    segments: Segments | None
    level: float

    def __post_init__(self) -> None:
        self.titles, self.n_models = _TITLES, len(self.risks)
        self.has_segments = self.segments is not None

    def width(self, measure: str) -> float:
        """Return the length of a measure's range."""
        return 1.0 if measure == "brier" else np.inf

    def _parts(self, by_segment: bool) -> tuple[Units, Segments]:
        if not (by_segment and self.segments):
            return self.units, Segments.single(len(self.is_positive))
        units = self.units.apart() if self.segments.are_groups else self.units
        return units, self.segments

    def _influence(
        self, measure: str, model: int, by_segment: bool
    ) -> tuple[Array, Array]:
        """Return the figure in each segment, and each row's influence on its own."""
        y, risk = self.is_positive, self.risks[model].astype(float)
        weights, (_, segments) = self.units.weights, self._parts(by_segment)
        if measure.startswith("calibration"):
            note(
                ESTIMATE,
                "The outcome has a logistic regression on the logit of the model's own "
                "probability, with the slope held at 1 for the intercept. A "
                "probability of 0 or 1 is moved halfway to the nearest other; if there "
                "is none, the figure is undefined.",
                "Cox (1958). Two further applications of a model for binary "
                "regression. Biometrika 45, 562-565.",
            )
            has_slope = measure.endswith("slope")
            return _logistic_fit(y, _logits(risk), weights, segments, has_slope)
        above, below = ((y - risk) ** 2, 1.0) if measure == "brier" else (y, risk)
        totals = segments.totals(weights * below)
        value = segments.totals(weights * above) / totals
        return value, (above - value[segments.codes] * below) / totals[segments.codes]

    def _variances(self, influence: Array, by_segment: bool) -> tuple[Array, Array]:
        """Return each segment's variance, and its degrees of freedom."""
        units, segments = self._parts(by_segment)
        fixed = self.is_positive if self.is_restated else None
        variances = segment_variances(units, influence, segments, fixed)
        return variances, segment_df(units, segments)

    def errors(self, measure: str, model: int, segments: Array | None) -> Errors:
        """Return a model's figure, with the delta method's limits."""
        note(
            LIMITS,
            "The limits are from the sandwich variance: on the logit scale for the "
            "Brier score, on the log scale for observed over expected, and with "
            "Student's t on the groups if there are any.",
        )
        by_segment = segments is not None
        value, influence = self._influence(measure, model, by_segment)
        variance, df = self._variances(influence, by_segment)
        # No spread, as without any positive, is no certainty: the limits are unknown.
        std_error = np.sqrt(
            np.where(np.isfinite(value) & (variance > 0), variance, np.nan)
        )
        reach = np.outer([-1, 1], stdtrit(df, (1 + self.level) / 2) * std_error)
        low, high = value + reach
        if measure == "brier":
            low, high = expit(logit(value) + reach / (value * (1 - value)))
        elif measure == "observed_over_expected":
            low, high = value * np.exp(reach / value)
        units, parts = self._parts(by_segment)
        size = parts.totals(units.copies) if units.ids is None else df + 1
        found = np.array([value, low, high, std_error, size, np.zeros(len(df)), df])
        return Errors(*(found if segments is None else found[:, segments]))

    def pair(
        self, measure: str, first: int, second: int, segment: int | None
    ) -> tuple[Comparison, float, float]:
        """Test two models on the same rows."""
        by_segment, at = segment is not None, segment or 0
        a, of_a = self._influence(measure, first, by_segment)
        b, of_b = self._influence(measure, second, by_segment)
        variance, df = (x[at] for x in self._variances(of_a - of_b, by_segment))
        gap, width = a[at] - b[at], self.width(measure)
        test = paired_test(gap, np.sqrt(variance), self.level, width, 0.0, df)
        return test, variance, df

    def correlations(self, measure: str, model: int) -> sparse.csr_array | None:
        """Return the correlations between the segments, if they share groups."""
        units, segments = self._parts(True)
        influence = self._influence(measure, model, True)[1]
        return segment_correlations(units, influence, segments)


def _logits(risks: Array) -> Array:
    """Move a risk of exactly 0 or 1 halfway to the nearest one that is not."""
    inner = risks[(risks > 0) & (risks < 1)]
    if not len(inner):
        return np.full(len(risks), np.nan)
    low, high = inner.min(initial=0.5) / 2, (1 + inner.max(initial=0.5)) / 2
    return logit(risks.clip(max(low, 1e-300), min(high, 1 - 1e-16)))


def _logistic_fit(
    y: Array, logits: Array, weights: Array, segments: Segments, has_slope: bool
) -> tuple[Array, Array]:
    """Fit each segment's slope, or its intercept at a slope of 1, by Newton."""

    def total(values: Numbers) -> Array:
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
