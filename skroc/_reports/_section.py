"""What a report asks of each source of its figures."""

import math
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, stdtrit

from .._inference._limits import critical_value
from .._inference._results import Comparison
from .._inference._units import Units
from .._inputs._arrays import Array
from .._inputs._storing import storable


class Estimates(NamedTuple):
    """One model's figure on all rows, or in each segment."""

    value: Array
    low: Array
    high: Array
    std_error: Array
    size: Array  # the independent rows behind each
    # The distances to the limits at any z, at some segments. Without it, segments
    # are compared by Welch's test.
    margins: Callable[[Any, Any], Array] | None = None
    optimism: Any = 0.0
    freedom: Any = math.inf  # of each variance, for a test that allows for few rows


@storable
class Segments(NamedTuple):
    """Each row's segment."""

    codes: Array
    count: int  # type: ignore[assignment]

    @classmethod
    def single(cls, n_rows: int) -> "Segments":
        """Put all rows in one."""
        return cls(np.zeros(n_rows, dtype=np.intp), 1)

    def totals(self, values: Any) -> Array:
        """Add up within each segment."""
        return np.bincount(self.codes, values, self.count)


class Section:
    """Some of a report's measures, for all of its models.

    Nothing is computed until it is asked for. `segment` is a segment's number, or
    None for all rows.
    """

    level: float
    segments: Segments | None

    @property
    def titles(self) -> dict[str, str]:
        """Map each measure to its name in words."""
        raise NotImplementedError

    @property
    def n_models(self) -> int:
        """How many models there are figures for, counted from the first."""
        raise NotImplementedError

    def _estimate(self, measure: str, model: int, by_segment: bool) -> Estimates:
        raise NotImplementedError

    def _pair(
        self, measure: str, first: int, second: int, segment: int | None
    ) -> tuple[Comparison, float]:
        """Return a paired test, and the variance of the difference."""
        raise NotImplementedError

    def unit_influences(self, measure: str, model: int) -> tuple[Units, Array] | None:
        """Return each row's influence on its own segment, if groups can span two."""
        return None

    def freedom(self, segment: int | None) -> float:
        """Return the degrees of freedom of a covariance between models."""
        return math.inf

    def chance(self, measure: str) -> float:
        """Return the value below which a score is perhaps reversed."""
        return -math.inf

    def _cached(self, key: Hashable, compute: Callable[[], Any]) -> Any:
        if key not in (cache := vars(self).setdefault("_cache", {})):
            # An empty cell or a one-class segment makes NaN, which is the answer.
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                cache[key] = compute()
        return cache[key]

    def estimates(self, measure: str, model: int, by_segment: bool) -> Estimates:
        """Return a model's figure on all rows, or in each segment."""
        key = measure, model, by_segment
        return self._cached(key, partial(self._estimate, *key))

    def table(self, measure: str, by_segment: bool) -> Array:
        """Return the estimate and its limits, by model and then by segment."""
        found = [
            self.estimates(measure, m, by_segment)[:3] for m in range(self.n_models)
        ]
        return np.moveaxis(np.array(found), 1, 0)

    def paired(
        self, measure: str, first: Array, second: Array, segment: int | None
    ) -> tuple[Array, Array]:
        """Return a row for each field of the pairs' `Comparison`, and the variances."""
        with np.errstate(divide="ignore", invalid="ignore"):
            found = [
                self._pair(measure, a, b, segment)
                for a, b in zip(first, second, strict=True)
            ]
        return np.transpose([test for test, _ in found]), np.array(
            [v for _, v in found]
        )


NO_TEST = Comparison(*[math.nan] * 5), math.nan


def estimates_from(
    value: Array,
    variance: Array,
    size: Array,
    margins: Callable[[Any, Any], Array],
    level: float,
) -> Estimates:
    """Put the limits at their margins. An infinite estimate has margins from 0."""
    below, above = margins(critical_value(level), slice(None))
    is_infinite = np.isinf(value)
    low = np.where(is_infinite, below, value - below)
    return Estimates(value, low, value + above, np.sqrt(variance), size, margins)


def widened(z: Any, freedom: Array) -> Any:
    """Turn a normal quantile into Student's, where groups are the units."""
    return z if np.isinf(freedom).all() else -stdtrit(freedom, ndtr(-z))
