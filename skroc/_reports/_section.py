"""What a report asks of each source of its figures."""

import math
from collections.abc import Callable, Hashable
from typing import NamedTuple, TypeVar

from scipy import sparse

from .._inference._clusters import Widening
from .._inference._results import Interval
from .._inputs._arrays import Array

Result = TypeVar("Result")


class Side(NamedTuple):
    """One of two figures that are compared."""

    model: int
    segment: int | None  # None for all rows


class Tests(NamedTuple):
    """Differences between some pairs, with an entry for each along the last axis."""

    table: Array  # a row for each field of a `Comparison`
    variances: Array
    df: Array


class Pilot(NamedTuple):
    """A figure's standard error were its rows independent, and what groups do to it."""

    std_error: float
    widening: Widening


class Section:
    """Some of a report's measures, for its first `n_models` models."""

    level: float
    n_models: int
    titles: dict[str, str]  # each measure's name in words
    has_segments: bool

    def estimates(self, measure: str, models: Array, segments: Array | None) -> Array:
        """Return an `Interval`'s fields, by model and by segment or for all rows.

        For a rule that was chosen on these rows, the apparent figure follows them.
        """
        raise NotImplementedError

    def compare_models(
        self, measure: str, first: Array, second: Array, segment: int | None
    ) -> Tests:
        """Test pairs of models on the same rows."""
        raise NotImplementedError

    def compare_segments(
        self, measure: str, model: int, first: Array, second: Array
    ) -> Tests:
        """Test pairs of segments."""
        raise NotImplementedError

    def ratio_limits(
        self, measure: str, sides: list[Side], figures: list[Interval], tests: Tests
    ) -> tuple[float, float]:
        """Return the limits of one figure over another, given their difference's."""
        raise NotImplementedError

    def segment_scores(
        self, measure: str, model: int, segments: Array, common: float
    ) -> tuple[Array, Array]:
        """Test segments against one value. Return Student's statistics and their df."""
        raise NotImplementedError

    def correlations(self, measure: str, model: int) -> sparse.csr_array | None:
        """Return the correlations between the segments, if they share groups."""
        return None

    def segments_are_linked(self) -> bool:
        """Tell whether the segments' figures share groups, or stretches of time."""
        raise NotImplementedError

    def of_independent_rows(self, measure: str, models: list[int]) -> Pilot | None:
        """Describe one model's figure or a pair's, unless the rows are independent."""
        return None

    def chance(self, measure: str) -> float:
        """Return the value below which a score is perhaps reversed."""
        return -math.inf

    def shrinks(self, measure: str) -> bool:
        """Tell whether a figure's variance falls as one over the report's rows."""
        return measure != "total_cost"

    def why_undefined(self, measure: str) -> str | None:
        """Say when a figure is NaN. None is for a share of no rows."""
        return "a class has no rows"

    def _cached(self, key: Hashable, compute: Callable[[], Result]) -> Result:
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
