"""The one way from a design and predictions to a report's contents."""

from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from skroc._costs.cost_table import CostTable
from skroc._costs.pricing import Decisions, reweight_to_prevalence
from skroc._report.facts import describe_costs, describe_rows, describe_segments
from skroc._report.predictions import Correction, Predictions
from skroc._results.calibration import CalibrationSection
from skroc._results.decisions import (
    DecisionSection,
    GradeSection,
    NetBenefitSection,
    grade_of,
    thresholds_reached,
)
from skroc._results.expected import ExpectedSection
from skroc._results.rankings import FoldSection, TestSetSection
from skroc._results.results import Contents
from skroc._results.section import Section
from skroc._stats.count_tables import Cells
from skroc._stats.design import Design, Segments, distinct_rows
from skroc._stats.design_effect import time_blocks
from skroc._stats.forecast import Forecast, Risked
from skroc._stats.ranked_sample import ScoredRows
from skroc._stats.test_set import Procedure
from skroc._validation.arrays import Array
from skroc._validation.labels import needs_pos_label
from skroc._validation.messages import warn
from skroc._validation.options import check_choice, refuse_together

_FLAGGING = ["tpr", "specificity", "precision", "npv", "positive_rate"]
_SIDED = ["auk", "h_measure", "calibration_intercept", "observed_over_expected"]


def build(
    title: str,
    design: Design,
    predictions: Predictions,
    procedures: Mapping[str, Procedure],
    method: str = "auto",
) -> Contents:
    """Gather the sections that the predictions allow. `method` is for decisions."""
    check_choice("method", method, ("auto", "exact"))
    if design.prevalence is not None and np.ptp(1 * predictions.codes) == 0:
        raise ValueError("prevalence needs both classes, but the rows hold only one.")
    sections: list[Section] = []
    shown, facts = list(procedures), [describe_rows(design, predictions)]
    if (rows := predictions.decisions) is not None:
        decided = decision_figures(design, rows, predictions.corrections, method)
        if predictions.shows_shares:
            decided = replace(decided, has_shares=True)
        shown = _shown(decided) + shown
        sections.append(decided)
        facts += describe_costs(rows, decided.is_flagging)
    else:
        _warn_of_lacking_segments(predictions.codes, design.segments)
    if procedures:
        sections.append(_rankings(design, predictions, dict(procedures)))
    if _has_risks(predictions):
        sections.append(_calibration(design, predictions))
    sections += _bands(design, predictions)
    facts += describe_segments(design)
    contents = Contents(title, predictions.models, design.names, sections, shown, facts)
    contents = replace(contents, withheld=_sided_measures(predictions))
    return _with_sizes(contents, design)


def _sided_measures(predictions: Predictions) -> dict[str, str]:
    """Name the measures that need a positive class, where actions are given without."""
    if (rows := predictions.decisions) is None or rows.is_positive_known:
        return {}
    names = [*_SIDED, *(f"lr[{action}]" for action in rows.table.actions)]
    return {name: needs_pos_label(name, rows.classes) for name in names}


def _with_sizes(contents: Contents, design: Design) -> Contents:
    sizes = None if design.segments is None else design.segments.totals(design.counts)
    return replace(contents, n_rows=float(design.counts.sum()), sizes=sizes)


def build_expected(
    title: str, design: Design, predictions: Predictions, risked: Risked, method: str
) -> tuple[Contents, Forecast]:
    """Gather the counted and the expected figures of rows that lack some outcomes."""
    check_choice("method", method, ("auto", "exact"))
    rows = predictions.decisions
    assert rows is not None
    single = forecast_of(design, rows, risked, design.weights)
    kinds, n_rows = single.pooled(), len(rows.codes)
    # What is counted does not depend on the classes, so any one will do for all rows.
    plain = rows._replace(codes=np.zeros(n_rows, dtype=np.intp), table=kinds.table)
    decided = decision_figures(design, plain, {}, method)
    segments = kinds.split(design.segments and design.segments.count)
    classes = range(len(rows.classes))
    counts = Cells.joined([kinds.of_class(k, segments) for k in classes]).pooled()
    decided = replace(decided, counted=counts, has_shares=True)
    priced = single if rows.table.varying else kinds
    expected = ExpectedSection(decided, kinds, priced, risked.error)
    shown = ["positive_rate"] if decided.is_flagging else []
    shown += ["cost", "total_cost"] if rows.table.varying else []
    shown = list(dict.fromkeys([*shown, *_shown(decided)]))
    facts = [describe_rows(design, predictions)]
    facts += describe_costs(rows, decided.is_flagging) + describe_segments(design)
    sections: list[Section] = [decided, expected]
    contents = Contents(title, predictions.models, design.names, sections, shown, facts)
    contents = replace(contents, withheld=_sided_measures(predictions))
    return replace(_with_sizes(contents, design), is_expected=True), kinds


def forecast_of(
    design: Design, rows: Decisions, risked: Risked, weights: Array
) -> Forecast:
    """Return each row with its risks, under the design's weights or restated ones."""
    actions = np.array(list(rows.actions.values()), dtype=np.int32)
    return Forecast.of(design, weights, risked, actions, _own_amounts(rows))


def _own_amounts(rows: Decisions) -> CostTable:
    """Copy the costs that vary, so that a later change to X cannot reach a report."""
    amounts = {
        cell: (name, np.array(np.broadcast_to(own, len(rows.codes)), dtype=float))
        for cell, (name, own) in rows.table.varying.items()
    }
    return rows.table._replace(varying=amounts)


def decision_figures(
    design: Design,
    rows: Decisions,
    corrections: Mapping[Any, Correction | None],
    method: str,
) -> DecisionSection:
    """Pool the rows, so that none is kept unless its amount or its group matters."""
    if method == "exact" and not design.is_counted:
        raise refuse_together(
            "method='exact'",
            "groups, repeated or ordered splits, or sampling weights",
            "it is for counts of independent rows",
        )
    n_rows, counts = len(rows.codes), design.counts
    ones = np.ones(n_rows) if design.is_sampled else np.broadcast_to(1.0, n_rows)
    splits = Segments.single(n_rows), design.segments or Segments.single(n_rows)
    outcomes = Cells(
        splits[1].codes,
        rows.codes.astype(np.intp, copy=False),
        np.array(list(rows.actions.values()), dtype=np.int32),
        counts,
        design.weights / design.weights.max() if design.is_sampled else ones,
        design.groups,
        _own_amounts(rows),
        np.array(list(map(time_blocks, splits))) if design.is_ordered else None,
    )
    counted = pooled = outcomes.pooled()
    if design.is_sampled:
        counted = outcomes._replace(counts=counts * design.weights, weights=ones)
    return DecisionSection(
        rows.classes,
        rows.positive,
        pooled,
        counted.without_amounts().independent().pooled(),
        [
            int(own[0]) if n in rows.constants else None
            for n, own in rows.actions.items()
        ],
        [_corrected(outcomes, corrections.get(name)) for name in rows.actions],
        has_apparent=[name in corrections for name in rows.actions],
        has_segments=design.segments is not None,
        prevalence=design.prevalence,
        level=design.level,
        is_counted=design.is_counted,
        is_exact=method == "exact",
        n_sampled=float(counts.sum()) if design.is_sampled else None,
        are_segments_groups=design.segments is not None and design.segments.are_groups,
        abstention=rows.abstention,
        is_priced=rows.is_priced,
        possible=rows.possible,
    )


def _corrected(outcomes: Cells, correction: Correction | None) -> Cells | None:
    if correction is None:
        return None
    rows = outcomes.take(correction.rows)
    return (
        rows._replace(
            actions=correction.actions[None].astype(np.intp),
            counts=rows.counts * rows.weights * correction.shares,
            weights=np.ones(len(rows.codes)),
        )
        .independent()
        .pooled()
    )


def _shown(section: DecisionSection) -> list[str]:
    """Choose the few measures of decisions that most readers want."""
    if section.is_flagging:
        has_costs = not section.rows.table.counts_errors
        return ["cost", "total_cost", *_FLAGGING] if has_costs else [*_FLAGGING]
    hidden: tuple[str, ...] = ("mcc", "kappa")
    if section.positive is not None:
        # The negatives' share is 1 less the positives', as specificity is of the FPR.
        hidden = f"share[{section.classes[1 - section.positive]}|", "specificity"
        hidden += ("lr[",) if section.abstention is None else ("abstain_rate",)
    costs = ["cost", "total_cost"] if section.is_priced else []
    return [*costs, *(m for m in section.measures if not m.startswith(hidden))]


def _rankings(
    design: Design, predictions: Predictions, procedures: dict[str, Procedure]
) -> Section:
    if predictions.folds:
        order = np.argsort(predictions.folds[0].fold, kind="stable")
        folds = [
            held._replace(costs=None, sources=()).take(order)
            for held in predictions.folds
        ]
        segments = design.segments
        if segments is not None:
            segments = segments._replace(codes=segments.codes[order])
        return FoldSection(procedures, segments, folds, design.is_sampled)
    codes, positive, scores = (
        predictions.codes,
        predictions.positive,
        predictions.scores,
    )
    rows = ScoredRows(
        codes, design.units, scores, predictions.multi_class, predictions.average
    )
    if positive is not None:
        rows = ScoredRows(codes == positive, design.units, scores)
    for procedure in procedures.values():
        procedure.check_rows(rows)
    if predictions.decisions is None:
        rows.require_spread()
    return TestSetSection(procedures, design.segments, rows, predictions.checksums)


def _has_risks(predictions: Predictions) -> bool:
    """Tell whether the scores are said to be one class's probabilities, and can be."""
    if predictions.positive is None or not predictions.are_probabilities:
        return False
    if predictions.lacks_positive_class:
        return False
    return bool(np.min(predictions.scores) >= 0 and np.max(predictions.scores) <= 1)


def _calibration(design: Design, predictions: Predictions) -> Section:
    is_positive, units = predictions.codes == predictions.positive, design.units
    weights = reweight_to_prevalence(units.weights, is_positive, 1, design.prevalence)
    return CalibrationSection(
        is_positive,
        list(predictions.scores),
        units._replace(weights=weights),
        design.prevalence is not None,
        design.segments,
        design.level,
        predictions.grades,
    )


def _bands(design: Design, predictions: Predictions) -> list[Section]:
    """Cut each model's risks at the thresholds, and into the grades."""

    def tabulated(
        bands: list[Any], band_of: Callable[[Array], Array]
    ) -> dict[str, Any]:
        decided = dict(enumerate(map(band_of, predictions.scores)))
        table = CostTable(bands, np.zeros((2, len(bands))), {})
        rows = Decisions(
            [False, True], 1, table, predictions.codes, decided, None, None
        )
        plain = decision_figures(design, rows._replace(is_priced=False), {}, "auto")
        return {own.name: getattr(plain, own.name) for own in fields(plain)}

    sections: list[Section] = []
    if thresholds := predictions.thresholds:
        bands = [f"band {k}" for k in range(len(thresholds) + 1)]
        parts = tabulated(bands, partial(thresholds_reached, thresholds=thresholds))
        sections.append(NetBenefitSection(**parts, thresholds=thresholds))
    if grades := predictions.grades:
        parts = tabulated(list(grades), partial(grade_of, grades=grades))
        sections.append(GradeSection(**parts))
    return sections


def _warn_of_lacking_segments(codes: Array, segments: Segments | None) -> None:
    """Warn once of all the segments that have no curve."""
    if segments is None:
        return
    first, _ = distinct_rows([segments.codes, codes])
    if n_lacking := int(np.sum(np.bincount(segments.codes[first]) < 2)):
        warn(
            f"{n_lacking:,} of {segments.count:,} segments hold only one class, so "
            "their metrics are NaN.",
            UndefinedMetricWarning,
        )
