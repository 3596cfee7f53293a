"""How far groups of rows widen a score interval: z becomes t(df) times sqrt(d)."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import stdtr, stdtrit

from .._inputs._arrays import Array
from ._notes import ADJUSTMENT, note


class Widening(NamedTuple):
    """The degrees of freedom and the design effect of each of some figures."""

    df: Array
    effect: Array

    @classmethod
    def none(cls, n_figures: int) -> "Widening":
        """Return those of independent rows."""
        return cls(np.full(n_figures, np.inf), np.ones(n_figures))

    def z(self, level: float) -> Array:
        """Return the critical value. It is NaN where one group holds all the rows."""
        return stdtrit(self.df, (1 + level) / 2) * np.sqrt(self.effect)

    def test(self, score: Array) -> tuple[Array, Array]:
        """Turn a score statistic into Student's. Return that and its p-value."""
        statistic = np.where(self.df > 0, score / np.sqrt(self.effect), 0)
        pvalue = np.where(self.df > 0, 2 * stdtr(self.df, -np.abs(statistic)), 1)
        return statistic, pvalue


class Clusters(NamedTuple):
    """The slopes of some figures, added up by group, with a row for each figure."""

    totals: sparse.csr_array
    # The same with each row's slope taken as its class's root mean square, so that the
    # outcomes do not decide how many groups count; and the squares of those slopes.
    typical: sparse.csr_array
    squares: sparse.csr_array
    independent: Array  # the variance if the rows were independent
    unseen: Array  # what a row of the kinds that did not occur would add to it
    turned: Array  # the most that one row would add by turning out otherwise

    def of(self, figures: Array) -> Widening:
        """Return the widening of some figures."""
        own = self._take(figures)
        return own._widening(own._n_groups() - 1, 1, False)

    def between(self, first: Array, second: Array) -> Widening:
        """Return the widening of the differences between some figures."""
        a, b = self._take(first), self._take(second)
        both = Clusters(
            a.totals - b.totals, *(x + y for x, y in zip(a[1:], b[1:], strict=True))
        )
        # Without a group in common there are two means, and Welch's degrees of
        # freedom. For like segments they come to G - 2.
        are_apart = (a.squares * b.squares).sum(axis=1) == 0
        parts = [own.squares.sum(axis=1) ** 2 / (own._n_groups() - 1) for own in (a, b)]
        welch = both.squares.sum(axis=1) ** 2 / sum(parts)
        df = np.where(are_apart, welch, both._n_groups() - 1)
        return both._widening(df, 1 + are_apart, ~are_apart)

    def _take(self, figures: Array) -> "Clusters":
        return Clusters(*(values[figures] for values in self))

    def _n_groups(self) -> Array:
        """Return Kish's effective number, to which a group without a say adds none."""
        found = self.squares.sum(axis=1) ** 2 / self.squares.power(2).sum(axis=1)
        return np.maximum(found, 1)

    def _widening(
        self, df: Array, n_means: Array | int, are_paired: Array | bool
    ) -> Widening:
        note(
            ADJUSTMENT,
            "For the groups, z is t(G - 1) times the root of the design effect. G is "
            "Kish's effective number of groups, from their sums of squared slopes, "
            "each slope taken at its class's mean square. The design effect is that of "
            "the figure's influence, times G / (G - 1), between 1 and its value were "
            "each group's rows all alike. So that a perfect rate has slopes, one row "
            "is shared among the empty cells, with that greatest effect. Segments that "
            "share no group have Welch's degrees of freedom. For those that do, the "
            "effect may be below 1, after one discordant row is added to each.",
            "Korn and Graubard (1998). Confidence intervals for proportions with small "
            "expected number of positive counts estimated from survey data. Survey "
            "Methodology 24, 193-201.",
        )
        most = np.fmax(self.typical.power(2).sum(axis=1) / self.squares.sum(axis=1), 1)
        grouped = self.totals.power(2).sum(axis=1) * (df + n_means) / df
        effect = (grouped + most * self.unseen) / (self.independent + self.unseen)
        # Groups that pair two segments' rows can beat independent ones. As in Agresti
        # and Min's interval, added rows keep few disagreements from passing for none.
        least = np.where(are_paired, effect + self.turned / self.independent, 1)
        effect = np.fmin(np.maximum(effect, np.fmin(least, 1)), most)
        is_constant = self.independent + self.unseen == 0  # whatever the groups
        return Widening(np.where(is_constant, np.inf, np.nan_to_num(df)), effect)
