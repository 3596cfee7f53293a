"""Score intervals and tests for any smooth function of a table's shares.

A value of the figure is rejected if Pearson's statistic is too large at the likeliest
table that has this value. Everything here works on a stack of tables at once.
"""

from collections.abc import Callable
from functools import partial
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
_NO_DELTA = 1e-30
# A table has settled when a round moves its figure by this share of a standard error.
_TOLERANCE = 1e-7
_MOST_ROUNDS = 300


class Tables(NamedTuple):
    """Rows that are pooled into kinds, within which they are alike for one figure."""

    counts: Array  # kind by table; 0 for a kind that could occur and did not
    tallies: Array  # total by kind by table: what one such row adds to each total

    def totals(self, counts: Array) -> Array:
        """Return the totals that some counts make, with a column for each table."""
        return np.einsum("dkt,kt->dt", self.tallies, counts)


def value_and_gradient(formula: Formula, totals: Array) -> tuple[Array, Array]:
    """Return each table's figure, and its slope in each total."""
    steps = 1j * _COMPLEX_STEP * np.eye(len(totals))
    stepped = formula(totals[:, None] + steps[:, :, None])
    return stepped[0].real, stepped.imag / _COMPLEX_STEP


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
    twice = np.tile(np.arange(len(z)), 2)
    both = Tables(*(_take(values, twice) for values in tables))
    fitted = _likeliest(formula, both, np.repeat([-1.0, 1.0], len(z)), z[twice])
    return formula(both.totals(fitted)).reshape(2, -1)


def score_statistic(formula: Formula, tables: Tables, null: Array) -> Array:
    """Return the signed z at which a limit reaches `null`."""
    tables = Tables(*(_take(values, np.arange(len(null))) for values in tables))
    signs = np.sign(formula(tables.totals(tables.counts)) - null)
    fitted = _likeliest(formula, tables, -signs, np.zeros(len(null)), null)
    pearson = np.sum((tables.counts - fitted) ** 2 / fitted, axis=0)
    # A null that leaves no room for a row that occurred is false for certain.
    is_refuted = np.any((tables.counts > 0) & (fitted <= 10 * _NUDGE), axis=0)
    return signs * np.where(is_refuted, np.inf, np.sqrt(pearson))


def _likeliest(
    formula: Formula, tables: Tables, signs: Array, z: Array, null: Array | None = None
) -> Array:
    """Return the fitted counts: `z` away in the direction of `signs`, or at `null`.

    Each round solves the problem for the figure's tangent at the current table. The
    observed kinds move towards that solution, and the empty kinds share what they
    leave, in a mix that moves towards the steepest.
    """
    fitted, active = np.maximum(tables.counts, _NUDGE), np.arange(len(z))
    observed, mix = _Path.at(tables.counts), _Path.at(np.zeros_like(fitted))
    found, delta = np.empty_like(fitted), np.full(len(z), np.nan)
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        counts, before = tables.counts, fitted
        n_rows, is_empty = counts.sum(axis=0), counts == 0
        value, gradient = value_and_gradient(formula, tables.totals(fitted))
        slopes = np.einsum("dt,dkt->kt", signs[active] * gradient, tables.tallies)
        of_empty = np.where(is_empty, slopes, -np.inf)
        is_steepest = is_empty & (of_empty == of_empty.max(axis=0))
        mix = mix.towards(is_steepest / np.maximum(is_steepest.sum(axis=0), 1))
        gaps = np.where(is_empty, _dot(mix.place, slopes), slopes).max(axis=0) - slopes

        observed_gap, excess = _dot(counts, gaps), z[active] ** 2 / n_rows
        aim = 1 / (1 + excess)
        if null is not None:
            # The tangent may not reach the null, so no round goes all the way to 0.
            gap = _dot(fitted, gaps)
            wanted = gap - signs[active] * (null[active] - value)
            aim = np.maximum(wanted, gap / 10) / observed_gap
        gaps = np.where(is_empty, 1, gaps * (n_rows / observed_gap))
        target, delta = _tilted(counts / n_rows, gaps, aim, aim * excess, delta)
        observed = observed.towards(n_rows * target)
        left_over = n_rows - observed.place.sum(axis=0)
        fitted = np.maximum(observed.place + left_over * mix.place, _NUDGE)

        std_error = np.sqrt(_dot(before * slopes, slopes))
        change = _dot(np.abs(fitted - before), np.abs(slopes))
        goes_on = change > _TOLERANCE * (std_error + np.abs(value) / 1e5)
        if not (rounds_left and goes_on.any()):
            break
        if not goes_on.all():
            found[:, active[~goes_on]] = fitted[:, ~goes_on]
            keep = partial(_take, tables=np.flatnonzero(goes_on))
            fitted, active, delta = map(keep, (fitted, active, delta))
            tables = Tables(*map(keep, tables))
            observed, mix = _Path(*map(keep, observed)), _Path(*map(keep, mix))
    found[:, active] = fitted
    return found


class _Path(NamedTuple):
    """A damped approach to a target that shifts, with a column for each table."""

    place: Array
    last_move: Array
    step: Array

    @classmethod
    def at(cls, place: Array) -> "_Path":
        return cls(place, np.zeros_like(place), np.ones(place.shape[1]))

    def towards(self, target: Array) -> "_Path":
        move = target - self.place
        # A move that turns back shows how far the last one overshot. A step that grew
        # again any faster could fall into a cycle.
        back = -_dot(move, self.last_move) / _dot(self.last_move, self.last_move)
        shorter, longer = self.step / (1 + np.minimum(back, 1)), 1.1 * self.step
        step = np.where(back > 0, shorter, np.minimum(longer, 1))
        return _Path(self.place + step * move, move, step)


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


def _dot(first: Array, second: Array) -> Array:
    return np.einsum("kt,kt->t", first, second)


def _take(values: Array, tables: Array) -> Array:
    """Keep some tables, with the longer axis contiguous, which NumPy is quickest on."""
    if values.ndim == 1 or len(tables) >= values.shape[-2]:
        return values.take(tables, axis=-1)
    return values.swapaxes(-1, -2).take(tables, axis=-2).swapaxes(-1, -2)
