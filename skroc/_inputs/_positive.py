"""Which class is positive: the one place that decides it. It is never guessed."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._arrays import is_missing, ordered_levels
from ._messages import listed


class NoPositiveClassError(ValueError, AttributeError):
    """For an attribute that needs `pos_label`, so that ``hasattr`` answers False."""


def is_implied(classes: Sequence[Any]) -> bool:
    """Recognise booleans, {0, 1} and {-1, 1}, whose positive class is 1."""
    return set(classes) <= {0, 1} or set(classes) <= {-1, 1}


def known_positive(classes: Sequence[Any], pos_label: Any) -> Any:
    """Return the class that `pos_label` names or the labels imply, or else None."""
    if pos_label is not None:
        return _find(classes, pos_label)
    if not is_implied(classes):
        return None
    return max(classes) if len(classes) == 2 else 1


def positive_class(classes: Sequence[Any], pos_label: Any) -> Any:
    """Return the positive class, for a result that depends on it."""
    if (label := known_positive(classes, pos_label)) is None:
        raise ValueError(needs_pos_label("The result", classes))
    return label


def positive_or_greater(classes: Sequence[Any], pos_label: Any) -> Any:
    """Return a class to count as positive, for a result that is the same for both.

    A single class may be the negative one. Then 1 stands for the class that is absent.
    """
    if (label := known_positive(classes, pos_label)) is not None:
        return label
    return max(classes) if len(classes) == 2 else 1


def needs_pos_label(subject: str, classes: Sequence[Any]) -> str:
    """Say that something cannot be had until the positive class is named."""
    return (
        f"{subject} depends on which class is positive, and the labels "
        f"{listed(sorted(classes))} do not say. Pass pos_label. Only booleans, "
        "{0, 1} and {-1, 1} need none."
    )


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
