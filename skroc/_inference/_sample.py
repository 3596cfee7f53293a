"""One test set, checked and ranked for inference."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._curve._metric import Metric
from .._curve._tally import RankedRows, rank_rows
from .._inputs._arrays import Array, check_scores, is_whole, require_counts
from .._inputs._labels import check_binary, check_groups
from ._limits import Spread
from ._units import Units, require_two_of_each


class Sample(NamedTuple):
    """Rows of weight above zero, ranked by one model or more."""

    positive: Array
    units: Units
    models: list[RankedRows]

    @property
    def sizes(self) -> tuple[float, float]:
        """The independent negatives and positives."""
        return self.units.count(~self.positive), self.units.count(self.positive)

    def influence(self, metric: Metric, model: RankedRows) -> Array:
        """Return how far a unit of each row's weight moves the metric."""
        totals = np.where(self.positive, model.positives.sum(), model.negatives.sum())
        return metric.row_effects(model, self.positive) / totals

    def variance(self, influence: Array) -> float:
        """Return DeLong's variance, or with groups Obuchowski's."""
        return self.units.stratified_variance(
            influence, [~self.positive, self.positive]
        )

    def spread(self, variance: float, prevalence_slope: float = 0.0) -> Spread:
        """Add the sizes, and the error that the share of positives brings."""
        total = self.units.weights.sum()
        share = self.units.weights @ self.positive / total
        influence = prevalence_slope * (self.positive - share) / total
        return Spread(variance, *self.sizes, share, self.units.variance(influence))


def check_sample(scores: dict[str, Any], given: Mapping[str, Any]) -> Sample:
    """Check each model's scores, against the arguments of `confidence_interval`."""
    (name, first), *others = scores.items()
    positive, column, weights, _ = check_binary(
        given["y_true"],
        first,
        given["pos_label"],
        given["sample_weight"],
        score_name=name,
    )
    columns = [column, *(check_scores(y, len(positive), name) for name, y in others)]
    groups = check_groups(given["groups"], len(positive))
    require_counts(is_whole(weights), "Uncertainty")
    if weights is not None:
        kept = weights > 0
        positive, weights = positive[kept], weights[kept]
        columns = [column[kept] for column in columns]
        groups = None if groups is None else groups[kept]
    require_two_of_each(*np.bincount(positive, weights, minlength=2), "row")
    models = [rank_rows(positive, column, weights) for column in columns]
    sample = Sample(positive, Units.of(len(positive), weights, groups), models)
    if groups is not None:
        require_two_of_each(*sample.sizes, "group")
    return sample
