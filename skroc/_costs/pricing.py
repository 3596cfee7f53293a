"""What decisions cost on average, with the rows reweighted to any prevalence."""

import numpy as np

from skroc._costs.predictions import Predictions
from skroc._validation.arrays import (
    Array,
    rescale_weights,
    weights_or_ones,
)
from skroc._validation.labels import (
    Labels,
)
from skroc._validation.messages import warn_one_class


def reweight_to_prevalence(
    weights: Array | None, codes: Array, positive: int | None, prevalence: float | None
) -> Array:
    """Return weights under which positives have this share, with the same total.

    A row of class c gets w * share_c * W / W_c, where W is the total weight, and W_c
    that of the class.
    """
    weights = weights_or_ones(weights, len(codes))
    if prevalence is None:
        return weights

    is_positive = (codes == positive).astype(np.intp)
    class_totals = np.bincount(is_positive, weights, minlength=2)
    if not class_totals.all():
        return weights * warn_one_class("the result at another prevalence")  # all NaN

    target_shares = np.array([1 - prevalence, prevalence])
    factors = target_shares * (class_totals.sum() / class_totals)
    return weights * factors[is_positive]


def deployment_weights(labels: Labels, prevalence: float | None) -> Array:
    """Return each row's weight, reweighted to a prevalence if one is given."""
    weights = rescale_weights(labels.weights)
    return reweight_to_prevalence(weights, labels.codes, labels.positive, prevalence)


def mean_costs(
    predictions: Predictions, prevalence: float | None
) -> tuple[list[float], float]:
    """Return each model's mean cost, and that of the best constant decision.

    The mean is sum(w * cost[true class, action]) / sum(w), over the rows.
    """
    labels = predictions.labels
    weights = deployment_weights(labels, prevalence)
    total_weight = weights.sum()
    cost_of_action = predictions.costs.action_costs(labels.codes)

    rows = np.arange(labels.n_rows)
    model_costs = [
        float(weights @ cost_of_action[rows, actions] / total_weight)
        for actions in predictions.actions
    ]
    best_constant_cost = float((weights @ cost_of_action).min() / total_weight)
    return model_costs, best_constant_cost
