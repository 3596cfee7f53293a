"""Fitted models' reports: on a test set, or on the rows that they held out."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._curve._roc import curve_from_tally
from .._curve._tally import count_scores
from .._folds._estimator import held_out_of
from .._folds._held_out import HeldOut
from .._folds._response import score_units
from .._folds._routing import find_groups
from .._folds._score_column import ScoreColumn
from .._inference._across_folds import held_out_units
from .._inference._design import Design
from .._inference._notes import LIMITS, note, taking_notes
from .._inference._results import Interval
from .._inputs._arrays import Array, Rows
from .._inputs._costs import read_source
from .._inputs._decisions import Decisions, decision_column, is_one_label, read_baseline
from .._inputs._labels import encode_labels
from .._inputs._messages import warn
from .._inputs._options import refuse_together
from .._reports._building import build
from .._reports._contents import Contents
from .._reports._predictions import Correction, Predictions
from .._reports._report import Report
from .._reports._threshold import Threshold
from .._rules._cross_fitting import optimism_of
from .._rules._thresholds import threshold_interval
from ._fitted import fingerprint_of, fitted_of, is_set_by_hand
from ._records import (
    describe_fit,
    describe_folds,
    held_out_design,
    paired_records,
    shared_costs,
    with_larger_folds,
)
from ._request import DEFAULT_METRICS, Request

_FITTED_ROWS = (
    "These are the very rows that were passed to fit, so the figures are too good. "
    "Call report() without rows, or pass rows that the model has not seen."
)
_ENSEMBLE = (
    "These figures are those of single fold models, so they tend to understate an "
    "ensemble."
)


def report_on_test_set(
    model: Any,
    X: Any,
    y: ArrayLike,
    sample_weight: ArrayLike | None,
    groups: Any,
    costs: dict[str, Any],
    request: Request,
) -> Report:
    """Describe a classifier's decisions on labelled rows."""
    fitted, held = fitted_of(model), held_out_of(model)
    scores, policy = fitted.scores(model.estimator_, X), fitted.policy
    prevalence = request.restatement(policy.positive, None)
    rows = fitted.decisions(scores, X, y, sample_weight, costs, prevalence)
    rows = rows._replace(constants=_constants({"model": model}))
    is_fitted_on = fitted.fingerprint == fingerprint_of(X, rows.codes)
    baseline = read_baseline(request.baseline, policy.table.actions, X)
    rows = _with_baseline(rows, baseline, n_rows := len(scores), slice(None))

    by = _column_of(request.by, X, "by")
    groups = find_groups(model, X, _column_of(groups, X, "groups"))
    design = Design.checked(n_rows, rows.weights, request.weight_type, groups)
    design = design.for_report(n_rows, by, prevalence, request.level)
    rows = rows.take(design.rows)
    predictions = Predictions(
        list(rows.actions),
        rows.codes,
        rows.positive,
        rows,
        scores=[scores[design.rows].copy()],
        are_probabilities=fitted.response_method == "predict_proba",
    )
    where = "the rows that it was fitted on" if is_fitted_on else "a test set"
    contents = _build(f"The rule on {where}", design, predictions, request)
    if is_fitted_on:
        contents.alerts.append(_FITTED_ROWS)
    contents.setting.append(describe_fit("model", model, held))
    # The threshold's interval rests on the fit's weights. If nobody has said what they
    # are, sampling weights are the reading that cannot overstate the certainty.
    is_sampled = held is not None and held.weights is not None
    is_sampled &= (model.weight_type or request.weight_type) != "counts"
    return Report(_with_rule(contents, model, rows, predictions.scores[0], is_sampled))


def report_on_held_out(
    models: Mapping[Any, Any], title: str, request: Request
) -> Report:
    """Describe classifiers or aggregators that share their folds."""
    records, first = paired_records(models), next(iter(models.values()))
    held = records[0]
    are_classifiers = all(hasattr(model, "rule_") for model in models.values())
    own = fitted_of(first).policy.prevalence if are_classifiers else None
    prevalence = request.restatement(held.positive, own)
    design = held_out_design(models, held, request, prevalence)
    if are_classifiers:
        predictions = _validated(models, records, request, prevalence)
    else:
        _refuse_without_decisions(request)
        predictions = Predictions(
            list(models), held.codes, held.positive, folds=records
        )

    contents = _build(title, design, predictions, request)
    contents.facts[0] = f"{describe_folds(held)}: {contents.facts[0]}"
    contents.setting += [describe_fit(n, model, held) for n, model in models.items()]
    if design.shares is not None:
        contents.setting.append("A row that was tested k times counts 1/k each time.")
    if predictions.decisions is None:
        return Report(contents)
    if any(model.refit == "ensemble" for model in models.values()):
        contents.facts.append(_ENSEMBLE)
    contents.alerts += [
        f"The threshold of {name!r} was set by hand. If these rows guided that, the "
        "figures are too good, since no optimism is taken off."
        for name, model in models.items()
        if is_set_by_hand(model)
    ]
    for model, record in zip(models.values(), records, strict=True):
        for doubt in record.doubts(fitted_of(model).policy.table):
            warn(doubt)
            contents.alerts.append(doubt)
    if len(models) > 1:
        contents.facts += [f"{name}: {model.rule_}." for name, model in models.items()]
        return Report(contents)
    rows = predictions.decisions
    return Report(_with_rule(contents, first, rows, held.scores, design.is_sampled))


def _validated(
    models: Mapping[Any, Any],
    records: list[HeldOut],
    request: Request,
    prevalence: float | None,
) -> Predictions:
    """Decide the held-out rows by each classifier's own rule, and find its optimism."""
    fits, held = [fitted_of(model) for model in models.values()], records[0]
    table = shared_costs(list(models), fits, records, request.prevalence)
    actions = {}
    corrections: dict[Any, Correction | None] = dict.fromkeys(models)
    for (name, model), fit, own in zip(models.items(), fits, records, strict=True):
        actions[name] = fit.kind.decide(own.scores, table)
        if fit.policy.method != "bayes" and not is_set_by_hand(model):
            evidence = vars(model)["_evidence_"]
            found = optimism_of(fit.policy, evidence, own, actions[name])
            corrections[name] = Correction(*found)
    classes, positive = fits[0].policy.classes, fits[0].policy.positive
    rows = Decisions(
        classes, positive, table, held.codes, actions, held.weights, prevalence
    )
    rows = rows._replace(constants=_constants(models))
    rows = _with_baseline(rows, request.baseline, held.n_rows, held.rows)
    # Rows that one fixed model or a bare column has scored are a plain test set.
    is_fixed = held.fold[-1] == 0 or all(
        isinstance(model.estimator_, ScoreColumn) for model in models.values()
    )
    return Predictions(
        list(rows.actions),
        held.codes,
        positive,
        rows,
        corrections,
        scores=[own.scores for own in records],
        are_probabilities=all(fit.response_method == "predict_proba" for fit in fits),
        folds=[] if is_fixed else with_larger_folds(records),
    )


def _constants(models: Mapping[Any, Any]) -> list[Any]:
    """Name the classifiers that flag nobody or everybody, whatever the score."""
    return [name for name, model in models.items() if math.isinf(model.threshold_ or 0)]


def _refuse_without_decisions(request: Request) -> None:
    if request.baseline is not None or request.method != "auto":
        option = "method" if request.baseline is None else "baseline"
        raise refuse_together(option, "an aggregator", "that makes no decisions")


def _build(
    title: str, design: Design, predictions: Predictions, request: Request
) -> Contents:
    """Add the metrics asked for. Of the default ones, a rule prints the AUC."""
    decides = predictions.decisions is not None
    default = ["auc"] if decides and predictions.positive is None else DEFAULT_METRICS
    procedures = request.procedures(default, design.prevalence, len(predictions.codes))
    is_read = any(own.metric.own_prevalence for own in procedures.values())
    if design.prevalence is not None and not (decides or is_read):
        raise refuse_together(
            "prevalence", f"metric={request.metric!r}", "it does not depend on it"
        )
    contents = build(title, design, predictions, procedures, request.method)
    if decides and request.metric is None and not request.options:
        contents.shown = [m for m in contents.shown if m not in DEFAULT_METRICS[1:]]
    return contents


def _column_of(source: Any, X: Any, name: str) -> Any:
    if isinstance(source, str) or callable(source):
        return read_source(source, X, name)
    return source


def _with_baseline(
    rows: Decisions, baseline: Any, n_rows: int, places: Rows
) -> Decisions:
    if baseline is None:
        return rows
    if callable(baseline):
        raise ValueError(
            "baseline is a function, but there is no X here. Pass its decisions."
        )
    if "baseline" in rows.actions:
        raise refuse_together("baseline", "a model of that name", "rename the model")
    column = decision_column(baseline, "baseline", n_rows, may_repeat=True)
    codes = encode_labels(column, rows.table.actions, "baseline")[places]
    constants = (
        [*rows.constants, "baseline"] if is_one_label(baseline) else rows.constants
    )
    return rows._replace(
        actions=rows.actions | {"baseline": codes}, constants=constants
    )


def _with_rule(
    contents: Contents, model: Any, rows: Decisions, scores: Array, is_sampled: bool
) -> Contents:
    """Add one classifier's rule, its threshold and its curve."""
    policy, (name, sign) = fitted_of(model).policy, score_units(model.estimator_)
    contents.facts.insert(0, f"Rule: {model.rule_}.")
    objective = policy.objective
    if isinstance(objective, str) and objective not in (*contents.shown, "cost"):
        contents.shown.insert(0, objective)
    if rows.positive is not None and np.ptp(rows.codes):
        tally = count_scores(rows.codes == rows.positive, scores, rows.weights)
        classes = policy.classes
        contents.curves[name] = curve_from_tally(tally, classes, classes[rows.positive])
        contents.curve_options = {
            "threshold": model.threshold_ and sign * model.threshold_,
            "greater_is_positive": sign > 0,
        }
    if model.threshold_ is None:
        return contents
    with taking_notes() as notes:
        value, low, high, std_error = _threshold_of(model, is_sampled, contents.level)
    low, high = (low, high) if sign > 0 else (-high, -low)
    interval = np.array([sign * value, low, high, std_error])
    section = Threshold(interval, sorted(notes), contents.level)
    shown = [*contents.shown, "threshold"]
    return replace(contents, sections=[*contents.sections, section], shown=shown)


def _threshold_of(model: Any, is_sampled: bool, level: float) -> Interval:
    threshold, evidence = model.threshold_, vars(model)["_evidence_"]
    if is_set_by_hand(model):
        note(LIMITS, "It was set by hand, and is not estimated.")
        return Interval(threshold, threshold, threshold, 0.0)
    if evidence is None:
        note(LIMITS, "It has no limits, since the model kept no held-out scores.")
        return Interval(threshold, math.nan, math.nan, math.nan)
    held = held_out_of(model)
    if held is not None and (is_sampled or evidence.has_groups):
        units = held_out_units(held, is_sampled)
        sizes = units.size(~held.is_positive), units.size(held.is_positive)
        evidence = evidence._replace(sizes=sizes)
    return threshold_interval(fitted_of(model).policy, evidence, threshold, level)
