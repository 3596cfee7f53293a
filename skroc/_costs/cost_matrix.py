"""A cost matrix as users give it: an array, a data frame or a nested mapping."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from skroc._costs.outcome_costs import depends_on_features, read_cost
from skroc._validation.arrays import Array, as_array, check_numbers, count_rows
from skroc._validation.frames import is_frame, row_labels
from skroc._validation.labels import (
    classes_by_level,
    is_reordered,
    python_scalar,
    spelling,
)
from skroc._validation.messages import listed
from skroc._validation.types import Features, Label

Cell: TypeAlias = tuple[int, int]  # the positions of a true class and of an action
# For each cell whose cost varies by row: its name in messages, and its column,
# function or array. None stands for an array that is still to be passed.
VaryingCells: TypeAlias = dict[Cell, tuple[str, Any]]


def matrix_labels(cost_matrix: object) -> list[Label] | None:
    """Return the true classes that a labelled matrix names, or None for an array."""
    if isinstance(cost_matrix, Mapping):
        return list(cost_matrix)
    if not is_frame(cost_matrix):
        return None
    labels = row_labels(cost_matrix)
    if labels is None:
        raise ValueError(
            "cost_matrix is a table without row labels. Pass a pandas DataFrame, a "
            "nested mapping {true: {predicted: cost}}, or an array in class order."
        )
    return labels


def matrix_rows(cost_matrix: Any) -> dict[Label, list[tuple[Label, object]]]:
    """Return each row of a labelled matrix, as pairs of an action and its cost.

    Pairs keep a repeated column, and a row without labels has none. Both are refused
    by `check_matrix`.
    """
    is_mapping = isinstance(cost_matrix, Mapping)
    rows = cost_matrix.items() if is_mapping else cost_matrix.iterrows()
    return {
        true: list(row.items()) if hasattr(row, "items") else [] for true, row in rows
    }


def read_matrix(cost_matrix: object, X: Features) -> object:
    """Replace the cells that are columns or functions of X with their values."""
    if matrix_labels(cost_matrix) is None:
        return cost_matrix
    n_rows = count_rows(X)
    return {
        true: {
            action: read_cost(_cell_name(true, action), source, X, n_rows)
            for action, source in row
        }
        for true, row in matrix_rows(cost_matrix).items()
    }


def _cell_name(true: Label, action: Label) -> str:
    return f"cost_matrix[{true!r}][{action!r}]"


def refuse_ambiguous_matrix(
    cost_matrix: object, y: object, classes: Sequence[Label]
) -> None:
    """Refuse an array that may follow the order of y's levels, and not sorted order."""
    is_array = cost_matrix is not None and matrix_labels(cost_matrix) is None
    if not (is_array and is_reordered(y, classes)):
        return

    ranked = classes_by_level(y, classes)
    order = [ranked.index(label) for label in classes]
    matrix = as_array(cost_matrix, "cost_matrix")
    is_square = matrix.shape == (len(order), len(order))
    if is_square and not np.array_equal(matrix, matrix[np.ix_(order, order)]):
        raise ValueError(
            "cost_matrix is an array, which may follow the labels' ordered categories, "
            f"{listed(ranked)}, or their sorted order, {listed(classes)}. Name its "
            "rows and columns, in a DataFrame or a nested mapping."
        )


def check_matrix(
    cost_matrix: object, classes: list[Label]
) -> tuple[list[Label], Array, VaryingCells]:
    """Return the actions, the table of fixed costs, and the cells that vary."""
    varying: VaryingCells = {}
    true_labels = matrix_labels(cost_matrix)
    if true_labels is None:
        actions = classes
        fixed = cost_matrix
    else:
        actions, cells = _align_by_label(cost_matrix, true_labels, classes)
        fixed, varying = _split_off_varying(cells, classes, actions)

    matrix = check_numbers(as_array(fixed, "cost_matrix"), "cost_matrix")
    if matrix.shape != (len(classes), len(actions)):
        raise ValueError(
            f"cost_matrix has shape {matrix.shape}, but needs a row and a column for "
            f"each of the {len(classes)} classes {listed(classes)}. For other actions, "
            "name the columns in a DataFrame or a nested mapping."
        )
    matrix = matrix.astype(np.float64)
    _refuse_degenerate_matrix(matrix, varying, classes, actions)
    return actions, matrix, varying


def _align_by_label(
    cost_matrix: object, true_labels: list[Label], classes: list[Label]
) -> tuple[list[Label], list[list[object]]]:
    """Return a labelled matrix's actions, and its cells by class and then by action."""
    _require_same_labels("its rows", true_labels, "classes", classes)
    rows = matrix_rows(cost_matrix)
    first_row = rows[true_labels[0]]
    actions = _check_actions([action for action, _ in first_row], classes)
    actions_name = "classes" if actions == classes else "actions"

    cells = []
    for true in classes:
        columns = [action for action, _ in rows[true]]
        columns_name = f"the columns of its row {true!r}"
        _require_same_labels(columns_name, columns, actions_name, actions)
        cost_of = dict(rows[true])
        cells.append([cost_of[action] for action in actions])
    return actions, cells


def _split_off_varying(
    cells: list[list[Any]], classes: list[Label], actions: list[Label]
) -> tuple[list[list[object]], VaryingCells]:
    """Return the cells with 0 for those that vary by row, and those on their own."""
    fixed = [list(row) for row in cells]
    varying: VaryingCells = {}
    for i, true in enumerate(classes):
        for j, action in enumerate(actions):
            source = cells[i][j]
            if depends_on_features(source) or np.ndim(source) > 0:
                varying[i, j] = _cell_name(true, action), source
                fixed[i][j] = 0
    return fixed, varying


def _check_actions(columns: list[Label], classes: list[Label]) -> list[Label]:
    """Return the actions that a matrix names, refusing a misspelt class as one."""
    columns = [python_scalar(column) for column in columns]
    other_actions = [column for column in columns if column not in classes]
    if not other_actions:
        return classes

    problem = f"cost_matrix has the columns {listed(columns)}"
    by_spelling = {spelling(str(label)): label for label in classes}
    for action in other_actions:
        if not isinstance(action, str):
            raise ValueError(
                f"{problem}, but {action!r} is neither one of the classes "
                f"{listed(classes)} nor text. Name each other action in words."
            )
        similar = by_spelling.get(spelling(action))
        if similar is not None:
            raise ValueError(
                f"{problem}, and {action!r} is nearly {similar!r}. Spell the two "
                "alike, or give a new action a name of its own."
            )
        by_spelling[spelling(action)] = action

    n_classes_named = len(columns) - len(other_actions)
    if 0 < n_classes_named < len(classes):
        raise ValueError(
            f"{problem}, which hold some of the classes {listed(classes)} but not all. "
            "Is one misspelt? Name every class, or none."
        )
    return columns


def _require_same_labels(
    name: str, labels: list[Label], expected_name: str, expected: list[Label]
) -> None:
    if len(labels) != len(expected) or set(labels) != set(expected):
        raise ValueError(
            f"cost_matrix is matched by label, but {name} are {listed(labels)} and "
            f"the {expected_name} are {listed(expected)}. Name each once."
        )


def _refuse_degenerate_matrix(
    matrix: Array, varying: Collection[Cell], classes: list[Label], actions: list[Label]
) -> None:
    """Refuse a matrix that rewards an error, or in which the action never matters."""
    costs = matrix.copy()
    for cell in varying:
        costs[cell] = np.nan  # not known yet, so no comparison with it holds

    if set(classes) <= set(actions):
        class_columns = [actions.index(label) for label in classes]
        confusion_costs = costs[:, class_columns]
        is_too_cheap = confusion_costs < np.diag(confusion_costs)[:, None]
        if is_too_cheap.any():
            true, predicted = np.argwhere(is_too_cheap)[0]
            raise ValueError(
                f"In cost_matrix, predicting {classes[predicted]!r} for a true "
                f"{classes[true]!r} is cheaper than the right answer. Rows are true "
                "classes, columns are predictions, and gains are negative costs."
            )

    if len(actions) < 2 or (costs == costs[:, :1]).all():
        raise ValueError(
            "In cost_matrix all decisions cost the same. Make at least one error "
            "cost more than the right answer."
        )
