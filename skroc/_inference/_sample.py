"""One test set, checked and ranked for inference."""

from typing import Any, NamedTuple

import numpy as np

from .._curve._tally import RankedRows, rank_rows
from .._inputs._arrays import Array, check_scores, is_whole, require_counts
from .._inputs._labels import check_binary, check_groups
from .._inputs._messages import counted
from ._limits import Spread


class Sample(NamedTuple):
    """Rows of weight above zero, ranked by one model or two."""

    positive: Array
    weights: Array | None
    groups: Array | None
    models: list[RankedRows]
    classes: tuple[Any, ...]

    def spread(self, variance: float, prevalence_slope: float = 0.0) -> Spread:
        """Add the sizes, and the error that the share of positives brings."""
        weights = np.ones(len(self.positive)) if self.weights is None else self.weights
        total = weights.sum()
        share = weights @ self.positive / total
        sizes: tuple[float, float] = total * (1 - share), total * share
        share_variance = share * (1 - share) / total
        if self.groups is not None:
            sums = np.bincount(self.groups, weights * (self.positive - share))
            share_variance = sums @ sums / total**2
            sizes = groups_per_class(self.positive, self.groups)
        return Spread(variance, *sizes, share, prevalence_slope**2 * share_variance)


def groups_per_class(positive: Array, groups: Array) -> tuple[int, int]:
    """Count the groups that hold a negative, and those that hold a positive."""
    return len(np.unique(groups[~positive])), len(np.unique(groups[positive]))


def check_sample(
    y_true: Any, scores: dict[str, Any], pos_label: Any, sample_weight: Any, groups: Any
) -> Sample:
    """Check a test set with a column of scores for each model."""
    (name, first), *others = scores.items()
    positive, column, weights, classes = check_binary(
        y_true, first, pos_label, sample_weight, score_name=name
    )
    columns = [column, *(check_scores(y, len(positive), name) for name, y in others)]
    groups = check_groups(groups, len(positive))
    require_counts(is_whole(weights), "Uncertainty")
    if weights is not None:
        kept = weights > 0
        positive, weights = positive[kept], weights[kept]
        columns = [column[kept] for column in columns]
        groups = None if groups is None else groups[kept]
    counts = np.bincount(positive, weights, minlength=2)
    require_two_of_each(counts[0], counts[1], "row")
    if groups is not None:
        require_two_of_each(*groups_per_class(positive, groups), "group")
    models = [rank_rows(positive, column, weights) for column in columns]
    return Sample(positive, weights, groups, models, classes)


def require_two_of_each(n_negative: float, n_positive: float, unit: str) -> None:
    """Refuse a sample in which a class has no spread to measure."""
    if min(n_negative, n_positive) < 2:
        raise ValueError(
            f"Uncertainty needs at least 2 {unit}s of each class; got "
            f"{counted(n_positive, f'positive {unit}')} and "
            f"{counted(n_negative, f'negative {unit}')}."
        )
    if n_negative + n_positive > 2**53:
        raise ValueError(
            "sample_weight counts rows here, and sums to more than the limit of 2**53."
        )
