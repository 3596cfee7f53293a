"""Score intervals and tests for any smooth function of a table's shares.

A value of the figure is rejected if Pearson's statistic is too large at the likeliest
table that has this value. Everything here works on a stack of tables at once.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from .._inputs._arrays import Array
from ._notes import LIMITS, note

# From totals, along the first axis, to a figure that does not depend on their scale.
Formula: TypeAlias = Callable[[Array], Array]
# A step this small along the imaginary axis gives a derivative to the last digit.
_COMPLEX_STEP = 1e-40
# The rows left in an empty kind, at which a slope that is infinite at 0 is finite.
_NUDGE = 1e-12
_TOLERANCE = 1e-8
_MOST_ROUNDS = 300


class Tables(NamedTuple):
    """Rows that are pooled into kinds, within which they are alike for one figure."""

    counts: Array  # table by kind; 0 for a kind that could occur and did not
    tallies: Array  # table by total by kind: what one such row adds to each total

    def take(self, tables: Array) -> "Tables":
        """Keep some of the tables."""
        return Tables(self.counts[tables], self.tallies[tables])

    def totals(self) -> Array:
        """Return the totals, with a column for each table."""
        return np.vecdot(self.tallies, self.counts[:, None, :]).T

    def slopes(self, gradient: Array) -> Array:
        """Return how far one more row of each kind moves the figure."""
        return (gradient[:, None, :] @ self.tallies)[:, 0]


def value_and_gradient(formula: Formula, totals: Array) -> tuple[Array, Array]:
    """Return each table's figure, and a row of its slopes in the totals."""
    steps = 1j * _COMPLEX_STEP * np.eye(len(totals))
    stepped = formula(totals[:, :, None] + steps[:, None, :])
    return stepped[:, 0].real, stepped.imag / _COMPLEX_STEP


def score_limits(formula: Formula, tables: Tables, z: Array) -> Array:
    """Return the lower and the upper limits, each table's at its own `z`."""
    note(
        LIMITS,
        "Limits and tests are score ones: a value is rejected if Pearson's statistic "
        "exceeds z squared at the likeliest table that has this value. The table "
        "includes cells that could occur and did not. That gives Wilson's limits for a "
        "share of counted rows, Tango's for a paired difference of shares, and Mee's "
        "and Koopman's for a difference and a ratio between segments.",
        "Lang (2008). Score and profile likelihood confidence intervals for "
        "contingency table parameters. Statistics in Medicine 27, 5975-5990.",
    )
    n_tables = len(z)
    both = tables.take(np.tile(np.arange(n_tables), 2))
    signs = np.repeat([-1.0, 1.0], n_tables)
    fitted = _likeliest(formula, both, signs, np.tile(z, 2))
    return formula(Tables(fitted, both.tallies).totals()).reshape(2, n_tables)


def score_statistic(formula: Formula, tables: Tables, null: Array) -> Array:
    """Return the signed z at which a limit reaches `null`."""
    signs = np.sign(formula(tables.totals()) - null)
    fitted = _likeliest(formula, tables, -signs, np.zeros(len(null)), null)
    return signs * np.sqrt(np.sum((tables.counts - fitted) ** 2 / fitted, axis=1))


def _likeliest(
    formula: Formula, tables: Tables, signs: Array, z: Array, null: Array | None = None
) -> Array:
    """Return the fitted counts: `z` away in the direction of `signs`, or at `null`.

    Each round solves the problem for the figure's tangent at the current table. The
    observed kinds move towards that solution, and the empty kinds share what they
    leave, in a mix that moves towards the steepest.
    """
    found, active = np.maximum(tables.counts, _NUDGE), np.arange(len(z))
    observed, mix = _Path.at(tables.counts), _Path.at(np.zeros(found.shape))
    fitted, kinds = found.copy(), np.arange(found.shape[1])
    for _ in range(_MOST_ROUNDS):
        counts, current = tables.counts, Tables(fitted, tables.tallies)
        n_rows, is_empty = counts.sum(axis=1), counts == 0
        value, gradient = value_and_gradient(formula, current.totals())
        slopes = current.slopes(signs[active, None] * gradient)
        steepest = np.where(is_empty, slopes, -np.inf).argmax(axis=1)
        mix = mix.towards(is_empty & (kinds == steepest[:, None]))
        top = np.where(is_empty, np.vecdot(mix.place, slopes)[:, None], slopes)
        gaps = top.max(axis=1, keepdims=True) - slopes

        observed_gap, excess = np.vecdot(counts, gaps), z[active] ** 2 / n_rows
        aim = 1 / (1 + excess)
        if null is not None:
            # The tangent may not reach the null, so no round goes all the way to 0.
            gap = np.vecdot(fitted, gaps)
            wanted = gap - signs[active] * (null[active] - value)
            aim = np.maximum(wanted, gap / 10) / observed_gap
        gaps = np.where(is_empty, 1, gaps * (n_rows / observed_gap)[:, None])
        observed = observed.towards(_tilted(counts, gaps, aim, aim * excess))
        left_over = n_rows - observed.place.sum(axis=1)
        before = fitted
        fitted = np.maximum(observed.place + left_over[:, None] * mix.place, _NUDGE)
        found[active] = fitted

        std_error = np.sqrt(np.vecdot(before, slopes**2))
        change = np.vecdot(np.abs(fitted - before), np.abs(slopes))
        goes_on = change > _TOLERANCE * (std_error + np.abs(value) / 1e4)
        if not goes_on.any():
            break
        if not goes_on.all():
            tables, fitted = tables.take(goes_on), fitted[goes_on]
            observed, mix = observed.take(goes_on), mix.take(goes_on)
            active = active[goes_on]
    return found


class _Path(NamedTuple):
    """A damped approach to a target that shifts, with a row for each table."""

    place: Array
    last_move: Array
    step: Array

    @classmethod
    def at(cls, place: Array) -> "_Path":
        return cls(place, np.zeros(place.shape), np.ones(len(place)))

    def take(self, tables: Array) -> "_Path":
        return _Path(*(values[tables] for values in self))

    def towards(self, target: Array) -> "_Path":
        move = target - self.place
        has_overshot = np.vecdot(move, self.last_move) < 0
        # A step that grew back any faster could fall into a cycle.
        step = np.where(has_overshot, self.step / 2, np.minimum(1.05 * self.step, 1))
        return _Path(self.place + step[:, None] * move, move, step)


def _tilted(counts: Array, gaps: Array, aim: Array, fall: Array) -> Array:
    """Return counts in proportion to counts / (delta + gaps), as Lagrange gives them.

    The observed mean of `gaps` is 1. Delta makes their new mean aim - fall * delta,
    which for a limit is where Pearson's statistic is z squared.
    """
    n_rows = counts.sum(axis=1, keepdims=True)
    shares = counts / n_rows
    can_move = np.isfinite(gaps).all(axis=1) & (aim < 1)
    gaps = np.where(can_move[:, None], gaps, 1)

    def shortfall_and_slope(delta: Array) -> tuple[Array, Array]:
        inverse = 1 / (delta[:, None] + gaps)
        tilted = shares * inverse
        total = tilted.sum(axis=1)
        shortfall = aim - fall * delta - np.vecdot(tilted, gaps) / total
        return shortfall, fall + np.vecdot(tilted, inverse) / total**2 - 1

    # Newton's method, from the normal approximation. The mean is concave in delta.
    least = np.full(len(aim), 1e-30)
    has_root = can_move & (shortfall_and_slope(least)[0] > 0)
    variance, rest = np.vecdot(shares, (gaps - 1) ** 2), 1 - aim - fall
    start = 2 * variance / (rest + np.sqrt(rest**2 + 4 * fall * variance))
    delta = np.where(has_root, np.maximum(start - 1, aim / 10), least)
    for _ in range(_MOST_ROUNDS if has_root.any() else 0):
        shortfall, slope = shortfall_and_slope(delta)
        has_root &= np.abs(shortfall) > _TOLERANCE / 1e3 * (1 - aim) * aim + 1e-15
        if not has_root.any():
            break
        delta = np.where(has_root, np.fmax(delta + shortfall / slope, delta / 8), delta)

    target = counts * ((aim + (1 - fall) * delta)[:, None] / (delta[:, None] + gaps))
    return np.where(can_move[:, None], target, counts)
