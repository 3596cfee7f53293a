"""What decisions cost, and what they save."""

from __future__ import annotations  # keeps ArrayLike short in help()

from typing import Any

from numpy.typing import ArrayLike
from sklearn.exceptions import UndefinedMetricWarning

from .._inputs._dask import computes_dask
from .._inputs._decisions import Pricing, check_decisions, mean_costs
from .._inputs._messages import warn


@computes_dask
def cost_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    fp_cost: ArrayLike | None = None,
    fn_cost: ArrayLike | None = None,
    tp_cost: ArrayLike | None = None,
    tn_cost: ArrayLike | None = None,
    cost_matrix: Any = None,
    prevalence: float | None = None,
    pos_label: Any = None,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Compute the mean cost per row of a set of decisions.

    Each row costs what its outcome costs. The result is in the unit of the costs,
    and lower is better. With the default costs it is the error rate.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        True and predicted labels.
    fp_cost, fn_cost, tp_cost, tn_cost : float or array-like of shape (n_samples,)
        The cost of each outcome, for two classes. None means 1 for an error, and 0
        for a right answer. A gain is a negative cost, and needs both errors' costs.
    cost_matrix : array-like, DataFrame or nested mapping, optional
        Costs for any number of classes: rows true, columns predicted. An array is in
        the order of `labels`. A DataFrame or ``{true: {predicted: cost}}`` is matched
        by label. Its columns may be actions that are no classes, which `y_pred` then
        holds, and its cells arrays with a cost per row.
    prevalence : float, optional
        Weigh two classes as if positives had this share.
    pos_label : label, optional
        The positive one of two classes. It is needed where the result depends on it,
        unless the labels are booleans, {0, 1} or {-1, 1}.
    labels : array-like, optional
        All the classes. By default, those in `y_true` and `y_pred`, sorted.
    sample_weight : array-like of shape (n_samples,), optional
        Weights of 0 or more.

    Returns
    -------
    float

    Examples
    --------
    >>> from skroc import cost_loss
    >>> cost_loss([0, 1, 0, 1], [1, 0, 0, 1], fp_cost=1, fn_cost=5)
    1.5
    >>> cost_loss([0, 1, 0, 1], [1, 0, 0, 1], fn_cost=[10, 20, 30, 40])
    5.25
    """
    pricing = Pricing(
        fp_cost, fn_cost, tp_cost, tn_cost, cost_matrix, labels, pos_label
    )
    decided = {"y_pred": y_pred}
    rows = check_decisions(y_true, decided, pricing, sample_weight, prevalence)
    return mean_costs(rows)[0]["y_pred"]


@computes_dask
def savings_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    baseline: Any = None,
    fp_cost: ArrayLike | None = None,
    fn_cost: ArrayLike | None = None,
    tp_cost: ArrayLike | None = None,
    tn_cost: ArrayLike | None = None,
    cost_matrix: Any = None,
    prevalence: float | None = None,
    pos_label: Any = None,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Compute the share of cost saved over using no model (Bahnsen).

    Savings are 1 - cost / baseline, where the baseline is by default the cheapest
    decision that treats all rows alike.

    Higher is better: 0 saves nothing, 1 saves everything, and a harmful model is
    below 0. Where gains make the baseline negative, savings are
    (baseline - cost) / abs(baseline), so that higher is still better.

    Parameters
    ----------
    y_true, y_pred, fp_cost, fn_cost, tp_cost, tn_cost
        As in :func:`cost_loss`.
    baseline : label or array-like of shape (n_samples,), optional
        One decision for all rows, or each row's under today's policy.
    cost_matrix, prevalence, pos_label, labels, sample_weight
        As in :func:`cost_loss`.

    Returns
    -------
    float
        NaN, with a warning, if the baseline costs nothing.

    References
    ----------
    Bahnsen, Aouada and Ottersten (2015). Example-dependent cost-sensitive decision
    trees.

    Examples
    --------
    >>> from skroc import savings_score
    >>> savings_score([0, 1, 0, 1], [1, 1, 0, 1], fp_cost=1, fn_cost=5)
    0.5
    """
    decided = {"y_pred": y_pred} | ({} if baseline is None else {"baseline": baseline})
    pricing = Pricing(
        fp_cost, fn_cost, tp_cost, tn_cost, cost_matrix, labels, pos_label
    )
    paid, blind = mean_costs(
        check_decisions(
            y_true, decided, pricing, sample_weight, prevalence, ["baseline"]
        )
    )
    baseline = paid.get("baseline", blind)
    if baseline == 0:
        warn(
            "The baseline costs nothing, so savings are undefined and NaN "
            "is returned. If y_true has only one class, use stratified folds.",
            UndefinedMetricWarning,
        )
        return float("nan")
    return (baseline - paid["y_pred"]) / abs(baseline)
