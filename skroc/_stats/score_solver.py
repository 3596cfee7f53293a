"""Score intervals and tests for any smooth function of a table's shares.

A value of the figure is rejected if Pearson's statistic is too large at the likeliest
table that has this value. Everything here works on a stack of tables at once.

By Lagrange, each fitted count is the observed one over 1 - multiplier * slope, where
the slope is the figure's at the fitted table. An empty kind gets rows only if that
divisor is 0. Tangents solve most tables in a few cheap rounds, and a linear figure in
one. Where the figure bends too much for them, Newton's method takes over.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from skroc._stats.intervals import critical_value
from skroc._stats.method_notes import LIMITS, note
from skroc._validation.arrays import Array

# From totals, along the first axis, to a figure that does not depend on their scale.
Formula: TypeAlias = Callable[[Array], Array]
# The rows left in an empty kind, at which a slope that is infinite at 0 is finite.
NUDGE = 1e-12
# A step this small along the imaginary axis gives a derivative to the last digit.
_COMPLEX_STEP = 1e-40
_NO_DELTA = 1e-30
# A table has settled when a round moves its figure by this share of a standard error.
_TOLERANCE = 1e-7
_TANGENT_ROUNDS, _MOST_ROUNDS = 20, 100


class CountTables(NamedTuple):
    """Rows that are pooled into kinds, within which they are alike for one figure."""

    counts: Array  # kind by table; 0 for a kind that could occur and did not
    tallies: Array  # total by kind by table: what one such row adds to each total

    def take(self, tables: Array) -> "CountTables":
        """Keep some of the tables."""
        return CountTables(_take(self.counts, tables), _take(self.tallies, tables))

    def totals(self, counts: Array) -> Array:
        """Return the totals that some counts make, with a column for each table."""
        return np.einsum("dkt,kt->dt", self.tallies, counts)

    def slopes(self, gradient: Array) -> Array:
        """Return how far one more row of each kind moves the figure."""
        return np.einsum("dt,dkt->kt", gradient, self.tallies)

    def pearson(self, fitted: Array) -> Array:
        """Return Pearson's statistic."""
        return np.sum((self.counts - fitted) ** 2 / fitted, axis=0)


class Goal(NamedTuple):
    """Which way each figure is to move, and how far: by `z`, or else to `null`."""

    signs: Array
    z: Array
    null: Array | None

    def take(self, tables: Array) -> "Goal":
        """Keep the goals of some tables."""
        null = None if self.null is None else self.null[tables]
        return Goal(self.signs[tables], self.z[tables], null)


class _Fit(NamedTuple):
    """Where the search stands, with a column for each table."""

    counts: Array
    last_move: Array
    step: Array  # the share of a move that is made
    root: Array  # the tangents' delta, or Newton's multiplier; NaN at first

    @classmethod
    def at(cls, counts: Array) -> "_Fit":
        ones = np.ones(counts.shape[1])
        return cls(counts, np.zeros_like(counts), ones, np.nan * ones)

    def step_for(self, move: Array) -> Array:
        """Shorten the step if a move turns back, which shows the last overshoot."""
        back = -_dot(move, self.last_move) / _dot(self.last_move, self.last_move)
        # A step that grew again any faster could fall into a cycle.
        shorter, longer = self.step / (1 + np.minimum(back, 1)), 1.1 * self.step
        return np.where(back > 0, shorter, np.minimum(longer, 1))


# One round, from a fit to the next. It also says which tables have yet to settle.
_Round: TypeAlias = Callable[[Formula, CountTables, Goal, _Fit], tuple[_Fit, Array]]


def value_and_gradient(formula: Formula, totals: Array) -> tuple[Array, Array]:
    """Return each table's figure, and its slope in each total."""
    steps = 1j * _COMPLEX_STEP * np.eye(len(totals))
    stepped = formula(totals[:, None] + steps[:, :, None])
    return stepped[0].real, stepped.imag / _COMPLEX_STEP


def constrained_mle(formula: Formula, tables: CountTables, goal: Goal) -> Array:
    """Return the fitted counts."""
    start = np.maximum(tables.counts, NUDGE)
    fitted, left = _repeat(_tangent, _TANGENT_ROUNDS, formula, tables, goal, start)
    if len(left):
        tables, start = tables.take(left), _take(fitted, left)
        # Newton's steps are relative, so an empty kind needs a little to grow from.
        least = np.where(tables.counts > 0, start, np.inf).min(axis=0)
        start = np.maximum(start, least / 1000)
        fitted[:, left], _ = _repeat(
            _newton, _MOST_ROUNDS, formula, tables, goal.take(left), start
        )
    return fitted


def _repeat(
    one_round: _Round,
    n_rounds: int,
    formula: Formula,
    tables: CountTables,
    goal: Goal,
    start: Array,
) -> tuple[Array, Array]:
    """Return the fitted counts, and the positions of the tables that did not settle."""
    fit, found, left = _Fit.at(start), np.empty_like(start), np.arange(len(goal.z))
    for _ in range(n_rounds):
        fit, goes_on = one_round(formula, tables, goal, fit)
        if goes_on.all():
            continue
        found[:, left] = fit.counts
        kept = np.flatnonzero(goes_on)
        fit, left = _Fit(*(_take(values, kept) for values in fit)), left[kept]
        if not len(left):
            break
        tables, goal = tables.take(kept), goal.take(kept)
    found[:, left] = fit.counts
    return found, left


def _is_unsettled(counts: Array, move: Array, slopes: Array, value: Array) -> Array:
    std_error = np.sqrt(_dot(counts * slopes, slopes))
    change = _dot(np.abs(move), np.abs(slopes))
    return change > _TOLERANCE * (std_error + np.abs(value) / 1e5)


def _tangent(
    formula: Formula, tables: CountTables, goal: Goal, fit: _Fit
) -> tuple[_Fit, Array]:
    """Move towards the solution for the figure's tangent at the current table."""
    counts = tables.counts
    n_rows, is_empty = counts.sum(axis=0), counts == 0
    value, gradient = value_and_gradient(formula, tables.totals(fit.counts))
    slopes = tables.slopes(goal.signs * gradient)
    gaps = slopes.max(axis=0) - slopes
    observed_gap, excess = _dot(counts, gaps), goal.z**2 / n_rows
    aim = 1 / (1 + excess)
    if goal.null is not None:
        # The tangent may not reach the null, so no round goes all the way to 0.
        gap = _dot(fit.counts, gaps)
        wanted = gap - goal.signs * (goal.null - value)
        aim = np.maximum(wanted, gap / 10) / observed_gap
    gaps *= n_rows / observed_gap
    # The steepest of the empty kinds share what the others leave.
    is_steepest = is_empty & (gaps < 1e-9)
    gaps[is_empty] = 1
    target, delta = _tilted(counts / n_rows, gaps, aim, aim * excess, fit.root)
    left_over = (1 - target.sum(axis=0)) / np.maximum(is_steepest.sum(axis=0), 1)
    move = np.maximum(n_rows * (target + left_over * is_steepest), NUDGE) - fit.counts
    step = fit.step_for(move)
    moved = _Fit(np.maximum(fit.counts + step * move, NUDGE), move, step, delta)
    return moved, _is_unsettled(fit.counts, move, slopes, value)


def _tilted(
    shares: Array, gaps: Array, aim: Array, fall: Array, guess: Array
) -> tuple[Array, Array]:
    """Return shares in proportion to shares / (delta + gaps), as Lagrange gives them.

    The observed mean of `gaps` is 1. Delta, which is returned too, makes their new mean
    aim - fall * delta. For a limit, that is where Pearson's statistic is z squared.
    """
    variance, rest = _dot(shares, (gaps - 1) ** 2), 1 - aim - fall
    can_move = np.isfinite(variance) & (aim < 1)
    # At a delta of 0 the new mean is the harmonic one. If even that is too high, the
    # empty kinds make up the rest.
    has_root = can_move & (aim * np.sum(shares / (gaps + _NO_DELTA), axis=0) > 1)
    normal = 2 * variance / (rest + np.sqrt(rest**2 + 4 * fall * variance)) - 1
    delta = np.where(guess > _NO_DELTA, guess, np.maximum(normal, aim / 10))
    delta = np.where(has_root, delta, _NO_DELTA)
    for _ in range(_MOST_ROUNDS):  # Newton's method: the mean is concave in delta
        if not has_root.any():
            break
        inverse = 1 / (delta + gaps)
        tilted = shares * inverse
        total = tilted.sum(axis=0)
        shortfall = aim - fall * delta - _dot(tilted, gaps) / total
        step = shortfall / (fall + _dot(tilted, inverse) / total**2 - 1)
        has_root &= np.abs(shortfall) > 1e-15
        delta = np.where(has_root, np.fmax(delta + step, delta / 8), delta)
        has_root &= np.abs(step) > 1e-5 * delta  # and the next would be its square
    target = shares * ((aim + (1 - fall) * delta) / (delta + gaps))
    return np.where(can_move, target, shares), delta


def _newton(
    formula: Formula, tables: CountTables, goal: Goal, fit: _Fit
) -> tuple[_Fit, Array]:
    """Take a step of Newton's method on Lagrange's conditions and on the goal."""
    counts, fitted = tables.counts, fit.counts
    value, gradient, hessian = _second_order(formula, tables, fitted)
    slopes, pearson = tables.slopes(goal.signs * gradient), tables.pearson(fitted)
    first = np.sqrt(pearson / _dot(fitted * slopes, slopes))
    multiplier = np.where(np.isnan(fit.root), first, fit.root)
    ratios, divisors = counts / fitted, 1 - multiplier * slopes
    # Coleman and Li's scaling, under which an empty kind nears 0 and never passes it.
    scales = np.sqrt(fitted / np.maximum(np.abs(divisors), ratios).clip(1e-6))
    bend = hessian * goal.signs * multiplier
    solve = _solver(tables.tallies * scales, bend)
    plain, per_rise = (scales * solve(scales * b) for b in (ratios - divisors, slopes))
    if goal.null is None:
        of_goal, shortfall = 1 - ratios**2, 2 * (goal.z * np.sqrt(pearson) - pearson)
    else:
        of_goal, shortfall = slopes, goal.signs * (goal.null - value)
    rise = (shortfall - _dot(of_goal, plain)) / _dot(of_goal, per_rise)
    move = np.nan_to_num(plain + rise * per_rise, posinf=0, neginf=0)

    # No observed count, nor the multiplier, moves by more than its own size.
    of_counts = np.max(np.abs(move) / fitted * (counts > 0), axis=0)
    reach = np.fmax(of_counts, np.abs(rise) / multiplier)
    step = fit.step_for(move * np.abs(slopes))
    share = np.fmin(step, 1 / reach)
    fitted = np.clip(fitted + share * move, fitted / 20, fitted * 20)
    fitted = np.maximum(fitted * counts.sum(axis=0) / fitted.sum(axis=0), NUDGE)
    multiplier = np.maximum(multiplier + share * rise, multiplier / 5)
    moved = _Fit(fitted, move * np.abs(slopes), step, multiplier)
    return moved, _is_unsettled(fit.counts, move, slopes, value)


def _second_order(
    formula: Formula, tables: CountTables, counts: Array
) -> tuple[Array, Array, Array]:
    """Return the figure, its gradient and its Hessian in the totals."""
    totals = tables.totals(counts)
    value, gradient = value_and_gradient(formula, totals)
    steps = 1e-6 * np.einsum("dkt,kt->dt", np.abs(tables.tallies), counts) + 1e-300
    nearby = totals[:, None] + np.eye(len(totals))[:, :, None] * steps
    _, changed = value_and_gradient(formula, nearby.reshape(len(totals), -1))
    return value, gradient, (changed.reshape(nearby.shape) - gradient[:, None]) / steps


def _solver(tallies: Array, bend: Array) -> Callable[[Array], Array]:
    """Return a function that multiplies by the inverse of I - A'BA.

    A is `tallies` and B is `bend`, so the matrix is the identity in all but as many
    directions as there are totals. One with little curvature, or of the wrong sign,
    gets some, so that no step heads for a saddle.
    """
    basis, factor = np.linalg.qr(np.nan_to_num(tallies.T))
    within = factor @ (bend.T + bend.T.mT) / 2 @ factor.mT
    bends, directions = np.linalg.eigh(np.nan_to_num(within, posinf=0, neginf=0))
    basis, gains = basis @ directions, 1 / np.abs(1 - bends).clip(0.1) - 1

    def solve(vector: Array) -> Array:
        along = np.einsum("tkd,kt->td", basis, vector)
        return vector + np.einsum("tkd,td->kt", basis, gains * along)

    return solve


def _dot(first: Array, second: Array) -> Array:
    return np.einsum("kt,kt->t", first, second)


def _take(values: Array, tables: Array) -> Array:
    """Keep some tables, with the longer axis contiguous, which NumPy is quickest on."""
    if values.ndim == 1 or len(tables) >= values.shape[-2]:
        return values.take(tables, axis=-1)
    return values.swapaxes(-1, -2).take(tables, axis=-2).swapaxes(-1, -2)


def score_limits(formula: Formula, tables: CountTables, z: Array) -> Array:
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
    both = tables.take(np.tile(np.arange(len(z)), 2))
    goal = Goal(np.repeat([-1.0, 1.0], len(z)), np.tile(z, 2), None)
    return formula(both.totals(constrained_mle(formula, both, goal))).reshape(2, -1)


@np.errstate(all="ignore")
def limits_of_counts(
    formula: Callable[..., Array], counts: Array, level: float
) -> Array:
    """Return the two limits of a function that takes each count of one plain table."""
    tables = CountTables(counts[:, None], np.eye(len(counts))[:, :, None])
    z = np.array([critical_value(level)])
    return score_limits(lambda totals: formula(*totals), tables, z)[:, 0]


def score_statistic(formula: Formula, tables: CountTables, null: Array) -> Array:
    """Return the signed z at which a limit reaches `null`."""
    tables = tables.take(np.arange(len(null)))
    signs = np.sign(formula(tables.totals(tables.counts)) - null)
    fitted = constrained_mle(formula, tables, Goal(-signs, np.zeros(len(null)), null))
    # A null that leaves no room for a row that occurred is false for certain.
    is_refuted = np.any((tables.counts > 0) & (fitted <= 10 * NUDGE), axis=0)
    return signs * np.where(is_refuted, np.inf, np.sqrt(tables.pearson(fitted)))
