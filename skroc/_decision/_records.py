"""The held-out rows of fitted models, checked and described for a report."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from .._curve._tally import first_of_run
from .._folds._estimator import held_out_of, shared_weight_type
from .._folds._held_out import HeldOut
from .._folds._splits import make_splitter
from .._inference._design import Design
from .._inference._notes import taking_notes
from .._inputs._arrays import check_weight_type, weights_or_ones
from .._inputs._cost_table import CostTable
from .._inputs._messages import listed
from .._reports._contents import Contents
from .._rules._abstaining import note_method
from .._rules._cross_fitting import blocks_of
from ._fitted import Fitted, fitted_of
from ._request import Request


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
    names: list[Any], fits: list[Fitted], records: list[HeldOut], prevalence: Any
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
    models: Mapping[Any, Any], held: HeldOut, request: Request, prevalence: float | None
) -> Design:
    """Read the weights by the call's `weight_type`, or else by the models'."""
    if isinstance(request.by, str) or callable(request.by):
        raise ValueError(
            f"by={request.by!r} needs X, which a model does not keep. Pass the column "
            "itself, with a value for each row that the model was fitted on."
        )
    weight_type = shared_weight_type(models.values(), request.weight_type, held.weights)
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
