"""Labels: which classes there are, and which one is positive. It is never guessed."""

from collections.abc import Iterable, Sequence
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
    refuse_empty,
    refuse_missing,
)
from skroc._validation.frames import ordered_levels, python_values
from skroc._validation.messages import counted, listed
from skroc._validation.options import MAX_CLASSES
from skroc._validation.types import Features, Label

# Up to this many, a pass over the rows for each class beats a look-up for each row.
_FEW_CLASSES = 16


class NoPositiveClassError(ValueError, AttributeError):
    """For an attribute that needs `pos_label`, so that ``hasattr`` answers False."""


def has_implied_positive(classes: Sequence[Label]) -> bool:
    """Recognise booleans, {0, 1} and {-1, 1}, whose positive class is 1."""
    return set(classes) <= {0, 1} or set(classes) <= {-1, 1}


def known_positive(classes: Sequence[Label], pos_label: object) -> Label | None:
    """Return the class that `pos_label` names or the labels imply, or else None."""
    if pos_label is not None:
        return _match_pos_label(classes, pos_label)
    return _greater_class(classes) if has_implied_positive(classes) else None


def positive_class(classes: Sequence[Label], pos_label: object) -> Label:
    """Return the positive class, for a result that depends on it."""
    label = known_positive(classes, pos_label)
    if label is None:
        raise ValueError(missing_pos_label_message("The result", classes))
    return label


def positive_or_greater(classes: Sequence[Label], pos_label: object) -> Label:
    """Return a class to count as positive, for a result that is the same for both."""
    label = known_positive(classes, pos_label)
    return _greater_class(classes) if label is None else label


def _greater_class(classes: Sequence[Any]) -> Label:
    # A single class may be the negative one. Then 1 stands for the absent class.
    return max(classes) if len(classes) == 2 else 1


def _match_pos_label(classes: Sequence[Label], pos_label: Any) -> Label:
    """Return `pos_label` as the classes spell it, such as True for 1."""
    if np.ndim(pos_label) == 0 and not is_missing(pos_label):
        if pos_label in classes:
            return classes[list(classes).index(pos_label)]
        if len(classes) < 2 and not _mixes_text([*classes, pos_label]):
            return pos_label  # the class that these rows lack

    message = (
        f"pos_label={pos_label!r} is not among the labels found: {listed(classes)}."
    )
    if list(classes) == [0, 1]:
        message += (
            " Voting, stacking and some other wrappers recode y before their members "
            "see it. Inside one, give the class's position in sorted order."
        )
    raise ValueError(message)


def _mixes_text(labels: Iterable[Label]) -> bool:
    """Tell whether some labels are text and others are not."""
    return len({isinstance(label, str) for label in labels}) > 1


def missing_pos_label_message(subject: str, classes: Sequence[Any]) -> str:
    """Return the message for a result that needs the positive class to be named."""
    return (
        f"{subject} depends on which class is positive, and the labels "
        f"{listed(sorted(classes))} do not say. Pass pos_label. Only booleans, "
        "{0, 1} and {-1, 1} need none."
    )


def classes_by_level(y: object, classes: Sequence[Label]) -> list[Label]:
    """Return the classes in the order of y's levels, or none if y has no such order."""
    levels = ordered_levels(y) or []
    return [level for level in levels if level in classes]


def is_reordered(y: object, classes: Sequence[Label]) -> bool:
    """Tell whether y is an ordered categorical that ranks the classes otherwise."""
    ranked = classes_by_level(y, classes)
    return len(ranked) == len(classes) and ranked != list(classes)


def distinct_values(column: Array, name: str) -> list[Label]:
    """Return the sorted distinct values as Python objects, refusing missing ones."""
    if column.size == 0:
        return []
    if column.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold labels.")
    if column.dtype.kind in "biuf":
        return _distinct_numbers(column, name)

    values = column.ravel().tolist()
    try:
        distinct = set(values)
    except TypeError as error:
        raise ValueError(f"{name} must hold one plain value per row.") from error
    if any(map(is_missing, distinct)):
        refuse_missing(name, sum(map(is_missing, values)))
    return sort_labels(distinct, name)


def _distinct_numbers(column: Array, name: str) -> list[Label]:
    low = column.min().item()
    high = column.max().item()
    if not np.isfinite([float(low), float(high)]).all():
        n_missing = np.count_nonzero(~np.isfinite(column))
        refuse_missing(name, n_missing, "missing (NaN) or infinite")

    # One or two classes, the usual case, need no sorting.
    if low == high:
        return [low]
    are_adjacent_integers = column.dtype.kind != "f" and high - low == 1
    if are_adjacent_integers or ((column == low) | (column == high)).all():
        return [low, high]
    return np.unique(column).tolist()


def python_scalar(label: Label) -> Label:
    """Return a NumPy scalar as Python's, and anything else as it is."""
    return label.item() if isinstance(label, np.generic) else label


def sort_labels(labels: Iterable[Label], name: str) -> list[Label]:
    """Sort labels, which must be comparable with each other."""
    plain: list[Any] = [python_scalar(label) for label in labels]
    try:
        return sorted(plain)
    except TypeError as error:
        raise ValueError(
            f"{name} mixes labels of different types: "
            f"{listed(sorted(plain, key=repr))}. Convert them to one type."
        ) from error


def find_classes(labels: Array, name: str = "y_true") -> list[Label]:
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


def refuse_many_classes(classes: Sequence[Label], name: str, advice: str = "") -> None:
    """Refuse a third label where two are expected."""
    if len(classes) > 2:
        raise ValueError(
            f"Only binary classification is supported. {name} has {len(classes)} "
            f"labels: {listed(classes)}. Look for differences in spelling{advice}."
        )


def spelling(label: Label) -> Label:
    """Return what is left of a label when case and outer spaces are ignored."""
    return label.strip().casefold() if isinstance(label, str) else label


def describe_spelling_variants(labels: Sequence[Label], name: str) -> str | None:
    """Describe two labels that are probably one, typed in two ways."""
    first_seen: dict[Label, Label] = {}
    for label in labels:
        other = first_seen.setdefault(spelling(label), label)
        if other != label:
            return (
                f"{name} has the labels {other!r} and {label!r}, which differ only in "
                "case or spaces."
            )
    return None


def refuse_spelling_variants(classes: Sequence[Label], name: str) -> None:
    """Refuse classes that are probably one."""
    problem = describe_spelling_variants(classes, name)
    if problem is not None:
        raise ValueError(
            f"{problem} If they are one class, unify the spelling. If not, rename one."
        )


@stored_as("labels")
@dataclass(frozen=True, kw_only=True)
class Labels:
    """Each row's true class, with the weights and groups that came beside it."""

    classes: list[Label]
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

    def rows_with_weight(self, rows: Array) -> Array:
        """Return those of the row positions whose weight is above zero."""
        return rows if self.weights is None else rows[self.weights[rows] > 0]

    def classes_present(self, rows: Array) -> Array:
        """Mark the classes that have weight among some rows."""
        codes = self.codes[self.rows_with_weight(rows)]
        return np.bincount(codes, minlength=len(self.classes)) > 0

    def indicators(self) -> Array:
        """Return a column for each class, which is True in that class's rows."""
        return self.codes[:, None] == np.arange(len(self.classes))


def check_target(
    X: Features, y: object, sample_weight: object, groups: object, name: str = "y"
) -> Labels:
    """Check that there is a label for each row of X, and two classes or more."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None.")
    column = as_column(y, name)
    n_rows = len(column)
    refuse_empty(name, n_rows)
    check_length(name, n_rows, count_rows(X), "X")

    classes = find_classes(column, name)
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"{name} has {len(classes):,} classes in {counted(n_rows)}, above the "
            f"limit of {MAX_CLASSES:,}. Is it an id column, or an amount?"
        )
    weights = check_weights(sample_weight, n_rows, name)
    _refuse_one_class(column if weights is None else column[weights > 0], name)

    class_array = _class_array(classes, column)
    return Labels(
        classes=class_array.tolist(),
        codes=encode_labels(column, classes, name),
        weights=weights,
        groups=check_groups(groups, n_rows, name),
        dtype=class_array.dtype,
    )


def _refuse_one_class(column: Array, name: str) -> None:
    classes = distinct_values(column, name)
    if len(classes) < 2:
        raise ValueError(
            f"{name} has only one class: {counted(len(column))} of {classes[0]!r} and "
            "0 of any other, rows of zero weight aside. Two classes are needed."
        )


def _class_array(classes: Sequence[Any], column: Array) -> Array:
    """Return the classes in the column's dtype, unless they are numbers as objects."""
    if column.dtype != object or not isinstance(classes[0], Number):
        return np.array(classes, dtype=column.dtype)
    # Estimators refuse numbers in an array of objects.
    if isinstance(classes[0], Decimal):
        return np.array([int(label) for label in classes])
    return np.array(classes)


def refuse_unknown_labels(
    labels: Iterable[Label], classes: Sequence[Label], name: str
) -> None:
    """Refuse labels outside `classes`."""
    known = set(classes)
    unknown = [label for label in labels if label not in known]
    if unknown:
        raise ValueError(
            f"{name} has the labels {listed(unknown)}, which are not among the "
            f"classes {listed(classes)}."
        )


def encode_labels(labels: Array, classes: Sequence[Label], name: str) -> Array:
    """Return each row's position in `classes`."""
    if _mixes_text(classes):
        # Numbered classes beside a named action, which do not sort together.
        present = list(dict.fromkeys(labels.tolist()))
    else:
        present = find_classes(labels, name)
    refuse_unknown_labels(present, classes, name)

    if len(classes) > _FEW_CLASSES:
        return _positions(labels, classes)
    codes = np.zeros(len(labels), dtype=np.uint8)
    for code, label in enumerate(classes[1:], 1):
        codes += np.uint8(code) * (labels == label)
    return codes.astype(np.intp)


def label_array(labels: Sequence[Label]) -> Array:
    """Return labels as an array, without turning numbers beside text into text."""
    return np.array(labels, dtype=object if _mixes_text(labels) else None)


def check_class_order(labels: object) -> list[Label]:
    """Return the user's `labels` argument as a list without repeats."""
    column = as_column(labels, "labels")
    if len(distinct_values(column, "labels")) != len(column):
        raise ValueError(f"labels must be unique; got {listed(column.tolist())}.")
    return column.tolist()


def encode_outcomes(
    y: object, classes: Sequence[Label], n_rows: int, missing: str
) -> Array:
    """Return each row's position in `classes`, where outcomes may be missing.

    With missing="expected", a missing outcome is coded as -1. With "refuse" it is an
    error, and with "advise" an error that tells the user of missing="expected".
    """
    if y is None and missing == "expected":
        refuse_empty("X", n_rows)
        return np.full(n_rows, -1)

    mask = None
    if missing != "refuse" and isinstance(y, np.ma.MaskedArray):
        mask = np.ma.getmaskarray(y).ravel()
        y = y.data
    column = as_column(y, "y_true")
    check_length("X", n_rows, len(column))
    refuse_empty("y_true", n_rows)
    if missing == "refuse":
        return encode_labels(column, classes, "y_true")

    is_absent = _missing_rows(column)
    if mask is not None:
        is_absent |= mask
    if not is_absent.any():
        return encode_labels(column, classes, "y_true")
    if missing == "advise":
        raise ValueError(
            f"y is missing in {counted(is_absent.sum())}. To count those by their "
            "risks, pass missing='expected'. No row is dropped for you."
        )

    codes = np.full(n_rows, -1)
    if not is_absent.all():
        codes[~is_absent] = encode_labels(column[~is_absent], classes, "y_true")
    return codes


def _missing_rows(column: Array) -> Array:
    if column.dtype.kind == "f":
        return np.isnan(column)
    if column.dtype.kind == "O":
        return np.fromiter(map(is_missing, column), bool, len(column))
    return np.zeros(len(column), dtype=bool)


def encode_groups(values: object, name: str, n_rows: int, other: str) -> Array:
    """Number the distinct values of a column of group or fold names from 0."""
    column = as_column(values, name)
    check_length(name, len(column), n_rows, other)

    if column.dtype.kind in "iu" and 0 <= column.min() <= column.max() < len(column):
        # Small whole numbers, the usual case, are numbered without sorting.
        column = column.astype(np.intp, copy=False)
        code_of_value = np.cumsum(np.bincount(column) > 0) - 1
        return code_of_value[column]

    distinct = distinct_values(column, name)
    if column.dtype.kind in "biuf":
        return np.searchsorted(np.array(distinct, column.dtype), column)
    return _positions(column, distinct)


def _positions(column: Array, values: Sequence[Label]) -> Array:
    """Return each row's position in `values`."""
    position_of = {value: position for position, value in enumerate(values)}
    positions = map(position_of.__getitem__, column.tolist())
    return np.fromiter(positions, np.intp, len(column))


def encode_segments(
    by: object, n_rows: int, other: str = "y_true", name: str = "by"
) -> tuple[Array, list[Label]]:
    """Return each row's segment index, and the segments' names.

    The segments are sorted, or follow the levels of an ordered categorical.
    """
    codes = encode_groups(by, name, n_rows, other)
    example_rows = np.empty(codes.max() + 1, dtype=np.intp)  # one of each segment
    example_rows[codes] = np.arange(n_rows)
    names = _segment_names(by, as_column(by, name), example_rows)

    levels = ordered_levels(by)
    if not levels:
        return codes, names.tolist()
    order = np.argsort(_positions(names, levels))
    new_code = np.argsort(order)
    return new_code[codes], names[order].tolist()


def _segment_names(by: object, column: Array, rows: Array) -> Array:
    """Return some rows of `by`, such that `tolist` gives times as Python's types."""
    if column.dtype.kind not in "Mm":
        return column[rows]
    # NumPy drops the zones of polars' and Arrow's times, and turns dates into times.
    times = python_values(by, rows)
    if times is not None:
        return np.array(times, dtype=object)
    # In nanoseconds, `tolist` would give integers.
    return column[rows].astype(f"{column.dtype.kind}8[us]")


def rows_by_group(numbers: Array) -> list[Array]:
    """Return the positions of each group's rows, in ascending order."""
    # The narrowest integers get NumPy's radix sort.
    narrow = numbers.astype(np.min_scalar_type(numbers.max()))
    order = np.argsort(narrow, kind="stable")
    group_ends = np.cumsum(np.bincount(numbers))
    return np.split(order, group_ends[:-1])


def check_groups(groups: object, n_rows: int, other: str = "y_true") -> Array | None:
    """Return each row's group number, if the user gave groups."""
    return None if groups is None else encode_groups(groups, "groups", n_rows, other)


def check_binary(
    y_true: object,
    y_score: object,
    pos_label: object = None,
    sample_weight: object = None,
    *,
    score_name: str = "y_score",
    partial: bool = False,
    takes_greater: bool = False,
) -> tuple[Labels, Array]:
    """Check labels, scores and weights. A `partial` batch of rows may be empty.

    The classes are those that have weight, and so may be fewer than two.
    With `takes_greater`, scores point at the greater label unless one is named.
    """
    column = as_column(y_true, "y_true")
    n_rows = len(column)
    if not partial:
        refuse_empty("y_true", n_rows)
    classes = find_classes(column)
    scores = check_scores(y_score, n_rows, score_name)
    weights = check_weights(sample_weight, n_rows, partial=partial)

    if weights is not None and not weights.all():
        classes = distinct_values(column[weights > 0], "y_true")
    refuse_many_classes(classes, "y_true", ", or pass a column of scores per class")

    # An ordered categorical may have another idea of which label is the greater.
    if len(classes) < 2 or (takes_greater and not is_reordered(y_true, classes)):
        positive_label = positive_or_greater(classes, pos_label)
    else:
        positive_label = positive_class(classes, pos_label)

    if positive_label in classes:
        positive = classes.index(positive_label)
        is_positive = column == positive_label
    else:
        positive = 1
        is_positive = np.zeros(n_rows, dtype=bool)
    is_second_class = is_positive if positive == 1 else ~is_positive
    codes = is_second_class.view(np.uint8)
    labels = Labels(classes=classes, codes=codes, positive=positive, weights=weights)
    return labels, scores
