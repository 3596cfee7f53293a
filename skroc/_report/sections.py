"""Which sections of estimates a report's rows allow, and how each is made from them."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from skroc._costs.cost_table import CostTable
from skroc._costs.predictions import Columns, Predictions
from skroc._costs.pricing import reweight_to_prevalence
from skroc._report.inputs import Correction, ReportInput, RiskCuts
from skroc._results.calibration import CalibrationSection
from skroc._results.decisions import (
    DecisionSection,
    GradeSection,
    NetBenefitSection,
    assign_grades,
    thresholds_reached,
)
from skroc._results.drift import RiskCheckSection, ScoreShiftSection
from skroc._results.expected import ExpectedSection
from skroc._results.rankings import FoldSection, TestSetSection
from skroc._results.section import Section
from skroc._results.threshold import ThresholdSection
from skroc._rules.calibration import MIN_RISK
from skroc._rules.reference import KEPT_LEVEL
from skroc._rules.snapshot import ClassifierSnapshot
from skroc._rules.threshold import note_threshold_interval, threshold_interval
from skroc._stats.count_tables import Cells
from skroc._stats.design import Design, Segments, distinct_rows
from skroc._stats.design_effect import time_blocks
from skroc._stats.forecast import Forecast
from skroc._stats.influence import require_two_units_per_class
from skroc._stats.method_notes import LIMITS, note, taking_notes
from skroc._stats.result_types import Interval
from skroc._validation.arrays import Array
from skroc._validation.labels import Labels
from skroc._validation.messages import warn
from skroc._validation.options import check_choice, conflict_error

_LEAST_CHANCE_OF_ONE_CLASS = 0.001


def make_sections(inputs: ReportInput) -> list[Section]:
    """Return the sections, with that of the decisions first."""
    check_choice("method", inputs.method, ("auto", "exact"))
    sections: list[Section]
    if inputs.is_expected:
        expected = _expected_section(inputs)
        sections = [expected.decisions, expected]
        forecast = expected.cells
    else:
        sections = _observed_sections(inputs)
        forecast = None

    classifier = inputs.classifier
    if classifier is not None and inputs.rows == "new" and inputs.reference is not None:
        has_calibration = any(isinstance(s, CalibrationSection) for s in sections)
        sections += _monitoring_sections(inputs, forecast, has_calibration)
    if classifier is not None and classifier.rule.threshold is not None:
        sections.append(_threshold_section(classifier, inputs))
    return sections


def _observed_sections(inputs: ReportInput) -> list[Section]:
    """Return the sections of rows that all have their outcomes."""
    predictions = inputs.predictions
    design = inputs.design
    labels = predictions.labels
    if design.prevalence is not None and np.ptp(labels.codes) == 0:
        raise ValueError("prevalence needs both classes, but the rows hold only one.")

    sections: list[Section] = []
    if predictions.has_decisions:
        section = _decision_section(
            design, predictions, inputs.method, inputs.corrections
        )
        # The caps of a rule in use are on the shares of its actions.
        has_caps = inputs.classifier is not None and bool(inputs.classifier.policy.caps)
        if has_caps and inputs.rows != "held out":
            section = replace(section, has_shares=True)
        sections.append(section)
    else:
        _warn_of_one_class_segments(labels, design.segments)
    if inputs.procedures:
        sections.append(
            _fold_section(inputs) if inputs.folds else _test_set_section(inputs)
        )
    if _are_risks(predictions):
        sections.append(calibration_section(inputs, predictions.scores))
    if inputs.risk_cuts is not None:
        sections += _risk_band_sections(design, predictions, inputs.risk_cuts)
    return sections


def _decision_section(
    design: Design,
    predictions: Predictions,
    method: str,
    corrections: Mapping[int, Correction | None],
) -> DecisionSection:
    """Pool the rows into cells, so that only amounts and groups keep rows apart."""
    if method == "exact" and not design.is_counted:
        raise conflict_error(
            "method='exact'",
            "groups, repeated or ordered splits, or sampling weights",
            "it is for counts of independent rows",
        )
    rows = _rows_as_cells(design, predictions)
    pooled = rows.pooled()
    counted = pooled
    if design.is_sampled:
        counts = design.counts * design.weights
        counted = rows._replace(counts=counts, weights=np.ones(len(counts)))

    models = range(len(predictions.actions))
    return DecisionSection(
        classes=predictions.labels.classes,
        positive=predictions.labels.positive,
        rows=pooled,
        counted=counted.without_amounts().independent().pooled(),
        constants=[
            int(predictions.actions[k][0]) if predictions.is_constant[k] else None
            for k in models
        ],
        corrections=[_correction_cells(rows, corrections.get(k)) for k in models],
        has_apparent=[k in corrections for k in models],
        has_segments=design.segments is not None,
        prevalence=design.prevalence,
        level=design.level,
        is_counted=design.is_counted,
        is_exact=method == "exact",
        n_sampled=float(design.counts.sum()) if design.is_sampled else None,
        are_segments_groups=design.segments is not None and design.segments.are_groups,
        abstention=predictions.abstention,
        is_priced=predictions.is_priced,
        possible=predictions.possible_actions,
    )


def _rows_as_cells(design: Design, predictions: Predictions) -> Cells:
    n_rows = predictions.labels.n_rows
    all_rows = Segments.single(n_rows)
    segments = design.segments or all_rows
    weights = np.broadcast_to(1.0, n_rows)
    if design.is_sampled:
        weights = design.weights / design.weights.max()
    blocks = None
    if design.is_ordered:
        blocks = np.array([time_blocks(all_rows), time_blocks(segments)])
    return Cells(
        segments=segments.codes,
        codes=predictions.labels.codes.astype(np.intp, copy=False),
        actions=np.array(predictions.actions, dtype=np.int32),
        counts=design.counts,
        weights=weights,
        groups=design.groups,
        table=_copied_costs(predictions),
        blocks=blocks,
    )


def _copied_costs(predictions: Predictions) -> CostTable:
    """Copy the costs that vary, so that a later change to X cannot reach a report."""
    n_rows = predictions.labels.n_rows
    amounts = {
        cell: (name, np.array(np.broadcast_to(costs, n_rows), dtype=float))
        for cell, (name, costs) in predictions.costs.varying.items()
    }
    return predictions.costs._replace(varying=amounts)


def _correction_cells(rows: Cells, correction: Correction | None) -> Cells | None:
    if correction is None:
        return None
    moved = rows.take(correction.rows)
    signed = moved._replace(
        actions=correction.actions[None].astype(np.intp),
        counts=moved.counts * moved.weights * correction.shares,
        weights=np.ones(len(moved.codes)),
    )
    return signed.independent().pooled()


def _test_set_section(inputs: ReportInput) -> TestSetSection:
    predictions = inputs.predictions
    units = inputs.design.units
    labels = predictions.labels
    for procedure in inputs.procedures.values():
        procedure.check_classes(labels)
    if not predictions.has_decisions:
        require_two_units_per_class(labels, units)
    # The units hold the weights, and a stored report should be small.
    codes = labels.codes.astype(np.min_scalar_type(len(labels.classes)))
    return TestSetSection(
        procedures=dict(inputs.procedures),
        segments=inputs.design.segments,
        labels=Labels(classes=labels.classes, codes=codes, positive=labels.positive),
        scores=predictions.scores,
        units=units,
        checksums=inputs.checksums,
    )


def _fold_section(inputs: ReportInput) -> FoldSection:
    by_fold = np.argsort(inputs.folds[0].fold, kind="stable")
    held_out = [
        record._replace(costs=None, sources=()).take(by_fold) for record in inputs.folds
    ]
    segments = inputs.design.segments
    if segments is not None:
        segments = segments._replace(codes=segments.codes[by_fold])
    return FoldSection(
        dict(inputs.procedures), segments, held_out, inputs.design.is_sampled
    )


def _warn_of_one_class_segments(labels: Labels, segments: Segments | None) -> None:
    """Warn once of all the segments that have no curve."""
    if segments is None:
        return
    first_rows, _ = distinct_rows([segments.codes, labels.codes])
    n_classes = np.bincount(segments.codes[first_rows])
    n_lacking = np.count_nonzero(n_classes < 2)
    if n_lacking:
        warn(
            f"{n_lacking:,} of {segments.count:,} segments hold only one class, so "
            "their metrics are NaN.",
            UndefinedMetricWarning,
        )


def _are_risks(predictions: Predictions) -> bool:
    """Tell whether the scores are said to be one class's probabilities, and can be."""
    labels = predictions.labels
    has_positive_class = labels.positive is not None and labels.is_positive_known
    if not (has_positive_class and predictions.are_probabilities):
        return False
    return bool(np.min(predictions.scores) >= 0 and np.max(predictions.scores) <= 1)


def calibration_section(inputs: ReportInput, risks: Columns) -> CalibrationSection:
    """Return the section on some models' risks for the report's rows."""
    design = inputs.design
    is_positive = inputs.predictions.labels.is_positive
    weights = reweight_to_prevalence(
        design.units.weights, is_positive, 1, design.prevalence
    )
    return CalibrationSection(
        is_positive=is_positive,
        risks=list(risks),
        units=design.units._replace(weights=weights),
        is_reweighted=design.prevalence is not None,
        segments=design.segments,
        level=design.level,
        grades={} if inputs.risk_cuts is None else inputs.risk_cuts.grades,
    )


def _risk_band_sections(
    design: Design, predictions: Predictions, cuts: RiskCuts
) -> list[Section]:
    """Cut each model's risks at the thresholds, and into the grades."""
    is_positive = predictions.labels.is_positive
    labels = Labels(classes=[False, True], codes=is_positive, positive=1)

    def as_decisions(bands: list[Hashable], actions: list[Array]) -> dict[str, Any]:
        """Return the fields of a section whose actions are these bands."""
        banded = Predictions(
            labels=labels,
            actions=actions,
            is_constant=[False] * len(actions),
            costs=CostTable(bands, np.zeros((2, len(bands))), {}),
            is_priced=False,
        )
        section = _decision_section(design, banded, "auto", {})
        return {entry.name: getattr(section, entry.name) for entry in fields(section)}

    sections: list[Section] = []
    if cuts.thresholds:
        reached = [thresholds_reached(r, cuts.thresholds) for r in predictions.scores]
        bands: list[Hashable] = [f"band {k}" for k in range(len(cuts.thresholds) + 1)]
        decisions = as_decisions(bands, reached)
        sections.append(NetBenefitSection(**decisions, thresholds=cuts.thresholds))
    if cuts.grades:
        graded = [assign_grades(risks, cuts.grades) for risks in predictions.scores]
        sections.append(GradeSection(**as_decisions(list(cuts.grades), graded)))
    return sections


def _forecast(inputs: ReportInput, weights: Array) -> Forecast:
    """Return each new row with its calibrated risks, as a cell of its own."""
    assert inputs.classifier is not None
    rule = inputs.classifier.rule
    predictions = inputs.predictions
    scores = predictions.scores[0]
    risks = rule.least_cost().calibrator.reweighted(scores, rule.policy.prevalence).T
    bins = np.zeros(len(scores), dtype=np.intp)
    if inputs.reference is not None:
        bins = inputs.reference.assign_bins(scores, risks)
    predictions = replace(predictions, costs=_copied_costs(predictions))
    return Forecast.of(inputs.design, weights, predictions, risks, bins)


def _expected_section(inputs: ReportInput) -> ExpectedSection:
    """Return the expected estimates, which hold the section of what can be counted."""
    design = inputs.design
    predictions = inputs.predictions
    labels = predictions.labels
    by_row = _forecast(inputs, design.weights)
    _refuse_outcomes_of_one_class(labels, by_row.risks, design.counts)
    pooled = by_row.pooled()

    # The shares of the actions do not depend on the classes, so any one will do.
    any_class = replace(labels, codes=np.zeros(labels.n_rows, dtype=np.intp))
    unlabelled = replace(predictions, labels=any_class, costs=pooled.table)
    decisions = _decision_section(design, unlabelled, inputs.method, {})
    segments = pooled.split(design.segments and design.segments.count)
    by_class = [
        pooled.cells_of_class(code, segments) for code in range(len(labels.classes))
    ]
    decisions = replace(
        decisions, counted=Cells.joined(by_class).pooled(), has_shares=True
    )
    return ExpectedSection(
        decisions=decisions,
        cells=pooled,
        priced=by_row if predictions.costs.varying else pooled,
        calibration_variance=inputs.reference and inputs.reference.calibration_variance,
    )


def _refuse_outcomes_of_one_class(labels: Labels, risks: Array, counts: Array) -> None:
    """Refuse outcomes that are known because of their class, as chargebacks are.

    The other rows are then less likely to be of that class than their risks say.
    """
    known = np.flatnonzero(labels.codes >= 0)
    if not len(known) or np.ptp(labels.codes[known]):
        return
    code = labels.codes[known[0]]
    log_chance = counts[known] @ np.log(risks[code, known].clip(MIN_RISK))
    if log_chance < math.log(_LEAST_CHANCE_OF_ONE_CLASS):
        raise ValueError(
            f"All {counts[known].sum():,.0f} known outcomes are of the class "
            f"{labels.classes[code]!r}, which their risks do not explain. If only that "
            "class is reported, the other rows would count it a second time. Give the "
            "rows that are old enough the other class, or leave y out."
        )


def _monitoring_sections(
    inputs: ReportInput, forecast: Forecast | None, has_calibration: bool
) -> list[Section]:
    """Set new rows against the held-out ones: their scores, and any outcomes."""
    reference = inputs.reference
    assert reference is not None
    assert inputs.classifier is not None
    design = inputs.design
    labels = inputs.predictions.labels
    weights = inputs.monitored_weights
    by_row = _forecast(inputs, weights)
    sections: list[Section] = []
    # Out-of-bag scores have fewer votes, so their deciles differ with no drift at all.
    if not inputs.classifier.setup.is_out_of_bag:
        deciles = reference.deciles[by_row.bins]
        shift = ScoreShiftSection.of(
            design, weights, deciles, reference.shares, reference.size
        )
        sections.append(shift)
    if labels.codes.max() >= 0:
        with np.errstate(all="ignore"):
            check = RiskCheckSection.of(
                design,
                forecast or by_row.pooled(),
                reference.calibration_variance,
                labels,
                is_beside_calibration=has_calibration,
            )
        sections.append(check)
    return sections


def _threshold_section(
    classifier: ClassifierSnapshot, inputs: ReportInput
) -> ThresholdSection:
    level = inputs.design.level
    with taking_notes() as notes:
        interval = _threshold_interval(classifier, inputs.has_sampled_fit, level)
    estimate, low, high, std_error = interval
    if classifier.definition.sign < 0:
        estimate, low, high = -estimate, -high, -low
    in_own_units = np.array([estimate, low, high, std_error])
    return ThresholdSection(in_own_units, sorted(notes), level)


def _threshold_interval(
    classifier: ClassifierSnapshot, is_sampled: bool, level: float
) -> Interval:
    """Return the threshold's interval, on scores that rise with the risk."""
    threshold = classifier.rule.threshold
    policy = classifier.policy
    evidence = classifier.evidence
    assert threshold is not None
    if not policy.is_tuned:
        note(LIMITS, "There is no interval, since it is not estimated.")
        return Interval(threshold, threshold, threshold, 0.0)
    if evidence is not None:
        return threshold_interval(
            policy, evidence, classifier.held_out, threshold, level, is_sampled
        )

    summary = classifier.summary
    if summary is None or summary.threshold_interval is None or level != KEPT_LEVEL:
        note(LIMITS, "There is no interval, since the model kept no held-out scores.")
        return Interval(threshold, math.nan, math.nan, math.nan)
    note_threshold_interval()
    return Interval(*summary.threshold_interval.tolist())
