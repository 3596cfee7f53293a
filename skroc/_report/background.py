"""How a report's paragraph on methods opens: the rows, the models and their rules.

It is for a journal, so it has no symbol of Python's and no option's name.
"""

from collections.abc import Hashable, Iterator

import numpy as np

from skroc._cv.response import score_units
from skroc._report.alerts import about_void_guarantee
from skroc._report.facts import describe_costs, describe_directions
from skroc._report.inputs import ReportInput
from skroc._results.table import title_in_sentence
from skroc._roc.confusion_measures import MEASURES
from skroc._roc.constraints import BOUNDED_RATES
from skroc._rules.abstention import note_guarantee_of_zones
from skroc._rules.policy import Policy
from skroc._rules.snapshot import ClassifierSnapshot, ModelSnapshot
from skroc._rules.threshold import note_order_statistic
from skroc._stats.design_effect import N_BLOCKS
from skroc._stats.method_notes import ESTIMATE, VARIANCE, note, taking_notes
from skroc._validation.messages import counted, join_words
from skroc._version import __version__

_ELKAN = (
    "Elkan (2001). The foundations of cost-sensitive learning. Proceedings of IJCAI "
    "17, 973-978."
)
_CHOICES = {
    "empirical": "as the exact optimum",
    "smoothed": "with calibration and bootstrap smoothing",
    "calibrated": "under calibrated risks",
}
_KINDS_OF_ROWS = {"new": "new row", "training": "training row"}
_MAX_CAPS = 3


def describe_background(inputs: ReportInput) -> tuple[list[str], list[str]]:
    """Return the sentences, and the sources that they cite."""
    sentences = [_describe_rows(inputs), *describe_directions(inputs)]
    references: list[str] = []
    for name, model in inputs.models.items():
        sentences.append(_describe_fit(name, model))
        if not isinstance(model, ClassifierSnapshot):
            continue
        with taking_notes() as notes:
            _note_rule(model)
        for step in sorted(notes):
            sentences.append(step.text)
            references += step.references
        if model.rule.no_guarantee:
            sentences.append(about_void_guarantee("model", model))

    sentences += _describe_costs(inputs)
    sentences += _describe_assumptions(inputs)
    return sentences, references


def _describe_costs(inputs: ReportInput) -> Iterator[str]:
    predictions = inputs.predictions
    if not (predictions.has_decisions and predictions.is_priced):
        return
    labels = predictions.labels
    if labels.positive is not None and predictions.costs.actions == labels.classes:
        yield from describe_costs(predictions)
    elif not predictions.costs.is_zero_one:
        yield "Each class and action had its own cost."


def _describe_assumptions(inputs: ReportInput) -> Iterator[str]:
    if inputs.design.is_ordered:
        yield f"The rows were cut into {N_BLOCKS} consecutive blocks, as groups."
    if not inputs.is_expected:
        return
    yield "Expected figures assume that the risk at each score has not changed."
    if inputs.predictions.labels.codes.max() >= 0:
        yield "Rows with no outcome, such as declined loans, cannot be checked."


def _describe_rows(inputs: ReportInput) -> str:
    design = inputs.design
    labels = inputs.predictions.labels
    rows = counted(round(design.counts.sum()), _KINDS_OF_ROWS.get(inputs.rows, "row"))
    if inputs.is_expected:
        rows += f", {design.counts @ (labels.codes >= 0):,.0f} with an outcome"
    elif labels.positive is None or not labels.is_positive_known:
        rows += f", of {len(labels.classes)} classes"
    else:
        rows += f", {design.counts @ labels.is_positive:,.0f} of them positive"
    if design.groups is not None:
        rows += f", in {counted(design.units.n_units(), 'group')}"
    if design.is_sampled:
        rows += ", with sampling weights"
    if design.prevalence is not None:
        rows += f", reweighted to a prevalence of {design.prevalence:g}"
    return f"We used skroc {__version__} on {rows}."


def _describe_fit(name: Hashable, model: ModelSnapshot) -> str:
    """Name the wrapped model and the folds, as they were at `fit`."""
    setup = model.setup
    subject = "The scores" if name == "model" else f"The scores of {name}"
    if setup.model is None:
        return f"{subject} and their folds were given."
    source = f"came from {setup.model}"
    if isinstance(model, ClassifierSnapshot):
        column, sign = score_units(model.estimator)
        if column is not None:
            source = f"were the values of {column}"
            source += ", of which low ones are positive" if sign < 0 else ""
        elif model.is_ensemble:
            source += ", averaged over the folds' models"
        elif setup.is_frozen:
            source += ", which was fitted beforehand"
    held_out = model.held_out
    if setup.is_out_of_bag:
        return f"{subject} {source}, and were out of bag."
    if held_out is None or setup.is_frozen:
        return f"{subject} {source}."

    details = [setup.splitter or "as given"]
    if setup.shuffle_seed is not None:
        details.append(f"seed {setup.shuffle_seed}")
    n_folds = int(held_out.fold[-1]) + 1
    folds = counted(n_folds, "ordered split" if held_out.is_ordered else "fold")
    text = f"{subject} {source}, held out in {folds} ({', '.join(details)})"
    if np.bincount(held_out.rows).max() > 1:
        text += ", with each row counted once in all"
    return f"{text}."


def _note_rule(model: ClassifierSnapshot) -> None:
    """Say how the rule was chosen, and what any guarantee rests on."""
    policy = model.policy
    limits = join_words(_describe_limits(policy) or [""], _MAX_CAPS)
    within = f", with {limits}{policy.constraints.confidence_phrase}" if limits else ""
    if policy.threshold is not None:
        note(ESTIMATE, "The threshold was fixed beforehand.")
    elif policy.abstains:
        note(ESTIMATE, f"The rule decides as many rows as it can{within}.")
    elif policy.has_threshold and policy.is_tuned:
        note(
            ESTIMATE,
            f"The threshold was chosen for {_describe_objective(policy)}, "
            f"{_CHOICES[policy.method]} (seed {model.setup.seed}){within}.",
        )
    elif policy.is_balanced:
        note(ESTIMATE, f"The rule aims at the best balanced accuracy{within}.")
    else:
        risks = "calibrated risks" if policy.is_tuned else "the model's own risks"
        note(
            ESTIMATE,
            f"The rule takes the least expected cost under {risks} (Elkan, 2001)"
            f"{within}.",
            _ELKAN,
        )

    if model.evidence is not None and model.evidence.recent is not None and limits:
        rows = counted(model.evidence.recent.n_rows, "later row")
        note(VARIANCE, f"Any cap was set on {rows}.")

    if policy.constraints.confidence_level is None:
        return
    if policy.abstains:
        note_guarantee_of_zones(policy)
    elif policy.caps or set(policy.constraints.limits) - {"min_precision"}:
        note_order_statistic()


def _describe_objective(policy: Policy) -> str:
    if not isinstance(policy.objective, str):
        return "an objective of our own"
    if policy.objective == "cost":
        return "the least cost"
    return f"the best {title_in_sentence(MEASURES[policy.objective].title)}"


def _describe_limits(policy: Policy) -> list[str]:
    def of_caps() -> Iterator[str]:
        for action, cap in policy.caps:
            is_flag = policy.is_flagging and action == policy.positive
            verb = "flagged" if is_flag else f"given {policy.table.actions[action]}"
            yield f"at most {100 * cap:g}% of rows {verb}"

    def of_rates() -> Iterator[str]:
        for option, value in policy.constraints.limits.items():
            rate, is_floor = BOUNDED_RATES[option]
            title = title_in_sentence(MEASURES[rate].title)
            yield f"{title} at {'least' if is_floor else 'most'} {value:g}"

    return list(of_caps() if policy.caps else of_rates())
