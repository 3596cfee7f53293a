"""How rows were sampled: weights, groups, segments, and the variances that follow.

Every variance here is a sandwich variance. A row's influence is the derivative of the
statistic with respect to that row's weight. Weighted influences are summed within each
independent unit, and the variance is the sum of the squares of those totals.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple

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
    describe_spelling_variants,
    encode_segments,
)
from skroc._validation.messages import counted, warn
from skroc._validation.types import Label


@stored_as("segments")
class Segments(NamedTuple):
    """Each row's segment, as an index from 0 to `count` - 1."""

    codes: Array
    count: int  # type: ignore[assignment]
    # Whether each lies within one group, as when a site is a fold. A segment's
    # statistics then describe that very group, and its rows are the units.
    are_groups: bool = False

    @classmethod
    def single(cls, n_rows: int) -> "Segments":
        """Put all rows in one segment."""
        return cls(np.zeros(n_rows, dtype=np.intp), 1)

    def are_correlated(self, groups: Array | None, is_ordered: bool) -> bool:
        """Tell whether some group, or some stretch of time, has rows in several."""
        if is_ordered:
            # Segments that follow one another change only `count` - 1 times.
            n_changes = np.count_nonzero(np.diff(self.codes))
            if n_changes >= self.count:
                return True
        if groups is None:
            return False
        return _count_distinct_rows([groups, self.codes]) > len(np.unique(groups))

    def totals(self, values: Array | None) -> Array:
        """Sum the values within each segment. Without values, count the rows."""
        if self.count == 1 and values is not None:
            return np.array([np.sum(values, dtype=np.float64)])  # faster than bincount
        return np.bincount(self.codes, values, self.count)


@stored_as("units")
class Units(NamedTuple):
    """The independent sampling units of some rows, and the rows' weights.

    A unit is a row or a group of rows. A row whose weight is a count of 20 stands for
    20 copies, which are independent. With a sampling weight of 20 it is one unit.
    """

    weights: Array
    ids: Array | None  # each row's unit; None if every row is its own
    copies: Array  # how many identical, independent units each one stands for
    is_sampled: bool = False  # whether the weights are sampling weights
    n_pooled: float | None = None  # the number of units before like ones were pooled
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
        """Find the units. `rows` is each row's position in the data, if some recur."""
        if weights is None:
            weights = np.ones(n_rows)
        if is_sampled:
            weights = rescale_weights(weights)
            weights = weights / weights.mean()

        ids = rows if groups is None else groups
        if ids is None:
            copies = np.ones(n_rows) if is_sampled else weights
            return cls(weights, None, copies, is_sampled)
        copies = np.ones(ids.max() + 1)
        if groups is None and not is_sampled:
            copies[ids] = weights
        return cls(weights, ids, copies, is_sampled)

    @property
    def is_counted(self) -> bool:
        """Whether each count of rows is a plain binomial one."""
        return not (self.are_dependent or self.is_sampled)

    @property
    def are_dependent(self) -> bool:
        """Whether rows may be correlated within groups, or over time."""
        return self.ids is not None or self.is_ordered

    def take(self, rows: Rows) -> "Units":
        """Keep some of the rows."""
        weights = self.weights[rows]
        if self.ids is None:
            return self._replace(weights=weights, copies=self.copies[rows])
        kept_units, ids = np.unique(self.ids[rows], return_inverse=True)
        return self._replace(weights=weights, ids=ids, copies=self.copies[kept_units])

    def ungrouped(self) -> "Units":
        """Ignore the groups, so that each row is a unit."""
        copies = np.ones(len(self.weights)) if self.is_sampled else self.weights
        return self._replace(ids=None, copies=copies)

    def totals(self, values: Numbers) -> Array:
        """Sum the weighted values within each unit."""
        if self.ids is None:
            return self.weights * values
        return np.bincount(self.ids, self.weights * values, len(self.copies))

    def variance(self, influence: Numbers) -> float:
        """Return the variance of the rows' weighted total, given that its mean is 0.

        It is sum(T^2 / c) over the units, where T is a unit's total and c its copies.
        """
        totals = self.totals(influence)
        return float(totals @ (totals / self.copies))

    def n_units(self, rows: Array | bool = True) -> float:
        """Count the independent units that hold any of the marked rows."""
        return float(self.copies @ (self.totals(rows) > 0))

    def size(self, rows: Array | bool = True) -> float:
        """Return `n_units`, or with sampling weights Kish's (1965) effective size."""
        if not self.is_sampled or not np.any(rows):
            return self.n_units(rows)
        return float(kish_size(self.totals(rows).sum(), self.variance(rows)))

    def stratified_variance(self, influence: Array, strata: Sequence[Array]) -> float:
        """Return the variance of influences that are centred within each class.

        `strata` marks each class's rows. Let S be the `variance` of all rows, which lie
        in n units, and S_k that of class k, which lies in n_k. Then (Obuchowski, 1997)

            V = sum(S_k * n_k / (n_k - 1)) + (S - sum(S_k)) * n / (n - 1)

        The second term is the covariance of the classes within groups. Without groups
        it is 0, which leaves DeLong's variance. Sampling weights take S * n / (n - 1).
        """
        note_delong(self)
        correction = _bessel_correction(self.n_units())
        unstratified = correction * self.variance(influence)
        if self.is_sampled:
            return float(unstratified)

        squares = [self.variance(influence * rows) for rows in strata]
        class_sizes = [self.n_units(rows) for rows in strata]
        between_classes = unstratified - correction * sum(squares)
        return max(float(delong_variance(squares, class_sizes) + between_classes), 0.0)


def delong_variance(squares: Iterable[Numbers], sizes: Iterable[Numbers]) -> Array:
    """Return the variance of DeLong, DeLong and Clarke-Pearson (1988).

        V = sum(S_k * n_k / (n_k - 1))

    Class k has n_k rows, and S_k is the sum of their squared influences. For the AUC a
    row's influence is (its placement - AUC) / n_k. Sums of products of two models'
    influences give the covariance.
    """
    terms = [
        class_squares * _bessel_correction(size)
        for class_squares, size in zip(squares, sizes, strict=True)
    ]
    return np.array(terms).sum(axis=0)


def note_delong(units: Units) -> None:
    """Record the form of DeLong's variance that these units call for."""
    note(
        VARIANCE,
        "The variance is that of DeLong, DeLong and Clarke-Pearson (1988).",
        "DeLong, DeLong and Clarke-Pearson (1988). Comparing the areas under two or "
        "more correlated ROC curves. Biometrics 44, 837-845.",
    )
    if units.is_sampled:
        note(VARIANCE, "The rows' influences have their sampling weights.")
    if units.ids is not None:
        note(
            VARIANCE,
            "The rows' influences are summed within groups (Obuchowski, 1997).",
            "Obuchowski (1997). Nonparametric analysis of clustered ROC curve data. "
            "Biometrics 53, 567-578.",
        )


def _bessel_correction(n_units: Numbers) -> Numbers:
    return n_units / (n_units - 1)


def index_pairs(first: Array, second: Array) -> tuple[Array, Array]:
    """Return the distinct members of some pairs, and the pairs as indices into them."""
    members, indices = np.unique([first, second], return_inverse=True)
    return members, indices.reshape(2, -1)


def distinct_rows(columns: Iterable[Array]) -> tuple[Array, Array]:
    """Number the distinct rows of columns of small integers, in sorted order.

    Return the position of one row with each number, and each row's number. These are
    the index and the inverse of `np.unique(axis=0)`, but mostly need no sort.
    """
    keys, n_possible = _combine_columns(columns)
    if n_possible > 8 * len(keys):  # too sparse for a lookup table
        _, representatives, codes = np.unique(
            keys, return_index=True, return_inverse=True
        )
        return representatives, codes

    row_of_key = np.full(n_possible, -1, dtype=np.min_scalar_type(-len(keys)))
    row_of_key[keys] = np.arange(len(keys), dtype=row_of_key.dtype)
    is_used = row_of_key >= 0
    if is_used.all():
        return row_of_key, keys
    code_of_key = np.cumsum(is_used) - 1
    return row_of_key[is_used], code_of_key[keys]


def _combine_columns(columns: Iterable[Array]) -> tuple[Array, int]:
    """Read each row as a mixed-radix number. Return these keys, and a bound on them."""
    keys, *others = (
        column.view(np.uint8) if column.dtype == bool else column for column in columns
    )
    n_possible = int(keys.max()) + 1
    for column in others:
        radix = int(column.max()) + 1
        if n_possible * radix > 2**62:  # renumber the keys before they overflow
            _, keys = np.unique(keys, return_inverse=True)
            n_possible = len(keys)
        keys = column if n_possible == 1 else keys * np.intp(radix) + column
        n_possible *= radix
    return keys, n_possible


def _count_distinct_rows(columns: Iterable[Array]) -> int:
    representatives, _ = distinct_rows(columns)
    return len(representatives)


def require_two_of_each(n_negative: float, n_positive: float, unit: str) -> None:
    """Refuse a sample in which a class has no variance to estimate."""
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
    """The sampling design of the rows whose weight is above zero."""

    rows: Rows  # their positions in the user's data, which recur under repeated splits
    weights: Array  # as the user gave them
    is_sampled: bool
    groups: Array | None
    segments: Segments | None = None
    names: list[Label] = field(default_factory=list)  # of the segments
    prevalence: float | None = None
    level: float = 0.95
    is_ordered: bool = False  # whether the rows follow one another, as in time

    @classmethod
    def checked(
        cls, labels: Labels, weight_type: str | None, groups: ArrayLike | None
    ) -> "Design":
        """Check `weight_type` and `groups`, and drop the rows of weight 0."""
        group_ids = check_groups(groups, labels.n_rows)
        weights = labels.weights
        is_sampled = check_weight_type(weight_type, weights)
        if weights is None:
            return cls(slice(None), np.ones(labels.n_rows), is_sampled, group_ids)

        rows = slice(None) if weights.all() else np.flatnonzero(weights)
        if group_ids is not None:
            group_ids = group_ids[rows]
        return cls(rows, weights[rows].copy(), is_sampled, group_ids)

    def for_report(
        self, n_rows: int, by: ArrayLike | None, prevalence: float | None, level: float
    ) -> "Design":
        """Add a report's options. `by` has a value for each of the user's `n_rows`."""
        if self.groups is not None and np.ptp(self.groups) == 0:
            raise ValueError(
                "groups has one value, but an interval needs two groups or more."
            )
        design = replace(self, prevalence=prevalence, level=level)
        if by is None:
            return design
        segments, names = self._encode_segments(by, n_rows)
        return replace(design, segments=segments, names=names)

    def _encode_segments(
        self, by: ArrayLike, n_rows: int
    ) -> tuple[Segments, list[Label]]:
        """Return the segments that have any of these rows, and their names."""
        all_codes, all_names = encode_segments(by, n_rows)
        twins = describe_spelling_variants(all_names, "by")
        if twins:
            warn(f"{twins} They are two segments. If they are one, unify the spelling.")

        codes = all_codes[self.rows]
        is_used = np.bincount(codes, minlength=len(all_names)) > 0
        names = list(compress(all_names, is_used))
        codes = (np.cumsum(is_used) - 1)[codes]

        are_groups = False
        if self.groups is not None:
            are_groups = _count_distinct_rows([codes, self.groups]) == len(names)
        return Segments(codes, len(names), are_groups), names

    @cached_property
    def shares(self) -> Array | None:
        """Under repeated splits, 1 / the number of times that each row is tested."""
        if isinstance(self.rows, slice):
            return None
        n_tests = np.bincount(self.rows)
        if n_tests.max() == 1:
            return None
        return 1 / n_tests[self.rows]

    @property
    def counts(self) -> Array:
        """The number of observed rows that each row stands for."""
        counts = np.ones(len(self.weights)) if self.is_sampled else self.weights
        return counts if self.shares is None else counts * self.shares

    @property
    def is_counted(self) -> bool:
        """Whether each count of rows is a plain binomial one."""
        is_dependent = self.groups is not None or self.is_ordered
        return not (is_dependent or self.is_sampled) and self.shares is None

    @cached_property
    def units(self) -> Units:
        """The independent units. A row that is tested several times is one unit."""
        repeated_rows = None if self.shares is None else np.asarray(self.rows)
        units = Units.of(
            len(self.weights), self.weights, self.groups, repeated_rows, self.is_sampled
        )
        units = units._replace(is_ordered=self.is_ordered)
        if self.shares is None:
            return units
        return units._replace(weights=units.weights * self.shares)


def finite_or_zero(influence: Array) -> Array:
    """Give no influence to the rows of a statistic that is undefined or infinite."""
    return np.nan_to_num(influence, posinf=0, neginf=0)


def segment_variances(
    units: Units, influence: Array, segments: Segments, fixed: Array | None = None
) -> Array:
    """Return the sandwich variance of each segment's statistic.

    It is sum(T^2 / c), where T is a unit's total weighted influence in the segment and
    c its copies. A segment of G groups multiplies that by G / (G - 1), and has NaN if
    G is 1. Without groups, n rows with sampling weights multiply it by n / (n - 1).

    `fixed` marks the positives if a prevalence has fixed each class's total weight,
    which then has no sampling error.
    """
    weighted = units.weights * finite_or_zero(influence)
    # A cluster is the rows of one unit in one segment.
    if units.ids is None:
        cluster_totals = weighted
        cluster_units = np.arange(len(weighted))
        cluster_segments = segments
    else:
        first, clusters = distinct_rows([segments.codes, units.ids])
        cluster_totals = np.bincount(clusters, weighted)
        cluster_units = units.ids[first]
        cluster_segments = segments._replace(codes=segments.codes[first])
    per_copy = cluster_totals / units.copies[cluster_units]
    variances = cluster_segments.totals(cluster_totals * per_copy)

    if fixed is not None:
        # Each class's mean influence m is subtracted from all its rows, in any segment.
        # So T becomes T - m @ W, where W is the unit's weight in each class. The square
        # is expanded, which avoids a table of all units by all segments.
        classes = ~fixed, fixed
        class_weights = np.array([units.totals(rows) for rows in classes])
        means = np.array([segments.totals(weighted * rows) for rows in classes])
        means /= class_weights.sum(axis=1, keepdims=True)
        cross_terms = np.array(
            [
                cluster_segments.totals(per_copy * weights[cluster_units])
                for weights in class_weights
            ]
        )
        gram = class_weights @ (class_weights / units.copies).T
        variances += np.sum(means * (gram @ means - 2 * cross_terms), axis=0)
    variances = variances.clip(0)

    if units.ids is not None:
        n_groups = cluster_segments.totals(units.copies[cluster_units])
        df = np.where(n_groups > 1, n_groups - 1, np.nan)
        return variances * (1 + 1 / df)
    n_rows = units.n_pooled or units.n_units()
    if units.is_sampled and n_rows > 1:
        return variances * n_rows / (n_rows - 1)
    return variances


def segment_correlations(
    units: Units, influence: Array, segments: Segments
) -> sparse.csr_array | None:
    """Return the correlations between segments' statistics, if they share any group.

    With T_a and T_b each group's total weighted influence in two segments, theirs is
    sum(T_a * T_b) / sqrt(sum(T_a^2) * sum(T_b^2)), or 0 if either has no variance.
    """
    if units.ids is None:
        return None
    weighted = units.weights * influence / np.sqrt(units.copies[units.ids])
    # A table of segments by groups. Entries in the same cell are summed.
    totals = sparse.csr_array(
        (finite_or_zero(weighted), (segments.codes, units.ids)),
        shape=(segments.count, units.ids.max() + 1),
    )
    segments_per_group = np.bincount(totals.indices)
    if segments_per_group.max() == 1:
        return None

    norms = np.sqrt(totals.power(2).sum(axis=1))
    normalised = sparse.diags_array(1 / np.where(norms > 0, norms, np.inf)) @ totals
    return normalised @ normalised.T
