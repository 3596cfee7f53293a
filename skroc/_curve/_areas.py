"""AUC, AUK and the H-measure of a curve's steps.

Each function takes the weight of negatives and of positives on each step, along
the last axis. Any axis before it holds further curves, such as bootstrap draws.
"""

from typing import Any

import numpy as np
from scipy.special import betainc

from .._inputs._arrays import Array
from .._inputs._options import check_choice, check_positive, refuse_together
from ._hull import hull_starts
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


def share_of_positives(negatives: Array, positives: Array) -> Any:
    """Return each curve's own prevalence."""
    n_positive = positives.sum(axis=-1)
    return n_positive / (n_positive + negatives.sum(axis=-1))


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


def check_cost_prior(severity_ratio: Any, cost_prior: Any) -> Any:
    """Return None for the default prior, 'hand2014', or the Beta's (a, b)."""
    if severity_ratio is not None:
        if cost_prior is not None:
            raise refuse_together(
                "severity_ratio", "cost_prior", "each one sets the prior on costs"
            )
        return 2.0, 1 + 1 / check_positive("severity_ratio", severity_ratio)
    if isinstance(cost_prior, str | None):
        check_choice("cost_prior", cost_prior, (None, "hand2009", "hand2014"))
        return (2.0, 2.0) if cost_prior == "hand2009" else cost_prior
    if np.shape(cost_prior) != (2,):
        raise ValueError(
            "cost_prior must be 'hand2009', 'hand2014' or the pair (a, b) of a Beta "
            f"distribution; got {cost_prior!r}."
        )
    return tuple(check_positive("Each of cost_prior", value) for value in cost_prior)


def beta_parameters(prior: Any, prevalence: Any) -> tuple[Any, Any]:
    """Return the (a, b) of a checked prior, at this prevalence."""
    if prior is None:
        return 2.0, 1 / prevalence
    return (1 + prevalence, 2 - prevalence) if prior == "hand2014" else prior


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


def h_measure(negatives: Array, positives: Array, prevalence: Any, prior: Any) -> Any:
    """Return 1 less the hull's loss over the loss without any scores."""
    shape = negatives.shape[:-1]
    starts = hull_starts(negatives, positives)
    curve = starts // negatives.shape[-1]
    p = np.broadcast_to(prevalence, shape).ravel()
    run, rise = (
        np.add.reduceat(steps.ravel(), starts) for steps in (negatives, positives)
    )
    losses = least_loss(
        (1 - p[curve]) * (run / np.bincount(curve, run)[curve]),
        p[curve] * (rise / np.bincount(curve, rise)[curve]),
        *beta_parameters(prior, p[curve]),
    )
    blind_loss = least_loss(1 - p, p, *beta_parameters(prior, p))
    return np.clip(1 - np.bincount(curve, losses) / blind_loss, 0, 1).reshape(shape)
