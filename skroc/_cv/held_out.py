"""The record of rows that were scored by a model that had not seen them."""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from skroc._costs.cost_table import CostTable
from skroc._persistence.records import stored_as
from skroc._roc.tally import Tally, count_scores, first_of_run
from skroc._validation.arrays import Array
from skroc._validation.labels import Labels
from skroc._validation.types import Label


@stored_as("held-out rows")
class HeldOut(NamedTuple):
    """Each tested row of weight above zero, by fold and then by position."""

    classes: list[Label]
    positive: int | None  # the positive class's position; None for several classes
    n_rows: int  # in the data, whether tested or not
    fold: Array  # the fold's number
    rows: Array  # the position in the data, which comes again in each repeat
    codes: Array  # the position in `classes`
    scores: Array  # the positive class's, or a column per class
    weights: Array | None
    groups: Array | None
    costs: Array | None = None  # a column for each cost that varies by row
    # Each such cost's name, and its column name or function; None for an array.
    sources: tuple[tuple[str, object], ...] = ()
    is_ordered: bool = False  # whether the folds follow one another, as in time

    @classmethod
    def collect(
        cls, labels: Labels, positive: int | None, folds: Iterable[tuple[Array, Array]]
    ) -> "HeldOut":
        """Gather each fold's test rows and their scores."""
        fold_rows = []
        fold_scores = []
        for rows, scores in folds:
            order = np.argsort(rows, kind="stable")
            if labels.weights is not None:
                order = order[labels.weights[rows[order]] > 0]
            if len(order):
                fold_rows.append(rows[order])
                fold_scores.append(scores[order])
        if not fold_rows:
            raise ValueError("sample_weight is zero in all the test rows of cv.")

        rows = np.concatenate(fold_rows)
        n_folds = len(fold_rows)
        fold_numbers = np.arange(n_folds, dtype=np.min_scalar_type(n_folds))
        return cls(
            classes=labels.classes,
            positive=positive,
            n_rows=labels.n_rows,
            fold=np.repeat(fold_numbers, [len(tested) for tested in fold_rows]),
            rows=rows,
            codes=labels.codes[rows].astype(np.min_scalar_type(len(labels.classes))),
            scores=np.concatenate(fold_scores),
            weights=None if labels.weights is None else labels.weights[rows],
            groups=None if labels.groups is None else labels.groups[rows],
        )

    def with_costs(self, table: CostTable, evaluated: CostTable) -> "HeldOut":
        """Add the varying costs, from a table and its values on all the data."""
        if not table.varying:
            return self
        tested = evaluated.take(self.rows)
        columns = []
        for cell in table.varying:
            _, amounts = tested.varying[cell]
            columns.append(np.broadcast_to(amounts, len(self.rows)))
        costs = np.column_stack(columns).astype(np.float64, copy=False)
        return self._replace(costs=costs, sources=tuple(table.varying.values()))

    def _cost_column(self, name: str, source: object) -> int | None:
        """Return the column of `costs` that holds a cost, if any does."""
        for column, (stored_name, stored_source) in enumerate(self.sources):
            # An array has no source, and is known by its cost's name.
            if stored_source == source and (source is not None or stored_name == name):
                return column
        return None

    def keeping_costs(self, table: CostTable) -> "HeldOut":
        """Forget functions that a table no longer uses, which may not pickle."""
        used = [self._cost_column(*cost) for cost in table.varying.values()]
        return self.without_amounts_of(
            source
            for column, (_, source) in enumerate(self.sources)
            if column not in used
        )

    def without_amounts_of(self, sources: Iterable[object]) -> "HeldOut":
        """Forget what the functions among some sources returned for these rows."""
        functions = [source for source in sources if callable(source)]
        kept = [
            column
            for column, (_, source) in enumerate(self.sources)
            if source not in functions
        ]
        if self.costs is None or len(kept) == len(self.sources):
            return self
        kept_sources = tuple(self.sources[column] for column in kept)
        return self._replace(costs=self.costs[:, kept], sources=kept_sources)

    def has_costs(self, table: CostTable) -> bool:
        """Tell whether all of a table's varying costs were read from these rows."""
        return None not in [self._cost_column(*cost) for cost in table.varying.values()]

    def priced(self, table: CostTable, purpose: str) -> CostTable:
        """Return a table with these rows' costs in its varying cells."""
        varying = {}
        for cell, (name, source) in table.varying.items():
            column = self._cost_column(name, source)
            if column is None or self.costs is None:
                raise ValueError(
                    f"{purpose} needs its rows' {name}, but {source!r:.60} was not "
                    "read from them, and the model keeps no X. Pass the rows to this "
                    "call, or use set_params and fit."
                )
            varying[cell] = name, self.costs[:, column]
        return table._replace(varying=varying)

    def take(self, index: Array | slice) -> "HeldOut":
        """Keep some of the rows."""
        return HeldOut._make(
            field[index] if isinstance(field, np.ndarray) else field for field in self
        )

    def folds(self) -> list["HeldOut"]:
        """Return a record for each fold."""
        edges = [*np.flatnonzero(first_of_run(self.fold)), len(self.fold)]
        return [self.take(slice(start, stop)) for start, stop in pairwise(edges)]

    def sides(self) -> list["HeldOut"]:
        """Return a record for each curve: this one, or each class against the rest."""
        if self.positive is not None:
            return [self]
        return [
            self._replace(positive=code, scores=scores)
            for code, scores in enumerate(self.scores.T)
        ]

    @property
    def labels(self) -> Labels:
        """The tested rows' classes and weights."""
        return Labels(
            classes=self.classes,
            codes=self.codes,
            positive=self.positive,
            weights=self.weights,
        )

    @property
    def is_positive(self) -> Array:
        """Whether each row is of the positive class."""
        return self.codes == self.positive

    def tally(self) -> Tally:
        """Count the scores."""
        return count_scores(self.is_positive, self.scores, self.weights)

    def first_difference(self, other: "HeldOut") -> str | None:
        """Name what keeps two records from being paired, if anything."""
        argument_of_field = {
            "n_rows": "rows",
            "fold": "splits",
            "rows": "splits",
            "classes": "labels",
            "codes": "labels",
            "positive": "pos_label",
            "weights": "sample_weight",
            "groups": "groups",
        }
        for field, argument in argument_of_field.items():
            if not np.array_equal(getattr(self, field), getattr(other, field)):
                return argument
        return None


def held_out_of(model: BaseEstimator) -> HeldOut | None:
    """Return the rows that a fitted estimator was tested on, if it has kept them."""
    check_is_fitted(model)
    return vars(model)["_held_out_"]
