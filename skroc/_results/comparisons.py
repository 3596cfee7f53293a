"""Questions that span several estimates: ratios, joint tests and pooling."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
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
from skroc._results.section import InfluenceSection, PairedTests, Position, Section
from skroc._results.table import EstimateTable
from skroc._stats.intervals import critical_value, small_sample_df
from skroc._stats.many_estimates import (
    holm,
    homogeneity_test,
    random_effects,
    wald_test,
)
from skroc._stats.result_types import Interval, JointTest, Pooled
from skroc._validation.arrays import Array
from skroc._validation.messages import listed, warn
from skroc._validation.options import MAX_PAIRS

_UNKNOWN, _ALL_ALIKE = JointTest(np.nan, np.nan), JointTest(0.0, 1.0)
# Rounds in which the segments' common value settles. A share needs two.
_ROUNDS = 4

_FEWEST_SEGMENTS = 3
# How many differences a report prints unasked.
_MOST_MODELS_IN_ALL_PAIRS = 5
_MOST_RULES_AGAINST_FIRST = 12
_MOST_SEGMENTS_COMPARED = 12

PairTable: TypeAlias = dict[str, Any]  # see `Report.pairwise`


@np.errstate(all="ignore")
def ratio_of(
    section: Section,
    measure: MeasureKey,
    sides: list[Position],
    figures: list[Interval],
    tests: PairedTests,
) -> Interval:
    """Return one figure over another, given the test of their difference."""
    (top, *_, of_top), (bottom, *_, of_bottom) = np.array(figures)
    if top < 0 or bottom < 0:
        raise ValueError(
            f"A ratio needs figures of 0 or more; got {top:.4g} and {bottom:.4g}. Use "
            "compare, for their difference."
        )
    ratio, low, high = top / bottom, np.nan, np.nan
    if not np.isnan(tests.table[1:3]).any():
        low, high = section.ratio_limits(measure, sides, figures, tests)
        # Where both figures may be 0, their ratio may be anything, and so also 1.
        held = [ratio, 1] if tests.table[1, 0] <= 0 <= tests.table[2, 0] else [ratio]
        low, high = np.fmin.reduce([low, *held]), np.fmax.reduce([high, *held])
    twice_shared = of_top**2 + of_bottom**2 - tests.variances[0]
    variance = of_top**2 - ratio * twice_shared + (ratio * of_bottom) ** 2
    return Interval(*map(float, (ratio, low, high, np.sqrt(variance.clip(0)) / bottom)))


@np.errstate(all="ignore")
def joint_test_of_models(
    section: Section, measure: MeasureKey, segment: int | None
) -> JointTest:
    """Test that all models are alike, from the variances of their differences."""
    first, second = np.triu_indices(count := section.n_models, 1)
    table, variances, df = section.compare_models(measure, first, second, segment)
    if count > 2 and not np.isfinite(variances).all():
        return _UNKNOWN
    # A model that repeats an earlier one counts once.
    is_certain = variances <= 1e-20 * (table[2] - table[1]) ** 2
    is_new = ~np.isin(np.arange(count), second[is_certain & (table[0] == 0)])
    kept, count = is_new[first] & is_new[second], int(is_new.sum())
    if count <= 2:
        return _of_pair(table[:, kept]) if count == 2 else _ALL_ALIKE
    # A variance of 0 proves no certainty, so there the interval stands in.
    stand_in = (table[2] - table[1]) / (2 * critical_value(section.level))
    variances = np.where(is_certain, stand_in**2, variances)[kept]
    first, second = np.triu_indices(count, 1)
    between = np.zeros((count, count))
    between[first, second] = between[second, first] = variances
    # The covariance of each other model's difference from the first.
    covariance = (between[0, 1:, None] + between[0, 1:] - between[1:, 1:]) / 2
    return wald_test(table[0, kept][: count - 1], covariance, df[kept].min())


@np.errstate(all="ignore")
def joint_test_of_segments(
    section: Section, measure: MeasureKey, model: int, intervals: Array
) -> JointTest:
    """Test that all the segments that have a standard error are alike."""
    (kept,) = np.nonzero(np.isfinite(intervals[0] + intervals[3]))
    if len(kept) < 2:
        return _UNKNOWN
    if len(kept) == 2:
        return _of_pair(section.compare_segments(measure, model, kept[:1], kept[1:])[0])
    values, low, high = intervals[:3, kept]
    if np.ptp(values) == 0:
        return _ALL_ALIKE
    correlations = section.correlations(measure, model)
    # Each segment gets the variance that it would have at the common value, which
    # for shares makes this Pearson's test.
    variances = np.nan_to_num((high - low) ** 2, posinf=1e300)
    for _ in range(_ROUNDS):
        common = np.average(values, weights=1 / variances)
        scores, df = section.segment_scores(measure, model, kept, common)
        if correlations is None:  # normal scores, as far out as Student's
            scores = ndtri_exp(
                student.logsf(np.abs(scores), small_sample_df(df).clip(1e-9))
            )
        is_known = np.abs(scores) > 1e-4
        variances = np.where(is_known, ((values - common) / scores) ** 2, variances)
    if not variances.all():
        return _UNKNOWN
    if correlations is None:
        return homogeneity_test(values, variances)
    refuse_many_pairs(len(kept), "segments that share groups")
    scale = np.sqrt(variances)
    within = correlations[kept][:, kept].toarray() * np.outer(scale, scale)
    np.fill_diagonal(within, variances)
    covariance = within[1:, 1:] - within[:1, 1:] - within[1:, :1] + within[0, 0]
    return wald_test(values[1:] - values[0], covariance, df.max())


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
    """Return the columns of `Report.pairwise`, for some pairs."""
    tests = paired_tests(table, measure, over, pairs, shared)
    difference, low, high, _, pvalue = tests.table
    names = np.fromiter(table.models if over == "models" else table.segments, object)
    return {
        "a": names[pairs[0]].tolist(),
        "b": names[pairs[1]].tolist(),
        "difference": difference,
        "low": low,
        "high": high,
        "pvalue": pvalue,
        "adjusted_pvalue": holm(pvalue),
    }


def _telling_measures(
    table: EstimateTable, printed: list[MeasureKey]
) -> list[MeasureKey]:
    """Return the measures that say best which of two models is better."""
    section = table.decisions
    if section is None:
        return printed[:1]
    if MEAN_COST in printed:
        return [MEAN_COST, TOTAL_COST]
    names = ["balanced_accuracy", "accuracy"]
    if section.abstention is not None:
        names = ["abstain_rate", "accuracy"]
    elif section.is_flagging:
        names = ["tpr", "specificity"]
    return [measure for measure in map(decision_key, names) if measure in table]


def printed_differences(results: Results) -> dict[str, PairTable]:
    """Test a few models on a few measures. Each table is keyed by its heading."""
    table = results.table
    measures = results.compared or _telling_measures(table, results.printed)
    n_models = table.shape(measures[0])[0] if measures else 0
    if 2 <= n_models <= _MOST_MODELS_IN_ALL_PAIRS:
        first, second = np.triu_indices(n_models, 1)
    elif table.decisions is not None and 2 <= n_models <= _MOST_RULES_AGAINST_FIRST:
        second = np.arange(1, n_models)
        first = np.zeros_like(second)
    else:
        return {}

    def tested(measure: MeasureKey, segment: int | None) -> PairTable:
        shared = Position(0, segment)
        return table_of_pairs(table, measure, "models", (first, second), shared)

    differences = {table.indented_title(m): tested(m, None) for m in measures}
    if len(table.models) == 2 and len(table.segments) <= _MOST_SEGMENTS_COMPARED:
        title = table.indented_title(measures[-1])
        for segment, name in enumerate(table.segments):
            differences[f"{title}, {name}"] = tested(measures[-1], segment)
    return differences


def _of_pair(table: Array) -> JointTest:
    return JointTest(float(table[3, 0] ** 2), float(table[4, 0]))


def refuse_many_pairs(count: int, what: str) -> None:
    """Refuse more pairs than can be held."""
    if (n_pairs := count * (count - 1) // 2) > MAX_PAIRS:
        raise ValueError(
            f"{count:,} {what} make {n_pairs:,} pairs, above the limit of "
            f"{MAX_PAIRS:,}. Make a report of fewer, or use compare for one pair."
        )


class Scale(NamedTuple):
    """A map onto the whole line, its slope, and its inverse."""

    link: Callable[[Array], Array]
    slope: Callable[[Array], Array]
    inverse: Callable[[Array], Array]


_AS_IT_IS = Scale(np.asarray, np.ones_like, np.asarray)
_OF_CALIBRATION = {
    OBSERVED_OVER_EXPECTED: Scale(np.log, np.reciprocal, np.exp),
    CALIBRATION_INTERCEPT: _AS_IT_IS,
    CALIBRATION_SLOPE: _AS_IT_IS,
}


def _logit_scale(least: float) -> Scale:
    """Return the logit of a metric that runs from `least` to 1."""
    return Scale(
        lambda x: logit((x - least) / (1 - least)),
        lambda x: (1 - least) / ((x - least) * (1 - x)),
        lambda x: least + (1 - least) * expit(x),
    )


def pooling_scale(table: EstimateTable, measure: MeasureKey) -> Scale | None:
    """Return the scale on which a measure is pooled, if it can be."""
    section = table.section(measure)
    if isinstance(section, RankingSection):
        is_signed = section.procedures[measure.family].metric.range(0.5)[0] < 0
        return _logit_scale(-1.0 if is_signed else 0.0)
    return _OF_CALIBRATION.get(measure)


def pool_segments(
    table: EstimateTable, measure: MeasureKey, model: int
) -> tuple[Pooled, list[Any]]:
    """Return one model's random-effects mean, and the segments that are left out."""
    table.require_segments()
    section, scale = table.section(measure), pooling_scale(table, measure)
    if scale is None or not isinstance(section, InfluenceSection):
        raise ValueError(
            f"{measure.name} cannot be pooled over the segments. "
            "The metrics of a ranking "
            "can, and from a model's own probabilities "
            f"{listed(key.name for key in _OF_CALIBRATION)}."
        )
    if section.segments_are_linked():
        raise ValueError(
            "Pooling needs independent segments, but some groups, or after ordered "
            "splits some stretches of time, have rows in several. Split the rows by "
            "something that each of those lies within."
        )
    with np.errstate(all="ignore"):
        each = section.errors(measure, model, np.arange(len(table.segments)))
        values = scale.link(each.value)
        # Not the sandwich's, which among few groups can be near 0 by chance.
        variances = (each.test_error * scale.slope(each.value)) ** 2
    is_usable = np.isfinite(values + variances) & (each.test_error > 1e-12)
    left_out = [table.segments[k] for k in np.flatnonzero(~is_usable)]
    of_model = f" of {table.models[model]!r}" if len(table.models) > 1 else ""
    why = (
        f"The segments {listed(left_out, 20)} have no {measure.name}{of_model} with a "
        "standard error: a class has too few rows or groups, or the scores are all "
        "alike, or separate the classes."
    )
    if is_usable.sum() < _FEWEST_SEGMENTS:
        raise ValueError(
            f"Pooling needs at least {_FEWEST_SEGMENTS} segments, but only "
            f"{is_usable.sum()} can be used.{f' {why}' if left_out else ''}"
        )
    if left_out:
        warn(f"{why} They are left out of the pooled figure.")
    found = random_effects(values[is_usable], variances[is_usable], table.level)
    with np.errstate(over="ignore"):
        in_own_units = scale.inverse(np.array(found[:5])).tolist()
    return Pooled._make([*in_own_units, found.tau, found.i_squared]), left_out
