"""Scores that come as a column per class, and scores that must be probabilities."""

from collections.abc import Iterable, Mapping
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
    refuse_twin_spellings,
    refuse_unknown_labels,
)
from skroc._validation.messages import listed
from skroc._validation.options import check_share, is_number, refuse_together


def is_table(array: Any, least_columns: int = 2) -> bool:
    """Tell a table from a vector or a single column."""
    return len(array.shape) == 2 and array.shape[1] >= least_columns


def check_multiclass(
    y_true: Any,
    y_score: Any,
    labels: Any = None,
    sample_weight: Any = None,
) -> tuple[Labels, Array]:
    """Check one label per row, against scores with a column per class."""
    column = as_column(y_true, "y_true")
    refuse_empty("y_true", len(column))
    classes = find_classes(column) if labels is None else check_class_order(labels)
    refuse_twin_spellings(classes, "y_true")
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
    first = shaped(scores[first_name], first_name)
    if not is_table(first, 3):
        checked, column = check_binary(
            y_true, first, pos_label, sample_weight, score_name=first_name
        )
        if labels is not None:
            refuse_unknown_labels(checked.classes, check_class_order(labels), "y_true")
        others = [check_scores(scores[n], checked.n_rows, n) for n in other_names]
        return checked, [column, *others]

    if not allows_multiclass:
        raise ValueError(
            "This is for one class against the rest. Pass that class's column."
        )
    if pos_label is not None:
        raise refuse_together(
            "pos_label", "a column of scores per class", "each is positive in turn"
        )
    checked, table = check_multiclass(y_true, first, labels, sample_weight)
    others = [check_multiclass(y_true, scores[n], labels)[1] for n in other_names]
    return checked, [table, *others]


def refuse_misordered_columns(
    columns: Iterable[Any], classes: list[Any], name: str = "y_score"
) -> None:
    """Refuse columns that are named after the classes, but stand in other places."""
    names = list(columns)
    known, texts = list(map(_plain_name, classes)), list(map(_plain_name, names))
    if texts == list(map(str, range(len(classes)))):
        return  # a frame's default names say nothing
    if len(set(known)) < len(known):  # classes that only their spelling tells apart
        known, texts = list(map(str, classes)), list(map(str, names))
    found = (
        f"The columns of {name} are named {listed(names)}, but are read as "
        f"{listed(classes)}."
    )
    # The names may share words around the class, as in "P(cat)" or "prob_cat".
    frames = [texts[0].rpartition(label) for label in known if texts and label]
    frames += [texts[0].partition(label) for label in known if texts and label]
    for before, _, after in frames:
        expected = [before + label + after for label in known]
        if texts == expected:
            return
        if sorted(texts) == sorted(expected):
            advice = ", or pass their order in labels" if name == "y_score" else ""
            raise ValueError(f"{found} Reorder them{advice}.")
    pairs = zip(texts, known, strict=False)
    is_misplaced = any(text in known and text != own for text, own in pairs)
    if is_misplaced and not all(map(str.isdigit, texts)):  # which may be positions
        raise ValueError(f"{found} Reorder or rename them.")


def _plain_name(name: Any) -> str:
    """Write 2, 2.0 and "2" alike, since polars and Arrow allow only text."""
    return str(name).strip().casefold().removesuffix(".0")


def check_multilabel(truth: Any, y_score: Any) -> tuple[Array, Array]:
    """Check a table of 0 and 1, against scores of the same shape."""
    y_true = as_array(truth, "y_true")
    if (labels := list(column_names(truth))) != list(range(len(labels))):
        refuse_misordered_columns(column_names(y_score), labels, "the scores")
    refuse_empty("y_true", len(y_true))
    values = distinct_values(y_true, "y_true")
    if not (set(values) <= {0, 1} or set(values) <= {-1, 1}):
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


def shaped(values: Any, name: str) -> Any:
    """Leave tables and series as they are, since the checks read their metadata."""
    is_kept = hasattr(values, "shape") and not issparse(values) and len(values.shape)
    return values if is_kept else as_array(values, name)


def check_risks(risks: Array, name: str) -> Array:
    """Refuse scores that cannot be probabilities."""
    if (low := risks.min()) < 0 or risks.max() > 1:
        raise ValueError(
            f"This needs risks from 0 to 1, but {name} holds "
            f"{low if low < 0 else risks.max()}. Rescale percentages by dividing by "
            "100. For margins or markers, use ranking_report, or a classifier's "
            "predict_risk."
        )
    return risks.astype(np.float64) if risks.dtype == object else risks


def check_thresholds(thresholds: ArrayLike) -> list[float]:
    """Return one or more risks at which to act, in the order given."""
    given = [thresholds] if is_number(thresholds) else thresholds
    column = as_column(given, "thresholds")
    refuse_empty("thresholds", len(column))
    return [check_share("Each of thresholds", t, "[0, 1)") for t in column.tolist()]


def check_grades(grades: Any, risks: list[Array]) -> dict[Any, float]:
    """Return each grade's highest risk. They must rise, and leave out no row."""
    named = list(grades.items()) if hasattr(grades, "items") else []
    if not named or len({str(name) for name, _ in named}) < len(named):
        raise ValueError(
            "grades must map each grade to its highest risk, as in {'A': 0.02, "
            f"'B': 0.1, 'C': 1}}; got {grades!r:.80}."
        )
    tops = {n: check_share(f"grades[{n!r}]", top, "[0, 1]") for n, top in named}
    for (name, top), (later, higher) in pairwise(tops.items()):
        if higher <= top:
            raise ValueError(
                f"grades must rise, but {later!r} ends at {higher:g}, after {name!r} "
                f"at {top:g}. List them from the lowest risk to the highest."
            )
    name, top = list(tops.items())[-1]
    if beyond := [own.max() for own in risks if own.max() > top]:
        raise ValueError(
            f"grades end with {name!r} at {top:g}, but the highest risk is "
            f"{max(beyond):.4g}. Give the last grade 1, so that every row has one."
        )
    return tops
