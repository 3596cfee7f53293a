"""A report's ranking metrics, on one test set or across folds."""

import math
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
    PairedTests,
    Pilot,
    StandardErrorSection,
)
from skroc._roc.ranking_metric_base import Metric
from skroc._stats.cross_validated import (
    are_dependent,
    compare_across_folds,
    error_across_folds,
    has_fold_variance,
    held_out_units,
    interval_across_folds,
)
from skroc._stats.design import (
    Segments,
    Units,
    delong_variance,
    index_pairs,
    note_delong,
    segment_correlations,
)
from skroc._stats.influence import class_masks, fewest_units
from skroc._stats.intervals import SamplingError
from skroc._stats.many_aucs import aucs_of_columns, aucs_of_segments, column_checksums
from skroc._stats.ranking_intervals import Estimate, RankingMethod
from skroc._stats.result_types import Comparison, Interval
from skroc._validation.arrays import Array, Numbers, Rows
from skroc._validation.labels import Labels, rows_by_group
from skroc._validation.messages import progress

# The options that a metric's title must state, and the words before their values.
_TITLE_OPTIONS = {
    "max_fpr": "to FPR",
    "min_tpr": "from TPR",
    "at_fpr": "at FPR",
    "at_tpr": "at TPR",
}


@dataclass
class RankingSection(StandardErrorSection):
    """What the sections for a test set and for folds share.

    In the methods, a `segment` of None means all the rows.
    """

    procedures: dict[str, RankingMethod]  # by the metric's name
    segments: Segments | None

    def __post_init__(self) -> None:
        first = next(iter(self.procedures.values()))
        self.level = first.level
        self._verbose = first.resampling.verbose
        self.titles = {
            MeasureKey("ranking", name): _title(procedure.metric)
            for name, procedure in self.procedures.items()
        }
        self.has_segments = self.segments is not None

    def is_share(self, measure: MeasureKey) -> bool:
        """Tell whether a measure is the AUC, a share of pairs."""
        return measure.family == "auc"

    def chance(self, measure: MeasureKey) -> float:
        """Return the value of guessing, unless that depends on the prevalence."""
        metric = self.procedures[measure.family].metric
        if "prevalence" in metric.options():
            return -math.inf
        return float(metric.evaluate_steps(np.ones(1), np.ones(1)))  # all scores tie

    def width(self, measure: MeasureKey) -> float:
        """Return the length of a metric's range."""
        return self.procedures[measure.family].metric.width

    def errors(
        self, measure: MeasureKey, model: int, segments: Array | None
    ) -> Estimates:
        """Return a model's estimates in some segments, or on all rows."""
        wanted: list[int | None] = [None] if segments is None else segments.tolist()
        estimates = []
        for segment in progress(wanted, "Segments", self._verbose and len(wanted) > 1):
            compute = partial(self._estimate_segment, measure, model, segment)
            estimates.append(self._cached((measure, model, segment), compute))
        return Estimates(*np.transpose(estimates))

    def _estimate_segment(
        self, measure: MeasureKey, model: int, segment: int | None
    ) -> Estimates:
        """Return a model's estimate in one segment, with a scalar in each field."""
        raise NotImplementedError

    def _rows_of(self, segment: int | None) -> Rows:
        if segment is None or self.segments is None:
            return slice(None)
        rows = self._cached("rows", partial(rows_by_group, self.segments.codes))
        return rows[segment]

    def _lies_in_one_group(self, segment: int | None) -> bool:
        """Tell whether a segment describes one group, whose rows are then the units."""
        if segment is None or self.segments is None:
            return False
        return self.segments.are_groups

    def _metric_in_segment(
        self,
        measure: MeasureKey,
        segment: int | None,
        is_positive: Array,
        weights: Array | None,
    ) -> Metric:
        """Return the metric, with any `prevalence` changed to the segment's.

        A prevalence reweights the classes once, over all rows. So each segment keeps
        its own class mix.
        """
        metric = self.procedures[measure.family].metric
        prevalence = metric.fixed_prevalence
        if segment is None or not prevalence:
            return metric

        reweight = partial(reweight_to_prevalence, weights, is_positive, 1, prevalence)
        rows = self._rows_of(segment)
        reweighted = self._cached(("reweighted", prevalence), reweight)[rows]
        segment_prevalence = reweighted @ is_positive[rows] / reweighted.sum()
        if not 0 < segment_prevalence < 1:
            return metric
        return metric.at_prevalence(segment_prevalence)


def _title(metric: Metric) -> str:
    """Name a metric, with the option that it is meaningless without."""
    words = [metric.title]
    for option, text in _TITLE_OPTIONS.items():
        if hasattr(metric, option):
            words.append(f"{text} {getattr(metric, option):g}")
    title = " ".join(words)
    return title[0].upper() + title[1:]


def _estimates(
    interval: Interval,
    *,
    size: Numbers,
    df: Numbers,
    test_std_error: Numbers,
    optimism: float = 0.0,
) -> Estimates:
    """Add to an interval what tests between segments need."""
    return Estimates(
        *np.broadcast_arrays(*interval, size, optimism, df, test_std_error)
    )


def _without_interval(value: float) -> Estimates:
    """Return an estimate whose rows are too few for a variance."""
    nan = math.nan
    interval = Interval(value, low=nan, high=nan, std_error=nan)
    return _estimates(interval, size=nan, df=nan, test_std_error=nan, optimism=nan)


def _pilot(error: SamplingError) -> Pilot:
    independent = error._replace(effect=1.0)
    return Pilot(float(independent.std_error), error.design_effect)


@stored_as("test set ranking section")
@dataclass
class TestSetSection(RankingSection):
    """Many models' scores for one test set.

    The AUCs of unweighted, independent rows have fast paths, which give the same
    results for many columns, segments or pairs at once.
    """

    labels: Labels
    scores: Columns
    units: Units
    # Where the columns are too many to copy, the sum of each, to notice a change.
    checksums: Array | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.n_models = len(self.scores)

    def segments_are_linked(self) -> bool:
        """Tell whether the segments share groups, or stretches of time."""
        if self.segments is None:
            return False
        return self.segments.are_correlated(self.units.ids, self.units.is_ordered)

    def estimates(
        self, measure: MeasureKey, models: Array, segments: Array | None
    ) -> Array:
        """Return an `Interval`'s fields, by model and by segment or for all rows."""
        if segments is None and self._has_fast_path(measure):
            return self._fast_column_intervals(measure, models)
        intervals = []
        is_verbose = self._verbose and len(models) > 1
        for one_model in progress(models[:, None], "Columns", is_verbose):
            intervals.append(super().estimates(measure, one_model, segments))
        return np.concatenate(intervals, axis=1)

    def errors(
        self, measure: MeasureKey, model: int, segments: Array | None
    ) -> Estimates:
        """Return a model's estimates in some segments, or on all rows."""
        if segments is not None and self.has_segments and self._has_fast_path(measure):
            return self._fast_segment_estimates(measure, model, segments)
        return super().errors(measure, model, segments)

    def compare_models(
        self, measure: MeasureKey, first: Array, second: Array, segment: int | None
    ) -> PairedTests:
        """Test pairs of models on the same rows."""
        models, (a, b) = index_pairs(first, second)
        predictions, units = self._take(models.tolist(), segment)
        is_fast = len(first) > 1 and self._has_fast_path(measure)
        if is_fast and fewest_units(predictions.labels, units) >= 2:
            procedure = self.procedures[measure.family]
            return _compare_aucs(procedure, predictions, units, a, b)
        return super().compare_models(measure, first, second, segment)

    def pair(
        self, measure: MeasureKey, first: int, second: int, segment: int | None
    ) -> tuple[Comparison, float, float]:
        """Test two models as :func:`compare` does. Add the variance and its df."""
        predictions, units = self._take([first, second], segment)
        if fewest_units(predictions.labels, units) < 2:
            return NO_TEST
        procedure = self._procedure(measure, segment)
        difference = procedure.estimate(predictions, units)
        variance = float(difference.std_error**2)
        return procedure.test(difference), variance, float(procedure.df(difference))

    def pilot_error(self, measure: MeasureKey, models: list[int]) -> Pilot | None:
        """Return the standard error without the groups, and their design effect."""
        predictions, units = self._take(models, None)
        if not units.are_dependent or fewest_units(predictions.labels, units) < 2:
            return None
        procedure = self._procedure(measure, None)._replace(method="auto")
        return _pilot(procedure.estimate(predictions, units).error)

    def correlations(self, measure: MeasureKey, model: int) -> sparse.csr_array | None:
        """Return the correlations between the segments, if they share groups."""
        if self.units.ids is None or self.segments is None:
            return None
        influence = np.zeros(self.labels.n_rows)
        for segment in range(self.segments.count):
            predictions, units = self._take([model], segment)
            labels = predictions.labels
            if fewest_units(labels, units) == 0:
                continue
            procedure = self._procedure(measure, segment)
            evaluation = procedure.evaluate(labels, predictions.scores[0], units)
            influence[self._rows_of(segment)] = evaluation.influence
        return segment_correlations(self.units, influence, self.segments)

    def _take(
        self, models: list[int], segment: int | None
    ) -> tuple[Predictions, Units]:
        """Return some models' scores in a segment, and its independent units."""
        self._require_unchanged(models)
        rows = self._rows_of(segment)
        scores = [self.scores[model][rows] for model in models]
        units = self.units.take(rows)
        if self._lies_in_one_group(segment):
            units = units.ungrouped()
        return Predictions(labels=self.labels.take(rows), scores=scores), units

    def _require_unchanged(self, models: list[int]) -> None:
        if self.checksums is None:
            return
        current = column_checksums([self.scores[model] for model in models])
        if not np.array_equal(current, self.checksums[models]):
            raise ValueError(
                "y_score has changed since this report was made. With this many "
                "columns a report holds no copy, so make it again."
            )

    def _procedure(self, measure: MeasureKey, segment: int | None) -> RankingMethod:
        """Return the procedure for one segment, without a progress bar of its own."""
        procedure = self.procedures[measure.family]
        metric = self._metric_in_segment(
            measure, segment, self.labels.is_positive, self.units.weights
        )
        quiet = procedure.resampling._replace(verbose=False)
        return procedure._replace(metric=metric, resampling=quiet)

    def _estimate_segment(
        self, measure: MeasureKey, model: int, segment: int | None
    ) -> Estimates:
        predictions, units = self._take([model], segment)
        labels = predictions.labels
        procedure = self._procedure(measure, segment)
        n_rarest = fewest_units(labels, units)
        if n_rarest == 0:
            return _without_interval(math.nan)
        if n_rarest < 2:
            evaluation = procedure.evaluate(labels, predictions.scores[0], units)
            return _without_interval(evaluation.value)

        estimate = procedure.estimate(predictions, units)
        interval = procedure.interval(estimate)
        if procedure.method == "auto":  # which counts rows, and has a design effect
            size = units.ungrouped().size() / estimate.error.effect
            test_std_error = estimate.error.std_error
        else:
            size = units.size()
            test_std_error = interval.std_error
        return _estimates(
            interval,
            size=size,
            df=procedure.df(estimate),
            test_std_error=test_std_error,
            optimism=max(estimate.optimism, 0),
        )

    def _has_fast_path(self, measure: MeasureKey) -> bool:
        """Tell whether this is DeLong's method, on unweighted and independent rows."""
        if self.labels.positive is None or self.procedures[measure.family].resamples:
            return False
        if not self.units.is_counted:
            return False
        return self._cached("unweighted", lambda: bool(np.all(self.units.weights == 1)))

    def _fast_column_intervals(self, measure: MeasureKey, models: Array) -> Array:
        is_positive = self.labels.is_positive
        compute = partial(aucs_of_columns, self.scores, is_positive, self._verbose)
        aucs, variances = self._cached("columns", compute)
        class_sizes = np.bincount(is_positive, minlength=2).astype(float)

        procedure = self.procedures[measure.family]
        estimate = self._estimate_from_aucs(
            procedure.metric, aucs[models], variances[models], class_sizes
        )
        return np.array(procedure.interval(estimate))[:, :, None]

    def _fast_segment_estimates(
        self, measure: MeasureKey, model: int, segments: Array
    ) -> Estimates:
        compute = partial(self._aucs_of_all_segments, model)
        aucs, variances, class_sizes = self._cached(("segments", model), compute)

        procedure = self.procedures[measure.family]
        estimate = self._estimate_from_aucs(
            procedure.metric,
            aucs[segments],
            variances[segments],
            class_sizes[:, segments],
        )
        interval = procedure.interval(estimate)
        return _estimates(
            interval,
            size=estimate.n_units,
            df=procedure.df(estimate),
            test_std_error=interval.std_error,
        )

    def _aucs_of_all_segments(self, model: int) -> tuple[Array, Array, Array]:
        """Return each segment's AUC, its variance, and the sizes of its classes."""
        assert self.segments is not None
        self._require_unchanged([model])
        class_sizes = np.array(
            [self.segments.totals(rows) for rows in class_masks(self.labels)]
        )
        aucs, variances = aucs_of_segments(
            self.scores[model],
            self.labels.is_positive,
            self.segments.codes,
            class_sizes.astype(np.intp),
        )
        return aucs, variances, class_sizes

    def _estimate_from_aucs(
        self, metric: Metric, aucs: Array, variances: Array, class_sizes: Array
    ) -> Estimate:
        """Convert AUCs to the metric, which is linear in them: the AUC or the Gini."""
        note_delong(self.units)
        n_negative, n_positive = class_sizes
        error = SamplingError(
            variances * metric.width**2, n_negative, n_positive, prevalence=0.5
        )
        return Estimate(metric.from_auc(aucs), error, n_units=n_negative + n_positive)


def _compare_aucs(
    procedure: RankingMethod, predictions: Predictions, units: Units, a: Array, b: Array
) -> PairedTests:
    """Test the models `a` against the models `b`, from one covariance of them all.

    With V the covariance of DeLong, DeLong and Clarke-Pearson (1988), a difference has
    the variance V[a, a] + V[b, b] - 2 * V[a, b].
    """
    labels = predictions.labels
    models = [
        procedure.evaluate(labels, scores, units) for scores in predictions.scores
    ]
    values = np.array([model.value for model in models])
    influences = np.array([model.influence for model in models])

    classes = class_masks(labels)
    products = [influences[:, rows] @ influences[:, rows].T for rows in classes]
    n_negative, n_positive = np.sum(classes, axis=1)
    covariance = delong_variance(products, [n_negative, n_positive])
    unpaired = covariance[a, a] + covariance[b, b]
    variances = unpaired - 2 * covariance[a, b]
    variances[variances < 1e-12 * unpaired] = 0  # duplicate columns, but for rounding

    error = SamplingError(variances, n_negative, n_positive, prevalence=0.5)
    differences = Estimate(values[a] - values[b], error, n_units=labels.n_rows)
    df = np.full(len(a), procedure.df(differences))
    return PairedTests(np.array(procedure.test(differences)), variances, df)


@stored_as("fold ranking section")
@dataclass
class FoldSection(RankingSection):
    """Several models' held-out scores, on the same folds."""

    held_out: list[HeldOut]  # one per model
    is_sampled: bool
    corrects_bias: bool = True  # False keeps a stored report's plain mean of the folds

    def __post_init__(self) -> None:
        super().__post_init__()
        self.n_models = len(self.held_out)

    def segments_are_linked(self) -> bool:
        """Tell whether the segments share groups, or stretches of time."""
        if self.segments is None:
            return False
        return self.segments.are_correlated(
            self.held_out[0].groups, self.held_out[0].is_ordered
        )

    def pair(
        self, measure: MeasureKey, first: int, second: int, segment: int | None
    ) -> tuple[Comparison, float, float]:
        """Test the mean difference over the folds. Add its variance and df."""
        a = self._take(first, segment)
        b = self._take(second, segment)
        if not has_fold_variance(a):
            return NO_TEST
        metric = self._metric(measure, first, segment)
        return compare_across_folds(
            metric, a, b, self.level, self.is_sampled, self.corrects_bias
        )

    def pilot_error(self, measure: MeasureKey, models: list[int]) -> Pilot | None:
        """Return the standard error without the groups, and their design effect."""
        held_out = [self.held_out[model] for model in models]
        if not (are_dependent(held_out[0]) and has_fold_variance(held_out[0])):
            return None
        metric = self.procedures[measure.family].metric
        return _pilot(error_across_folds(metric, held_out, self.is_sampled))

    def _take(self, model: int, segment: int | None) -> HeldOut:
        held_out = self.held_out[model]
        if self._lies_in_one_group(segment):
            held_out = held_out._replace(groups=None)
        return held_out.take(self._rows_of(segment))

    def _metric(self, measure: MeasureKey, model: int, segment: int | None) -> Metric:
        held_out = self.held_out[model]
        return self._metric_in_segment(
            measure, segment, held_out.is_positive, held_out.weights
        )

    def _estimate_segment(
        self, measure: MeasureKey, model: int, segment: int | None
    ) -> Estimates:
        metric = self._metric(measure, model, segment)
        held_out = self._take(model, segment)
        if not has_fold_variance(held_out):
            return _without_interval(math.nan)
        interval = interval_across_folds(
            metric, held_out, "auto", self.level, self.is_sampled, self.corrects_bias
        )

        size = held_out_units(held_out._replace(groups=None), self.is_sampled).size()
        df = size - 1
        if are_dependent(held_out):
            error = error_across_folds(metric, [held_out], self.is_sampled)
            size /= error.effect
            df = float(np.minimum(df, error.group_df))
        return _estimates(interval, size=size, df=df, test_std_error=interval.std_error)
