"""The one builder: from a report's input to its finished results."""

from skroc._report.alerts import biased_costs, find_alerts, find_reversed_models
from skroc._report.background import describe_background
from skroc._report.build_plot_data import roc_picture, rule_picture
from skroc._report.drift_alerts import monitored_limits
from skroc._report.facts import list_facts
from skroc._report.inputs import ReportInput, RiskCuts
from skroc._report.sections import make_sections
from skroc._results.calibration import CALIBRATION_TITLES
from skroc._results.decisions import DecisionSection
from skroc._results.measure_key import (
    BRIER,
    CALIBRATION_SLOPE,
    MEAN_COST,
    OBSERVED_OVER_EXPECTED,
    THRESHOLD,
    TOTAL_COST,
    MeasureKey,
    calibration_key,
    decision_key,
)
from skroc._results.results import Alert, Results
from skroc._results.table import EstimateTable
from skroc._validation.labels import missing_pos_label_message

_RATES_OF_FLAGS = ("tpr", "specificity", "precision", "npv", "positive_rate")
_COSTS = [MEAN_COST, TOTAL_COST]
_NEED_A_POSITIVE_CLASS = (
    "auk",
    "h_measure",
    "calibration_intercept",
    "observed_over_expected",
)
_MOST_THRESHOLDS_COMPARED = 5


def build_report(inputs: ReportInput) -> Results:
    """Gather the estimates that the rows allow, the alerts, and what to print."""
    design = inputs.design
    classifier = inputs.classifier
    cost_alerts = biased_costs(inputs)
    table = EstimateTable(
        models=inputs.predictions.models,
        segments=design.names,
        sections=make_sections(inputs),
        n_rows=float(design.counts.sum()),
        segment_sizes=design.segments and design.segments.totals(design.counts),
        withheld=_withheld_measures(inputs, cost_alerts or []),
    )
    reversed_aucs = find_reversed_models(table)
    by_kind = find_alerts(inputs, table, reversed_aucs, cost_alerts)
    alerts = [alert for of_kind in by_kind.values() for alert in of_kind]
    printed = _printed_measures(inputs, table, alerts)
    if inputs.checksums is not None:  # before the user can change the scores
        table.values(printed[0], slots=[0])
    background, references = describe_background(inputs)
    return Results(
        title=inputs.title,
        table=table,
        printed=printed,
        compared=_compared_measures(inputs, printed),
        facts=list_facts(inputs),
        alerts=alerts,
        checks=list(by_kind),
        reversed_models=list(reversed_aucs or ()),
        background=background,
        references=references,
        limits={limit.measure.name: limit.value for limit in monitored_limits(inputs)},
        positive_name=inputs.positive_name,
        rule_picture=rule_picture(classifier, inputs) if classifier else None,
        roc_picture=roc_picture(classifier, inputs.predictions) if classifier else None,
    )


def _withheld_measures(inputs: ReportInput, cost_alerts: list[Alert]) -> dict[str, str]:
    """Name the measures that would mislead, each with the reason."""
    withheld = {}
    labels = inputs.predictions.labels
    if not labels.is_positive_known:
        ratios = [decision_key("lr", a).name for a in inputs.predictions.costs.actions]
        for name in (*_NEED_A_POSITIVE_CLASS, *ratios):
            withheld[name] = missing_pos_label_message(name, labels.classes)
    if cost_alerts:
        withheld |= {cost.name: cost_alerts[0].text for cost in _COSTS}
    return withheld


def _printed_measures(
    inputs: ReportInput, table: EstimateTable, alerts: list[Alert]
) -> list[MeasureKey]:
    """Choose the few measures that most readers want, in the order of printing."""
    printed = []
    if table.decisions is not None:
        printed += _of_decisions(inputs, table.decisions)
    printed += [
        measure
        for measure in table.measures
        if measure.source == "ranking"
        and measure.family not in inputs.unprinted_metrics
    ]
    if inputs.risk_cuts is not None:
        printed += _of_risks(table, inputs.risk_cuts)
    if inputs.is_expected:
        printed += [key for key in table.measures if key.source == "monitoring"]

    if inputs.classifier is not None:
        objective = inputs.classifier.policy.objective
        is_measure = isinstance(objective, str) and objective != "cost"
        if is_measure and decision_key(str(objective)) not in printed:
            printed.insert(0, decision_key(str(objective)))
        if any(alert.kind == "miscalibration" for alert in alerts):
            printed += [OBSERVED_OVER_EXPECTED, CALIBRATION_SLOPE]
        printed.append(THRESHOLD)
    return [measure for measure in dict.fromkeys(printed) if measure in table]


def _of_decisions(inputs: ReportInput, section: DecisionSection) -> list[MeasureKey]:
    first = []
    if inputs.is_expected:
        # What is counted comes before what is expected.
        first += [decision_key("positive_rate")] if section.is_flagging else []
        first += _COSTS if inputs.predictions.costs.varying else []
    if section.is_flagging:
        costs = [] if section.rows.table.is_zero_one else _COSTS
        return [*first, *costs, *map(decision_key, _RATES_OF_FLAGS)]
    return [*first, *_COSTS, *(m for m in section.measures if _is_wanted(m, section))]


def _is_wanted(measure: MeasureKey, section: DecisionSection) -> bool:
    """Tell whether a measure of several classes or actions adds to the others."""
    if section.positive is None:
        return measure.family not in ("mcc", "kappa")
    # The negatives' share is 1 - the positives', as the specificity is 1 - FPR.
    negative = str(section.classes[1 - section.positive])
    is_class_mix = measure.family == "share" and len(measure.arguments) == 2
    if is_class_mix and measure.arguments[0] == negative:
        return False
    repeated = "lr" if section.abstention is None else "abstain_rate"
    return measure.family not in ("specificity", repeated)


def _of_risks(table: EstimateTable, cuts: RiskCuts) -> list[MeasureKey]:
    printed = list(CALIBRATION_TITLES)
    printed += [
        measure
        for measure in table.measures
        if measure.family in ("net_benefit", "net_benefit_over_all")
    ]
    for grade in cuts.grades:
        printed.append(decision_key("share", grade))
        printed.append(calibration_key("expected", grade))
        printed.append(decision_key("observed", grade))
    return printed


def _compared_measures(
    inputs: ReportInput, printed: list[MeasureKey]
) -> list[MeasureKey]:
    """Compare risks on their ranking, their accuracy and their net benefit."""
    if inputs.risk_cuts is None:
        return []
    benefits = [measure for measure in printed if measure.family == "net_benefit"]
    return [printed[0], BRIER, *benefits[:_MOST_THRESHOLDS_COMPARED]]
