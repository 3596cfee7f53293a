"""The one shape of all costs: row by class by action, broadcast where constant."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ._arrays import Array, as_array, check_numbers
from ._costs import Costs, is_fixed, read_cost, refuse_senseless_costs
from ._messages import listed, warn
from ._options import refuse_together
from ._positive import is_reordered
from ._storing import storable

Cell: TypeAlias = tuple[int, int]


@storable
class CostTable(NamedTuple):
    """What each action costs for each true class."""

    actions: list[Any]
    fixed: Array  # class by action, with 0 in the cells that vary by row
    # The name of each such cell, and its column, function or array. None stands for
    # an array that is still to be passed.
    varying: dict[Cell, tuple[str, Any]]

    @classmethod
    def checked(
        cls,
        costs: Mapping[str, Any],
        cost_matrix: Any,
        classes: list[Any],
        positive: int | None,
    ) -> "CostTable":
        """Build the table from the four costs, or from the matrix if there is one."""
        if cost_matrix is not None:
            return cls(classes, _check_matrix(cost_matrix, classes), {})
        refuse_senseless_costs(costs)
        return cls(classes, np.zeros((2, 2)), {}).replaced(costs, positive)

    def replaced(self, costs: Mapping[str, Any], positive: int | None) -> "CostTable":
        """Put in some of the four costs, by their names."""
        if not costs:
            return self
        if positive is None:
            raise refuse_together(
                min(costs), "cost_matrix", "the matrix holds every cost"
            )
        fixed, varying = self.fixed.copy(), dict(self.varying)
        for name, source in costs.items():
            cell = _cells(positive)[name]
            fixed[cell] = source if is_fixed(source) else 0
            varying.pop(cell, None)
            if not is_fixed(source):
                varying[cell] = name, source
        return CostTable(self.actions, fixed, varying)

    def read(self, X: Any, n_rows: int) -> "CostTable":
        """Turn each varying cell into the checked costs of the rows of X."""
        if missing := [
            name for name, source in self.varying.values() if source is None
        ]:
            raise ValueError(
                f"The model was fitted with an array for {', '.join(missing)}, so it "
                f"needs these rows' costs too: pass {missing[0]}=... In a search or "
                "cross_validate, that takes "
                "sklearn.set_config(enable_metadata_routing=True)."
            )
        varying = {
            cell: (name, read_cost(name, source, X, n_rows))
            for cell, (name, source) in self.varying.items()
        }
        return CostTable(self.actions, self.fixed, varying)

    def dense(self) -> Array:
        """Return a table that has been read as an array, of one row if none varies."""
        n_rows = max((np.size(costs) for _, costs in self.varying.values()), default=1)
        table = np.repeat(self.fixed[None], n_rows, axis=0)
        for (true, action), (_, costs) in self.varying.items():
            table[:, true, action] = costs
        return table

    def of_classes(self, codes: Array) -> Array:
        """Return what each action costs for rows of these true classes."""
        table = self.fixed[codes]
        for (true, action), (_, costs) in self.varying.items():
            np.copyto(table[:, action], costs, where=codes == true)
        return table

    def four(self, positive: int) -> Costs:
        """Name the cells of a table for two classes."""
        return Costs(
            **{
                name: self.varying[cell][1]
                if cell in self.varying
                else self.fixed[cell]
                for name, cell in _cells(positive).items()
            }
        )


def _cells(positive: int) -> dict[str, Cell]:
    negative = 1 - positive
    return {
        "fp_cost": (negative, positive),
        "fn_cost": (positive, negative),
        "tp_cost": (positive, positive),
        "tn_cost": (negative, negative),
    }


def warn_if_matrix_is_misread(cost_matrix: Any, y: Any, classes: Sequence[Any]) -> None:
    """Warn of an array that may follow the order of y's levels, and not ours."""
    is_array = cost_matrix is not None and matrix_labels(cost_matrix) is None
    if is_array and is_reordered(y, classes):
        warn(
            f"cost_matrix is an array, so it is read in the order {listed(classes)}, "
            "which is not that of the labels' ordered categories. To match it by "
            "label, pass a DataFrame or a nested mapping."
        )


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


def _check_matrix(cost_matrix: Any, classes: Sequence[Any]) -> Array:
    """Return the matrix in the order of `classes`: rows true, columns predicted."""
    if (labels := matrix_labels(cost_matrix)) is not None:
        _match_labels("its rows", labels, classes)
        is_mapping = isinstance(cost_matrix, Mapping)
        rows = cost_matrix if is_mapping else dict(cost_matrix.iterrows())
        for true in classes:
            keys: Any = getattr(rows[true], "keys", list)()
            _match_labels(f"the columns of its row {true!r}", list(keys), classes)
        by_label = {true: dict(rows[true].items()) for true in classes}
        cost_matrix = [[by_label[true][c] for c in classes] for true in classes]
    matrix = check_numbers(as_array(cost_matrix, "cost_matrix"), "cost_matrix")
    if matrix.shape != (len(classes), len(classes)):
        raise ValueError(
            f"cost_matrix has shape {matrix.shape}, but needs a row and a column for "
            f"each of the {len(classes)} classes {listed(classes)}."
        )
    matrix = matrix.astype(np.float64)
    extra = matrix - np.diag(matrix)[:, None]
    if (extra < 0).any():
        true, predicted = (classes[index] for index in np.argwhere(extra < 0)[0])
        raise ValueError(
            f"In cost_matrix, predicting {predicted!r} for a true {true!r} is cheaper "
            "than the right answer. Rows are true classes, columns are predictions, "
            "and gains are negative costs."
        )
    if not extra.any():
        raise ValueError(
            "In cost_matrix all decisions cost the same. Make at least one error "
            "dearer than the right answer."
        )
    return matrix


def _match_labels(place: str, labels: list[Any], classes: Sequence[Any]) -> None:
    if len(labels) != len(classes) or set(labels) != set(classes):
        raise ValueError(
            f"cost_matrix is matched by label, but {place} are {listed(labels)} and "
            f"the classes are {listed(classes)}. Name each class once."
        )
