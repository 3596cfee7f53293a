"""The one shape of all costs: row by class by action, broadcast where constant."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np

from skroc._costs.cost_matrix import Cell, VaryingCells, check_matrix
from skroc._costs.outcome_costs import (
    DEFAULT_COSTS,
    Costs,
    is_fixed,
    negative_cost_error,
    read_cost,
    refuse_degenerate_costs,
    refuse_gain_beside_unset,
    unset_error_costs,
)
from skroc._persistence.records import stored_as
from skroc._validation.arrays import Array, Numbers, Rows, is_missing
from skroc._validation.labels import python_scalar, spelling
from skroc._validation.messages import listed
from skroc._validation.options import conflict_error
from skroc._validation.types import Features, Label


@stored_as("cost table")
class CostTable(NamedTuple):
    """What each action costs for each true class.

    A cell that varies by row starts as a column name, a function or an array. `read`
    turns those into numbers for some rows, which the methods after it need.
    """

    actions: list[Label]
    fixed: Array  # class by action, with 0 in the cells that vary by row
    varying: VaryingCells
    unset: tuple[str, ...] = ()  # the errors whose cost is 1 only by default

    @classmethod
    def checked(
        cls,
        costs: Mapping[str, object],
        cost_matrix: object,
        classes: list[Label],
        positive: int | None,
    ) -> "CostTable":
        """Build the table from the matrix, or else from the costs that were given."""
        if cost_matrix is not None:
            actions, fixed, varying = check_matrix(cost_matrix, classes)
            return cls(actions, fixed, varying)

        refuse_degenerate_costs(costs)
        zero_one = cls(classes, 1 - np.eye(2), varying={}, unset=unset_error_costs(()))
        return zero_one.replaced(costs, positive)

    def replaced(
        self, costs: Mapping[str, object], positive: int | None
    ) -> "CostTable":
        """Return a table in which some of the four costs are replaced, by name."""
        if not costs:
            return self
        if positive is None or len(self.actions) != 2:
            raise conflict_error(
                min(costs), "cost_matrix", "the matrix holds every cost"
            )

        cells = _outcome_cells(positive)
        fixed = self.fixed.copy()
        varying = dict(self.varying)
        for name, source in costs.items():
            cell = cells[name]
            varying.pop(cell, None)
            if is_fixed(source):
                fixed[cell] = source
            else:
                fixed[cell] = 0
                varying[cell] = name, source

        unset = tuple(name for name in self.unset if name not in costs)
        fixed_costs = {name: cost for name, cost in costs.items() if is_fixed(cost)}
        refuse_gain_beside_unset(fixed_costs, unset)
        return CostTable(self.actions, fixed, varying, unset)

    def read(self, X: Features, n_rows: int) -> "CostTable":
        """Turn each varying cell into the checked costs of the rows of X."""
        missing = [name for name, source in self.varying.values() if source is None]
        if missing:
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
        costs_by_name = dict(varying.values())
        refuse_gain_beside_unset(costs_by_name, self.unset)
        return self._replace(varying=varying)

    def refuse_negated_or_scaled(self, classes: list[Label]) -> None:
        """Refuse a matrix's costs per row if they look negated or standardised."""
        for (true, action), (name, costs) in self.varying.items():
            if name in DEFAULT_COSTS:
                continue  # `read` has checked these
            if set(classes) <= set(self.actions):
                right_action = self.actions.index(classes[true])
                is_gain = (costs < 0) & (costs < self.cell((true, right_action)))
                if action != right_action and np.any(is_gain):
                    raise negative_cost_error(name, np.atleast_1d(is_gain))
            if _is_centred(costs):
                raise ValueError(
                    f"{name} is centred on 0, as a column is after a scaler, so it "
                    "cannot be an amount. Wrap the whole pipeline in the classifier, "
                    "so that it sees the raw values."
                )

    def cell(self, cell: Cell) -> Numbers:
        """Return one cost of a table that has been read: a number, or one per row."""
        if cell not in self.varying:
            return self.fixed[cell]
        _, costs = self.varying[cell]
        return costs

    def take(self, rows: Rows) -> "CostTable":
        """Keep some rows of a table that has been read."""
        varying = {
            cell: (name, costs[rows] if np.ndim(costs) else costs)
            for cell, (name, costs) in self.varying.items()
        }
        return self._replace(varying=varying)

    @property
    def is_zero_one(self) -> bool:
        """Whether each error costs 1, and nothing else costs anything."""
        zero_one = 1 - np.eye(*self.fixed.shape)
        return not self.varying and np.array_equal(self.fixed, zero_one)

    def dense(self) -> Array:
        """Return an array of row by class by action, with one row if no cell varies."""
        n_rows = max((np.size(costs) for _, costs in self.varying.values()), default=1)
        table = np.repeat(self.fixed[None], n_rows, axis=0)
        for (true, action), (_, costs) in self.varying.items():
            table[:, true, action] = costs
        return table

    def action_costs(self, codes: Array) -> Array:
        """Return what each action costs for rows of these true classes."""
        table = self.fixed[codes]
        for (true, action), (_, costs) in self.varying.items():
            np.copyto(table[:, action], costs, where=codes == true)
        return table

    def outcome_costs(self, positive: int) -> Costs:
        """Return the costs of the four outcomes, from a table for two classes."""
        cells = _outcome_cells(positive)
        return Costs(**{name: self.cell(cell) for name, cell in cells.items()})


def _is_centred(costs: Numbers) -> bool:
    """Recognise a StandardScaler's mean of 0, or a RobustScaler's median and IQR."""
    if not np.min(costs) < 0 < np.max(costs):
        return False
    low, median, high = np.quantile(costs, [0.25, 0.5, 0.75])
    is_robust_scaled = np.allclose([median, high - low], [0, 1], atol=1e-6)
    return bool(is_robust_scaled or abs(np.mean(costs)) < 1e-6 * np.std(costs))


def _outcome_cells(positive: int) -> dict[str, Cell]:
    """Return where each of the four costs is, in a table for two classes."""
    negative = 1 - positive
    return {
        "fp_cost": (negative, positive),
        "fn_cost": (positive, negative),
        "tp_cost": (positive, positive),
        "tn_cost": (negative, negative),
    }


def check_abstain_label(label: object, classes: Sequence[Label]) -> Label:
    """Return the user's label, or else a default that is none of the classes."""
    spellings = [spelling(class_label) for class_label in classes]
    if label is None:
        return _default_abstain_label(spellings)

    label = python_scalar(label)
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


def _default_abstain_label(spellings: Sequence[Label]) -> Label:
    """Return "abstain" for text and -1 for numbers, or the next that is not a class."""
    if isinstance(spellings[0], str):
        text = "abstain"
        while text in spellings:
            text += "_"
        return text

    number = -1
    while number in spellings:
        number -= 1
    return number


def abstaining_table(classes: Sequence[Label], label: Label) -> CostTable:
    """Return the classes and then the label as actions, where only an error costs."""
    zero_one = 1 - np.eye(len(classes))
    free_abstention = np.zeros(len(classes))
    fixed = np.column_stack([zero_one, free_abstention])
    return CostTable([*classes, label], fixed, varying={})


def refuse_unpriced_abstention(model: object, actions: Sequence[Label]) -> None:
    """Refuse to price a model that abstains by costs that have no such action."""
    label = getattr(model, "abstain_label_", None)
    if label is not None and label not in actions:
        raise ValueError(
            f"The SelectiveClassifier leaves rows undecided, as {label!r}, which has "
            "no cost here. Give it a text abstain_label, and use a cost_matrix with a "
            "column of that name."
        )
