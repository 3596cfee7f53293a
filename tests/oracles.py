"""Slow, plain answers from the definitions. Nothing here imports skroc."""

import numpy as np
from scipy import integrate, stats


def _arrays(y, scores, weights):
    y = np.asarray(y).astype(bool)
    return y, np.asarray(scores), np.ones(len(y)) if weights is None else weights


def pair_wins(y, scores):
    """A positive by negative table of 1, 1/2 and 0."""
    y, scores, _ = _arrays(y, scores, None)
    above, below = scores[y][:, None], scores[~y]
    return (above > below) + (above == below) / 2


def auc(y, scores, weights=None):
    y, scores, w = _arrays(y, scores, weights)
    return w[y] @ pair_wins(y, scores) @ w[~y] / (w[y].sum() * w[~y].sum())


def rates_at(y, scores, thresholds, weights=None):
    y, scores, w = _arrays(y, scores, weights)
    flagged = scores >= np.asarray(thresholds)[:, None]
    return flagged @ (w * ~y) / (w @ ~y), flagged @ (w * y) / (w @ y)


def every_threshold(y, scores, weights=None):
    thresholds = np.r_[np.inf, np.unique(scores)[::-1]]
    return thresholds, *rates_at(y, scores, thresholds, weights)


def cheapest_cost(y, scores, fp_cost, fn_cost, weights=None, prevalence=None, **limits):
    """The least mean cost over all cuts within the limits, or None."""
    _, f, t = every_threshold(y, scores, weights)
    p = prevalence or np.average(y, weights=weights)
    flagged = p * t + (1 - p) * f
    allowed = (
        (t >= limits.get("min_tpr", 0) - 1e-12)
        & (f <= limits.get("max_fpr", 1) + 1e-12)
        & (flagged <= limits.get("max_positive_rate", 1) + 1e-12)
    )
    if "min_precision" in limits:
        allowed &= (flagged > 0) & (p * t >= limits["min_precision"] * flagged - 1e-12)
    costs = fp_cost * (1 - p) * f + fn_cost * p * (1 - t)
    return costs[allowed].min() if allowed.any() else None


def auk(y, scores, weights=None, prevalence=None):
    _, f, t = every_threshold(y, scores, weights)
    p = prevalence or np.average(y, weights=weights)

    def kappa(fpr, i):
        tpr = np.interp(fpr, f[i : i + 2], t[i : i + 2])
        flagged = p * tpr + (1 - p) * fpr
        agreement = p * tpr + (1 - p) * (1 - fpr)
        chance = p * flagged + (1 - p) * (1 - flagged)
        return (agreement - chance) / (1 - chance)

    sides = np.flatnonzero(np.diff(f) > 1e-14)
    return sum(integrate.quad(kappa, f[i], f[i + 1], args=(i,))[0] for i in sides)


def h_measure(y, scores, a, b, weights=None, prevalence=None):
    _, f, t = every_threshold(y, scores, weights)
    p = prevalence or np.average(y, weights=weights)
    c = (np.arange(20_000) + 0.5) / 20_000
    loss = (np.outer(c, (1 - p) * f) + np.outer(1 - c, p * (1 - t))).min(axis=1)
    prior = stats.beta.pdf(c, a, b)
    return 1 - loss @ prior / (np.minimum(c * (1 - p), (1 - c) * p) @ prior)


def delong_variance(wins):
    return sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1))
