"""Intervals and paired tests for the metrics of a ranking, on one test set."""

from __future__ import annotations  # keeps ArrayLike short in help()

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from skroc._costs.predictions import Predictions
from skroc._persistence.records import stored_as
from skroc._roc.metric import Metric
from skroc._roc.ranking_metrics import make_metric, named_options
from skroc._roc.tally import RankedRows
from skroc._stats.bands import with_order_statistics
from skroc._stats.bootstrap import Resampling, bootstrap
from skroc._stats.design import Units
from skroc._stats.design_effect import design_effect_of
from skroc._stats.influence import (
    Evaluation,
    class_masks,
    evaluate_binary,
    evaluate_multiclass,
    prevalence_influence,
    sampling_error,
    weighted_test_set,
)
from skroc._stats.intervals import (
    SamplingError,
    logit_interval,
    paired_std_error,
    paired_test,
    plain_number,
    satterthwaite,
    small_sample_df,
    wald_interval,
)
from skroc._stats.method_notes import ADJUSTMENT, LIMITS, TEST, note
from skroc._stats.result_types import Comparison, Interval
from skroc._validation.arrays import Array, Numbers
from skroc._validation.dask import computes_dask
from skroc._validation.labels import Labels
from skroc._validation.options import check_choice, check_share, refuse_together
from skroc._validation.scores import check_scores_of_models

# The optimism is itself rough, so a lower limit allows for this share more of it.
_DOUBT = 0.5


class Estimate(NamedTuple):
    """A metric, or the first model's less the second's, with its errors."""

    value: Any  # a float, or an array for many at once
    spread: SamplingError
    n_units: Numbers = math.inf
    optimism: float = 0.0
    draws: Array | None = None
    steps: Sequence[Array] = ()  # of the first model's curve, where it was resampled
    # The variance by the groups, over that of independent rows, without any bounds.
    sandwich_effect: float = 1.0

    @property
    def std_error(self) -> Any:
        """The usual standard error, which under groups is the sandwich's."""
        return self.spread.std_error * np.sqrt(
            self.sandwich_effect / self.spread.effect
        )


@stored_as("ranking procedure")
class Procedure(NamedTuple):
    """A metric, and how its uncertainty is found."""

    metric: Metric
    method: str
    level: float
    plan: Resampling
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
    ) -> Procedure:
        """Check the arguments of `confidence_interval` that say how."""
        level = check_share("confidence_level", confidence_level)
        check_choice("method", method, ("auto", "delong", "bootstrap"))
        if method == "delong" and not metric.is_full_auc:
            is_named = hasattr(metric, "name")
            other = f"metric={metric.name!r}" if is_named else metric.options()[0]
            raise refuse_together(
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
        curves = [model.curve for model in models if model.curve is not None]
        if self.method != "auto" or not units.are_dependent:
            return self._of_independent_units(labels, units, contrast, curves)

        estimate = self._of_independent_units(labels, units.apart(), contrast, curves)
        influence, classes = contrast.influence, class_masks(labels)
        independent = units.apart().stratified_variance(influence, classes)
        sandwich_effect = 1.0
        if independent:
            sandwich_effect = (
                units.stratified_variance(influence, classes) / independent
            )
        if contrast.prevalence_gradient:
            influence = influence + prevalence_influence(
                labels.is_positive, units, contrast.prevalence_gradient
            )
        error = estimate.spread.widened(
            design_effect_of(units, influence, labels.codes)
        )
        if units.is_ordered:  # of which the groups' sandwich knows nothing
            sandwich_effect = max(sandwich_effect, error.effect)
        return estimate._replace(spread=error, sandwich_effect=sandwich_effect)

    def _of_independent_units(
        self,
        labels: Labels,
        units: Units,
        contrast: Evaluation,
        curves: list[RankedRows],
    ) -> Estimate:
        metric, value, n_units = self.metric, contrast.value, units.number()
        if not self.resamples:
            variance = units.stratified_variance(
                contrast.influence, class_masks(labels)
            )
            return Estimate(value, sampling_error(labels, units, variance), n_units)

        of_models = bootstrap(metric, labels.is_positive, units, curves, self.plan)
        draws = of_models[0] if len(curves) == 1 else of_models[0] - of_models[1]
        optimism = 0.0
        if power := metric.bias_power:
            note(
                ADJUSTMENT,
                "The limits allow for the estimate's upward bias, taken as the draws' "
                f"mean excess over it, divided by 2^{power:.2g} - 1.",
            )
            # A draw has twice the sample's noise, and so 2 ** power times its bias.
            optimism = float(draws.mean() - value) / (2**power - 1)
        variance = float(draws.var(ddof=1))
        error = sampling_error(labels, units, variance, contrast.prevalence_gradient)
        steps = curves[0].negatives, curves[0].positives
        return Estimate(value, error, n_units, optimism, draws, steps)

    def interval(self, found: Estimate) -> Interval:
        """Return the interval of one model's estimate, or of an array of them."""
        value, spread, _, optimism, draws, steps, _ = found
        if self.method == "delong":
            return wald_interval(self.metric, value, spread.variance, self.level)
        if draws is None:
            interval = logit_interval(self.metric, value, spread, self.level)
            return interval._replace(std_error=plain_number(found.std_error))
        if self.method == "auto":
            # The bootstrap's variance lacks Bessel's correction, and rests on few rows.
            note(
                ADJUSTMENT,
                "The limits take Student's t with Satterthwaite's df over the classes, "
                "and that variance times 1 + 1/df.",
            )
            df, optimism = satterthwaite(spread.sizes), max(optimism, 0)
            wider = spread._replace(variance=spread.variance * (1 + 1 / df), df=df)
            if self.metric.bias_power:
                note(ADJUSTMENT, f"The lower limit takes {1 + _DOUBT} times the bias.")
            interval = logit_interval(
                self.metric, value, wider, self.level, optimism, _DOUBT * optimism
            )
            interval = interval._replace(std_error=float(found.std_error))
            return with_order_statistics(
                interval, self.metric, steps, spread, self.level
            )
        note(LIMITS, "The limits are percentiles of the draws.")
        tails = (1 - self.level) / 2, (1 + self.level) / 2
        low, high = np.quantile(draws, tails).tolist()
        if optimism > 0:
            # The draws lie above the estimate, which in turn lies above the truth.
            shift = float(draws.mean() - value)
            low, high = max(low - shift - optimism, 0.0), max(high - shift, value)
        return Interval(value, low, high, math.sqrt(spread.variance))

    def df(self, found: Estimate) -> Any:
        """Return the degrees of freedom of a variance, as the method counts them."""
        if self.method != "auto":
            return math.inf
        if found.draws is not None:
            # The bootstrap's variance is only as good as the rarer class.
            note(TEST, "Tests use Student's t, on the rarer class's units less one.")
            return np.minimum(
                max(min(found.spread.sizes) - 1, 1), found.spread.group_df
            )
        note(
            TEST,
            "The degrees of freedom are Satterthwaite's over the classes, and at most "
            "the independent units less one.",
        )
        of_rows = np.minimum(satterthwaite(found.spread.sizes), found.n_units - 1)
        return np.minimum(of_rows, found.spread.group_df)

    def test(self, found: Estimate) -> Comparison:
        """Test a difference, or an array of them, against 0."""
        std_error, df = np.sqrt(found.spread.variance), self.df(found)
        if self.method == "auto":
            std_error = paired_std_error(self.metric, found.spread)
        if found.draws is None:
            df = small_sample_df(df)
        width, optimism = self.metric.width, found.optimism
        return paired_test(found.value, std_error, self.level, width, optimism, df)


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
    procedure = Procedure.checked(
        chosen, method, confidence_level, plan, multi_class, average
    )
    scores = {"y_score": y_score}
    checked, columns = check_scores_of_models(
        y_true, scores, pos_label, sample_weight, labels, allows_multiclass=True
    )
    predictions = Predictions(labels=checked, scores=columns)
    predictions, units = weighted_test_set(predictions, weight_type, groups)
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
    procedure = Procedure.checked(
        chosen, method, confidence_level, plan, multi_class, average
    )
    scores = {"y_score_a": y_score_a, "y_score_b": y_score_b}
    checked, columns = check_scores_of_models(
        y_true, scores, pos_label, sample_weight, labels, allows_multiclass=True
    )
    predictions = Predictions(labels=checked, scores=columns)
    predictions, units = weighted_test_set(predictions, weight_type, groups)
    return procedure.test(procedure.estimate(predictions, units))
