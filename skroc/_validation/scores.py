"""Scores that come as a column per class, and scores that must be probabilities."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from skroc._validation.arrays import (
    Array,
    as_array,
    as_column,
    check_length,
    check_numbers,
    check_scores,
    check_weights,
    refuse_empty,
)
from skroc._validation.frames import column_names
from skroc._validation.labels import (
    Labels,
    check_binary,
    check_class_order,
    distinct_values,
    encode_labels,
    find_classes,
    has_implied_positive,
    refuse_spelling_variants,
    refuse_unknown_labels,
)
from skroc._validation.messages import listed
from skroc._validation.options import check_proportion, conflict_error, is_number
from skroc._validation.types import Label


def is_table(array: Any, least_columns: int = 2) -> bool:
    """Tell a table from a vector or a single column."""
    return len(array.shape) == 2 and array.shape[1] >= least_columns


def check_multiclass(
    y_true: object, y_score: object, labels: object = None, sample_weight: object = None
) -> tuple[Labels, Array]:
    """Check one label per row, against scores with a column per class."""
    column = as_column(y_true, "y_true")
    refuse_empty("y_true", len(column))
    classes = find_classes(column) if labels is None else check_class_order(labels)
    refuse_spelling_variants(classes, "y_true")

    scores = as_array(y_score, "y_score")
    if scores.ndim != 2 or scores.shape[1] != len(classes):
        raise ValueError(
            f"y_score has shape {scores.shape}, but needs a column for each of the "
            f"{len(classes)} classes {listed(classes)}. If y_true lacks a class, name "
            "the columns' classes in labels."
        )
    check_length("y_score", len(scores), len(column))
    refuse_misordered_columns(column_names(y_score), classes)

    checked = Labels(
        classes=classes,
        codes=encode_labels(column, classes, "y_true"),
        weights=check_weights(sample_weight, len(column)),
    )
    return checked, check_numbers(scores, "y_score")


def check_scores_of_models(
    y_true: ArrayLike,
    scores: Mapping[str, ArrayLike],
    pos_label: object,
    sample_weight: ArrayLike | None,
    labels: ArrayLike | None = None,
    *,
    allows_multiclass: bool = False,
) -> tuple[Labels, list[Array]]:
    """Check each model's scores, keyed by the name that an error gives them."""
    first_name, *other_names = scores
    first_scores = ensure_shape(scores[first_name], first_name)
    if not is_table(first_scores, least_columns=3):
        checked, column = check_binary(
            y_true, first_scores, pos_label, sample_weight, score_name=first_name
        )
        if labels is not None:
            refuse_unknown_labels(checked.classes, check_class_order(labels), "y_true")
        others = [
            check_scores(scores[name], checked.n_rows, name) for name in other_names
        ]
        return checked, [column, *others]

    if not allows_multiclass:
        raise ValueError(
            "This is for one class against the rest. Pass that class's column."
        )
    if pos_label is not None:
        raise conflict_error(
            "pos_label", "a column of scores per class", "each is positive in turn"
        )
    checked, table = check_multiclass(y_true, first_scores, labels, sample_weight)
    tables = [table]
    for name in other_names:
        _, table = check_multiclass(y_true, scores[name], labels)
        tables.append(table)
    return checked, tables


def refuse_misordered_columns(
    columns: Iterable[Label], classes: Sequence[Label], name: str = "y_score"
) -> None:
    """Refuse columns that are named after the classes, but come in another order."""
    columns = list(columns)
    column_texts = [_normalise_name(column) for column in columns]
    class_texts = [_normalise_name(label) for label in classes]
    default_names = [str(position) for position in range(len(classes))]
    if not columns or column_texts == default_names:
        return  # such names say nothing
    if len(set(class_texts)) < len(classes):  # only their spelling tells them apart
        column_texts = [str(column) for column in columns]
        class_texts = [str(label) for label in classes]

    problem = (
        f"The columns of {name} are named {listed(columns)}, but are read as "
        f"{listed(classes)}."
    )
    for prefix, suffix in _possible_affixes(column_texts[0], class_texts):
        expected = [prefix + text + suffix for text in class_texts]
        if column_texts == expected:
            return
        if sorted(column_texts) == sorted(expected):
            advice = ", or pass their order in labels" if name == "y_score" else ""
            raise ValueError(f"{problem} Reorder them{advice}.")

    names_another_class = any(
        text in class_texts and text != class_text
        for text, class_text in zip(column_texts, class_texts, strict=False)
    )
    may_be_positions = all(text.isdigit() for text in column_texts)
    if names_another_class and not may_be_positions:
        raise ValueError(f"{problem} Reorder or rename them.")


def _possible_affixes(column: str, classes: Sequence[str]) -> list[tuple[str, str]]:
    """Return the text that may surround a class's name, as in "P(cat)" or "p_cat"."""
    splits = [column.rpartition(label) for label in classes if label]
    splits += [column.partition(label) for label in classes if label]
    return [(prefix, suffix) for prefix, _, suffix in splits]


def _normalise_name(name: Label) -> str:
    """Write 2, 2.0 and "2" alike, since polars and Arrow allow only text."""
    return str(name).strip().casefold().removesuffix(".0")


def check_multilabel(truth: object, y_score: object) -> tuple[Array, Array]:
    """Check a table of 0 and 1, against scores of the same shape."""
    y_true = as_array(truth, "y_true")
    labels = list(column_names(truth))
    has_default_names = labels == list(range(len(labels)))
    if not has_default_names:
        refuse_misordered_columns(column_names(y_score), labels, "the scores")
    refuse_empty("y_true", len(y_true))

    values = distinct_values(y_true, "y_true")
    if not has_implied_positive(values):
        raise ValueError(
            f"y_true has several columns, so it must hold only 0 and 1; got "
            f"{listed(values, 4)}. If it looks continuous, are y_true and y_score "
            "swapped?"
        )

    scores = as_array(y_score, "y_score")
    if scores.shape != y_true.shape:
        raise ValueError(
            f"y_score has shape {scores.shape}, but y_true has shape {y_true.shape}. "
            "With several labels per row they must be equal."
        )
    return y_true == 1, check_numbers(scores, "y_score")


def ensure_shape(values: Any, name: str) -> Any:
    """Return the values as something that has a `shape`.

    Frames and series are left as they are, since later checks read their metadata.
    """
    has_shape = len(getattr(values, "shape", ())) > 0
    if has_shape and not issparse(values):
        return values
    return as_array(values, name)


def check_risks(risks: Array, name: str) -> Array:
    """Refuse scores that cannot be probabilities."""
    lowest = risks.min()
    highest = risks.max()
    if lowest < 0 or highest > 1:
        example = lowest if lowest < 0 else highest
        raise ValueError(
            f"This needs risks from 0 to 1, but {name} holds {example}. Rescale "
            "percentages by dividing by 100. For margins or markers, use "
            "ranking_report, or a classifier's predict_risk."
        )
    return risks.astype(np.float64) if risks.dtype == object else risks


def check_thresholds(thresholds: ArrayLike) -> list[float]:
    """Return one or more risks at which to act, in the order given."""
    given = [thresholds] if is_number(thresholds) else thresholds
    column = as_column(given, "thresholds")
    refuse_empty("thresholds", len(column))
    return [
        check_proportion("Each of thresholds", threshold, "[0, 1)")
        for threshold in column.tolist()
    ]


def check_grades(grades: object, risks: list[Array]) -> dict[Label, float]:
    """Return each grade's highest risk. They must rise, and leave out no row."""
    pairs = list(grades.items()) if hasattr(grades, "items") else []
    distinct_names = {str(name) for name, _ in pairs}
    if not pairs or len(distinct_names) < len(pairs):
        raise ValueError(
            "grades must map each grade to its highest risk, as in {'A': 0.02, "
            f"'B': 0.1, 'C': 1}}; got {grades!r:.80}."
        )

    limits = {
        name: check_proportion(f"grades[{name!r}]", limit, "[0, 1]")
        for name, limit in pairs
    }
    for (name, limit), (next_name, next_limit) in pairwise(limits.items()):
        if next_limit <= limit:
            raise ValueError(
                f"grades must rise, but {next_name!r} ends at {next_limit:g}, after "
                f"{name!r} at {limit:g}. List them from the lowest risk to the highest."
            )

    last_name, last_limit = list(limits.items())[-1]
    ungraded = [column.max() for column in risks if column.max() > last_limit]
    if ungraded:
        raise ValueError(
            f"grades end with {last_name!r} at {last_limit:g}, but the highest risk is "
            f"{max(ungraded):.4g}. Give the last grade 1, so that every row has one."
        )
    return limits
