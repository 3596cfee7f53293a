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
    missing_pos_label_message,
    refuse_many_classes,
)
from skroc._validation.messages import listed
from skroc._validation.options import (
    check_choice,
    check_prevalence,
    check_proportion,
    conflict_error,
)
from skroc._validation.types import Label

RULING_OUT = ("min_npv", "min_tpr")
RULING_IN = ("min_precision", "max_fpr")
_FLOOR_NAMES = (*RULING_IN, *RULING_OUT, "min_accuracy")
_METHODS = ("auto", "empirical", "smoothed", "calibrated", "bayes")

# What a threshold of the user's own takes the place of.
LIMIT_PARAMETERS = (*CONSTRAINT_NAMES, "max_action_rate", "confidence_level")
# The parameters of each classifier that can change without any training.
POLICY_PARAMETERS = (
    "threshold",
    "objective",
    *DEFAULT_COSTS,
    "cost_matrix",
    "prevalence",
    *LIMIT_PARAMETERS,
    "method",
)
SELECTIVE_PARAMETERS = (
    *_FLOOR_NAMES,
    "confidence_level",
    "abstain_label",
    "prevalence",
)


@stored_as("policy")
class Policy(NamedTuple):
    """Costs or another objective, limits, and the method that will serve them."""

    classes: list[Label]
    positive: int | None  # the positive class's position; None for several classes
    pos_label: Label | None  # None where `positive` is only the greater label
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
            raise error(missing_pos_label_message(subject, self.classes))

    @property
    def is_flagging(self) -> bool:
        """Whether each row gets one of two classes."""
        return self.positive is not None and self.table.actions == self.classes

    @property
    def is_binary_decision(self) -> bool:
        """Whether the rows that are decided get one of two classes."""
        return self.is_flagging or (self.abstains and self.positive is not None)

    @property
    def is_balanced(self) -> bool:
        """Whether its costs only stand for the balanced accuracy of more classes."""
        return self.positive is None and self.objective != "cost"

    @property
    def is_tuned(self) -> bool:
        """Whether the held-out rows choose the rule, and not the user or a formula."""
        return self.threshold is None and self.method != "bayes"

    @property
    def has_threshold(self) -> bool:
        """Whether one cut serves all rows."""
        if not self.is_flagging:
            return False
        return self.threshold is not None or not (self.table.varying or self.caps)

    @property
    def costs(self) -> Costs:
        """The four costs of a policy that flags."""
        assert self.positive is not None
        return self.table.outcome_costs(self.positive)


def check_policy(
    params: Mapping[str, Any], classes: list[Label], array_costs: Collection[str]
) -> Policy:
    """Check a cost-sensitive classifier's parameters against each other and y."""
    check_choice("method", params["method"], _METHODS)
    positive, pos_label = _find_positive(classes, params["pos_label"])
    cost_names = [*costs_among(params), *array_costs]
    if params["cost_matrix"] is not None:
        cost_names.append("cost_matrix")

    is_balanced = positive is None and params["objective"] == "balanced_accuracy"
    if is_balanced:
        # It is a cost matrix, which `with_balanced_costs` scales once rows are counted.
        check_objective(params["objective"], cost_names, ())
        zero_one_loss = 1 - np.eye(len(classes))
        params = {**params, "objective": "cost", "cost_matrix": zero_one_loss}
    table = _check_table(params, classes, positive, array_costs)

    obstacle = _obstacle_to_threshold(table, classes, is_balanced=is_balanced)
    for name in ("pos_label", "prevalence"):
        if positive is None and params[name] is not None:
            raise conflict_error(name, str(obstacle), "no single class is positive")
    threshold = _check_threshold(params, obstacle)

    flag = positive if table.actions == classes else None
    caps = _check_caps(params, table.actions, flag, obstacle)
    if obstacle is None and set(caps) - {flag}:
        obstacle = "max_action_rate"
    constraints = _check_constraints(params, caps)

    threshold_limits = () if obstacle else constraints.limits
    objective = check_objective(params["objective"], cost_names, threshold_limits)
    # Beside a threshold that is given, the objective serves `score` alone.
    tuned_for = objective if threshold is None else "cost"
    require_limit(tuned_for, constraints.limits)
    method = _resolve_method(params["method"], tuned_for, constraints, obstacle)
    if is_balanced:
        objective = "balanced_accuracy"
        _refuse_tuning_under_bayes(method, ["objective"])

    policy = Policy(
        classes=classes,
        positive=positive,
        pos_label=pos_label,
        table=table,
        method=method,
        prevalence=check_prevalence(params["prevalence"]),
        constraints=constraints,
        objective=objective,
        caps=tuple(caps.items()) if obstacle else (),
        threshold=threshold,
    )
    if _costs_need_positive(params, array_costs):
        policy.require_positive(cost_names[0])
    if policy.is_flagging and params["max_action_rate"]:
        policy.require_positive("max_action_rate")
    _require_positive_for_options(policy)
    return policy


def check_selective_policy(
    params: Mapping[str, object], classes: list[Label]
) -> Policy:
    """Check a selective classifier's parameters against each other and y."""
    floors = Constraints.checked(params, _FLOOR_NAMES, "(0, 1)")
    zone_floors = [name for name in floors.limits if name != "min_accuracy"]
    if zone_floors and "min_accuracy" in floors.limits:
        raise conflict_error(
            "min_accuracy",
            zone_floors[0],
            "one bounds all decided rows, the other a zone",
        )

    positive, pos_label = _find_positive(classes, params["pos_label"])
    for name in (*zone_floors, "pos_label", "prevalence"):
        if positive is None and params[name] is not None:
            raise ValueError(
                f"{name} is for two classes, but y has {len(classes)}: "
                f"{listed(classes)}. With more, the only floor is min_accuracy."
            )

    abstain_label = check_abstain_label(params["abstain_label"], classes)
    policy = Policy(
        classes=classes,
        positive=positive,
        pos_label=pos_label,
        table=abstaining_table(classes, abstain_label),
        method="calibrated",
        prevalence=check_prevalence(params["prevalence"]),
        constraints=floors,
        abstains=True,
    )
    _require_positive_for_options(policy)
    return policy


def with_balanced_costs(policy: Policy, held_out: HeldOut | None) -> Policy:
    """Set the costs whose minimum is the maximum of the balanced accuracy.

    An error in class k costs mean(n) / n[k], where n holds the classes' sizes.
    """
    if held_out is None:
        raise ValueError(
            "objective='balanced_accuracy' needs the held-out rows, which this model "
            "did not keep. Use set_params and fit."
        )
    n_classes = len(policy.classes)
    sizes = np.bincount(held_out.codes, rescale_weights(held_out.weights), n_classes)
    error_costs = sizes.mean() / np.where(sizes > 0, sizes, np.inf)
    fixed = error_costs[:, None] * (1 - np.eye(n_classes))
    return policy._replace(table=policy.table._replace(fixed=fixed))


def _find_positive(
    classes: list[Label], pos_label: Label | None
) -> tuple[int | None, Label | None]:
    """Return a policy's `positive` and `pos_label`."""
    if len(classes) != 2:
        return None, None
    label = known_positive(classes, pos_label)
    if label is None:
        return 1, None
    return classes.index(label), label


def _costs_need_positive(
    params: Mapping[str, object], array_costs: Collection[str]
) -> bool:
    if params["cost_matrix"] is not None:
        return False  # a matrix names its classes
    return bool(array_costs) or not Costs(**costs_among(params)).is_symmetric


def _require_positive_for_options(policy: Policy) -> None:
    """Refuse limits and other options that need a positive class, if none is known."""
    for name in policy.constraints.limits:
        if policy.is_binary_decision and name != "min_accuracy":
            policy.require_positive(name)
    if policy.prevalence is not None:
        policy.require_positive("prevalence")
    if policy.threshold is not None:
        policy.require_positive("threshold")
    if policy.objective != "cost":
        policy.require_positive("objective")


def _check_table(
    params: Mapping[str, object],
    classes: list[Label],
    positive: int | None,
    array_costs: Collection[str],
) -> CostTable:
    costs = costs_among(params)
    matrix = params["cost_matrix"]
    for name in array_costs:
        if matrix is not None or name in costs:
            other = "cost_matrix" if matrix is not None else f"{name}={costs[name]!r}"
            raise conflict_error(
                f"An array passed to fit as {name}",
                f"the parameter {other}",
                "each sets the same cost",
            )
    check_cost_sources(costs, matrix, array_costs)
    if matrix is None:
        refuse_many_classes(
            classes, "y", ", or pass cost_matrix or objective='balanced_accuracy'"
        )

    sources = costs | dict.fromkeys(array_costs)  # None stands for an array to come
    table = CostTable.checked(sources, matrix, classes, positive)
    for name, source in table.varying.values():
        if np.ndim(source):
            raise ValueError(
                f"{name} is an array, which cannot follow its rows into folds or new "
                "data. Give the name of a column of X, or a function of X."
            )
    return table


def _obstacle_to_threshold(
    table: CostTable, classes: list[Label], *, is_balanced: bool
) -> str | None:
    """Name what rules out a single threshold, if anything, for use in errors."""
    if len(classes) != 2:
        source = "balanced accuracy" if is_balanced else "a cost_matrix"
        return f"{source} for {len(classes)} classes"
    if table.actions != classes:
        return f"the actions {listed(table.actions)}"
    if table.varying:
        name, _ = next(iter(table.varying.values()))
        return f"a {name} per row"
    return None


def _check_threshold(params: Mapping[str, Any], obstacle: str | None) -> float | None:
    """Check a threshold of the user's own."""
    threshold = params["threshold"]
    if threshold is None:
        return None
    if not is_fixed(threshold) or math.isnan(threshold):
        raise ValueError(f"threshold must be a number or None; got {threshold!r}.")
    if obstacle is not None:
        raise conflict_error(
            "threshold", obstacle, "each row gets its own cheapest action"
        )
    for name in LIMIT_PARAMETERS:
        if params[name] is not None:
            raise conflict_error(
                "threshold",
                name,
                "a threshold that is given is not moved to meet a limit. Set one of "
                "them to None",
            )
    return float(threshold)


def _check_caps(
    params: Mapping[str, object],
    actions: list[Label],
    flag: int | None,
    obstacle: str | None,
) -> dict[int, float]:
    """Return the greatest share of each capped action, by its position.

    `flag` is the action that `max_positive_rate` caps, if there is one.
    """
    caps = _check_action_rates(params["max_action_rate"], actions)
    positive_rate = params["max_positive_rate"]
    if positive_rate is not None:
        if flag is None:
            raise conflict_error(
                "max_positive_rate",
                str(obstacle),
                "no action is the flag. Use max_action_rate",
            )
        if flag in caps:
            raise conflict_error(
                "max_positive_rate", "max_action_rate", "each caps the same action"
            )
        caps[flag] = check_proportion("max_positive_rate", positive_rate, "[0, 1]")

    total = sum(caps.values())
    if len(caps) == len(actions) and total < 1:
        raise ValueError(
            "max_action_rate caps every action, at shares that add up to only "
            f"{total:g}. Each row needs an action: leave one uncapped."
        )
    return caps


def _check_action_rates(rates: object, actions: list[Label]) -> dict[int, float]:
    if rates is None:
        return {}
    if not isinstance(rates, Mapping):
        raise ValueError(
            "max_action_rate must map actions to shares, as in "
            f"{{{actions[-1]!r}: 0.1}}; got {rates!r}."
        )

    caps = {}
    for action, share in rates.items():
        if action not in actions:
            raise ValueError(
                f"max_action_rate names {action!r}, which is not among the actions "
                f"{listed(actions)}."
            )
        option = f"max_action_rate[{action!r}]"
        caps[actions.index(action)] = check_proportion(option, share, "[0, 1]")
    return caps


def _check_constraints(
    params: Mapping[str, object], caps: Mapping[int, float]
) -> Constraints:
    """Check the limits, among which the tightest cap counts as `max_positive_rate`."""
    if len(caps) > 1 and params["confidence_level"] is not None:
        raise conflict_error(
            "confidence_level", "caps on several actions", "it is for a single cap"
        )
    tightest_cap = min(caps.values(), default=None)
    return Constraints.checked({**params, "max_positive_rate": tightest_cap})


def _resolve_method(
    method: str, objective: Objective, constraints: Constraints, obstacle: str | None
) -> str:
    """Return the method that "auto" stands for, and refuse one that cannot serve."""
    tuned_options = list(constraints.limits)
    if objective != "cost":
        tuned_options.append("objective")
    _refuse_tuning_under_bayes(method, tuned_options)
    if obstacle is None:
        return "smoothed" if method == "auto" else method

    # A price can keep a cap, but all else needs a threshold.
    conflicts = [name for name in tuned_options if name != "max_positive_rate"]
    if method in ("empirical", "smoothed"):
        conflicts.append(f"method={method!r}")
    if conflicts:
        raise conflict_error(
            conflicts[0],
            obstacle,
            "each row gets its own cheapest action, so there is no single threshold",
        )
    return "calibrated" if method == "auto" else method


def _refuse_tuning_under_bayes(method: str, tuned_options: list[str]) -> None:
    if method == "bayes" and tuned_options:
        raise conflict_error(
            tuned_options[0], "method='bayes'", "it has no held-out rows to choose on"
        )
