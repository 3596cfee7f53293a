"""Labels: which classes there are, and which one is positive."""

from collections.abc import Sequence
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from ._arrays import (
    Array,
    as_column,
    check_length,
    check_scores,
    check_weights,
    count_rows,
    is_missing,
    refuse_empty,
    refuse_missing,
)
from ._messages import counted, listed, warn


def distinct_values(column: Array, name: str) -> list[Any]:
    """Return the sorted distinct values as Python objects, refusing missing ones."""
    if column.size == 0:
        return []
    if column.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold labels.")
    if column.dtype.kind in "biuf":
        # Two classes, the usual case, are found without sorting.
        low, high = column.min().item(), column.max().item()
        if not np.isfinite([float(low), float(high)]).all():
            bad = np.count_nonzero(~np.isfinite(column))
            refuse_missing(name, bad, "missing (NaN) or infinite")
        if low == high:
            return [low]
        adjacent = column.dtype.kind != "f" and high - low == 1
        if adjacent or ((column == low) | (column == high)).all():
            return [low, high]
        return np.unique(column).tolist()
    values = column.ravel().tolist()
    try:
        distinct = set(values)
    except TypeError as error:
        raise ValueError(f"{name} must hold one plain value per row.") from error
    if any(map(is_missing, distinct)):
        refuse_missing(name, sum(map(is_missing, values)))
    return sort_labels(distinct, name)


def sort_labels(labels: Any, name: str) -> list[Any]:
    """Sort labels, which must be of one kind."""
    plain = [item.item() if isinstance(item, np.generic) else item for item in labels]
    try:
        return sorted(plain)
    except TypeError as error:
        raise ValueError(
            f"{name} mixes labels of different types: "
            f"{listed(sorted(plain, key=repr))}. Convert them to one type."
        ) from error


def find_classes(labels: Array, name: str = "y_true") -> list[Any]:
    """Return the sorted classes, refusing what looks like scores."""
    classes = distinct_values(labels, name)
    numbers: list[Any] = [label for label in classes if isinstance(label, Number)]
    if any(label % 1 for label in numbers):
        raise ValueError(
            f"{name} looks continuous, with values {listed(classes, 4)}, where class "
            "labels are expected. Are labels and scores swapped, or is a threshold "
            "still to be applied?"
        )
    return classes


def refuse_many_classes(classes: Sequence[Any], name: str, mend: str = "") -> None:
    """Refuse a third label where two are expected."""
    if len(classes) > 2:
        raise ValueError(
            f"Only binary classification is supported. {name} has {len(classes)} "
            f"labels: {listed(classes)}. Look for differences in spelling{mend}."
        )


class Target(NamedTuple):
    """The checked labels and weights of a call to `fit`."""

    classes: Array
    codes: Array  # each row's position in `classes`
    weights: Array | None
    groups: Array | None  # numbered from 0

    @property
    def labels(self) -> Array:
        """The labels, in a type that every estimator takes."""
        return self.classes[self.codes]


def check_target(
    X: Any, y: Any, sample_weight: Any, groups: Any, name: str = "y"
) -> Target:
    """Check that there is a label for each row of X, and two classes or more."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None.")
    labels = as_column(y, name)
    refuse_empty(name, len(labels))
    check_length(name, len(labels), count_rows(X), "X")
    classes = find_classes(labels, name)
    weights = check_weights(sample_weight, len(labels), name)
    kept = labels if weights is None else labels[weights > 0]
    if len(present := distinct_values(kept, name)) < 2:
        raise ValueError(
            f"{name} has only one class: {counted(len(kept))} of {present[0]!r} and "
            "0 of any other, rows of zero weight aside. Two classes are needed."
        )
    # Estimators refuse numbers that are held as objects.
    is_boxed = labels.dtype == object and isinstance(classes[0], Number)
    return Target(
        np.array(classes, dtype=None if is_boxed else labels.dtype),
        encode_labels(labels, classes, name),
        weights,
        check_groups(groups, len(labels), name),
    )


def positive_class(classes: Sequence[Any], pos_label: Any) -> Any:
    """Return `pos_label`, else the greater label.

    With a single class the positive one may be absent. It is then `pos_label` or
    1, which decides only the side that the rows are counted on.
    """
    if pos_label is None:
        return classes[-1] if len(classes) > 1 else 1
    if np.ndim(pos_label) == 0 and not is_missing(pos_label):
        if pos_label in classes:
            return classes[list(classes).index(pos_label)]
        is_text = isinstance(pos_label, str)
        if len(classes) < 2 and all(isinstance(c, str) == is_text for c in classes):
            return pos_label
    raise ValueError(
        f"pos_label={pos_label!r} is not among the labels found: {listed(classes)}."
    )


def refuse_unknown_labels(
    found: Sequence[Any], classes: Sequence[Any], name: str
) -> None:
    """Refuse labels outside `classes`."""
    if unknown := [label for label in found if label not in classes]:
        raise ValueError(
            f"{name} has the labels {listed(unknown)}, which are not among the "
            f"classes {listed(classes)}."
        )


def encode_labels(labels: Array, classes: Sequence[Any], name: str) -> Array:
    """Return each row's position in `classes`."""
    refuse_unknown_labels(find_classes(labels, name), classes, name)
    codes = np.zeros(len(labels), dtype=np.intp)
    for code, label in enumerate(classes):
        codes += code * (labels == label)
    return codes


def check_class_order(labels: Any) -> list[Any]:
    """Return the user's `labels` argument as a list without repeats."""
    column = as_column(labels, "labels")
    if len(distinct_values(column, "labels")) != len(column):
        raise ValueError(f"labels must be unique; got {listed(column.tolist())}.")
    return column.tolist()


def encode_groups(values: Any, name: str, n_rows: int, other: str) -> Array:
    """Number the distinct values of a column of group or fold names from 0."""
    column = as_column(values, name)
    check_length(name, len(column), n_rows, other)
    if column.dtype.kind in "iu" and 0 <= column.min() <= column.max() < len(column):
        # Small whole numbers, the usual case, are numbered without sorting.
        column = column.astype(np.intp, copy=False)
        return (np.cumsum(np.bincount(column) > 0) - 1)[column]
    distinct = np.fromiter(distinct_values(column, name), dtype=column.dtype)
    return np.searchsorted(distinct, column)


def check_groups(groups: Any, n_rows: int, other: str = "y_true") -> Array | None:
    """Return each row's group number, if the user gave groups."""
    return None if groups is None else encode_groups(groups, "groups", n_rows, other)


class BinaryRows(NamedTuple):
    """Checked rows of a problem with two classes."""

    positive: Array
    scores: Array
    weights: Array | None
    classes: tuple[Any, ...]  # those that carry weight


def warn_if_assumed(classes: Sequence[Any], pos_label: Any) -> None:
    """Warn before a result that depends on which class is positive."""
    if pos_label is None and len(classes) == 2 and isinstance(classes[1], str | bytes):
        warn(
            f"pos_label is not set, so {classes[1]!r}, the last label in sorted order, "
            "is taken as the positive class. The result depends on that choice: pass "
            "pos_label to confirm or change it."
        )


def check_binary(
    y_true: Any,
    y_score: Any,
    pos_label: Any = None,
    sample_weight: Any = None,
    *,
    score_name: str = "y_score",
    partial: bool = False,
) -> BinaryRows:
    """Check labels, scores and weights. A `partial` batch of rows may be empty."""
    labels = as_column(y_true, "y_true")
    if not partial:
        refuse_empty("y_true", len(labels))
    classes = find_classes(labels)
    scores = check_scores(y_score, len(labels), score_name)
    weights = check_weights(sample_weight, len(labels), partial=partial)
    if weights is not None and not weights.all():
        classes = distinct_values(labels[weights > 0], "y_true")
    refuse_many_classes(classes, "y_true", ", or pass a column of scores per class")
    label = positive_class(classes, pos_label)
    positive = labels == label if label in classes else np.zeros(len(labels), bool)
    return BinaryRows(positive, scores, weights, tuple(classes))
