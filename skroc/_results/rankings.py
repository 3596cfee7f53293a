"""The metrics of rankings, on one test set or across folds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from skroc._costs.predictions import Columns, Predictions
from skroc._costs.pricing import reweight_to_prevalence
from skroc._cv.held_out import HeldOut
from skroc._persistence.records import stored_as
from skroc._results.measure_key import MeasureKey
from skroc._results.section import (
    NO_TEST,
    Estimates,
    InfluenceSection,
    PairedTests,
    Pilot,
    numbered,
)
from skroc._roc.metric import Metric
from skroc._stats.cross_validated import (
    compare_across_folds,
    has_spread_across_folds,
    held_out_units,
    interval_across_folds,
    spread_across_folds,
)
from skroc._stats.design import (
    Segments,
    Units,
    delong_variance,
    note_delong,
    segment_correlations,
)
from skroc._stats.influence import class_masks, fewest_units
from skroc._stats.intervals import SamplingError
from skroc._stats.many_aucs import aucs_of_columns, aucs_of_segments, checksums_of
from skroc._stats.result_types import Comparison
from skroc._stats.test_set import Estimate, Procedure
from skroc._validation.arrays import Array, Rows
from skroc._validation.labels import Labels, rows_by_group
from skroc._validation.messages import progress

_BOUNDS = {
    "max_fpr": "to FPR",
    "min_tpr": "from TPR",
    "at_fpr": "at FPR",
    "at_tpr": "at TPR",
}


@dataclass
class RankingSection(InfluenceSection):
    procedures: dict[str, Procedure]
    segments: Segments | None

    def __post_init__(self) -> None:
        first = next(iter(self.procedures.values()))
        self.level, self._verbose = first.level, first.plan.verbose
        self.titles = {
            MeasureKey("ranking", name): _title(procedure.metric)
            for name, procedure in self.procedures.items()
        }
        self.has_segments = self.segments is not None

    def is_share(self, measure: MeasureKey) -> bool:
        """Tell whether a measure is the AUC, a share of pairs."""
        return measure.family == "auc"

    def chance(self, measure: MeasureKey) -> float:
        """Return the value of guessing, where no prevalence moves it."""
        metric = self.procedures[measure.family].metric
        if "prevalence" in metric.options():
            return -math.inf
        return float(metric.of_steps(np.ones(1), np.ones(1)))

    def width(self, measure: MeasureKey) -> float:
        """Return the length of a metric's range."""
        return self.procedures[measure.family].metric.width

    def errors(
        self, measure: MeasureKey, model: int, segments: Array | None
    ) -> Estimates:
        """Evaluate the segments one by one."""
        each: list[int | None] = [None] if segments is None else segments.tolist()
        found = []
        for segment in progress(each, "Segments", self._verbose and len(each) > 1):
            key = measure, model, segment
            found.append(self._cached(key, partial(self._errors, *key)))
        return Estimates(*np.transpose(found))

    def _errors(
        self, measure: MeasureKey, model: int, segment: int | None
    ) -> Sequence[float]:
        """Return the fields of `Estimates`."""
        raise NotImplementedError

    def _rows_of(self, segment: int | None) -> Rows:
        if segment is None or self.segments is None:
            return slice(None)
        return self._cached("rows", partial(rows_by_group, self.segments.codes))[
            segment
        ]

    def _procedure(
        self,
        measure: MeasureKey,
        segment: int | None,
        positive: Array,
        weights: Array | None,
    ) -> Procedure:
        """Return how to evaluate. A prevalence leaves each segment its own mix."""
        procedure = self.procedures[measure.family]
        procedure = procedure._replace(plan=procedure.plan._replace(verbose=False))
        if segment is None or not (prevalence := procedure.metric.own_prevalence):
            return procedure
        restate = partial(reweight_to_prevalence, weights, positive, 1, prevalence)
        rows = self._rows_of(segment)
        reweighted = self._cached(("restated", prevalence), restate)[rows]
        if not 0 < (share := reweighted @ positive[rows] / reweighted.sum()) < 1:
            return procedure
        return procedure._replace(metric=procedure.metric.at_prevalence(share))


def _pilot(spread: SamplingError) -> Pilot:
    return Pilot(float(spread._replace(effect=1.0).std_error), spread.design_effect)


def _title(metric: Metric) -> str:
    """Name a metric, with the option that it is meaningless without."""
    words = [metric.title]
    for name, text in _BOUNDS.items():
        if hasattr(metric, name):
            words.append(f"{text} {getattr(metric, name):g}")
    title = " ".join(words)
    return title[0].upper() + title[1:]


@stored_as("test set ranking section")
@dataclass
class TestSetSection(RankingSection):
    """Many models' scores for one test set."""

    labels: Labels
    scores: Columns
    units: Units
    # Where the columns are too many to copy, the sum of each, to notice a change.
    checksums: Array | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.n_models = len(self.scores)

    def segments_are_linked(self) -> bool:
        """Tell whether the segments' figures share groups, or stretches of time."""
        return self.segments is not None and self.segments.are_linked(
            self.units.ids, self.units.is_ordered
        )

    def _take(
        self, models: list[int], segment: int | None
    ) -> tuple[Predictions, Units]:
        if self.checksums is not None:
            found = checksums_of([self.scores[model] for model in models])
            if not np.array_equal(found, self.checksums[models]):
                raise ValueError(
                    "y_score has changed since this report was made. With this many "
                    "columns a report holds no copy, so make it again."
                )
        rows = self._rows_of(segment)
        scores = [self.scores[model][rows] for model in models]
        units = self.units.take(rows)
        if segment is not None and self.segments and self.segments.are_groups:
            units = units.apart()
        return Predictions(labels=self.labels.take(rows), scores=scores), units

    def _procedure_of(self, measure: MeasureKey, segment: int | None) -> Procedure:
        is_positive = self.labels.is_positive
        return self._procedure(measure, segment, is_positive, self.units.weights)

    def _errors(
        self, measure: MeasureKey, model: int, segment: int | None
    ) -> Sequence[float]:
        rows, units = self._take([model], segment)
        procedure = self._procedure_of(measure, segment)
        fewest = fewest_units(rows.labels, units)
        if fewest == 0:
            return [math.nan] * 8
        if fewest < 2:
            value = procedure.evaluate(rows.labels, rows.scores[0], units).value
            return [value, *[math.nan] * 7]
        found = procedure.estimate(rows, units)
        interval, optimism = procedure.interval(found), max(found.optimism, 0)
        error = interval.std_error
        if procedure.method == "auto":
            units, error = units.apart(), found.spread.std_error
        size = units.size() / found.spread.effect
        return [*interval, size, optimism, procedure.df(found), error]

    def pair(
        self, measure: MeasureKey, first: int, second: int, segment: int | None
    ) -> tuple[Comparison, float, float]:
        """Test two models as :func:`compare` does."""
        rows, units = self._take([first, second], segment)
        if fewest_units(rows.labels, units) < 2:
            return NO_TEST
        procedure = self._procedure_of(measure, segment)
        found = procedure.estimate(rows, units)
        return procedure.test(found), found.std_error**2, procedure.df(found)

    def of_independent_rows(
        self, measure: MeasureKey, models: list[int]
    ) -> Pilot | None:
        """Return the error without the groups, and what they do to it."""
        rows, units = self._take(models, None)
        if not units.are_dependent or fewest_units(rows.labels, units) < 2:
            return None
        procedure = self._procedure_of(measure, None)._replace(method="auto")
        return _pilot(procedure.estimate(rows, units).spread)

    def correlations(self, measure: MeasureKey, model: int) -> sparse.csr_array | None:
        """Return the correlations between the segments, if they share groups."""
        if self.units.ids is None or self.segments is None:
            return None
        influence = np.zeros(self.labels.n_rows)
        for segment in range(self.segments.count):
            rows, units = self._take([model], segment)
            if fewest_units(rows.labels, units):
                procedure = self._procedure_of(measure, segment)
                evaluation = procedure.evaluate(rows.labels, rows.scores[0], units)
                influence[self._rows_of(segment)] = evaluation.influence
        return segment_correlations(self.units, influence, self.segments)

    # What follows gives the same results for many AUCs at once, where rows are plain.

    def _is_plain(self, measure: MeasureKey) -> bool:
        units, procedure = self.units, self.procedures[measure.family]
        if self.labels.positive is None or procedure.resamples or not units.is_counted:
            return False
        return self._cached("plain", lambda: bool(np.all(units.weights == 1)))

    def _of_aucs(
        self, measure: MeasureKey, areas: Array, variances: Array, sizes: Array
    ) -> Estimate:
        note_delong(self.units)
        metric = self.procedures[measure.family].metric
        spread = SamplingError(variances * metric.width**2, sizes[0], sizes[1], 0.5)
        return Estimate(metric.of_auc(areas), spread, sizes.sum(axis=0))

    def estimates(
        self, measure: MeasureKey, models: Array, segments: Array | None
    ) -> Array:
        """Return each model's interval."""
        if segments is not None or not self._is_plain(measure):
            each = progress(
                models[:, None], "Columns", self._verbose and len(models) > 1
            )
            one = partial(super().estimates, measure, segments=segments)
            return np.concatenate([one(model) for model in each], axis=1)
        positive, columns = self.labels.is_positive, self.scores
        compute = partial(aucs_of_columns, columns, positive, self._verbose)
        areas, variances = self._cached("columns", compute)
        sizes = np.bincount(positive, minlength=2).astype(float)
        found = self._of_aucs(measure, areas[models], variances[models], sizes)
        return np.array(self.procedures[measure.family].interval(found))[:, :, None]

    def errors(
        self, measure: MeasureKey, model: int, segments: Array | None
    ) -> Estimates:
        """Return a model's figure in some segments, or on all rows."""
        if segments is None or self.segments is None or not self._is_plain(measure):
            return super().errors(measure, model, segments)
        areas, variances, sizes = self._cached(
            model, partial(self._aucs_of_segments, model, self.segments)
        )
        found = self._of_aucs(
            measure, areas[segments], variances[segments], sizes[:, segments]
        )
        procedure = self.procedures[measure.family]
        interval, df = procedure.interval(found), procedure.df(found)
        fields = *interval, found.n_units, 0, df, interval.std_error
        return Estimates(*np.broadcast_arrays(*fields))

    def _aucs_of_segments(self, model: int, segments: Segments) -> list[Array]:
        rows, _ = self._take([model], None)
        positive, scores = self.labels.is_positive, rows.scores[0]
        sizes = np.array([segments.totals(side) for side in (~positive, positive)])
        found = aucs_of_segments(
            scores, positive, segments.codes, sizes.astype(np.intp)
        )
        return [*found, sizes]

    def compare_models(
        self, measure: MeasureKey, first: Array, second: Array, segment: int | None
    ) -> PairedTests:
        """Test pairs of models, from one covariance of them all."""
        models, (a, b) = numbered(first, second)
        rows, units = self._take(models.tolist(), segment)
        procedure, labels = self.procedures[measure.family], rows.labels
        is_plain = len(first) > 1 and self._is_plain(measure)
        if not is_plain or fewest_units(labels, units) < 2:
            return super().compare_models(measure, first, second, segment)
        evaluations = [
            procedure.evaluate(labels, column, units) for column in rows.scores
        ]
        values = np.array([evaluation.value for evaluation in evaluations])
        influences = np.array([evaluation.influence for evaluation in evaluations])
        sides = class_masks(labels)
        products = [influences[:, side] @ influences[:, side].T for side in sides]
        sizes = np.sum(sides, axis=1)
        covariance = delong_variance(products, sizes)
        apart = covariance[a, a] + covariance[b, b]
        variances = apart - 2 * covariance[a, b]
        variances[variances < 1e-12 * apart] = 0  # duplicate columns, but for rounding
        spread = SamplingError(variances, sizes[0], sizes[1], 0.5)
        found = Estimate(values[a] - values[b], spread, labels.n_rows)
        df = np.full(len(first), procedure.df(found))
        return PairedTests(np.array(procedure.test(found)), variances, df)


@stored_as("fold ranking section")
@dataclass
class FoldSection(RankingSection):
    """Several models' held-out scores, on the same folds."""

    held: list[HeldOut]
    is_sampled: bool
    corrects_bias: bool = True  # False keeps a stored report's plain mean of the folds

    def __post_init__(self) -> None:
        super().__post_init__()
        self.n_models = len(self.held)

    def segments_are_linked(self) -> bool:
        """Tell whether the segments' figures share groups, or stretches of time."""
        return self.segments is not None and self.segments.are_linked(
            self.held[0].groups, self.held[0].is_ordered
        )

    def _select(
        self, measure: MeasureKey, model: int, segment: int | None
    ) -> tuple[Metric, HeldOut]:
        held = self.held[model]
        procedure = self._procedure(measure, segment, held.is_positive, held.weights)
        if segment is not None and self.segments and self.segments.are_groups:
            held = held._replace(groups=None)
        return procedure.metric, held.take(self._rows_of(segment))

    def _errors(
        self, measure: MeasureKey, model: int, segment: int | None
    ) -> Sequence[float]:
        metric, held = self._select(measure, model, segment)
        if not has_spread_across_folds(held):
            return [math.nan] * 8
        interval = interval_across_folds(
            metric, held, "auto", self.level, self.is_sampled, self.corrects_bias
        )
        size = held_out_units(held._replace(groups=None), self.is_sampled).size()
        df = size - 1
        if held.groups is not None or held.is_ordered:
            spread = spread_across_folds(metric, [held], self.is_sampled)
            size, df = size / spread.effect, float(np.minimum(df, spread.group_df))
        return [*interval, size, 0.0, df, interval.std_error]

    def of_independent_rows(
        self, measure: MeasureKey, models: list[int]
    ) -> Pilot | None:
        """Return the error without the groups, and what they do to it."""
        metric, first = self._select(measure, models[0], None)
        is_dependent = first.groups is not None or first.is_ordered
        if not (is_dependent and has_spread_across_folds(first)):
            return None
        held = [self.held[model] for model in models]
        return _pilot(spread_across_folds(metric, held, self.is_sampled))

    def pair(
        self, measure: MeasureKey, first: int, second: int, segment: int | None
    ) -> tuple[Comparison, float, float]:
        """Test the mean difference over the folds."""
        (metric, a), (_, b) = (
            self._select(measure, m, segment) for m in (first, second)
        )
        if not has_spread_across_folds(a):
            return NO_TEST
        return compare_across_folds(
            metric, a, b, self.level, self.is_sampled, self.corrects_bias
        )
