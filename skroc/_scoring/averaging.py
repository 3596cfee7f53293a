"""One ranking metric over two classes, several classes, or several labels."""

from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata

from skroc._roc.curve import ROCCurve, classes_of, tally_of
from skroc._roc.metric import Metric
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
from skroc._validation.options import check_choice, check_verbose, refuse_together
from skroc._validation.scores import (
    check_multiclass,
    check_multilabel,
    is_table,
    shaped,
)


def evaluate(
    metric: Metric,
    y_true: Any,
    y_score: Any,
    pos_label: Any,
    sample_weight: Any,
    labels: ArrayLike | None,
    multi_class: str = "raise",
    average: str | None = "macro",
    verbose: int = 0,
) -> Any:
    """Evaluate a metric, as the problem that the shapes of its input show."""
    check_reduction(metric, multi_class, average)
    y_true, y_score = shaped(y_true, "y_true"), shaped(y_score, "y_score")
    if not (is_table(y_true) or is_table(y_score, 3)):
        return _evaluate_binary(
            metric, y_true, y_score, pos_label, sample_weight, labels
        )
    if any(map(is_dask, columns := (y_true, y_score, sample_weight))):
        y_true, y_score, sample_weight = computes_dask(lambda *held: held)(*columns)
    if pos_label is not None:
        raise refuse_together(
            "pos_label", "a column of y_score per class", "each is positive in turn"
        )
    if metric.own_prevalence is not None:
        raise refuse_together(
            "prevalence", "a column of y_score per class", "each has its own share"
        )
    if is_table(y_true):
        if labels is not None:
            raise refuse_together("labels", "a multilabel y_true", "all columns count")
        members, scores = check_multilabel(y_true, y_score)
    else:
        _check_multiclass_options(metric, multi_class, average)
        checked, scores = check_multiclass(y_true, y_score, labels)
        members = checked.indicators()
    weights = rescale_weights(check_weights(sample_weight, len(scores)))
    verbose = check_verbose(verbose)
    if multi_class == "ovo" and not is_table(y_true):
        return _average_pairs(metric, members, scores, weights, average, verbose)
    if average == "samples":
        return _average_rows(metric, members, scores, weights)
    return _average_columns(metric, members, scores, weights, average, verbose)


def check_reduction(metric: Metric, multi_class: str, average: str | None) -> None:
    """Refuse a reduction that this metric does not have."""
    schemes, averages = ["raise", "ovr"], ["macro", "weighted", "micro", None]
    if _is_auc(metric):
        schemes.append("ovo")
        averages.append("samples")
    check_choice("multi_class", multi_class, schemes)
    check_choice("average", average, averages)


def _is_auc(metric: Metric) -> bool:
    return isinstance(metric, AUC | PartialAUC | PartialAUCAbove)


def _evaluate_binary(
    metric: Metric, y_true: Any, y_score: Any, pos_label: Any, weights: Any, labels: Any
) -> float:
    takes_greater = metric.is_full_auc  # as scikit-learn's does
    if is_dask(y_true) and is_dask(y_score):
        curve = ROCCurve(count_predictions(y_true, y_score, weights, pos_label, None))
        classes = classes_of(curve)
        if len(classes) == 2 and not takes_greater:
            positive_class(classes, pos_label)
        value = metric.of_curve(*tally_of(curve).steps)
    else:
        checked, scores = check_binary(
            y_true, y_score, pos_label, weights, takes_greater=takes_greater
        )
        classes = tuple(checked.classes)
        value = metric.of_rows(checked.is_positive, scores, checked.weights)
    if labels is not None:
        refuse_many_classes(labels := check_class_order(labels), "labels")
        refuse_unknown_labels(classes, labels, "y_true")
    return value


def _check_multiclass_options(metric: Metric, multi_class: str, average: Any) -> None:
    if multi_class == "raise":
        choices = "'ovr' or 'ovo'" if _is_auc(metric) else "'ovr'"
        raise ValueError(
            f"y_score has more than two columns, so multi_class must be {choices}."
        )
    if isinstance(metric, PartialAUC | PartialAUCAbove):
        raise refuse_together(
            metric.options()[0], "multi_class", "a partial AUC has two classes"
        )
    if average == "samples" or (
        multi_class == "ovo" and average not in ("macro", "weighted")
    ):
        raise refuse_together(
            f"average={average!r}",
            f"multi_class={multi_class!r}",
            "use 'macro' or 'weighted'",
        )


def _class_weights(members: Array, weights: Array | None) -> Array:
    return members.sum(axis=0) if weights is None else weights @ members


def _average_columns(
    metric: Metric,
    members: Array,
    scores: Array,
    weights: Array | None,
    average: str | None,
    verbose: bool,
) -> Any:
    if average == "micro":
        repeated = None if weights is None else np.repeat(weights, members.shape[1])
        return metric.of_rows(members.ravel(), scores.ravel(), repeated)
    shares = (
        _class_weights(members, weights)
        if average == "weighted"
        else np.ones(members.shape[1])
    )
    if not len(columns := np.flatnonzero(shares)):
        return warn_one_class("the average")
    values = [
        metric.of_rows(members[:, j], scores[:, j], weights)
        for j in progress(columns, "Classes", verbose)
    ]
    if average is None:
        return np.array(values)
    return float(np.average(values, weights=shares[columns]))


def _average_pairs(
    metric: Metric,
    members: Array,
    scores: Array,
    weights: Array | None,
    average: str | None,
    verbose: bool,
) -> float:
    """Return Hand and Till's measure, over the classes that are present."""
    shares = _class_weights(members, weights)
    if not (pairs := list(combinations(np.flatnonzero(shares), 2))):
        return warn_one_class("the AUC")
    values = []
    of_class = [np.flatnonzero(column) for column in members.T]
    for pair in progress(pairs, "Pairs", verbose):
        rows = np.concatenate([of_class[j] for j in pair])
        kept = None if weights is None else weights[rows]
        values.append(
            [metric.of_rows(members[rows, j], scores[rows, j], kept) for j in pair]
        )
    pair_shares = shares[np.array(pairs)].sum(axis=1) if average == "weighted" else None
    return float(np.average(np.mean(values, axis=1), weights=pair_shares))


def _average_rows(
    metric: Metric, members: Array, scores: Array, weights: Array | None
) -> float:
    """Give each row a small curve of its own labels, and average them."""
    if weights is not None:
        members, scores, weights = (
            part[weights > 0] for part in (members, scores, weights)
        )
    if (members.all(axis=1) | ~members.any(axis=1)).any():
        return warn_one_class("the AUC of some rows")
    n_rows, n_labels = scores.shape
    places = np.unique(scores, return_inverse=True)[1].reshape(scores.shape)
    steps = rankdata(-places, "dense", axis=1).astype(np.intp) - 1
    steps += n_labels * np.arange(n_rows)[:, None]
    negatives, positives = (
        np.bincount(steps[side], minlength=scores.size).reshape(scores.shape)
        for side in (~members, members)
    )
    return float(np.average(metric.of_steps(negatives, positives), weights=weights))
