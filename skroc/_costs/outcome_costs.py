"""The costs of the four outcomes: numbers, or columns or functions of X."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from skroc._validation.arrays import Array, Numbers, check_amounts
from skroc._validation.frames import read_source
from skroc._validation.messages import counted
from skroc._validation.options import conflict_error, is_number
from skroc._validation.types import Features

# One cost for all rows, the name of a column of X, or a function of X.
CostSource: TypeAlias = float | str | Callable[[Features], ArrayLike]

# What a cost of None means.
DEFAULT_COSTS = {"fp_cost": 1.0, "fn_cost": 1.0, "tp_cost": 0.0, "tn_cost": 0.0}
# For each error, the cost of the right answer on the same true class.
_RIGHT_ANSWER = {"fp_cost": "tn_cost", "fn_cost": "tp_cost"}
_LOSSES_ARE_POSITIVE = "Losses are positive costs, and gains negative ones."


class Costs(NamedTuple):
    """The cost of each outcome: a number, or an array with one per row."""

    fp_cost: Numbers = 1.0
    fn_cost: Numbers = 1.0
    tp_cost: Numbers = 0.0
    tn_cost: Numbers = 0.0

    @property
    def false_alarm(self) -> Numbers:
        """What flagging a negative adds to the cost: C_FP - C_TN (Elkan, 2001)."""
        return self.fp_cost - self.tn_cost

    @property
    def miss(self) -> Numbers:
        """What missing a positive adds to the cost: C_FN - C_TP (Elkan, 2001)."""
        return self.fn_cost - self.tp_cost

    @property
    def is_symmetric(self) -> bool:
        """Whether it makes no difference which class is positive."""
        return bool(
            np.all(self.fp_cost == self.fn_cost)
            and np.all(self.tp_cost == self.tn_cost)
        )


def is_fixed(cost: object) -> TypeGuard[float | Decimal]:
    """Tell one cost for all rows from a cost per row."""
    return is_number(cost) or isinstance(cost, Decimal)


def depends_on_features(
    cost: object,
) -> TypeGuard[str | Callable[[Features], ArrayLike]]:
    """Recognise the name of a column of X, or a function of X."""
    return isinstance(cost, str) or callable(cost)


def check_cost_sources(
    sources: Mapping[str, object], cost_matrix: object, arrays: Collection[str] = ()
) -> None:
    """Check the costs that are given before any rows. `arrays` come with the rows."""
    for name, source in sources.items():
        if is_fixed(source) or depends_on_features(source):
            continue
        if hasattr(source, "__len__"):
            raise ValueError(
                f"{name} is an array, which cannot follow its rows into folds or new "
                f"data. Give the name of a column of X, or a function of X, or pass "
                f"the array to fit, predict and score as {name}=..."
            )
        raise ValueError(
            f"{name} must be a number, the name of a column of X, or a function of X; "
            f"got {source!r}."
        )

    refuse_costs_beside_matrix(sources, cost_matrix)
    refuse_degenerate_costs({**sources, **dict.fromkeys(arrays)})


def refuse_costs_beside_matrix(given: Collection[str], cost_matrix: object) -> None:
    """Refuse a cost that `cost_matrix` would override."""
    if given and cost_matrix is not None:
        raise conflict_error(
            next(iter(given)), "cost_matrix", "the matrix holds every cost"
        )


def refuse_degenerate_costs(given: Mapping[str, object]) -> None:
    """Refuse fixed costs that are infinite, reward an error, or are all alike."""
    costs = {**DEFAULT_COSTS, **given}
    fixed = {name: float(cost) for name, cost in costs.items() if is_fixed(cost)}
    for name, cost in fixed.items():
        _refuse_infinite(name, cost)
    refuse_gain_beside_unset(fixed, unset_error_costs(given))

    pairs = [
        (wrong, right)
        for wrong, right in _RIGHT_ANSWER.items()
        if wrong in fixed and right in fixed
    ]
    for wrong, right in pairs:
        if fixed[wrong] < fixed[right]:
            raise ValueError(
                f"{wrong}={fixed[wrong]} is below {right}={fixed[right]}, so an error "
                f"is cheaper than the right answer. {_LOSSES_ARE_POSITIVE}"
            )
    if len(pairs) == 2 and all(fixed[wrong] == fixed[right] for wrong, right in pairs):
        raise ValueError(
            "fp_cost equals tn_cost and fn_cost equals tp_cost, so all decisions cost "
            "the same. Make at least one error cost more than the right answer."
        )


def _refuse_infinite(name: str, cost: float) -> None:
    if not math.isfinite(cost):
        raise ValueError(
            f"{name} must be finite; got {cost}. To rule an error out, use a "
            "constraint such as min_tpr or max_fpr."
        )


def unset_error_costs(given: Collection[str]) -> tuple[str, ...]:
    """Name the errors whose cost is 1 only by default."""
    return tuple(name for name in _RIGHT_ANSWER if name not in given)


def refuse_gain_beside_unset(costs: Mapping[str, Any], unset: Sequence[str]) -> None:
    """Refuse to add a default cost of 1 to amounts of money."""
    if not unset:
        return
    for name in _RIGHT_ANSWER.values():
        if np.any(costs.get(name, 0) < 0):
            raise ValueError(
                f"{name} holds a gain, so each error needs a cost in the same unit, "
                f"but there is no {' and no '.join(unset)}. Pass {unset[0]}=0 if the "
                "gain forgone is the whole loss."
            )


def check_fixed_costs(given: Mapping[str, object]) -> Costs:
    """Return the four costs, of which those that were given are single numbers."""
    fixed = {}
    for name, cost in given.items():
        if not is_fixed(cost):
            raise ValueError(
                f"{name} must be a single number here; got {type(cost).__name__}. For "
                "a cost per row, use CostSensitiveThresholdClassifier or cost_loss."
            )
        fixed[name] = float(cost)
    refuse_degenerate_costs(fixed)
    return Costs(**fixed)


def read_cost(name: str, source: object, X: Features, n_rows: int) -> Numbers:
    """Return a number or a cost per row, from an array, a column or a function."""
    values = source
    if depends_on_features(source):
        if X is None:
            raise ValueError(
                f"{name} is {source!r:.60}, but there is no X to read it from. Pass "
                "numbers, or the rows that hold the column."
            )
        values = read_source(source, X, name)

    costs: Numbers
    if is_fixed(values):
        costs = float(values)
        _refuse_infinite(name, costs)
    else:
        costs = check_amounts(values, name, n_rows, "y_true" if X is None else "X")

    is_error_cost = name in _RIGHT_ANSWER
    if is_error_cost and np.any(costs < 0):
        raise negative_cost_error(name, np.broadcast_to(costs < 0, n_rows))
    return costs


def negative_cost_error(name: str, is_negative: Array) -> ValueError:
    """Return the error for rows in which an error would be a gain."""
    return ValueError(
        f"{name} is negative in {counted(is_negative.sum())}, first at position "
        f"{is_negative.argmax()}, which makes that error a gain. "
        f"{_LOSSES_ARE_POSITIVE} If an earlier pipeline step has scaled the column, "
        "wrap the whole pipeline in the classifier, so that it sees the raw values."
    )


def given_costs(*values: object) -> dict[str, Any]:
    """Name the four costs, in the order of `Costs`, leaving out those that are None."""
    named = zip(DEFAULT_COSTS, values, strict=True)
    return {name: cost for name, cost in named if cost is not None}


def costs_among(params: Mapping[str, object]) -> dict[str, Any]:
    """Return those of the four costs that are set, among other parameters."""
    return given_costs(*map(params.get, DEFAULT_COSTS))
