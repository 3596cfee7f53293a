"""What decisions cost, and what they save."""

from __future__ import annotations  # keeps ArrayLike short in help()

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import UndefinedMetricWarning

from .._inputs._arrays import (
    Array,
    as_column,
    check_length,
    check_weights,
    refuse_empty,
    tame_weights,
)
from .._inputs._costs import (
    Costs,
    check_cost_matrix,
    check_costs,
    costs_from_matrix,
    matrix_labels,
    refuse_costs_beside_matrix,
    warn_if_matrix_is_misread,
    warn_of_doubtful_costs,
)
from .._inputs._dask import computes_dask
from .._inputs._labels import (
    check_class_order,
    encode_labels,
    find_classes,
    refuse_many_classes,
    sort_labels,
    warn_of_spellings,
)
from .._inputs._messages import listed, warn, warn_one_class
from .._inputs._options import check_prevalence, refuse_together
from .._inputs._positive import positive_class


@computes_dask
def cost_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    fp_cost: ArrayLike = 1.0,
    fn_cost: ArrayLike = 1.0,
    tp_cost: ArrayLike = 0.0,
    tn_cost: ArrayLike = 0.0,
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
        The cost of each outcome, for two classes. A gain is a negative cost.
    cost_matrix : array-like, DataFrame or nested mapping, optional
        Costs for any number of classes: rows true, columns predicted. An array is in
        the order of `labels`. A DataFrame or ``{true: {predicted: cost}}`` is matched
        by label.
    prevalence : float, optional
        Weigh two classes as if positives had this share.
    pos_label : label, optional
        The positive one of two classes. By default, the greater label.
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
    costs = Costs(fp_cost, fn_cost, tp_cost, tn_cost)._asdict()
    return _price(
        y_true, y_pred, costs, cost_matrix, prevalence, pos_label, labels, sample_weight
    ).decisions


@computes_dask
def savings_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    fp_cost: ArrayLike = 1.0,
    fn_cost: ArrayLike = 1.0,
    tp_cost: ArrayLike = 0.0,
    tn_cost: ArrayLike = 0.0,
    cost_matrix: Any = None,
    prevalence: float | None = None,
    pos_label: Any = None,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Compute the share of cost saved over using no model (Bahnsen).

    Savings are 1 - cost / baseline, where the baseline is the cheapest decision that
    treats all rows alike. Higher is better: 0 saves nothing, 1 saves everything, and
    a harmful model is below 0. Where gains make the baseline negative, savings are
    (baseline - cost) / abs(baseline), so that higher is still better.

    Parameters
    ----------
    y_true, y_pred, fp_cost, fn_cost, tp_cost, tn_cost
        As in :func:`cost_loss`.
    cost_matrix, prevalence, pos_label, labels, sample_weight
        As in :func:`cost_loss`.

    Returns
    -------
    float
        NaN, with a warning, if the baseline costs nothing.

    Examples
    --------
    >>> from skroc import savings_score
    >>> savings_score([0, 1, 0, 1], [1, 1, 0, 1], fp_cost=1, fn_cost=5)
    0.5
    """
    costs = Costs(fp_cost, fn_cost, tp_cost, tn_cost)._asdict()
    decisions, baseline = _price(
        y_true, y_pred, costs, cost_matrix, prevalence, pos_label, labels, sample_weight
    )
    if baseline == 0:
        warn(
            "Treating all rows alike costs nothing, so savings are undefined and NaN "
            "is returned. If y_true has only one class, use stratified folds.",
            UndefinedMetricWarning,
        )
        return float("nan")
    return (baseline - decisions) / abs(baseline)


class _Prices(NamedTuple):
    decisions: float
    baseline: float


def _price(
    y_true: Any,
    y_pred: Any,
    costs: Mapping[str, Any],
    cost_matrix: Any,
    prevalence: float | None,
    pos_label: Any,
    labels: Any,
    sample_weight: Any,
) -> _Prices:
    """Return the mean cost of the decisions, and of the best constant decision."""
    refuse_costs_beside_matrix(costs, cost_matrix)
    prevalence = check_prevalence(prevalence)
    truth, decided = as_column(y_true, "y_true"), as_column(y_pred, "y_pred")
    refuse_empty("y_true", len(truth))
    check_length("y_pred", len(decided), len(truth))
    weights = tame_weights(check_weights(sample_weight, len(truth)))
    weights = np.ones(len(truth)) if weights is None else weights
    classes = _classes(truth, decided, labels, cost_matrix)
    if cost_matrix is None:
        refuse_many_classes(classes, "y_true with y_pred", ", or pass cost_matrix")
    warn_of_spellings(classes, "y_true with y_pred")
    if labels is None:
        warn_if_matrix_is_misread(cost_matrix, y_true, classes)
    truth = encode_labels(truth, classes, "y_true")
    decided = encode_labels(decided, classes, "y_pred")

    if cost_matrix is not None and len(classes) != 2:
        for name, value in {"prevalence": prevalence, "pos_label": pos_label}.items():
            if value is not None:
                raise refuse_together(
                    name, "a cost_matrix this size", "it is for two classes"
                )
        table = check_cost_matrix(cost_matrix, classes)[truth]
    else:
        table, positive = _binary_table(
            truth, classes, costs, cost_matrix, pos_label, prevalence, y_true
        )
        truth, decided = truth == positive, (decided == positive).astype(np.intp)
        if prevalence is not None:
            weights = _rebalanced(weights, truth, prevalence)
    total = weights.sum()
    return _Prices(
        float(weights @ table[np.arange(len(table)), decided] / total),
        float((weights @ table).min() / total),
    )


def _classes(truth: Array, decided: Array, labels: Any, cost_matrix: Any) -> list[Any]:
    if labels is None:
        labels = matrix_labels(cost_matrix)
    if labels is not None:
        return check_class_order(labels)
    found = {*find_classes(truth, "y_true"), *find_classes(decided, "y_pred")}
    return sort_labels(found, "y_true with y_pred")


def _binary_table(
    truth: Array,
    classes: list[Any],
    given: Mapping[str, Any],
    cost_matrix: Any,
    pos_label: Any,
    prevalence: float | None,
    y_true: Any,
) -> tuple[Array, int]:
    """Return each row's cost if passed and if flagged, and the positive code."""
    costs = check_costs(given, len(truth))
    warn_of_doubtful_costs(given, costs)
    quiet = prevalence is None and costs.is_symmetric
    label = positive_class(
        sorted(classes), pos_label, quiet=quiet, y=None if quiet else y_true
    )
    code = classes.index(label) if label in classes else -1
    if cost_matrix is not None:
        costs = costs_from_matrix(check_cost_matrix(cost_matrix, classes), code)
    is_unclear = (
        pos_label is None and len(classes) == 1 and classes[0] not in (-1, 0, 1)
    )
    if is_unclear and np.any(costs.tp_cost != costs.tn_cost):
        raise ValueError(
            f"The only label is {listed(classes)}, which could be either class. Pass "
            "pos_label."
        )
    positive = truth == code
    passed = np.where(positive, costs.fn_cost, costs.tn_cost)
    flagged = np.where(positive, costs.tp_cost, costs.fp_cost)
    return np.column_stack([passed, flagged]), code


def _rebalanced(weights: Array, positive: Array, prevalence: float) -> Array:
    totals = np.bincount(positive, weights, minlength=2)
    if not totals.all():
        return weights * warn_one_class("the cost at another prevalence")
    return (
        weights
        * (np.array([1 - prevalence, prevalence]) / totals)[positive.astype(int)]
    )
