"""Alerts on a model's own probabilities, where their level or slope is clearly off."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from skroc._render.tables import number
from skroc._report.inputs import ReportInput
from skroc._results.calibration import CalibrationSection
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

# With enough rows any risks are surely off. Less than this factor, in the odds or in
# the slope, is not worth an alert.
_MIN_ERROR = 1.05
# A rule calibrates the scores itself, so there the error must surely pass this factor.
_MIN_SURE_ERROR_OF_A_RULE = 1.2
_ROUNDED_AWAY = 0.005  # the greatest risk that two decimals write as 0
_MAX_NAMED = 12


class _Family(NamedTuple):
    """The tests that share one Bonferroni correction."""

    section: CalibrationSection
    by_segment: bool
    n_tests: int
    level: float


def _family_of_tests(inputs: ReportInput, table: EstimateTable) -> _Family | None:
    """Test each model's slope, level and grades; in `risk_report` by segment too."""
    is_of_risks = inputs.risk_cuts is not None
    classifier = inputs.classifier
    is_of_rule = classifier is not None and classifier.policy.prevalence is None
    if BRIER not in table or not (is_of_risks or is_of_rule):
        return None
    section = table.section(BRIER)
    assert isinstance(section, CalibrationSection)
    n_slots = 1 + len(table.segments) if is_of_risks else 1
    n_tests = section.n_models * n_slots * (2 + len(section.grades))
    return _Family(section, n_slots > 1, n_tests, 1 - (1 - table.level) / n_tests)


def describe_calibration_tests(inputs: ReportInput, table: EstimateTable) -> list[str]:
    """Say how the calibration was tested, if it was, for the paragraph on methods."""
    family = _family_of_tests(inputs, table)
    if family is None:
        return []
    return [
        "An alert on calibration has Bonferroni's correction for "
        f"{family.n_tests:,} figures: the slope by its interval, and each observed "
        "rate by a binomial test at the variance that the risks imply."
    ]


def miscalibration_alerts(inputs: ReportInput, table: EstimateTable) -> list[Alert]:
    """Return an alert for each fault, or for a rule one that holds them all."""
    family = _family_of_tests(inputs, table)
    if family is None:
        return []
    if inputs.classifier is None:
        return _faults(table, family, min_sure_error=1.0)

    faults = _faults(table, family, _MIN_SURE_ERROR_OF_A_RULE)
    if not faults:
        return []
    effect = "The rule does not rest on them; for risks, use predict_risk."
    if inputs.classifier.policy.method == "bayes":
        effect = "The rule rests on them: use method='auto', which calibrates."
    opening = "The model's own probabilities are poorly calibrated."
    alert = Alert(
        " ".join([opening, *faults, effect]),
        "miscalibration",
        faults[0].measure if len(faults) == 1 else None,
        model=faults[0].model,
        fault=faults[0].fault,
    )
    return [alert]


def _faults(
    table: EstimateTable, family: _Family, min_sure_error: float
) -> list[Alert]:
    faults = []
    for model in range(family.section.n_models):
        for measure, (error, low, high) in _log_errors(family, model).items():
            is_sure = np.maximum(low, -high) > np.log(min_sure_error)
            is_large = np.abs(error) > np.log(_MIN_ERROR)
            for slot in np.flatnonzero(is_sure & is_large).tolist():
                faults.append((slot, model, measure, bool(error[slot] > 0)))
    faults.sort(key=lambda fault: fault[:2])  # those on all rows first

    alerts = list(_false_certainties(table, family))
    alerts += [_fault_in_words(table, *fault) for fault in faults[:_MAX_NAMED]]
    n_more = len(faults[_MAX_NAMED:])
    if n_more:
        text = f"Calibration is clearly off in {n_more:,} more figures."
        alerts.append(Alert(text, "miscalibration"))
    return alerts


def _log_errors(family: _Family, model: int) -> dict[MeasureKey, Array]:
    """Return each tested error with its limits, on all rows and then in each segment.

    That is log(slope), or logit(observed rate) - logit(mean risk): 0 if calibrated.
    """
    section = family.section
    level = family.level
    splits = [False, True] if family.by_segment else [False]
    slopes = [
        section.estimates_at_level(CALIBRATION_SLOPE, model, s, level) for s in splits
    ]
    errors = {CALIBRATION_SLOPE: np.log(np.hstack(slopes)[:3].clip(0))}

    grades: dict[MeasureKey, int | None] = {OBSERVED_OVER_EXPECTED: None}
    for grade, name in enumerate(section.grades):
        grades[decision_key("observed", name)] = grade
    for measure, tested in grades.items():
        rates = np.hstack([section.rate(model, s, tested, level) for s in splits])
        observed, expected, low, high = logit(rates)
        errors[measure] = np.array([observed, low, high]) - expected
    return errors


def _false_certainties(table: EstimateTable, family: _Family) -> Iterator[Alert]:
    """Name the models whose risks of exactly 0 or 1 are wrong beyond any rounding."""
    section = family.section
    for model, risks in enumerate(section.risks[:_MAX_NAMED]):
        is_wrong = risks == ~section.is_positive
        if not is_wrong.any():
            continue
        is_certain = (risks == 0) | (risks == 1)
        weights = section.units.weights[is_certain]
        share_wrong = np.average(is_wrong[is_certain], weights=weights)
        n_units = section.units.size(is_certain)
        lower_limit = binomial_lower_limit(
            n_units * share_wrong, n_units, (1 - family.level) / 2
        )
        if lower_limit > _ROUNDED_AWAY:
            yield Alert(
                f"{_subject(table, model)} too sure: {share_wrong:.1%} of those that "
                "are exactly 0 or 1 are wrong. Are they decisions, and not "
                "probabilities?",
                "miscalibration",
                model=table.models[model],
                fault="too sure",
            )


def _subject(table: EstimateTable, model: int) -> str:
    if table.section(BRIER).n_models == 1:
        return "The risks are"
    return f"For {table.models[model]!r}, the risks are"


def _fault_in_words(
    table: EstimateTable, slot: int, model: int, measure: MeasureKey, is_above: bool
) -> Alert:
    segment = slot - 1 if slot else None
    estimate, low, high, _ = table.interval(measure, model, segment)
    numbers = number(estimate)
    if np.isfinite(low + high):
        numbers += f", {number(low)} to {number(high)}"

    fault = "too low" if is_above else "too high"
    if measure == CALIBRATION_SLOPE:
        fault = "too modest" if is_above else "too extreme"
        if high < 0:
            fault = "reversed"
        numbers = f"slope {numbers}"
    elif measure == OBSERVED_OVER_EXPECTED:
        numbers = f"observed / expected {numbers}"
    else:
        (grade,) = measure.arguments
        risk = table.interval(calibration_key("expected", grade), model, segment)
        fault += f" in grade {grade}"
        numbers = f"observed rate {numbers}, for a mean risk of {number(risk.estimate)}"

    segment_name = None if segment is None else table.segments[segment]
    if segment is not None:
        fault += f" in segment {segment_name}"
    return Alert(
        f"{_subject(table, model)} {fault}: {numbers}.",
        "miscalibration",
        measure.name,
        segment_name,
        table.models[model],
        fault,
    )
