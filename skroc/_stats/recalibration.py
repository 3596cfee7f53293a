"""Logistic regressions of outcomes on the logits of their risks, in each segment."""

import numpy as np
from scipy.special import expit, logit

from skroc._stats.design import Segments
from skroc._validation.arrays import Array, Numbers

_MAX_NEWTON_STEPS = 60
_MAX_STEP_LENGTH = 2  # in logits, since a full step can overshoot


def finite_logits(risks: Array) -> Array:
    """Return logits, with a risk of 0 or 1 moved halfway to the nearest other."""
    interior = risks[(risks > 0) & (risks < 1)]
    if not len(interior):
        return np.full(len(risks), np.nan)
    lowest = max(interior.min(initial=0.5) / 2, 1e-300)
    highest = min((1 + interior.max(initial=0.5)) / 2, 1 - 1e-16)
    return logit(risks.clip(lowest, highest))


def fit_recalibration(
    y: Array, logits: Array, weights: Array, segments: Segments, *, fit_slope: bool
) -> tuple[Array, Array, Array]:
    """Fit logit P(y = 1) = a + b * logits in each segment (Cox, 1958).

    Return the slope b, or else the intercept a at b = 1; each row's leverage; and its
    fitted probability. The leverage is not the hat value, but the coefficient's entry
    of inv(X'WX) x, so a row's influence is its leverage times its residual. Newton's
    method runs on all segments at once, since there may be many.
    """

    def total(values: Numbers) -> Array:
        return segments.totals(weights * values)

    def by_row(values: Array) -> Array:
        return values[segments.codes] if segments.count > 1 else values

    if fit_slope:  # from the best flat line, a full step seldom overshoots
        intercept = logit(total(y) / total(1))
        slope = np.zeros(segments.count)
    else:
        intercept = np.zeros(segments.count)
        slope = np.ones(segments.count)

    slope_step = np.zeros(segments.count)
    for _ in range(_MAX_NEWTON_STEPS):
        fitted = expit(by_row(intercept) + by_row(slope) * logits)
        residuals = y - fitted
        variances = fitted * (1 - fitted)
        information = total(variances)

        if fit_slope:
            # About their weighted mean, the logits are uncorrelated with the intercept,
            # so each coefficient takes its own step.
            mean_logit = total(variances * logits) / information
            centered = logits - by_row(mean_logit)
            logit_variance = total(variances * centered**2) / information
            logit_variance[logit_variance <= 1e-20] = np.nan  # the risks are all alike
            leverages = centered / by_row(logit_variance * information)

            slope_step = total(residuals * leverages)
            step_length = np.abs(slope_step) * np.sqrt(logit_variance)
            slope_step /= np.fmax(step_length / _MAX_STEP_LENGTH, 1)
            slope += slope_step
            intercept -= slope_step * mean_logit
        else:
            leverages = by_row(1 / information)

        intercept_step = total(residuals) / information
        intercept_step = intercept_step.clip(-_MAX_STEP_LENGTH, _MAX_STEP_LENGTH)
        intercept += intercept_step

        is_moving = np.abs(intercept_step) + np.abs(slope_step) > 1e-10
        if not is_moving.any():
            break

    # A fit that never converges has one class, or two that are separated.
    has_both_classes = (total(y) > 0) & (total(~y) > 0)
    has_converged = ~is_moving & has_both_classes & np.isfinite(intercept)
    coefficients = np.where(has_converged, slope if fit_slope else intercept, np.nan)
    return coefficients, leverages, fitted


def fit_bend(
    y: Array, logits: Array, fitted: Array, weights: Array, segments: Segments
) -> tuple[Array, Array]:
    """Add a squared term to a recalibration's `fitted` line, by one Newton step.

    Return its coefficient and each row's leverage, whose test is Rao's score test. The
    square is made orthogonal to the line, and scaled to a root mean square of 1. So the
    coefficient is the bend's typical size in log odds, and above 0 if the ends turn up.
    """
    information = weights * fitted * (1 - fitted)
    total_information = segments.totals(information)

    def mean(values: Array) -> Array:
        totals = segments.totals(information * values)
        return (totals / total_information)[segments.codes]

    line = logits - mean(logits)
    line /= np.sqrt(mean(line**2))
    square = line**2 - 1 - mean(line**3) * line
    size = np.sqrt(mean(square**2))
    size[size < 1e-6] = np.nan  # two risks always lie on a line
    leverages = square / size / total_information[segments.codes]
    return segments.totals(weights * leverages * (y - fitted)), leverages
