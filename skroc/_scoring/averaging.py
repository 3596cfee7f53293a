"""One ranking metric over two classes, several classes, or several labels."""

from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata

from skroc._roc.curve import ROCCurve, classes_of, tally_of
from skroc._roc.ranking_metric_base import Metric
from skroc._roc.ranking_metrics import AUC, PartialAUC, PartialAUCAbove
from skroc._roc.streaming import count_predictions
from skroc._validation.arrays import Array, check_weights, rescale_weights
from skroc._validation.dask import computes_dask, is_dask
from skroc._validation.labels import (
    check_binary,
    check_class_order,
    positive_class,
    refuse_many_classes,
    refuse_unknown_labels,
)
from skroc._validation.messages import progress, warn_one_class
from skroc._validation.options import check_choice, check_verbose, conflict_error
from skroc._validation.scores import (
    check_multiclass,
    check_multilabel,
    ensure_shape,
    is_table,
)
from skroc._validation.types import Label


def evaluate(
    metric: Metric,
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Label | None,
    sample_weight: ArrayLike | None,
    labels: ArrayLike | None,
    multi_class: str = "raise",
    average: str | None = "macro",
    verbose: int = 0,
) -> float | Array:
    """Evaluate a metric on binary, multiclass or multilabel input, by its shape."""
    check_reduction(metric, multi_class, average)
    y_true = ensure_shape(y_true, "y_true")
    y_score = ensure_shape(y_score, "y_score")
    is_multilabel = is_table(y_true)
    if not is_multilabel and not is_table(y_score, 3):
        return _evaluate_binary(
            metric, y_true, y_score, pos_label, sample_weight, labels
        )

    y_true, y_score, sample_weight = _in_memory(y_true, y_score, sample_weight)
    _refuse_binary_options(metric, pos_label)
    if is_multilabel:
        if labels is not None:
            raise conflict_error("labels", "a multilabel y_true", "all columns count")
        indicators, scores = check_multilabel(y_true, y_score)
    else:
        _check_multiclass_options(metric, multi_class, average)
        target, scores = check_multiclass(y_true, y_score, labels)
        indicators = target.indicators()
    weights = rescale_weights(check_weights(sample_weight, len(scores)))
    verbose = check_verbose(verbose)

    if multi_class == "ovo" and not is_multilabel:
        return _one_vs_one(metric, indicators, scores, weights, average, verbose)
    if average == "samples":
        return _average_over_samples(metric, indicators, scores, weights)
    return _one_vs_rest(metric, indicators, scores, weights, average, verbose)


@computes_dask
def _in_memory(
    y_true: ArrayLike, y_score: ArrayLike, sample_weight: ArrayLike | None
) -> tuple[ArrayLike, ArrayLike, ArrayLike | None]:
    """Return the arguments, of which the decorator has computed any that are Dask's."""
    return y_true, y_score, sample_weight


def check_reduction(metric: Metric, multi_class: str, average: str | None) -> None:
    """Refuse a reduction that this metric does not have."""
    schemes = ["raise", "ovr"]
    averages = ["macro", "weighted", "micro", None]
    if _is_auc(metric):
        schemes.append("ovo")
        averages.append("samples")
    check_choice("multi_class", multi_class, schemes)
    check_choice("average", average, averages)


def _is_auc(metric: Metric) -> bool:
    return isinstance(metric, AUC | PartialAUC | PartialAUCAbove)


def _evaluate_binary(
    metric: Metric,
    y_true: ArrayLike,
    y_score: ArrayLike,
    pos_label: Label | None,
    weights: ArrayLike | None,
    labels: ArrayLike | None,
) -> float:
    # The full AUC reads the scores as the greater label's, as scikit-learn's does.
    takes_greater = metric.is_full_auc
    if is_dask(y_true) and is_dask(y_score):
        shard = count_predictions(y_true, y_score, weights, pos_label, max_points=None)
        curve = ROCCurve(shard)  # which refuses a total weight of 0 or infinity
        classes = classes_of(curve)
        if len(classes) == 2 and not takes_greater:
            positive_class(classes, pos_label)  # raises if it is ambiguous
        value = metric.evaluate_curve(*tally_of(curve).steps)
    else:
        target, scores = check_binary(
            y_true, y_score, pos_label, weights, takes_greater=takes_greater
        )
        classes = tuple(target.classes)
        value = metric.evaluate_rows(target.is_positive, scores, target.weights)

    if labels is not None:
        allowed_classes = check_class_order(labels)
        refuse_many_classes(allowed_classes, "labels")
        refuse_unknown_labels(classes, allowed_classes, "y_true")
    return value


def _refuse_binary_options(metric: Metric, pos_label: Label | None) -> None:
    if pos_label is not None:
        raise conflict_error(
            "pos_label", "a column of y_score per class", "each is positive in turn"
        )
    if metric.fixed_prevalence is not None:
        raise conflict_error(
            "prevalence", "a column of y_score per class", "each has its own share"
        )


def _check_multiclass_options(
    metric: Metric, multi_class: str, average: str | None
) -> None:
    if multi_class == "raise":
        choices = "'ovr' or 'ovo'" if _is_auc(metric) else "'ovr'"
        raise ValueError(
            f"y_score has more than two columns, so multi_class must be {choices}."
        )
    if isinstance(metric, PartialAUC | PartialAUCAbove):
        bound = "max_fpr" if isinstance(metric, PartialAUC) else "min_tpr"
        raise conflict_error(bound, "multi_class", "a partial AUC has two classes")
    if average == "samples" or (
        multi_class == "ovo" and average not in ("macro", "weighted")
    ):
        raise conflict_error(
            f"average={average!r}",
            f"multi_class={multi_class!r}",
            "use 'macro' or 'weighted'",
        )


def _class_sizes(indicators: Array, weights: Array | None) -> Array:
    return indicators.sum(axis=0) if weights is None else weights @ indicators


def _one_vs_rest(
    metric: Metric,
    indicators: Array,
    scores: Array,
    weights: Array | None,
    average: str | None,
    verbose: bool,
) -> float | Array:
    """Score each column against the rest, and average the values.

    With the classes' sizes as weights, the AUC is Provost and Domingos' measure.
    """
    n_columns = indicators.shape[1]
    if average == "micro":
        cell_weights = None if weights is None else np.repeat(weights, n_columns)
        return metric.evaluate_rows(indicators.ravel(), scores.ravel(), cell_weights)

    if average == "weighted":
        column_weights = _class_sizes(indicators, weights)
    else:
        column_weights = np.ones(n_columns)
    columns = np.flatnonzero(column_weights)
    if len(columns) == 0:
        return warn_one_class("the average")

    values = [
        metric.evaluate_rows(indicators[:, j], scores[:, j], weights)
        for j in progress(columns, "Classes", verbose)
    ]
    if average is None:
        return np.array(values)
    return float(np.average(values, weights=column_weights[columns]))


def _one_vs_one(
    metric: Metric,
    indicators: Array,
    scores: Array,
    weights: Array | None,
    average: str | None,
    verbose: bool,
) -> float:
    """Return Hand and Till's (2001) measure, over the classes that are present.

    That is the mean over the pairs of classes of (A(i|j) + A(j|i)) / 2, where A(i|j)
    is the AUC of column i on the rows of classes i and j.
    """
    class_sizes = _class_sizes(indicators, weights)
    pairs = list(combinations(np.flatnonzero(class_sizes), 2))
    if not pairs:
        return warn_one_class("the AUC")

    rows_of_class = [np.flatnonzero(column) for column in indicators.T]
    values = []
    for pair in progress(pairs, "Pairs", verbose):
        rows = np.concatenate([rows_of_class[j] for j in pair])
        row_weights = None if weights is None else weights[rows]
        both_ways = [
            metric.evaluate_rows(indicators[rows, j], scores[rows, j], row_weights)
            for j in pair
        ]
        values.append(both_ways)

    pair_weights = None
    if average == "weighted":
        pair_weights = class_sizes[np.array(pairs)].sum(axis=1)
    return float(np.average(np.mean(values, axis=1), weights=pair_weights))


def _average_over_samples(
    metric: Metric, indicators: Array, scores: Array, weights: Array | None
) -> float:
    """Give each row a small curve that ranks its labels, and average the values."""
    if weights is not None:
        has_weight = weights > 0
        indicators = indicators[has_weight]
        scores = scores[has_weight]
        weights = weights[has_weight]
    has_one_class = indicators.all(axis=1) | ~indicators.any(axis=1)
    if has_one_class.any():
        return warn_one_class("the AUC of some rows")

    # A label's step is its score's rank within the row, from the highest. Integer
    # codes stand in for the scores, since they can be negated whatever the dtype.
    _, codes = np.unique(scores, return_inverse=True)
    steps = rankdata(-codes.reshape(scores.shape), "dense", axis=1).astype(np.intp) - 1

    # With each row's steps offset, one `bincount` per class counts all the curves.
    n_rows, n_labels = scores.shape
    steps += n_labels * np.arange(n_rows)[:, None]
    negatives = np.bincount(steps[~indicators], minlength=scores.size)
    positives = np.bincount(steps[indicators], minlength=scores.size)
    values = metric.evaluate_steps(
        negatives.reshape(scores.shape), positives.reshape(scores.shape)
    )
    return float(np.average(values, weights=weights))
