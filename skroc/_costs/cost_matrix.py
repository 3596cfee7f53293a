"""A cost matrix as users give it: an array, a data frame or a nested mapping."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from skroc._costs.outcome_costs import read_cost
from skroc._validation.arrays import (
    Array,
    as_array,
    check_numbers,
    count_rows,
    ordered_levels,
)
from skroc._validation.labels import is_reordered, spelling
from skroc._validation.messages import listed

Cell: TypeAlias = tuple[int, int]


def matrix_labels(cost_matrix: Any) -> list[Any] | None:
    """Return the true classes that a labelled matrix names, or None for an array."""
    if isinstance(cost_matrix, Mapping):
        return list(cost_matrix)
    if not hasattr(cost_matrix, "columns"):
        return None
    if not hasattr(cost_matrix, "index"):
        raise ValueError(
            "cost_matrix is a table without row labels. Pass a pandas DataFrame, a "
            "nested mapping {true: {predicted: cost}}, or an array in class order."
        )
    return cost_matrix.index.tolist()


def matrix_rows(cost_matrix: Any) -> dict[Any, list[tuple[Any, Any]]]:
    """Return each row of a labelled matrix, as pairs of a column and its cell."""
    rows = (
        cost_matrix
        if isinstance(cost_matrix, Mapping)
        else dict(cost_matrix.iterrows())
    )
    return {true: list(getattr(row, "items", list)()) for true, row in rows.items()}


def read_matrix(cost_matrix: Any, X: Any) -> Any:
    """Replace the cells that are columns or functions of X with their values."""
    if matrix_labels(cost_matrix) is None:
        return cost_matrix
    return {
        true: {
            a: read_cost(_cell_name(true, a), cell, X, count_rows(X)) for a, cell in row
        }
        for true, row in matrix_rows(cost_matrix).items()
    }


def _cell_name(true: Any, action: Any) -> str:
    return f"cost_matrix[{true!r}][{action!r}]"


def refuse_misread_matrix(cost_matrix: Any, y: Any, classes: Sequence[Any]) -> None:
    """Refuse an array that may follow the order of y's levels, and not ours."""
    is_array = cost_matrix is not None and matrix_labels(cost_matrix) is None
    if not (is_array and is_reordered(y, classes)):
        return
    ranked = [level for level in ordered_levels(y) or () if level in classes]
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
    cost_matrix: Any, classes: list[Any]
) -> tuple[list[Any], Array, dict[Cell, tuple[str, Any]]]:
    """Return the actions, the table of fixed costs, and the cells that vary."""
    actions, varying = classes, {}
    if (labels := matrix_labels(cost_matrix)) is not None:
        _match_labels("its rows", labels, classes, "classes")
        rows, cost_matrix = matrix_rows(cost_matrix), []
        actions = _check_actions([action for action, _ in rows[labels[0]]], classes)
        for k, true in enumerate(classes):
            columns = [action for action, _ in rows[true]]
            kind = "classes" if actions is classes else "actions"
            _match_labels(f"the columns of its row {true!r}", columns, actions, kind)
            cost_matrix.append(
                cells := list(map(dict(rows[true]).__getitem__, actions))
            )
            for a, cell in enumerate(cells):
                if callable(cell) or isinstance(cell, str) or np.ndim(cell):
                    varying[k, a], cells[a] = (_cell_name(true, actions[a]), cell), 0
    matrix = check_numbers(as_array(cost_matrix, "cost_matrix"), "cost_matrix")
    if matrix.shape != (len(classes), len(actions)):
        raise ValueError(
            f"cost_matrix has shape {matrix.shape}, but needs a row and a column for "
            f"each of the {len(classes)} classes {listed(classes)}. For other actions, "
            "name the columns in a DataFrame or a nested mapping."
        )
    _refuse_senseless(matrix := matrix.astype(np.float64), varying, classes, actions)
    return actions, matrix, varying


def _check_actions(columns: list[Any], classes: list[Any]) -> list[Any]:
    """Return the actions that a matrix names, refusing a misspelt class as one."""
    columns = [c.item() if isinstance(c, np.generic) else c for c in columns]
    if not (others := [column for column in columns if column not in classes]):
        return classes
    found = f"cost_matrix has the columns {listed(columns)}"
    known = {spelling(str(label)): label for label in classes}
    for action in others:
        if not isinstance(action, str):
            raise ValueError(
                f"{found}, but {action!r} is neither one of the classes "
                f"{listed(classes)} nor text. Name each other action in words."
            )
        if (twin := known.get(spelling(action))) is not None:
            raise ValueError(
                f"{found}, and {action!r} is nearly {twin!r}. Spell the two alike, or "
                "give a new action a name of its own."
            )
        known[spelling(action)] = action
    if 0 < len(columns) - len(others) < len(classes):
        raise ValueError(
            f"{found}, which hold some of the classes {listed(classes)} but not all. "
            "Is one misspelt? Name every class, or none."
        )
    return columns


def _match_labels(
    place: str, labels: list[Any], expected: list[Any], kind: str
) -> None:
    if len(labels) != len(expected) or set(labels) != set(expected):
        raise ValueError(
            f"cost_matrix is matched by label, but {place} are {listed(labels)} and "
            f"the {kind} are {listed(expected)}. Name each once."
        )


def _refuse_senseless(
    matrix: Array, varying: Collection[Cell], classes: list[Any], actions: list[Any]
) -> None:
    known = matrix.copy()
    for cell in varying:
        known[cell] = np.nan
    if set(classes) <= set(actions):
        right = [actions.index(label) for label in classes]
        wrong = known[:, right] < known[np.arange(len(classes)), right][:, None]
        if wrong.any():
            true, predicted = (classes[index] for index in np.argwhere(wrong)[0])
            raise ValueError(
                f"In cost_matrix, predicting {predicted!r} for a true {true!r} is "
                "cheaper than the right answer. Rows are true classes, columns are "
                "predictions, and gains are negative costs."
            )
    if len(actions) < 2 or (known == known[:, :1]).all():
        raise ValueError(
            "In cost_matrix all decisions cost the same. Make at least one error "
            "dearer than the right answer."
        )
