"""How rows were sampled: weights, groups, segments, and the variances that follow."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from skroc._persistence.records import stored_as
from skroc._stats.method_notes import VARIANCE, note
from skroc._validation.arrays import (
    Array,
    Numbers,
    Rows,
    check_weight_type,
    kish_size,
    rescale_weights,
)
from skroc._validation.labels import (
    Labels,
    check_groups,
    encode_segments,
    twin_spellings,
)
from skroc._validation.messages import counted, warn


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
            counts = rescale_weights(counts)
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
        return float(kish_size(self.totals(rows).sum(), self.variance(rows)))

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


@dataclass(frozen=True)
class Design:
    """What is known of some rows, all of which weigh something, but their outcomes."""

    rows: Rows  # their places among the user's, which recur under repeated splits
    weights: Array  # as the user gave them
    is_sampled: bool
    groups: Array | None
    segments: Segments | None = None
    names: list[Any] = field(default_factory=list)  # of the segments
    prevalence: float | None = None
    level: float = 0.95
    is_ordered: bool = False  # whether the rows follow one another, as in time

    @classmethod
    def checked(
        cls, labels: Labels, weight_type: str | None, groups: ArrayLike | None
    ) -> "Design":
        """Check `weight_type` and `groups`, and drop the rows of weight 0."""
        n_rows, weights = labels.n_rows, labels.weights
        ids = check_groups(groups, n_rows)
        is_sampled = check_weight_type(weight_type, weights)
        if weights is None:
            return cls(slice(None), np.ones(n_rows), is_sampled, ids)
        rows = slice(None) if weights.all() else np.flatnonzero(weights)
        kept = None if ids is None else ids[rows]
        return cls(rows, weights[rows].copy(), is_sampled, kept)

    def for_report(
        self, n_rows: int, by: ArrayLike | None, prevalence: float | None, level: float
    ) -> "Design":
        """Add the rest. `by` has a value for each of the user's `n_rows`."""
        if self.groups is not None and np.ptp(self.groups) == 0:
            raise ValueError(
                "groups has one value, but an interval needs two groups or more."
            )
        design = replace(self, prevalence=prevalence, level=level)
        if by is None:
            return design
        codes, names = encode_segments(by, n_rows)
        if twins := twin_spellings(names, "by"):
            warn(f"{twins} They are two segments. If they are one, unify the spelling.")
        is_used = np.bincount(codes[self.rows], minlength=len(names)) > 0
        names = list(compress(names, is_used))
        codes = (np.cumsum(is_used) - 1)[codes[self.rows]]
        segments = Segments(codes, len(names))
        if self.groups is not None:
            n_pairs = len(distinct_rows([codes, self.groups])[0])
            segments = segments._replace(are_groups=n_pairs == len(names))
        return replace(design, segments=segments, names=names)

    @cached_property
    def shares(self) -> Array | None:
        """Under repeated splits, the part of its row that each test stands for."""
        if isinstance(self.rows, slice) or (tests := np.bincount(self.rows)).max() == 1:
            return None
        return 1 / tests[self.rows]

    @property
    def counts(self) -> Array:
        """The observed rows that each row stands for."""
        counts = np.ones(len(self.weights)) if self.is_sampled else self.weights
        return counts if self.shares is None else counts * self.shares

    @property
    def is_counted(self) -> bool:
        """Whether each count of rows is a plain binomial one."""
        is_dependent = self.groups is not None or self.is_ordered
        return not (is_dependent or self.is_sampled) and self.shares is None

    @cached_property
    def units(self) -> Units:
        """The independent units, of which a row that is tested again is one."""
        again = None if self.shares is None else np.asarray(self.rows)
        n_rows = len(self.weights)
        units = Units.of(n_rows, self.weights, self.groups, again, self.is_sampled)
        units = units._replace(is_ordered=self.is_ordered)
        if self.shares is None:
            return units
        return units._replace(weights=units.weights * self.shares)


def segment_variances(
    units: Units, influence: Array, segments: Segments, fixed: Array | None = None
) -> Array:
    """Return the variance of each segment's weighted total. A lone group has NaN.

    `fixed` marks the positives if a prevalence has fixed each class's total weight,
    which then brings no error of its own.
    """
    weighted = units.weights * np.nan_to_num(influence, posinf=0, neginf=0)
    totals, owners, ids = weighted, segments, np.arange(len(weighted))
    if units.ids is not None:
        first, place = distinct_rows([segments.codes, units.ids])
        totals, ids = np.bincount(place, weighted), units.ids[first]
        owners = segments._replace(codes=segments.codes[first])
    scaled = totals / units.copies[ids]
    variances = owners.totals(totals * scaled)
    if fixed is not None:
        # Each class's mean influence is taken off all its rows, in any segment.
        sizes = np.array([units.totals(side) for side in (~fixed, fixed)])
        means = np.array([segments.totals(weighted * side) for side in (~fixed, fixed)])
        means /= sizes.sum(axis=1, keepdims=True)
        shared = np.array([owners.totals(scaled * size[ids]) for size in sizes])
        products = sizes @ (sizes / units.copies).T
        variances += np.sum(means * (products @ means - 2 * shared), axis=0)
    if units.ids is not None:
        return variances.clip(0) * (1 + 1 / segment_df(units, segments))
    n_rows = units.n_pooled or units.number()
    if units.is_sampled and n_rows > 1:
        return variances.clip(0) * n_rows / (n_rows - 1)
    return variances.clip(0)


def segment_df(units: Units, segments: Segments) -> Array:
    """Return each segment's groups less one. A lone group shows no spread: NaN."""
    if units.ids is None:
        return np.full(segments.count, np.inf)
    first, _ = distinct_rows([segments.codes, units.ids])
    copies = units.copies[units.ids[first]]
    n_units = np.bincount(segments.codes[first], copies, segments.count)
    return np.where(n_units > 1, n_units - 1, np.nan)


def by_segment_and_group(
    values: Array, segments: Segments, groups: Array
) -> sparse.csr_array:
    """Add up the rows' values into a table of segments by groups."""
    values = np.nan_to_num(values, posinf=0, neginf=0)
    shape = segments.count, groups.max() + 1
    return sparse.csr_array((values, (segments.codes, groups)), shape=shape)


def segment_correlations(
    units: Units, influence: Array, segments: Segments
) -> sparse.csr_array | None:
    """Return the correlations between segments' figures, if they share any group."""
    if units.ids is None:
        return None
    values = units.weights * influence / np.sqrt(units.copies[units.ids])
    totals = by_segment_and_group(values, segments, units.ids)
    if np.bincount(totals.indices).max() == 1:
        return None
    norms = np.sqrt(totals.power(2).sum(axis=1))
    totals = sparse.diags_array(1 / np.where(norms > 0, norms, np.inf)) @ totals
    return totals @ totals.T
