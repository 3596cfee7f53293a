"""The measures of a table of classes by actions that is larger than two by two."""

from typing import Any, NamedTuple

import numpy as np

from .._curve._class_measures import CLASS_MEASURES
from .._curve._measures import MEASURES, Measure, share_of_cells
from .._inputs._arrays import Array

# The limits of a figure of all the classes cost the cube of their number.
_MOST_CLASSES = 100


class Table(NamedTuple):
    """What the rows and the columns stand for."""

    classes: list[Any]
    actions: list[Any]
    positive: int | None
    abstention: int | None  # the action that leaves a row undecided

    @property
    def cells(self) -> Array:
        """The number of each cell, by class and action."""
        shape = len(self.classes), len(self.actions)
        return np.arange(np.prod(shape)).reshape(shape)

    def measures(self) -> dict[str, Measure]:
        """Return all that describe it."""
        if self.actions == self.classes:
            whole = CLASS_MEASURES if len(self.classes) <= _MOST_CLASSES else {}
            accuracy, *of_each = self._of_classes("").items()
            return dict([accuracy, *whole.items(), *of_each])
        if self.abstention is None:
            return self._of_actions()
        cells = self.cells
        undecided = _share("Share undecided", cells[:, self.abstention], cells)
        found = {"abstain_rate": undecided}
        if self.positive is None:
            return found | self._of_classes(" among the decided")
        return self._of_actions() | found | self._of_zones()

    def _decided(self) -> Array:
        """Return the cells whose action is a class, by true and predicted class."""
        return self.cells[:, [self.actions.index(label) for label in self.classes]]

    def _of_classes(self, among: str) -> dict[str, Measure]:
        cells = self._decided()
        found = {"accuracy": _share(f"Accuracy{among}", cells.diagonal(), cells)}
        for k, label in enumerate(self.classes):
            found[f"recall[{label}]"] = _share(
                f"Recall of {label}{among}", cells[k, k], cells[k]
            )
            found[f"precision[{label}]"] = _share(
                f"Precision of {label}", cells[k, k], cells[:, k]
            )
        return found

    def _of_zones(self) -> dict[str, Measure]:
        """An undecided row is neither missed nor falsely flagged."""
        order = slice(None, None, 1 if self.positive else -1)
        (tn, fp), (fn, tp) = decided = self._decided()[order, order]
        negatives, positives = self.cells[order]
        return {
            "accuracy": _share("Accuracy among the decided", [tp, tn], decided),
            "precision": _share("Precision (PPV) among the decided", tp, [tp, fp]),
            "npv": _share("NPV among the decided", tn, [tn, fn]),
            "tpr": _share(
                "Sensitivity: positives not ruled out",
                positives[positives != fn],
                positives,
            ),
            "fpr": _share("False positive rate: negatives ruled in", fp, negatives),
            "specificity": _share(
                "Specificity: negatives not ruled in",
                negatives[negatives != fp],
                negatives,
            ),
        }

    def _of_actions(self) -> dict[str, Measure]:
        found = {}
        for k, words in self._in_words().items():
            action, given = self.actions[k], self.cells[:, k]
            found[f"share[{action}]"] = _share(f"Share {words}", given, self.cells)
            for label, cell in zip(self.classes, given, strict=True):
                title = f"  {label} among those {words}"
                found[f"share[{label}|{action}]"] = _share(title, cell, given)
            if self.positive is not None:
                is_given = np.arange(len(self.actions)) == k
                found[f"lr[{action}]"] = MEASURES["lr_positive"]._replace(
                    title=f"  likelihood ratio if {words}",
                    layout=flagging_layout(self.positive, is_given),
                )
        return found

    def _in_words(self) -> dict[int, str]:
        """Say what each action does to a row. Zones come in rising order."""
        if self.abstention is None or self.positive is None:
            return {k: f"given {action}" for k, action in enumerate(self.actions)}
        sides = 1 - self.positive, self.positive
        low, high = (self.actions.index(self.classes[k]) for k in sides)
        return {low: "ruled out", self.abstention: "undecided", high: "ruled in"}


def flagging_layout(positive: int, is_flag: Array) -> Array:
    """Say whether each of two classes, under each action, is a tp, fp, fn or tn."""
    is_negative = np.arange(2)[:, None] != positive
    return is_negative + 2 * ~is_flag


def shares_of_actions(actions: list[Any], cells: Array) -> dict[str, Measure]:
    """Return each action's share of all rows. `cells` is by class and action."""
    return {
        f"share[{action}]": _share(f"Share given {action}", given, cells)
        for action, given in zip(actions, cells.T, strict=True)
    }


def _share(title: str, part: Any, whole: Any) -> Measure:
    return share_of_cells(title, np.ravel(part).tolist(), np.ravel(whole).tolist())
