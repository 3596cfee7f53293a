"""A risk curve of a few round knots, which can be read, and lists no row's score."""

import math
from bisect import bisect_left
from functools import cache
from typing import TypeAlias

import numpy as np
from scipy.special import expit, logit

from skroc._roc.tally import Tally, interpolate
from skroc._rules.calibration import MAX_RISK, MIN_RISK, Calibrator
from skroc._rules.rounding import round_between
from skroc._validation.arrays import Array

# An error in the log odds that is not worth another knot.
_TOLERANCE = 0.01
_N_BALANCING_STEPS = 4
_RISK_DIGITS = 4

# The position of a score, and -1 or 1 for a knot just below or above it.
_Place: TypeAlias = tuple[int, int]


def with_few_knots(calibrator: Calibrator, tally: Tally, max_knots: int) -> Calibrator:
    """Return nearly the same risks, from knots that lie between the tally's scores."""
    assert calibrator.parameters is not None
    scores, risks = calibrator.parameters
    row_scores = tally.scores[::-1]
    if len(scores) == 1:  # all rows have one risk, so any knot will do
        knot = 1.0 if scores[0] == 0 else 0.0
        return calibrator._replace(parameters=np.array([[knot], risks]))

    knots, knot_risks = _choose_knots(scores, risks, row_scores, max_knots)
    bins = scores.searchsorted(row_scores, "right").clip(1) - 1
    sizes = np.bincount(bins, (tally.negatives + tally.positives)[::-1], len(scores))
    knot_risks = _balance(knots, knot_risks, scores, risks, sizes)
    rounded = np.maximum.accumulate([_round_risk(risk) for risk in knot_risks.tolist()])
    return calibrator._replace(parameters=np.array([knots, rounded]))


def _choose_knots(
    scores: Array, risks: Array, row_scores: Array, max_knots: int
) -> tuple[Array, Array]:
    """Keep splitting the stretch that has the largest error in the log odds.

    A knot lies beside a score, and takes its risk. The curve rises, so a knot just
    above the score lowers it there, and one just below raises it. With both it is
    exact, which a score of a few grades needs.
    """
    log_odds = _log_odds(risks)

    @cache
    def knot_at(place: _Place) -> float:
        index, side = place
        halfway = scores[index] / 2 + scores[index + side] / 2
        return round_between(float(scores[index]), float(halfway), row_scores)

    def curve_through(places: list[_Place]) -> tuple[Array, Array]:
        knots = np.array([knot_at(place) for place in places])
        return knots, risks[[index for index, _ in places]]

    def errors_of(places: list[_Place]) -> Array:
        return _log_odds(_risks_at(scores, *curve_through(places))) - log_odds

    last = len(scores) - 1
    chosen = [(0, 1), (last, -1)]
    while len(chosen) < max_knots:
        errors = errors_of(chosen)
        worst = int(np.abs(errors).argmax())
        side = 1 if errors[worst] > 0 else -1
        is_close = abs(errors[worst]) < _TOLERANCE or worst in (0, last)
        if is_close or (worst, side) in chosen:
            break

        # Where scores span many powers of ten, a line is all but a step, and the worst
        # score lies next to a knot. Halving the stretch's log odds then gains far more.
        position = bisect_left(chosen, (worst, side))
        (start, _), (stop, _) = chosen[position - 1 : position + 1]
        middle = int(log_odds.searchsorted((log_odds[start] + log_odds[stop]) / 2))
        candidates = [worst, middle] if start < middle < stop else [worst]
        trials = [sorted([*chosen, (index, side)]) for index in candidates]
        largest = [np.abs(errors_of(trial)[start : stop + 1]).max() for trial in trials]
        chosen = trials[np.argmin(largest)]
    return curve_through(chosen)


def _balance(
    knots: Array, knot_risks: Array, scores: Array, risks: Array, sizes: Array
) -> Array:
    """Move each knot's odds until the rows near it expect as many positives as before.

    A chord lies above a convex curve, so without this all low risks would be too high.
    """
    # Each score counts towards its two knots as much as they count towards it.
    shares = np.array([_risks_at(scores, knots, unit) for unit in np.eye(len(knots))])
    weights = shares * sizes

    def pooled_log_odds(values: Array) -> Array:
        totals = weights @ np.column_stack([values, 1 - values])
        return np.subtract(*np.log(totals.clip(MIN_RISK)).T)

    target = pooled_log_odds(risks)
    for _ in range(_N_BALANCING_STEPS):
        shortfall = target - pooled_log_odds(knot_risks @ shares)
        knot_risks = expit(logit(knot_risks.clip(0, 1)) + shortfall)
    return knot_risks


def _risks_at(scores: Array, knots: Array, knot_risks: Array) -> Array:
    return interpolate(scores.clip(knots[0], knots[-1]), knots, knot_risks)


def _log_odds(risks: Array) -> Array:
    return logit(risks.clip(MIN_RISK, MAX_RISK))


def _round_risk(risk: float) -> float:
    """Keep a few digits of a risk, or near 1 of its complement."""
    distance = min(risk, 1 - risk)
    if distance <= 0:
        return risk
    return round(risk, _RISK_DIGITS - 1 - math.floor(math.log10(distance)))
