"""True labels beside the decisions that were made on them, and what those cost."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ._arrays import (
    Array,
    as_column,
    check_length,
    check_weights,
    refuse_empty,
    tame_weights,
)
from ._cost_matrix import matrix_labels, warn_if_matrix_is_misread
from ._cost_table import CostTable
from ._costs import (
    DEFAULT_COSTS,
    Costs,
    column_names,
    is_default_cost,
    read_source,
    refuse_costs_beside_matrix,
    warn_of_doubtful_costs,
)
from ._labels import (
    check_class_order,
    encode_labels,
    find_classes,
    refuse_many_classes,
    sort_labels,
    warn_of_spellings,
)
from ._messages import listed, warn_one_class
from ._options import MAX_CLASSES, check_prevalence, refuse_together
from ._positive import positive_class


class Decisions(NamedTuple):
    """Checked rows, with one column of actions for each rule."""

    classes: list[Any]
    positive: int | None
    table: CostTable
    codes: Array  # each row's position in `classes`
    actions: dict[Any, Array]  # each row's position in the table's actions
    weights: Array | None
    prevalence: float | None

    def take(self, rows: Any) -> "Decisions":
        """Keep some of the rows."""
        return self._replace(
            table=self.table.take(rows),
            codes=self.codes[rows],
            actions={name: own[rows] for name, own in self.actions.items()},
            weights=None if self.weights is None else self.weights[rows],
        )


def check_decisions(
    decided: Mapping[str, Any],
    given: Mapping[str, Any],
    may_repeat: Collection[str] = (),
    is_sided: bool = False,
) -> Decisions:
    """Check each rule's decisions, against the arguments of `cost_loss`.

    For those that `may_repeat`, one label stands for all rows. `is_sided` says that
    the result depends on the positive class whatever the costs.
    """
    y_true, matrix, labels = given["y_true"], given["cost_matrix"], given["labels"]
    costs = {name: given[name] for name in DEFAULT_COSTS}
    refuse_costs_beside_matrix(costs, matrix)
    prevalence = check_prevalence(given["prevalence"])
    truth = as_column(y_true, "y_true")
    refuse_empty("y_true", len(truth))
    columns = {
        name: decision_column(values, name, len(truth), name in may_repeat)
        for name, values in decided.items()
    }
    weights = check_weights(given["sample_weight"], len(truth))

    # A report on several classes needs no costs. Each error then costs 1.
    is_free = is_sided and all(is_default_cost(*cost) for cost in costs.items())
    classes = _classes(truth, columns, labels, matrix)
    if matrix is None and is_free and 2 < len(classes) <= MAX_CLASSES:
        matrix, labels = 1 - np.eye(len(classes)), classes
    if matrix is None:
        refuse_many_classes(classes, "y_true with y_pred", ", or pass cost_matrix")
    warn_of_spellings(classes, "y_true with its decisions")
    if labels is None:
        warn_if_matrix_is_misread(matrix, y_true, classes)
    positive = None
    if matrix is None or len(classes) == 2:
        label = positive_class(sorted(classes), given["pos_label"], quiet=True)
        found, classes = classes, _completed(classes, label)
        positive = classes.index(label)
    elif option := next(
        (n for n in ("prevalence", "pos_label") if given[n] is not None), None
    ):
        raise refuse_together(
            option, "a cost_matrix this size", "it is for two classes"
        )
    table = CostTable.checked(costs, matrix, classes, positive).read(None, len(truth))
    if positive is not None:
        four = table.four(positive) if matrix is None else Costs()
        warn_of_doubtful_costs(costs, four)
        is_sided &= table.actions == classes
        if is_sided or prevalence is not None or not four.is_symmetric:
            positive_class(sorted(found), given["pos_label"], y=y_true)
        is_unclear = len(found) == 1 and found[0] not in (-1, 0, 1)
        if (
            is_unclear
            and given["pos_label"] is None
            and (is_sided or np.any(four.tp_cost != four.tn_cost))
        ):
            raise ValueError(
                f"The only label is {listed(found)}, which could be either class. Pass "
                "pos_label."
            )
    codes = encode_labels(truth, classes, "y_true")
    actions = {
        name: encode_labels(c, table.actions, name) for name, c in columns.items()
    }
    return Decisions(classes, positive, table, codes, actions, weights, prevalence)


def decision_column(values: Any, name: str, n_rows: int, may_repeat: bool) -> Array:
    """Return a decision for each row."""
    if may_repeat and (
        isinstance(values, str | bytes) or not isinstance(values, Iterable)
    ):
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


def restated_weights(
    weights: Array | None, codes: Array, positive: int | None, prevalence: float | None
) -> Array:
    """Return weights under which positives have this share, with the same total."""
    weights = np.ones(len(codes)) if weights is None else weights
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


def mean_costs(rows: Decisions) -> tuple[dict[Any, float], float]:
    """Return each rule's mean cost, and that of the best rule that treats all alike."""
    weights = restated_weights(
        tame_weights(rows.weights), rows.codes, rows.positive, rows.prevalence
    )
    table, total = rows.table.of_classes(rows.codes), weights.sum()
    paid = {
        name: float(weights @ table[np.arange(len(table)), actions] / total)
        for name, actions in rows.actions.items()
    }
    return paid, float((weights @ table).min() / total)
