"""What a report says in words of its rule, its rows, its costs and its models."""

from collections.abc import Iterator

import numpy as np

from skroc._costs.predictions import Predictions
from skroc._costs.pricing import deployment_weights
from skroc._cv.held_out import HeldOut
from skroc._render.tables import number
from skroc._report.baselines import is_model
from skroc._report.inputs import ReportInput
from skroc._results.results import Fact
from skroc._rules.abstention import describe_floors
from skroc._rules.snapshot import ClassifierSnapshot
from skroc._stats.design import Design
from skroc._validation.arrays import Array, kish_size
from skroc._validation.labels import Labels, has_implied_positive
from skroc._validation.messages import counted, join_words

_MOST_LISTED_SEGMENTS = 12
_MOST_LISTED_COSTS = 16
_OUTCOMES = {
    "fp_cost": "a false positive",
    "fn_cost": "a false negative",
    "tp_cost": "a true positive",
    "tn_cost": "a true negative",
}


def list_facts(inputs: ReportInput) -> list[Fact]:
    """Return the sentences above the table."""
    about_rows = [
        _describe_rows(inputs),
        *describe_directions(inputs),
        *_describe_grades(inputs),
        *_describe_assumptions(inputs),
        *describe_costs(inputs.predictions),
        *_describe_constant_baselines(inputs),
    ]
    facts = [Fact(text, "rule") for text in _describe_rule(inputs.classifier)]
    facts += map(Fact, about_rows)
    facts += _describe_segments(inputs.design)
    facts += map(Fact, _describe_classifiers(inputs))
    return facts


def _describe_rule(classifier: ClassifierSnapshot | None) -> Iterator[str]:
    if classifier is None:
        return
    yield f"Rule: {classifier.definition.sentence()}."
    if classifier.policy.abstains and classifier.policy.constraints.limits:
        is_sure = classifier.policy.constraints.confidence_level is not None
        caveat = "" if is_sure else ", with no guarantee"
        yield f"Limits: {describe_floors(classifier.policy)}{caveat}."


def _describe_rows(inputs: ReportInput) -> str:
    """Count the observed rows. What sampling weights make of them is said apart."""
    design = inputs.design
    labels = inputs.predictions.labels
    text = counted(round(design.counts.sum()))
    if design.groups is not None:
        text += f" in {counted(design.units.n_units(), 'independent group')}"
    text += f"; {_describe_outcomes(inputs)}"
    if design.is_sampled:
        total_weight = design.counts @ design.weights
        relative = design.weights / design.weights.max()
        n_effective = kish_size(design.counts @ relative, design.counts @ relative**2)
        text += (
            " All figures and counts use their sampling weights, which total "
            f"{total_weight:,.6g}, with an effective sample size of {n_effective:,.0f}."
        )
    if design.prevalence is not None:
        text += f" Reweighted to a prevalence of {design.prevalence:g}."
    if labels.positive is not None and not inputs.predictions.has_decisions:
        is_implied = has_implied_positive(labels.classes) and labels.positive == 1
        if not is_implied:
            text += f" The positive class is {labels.classes[labels.positive]!r}."
    if inputs.rows != "held out":
        return text

    models = inputs.models.values()
    held_out = next(iter(models)).held_out
    assert held_out is not None
    if all(model.setup.is_out_of_bag for model in models):
        return f"Out of bag: {text}"
    return f"{_describe_folds(held_out)}: {text}"


def _describe_outcomes(inputs: ReportInput) -> str:
    """Count the rows that have an outcome, or the positives, or the classes."""
    predictions = inputs.predictions
    counts = inputs.design.counts
    labels = predictions.labels
    if inputs.is_expected:
        has_outcome = labels.codes >= 0
        n_known = f"{counts @ has_outcome:,.0f}" if has_outcome.any() else "none"
        text = f"{n_known} with an outcome."
        if labels.positive is not None and labels.is_positive_known:
            text += f" The positive class is {labels.classes[labels.positive]!r}."
        return text

    if labels.positive is None and predictions.has_decisions:
        return f"{len(labels.classes)} classes."
    if labels.positive is None:
        procedure = next(iter(inputs.procedures.values()))
        return (
            f"{len(np.unique(labels.codes))} classes, {procedure.multi_class} with a "
            f"{procedure.average} average."
        )
    n_positive = f"{counts @ labels.is_positive:,.0f}"
    if not predictions.has_decisions:
        return f"{n_positive} of them positive."
    which = "the positive class," if labels.is_positive_known else "the class"
    return f"{n_positive} of {which} {labels.classes[labels.positive]!r}."


def _describe_folds(held_out: HeldOut) -> str:
    n_folds = int(held_out.fold[-1]) + 1
    n_repeats = int(np.bincount(held_out.rows).max())
    if n_folds == 1:
        return "Held out after the training rows" if held_out.is_ordered else "Held out"
    if held_out.is_ordered:
        return f"Held out in {n_folds} ordered splits, each tested after the last"
    if n_repeats > 1:
        return f"Held out in {n_folds} folds, which test a row up to {n_repeats} times"
    return f"Held out in {n_folds} folds"


def describe_directions(inputs: ReportInput) -> Iterator[str]:
    """Name the scores whose low values were taken as positive."""
    if not inputs.low_is_positive:
        return
    if len(inputs.low_is_positive) == len(inputs.predictions.models):
        yield "Low scores count as positive."
    else:
        names = join_words(map(str, inputs.low_is_positive), _MOST_LISTED_SEGMENTS)
        yield f"Low values of {names} count as positive."


def _describe_grades(inputs: ReportInput) -> Iterator[str]:
    grades = {} if inputs.risk_cuts is None else inputs.risk_cuts.grades
    if grades:
        tops = (f"{name} up to {top:g}" for name, top in grades.items())
        yield f"Grades of risk: {join_words(tops)}."


def _describe_constant_baselines(inputs: ReportInput) -> Iterator[str]:
    predictions = inputs.predictions
    for name, baseline in inputs.baselines.items():
        index = predictions.models.index(name)
        if predictions.is_constant[index] and not is_model(baseline):
            label = predictions.costs.actions[predictions.actions[index][0]]
            subject = "The baseline" if name == "baseline" else f"The baseline {name!r}"
            yield f"{subject} gives every row {label!r}."


def _describe_assumptions(inputs: ReportInput) -> Iterator[str]:
    """Say what expected estimates rest on."""
    if not inputs.is_expected:
        return
    yield (
        "Expected figures are not observed. They count each row without an outcome by "
        "its calibrated risk, and assume that the risk at each score is still what it "
        "was on the held-out rows, in every segment and at every amount."
    )
    if inputs.predictions.labels.codes.max() >= 0:
        yield (
            "Only the known outcomes test that. Rows that never get one, such as "
            "declined loans, cannot be checked, and outcomes that arrive early may not "
            "be typical."
        )
    if inputs.reference is None:
        yield (
            "The model has no held-out rows, so the expected figures have no "
            "intervals, and no shift can be seen. For those, fit it again, with a "
            "method other than 'bayes'."
        )


def describe_costs(predictions: Predictions) -> Iterator[str]:
    """State the costs, unless they only count errors."""
    table = predictions.costs
    labels = predictions.labels
    if not (predictions.has_decisions and predictions.is_priced):
        return
    if table.is_zero_one:
        return
    if table.fixed.size > _MOST_LISTED_COSTS:
        yield f"The {table.fixed.size:,} costs of the matrix are not listed."
        return

    if labels.positive is not None and table.actions == labels.classes:
        clauses = []
        for name, cost in table.outcome_costs(labels.positive)._asdict().items():
            is_of_positives = name in ("fn_cost", "tp_cost")
            payer = labels.positive if is_of_positives else 1 - labels.positive
            if np.any(cost):
                clauses.append(
                    f"{_OUTCOMES[name]} costs {_amount(cost, labels, payer)}"
                )
        if clauses:
            yield f"{join_words(clauses).capitalize()}."
        return

    for code, label in enumerate(labels.classes):
        clauses = [
            f"{name!r} costs {_amount(table.cell((code, action)), labels, code)}"
            for action, name in enumerate(table.actions)
        ]
        yield f"If the truth is {label!r}, {join_words(clauses)}."


def _amount(cost: float | Array, labels: Labels, payer: int) -> str:
    """Write a cost. One that varies has its mean in the class that would pay it."""
    if not np.ndim(cost):
        return f"{cost:,.10g}"
    weights = deployment_weights(labels, None)
    is_payer = labels.codes == payer
    if is_payer.any() and labels.codes.min() >= 0:
        weights = weights * is_payer
    mean = float(np.average(cost, weights=weights))
    return f"an amount that varies ({number(mean)} on average)"


def _describe_segments(design: Design) -> Iterator[Fact]:
    """List the segments with their rows, if they are few."""
    if design.segments is None:
        return
    if len(design.names) <= _MOST_LISTED_SEGMENTS:
        sizes = zip(design.names, design.segments.totals(design.counts), strict=True)
        named = ", ".join(f"{name} ({size:,.0f})" for name, size in sizes)
        yield Fact(f"Segments: {named}.", "segments")
    if design.segments.are_groups:
        yield Fact(
            "Each segment lies within one group, so its intervals are for that group "
            "alone, and take its rows as independent."
        )


def _describe_classifiers(inputs: ReportInput) -> Iterator[str]:
    """Say whose costs count, and what the held-out rows can show of each rule."""
    if not (inputs.models and inputs.predictions.has_decisions):
        return
    baselines = inputs.baselines.values()
    may_have_own_costs = len(baselines) > 1 or any(map(is_model, baselines))
    if inputs.predictions.is_priced and may_have_own_costs:
        first = next(iter(inputs.models))
        yield f"All are priced at the costs of {first!r}, whatever their own."
    if inputs.rows != "held out":
        return

    classifiers = inputs.classifiers
    if any(model.is_ensemble for model in classifiers.values()):
        yield (
            "These figures are those of single fold models, so they tend to understate "
            "an ensemble."
        )
    if any(model.setup.is_out_of_bag for model in classifiers.values()):
        yield (
            "Out-of-bag scores come from only some of the model's members, and are "
            "noisier than its own. The intervals do not allow for that, and so hold "
            "less often than they say. To publish figures, use folds or a test set."
        )
    for name, model in classifiers.items():
        if model.policy.threshold is not None:
            yield (
                f"The threshold of {name!r} was given, so it has no optimism "
                "correction. That is right only if these rows did not guide it."
            )
    if len(classifiers) > 1:
        for name, model in classifiers.items():
            yield f"{name}: {model.definition.sentence()}."
