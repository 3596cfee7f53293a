"""Intervals and paired tests for the metrics of a ranking, on one test set."""

from __future__ import annotations  # keeps ArrayLike short in help()

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from skroc._costs.predictions import Predictions
from skroc._persistence.records import stored_as
from skroc._roc.ranking_metric_base import Metric
from skroc._roc.ranking_metrics import make_metric, named_options
from skroc._roc.tally import RankedRows
from skroc._stats.bands import widen_to_pointwise_band
from skroc._stats.bootstrap import Resampling, bootstrap
from skroc._stats.design import Units
from skroc._stats.design_effect import estimate_design_effect
from skroc._stats.influence import (
    Evaluation,
    class_masks,
    evaluate_binary,
    evaluate_multiclass,
    prepare_test_set,
    prevalence_influence,
    sampling_error,
)
from skroc._stats.intervals import (
    SamplingError,
    float_if_scalar,
    logit_interval,
    paired_std_error,
    paired_test,
    satterthwaite_df,
    small_sample_df,
    wald_interval,
)
from skroc._stats.method_notes import ADJUSTMENT, LIMITS, note
from skroc._stats.result_types import Comparison, Interval
from skroc._validation.arrays import Array, Numbers
from skroc._validation.dask import computes_dask
from skroc._validation.labels import Labels
from skroc._validation.options import check_choice, check_proportion, conflict_error
from skroc._validation.scores import check_scores_of_models
from skroc._validation.types import Label, Seed

# The optimism is itself rough, so a lower limit allows for this share more of it.
_EXTRA_OPTIMISM = 0.5


@dataclass(frozen=True)
class Estimate:
    """A metric, or the first model's minus the second's, with its sampling error."""

    value: Numbers  # an array, for many AUCs at once
    error: SamplingError
    n_units: Numbers = math.inf
    # The variance by the groups over that of independent rows. Unlike the design
    # effect, it has no bounds.
    sandwich_ratio: float = 1.0
    # These are from the bootstrap alone.
    draws: Array | None = None
    optimism: float = 0.0
    curve: RankedRows | None = None  # the first model's

    @property
    def std_error(self) -> Numbers:
        """The standard error to report, which with groups is the sandwich's."""
        return self.error.std_error * np.sqrt(self.sandwich_ratio / self.error.effect)


@stored_as("ranking procedure")
class RankingMethod(NamedTuple):
    """A metric, and the method for its intervals and tests.

    ===========  ==============================  ====================================
    method       variance                        limits
    ===========  ==============================  ====================================
    "delong"     DeLong's, or Obuchowski's       Wald's
    "bootstrap"  of draws of the units           percentiles
    "auto"       DeLong's for the full AUC, and  `logit_interval`, as for independent
                 else the bootstrap's            rows, with the groups' design effect
    ===========  ==============================  ====================================
    """

    metric: Metric
    method: str
    level: float
    resampling: Resampling
    # How the curves of more than two classes are made, and averaged.
    multi_class: str = "ovr"
    average: str = "macro"

    @classmethod
    def checked(
        cls,
        metric: Metric,
        method: str,
        confidence_level: float,
        plan: Resampling,
        multi_class: str = "ovr",
        average: str = "macro",
    ) -> RankingMethod:
        """Check the user's choice of method, and that it suits the metric."""
        level = check_proportion("confidence_level", confidence_level)
        check_choice("method", method, ("auto", "delong", "bootstrap"))
        if method == "delong" and not metric.is_full_auc:
            # A partial AUC has no name, and is asked for by its one option.
            is_named = hasattr(metric, "name")
            other = f"metric={metric.name!r}" if is_named else metric.options()[0]
            raise conflict_error(
                "method='delong'", other, "it is for the full AUC. Use 'auto'"
            )
        check_choice("multi_class", multi_class, ("ovr", "ovo"))
        check_choice("average", average, ("macro", "weighted"))
        return cls(metric, method, level, plan, multi_class, average)

    @property
    def resamples(self) -> bool:
        """Whether the variance comes from the bootstrap, and not from DeLong."""
        return self.method == "bootstrap" or not self.metric.is_full_auc

    def check_classes(self, labels: Labels) -> None:
        """Refuse what is for two classes only."""
        if labels.positive is None and self.resamples:
            raise ValueError(
                "With a column of scores per class, there are intervals for the full "
                "AUC, by method='auto' or 'delong'. For the rest, take one class: pass "
                "y_true == label and that class's column."
            )

    def evaluate(self, labels: Labels, scores: Array, units: Units) -> Evaluation:
        """Return one model's metric, and each row's influence on it."""
        weights = units.weights
        if labels.positive is not None:
            return evaluate_binary(self.metric, labels.is_positive, scores, weights)
        return evaluate_multiclass(
            self.metric, labels.codes, scores, weights, self.multi_class, self.average
        )

    def estimate(self, predictions: Predictions, units: Units) -> Estimate:
        """Evaluate one model, or the difference between two."""
        labels = predictions.labels
        self.check_classes(labels)
        models = [self.evaluate(labels, scores, units) for scores in predictions.scores]
        contrast = models[0] if len(models) == 1 else models[0].minus(models[1])

        # The published methods take whole groups as their units. "auto" starts from
        # independent rows, and then applies the design effect.
        has_design_effect = self.method == "auto" and units.are_dependent
        sampled_units = units.ungrouped() if has_design_effect else units
        if self.resamples:
            curves = [model.curve for model in models if model.curve is not None]
            estimate = self._bootstrap_estimate(labels, sampled_units, contrast, curves)
        else:
            estimate = _delong_estimate(labels, sampled_units, contrast)
        if has_design_effect:
            return _allow_for_groups(estimate, labels, units, contrast)
        return estimate

    def _bootstrap_estimate(
        self,
        labels: Labels,
        units: Units,
        contrast: Evaluation,
        curves: list[RankedRows],
    ) -> Estimate:
        """Take the variance from the draws, and the bias too if the metric has one.

        A draw has twice the sample's noise, as a sample of half the size would. So a
        bias that falls as n^-p is 2^p times as large there, and

            optimism = (mean of the draws - estimate) / (2^p - 1)
        """
        by_model = bootstrap(
            self.metric, labels.is_positive, units, curves, self.resampling
        )
        draws = by_model[0] if len(curves) == 1 else by_model[0] - by_model[1]

        optimism = 0.0
        power = self.metric.bias_power
        if power:
            note(
                ADJUSTMENT,
                "The intervals allow for the estimate's upward bias.",
            )
            optimism = float(draws.mean() - contrast.value) / (2**power - 1)

        variance = float(draws.var(ddof=1))
        return Estimate(
            value=contrast.value,
            error=sampling_error(labels, units, variance, contrast.prevalence_gradient),
            n_units=units.n_units(),
            draws=draws,
            optimism=optimism,
            curve=curves[0],
        )

    def interval(self, estimate: Estimate) -> Interval:
        """Return the interval of one model's estimate, or of an array of them."""
        value, error = estimate.value, estimate.error
        if self.method == "delong":
            return wald_interval(self.metric, value, error.variance, self.level)
        if self.method == "bootstrap":
            return _percentile_interval(estimate, self.level)

        if self.resamples:
            interval = self._bootstrap_logit_interval(estimate)
        else:
            interval = logit_interval(self.metric, value, error, self.level)
        return interval._replace(std_error=float_if_scalar(estimate.std_error))

    def _bootstrap_logit_interval(self, estimate: Estimate) -> Interval:
        """Return the logit interval at the draws' variance, for a small sample too."""
        # The bootstrap's variance lacks Bessel's correction, and rests on few rows.
        note(
            ADJUSTMENT,
            "The intervals use Student's t.",
        )
        error = estimate.error
        df = satterthwaite_df(error.class_sizes)
        error = error._replace(variance=error.variance * (1 + 1 / df), df=df)

        optimism = max(estimate.optimism, 0)
        interval = logit_interval(
            self.metric,
            estimate.value,
            error,
            self.level,
            optimism=optimism,
            extra_optimism=_EXTRA_OPTIMISM * optimism,
        )

        curve = estimate.curve
        assert curve is not None
        return widen_to_pointwise_band(
            interval, self.metric, curve.negatives, curve.positives, error, self.level
        )

    def df(self, estimate: Estimate) -> Numbers:
        """Return the df for tests. "delong" and "bootstrap" are z tests, so inf."""
        if self.method != "auto":
            return math.inf

        error = estimate.error
        if self.resamples:
            # The bootstrap's variance is only as good as the rarer class.
            n_rarer = np.minimum(error.n_negative, error.n_positive)
            row_df = np.maximum(n_rarer - 1, 1)
        else:
            class_df = satterthwaite_df(error.class_sizes)
            row_df = np.minimum(class_df, estimate.n_units - 1)
        return np.minimum(row_df, error.group_df)

    def test(self, difference: Estimate) -> Comparison:
        """Test a difference, or an array of them, against 0."""
        if self.method == "auto":
            std_error = paired_std_error(self.metric, difference.error)
        else:
            std_error = np.sqrt(difference.error.variance)
        df = self.df(difference)
        if not self.resamples:
            df = small_sample_df(df)
        return paired_test(
            difference.value,
            std_error,
            self.level,
            self.metric.width,
            difference.optimism,
            df,
        )


def _delong_estimate(labels: Labels, units: Units, contrast: Evaluation) -> Estimate:
    variance = units.stratified_variance(contrast.influence, class_masks(labels))
    error = sampling_error(labels, units, variance)
    return Estimate(contrast.value, error, n_units=units.n_units())


def _allow_for_groups(
    estimate: Estimate, labels: Labels, units: Units, contrast: Evaluation
) -> Estimate:
    """Add the design effect to an estimate that was made as for independent rows."""
    influence = contrast.influence
    classes = class_masks(labels)
    independent = units.ungrouped().stratified_variance(influence, classes)
    sandwich_ratio = 1.0
    if independent:
        sandwich_ratio = units.stratified_variance(influence, classes) / independent

    if contrast.prevalence_gradient:
        influence = influence + prevalence_influence(
            labels.is_positive, units, contrast.prevalence_gradient
        )
    design_effect = estimate_design_effect(units, influence, labels.codes)
    error = estimate.error.with_design_effect(design_effect)
    if units.is_ordered:  # the groups' sandwich ignores correlation over time
        sandwich_ratio = max(sandwich_ratio, error.effect)
    return replace(estimate, error=error, sandwich_ratio=sandwich_ratio)


def _percentile_interval(estimate: Estimate, level: float) -> Interval:
    """Return the percentile interval of the draws, moved down for any optimism."""
    note(LIMITS, "The intervals are from percentiles of the draws.")
    draws = estimate.draws
    assert draws is not None
    value = float(estimate.value)
    low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2]).tolist()
    if estimate.optimism > 0:
        # The draws lie above the estimate, which in turn lies above the truth.
        shift = float(draws.mean() - value)
        low = max(low - shift - estimate.optimism, 0.0)
        high = max(high - shift, value)
    return Interval(value, low, high, math.sqrt(estimate.error.variance))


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
    random_state: Seed = 0,
    pos_label: Label | None = None,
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
    **options: float | None,
) -> Interval:
    """Compute a confidence interval for a metric, from one test set.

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
    named = named_options(max_fpr, normalize, severity_ratio, cost_prior, prevalence)
    checked_metric = make_metric(metric, **named, **options)
    resampling = Resampling.checked(n_resamples, random_state, n_jobs, verbose)
    procedure = RankingMethod.checked(
        checked_metric, method, confidence_level, resampling, multi_class, average
    )

    scores = {"y_score": y_score}
    target, columns = check_scores_of_models(
        y_true, scores, pos_label, sample_weight, labels, allows_multiclass=True
    )
    predictions, units = prepare_test_set(target, columns, weight_type, groups)
    return procedure.interval(procedure.estimate(predictions, units))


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
    random_state: Seed = 0,
    pos_label: Label | None = None,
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
    **options: float | None,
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
        For model a minus model b.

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
    named = named_options(max_fpr, normalize, severity_ratio, cost_prior, prevalence)
    checked_metric = make_metric(metric, **named, **options)
    resampling = Resampling.checked(n_resamples, random_state, n_jobs, verbose)
    procedure = RankingMethod.checked(
        checked_metric, method, confidence_level, resampling, multi_class, average
    )

    scores = {"y_score_a": y_score_a, "y_score_b": y_score_b}
    target, columns = check_scores_of_models(
        y_true, scores, pos_label, sample_weight, labels, allows_multiclass=True
    )
    predictions, units = prepare_test_set(target, columns, weight_type, groups)
    return procedure.test(procedure.estimate(predictions, units))
