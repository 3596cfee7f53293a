"""Segments' kinds of rows, laid out as the stacks of tables that the engine takes."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from .._inference._likeliest import Tables
from .._inference._units import distinct_rows
from .._inputs._arrays import Array
from .._inputs._labels import rows_by_group
from ._figures import Figure
from ._outcomes import Outcomes

# Kinds in one stack of tables: enough to vectorise, and few enough for the cache.
_STACK = 1 << 15


class Kinds:
    """The rows of one rule or of a pair, with the kinds that could have occurred."""

    def __init__(self, observed: Outcomes, cells: Array, n_segments: int) -> None:
        self.observed, self.n_segments = observed, n_segments
        alone = observed.independent().pooled()
        rows, is_missing = alone.with_unseen(cells, n_segments)
        # Without weights or amounts, an empty kind in a cell with rows adds nothing.
        are_alike = not rows.table.varying and rows.weights.min() == 1
        kept = np.flatnonzero((rows.counts > 0) | is_missing | (not are_alike))
        kept = kept[np.argsort(rows.segments[kept], kind="stable")]
        self.rows, self.is_missing = rows.take(kept), is_missing[kept]
        self._widths = np.bincount(self.rows.segments)
        self._starts = np.cumsum(self._widths) - self._widths

    def solve(
        self,
        engine: Callable[[Tables, Array], Array],
        figure: Figure,
        segments: Array,
        argument: Array,
    ) -> Array:
        """Run the engine on each column of `segments`, which holds one or a pair.

        Each distinct table is solved once. The results lie along the last axis.
        """
        if segments.shape[1] == 1:
            return engine(self._tables(figure, segments), argument)
        _, arguments = np.unique(argument, return_inverse=True)
        first, same = distinct_rows([arguments, *self._alike[segments]])
        places, found = [], []
        for stack in _stacks(self._widths[segments[:, first]].sum(axis=0)):
            own = first[stack]
            found.append(engine(self._tables(figure, segments[:, own]), argument[own]))
            places.append(stack)
        order = np.argsort(np.concatenate(places))
        return np.concatenate(found, axis=-1)[..., order[same]]

    @cached_property
    def _alike(self) -> Array:
        """For each segment, the first one that has the very same table."""
        alike = np.arange(self.n_segments)
        for stack in () if self.rows.table.varying else _stacks(self._widths, np.inf):
            rows = self._padded(stack)
            table = np.hstack([rows.codes, *rows.actions, rows.counts, rows.weights])
            whole = table.view(f"V{table[0].nbytes}").ravel()
            _, first, same = np.unique(whole, return_index=True, return_inverse=True)
            alike[stack] = stack[first[same]]
        return alike

    def _padded(self, segments: Array) -> Outcomes:
        """Return a row of kinds for each segment, filled up with empty copies."""
        widths = self._widths[segments, None]
        steps = np.arange(widths.max())
        rows = self.rows.take(self._starts[segments, None] + steps % widths)
        return rows._replace(counts=rows.counts * (steps < widths))

    def _tables(self, figure: Figure, segments: Array) -> Tables:
        """Return tables whose totals are the first side's, and then the second's."""
        parts = [self._padded(own) for own in segments]
        if figure.prevalence is not None and self.n_segments > 1:
            parts.append(self._rest(parts))
        rows = Outcomes.joined(parts)
        owners = np.repeat(range(len(parts)), [p.codes.shape[1] for p in parts])
        sides = [
            figure.tallies(rows, rule, owners == side)
            for side in range(len(segments))
            for rule in range(len(rows.actions))
        ]
        tallies = np.concatenate(sides)
        # Rows that count in no total have no say, and without them a share is linear.
        return Tables((rows.counts * tallies.any(axis=0)).T, tallies.swapaxes(1, 2))

    def _rest(self, parts: list[Outcomes]) -> Outcomes:
        """Pool the other segments by class, since they too set the classes' weights."""
        own = Outcomes.joined(parts)
        totals, squares = (self._moments - _class_moments(own)).transpose(1, 0, 2)
        is_there = totals > 1e-9 * self._moments[0]  # and not mere rounding
        weights = np.where(is_there, squares / totals, 0)
        rest = self.rows.take(np.zeros(totals.shape, dtype=np.intp))
        return rest._replace(
            codes=np.broadcast_to([0, 1], totals.shape),
            counts=np.where(weights > 0, totals / weights, 0),
            weights=weights,
        )

    @cached_property
    def _moments(self) -> Array:
        return _class_moments(self.rows)


def _class_moments(rows: Outcomes) -> Array:
    """Return the sum of weights and of their squares, in each of two classes."""
    of_class = rows.codes[..., None] == [0, 1]
    weighted = rows.counts * rows.weights
    return np.stack([weighted, weighted * rows.weights], axis=-2) @ of_class


def _stacks(widths: Array, most: float = _STACK) -> Iterator[Array]:
    """Yield the positions of tables that are within a factor of 2 in width."""
    for tables in rows_by_group(np.log2(widths).astype(np.intp)):
        if len(tables):
            n_stacks = min(int(widths[tables].sum() / most) + 1, len(tables))
            yield from np.array_split(tables, n_stacks)
