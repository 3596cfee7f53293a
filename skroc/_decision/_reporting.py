"""A classifier's report: on a test set, or on the rows that it held out."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._curve._roc import curve_from_tally
from .._curve._tally import count_scores, first_of_run
from .._folds._estimator import held_out_of
from .._folds._held_out import HeldOut
from .._folds._response import score_units
from .._folds._routing import find_groups
from .._folds._score_column import ScoreColumn
from .._inference._across_folds import held_out_units
from .._inference._results import Interval
from .._inputs._arrays import Array
from .._inputs._costs import read_source
from .._inputs._decisions import Decisions, decision_column, read_baseline
from .._inputs._labels import encode_labels
from .._reports._building import Design, check_design, decision_contents
from .._reports._calibration import CalibrationRows
from .._reports._contents import Contents
from .._reports._method_notes import METHOD_NOTES
from .._reports._of_scores import (
    calibration_sections,
    default_metrics,
    default_procedures,
    ranking_section,
)
from .._reports._rankings import FoldRankings
from .._reports._report import Report
from .._reports._section import Section
from .._reports._threshold import Thresholds
from .._rules._cross_fitting import blocks_of, cross_fit
from .._rules._thresholds import threshold_interval
from ._fitted import fitted_of
from ._records import (
    describe_held_out,
    has_sampling_weights,
    held_out_decisions,
    held_out_design,
    paired_records,
    report_prevalence,
    shared_costs,
)


def report_on_test_set(
    model: Any, given: Mapping[str, Any], arrays: dict[str, Any]
) -> Report:
    """Describe a classifier's decisions on labelled rows that it has not seen."""
    fitted, X = fitted_of(model), given["X"]
    scores, policy = fitted.scores(model.estimator_, X), fitted.policy
    prevalence = report_prevalence(policy, given["prevalence"], None)
    rows = fitted.decisions(
        scores, X, given["y"], given["sample_weight"], arrays, prevalence
    )
    rows = _with_baseline(
        rows,
        read_baseline(given["baseline"], policy.table.actions, X),
        len(scores),
        slice(None),
    )
    given = {
        **given,
        "by": _column_of(given["by"], X, "by"),
        "groups": find_groups(model, X, _column_of(given["groups"], X, "groups")),
    }
    design, kept = check_design(len(scores), rows.weights, given)
    contents = decision_contents(
        "The rule on a test set", rows := rows.take(kept), design, given
    )
    scores = scores[kept].copy()
    sections = [
        ranking_section(rows, [scores], design, contents.level),
        *calibration_sections(
            rows, [scores], [fitted.response_method], design, contents.level
        ),
    ]
    # The threshold's interval rests on the fit's weights. If nobody has said what they
    # are, sampling weights are the reading that cannot overstate the certainty.
    held = held_out_of(model)
    is_sampled = held is not None and held.weights is not None
    is_sampled &= (model.weight_type or given["weight_type"]) != "counts"
    return _finish(
        model, contents, sections, ["ranking", "auto"], is_sampled, scores, rows
    )


def report_on_held_out(
    models: Mapping[Any, Any], given: Mapping[str, Any], title: str
) -> Report:
    """Describe the cross-fitted decisions of classifiers that share their folds."""
    records = paired_records(models)
    fits = [fitted_of(model) for model in models.values()]
    first, held = next(iter(models.values())), records[0]
    policy, is_sampled = fits[0].policy, has_sampling_weights(first, held, given)
    table = shared_costs(list(models), fits, records, given["prevalence"])
    crossed = [
        cross_fit(fit.policy, vars(model)["_evidence_"], own, fit.kind)
        for model, fit, own in zip(models.values(), fits, records, strict=True)
    ]
    used = np.all([own.is_decided for own in crossed], axis=0)
    actions = {name: own.actions for name, own in zip(models, crossed, strict=True)}
    prevalence = report_prevalence(policy, given["prevalence"], policy.prevalence)
    rows = held_out_decisions(policy, held, table, actions, prevalence)
    rows = _with_baseline(rows, given.get("baseline"), held.n_rows, held.rows).take(
        used
    )
    design = held_out_design(held.take(used), given["by"], is_sampled)
    contents = decision_contents(
        title, rows, design, given, [own.variants[:, used] for own in crossed]
    )
    contents.facts[0] = describe_held_out(
        held, design, contents.facts[0], int(np.sum(~used))
    )
    if any(model.refit == "ensemble" for model in models.values()):
        contents.facts.append(
            "These figures are those of single fold models, so they tend to "
            "understate an ensemble."
        )
    contents.methods.append(METHOD_NOTES["validated"])

    scores = [own.scores[used] for own in records]
    sections = calibration_sections(
        rows, scores, [fit.response_method for fit in fits], design, contents.level
    )
    # Rows that one fixed model or a bare column has scored are a plain test set.
    is_fixed = held.fold[-1] == 0 or all(
        isinstance(m.estimator_, ScoreColumn) for m in models.values()
    )
    sections.insert(
        0,
        ranking_section(rows, scores, design, contents.level)
        if is_fixed
        else _fold_rankings(records, used, rows, design, contents.level),
    )
    methods = ["ranking" if is_fixed else "folds", "auto"]
    if len(models) == 1:
        return _finish(first, contents, sections, methods, is_sampled, scores[0], rows)
    contents.facts += [f"{name}: {model.rule_}." for name, model in models.items()]
    return _report(contents, sections, methods)


def _fold_rankings(
    records: list[HeldOut], used: Array, rows: Decisions, design: Design, level: float
) -> FoldRankings:
    """Return the default metrics across the folds, on the rows that were decided."""
    held = records[0]
    # Tiny folds bias every metric but the AUC, so they are merged as for the rules.
    repeats, blocks = blocks_of(held)
    is_merged = np.bincount(repeats[first_of_run(held.fold)]).max() > blocks.max() + 1
    folds = repeats * (blocks.max() + 1) + blocks if is_merged else held.fold
    order = np.argsort(folds[used], kind="stable")
    merged = [own._replace(fold=folds).take(used).take(order) for own in records]
    segments = design.segments and design.segments._replace(
        codes=design.segments.codes[order]
    )
    metrics = default_metrics(rows)
    procedures = default_procedures(metrics, level, 0)
    return FoldRankings(
        procedures, list(metrics), segments, merged, design.units.is_sampled
    )


def _column_of(source: Any, X: Any, name: str) -> Any:
    return (
        read_source(source, X, name)
        if isinstance(source, str) or callable(source)
        else source
    )


def _with_baseline(
    rows: Decisions, baseline: Any, n_rows: int, places: Any
) -> Decisions:
    if baseline is None:
        return rows
    if callable(baseline):
        raise ValueError(
            "baseline is a function, but there is no X here. Pass its decisions."
        )
    column = decision_column(baseline, "baseline", n_rows, may_repeat=True)
    codes = encode_labels(column, rows.table.actions, "baseline")[places]
    return rows._replace(actions=rows.actions | {"baseline": codes})


def _finish(
    model: Any,
    contents: Contents,
    sections: list[Section],
    methods: list[str],
    is_sampled: bool,
    scores: Array,
    rows: Decisions,
) -> Report:
    """Add one classifier's rule, its threshold and its curve."""
    fitted = fitted_of(model)
    evidence = vars(model)["_evidence_"]
    held = held_out_of(model)
    policy, (name, sign) = fitted.policy, score_units(model.estimator_)
    contents.facts.insert(0, f"Rule: {model.rule_}.")
    if isinstance(policy.objective, str) and policy.objective not in (
        *contents.shown,
        "cost",
    ):
        contents.shown.insert(0, policy.objective)
    if model.threshold_ is not None:
        found = Interval(model.threshold_, math.nan, math.nan, math.nan)
        if evidence is not None:
            if held is not None and (is_sampled or evidence.has_groups):
                units = held_out_units(held, is_sampled)
                evidence = evidence._replace(
                    sizes=(units.size(~held.is_positive), units.size(held.is_positive))
                )
            found = threshold_interval(
                policy, evidence, model.threshold_, contents.level
            )
        low, high = (sign * limit for limit in found[1:3][::sign])
        sections.append(
            Thresholds(
                [Interval(sign * found.estimate, low, high, found.std_error)],
                contents.level,
            )
        )
        contents.shown.append("threshold")
        methods.append("threshold")
    if rows.positive is not None and np.ptp(rows.codes):
        tally = count_scores(rows.codes == rows.positive, scores, rows.weights)
        contents.curves[name] = curve_from_tally(
            tally, policy.classes, policy.classes[rows.positive]
        )
        contents.curve_options = {
            "threshold": model.threshold_ and sign * model.threshold_,
            "greater_is_positive": sign > 0,
        }
    return _report(contents, sections, methods)


def _report(contents: Contents, sections: list[Section], methods: list[str]) -> Report:
    methods += ["calibration"] * any(isinstance(s, CalibrationRows) for s in sections)
    return Report(
        replace(
            contents,
            sections=contents.sections + sections,
            shown=sorted([*contents.shown, "auc"], key="threshold".__eq__),
            methods=contents.methods + [METHOD_NOTES[name] for name in methods],
        )
    )
