"""The mean and the total cost of decisions, with limits that allow for skew."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtr

from .._inference._amounts import Amounts, combined_margins, correlation_of
from .._inference._families import invert_margins
from .._inference._limits import critical_value
from .._inference._results import Comparison
from .._inference._units import Units
from .._inputs._arrays import Array
from .._inputs._storing import storable
from ._decisions import DecisionRows
from ._outcomes import Outcomes
from ._section import Estimates, Section, estimates_from, widened


@storable
@dataclass
class CostRows(Section):
    """What the rules of a `DecisionRows` cost."""

    decisions: DecisionRows

    def __post_init__(self) -> None:
        self.level, self.segments = self.decisions.level, self.decisions.segments

    @property
    def titles(self) -> dict[str, str]:
        """Map each measure to its name in words."""
        return {"cost": "Mean cost", "total_cost": "Total cost"}

    @property
    def n_models(self) -> int:
        """How many rules there are."""
        return self.decisions.n_models

    def value(self, measure: str, rows: Outcomes) -> Array:
        """Return the cost in each segment."""
        return _mean(rows, _paid(rows)) * self._scale(measure, rows)

    def _scale(self, measure: str, rows: Outcomes) -> Array:
        """Return what a mean is multiplied by: 1, or the segment's number of rows."""
        weights = rows.segments.totals(rows.units.weights)
        return (
            weights / weights.sum() * self.decisions.counts.sum()
            if measure == "total_cost"
            else weights**0
        )

    def _estimate(self, measure: str, model: int, by_segment: bool) -> Estimates:
        rows = self.decisions.pooled(model, by_segment)
        table = rows.table.dense()
        regrets = _if_class(table - table.min(axis=2, keepdims=True), rows.actions)
        paid, every = _paid(rows), np.arange(len(rows.codes))
        errors = _amounts(rows, regret := regrets[every, rows.codes], regrets)
        variance = _variances(rows, paid)
        # What right answers cost or gain is a second sum, measured from its near end.
        base = paid - regret
        sign = (
            np.sign(
                rows.units.weights
                @ (base - np.average(base, weights=rows.units.weights)) ** 3
            )
            or 1
        )
        base = sign * base - (sign * base).min()
        rest = _amounts(rows, base, base[:, None] * _is_of_class(rows))
        noise = (
            self.decisions.rule_noise(partial(self.value, "cost"), [model], by_segment)
            + 0 * variance
        )
        scale = self._scale(measure, rows)
        margins = _margins(errors, rest, sign, variance, noise, rows)
        return estimates_from(
            _mean(rows, paid) * scale,
            (variance + noise) * scale**2,
            rows.sizes(),
            lambda z, at: margins(z, at) * scale[at],
            self.level,
        )

    def _pair(
        self, measure: str, first: int, second: int, segment: int | None
    ) -> tuple[Comparison, float]:
        by_segment, at = segment is not None, [segment or 0]
        a, b = (
            self.decisions.rows(self.decisions.actions[m], by_segment)
            for m in (first, second)
        )
        table = a.table.dense()
        possible = _if_class(table, a.actions) - _if_class(table, b.actions)
        gaps = possible[np.arange(len(a.codes)), a.codes]
        more, less = (
            _amounts(a, (sign * gaps).clip(0), (sign * possible).clip(0))
            for sign in (1, -1)
        )
        variance = _variances(a, gaps)
        noise = (
            self.decisions.rule_noise(
                partial(self.value, "cost"), [first, second], by_segment
            )
            + 0 * variance
        )
        skew = a.segments.totals(a.units.weights * gaps**3)
        seen = _amounts(a, np.abs(gaps), np.abs(gaps)[:, None] * _is_of_class(a)).unseen
        more, less = _faded(more, skew < 0, seen), _faded(less, skew > 0, seen)
        margins = _margins(more, less, -1, variance, noise, a)
        difference, (scale,) = _mean(a, gaps)[at], self._scale(measure, a)[at]
        (below,), (above,) = margins(critical_value(self.level), at)
        (z,) = invert_margins(difference, lambda z, which: margins(z, which + at[0]))
        (gap,) = difference
        limits = (scale * np.array([gap, gap - below, gap + above])).tolist()
        test = Comparison(*limits, float(z), float(2 * ndtr(-abs(z))))  # type: ignore[call-arg]
        return test, (variance + noise)[at[0]] * scale**2

    def freedom(self, segment: int | None) -> float:
        """Return the degrees of freedom of a covariance between rules."""
        return self.decisions.freedom(segment)

    def unit_influences(self, measure: str, model: int) -> tuple[Units, Array] | None:
        """Return each row's influence on its own segment, if groups can span two."""
        rows = self.decisions.rows(self.decisions.actions[model], True)
        return (
            None
            if rows.units.ids is None
            else (rows.units, _influence(rows, _paid(rows)))
        )


def _if_class(table: Array, actions: Array) -> Array:
    """Return what each row's action would cost, were the row of each class."""
    return table[np.arange(len(actions)) if len(table) > 1 else 0, :, actions]


def _is_of_class(rows: Outcomes) -> Array:
    return rows.codes[:, None] == np.arange(len(rows.table.fixed))


def _faded(side: Amounts, is_lighter: Array, seen: Array) -> Amounts:
    """Shrink the unseen row on the lighter side of a difference.

    Were the rules alike, a gap as large as those seen could have gone either way. So
    that side keeps such a row, as in McNemar's exact test, until its own rows show
    more spread.
    """
    row = np.minimum(side.unseen, seen)
    row = np.nan_to_num(row**2 / np.sqrt(row**2 + side.variance))
    return side._replace(unseen=np.where(is_lighter, row, side.unseen))


def _paid(rows: Outcomes) -> Array:
    return rows.table.of_classes(rows.codes)[np.arange(len(rows.codes)), rows.actions]


def _mean(rows: Outcomes, amounts: Array) -> Array:
    return rows.segments.totals(rows.units.weights * amounts) / rows.segments.totals(
        rows.units.weights
    )


def _influence(rows: Outcomes, amounts: Array) -> Array:
    segments, totals = rows.segments.codes, rows.segments.totals(rows.units.weights)
    return (amounts - _mean(rows, amounts)[segments]) / totals[segments]


def _variances(rows: Outcomes, amounts: Array) -> Array:
    return rows.variances(_influence(rows, amounts))


def _amounts(rows: Outcomes, amounts: Array, possible: Array) -> Amounts:
    """Describe a mean of amounts, given what each row's could be under each class.

    The unseen row is of the class where it would add most, and is drawn in proportion
    to its amount, since the large ones make up the mean.
    """
    typical = np.nan_to_num([_mean(rows, a**2) / _mean(rows, a) for a in possible.T])
    influence = _influence(rows, amounts)
    unseen = (typical * rows.row_weights()).max(axis=0) * rows.design_effects(influence)
    totals = rows.segments.totals(rows.units.weights)
    return Amounts(_mean(rows, amounts), rows.variances(influence), unseen / totals)


def _margins(
    first: Amounts,
    second: Amounts,
    sign: float,
    variance: Array,
    noise: Array,
    rows: Outcomes,
) -> Callable[..., Array]:
    """Return the margins of the first mean plus or minus the second."""
    correlation = correlation_of(first.variance, second.variance, variance)
    freedom = rows.freedom()

    def margins(z: Any, at: Any) -> Array:
        z = widened(z, freedom[at])
        own, other = first.margins(z, at), second.margins(z, at)[:: int(sign)]
        return np.hypot(
            combined_margins(own, other, correlation[at]), z * np.sqrt(noise[at])
        )

    return margins
