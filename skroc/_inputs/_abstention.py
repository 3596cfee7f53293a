"""The label of a row that is left undecided."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from ._arrays import is_missing
from ._cost_table import CostTable
from ._labels import spelling
from ._messages import listed


def check_abstain_label(label: Any, classes: Sequence[Any]) -> Any:
    """Return the user's label, or else a default that is none of the classes."""
    spellings = [spelling(own) for own in classes]
    if label is None:
        is_text = isinstance(classes[0], str)
        label = "abstain" if is_text else -1
        while label in spellings:
            label = f"{label}_" if is_text else label - 1
        return label
    label = label.item() if isinstance(label, np.generic) else label
    is_whole = isinstance(label, Real) and not is_missing(label) and label % 1 == 0
    if not (isinstance(label, str) or is_whole):
        raise ValueError(
            f"abstain_label must be text or a whole number; got {label!r}. A missing "
            "value will not do, since it could not be told from a lost decision."
        )
    if spelling(label) in spellings:
        raise ValueError(
            f"abstain_label={label!r} is one of the classes, {listed(classes)}. Choose "
            "a label that no true outcome has."
        )
    return label


def abstaining_table(classes: Sequence[Any], label: Any) -> CostTable:
    """Return the classes and then the label as actions, where only an error costs."""
    errors = 1 - np.eye(len(classes))
    return CostTable([*classes, label], np.c_[errors, np.zeros(len(classes))], {})


def refuse_unpriced_abstention(model: object, actions: Sequence[Any]) -> None:
    """Refuse to price a model that abstains by costs that have no such action."""
    label = getattr(model, "abstain_label_", None)
    if label is not None and label not in actions:
        raise ValueError(
            f"The SelectiveClassifier leaves rows undecided, as {label!r}, which has "
            "no cost here. Give it a text abstain_label, and use a cost_matrix with a "
            "column of that name."
        )
