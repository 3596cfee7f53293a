"""The independent units behind some rows, and the variance that follows from them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._inputs._arrays import Array
from .._inputs._messages import counted
from .._inputs._storing import storable


@storable
class Units(NamedTuple):
    """Which rows are independent, and what each weighs."""

    weights: Array
    ids: Array | None  # each row's unit; None if every row is its own
    copies: Array  # how many identical, independent units each one stands for

    @classmethod
    def of(
        cls,
        n_rows: int,
        weights: Array | None,
        groups: Array | None,
        rows: Array | None = None,
    ) -> "Units":
        """Read weights as counts. `rows` names each one's place, if some come again."""
        counts = np.ones(n_rows) if weights is None else weights
        if groups is not None:
            return cls(counts, groups, np.ones(groups.max() + 1))
        if rows is None:
            return cls(counts, None, counts)
        copies = np.ones(rows.max() + 1)
        copies[rows] = counts
        return cls(counts, rows, copies)

    def totals(self, values: Any) -> Array:
        """Add up weighted values within each unit."""
        if self.ids is None:
            return self.weights * values
        return np.bincount(self.ids, self.weights * values, len(self.copies))

    def variance(self, influence: Array) -> float:
        """Return the variance of the rows' weighted total, given that its mean is 0."""
        totals = self.totals(influence)
        return float(totals @ (totals / self.copies))

    def count(self, rows: Any = True) -> float:
        """Count the independent units that hold any of these rows."""
        return float(self.copies @ (self.totals(rows) > 0))

    def stratified_variance(self, influence: Array, strata: Sequence[Array]) -> float:
        """Correct each class's part for its own mean, as DeLong and Obuchowski do."""
        whole = _bessel(self.count())
        variance = whole * self.variance(influence)
        for rows in strata:
            own = _bessel(self.count(rows))
            variance += (own - whole) * self.variance(influence * rows)
        return max(variance, 0.0)


def _bessel(n_units: float) -> float:
    return n_units / (n_units - 1)


def require_two_of_each(n_negative: float, n_positive: float, unit: str) -> None:
    """Refuse a sample in which a class has no spread to measure."""
    if min(n_negative, n_positive) < 2:
        raise ValueError(
            f"Uncertainty needs at least 2 {unit}s of each class; got "
            f"{counted(n_positive, f'positive {unit}')} and "
            f"{counted(n_negative, f'negative {unit}')}."
        )
    if n_negative + n_positive > 2**53:
        raise ValueError(
            "sample_weight counts rows here, and sums to more than the limit of 2**53."
        )
