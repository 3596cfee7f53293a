"""True labels beside the decisions that were made on them, and what those cost."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from skroc._costs.cost_matrix import matrix_labels, refuse_misread_matrix
from skroc._costs.cost_table import CostTable, abstaining_table, check_abstain_label
from skroc._costs.outcome_costs import Costs, given_costs, refuse_costs_beside_matrix
from skroc._costs.predictions import Predictions
from skroc._validation.arrays import (
    Array,
    as_column,
    check_length,
    check_weights,
    refuse_empty,
    rescale_weights,
    weights_or_ones,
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
    refuse_twin_spellings,
    sort_labels,
)
from skroc._validation.messages import listed, warn_one_class
from skroc._validation.options import MAX_CLASSES


class CostArguments(NamedTuple):
    """The arguments of `cost_loss` that name the classes and price the decisions."""

    fp_cost: ArrayLike | None
    fn_cost: ArrayLike | None
    tp_cost: ArrayLike | None
    tn_cost: ArrayLike | None
    cost_matrix: Any
    labels: ArrayLike | None
    pos_label: Any
    abstain_label: Any = None


def check_decisions(
    y_true: ArrayLike,
    decided: Mapping[str, Any],
    pricing: CostArguments,
    sample_weight: ArrayLike | None,
    prevalence: float | None,
    may_repeat: Collection[str] = (),
    is_sided: bool = False,
) -> Predictions:
    """Check each rule's decisions.

    For those that `may_repeat`, one label stands for all rows. `is_sided` says that
    the result depends on the positive class whatever the costs.
    """
    matrix, labels, pos_label = pricing.cost_matrix, pricing.labels, pricing.pos_label
    costs = given_costs(*pricing[:4])
    refuse_costs_beside_matrix(costs, matrix)
    truth = as_column(y_true, "y_true")
    refuse_empty("y_true", len(truth))
    columns = {
        name: decision_column(values, name, len(truth), name in may_repeat)
        for name, values in decided.items()
    }
    weights = check_weights(sample_weight, len(truth))

    # A report on several classes needs no costs. Each error then costs 1.
    is_free = is_sided and not costs
    undecided, named = pricing.abstain_label, columns
    if undecided is not None:
        undecided = check_abstain_label(undecided, find_classes(truth))
        named = {name: own[own != undecided] for name, own in columns.items()}
        if not is_free:
            raise ValueError(
                "The four costs leave open what it costs to abstain. Pass a "
                f"cost_matrix with a column for {undecided!r}, or no costs."
            )
    classes = _classes(truth, named, labels, matrix)
    if matrix is None and is_free and 2 < len(classes) <= MAX_CLASSES:
        if labels is None and pos_label is None and prevalence is None:
            _refuse_grades(find_classes(truth), classes)
        matrix, labels = 1 - np.eye(len(classes)), classes
    if matrix is None:
        refuse_many_classes(classes, "y_true with y_pred", ", or pass cost_matrix")
    refuse_twin_spellings(classes, "y_true with its decisions")
    if labels is None:
        refuse_misread_matrix(matrix, y_true, classes)
    positive, is_positive_known = None, True
    if matrix is None or len(classes) == 2:
        label = positive_or_greater(classes, pos_label)
        is_positive_known = known_positive(classes, pos_label) is not None
        found, classes = classes, _completed(classes, label)
        positive = classes.index(label)
    elif prevalence is not None or pos_label is not None:
        option = "pos_label" if prevalence is None else "prevalence"
        raise ValueError(
            f"{option} is for two classes, but there are {len(classes)}: "
            f"{listed(classes)}."
        )
    table = CostTable.checked(costs, matrix, classes, positive).read(None, len(truth))
    table.refuse_doubtful_cells(classes)
    if positive is not None:
        four = table.four(positive) if matrix is None else Costs()
        is_sided &= table.actions == classes or undecided is not None
        # Rows of a single class are all decided rightly, so no error's cost counts.
        is_lopsided = (
            np.any(four.tp_cost != four.tn_cost)
            if len(found) == 1
            else not four.is_symmetric
        )
        if is_sided or is_lopsided or prevalence is not None:
            positive_class(found, pos_label)
    is_priced = undecided is None or pricing.cost_matrix is not None
    if not is_priced:
        table = abstaining_table(classes, check_abstain_label(undecided, classes))
    codes = encode_labels(truth, classes, "y_true")
    checked = Labels(
        classes=classes,
        codes=codes,
        positive=positive,
        is_positive_known=is_positive_known,
        weights=weights,
    )
    return Predictions(
        labels=checked,
        models=list(columns),
        actions=[encode_labels(c, table.actions, name) for name, c in columns.items()],
        is_constant=[n in may_repeat and is_one_label(decided[n]) for n in columns],
        costs=table,
        is_priced=is_priced,
        abstention=_place_of_abstention(undecided, classes, table.actions),
    )


def _place_of_abstention(
    label: Any, classes: list[Any], actions: list[Any]
) -> int | None:
    if label is not None and set(actions) != {*classes, label}:
        raise ValueError(
            f"With abstain_label={label!r}, cost_matrix must have a column for it and "
            f"for each class, and no other; got {listed(actions)}."
        )
    return None if label is None else actions.index(label)


def _refuse_grades(true: list[Any], classes: list[Any]) -> None:
    """Refuse decisions that make two true classes into more."""
    if len(true) <= 2:
        others = [label for label in classes if label not in true]
        raise ValueError(
            f"y_pred has the labels {listed(others)}, which y_true lacks. If y_pred "
            "holds scores or grades, apply a threshold or use ranking_report. For "
            "other actions, pass cost_matrix, and for undecided rows, abstain_label. "
            "If they are classes, name them all in labels."
        )


def is_one_label(values: Any) -> bool:
    """Tell one decision from a column of them."""
    return isinstance(values, str | bytes) or not isinstance(values, Iterable)


def decision_column(values: Any, name: str, n_rows: int, may_repeat: bool) -> Array:
    """Return a decision for each row."""
    if may_repeat and is_one_label(values):
        return np.full(n_rows, values)
    column = as_column(values, name)
    check_length(name, len(column), n_rows)
    return column


def read_baseline(baseline: Any, actions: list[Any], X: Any) -> Any:
    """Look up a baseline that is a column or a function of X. An action comes first."""
    is_name = isinstance(baseline, str) and baseline not in actions
    if X is not None and (
        callable(baseline) or (is_name and baseline in column_names(X))
    ):
        return read_source(baseline, X, "baseline")
    return baseline


def _classes(
    truth: Array, columns: Mapping[str, Array], labels: Any, cost_matrix: Any
) -> list[Any]:
    name = f"y_true with {next(iter(columns))}"
    if (labels := matrix_labels(cost_matrix) if labels is None else labels) is not None:
        classes = check_class_order(labels)
    else:
        named = {"y_true": truth, **columns}.items()
        classes = sort_labels({c for n, y in named for c in find_classes(y, n)}, name)
    return classes


def _completed(classes: list[Any], positive: Any) -> list[Any]:
    """Give a lone class the other one, which no row holds."""
    if len(classes) == 2:
        return classes
    return (
        [f"not {positive}", positive] if positive in classes else [*classes, positive]
    )


def reweight_to_prevalence(
    weights: Array | None, codes: Array, positive: int | None, prevalence: float | None
) -> Array:
    """Return weights under which positives have this share, with the same total."""
    weights = weights_or_ones(weights, len(codes))
    if prevalence is None:
        return weights
    is_positive = (codes == positive).astype(np.intp)
    totals = np.bincount(is_positive, weights, minlength=2)
    if not totals.all():
        return weights * warn_one_class("the result at another prevalence")
    return (
        weights
        * (np.array([1 - prevalence, prevalence]) * (totals.sum() / totals))[
            is_positive
        ]
    )


def weights_in_use(labels: Labels, prevalence: float | None) -> Array:
    """Return each row's weight, reweighted to a prevalence if one is given."""
    weights = rescale_weights(labels.weights)
    return reweight_to_prevalence(weights, labels.codes, labels.positive, prevalence)


def mean_costs(
    predictions: Predictions, prevalence: float | None
) -> tuple[list[float], float]:
    """Return each model's mean cost, and that of the best constant decision."""
    labels = predictions.labels
    weights = weights_in_use(labels, prevalence)
    total_weight = weights.sum()
    cost_of_action = predictions.costs.of_classes(labels.codes)
    rows = np.arange(labels.n_rows)
    of_models = [
        float(weights @ cost_of_action[rows, actions] / total_weight)
        for actions in predictions.actions
    ]
    return of_models, float((weights @ cost_of_action).min() / total_weight)
