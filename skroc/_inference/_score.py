"""Score intervals and tests for any smooth function of a table's shares.

A value of the figure is rejected if Pearson's statistic is too large at the likeliest
table that has this value. Everything here works on a stack of tables at once.
"""

from collections.abc import Callable

import numpy as np

from .._inputs._arrays import Array
from ._likeliest import NUDGE, Formula, Goal, Tables, likeliest
from ._limits import critical_value
from ._notes import LIMITS, note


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
    both = tables.take(np.tile(np.arange(len(z)), 2))
    goal = Goal(np.repeat([-1.0, 1.0], len(z)), np.tile(z, 2), None)
    return formula(both.totals(likeliest(formula, both, goal))).reshape(2, -1)


@np.errstate(all="ignore")
def limits_of_counts(
    formula: Callable[..., Array], counts: Array, level: float
) -> Array:
    """Return the two limits of a function that takes each count of one plain table."""
    tables = Tables(counts[:, None], np.eye(len(counts))[:, :, None])
    z = np.array([critical_value(level)])
    return score_limits(lambda totals: formula(*totals), tables, z)[:, 0]


def score_statistic(formula: Formula, tables: Tables, null: Array) -> Array:
    """Return the signed z at which a limit reaches `null`."""
    tables = tables.take(np.arange(len(null)))
    signs = np.sign(formula(tables.totals(tables.counts)) - null)
    fitted = likeliest(formula, tables, Goal(-signs, np.zeros(len(null)), null))
    # A null that leaves no room for a row that occurred is false for certain.
    is_refuted = np.any((tables.counts > 0) & (fitted <= 10 * NUDGE), axis=0)
    return signs * np.where(is_refuted, np.inf, np.sqrt(tables.pearson(fitted)))
