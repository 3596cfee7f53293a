"""The held-out rows of fitted models, checked and described for a report."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._folds._estimator import held_out_of
from .._folds._held_out import HeldOut
from .._inference._units import Units
from .._inputs._arrays import Array, check_weight_type
from .._inputs._cost_table import CostTable
from .._inputs._decisions import Decisions, restated_weights
from .._inputs._messages import counted
from .._inputs._options import check_restatement, refuse_together
from .._reports._building import Design, check_segments
from .._rules._policy import Policy
from ._fitted import Fitted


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
        is_same = table.actions == tables[0].actions and np.array_equal(
            table.dense(), tables[0].dense()
        )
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


def held_out_decisions(
    policy: Policy,
    held: HeldOut,
    table: CostTable,
    actions: dict[Any, Array],
    prevalence: float | None,
) -> Decisions:
    """Pair some rules' actions with the held-out rows' labels and weights."""
    return Decisions(
        policy.classes,
        policy.positive,
        table,
        held.codes,
        actions,
        held.weights,
        prevalence,
    )


def has_sampling_weights(model: Any, held: HeldOut, given: Mapping[str, Any]) -> bool:
    """Read the call's `weight_type`, or else the model's."""
    weight_type = given["weight_type"] or getattr(model, "weight_type", None)
    return check_weight_type(weight_type, held.weights, required=True)


def report_prevalence(
    labels: Policy | HeldOut, given: Any, default: float | None
) -> float | None:
    """Return the prevalence to restate the rows at, if any."""
    prevalence = check_restatement(given, default)
    if prevalence is not None and labels.positive is None:
        raise refuse_together(
            "prevalence", "several classes", "no single one is positive"
        )
    return prevalence


def held_out_design(held: HeldOut, by: Any, is_sampled: bool) -> Design:
    """Count each row once, however often it was tested."""
    if isinstance(by, str) or callable(by):
        raise ValueError(
            f"by={by!r} needs X, which a model does not keep. Pass the column itself, "
            "with a value for each row that the model was fitted on."
        )
    n_tests = np.bincount(held.rows)
    is_repeated = n_tests.max() > 1
    units = Units.of(
        len(held.rows),
        held.weights,
        held.groups,
        held.rows if is_repeated else None,
        is_sampled,
    )
    share = np.count_nonzero(n_tests) / len(held.rows)
    counts = restated_weights(held.weights, held.codes, None, None) * share
    units = units._replace(weights=units.weights * share)
    return Design(counts, units, *check_segments(by, held.n_rows, held.rows))


def describe_held_out(held: HeldOut, design: Design, text: str, n_left_out: int) -> str:
    """Add to the sentence on the rows how they were held out."""
    n_folds = int(held.fold[-1]) + 1
    if held.groups is None and design.units.ids is not None:  # only repeats
        text = f"{counted(round(design.counts.sum()))}; {text.partition('; ')[2]}"
    text = f"Held out{f' in {n_folds} folds' * (n_folds > 1)}: {text}"
    if n_left_out:
        text += (
            f" Another {n_left_out:,} are left out, since no rule could be chosen "
            "without them."
        )
    return text
