"""One test set, checked and ranked for inference."""

import math
from collections.abc import Iterable, Mapping
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from skroc._persistence.records import stored_as
from skroc._roc.metric import Metric
from skroc._roc.tally import RankedRows
from skroc._stats.design import Design, Units, require_two_of_each
from skroc._stats.intervals import SamplingError
from skroc._validation.arrays import Array, Rows, check_scores
from skroc._validation.labels import (
    check_binary,
    check_class_order,
    refuse_unknown_labels,
    rows_by_group,
)
from skroc._validation.options import check_choice, refuse_together
from skroc._validation.scores import check_multiclass, is_table, shaped


class Sample(NamedTuple):
    """Rows of two classes, ranked by one model or more."""

    positive: Array
    units: Units
    models: list[RankedRows]

    @property
    def sizes(self) -> tuple[float, float]:
        """The independent negatives and positives."""
        return self.units.size(~self.positive), self.units.size(self.positive)

    def value(self, metric: Metric, model: int) -> tuple[float, float]:
        """Return a model's metric, and its slope in the prevalence."""
        ranked = self.models[model]
        return metric.of_curve(*ranked[1:]), metric.prevalence_slope(ranked)

    def influence(self, metric: Metric, model: int) -> Array:
        """Return how far a unit of each row's weight moves the metric."""
        ranked = self.models[model]
        totals = np.where(self.positive, ranked.positives.sum(), ranked.negatives.sum())
        return metric.row_effects(ranked, self.positive) / totals

    def variance(self, influence: Array) -> float:
        """Return DeLong's variance, or with groups Obuchowski's."""
        return self.units.stratified_variance(
            influence, [~self.positive, self.positive]
        )

    def balance_influence(self, prevalence_slope: float) -> Array:
        """Return how far a unit of weight moves a metric, by the share of positives."""
        return (
            prevalence_slope * (self.positive - self._share) / self.units.weights.sum()
        )

    def spread(self, variance: float, prevalence_slope: float = 0.0) -> SamplingError:
        """Add the sizes, and the error that the share of positives brings."""
        of_balance = self.units.variance(self.balance_influence(prevalence_slope))
        sign = math.copysign(1, prevalence_slope)
        return SamplingError(variance, *self.sizes, self._share, of_balance, sign)

    @property
    def _share(self) -> float:
        return float(self.units.weights @ self.positive / self.units.weights.sum())


class ClassesSample(NamedTuple):
    """Rows of several classes, whose AUC is a mean over curves of two."""

    codes: Array
    units: Units
    models: list[Array] | Array  # a column of scores per class
    multi_class: str
    average: str

    def _curves(self) -> list[tuple[int, list[int]]]:
        """Return each curve's positive class, and all the classes on it."""
        present = np.unique(self.codes).tolist()
        if self.multi_class == "ovr":
            return [(k, present) for k in present]
        return [(k, [k, j]) for k, j in permutations(present, 2)]

    def _evaluate(self, metric: Metric, model: int) -> tuple[float, Array]:
        weights, of_class = self.units.weights, rows_by_group(self.codes)
        sizes = np.bincount(self.codes, weights)
        influence, values, shares = np.zeros(len(weights)), [], []
        for k, members in self._curves():
            rows = np.concatenate([of_class[j] for j in members])
            positive = self.codes[rows] == k
            ranked = metric.rank(positive, self.models[model][rows, k], weights[rows])
            curve = Sample(positive, self.units, [ranked])
            share = np.zeros(len(sizes))
            share[members if self.multi_class == "ovo" else k] = 1
            shares.append(share)
            values.append(curve.value(metric, 0)[0])
            weight = share @ sizes if self.average == "weighted" else 1
            influence[rows] += weight * curve.influence(metric, 0)
        if self.average != "weighted":
            return float(np.mean(values)), influence / len(values)
        total = (weights := np.array(shares) @ sizes).sum()
        mean = weights @ values / total
        # A row also adds to the weight of its own class's curves.
        return float(mean), (
            influence + ((values - mean) @ np.array(shares))[self.codes]
        ) / total

    def value(self, metric: Metric, model: int) -> tuple[float, float]:
        """Return a model's metric, which has no slope in a prevalence."""
        return self._evaluate(metric, model)[0], 0.0

    def influence(self, metric: Metric, model: int) -> Array:
        """Return how far a unit of each row's weight moves the metric."""
        return self._evaluate(metric, model)[1]

    def variance(self, influence: Array) -> float:
        """Return the variance that comes to DeLong's for two classes."""
        strata = [self.codes == k for k in np.unique(self.codes)]
        return self.units.stratified_variance(influence, strata)

    def spread(self, variance: float, prevalence_slope: float = 0.0) -> SamplingError:
        """Add the sizes of the rarest class and of the rest."""
        rarest = min(
            (self.codes == k for k in np.unique(self.codes)), key=self.units.size
        )
        return SamplingError(
            variance, self.units.size(~rarest), self.units.size(rarest), 0.5
        )


@stored_as("scored rows")
class ScoredRows(NamedTuple):
    """Checked rows of weight above zero, with each model's scores."""

    codes: Array  # with two classes, whether the row is positive
    units: Units
    columns: list[Array] | Array  # each model's scores
    multi_class: str | None = None  # None for two classes
    average: str = "macro"

    def take(self, rows: Rows, models: Iterable[int]) -> "ScoredRows":
        """Keep some rows of some models."""
        columns = [self.columns[model][rows] for model in models]
        return self._replace(
            codes=self.codes[rows], units=self.units.take(rows), columns=columns
        )

    def ranked(self, metric: Metric) -> Sample | ClassesSample:
        """Sort each model's scores."""
        if self.multi_class is not None:
            return ClassesSample(
                self.codes, self.units, self.columns, self.multi_class, self.average
            )
        weights = self.units.weights
        counts = None if (weights == 1).all() else weights
        models = [metric.rank(self.codes, column, counts) for column in self.columns]
        return Sample(self.codes, self.units, models)

    def fewest(self) -> float:
        """Count the independent units of the rarest class that must be there."""
        classes = np.unique(self.codes) if self.multi_class else (False, True)
        return min(self.units.number(self.codes == k) for k in classes) * (
            len(classes) > 1
        )

    def require_spread(self) -> None:
        """Refuse rows in which a class has no spread to measure."""
        rarest = self.codes
        if self.multi_class is not None:
            rarest = min(
                (self.codes == k for k in np.unique(self.codes)), key=self.units.number
            )
        rows = self.units._replace(ids=None, copies=self.units.weights)
        if self.units.ids is not None and not self.units.is_sampled:
            require_two_of_each(rows.number(~rarest), rows.number(rarest), "row")
        unit = "row" if self.units.ids is None else "group"
        require_two_of_each(self.units.number(~rarest), self.units.number(rarest), unit)


class Reduction(NamedTuple):
    """The arguments that turn a column of scores per class into one AUC."""

    multi_class: str = "ovr"
    average: str = "macro"
    labels: ArrayLike | None = None


class Scored(NamedTuple):
    """Checked labels, scores and weights, of all the rows that the user gave."""

    codes: Array
    columns: list[Array] | Array
    weights: Array | None
    multi_class: str | None = None
    average: str = "macro"

    @classmethod
    def checked(
        cls,
        y_true: ArrayLike,
        scores: Mapping[str, ArrayLike],
        pos_label: Any,
        sample_weight: ArrayLike | None,
        reduction: Reduction | None,
    ) -> "Scored":
        """Check each model's scores. Without `reduction`, there are two classes."""
        if reduction is not None:
            check_choice("multi_class", reduction.multi_class, ("ovr", "ovo"))
            check_choice("average", reduction.average, ("macro", "weighted"))
        (name, first), *others = scores.items()
        if not is_table(first := shaped(first, name), 3):
            codes, column, weights, classes = check_binary(
                y_true, first, pos_label, sample_weight, score_name=name
            )
            if reduction is not None and reduction.labels is not None:
                labels = check_class_order(reduction.labels)
                refuse_unknown_labels(classes, labels, "y_true")
            rest = [check_scores(y, len(codes), name) for name, y in others]
            return cls(codes, [column, *rest], weights)
        if reduction is None:
            raise ValueError(
                "This is for one class against the rest. Pass that class's column."
            )
        if pos_label is not None:
            raise refuse_together(
                "pos_label", "a column of scores per class", "each is positive in turn"
            )
        multi_class, average, order = reduction
        tables = [
            check_multiclass(y_true, y, order, sample_weight)
            for y in (first, *(y for _, y in others))
        ]
        codes, weights = tables[0].members.argmax(axis=1), tables[0].weights
        return cls(codes, [t.scores for t in tables], weights, multi_class, average)

    def on_test_set(self, weight_type: str | None, groups: Any) -> ScoredRows:
        """Keep the rows that weigh something, which must show a spread."""
        design = Design.checked(len(self.codes), self.weights, weight_type, groups)
        columns = [column[design.rows] for column in self.columns]
        rows = ScoredRows(
            self.codes[design.rows],
            design.units,
            columns,
            self.multi_class,
            self.average,
        )
        rows.require_spread()
        return rows
