"""AUC, AUK and the H-measure of a curve's steps.

Each function takes the weight of negatives and of positives on each step, along
the last axis. Any axis before it holds further curves, such as bootstrap draws.
"""

from typing import Any

import numpy as np
from scipy.special import betainc

from .._inputs._arrays import Array
from ._tally import running_share


def auc(negatives: Array, positives: Array) -> Any:
    """Return the share of pairs in the right order, ties counting half."""
    tied = np.vecdot(negatives, positives) / 2
    reached = np.cumsum(positives, axis=-1)
    right = np.vecdot(negatives, reached) - tied
    wrong = np.vecdot(negatives, reached[..., -1:] - reached) + tied
    return right / (right + wrong)  # exactly 1 if no pair is wrong


def partial_auc(negatives: Array, positives: Array, max_fpr: float) -> Any:
    """Return the area up to `max_fpr`, standardised as McClish does."""
    fpr, tpr = running_share(negatives), running_share(positives)
    width, inside = np.diff(fpr), np.diff(np.minimum(fpr, max_fpr))
    reach = np.divide(inside, width, out=np.zeros_like(width), where=width > 0)
    missed = np.vecdot(inside, 1 - tpr[..., :-1] - np.diff(tpr) * reach / 2)
    return 1 - missed / (max_fpr * (2 - max_fpr))


def kappa_terms(fpr: Array, tpr: Array, prevalence: Any) -> tuple[Array, Array]:
    """Return the numerator and denominator of Cohen's kappa."""
    p, q = prevalence, 1 - prevalence
    return 2 * p * q * (tpr - fpr), p + (q - p) * (p * tpr + q * fpr)


def auk(negatives: Array, positives: Array, prevalence: Any) -> Any:
    """Integrate kappa over the false positive rate, exactly along each step."""
    fpr = running_share(negatives)
    above, below = kappa_terms(
        fpr, running_share(positives), np.expand_dims(prevalence, -1)
    )
    x = np.diff(below) / below[..., :-1]
    # g = (x - log1p(x)) / x**2 cancels near 0, where its series takes over.
    g = 1 / 2 - x * (1 / 3 - x * (1 / 4 - x * (1 / 5 - x / 6)))
    is_large = np.abs(x) > 1e-3
    large = x[is_large]
    g[is_large] = (large - np.log1p(large)) / large**2
    mean_kappa = (above[..., :-1] * (1 - x * g) + np.diff(above) * g) / below[..., :-1]
    return np.vecdot(np.diff(fpr), mean_kappa)


def perfect_auk(prevalence: Any) -> Any:
    """Return the AUK of a ranking without errors."""
    return auk(np.array([0.0, 1.0]), np.array([1.0, 0.0]), prevalence)


def losses_per_row(share: Any, a: Any, b: Any) -> tuple[Array, Array]:
    """Return a negative's and a positive's loss, averaged over the prior on costs.

    Rows among which positives have this share are flagged while the false
    positive's share of the cost is below it.
    """
    return (
        a / (a + b) * betainc(a + 1, b, share),
        b / (a + b) * betainc(b + 1, a, 1 - share),
    )


def least_loss(negative_mass: Any, positive_mass: Any, a: Any, b: Any) -> Any:
    """Return the loss of rows that share one score, under the best decisions."""
    share = positive_mass / (positive_mass + negative_mass)
    of_negative, of_positive = losses_per_row(share, a, b)
    return negative_mass * of_negative + positive_mass * of_positive
