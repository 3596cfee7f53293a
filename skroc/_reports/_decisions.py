"""The measures of decisions, each with an interval."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._curve._measures import MEASURES, Measure, share_of_cells
from .._inference._limits import paired_test
from .._inference._results import Comparison
from .._inference._shares import (
    exact_limits,
    linked_limits,
    paired_shares,
    wilson_limits,
)
from .._inference._units import Units
from .._inputs._arrays import Array
from .._inputs._storing import storable
from ._outcomes import Outcomes
from ._section import NO_TEST, Estimates, Section, Segments, estimates_from, widened

# A step this small along the imaginary axis gives a derivative to the last digit.
_COMPLEX_STEP = 1e-30


@storable
@dataclass
class DecisionRows(Section):
    """Several rules' actions on the same labelled rows."""

    classes: list[Any]
    positive: int | None
    outcomes: Outcomes  # those of the first rule, on all rows
    actions: list[Array]
    counts: Array  # each row's weight as the user gave it
    segments: Segments | None
    level: float
    is_exact: bool = False
    # For a rule that was cross-fitted: on these rows, the actions of the final rule
    # and then of each fold's.
    variants: list[Array | None] = field(default_factory=list)

    @property
    def n_models(self) -> int:
        """How many rules there are."""
        return len(self.actions)

    @property
    def is_flagging(self) -> bool:
        """Whether each row gets one of two classes."""
        return self.positive is not None and self.outcomes.table.actions == self.classes

    @cached_property
    def measures(self) -> dict[str, Measure]:
        """Each measure, as a function of the cells by class and then by action."""
        if not self.is_flagging:
            return _measures_of_table(self.classes, self.outcomes.table.actions)
        order = (
            [3, 1, 2, 0] if self.positive else [0, 2, 1, 3]
        )  # where tp, fp, fn, tn lie
        return {name: _reordered(measure, order) for name, measure in MEASURES.items()}

    @property
    def titles(self) -> dict[str, str]:
        """Map each measure to its name in words."""
        return {name: measure.title for name, measure in self.measures.items()}

    def rows(self, actions: Array, by_segment: bool) -> Outcomes:
        """Return the outcomes of some actions."""
        segments = (
            self.segments if by_segment and self.segments else self.outcomes.segments
        )
        return self.outcomes._replace(actions=actions, segments=segments)

    def pooled(self, model: int, by_segment: bool) -> Outcomes:
        """Return a rule's outcomes, in as few rows as will do."""
        return self._cached(
            (model, by_segment), self.rows(self.actions[model], by_segment).pooled
        )

    def value(self, measure: str, rows: Outcomes) -> Array:
        """Return a measure in each segment."""
        totals = rows.totals()
        values = self.measures[measure](*totals)
        if self.measures[measure].cells is not None:
            return values
        # The rest set one class against the other, and so need both.
        return np.where(
            totals.reshape(2, 2, -1).any(axis=1).all(axis=0), values, np.nan
        )

    def variant_values(
        self, value: Callable[[Outcomes], Array], model: int, by_segment: bool
    ) -> Array:
        """Return a figure of the final rule and then of each fold's, or nothing."""
        variants = self.variants[model] if model < len(self.variants) else None
        rows = () if variants is None else (self.rows(a, by_segment) for a in variants)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.array([value(own) for own in rows])

    def rule_noise(
        self,
        value: Callable[[Outcomes], Array],
        models: Sequence[int],
        by_segment: bool,
    ) -> Any:
        """Return how far the final rule may be from the folds' rules, as a variance."""
        found = (self.variant_values(value, model, by_segment) for model in models)
        gaps = [values[1:] - values[0] for values in found if len(values)]
        if len(gaps) == 2 and gaps[0].shape == gaps[1].shape:
            gaps = [gaps[0] - gaps[1]]
        return sum(
            np.mean(np.nan_to_num(gap, posinf=0, neginf=0) ** 2, axis=0) for gap in gaps
        )

    def _is_binomial(self, measure: Measure) -> bool:
        if measure.cells is None or not self.outcomes.units.is_counted:
            return False
        width = self.outcomes.table.fixed.shape[1]
        return (
            self.outcomes.fixed is None
            or len({c // width for c in measure.cells[1]}) == 1
        )

    def _half_rows(self, measure: Measure, rows: Outcomes, totals: Array) -> Array:
        """Return the rows that are added to each cell, so that none is empty."""
        n_classes, width = rows.table.fixed.shape
        added = np.zeros(totals.shape)
        if measure.cells is None:
            is_plain = np.isinf(measure.range[1]) and rows.units.is_counted
            return added + np.where(is_plain & totals.all(axis=0), 0, 0.5)
        part, whole = measure.cells
        for cells in (np.array(part), np.setdiff1d(whole, part)):
            # Two classes may weigh very differently, so each gets its own half.
            owner = cells // width * (n_classes == 2)
            added[cells] = 0.5 / np.bincount(owner)[owner, None]
        return added

    def _smoothed(
        self, measure: Measure, rows: Outcomes
    ) -> tuple[Array, Array, Array, Array]:
        """Add half rows. Return the value, the slopes, those rows and their weight."""
        totals = rows.totals()
        effect = rows.design_effects(
            np.nan_to_num(_at_rows(_slopes(measure, totals), rows))
        )
        weights = (
            np.repeat(rows.row_weights(), rows.table.fixed.shape[1], axis=0) * effect
        )
        totals = totals + (added := self._half_rows(measure, rows, totals)) * weights
        return measure(*totals), _slopes(measure, totals), added, weights

    def _estimate(self, measure: str, model: int, by_segment: bool) -> Estimates:
        formula, rows = self.measures[measure], self.pooled(model, by_segment)
        value, totals = self.value(measure, rows), rows.totals()
        variance = rows.variances(
            np.nan_to_num(_at_rows(_slopes(formula, totals), rows), posinf=0, neginf=0)
        )
        noise = (
            self.rule_noise(partial(self.value, measure), [model], by_segment)
            + 0 * variance
        )
        size = rows.sizes()
        if formula.cells is not None and self._is_binomial(formula):
            hits, size = (
                rows.totals(rows.units.copies)[c].sum(axis=0) for c in formula.cells
            )
            bounds = exact_limits if self.is_exact else wilson_limits

            def limits(z: Any, at: Any) -> Array:
                return bounds(hits[at], size[at], z)
        else:
            centre, slopes, added, weights = self._smoothed(formula, rows)
            freedom = rows.freedom()
            wider = rows.variances(_at_rows(slopes, rows)) + (
                added * (slopes * weights) ** 2
            ).sum(axis=0)

            def limits(z: Any, at: Any) -> Array:
                return linked_limits(
                    centre[at],
                    np.sqrt(wider[at]),
                    formula.range,
                    widened(z, freedom[at]),
                )

        def margins(z: Any, at: Any) -> Array:
            (low, high), own, (least, most) = limits(z, at), value[at], formula.range
            sides = np.hypot(
                np.array([own - low, high - own]).clip(0), z * np.sqrt(noise[at])
            )
            sides = np.minimum(sides, [own - least, most - own])
            return np.where(np.isinf(own), [low, 0 * low], sides)

        variance = np.where(np.isfinite(value), variance + noise, np.nan)
        return estimates_from(value, variance, size, margins, self.level)

    def _pair(
        self, measure: str, first: int, second: int, segment: int | None
    ) -> tuple[Comparison, float]:
        formula = self.measures[measure]
        by_segment = segment is not None
        at = segment or 0
        a, b = (self.rows(self.actions[model], by_segment) for model in (first, second))
        difference = (self.value(measure, a) - self.value(measure, b))[at]
        if not np.isfinite(difference):
            return NO_TEST
        noise = self.rule_noise(
            partial(self.value, measure), [first, second], by_segment
        )
        (_, of_a, _, weights), (_, of_b, _, _) = (
            self._smoothed(formula, rows) for rows in (a, b)
        )
        variance = (a.variances(_at_rows(of_a, a) - _at_rows(of_b, b)) + noise)[at]
        n_classes, width = a.table.fixed.shape
        if (
            formula.cells is not None
            and self._is_binomial(formula)
            and not np.any(noise)
        ):
            part, whole = (
                np.isin(range(n_classes * width), cells) for cells in formula.cells
            )
            if (
                whole.reshape(n_classes, width) == whole[::width, None]
            ).all():  # same rows
                counts = a.units.copies * (a.segments.codes == at)
                in_a, in_b = part[a.cells], part[b.cells]
                tallies = [
                    float(counts @ rows)
                    for rows in (in_a & ~in_b, in_b & ~in_a, whole[a.cells])
                ]
                only_a, only_b, total = tallies
                return paired_shares(only_a, only_b, total, self.level), (
                    only_a + only_b
                ) / total**2
        # Half a row on which the rules disagree, each way, keeps few such rows from
        # passing for certainty, as in Agresti and Min's interval.
        of_a, of_b, weights = (
            x[:, at].reshape(n_classes, width) for x in (of_a, of_b, weights)
        )
        gaps = (
            (of_a[:, :, None] - of_b[:, None, :])
            * weights[:, :1, None]
            * ~np.eye(width, dtype=bool)
        )
        unseen = (gaps.max(axis=(1, 2)) ** 2 + gaps.min(axis=(1, 2)) ** 2) / 2
        wider = variance + (unseen.sum() if n_classes == 2 else unseen.max())
        return paired_test(
            difference, np.sqrt(wider), self.level, 0.0, self.freedom(segment)
        ), variance

    def freedom(self, segment: int | None) -> float:
        """Return the degrees of freedom of a covariance between rules."""
        rows = self.rows(self.actions[0], segment is not None)
        return float(rows.freedom()[segment or 0])

    def unit_influences(self, measure: str, model: int) -> tuple[Units, Array] | None:
        """Return each row's influence on its own segment, if groups can span two."""
        if (rows := self.rows(self.actions[model], True)).units.ids is None:
            return None
        return rows.units, _at_rows(
            _slopes(self.measures[measure], rows.totals()), rows
        )


def _at_rows(slopes: Array, rows: Outcomes) -> Array:
    return slopes[rows.cells, rows.segments.codes]


def _slopes(measure: Measure, totals: Array) -> Array:
    """Return the slope in each cell's total."""
    if measure.cells is not None:
        part, whole = (np.isin(range(len(totals)), c)[:, None] for c in measure.cells)
        return (part - measure(*totals) * whole) / (totals * whole).sum(axis=0)
    size = totals.sum(axis=0)
    nudged = totals / size + 1j * _COMPLEX_STEP * np.eye(len(totals))[:, :, None]
    return np.array([measure(*cells).imag for cells in nudged]) / (_COMPLEX_STEP * size)


def _reordered(measure: Measure, order: list[int]) -> Measure:
    if measure.cells is None:
        return measure._replace(
            formula=lambda *c: measure.formula(*(c[i] for i in order))
        )
    part, whole = ([order[i] for i in cells] for cells in measure.cells)
    return share_of_cells(measure.title, part, whole)


def _measures_of_table(classes: list[Any], actions: list[Any]) -> dict[str, Measure]:
    """Return the shares that describe several classes, or actions of other names."""
    cells = np.arange(len(classes) * len(actions)).reshape(len(classes), -1)
    every, found = cells.ravel().tolist(), {}
    if actions == classes:
        found["accuracy"] = share_of_cells("Accuracy", cells.diagonal().tolist(), every)
        for k, label in enumerate(classes):
            for name, whole in [("recall", cells[k]), ("precision", cells[:, k])]:
                title = f"{name.capitalize()} of {label}"
                found[f"{name}[{label}]"] = share_of_cells(
                    title, [cells[k, k]], whole.tolist()
                )
        return found
    for action, given in zip(actions, cells.T.tolist(), strict=True):
        found[f"share[{action}]"] = share_of_cells(
            f"Share given {action}", given, every
        )
        for label, cell in zip(classes, given, strict=True):
            found[f"share[{label}|{action}]"] = share_of_cells(
                f"  {label} among {action}", [cell], given
            )
    return found
