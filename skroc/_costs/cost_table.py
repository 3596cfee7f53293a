"""The one shape of all costs: row by class by action, broadcast where constant."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from skroc._costs.cost_matrix import Cell, check_matrix
from skroc._costs.outcome_costs import (
    DEFAULT_COSTS,
    Costs,
    is_fixed,
    negative_costs,
    read_cost,
    refuse_gain_beside_unset,
    refuse_senseless_costs,
    unset_error_costs,
)
from skroc._persistence.records import stored_as
from skroc._validation.arrays import Array, is_missing
from skroc._validation.labels import spelling
from skroc._validation.messages import listed
from skroc._validation.options import refuse_together


@stored_as("cost table")
class CostTable(NamedTuple):
    """What each action costs for each true class."""

    actions: list[Any]
    fixed: Array  # class by action, with 0 in the cells that vary by row
    # The name of each such cell, and its column, function or array. None stands for
    # an array that is still to be passed.
    varying: dict[Cell, tuple[str, Any]]
    unset: tuple[str, ...] = ()  # the errors whose cost is 1 only by default

    @classmethod
    def checked(
        cls,
        costs: Mapping[str, Any],
        cost_matrix: Any,
        classes: list[Any],
        positive: int | None,
    ) -> "CostTable":
        """Build the table from the matrix, or else from the costs that were given."""
        if cost_matrix is not None:
            return cls(*check_matrix(cost_matrix, classes))
        refuse_senseless_costs(costs)
        errors = cls(classes, 1 - np.eye(2), {}, unset_error_costs(()))
        return errors.replaced(costs, positive)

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
        unset = tuple(name for name in self.unset if name not in costs)
        refuse_gain_beside_unset({n: c for n, c in costs.items() if is_fixed(c)}, unset)
        return CostTable(self.actions, fixed, varying, unset)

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
        refuse_gain_beside_unset(dict(varying.values()), self.unset)
        return self._replace(varying=varying)

    def refuse_doubtful_cells(self, classes: list[Any]) -> None:
        """Refuse a matrix's amounts, once read, if they look turned round or scaled."""
        for (true, action), (name, costs) in self.varying.items():
            if name in DEFAULT_COSTS:
                continue  # `read` has checked these
            if set(classes) <= set(self.actions):
                right = true, self.actions.index(classes[true])
                is_gain = (costs < 0) & (costs < self.cell(right))
                if (true, action) != right and np.any(is_gain):
                    raise negative_costs(name, np.atleast_1d(is_gain))
            if _is_centred(costs):
                raise ValueError(
                    f"{name} is centred on 0, as a column is after a scaler, so it "
                    "cannot be an amount. Wrap the whole pipeline in the classifier, "
                    "so that it sees the raw values."
                )

    def cell(self, cell: Cell) -> Any:
        """Return one cost of a table that has been read: a number, or one per row."""
        return self.varying[cell][1] if cell in self.varying else self.fixed[cell]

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
        cells = _cells(positive)
        return Costs(**{name: self.cell(cell) for name, cell in cells.items()})


def _is_centred(costs: Array | float) -> bool:
    """Recognise the output of a StandardScaler or a RobustScaler."""
    if not np.min(costs) < 0 < np.max(costs):
        return False
    low, median, high = np.quantile(costs, [0.25, 0.5, 0.75])
    is_robust = np.allclose([median, high - low], [0, 1], atol=1e-6)
    return bool(is_robust or abs(np.mean(costs)) < 1e-6 * np.std(costs))


def _cells(positive: int) -> dict[str, Cell]:
    negative = 1 - positive
    return {
        "fp_cost": (negative, positive),
        "fn_cost": (positive, negative),
        "tp_cost": (positive, positive),
        "tn_cost": (negative, negative),
    }


def check_abstain_label(label: Any, classes: Sequence[Any]) -> Any:
    """Return the user's label, or else a default that is none of the classes."""
    spellings = [spelling(own) for own in classes]
    if label is None:
        is_text = isinstance(classes[0], str)
        label = "abstain" if is_text else -1
        while label in spellings:
            label = f"{label}_" if is_text else label - 1
        return label
    label = label.item() if isinstance(label, np.generic) else label
    is_whole = isinstance(label, Real) and not is_missing(label) and label % 1 == 0
    if not (isinstance(label, str) or is_whole):
        raise ValueError(
            f"abstain_label must be text or a whole number; got {label!r}. A missing "
            "value will not do, since it could not be told from a lost decision."
        )
    if spelling(label) in spellings:
        raise ValueError(
            f"abstain_label={label!r} is one of the classes, {listed(classes)}. Choose "
            "a label that no true outcome has."
        )
    return label


def abstaining_table(classes: Sequence[Any], label: Any) -> CostTable:
    """Return the classes and then the label as actions, where only an error costs."""
    errors = 1 - np.eye(len(classes))
    return CostTable([*classes, label], np.c_[errors, np.zeros(len(classes))], {})


def refuse_unpriced_abstention(model: object, actions: Sequence[Any]) -> None:
    """Refuse to price a model that abstains by costs that have no such action."""
    label = getattr(model, "abstain_label_", None)
    if label is not None and label not in actions:
        raise ValueError(
            f"The SelectiveClassifier leaves rows undecided, as {label!r}, which has "
            "no cost here. Give it a text abstain_label, and use a cost_matrix with a "
            "column of that name."
        )
