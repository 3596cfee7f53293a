"""What the user wants of the decisions, checked for combinations without meaning."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from .._curve._constraints import CONSTRAINT_NAMES, Constraints
from .._inputs._costs import (
    DEFAULT_COSTS,
    Costs,
    check_cost_matrix,
    check_cost_sources,
    costs_from_matrix,
    is_default_cost,
    is_fixed,
)
from .._inputs._labels import refuse_many_classes
from .._inputs._options import check_choice, check_prevalence, refuse_together
from .._inputs._positive import positive_class

# The parameters that can change without any training.
POLICY_PARAMETERS = (
    *DEFAULT_COSTS,
    "cost_matrix",
    "prevalence",
    *CONSTRAINT_NAMES,
    "confidence_level",
    "method",
)
_METHODS = ("auto", "empirical", "smoothed", "calibrated", "bayes")


@dataclass(frozen=True)
class Policy:
    """Costs, prevalence, constraints and the method that will serve them."""

    method: str
    positive: int | None  # the positive class's position; None for several classes
    costs: dict[str, Any]  # numbers, column names or functions
    per_row: tuple[str, ...]  # the costs that vary by row
    matrix: Any
    prevalence: float | None
    constraints: Constraints
    pos_label: Any  # None while nothing depends on it, unless the user gave it

    @property
    def has_threshold(self) -> bool:
        """Whether one cut serves all rows."""
        return self.positive is not None and not self.per_row


def check_policy(
    params: Mapping[str, Any], classes: list[Any], array_costs: Collection[str]
) -> Policy:
    """Check the classifier's parameters against each other and against the classes."""
    check_choice("method", params["method"], _METHODS)
    costs = {name: params[name] for name in DEFAULT_COSTS}
    matrix = params["cost_matrix"]
    check_cost_sources(costs, matrix, array_costs)
    _refuse_costs_given_twice(costs, matrix, array_costs)
    constraints = Constraints.checked(
        **{n: params[n] for n in (*CONSTRAINT_NAMES, "confidence_level")}
    )
    per_row = tuple(
        n for n, cost in costs.items() if n in array_costs or not is_fixed(cost)
    )
    if matrix is None:
        refuse_many_classes(classes, "y", ", or pass cost_matrix")
    else:
        matrix = check_cost_matrix(matrix, classes)

    positive = obstacle = None
    if len(classes) > 2:
        obstacle = f"a cost_matrix for {len(classes)} classes"
        for name in ("pos_label", "prevalence"):
            if params[name] is not None:
                raise refuse_together(name, obstacle, "no single class is positive")
    else:
        positive = classes.index(
            positive_class(classes, params["pos_label"], quiet=True)
        )
        if per_row:
            obstacle = f"a {per_row[0]} per row"
        elif matrix is not None:
            costs = costs_from_matrix(matrix, positive)._asdict()
    method = _resolve_method(params["method"], constraints, obstacle)
    prevalence = check_prevalence(params["prevalence"])
    takes_sides = (
        per_row or prevalence or constraints.limits or not Costs(**costs).is_symmetric
    )
    label = (
        classes[positive]
        if takes_sides and positive is not None
        else params["pos_label"]
    )
    return Policy(
        method, positive, costs, per_row, matrix, prevalence, constraints, label
    )


def _refuse_costs_given_twice(
    costs: Mapping[str, Any], matrix: Any, array_costs: Collection[str]
) -> None:
    for name in array_costs:
        if matrix is not None or not is_default_cost(name, costs[name]):
            other = "cost_matrix" if matrix is not None else f"{name}={costs[name]!r}"
            raise refuse_together(
                f"An array passed to fit as {name}",
                f"the parameter {other}",
                "each sets the same cost",
            )


def _resolve_method(method: str, constraints: Constraints, obstacle: str | None) -> str:
    """Name the method. An `obstacle` is what rules out a single threshold."""
    constraint = next(iter(constraints.limits), None)
    if obstacle is not None:
        reason = (
            "each row gets its own cheapest action, so there is no single threshold"
        )
        if constraint:
            raise refuse_together(constraint, obstacle, reason)
        if method in ("empirical", "smoothed"):
            raise refuse_together(f"method={method!r}", obstacle, reason)
        return "calibrated" if method == "auto" else method
    if constraint and method == "bayes":
        raise refuse_together(
            constraint, "method='bayes'", "it has no held-out rows to check a limit on"
        )
    return "smoothed" if method == "auto" else method
