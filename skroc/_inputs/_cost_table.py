"""The one shape of all costs: row by class by action, broadcast where constant."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ._arrays import Array
from ._cost_matrix import Cell, check_matrix
from ._costs import Costs, is_fixed, read_cost, refuse_senseless_costs
from ._options import refuse_together
from ._storing import storable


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
            return cls(*check_matrix(cost_matrix, classes))
        refuse_senseless_costs(costs)
        return cls(classes, np.zeros((2, 2)), {}).replaced(costs, positive)

    def replaced(self, costs: Mapping[str, Any], positive: int | None) -> "CostTable":
        """Put in some of the four costs, by their names."""
        if not costs:
            return self
        if positive is None or len(self.actions) != 2:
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

    def take(self, rows: Any) -> "CostTable":
        """Keep some rows of a table that has been read."""
        varying = {
            cell: (name, costs[rows] if np.ndim(costs) else costs)
            for cell, (name, costs) in self.varying.items()
        }
        return self._replace(varying=varying)

    @property
    def counts_errors(self) -> bool:
        """Whether each error costs 1, and nothing else costs anything."""
        errors = 1 - np.eye(*self.fixed.shape)
        return not self.varying and np.array_equal(self.fixed, errors)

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
