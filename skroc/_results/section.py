"""The interface between a report's table and the code that computes its estimates."""

import math
from collections.abc import Callable, Hashable
from typing import NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from skroc._results.measure_key import TOTAL_COST, MeasureKey
from skroc._stats.design import Segments, index_pairs
from skroc._stats.design_effect import DesignEffect
from skroc._stats.intervals import critical_value, paired_test, small_sample_df
from skroc._stats.method_notes import TEST, note
from skroc._stats.result_types import Comparison, Interval
from skroc._validation.arrays import Array

_Result = TypeVar("_Result")

# What `StandardErrorSection.pair` returns where the rows are too few for a test.
NO_TEST = Comparison(*[math.nan] * 5), math.nan, math.nan


class Position(NamedTuple):
    """The model and the segment of an estimate, as indices."""

    model: int
    segment: int | None  # None for all rows


class PairedTests(NamedTuple):
    """Tests of differences, with an entry for each pair along the last axis."""

    table: Array  # a row for each field of a `Comparison`
    variances: Array
    df: Array

    @property
    def difference(self) -> Array:
        """The first estimate of each pair minus the second."""
        return self.table[0]

    @property
    def low(self) -> Array:
        """The lower limit of each difference."""
        return self.table[1]

    @property
    def high(self) -> Array:
        """The upper limit of each difference."""
        return self.table[2]

    @property
    def statistic(self) -> Array:
        """The z or t statistic of each difference."""
        return self.table[3]

    @property
    def pvalue(self) -> Array:
        """The two-sided p-value of each difference, unadjusted."""
        return self.table[4]


class Pilot(NamedTuple):
    """The standard error if the rows were independent, and the design effect."""

    std_error: float
    design_effect: DesignEffect


class Section:
    """Computes some of a report's measures, for its first `n_models` models."""

    level: float
    n_models: int
    titles: dict[MeasureKey, str]  # each measure's name in words
    has_segments: bool

    def estimates(
        self, measure: MeasureKey, models: Array, segments: Array | None
    ) -> Array:
        """Return an array of `Interval` field by model by segment.

        `segments=None` means all rows. For a rule that was chosen on these rows, a
        fifth field holds the apparent estimate.
        """
        raise NotImplementedError

    def compare_models(
        self, measure: MeasureKey, first: Array, second: Array, segment: int | None
    ) -> PairedTests:
        """Test pairs of models on the same rows."""
        raise NotImplementedError

    def compare_segments(
        self, measure: MeasureKey, model: int, first: Array, second: Array
    ) -> PairedTests:
        """Test pairs of segments."""
        raise NotImplementedError

    def ratio_limits(
        self,
        measure: MeasureKey,
        positions: list[Position],
        intervals: list[Interval],
        tests: PairedTests,
    ) -> tuple[float, float]:
        """Return the limits of a ratio, given the test of its terms' difference."""
        raise NotImplementedError

    def segment_t_statistics(
        self, measure: MeasureKey, model: int, segments: Array, common: float
    ) -> tuple[Array, Array]:
        """Test each segment against a common value. Return t statistics and df."""
        raise NotImplementedError

    def correlations(self, measure: MeasureKey, model: int) -> sparse.csr_array | None:
        """Return the correlations between the segments, if they share groups."""
        return None

    def segments_are_linked(self) -> bool:
        """Tell whether the segments share groups, or stretches of time."""
        raise NotImplementedError

    def pilot_error(self, measure: MeasureKey, models: list[int]) -> Pilot | None:
        """Separate the design effect from the error of one model, or of a difference.

        Return None if the rows are independent.
        """
        return None

    def is_share(self, measure: MeasureKey) -> bool:
        """Tell whether a measure is a share of some rows, or of pairs of them."""
        return False

    def is_ratio(self, measure: MeasureKey) -> bool:
        """Tell whether a measure is a ratio, for which 1 means no difference."""
        return False

    def chance(self, measure: MeasureKey) -> float:
        """Return the value below which a score is perhaps reversed."""
        return -math.inf

    def variance_falls_with_rows(self, measure: MeasureKey) -> bool:
        """Tell whether a measure's variance falls as 1 / n, for the report's n rows."""
        return measure != TOTAL_COST

    def why_undefined(self, measure: MeasureKey) -> str | None:
        """Say when an estimate is NaN. None stands for a share of no rows."""
        return "a class has no rows"

    def _cached(self, key: Hashable, compute: Callable[[], _Result]) -> _Result:
        # Made on first use: the subclasses are dataclasses with their own __init__.
        cache = vars(self).setdefault("_cache", {})
        if key not in cache:
            cache[key] = compute()
        return cache[key]


class Estimates(NamedTuple):
    """One model's estimate on all rows, or in each of some segments."""

    value: Array
    low: Array
    high: Array
    std_error: Array
    size: Array  # the effective number of independent units
    optimism: Array
    df: Array
    test_std_error: Array  # the standard error that tests use, which groups only raise


class StandardErrorSection(Section):
    """A section whose tests rest on standard errors, as for rankings and calibration.

    A subclass supplies `errors`, `pair` and `width`, from which the rest follows.
    """

    segments: Segments | None

    def errors(
        self, measure: MeasureKey, model: int, segments: Array | None
    ) -> Estimates:
        """Return a model's estimates in some segments, or on all rows."""
        raise NotImplementedError

    def pair(
        self, measure: MeasureKey, first: int, second: int, segment: int | None
    ) -> tuple[Comparison, float, float]:
        """Return a paired test of two models, the difference's variance and its df."""
        raise NotImplementedError

    def width(self, measure: MeasureKey) -> float:
        """Return the length of a measure's range, which no difference can exceed."""
        raise NotImplementedError

    def estimates(
        self, measure: MeasureKey, models: Array, segments: Array | None
    ) -> Array:
        """Return each model's interval."""
        by_model = [self.errors(measure, model, segments) for model in models.tolist()]
        intervals = [(e.value, e.low, e.high, e.std_error) for e in by_model]
        return np.stack(intervals, axis=1)

    def compare_models(
        self, measure: MeasureKey, first: Array, second: Array, segment: int | None
    ) -> PairedTests:
        """Test pairs of models on the same rows."""
        pairs = np.column_stack([first, second]).tolist()
        tests = [self.pair(measure, a, b, segment) for a, b in pairs]
        comparisons, variances, df = zip(*tests, strict=True)
        return PairedTests(np.transpose(comparisons), np.array(variances), np.array(df))

    def compare_segments(
        self, measure: MeasureKey, model: int, first: Array, second: Array
    ) -> PairedTests:
        """Test pairs of segments by Welch's (1947) test, allowing for shared groups.

        t = (x_a - x_b) / sqrt(v_a + v_b - 2 cov), on Satterthwaite's (1946)
        df = (v_a + v_b)^2 / (v_a^2 / df_a + v_b^2 / df_b).
        """
        note(TEST, "The segments were compared by Welch's test.")
        segments, (a, b) = index_pairs(first, second)
        estimates = self.errors(measure, model, segments)

        # A perfect ranking has a standard error of 0, but is not certain. So the
        # width of its interval stands in.
        fallback = (estimates.high - estimates.low) / critical_value(self.level)
        has_no_spread = estimates.test_std_error <= 1e-15
        variances = np.where(has_no_spread, fallback, estimates.test_std_error) ** 2

        df_terms = variances**2 / small_sample_df(estimates.df, estimates.size - 1)
        df = (variances[a] + variances[b]) ** 2 / (df_terms[a] + df_terms[b])
        correlations = self.correlations(measure, model)
        if correlations is not None:
            correlations = correlations[segments][:, segments]
            # Groups that lie in both segments are not two samples.
            are_independent = correlations[a, b].ravel() == 0
            smaller_df = np.minimum(estimates.df[a], estimates.df[b])
            df = np.where(are_independent, df, np.minimum(df, smaller_df))

        pair_variances = difference_variances(variances, correlations, a, b)
        tests = paired_test(
            estimates.value[a] - estimates.value[b],
            np.sqrt(pair_variances),
            self.level,
            self.width(measure),
            estimates.optimism[a] - estimates.optimism[b],
            df,
        )
        return PairedTests(np.array(tests), pair_variances, df)

    def ratio_limits(
        self,
        measure: MeasureKey,
        positions: list[Position],
        intervals: list[Interval],
        tests: PairedTests,
    ) -> tuple[float, float]:
        """Return Fieller's (1954) limits, at the critical value of the difference.

        So they leave out 1 just where the difference's limits leave out 0.
        """
        numerator, denominator = intervals
        margin_below = tests.difference[0] - tests.low[0]
        margin_above = tests.high[0] - tests.difference[0]
        critical = min(margin_below, margin_above) / np.sqrt(tests.variances[0])

        low = _fieller_lower_limit(numerator, denominator, critical, margin_below)
        # The upper limit of x / y is 1 over the lower limit of y / x.
        high = 1 / _fieller_lower_limit(denominator, numerator, critical, margin_above)
        return float(low), float(high)

    def segment_t_statistics(
        self, measure: MeasureKey, model: int, segments: Array, common: float
    ) -> tuple[Array, Array]:
        """Return t = (estimate - optimism - common) / standard error, and its df."""
        estimates = self.errors(measure, model, segments)
        variances = estimates.test_std_error**2
        sizes = estimates.size

        # A small segment with an extreme estimate also has too small a variance. So
        # each gets at least the variance that its size implies if all are alike.
        unit_variance = np.sum(variances * sizes**2) / max(np.sum(sizes - 1), 1)
        std_errors = np.sqrt(np.maximum(variances, unit_variance / sizes))
        statistics = (estimates.value - estimates.optimism - common) / std_errors
        return statistics, estimates.df


def difference_variances(
    variances: Array, correlations: sparse.csr_array | None, first: Array, second: Array
) -> Array:
    """Return v_a + v_b - 2 rho sqrt(v_a v_b), for some pairs of segments."""
    v_a = variances[first]
    v_b = variances[second]
    # Even an independent segment has a correlation of 1 with itself.
    rho = first == second if correlations is None else correlations[first, second]
    return (v_a + v_b - 2 * rho.ravel() * (v_a * v_b) ** 0.5).clip(0)


def _fieller_lower_limit(
    numerator: Interval,
    denominator: Interval,
    critical: float,
    difference_margin: float,
) -> np.float64:
    """Return the lower limit of x / y (Fieller, 1954).

    It is the smaller root r of (x - r y)^2 = m_x^2 - 2 r m_xy + r^2 m_y^2. A margin m
    is the critical value times a standard error, and m_xy follows from that of x - y.
    """
    x = numerator.estimate
    y = denominator.estimate
    m_x = np.nan_to_num(critical * numerator.std_error, posinf=0)
    m_y = np.nan_to_num(critical * denominator.std_error, posinf=0)
    m_xy = (m_x**2 + m_y**2 - difference_margin**2) / 2

    # a r^2 - 2 b r + c = 0, solved in the form that holds for a <= 0 too.
    a = y**2 - m_y**2
    b = x * y - m_xy
    c = x**2 - m_x**2
    return np.maximum(c, 0) / (b + np.sqrt(np.maximum(b**2 - a * c, 0)))
