"""How well probabilities match what happened."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, logit, stdtrit

from skroc._persistence.records import stored_as
from skroc._results.decisions import grade_of
from skroc._results.measure_key import (
    BRIER,
    CALIBRATION_INTERCEPT,
    CALIBRATION_SLOPE,
    OBSERVED_OVER_EXPECTED,
    MeasureKey,
    calibration_key,
)
from skroc._results.section import Estimates, InfluenceSection, Pilot
from skroc._roc.binomial import binomial_lower_limit, binomial_upper_limit
from skroc._stats.design import (
    Segments,
    Units,
    distinct_rows,
    segment_correlations,
    segment_variances,
)
from skroc._stats.design_effect import DesignEffect, design_effect_of
from skroc._stats.intervals import critical_value, paired_test
from skroc._stats.method_notes import ESTIMATE, LIMITS, note
from skroc._stats.result_types import Comparison
from skroc._validation.arrays import Array, Numbers

CALIBRATION_TITLES = {
    BRIER: "Brier score",
    OBSERVED_OVER_EXPECTED: "Observed / expected",
    CALIBRATION_INTERCEPT: "Calibration intercept",
    CALIBRATION_SLOPE: "Calibration slope",
}
# So that a risk of 0 or 1 still has a variance, and one outcome can refute it.
_SUREST = 1e-12

_MOST_STEPS = 60


class ObservedRate(NamedTuple):
    """Some rows' outcomes against their risks, in each segment."""

    observed: Array
    expected: Array
    low: Array  # limits of the observed rate, which hold the expected if it is right
    high: Array


class _Variances(NamedTuple):
    """Each segment's, for one figure."""

    sandwich: Array
    independent: Array  # were the rows so
    design_effect: DesignEffect


class _Influence(NamedTuple):
    value: Array  # by segment
    of_rows: Array  # on their own segment's
    # The variance that a fitted regression implies, which a few rows cannot hide.
    implied: Numbers = 0.0


@stored_as("calibration section")
@dataclass
class CalibrationSection(InfluenceSection):
    """The positive class's probabilities, by one model or more."""

    is_positive: Array
    risks: list[Array]
    units: Units
    is_reweighted: bool
    segments: Segments | None
    level: float
    grades: dict[Any, float] = field(default_factory=dict)  # with each one's top risk

    def __post_init__(self) -> None:
        self._grades = {
            calibration_key("expected", name): k for k, name in enumerate(self.grades)
        }
        self.titles = CALIBRATION_TITLES | {
            measure: f"  mean risk in grade {name}"
            for measure, name in zip(self._grades, self.grades, strict=True)
        }
        self.n_models, self.has_segments = len(self.risks), self.segments is not None

    def width(self, measure: MeasureKey) -> float:
        """Return the length of a measure's range."""
        return 1.0 if measure == BRIER or measure in self._grades else np.inf

    def is_share(self, measure: MeasureKey) -> bool:
        """Tell whether a measure is a grade's mean risk, which reads as a share."""
        return measure in self._grades

    def is_ratio(self, measure: MeasureKey) -> bool:
        """Tell whether a measure is a ratio, for which 1 means no difference."""
        return measure == OBSERVED_OVER_EXPECTED

    def why_undefined(self, measure: MeasureKey) -> str | None:
        """Say when a figure is NaN."""
        return {
            OBSERVED_OVER_EXPECTED: "the risks are all 0",
            CALIBRATION_INTERCEPT: "the risks are all 0 or 1, or a class has no rows",
            CALIBRATION_SLOPE: "the risks are all alike, or all 0 or 1, or separate "
            "the classes, or a class has no rows",
        }.get(measure)

    def segments_are_linked(self) -> bool:
        """Tell whether the segments' figures share groups, or stretches of time."""
        return self.segments is not None and self.segments.are_linked(
            self.units.ids, self.units.is_ordered
        )

    def _parts(self, by_segment: bool) -> tuple[Units, Segments]:
        if not (by_segment and self.segments):
            return self.units, Segments.single(len(self.is_positive))
        units = self.units.apart() if self.segments.are_groups else self.units
        return units, self.segments

    def _influence(
        self, measure: MeasureKey, model: int, by_segment: bool
    ) -> _Influence:
        y, risk = self.is_positive, self.risks[model].astype(float)
        weights, (_, segments) = self.units.weights, self._parts(by_segment)
        if measure in (CALIBRATION_INTERCEPT, CALIBRATION_SLOPE):
            has_slope = measure == CALIBRATION_SLOPE
            fit = logistic_fit(y, logits_of(risk), weights, segments, has_slope)
            implied = self._implied(fit.leverages, fit.fitted, segments)
            return _Influence(fit.value, fit.leverages * (y - fit.fitted), implied)
        if measure in self._grades:
            is_in = self._is_in(model, self._grades[measure])
            return self._ratio(risk * is_in, is_in, segments)
        if measure == BRIER:
            return self._ratio((y - risk) ** 2, 1.0, segments)
        return self._ratio(y, risk, segments)

    def _is_in(self, model: int, grade: int | None) -> Numbers:
        if grade is None:
            return 1.0
        find = partial(grade_of, self.risks[model], self.grades)
        return self._cached(("grades", model), find) == grade

    def _ratio(self, above: Array, below: Numbers, segments: Segments) -> _Influence:
        weights, own = self.units.weights, segments.codes
        totals = segments.totals(weights * below)
        value = segments.totals(weights * above) / totals
        return _Influence(value, (above - value[own] * below) / totals[own])

    def _implied(self, leverages: Numbers, risks: Array, segments: Segments) -> Array:
        """Return the variance of a total of outcomes, if they follow some risks."""
        low, high = self._cached("typical", self._typical_weights)
        variances = risks * (1 - risks) * (high + risks * (low - high))
        return segments.totals(self.units.weights * variances * leverages**2)

    def _typical_weights(self) -> list[float]:
        """Return each class's size-biased weight: 1 for counts. They may differ."""
        units = self.units if self.units.ids is None else self.units.apart()
        sides = [own for own in (~self.is_positive, self.is_positive) if own.any()]
        return [units.variance(s) / (units.weights @ s) for s in (sides[0], sides[-1])]

    def _variances(
        self, influence: Array, by_segment: bool, among: Numbers = 1.0
    ) -> _Variances:
        """Return the variances of a figure of all rows, or `among` some of them."""
        units, segments = self._parts(by_segment)
        fixed = self.is_positive if self.is_reweighted else None
        sandwich = segment_variances(units, influence, segments, fixed)
        if not units.are_dependent:
            return _Variances(sandwich, sandwich, DesignEffect.none(segments.count))
        independent = segment_variances(units.apart(), influence, segments, fixed)
        rows = np.flatnonzero(np.broadcast_to(among, len(influence)))
        if not len(rows):
            return _Variances(sandwich, independent, DesignEffect.none(segments.count))
        if fixed is not None:  # each class's total weight brings no error
            means = np.bincount(fixed, units.weights * np.nan_to_num(influence))
            influence = (
                influence - (means / np.bincount(fixed, units.weights))[1 * fixed]
            )
        design_effect = design_effect_of(
            units.take(rows),
            influence[rows],
            self.is_positive[rows],
            segments._replace(codes=segments.codes[rows]),
            has_ceiling=True,
        )
        if units.is_ordered:  # of which the groups' sandwich knows nothing
            sandwich = np.fmax(sandwich, design_effect.effect * independent)
        return _Variances(sandwich, independent, design_effect)

    def _summary(
        self, measure: MeasureKey, model: int, by_segment: bool
    ) -> list[Array]:
        """Return the figure; its variance, that for tests and for limits; and more."""
        value, influence, implied = self._influence(measure, model, by_segment)
        is_in = self._is_in(model, self._grades.get(measure))
        sandwich, variance, (df, effect) = self._variances(influence, by_segment, is_in)
        units, segments = self._parts(by_segment)
        n_rows = segments.totals(units.apart().copies * is_in)
        # A prevalence fixes the classes' totals, which the regression does not know.
        wider = variance if self.is_reweighted else np.fmax(variance, implied)
        if measure in self._grades:  # a mean of what may be very few rows
            of_rows = np.fmax(n_rows - 1, 1)
            wider, df = variance * (1 + 1 / of_rows), np.minimum(of_rows, df)
        size = segments.totals(units.apart().copies) / effect
        return [value, sandwich, effect * variance, effect * wider, df, size]

    def of_independent_rows(
        self, measure: MeasureKey, models: list[int]
    ) -> Pilot | None:
        """Return the error without the groups, and what they do to it."""
        if not self.units.are_dependent:
            return None
        first, *second = (
            self._influence(measure, own, False).of_rows for own in models
        )
        found = self._variances(first - sum(second), False)
        return Pilot(float(np.sqrt(found.independent[0])), found.design_effect)

    def errors(
        self, measure: MeasureKey, model: int, segments: Array | None
    ) -> Estimates:
        """Return a model's figure in some segments, or on all rows."""
        _note_method(measure)
        found = self.errors_at(measure, model, segments is not None, self.level)
        return found if segments is None else Estimates(*np.array(found)[:, segments])

    def errors_at(
        self, measure: MeasureKey, model: int, by_segment: bool, level: float
    ) -> Estimates:
        """Return a model's figure, with the delta method's limits at any level."""
        key = measure, model, by_segment
        value, *variances, df, size = self._cached(key, partial(self._summary, *key))
        # No spread, as without any positive, is no certainty: the limits are unknown.
        is_known = np.isfinite(value) & ((variances[1] > 0) | (measure in self._grades))
        std_error, test_error, margin = np.sqrt(np.where(is_known, variances, np.nan))
        reach = np.outer([-1, 1], stdtrit(df, (1 + level) / 2) * margin)
        low, high = value + reach
        if measure == BRIER:
            low, high = expit(logit(value) + reach / (value * (1 - value)))
        elif measure == OBSERVED_OVER_EXPECTED:
            # Where the outcomes are all alike, only the risks can give a margin.
            rate = self.rate(model, by_segment, None, level)
            exact = np.array([rate.low, rate.high]) / rate.expected
            is_alike = np.isin(rate.observed, [0, 1]) & np.isfinite(value)
            low, high = np.where(is_alike, exact, value * np.exp(reach / value))
        elif measure in self._grades:
            low, high = np.clip([low, high], 0, 1)
        optimism = np.zeros(len(df))
        return Estimates(value, low, high, std_error, size, optimism, df, test_error)

    def rate(
        self, model: int, by_segment: bool, grade: int | None, level: float
    ) -> ObservedRate:
        """Set the share of positives against the mean risk, in one grade or in all.

        The limits are Clopper and Pearson's, for as many trials as give the variance
        that the risks imply. Unlike the delta method, that holds with few positives.
        """
        key = model, by_segment, grade
        observed, expected, variance, df = self._cached(key, partial(self._rate, *key))
        design_effect = stdtrit(df, (1 + level) / 2) / critical_value(level)
        trials = expected * (1 - expected) / variance / design_effect**2
        hits, tail = trials * observed, (1 - level) / 2
        low = binomial_lower_limit(hits, trials, tail)
        high = binomial_upper_limit(hits, trials, tail)
        return ObservedRate(observed, expected, low, high)

    def _rate(self, model: int, by_segment: bool, grade: int | None) -> list[Array]:
        (units, segments), is_in = self._parts(by_segment), self._is_in(model, grade)
        y, risks = self.is_positive, self.risks[model].astype(float)
        risks, weights = risks.clip(_SUREST, 1 - _SUREST), units.weights * is_in
        sizes, hits, expected = (
            segments.totals(weights * own) for own in (1, y, risks)
        )
        variance = self._implied(is_in, risks, segments) / sizes**2
        df = np.full(segments.count, np.inf)
        if not units.is_counted:
            gaps = self._ratio((y - risks) * is_in, is_in, segments).of_rows
            _, independent, (df, effect) = self._variances(gaps, by_segment, is_in)
            variance = effect * np.maximum(variance, independent)
        if units.ids is not None:
            # A rare outcome may come in a few groups, of which the sample has none.
            # So one more group, of the size-biased size, counts as all alike.
            first, groups = distinct_rows([segments.codes, units.ids])
            owners = segments._replace(codes=segments.codes[first])
            squares = (
                np.bincount(groups, weights) / units.copies[units.ids[first]]
            ) ** 2
            typical = owners.totals(squares**2) / owners.totals(squares)
            variance += typical * expected * (sizes - expected) / sizes**4
        return [hits / sizes, expected / sizes, variance, df]

    def pair(
        self, measure: MeasureKey, first: int, second: int, segment: int | None
    ) -> tuple[Comparison, float, float]:
        """Test two models on the same rows."""
        by_segment, at = segment is not None, segment or 0
        a, b = (self._influence(measure, own, by_segment) for own in (first, second))
        sandwich, independent, (df, effect) = self._variances(
            a.of_rows - b.of_rows, by_segment
        )
        gap, width = a.value[at] - b.value[at], self.width(measure)
        std_error = np.sqrt(effect * independent)[at]
        test = paired_test(gap, std_error, self.level, width, 0.0, df[at])
        return test, sandwich[at], df[at]

    def correlations(self, measure: MeasureKey, model: int) -> sparse.csr_array | None:
        """Return the correlations between the segments, if they share groups."""
        units, segments = self._parts(True)
        influence = self._influence(measure, model, True).of_rows
        return segment_correlations(units, influence, segments)


def _note_method(measure: MeasureKey) -> None:
    note(
        LIMITS,
        "The limits are from the sandwich variance.",
    )
    if measure == BRIER:
        note(LIMITS, "They are made on the logit scale.")
    elif measure == OBSERVED_OVER_EXPECTED:
        note(
            LIMITS,
            "They are made on the log scale or, where all outcomes are alike, from "
            "Clopper and Pearson's.",
        )
    elif measure.family == "expected":
        note(LIMITS, "They take Student's t on the grade's rows.")
    else:
        note(
            ESTIMATE,
            "The outcome has a logistic regression on the logit of the model's own "
            "probability, with the slope held at 1 for the intercept. A probability of "
            "0 or 1 is moved halfway to the nearest other; if there is none, the "
            "figure is undefined.",
            "Cox (1958). Two further applications of a model for binary regression. "
            "Biometrika 45, 562-565.",
        )
        note(LIMITS, "They take the regression's own variance, where that is larger.")


class RecalibrationFit(NamedTuple):
    """A coefficient by segment. A row's influence on it is leverage times residual."""

    value: Array
    leverages: Array
    fitted: Array


def logits_of(risks: Array) -> Array:
    """Move a risk of exactly 0 or 1 halfway to the nearest one that is not."""
    inner = risks[(risks > 0) & (risks < 1)]
    if not len(inner):
        return np.full(len(risks), np.nan)
    low, high = inner.min(initial=0.5) / 2, (1 + inner.max(initial=0.5)) / 2
    return logit(risks.clip(max(low, 1e-300), min(high, 1 - 1e-16)))


def logistic_fit(
    y: Array, logits: Array, weights: Array, segments: Segments, has_slope: bool
) -> RecalibrationFit:
    """Fit each segment's slope, or its intercept at a slope of 1, by Newton."""

    def total(values: Numbers) -> Array:
        return segments.totals(weights * values)

    def by_row(values: Array) -> Array:
        return values[segments.codes] if segments.count > 1 else values

    intercept = np.zeros(segments.count)
    slope = np.full(segments.count, float(not has_slope))
    if has_slope:  # from the best flat line, a full step seldom overshoots
        intercept = logit(total(y) / total(1))
    for _ in range(_MOST_STEPS):
        fitted = expit(by_row(intercept) + by_row(slope) * logits)
        residuals, spreads = y - fitted, fitted * (1 - fitted)
        information, turn = total(spreads), np.zeros(segments.count)
        step = (total(residuals) / information).clip(-2, 2)  # a full one can overshoot
        leverages = by_row(1 / information)
        if has_slope:
            # About their weighted mean, the logits are uncorrelated with the intercept.
            centre = total(spreads * logits) / information
            centred = logits - by_row(centre)
            variance = total(spreads * centred**2) / information
            variance[variance <= 1e-20] = np.nan
            leverages = centred / by_row(variance * information)
            turn = total(residuals * leverages)
            turn /= np.fmax(np.abs(turn) * np.sqrt(variance) / 2, 1)  # likewise
            slope += turn
            intercept -= turn * centre
        intercept += step
        if not (is_moving := np.abs(step) + np.abs(turn) > 1e-10).any():
            break
    # A fit that never settles has one class, or two that are separated.
    is_settled = ~is_moving & (total(y) > 0) & (total(~y) > 0) & np.isfinite(intercept)
    value = np.where(is_settled, slope if has_slope else intercept, np.nan)
    return RecalibrationFit(value, leverages, fitted)
