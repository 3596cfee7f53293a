"""Fitted models' reports on their held-out rows, and what those on new rows share."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._curve._roc import curve_from_tally
from .._curve._tally import count_scores
from .._folds._estimator import held_out_of
from .._folds._held_out import HeldOut
from .._folds._response import score_units
from .._folds._score_column import ScoreColumn
from .._inference._across_folds import held_out_units
from .._inference._design import Design
from .._inference._notes import LIMITS, note, taking_notes
from .._inference._results import Interval
from .._inputs._abstention import refuse_unpriced_abstention
from .._inputs._arrays import Array
from .._inputs._decisions import Decisions
from .._inputs._labels import encode_labels, label_array
from .._inputs._options import refuse_together
from .._inputs._positive import is_implied, needs_pos_label
from .._reports._building import build
from .._reports._contents import Contents
from .._reports._miscalibration import miscalibration
from .._reports._predictions import Correction, Predictions
from .._reports._report import Report
from .._reports._threshold import Threshold
from .._rules._abstaining import describe_floors
from .._rules._cross_fitting import optimism_of
from .._rules._dependence import widening_of_rates
from .._rules._thresholds import threshold_interval
from ._baselines import describe_pricing, is_model, named_baselines, with_baseline
from ._fitted import Decider, fitted_of
from ._records import (
    add_fit,
    describe_folds,
    held_out_design,
    paired_records,
    shared_costs,
    with_larger_folds,
)
from ._request import DEFAULT_METRICS, Request
from ._sketches import sketch_of
from ._wording import rule_in_words

# A rule calibrates the scores itself, so only an error of this factor is news.
_BADLY_CALIBRATED = 1.2
_ENSEMBLE = (
    "These figures are those of single fold models, so they tend to understate an "
    "ensemble."
)


def report_on_held_out(
    models: Mapping[Any, Any], title: str, request: Request
) -> Report:
    """Describe classifiers or aggregators that share their folds."""
    records, first = paired_records(models), next(iter(models.values()))
    held = records[0]
    policies = [fitted_of(m).policy for m in models.values() if hasattr(m, "rule_")]
    are_classifiers = len(policies) == len(models)
    for policy in policies:
        if policy.has_sides or not are_classifiers:
            policy.require_positive("A report")
    own = fitted_of(first).policy.prevalence if are_classifiers else None
    prevalence = request.restatement(held.positive, own)
    if prevalence is not None and are_classifiers:
        policies[0].require_positive("prevalence")
    design = held_out_design(models, held, request, prevalence)
    if are_classifiers:
        predictions = _validated(models, records, request, prevalence)
    else:
        _refuse_without_decisions(request)
        predictions = Predictions(
            list(models), held.codes, held.positive, folds=records
        )

    contents = build_with_metrics(title, design, predictions, request)
    contents.facts[0] = f"{describe_folds(held)}: {contents.facts[0]}"
    for name, model in models.items():
        add_fit(contents, name, model, held)
    if design.shares is not None:
        contents.setting.append("A row that was tested k times counts 1/k each time.")
    if predictions.decisions is None:
        if held.positive is not None and not is_implied(held.classes):
            label = held.classes[held.positive]
            contents.facts[0] += f" The positive class is {label!r}."
        return Report(contents)
    baselines = named_baselines(request.baseline, models)
    if predictions.decisions.is_priced:
        contents.facts += describe_pricing(baselines, next(iter(models)))
    if any(model.refit == "ensemble" for model in models.values()):
        contents.facts.append(_ENSEMBLE)
    contents.facts += [
        f"The threshold of {name!r} was given, so no optimism is taken off. That is "
        "right only if these rows did not guide it."
        for name, policy in zip(models, policies, strict=True)
        if policy.threshold is not None
    ]
    if len(models) > 1:
        contents.facts += [f"{name}: {model.rule_}." for name, model in models.items()]
        return Report(contents)
    rows = predictions.decisions
    return Report(with_rule(contents, first, rows, held.scores, design.is_sampled))


def _validated(
    models: Mapping[Any, Any],
    records: list[HeldOut],
    request: Request,
    prevalence: float | None,
) -> Predictions:
    """Decide the held-out rows by each classifier's own rule, and find its optimism."""
    fits, held = [fitted_of(model) for model in models.values()], records[0]
    table = shared_costs(list(models), fits, records, request.prevalence)
    rows = fits[0].labelled(table, held.codes, held.weights, prevalence)
    corrections = {}
    for name, rule in (
        dict(models) | named_baselines(request.baseline, models)
    ).items():
        if name not in models and not is_model(rule):
            rows = with_baseline(rows, name, rule, held.n_rows, held.rows)
            continue
        if not hasattr(rule, "rule_"):
            raise ValueError(
                f"The baseline {name!r} is a model, but there is no X here for it to "
                "decide on. Pass X and y, or a fitted classifier with the same splits."
            )
        refuse_unpriced_abstention(rule, table.actions)
        first = next(iter(models))
        own = paired_records({first: models[first], name: rule})[-1]
        actions, corrections[name] = _on_held_out(rule, own, name, table.actions)
        rows = rows._replace(
            actions=rows.actions | {name: actions},
            constants=[*rows.constants, *constant_models({name: rule})],
        )
    # Rows that one fixed model or a bare column has scored are a plain test set.
    is_fixed = held.fold[-1] == 0 or all(
        isinstance(model.estimator_, ScoreColumn) for model in models.values()
    )
    return Predictions(
        list(rows.actions),
        held.codes,
        rows.positive,
        rows,
        corrections,
        scores=[own.scores for own in records],
        are_probabilities=all(fit.response_method == "predict_proba" for fit in fits),
        folds=[] if is_fixed else with_larger_folds(records),
    )


def _on_held_out(
    model: Decider, held: HeldOut, name: Any, actions: list[Any]
) -> tuple[Array, Correction | None]:
    """Return a classifier's places among `actions`, and what takes off its optimism."""
    policy, kind, *_ = fitted_of(model)
    decided = kind.decide(held.scores, held.priced(policy.table, "A report"))
    labels = label_array(policy.table.actions)
    places = encode_labels(labels, actions, f"The rule of {name!r}")
    if policy.method == "bayes" or policy.threshold is not None:
        return places[decided], None
    rows, moved, shares = optimism_of(policy, vars(model)["_evidence_"], held, decided)
    return places[decided], Correction(rows, places[moved], shares)


def constant_models(models: Mapping[Any, Any]) -> list[Any]:
    """Name the classifiers that flag nobody or everybody, whatever the score."""
    thresholds = {name: fitted_of(model).threshold for name, model in models.items()}
    return [name for name, cut in thresholds.items() if math.isinf(cut or 0)]


def _refuse_without_decisions(request: Request) -> None:
    if request.baseline is not None or request.method != "auto":
        option = "method" if request.baseline is None else "baseline"
        raise refuse_together(option, "an aggregator", "that makes no decisions")


def build_with_metrics(
    title: str, design: Design, predictions: Predictions, request: Request
) -> Contents:
    """Add the metrics asked for. Of the default ones, a rule prints the AUC."""
    decides = predictions.decisions is not None
    is_open = predictions.lacks_positive_class
    has_sides = not (is_open or (decides and predictions.positive is None))
    default = DEFAULT_METRICS if has_sides else ["auc"]
    procedures = request.procedures(default, design.prevalence, len(predictions.codes))
    for name, procedure in procedures.items():
        if is_open and not procedure.metric.is_full_auc:
            assert predictions.decisions is not None
            classes = predictions.decisions.classes
            raise ValueError(needs_pos_label(f"metric={name!r}", classes))
    is_read = any(own.metric.own_prevalence for own in procedures.values())
    if design.prevalence is not None and not (decides or is_read):
        raise refuse_together(
            "prevalence", f"metric={request.metric!r}", "it does not depend on it"
        )
    contents = build(title, design, predictions, procedures, request.method)
    if decides and request.metric is None and not request.options:
        contents.shown = [m for m in contents.shown if m not in DEFAULT_METRICS[1:]]
    return contents


def with_rule(
    contents: Contents, model: Decider, rows: Decisions, scores: Array, is_sampled: bool
) -> Contents:
    """Add one classifier's rule, its threshold and its curve."""
    fitted = fitted_of(model)
    policy, (name, sign) = fitted.policy, score_units(model.estimator_)
    contents.facts.insert(0, f"Rule: {model.rule_}.")
    contents.rule = rule_in_words(model)
    contents.picture = sketch_of(model, rows, scores)
    if policy.abstains and policy.constraints.limits:
        contents.facts.insert(1, f"Floors: {describe_floors(policy)}.")
    if policy.abstains:
        contents.alerts += [
            f"The limit {note}, so that side decides no row." for note in fitted.notes
        ]
    if fitted.no_guarantee:
        caveat = (
            f"The stated confidence is no guarantee here, since {fitted.no_guarantee}: "
            "the limits may fail more often."
        )
        contents.alerts.append(caveat)
        contents.setting.append(caveat)
    objective, threshold = policy.objective, fitted.threshold
    if isinstance(objective, str) and objective not in (*contents.shown, "cost"):
        contents.shown.insert(0, objective)
    if "brier" in contents.owners and policy.prevalence is None:
        _add_miscalibration(contents, policy.method)
    if rows.positive is not None and rows.codes.min() == 0 < rows.codes.max():
        tally = count_scores(rows.codes == rows.positive, scores, rows.weights)
        classes = policy.classes
        contents.curves[name] = curve_from_tally(tally, classes, classes[rows.positive])
        contents.curve_options = {
            "threshold": threshold and sign * threshold,
            "greater_is_positive": sign > 0,
        }
    if threshold is None:
        return contents
    with taking_notes() as notes:
        value, low, high, std_error = _threshold_of(model, is_sampled, contents.level)
    low, high = (low, high) if sign > 0 else (-high, -low)
    interval = np.array([sign * value, low, high, std_error])
    section = Threshold(interval, sorted(notes), contents.level)
    shown = [*contents.shown, "threshold"]
    return replace(contents, sections=[*contents.sections, section], shown=shown)


def _add_miscalibration(contents: Contents, method: str) -> None:
    """Print the calibration of a model's own probabilities, if it is bad."""
    if found := miscalibration(contents, has_segments=False, beyond=_BADLY_CALIBRATED):
        effect = "The rule does not rest on them; for risks, use predict_risk."
        if method == "bayes":
            effect = "The rule rests on them: use method='auto', which calibrates."
        opening = "The model's own probabilities are poorly calibrated."
        contents.alerts.append(" ".join([opening, *found, effect]))
        contents.shown += ["observed_over_expected", "calibration_slope"]


def _threshold_of(model: Decider, is_sampled: bool, level: float) -> Interval:
    fitted, evidence = fitted_of(model), vars(model)["_evidence_"]
    threshold = fitted.threshold
    assert threshold is not None
    if fitted.policy.threshold is not None:
        note(LIMITS, "It was given, and is not estimated.")
        return Interval(threshold, threshold, threshold, 0.0)
    if evidence is None:
        note(LIMITS, "It has no limits, since the model kept no held-out scores.")
        return Interval(threshold, math.nan, math.nan, math.nan)
    held = held_out_of(model)
    is_dependent = held is not None and (evidence.has_groups or held.is_ordered)
    if held is not None and (is_sampled or is_dependent):
        rows = held_out_units(held._replace(groups=None), is_sampled)
        sizes = rows.size(~held.is_positive), rows.size(held.is_positive)
        if is_dependent:
            widening = widening_of_rates(held, is_sampled, threshold)
            # Fewer than one row of a class could not be drawn.
            sizes = tuple(np.maximum(sizes / widening.rows_per_trial(level), 1))
        evidence = evidence._replace(sizes=sizes)
    return threshold_interval(fitted.policy, evidence, threshold, level)
