"""The metrics of rankings, on one test set or across folds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._curve._metric import Metric
from .._folds._held_out import HeldOut
from .._inference._across_folds import (
    compare_across_folds,
    has_spread_across_folds,
    interval_across_folds,
)
from .._inference._limits import Spread, freedom_of
from .._inference._many_aucs import (
    aucs_of_columns,
    aucs_of_segments,
    column_blocks,
    placement_covariance,
)
from .._inference._procedure import Estimate, Procedure
from .._inference._results import Comparison
from .._inference._sample import ScoredRows
from .._inference._units import Units
from .._inputs._arrays import Array
from .._inputs._decisions import restated_weights
from .._inputs._labels import rows_by_group
from .._inputs._messages import progress
from .._inputs._storing import storable
from ._section import NO_TEST, Estimates, Section, Segments

_NO_INTERVAL = (math.nan,) * 4


@dataclass
class _Rankings(Section):
    procedures: list[Procedure]
    names: list[str]
    segments: Segments | None

    def __post_init__(self) -> None:
        self.level = self.procedures[0].level

    @property
    def titles(self) -> dict[str, str]:
        """Map each metric to its name in words."""
        words = (_title(procedure.metric) for procedure in self.procedures)
        return dict(zip(self.names, words, strict=True))

    def chance(self, measure: str) -> float:
        """Return the value of guessing, where no prevalence moves it."""
        metric = self.procedures[self.names.index(measure)].metric
        is_fixed = "prevalence" not in metric.options()
        return float(metric.of_steps(np.ones(1), np.ones(1))) if is_fixed else -math.inf

    def _rows_of(self, segment: int | None) -> Any:
        if segment is None or self.segments is None:
            return slice(None)
        codes, count = self.segments
        parts = self._cached("parts", lambda: rows_by_group(np.r_[codes, :count]))
        return parts[segment][:-1]  # the extra row keeps an empty segment's place

    def _procedure(
        self, measure: str, segment: int | None, positive: Array, weights: Any
    ) -> Procedure:
        """Return how to evaluate. A prevalence leaves each segment its own mix."""
        procedure = self.procedures[self.names.index(measure)]
        if segment is None or not (prevalence := procedure.metric.own_prevalence):
            return procedure
        restated = self._cached(
            ("restated", prevalence),
            lambda: restated_weights(weights, positive, 1, prevalence),
        )[rows := self._rows_of(segment)]
        if not 0 < (share := restated @ positive[rows] / restated.sum()) < 1:
            return procedure
        return procedure._replace(metric=replace(procedure.metric, prevalence=share))  # type: ignore[call-arg]

    def _own_freedom(self, sizes: Any) -> Any:
        return freedom_of(sizes) if self.procedures[0].method == "auto" else math.inf

    def _one(self, measure: str, model: int, segment: int | None) -> tuple[float, ...]:
        """Return an interval's four fields, its size, its optimism and its freedom."""
        raise NotImplementedError

    def _estimate(self, measure: str, model: int, by_segment: bool) -> Estimates:
        segments: Any = (
            range(self.segments.count) if by_segment and self.segments else [None]
        )
        shown = progress(
            segments, "Segments", self.procedures[0].plan.verbose and by_segment
        )
        *found, optimism, freedom = np.transpose(
            [self._one(measure, model, segment) for segment in shown]
        )
        return Estimates(*found, optimism=optimism, freedom=freedom)  # type: ignore[misc]


def _title(metric: Metric) -> str:
    """Name a metric, with the option that it is meaningless without."""
    bounds = {
        "max_fpr": "to FPR",
        "min_tpr": "from TPR",
        "at_fpr": "at FPR",
        "at_tpr": "at TPR",
    }
    words = [metric.title.partition(" at a ")[0]]
    words += [
        f"{text} {getattr(metric, n):g}"
        for n, text in bounds.items()
        if hasattr(metric, n)
    ]
    title = " ".join(words)
    return title[0].upper() + title[1:]


@storable
@dataclass
class RankingRows(_Rankings):
    """Many models' scores for one test set."""

    rows: ScoredRows
    # Where the columns are too many to copy, the sum of each, to notice a change.
    checksums: Array | None = None

    @property
    def n_models(self) -> int:
        """How many columns there are."""
        return len(self.rows.columns)

    def _take(self, models: Sequence[int], segment: int | None) -> ScoredRows:
        if self.checksums is not None:
            found = checksums_of([self.rows.columns[model] for model in models])
            if not np.array_equal(found, self.checksums[list(models)]):
                raise ValueError(
                    "y_score has changed since this report was made. With this many "
                    "columns a report holds no copy, so make it again."
                )
        return self.rows.take(self._rows_of(segment), models)

    def _procedure_of(self, measure: str, segment: int | None) -> Procedure:
        procedure = self._procedure(
            measure, segment, self.rows.codes, self.rows.units.weights
        )
        return procedure._replace(plan=procedure.plan._replace(verbose=False))

    def _is_quick(self, measure: str) -> bool:
        units = self.rows.units
        is_plain = self._cached(
            "plain", lambda: units.is_counted and (units.weights == 1).all()
        )
        return (
            is_plain
            and self.rows.multi_class is None
            and not self._procedure_of(measure, None).resamples
        )

    def _intervals(
        self, measure: str, areas: Array, variances: Array, sizes: Array
    ) -> Estimates:
        procedure = self._procedure_of(measure, None)
        metric = procedure.metric
        spread = Spread(variances * _stretch(metric) ** 2, sizes[0], sizes[1], 0.5)
        found = procedure.interval(Estimate(metric.of_auc(areas), spread, 0.0, None))
        value, low, high, std_error = np.array(found)
        size = sizes.sum(axis=0) + 0 * areas
        freedom = self._own_freedom(sizes) + 0 * areas
        return Estimates(value, low, high, std_error, size, freedom=freedom)

    def _all_columns(self, measure: str) -> Estimates:
        rows, verbose = self.rows, self.procedures[0].plan.verbose
        found = self._cached(
            "areas", lambda: aucs_of_columns(rows.columns, rows.codes, verbose)
        )
        return self._cached(
            measure,
            lambda: self._intervals(
                measure,
                found[0],
                found[1],
                np.bincount(rows.codes, minlength=2).astype(float),
            ),
        )

    def table(self, measure: str, by_segment: bool) -> Array:
        """Return the estimate and its limits, by model and then by segment."""
        if self._is_quick(measure) and not by_segment:
            return np.array(self._all_columns(measure)[:3])[:, :, None]
        is_new = (measure, self.n_models - 1, by_segment) not in vars(self).get(
            "_cache", ()
        )
        for model in progress(
            range(self.n_models), "Columns", self.procedures[0].plan.verbose and is_new
        ):
            self.estimates(measure, model, by_segment)
        return super().table(measure, by_segment)

    def _estimate(self, measure: str, model: int, by_segment: bool) -> Estimates:
        if not self._is_quick(measure):
            return super()._estimate(measure, model, by_segment)
        if not (by_segment and self.segments):
            return Estimates(
                *np.array([own[[model]] for own in self._all_columns(measure)[:5]])
            )
        (codes, count), positive = self.segments, self.rows.codes
        sizes = (
            np.bincount(2 * codes + positive, minlength=2 * count).reshape(count, 2).T
        )
        (scores,) = self._take([model], None).columns
        found = aucs_of_segments(scores, positive, codes, sizes)
        return self._intervals(measure, *found, sizes.astype(float))

    def _one(self, measure: str, model: int, segment: int | None) -> tuple[float, ...]:
        rows = self._take([model], segment)
        procedure = self._procedure_of(measure, segment)
        size, fewest = rows.units.size(), rows.fewest() if len(rows.codes) else 0
        if fewest >= 2:
            found = procedure.estimate(rows)
            return (
                *procedure.interval(found),
                size,
                max(found.optimism, 0),
                self._own_freedom(found.spread[1:3]),
            )
        value = (
            rows.ranked(procedure.metric).value(procedure.metric, 0)[0]
            if fewest
            else math.nan
        )
        return value, *_NO_INTERVAL[1:], size, 0.0, math.inf

    def _pair(
        self, measure: str, first: int, second: int, segment: int | None
    ) -> tuple[Comparison, float]:
        rows = self._take([first, second], segment)
        procedure = self._procedure_of(measure, segment)
        if not len(rows.codes) or rows.fewest() < 2:
            return NO_TEST
        found = procedure.estimate(rows)
        return procedure.test(found), found.spread.std_error**2

    def paired(
        self, measure: str, first: Array, second: Array, segment: int | None
    ) -> tuple[Array, Array]:
        """Return a row for each field of the pairs' `Comparison`, and the variances."""
        models, places = np.unique([first, second], return_inverse=True)
        if (
            len(first) == 1
            or not self._is_quick(measure)
            or (rows := self._take(models.tolist(), segment)).fewest() < 2
        ):
            return super().paired(measure, first, second, segment)
        procedure, (a, b) = self._procedure_of(measure, None), places.reshape(2, -1)
        values = procedure.metric.of_auc(
            aucs_of_columns(rows.columns, rows.codes, False)[0]
        )
        covariance = (
            placement_covariance(rows.columns, rows.codes)
            * _stretch(procedure.metric) ** 2
        )
        apart = covariance[a, a] + covariance[b, b]
        variances = apart - 2 * covariance[a, b]
        variances[variances < 1e-12 * apart] = 0  # duplicate columns, but for rounding
        spread = Spread(variances, np.sum(~rows.codes), np.sum(rows.codes), 0.5)
        return np.array(
            procedure.test(Estimate(values[a] - values[b], spread, 0.0, None))
        ), variances

    def freedom(self, segment: int | None) -> float:
        """Return Satterthwaite's degrees of freedom for DeLong's covariance."""
        if self.procedures[0].method == "delong":
            return math.inf
        rows = self.rows.take(self._rows_of(segment), [])
        sizes = np.array(
            [rows.units.size(rows.codes == k) for k in np.unique(rows.codes)]
        )
        return float(freedom_of(sizes))

    def unit_influences(self, measure: str, model: int) -> tuple[Units, Array] | None:
        """Return each row's influence on its own segment, if groups can span two."""
        if self.rows.units.ids is None or self.segments is None:
            return None
        influence = np.zeros(len(self.rows.codes))
        for segment in range(self.segments.count):
            rows = self._take([model], segment)
            metric = self._procedure_of(measure, segment).metric
            if len(rows.codes) and rows.fewest():
                influence[self._rows_of(segment)] = rows.ranked(metric).influence(
                    metric, 0
                )
        return self.rows.units, influence


def _stretch(metric: Metric) -> float:
    return float(metric.of_auc(1.0) - metric.of_auc(0.0))


def checksums_of(columns: Any) -> Array:
    """Return a number for each column that all but surely moves if a score does."""
    weights = np.linspace(1, 2, len(columns[0]))
    with np.errstate(over="ignore", invalid="ignore"):
        return np.concatenate(
            [(block * weights).sum(axis=1) for block in column_blocks(columns)]
        )


@storable
@dataclass
class FoldRankings(_Rankings):
    """Several models' held-out scores, on the same folds."""

    held: list[HeldOut]
    is_sampled: bool

    @property
    def n_models(self) -> int:
        """How many models there are."""
        return len(self.held)

    def _select(
        self, measure: str, segment: int | None, *models: int
    ) -> tuple[Metric, list[HeldOut]]:
        first = self.held[0]
        metric = self._procedure(
            measure, segment, first.is_positive, first.weights
        ).metric
        return metric, [
            self.held[model].take(self._rows_of(segment)) for model in models
        ]

    def _one(self, measure: str, model: int, segment: int | None) -> tuple[float, ...]:
        metric, (held,) = self._select(measure, segment, model)
        if not has_spread_across_folds(held):
            return *_NO_INTERVAL, len(held.rows), 0.0, math.inf
        interval = interval_across_folds(
            metric, held, "auto", self.level, self.is_sampled
        )
        return *interval, len(np.unique(held.rows)), 0.0, math.inf

    def _pair(
        self, measure: str, first: int, second: int, segment: int | None
    ) -> tuple[Comparison, float]:
        metric, (a, b) = self._select(measure, segment, first, second)
        if not has_spread_across_folds(a):
            return NO_TEST
        return compare_across_folds(metric, a, b, self.level, self.is_sampled)
