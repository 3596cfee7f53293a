"""The options that a classifier's report and `cv_report` have in common."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.frozen import FrozenEstimator

from skroc._costs.cost_table import CostTable, refuse_unpriced_abstention
from skroc._costs.pricing import Decisions
from skroc._cv.held_out import HeldOut, held_out_of
from skroc._cv.response import score_units
from skroc._cv.score_column import ScoreColumn
from skroc._cv.splits import make_splitter
from skroc._report.alerts import miscalibration
from skroc._report.baselines import (
    describe_pricing,
    is_model,
    named_baselines,
    with_baseline,
)
from skroc._report.build import build
from skroc._report.facts import rule_in_words
from skroc._report.plot_data import sketch_of
from skroc._report.predictions import Correction, Predictions
from skroc._report.report import Report
from skroc._results.results import Contents, ThresholdSection
from skroc._roc.curve import curve_from_tally
from skroc._roc.ranking_metrics import make_metrics
from skroc._roc.tally import count_scores, first_of_run
from skroc._rules.abstention import describe_floors, note_method
from skroc._rules.evidence import design_effect_of_rates
from skroc._rules.fitted import Decider, FittedRule, fitted_of
from skroc._rules.optimism import blocks_of, optimism_of
from skroc._rules.threshold import threshold_interval
from skroc._stats.bootstrap import Resampling
from skroc._stats.cross_validated import held_out_units
from skroc._stats.design import Design
from skroc._stats.method_notes import LIMITS, note, taking_notes
from skroc._stats.result_types import Interval
from skroc._stats.test_set import Procedure
from skroc._validation.arrays import (
    Array,
    check_weight_type,
    shared_weight_type,
    weights_or_ones,
)
from skroc._validation.labels import (
    encode_labels,
    is_implied,
    label_array,
    needs_pos_label,
)
from skroc._validation.messages import listed
from skroc._validation.options import (
    check_share,
    check_target_prevalence,
    refuse_together,
)

DEFAULT_METRICS = ("auc", "auk", "h_measure")
# Rows times draws that a report's bootstrap may cost. It makes 200 to 2,000 draws.
_RESAMPLED_ROWS = 4_000_000

# A rule calibrates the scores itself, so only an error of this factor is news.
_BADLY_CALIBRATED = 1.2
_ENSEMBLE = (
    "These figures are those of single fold models, so they tend to understate an "
    "ensemble."
)


class ReportOptions(NamedTuple):
    """As the user gave them. Some can be checked only against the rows."""

    baseline: Any
    metric: str | Sequence[str] | None
    options: dict[str, Any]  # of the metrics
    by: Any
    prevalence: float | str | None
    weight_type: str | None
    method: str
    confidence_level: float

    @property
    def level(self) -> float:
        """The checked confidence level."""
        return check_share("confidence_level", self.confidence_level)

    def restatement(self, positive: int | None, default: float | None) -> float | None:
        """Return the prevalence to restate the rows at, if any."""
        prevalence = check_target_prevalence(self.prevalence, default)
        if prevalence is not None and positive is None:
            raise refuse_together(
                "prevalence", "several classes", "no single one is positive"
            )
        return prevalence

    def procedures(
        self, default: Sequence[str], prevalence: float | None, n_rows: int
    ) -> dict[str, Procedure]:
        """Return seeded procedures, with as many draws as the rows can afford."""
        names = default if self.metric is None else self.metric
        n_draws = int(np.clip(_RESAMPLED_ROWS // n_rows, 200, 2000))
        plan, procedures = Resampling(n_draws, 0, None, False), {}
        for name, metric in make_metrics(names, self.options).items():
            own = metric.at_prevalence(prevalence)
            procedures[name] = Procedure(own, "auto", self.level, plan)
        return procedures


def paired_records(models: Mapping[Any, Any]) -> list[HeldOut]:
    """Return each model's held-out rows, which must be the same rows."""
    records = []
    for name, model in models.items():
        who = "The model" if len(models) == 1 else f"The model {name!r}"
        if (held := held_out_of(model)) is None:
            cause = "was stored by skroc 1.0.0, which did not keep"
            if not model.store_curve:
                cause = "has store_curve=False, and so did not keep"
            elif model.method_ == "bayes":
                cause = "has method='bayes', which does not make"
            raise ValueError(
                f"{who} {cause} held-out rows. Fit it again, or pass a test set to its "
                "report."
            )
        records.append(held)
        if difference := records[0].first_difference(held):
            raise ValueError(
                f"{who} was fitted with other {difference} than "
                f"{next(iter(models))!r}, so "
                "they cannot be paired. Fit all on the same rows and the same splits."
            )
    return records


def shared_costs(
    names: list[Any], fits: list[FittedRule], records: list[HeldOut], prevalence: Any
) -> CostTable:
    """Return the held-out rows' costs, which must be the same for every model."""
    tables = [
        held.priced(fit.policy.table, "A report")
        for fit, held in zip(fits, records, strict=True)
    ]
    for name, table, fit in zip(names[1:], tables[1:], fits[1:], strict=True):
        if table.actions != tables[0].actions:
            raise ValueError(
                f"The models {names[0]!r} and {name!r} have different actions, "
                f"{listed(tables[0].actions)} and {listed(table.actions)}, so their "
                "costs do not compare. Give both the same with retune."
            )
        is_same = np.array_equal(table.dense(), tables[0].dense())
        if not is_same or (
            prevalence is None and fit.policy.prevalence != fits[0].policy.prevalence
        ):
            raise ValueError(
                f"The models {names[0]!r} and {name!r} have different "
                f"{'prevalence' if is_same else 'costs'}, so their costs do not "
                "compare. "
                "Give both the same with retune."
            )
    return tables[0]


def held_out_design(
    models: Mapping[Any, Any],
    held: HeldOut,
    request: ReportOptions,
    prevalence: float | None,
) -> Design:
    """Read the weights by the call's `weight_type`, or else by the models'."""
    if isinstance(request.by, str) or callable(request.by):
        raise ValueError(
            f"by={request.by!r} needs X, which a model does not keep. Pass the column "
            "itself, with a value for each row that the model was fitted on."
        )
    weight_type = shared_weight_type(
        [model.weight_type for model in models.values()],
        request.weight_type,
        held.weights,
    )
    is_sampled = check_weight_type(weight_type, held.weights)
    weights = weights_or_ones(held.weights, len(held.rows))
    design = Design(
        held.rows, weights, is_sampled, held.groups, is_ordered=held.is_ordered
    )
    return design.for_report(held.n_rows, request.by, prevalence, request.level)


def with_larger_folds(records: list[HeldOut]) -> list[HeldOut]:
    """Merge many small folds as the rules do, since they bias all but the AUC."""
    repeats, blocks = blocks_of(held := records[0])
    n_blocks = blocks.max() + 1
    if np.bincount(repeats[first_of_run(held.fold)]).max() <= n_blocks:
        return records
    return [own._replace(fold=repeats * n_blocks + blocks) for own in records]


def describe_folds(held: HeldOut) -> str:
    """Say how the rows were held out."""
    n_folds, n_repeats = int(held.fold[-1]) + 1, int(np.bincount(held.rows).max())
    if n_folds == 1:
        return "Held out after the training rows" if held.is_ordered else "Held out"
    if held.is_ordered:
        return f"Held out in {n_folds} ordered splits, each tested after the last"
    if n_repeats > 1:
        return f"Held out in {n_folds} folds, which test a row up to {n_repeats} times"
    return f"Held out in {n_folds} folds"


def add_fit(contents: Contents, name: Any, model: Any, held: HeldOut | None) -> None:
    """Tell a report's methods where a model's scores and its rule come from."""
    contents.setting.append(_describe_fit(name, model, held))
    if hasattr(model, "rule_") and (policy := fitted_of(model).policy).abstains:
        with taking_notes() as notes:
            note_method(policy)
        contents.setting += [note.text for note in sorted(notes)]
        contents.references += [own for note in notes for own in note.references]


def _describe_fit(name: Any, model: Any, held: HeldOut | None) -> str:
    """Name the wrapped model, the splitter and the seed, as they would be typed."""
    if model.estimator is None:
        return f"The scores and folds of {name!r} were given."
    text = f"The scores of {name!r} are from {model.estimator!r}"
    evidence = vars(model).get("_evidence_")
    seed = vars(model).get("_seed_", 0) if evidence is None else evidence.seed
    if held is not None and not isinstance(model.estimator, FrozenEstimator):
        splitter = make_splitter(model.cv, grouped=held.groups is not None, seed=seed)
        is_named = hasattr(splitter, "split")
        text += (
            f", split by {splitter!r}" if is_named else ", on splits that were given"
        )
    if evidence is not None and fitted_of(model).policy.threshold is not None:
        text += ", and its threshold was given"
    elif evidence is not None:
        method = (
            f"by method={model.method_!r}" if hasattr(model, "method_") else "chosen"
        )
        text += f", and its rule is {method} with the seed {seed}"
    return " ".join(f"{text}.".split())


def report_on_held_out(
    models: Mapping[Any, Any], title: str, request: ReportOptions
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
    request: ReportOptions,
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


def _refuse_without_decisions(request: ReportOptions) -> None:
    if request.baseline is not None or request.method != "auto":
        option = "method" if request.baseline is None else "baseline"
        raise refuse_together(option, "an aggregator", "that makes no decisions")


def build_with_metrics(
    title: str, design: Design, predictions: Predictions, request: ReportOptions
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
    section = ThresholdSection(interval, sorted(notes), contents.level)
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
            design_effect = design_effect_of_rates(held, is_sampled, threshold)
            # Fewer than one row of a class could not be drawn.
            sizes = tuple(np.maximum(sizes / design_effect.rows_per_trial(level), 1))
        evidence = evidence._replace(sizes=sizes)
    return threshold_interval(fitted.policy, evidence, threshold, level)
