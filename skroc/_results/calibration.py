"""Calibration: how well a model's predicted risks match the outcomes."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, logit, stdtrit

from skroc._persistence.records import stored_as
from skroc._results.decisions import assign_grades
from skroc._results.measure_key import (
    BRIER,
    CALIBRATION_INTERCEPT,
    CALIBRATION_SLOPE,
    OBSERVED_OVER_EXPECTED,
    MeasureKey,
    calibration_key,
)
from skroc._results.section import Estimates, Pilot, StandardErrorSection
from skroc._roc.binomial import binomial_lower_limit, binomial_upper_limit
from skroc._stats.design import (
    Segments,
    Units,
    distinct_rows,
    segment_correlations,
    segment_variances,
)
from skroc._stats.design_effect import DesignEffect, estimate_design_effect
from skroc._stats.intervals import critical_value, paired_test
from skroc._stats.method_notes import ESTIMATE, LIMITS, note
from skroc._stats.recalibration import finite_logits, fit_bend, fit_recalibration
from skroc._stats.result_types import Comparison
from skroc._validation.arrays import Array, Numbers
from skroc._validation.types import Label

CALIBRATION_TITLES = {
    BRIER: "Brier score",
    OBSERVED_OVER_EXPECTED: "Observed / expected",
    CALIBRATION_INTERCEPT: "Calibration intercept",
    CALIBRATION_SLOPE: "Calibration slope",
}
# It is only tested, for an alert, and so has no title.
CALIBRATION_BEND = calibration_key("bend")
_UNDEFINED_WHERE = {
    OBSERVED_OVER_EXPECTED: "the risks are all 0",
    CALIBRATION_INTERCEPT: "the risks are all 0 or 1, or a class has no rows",
    CALIBRATION_SLOPE: (
        "the risks are all alike, or all 0 or 1, or separate the classes, or a class "
        "has no rows"
    ),
}
# So that a risk of 0 or 1 still has a variance, and one outcome can refute it.
_MIN_RISK = 1e-12


class ObservedRate(NamedTuple):
    """The share of positives and the mean risk of some rows, in each segment."""

    observed: Array
    expected: Array
    low: Array  # limits of the observed rate, which hold the expected if it is right
    high: Array


class _Linearization(NamedTuple):
    """An estimate in each segment, and its empirical influence function."""

    value: Array
    influence: Array  # of each row, per unit of weight, on its segment's estimate
    # The variance that a fitted regression implies, which a few rows cannot hide.
    model_variance: Numbers = 0.0


class _Moments(NamedTuple):
    """All that an interval at any level needs, in each segment."""

    value: Array
    sandwich_variance: Array  # behind the reported standard error
    test_variance: Array
    interval_variance: Array
    df: Array
    effective_size: Array


@stored_as("calibration section")
@dataclass
class CalibrationSection(StandardErrorSection):
    """The calibration of one model or more, for outcomes y and predicted risks p.

    All sums and means are weighted.

    - Brier score: mean((y - p)^2) (Brier, 1950).
    - Observed over expected: sum(y) / sum(p).
    - Slope: b in logit P(y = 1) = a + b logit(p). Intercept: a at b = 1 (Cox, 1958).
    - Bend: the coefficient of a squared term in that regression; see `fit_bend`.
    - A grade's mean risk: mean(p) over the grade's rows.

    Each has the sandwich variance, from the rows' influences on it.
    """

    is_positive: Array
    risks: list[Array]
    units: Units
    is_reweighted: bool
    segments: Segments | None
    level: float
    grades: dict[Label, float] = field(default_factory=dict)  # each one's highest risk

    def __post_init__(self) -> None:
        self.n_models = len(self.risks)
        self.has_segments = self.segments is not None
        self.titles = dict(CALIBRATION_TITLES)
        self._grade_indices: dict[MeasureKey, int] = {}
        for index, grade in enumerate(self.grades):
            mean_risk = calibration_key("expected", grade)
            self.titles[mean_risk] = f"  mean risk in grade {grade}"
            self._grade_indices[mean_risk] = index

    def width(self, measure: MeasureKey) -> float:
        """Return the length of a measure's range."""
        return 1.0 if measure == BRIER or self._is_mean_risk(measure) else np.inf

    def is_share(self, measure: MeasureKey) -> bool:
        """Tell whether a measure is a grade's mean risk, which reads as a share."""
        return self._is_mean_risk(measure)

    def is_ratio(self, measure: MeasureKey) -> bool:
        """Tell whether a measure is a ratio, for which 1 means no difference."""
        return measure == OBSERVED_OVER_EXPECTED

    def why_undefined(self, measure: MeasureKey) -> str | None:
        """Say when an estimate is NaN."""
        return _UNDEFINED_WHERE.get(measure)

    def segments_are_linked(self) -> bool:
        """Tell whether the segments share groups, or stretches of time."""
        if self.segments is None:
            return False
        return self.segments.are_correlated(self.units.ids, self.units.is_ordered)

    def errors(
        self, measure: MeasureKey, model: int, segments: Array | None
    ) -> Estimates:
        """Return a model's estimates in some segments, or on all rows."""
        _note_method(measure)
        estimates = self.estimates_at_level(
            measure, model, segments is not None, self.level
        )
        if segments is None:
            return estimates
        return Estimates._make(values[segments] for values in estimates)

    def estimates_at_level(
        self, measure: MeasureKey, model: int, by_segment: bool, level: float
    ) -> Estimates:
        """Return a model's estimates, with the delta method's limits at any level.

        They are g^-1(g(x) +/- t(df) * g'(x) * sqrt(V)), where V is the
        `interval_variance` of `_moments`. g is the logit for the Brier score, the log
        for observed over expected, and else the identity.
        """
        key = measure, model, by_segment
        moments = self._cached(key, partial(self._moments, *key))
        value = moments.value

        # No spread, as without any positive, is no certainty: the limits are unknown.
        has_spread = moments.test_variance > 0
        is_known = np.isfinite(value) & (has_spread | self._is_mean_risk(measure))

        def root(variance: Array) -> Array:
            return np.sqrt(np.where(is_known, variance, np.nan))

        margin = stdtrit(moments.df, (1 + level) / 2) * root(moments.interval_variance)
        offsets = np.outer([-1, 1], margin)
        if measure == BRIER:
            low, high = expit(logit(value) + offsets / (value * (1 - value)))
        elif measure == OBSERVED_OVER_EXPECTED:
            # Where the outcomes are all alike, only the risks can give a margin.
            rate = self.rate(model, by_segment, None, level)
            exact = np.array([rate.low, rate.high]) / rate.expected
            has_one_class = np.isin(rate.observed, [0, 1]) & np.isfinite(value)
            low, high = np.where(has_one_class, exact, value * np.exp(offsets / value))
        elif self._is_mean_risk(measure):
            low, high = np.clip(value + offsets, 0, 1)
        else:
            low, high = value + offsets

        return Estimates(
            value=value,
            low=low,
            high=high,
            std_error=root(moments.sandwich_variance),
            size=moments.effective_size,
            optimism=np.zeros(len(value)),
            df=moments.df,
            test_std_error=root(moments.test_variance),
        )

    def rate(
        self, model: int, by_segment: bool, grade: int | None, level: float
    ) -> ObservedRate:
        """Compare the share of positives with the mean risk, in one grade or in all.

        The limits are Clopper and Pearson's (1934), at p (1 - p) / V * (z / t)^2
        effective trials, after Korn and Graubard (1998). Here p is the mean risk, and V
        the variance that the risks imply, which weights and groups may raise. Unlike
        the delta method, that holds with few positives.
        """
        key = model, by_segment, grade
        compute = partial(self._rate_moments, *key)
        observed, expected, variance, df = self._cached(key, compute)

        t_over_z = stdtrit(df, (1 + level) / 2) / critical_value(level)
        n_trials = expected * (1 - expected) / variance / t_over_z**2
        n_successes = n_trials * observed
        tail = (1 - level) / 2
        low = binomial_lower_limit(n_successes, n_trials, tail)
        high = binomial_upper_limit(n_successes, n_trials, tail)
        return ObservedRate(observed, expected, low, high)

    def pair(
        self, measure: MeasureKey, first: int, second: int, segment: int | None
    ) -> tuple[Comparison, float, float]:
        """Test two models on the same rows, by the difference of their influences."""
        by_segment = segment is not None
        a = self._linearize(measure, first, by_segment)
        b = self._linearize(measure, second, by_segment)
        sandwich, independent, design_effect = self._variances(
            a.influence - b.influence, by_segment
        )

        index = segment or 0
        difference = a.value[index] - b.value[index]
        std_error = np.sqrt(design_effect.effect * independent)[index]
        df = design_effect.df[index]
        width = self.width(measure)
        test = paired_test(difference, std_error, self.level, width, 0.0, df)
        return test, sandwich[index], df

    def correlations(self, measure: MeasureKey, model: int) -> sparse.csr_array | None:
        """Return the correlations between the segments, if they share groups."""
        units, segments = self._design(by_segment=True)
        influence = self._linearize(measure, model, by_segment=True).influence
        return segment_correlations(units, influence, segments)

    def pilot_error(self, measure: MeasureKey, models: list[int]) -> Pilot | None:
        """Separate the design effect from the error of a model, or of a difference."""
        if not self.units.are_dependent:
            return None
        first, *others = (
            self._linearize(measure, model, by_segment=False).influence
            for model in models
        )
        _, independent, design_effect = self._variances(
            first - sum(others), by_segment=False
        )
        return Pilot(float(np.sqrt(independent[0])), design_effect)

    def _is_mean_risk(self, measure: MeasureKey) -> bool:
        return measure in self._grade_indices

    def _design(self, by_segment: bool) -> tuple[Units, Segments]:
        """Return the independent units, and the segments or else one of all rows."""
        if not by_segment or self.segments is None:
            return self.units, Segments.single(len(self.is_positive))
        units = self.units.ungrouped() if self.segments.are_groups else self.units
        return units, self.segments

    def _in_grade(self, model: int, grade: int | None) -> Numbers:
        """Return a mask of a grade's rows, or 1 for all rows."""
        if grade is None:
            return 1.0
        compute = partial(assign_grades, self.risks[model], self.grades)
        return self._cached(("grades", model), compute) == grade

    def _linearize(
        self, measure: MeasureKey, model: int, by_segment: bool
    ) -> _Linearization:
        y = self.is_positive
        risks = self.risks[model].astype(float)
        _, segments = self._design(by_segment)

        if measure == BRIER:
            return self._ratio_of_totals((y - risks) ** 2, 1.0, segments)
        if measure == OBSERVED_OVER_EXPECTED:
            return self._ratio_of_totals(y, risks, segments)
        if self._is_mean_risk(measure):
            in_grade = self._in_grade(model, self._grade_indices[measure])
            return self._ratio_of_totals(risks * in_grade, in_grade, segments)

        logits = finite_logits(risks)
        weights = self.units.weights
        coefficients, leverages, fitted = fit_recalibration(
            y, logits, weights, segments, fit_slope=measure != CALIBRATION_INTERCEPT
        )
        if measure == CALIBRATION_BEND:
            has_slope = np.isfinite(coefficients)
            coefficients, leverages = fit_bend(y, logits, fitted, weights, segments)
            coefficients[~has_slope] = np.nan
        model_variance = self._model_variance(leverages, fitted, segments)
        return _Linearization(coefficients, leverages * (y - fitted), model_variance)

    def _ratio_of_totals(
        self, numerator: Array, denominator: Numbers, segments: Segments
    ) -> _Linearization:
        """Return R = sum(w a) / sum(w b), with the influences (a - R b) / sum(w b)."""
        weights = self.units.weights
        totals = segments.totals(weights * denominator)
        ratios = segments.totals(weights * numerator) / totals
        residuals = numerator - ratios[segments.codes] * denominator
        return _Linearization(ratios, residuals / totals[segments.codes])

    def _model_variance(
        self, leverages: Numbers, risks: Array, segments: Segments
    ) -> Array:
        """Return the variance of sum(w h (y - p)), if each y has the probability p.

        It is sum(w h^2 p (1 - p) ((1 - p) w_1 + p w_0)), where w_0 and w_1 are the
        size-biased weights of the classes.
        """
        w_0, w_1 = self._size_biased_weights
        variances = risks * (1 - risks) * (w_1 + risks * (w_0 - w_1))
        return segments.totals(self.units.weights * variances * leverages**2)

    @cached_property
    def _size_biased_weights(self) -> tuple[float, float]:
        """sum(w^2) / sum(w) among the negatives and the positives; 1 for counts."""
        units = self.units if self.units.ids is None else self.units.ungrouped()
        by_class = [
            units.variance(in_class) / (units.weights @ in_class)
            for in_class in (~self.is_positive, self.is_positive)
            if in_class.any()
        ]
        return by_class[0], by_class[-1]  # a class without rows takes the other's

    def _variances(
        self, influence: Array, by_segment: bool, is_included: Numbers = 1.0
    ) -> tuple[Array, Array, DesignEffect]:
        """Return the sandwich variance, that without groups, and the design effect.

        The design effect is taken from the included rows alone.
        """
        units, segments = self._design(by_segment)
        strata = self.is_positive if self.is_reweighted else None
        sandwich = segment_variances(units, influence, segments, strata)
        if not units.are_dependent:
            return sandwich, sandwich, DesignEffect.none(segments.count)

        independent = segment_variances(units.ungrouped(), influence, segments, strata)
        rows = np.flatnonzero(np.broadcast_to(is_included, len(influence)))
        if not len(rows):
            return sandwich, independent, DesignEffect.none(segments.count)

        if strata is not None:  # each class's total weight is fixed, and adds no error
            influence = _center_by_class(influence, strata, units.weights)
        design_effect = estimate_design_effect(
            units.take(rows),
            influence[rows],
            self.is_positive[rows],
            segments._replace(codes=segments.codes[rows]),
            has_ceiling=True,
        )
        if units.is_ordered:  # which the sandwich over the groups ignores
            sandwich = np.fmax(sandwich, design_effect.effect * independent)
        return sandwich, independent, design_effect

    def _moments(self, measure: MeasureKey, model: int, by_segment: bool) -> _Moments:
        estimate = self._linearize(measure, model, by_segment)
        in_grade = self._in_grade(model, self._grade_indices.get(measure))
        sandwich, independent, design_effect = self._variances(
            estimate.influence, by_segment, in_grade
        )
        units, segments = self._design(by_segment)
        row_counts = units.ungrouped().copies

        df = design_effect.df
        if self._is_mean_risk(measure):
            # A mean of what may be very few rows: Bessel's correction and Student's t.
            grade_df = np.fmax(segments.totals(row_counts * in_grade) - 1, 1)
            variance = independent * (1 + 1 / grade_df)
            df = np.minimum(grade_df, df)
        elif self.is_reweighted and measure != CALIBRATION_BEND:
            # A prevalence fixes the classes' totals, which the regression ignores. They
            # hardly move the bend, whose few extreme rows the sandwich alone can miss.
            variance = independent
        else:
            variance = np.fmax(independent, estimate.model_variance)

        return _Moments(
            value=estimate.value,
            sandwich_variance=sandwich,
            test_variance=design_effect.effect * independent,
            interval_variance=design_effect.effect * variance,
            df=df,
            effective_size=segments.totals(row_counts) / design_effect.effect,
        )

    def _rate_moments(
        self, model: int, by_segment: bool, grade: int | None
    ) -> tuple[Array, Array, Array, Array]:
        """Return the observed and expected rates, and the variance and df of O - E."""
        units, segments = self._design(by_segment)
        in_grade = self._in_grade(model, grade)
        y = self.is_positive
        risks = self.risks[model].astype(float).clip(_MIN_RISK, 1 - _MIN_RISK)
        weights = units.weights * in_grade
        sizes = segments.totals(weights)
        n_observed = segments.totals(weights * y)
        n_expected = segments.totals(weights * risks)

        variance = self._model_variance(in_grade, risks, segments) / sizes**2
        df = np.full(segments.count, np.inf)
        if not units.is_counted:
            excess = self._ratio_of_totals((y - risks) * in_grade, in_grade, segments)
            _, independent, design_effect = self._variances(
                excess.influence, by_segment, in_grade
            )
            variance = design_effect.effect * np.maximum(variance, independent)
            df = design_effect.df
        if units.ids is not None:
            # A rare outcome may come in a few groups, of which the sample has none.
            # So allow for one more group, whose outcomes are all alike.
            squared_size = _squared_group_size(weights, units, segments)
            variance += squared_size * n_expected * (sizes - n_expected) / sizes**4
        return n_observed / sizes, n_expected / sizes, variance, df


def _center_by_class(values: Array, is_positive: Array, weights: Array) -> Array:
    """Subtract from each row the weighted mean of its class."""
    classes = is_positive.astype(np.intp)
    totals = np.bincount(classes, weights * np.nan_to_num(values))
    means = totals / np.bincount(classes, weights)
    return values - means[classes]


def _squared_group_size(weights: Array, units: Units, segments: Segments) -> Array:
    """Return each segment's size-biased m^2, sum(m^4) / sum(m^2), for group sizes m."""
    assert units.ids is not None
    first_rows, groups = distinct_rows([segments.codes, units.ids])
    sizes = np.bincount(groups, weights) / units.copies[units.ids[first_rows]]
    squares = sizes**2
    group_segments = segments._replace(codes=segments.codes[first_rows])
    return group_segments.totals(squares**2) / group_segments.totals(squares)


def _note_method(measure: MeasureKey) -> None:
    note(LIMITS, "The intervals use the sandwich variance.")
    if measure in (CALIBRATION_INTERCEPT, CALIBRATION_SLOPE):
        note(
            ESTIMATE,
            "The estimate is from a logistic recalibration (Cox, 1958).",
            "Cox (1958). Two further applications of a model for binary regression. "
            "Biometrika 45, 562-565.",
        )
