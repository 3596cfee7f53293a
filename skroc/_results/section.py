"""What a report asks of each source of its estimates."""

import math
from collections.abc import Callable, Hashable
from typing import NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from skroc._results.measure_key import TOTAL_COST, MeasureKey
from skroc._stats.design import Segments
from skroc._stats.design_effect import DesignEffect
from skroc._stats.intervals import critical_value, paired_test, small_sample_df
from skroc._stats.method_notes import TEST, note
from skroc._stats.result_types import Comparison, Interval
from skroc._validation.arrays import Array

_Result = TypeVar("_Result")

NO_TEST = Comparison(*[math.nan] * 5), math.nan, math.nan


class Position(NamedTuple):
    """One of two figures that are compared."""

    model: int
    segment: int | None  # None for all rows


class PairedTests(NamedTuple):
    """Differences between some pairs, with an entry for each along the last axis."""

    table: Array  # a row for each field of a `Comparison`
    variances: Array
    df: Array


class Pilot(NamedTuple):
    """A figure's standard error were its rows independent, and what groups do to it."""

    std_error: float
    design_effect: DesignEffect


class Section:
    """Some of a report's measures, for its first `n_models` models."""

    level: float
    n_models: int
    titles: dict[MeasureKey, str]  # each measure's name in words
    has_segments: bool

    def estimates(
        self, measure: MeasureKey, models: Array, segments: Array | None
    ) -> Array:
        """Return an `Interval`'s fields, by model and by segment or for all rows.

        For a rule that was chosen on these rows, the apparent figure follows them.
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
        sides: list[Position],
        figures: list[Interval],
        tests: PairedTests,
    ) -> tuple[float, float]:
        """Return the limits of one figure over another, given their difference's."""
        raise NotImplementedError

    def segment_scores(
        self, measure: MeasureKey, model: int, segments: Array, common: float
    ) -> tuple[Array, Array]:
        """Test segments against one value. Return Student's statistics and their df."""
        raise NotImplementedError

    def correlations(self, measure: MeasureKey, model: int) -> sparse.csr_array | None:
        """Return the correlations between the segments, if they share groups."""
        return None

    def segments_are_linked(self) -> bool:
        """Tell whether the segments' figures share groups, or stretches of time."""
        raise NotImplementedError

    def of_independent_rows(
        self, measure: MeasureKey, models: list[int]
    ) -> Pilot | None:
        """Describe one model's figure or a pair's, unless the rows are independent."""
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

    def shrinks(self, measure: MeasureKey) -> bool:
        """Tell whether a figure's variance falls as one over the report's rows."""
        return measure != TOTAL_COST

    def why_undefined(self, measure: MeasureKey) -> str | None:
        """Say when a figure is NaN. None is for a share of no rows."""
        return "a class has no rows"

    def _cached(self, key: Hashable, compute: Callable[[], _Result]) -> _Result:
        cache = vars(self).setdefault("_cache", {})
        if key not in cache:
            cache[key] = compute()
        return cache[key]


def difference_variances(
    variances: Array, correlations: sparse.csr_array | None, first: Array, second: Array
) -> Array:
    """Return the variances of the differences between some segments' figures."""
    a, b = variances[first], variances[second]
    rho = first == second if correlations is None else correlations[first, second]
    return (a + b - 2 * rho.ravel() * (a * b) ** 0.5).clip(0)


class Estimates(NamedTuple):
    """One model's figure on all rows, or in each of some segments."""

    value: Array
    low: Array
    high: Array
    std_error: Array
    size: Array  # the independent units behind each
    optimism: Array
    df: Array
    test_error: Array  # the standard error that tests use, which groups only raise


class InfluenceSection(Section):
    """Rankings and calibration."""

    segments: Segments | None

    def errors(
        self, measure: MeasureKey, model: int, segments: Array | None
    ) -> Estimates:
        """Return a model's figure in some segments, or on all rows."""
        raise NotImplementedError

    def pair(
        self, measure: MeasureKey, first: int, second: int, segment: int | None
    ) -> tuple[Comparison, float, float]:
        """Return a paired test, with the difference's variance and its df."""
        raise NotImplementedError

    def width(self, measure: MeasureKey) -> float:
        """Return the length of a measure's range, which no difference can pass."""
        raise NotImplementedError

    def estimates(
        self, measure: MeasureKey, models: Array, segments: Array | None
    ) -> Array:
        """Return each model's interval."""
        found = [self.errors(measure, model, segments)[:4] for model in models.tolist()]
        return np.stack(found, axis=1)

    def compare_models(
        self, measure: MeasureKey, first: Array, second: Array, segment: int | None
    ) -> PairedTests:
        """Test pairs of models on the same rows."""
        pairs = np.c_[first, second].tolist()
        found = [self.pair(measure, a, b, segment) for a, b in pairs]
        return PairedTests(*map(np.transpose, zip(*found, strict=True)))

    def compare_segments(
        self, measure: MeasureKey, model: int, first: Array, second: Array
    ) -> PairedTests:
        """Return Welch's test, as in pROC."""
        note(TEST, "Segments have Welch's test.")
        used, (a, b) = numbered(first, second)
        found = self.errors(measure, model, used)
        # A perfect ranking shows no spread but proves none, so its limits stand in.
        stand_in = (found.high - found.low) / critical_value(self.level)
        own = np.where(found.test_error <= 1e-15, stand_in, found.test_error) ** 2
        parts = own**2 / small_sample_df(found.df, found.size - 1)
        df = (own[a] + own[b]) ** 2 / (parts[a] + parts[b])
        if (correlations := self.correlations(measure, model)) is not None:
            correlations = correlations[used][:, used]
            # Groups that lie in both segments are not two samples.
            fewest = np.minimum(found.df[a], found.df[b])
            df = np.where(correlations[a, b].ravel() == 0, df, np.minimum(df, fewest))
        variances = difference_variances(own, correlations, a, b)
        gap, optimism = (x[a] - x[b] for x in (found.value, found.optimism))
        width = self.width(measure)
        tests = paired_test(gap, np.sqrt(variances), self.level, width, optimism, df)
        return PairedTests(np.array(tests), variances, df)

    def ratio_limits(
        self,
        measure: MeasureKey,
        sides: list[Position],
        figures: list[Interval],
        tests: PairedTests,
    ) -> tuple[float, float]:
        """Return Fieller's limits, with the critical value of the difference's test."""
        difference, low, high = tests.table[:3, 0]
        below, above = difference - low, high - difference
        critical = min(below, above) / np.sqrt(tests.variances[0])
        top, bottom = (
            (own.estimate, np.nan_to_num(critical * own.std_error, posinf=0))
            for own in figures
        )
        least = _fieller(*top, *bottom, below)
        return float(least), float(1 / _fieller(*bottom, *top, above))

    def segment_scores(
        self, measure: MeasureKey, model: int, segments: Array, common: float
    ) -> tuple[Array, Array]:
        """Test segments against one value."""
        found = self.errors(measure, model, segments)
        # A small segment that looks extreme also looks sure of itself. So none is given
        # less variance than its size would have if all segments were alike.
        variances, sizes = found.test_error**2, found.size
        pooled = np.sum(variances * sizes**2) / max(np.sum(sizes - 1), 1)
        std_errors = np.sqrt(np.maximum(variances, pooled / sizes))
        return (found.value - found.optimism - common) / std_errors, found.df


def numbered(first: Array, second: Array) -> tuple[Array, Array]:
    """Return the distinct members of some pairs, and the pairs' places among them."""
    used, places = np.unique([first, second], return_inverse=True)
    return used, places.reshape(2, -1)


def _fieller(
    top: float, of_top: float, bottom: float, of_bottom: float, margin: float
) -> np.float64:
    """Return a ratio's lower limit, from the margins of its terms and their gap's."""
    shared = (of_top**2 + of_bottom**2 - margin**2) / 2
    a, b, c = bottom**2 - of_bottom**2, top * bottom - shared, top**2 - of_top**2
    return np.maximum(c, 0) / (b + np.sqrt(np.maximum(b**2 - a * c, 0)))
