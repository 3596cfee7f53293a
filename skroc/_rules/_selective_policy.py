"""Floors and a label for the undecided rows, checked into a policy."""

from collections.abc import Mapping
from typing import Any

from .._curve._constraints import Constraints
from .._inputs._abstention import abstaining_table, check_abstain_label
from .._inputs._messages import listed
from .._inputs._options import check_prevalence, refuse_together
from ._floors import FLOOR_NAMES
from ._policy import Policy, check_sides, find_positive

# The parameters that can change without any training.
SELECTIVE_PARAMETERS = (*FLOOR_NAMES, "confidence_level", "abstain_label", "prevalence")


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
