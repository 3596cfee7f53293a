"""Limits for a mean of rare, skewed amounts, such as a cost or a difference of two."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammainccinv, gammaincinv, ndtr

from .._inputs._arrays import Array


class Amounts(NamedTuple):
    """A mean of amounts of 0 or more, in each segment."""

    mean: Array
    variance: Array
    unseen: Array  # what one more such row would add to the mean

    def margins(self, z: Any, at: Any) -> Array:
        """Return the distances to Fay and Feuer's gamma limits, below and above."""
        mean, variance, unseen = (values[at] for values in self)
        # Rows that all cost the same show no spread, but prove none.
        spread = np.where(
            variance > 1e-20 * mean**2, variance, np.minimum(unseen, mean) ** 2
        )
        low = _gamma_quantile(gammaincinv, mean, spread, ndtr(-z))
        high = _gamma_quantile(
            gammainccinv, mean + unseen, variance + unseen**2, ndtr(-z)
        )
        return np.array([mean - low, high - mean]).clip(0)


def _gamma_quantile(inverse: Any, mean: Array, variance: Array, tail: Any) -> Array:
    quantile = inverse(mean**2 / variance, tail) * (variance / mean)
    return np.where((mean > 0) & (variance > 0), quantile, mean)


def combined_margins(first: Array, second: Array, correlation: Any) -> Array:
    """Return the margins of a sum, by the method of variance estimates recovery."""
    return np.sqrt((first**2 + second**2 + 2 * correlation * first * second).clip(0))


def correlation_of(first: Array, second: Array, total: Array) -> Array:
    """Return the correlation of two terms, from their variances and their sum's."""
    return np.nan_to_num(
        (total - first - second) / (2 * np.sqrt(first * second)), posinf=0, neginf=0
    ).clip(-1, 1)
