"""Which measures describe a table of true classes by actions.

The table's cells are numbered, and a share is defined by the numbers of the cells in
its numerator and its denominator. The measures come in the order that they are printed.
"""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from skroc._results.measure_key import MeasureKey, decision_key
from skroc._roc.confusion_measures import (
    MEASURES,
    MULTICLASS_MEASURES,
    Measure,
    proportion_measure,
)
from skroc._validation.arrays import Array
from skroc._validation.types import Label

Measures: TypeAlias = dict[MeasureKey, Measure]

# The limits of a measure of all the classes cost the cube of their number.
_MAX_CLASSES = 100


def number_cells(n_classes: int, n_actions: int) -> Array:
    """Return the number of each cell, as class by action."""
    return np.arange(n_classes * n_actions).reshape(n_classes, n_actions)


def flagging_layout(positive: int, is_flag: Array) -> Array:
    """Return 0, 1, 2 or 3 for tp, fp, fn or tn, as class by action."""
    is_negative = np.arange(2)[:, None] != positive
    return is_negative + 2 * ~is_flag


def with_keys(measures: Mapping[str, Measure]) -> Measures:
    """Key some measures that take no arguments."""
    return {decision_key(family): measure for family, measure in measures.items()}


def share_measure(title: str, numerator: ArrayLike, denominator: ArrayLike) -> Measure:
    """Return the share that some cells make of others, given their numbers."""
    return proportion_measure(
        title, np.ravel(numerator).tolist(), np.ravel(denominator).tolist()
    )


def action_shares(actions: list[Label], cells: Array) -> Measures:
    """Return each action's share of all rows."""
    return {
        decision_key("share", action): share_measure(
            f"Share given {action}", column, cells
        )
        for action, column in zip(actions, cells.T, strict=True)
    }


def table_measures(
    classes: list[Label],
    actions: list[Label],
    positive: int | None,
    abstention: int | None,
) -> Measures:
    """Return the measures of any rule that does more than flag rows.

    `abstention` is the index of the action that leaves a row undecided.
    """
    cells = number_cells(len(classes), len(actions))
    if actions == classes:
        overall = {"accuracy": share_measure("Accuracy", cells.diagonal(), cells)}
        if len(classes) <= _MAX_CLASSES:
            overall |= MULTICLASS_MEASURES
        return with_keys(overall) | _class_measures(classes, cells, "")
    if abstention is None:
        phrases = {k: f"given {action}" for k, action in enumerate(actions)}
        return _action_measures(classes, actions, positive, phrases)

    class_actions = [actions.index(label) for label in classes]
    decided = cells[:, class_actions]
    overall = {
        "abstain_rate": share_measure("Share undecided", cells[:, abstention], cells)
    }
    if positive is None:
        suffix = " among the decided"
        overall["accuracy"] = share_measure(
            f"Accuracy{suffix}", decided.diagonal(), decided
        )
        return with_keys(overall) | _class_measures(classes, decided, suffix)

    zones = {  # in the order of rising risk
        class_actions[1 - positive]: "ruled out",
        abstention: "undecided",
        class_actions[positive]: "ruled in",
    }
    overall |= _abstaining_rates(cells, decided, positive)
    return _action_measures(classes, actions, positive, zones) | with_keys(overall)


def _class_measures(classes: list[Label], cells: Array, recall_suffix: str) -> Measures:
    """Return each class's recall and precision. `cells` is true by predicted class."""
    measures = {}
    for k, label in enumerate(classes):
        measures[decision_key("recall", label)] = share_measure(
            f"Recall of {label}{recall_suffix}", cells[k, k], cells[k]
        )
        measures[decision_key("precision", label)] = share_measure(
            f"Precision of {label}", cells[k, k], cells[:, k]
        )
    return measures


def _action_measures(
    classes: list[Label],
    actions: list[Label],
    positive: int | None,
    phrases: dict[int, str],
) -> Measures:
    """Return each action's share, its mix of classes, and its likelihood ratio.

    The last is P(action | positive) / P(action | negative). `phrases` says, by the
    action's index, what it does to a row.
    """
    cells = number_cells(len(classes), len(actions))
    measures = {}
    for k, phrase in phrases.items():
        action = actions[k]
        column = cells[:, k]
        measures[decision_key("share", action)] = share_measure(
            f"Share {phrase}", column, cells
        )
        for label, cell in zip(classes, column, strict=True):
            measures[decision_key("share", label, action)] = share_measure(
                f"  {label} among those {phrase}", cell, column
            )
        if positive is not None:
            measures[decision_key("lr", action)] = MEASURES["lr_positive"]._replace(
                title=f"  likelihood ratio if {phrase}",
                layout=flagging_layout(positive, np.arange(len(actions)) == k),
            )
    return measures


def _abstaining_rates(
    cells: Array, decided: Array, positive: int
) -> dict[str, Measure]:
    """Return the usual rates. An undecided row is neither a miss nor a false alarm."""
    order = [1 - positive, positive]
    negatives, positives = cells[order]
    decided = decided[np.ix_(order, order)]
    (tn, fp), (fn, tp) = decided
    return {
        "accuracy": share_measure("Accuracy among the decided", [tp, tn], decided),
        "precision": share_measure("Precision (PPV) among the decided", tp, [tp, fp]),
        "npv": share_measure("NPV among the decided", tn, [tn, fn]),
        "tpr": share_measure(
            "Sensitivity: positives not ruled out",
            positives[positives != fn],
            positives,
        ),
        "fpr": share_measure("False positive rate: negatives ruled in", fp, negatives),
        "specificity": share_measure(
            "Specificity: negatives not ruled in", negatives[negatives != fp], negatives
        ),
    }
