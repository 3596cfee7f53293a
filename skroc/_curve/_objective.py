"""What a threshold is chosen to make best: cost, a measure, or the user's function."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeAlias

import numpy as np

from .._inputs._arrays import Array
from .._inputs._costs import Costs
from .._inputs._messages import warn
from .._inputs._options import refuse_together
from ._measures import MEASURES, check_measure
from ._operating import Cuts

Objective: TypeAlias = str | Callable[..., Any]

# The limits that keep a threshold from running to one end.
_STOPS = {
    "everybody": ("max_fpr", "max_positive_rate", "min_precision"),
    "nobody": ("min_tpr",),
}
_RANKINGS = ("auc", "auk", "gini", "h_measure", "average_precision", "roc_auc")
# Values that differ only by rounding are equal.
_ROUNDING = 1e-12


def check_objective(
    given: Any, costs: Sequence[str], limits: Collection[str]
) -> Objective:
    """Return the objective, given the names of the costs and limits that are set."""
    objective = given
    if isinstance(objective, str) and objective == "auto":
        if costs or not limits:
            return "cost"
        # With no cost to weigh against it, a limit is an allowance to be used up.
        return "specificity" if set(limits) == {"min_tpr"} else "tpr"
    if isinstance(objective, str) and objective.startswith(_RANKINGS):
        raise ValueError(
            f"objective={objective!r} judges the ranking, which no threshold changes. "
            "Use it as a search's scoring, and give a measure such as 'youden' here."
        )
    if not callable(objective):
        objective = check_measure("objective", objective)
    if objective != "cost" and costs:
        raise refuse_together(
            costs[0],
            f"objective={given!r}",
            "costs are used only by objective='cost'. Leave out one or the other",
        )
    return objective


def require_limit(objective: Objective, limits: Collection[str]) -> None:
    """Refuse to tune on an objective that nothing keeps from one end of the curve."""
    end = favoured_end(objective)
    if end is None or set(_STOPS[end]) & set(limits):
        return
    advice = f"Add a limit such as {_STOPS[end][0]}, or use 'f1' or 'youden'."
    name, everybody = f"objective={objective!r}", float(end == "everybody")
    if np.isfinite(Cuts(everybody, everybody, 1.0, 1.0, None).measure(str(objective))):
        raise ValueError(f"{name} is always best when {end} is flagged. {advice}")
    warn(f"{name} is usually best when almost {end} is flagged. {advice}")


def favoured_end(objective: Objective) -> str | None:
    """Name the end of the curve that an objective runs to, until a limit stops it."""
    is_measure = isinstance(objective, str) and objective in MEASURES
    return MEASURES[str(objective)].favours if is_measure else None


def gains(objective: Objective, cuts: Cuts, costs: Costs) -> Array:
    """Return the objective at each cut, signed so that higher is better."""
    if objective == "cost":
        return -cuts.mean_cost(Costs(costs.false_alarm, costs.miss))
    if isinstance(objective, str):
        return MEASURES[objective].sign * cuts.measure(objective)
    shares = np.broadcast_arrays(*cuts.shares())
    form = "objective must be a function f(tp, fp, fn, tn) of four arrays of shares"
    try:
        with np.errstate(divide="ignore", invalid="ignore"):
            values = np.asarray(objective(*(s.flatten() for s in shares)), dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{form}, but calling it so raised: {error}") from error
    if values.shape != (shares[0].size,):
        raise ValueError(
            f"{form} that returns one like them; got shape {values.shape}."
        )
    return values.reshape(shares[0].shape)


def best_cut(
    objective: Objective, cuts: Cuts, costs: Costs, allowed: Any = True
) -> int:
    """Return the index of the best cut; of equals, the one that flags least."""
    values = np.where(allowed, gains(objective, cuts, costs), np.nan)
    if np.isnan(best := np.fmax.reduce(values)):
        raise ValueError(
            f"objective={objective!r} is undefined (NaN) at every threshold that meets "
            "the limits. Loosen them."
        )
    is_best = values >= (best - _ROUNDING * abs(best) if np.isfinite(best) else best)
    index = int(np.argmax(is_best))
    if objective != "cost":
        # More true positives for no more false ones are never worse.
        index = int(np.flatnonzero(is_best & (cuts.fp == cuts.fp[index]))[-1])
    return index
