"""Intervals and paired tests on one test set."""

from __future__ import annotations  # keeps ArrayLike short in help()

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._curve._metric import Metric
from .._curve._ranking_metrics import make_metric
from .._inputs._dask import computes_dask
from .._inputs._options import (
    MAX_RESAMPLES,
    check_choice,
    check_count,
    check_seed,
    check_share,
    check_verbose,
    refuse_together,
)
from ._bootstrap import Resampling, bootstrap
from ._limits import guarded_interval, paired_test, plain_interval, unseen_variance
from ._results import Comparison, Interval
from ._sample import Sample, check_sample

# The bootstrap underestimates H's upward bias, since each draw repeats the chance
# vertices of the sample's hull. In simulation the bias is this many times as large.
_OPTIMISM_FACTOR = 1.5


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
    random_state: Any = None,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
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
        Labels of two classes, and scores that are higher for the positive one.
    metric : {"auc", "auk", "h_measure"}, default="auc"
        With `max_fpr`, ``"auc"`` is the standardised partial AUC.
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
    random_state : int, RandomState, Generator or None, default=None
        Seeds the bootstrap. The result does not depend on `n_jobs`.
    pos_label : label, optional
        The positive class. By default, the greater label.
    sample_weight : array-like of shape (n_samples,), optional
        Whole numbers, read as **counts of identical, independent rows**. Do not pass
        amounts such as loan sizes. Fractions are refused.
    max_fpr, normalize, severity_ratio, cost_prior, prevalence
        The metric's options, as in :func:`roc_auc_score`, :func:`auk_score` and
        :func:`h_measure_score`.
    n_jobs : int, optional
        Threads for the bootstrap.
    verbose : int, default=0
        Show a progress bar over the draws if above 0.

    Returns
    -------
    Interval

    Examples
    --------
    >>> from skroc import confidence_interval
    >>> y = [0, 0, 0, 0, 1, 1, 0, 1, 1, 1]
    >>> confidence_interval(y, range(10), method="delong")
    Interval(estimate=0.92, low=0.7361, high=1, std_error=0.09381)
    """
    chosen, level, plan = _check_options(locals())
    sample = check_sample({"y_score": y_score}, locals())
    estimate, variance, draws, slope = _estimate(chosen, sample, plan)
    optimism = _optimism(chosen, estimate, draws)
    if method == "delong":
        return plain_interval(estimate, variance, level)
    if method == "auto":
        spread = sample.spread(variance, slope)
        return guarded_interval(chosen, estimate, spread, level, max(optimism, 0))
    low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2]).tolist()
    if optimism > 0:
        # The draws lie above the estimate, which in turn lies above the truth.
        shift = optimism / _OPTIMISM_FACTOR
        low, high = max(low - shift - optimism, 0.0), max(high - shift, estimate)
    return Interval(estimate, low, high, math.sqrt(variance))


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
    random_state: Any = None,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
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
        bootstrap otherwise.
    metric, confidence_level, n_resamples, groups, random_state, pos_label
        As in :func:`confidence_interval`.
    sample_weight, max_fpr, normalize, severity_ratio, cost_prior, prevalence
        As in :func:`confidence_interval`.
    n_jobs, verbose
        As in :func:`confidence_interval`.

    Returns
    -------
    Comparison
        For model a less model b.

    Examples
    --------
    >>> from skroc import compare
    >>> y = [0, 0, 0, 0, 1, 1, 0, 1, 1, 1]
    >>> result = compare(y, range(10), [3, 1, 4, 1, 5, 9, 2, 6, 5, 0])
    >>> round(result.difference, 2), result.pvalue < 0.05
    (0.12, False)
    """
    chosen, level, plan = _check_options(locals())
    sample = check_sample({"y_score_a": y_score_a, "y_score_b": y_score_b}, locals())
    difference, variance, draws, slope = _estimate(chosen, sample, plan)
    freedom = math.inf
    if method == "auto":
        spread = sample.spread(variance, slope)
        if draws is not None:
            # The bootstrap's variance is only as good as the rarer class.
            freedom = min(spread.n_negative, spread.n_positive) - 1
        # A sample without spread, such as two perfect rankings, proves no certainty.
        variance = spread.std_error**2 if variance > 1e-30 else unseen_variance(spread)
    optimism = _optimism(chosen, difference, draws)
    return paired_test(difference, math.sqrt(variance), level, optimism, freedom)


def _check_options(given: Mapping[str, Any]) -> tuple[Metric, float, Resampling | None]:
    """Return the metric, the level, and how to resample, or None for DeLong."""
    metric, method = make_metric(given["metric"], given), given["method"]
    level = check_share("confidence_level", given["confidence_level"])
    check_choice("method", method, ("auto", "delong", "bootstrap"))
    plan = Resampling(
        check_count("n_resamples", given["n_resamples"], 2, MAX_RESAMPLES),
        check_seed(given["random_state"]),
        given["n_jobs"],
        check_verbose(given["verbose"]),
    )
    if method == "delong" and not metric.is_full_auc:
        other = "max_fpr" if given["max_fpr"] else f"metric={given['metric']!r}"
        raise refuse_together(
            "method='delong'", other, "it is for the full AUC. Use 'auto'"
        )
    return metric, level, None if metric.is_full_auc and method != "bootstrap" else plan


def _estimate(
    metric: Metric, sample: Sample, plan: Resampling | None
) -> tuple[float, float, Any, float]:
    """Return the estimate, its variance, its draws and its slope in the prevalence.

    With two models, each is that of the first less the second.
    """

    def contrast(values: Any) -> Any:
        return values[0] - values[1] if len(values) == 2 else values[0]

    models = sample.models
    estimate = contrast([metric.of_curve(m.negatives, m.positives) for m in models])
    slope = contrast([metric.prevalence_slope(model) for model in models])
    if plan is None:
        influence = contrast([sample.influence(metric, model) for model in models])
        return estimate, sample.variance(influence), None, slope
    draws = contrast(bootstrap(metric, sample, plan))
    return estimate, float(draws.var(ddof=1)), draws, slope


def _optimism(metric: Metric, estimate: float, draws: Any) -> float:
    if not metric.is_optimistic:
        return 0.0
    return _OPTIMISM_FACTOR * float(draws.mean() - estimate)
