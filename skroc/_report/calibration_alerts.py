"""Alerts on a model's own probabilities, where their level, slope or shape is off."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from skroc._render.tables import format_limits, number
from skroc._report.inputs import ReportInput
from skroc._report.sections import calibration_section
from skroc._results.calibration import CALIBRATION_BEND, CalibrationSection
from skroc._results.measure_key import (
    BRIER,
    CALIBRATION_SLOPE,
    OBSERVED_OVER_EXPECTED,
    MeasureKey,
    calibration_key,
    decision_key,
)
from skroc._results.results import Alert
from skroc._results.table import EstimateTable
from skroc._roc.binomial import binomial_lower_limit
from skroc._validation.arrays import Array
from skroc._validation.messages import counted, of_model, segment_in_words

# With enough rows any error is significant. Less than this factor, in the odds or in
# the slope, is not worth an alert.
_MIN_ERROR = 1.05
# A rule calibrates the scores itself, so there the whole interval must pass this.
_MIN_SURE_ERROR_OF_A_RULE = 1.2
# Parts of the report's chance of a false alert. On all rows, a model's level, slope and
# bend have one each, and its grades share one. All tests in segments share the last.
# So 5% becomes at most 7%, and no part depends on what else was asked for.
_OVERALL_PART = 0.3
_GRADES_PART = 0.25
_SEGMENTS_PART = 0.25
_ROUNDED_AWAY = 0.005  # the greatest risk that two decimals write as 0
_MAX_NAMED = 12


class _Fault(NamedTuple):
    """A figure that is significantly off. `measure` is None for risks of 0 or 1."""

    model: int
    segment: int | None
    measure: MeasureKey | None
    error: float  # above 0 if the outcomes are; or the share of wrong certainties


def miscalibration_alerts(
    inputs: ReportInput, table: EstimateTable
) -> list[Alert] | None:
    """Return an alert for each fault, or for each rule one that holds them all."""
    if inputs.risk_cuts is not None:
        return _alerts_on_risks(table)

    alerts = []
    is_checked = False
    for name, classifier in inputs.classifiers.items():
        section, model = _own_risks(inputs, table, name)
        # At a prevalence of the rule's, the model's probabilities are for another one.
        if section is None or classifier.policy.prevalence is not None:
            continue
        is_checked = True
        faults = list(_on_all_rows(section, model, _MIN_SURE_ERROR_OF_A_RULE))
        if not faults:
            continue
        subject = of_model(name, "The model's own probabilities")
        effect = "The rule does not rest on them; for risks, use predict_risk."
        if classifier.policy.method == "bayes":
            effect = "The rule rests on them: use method='auto', which calibrates."
        details = [
            f"The risks are {_in_words(table, section, fault)}" for fault in faults
        ]
        text = " ".join([f"{subject} are poorly calibrated.", *details, effect])
        measure = _measure_name(table, faults[0]) if len(faults) == 1 else None
        alerts.append(Alert(text, "miscalibration", measure))
    return alerts if is_checked else None


def _own_risks(
    inputs: ReportInput, table: EstimateTable, name: Hashable
) -> tuple[CalibrationSection | None, int]:
    """Return the section that holds a classifier's probabilities, and their position.

    Beside a model without any the table has none, and the classifier gets its own.
    """
    if BRIER in table:
        section = table.section(BRIER)
        assert isinstance(section, CalibrationSection)
        return section, table.models.index(name)
    classifier = inputs.classifiers[name]
    policy = classifier.policy
    has_risks = classifier.rule.response_method == "predict_proba"
    has_positive_class = policy.positive is not None and policy.is_positive_known
    if len(inputs.models) == 1 or not (has_risks and has_positive_class):
        return None, 0
    assert classifier.held_out is not None
    return calibration_section(inputs, [classifier.held_out.scores]), 0


def _alerts_on_risks(table: EstimateTable) -> list[Alert]:
    section = table.section(BRIER)
    assert isinstance(section, CalibrationSection)
    models = range(section.n_models)
    faults = [fault for model in models for fault in _on_all_rows(section, model, 1.0)]
    in_segments = [
        fault for model in models for fault in _in_segments(table, section, model)
    ]
    in_segments.sort(key=lambda fault: (fault.segment, fault.model))

    alerts = []
    for fault in faults + in_segments[:_MAX_NAMED]:
        subject = of_model(table.models[fault.model], "The risks are")
        segment = None if fault.segment is None else table.segments[fault.segment]
        text = f"{subject} {_in_words(table, section, fault)}"
        alerts.append(
            Alert(text, "miscalibration", _measure_name(table, fault), segment)
        )
    n_more = len(in_segments[_MAX_NAMED:])
    if n_more:
        text = f"In segments, calibration is off in {counted(n_more, 'more figure')}."
        alerts.append(Alert(text, "miscalibration"))
    return alerts


def _on_all_rows(
    section: CalibrationSection, model: int, min_sure_error: float
) -> Iterator[_Fault]:
    alpha = 1 - section.level
    level = 1 - _OVERALL_PART * alpha
    grade_level = 1 - _GRADES_PART * alpha / max(len(section.grades), 1)
    yield from _false_certainties(section, model, level)
    for measure, errors in _log_errors(
        section, model, False, level, grade_level
    ).items():
        if _are_faults(errors, min_sure_error)[0]:
            yield _Fault(model, None, measure, errors[0, 0])


def _in_segments(
    table: EstimateTable, section: CalibrationSection, model: int
) -> Iterator[_Fault]:
    if not table.segments:
        return
    n_tests = (3 + len(section.grades)) * section.n_models * len(table.segments)
    level = 1 - _SEGMENTS_PART * (1 - section.level) / n_tests
    for measure, errors in _log_errors(section, model, True, level, level).items():
        for segment in np.flatnonzero(_are_faults(errors, 1.0)).tolist():
            yield _Fault(model, segment, measure, errors[0, segment])


def _log_errors(
    section: CalibrationSection,
    model: int,
    by_segment: bool,
    level: float,
    grade_level: float,
) -> dict[MeasureKey, Array]:
    """Return each tested error with its limits, in each segment or on all rows.

    That is log(slope), the bend, or logit(observed rate) - logit(mean risk). All are 0
    for risks that are right.
    """

    def with_limits(measure: MeasureKey) -> Array:
        estimates = section.estimates_at_level(measure, model, by_segment, level)
        return np.array([estimates.value, estimates.low, estimates.high])

    errors = {
        CALIBRATION_SLOPE: np.log(with_limits(CALIBRATION_SLOPE).clip(0)),
        CALIBRATION_BEND: with_limits(CALIBRATION_BEND),
    }
    grades: dict[MeasureKey, int | None] = {OBSERVED_OVER_EXPECTED: None}
    for grade, name in enumerate(section.grades):
        grades[decision_key("observed", name)] = grade
    for measure, tested in grades.items():
        rate = section.rate(
            model, by_segment, tested, level if tested is None else grade_level
        )
        observed, expected, low, high = logit(rate)
        errors[measure] = np.array([observed, low, high]) - expected
    return errors


def _are_faults(errors: Array, min_sure_error: float) -> Array:
    error, low, high = errors
    is_sure = np.maximum(low, -high) > np.log(min_sure_error)
    return is_sure & (np.abs(error) > np.log(_MIN_ERROR))


def _false_certainties(
    section: CalibrationSection, model: int, level: float
) -> Iterator[_Fault]:
    """Find risks of exactly 0 or 1 that are wrong beyond any rounding."""
    risks = section.risks[model]
    is_wrong = risks == ~section.is_positive
    if not is_wrong.any():
        return
    is_certain = (risks == 0) | (risks == 1)
    weights = section.units.weights[is_certain]
    share_wrong = float(np.average(is_wrong[is_certain], weights=weights))
    n_units = section.units.size(is_certain)
    lower_limit = binomial_lower_limit(n_units * share_wrong, n_units, (1 - level) / 2)
    if lower_limit > _ROUNDED_AWAY:
        yield _Fault(model, None, None, share_wrong)


def _measure_name(table: EstimateTable, fault: _Fault) -> str | None:
    is_in_table = fault.measure is not None and fault.measure in table
    return fault.measure.name if fault.measure and is_in_table else None


def _in_words(table: EstimateTable, section: CalibrationSection, fault: _Fault) -> str:
    """Return what follows "The risks are"."""
    model, segment, measure, error = fault
    if measure is None:
        return (
            f"overconfident: {error:.1%} of those that are exactly 0 or 1 are wrong. "
            "Are they decisions, and not probabilities?"
        )
    where = ""
    if segment is not None:
        where = f" in segment {segment_in_words(table.segments[segment])}"
    if measure == CALIBRATION_BEND:
        ends, middle = ("low", "high") if error > 0 else ("high", "low")
        return (
            f"non-linear{where}: even with their intercept and slope corrected, they "
            f"are too {ends} at the ends and too {middle} in the middle."
        )

    def as_text(estimate: float, low: float, high: float) -> str:
        return ", ".join(filter(None, [number(estimate), format_limits(low, high)]))

    verdict = "too low" if error > 0 else "too high"
    if measure.arguments:
        (grade,) = measure.arguments
        observed = table.interval(measure, model, segment)
        risk = table.interval(calibration_key("expected", grade), model, segment)
        return (
            f"{verdict} in grade {grade}{where}: observed rate "
            f"{as_text(*observed[:3])}, for a mean risk of {number(risk.estimate)}."
        )

    estimates = section.estimates_at_level(
        measure, model, segment is not None, section.level
    )
    estimate, low, high = (float(field[segment or 0]) for field in estimates[:3])
    if measure == OBSERVED_OVER_EXPECTED:
        return f"{verdict}{where}: observed / expected {as_text(estimate, low, high)}."
    verdict = "too moderate" if error > 0 else "too extreme"
    if high < 0:
        verdict = "reversed"
    return f"{verdict}{where}: slope {as_text(estimate, low, high)}."
