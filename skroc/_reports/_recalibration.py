"""Logistic regressions of the outcome on the logit of the risk, in every segment."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from .._inference._units import Numbers, Segments
from .._inputs._arrays import Array

_MOST_STEPS = 60


class Fit(NamedTuple):
    """A coefficient by segment. A row's influence on it is leverage times residual."""

    value: Array
    leverages: Array
    fitted: Array


def logits_of(risks: Array) -> Array:
    """Move a risk of exactly 0 or 1 halfway to the nearest one that is not."""
    inner = risks[(risks > 0) & (risks < 1)]
    if not len(inner):
        return np.full(len(risks), np.nan)
    low, high = inner.min(initial=0.5) / 2, (1 + inner.max(initial=0.5)) / 2
    return logit(risks.clip(max(low, 1e-300), min(high, 1 - 1e-16)))


def logistic_fit(
    y: Array, logits: Array, weights: Array, segments: Segments, has_slope: bool
) -> Fit:
    """Fit each segment's slope, or its intercept at a slope of 1, by Newton."""

    def total(values: Numbers) -> Array:
        return segments.totals(weights * values)

    def by_row(values: Array) -> Array:
        return values[segments.codes] if segments.count > 1 else values

    intercept = np.zeros(segments.count)
    slope = np.full(segments.count, float(not has_slope))
    if has_slope:  # from the best flat line, a full step seldom overshoots
        intercept = logit(total(y) / total(1))
    for _ in range(_MOST_STEPS):
        fitted = expit(by_row(intercept) + by_row(slope) * logits)
        residuals, spreads = y - fitted, fitted * (1 - fitted)
        information, turn = total(spreads), np.zeros(segments.count)
        step = (total(residuals) / information).clip(-2, 2)  # a full one can overshoot
        leverages = by_row(1 / information)
        if has_slope:
            # About their weighted mean, the logits are uncorrelated with the intercept.
            centre = total(spreads * logits) / information
            centred = logits - by_row(centre)
            variance = total(spreads * centred**2) / information
            variance[variance <= 1e-20] = np.nan
            leverages = centred / by_row(variance * information)
            turn = total(residuals * leverages)
            turn /= np.fmax(np.abs(turn) * np.sqrt(variance) / 2, 1)  # likewise
            slope += turn
            intercept -= turn * centre
        intercept += step
        if not (is_moving := np.abs(step) + np.abs(turn) > 1e-10).any():
            break
    # A fit that never settles has one class, or two that are separated.
    is_settled = ~is_moving & (total(y) > 0) & (total(~y) > 0) & np.isfinite(intercept)
    value = np.where(is_settled, slope if has_slope else intercept, np.nan)
    return Fit(value, leverages, fitted)
