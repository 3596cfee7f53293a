"""The one rule for rows that come in groups, adapted from Korn and Graubard (1998).

Every interval is first made as for independent rows. Its normal quantile z is then
replaced by

    t(G - 1) * sqrt(d)

G is Kish's (1965) effective number of groups, sum(m)^2 / sum(m^2), where m is a group's
rows of one class. It is the least over the classes. The design effect d is the variance
of the groups' summed influences, divided by the variance for independent rows.

Korn and Graubard treat a proportion, and take their degrees of freedom from the plain
number of clusters. The effective G, the bounds on d and the use for other statistics
are skroc's own.
"""

from collections.abc import Iterable
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import stdtr, stdtrit

from skroc._stats.design import (
    Segments,
    Units,
    distinct_rows,
    finite_or_zero,
    index_pairs,
)
from skroc._stats.method_notes import ADJUSTMENT, note
from skroc._validation.arrays import Array, Numbers, kish_size

# Rows in time order are cut into this many blocks, which stand in for groups.
N_BLOCKS = 10
# Two design effects are always compared at this level, so that limits and tests agree.
_COMPARISON_LEVEL = 0.95


class DesignEffect(NamedTuple):
    """The degrees of freedom and the design effect d of each of some statistics."""

    df: Array
    effect: Array

    @classmethod
    def none(cls, n_statistics: int = 1) -> "DesignEffect":
        """Return those of independent rows."""
        return cls(np.full(n_statistics, np.inf), np.ones(n_statistics))

    def z(self, level: float) -> Array:
        """Return t(df) * sqrt(d). It is infinite where one group holds all rows."""
        t = stdtrit(self.df, (1 + level) / 2)
        return np.where(self.df > 0, t, np.inf) * np.sqrt(self.effect)

    def rows_per_trial(self, level: float) -> Array:
        """Return d * (t / z)^2: how many rows are worth one independent row."""
        return (self.z(level) / DesignEffect.none().z(level)) ** 2

    def test(self, score: Array) -> tuple[Array, Array]:
        """Return Student's t = score / sqrt(d), and its two-sided p-value."""
        statistic = np.where(self.df > 0, score / np.sqrt(self.effect), 0)
        pvalue = np.where(self.df > 0, 2 * stdtr(self.df, -np.abs(statistic)), 1)
        return statistic, pvalue

    def wider(self, other: "DesignEffect") -> "DesignEffect":
        """Take, for each statistic, whichever of two gives the wider interval."""
        is_wider = self.z(_COMPARISON_LEVEL) >= other.z(_COMPARISON_LEVEL)
        return _where(is_wider, self, other)

    def narrower(self, other: "DesignEffect") -> "DesignEffect":
        """Take, for each statistic, whichever of two gives the narrower interval."""
        is_narrower = self.z(_COMPARISON_LEVEL) <= other.z(_COMPARISON_LEVEL)
        return _where(is_narrower, self, other)


def _where(is_first: Array, first: DesignEffect, second: DesignEffect) -> DesignEffect:
    return DesignEffect(
        df=np.where(is_first, first.df, second.df),
        effect=np.where(is_first, first.effect, second.effect),
    )


def widest_design_effect(
    effects: Iterable[DesignEffect], n_statistics: int = 1
) -> DesignEffect:
    """Take, for each statistic, whichever gives the widest interval."""
    return reduce(DesignEffect.wider, effects, DesignEffect.none(n_statistics))


def time_blocks(segments: Segments) -> Array:
    """Cut each segment's rows, which are in time order, into consecutive blocks.

    Treating the blocks as groups is the method of batch means.
    """
    codes = segments.codes
    sizes = np.bincount(codes)
    starts = np.cumsum(sizes) - sizes

    ranks = np.empty(len(codes), dtype=np.intp)
    ranks[np.argsort(codes, kind="stable")] = np.arange(len(codes))
    ranks -= starts[codes]  # now within the segment
    return codes * N_BLOCKS + ranks * N_BLOCKS // sizes[codes]


class Influences(NamedTuple):
    """Each row's influence on its segment's statistic. Like rows may share an entry."""

    segments: Segments
    classes: Array
    weights: Array
    copies: Array  # the independent rows that share each weight
    values: Array  # per unit of weight

    @property
    def squares(self) -> Array:
        """Each entry's term in the variance for independent rows."""
        return (self.weights * self.values) ** 2 / self.copies

    def variances(self) -> Array:
        """Return each segment's variance, if the rows were independent."""
        return self.segments.totals(self.squares)


def estimate_design_effect(
    units: Units,
    influence: Array,
    classes: Array,
    segments: Segments | None = None,
    *,
    has_ceiling: bool = False,
) -> DesignEffect:
    """Return the design effect of each segment's statistic.

    With both groups and an order in time, the wider interval is taken. A statistic of
    the rows' outcomes `has_ceiling`: see `Clusters.ceiling`.
    """
    segments = segments or Segments.single(len(classes))
    rows = Influences(
        segments=segments,
        classes=classes,
        weights=units.weights,
        copies=units.ungrouped().copies,
        values=finite_or_zero(influence),
    )
    groupings = []
    if units.ids is not None:
        groupings.append(Clusters(rows, units.ids, units.copies[units.ids]))
    if units.is_ordered:
        groupings.append(Clusters(rows, time_blocks(segments)))

    effects = []
    for clusters in groupings:
        effect = clusters.design_effect()
        if has_ceiling:
            effect = effect.narrower(clusters.ceiling())
        effects.append(effect)
    return widest_design_effect(effects, segments.count)


def _worst_case(n_rows: Array, n_groups: Array) -> DesignEffect:
    """Return the design effect if each group's rows were perfectly correlated.

    For Kish's effective numbers of rows n and of groups G, that is d = n / G. The
    degrees of freedom are (G - 1) / min(d - 1, 1). That is more than G - 1 where most
    groups hold one row, because an estimate of d then has little room to be wrong.
    """
    effect = np.fmax(n_rows / n_groups, 1)
    room = np.minimum(effect - 1, 1)
    df = np.where(room > 1e-9, np.maximum(n_groups - 1, 0) / room, np.inf)
    return DesignEffect(df, effect)


class Clusters:
    """Influences summed within clusters: the rows of one group in one segment.

    `copies` is for a group that stands for several identical, independent ones.
    `unseen` is each segment's variance from a row in a cell that was not observed.
    """

    @np.errstate(all="ignore")
    def __init__(
        self, rows: Influences, groups: Array, copies: Numbers = 1, unseen: Numbers = 0
    ) -> None:
        _note_design_effect()
        segments = rows.segments
        first, clusters = distinct_rows([segments.codes, groups])
        scaled_weights = rows.weights / np.sqrt(copies)

        # For each cluster.
        self._segments = segments._replace(codes=segments.codes[first])
        self._groups = groups[first]
        self._sizes = np.bincount(clusters, scaled_weights)
        self._totals = np.bincount(clusters, scaled_weights * rows.values)

        # For each segment.
        self._row_variances = rows.variances()
        self._unseen = np.broadcast_to(unseen, segments.count)
        self._weights = segments.totals(rows.weights)
        self._squared_weights = segments.totals(rows.weights**2 / rows.copies)
        self._squared_sizes = self._segments.totals(self._sizes**2)
        all_classes = _worst_case(
            kish_size(self._weights, self._squared_weights),
            kish_size(self._weights, self._squared_sizes),
        )
        self._df_of_all_classes = all_classes.df
        self._df = np.full(segments.count, np.inf)
        self._max_effect = all_classes.effect

        self._adjust_for_classes(rows, clusters, scaled_weights)

    def _adjust_for_classes(
        self, rows: Influences, clusters: Array, scaled_weights: Array
    ) -> None:
        """Take df and the bound on d from the worst class, and correct for leverage."""
        # A stratum is one class in one segment, and a cell is one class in one cluster.
        first, strata = distinct_rows([rows.segments.codes, rows.classes])
        stratum_segments = rows.segments._replace(codes=rows.segments.codes[first])
        first, cells = distinct_rows([strata, clusters])
        cell_strata = strata[first]
        cell_clusters = clusters[first]

        stratum_weights = np.bincount(strata, rows.weights)
        squared_weights = np.bincount(strata, rows.weights**2 / rows.copies)
        cell_shares = np.bincount(cells, scaled_weights) / stratum_weights[cell_strata]
        n_rows = kish_size(stratum_weights, squared_weights)
        n_groups = 1 / np.bincount(cell_strata, cell_shares**2)
        worst = _worst_case(n_rows, n_groups)
        np.fmin.at(self._df, stratum_segments.codes, worst.df)
        np.fmax.at(self._max_effect, stratum_segments.codes, worst.effect)

        # A group with the share w of a class pulls the estimate towards itself, which
        # leaves 1 - 2w + 1/G of its squared total: (G - 1) / G for equal groups. That
        # is averaged over the classes, by their shares of the variance. A class of one
        # row is not corrected.
        variance_shares = np.nan_to_num(
            np.bincount(strata, rows.squares)
            / self._row_variances[stratum_segments.codes]
        )
        is_corrected = n_rows > 1 + 1e-9
        intercepts = stratum_segments.totals(
            variance_shares * np.where(is_corrected, 1 + 1 / n_groups, 1)
        )
        corrected_shares = np.where(is_corrected, variance_shares, 0)
        leverages = np.bincount(
            cell_clusters, corrected_shares[cell_strata] * cell_shares
        )
        shrinkage = intercepts[self._segments.codes] - 2 * leverages
        self._totals = self._totals / np.sqrt(shrinkage.clip(1e-6, 1))

    @property
    def _independent_variances(self) -> Array:
        """Each segment's variance for independent rows, the unseen one among them."""
        return self._row_variances + self._unseen

    @cached_property
    def _clustered_variances(self) -> Array:
        """Each segment's variance by its groups, with the unseen row's at its most."""
        return self._segments.totals(self._totals**2) + self._max_effect * self._unseen

    @np.errstate(all="ignore")
    def design_effect(self) -> DesignEffect:
        """Return each segment's design effect, kept between 1 and its worst case."""
        ratio = self._clustered_variances / self._independent_variances
        # Where nothing varies the ratio is NaN, and fmin then takes the worst case.
        return DesignEffect(self._df, np.fmin(np.maximum(ratio, 1), self._max_effect))

    def ceiling(self) -> DesignEffect:
        """Return the design effect of a binomial count whose groups each act as one.

        Such a statistic needs no wider interval, however few groups hold a rare class.
        """
        return DesignEffect(self._df_of_all_classes, self._max_effect)

    @np.errstate(all="ignore")
    def of_differences(
        self, a: Array, b: Array, one_row_variances: Array
    ) -> tuple[DesignEffect, DesignEffect]:
        """Return the design effect and the ceiling of segment `a` minus segment `b`.

        `one_row_variances` is the most that one row would add to each segment's
        variance, if it fell in another cell.
        """
        overlap = self._sum_of_products(self._sizes, a, b)
        joint = self._joint_worst_case(a, b, overlap)
        max_effect = np.maximum.reduce(
            [joint.effect, self._max_effect[a], self._max_effect[b]]
        )
        ceiling_df = np.minimum.reduce(
            [joint.df, self._df_of_all_classes[a], self._df_of_all_classes[b]]
        )

        unpaired = self._unpaired(a, b)
        paired = DesignEffect(
            df=np.minimum.reduce([joint.df, self._df[a], self._df[b]]),
            effect=np.fmin(self._paired_effect(a, b, one_row_variances), max_effect),
        )
        is_paired = (overlap > 0) | np.isnan(unpaired.df + unpaired.effect)
        return _where(is_paired, paired, unpaired), DesignEffect(ceiling_df, max_effect)

    def _joint_worst_case(self, a: Array, b: Array, overlap: Array) -> DesignEffect:
        """Return the worst case of two segments' rows, taken together."""
        weights = self._weights[a] + self._weights[b]
        squared_weights = self._squared_weights[a] + self._squared_weights[b]
        squared_sizes = self._squared_sizes[a] + self._squared_sizes[b] + 2 * overlap
        return _worst_case(
            kish_size(weights, squared_weights), kish_size(weights, squared_sizes)
        )

    def _unpaired(self, a: Array, b: Array) -> DesignEffect:
        """Return the design effect of a difference, if no group is in both segments.

        Let s_k be segment k's share of the variance for independent rows. Then
        d = sum(s_k * d_k), and the degrees of freedom are Welch's (1947):
        d^2 / sum((s_k * d_k)^2 / df_k).
        """
        variances = self._independent_variances[[a, b]]
        shares = variances / variances.sum(axis=0)
        of_segments = self.design_effect()
        terms = shares * of_segments.effect[[a, b]]
        effect = terms.sum(axis=0)
        df = effect**2 / np.sum(terms**2 / of_segments.df[[a, b]], axis=0)
        return DesignEffect(df, effect)

    def _paired_effect(self, a: Array, b: Array, one_row_variances: Array) -> Array:
        """Return d for a difference between segments that share groups.

        It is (V_a + V_b - 2 * covariance) by the groups, over V_a + V_b by the rows.
        Pairing can beat independent rows, so d may be below 1. But a few disagreements
        must not pass for none, so it is then raised by one row's variance in each
        segment, up to 1. Agresti and Min (2005) add rows to a paired table likewise.
        """
        independent = self._independent_variances[[a, b]].sum(axis=0)
        clustered = self._clustered_variances[[a, b]].sum(axis=0)
        covariance = self._sum_of_products(self._totals, a, b)
        effect = (clustered - 2 * covariance) / independent
        allowance = (one_row_variances[a] + one_row_variances[b]) / independent
        return np.maximum(effect, np.fmin(effect + allowance, 1))

    def _sum_of_products(self, values: Array, a: Array, b: Array) -> Array:
        """Sum, over the groups, a value in segment `a` times that in segment `b`."""
        # One sparse product of a table of segments by groups serves all the pairs.
        used, (first, second) = index_pairs(a, b)
        table = sparse.csr_array(
            (values, (self._segments.codes, self._groups)),
            shape=(self._segments.count, self._groups.max() + 1),
        )[used]
        products = (table @ table.T).toarray()
        return np.ravel(products[first, second])


def _note_design_effect() -> None:
    note(
        ADJUSTMENT,
        "The intervals allow for the groups, by a design effect and Student's t (Korn "
        "and Graubard, 1998).",
        "Korn and Graubard (1998). Confidence intervals for proportions with small "
        "expected number of positive counts estimated from survey data. Survey "
        "Methodology 24, 193-201.",
    )
