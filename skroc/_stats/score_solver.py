"""Score intervals and tests for any smooth function f of a table's counts.

For a value of f, let m be the maximum likelihood counts among the tables that have this
value. The value is rejected if Pearson's statistic against the observed counts n,

    X^2 = sum((n - m)^2 / m),

exceeds z^2 (Lang, 2008). Since f does not depend on the table's scale, Lagrange's
conditions for m are

    m = n / (1 - multiplier * g),

where g is the gradient of f in the counts, at m. So an empty cell gets a fitted count
only if its divisor is 0.

Linearising f solves most tables in a few cheap iterations, and a linear f in one. Where
f is too curved for that, Newton's method takes over.

Everything works on a stack of tables at once, which lie along the last axis. In the
subscripts of `einsum`, d is a total, k a cell and t a table.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from skroc._stats.intervals import critical_value
from skroc._stats.method_notes import LIMITS, note
from skroc._validation.arrays import Array

# From totals, along the first axis, to a statistic that does not depend on their scale.
Formula: TypeAlias = Callable[[Array], Array]

# The least fitted count. A gradient that is infinite at 0 is finite here.
_MIN_COUNT = 1e-12
# A step this small along the imaginary axis gives a derivative to the last digit.
_COMPLEX_STEP = 1e-40
# Stands for a delta of 0, and can be divided by.
_MIN_DELTA = 1e-30
# A fit has converged when it moves the statistic by this share of a standard error.
_TOLERANCE = 1e-7
_MAX_LINEAR_ITERATIONS = 20
_MAX_NEWTON_ITERATIONS = 100


class CountTables(NamedTuple):
    """A stack of tables. The rows in one cell all count alike in the statistic."""

    counts: Array  # cell by table; 0 for a cell that could occur and did not
    contributions: Array  # total by cell by table: what one row adds to each total

    def take(self, tables: Array) -> "CountTables":
        """Keep some of the tables."""
        return CountTables(
            counts=_take(self.counts, tables),
            contributions=_take(self.contributions, tables),
        )

    def totals(self, counts: Array) -> Array:
        """Return the totals that some counts make, with a column for each table."""
        return np.einsum("dkt,kt->dt", self.contributions, counts)

    def cell_gradient(self, totals_gradient: Array) -> Array:
        """Turn a gradient in the totals into one in the counts, by the chain rule."""
        return np.einsum("dt,dkt->kt", totals_gradient, self.contributions)

    def pearson(self, fitted: Array) -> Array:
        """Return Pearson's statistic, sum((observed - fitted)^2 / fitted)."""
        return np.sum((self.counts - fitted) ** 2 / fitted, axis=0)


class Constraint(NamedTuple):
    """What each table's fit must meet: X^2 = z^2 for a limit, f = null for a test."""

    signs: Array  # 1 if the statistic is to rise from its estimate, -1 if to fall
    z: Array  # 0 for a test
    null: Array | None  # None for a limit

    def take(self, tables: Array) -> "Constraint":
        """Keep the constraints of some tables."""
        null = None if self.null is None else self.null[tables]
        return Constraint(signs=self.signs[tables], z=self.z[tables], null=null)


class _Iterate(NamedTuple):
    """The state of the search, with a column for each table."""

    fitted: Array
    last_move: Array
    step_size: Array  # the share of a move that is made
    dual: Array  # the linearisation's delta, or Newton's multiplier; NaN at first

    @classmethod
    def starting_at(cls, fitted: Array) -> "_Iterate":
        n_tables = fitted.shape[1]
        return cls(
            fitted=fitted,
            last_move=np.zeros_like(fitted),
            step_size=np.ones(n_tables),
            dual=np.full(n_tables, np.nan),
        )

    def take(self, tables: Array) -> "_Iterate":
        return _Iterate(*(_take(values, tables) for values in self))

    def next_step_size(self, move: Array) -> Array:
        """Shorten the step if a move turns back, which shows that the last overshot."""
        reversal = -_dot(move, self.last_move) / _dot(self.last_move, self.last_move)
        shorter = self.step_size / (1 + np.minimum(reversal, 1))
        # A step that grew again any faster could fall into a cycle.
        longer = np.minimum(1.1 * self.step_size, 1)
        return np.where(reversal > 0, shorter, longer)


# One iteration. It returns the next iterate, and marks the tables that still move.
_Step: TypeAlias = Callable[
    [Formula, CountTables, Constraint, _Iterate], tuple[_Iterate, Array]
]


def score_limits(formula: Formula, tables: CountTables, z: Array) -> Array:
    """Return the lower and the upper limits, each table's at its own `z`.

    They are the two values of the statistic at which X^2 = z^2.
    """
    note(
        LIMITS,
        "Score intervals and tests were used (Lang, 2008), which for a proportion "
        "are Wilson's.",
        "Lang (2008). Score and profile likelihood confidence intervals for "
        "contingency table parameters. Statistics in Medicine 27, 5975-5990.",
    )
    n_tables = len(z)
    doubled = tables.take(np.tile(np.arange(n_tables), 2))  # a copy for each limit
    constraint = Constraint(
        signs=np.repeat([-1.0, 1.0], n_tables), z=np.tile(z, 2), null=None
    )
    fitted = constrained_mle(formula, doubled, constraint)
    return formula(doubled.totals(fitted)).reshape(2, -1)


@np.errstate(all="ignore")
def score_limits_of_counts(
    formula: Callable[..., Array], counts: Array, level: float
) -> Array:
    """Return the two limits of a function that takes each count of one plain table."""
    table = CountTables(
        counts=counts[:, None], contributions=np.eye(len(counts))[:, :, None]
    )
    z = np.array([critical_value(level)])
    return score_limits(lambda totals: formula(*totals), table, z)[:, 0]


def score_statistic(formula: Formula, tables: CountTables, null: Array) -> Array:
    """Return sign(estimate - null) * sqrt(X^2), at the fit under f = null.

    That is the z at which a limit reaches `null`.
    """
    tables = tables.take(np.arange(len(null)))  # for the quicker memory layout
    estimate = formula(tables.totals(tables.counts))
    signs = np.sign(estimate - null)
    constraint = Constraint(signs=-signs, z=np.zeros(len(null)), null=null)
    fitted = constrained_mle(formula, tables, constraint)

    # A null that leaves no room for a row that occurred is false for certain.
    is_refuted = np.any((tables.counts > 0) & (fitted <= 10 * _MIN_COUNT), axis=0)
    return signs * np.where(is_refuted, np.inf, np.sqrt(tables.pearson(fitted)))


def value_and_gradient(formula: Formula, totals: Array) -> tuple[Array, Array]:
    """Return each table's statistic, and its gradient in the totals.

    The derivative is the complex step's, Im f(x + ih) / h (Squire and Trapp, 1998).
    """
    steps = 1j * _COMPLEX_STEP * np.eye(len(totals))
    stepped = formula(totals[:, None] + steps[:, :, None])
    return stepped[0].real, stepped.imag / _COMPLEX_STEP


def constrained_mle(
    formula: Formula, tables: CountTables, constraint: Constraint
) -> Array:
    """Return the maximum likelihood counts of each table, under its constraint."""
    start = np.maximum(tables.counts, _MIN_COUNT)
    fitted, unsolved = _iterate(
        _linear_step, _MAX_LINEAR_ITERATIONS, formula, tables, constraint, start
    )
    if not len(unsolved):
        return fitted

    tables = tables.take(unsolved)
    constraint = constraint.take(unsolved)
    start = _take(fitted, unsolved)
    # Newton's steps are relative, so an empty cell needs a little to grow from.
    smallest = np.where(tables.counts > 0, start, np.inf).min(axis=0)
    start = np.maximum(start, smallest / 1000)
    fitted[:, unsolved], _ = _iterate(
        _newton_step, _MAX_NEWTON_ITERATIONS, formula, tables, constraint, start
    )
    return fitted


def _iterate(
    step: _Step,
    max_iterations: int,
    formula: Formula,
    tables: CountTables,
    constraint: Constraint,
    start: Array,
) -> tuple[Array, Array]:
    """Return the fitted counts, and the indices of the tables that did not converge."""
    fitted = np.empty_like(start)
    active = np.arange(len(constraint.z))
    current = _Iterate.starting_at(start)
    for _ in range(max_iterations):
        current, is_moving = step(formula, tables, constraint, current)
        if is_moving.all():
            continue

        # The tables that have converged leave the stack.
        fitted[:, active] = current.fitted
        moving = np.flatnonzero(is_moving)
        active = active[moving]
        if not len(active):
            return fitted, active
        current = current.take(moving)
        tables = tables.take(moving)
        constraint = constraint.take(moving)

    fitted[:, active] = current.fitted
    return fitted, active


def _is_moving(fitted: Array, move: Array, gradient: Array, value: Array) -> Array:
    """Tell whether a move could change the statistic by more than the tolerance."""
    std_error = np.sqrt(_dot(fitted * gradient, gradient))
    change = _dot(np.abs(move), np.abs(gradient))
    return change > _TOLERANCE * (std_error + np.abs(value) / 1e5)


def _linear_step(
    formula: Formula, tables: CountTables, constraint: Constraint, current: _Iterate
) -> tuple[_Iterate, Array]:
    """Move towards the exact solution for f linearised at the current fit.

    With gap = max(g) - g, scaled to an observed mean of 1, Lagrange's conditions make
    the fitted counts proportional to n / (delta + gap), for some delta >= 0. If their
    mean gap is mu, then X^2 / N = (delta + 1) / (delta + mu) - 1, for N rows. So either
    constraint has the form

        mu = intercept - slope * delta.

    For a limit the intercept is 1 / (1 + z^2 / N), and the slope z^2 / N times that.
    For a test the null fixes mu, and the slope is 0.
    """
    observed = tables.counts
    n_rows = observed.sum(axis=0)
    is_empty = observed == 0
    value, totals_gradient = value_and_gradient(formula, tables.totals(current.fitted))
    gradient = tables.cell_gradient(constraint.signs * totals_gradient)
    gaps = gradient.max(axis=0) - gradient
    observed_gap = _dot(observed, gaps)

    pearson_per_row = constraint.z**2 / n_rows
    if constraint.null is None:
        intercept = 1 / (1 + pearson_per_row)
    else:
        fitted_gap = _dot(current.fitted, gaps)
        null_gap = fitted_gap - constraint.signs * (constraint.null - value)
        # The linearised f may not reach the null, so no step goes all the way to 0.
        intercept = np.maximum(null_gap, fitted_gap / 10) / observed_gap
    slope = intercept * pearson_per_row

    gaps *= n_rows / observed_gap
    is_steepest_empty = is_empty & (gaps < 1e-9)
    gaps[is_empty] = 1  # they have no share to tilt, and must not divide it by 0
    shares, delta = _tilt(observed / n_rows, gaps, intercept, slope, current.dual)

    # The steepest of the empty cells share what the others leave.
    remainder = (1 - shares.sum(axis=0)) / np.maximum(is_steepest_empty.sum(axis=0), 1)
    target = np.maximum(n_rows * (shares + remainder * is_steepest_empty), _MIN_COUNT)

    move = target - current.fitted
    step_size = current.next_step_size(move)
    fitted = np.maximum(current.fitted + step_size * move, _MIN_COUNT)
    following = _Iterate(fitted=fitted, last_move=move, step_size=step_size, dual=delta)
    return following, _is_moving(current.fitted, move, gradient, value)


def _tilt(
    shares: Array, gaps: Array, intercept: Array, slope: Array, last_delta: Array
) -> tuple[Array, Array]:
    """Return new shares in proportion to shares / (delta + gaps), and delta.

    The mean of `gaps` under `shares` is 1. Under the new shares it is to be
    intercept - slope * delta.
    """
    variance = _dot(shares, (gaps - 1) ** 2)
    can_move = np.isfinite(variance) & (intercept < 1)
    # At a delta of 0 the new mean is the harmonic one. If even that is too high, the
    # empty cells make up the rest.
    inverse_harmonic_mean = np.sum(shares / (gaps + _MIN_DELTA), axis=0)
    is_active = can_move & (intercept * inverse_harmonic_mean > 1)

    # The new mean is about 1 - variance / (1 + delta), which gives a quadratic.
    linear_term = 1 - intercept - slope
    root = np.sqrt(linear_term**2 + 4 * slope * variance)
    guess = np.maximum(2 * variance / (linear_term + root) - 1, intercept / 10)
    delta = np.where(last_delta > _MIN_DELTA, last_delta, guess)
    delta = np.where(is_active, delta, _MIN_DELTA)

    # Newton's method, which is safe because the mean is concave in delta.
    for _ in range(_MAX_NEWTON_ITERATIONS):
        if not is_active.any():
            break
        inverse = 1 / (delta + gaps)
        tilted = shares * inverse
        total = tilted.sum(axis=0)
        residual = intercept - slope * delta - _dot(tilted, gaps) / total
        step = residual / (slope + _dot(tilted, inverse) / total**2 - 1)
        is_active &= np.abs(residual) > 1e-15
        delta = np.where(is_active, np.fmax(delta + step, delta / 8), delta)
        is_active &= np.abs(step) > 1e-5 * delta  # the next would be about its square

    tilted = shares * ((intercept + (1 - slope) * delta) / (delta + gaps))
    return np.where(can_move, tilted, shares), delta


def _newton_step(
    formula: Formula, tables: CountTables, constraint: Constraint, current: _Iterate
) -> tuple[_Iterate, Array]:
    """Take a damped Newton step on Lagrange's conditions and the constraint."""
    observed = tables.counts
    fitted = current.fitted
    value, totals_gradient, hessian = _value_gradient_hessian(formula, tables, fitted)
    gradient = tables.cell_gradient(constraint.signs * totals_gradient)
    pearson = tables.pearson(fitted)
    # To first order, X^2 = multiplier^2 * sum(m * g^2).
    first_multiplier = np.sqrt(pearson / _dot(fitted * gradient, gradient))
    multiplier = np.where(np.isnan(current.dual), first_multiplier, current.dual)

    # Lagrange's conditions say that these two are equal.
    ratios = observed / fitted
    divisors = 1 - multiplier * gradient
    # Affine scaling, after Coleman and Li (1996): an empty cell nears 0 from above.
    scales = np.sqrt(fitted / np.maximum(np.abs(divisors), ratios).clip(1e-6))
    curvature = hessian * constraint.signs * multiplier
    solve = _low_rank_solver(tables.contributions * scales, curvature)
    base_move = scales * solve(scales * (ratios - divisors))
    move_per_multiplier = scales * solve(scales * gradient)

    # The multiplier changes by as much as meets the linearised constraint.
    if constraint.null is None:
        normal = 1 - ratios**2  # the gradient of X^2
        residual = 2 * (constraint.z * np.sqrt(pearson) - pearson)
    else:
        normal = gradient
        residual = constraint.signs * (constraint.null - value)
    residual = residual - _dot(normal, base_move)
    multiplier_move = residual / _dot(normal, move_per_multiplier)
    move = base_move + multiplier_move * move_per_multiplier
    move = np.nan_to_num(move, posinf=0, neginf=0)

    # No count of a cell with rows, nor the multiplier, moves by more than its size.
    relative_move = np.max(np.abs(move) / fitted * (observed > 0), axis=0)
    relative_move = np.fmax(relative_move, np.abs(multiplier_move) / multiplier)
    weighted_move = move * np.abs(gradient)
    step_size = current.next_step_size(weighted_move)
    damping = np.fmin(step_size, 1 / relative_move)

    moved = np.clip(fitted + damping * move, fitted / 20, fitted * 20)
    following = _Iterate(
        fitted=np.maximum(moved * observed.sum(axis=0) / moved.sum(axis=0), _MIN_COUNT),
        last_move=weighted_move,
        step_size=step_size,
        dual=np.maximum(multiplier + damping * multiplier_move, multiplier / 5),
    )
    return following, _is_moving(fitted, move, gradient, value)


def _value_gradient_hessian(
    formula: Formula, tables: CountTables, counts: Array
) -> tuple[Array, Array, Array]:
    """Return the statistic, its gradient in the totals, and its Hessian in them.

    The Hessian is the gradient's forward difference.
    """
    totals = tables.totals(counts)
    n_totals = len(totals)
    value, gradient = value_and_gradient(formula, totals)

    magnitudes = np.einsum("dkt,kt->dt", np.abs(tables.contributions), counts)
    steps = 1e-6 * magnitudes + 1e-300
    stepped = totals[:, None] + np.eye(n_totals)[:, :, None] * steps
    _, stepped_gradient = value_and_gradient(formula, stepped.reshape(n_totals, -1))
    hessian = (stepped_gradient.reshape(stepped.shape) - gradient[:, None]) / steps
    return value, gradient, hessian


def _low_rank_solver(
    contributions: Array, curvature: Array
) -> Callable[[Array], Array]:
    """Return a function that multiplies by the inverse of I - A'BA.

    A is `contributions` and B is `curvature`, so the matrix is the identity in all but
    as many directions as there are totals. Each of its eigenvalues is made positive and
    at least 0.1, so that no step heads for a saddle point.
    """
    # Transposing puts the tables first, where NumPy's linear algebra wants them.
    basis, triangle = np.linalg.qr(np.nan_to_num(contributions.T))
    reduced = triangle @ (curvature.T + curvature.T.mT) / 2 @ triangle.mT
    reduced = np.nan_to_num(reduced, posinf=0, neginf=0)
    eigenvalues, eigenvectors = np.linalg.eigh(reduced)
    directions = basis @ eigenvectors
    gains = 1 / np.abs(1 - eigenvalues).clip(0.1) - 1

    def solve(vector: Array) -> Array:
        coordinates = np.einsum("tkd,kt->td", directions, vector)
        return vector + np.einsum("tkd,td->kt", directions, gains * coordinates)

    return solve


def _dot(first: Array, second: Array) -> Array:
    """Sum the products over each table's cells."""
    return np.einsum("kt,kt->t", first, second)


def _take(values: Array, tables: Array) -> Array:
    """Keep some tables, with the longer axis contiguous, which NumPy is quickest on."""
    if values.ndim == 1 or len(tables) >= values.shape[-2]:
        return values.take(tables, axis=-1)
    return values.swapaxes(-1, -2).take(tables, axis=-2).swapaxes(-1, -2)
