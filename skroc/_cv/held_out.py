"""The record of rows that were scored by a model that had not seen them."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from skroc._costs.cost_table import CostTable
from skroc._persistence.records import stored_as
from skroc._roc.tally import Tally, count_scores, first_of_run
from skroc._validation.arrays import Array
from skroc._validation.labels import Labels


@stored_as("held-out rows")
class HeldOut(NamedTuple):
    """Each tested row of weight above zero, by fold and then by position."""

    classes: list[Any]
    positive: int | None  # the positive class's position; None for several classes
    n_rows: int  # in the data, whether tested or not
    fold: Array
    rows: Array  # the position in the data, which comes again in each repeat
    codes: Array  # the position in `classes`
    scores: Array  # the positive class's, or a column per class
    weights: Array | None
    groups: Array | None
    costs: Array | None = None  # a column for each cost that varies by row
    sources: tuple[tuple[str, Any], ...] = ()  # each one's name, and where it came from
    is_ordered: bool = False  # whether the folds follow one another, as in time

    @classmethod
    def collect(
        cls, target: Labels, positive: int | None, folds: Iterable[tuple[Array, Array]]
    ) -> "HeldOut":
        """Gather each fold's test rows and their scores."""
        parts = []
        for rows, scores in folds:
            order = np.argsort(rows, kind="stable")
            if target.weights is not None:
                order = order[target.weights[rows[order]] > 0]
            if len(order):
                parts.append((rows[order], scores[order]))
        if not parts:
            raise ValueError("sample_weight is zero in all the test rows of cv.")
        rows, scores = map(np.concatenate, zip(*parts, strict=True))
        numbers = np.arange(len(parts), dtype=np.min_scalar_type(len(parts)))
        return cls(
            target.classes,
            positive,
            target.n_rows,
            np.repeat(numbers, [len(part) for part, _ in parts]),
            rows,
            target.codes[rows].astype(np.min_scalar_type(len(target.classes))),
            scores,
            None if target.weights is None else target.weights[rows],
            None if target.groups is None else target.groups[rows],
        )

    def with_costs(self, table: CostTable, read: CostTable) -> "HeldOut":
        """Add the varying costs, from a table and its values on all the data."""
        if not table.varying:
            return self
        columns = [
            np.broadcast_to(read.take(self.rows).varying[cell][1], len(self.rows))
            for cell in table.varying
        ]
        sources = tuple(table.varying.values())
        costs = np.column_stack(columns).astype(np.float64, copy=False)
        return self._replace(costs=costs, sources=sources)

    def _place_of(self, name: str, source: Any) -> int | None:
        # An array is known by its cost's name, and the rest by themselves.
        places = (
            k
            for k, own in enumerate(self.sources)
            if own[1] == source and (source is not None or own[0] == name)
        )
        return next(places, None)

    def keeping_costs(self, table: CostTable) -> "HeldOut":
        """Forget functions that a table no longer uses, which may not pickle."""
        used = [self._place_of(*cost) for cost in table.varying.values()]
        unused = [s for k, (_, s) in enumerate(self.sources) if k not in used]
        return self.without_amounts_of(unused)

    def without_amounts_of(self, sources: Iterable[Any]) -> "HeldOut":
        """Forget what the functions among some sources returned for these rows."""
        functions = list(filter(callable, sources))
        kept = [k for k, (_, s) in enumerate(self.sources) if s not in functions]
        if self.costs is None or len(kept) == len(self.sources):
            return self
        return self._replace(
            costs=self.costs[:, kept], sources=tuple(self.sources[k] for k in kept)
        )

    def has_costs(self, table: CostTable) -> bool:
        """Tell whether all of a table's varying costs were read from these rows."""
        return all(self._place_of(*own) is not None for own in table.varying.values())

    def priced(self, table: CostTable, purpose: str) -> CostTable:
        """Return a table with these rows' costs in its varying cells."""
        varying = {}
        for cell, (name, source) in table.varying.items():
            if (place := self._place_of(name, source)) is None or self.costs is None:
                raise ValueError(
                    f"{purpose} needs its rows' {name}, but {source!r:.60} was not "
                    "read from them, and the model keeps no X. Pass the rows to this "
                    "call, or use set_params and fit."
                )
            varying[cell] = name, self.costs[:, place]
        return table._replace(varying=varying)

    def take(self, index: Any) -> "HeldOut":
        """Keep some of the rows."""
        columns: Any = (c[index] if isinstance(c, np.ndarray) else c for c in self)
        return HeldOut(*columns)

    def folds(self) -> list["HeldOut"]:
        """Return a record for each fold."""
        edges = [*np.flatnonzero(first_of_run(self.fold)), len(self.fold)]
        return [self.take(slice(start, stop)) for start, stop in pairwise(edges)]

    def sides(self) -> list["HeldOut"]:
        """Return a record for each curve: this one, or each class against the rest."""
        if self.positive is not None:
            return [self]
        return [
            self._replace(positive=k, scores=s) for k, s in enumerate(self.scores.T)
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
        names = {"n_rows": "rows"} | dict.fromkeys(["fold", "rows"], "splits")
        names |= dict.fromkeys(["classes", "codes"], "labels")
        names |= {
            "positive": "pos_label",
            "weights": "sample_weight",
            "groups": "groups",
        }
        for column, name in names.items():
            if not np.array_equal(getattr(self, column), getattr(other, column)):
                return name
        return None


def held_out_of(model: BaseEstimator) -> HeldOut | None:
    """Return the rows that a fitted estimator was tested on, if it has kept them."""
    check_is_fitted(model)
    return vars(model)["_held_out_"]
