"""Labels: which classes there are, and which one is positive. It is never guessed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from numbers import Number
from typing import Any, Self

import numpy as np

from skroc._persistence.records import stored_as
from skroc._validation.arrays import (
    Array,
    Rows,
    as_column,
    check_length,
    check_scores,
    check_weights,
    count_rows,
    is_missing,
    ordered_levels,
    refuse_empty,
    refuse_missing,
)
from skroc._validation.messages import counted, listed
from skroc._validation.options import MAX_CLASSES

# Up to this many, a pass over the rows for each class beats a look-up for each row.
_FEW_CLASSES = 16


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


def refuse_many_classes(classes: Sequence[Any], name: str, advice: str = "") -> None:
    """Refuse a third label where two are expected."""
    if len(classes) > 2:
        raise ValueError(
            f"Only binary classification is supported. {name} has {len(classes)} "
            f"labels: {listed(classes)}. Look for differences in spelling{advice}."
        )


def spelling(label: Any) -> Any:
    """Return what is left of a label when case and outer spaces are ignored."""
    return label.strip().casefold() if isinstance(label, str) else label


def twin_spellings(labels: Sequence[Any], name: str) -> str | None:
    """Describe two labels that are probably one, typed in two ways."""
    first: dict[Any, Any] = {}
    for label in labels:
        if (other := first.setdefault(spelling(label), label)) != label:
            return (
                f"{name} has the labels {other!r} and {label!r}, which differ only in "
                "case or spaces."
            )
    return None


def refuse_twin_spellings(classes: Sequence[Any], name: str) -> None:
    """Refuse classes that are probably one."""
    if twins := twin_spellings(classes, name):
        raise ValueError(
            f"{twins} If they are one class, unify the spelling. If not, rename one."
        )


@stored_as("labels")
@dataclass(frozen=True, kw_only=True)
class Labels:
    """Each row's true class, with the weights and groups that came beside it."""

    classes: list[Any]
    codes: Array  # each row's position in `classes`, or -1 where it has no outcome
    positive: int | None = None  # that class's position, if there is one
    is_positive_known: bool = True  # False where `positive` is only the greater label
    weights: Array | None = None
    groups: Array | None = None  # numbered from 0
    dtype: np.dtype[Any] | None = None  # of y, which `classes_` must have too

    @property
    def n_rows(self) -> int:
        """The number of rows, whatever their weights."""
        return len(self.codes)

    @cached_property
    def is_positive(self) -> Array:
        """Whether each row is of the positive class."""
        return self.codes == self.positive

    @property
    def class_array(self) -> Array:
        """The classes, as an estimator's `classes_`."""
        return np.array(self.classes, dtype=self.dtype)

    @property
    def y(self) -> Array:
        """The labels themselves, in a type that every estimator takes."""
        return self.class_array[self.codes]

    def take(self, rows: Rows) -> Self:
        """Keep some of the rows."""
        return replace(
            self,
            codes=self.codes[rows],
            weights=None if self.weights is None else self.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
        )

    def with_weight(self, rows: Array) -> Array:
        """Keep those of some positions whose rows have a weight above zero."""
        return rows if self.weights is None else rows[self.weights[rows] > 0]

    def has_classes(self, rows: Array) -> Array:
        """Mark the classes that have weight among some rows."""
        codes = self.codes[self.with_weight(rows)]
        return np.bincount(codes, minlength=len(self.classes)) > 0

    def indicators(self) -> Array:
        """Return a column for each class, which is True in that class's rows."""
        return self.codes[:, None] == np.arange(len(self.classes))


def check_target(
    X: Any, y: Any, sample_weight: Any, groups: Any, name: str = "y"
) -> Labels:
    """Check that there is a label for each row of X, and two classes or more."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None.")
    labels = as_column(y, name)
    refuse_empty(name, len(labels))
    check_length(name, len(labels), count_rows(X), "X")
    classes = find_classes(labels, name)
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"{name} has {len(classes):,} classes in {counted(len(labels))}, above the "
            f"limit of {MAX_CLASSES:,}. Is it an id column, or an amount?"
        )
    weights = check_weights(sample_weight, len(labels), name)
    kept = labels if weights is None else labels[weights > 0]
    if len(present := distinct_values(kept, name)) < 2:
        raise ValueError(
            f"{name} has only one class: {counted(len(kept))} of {present[0]!r} and "
            "0 of any other, rows of zero weight aside. Two classes are needed."
        )
    # Estimators refuse numbers that are held as objects.
    is_boxed = labels.dtype == object and isinstance(classes[0], Number)
    if is_boxed and isinstance(classes[0], Decimal):
        classes = list(map(int, classes))
    class_array = np.array(classes, dtype=None if is_boxed else labels.dtype)
    return Labels(
        classes=class_array.tolist(),
        codes=encode_labels(labels, classes, name),
        weights=weights,
        groups=check_groups(groups, len(labels), name),
        dtype=class_array.dtype,
    )


def refuse_unknown_labels(
    found: Sequence[Any], classes: Sequence[Any], name: str
) -> None:
    """Refuse labels outside `classes`."""
    known = set(classes)
    if unknown := [label for label in found if label not in known]:
        raise ValueError(
            f"{name} has the labels {listed(unknown)}, which are not among the "
            f"classes {listed(classes)}."
        )


def encode_labels(labels: Array, classes: Sequence[Any], name: str) -> Array:
    """Return each row's position in `classes`."""
    if len({isinstance(label, str) for label in classes}) > 1:
        # Numbered classes beside a named action, which do not sort together.
        refuse_unknown_labels(list(dict.fromkeys(labels.tolist())), classes, name)
    else:
        refuse_unknown_labels(find_classes(labels, name), classes, name)
    if len(classes) > _FEW_CLASSES:
        return _positions(labels, classes)
    codes = np.zeros(len(labels), dtype=np.uint8)
    for code, label in enumerate(classes[1:], 1):
        codes += np.uint8(code) * (labels == label)
    return codes.astype(np.intp)


def label_array(labels: Sequence[Any]) -> Array:
    """Return labels as an array, without turning numbers beside text into text."""
    is_mixed = len({isinstance(label, str) for label in labels}) > 1
    return np.array(labels, dtype=object if is_mixed else None)


def check_class_order(labels: Any) -> list[Any]:
    """Return the user's `labels` argument as a list without repeats."""
    column = as_column(labels, "labels")
    if len(distinct_values(column, "labels")) != len(column):
        raise ValueError(f"labels must be unique; got {listed(column.tolist())}.")
    return column.tolist()


def encode_outcomes(y: Any, classes: list[Any], n_rows: int, missing: str) -> Array:
    """Return each row's class, or with missing="expected" -1 where there is none.

    With "advise" a missing one is refused as with "refuse", but that option is named.
    """
    if y is None and missing == "expected":
        refuse_empty("X", n_rows)
        return np.full(n_rows, -1)
    is_masked = np.ma.isMaskedArray(y) and missing != "refuse"
    truth = as_column(y.data if is_masked else y, "y_true")
    check_length("X", n_rows, len(truth))
    refuse_empty("y_true", n_rows)
    is_absent = np.zeros(n_rows, dtype=bool)
    if missing != "refuse" and truth.dtype.kind == "f":
        is_absent = np.isnan(truth)
    elif missing != "refuse" and truth.dtype.kind == "O":
        is_absent = np.fromiter(map(is_missing, truth), bool, n_rows)
    if is_masked:
        is_absent |= np.ma.getmaskarray(y).ravel()
    if not is_absent.any():
        return encode_labels(truth, classes, "y_true")
    if missing == "advise":
        raise ValueError(
            f"y is missing in {counted(is_absent.sum())}. To count those by their "
            "risks, pass missing='expected'. No row is dropped for you."
        )
    codes = np.full(n_rows, -1)
    if not is_absent.all():
        codes[~is_absent] = encode_labels(truth[~is_absent], classes, "y_true")
    return codes


def encode_groups(values: Any, name: str, n_rows: int, other: str) -> Array:
    """Number the distinct values of a column of group or fold names from 0."""
    column = as_column(values, name)
    check_length(name, len(column), n_rows, other)
    if column.dtype.kind in "iu" and 0 <= column.min() <= column.max() < len(column):
        # Small whole numbers, the usual case, are numbered without sorting.
        column = column.astype(np.intp, copy=False)
        return (np.cumsum(np.bincount(column) > 0) - 1)[column]
    distinct = distinct_values(column, name)
    if column.dtype.kind in "biuf":
        return np.searchsorted(np.array(distinct, column.dtype), column)
    return _positions(column, distinct)


def _positions(column: Array, values: Sequence[Any]) -> Array:
    places = {value: place for place, value in enumerate(values)}
    return np.fromiter(map(places.__getitem__, column.tolist()), np.intp, len(column))


def encode_segments(
    by: Any, n_rows: int, other: str = "y_true", name: str = "by"
) -> tuple[Array, list[Any]]:
    """Return each row's segment number, and the segments' names in their own order."""
    codes, column = encode_groups(by, name, n_rows, other), as_column(by, name)
    first = np.empty(codes.max() + 1, dtype=np.intp)
    first[codes] = np.arange(n_rows)
    names = column[first]
    if column.dtype.kind in "Mm":
        names = _times(by, first, names)
    if not (levels := ordered_levels(by)):
        return codes, names.tolist()
    places = {level: place for place, level in enumerate(levels)}
    order = np.argsort([places[level] for level in names.tolist()])
    return np.argsort(order)[codes], names[order].tolist()


def _times(by: Any, rows: Array, values: Array) -> Array:
    """Return some rows' times as Python's, with their zones, and dates as dates."""
    series = by[by.columns[0]] if hasattr(by, "columns") else by
    if hasattr(series, "gather"):  # polars, whose zones NumPy drops
        return np.array(series.gather(rows).to_list(), dtype=object)
    return values.astype(f"{values.dtype.kind}8[us]")  # nanoseconds would be integers


def rows_by_group(numbers: Array) -> list[Array]:
    """Return the rising positions of each group's rows."""
    # The narrowest integers get NumPy's radix sort.
    order = np.argsort(numbers.astype(np.min_scalar_type(numbers.max())), kind="stable")
    return np.split(order, np.cumsum(np.bincount(numbers))[:-1])


def check_groups(groups: Any, n_rows: int, other: str = "y_true") -> Array | None:
    """Return each row's group number, if the user gave groups."""
    return None if groups is None else encode_groups(groups, "groups", n_rows, other)


def check_binary(
    y_true: Any,
    y_score: Any,
    pos_label: Any = None,
    sample_weight: Any = None,
    *,
    score_name: str = "y_score",
    partial: bool = False,
    takes_greater: bool = False,
) -> tuple[Labels, Array]:
    """Check labels, scores and weights. A `partial` batch of rows may be empty.

    The classes are those that have weight, and so may be fewer than two.
    With `takes_greater`, scores point at the greater label unless one is named.
    """
    labels = as_column(y_true, "y_true")
    if not partial:
        refuse_empty("y_true", len(labels))
    classes = find_classes(labels)
    scores = check_scores(y_score, len(labels), score_name)
    weights = check_weights(sample_weight, len(labels), partial=partial)
    if weights is not None and not weights.all():
        classes = distinct_values(labels[weights > 0], "y_true")
    refuse_many_classes(classes, "y_true", ", or pass a column of scores per class")
    # An ordered categorical may have another idea of which label is the greater.
    if len(classes) < 2 or (takes_greater and not is_reordered(y_true, classes)):
        label = positive_or_greater(classes, pos_label)
    else:
        label = positive_class(classes, pos_label)
    if label in classes:
        positive, is_positive = classes.index(label), labels == label
    else:
        positive, is_positive = 1, np.zeros(len(labels), dtype=bool)
    codes = (is_positive if positive else ~is_positive).view(np.uint8)
    checked = Labels(classes=classes, codes=codes, positive=positive, weights=weights)
    return checked, scores
