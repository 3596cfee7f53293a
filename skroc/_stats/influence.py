"""A metric of a ranking on one test set, and each row's influence on it.

The variance of a smooth metric is that of the sum of its rows' influences. For the AUC
these are the placements of DeLong, DeLong and Clarke-Pearson (1988).
"""

import math
from itertools import permutations
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from skroc._costs.predictions import Predictions
from skroc._roc.metric import Metric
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
            self.value - other.value,
            self.influence - other.influence,
            self.prevalence_gradient - other.prevalence_gradient,
            self.curve,
        )


def evaluate_binary(
    metric: Metric, is_positive: Array, scores: Array, weights: Array
) -> Evaluation:
    """Evaluate on rows of two classes."""
    is_unweighted = bool((weights == 1).all())
    curve = metric.rank(is_positive, scores, None if is_unweighted else weights)
    class_totals = np.where(is_positive, curve.positives.sum(), curve.negatives.sum())
    return Evaluation(
        metric.of_curve(curve.negatives, curve.positives),
        metric.row_effects(curve, is_positive) / class_totals,
        metric.prevalence_slope(curve),
        curve,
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

    A weighted average gives a curve the weight of its positive class (Provost and
    Domingos, 2003), or of both classes of its pair (Hand and Till, 2001).
    """
    present = np.unique(codes).tolist()
    if multi_class == "ovr":
        curves = [(positive, present) for positive in present]
    else:
        curves = [(pair[0], list(pair)) for pair in permutations(present, 2)]

    rows_of_class = rows_by_group(codes)
    class_totals = np.bincount(codes, weights)
    # For each curve, the classes whose rows make its weight in the average.
    counts_class = np.zeros((len(curves), len(class_totals)))
    values = np.empty(len(curves))
    influence = np.zeros(len(codes))
    for k, (positive, members) in enumerate(curves):
        rows = np.concatenate([rows_of_class[code] for code in members])
        one_curve = evaluate_binary(
            metric, codes[rows] == positive, scores[rows, positive], weights[rows]
        )
        counts_class[k, members if multi_class == "ovo" else positive] = 1
        weight = counts_class[k] @ class_totals if average == "weighted" else 1
        values[k] = one_curve.value
        influence[rows] += weight * one_curve.influence

    if average != "weighted":
        return Evaluation(float(values.mean()), influence / len(curves))
    curve_weights = counts_class @ class_totals
    mean = float(np.average(values, weights=curve_weights))
    # A row also adds to the weight of its own class's curves.
    influence += ((values - mean) @ counts_class)[codes]
    return Evaluation(mean, influence / curve_weights.sum())


def class_masks(labels: Labels) -> list[Array]:
    """Mark the negatives and the positives, or else the rows of each class present."""
    if labels.positive is not None:
        return [~labels.is_positive, labels.is_positive]
    return [labels.codes == code for code in np.unique(labels.codes)]


def prevalence_influence(is_positive: Array, units: Units, gradient: float) -> Array:
    """Return each row's influence on a metric through the share of positives."""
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
        return SamplingError(variance, units.size(~rarest), units.size(rarest), 0.5)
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
    return min(map(units.number, masks)) if len(masks) > 1 else 0.0


def require_two_units_per_class(labels: Labels, units: Units) -> None:
    """Refuse rows in which a class has no variance to estimate."""
    if labels.positive is None:
        rarest = min(class_masks(labels), key=units.number)
    else:
        rarest = labels.is_positive
    has_groups = units.ids is not None
    if has_groups and not units.is_sampled:
        rows = units.apart()
        require_two_of_each(rows.number(~rarest), rows.number(rarest), "row")
    unit = "group" if has_groups else "row"
    require_two_of_each(units.number(~rarest), units.number(rarest), unit)


def weighted_test_set(
    predictions: Predictions, weight_type: str | None, groups: ArrayLike | None
) -> tuple[Predictions, Units]:
    """Keep the rows of weight above zero, and find their independent units."""
    design = Design.checked(predictions.labels, weight_type, groups)
    predictions = predictions.take(design.rows)
    require_two_units_per_class(predictions.labels, design.units)
    return predictions, design.units
