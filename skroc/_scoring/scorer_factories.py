"""The public scorer factories. Each checks its options before any search starts."""

from collections.abc import Callable, Mapping
from inspect import signature
from typing import Any

import numpy as np

from skroc._costs.outcome_costs import (
    CostSource,
    check_cost_sources,
    costs_among,
)
from skroc._cv.response import RESPONSE_METHODS
from skroc._roc.ranking_metrics import make_metric
from skroc._scoring.averaging import check_reduction
from skroc._scoring.functions import rate_metric_name
from skroc._scoring.scorer_dict import ScorerDict
from skroc._scoring.scorers import Scorer
from skroc._validation.options import check_choice, check_prevalence, is_number
from skroc._validation.types import CostMatrix, Label


def make_auc_scorer(
    *,
    max_fpr: float | None = None,
    min_tpr: float | None = None,
    multi_class: str = "raise",
    average: str = "macro",
    pos_label: Label | None = None,
    response_method: str = "auto",
) -> Scorer:
    """Make a scorer for :func:`roc_auc_score`.

    Parameters
    ----------
    max_fpr, min_tpr, multi_class, average
        As in :func:`roc_auc_score`.
    pos_label : label, optional
        The positive class. By default the model's own, or that of the skroc estimator
        around the search, or else 1 among booleans, {0, 1} and {-1, 1}. The full AUC
        of a model that has learnt its direction needs none.
    response_method : {"auto", "decision_function", "predict_proba"}, default="auto"
        Where the scores come from. ``"auto"`` prefers margins for two classes, since
        probabilities saturate into ties, and probabilities for more.

    Returns
    -------
    Scorer
        ``scorer(estimator, X, y_true, sample_weight=None)``, for any `scoring`
        argument. It has ``set_score_request``, for metadata routing.

    Examples
    --------
    >>> from skroc import make_auc_scorer
    >>> make_auc_scorer(max_fpr=0.1)
    make_auc_scorer(max_fpr=0.1)
    """
    metric_options = {"max_fpr": max_fpr, "min_tpr": min_tpr}
    return _ranking_scorer(
        make_auc_scorer,
        "auc",
        metric_options,
        multi_class=multi_class,
        average=average,
        pos_label=pos_label,
        response_method=response_method,
    )


def make_auk_scorer(
    *,
    normalize: bool = False,
    prevalence: float | None = None,
    multi_class: str = "raise",
    average: str = "macro",
    pos_label: Label | None = None,
    response_method: str = "auto",
) -> Scorer:
    """Make a scorer for :func:`auk_score`.

    Parameters
    ----------
    normalize, prevalence, multi_class, average
        As in :func:`auk_score`.
    pos_label : label, optional
        As in :func:`make_auc_scorer`. If nothing names one and no option is set, the
        rarer class is taken, for which the metric is meant.
    response_method : str, default="auto"
        As in :func:`make_auc_scorer`.

    Returns
    -------
    Scorer

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.model_selection import cross_val_score
    >>> from skroc import make_auk_scorer
    >>> X, y = make_classification(200, random_state=0)
    >>> scorer = make_auk_scorer(normalize=True)
    >>> cross_val_score(LogisticRegression(), X, y, scoring=scorer).shape
    (5,)
    """
    metric_options = {"normalize": normalize, "prevalence": prevalence}
    return _ranking_scorer(
        make_auk_scorer,
        "auk",
        metric_options,
        multi_class=multi_class,
        average=average,
        pos_label=pos_label,
        response_method=response_method,
    )


def make_h_measure_scorer(
    *,
    severity_ratio: float | None = None,
    cost_prior: str | tuple[float, float] | None = None,
    prevalence: float | None = None,
    multi_class: str = "raise",
    average: str = "macro",
    pos_label: Label | None = None,
    response_method: str = "auto",
) -> Scorer:
    """Make a scorer for :func:`h_measure_score`.

    Parameters
    ----------
    severity_ratio, cost_prior, prevalence, multi_class, average
        As in :func:`h_measure_score`.
    pos_label : label, optional
        As in :func:`make_auk_scorer`.
    response_method : str, default="auto"
        As in :func:`make_auc_scorer`.

    Returns
    -------
    Scorer

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.model_selection import cross_val_score
    >>> from skroc import make_h_measure_scorer
    >>> X, y = make_classification(200, random_state=0)
    >>> scorer = make_h_measure_scorer(severity_ratio=1 / 4)
    >>> cross_val_score(LogisticRegression(), X, y, scoring=scorer).shape
    (5,)
    """
    metric_options = {
        "severity_ratio": severity_ratio,
        "cost_prior": cost_prior,
        "prevalence": prevalence,
    }
    return _ranking_scorer(
        make_h_measure_scorer,
        "h_measure",
        metric_options,
        multi_class=multi_class,
        average=average,
        pos_label=pos_label,
        response_method=response_method,
    )


def make_rate_scorer(
    *,
    at_fpr: float | None = None,
    at_tpr: float | None = None,
    pos_label: Label | None = None,
    response_method: str = "auto",
) -> Scorer:
    """Make a scorer for the sensitivity at a fixed FPR, or the specificity at a TPR.

    Use it to search for the model that does best under a limit. It reads the ROC
    curve with straight segments, as pROC does, and takes the top of a vertical step.
    Both rates run from 0 to 1, and higher is better.

    Parameters
    ----------
    at_fpr, at_tpr : float
        The rate to hold fixed. Give exactly one.
    pos_label, response_method
        As in :func:`make_auc_scorer`.

    Returns
    -------
    Scorer

    Examples
    --------
    >>> from skroc import ScoreColumn, make_rate_scorer
    >>> X, y = [[1], [2], [3], [4]], [0, 1, 0, 1]
    >>> make_rate_scorer(at_fpr=0.1)(ScoreColumn(0).fit(X, y), X, y)
    0.5
    """
    if (at_fpr is None) == (at_tpr is None):
        raise ValueError(
            f"Give exactly one of at_fpr and at_tpr; got {at_fpr!r} and {at_tpr!r}."
        )
    metric_options = {"at_fpr": at_fpr, "at_tpr": at_tpr}
    return _ranking_scorer(
        make_rate_scorer,
        "rate",
        metric_options,
        pos_label=pos_label,
        response_method=response_method,
    )


def make_roc_scorers(
    *,
    multi_class: str = "raise",
    average: str = "macro",
    pos_label: Label | None = None,
    response_method: str = "auto",
) -> ScorerDict:
    """Make a scoring dict with the keys ``auc``, ``auk`` and ``h_measure``.

    Parameters
    ----------
    multi_class, average, pos_label, response_method
        Given to each of the three scorers.

    Returns
    -------
    ScorerDict
        A dict that is also callable, and then gives all three from one prediction.

    Examples
    --------
    >>> from skroc import make_roc_scorers
    >>> make_roc_scorers(pos_label="fraud")["auk"]
    make_auk_scorer(pos_label='fraud')
    """
    options: dict[str, Any] = {
        "multi_class": multi_class,
        "average": average,
        "pos_label": pos_label,
        "response_method": response_method,
    }
    return ScorerDict(
        auc=make_auc_scorer(**options),
        auk=make_auk_scorer(**options),
        h_measure=make_h_measure_scorer(**options),
    )


def make_cost_scorer(
    *,
    fp_cost: CostSource | None = None,
    fn_cost: CostSource | None = None,
    tp_cost: CostSource | None = None,
    tn_cost: CostSource | None = None,
    cost_matrix: CostMatrix | None = None,
    prevalence: float | None = None,
    pos_label: Label | None = None,
) -> Scorer:
    """Make a scorer for minus :func:`cost_loss`, so that higher is better.

    With metadata routing on, the scorer also takes arrays named ``fp_cost``,
    ``fn_cost``, ``tp_cost`` and ``tn_cost``. It hands them on to the ``predict`` of a
    :class:`CostSensitiveThresholdClassifier` that was fitted with such arrays.

    Parameters
    ----------
    fp_cost, fn_cost, tp_cost, tn_cost : float, str or callable
        A number, the name of a column of X, or a function of X.
    cost_matrix, prevalence, pos_label
        As in :func:`cost_loss`. An array is in the order of the model's `classes_`,
        and `pos_label` is by default the model's. The cells of a labelled matrix may
        be columns or functions of X too.

    Returns
    -------
    Scorer

    Examples
    --------
    >>> from skroc import make_cost_scorer
    >>> make_cost_scorer(fp_cost=200, fn_cost="amount")
    make_cost_scorer(fp_cost=200, fn_cost='amount')
    """
    return _cost_scorer(
        make_cost_scorer,
        "cost",
        fp_cost=fp_cost,
        fn_cost=fn_cost,
        tp_cost=tp_cost,
        tn_cost=tn_cost,
        cost_matrix=cost_matrix,
        prevalence=prevalence,
        pos_label=pos_label,
    )


def make_savings_scorer(
    *,
    baseline: Any = None,
    fp_cost: CostSource | None = None,
    fn_cost: CostSource | None = None,
    tp_cost: CostSource | None = None,
    tn_cost: CostSource | None = None,
    cost_matrix: CostMatrix | None = None,
    prevalence: float | None = None,
    pos_label: Label | None = None,
) -> Scorer:
    """Make a scorer for :func:`savings_score`.

    Parameters
    ----------
    baseline : label, str or callable, optional
        One decision for all rows, or the name of a column of X or a function of X
        that gives each row's. By default, the cheapest one for all rows.
    fp_cost, fn_cost, tp_cost, tn_cost, cost_matrix, prevalence, pos_label
        As in :func:`make_cost_scorer`.

    Returns
    -------
    Scorer

    Examples
    --------
    >>> from skroc import make_savings_scorer
    >>> make_savings_scorer(baseline="good", fn_cost="amount", pos_label="bad")
    make_savings_scorer(baseline='good', fn_cost='amount', pos_label='bad')
    """
    if np.ndim(baseline):
        raise ValueError(
            "baseline is an array, which cannot follow its rows into folds. Give one "
            "label, the name of a column of X, or a function of X."
        )
    return _cost_scorer(
        make_savings_scorer,
        "savings",
        baseline=baseline,
        fp_cost=fp_cost,
        fn_cost=fn_cost,
        tp_cost=tp_cost,
        tn_cost=tn_cost,
        cost_matrix=cost_matrix,
        prevalence=prevalence,
        pos_label=pos_label,
    )


def _cost_scorer(factory: Callable[..., Scorer], name: str, **options: Any) -> Scorer:
    check_cost_sources(costs_among(options), options["cost_matrix"])
    check_prevalence(options["prevalence"])
    return Scorer(name, _without_defaults(factory, options))


def _ranking_scorer(
    factory: Callable[..., Scorer],
    name: str,
    metric_options: Mapping[str, Any],
    *,
    multi_class: str = "raise",
    average: str = "macro",
    pos_label: Label | None,
    response_method: str,
) -> Scorer:
    metric_name = rate_metric_name(metric_options["at_tpr"]) if name == "rate" else name
    check_reduction(make_metric(metric_name, **metric_options), multi_class, average)
    check_choice("response_method", response_method, RESPONSE_METHODS)
    if average is None:
        raise ValueError("A scorer gives one number, so average cannot be None.")

    options = {
        **metric_options,
        "multi_class": multi_class,
        "average": average,
        "pos_label": pos_label,
        "response_method": response_method,
    }
    return Scorer(name, _without_defaults(factory, options))


def _without_defaults(
    factory: Callable[..., Scorer], options: Mapping[str, object]
) -> dict[str, object]:
    """Keep the options that differ from the factory's defaults, for a short repr."""
    return {
        name: options[name]
        for name, parameter in signature(factory).parameters.items()
        if not _is_default(options[name], parameter.default)
    }


def _is_default(value: object, default: object) -> bool:
    if is_number(value) or isinstance(value, str):
        return bool(value == default)
    return value is default  # an array or a table would compare cell by cell
