"""A metric of a ranking on one test set, and each row's influence on it.

A row's influence is the derivative of the metric with respect to the row's weight. The
variance of a smooth metric is that of the sum of its rows' influences (the delta
method). For the AUC they are the centred placements of DeLong, DeLong and
Clarke-Pearson (1988), divided by the size of the row's class.
"""

import math
from itertools import permutations
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from skroc._costs.predictions import Predictions
from skroc._roc.ranking_metric_base import Metric
from skroc._roc.tally import RankedRows
from skroc._stats.design import Design, Units, require_two_of_each
from skroc._stats.intervals import SamplingError
from skroc._validation.arrays import Array
from skroc._validation.labels import Labels, rows_by_group


class Evaluation(NamedTuple):
    """One model's metric, to first order in the rows' weights."""

    value: float
    influence: Array  # d value / d weight, for each row, at fixed class totals
    prevalence_gradient: float = 0.0  # d value / d share of positives
    curve: RankedRows | None = None  # None for more than two classes

    def minus(self, other: "Evaluation") -> "Evaluation":
        """Return the difference from another model's, with this model's curve."""
        return Evaluation(
            value=self.value - other.value,
            influence=self.influence - other.influence,
            prevalence_gradient=self.prevalence_gradient - other.prevalence_gradient,
            curve=self.curve,
        )


def evaluate_binary(
    metric: Metric, is_positive: Array, scores: Array, weights: Array
) -> Evaluation:
    """Evaluate on rows of two classes."""
    is_unweighted = bool((weights == 1).all())
    curve = metric.rank(is_positive, scores, None if is_unweighted else weights)
    class_totals = np.where(is_positive, curve.positives.sum(), curve.negatives.sum())
    return Evaluation(
        value=metric.evaluate_curve(curve.negatives, curve.positives),
        influence=metric.row_influences(curve, is_positive) / class_totals,
        prevalence_gradient=metric.prevalence_derivative(curve),
        curve=curve,
    )


def evaluate_multiclass(
    metric: Metric,
    codes: Array,
    scores: Array,
    weights: Array,
    multi_class: str,
    average: str,
) -> Evaluation:
    """Average the curves of each class against the rest, or of each ordered pair.

    The plain mean over pairs is Hand and Till's (2001) measure. A weighted average
    gives a curve the weight of its positive class (Provost and Domingos, 2003), or for
    "ovo" of both classes of its pair.
    """
    present = np.unique(codes).tolist()
    if multi_class == "ovr":
        curves = [(positive, present) for positive in present]
    else:
        curves = [(a, [a, b]) for a, b in permutations(present, 2)]

    rows_of_class = rows_by_group(codes)
    class_totals = np.bincount(codes, weights)
    # For each curve, 1 for the classes whose rows make its weight in the average.
    weighting_classes = np.zeros((len(curves), len(class_totals)))
    values = np.empty(len(curves))
    influence = np.zeros(len(codes))
    for k, (positive, members) in enumerate(curves):
        rows = np.concatenate([rows_of_class[code] for code in members])
        evaluation = evaluate_binary(
            metric, codes[rows] == positive, scores[rows, positive], weights[rows]
        )
        weighting_classes[k, members if multi_class == "ovo" else positive] = 1
        weight = weighting_classes[k] @ class_totals if average == "weighted" else 1
        values[k] = evaluation.value
        influence[rows] += weight * evaluation.influence

    if average != "weighted":
        return Evaluation(float(values.mean()), influence / len(curves))
    curve_weights = weighting_classes @ class_totals
    mean = float(np.average(values, weights=curve_weights))
    # A row also adds to the weight of its class's curves, which moves the mean by
    # (the curve's value - the mean) / the sum of the weights.
    influence += ((values - mean) @ weighting_classes)[codes]
    return Evaluation(mean, influence / curve_weights.sum())


def class_masks(labels: Labels) -> list[Array]:
    """Mark the negatives and the positives, or else the rows of each class present."""
    if labels.positive is not None:
        return [~labels.is_positive, labels.is_positive]
    return [labels.codes == code for code in np.unique(labels.codes)]


def prevalence_influence(is_positive: Array, units: Units, gradient: float) -> Array:
    """Return each row's influence on a metric through the prevalence p.

    By the chain rule it is `gradient` * (y - p) / n, where n is the total weight.
    """
    total = units.weights.sum()
    prevalence = units.weights @ is_positive / total
    return gradient * (is_positive - prevalence) / total


def sampling_error(
    labels: Labels, units: Units, variance: float, prevalence_gradient: float = 0.0
) -> SamplingError:
    """Add to a variance the classes' sizes, and the error of the share of positives.

    Among more than two classes, the rarest stands for the positives.
    """
    if labels.positive is None:
        rarest = min(class_masks(labels), key=units.size)
        return SamplingError(
            variance, units.size(~rarest), units.size(rarest), prevalence=0.5
        )

    is_positive = labels.is_positive
    influence = prevalence_influence(is_positive, units, prevalence_gradient)
    return SamplingError(
        variance,
        n_negative=units.size(~is_positive),
        n_positive=units.size(is_positive),
        prevalence=float(units.weights @ is_positive / units.weights.sum()),
        prevalence_variance=units.variance(influence),
        prevalence_sign=math.copysign(1, prevalence_gradient),
    )


def fewest_units(labels: Labels, units: Units) -> float:
    """Count the independent units of the rarest class. With one class, that is 0."""
    masks = class_masks(labels)
    return min(map(units.n_units, masks)) if len(masks) > 1 else 0.0


def require_two_units_per_class(labels: Labels, units: Units) -> None:
    """Refuse rows in which a class has no variance to estimate."""
    if labels.positive is None:
        rarest = min(class_masks(labels), key=units.n_units)
    else:
        rarest = labels.is_positive

    has_groups = units.ids is not None
    if has_groups and not units.is_sampled:
        rows = units.ungrouped()
        require_two_of_each(rows.n_units(~rarest), rows.n_units(rarest), "row")
    unit = "group" if has_groups else "row"
    require_two_of_each(units.n_units(~rarest), units.n_units(rarest), unit)


def prepare_test_set(
    labels: Labels,
    scores: list[Array],
    weight_type: str | None,
    groups: ArrayLike | None,
) -> tuple[Predictions, Units]:
    """Keep the rows of weight above zero, and find their independent units."""
    design = Design.checked(labels, weight_type, groups)
    predictions = Predictions(labels=labels, scores=scores).take(design.rows)
    require_two_units_per_class(predictions.labels, design.units)
    return predictions, design.units
