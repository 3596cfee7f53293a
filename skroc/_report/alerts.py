"""What needs attention in a report. To add an alert, write a check and list it.

Alerts on a model's own probabilities are worded in `calibration_alerts`.
As in `EstimateTable`, slot 0 stands for all rows, and slot k + 1 for segment k.

A check reads estimates from the table, and rows from `inputs.predictions`. To count
rows, sum `inputs.design.counts`, since repeated folds hold each row several times. It
is run on every report, so it must allow for `inputs.classifier` being None, for several
classes (`labels.positive` is None), and for rows without outcomes (`is_expected`).
"""

import copy
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from skroc._render.tables import number
from skroc._report.calibration_alerts import miscalibration_alerts
from skroc._report.inputs import ReportInput
from skroc._report.reference import find_informative_amounts
from skroc._results.drift import RiskCheckSection, ScoreShiftSection
from skroc._results.measure_key import MEAN_COST, SCORE_SHIFT, MeasureKey, decision_key
from skroc._results.results import Alert
from skroc._results.table import EstimateTable
from skroc._roc.constraints import BOUNDED_RATES
from skroc._rules.budgets import name_of_cap
from skroc._validation.arrays import Array

_PSI_THRESHOLD = 0.1  # the customary bound on the population stability index
_MAX_NAMED = 12


class Limit(NamedTuple):
    """A cap or a floor that a rule was chosen to keep."""

    option: str  # as the user would type it
    measure: MeasureKey
    value: float
    is_floor: bool
    advice: str


@np.errstate(all="ignore")  # an estimate that is NaN brings no alert
def find_alerts(inputs: ReportInput, table: EstimateTable) -> list[Alert]:
    """Run every check, in the order in which its alerts are printed."""
    checks = [
        _training_rows,
        _broken_limits,
        _shifted_scores,
        _contradicted_risks,
        _unmet_floors,
        _void_guarantee,
        miscalibration_alerts,
    ]
    return [alert for check in checks for alert in check(inputs, table)]


def biased_costs(inputs: ReportInput) -> list[Alert]:
    """Warn of expected costs that rest on an amount which itself predicts the outcome.

    This check comes before the table, since those costs are then withheld from it.
    """
    if not inputs.is_expected or inputs.classifier is None or inputs.reference is None:
        return []
    ratios = find_informative_amounts(inputs.classifier, inputs.reference)
    return [
        Alert(
            f"The expected costs would be biased, and are left out. {name} foretells "
            "the outcome beyond the score: on the held-out rows, those amounts came to "
            f"{ratio:.2f} times what the risks gave. Make it a feature of the model, "
            "and fit again.",
            "biased_costs",
            MEAN_COST.name,
        )
        for name, ratio in ratios.items()
    ]


def monitored_limits(inputs: ReportInput) -> list[Limit]:
    """Return the caps and floors that a classifier is held to on the user's rows."""
    if inputs.classifier is None or inputs.rows == "held out":
        return []
    policy = inputs.classifier.policy
    chance = ""
    if policy.constraints.confidence_level is None:
        chance = " Chance in the fit can do this too, unless confidence_level is set."
    reprice = f"Price it again on recent rows, with retune(X=rows).{chance}"
    refit = f"Choose the rule again, with a fit on recent outcomes.{chance}"

    limits = []
    for action, cap in policy.caps:
        share = decision_key("share", policy.table.actions[action])
        limits.append(Limit(name_of_cap(policy, action), share, cap, False, reprice))
    if limits:
        return limits
    for option, value in policy.constraints.limits.items():
        rate, is_floor = BOUNDED_RATES[option]
        advice = reprice if option == "max_positive_rate" else refit
        limits.append(Limit(option, decision_key(rate), value, is_floor, advice))
    return limits


def _training_rows(inputs: ReportInput, table: EstimateTable) -> Iterator[Alert]:
    if inputs.rows == "training":
        yield Alert(
            "These are the very rows that were passed to fit, so the figures are too "
            "good. Call report() without rows, or pass rows that the model has not "
            "seen.",
            "training_rows",
        )


def _broken_limits(inputs: ReportInput, table: EstimateTable) -> Iterator[Alert]:
    """Name each limit that some interval lies wholly beyond."""
    if inputs.rows != "new":
        return
    for limit in monitored_limits(inputs):
        estimates, low, high = _simultaneous_intervals(table, limit.measure)
        excess = limit.value - high if limit.is_floor else low - limit.value
        where = _name_slots(table, estimates, excess)
        if where:
            yield Alert(
                f"The limit {limit.option}={limit.value:g} is not kept. "
                f"{table.title(limit.measure)}: {where}. "
                f"{limit.advice}{_about_class_balance(inputs)}",
                "broken_limit",
                limit.measure.name,
                _only_segment(table, excess > 0),
            )


def _simultaneous_intervals(table: EstimateTable, measure: MeasureKey) -> Array:
    """Return the first model's intervals by slot, with Bonferroni's in segments."""
    on_all_rows = table.values(measure, [0], [0])[:3, 0, :1]
    n_segments = len(table.segments)
    if not n_segments:
        return on_all_rows
    section = copy.copy(table.section(measure))
    section.level = 1 - (1 - table.level) / n_segments
    by_segment = section.estimates(measure, np.array([0]), np.arange(n_segments))
    return np.hstack([on_all_rows, by_segment[:3, 0]])


def _shifted_scores(inputs: ReportInput, table: EstimateTable) -> Iterator[Alert]:
    """Name each slot where the scores have moved, both surely and far."""
    if SCORE_SHIFT not in table or inputs.classifier is None:
        return
    section = table.section(SCORE_SHIFT)
    assert isinstance(section, ScoreShiftSection)
    slots = np.arange(len(section.sizes))
    shifts = section.interval_fields(SCORE_SHIFT, slots, table.level)[0]
    # Half the level, since the alert on risks takes the whole of it.
    is_sure = section.pvalues() < (1 - table.level) / 2 / len(slots)
    excess = is_sure * (shifts - _PSI_THRESHOLD)
    where = _name_slots(table, shifts, excess)
    if not where:
        return

    text = (
        "The scores have shifted from those of the held-out rows. Score shift (PSI): "
        f"{where}; {_PSI_THRESHOLD} is worth a look. Find out whether the rows or the "
        "inputs have changed."
    )
    if table.is_expected:
        text += " Check the risks once outcomes arrive."
    if inputs.design.prevalence is None:
        text += _about_class_balance(inputs)
    if inputs.classifier.is_ensemble:
        text += (
            " An ensemble also spreads its scores less than its held-out members did."
        )
    if table.segments and not table.is_over_time:
        text += " A segment that has always differed from the whole shows here too."
    yield Alert(text, "score_shift", SCORE_SHIFT.name, _only_segment(table, excess > 0))


def _contradicted_risks(inputs: ReportInput, table: EstimateTable) -> Iterator[Alert]:
    """Name each slot where the outcomes are not those that the risks predicted."""
    section = next((s for s in table.sections if isinstance(s, RiskCheckSection)), None)
    if section is None:
        return
    alpha = 1 - table.level
    slots = np.arange(1 + len(table.segments))
    n_tests = len(section.titles) * len(slots)
    findings = {}
    is_named = np.zeros(len(slots), dtype=bool)
    for measure, title in section.titles.items():
        # Bonferroni's correction, with half the level for the count over all rows.
        levels = np.full(len(slots), 1 - alpha / 2 / n_tests)
        if not measure.arguments:
            levels[0] = 1 - alpha / 2
        ratios, low, high, *_ = section.interval_fields(measure, slots, levels)
        excess = np.maximum(low - 1, 1 - high)
        is_named |= excess > 0
        where = _name_slots(table, ratios, excess)
        if where:
            findings[measure.name] = f"{title}: {where}."
    if not findings:
        return

    caveat = _about_class_balance(inputs) if inputs.design.prevalence is None else ""
    yield Alert(
        "The outcomes contradict the calibrated risks. "
        f"{' '.join(list(findings.values())[:_MAX_NAMED])} "
        "The rule, and any expected figure, rest on those risks: fit again on recent "
        f"outcomes, with any feature that sets these rows apart.{caveat}",
        "contradicted_risks",
        next(iter(findings)) if len(findings) == 1 else None,
        _only_segment(table, is_named),
    )


def _unmet_floors(inputs: ReportInput, table: EstimateTable) -> Iterator[Alert]:
    if inputs.classifier is not None and inputs.classifier.policy.abstains:
        for clause in inputs.classifier.rule.notes:
            yield Alert(
                f"The limit {clause}, so that side decides no row.", "unmet_floor"
            )


def _void_guarantee(inputs: ReportInput, table: EstimateTable) -> Iterator[Alert]:
    caveat = about_void_guarantee(inputs)
    if caveat:
        yield Alert(caveat, "no_guarantee")


def about_void_guarantee(inputs: ReportInput) -> str | None:
    """Say why a stored model's `confidence_level` guarantees nothing, if that is so."""
    if inputs.classifier is None or not inputs.classifier.rule.no_guarantee:
        return None
    return (
        "The stated confidence is no guarantee here, since "
        f"{inputs.classifier.rule.no_guarantee}: the limits may fail more often."
    )


def _about_class_balance(inputs: ReportInput) -> str:
    """Say so where an alert may come from the rows' class balance alone."""
    assert inputs.classifier is not None
    rows_prevalence = inputs.design.prevalence
    model_prevalence = inputs.classifier.policy.prevalence
    if rows_prevalence not in (None, model_prevalence):
        return f" This is at prevalence={rows_prevalence:g}, which retune takes too."
    if rows_prevalence is not None or model_prevalence is None:
        return ""
    remedy = (
        "sample_weight" if inputs.is_expected else f"prevalence={model_prevalence:g}"
    )
    return f" If these rows were sampled by class, pass {remedy} instead."


def _name_slots(table: EstimateTable, estimates: Array, excess: Array) -> str:
    """List the worst of the slots whose excess is above 0, with their estimates."""
    slots = np.flatnonzero(excess > 0)
    worst = np.sort(slots[np.argsort(-excess[slots])[:_MAX_NAMED]])
    named = []
    for slot in worst:
        where = f"in segment {table.segments[slot - 1]}" if slot else "on all rows"
        named.append(f"{number(estimates[slot])} {where}")
    n_more = len(slots) - len(worst)
    if n_more:
        named.append(f"and likewise in {n_more:,} more")
    return ", ".join(named)


def _only_segment(table: EstimateTable, is_named: Array) -> Hashable:
    """Return the segment that an alert names, if it names no other slot."""
    slots = np.flatnonzero(is_named)
    return table.segments[slots[0] - 1] if len(slots) == 1 and slots[0] else None
