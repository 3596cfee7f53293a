"""What the user wants of the decisions, checked for combinations without meaning."""

import math
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from skroc._costs.cost_table import CostTable, abstaining_table, check_abstain_label
from skroc._costs.outcome_costs import (
    DEFAULT_COSTS,
    Costs,
    check_cost_sources,
    costs_among,
    is_fixed,
)
from skroc._cv.held_out import HeldOut
from skroc._persistence.records import stored_as
from skroc._roc.constraints import CONSTRAINT_NAMES, Constraints
from skroc._roc.operating_point import Objective, check_objective, require_limit
from skroc._validation.arrays import rescale_weights
from skroc._validation.labels import (
    known_positive,
    needs_pos_label,
    refuse_many_classes,
)
from skroc._validation.messages import listed
from skroc._validation.options import (
    check_choice,
    check_prevalence,
    check_share,
    refuse_together,
)

RULING_OUT, RULING_IN = ("min_npv", "min_tpr"), ("min_precision", "max_fpr")
FLOOR_NAMES = (*RULING_IN, *RULING_OUT, "min_accuracy")

# What a threshold of the user's own takes the place of.
LIMIT_PARAMETERS = (*CONSTRAINT_NAMES, "max_action_rate", "confidence_level")
# The parameters that can change without any training.
POLICY_PARAMETERS = (
    "threshold",
    "objective",
    *DEFAULT_COSTS,
    "cost_matrix",
    "prevalence",
    *LIMIT_PARAMETERS,
    "method",
)
_METHODS = ("auto", "empirical", "smoothed", "calibrated", "bayes")

# The parameters that can change without any training.
SELECTIVE_PARAMETERS = (*FLOOR_NAMES, "confidence_level", "abstain_label", "prevalence")


@stored_as("policy")
class Policy(NamedTuple):
    """Costs or another objective, limits, and the method that will serve them."""

    classes: list[Any]
    positive: int | None  # the positive class's position; None for several classes
    pos_label: Any  # None where `positive` is only the greater label
    table: CostTable
    method: str
    prevalence: float | None
    constraints: Constraints
    objective: Objective = "cost"
    # Where no threshold can keep it, each capped action's position and greatest share.
    caps: tuple[tuple[int, float], ...] = ()
    abstains: bool = False  # whether the actions are the classes, and then no decision
    threshold: float | None = None  # the user's own, in the scores' own units

    @property
    def is_positive_known(self) -> bool:
        """False where two classes have no `pos_label`, and imply none."""
        return self.positive is None or self.pos_label is not None

    def require_positive(
        self, subject: str, error: type[Exception] = ValueError
    ) -> None:
        """Refuse something that depends on which of two classes is positive."""
        if not self.is_positive_known:
            raise error(needs_pos_label(subject, self.classes))

    @property
    def is_flagging(self) -> bool:
        """Whether each row gets one of two classes."""
        return self.positive is not None and self.table.actions == self.classes

    @property
    def has_sides(self) -> bool:
        """Whether the rows that are decided get one of two classes."""
        return self.is_flagging or (self.abstains and self.positive is not None)

    @property
    def is_balanced(self) -> bool:
        """Whether its costs only stand for the balanced accuracy of more classes."""
        return self.positive is None and self.objective != "cost"

    @property
    def has_threshold(self) -> bool:
        """Whether one cut serves all rows."""
        is_per_row = self.threshold is None and (self.table.varying or self.caps)
        return self.is_flagging and not is_per_row

    @property
    def costs(self) -> Costs:
        """The four costs of a policy that flags."""
        assert self.positive is not None
        return self.table.four(self.positive)


def check_policy(
    params: Mapping[str, Any], classes: list[Any], array_costs: Collection[str]
) -> Policy:
    """Check the classifier's parameters against each other and against the classes."""
    check_choice("method", params["method"], _METHODS)
    positive, label = find_positive(classes, params["pos_label"])
    costs = [*costs_among(params), *array_costs]
    costs += [] if params["cost_matrix"] is None else ["cost_matrix"]
    is_balanced = positive is None and params["objective"] == "balanced_accuracy"
    if is_balanced:
        # It is a cost matrix, whose rows `balanced` scales once the rows are counted.
        check_objective(params["objective"], costs, ())
        params = {
            **params,
            "objective": "cost",
            "cost_matrix": 1 - np.eye(len(classes)),
        }
    table = _check_table(params, classes, positive, array_costs)
    flag = positive if table.actions == classes else None
    obstacle = None  # what rules out a single threshold
    if positive is None:
        source = "balanced accuracy" if is_balanced else "a cost_matrix"
        obstacle = f"{source} for {len(classes)} classes"
        for name in ("pos_label", "prevalence"):
            if params[name] is not None:
                raise refuse_together(name, obstacle, "no single class is positive")
    elif flag is None:
        obstacle = f"the actions {listed(table.actions)}"
    elif table.varying:
        obstacle = f"a {next(iter(table.varying.values()))[0]} per row"

    threshold = _check_threshold(params, obstacle)
    caps = _check_caps(params, table.actions, flag, obstacle)
    if set(caps) - {flag}:
        obstacle = obstacle or "max_action_rate"
    if len(caps) > 1 and params["confidence_level"] is not None:
        raise refuse_together(
            "confidence_level", "caps on several actions", "it is for a single cap"
        )
    constraints = Constraints.checked(
        {**params, "max_positive_rate": min(caps.values(), default=None)}
    )
    limits = () if obstacle else constraints.limits
    objective = check_objective(params["objective"], costs, limits)
    # Beside a threshold that is given, the objective serves `score` alone.
    tuned_for = objective if threshold is None else "cost"
    require_limit(tuned_for, constraints.limits)
    method = _resolve_method(params["method"], tuned_for, constraints, obstacle)
    if is_balanced:
        objective = "balanced_accuracy"
        _resolve_method(params["method"], objective, constraints, None)
    prevalence = check_prevalence(params["prevalence"])
    policy = Policy(
        classes,
        positive,
        label,
        table,
        method,
        prevalence,
        constraints,
        objective,
        tuple(caps.items()) if obstacle else (),
        threshold=threshold,
    )
    # A matrix names its classes, so it takes no side.
    if params["cost_matrix"] is None and (array_costs or not _is_even(params)):
        policy.require_positive(costs[0])
    if policy.is_flagging and params["max_action_rate"]:
        policy.require_positive("max_action_rate")
    check_sides(policy)
    return policy


def find_positive(classes: list[Any], pos_label: Any) -> tuple[int | None, Any]:
    """Return a policy's `positive` and `pos_label`."""
    if len(classes) != 2:
        return None, None
    label = known_positive(classes, pos_label)
    return (1 if label is None else classes.index(label)), label


def _is_even(params: Mapping[str, Any]) -> bool:
    return Costs(**costs_among(params)).is_symmetric


def balanced(policy: Policy, held: HeldOut | None) -> Policy:
    """Price each error by its class's rarity, which maximises balanced accuracy."""
    if held is None:
        raise ValueError(
            "objective='balanced_accuracy' needs the held-out rows, which this model "
            "did not keep. Use set_params and fit."
        )
    n_classes = len(policy.classes)
    sizes = np.bincount(held.codes, rescale_weights(held.weights), n_classes)
    costs = sizes.mean() / np.where(sizes > 0, sizes, np.inf)
    fixed = costs[:, None] * (1 - np.eye(n_classes))
    return policy._replace(table=policy.table._replace(fixed=fixed))


def check_sides(policy: Policy) -> None:
    """Refuse options other than the costs that need a positive class, if it is open."""
    sided = {
        name: policy.has_sides and name != "min_accuracy"
        for name in policy.constraints.limits
    }
    sided["prevalence"] = policy.prevalence is not None
    sided["threshold"] = policy.threshold is not None
    sided["objective"] = policy.objective != "cost"
    for name, is_sided in sided.items():
        if is_sided:
            policy.require_positive(name)


def _check_threshold(params: Mapping[str, Any], obstacle: str | None) -> float | None:
    """Check a threshold of the user's own. An `obstacle` rules out a single one."""
    if (threshold := params["threshold"]) is None:
        return None
    if not is_fixed(threshold) or math.isnan(threshold):
        raise ValueError(f"threshold must be a number or None; got {threshold!r}.")
    if obstacle is not None:
        raise refuse_together(
            "threshold", obstacle, "each row gets its own cheapest action"
        )
    for name in LIMIT_PARAMETERS:
        if params[name] is not None:
            raise refuse_together(
                "threshold",
                name,
                "a threshold that is given is not moved to meet a limit. Set one of "
                "them to None",
            )
    return float(threshold)


def _check_table(
    params: Mapping[str, Any],
    classes: list[Any],
    positive: int | None,
    array_costs: Collection[str],
) -> CostTable:
    costs, matrix = costs_among(params), params["cost_matrix"]
    for name in array_costs:
        if matrix is not None or name in costs:
            other = "cost_matrix" if matrix is not None else f"{name}={costs[name]!r}"
            raise refuse_together(
                f"An array passed to fit as {name}",
                f"the parameter {other}",
                "each sets the same cost",
            )
    check_cost_sources(costs, matrix, array_costs)
    if matrix is None:
        refuse_many_classes(
            classes, "y", ", or pass cost_matrix or objective='balanced_accuracy'"
        )
    table = CostTable.checked(
        costs | dict.fromkeys(array_costs), matrix, classes, positive
    )
    for name, source in table.varying.values():
        if np.ndim(source):
            raise ValueError(
                f"{name} is an array, which cannot follow its rows into folds or new "
                "data. Give the name of a column of X, or a function of X."
            )
    return table


def _check_caps(
    params: Mapping[str, Any],
    actions: list[Any],
    flag: int | None,
    obstacle: str | None,
) -> dict[int, float]:
    """Return the greatest share of each capped action, by its position."""
    given, caps = params["max_action_rate"], {}
    if given is not None and not isinstance(given, Mapping):
        raise ValueError(
            "max_action_rate must map actions to shares, as in "
            f"{{{actions[-1]!r}: 0.1}}; got {given!r}."
        )
    for action, share in (given or {}).items():
        if action not in actions:
            raise ValueError(
                f"max_action_rate names {action!r}, which is not among the actions "
                f"{listed(actions)}."
            )
        caps[actions.index(action)] = check_share(
            f"max_action_rate[{action!r}]", share, "[0, 1]"
        )
    if (share := params["max_positive_rate"]) is not None:
        if flag is None:
            raise refuse_together(
                "max_positive_rate",
                str(obstacle),
                "no action is the flag. Use max_action_rate",
            )
        if flag in caps:
            raise refuse_together(
                "max_positive_rate", "max_action_rate", "each caps the same action"
            )
        caps[flag] = check_share("max_positive_rate", share, "[0, 1]")
    if len(caps) == len(actions) and sum(caps.values()) < 1:
        raise ValueError(
            "max_action_rate caps every action, at shares that add up to only "
            f"{sum(caps.values()):g}. "
            "Each row needs an action: leave one uncapped."
        )
    return caps


def _resolve_method(
    method: str, objective: Objective, constraints: Constraints, obstacle: str | None
) -> str:
    """Name the method. An `obstacle` is what rules out a single threshold."""
    wishes = list(constraints.limits)
    if objective != "cost":
        wishes.append("objective")
    if wishes and method == "bayes":
        raise refuse_together(
            wishes[0], "method='bayes'", "it has no held-out rows to choose on"
        )
    if obstacle is None:
        return "smoothed" if method == "auto" else method
    if method in ("empirical", "smoothed"):
        wishes.append(f"method={method!r}")
    if wishes := [wish for wish in wishes if wish != "max_positive_rate"]:
        reason = (
            "each row gets its own cheapest action, so there is no single threshold"
        )
        raise refuse_together(wishes[0], obstacle, reason)
    return "calibrated" if method == "auto" else method


def check_floors(params: Mapping[str, Any], classes: list[Any]) -> Policy:
    """Check the parameters against each other and against the classes."""
    floors = Constraints.checked(params, FLOOR_NAMES, "(0, 1)")
    sided = [name for name in floors.limits if name != "min_accuracy"]
    if sided and "min_accuracy" in floors.limits:
        raise refuse_together(
            "min_accuracy", sided[0], "one bounds all decided rows, the other a zone"
        )
    positive, label = find_positive(classes, params["pos_label"])
    given = [n for n in (*sided, "pos_label", "prevalence") if params[n] is not None]
    if given and positive is None:
        raise ValueError(
            f"{given[0]} is for two classes, but y has {len(classes)}: "
            f"{listed(classes)}. With more, the only floor is min_accuracy."
        )
    table = abstaining_table(
        classes, check_abstain_label(params["abstain_label"], classes)
    )
    prevalence = check_prevalence(params["prevalence"])
    policy = Policy(
        classes, positive, label, table, "calibrated", prevalence, floors, abstains=True
    )
    check_sides(policy)
    return policy
