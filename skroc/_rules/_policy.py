"""What the user wants of the decisions, checked for combinations without meaning."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from .._curve._constraints import CONSTRAINT_NAMES, Constraints
from .._inputs._cost_table import CostTable
from .._inputs._costs import DEFAULT_COSTS, Costs, check_cost_sources, is_default_cost
from .._inputs._labels import refuse_many_classes
from .._inputs._options import check_choice, check_prevalence, refuse_together
from .._inputs._positive import positive_class
from .._inputs._storing import storable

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


@storable
class Policy(NamedTuple):
    """Costs, prevalence, constraints and the method that will serve them."""

    classes: list[Any]
    positive: int | None  # the positive class's position; None for several classes
    pos_label: Any  # None while nothing depends on it, unless the user gave it
    table: CostTable
    method: str
    prevalence: float | None
    constraints: Constraints

    @property
    def has_threshold(self) -> bool:
        """Whether one cut serves all rows."""
        return self.positive is not None and not self.table.varying

    @property
    def costs(self) -> Costs:
        """The four costs of a policy for two classes."""
        assert self.positive is not None
        return self.table.four(self.positive)


def check_policy(
    params: Mapping[str, Any], classes: list[Any], array_costs: Collection[str]
) -> Policy:
    """Check the classifier's parameters against each other and against the classes."""
    check_choice("method", params["method"], _METHODS)
    costs = {name: params[name] for name in DEFAULT_COSTS}
    matrix = params["cost_matrix"]
    check_cost_sources(costs, matrix, array_costs)
    _refuse_costs_given_twice(costs, matrix, array_costs)
    constraints = Constraints.checked(params)
    positive = obstacle = None
    if len(classes) == 2:
        positive = classes.index(
            positive_class(classes, params["pos_label"], quiet=True)
        )
    elif matrix is None:
        refuse_many_classes(classes, "y", ", or pass cost_matrix")
    table = CostTable.checked(
        costs | dict.fromkeys(array_costs), matrix, classes, positive
    )
    if positive is None:
        obstacle = f"a cost_matrix for {len(classes)} classes"
        for name in ("pos_label", "prevalence"):
            if params[name] is not None:
                raise refuse_together(name, obstacle, "no single class is positive")
    elif table.varying:
        obstacle = f"a {next(iter(table.varying.values()))[0]} per row"
    method = _resolve_method(params["method"], constraints, obstacle)
    prevalence, label = check_prevalence(params["prevalence"]), params["pos_label"]
    if positive is not None and (
        obstacle
        or prevalence
        or constraints.limits
        or not table.four(positive).is_symmetric
    ):
        label = classes[positive]
    return Policy(classes, positive, label, table, method, prevalence, constraints)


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
