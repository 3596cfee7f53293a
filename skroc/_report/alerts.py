"""What needs attention in a report. To add an alert, write a check and list it.

A check returns its alerts, or None where it does not apply, so that the page can say
what was checked. Those on new rows are in `drift_alerts`, and those on a model's own
probabilities in `calibration_alerts`. An alert on all rows of one model must not depend
on the report's segments or other models, so those share a level of their own.

A check reads estimates from the table, and rows from `inputs.predictions`. To count
rows, sum `inputs.design.counts`, since repeated folds hold each row several times. It
is run on every report, so it must allow for `inputs.classifier` being None, for several
classes (`labels.positive` is None), and for rows without outcomes (`is_expected`).
"""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from skroc._cv.response import is_column
from skroc._render.tables import number
from skroc._report.calibration_alerts import miscalibration_alerts
from skroc._report.drift_alerts import (
    broken_limits,
    contradicted_risks,
    shifted_actions,
    shifted_scores,
)
from skroc._report.inputs import ReportInput
from skroc._results.measure_key import MEAN_COST, MeasureKey
from skroc._results.rankings import RankingSection
from skroc._results.results import Alert, AlertKind
from skroc._results.table import EstimateTable
from skroc._roc.ranking_metrics import AUC
from skroc._rules.snapshot import ClassifierSnapshot
from skroc._stats.result_types import Interval
from skroc._validation.messages import join_words, of_model

_AUC = MeasureKey("ranking", "auc")
_MAX_NAMED = 3
_MAX_LISTED = 12


@np.errstate(all="ignore")  # an estimate that is NaN brings no alert
def find_alerts(
    inputs: ReportInput,
    table: EstimateTable,
    reversed_aucs: dict[int, Interval] | None,
    cost_alerts: list[Alert] | None,
) -> dict[AlertKind, list[Alert]]:
    """Return the alerts of each check that applies, in the order of printing."""
    by_kind: dict[AlertKind, list[Alert] | None] = {
        "biased_costs": cost_alerts,
        "training_rows": _training_rows(inputs),
        "broken_limit": broken_limits(inputs, table),
        "score_shift": shifted_scores(inputs, table),
        "action_shift": shifted_actions(inputs, table),
        "contradicted_risks": contradicted_risks(inputs, table),
        "unmet_floor": _unmet_floors(inputs),
        "no_guarantee": _void_guarantees(inputs),
        "miscalibration": miscalibration_alerts(inputs, table),
        "reversed_score": _reversed_scores(inputs, table, reversed_aucs),
    }
    return {kind: alerts for kind, alerts in by_kind.items() if alerts is not None}


def biased_costs(inputs: ReportInput) -> list[Alert] | None:
    """Warn of expected costs that rest on an amount which itself predicts the outcome.

    This check comes before the table, since those costs are then withheld from it.
    """
    has_amounts = bool(
        inputs.predictions.has_decisions and inputs.predictions.costs.varying
    )
    if not (inputs.is_expected and has_amounts) or inputs.reference is None:
        return None
    return [
        Alert(
            f"The expected costs would be biased, and are left out. {name} predicts "
            "the outcome beyond the score: on the held-out rows, those amounts came to "
            f"{ratio:.2f} times what the risks gave. Make it a feature of the model, "
            "and fit again.",
            "biased_costs",
            MEAN_COST.name,
        )
        for name, ratio in inputs.reference.informative_amounts.items()
    ]


def _training_rows(inputs: ReportInput) -> list[Alert] | None:
    if inputs.rows != "training":
        return None  # some of the rows may still have been passed to fit
    assert inputs.classifier is not None
    is_given = inputs.classifier.policy.threshold is not None
    if is_given and is_column(inputs.classifier.estimator) and not inputs.is_expected:
        return None  # a given cut on a column has learnt nothing from them
    return [
        Alert(
            "These are the very rows that were passed to fit, so the figures are too "
            "good. Call report() without rows, or pass rows that the model has not "
            "seen.",
            "training_rows",
        )
    ]


@np.errstate(all="ignore")
def find_reversed_models(table: EstimateTable) -> dict[int, Interval] | None:
    """Return each AUC that is significantly below 0.5, whatever the metrics are."""
    section = next((s for s in table.sections if isinstance(s, RankingSection)), None)
    if section is None:
        return None
    full_auc = section.procedures.get(_AUC.family)
    if full_auc is not None and not full_auc.resamples:
        intervals = table.values(_AUC, slots=[0])
    else:
        procedure = next(iter(section.procedures.values()))
        procedure = procedure._replace(metric=AUC(), method="auto")
        of_auc = replace(section, procedures={_AUC.family: procedure})
        intervals = of_auc.estimates(_AUC, np.arange(section.n_models), None)
    by_model = intervals[: len(Interval._fields), :, 0].T
    _, _, high, _ = by_model.T
    return {
        k: Interval(*by_model[k].tolist()) for k in np.flatnonzero(high < 0.5).tolist()
    }


def _reversed_scores(
    inputs: ReportInput, table: EstimateTable, aucs: dict[int, Interval] | None
) -> list[Alert] | None:
    if aucs is None:
        return None
    advice = "Check that it points at the positive class."
    if inputs.rows == "given" and inputs.risk_cuts is None:
        advice = "If it points the other way, set greater_is_positive."
    alerts = []
    for model in list(aucs)[:_MAX_NAMED]:
        auc = aucs[model]
        subject = of_model(table.models[model], "The score")
        text = (
            f"{subject} is reversed: its AUC is {number(auc.estimate)} "
            f"({number(auc.low)} to {number(auc.high)}), and guessing has 0.5. {advice}"
        )
        alerts.append(
            Alert(text, "reversed_score", _AUC.name if _AUC in table else None)
        )
    others = [repr(table.models[model]) for model in list(aucs)[_MAX_NAMED:]]
    if others:
        text = (
            f"The AUC is also below 0.5 for {join_words(others, _MAX_LISTED)}. Among "
            "many scores, some are so by chance."
        )
        alerts.append(Alert(text, "reversed_score"))
    return alerts


def _unmet_floors(inputs: ReportInput) -> list[Alert] | None:
    selective = {
        name: model
        for name, model in inputs.classifiers.items()
        if model.policy.abstains and model.policy.constraints.limits
    }
    if not selective:
        return None
    return [
        Alert(
            f"{of_model(name, 'The limit')} {clause}, so that side decides no row.",
            "unmet_floor",
        )
        for name, model in selective.items()
        for clause in model.rule.notes
    ]


def _void_guarantees(inputs: ReportInput) -> list[Alert] | None:
    alerts = [
        Alert(about_void_guarantee(name, model), "no_guarantee")
        for name, model in inputs.classifiers.items()
        if model.rule.no_guarantee
    ]
    return alerts or None


def about_void_guarantee(name: Hashable, model: ClassifierSnapshot) -> str:
    """Say why a stored model's `confidence_level` guarantees nothing."""
    return (
        f"{of_model(name, 'The stated confidence')} is no guarantee here, since "
        f"{model.rule.no_guarantee}: the limits may fail more often."
    )
