"""What releases up to 1.2.0 stored, under the defaults that they had."""

from collections.abc import Mapping
from typing import Any

from .._decision._fitted import in_own_units
from .._folds._held_out import HeldOut
from .._inputs._costs import DEFAULT_COSTS, is_fixed
from .._inputs._storing import SHAPES, State, unpack

_COST_SCORERS = ("make_cost_scorer", "make_savings_scorer")


def report_from_3(state: State) -> State:
    """Return a state with the same figures."""
    return _unpacked(state)


def scorer_from_3(state: State) -> State:
    """Return a state that gives the same scores."""
    state = _unpacked(state)
    if "_score_func" in state:  # format 1, which scorers did not note
        state["_metric"] = state.pop("_score_func")
    options = state["_kwargs"]
    if state["_name"] in _COST_SCORERS and _may_gain(options):
        state["_kwargs"] = {"fp_cost": 1.0, "fn_cost": 1.0} | options
    return state


def aggregator_from_3(state: State) -> State:
    """Return a state with the same curves, and the same folds if it is fitted again."""
    return _unpacked(state)


def classifier_from_3(state: State) -> State:
    """Return a state that makes the same decisions, and whose parameters say why."""
    state = _unpacked(state)
    if "fp_cost" in state:  # a SelectiveClassifier has no costs
        state.setdefault("objective", "cost")
        state |= _costs_that_were_not_set(state)
    return in_own_units(state) if "_fitted_" in state else state


def _costs_that_were_not_set(state: State) -> dict[str, None]:
    """Write a default cost as None, unless a gain needs it spelt out."""
    arrays = dict.fromkeys(state.get("array_costs_", ()), "an array")
    kept = {"fp_cost", "fn_cost"} - set(arrays) if _may_gain(state | arrays) else ()
    return {
        name: None
        for name, default in DEFAULT_COSTS.items()
        if name not in kept and is_fixed(state[name]) and state[name] == default
    }


def _may_gain(costs: Mapping[str, Any]) -> bool:
    right_answers = (costs.get(name, 0) for name in ("tp_cost", "tn_cost"))
    return any(not is_fixed(cost) or cost < 0 for cost in right_answers)


def _unpacked(state: State) -> State:
    shapes = SHAPES | {"HeldOut": _held_out}
    return {name: unpack(value, shapes) for name, value in state.items()}


def _held_out(checksums: tuple[str | None, ...] = (), **fields: Any) -> HeldOut:
    """Forget the amounts of a function that had been passed to `retune`."""
    held = HeldOut(**fields)
    pairs = zip(held.sources, checksums, strict=False)
    return held.without_amounts_of(s for (_, s), own in pairs if own == "unknown")
