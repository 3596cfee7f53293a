"""Out-of-fold predictions, from whichever source, in the one form that is stored."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._curve._roc import ROCCurve, curve_against_rest, curve_from_rows
from .._folds._loop import Fold
from .._inference._across_folds import ScoredFold
from .._inputs._arrays import Array, as_array, as_column, check_scores
from .._inputs._labels import (
    Target,
    check_target,
    encode_groups,
    refuse_many_classes,
    warn_of_spellings,
)
from .._inputs._options import refuse_together
from .._inputs._positive import positive_class
from .._inputs._tables import check_multiclass, is_table


class Predictions(NamedTuple):
    """Each fold's test rows and scores. Aggregators store a dict of these fields."""

    classes: list[Any]
    positive: int | None  # the positive class's position; None for several classes
    codes: Array  # each row's position in `classes`
    weights: Array | None
    groups: Array | None
    rows: list[Array]
    scores: list[Array]  # a vector per fold, or a table with a column per class

    def against_rest(self, code: int) -> "Predictions":
        """Keep one class's column."""
        return self._replace(positive=code, scores=[s[:, code] for s in self.scores])

    def curves(self, pos_label: Any) -> list[ROCCurve]:
        """Return each fold's curve, given the user's own `pos_label`."""
        assert self.positive is not None
        count = partial(
            curve_from_rows, classes=tuple(self.classes), pos_label=pos_label
        )
        if len(self.classes) > 2:
            count = partial(curve_against_rest, self.classes[self.positive])
        return [
            count(
                self.codes[rows] == self.positive,
                scores,
                None if self.weights is None else self.weights[rows],
            )
            for rows, scores in zip(self.rows, self.scores, strict=True)
        ]

    def for_inference(self) -> list[ScoredFold]:
        """Return the folds as the functions on uncertainty take them."""
        columns = range(len(self.classes)) if self.positive is None else [self.positive]
        return [
            ScoredFold(
                self.codes[rows, None] == np.array(columns),
                scores.reshape(len(rows), -1),
                None if self.weights is None else self.weights[rows],
                rows if self.groups is None else self.groups[rows],
                grouped=self.groups is not None,
            )
            for rows, scores in zip(self.rows, self.scores, strict=True)
        ]

    def first_difference(self, other: "Predictions") -> str | None:
        """Name what keeps two sets of predictions from being paired, if anything."""
        if len(self.rows) != len(other.rows) or not all(
            map(np.array_equal, self.rows, other.rows)
        ):
            return "splits"
        names = {
            "classes": "labels",
            "codes": "labels",
            "positive": "pos_label",
            "weights": "sample_weight",
            "groups": "groups",
        }
        for field, name in names.items():
            if not np.array_equal(getattr(self, field), getattr(other, field)):
                return name
        return None


def choose_positive(classes: Sequence[Any], pos_label: Any, y: Any) -> int | None:
    """Return the positive class's position, or None if each takes its turn."""
    if len(classes) == 2:
        return list(classes).index(positive_class(classes, pos_label, y=y))
    warn_of_spellings(classes, "y")
    if pos_label is not None:
        raise refuse_together(
            "pos_label",
            f"the {len(classes)} classes {classes!r:.80}",
            "each gets its own curve, in per_class_",
        )
    return None


def collect(target: Target, positive: int | None, folds: Sequence[Fold]) -> Predictions:
    """Gather the folds, each in row order and without rows of zero weight."""
    rows, scores = [], []
    for fold in folds:
        order = np.argsort(fold.rows, kind="stable")
        if target.weights is not None:
            order = order[target.weights[fold.rows[order]] > 0]
        if len(order):
            rows.append(fold.rows[order])
            scores.append(fold.scores[order])
    classes = target.classes.tolist()
    weights = None if target.weights is None else target.weights.copy()
    return Predictions(
        classes, positive, target.codes, weights, target.groups, rows, scores
    )


def split_stored(
    y_true: Any, y_score: Any, folds: Any, sample_weight: Any, groups: Any
) -> tuple[Target, list[Fold]]:
    """Check stored predictions, and cut them up by their fold labels."""
    labels = as_column(y_true, "y_true")
    target = check_target(labels, labels, sample_weight, groups, "y_true")
    if is_table(as_array(y_score, "y_score"), 3):
        scores = check_multiclass(labels, y_score, quiet=True).scores
    else:
        refuse_many_classes(
            target.classes.tolist(), "y_true", ", or pass a column of scores per class"
        )
        scores = check_scores(y_score, len(labels))
    numbers = encode_groups(folds, "folds", len(labels), "y_true")
    # The narrowest integers get NumPy's radix sort.
    order = np.argsort(numbers.astype(np.min_scalar_type(numbers.max())), kind="stable")
    parts = np.split(order, np.cumsum(np.bincount(numbers))[:-1])
    return target, [Fold(rows, scores[rows], {}) for rows in parts]
