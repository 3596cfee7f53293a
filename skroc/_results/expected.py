"""The figures that outcomes are expected to show, where some or all are missing."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.special import ndtr

from skroc._persistence.records import stored_as
from skroc._results.decisions import DecisionSection
from skroc._results.measure_key import MeasureKey
from skroc._results.section import Estimates, InfluenceSection, PairedTests
from skroc._stats.count_tables import TableStatistic
from skroc._stats.forecast import CalibrationVariance, Forecast
from skroc._stats.intervals import critical_value, paired_test
from skroc._stats.method_notes import ESTIMATE, LIMITS, VARIANCE, note
from skroc._stats.result_types import Comparison
from skroc._stats.score_solver import value_and_gradient
from skroc._validation.arrays import Array


@stored_as("expected section")
@dataclass
class ExpectedSection(InfluenceSection):
    """Those of a section's measures that depend on the outcomes."""

    decisions: DecisionSection  # of the same rows, with their expected counts
    kinds: Forecast
    priced: Forecast  # the same, or single rows if their costs vary
    error: CalibrationVariance | None

    def __post_init__(self) -> None:
        decisions = self.decisions
        self.level, self.n_models = decisions.level, decisions.n_models
        self.has_segments = decisions.has_segments
        self.titles = {
            name: _expected(title)
            for name, title in decisions.titles.items()
            if decisions.statistic(name, False).reads_outcomes
        }

    def _figure(self, measure: MeasureKey, by_segment: bool) -> TableStatistic:
        statistic = self.decisions.statistic(measure, by_segment)
        if statistic.cells is None:  # the amounts are held here, and set the range
            return statistic._replace(
                range=TableStatistic.of_cost(self.priced.table, None, None).range
            )
        return statistic

    def width(self, measure: MeasureKey) -> float:
        """Return the length of a measure's range."""
        statistic = self._figure(measure, False)
        return float(np.ptp(statistic.ends(np.zeros(1, dtype=np.intp))))

    def is_share(self, measure: MeasureKey) -> bool:
        """Tell whether a measure is a share of some rows."""
        return self.decisions.is_share(measure)

    def is_ratio(self, measure: MeasureKey) -> bool:
        """Tell whether a measure is a ratio, for which 1 means no difference."""
        return self.decisions.is_ratio(measure)

    def why_undefined(self, measure: MeasureKey) -> str | None:
        """Say when a figure is NaN."""
        return self.decisions.why_undefined(measure)

    def _slopes(
        self, measure: MeasureKey, model: int, by_segment: bool
    ) -> tuple[Forecast, Array, Array]:
        """Return the rows, each segment's figure, and its slopes by class and kind."""
        note(
            ESTIMATE,
            "A row without an outcome counts in each class by its calibrated risk.",
        )
        statistic = self._figure(measure, by_segment)
        rows = self.priced if statistic.cells is None else self.kinds
        segments = rows.split(self._n_segments(by_segment))
        classes = range(len(rows.outcomes))
        tallies = [
            statistic.tallies(rows.of_class(k, segments), model) for k in classes
        ]
        weighted = sum(own * rows.outcomes[k] for k, own in enumerate(tallies))
        totals = np.array([segments.totals(own) for own in np.asarray(weighted)])
        gradient = value_and_gradient(statistic.formula, totals)[1][:, segments.codes]
        slopes = np.array([np.sum(gradient * own, axis=0) for own in tallies])
        return rows, statistic.estimate(totals), slopes

    def _n_segments(self, by_segment: bool) -> int | None:
        return int(self.kinds.segments.max()) + 1 if by_segment else None

    def _errors(
        self, rows: Forecast, slopes: Array, by_segment: bool
    ) -> tuple[Array, Array]:
        segments = rows.split(self._n_segments(by_segment))
        return rows.errors(slopes, segments, self.error, ~rows.is_known)

    def _as_if_known(self, measure: MeasureKey) -> DecisionSection:
        """Return the section that these rows would have, with the expected outcomes."""
        note(
            VARIANCE,
            "Rows with an outcome add their sampling error: the margins of the score "
            "interval on the expected table, times the root of their share in it.",
        )
        has_amounts = self._figure(measure, False).cells is None
        rows = self.priced if has_amounts else self.kinds

        def section() -> DecisionSection:
            table = rows.expected_table()
            return replace(self.decisions, rows=table, is_counted=False, is_exact=False)

        return self._cached(has_amounts, section)

    @cached_property
    def _has_outcomes(self) -> bool:
        return bool(self.kinds.is_known.any())

    def errors(
        self, measure: MeasureKey, model: int, segments: Array | None
    ) -> Estimates:
        """Return a rule's figure, with limits for what the outcomes will show."""
        note(LIMITS, "The limits are z standard errors either side, within the range.")
        by_segment = segments is not None
        at = np.zeros(1, dtype=np.intp) if segments is None else segments
        rows, value, slopes = self._slopes(measure, model, by_segment)
        chance, loadings = self._errors(rows, slopes, by_segment)
        variance = (chance + np.sum(loadings**2, axis=1))[at]
        ends = self._figure(measure, by_segment).ends(at)
        value = value[at].clip(*ends)
        margins = np.tile(critical_value(self.level) * np.sqrt(variance), (2, 1))
        if self._has_outcomes:
            plain = self._as_if_known(measure)
            plain = (
                plain if plain.level == self.level else replace(plain, level=self.level)
            )
            found = plain.estimates(measure, np.array([model]), segments)[:, 0]
            share = np.divide(*self._known_parts(rows, slopes, by_segment)[:, at])
            margins = _with_known(margins, found, share)
            variance = variance + np.where(share > 0, share * found[3] ** 2, 0)
        size = self.kinds.split(self._n_segments(by_segment)).totals(self.kinds.weights)
        low, high = np.clip([value - margins[0], value + margins[1]], *ends)
        std_error = np.sqrt(variance)
        fields = value, low, high, std_error, size[at], 0, np.inf, std_error
        return Estimates(*np.broadcast_arrays(*fields))

    def _known_parts(self, rows: Forecast, slopes: Array, by_segment: bool) -> Array:
        return rows.known_parts(slopes, rows.split(self._n_segments(by_segment)))

    def pair(
        self, measure: MeasureKey, first: int, second: int, segment: int | None
    ) -> tuple[Comparison, float, float]:
        """Test two rules on the same rows, with the same risks."""
        by_segment, at = segment is not None, [segment or 0]
        slopes_of = partial(self._slopes, measure, by_segment=by_segment)
        (rows, a, of_a), (_, b, of_b) = slopes_of(first), slopes_of(second)
        chance, loadings = self._errors(rows, of_a - of_b, by_segment)
        variances = (chance + np.sum(loadings**2, axis=1))[at]
        tests = self._tests(measure, (a - b)[at], variances)
        if self._has_outcomes:
            pair = np.array([first]), np.array([second])
            plain = self._as_if_known(measure).compare_models(measure, *pair, segment)
            parts = self._known_parts(rows, of_a - of_b, by_segment)[:, at]
            tests = self._with_known_rows(measure, tests, plain, np.divide(*parts))
        return Comparison(*tests.table[:, 0].tolist()), tests.variances[0], np.inf

    def compare_segments(
        self, measure: MeasureKey, model: int, first: Array, second: Array
    ) -> PairedTests:
        """Test pairs of segments, which share the calibration's error."""
        rows, value, slopes = self._slopes(measure, model, True)
        chance, loadings = self._errors(rows, slopes, True)
        variances = chance[first] + chance[second]
        variances += sum((own[first] - own[second]) ** 2 for own in loadings.T)
        tests = self._tests(measure, value[first] - value[second], variances)
        if not self._has_outcomes:
            return tests
        plain = self._as_if_known(measure).compare_segments(
            measure, model, first, second
        )
        parts = self._known_parts(rows, slopes, True)
        share = np.divide(*(parts[:, first] + parts[:, second]))
        return self._with_known_rows(measure, tests, plain, share)

    def _tests(self, measure: MeasureKey, gaps: Array, variances: Array) -> PairedTests:
        tests = paired_test(gaps, np.sqrt(variances), self.level, self.width(measure))
        return PairedTests(np.array(tests), variances, np.full(len(gaps), np.inf))

    def _with_known_rows(
        self, measure: MeasureKey, tests: PairedTests, plain: PairedTests, share: Array
    ) -> PairedTests:
        """Add the known rows' part of the margins that the plain tests have."""
        z, gaps, width = critical_value(self.level), tests.table[0], self.width(measure)
        below, above = _with_known(z * np.sqrt(tests.variances), plain.table, share)
        # The margin on the side of 0 stands for z standard errors.
        statistic = np.where(
            gaps == 0, 0 * below, z * gaps / np.where(gaps > 0, below, above)
        )
        low, high = np.clip([gaps - below, gaps + above], -width, width)
        table = np.array([gaps, low, high, statistic, 2 * ndtr(-np.abs(statistic))])
        variances = tests.variances + np.where(share > 0, share * plain.variances, 0)
        return PairedTests(table, variances, tests.df)


def _with_known(margins: Array, plain: Array, share: Array) -> Array:
    """Add, as squares, a share of the margins of some estimates and their limits."""
    own = np.abs(plain[1:3] - plain[0])
    return np.sqrt(margins**2 + np.where(share > 0, share * own**2, 0))


def _expected(title: str) -> str:
    if title.startswith(" "):  # a line under its action's
        return f"  expected {title.strip()}"
    is_name = title[:2].isupper() or "'" in title or title[1].isdigit()
    return f"Expected {title if is_name else title[0].lower() + title[1:]}"
