"""A figure of decisions or money, as a function of totals that each row adds to."""

from itertools import product
from typing import NamedTuple

import numpy as np

from .._curve._measures import Measure
from .._inference._likeliest import Formula
from .._inputs._arrays import Array
from .._inputs._cost_table import CostTable
from ._outcomes import Outcomes


class Figure(NamedTuple):
    """What the score engine needs to know of a measure.

    Under a prevalence the totals are those of the two classes over all rows, and then
    the figure's own, within the negatives and within the positives.
    """

    of_totals: Formula
    range: tuple[float, float]
    n_totals: int
    # For each class and action, the total that such a row counts in, or -1 for none.
    # A cost has no such table: its totals are the amount and the weight.
    cells: Array | None
    prevalence: float | None
    positive: int | None
    sizes: Array | None = None  # what each segment's mean cost is multiplied by
    # Whether its totals are instead each class's hits, misses and false alarms.
    of_classes: bool = False
    needs_every_class: bool = False

    @classmethod
    def of_measure(
        cls,
        measure: Measure,
        layout: Array,
        prevalence: float | None,
        positive: int | None,
    ) -> "Figure":
        """`layout` gives the measure's argument for each class and action."""
        if measure.cells is None:
            n_totals = 3 * len(layout) if measure.of_classes else 4
            if measure.of_classes or not measure.reads_prevalence:
                prevalence = None

            def of_totals(totals: Array) -> Array:
                parts = np.split(totals, 3) if measure.of_classes else totals
                return measure.formula(*parts)

            return cls(
                of_totals,
                measure.range,
                n_totals,
                layout if measure.layout is None else measure.layout,
                prevalence,
                positive,
                of_classes=measure.of_classes,
                needs_every_class=measure.needs_every_class,
            )
        part, whole = measure.cells
        totals = np.full(layout.size, -1)
        totals[whole], totals[part] = 1, 0
        cells = totals[layout]
        if np.count_nonzero((cells >= 0).any(axis=1)) == 1:  # within one class
            prevalence = None
        return cls(_share, measure.range, 2, cells, prevalence, positive)

    @classmethod
    def of_cost(
        cls, table: CostTable, prevalence: float | None, positive: int | None
    ) -> "Figure":
        """Return the mean cost. No amount is known to be the greatest."""
        least, most = table.fixed.min(), table.fixed.max()
        for _, amounts in table.varying.values():
            least = -np.inf if np.min(amounts) < 0 else least
            most = np.inf if np.max(amounts) > 0 else most
        return cls(_mean, (least, most), 2, None, prevalence, positive)

    @property
    def is_binomial(self) -> bool:
        """Whether it is a plain share of some rows."""
        return self.of_totals is _share and self.prevalence is None

    @property
    def is_of_fixed_rows(self) -> bool:
        """Whether it is a plain share of rows that are the same under any rule."""
        if self.cells is None or not self.is_binomial:
            return False
        in_whole = self.cells >= 0
        return bool(np.all(in_whole == in_whole[:, :1]))

    @property
    def reads_outcomes(self) -> bool:
        """Whether it depends on the rows' classes, and not on their actions alone."""
        return self.cells is None or bool(np.any(self.cells != self.cells[0]))

    def ends(self, segments: Array) -> Array:
        """Return the least and the greatest value in each of some segments."""
        sizes = np.ones(len(segments)) if self.sizes is None else self.sizes[segments]
        return np.outer(self.range, sizes)

    def tallies(self, rows: Outcomes, rule: int, is_own: Array | bool = True) -> Array:
        """Return what a row of each kind adds to each total."""
        weights = rows.weights * is_own
        if self.cells is None:
            sizes = 1 if self.sizes is None else self.sizes[rows.segments]
            own = [weights * sizes * rows.paid(rule), weights]
        elif self.of_classes:
            decided, classes = rows.actions[rule], range(len(self.cells))
            hits, errors = (
                weights * own for own in (decided == rows.codes, decided != rows.codes)
            )
            parts = (hits, rows.codes), (errors, rows.codes), (errors, decided)
            own = [tally * (of == k) for tally, of in parts for k in classes]
        else:
            totals = self.cells[rows.codes, rows.actions[rule]]
            own = [weights * (totals == total) for total in range(self.n_totals)]
        if self.prevalence is None:
            return np.array(own)
        sides = [rows.codes != self.positive, rows.codes == self.positive]
        split = [tally * is_of for is_of in sides for tally in own]
        return np.array([rows.weights * is_of for is_of in sides] + split)

    def restated(self, totals: Array) -> Array:
        """Return the figure's own totals, at the prevalence if there is one."""
        if self.prevalence is None:
            return totals
        negatives, positives = np.split(totals[2:], 2)
        odds = self.prevalence / (1 - self.prevalence) * totals[0] / totals[1]
        return negatives + odds * positives

    def formula(self, totals: Array) -> Array:
        """Evaluate the figure."""
        return self.of_totals(self.restated(totals))

    def estimate(self, totals: Array) -> Array:
        """Evaluate the figure on totals that may lack a class or fall below 0."""
        totals = self.restated(totals)
        if self.cells is None:
            return self.of_totals(totals)
        values = self.of_totals(totals.clip(0))
        if self.of_classes:
            sizes = np.add(*np.split(totals, 3)[:2])
        else:
            sizes = np.add(*np.split(totals, 2))  # tp + fn and fp + tn
        # MCC and kappa need only two classes, to set one against another.
        n_needed = len(sizes) if self.needs_every_class else 2 * self.of_classes
        return np.where(np.sum(sizes > 0, axis=0) >= n_needed, values, np.nan)

    def possible_cells(
        self, table: CostTable, choices: list[list[int]]
    ) -> tuple[tuple[int, ...], ...]:
        """Return each class with the rules' actions that would move the figure most.

        `choices` holds the actions that each rule can take.
        """
        if self.of_classes:
            return _any_error(len(table.actions), choices)
        grid, cells = table.fixed if self.cells is None else self.cells, []
        varying = table.varying if self.cells is None else {}
        for code, row in enumerate(grid):
            priced = [action for true, action in varying if true == code]
            extremes = [_extremes(row, np.array(own), priced) for own in choices]
            cells += [(code, *actions) for actions in product(*extremes)]
        return tuple(cells)


def _extremes(row: Array, actions: Array, priced: list[int]) -> set[int]:
    """Pick the actions at the ends of one class's row, and any whose cost varies."""
    values = row[actions]
    found = [actions[values.argmin()], actions[::-1][values[::-1].argmax()]]
    if priced:  # beside which a cost of 0 may be either end
        found += [*np.intersect1d(priced, actions), *actions[values == 0][:2]]
    return set(map(int, found))


def _any_error(n_classes: int, choices: list[list[int]]) -> tuple[tuple[int, ...], ...]:
    """Return the cells in which at most one of the rules that are free is wrong."""
    cells = set()
    for code, other in product(range(n_classes), repeat=2):
        for wrong in range(len(choices)):
            free = [other if k == wrong else code for k in range(len(choices))]
            pairs = zip(free, choices, strict=True)
            cells.add(
                (code, *(action if len(own) > 1 else own[0] for action, own in pairs))
            )
    return tuple(sorted(cells))


def _share(totals: Array) -> Array:
    return totals[0] / (totals[0] + totals[1])


def _mean(totals: Array) -> Array:
    return totals[0] / totals[1]
