"""Checking the user's decisions against the true labels and the costs."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from skroc._costs.cost_matrix import matrix_labels, refuse_ambiguous_matrix
from skroc._costs.cost_table import CostTable, abstaining_table, check_abstain_label
from skroc._costs.outcome_costs import Costs, given_costs, refuse_costs_beside_matrix
from skroc._costs.predictions import Predictions
from skroc._validation.arrays import (
    Array,
    as_column,
    check_length,
    check_weights,
    refuse_empty,
)
from skroc._validation.frames import column_names, read_source
from skroc._validation.labels import (
    Labels,
    check_class_order,
    encode_labels,
    find_classes,
    known_positive,
    positive_class,
    positive_or_greater,
    refuse_many_classes,
    refuse_spelling_variants,
    sort_labels,
)
from skroc._validation.messages import listed
from skroc._validation.options import MAX_CLASSES
from skroc._validation.types import CostMatrix, Features, Label


class CostArguments(NamedTuple):
    """The arguments of `cost_loss` that name the classes and price the decisions."""

    fp_cost: ArrayLike | None
    fn_cost: ArrayLike | None
    tp_cost: ArrayLike | None
    tn_cost: ArrayLike | None
    cost_matrix: CostMatrix | None
    labels: ArrayLike | None
    pos_label: object
    abstain_label: object = None


def check_decisions(
    y_true: ArrayLike,
    decided: Mapping[str, object],
    pricing: CostArguments,
    sample_weight: ArrayLike | None,
    prevalence: float | None,
    may_be_scalar: Collection[str] = (),
    depends_on_positive: bool = False,
) -> Predictions:
    """Check each rule's decisions, keyed by the name that an error gives them.

    For the names in `may_be_scalar`, one label may stand for all rows.
    `depends_on_positive` says that the result depends on the positive class whatever
    the costs, as a report does.
    """
    costs = given_costs(
        pricing.fp_cost, pricing.fn_cost, pricing.tp_cost, pricing.tn_cost
    )
    refuse_costs_beside_matrix(costs, pricing.cost_matrix)
    truth = as_column(y_true, "y_true")
    n_rows = len(truth)
    refuse_empty("y_true", n_rows)
    columns = {
        name: decision_column(values, name, n_rows, name in may_be_scalar)
        for name, values in decided.items()
    }
    weights = check_weights(sample_weight, n_rows)

    # A report on several classes needs no costs. Each error then costs 1.
    may_count_errors = depends_on_positive and not costs
    abstain_label = _check_abstention(pricing.abstain_label, truth, may_count_errors)
    observed = _find_all_classes(truth, columns, pricing, abstain_label)
    matrix = pricing.cost_matrix
    if matrix is None and may_count_errors and 2 < len(observed) <= MAX_CLASSES:
        if pricing.labels is None and pricing.pos_label is None and prevalence is None:
            _refuse_grades(find_classes(truth), observed)
        matrix = 1 - np.eye(len(observed))
    if matrix is None:
        refuse_many_classes(observed, "y_true with y_pred", ", or pass cost_matrix")
    refuse_spelling_variants(observed, "y_true with its decisions")
    if pricing.labels is None:
        refuse_ambiguous_matrix(pricing.cost_matrix, y_true, observed)

    if matrix is None or len(observed) == 2:
        classes, positive = _binary_classes(observed, pricing.pos_label)
        is_positive_known = known_positive(observed, pricing.pos_label) is not None
    else:
        _refuse_binary_options(observed, pricing.pos_label, prevalence)
        classes = observed
        positive = None
        is_positive_known = True

    table = CostTable.checked(costs, matrix, classes, positive).read(None, n_rows)
    table.refuse_negated_or_scaled(classes)
    if positive is not None:
        decides_classes = table.actions == classes or abstain_label is not None
        has_sided_costs = matrix is None and _are_sided(
            table.outcome_costs(positive), observed
        )
        if (
            (depends_on_positive and decides_classes)
            or has_sided_costs
            or prevalence is not None
        ):
            positive_class(observed, pricing.pos_label)  # raises unless it is known

    is_priced = abstain_label is None or pricing.cost_matrix is not None
    if not is_priced:
        table = abstaining_table(classes, check_abstain_label(abstain_label, classes))

    labels = Labels(
        classes=classes,
        codes=encode_labels(truth, classes, "y_true"),
        positive=positive,
        is_positive_known=is_positive_known,
        weights=weights,
    )
    return Predictions(
        labels=labels,
        models=list(columns),
        actions=[encode_labels(columns[name], table.actions, name) for name in columns],
        is_constant=[
            name in may_be_scalar and is_one_label(decided[name]) for name in columns
        ],
        costs=table,
        is_priced=is_priced,
        abstention=_abstention_index(abstain_label, classes, table.actions),
    )


def _check_abstention(label: object, truth: Array, is_allowed: bool) -> Label | None:
    """Return the label of undecided rows, if the user gave one."""
    if label is None:
        return None
    label = check_abstain_label(label, find_classes(truth))
    if not is_allowed:
        raise ValueError(
            "The four costs leave open what it costs to abstain. Pass a "
            f"cost_matrix with a column for {label!r}, or no costs."
        )
    return label


def _find_all_classes(
    truth: Array,
    columns: Mapping[str, Array],
    pricing: CostArguments,
    abstain_label: Label | None,
) -> list[Label]:
    """Return the classes in `labels`, or else the matrix's, or else the data's."""
    if pricing.labels is not None:
        return check_class_order(pricing.labels)
    true_labels = matrix_labels(pricing.cost_matrix)
    if true_labels is not None:
        return check_class_order(true_labels)

    classes = set(find_classes(truth))
    for name, column in columns.items():
        decided = column if abstain_label is None else column[column != abstain_label]
        classes.update(find_classes(decided, name))
    first_name = next(iter(columns))
    return sort_labels(classes, f"y_true with {first_name}")


def _binary_classes(
    observed: list[Label], pos_label: object
) -> tuple[list[Label], int]:
    """Return two classes, even if the rows hold one, and the positive one's index."""
    positive_label = positive_or_greater(observed, pos_label)
    if len(observed) == 2:
        classes = observed
    elif positive_label in observed:
        classes = [f"not {positive_label}", positive_label]
    else:
        classes = [*observed, positive_label]
    return classes, classes.index(positive_label)


def _refuse_binary_options(
    classes: list[Label], pos_label: object, prevalence: float | None
) -> None:
    if prevalence is not None or pos_label is not None:
        option = "pos_label" if prevalence is None else "prevalence"
        raise ValueError(
            f"{option} is for two classes, but there are {len(classes)}: "
            f"{listed(classes)}."
        )


def _are_sided(costs: Costs, observed: list[Label]) -> bool:
    """Tell whether the total cost depends on which class is positive."""
    if len(observed) == 1:
        # Rows of a single class are all decided rightly, so no error's cost counts.
        return bool(np.any(costs.tp_cost != costs.tn_cost))
    return not costs.is_symmetric


def _abstention_index(
    label: Label | None, classes: list[Label], actions: list[Label]
) -> int | None:
    """Return the position of the action that leaves a row undecided, if any."""
    if label is None:
        return None
    if set(actions) != {*classes, label}:
        raise ValueError(
            f"With abstain_label={label!r}, cost_matrix must have a column for it and "
            f"for each class, and no other; got {listed(actions)}."
        )
    return actions.index(label)


def _refuse_grades(true_classes: list[Label], classes: list[Label]) -> None:
    """Refuse decisions that make two true classes into more."""
    if len(true_classes) <= 2:
        others = [label for label in classes if label not in true_classes]
        raise ValueError(
            f"y_pred has the labels {listed(others)}, which y_true lacks. If y_pred "
            "holds scores or grades, apply a threshold or use ranking_report. For "
            "other actions, pass cost_matrix, and for undecided rows, abstain_label. "
            "If they are classes, name them all in labels."
        )


def is_one_label(values: object) -> bool:
    """Tell one decision from a column of them."""
    return isinstance(values, str | bytes) or not isinstance(values, Iterable)


def decision_column(
    values: object, name: str, n_rows: int, may_be_scalar: bool
) -> Array:
    """Return a decision for each row."""
    if may_be_scalar and is_one_label(values):
        return np.full(n_rows, values)
    column = as_column(values, name)
    check_length(name, len(column), n_rows)
    return column


def read_baseline(baseline: object, actions: Sequence[Label], X: Features) -> object:
    """Look up a baseline that is a column or a function of X. An action comes first."""
    if X is None:
        return baseline
    if callable(baseline):
        return baseline(X)
    if not isinstance(baseline, str) or baseline in actions:
        return baseline
    if baseline in column_names(X):
        return read_source(baseline, X, "baseline")
    return baseline
