"""The public score functions: AUC, AUK, the H-measure, cost and savings."""

from __future__ import annotations  # keeps ArrayLike short in help()

from typing import Any

from numpy.typing import ArrayLike
from sklearn.exceptions import UndefinedMetricWarning

from skroc._costs.check_decisions import CostArguments, check_decisions
from skroc._costs.pricing import mean_costs
from skroc._roc.ranking_metrics import make_metric
from skroc._scoring.averaging import evaluate
from skroc._validation.dask import computes_dask
from skroc._validation.labels import check_class_order, refuse_many_classes
from skroc._validation.messages import warn
from skroc._validation.options import check_prevalence
from skroc._validation.types import CostMatrix, Label


def roc_auc_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: str | None = "macro",
    sample_weight: ArrayLike | None = None,
    max_fpr: float | None = None,
    multi_class: str = "raise",
    labels: ArrayLike | None = None,
    pos_label: Label | None = None,
    min_tpr: float | None = None,
    verbose: int = 0,
) -> Any:
    """Compute the area under the ROC curve, in place of scikit-learn's function.

    The AUC is the chance that a positive outscores a negative, a tie counting half.
    It runs from 0 to 1, higher is better, and guessing gives 1/2.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_labels)
        Class labels, or a table of 0 and 1 for several labels per row.
    y_score : array-like of shape (n_samples,) or (n_samples, n_classes)
        Scores that are higher for the positive class, or a column per class.
    average : {"macro", "weighted", "micro", "samples", None}, default="macro"
        How several columns are combined: equally, by class size, as one pool, or
        row by row (multilabel only). None returns a value per column.
    sample_weight : array-like of shape (n_samples,), optional
        Weights of 0 or more.
    max_fpr : float, optional
        Return the area A up to this false positive rate m, standardised as McClish
        does: (1 + (A - m²/2) / (m - m²/2)) / 2.
    multi_class : {"raise", "ovr", "ovo"}, default="raise"
        Each class against the rest (Provost and Domingos, when weighted), or every
        pair of classes (Hand and Till).
    labels : array-like, optional
        The class of each column of `y_score`. By default, the sorted labels.
    pos_label : label, optional
        The positive one of two classes. Booleans, {0, 1} and {-1, 1} need none. Nor
        does the full AUC, which then reads the scores as the greater label's.
    min_tpr : float, optional
        Return the standardised area above this true positive rate, in place of
        `max_fpr`: that up to 1 - `min_tpr`, with classes and direction swapped.
    verbose : int, default=0
        Show a progress bar over the classes, or their pairs, if above 0.

    Returns
    -------
    float or ndarray
        NaN, with a warning, if only one class is present.

    References
    ----------
    Fawcett (2006). An introduction to ROC analysis.

    McClish (1989). Analyzing a portion of the ROC curve.

    Hand and Till (2001). A simple generalisation of the area under the ROC curve.

    Examples
    --------
    >>> from skroc import roc_auc_score
    >>> roc_auc_score([0, 1, 0, 1], [0.1, 0.3, 0.4, 0.8])
    0.75
    """
    metric = make_metric("auc", max_fpr=max_fpr, min_tpr=min_tpr)
    return evaluate(
        metric,
        y_true,
        y_score,
        pos_label=pos_label,
        sample_weight=sample_weight,
        labels=labels,
        multi_class=multi_class,
        average=average,
        verbose=verbose,
    )


def auk_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
    normalize: bool = False,
    prevalence: float | None = None,
    multi_class: str = "raise",
    average: str | None = "macro",
    labels: ArrayLike | None = None,
) -> Any:
    """Compute the area under the kappa curve (Kaymak, Ben-David and Potharst).

    The AUK is the exact integral of Cohen's kappa over the false positive rate f.
    With true positive rate t, prevalence p and q = 1 - p, kappa is
    2pq(t - f) / (p + (1 - 2p)(pt + qf)). Higher is better, and guessing gives 0. A
    perfect ranking gives -2p(ln 2p + 1 - 2p) / (1 - 2p)², which is 1/2 at p = 1/2,
    so raw values do not compare across prevalences.

    Parameters
    ----------
    y_true, y_score, pos_label, sample_weight, labels
        As in :func:`roc_auc_score`.
    normalize : bool, default=False
        Divide by the value of a perfect ranking. This is skroc's own addition.
    prevalence : float, optional
        The share of positives in use. By default, the share in `y_true`.
    multi_class : {"raise", "ovr"}, default="raise"
        With ``"ovr"``, score each class against the rest.
    average : {"macro", "weighted", "micro", None}, default="macro"
        How the classes are combined.

    Returns
    -------
    float or ndarray
        NaN, with a warning, if only one class is present.

    References
    ----------
    Kaymak, Ben-David and Potharst (2012). The AUK: a simple alternative to the AUC.

    Examples
    --------
    >>> from skroc import auk_score
    >>> auk_score([0, 1, 0, 1], [0.1, 0.3, 0.4, 0.8])
    0.25
    >>> round(auk_score([0] * 9 + [1], range(10)), 6)
    0.252949
    """
    metric = make_metric("auk", normalize=normalize, prevalence=prevalence)
    return evaluate(
        metric,
        y_true,
        y_score,
        pos_label=pos_label,
        sample_weight=sample_weight,
        labels=labels,
        multi_class=multi_class,
        average=average,
    )


def h_measure_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    severity_ratio: float | None = None,
    cost_prior: str | tuple[float, float] | None = None,
    prevalence: float | None = None,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
    multi_class: str = "raise",
    average: str | None = "macro",
    labels: ArrayLike | None = None,
) -> Any:
    """Compute Hand's H-measure.

    Let c be the false positive's share of the two error costs, drawn from a
    Beta(a, b) prior. H = 1 - L / L0, where L is the mean over c of the least loss
    c q FPR + (1 - c) p (1 - TPR) on the curve, and L0 is that of min(c q, (1 - c) p).
    It runs from 0, for no use at any cost, to 1. Higher is better. Scores are never
    reversed, so a fully inverted ranking has H = 0.

    Parameters
    ----------
    y_true, y_score, pos_label, sample_weight, labels
        As in :func:`roc_auc_score`.
    severity_ratio : float, optional
        The most likely ``fp_cost / fn_cost``, r. The prior is Beta(2, 1 + 1/r). With
        neither this nor `cost_prior`, r = p/q, as in R's hmeasure.
    cost_prior : {"hand2009", "hand2014"} or (a, b), optional
        Beta(2, 2); Hand and Anagnostopoulos' Beta(1 + p, 1 + q); or your own.
    prevalence : float, optional
        The share p of positives in use. By default, the share in `y_true`.
    multi_class, average
        As in :func:`auk_score`.

    Returns
    -------
    float or ndarray
        NaN, with a warning, if only one class is present.

    References
    ----------
    Hand (2009). Measuring classifier performance: a coherent alternative to the area
    under the ROC curve.

    Hand and Anagnostopoulos (2014). A better Beta for the H measure.

    Examples
    --------
    >>> from skroc import h_measure_score
    >>> round(h_measure_score([1, 1, 0, 0, 0, 1], [1, 2, 3, 4, 5, 6]), 4)
    0.2064
    """
    metric = make_metric(
        "h_measure",
        severity_ratio=severity_ratio,
        cost_prior=cost_prior,
        prevalence=prevalence,
    )
    return evaluate(
        metric,
        y_true,
        y_score,
        pos_label=pos_label,
        sample_weight=sample_weight,
        labels=labels,
        multi_class=multi_class,
        average=average,
    )


def rate_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    at_fpr: float | None = None,
    at_tpr: float | None = None,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
) -> Any:
    """Compute the sensitivity at `at_fpr`, or the specificity at `at_tpr`."""
    if labels is not None:
        refuse_many_classes(check_class_order(labels), "The model")
    metric = make_metric(rate_metric_name(at_tpr), at_fpr=at_fpr, at_tpr=at_tpr)
    return evaluate(
        metric,
        y_true,
        y_score,
        pos_label=pos_label,
        sample_weight=sample_weight,
        labels=labels,
    )


def rate_metric_name(at_tpr: float | None) -> str:
    """Name the metric that `rate_score` computes: the rate that is not fixed."""
    return "tpr" if at_tpr is None else "specificity"


@computes_dask
def cost_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    fp_cost: ArrayLike | None = None,
    fn_cost: ArrayLike | None = None,
    tp_cost: ArrayLike | None = None,
    tn_cost: ArrayLike | None = None,
    cost_matrix: CostMatrix | None = None,
    prevalence: float | None = None,
    pos_label: Label | None = None,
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
    pricing = CostArguments(
        fp_cost, fn_cost, tp_cost, tn_cost, cost_matrix, labels, pos_label
    )
    decisions = {"y_pred": y_pred}
    prevalence = check_prevalence(prevalence)
    predictions = check_decisions(y_true, decisions, pricing, sample_weight, prevalence)
    costs, _ = mean_costs(predictions, prevalence)
    return costs[0]


@computes_dask
def savings_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    baseline: Label | ArrayLike | None = None,
    fp_cost: ArrayLike | None = None,
    fn_cost: ArrayLike | None = None,
    tp_cost: ArrayLike | None = None,
    tn_cost: ArrayLike | None = None,
    cost_matrix: CostMatrix | None = None,
    prevalence: float | None = None,
    pos_label: Label | None = None,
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
    decisions: dict[str, Label | ArrayLike] = {"y_pred": y_pred}
    if baseline is not None:
        decisions["baseline"] = baseline
    pricing = CostArguments(
        fp_cost, fn_cost, tp_cost, tn_cost, cost_matrix, labels, pos_label
    )
    prevalence = check_prevalence(prevalence)
    predictions = check_decisions(
        y_true,
        decisions,
        pricing,
        sample_weight,
        prevalence,
        may_be_scalar=["baseline"],
    )

    costs, least_constant_cost = mean_costs(predictions, prevalence)
    model_cost = costs[0]
    baseline_cost = least_constant_cost if baseline is None else costs[1]
    if baseline_cost == 0:
        warn(
            "The baseline costs nothing, so savings are undefined and NaN "
            "is returned. If y_true has only one class, use stratified folds.",
            UndefinedMetricWarning,
        )
        return float("nan")
    return (baseline_cost - model_cost) / abs(baseline_cost)
