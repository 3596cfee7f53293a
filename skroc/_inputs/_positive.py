"""Which class is positive: the one place that decides it, and warns of a doubt."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._arrays import is_missing, ordered_levels
from ._messages import listed, warn


def positive_class(
    classes: Sequence[Any], pos_label: Any, *, quiet: bool = False, y: Any = None
) -> Any:
    """Return `pos_label`, else the greater of the sorted classes.

    A choice among text labels comes with a warning. `quiet` is for a caller whose
    result does not depend on it, or that will ask again before one does. `y` is the
    labels as the user holds them, whose own order may disagree with ours.

    With a single class the positive one may be absent. It is then `pos_label` or
    1, which decides only the side that the rows are counted on.
    """
    if pos_label is not None:
        return _find(classes, pos_label)
    if len(classes) < 2:
        return 1
    if is_reordered(y, classes) or (isinstance(classes[-1], str | bytes) and not quiet):
        warn(
            f"pos_label is not set, so {classes[-1]!r}, the last label in sorted "
            "order, is taken as the positive class. The result depends on that choice: "
            "pass pos_label to confirm or change it."
        )
    return classes[-1]


def is_reordered(y: Any, classes: Sequence[Any]) -> bool:
    """Tell whether y is an ordered categorical that ranks the classes otherwise."""
    ranked = [level for level in ordered_levels(y) or () if level in classes]
    return len(ranked) == len(classes) and ranked != list(classes)


def _find(classes: Sequence[Any], pos_label: Any) -> Any:
    if np.ndim(pos_label) == 0 and not is_missing(pos_label):
        if pos_label in classes:
            return classes[list(classes).index(pos_label)]
        is_text = isinstance(pos_label, str)
        if len(classes) < 2 and all(isinstance(c, str) == is_text for c in classes):
            return pos_label
    recoded = (
        " Voting, stacking and some other wrappers recode y before their members see "
        "it. Inside one, give the class's position in sorted order."
    )
    raise ValueError(
        f"pos_label={pos_label!r} is not among the labels found: {listed(classes)}."
        + (recoded if list(classes) == [0, 1] else "")
    )
