"""The one rule for rows that come in groups: z becomes t(df) times sqrt(d).

Every interval is first made as for independent rows (Korn and Graubard, 1998).
"""

from collections.abc import Iterable
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import stdtr, stdtrit

from skroc._stats.design import Segments, Units, distinct_rows
from skroc._stats.method_notes import ADJUSTMENT, note
from skroc._validation.arrays import Array, Numbers, kish_size

# Rows in time order are cut into this many blocks, which stand in for groups.
N_BLOCKS = 10
# The level at which two widenings are compared, so that limits and tests agree.
_USUAL_LEVEL = 0.95


class DesignEffect(NamedTuple):
    """The degrees of freedom and the design effect of each of some figures."""

    df: Array
    effect: Array

    @classmethod
    def none(cls, n_figures: int = 1) -> "DesignEffect":
        """Return those of independent rows."""
        return cls(np.full(n_figures, np.inf), np.ones(n_figures))

    def z(self, level: float) -> Array:
        """Return the critical value. It is infinite where one group holds all rows."""
        student = stdtrit(self.df, (1 + level) / 2)
        return np.where(self.df > 0, student, np.inf) * np.sqrt(self.effect)

    def rows_per_trial(self, level: float) -> Array:
        """Return how many rows are worth one independent row, at this level."""
        return (self.z(level) / DesignEffect.none().z(level)) ** 2

    def test(self, score: Array) -> tuple[Array, Array]:
        """Turn a score statistic into Student's. Return that and its p-value."""
        statistic = np.where(self.df > 0, score / np.sqrt(self.effect), 0)
        pvalue = np.where(self.df > 0, 2 * stdtr(self.df, -np.abs(statistic)), 1)
        return statistic, pvalue

    def wider(self, other: "DesignEffect") -> "DesignEffect":
        """Take, for each figure, whichever of two gives the wider interval."""
        return _either(self.z(_USUAL_LEVEL) >= other.z(_USUAL_LEVEL), self, other)

    def narrower(self, other: "DesignEffect") -> "DesignEffect":
        """Take, for each figure, whichever of two gives the narrower interval."""
        return _either(self.z(_USUAL_LEVEL) <= other.z(_USUAL_LEVEL), self, other)


def _either(is_first: Array, first: DesignEffect, second: DesignEffect) -> DesignEffect:
    return DesignEffect(*np.where(is_first, first, second))


def widest(widenings: Iterable[DesignEffect], n_figures: int = 1) -> DesignEffect:
    """Take the widest of those that several groupings give."""
    return reduce(DesignEffect.wider, widenings, DesignEffect.none(n_figures))


def time_blocks(segments: Segments) -> Array:
    """Cut each segment's rows, which are in time order, into consecutive blocks."""
    note(
        ADJUSTMENT,
        "Rows that are close in time may be alike, so the tested rows are cut into "
        f"{N_BLOCKS} consecutive blocks, which count as groups (batch means).",
    )
    sizes = np.bincount(segments.codes)
    places = np.empty(len(segments.codes), dtype=np.intp)
    places[np.argsort(segments.codes, kind="stable")] = np.arange(len(places))
    places -= (np.cumsum(sizes) - sizes)[segments.codes]
    return segments.codes * N_BLOCKS + places * N_BLOCKS // sizes[segments.codes]


class Influences(NamedTuple):
    """How rows move a figure in each segment. Like rows may share one entry."""

    segments: Segments
    classes: Array
    weights: Array
    copies: Array  # the independent rows that share each weight
    values: Array  # for a unit of weight

    def variances(self) -> Array:
        """Return each segment's variance, were the rows independent."""
        return self.segments.totals((self.weights * self.values) ** 2 / self.copies)


def design_effect_of(
    units: Units,
    influence: Array,
    classes: Array,
    segments: Segments | None = None,
    *,
    has_ceiling: bool = False,
) -> DesignEffect:
    """Return what groups and the order in time do to a figure in each segment.

    A figure of the rows' outcomes `has_ceiling`: see `Clusters.ceiling`.
    """
    segments = segments or Segments.single(len(classes))
    values = np.nan_to_num(influence, posinf=0, neginf=0)
    rows = Influences(segments, classes, units.weights, units.apart().copies, values)
    found = []
    if units.ids is not None:
        found.append(Clusters(rows, units.ids, units.copies[units.ids]))
    if units.is_ordered:
        found.append(Clusters(rows, time_blocks(segments)))
    each = (
        own.design_effect().narrower(own.ceiling())
        if has_ceiling
        else own.design_effect()
        for own in found
    )
    return widest(each, segments.count)


class _Sizes(NamedTuple):
    """Kish's effective numbers of rows and of groups, in each of some sets of rows."""

    n_rows: Array
    n_groups: Array

    @property
    def greatest_effect(self) -> Array:
        """The design effect if each group's rows were all alike."""
        return np.fmax(self.n_rows / self.n_groups, 1)

    @property
    def df(self) -> Array:
        """G - 1, or more where most groups hold one row, and leave d little room."""
        room = np.minimum(self.greatest_effect - 1, 1)
        return np.where(room > 1e-9, np.maximum(self.n_groups - 1, 0) / room, np.inf)


class Clusters:
    """Influences added up by segment, class and group.

    `copies` is for a group that stands for several identical, independent ones.
    `unseen` is each segment's variance from a row of a kind that did not occur.
    """

    @np.errstate(all="ignore")
    def __init__(
        self, rows: Influences, groups: Array, copies: Numbers = 1, unseen: Numbers = 0
    ) -> None:
        _note_rule()
        segments = rows.segments
        self._rows, self._unseen = rows, np.broadcast_to(unseen, segments.count)
        self._independent = rows.variances()
        first, self._units = distinct_rows([segments.codes, groups])
        self._owners = segments._replace(codes=segments.codes[first])
        self._groups = groups[first]
        scaled = rows.weights / np.sqrt(copies)
        self._unit_sizes = np.bincount(self._units, scaled)
        self._totals = np.bincount(self._units, scaled * rows.values)
        self._weights = segments.totals(rows.weights)
        self._squares = segments.totals(rows.weights**2 / rows.copies)
        self._all = _Sizes(
            kish_size(self._weights, self._squares),
            kish_size(self._weights, self._owners.totals(self._unit_sizes**2)),
        )
        self._add_classes(scaled)

    def _add_classes(self, scaled: Array) -> None:
        """Find each segment's least df and greatest effect, and undo the centring."""
        rows, n_segments = self._rows, self._rows.segments.count
        first, strata = distinct_rows([rows.segments.codes, rows.classes])
        owners = rows.segments._replace(codes=rows.segments.codes[first])
        first, cells = distinct_rows([strata, self._units])
        weights = np.bincount(strata, rows.weights)
        shares = np.bincount(cells, scaled) / weights[strata[first]]
        sizes = _Sizes(
            kish_size(weights, np.bincount(strata, rows.weights**2 / rows.copies)),
            1 / np.bincount(strata[first], shares**2),
        )
        self._df = np.full(n_segments, np.inf)
        np.fmin.at(self._df, owners.codes, sizes.df)
        self._most = self._all.greatest_effect
        np.fmax.at(self._most, owners.codes, sizes.greatest_effect)

        # A group with the share w of a class pulls the estimate towards itself, which
        # leaves 1 - 2w + 1/G of its squared total: (G - 1) / G for equal groups. Each
        # class counts by its part in the variance.
        parts = np.bincount(strata, (rows.weights * rows.values) ** 2 / rows.copies)
        parts = np.nan_to_num(parts / self._independent[owners.codes])
        has_rows = sizes.n_rows > 1 + 1e-9
        slopes = np.where(has_rows, parts, 0)
        base = np.where(has_rows, parts * (1 + 1 / sizes.n_groups), parts)
        pulls = np.bincount(self._units[first], 2 * slopes[strata[first]] * shares)
        kept = owners.totals(base)[self._owners.codes] - pulls
        self._totals = self._totals / np.sqrt(kept.clip(1e-6, 1))

    @cached_property
    def _grouped(self) -> Array:
        """Each segment's variance by the groups, with the unseen row's at its most."""
        return self._owners.totals(self._totals**2) + self._most * self._unseen

    @np.errstate(all="ignore")
    def design_effect(self) -> DesignEffect:
        """Return the widening of each segment's figure."""
        effect = self._grouped / (self._independent + self._unseen)
        # Where nothing varies, that is NaN, and the rows of a group may be all alike.
        return DesignEffect(self._df, np.fmin(np.maximum(effect, 1), self._most))

    @np.errstate(all="ignore")
    def ceiling(self) -> DesignEffect:
        """Return the widening of a binomial count, were each group's rows all alike.

        Such a figure needs no more, however few groups hold a rare class.
        """
        return DesignEffect(self._all.df, self._most)

    @np.errstate(all="ignore")
    def between(
        self, a: Array, b: Array, turned: Array
    ) -> tuple[DesignEffect, DesignEffect]:
        """Return the widening and the ceiling of differences between segments.

        `turned` is the most that one row would add to each segment's variance by
        turning out otherwise.
        """
        shared = self._products(self._unit_sizes, a, b)
        squares = self._owners.totals(self._unit_sizes**2)
        weights = self._weights[a] + self._weights[b]
        both = _Sizes(
            kish_size(weights, self._squares[a] + self._squares[b]),
            kish_size(weights, squares[a] + squares[b] + 2 * shared),
        )
        most = np.maximum.reduce([both.greatest_effect, self._most[a], self._most[b]])
        variances = self._independent + self._unseen
        independent = variances[a] + variances[b]

        # Without a group in common there are two means, and Welch's df.
        own = self.design_effect()
        parts = np.array([variances[a], variances[b]]) / independent
        apart = DesignEffect(
            1 / np.sum(parts**2 / own.df[[a, b]], axis=0),
            np.sum(parts * own.effect[[a, b]], axis=0),
        )

        # Groups that pair two segments' rows can beat independent ones. As in Agresti
        # and Min's interval, added rows keep few disagreements from passing for none.
        covariance = self._products(self._totals, a, b)
        effect = (self._grouped[a] + self._grouped[b] - 2 * covariance) / independent
        least = np.fmin(effect + (turned[a] + turned[b]) / independent, 1)
        paired = DesignEffect(
            np.minimum.reduce([both.df, own.df[a], own.df[b]]),
            np.fmin(np.maximum(effect, least), most),
        )
        is_paired = (shared > 0) | np.isnan(apart.df + apart.effect)
        all_df = np.minimum.reduce([both.df, self._all.df[a], self._all.df[b]])
        return _either(is_paired, paired, apart), DesignEffect(all_df, most)

    def _products(self, values: Array, a: Array, b: Array) -> Array:
        """Sum two segments' products over the groups, without a table for each pair."""
        used, places = np.unique([a, b], return_inverse=True)
        shape = self._owners.count, self._groups.max() + 1
        cells = self._owners.codes, self._groups
        table = sparse.csr_array((values, cells), shape=shape)[used]
        first, second = places.reshape(2, -1)
        return np.ravel((table @ table.T).toarray()[first, second])


def _note_rule() -> None:
    note(
        ADJUSTMENT,
        "For the groups, z becomes Student's t on Kish's effective number of groups "
        "less one, in the class that has fewest, times the root of the design effect. "
        "That is the variance of the groups' summed influences, corrected for each "
        "group's leverage, over that of independent rows. It is kept between 1 and its "
        "value were each group's rows all alike.",
        "Korn and Graubard (1998). Confidence intervals for proportions with small "
        "expected number of positive counts estimated from survey data. Survey "
        "Methodology 24, 193-201.",
    )
