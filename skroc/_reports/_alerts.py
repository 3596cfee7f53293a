"""What needs attention on new rows: a broken limit, shifted scores, wrong risks."""

import copy
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .._inputs._arrays import Array
from .._plot._run import are_times
from ._contents import Contents
from ._drift import RiskCheck, ScoreShift
from ._layout import number

_WORTH_A_LOOK = 0.1  # the customary bound on the population stability index
_MOST_NAMED = 12


class Limit(NamedTuple):
    """A cap or a floor that a rule was chosen to keep."""

    option: str  # as the user would type it
    measure: str
    value: float
    is_floor: bool
    advice: str


@np.errstate(all="ignore")
def broken_limits(
    contents: Contents, limits: Iterable[Limit], caveat: str
) -> list[str]:
    """Name each limit that some interval lies wholly beyond."""
    alerts, n_segments = [], len(contents.segments)
    for option, measure, value, is_floor, advice in limits:
        tables = [contents.table(measure, [0], [0])[:3, 0, :1]]
        if n_segments:
            strict = copy.copy(contents.owners[measure])
            strict.level = 1 - (1 - contents.level) / n_segments  # Bonferroni's
            segments = np.arange(n_segments)
            tables.append(strict.estimates(measure, np.zeros(1, int), segments)[:3, 0])
        estimates, low, high = np.hstack(tables)
        beyond = value - high if is_floor else low - value
        if where := _where(contents, estimates, beyond):
            title = contents.titles[measure].strip()
            alerts.append(
                f"The limit {option}={value:g} is not kept. {title}: {where}. "
                f"{advice}{caveat}"
            )
    return alerts


@np.errstate(all="ignore")
def shifted_scores(contents: Contents, shift: ScoreShift, caveat: str) -> list[str]:
    """Name each place where the scores have moved, both surely and far."""
    places = np.arange(len(shift.sizes))
    values = shift.figures("score_shift", places, contents.level)[0]
    # Half the level, since the alert on risks takes the whole of it.
    is_sure = shift.pvalues() < (1 - contents.level) / 2 / len(places)
    if not (where := _where(contents, values, is_sure * (values - _WORTH_A_LOOK))):
        return []
    if contents.is_expected:
        caveat = f" Check the risks once outcomes arrive.{caveat}"
    if contents.segments and not are_times(contents):
        caveat += " A segment that has always differed from the whole shows here too."
    return [
        f"The scores have shifted from those of the held-out rows. Score shift (PSI): "
        f"{where}; {_WORTH_A_LOOK} is worth a look. Find out whether the rows or the "
        f"inputs have changed.{caveat}"
    ]


@np.errstate(all="ignore")
def contradicted_risks(contents: Contents, check: RiskCheck, caveat: str) -> list[str]:
    """Name each place where the outcomes are not those that the risks foretold."""
    alpha, found = 1 - contents.level, []
    n_places = 1 + len(contents.segments)
    n_tests = len(check.titles) * n_places
    for measure, title in check.titles.items():
        # Bonferroni's correction, with half the level for the count over all rows.
        places = np.arange(n_places)
        levels = np.full(n_places, 1 - alpha / 2 / n_tests)
        if "[" not in measure:
            levels[0] = 1 - alpha / 2
        values, low, high, *_ = check.figures(measure, places, levels)
        if where := _where(contents, values, np.maximum(low - 1, 1 - high)):
            found.append(f"{title}: {where}.")
    if not found:
        return []
    return [
        "The outcomes contradict the calibrated risks. "
        f"{' '.join(found[:_MOST_NAMED])} "
        "The rule, and any expected figure, rest on those risks: fit again on recent "
        f"outcomes, with any feature that sets these rows apart.{caveat}"
    ]


def _where(contents: Contents, values: Array, excess: Array) -> str:
    """List the worst of the places whose excess is above 0, with their figures."""
    (places,) = np.nonzero(excess > 0)
    worst = np.sort(places[np.argsort(-excess[places])[:_MOST_NAMED]])
    named = [
        f"{number(values[place])} "
        + (f"in segment {contents.segments[place - 1]}" if place else "on all rows")
        for place in worst
    ]
    if n_more := len(places) - len(worst):
        named.append(f"and likewise in {n_more:,} more")
    return ", ".join(named)
