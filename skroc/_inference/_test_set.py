"""Intervals and paired tests on one test set."""

from __future__ import annotations  # keeps ArrayLike short in help()

from typing import Any

from numpy.typing import ArrayLike

from .._curve._metric_options import make_metric, named_options
from .._inputs._dask import computes_dask
from ._bootstrap import Resampling
from ._procedure import Procedure
from ._results import Comparison, Interval
from ._sample import Reduction, Scored


@computes_dask
def confidence_interval(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    metric: str = "auc",
    method: str = "auto",
    confidence_level: float = 0.95,
    n_resamples: int = 2000,
    groups: ArrayLike | None = None,
    random_state: Any = 0,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    weight_type: str | None = None,
    multi_class: str = "ovr",
    average: str = "macro",
    labels: ArrayLike | None = None,
    max_fpr: float | None = None,
    normalize: bool = False,
    severity_ratio: float | None = None,
    cost_prior: str | tuple[float, float] | None = None,
    prevalence: float | None = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    **options: Any,
) -> Interval:
    """Say how sure a metric is, from one test set.

    The interval is for this fitted model's metric on the population that the test
    rows were drawn from. For cross-validation, use :class:`ROCAggregator`.

    Parameters
    ----------
    y_true, y_score : array-like of shape (n_samples,)
        Labels of two classes, and scores that are higher for the positive one. For
        the AUC of more classes, a column of scores per class.
    metric : str, default="auc"
        ``"auc"``, ``"gini"``, ``"auk"``, ``"h_measure"``, ``"average_precision"``,
        ``"tpr"`` with `at_fpr`, or ``"specificity"`` with `at_tpr`. With `max_fpr` or
        `min_tpr`, ``"auc"`` is the standardised partial AUC.
    method : {"auto", "delong", "bootstrap"}, default="auto"
        ``"delong"`` is pROC's symmetric interval, for the full AUC. ``"bootstrap"``
        is the stratified percentile interval, moved down for H, which is optimistic.
        ``"auto"`` covers best: it works on the logit scale, allows for small samples
        and for the error in the prevalence, and takes its variance from DeLong for
        the full AUC and from the bootstrap otherwise.
    confidence_level : float, default=0.95
        The probability that the interval holds the true value.
    n_resamples : int, default=2000
        Bootstrap draws, at most 10,000,000.
    groups : array-like of shape (n_samples,), optional
        The patient, customer or other unit behind each row, if one has several.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the bootstrap. The result does not depend on `n_jobs`.
    pos_label : label, optional
        The positive class. Booleans, {0, 1} and {-1, 1} need none.
    sample_weight : array-like of shape (n_samples,), optional
        Weights of 0 or more, which need `weight_type`.
    weight_type : {"counts", "sampling"}, optional
        Whether a weight of 20 means 20 observed rows, or one row that stands for 20.
    multi_class, average, labels
        For more than two classes, as in :func:`roc_auc_score`.
    max_fpr, normalize, severity_ratio, cost_prior, prevalence, **options
        The metric's options, as in :func:`roc_auc_score`, :func:`auk_score` and
        :func:`h_measure_score`. The others are `min_tpr`, `at_fpr` and `at_tpr`.
    n_jobs : int, optional
        Threads for the bootstrap.
    verbose : int, default=0
        Show a progress bar over the draws if above 0.

    Returns
    -------
    Interval

    References
    ----------
    DeLong, DeLong and Clarke-Pearson (1988). Comparing the areas under two or more
    correlated ROC curves.

    Obuchowski (1997). Nonparametric analysis of clustered ROC curve data.

    Examples
    --------
    >>> from skroc import confidence_interval
    >>> y = [0, 0, 0, 0, 1, 1, 0, 1, 1, 1]
    >>> confidence_interval(y, range(10), method="delong")
    Interval(estimate=0.92, low=0.7361, high=1, std_error=0.09381)
    """
    own = named_options(max_fpr, normalize, severity_ratio, cost_prior, prevalence)
    chosen = make_metric(metric, **own, **options)
    plan = Resampling.checked(n_resamples, random_state, n_jobs, verbose)
    procedure = Procedure.checked(chosen, method, confidence_level, plan)
    scores = {"y_score": y_score}
    reduction = Reduction(multi_class, average, labels)
    scored = Scored.checked(y_true, scores, pos_label, sample_weight, reduction)
    return procedure.interval(
        procedure.estimate(scored.on_test_set(weight_type, groups))
    )


@computes_dask
def compare(
    y_true: ArrayLike,
    y_score_a: ArrayLike,
    y_score_b: ArrayLike,
    *,
    metric: str = "auc",
    method: str = "auto",
    confidence_level: float = 0.95,
    n_resamples: int = 2000,
    groups: ArrayLike | None = None,
    random_state: Any = 0,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    weight_type: str | None = None,
    multi_class: str = "ovr",
    average: str = "macro",
    labels: ArrayLike | None = None,
    max_fpr: float | None = None,
    normalize: bool = False,
    severity_ratio: float | None = None,
    cost_prior: str | tuple[float, float] | None = None,
    prevalence: float | None = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    **options: Any,
) -> Comparison:
    """Test whether one fitted model beats another on the same test set.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        Labels of two classes.
    y_score_a, y_score_b : array-like of shape (n_samples,)
        The two models' scores for those rows.
    method : {"auto", "delong", "bootstrap"}, default="auto"
        The source of the standard error: DeLong's paired test, as in pROC, or a
        paired, stratified bootstrap. ``"auto"`` is DeLong for the full AUC and the
        bootstrap otherwise, with Student's t where the rows or groups are few.
    metric, confidence_level, n_resamples, groups, random_state, pos_label
        As in :func:`confidence_interval`.
    sample_weight, max_fpr, normalize, severity_ratio, cost_prior, prevalence
        As in :func:`confidence_interval`.
    weight_type, multi_class, average, labels, n_jobs, verbose, **options
        As in :func:`confidence_interval`.

    Returns
    -------
    Comparison
        For model a less model b.

    References
    ----------
    DeLong, DeLong and Clarke-Pearson (1988). Comparing the areas under two or more
    correlated ROC curves.

    Examples
    --------
    >>> from skroc import compare
    >>> y = [0, 0, 0, 0, 1, 1, 0, 1, 1, 1]
    >>> result = compare(y, range(10), [3, 1, 4, 1, 5, 9, 2, 6, 5, 0])
    >>> round(result.difference, 2), result.pvalue < 0.05
    (0.12, False)
    """
    own = named_options(max_fpr, normalize, severity_ratio, cost_prior, prevalence)
    chosen = make_metric(metric, **own, **options)
    plan = Resampling.checked(n_resamples, random_state, n_jobs, verbose)
    procedure = Procedure.checked(chosen, method, confidence_level, plan)
    scores = {"y_score_a": y_score_a, "y_score_b": y_score_b}
    reduction = Reduction(multi_class, average, labels)
    scored = Scored.checked(y_true, scores, pos_label, sample_weight, reduction)
    return procedure.test(procedure.estimate(scored.on_test_set(weight_type, groups)))
