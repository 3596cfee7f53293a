"""The estimates that outcomes are expected to show, where some or all are missing."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from skroc._persistence.records import stored_as
from skroc._results.decisions import DecisionSection
from skroc._results.measure_key import MeasureKey
from skroc._results.section import Estimates, PairedTests, StandardErrorSection
from skroc._stats.count_tables import TableStatistic, cost_range
from skroc._stats.design import Segments
from skroc._stats.forecast import CalibrationVariance, Forecast
from skroc._stats.intervals import critical_value, paired_test
from skroc._stats.method_notes import ESTIMATE, VARIANCE, note
from skroc._stats.result_types import Comparison
from skroc._stats.score_solver import value_and_gradient
from skroc._validation.arrays import Array

# Their titles start with a name or an abbreviation, which keeps its capital.
_CAPITALIZED_FAMILIES = frozenset(
    {"f1", "kappa", "lr_negative", "lr_positive", "mcc", "npv", "youden"}
)


@stored_as("expected section")
@dataclass
class ExpectedSection(StandardErrorSection):
    """Those measures of decisions that depend on the outcomes.

    Each margin of an interval is

        sqrt(z^2 * V + s * M^2).

    V is the variance from the rows without outcomes (`Forecast.variance_components`).
    M is the margin of the score interval on the expected table, and s is the share of
    its variance that comes from the rows with outcomes. So the limits become the plain
    report's as the last outcome arrives.
    """

    decisions: DecisionSection  # of the same rows, with their expected counts
    cells: Forecast  # pooled into cells, without amounts
    priced: Forecast  # the same, or single rows if their costs vary
    calibration_variance: CalibrationVariance | None

    def __post_init__(self) -> None:
        decisions = self.decisions
        self.level = decisions.level
        self.n_models = decisions.n_models
        self.has_segments = decisions.has_segments
        self.titles = {
            measure: _expected_title(measure, title)
            for measure, title in decisions.titles.items()
            if decisions.statistic(measure, by_segment=False).depends_on_outcomes
        }

    def width(self, measure: MeasureKey) -> float:
        """Return the length of a measure's range."""
        statistic = self._statistic(measure, by_segment=False)
        return float(np.ptp(statistic.bounds(np.zeros(1, dtype=np.intp))))

    def is_share(self, measure: MeasureKey) -> bool:
        """Tell whether a measure is a share of some rows."""
        return self.decisions.is_share(measure)

    def is_ratio(self, measure: MeasureKey) -> bool:
        """Tell whether a measure is a ratio, for which 1 means no difference."""
        return self.decisions.is_ratio(measure)

    def why_undefined(self, measure: MeasureKey) -> str | None:
        """Say when an estimate is NaN."""
        return self.decisions.why_undefined(measure)

    def errors(
        self, measure: MeasureKey, model: int, segments: Array | None
    ) -> Estimates:
        """Return a rule's estimate, with limits for what the outcomes will show."""
        by_segment = segments is not None
        index = np.zeros(1, dtype=np.intp) if segments is None else segments
        statistic = self._statistic(measure, by_segment)
        forecast = self._forecast_for(statistic)
        split = self._split(forecast, by_segment)
        values, gradient = _linearize(statistic, forecast, split, model)

        variance = self._forecast_variances(forecast, gradient, split)[index]
        below = above = critical_value(self.level) * np.sqrt(variance)
        if self._has_outcomes:
            labelled = self._labelled_section(statistic)
            if labelled.level != self.level:  # an alert asks a copy at a stricter level
                labelled = replace(labelled, level=self.level)
            table = labelled.estimates(measure, np.array([model]), segments)
            estimate, low, high, std_error, _ = table[:, 0]
            known, total = forecast.sampling_variances(gradient, split)
            share = known[index] / total[index]
            below = np.sqrt(_add_share(below**2, share, (estimate - low) ** 2))
            above = np.sqrt(_add_share(above**2, share, (high - estimate) ** 2))
            variance = _add_share(variance, share, std_error**2)

        bounds = statistic.bounds(index)
        value = values[index].clip(*bounds)
        low, high = np.clip([value - below, value + above], *bounds)
        std_error = np.sqrt(variance)
        sizes = self._split(self.cells, by_segment).totals(self.cells.weights)
        return Estimates(
            value=value,
            low=low,
            high=high,
            std_error=std_error,
            size=sizes[index],
            optimism=np.zeros(len(index)),
            df=np.full(len(index), np.inf),
            test_std_error=std_error,
        )

    def pair(
        self, measure: MeasureKey, first: int, second: int, segment: int | None
    ) -> tuple[Comparison, float, float]:
        """Test two rules on the same rows, with the same risks."""
        by_segment = segment is not None
        index = [segment or 0]
        statistic = self._statistic(measure, by_segment)
        forecast = self._forecast_for(statistic)
        split = self._split(forecast, by_segment)
        first_values, first_gradient = _linearize(statistic, forecast, split, first)
        second_values, second_gradient = _linearize(statistic, forecast, split, second)

        gradient = first_gradient - second_gradient
        differences = (first_values - second_values)[index]
        variances = self._forecast_variances(forecast, gradient, split)[index]
        tests = self._wald_tests(measure, differences, variances)
        if self._has_outcomes:
            score_tests = self._labelled_section(statistic).compare_models(
                measure, np.array([first]), np.array([second]), segment
            )
            known, total = forecast.sampling_variances(gradient, split)
            share = known[index] / total[index]
            tests = self._add_sampling_error(measure, tests, score_tests, share)
        return Comparison(*tests.table[:, 0].tolist()), tests.variances[0], np.inf

    def compare_segments(
        self, measure: MeasureKey, model: int, first: Array, second: Array
    ) -> PairedTests:
        """Test pairs of segments, which share the calibration's error."""
        statistic = self._statistic(measure, by_segment=True)
        forecast = self._forecast_for(statistic)
        split = self._split(forecast, by_segment=True)
        values, gradient = _linearize(statistic, forecast, split, model)

        from_outcomes, loadings = forecast.variance_components(
            gradient, split, self.calibration_variance, ~forecast.is_known
        )
        variances = from_outcomes[first] + from_outcomes[second]
        variances += sum((column[first] - column[second]) ** 2 for column in loadings.T)
        tests = self._wald_tests(measure, values[first] - values[second], variances)
        if not self._has_outcomes:
            return tests

        labelled = self._labelled_section(statistic)
        score_tests = labelled.compare_segments(measure, model, first, second)
        known, total = forecast.sampling_variances(gradient, split)
        share = (known[first] + known[second]) / (total[first] + total[second])
        return self._add_sampling_error(measure, tests, score_tests, share)

    @cached_property
    def _has_outcomes(self) -> bool:
        return bool(self.cells.is_known.any())

    def _statistic(self, measure: MeasureKey, by_segment: bool) -> TableStatistic:
        statistic = self.decisions.statistic(measure, by_segment)
        if statistic.is_cost:  # the amounts set its range, and only `priced` has them
            return statistic._replace(range=cost_range(self.priced.table))
        return statistic

    def _forecast_for(self, statistic: TableStatistic) -> Forecast:
        return self.priced if statistic.is_cost else self.cells

    def _split(self, forecast: Forecast, by_segment: bool) -> Segments:
        n_segments = int(self.cells.segments.max()) + 1 if by_segment else None
        return forecast.split(n_segments)

    def _forecast_variances(
        self, forecast: Forecast, gradient: Array, segments: Segments
    ) -> Array:
        """Return each segment's variance from its rows without outcomes."""
        from_outcomes, loadings = forecast.variance_components(
            gradient, segments, self.calibration_variance, ~forecast.is_known
        )
        return from_outcomes + np.sum(loadings**2, axis=1)

    def _labelled_section(self, statistic: TableStatistic) -> DecisionSection:
        """Return the section that these rows would have, with the expected outcomes."""
        note(
            VARIANCE,
            "The known outcomes add their sampling error.",
        )

        def make_section() -> DecisionSection:
            cells = self._forecast_for(statistic).expected_cells()
            return replace(self.decisions, rows=cells, is_counted=False, is_exact=False)

        return self._cached(statistic.is_cost, make_section)

    def _wald_tests(
        self, measure: MeasureKey, differences: Array, variances: Array
    ) -> PairedTests:
        width = self.width(measure)
        comparison = paired_test(differences, np.sqrt(variances), self.level, width)
        df = np.full(len(differences), np.inf)
        return PairedTests(table=np.array(comparison), variances=variances, df=df)

    def _add_sampling_error(
        self,
        measure: MeasureKey,
        tests: PairedTests,
        score_tests: PairedTests,
        share: Array,
    ) -> PairedTests:
        """Widen some tests by the known rows' share of the score tests' margins."""
        z = critical_value(self.level)
        margin = z * np.sqrt(tests.variances)
        estimate, score_low, score_high, _, _ = score_tests.table
        below = np.sqrt(_add_share(margin**2, share, (estimate - score_low) ** 2))
        above = np.sqrt(_add_share(margin**2, share, (score_high - estimate) ** 2))

        difference = tests.table[0]
        width = self.width(measure)
        low, high = np.clip([difference - below, difference + above], -width, width)

        # The margin on the side of 0 stands for z standard errors.
        statistic = z * difference / np.where(difference > 0, below, above)
        statistic = np.where(difference == 0, 0 * below, statistic)  # which keeps a NaN
        pvalue = 2 * ndtr(-np.abs(statistic))
        return PairedTests(
            table=np.array([difference, low, high, statistic, pvalue]),
            variances=_add_share(tests.variances, share, score_tests.variances),
            df=tests.df,
        )


def _linearize(
    statistic: TableStatistic, forecast: Forecast, segments: Segments, rule: int
) -> tuple[Array, Array]:
    """Return each segment's expected value, and its gradient as class by cell."""
    note(
        ESTIMATE,
        "A row without an outcome counts by its calibrated risk.",
    )
    by_class = [
        statistic.contributions(forecast.cells_of_class(code, segments), rule)
        for code in range(len(forecast.outcomes))
    ]
    cell_totals = sum(
        contributions * weights
        for contributions, weights in zip(by_class, forecast.outcomes, strict=True)
    )
    totals = np.array([segments.totals(total) for total in np.asarray(cell_totals)])

    _, by_segment = value_and_gradient(statistic.formula, totals)
    by_cell = by_segment[:, segments.codes]
    gradient = [np.sum(by_cell * contributions, axis=0) for contributions in by_class]
    return statistic.estimate(totals), np.array(gradient)


def _add_share(variance: Array, share: Array, other: Array) -> Array:
    """Return variance + share * other. At a share of 0, `other` may be undefined."""
    return variance + np.where(share > 0, share * other, 0)


def _expected_title(measure: MeasureKey, title: str) -> str:
    """Put the word "expected" before a measure's title."""
    is_class_share = measure.family == "share" and len(measure.arguments) == 2
    if is_class_share or measure.family == "lr":  # indented below its action's share
        return f"  expected {title.strip()}"
    if measure.family in _CAPITALIZED_FAMILIES:
        return f"Expected {title}"
    return f"Expected {title[0].lower()}{title[1:]}"
