"""The independent units behind some rows, and the variance that follows from them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._inputs._arrays import Array, tame_weights
from .._inputs._messages import counted
from .._inputs._storing import storable


@storable
class Units(NamedTuple):
    """Which rows are independent, and what each weighs."""

    weights: Array
    ids: Array | None  # each row's unit; None if every row is its own
    copies: Array  # how many identical, independent units each one stands for
    is_sampled: bool = False  # whether the weights are sampling weights
    n_pooled: float | None = None  # the units before like ones were joined

    @classmethod
    def of(
        cls,
        n_rows: int,
        weights: Array | None,
        groups: Array | None,
        rows: Array | None = None,
        is_sampled: bool = False,
    ) -> "Units":
        """Find the units. `rows` names each row's place, if some come again."""
        counts = np.ones(n_rows) if weights is None else weights
        if is_sampled:
            counts = tame_weights(counts)
            counts = counts / counts.mean()
        if (ids := rows if groups is None else groups) is None:
            return cls(
                counts, None, np.ones(n_rows) if is_sampled else counts, is_sampled
            )
        copies = np.ones(ids.max() + 1)
        if groups is None and not is_sampled:
            copies[ids] = counts
        return cls(counts, ids, copies, is_sampled)

    @property
    def is_counted(self) -> bool:
        """Whether each count of rows is a plain binomial one."""
        return self.ids is None and not self.is_sampled

    def take(self, rows: Any) -> "Units":
        """Keep some of the rows."""
        if self.ids is None:
            return self._replace(weights=self.weights[rows], copies=self.copies[rows])
        kept, ids = np.unique(self.ids[rows], return_inverse=True)
        return Units(self.weights[rows], ids, self.copies[kept], self.is_sampled)

    def totals(self, values: Any) -> Array:
        """Add up weighted values within each unit."""
        if self.ids is None:
            return self.weights * values
        return np.bincount(self.ids, self.weights * values, len(self.copies))

    def variance(self, influence: Any) -> float:
        """Return the variance of the rows' weighted total, given that its mean is 0."""
        totals = self.totals(influence)
        return float(totals @ (totals / self.copies))

    def number(self, rows: Any = True) -> float:
        """Count the independent units that hold any of these rows."""
        return float(self.copies @ (self.totals(rows) > 0))

    def size(self, rows: Any = True) -> float:
        """Return the count, or with sampling weights Kish's effective size."""
        if not self.is_sampled or not np.any(rows):
            return self.number(rows)
        return float(self.totals(rows).sum() ** 2 / self.variance(rows))

    def stratified_variance(self, influence: Array, strata: Sequence[Array]) -> float:
        """Correct each class's part for its own mean, as DeLong and Obuchowski do."""
        whole = _bessel(self.number())
        variance = whole * self.variance(influence)
        for rows in () if self.is_sampled else strata:
            own = _bessel(self.number(rows))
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


def segment_variances(
    units: Units,
    influence: Array,
    segments: Array,
    n_segments: int,
    fixed: Array | None = None,
) -> Array:
    """Return the variance of each segment's weighted total.

    `fixed` marks the positives if a prevalence has fixed each class's total weight,
    which then brings no error of its own.
    """
    weighted = units.weights * influence
    unit: Any = slice(None)
    segment, totals = segments, weighted
    if units.ids is not None:
        pairs, place = np.unique(units.ids * n_segments + segments, return_inverse=True)
        unit, segment = np.divmod(pairs, n_segments)
        totals = np.bincount(place, weighted)
    scaled = totals / units.copies[unit]
    variances = np.bincount(segment, totals * scaled, n_segments)
    if fixed is not None:
        sides = ~fixed, fixed
        sizes = np.array([units.totals(side) for side in sides])
        means = np.array(
            [np.bincount(segments, weighted * side, n_segments) for side in sides]
        )
        means = means / sizes.sum(axis=1, keepdims=True)
        shared = [
            np.bincount(segment, scaled * size[unit], n_segments) for size in sizes
        ]
        variances += (
            means * (sizes @ (sizes / units.copies).T @ means - 2 * np.array(shared))
        ).sum(axis=0)
    if units.ids is not None:
        freedom = _freedom(segment, units.copies[unit], n_segments)
        return variances.clip(0) * (1 + 1 / freedom)
    n_units = units.n_pooled or units.number()
    return variances.clip(0) * (
        1 if units.is_counted or n_units < 2 else _bessel(n_units)
    )


def segment_freedom(units: Units, segments: Array, n_segments: int) -> Array:
    """Return each segment's groups less one. A lone group shows no spread: NaN."""
    if units.ids is None:
        return np.full(n_segments, np.inf)
    unit, segment = np.divmod(np.unique(units.ids * n_segments + segments), n_segments)
    return _freedom(segment, units.copies[unit], n_segments)


def _freedom(segment: Array, copies: Array, n_segments: int) -> Array:
    n_units = np.bincount(segment, copies, n_segments)
    return np.where(n_units > 1, n_units - 1, np.nan)
