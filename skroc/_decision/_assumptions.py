"""Where expected figures fail even if nothing has changed: the score is not all."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._folds._estimator import held_out_of
from .._folds._held_out import HeldOut
from .._inference._across_folds import held_out_units
from .._inputs._arrays import Array
from .._inputs._decisions import Decisions
from .._inputs._messages import listed
from ._fitted import Decider, Fitted
from ._reference import Reference

_CLEARLY = 3  # standard errors


def refuse_informed_baselines(
    baselines: Mapping[Any, Any], rows: Decisions, scores: Array, model: Decider
) -> None:
    """Refuse baselines that decide on more than the model's scores.

    The model's risks cannot credit them with what they know, so it wins by default.
    """
    informed = [
        name
        for name, baseline in baselines.items()
        if not (
            _has_same_scores(baseline, model) or _is_by_cuts(rows.actions[name], scores)
        )
    ]
    if informed:
        raise ValueError(
            f"The baselines {listed(informed)} cannot be compared without outcomes. "
            "Such rows are judged by the model's own risks, which miss whatever else "
            "those baselines know, and so favour the model. Wait for the outcomes, or "
            "use a baseline on the same scores, such as a copy from retune."
        )


def _has_same_scores(baseline: Any, model: Decider) -> bool:
    """Recognise a retuned copy, or another fit of the same model on the same rows."""
    if not hasattr(baseline, "rule_"):
        return False
    own, other = held_out_of(model), held_out_of(baseline)
    if own is None or other is None:
        return baseline.estimator_ is model.estimator_
    return np.array_equal(own.scores, other.scores)


def _is_by_cuts(actions: Array, scores: Array) -> bool:
    """Tell whether each action has a range of the scores to itself."""
    used = np.flatnonzero(np.bincount(actions))
    if len(used) == 1 or scores.ndim > 1:
        return len(used) == 1
    parts = [scores[actions == action] for action in used]
    ends = np.array(sorted((part.min(), part.max()) for part in parts))
    return bool(np.all(ends[:-1, 1] < ends[1:, 0]))


def telling_amounts(fitted: Fitted, held: HeldOut, reference: Reference) -> list[str]:
    """Name the costs whose size foretold the held-out outcomes, beyond the score."""
    table = fitted.policy.table
    if not table.varying or not held.has_costs(table):
        return []
    risks = fitted.least_cost().risks(held.scores).T
    bins, units = reference.bins_of(held.scores, risks), held_out_units(held, True)
    found = {}
    for cell, (name, amounts) in held.priced(table, "A report").varying.items():
        # The score test of the amount as a covariate, within bins of the score.
        means = np.bincount(bins, units.weights * amounts) / np.bincount(
            bins, units.weights
        )
        outcomes, own = held.codes == cell[0], risks[cell[0]]
        terms = (amounts - means[bins]) * (outcomes - own)
        if (units.weights @ terms) ** 2 > _CLEARLY**2 * units.variance(terms):
            weighed = units.weights * amounts
            source = table.varying[cell][1]
            found[repr(source) if isinstance(source, str) else name] = (
                weighed @ outcomes / (weighed @ own)
            )
    return [
        f"The expected costs would be biased, and are left out. {name} foretells the "
        "outcome beyond the score: on the held-out rows, those amounts came to "
        f"{ratio:.2f} times what the risks gave. Make it a feature of the model, and "
        "fit again."
        for name, ratio in found.items()
    ]
