"""Limits, differences and ratios of tabulated figures: one engine, three functions."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from .._inference._likeliest import Formula
from .._inference._limits import GREATEST_Z
from .._inference._score import score_limits, score_statistic
from .._inputs._arrays import Array
from ._tabulation import Tabulation


class Values(NamedTuple):
    """Figures after and before their optimism is taken off."""

    estimate: Array
    apparent: Array

    def take(self, rule: int, segments: Array) -> "Values":
        """Keep one rule's figures, in some segments."""
        return Values(self.estimate[rule, segments], self.apparent[rule, segments])

    @property
    def optimism(self) -> Array:
        """How far the apparent figures are too high."""
        return np.where(
            self.apparent == self.estimate, 0, self.apparent - self.estimate
        )


def limits(
    counted: Tabulation,
    segments: Array,
    values: Values,
    level: float,
    exact: Array | None = None,
) -> Array:
    """Return the lower and upper limits of one rule's figure in some segments."""
    figure, ends = counted.figure, counted.figure.ends(segments)
    found = exact
    if found is None:
        z = counted.widening(segments[None]).z(level)
        z[np.isnan(values.estimate)] = 0  # there is nothing to solve
        found = _score_limits(counted, figure.formula, segments[None], z, ends)
    shifted = found - values.optimism
    if figure.cells is not None and math.isinf(figure.range[1]):
        # A likelihood ratio may be infinite, so it is shifted on a bounded scale.
        rest = 1 / (1 + found) + 1 / (1 + values.estimate) - 1 / (1 + values.apparent)
        shifted = np.where(values.optimism == 0, found, 1 / rest.clip(0) - 1)
    return _union(values.estimate, [*found, *shifted, values.apparent], ends)


def statistics(counted: Tabulation, segments: Array, null: Array) -> Array:
    """Return the score statistics of some segments' figures against `null`."""
    engine = partial(score_statistic, counted.figure.formula)
    return counted.kinds.solve(engine, counted.figure, segments[None], null)


def difference_test(
    counted: Tabulation, segments: Array, a: Values, b: Values, level: float
) -> tuple[Array, Array]:
    """Return the fields of each `Comparison`, and the degrees of freedom.

    `segments` has one row if two rules are compared, and else two.
    """
    figure, widening = counted.figure, counted.widening(segments)
    formula = _of_two(figure.formula, np.subtract)
    ends = figure.ends(segments[0]) - figure.ends(segments[-1])[::-1]
    optimism, apparent = a.optimism - b.optimism, a.apparent - b.apparent
    difference = np.where(
        np.isfinite(apparent + optimism), a.estimate - b.estimate, np.nan
    )
    z = np.where(np.isnan(difference), 0, widening.z(level))
    found = _score_limits(counted, formula, segments, z, ends)
    low, high = _union(difference, [*found, *(found - optimism)], ends)

    # The union leaves out 0 if the apparent limits leave out 0 and the optimism.
    null = np.clip(apparent, np.minimum(optimism, 0), np.maximum(optimism, 0))
    engine = partial(score_statistic, formula)
    score = counted.kinds.solve(engine, figure, segments, null)
    score = np.where(found[0] == found[1], apparent * np.inf, score)  # of constants
    statistic, pvalue = widening.test(np.where(apparent == null, 0, score))
    # The limits and the test are solved apart, and rounding must not part them.
    alpha = round(1 - level, 12)
    pvalue = np.where(
        (low > 0) | (high < 0),
        np.minimum(pvalue, np.nextafter(alpha, 0)),
        np.maximum(pvalue, alpha),
    )
    table = np.array([difference, low, high, statistic, pvalue])
    return np.where(np.isnan(difference), np.nan, table), widening.df


def ratio_limits(
    counted: Tabulation, segments: Array, a: Values, b: Values, level: float
) -> tuple[float, float]:
    """Return the limits of one figure over another, from 0 to infinity."""

    def sine(offsets: tuple[float, float], top: Array, bottom: Array) -> Array:
        # Of the angle from the line of equality, which is smooth where either is 0.
        top, bottom = top - offsets[0], bottom - offsets[1]
        return (top - bottom) / np.sqrt(2 * (top**2 + bottom**2))

    z, ends = counted.widening(segments).z(level), np.array([[-1], [1]]) / np.sqrt(2)
    sines = []
    for offsets in {(0.0, 0.0), (a.optimism.item(), b.optimism.item())}:
        formula = _of_two(counted.figure.formula, partial(sine, offsets))
        sines += [*_score_limits(counted, formula, segments, z, ends).ravel()]
    angles = np.pi / 4 + np.arcsin([np.min(sines), np.max(sines)])
    # What is left at either end is the engine's nudge.
    is_at_end = [angles < 1e-9, angles > np.pi / 2 - 1e-9]
    low, high = np.select(is_at_end, [0, np.inf], np.tan(angles))
    return float(low), float(high)


def _of_two(formula: Formula, contrast: Callable[[Array, Array], Array]) -> Formula:
    def of_both(totals: Array) -> Array:
        half = len(totals) // 2
        return contrast(formula(totals[:half]), formula(totals[half:]))

    return of_both


def _score_limits(
    counted: Tabulation, formula: Formula, segments: Array, z: Array, ends: Array
) -> Array:
    is_bounded = z < GREATEST_Z
    engine, z = partial(score_limits, formula), np.where(is_bounded, z, 0)
    found = counted.kinds.solve(engine, counted.figure, segments, z)
    return np.where(is_bounded, found, ends)


def _union(estimate: Array, points: list[Array], ends: Array) -> Array:
    """Return the least interval that holds the points and the estimate, in range."""
    every = np.array([estimate, *points])
    return np.clip([every.min(axis=0), every.max(axis=0)], *ends)
