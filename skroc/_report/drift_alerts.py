"""Alerts on a rule's new rows: its limits, its scores, its actions and its risks.

As in `EstimateTable`, slot 0 stands for all rows, and slot k + 1 for segment k. Only
periods are checked for change, since other segments have always differed.
"""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from skroc._render.tables import number
from skroc._report.inputs import ReportInput
from skroc._results.drift import RiskCheckSection, ScoreShiftSection, sizes_by_slot
from skroc._results.measure_key import SCORE_SHIFT, MeasureKey, decision_key
from skroc._results.results import Alert, AlertKind
from skroc._results.table import EstimateTable
from skroc._roc.constraints import BOUNDED_RATES
from skroc._rules.budgets import name_of_cap
from skroc._rules.policy import Policy
from skroc._validation.arrays import Array, Numbers
from skroc._validation.messages import segment_in_words

_PSI_THRESHOLD = 0.1  # the customary bound on the population stability index
_SHARE_FACTOR = 1.5
_MAX_NAMED = 12


class Limit(NamedTuple):
    """A cap or a floor that a rule was chosen to keep."""

    option: str  # as the user would type it
    measure: MeasureKey
    value: float
    is_floor: bool
    advice: str


class _Tested(NamedTuple):
    """One figure in each slot. Where its `excess` is above 0, it is named."""

    measure: MeasureKey
    title: str
    estimates: Array
    excess: Array
    remark: str = ""


def monitored_limits(inputs: ReportInput) -> list[Limit]:
    """Return the caps and floors that a classifier is held to on the user's rows."""
    if inputs.classifier is None or inputs.rows == "held out":
        return []
    policy = inputs.classifier.policy
    chance = ""
    if policy.constraints.confidence_level is None:
        chance = " Chance in the fit can do this too, unless confidence_level is set."
    reprice = f"Retune it on recent rows, with retune(X=rows).{chance}"
    refit = f"Choose the rule again, with a fit on recent outcomes.{chance}"
    if inputs.classifier.evidence is None:  # and so it cannot be retuned
        reprice = refit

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


def broken_limits(inputs: ReportInput, table: EstimateTable) -> list[Alert] | None:
    """Name each limit that some interval lies wholly beyond."""
    limits = monitored_limits(inputs)
    if inputs.rows != "new" or not limits:
        return None
    alerts = []
    for limit in limits:
        estimates, low, high = _simultaneous_intervals(table, limit.measure)
        excess = limit.value - high if limit.is_floor else low - limit.value
        tested = _Tested(limit.measure, table.title(limit.measure), estimates, excess)
        opening = f"The limit {limit.option}={limit.value:g} is not kept."
        advice = limit.advice + _about_class_balance(inputs)
        alerts += _alerts(table, "broken_limit", opening, [tested], advice)
    return alerts


def _simultaneous_intervals(table: EstimateTable, measure: MeasureKey) -> Array:
    """Return the first model's intervals by slot, with Bonferroni's in periods."""
    on_all_rows = table.values(measure, [0], [0])[:3, 0, :1]
    n_periods = _count_periods(table)
    if not n_periods:
        return on_all_rows
    section = copy.copy(table.section(measure))
    section.level = 1 - (1 - table.level) / n_periods
    by_period = section.estimates(measure, np.array([0]), np.arange(n_periods))
    return np.hstack([on_all_rows, by_period[:3, 0]])


def shifted_scores(inputs: ReportInput, table: EstimateTable) -> list[Alert] | None:
    """Name each slot where the scores have moved, both significantly and far."""
    if SCORE_SHIFT not in table or inputs.classifier is None:
        return None
    section = table.section(SCORE_SHIFT)
    assert isinstance(section, ScoreShiftSection)
    slots = np.arange(1 + _count_periods(table))
    shifts = section.interval_fields(SCORE_SHIFT, slots, table.level)[0]
    # A quarter of the level each, since the alert on risks takes the whole of it.
    is_sure = section.pvalues()[slots] < _shared_out((1 - table.level) / 4, len(slots))
    excess = is_sure * (shifts - _PSI_THRESHOLD)
    remark = f"; {_PSI_THRESHOLD} is worth a look"
    tested = _Tested(SCORE_SHIFT, table.title(SCORE_SHIFT), shifts, excess, remark)

    advice = "Find out whether the rows or the inputs have changed."
    if table.is_expected:
        advice += " Check the risks once outcomes arrive."
    if inputs.design.prevalence is None:
        advice += _about_class_balance(inputs)
    if inputs.classifier.is_ensemble:
        advice += (
            " An ensemble also spreads its scores less than its held-out members did."
        )
    opening = "The scores have shifted from those of the held-out rows."
    return _alerts(table, "score_shift", opening, [tested], advice)


def shifted_actions(inputs: ReportInput, table: EstimateTable) -> list[Alert] | None:
    """Name each action whose share is significantly far from its held-out share.

    A rare action can grow manyfold within one decile, which the PSI does not see.
    """
    reference = inputs.reference
    if inputs.rows != "new" or reference is None or reference.action_shares is None:
        return None
    assert inputs.classifier is not None
    shares = _shares_by_slot(inputs, _count_periods(table))
    sizes = sizes_by_slot(inputs.design, inputs.monitored_weights)[: len(shares)]
    n_actions = len(reference.action_shares)
    alphas = _shared_out((1 - table.level) / 2 / n_actions, len(shares))

    tested = []
    for action, validated in enumerate(reference.action_shares):
        new = shares[:, action] * sizes, sizes
        held_out = validated * reference.size, reference.size
        pvalues = np.minimum(_test_ratio(*new, *held_out), _test_ratio(*held_out, *new))
        measure, title = _share_of_action(inputs.classifier.policy, action)
        remark = f", against {number(validated)} on the held-out rows"
        tested.append(
            _Tested(measure, title, shares[:, action], alphas - pvalues, remark)
        )

    advice = (
        "Find out whether the rows, the inputs or the classes' shares have changed."
    )
    if table.is_expected:
        advice += (
            " The expected figures are in doubt, since a class that grows also raises "
            "its risk at each score."
        )
    if inputs.design.prevalence is None:
        advice += _about_class_balance(inputs)
    opening = f"An action's share has changed by more than a factor of {_SHARE_FACTOR}."
    return _alerts(table, "action_shift", opening, tested, advice)


def _shares_by_slot(inputs: ReportInput, n_periods: int) -> Array:
    """Return the first model's share of each action, as slot by action."""
    actions = inputs.predictions.actions[0].astype(np.intp)
    n_actions = len(inputs.predictions.costs.actions)
    weights = inputs.monitored_weights
    totals = np.bincount(actions, weights, n_actions)
    if n_periods:
        assert inputs.design.segments is not None
        cells = inputs.design.segments.codes * n_actions + actions
        totals = np.r_[totals, np.bincount(cells, weights, n_periods * n_actions)]
    totals = totals.reshape(-1, n_actions)
    return totals / totals.sum(axis=1, keepdims=True)


def _test_ratio(
    count: Numbers, size: Numbers, other: Numbers, other_size: Numbers
) -> Array:
    """Return the p-value that one share is at most `_SHARE_FACTOR` times another.

    As Poisson counts, the first is binomial given their sum (Przyborowski and Wilenski,
    1940). That is exact for a rare action, and cautious for a common one.
    """
    chance = _SHARE_FACTOR * size / (_SHARE_FACTOR * size + other_size)
    return np.where(count > 0, betainc(count, other + 1, chance), 1.0)


def _share_of_action(policy: Policy, action: int) -> tuple[MeasureKey, str]:
    if policy.is_flagging and action == policy.positive:
        return decision_key("positive_rate"), "Share flagged"
    label = policy.table.actions[action]
    if policy.abstains and action == len(policy.classes):
        return decision_key("abstain_rate"), "Share undecided"
    return decision_key("share", label), f"Share given {label}"


def contradicted_risks(inputs: ReportInput, table: EstimateTable) -> list[Alert] | None:
    """Name each slot where the outcomes are not those that the risks predicted."""
    section = next((s for s in table.sections if isinstance(s, RiskCheckSection)), None)
    if section is None:
        return None
    alpha = 1 - table.level
    slots = np.arange(1 + len(table.segments))
    tested = []
    for measure, title in section.titles.items():
        # Half the level for the count over all rows. Its parts on all rows share a
        # quarter, and so does all that is in segments.
        alphas = _shared_out(alpha / 4 / len(section.titles), len(slots))
        if not measure.arguments:
            alphas[0] = alpha / 2
        ratios, low, high, *_ = section.interval_fields(measure, slots, 1 - alphas)
        tested.append(_Tested(measure, title, ratios, np.maximum(low - 1, 1 - high)))

    advice = (
        "The rule, and any expected figure, rest on those risks: fit again on recent "
        "outcomes, with any feature that sets these rows apart."
    )
    if inputs.design.prevalence is None:
        advice += _about_class_balance(inputs)
    opening = "The outcomes contradict the calibrated risks."
    return _alerts(table, "contradicted_risks", opening, tested, advice)


def _count_periods(table: EstimateTable) -> int:
    return len(table.segments) if table.is_over_time else 0


def _shared_out(alpha: float, n_slots: int) -> Array:
    """Give all rows a level, and share the same again among the segments."""
    return np.r_[alpha, np.full(n_slots - 1, alpha / max(n_slots - 1, 1))]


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


def _alerts(
    table: EstimateTable,
    kind: AlertKind,
    opening: str,
    tested: Sequence[_Tested],
    advice: str,
) -> list[Alert]:
    """Return one alert for all rows, and one for the segments. The first has advice."""
    alerts: list[Alert] = []
    slots = np.arange(len(tested[0].excess))
    for part in slots[:1], slots[1:]:
        failed = [(one, part[one.excess[part] > 0]) for one in tested]
        failed = [(one, where) for one, where in failed if len(where)]
        if not failed:
            continue
        sentences = [opening]
        sentences += [
            f"{one.title}: {_name_slots(table, one, where)}{one.remark}."
            for one, where in failed[:_MAX_NAMED]
        ]
        if len(failed) > _MAX_NAMED:
            sentences.append(f"The same holds for {len(failed) - _MAX_NAMED:,} more.")
        if not alerts:
            sentences.append(advice)

        (first, *others), places = zip(*failed, strict=True)
        slot, *other_slots = np.unique(np.concatenate(places)).tolist()
        measure = first.measure.name if first.measure in table and not others else None
        segment = table.segments[slot - 1] if slot and not other_slots else None
        alerts.append(Alert(" ".join(sentences), kind, measure, segment))
    return alerts


def _name_slots(table: EstimateTable, tested: _Tested, slots: Array) -> str:
    """List the latest periods or the worst segments, with their estimates."""
    if table.is_over_time:
        shown = slots[-_MAX_NAMED:]
    else:
        shown = np.sort(slots[np.argsort(-tested.excess[slots])[:_MAX_NAMED]])
    named = []
    for slot in shown:
        where = "on all rows"
        if slot:
            where = f"in segment {segment_in_words(table.segments[slot - 1])}"
        named.append(f"{number(tested.estimates[slot])} {where}")
    if len(slots) > len(shown):
        named.append(f"and likewise in {len(slots) - len(shown):,} more")
    return ", ".join(named)
