"""Questions that span several estimates: ratios, joint tests and pooling."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse
from scipy.special import expit, logit, ndtri_exp
from scipy.stats import t as student

from skroc._results.measure_key import (
    CALIBRATION_INTERCEPT,
    CALIBRATION_SLOPE,
    MEAN_COST,
    OBSERVED_OVER_EXPECTED,
    TOTAL_COST,
    MeasureKey,
    decision_key,
)
from skroc._results.rankings import RankingSection
from skroc._results.results import Results
from skroc._results.section import PairedTests, Position, Section, StandardErrorSection
from skroc._results.table import EstimateTable
from skroc._stats.intervals import critical_value, small_sample_df
from skroc._stats.many_estimates import (
    holm_adjust,
    homogeneity_test,
    random_effects,
    wald_test,
)
from skroc._stats.result_types import Interval, JointTest, Pooled
from skroc._validation.arrays import Array
from skroc._validation.messages import listed, warn
from skroc._validation.options import MAX_PAIRS
from skroc._validation.types import Label

_UNDEFINED = JointTest(np.nan, np.nan)
_ALL_EQUAL = JointTest(0.0, 1.0)
# Iterations in which the segments' common value converges. A share needs two.
_N_ITERATIONS = 4

_MIN_POOLED_SEGMENTS = 3
# How many differences a report prints unasked.
_MAX_MODELS_IN_ALL_PAIRS = 5
_MAX_RULES_AGAINST_FIRST = 12
_MAX_SEGMENTS_COMPARED = 12

# The columns of `Report.pairwise`: lists of names, and arrays of numbers.
PairTable: TypeAlias = dict[str, Any]


class Difference(NamedTuple):
    """One row of a `PairTable`: the estimate of `a` minus that of `b`."""

    a: Label
    b: Label
    value: float
    low: float
    high: float
    adjusted_pvalue: float

    def reversed(self) -> "Difference":
        """Return the estimate of `b` minus that of `a`."""
        return self._replace(
            a=self.b, b=self.a, value=-self.value, low=-self.high, high=-self.low
        )


def defined_differences(pairs: PairTable) -> list[Difference]:
    """Return the rows of a table of pairs, but for those whose difference is NaN."""
    names = "a", "b", "difference", "low", "high", "adjusted_pvalue"
    rows = map(Difference, *(pairs[name] for name in names))
    return [row for row in rows if not math.isnan(row.value)]


def refuse_many_pairs(count: int, what: str) -> None:
    """Refuse more pairs than fit in memory."""
    n_pairs = count * (count - 1) // 2
    if n_pairs > MAX_PAIRS:
        raise ValueError(
            f"{count:,} {what} make {n_pairs:,} pairs, above the limit of "
            f"{MAX_PAIRS:,}. Make a report of fewer, or use compare for one pair."
        )


@np.errstate(all="ignore")
def paired_tests(
    table: EstimateTable,
    measure: MeasureKey,
    over: str,
    pairs: tuple[Array, Array],
    shared: Position,
) -> PairedTests:
    """Test pairs of models within one segment, or pairs of segments of one model."""
    section = table.section(measure)
    if over == "segments":
        return section.compare_segments(measure, shared.model, *pairs)
    return section.compare_models(measure, *pairs, shared.segment)


def table_of_pairs(
    table: EstimateTable,
    measure: MeasureKey,
    over: str,
    pairs: tuple[Array, Array],
    shared: Position,
) -> PairTable:
    """Return the columns of `Report.pairwise`, with Holm's (1979) correction."""
    tests = paired_tests(table, measure, over, pairs, shared)
    names = np.fromiter(table.models if over == "models" else table.segments, object)
    first, second = pairs
    return {
        "a": names[first].tolist(),
        "b": names[second].tolist(),
        "difference": tests.difference,
        "low": tests.low,
        "high": tests.high,
        "pvalue": tests.pvalue,
        "adjusted_pvalue": holm_adjust(tests.pvalue),
    }


def printed_differences(results: Results) -> dict[str, PairTable]:
    """Test a few models on a few measures. Each table is keyed by its heading."""
    table = results.table
    measures = compared_measures(results)
    differences = {}

    def compare(heading: str, measure: MeasureKey, segment: int | None) -> None:
        pairs = printed_pairs(results, measure)
        if pairs is not None:
            shared = Position(0, segment)
            differences[heading] = table_of_pairs(
                table, measure, "models", pairs, shared
            )

    for measure in measures:
        compare(table.indented_title(measure), measure, None)
    is_one_pair = bool(measures) and len(table.models) == 2
    if is_one_pair and len(table.segments) <= _MAX_SEGMENTS_COMPARED:
        title = table.indented_title(measures[-1])
        for segment, name in enumerate(table.segments):
            compare(f"{title}, {name}", measures[-1], segment)
    return differences


def compared_measures(results: Results) -> list[MeasureKey]:
    """Return the measures whose differences between models are printed."""
    return results.compared or _deciding_measures(results.table, results.printed)


def _deciding_measures(
    table: EstimateTable, printed: list[MeasureKey]
) -> list[MeasureKey]:
    """Return the measures that say best which of two models is better."""
    decisions = table.decisions
    if decisions is None:
        return printed[:1]
    if MEAN_COST in printed:
        return [MEAN_COST, TOTAL_COST]

    if decisions.abstention is not None:
        families = ["abstain_rate", "accuracy"]
    elif decisions.is_flagging:
        families = ["tpr", "specificity"]
    else:
        families = ["balanced_accuracy", "accuracy"]
    return [measure for measure in map(decision_key, families) if measure in table]


def printed_pairs(results: Results, measure: MeasureKey) -> tuple[Array, Array] | None:
    """Return all pairs of a few models, or the first rule against each other one."""
    table = results.table
    models = np.arange(table.section(measure).n_models)
    if measure.source == "ranking":  # where one that is reversed would lose unfairly
        models = np.setdiff1d(models, results.reversed_models)
    if len(models) < 2:
        return None
    if len(models) <= _MAX_MODELS_IN_ALL_PAIRS:
        first, second = np.triu_indices(len(models), 1)
        return models[first], models[second]
    if table.decisions is not None and len(models) <= _MAX_RULES_AGAINST_FIRST:
        return np.zeros_like(models[1:]), models[1:]
    return None


@np.errstate(all="ignore")
def ratio_of(
    section: Section,
    measure: MeasureKey,
    positions: list[Position],
    intervals: list[Interval],
    tests: PairedTests,
) -> Interval:
    """Return r = x / y for two estimates, given the test of their difference.

    The limits are the section's. The standard error is the delta method's:
    sqrt(var(x) - 2 r cov(x, y) + r^2 var(y)) / y.
    """
    # As NumPy's floats, which may be divided by 0.
    x, y = np.array([interval.estimate for interval in intervals])
    x_error, y_error = np.array([interval.std_error for interval in intervals])
    if x < 0 or y < 0:
        raise ValueError(
            f"A ratio needs figures of 0 or more; got {x:.4g} and {y:.4g}. Use "
            "compare, for their difference."
        )
    ratio = x / y

    low = high = np.nan
    if not np.isnan([tests.low, tests.high]).any():
        low, high = section.ratio_limits(measure, positions, intervals, tests)
        covered = [ratio]
        if tests.low[0] <= 0 <= tests.high[0]:
            # Where both estimates may be 0, their ratio may be anything, and so also 1.
            covered.append(1)
        low = np.fmin.reduce([low, *covered])
        high = np.fmax.reduce([high, *covered])

    twice_covariance = x_error**2 + y_error**2 - tests.variances[0]
    variance = x_error**2 - ratio * twice_covariance + (ratio * y_error) ** 2
    std_error = np.sqrt(variance.clip(0)) / y
    return Interval(float(ratio), float(low), float(high), float(std_error))


def ratio_of_segments(
    table: EstimateTable, measure: MeasureKey, model: int, first: int, second: int
) -> Interval:
    """Return a model's estimate in one segment over that in another."""
    pair = np.array([first]), np.array([second])
    tests = paired_tests(table, measure, "segments", pair, Position(model, None))
    positions = [Position(model, first), Position(model, second)]
    intervals = [table.interval(measure, model, segment) for segment in (first, second)]
    return ratio_of(table.section(measure), measure, positions, intervals, tests)


@np.errstate(all="ignore")
def joint_test_of_models(
    section: Section, measure: MeasureKey, segment: int | None
) -> JointTest:
    """Test that all models are equal, by Wald's d' C^-1 d.

    d holds each other model's difference from the first. Its covariance follows from
    the variances v of the pairs' differences: C_ij = (v_0i + v_0j - v_ij) / 2.
    """
    first, second = np.triu_indices(section.n_models, 1)
    tests = section.compare_models(measure, first, second, segment)
    if section.n_models > 2 and not np.isfinite(tests.variances).all():
        return _UNDEFINED

    # A model that repeats an earlier one counts once.
    widths = tests.high - tests.low
    has_no_spread = tests.variances <= 1e-20 * widths**2
    duplicates = second[has_no_spread & (tests.difference == 0)]
    is_distinct = ~np.isin(np.arange(section.n_models), duplicates)
    n_distinct = int(is_distinct.sum())
    (kept,) = np.nonzero(is_distinct[first] & is_distinct[second])
    if n_distinct < 2:
        return _ALL_EQUAL
    if n_distinct == 2:
        return _as_joint_test(tests, kept[0])

    # A variance of 0 proves no certainty, so there the interval's width stands in.
    fallback = widths / (2 * critical_value(section.level))
    variances = np.where(has_no_spread, fallback**2, tests.variances)
    v = np.zeros((n_distinct, n_distinct))
    v[np.triu_indices(n_distinct, 1)] = variances[kept]
    v = v + v.T
    covariance = (v[0, 1:, None] + v[0, 1:] - v[1:, 1:]) / 2
    against_first = kept[: n_distinct - 1]
    return wald_test(tests.difference[against_first], covariance, tests.df[kept].min())


@np.errstate(all="ignore")
def joint_test_of_segments(
    section: Section, measure: MeasureKey, model: int, intervals: Array
) -> JointTest:
    """Test that all the segments that have a standard error are equal.

    Independent segments get Cochran's (1954) Q, and those that share groups Wald's
    test. `intervals` has a row for each field of an `Interval`.
    """
    values, low, high, std_errors = intervals[: len(Interval._fields)]
    (segments,) = np.nonzero(np.isfinite(values + std_errors))
    if len(segments) < 2:
        return _UNDEFINED
    if len(segments) == 2:
        tests = section.compare_segments(measure, model, segments[:1], segments[1:])
        return _as_joint_test(tests, 0)
    values = values[segments]
    if np.ptp(values) == 0:
        return _ALL_EQUAL

    # Each segment gets the variance that it would have at the common value, which
    # for shares makes this Pearson's test. The squared widths are only a start.
    correlations = section.correlations(measure, model)
    variances = np.nan_to_num((high - low)[segments] ** 2, posinf=1e300)
    for _ in range(_N_ITERATIONS):
        common = np.average(values, weights=1 / variances)
        scores, df = section.segment_t_statistics(measure, model, segments, common)
        if correlations is None:
            scores = _normal_scores(scores, df)
        is_informative = np.abs(scores) > 1e-4
        implied = ((values - common) / scores) ** 2
        variances = np.where(is_informative, implied, variances)

    if not variances.all():
        return _UNDEFINED
    if correlations is None:
        return homogeneity_test(values, variances)
    refuse_many_pairs(len(segments), "segments that share groups")
    covariance = _contrast_covariance(variances, correlations[segments][:, segments])
    return wald_test(values[1:] - values[0], covariance, df.max())


def _as_joint_test(tests: PairedTests, pair: int) -> JointTest:
    """Return one pair's test, with its statistic squared as a chi-squared one is."""
    return JointTest(float(tests.statistic[pair] ** 2), float(tests.pvalue[pair]))


def _normal_scores(t_statistics: Array, df: Array) -> Array:
    """Return the z with the same tail probability as each t, up to its sign."""
    log_tails = student.logsf(np.abs(t_statistics), small_sample_df(df).clip(1e-9))
    return ndtri_exp(log_tails)


def _contrast_covariance(variances: Array, correlations: sparse.csr_array) -> Array:
    """Return the covariance of each other estimate's difference from the first."""
    std_errors = np.sqrt(variances)
    cov = correlations.toarray() * np.outer(std_errors, std_errors)
    np.fill_diagonal(cov, variances)
    return cov[1:, 1:] - cov[:1, 1:] - cov[1:, :1] + cov[0, 0]


class Link(NamedTuple):
    """A map from a measure's range onto the real line, as in a GLM."""

    transform: Callable[[Array], Array]
    derivative: Callable[[Array], Array]
    inverse: Callable[[Array], Array]


_IDENTITY = Link(np.asarray, np.ones_like, np.asarray)
_CALIBRATION_LINKS = {
    OBSERVED_OVER_EXPECTED: Link(np.log, np.reciprocal, np.exp),
    CALIBRATION_INTERCEPT: _IDENTITY,
    CALIBRATION_SLOPE: _IDENTITY,
}


def _logit_link(lowest: float) -> Link:
    """Return the logit of a metric that runs from `lowest` to 1."""
    return Link(
        transform=lambda x: logit((x - lowest) / (1 - lowest)),
        derivative=lambda x: (1 - lowest) / ((x - lowest) * (1 - x)),
        inverse=lambda x: lowest + (1 - lowest) * expit(x),
    )


def pooling_link(table: EstimateTable, measure: MeasureKey) -> Link | None:
    """Return the scale on which a measure is pooled, if it can be."""
    section = table.section(measure)
    if not isinstance(section, RankingSection):
        return _CALIBRATION_LINKS.get(measure)
    lowest, _ = section.procedures[measure.family].metric.range(0.5)
    return _logit_link(-1.0 if lowest < 0 else 0.0)


def pool_segments(
    table: EstimateTable, measure: MeasureKey, model: int
) -> tuple[Pooled, list[Label]]:
    """Return one model's random-effects mean, and the segments that are left out.

    This is the meta-analysis of Debray and others (2019). Each estimate x is pooled as
    g(x), with the variance (g'(x) * standard error)^2, for the measure's link g.
    """
    table.require_segments()
    section = table.section(measure)
    link = pooling_link(table, measure)
    if link is None or not isinstance(section, StandardErrorSection):
        raise ValueError(
            f"{measure.name} cannot be pooled over the segments. Only ranking metrics "
            "such as the AUC can, and for predicted probabilities also "
            f"{listed(key.name for key in _CALIBRATION_LINKS)}. For the rest, use "
            "interval, on all rows or with segment=."
        )
    if section.segments_are_linked():
        raise ValueError(
            "Pooling needs independent segments, but some groups, or after ordered "
            "splits some stretches of time, have rows in several. Split the rows by "
            "something that each of those lies within."
        )

    with np.errstate(all="ignore"):
        estimates = section.errors(measure, model, np.arange(len(table.segments)))
        values = link.transform(estimates.value)
        # Not the sandwich's error, which among few groups can be near 0 by chance.
        variances = (estimates.test_std_error * link.derivative(estimates.value)) ** 2
    is_usable = np.isfinite(values + variances) & (estimates.test_std_error > 1e-12)
    left_out = [table.segments[k] for k in np.flatnonzero(~is_usable)]
    _check_left_out(table, measure, model, left_out)

    pooled = random_effects(values[is_usable], variances[is_usable], table.level)
    return _back_transform(pooled, link), left_out


def _check_left_out(
    table: EstimateTable, measure: MeasureKey, model: int, left_out: list[Label]
) -> None:
    """Warn of segments that cannot be pooled, and refuse if too few remain."""
    of_model = f" of {table.models[model]!r}" if len(table.models) > 1 else ""
    reason = (
        f"The segments {listed(left_out, 20)} have no {measure.name}{of_model} with a "
        "standard error: a class has too few rows or groups, or the scores are all "
        "alike, or separate the classes."
    )
    n_usable = len(table.segments) - len(left_out)
    if n_usable < _MIN_POOLED_SEGMENTS:
        message = (
            f"Pooling needs at least {_MIN_POOLED_SEGMENTS} segments, but only "
            f"{n_usable} can be used."
        )
        raise ValueError(f"{message} {reason}" if left_out else message)
    if left_out:
        warn(f"{reason} They are left out of the pooled figure.")


@np.errstate(over="ignore")
def _back_transform(pooled: Pooled, link: Link) -> Pooled:
    """Return the mean and limits in the measure's units. Tau stays on the link's."""

    def inverse(value: float) -> float:
        return float(link.inverse(np.array(value)))

    return pooled._replace(
        estimate=inverse(pooled.estimate),
        low=inverse(pooled.low),
        high=inverse(pooled.high),
        prediction_low=inverse(pooled.prediction_low),
        prediction_high=inverse(pooled.prediction_high),
    )
