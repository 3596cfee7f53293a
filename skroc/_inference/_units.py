"""The independent units behind some rows, and the variance that follows from them."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._inputs._arrays import Array, Rows, tame_weights
from .._inputs._messages import counted
from .._persistence.records import stored_as
from ._notes import VARIANCE, note

Numbers: TypeAlias = float | Array


@stored_as("segments")
class Segments(NamedTuple):
    """Each row's segment."""

    codes: Array
    count: int  # type: ignore[assignment]
    # Whether each lies within one group, as when a site is a fold. A segment's figures
    # then describe that very group, and its rows are the units.
    are_groups: bool = False

    @classmethod
    def single(cls, n_rows: int) -> "Segments":
        """Put all rows in one."""
        return cls(np.zeros(n_rows, dtype=np.intp), 1)

    def are_linked(self, groups: Array | None, is_ordered: bool) -> bool:
        """Tell whether some group, or some stretch of time, has rows in several."""
        if is_ordered and np.count_nonzero(np.diff(self.codes)) >= self.count:
            return True
        if groups is None:
            return False
        return len(distinct_rows([groups, self.codes])[0]) > len(np.unique(groups))

    def totals(self, values: Array | None) -> Array:
        """Add up within each segment."""
        if self.count == 1 and values is not None:
            return np.array([np.sum(values, dtype=np.float64)])  # which is quicker
        return np.bincount(self.codes, values, self.count)


@stored_as("units")
class Units(NamedTuple):
    """Which rows are independent, and what each weighs."""

    weights: Array
    ids: Array | None  # each row's unit; None if every row is its own
    copies: Array  # how many identical, independent units each one stands for
    is_sampled: bool = False  # whether the weights are sampling weights
    n_pooled: float | None = None  # the units before like ones were joined
    is_ordered: bool = False  # whether the rows follow one another, as in time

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
        return not (self.are_dependent or self.is_sampled)

    @property
    def are_dependent(self) -> bool:
        """Whether rows may be alike within groups, or over time."""
        return self.ids is not None or self.is_ordered

    def take(self, rows: Rows) -> "Units":
        """Keep some of the rows."""
        if self.ids is None:
            return self._replace(weights=self.weights[rows], copies=self.copies[rows])
        kept, ids = np.unique(self.ids[rows], return_inverse=True)
        return self._replace(
            weights=self.weights[rows], ids=ids, copies=self.copies[kept]
        )

    def apart(self) -> "Units":
        """Make each row a unit of its own."""
        copies = np.ones(len(self.weights)) if self.is_sampled else self.weights
        return self._replace(ids=None, copies=copies)

    def totals(self, values: Numbers) -> Array:
        """Add up weighted values within each unit."""
        if self.ids is None:
            return self.weights * values
        return np.bincount(self.ids, self.weights * values, len(self.copies))

    def variance(self, influence: Numbers) -> float:
        """Return the variance of the rows' weighted total, given that its mean is 0."""
        totals = self.totals(influence)
        return float(totals @ (totals / self.copies))

    def number(self, rows: Array | bool = True) -> float:
        """Count the independent units that hold any of these rows."""
        return float(self.copies @ (self.totals(rows) > 0))

    def size(self, rows: Array | bool = True) -> float:
        """Return the count, or with sampling weights Kish's effective size."""
        if not self.is_sampled or not np.any(rows):
            return self.number(rows)
        return float(self.totals(rows).sum() ** 2 / self.variance(rows))

    def stratified_variance(self, influence: Array, strata: Sequence[Array]) -> float:
        """Correct each class's part for its own mean, as DeLong and Obuchowski do."""
        note_delong(self)
        whole = _bessel(self.number()) * self.variance(influence)
        if self.is_sampled:
            return whole
        squares = [self.variance(influence * rows) for rows in strata]
        # What the classes share within a group. Between rows it is 0.
        shared = whole - _bessel(self.number()) * sum(squares)
        return max(delong_variance(squares, map(self.number, strata)) + shared, 0.0)


def delong_variance(squares: Iterable[Numbers], sizes: Iterable[Numbers]) -> Any:
    """Return DeLong's variance from each class's size and sum of squared influences.

    Sums of products give the covariance.
    """
    return sum(own * _bessel(size) for own, size in zip(squares, sizes, strict=True))


def note_delong(units: Units) -> None:
    """Name the form of DeLong's variance that these units call for."""
    note(
        VARIANCE,
        "The variance is DeLong's, from each row's placement in the other class.",
        "DeLong, DeLong and Clarke-Pearson (1988). Comparing the areas under two or "
        "more correlated ROC curves. Biometrics 44, 837-845.",
    )
    if units.ids is not None or units.is_sampled:
        note(
            VARIANCE,
            "Weighted influences are summed within each independent unit.",
            "Obuchowski (1997). Nonparametric analysis of clustered ROC curve data. "
            "Biometrics 53, 567-578.",
        )


def _bessel(n_units: Numbers) -> Any:
    return n_units / (n_units - 1)


def distinct_rows(columns: Iterable[Array]) -> tuple[Array, Array]:
    """Number the distinct rows of columns of small integers, in sorted order.

    Return the position of one row of each number, and each row's number.
    """
    key, *others = (c.view(np.uint8) if c.dtype == bool else c for c in columns)
    size = int(key.max()) + 1
    for column in others:
        width = int(column.max()) + 1
        if size * width > 2**62:
            key, size = np.unique(key, return_inverse=True)[1], len(key)
        key = column if size == 1 else key * np.intp(width) + column
        size *= width
    if size > 8 * len(key):
        return np.unique(key, return_index=True, return_inverse=True)[1:]
    places = np.full(size, -1, dtype=np.min_scalar_type(-len(key)))
    places[key] = np.arange(len(key), dtype=places.dtype)
    if (is_used := places >= 0).all():
        return places, key
    return places[is_used], (np.cumsum(is_used) - 1)[key]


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
