"""Which zones of rows meet a floor: on the rows in hand, or with a guarantee."""

import math
from bisect import bisect_left
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from .._curve._constraints import Constraints
from .._curve._operating import Cuts
from .._inputs._arrays import Array

RULING_OUT, RULING_IN = ("min_npv", "min_tpr"), ("min_precision", "max_fpr")
FLOOR_NAMES = (*RULING_IN, *RULING_OUT, "min_accuracy")

# The sequences of tests start at this many sizes, up to half of the rows. The first
# has a few times the fewest rows that could pass, so that one error does not end it,
# unless that is a large part of all rows. The abstention benchmark compares others.
_N_STARTS, _ROOM_FOR_ERRORS, _LATEST_FIRST_START = 3, 3.0, 1 / 8
# Among many rows, each zone that is tested is this much larger than the last.
_GROWTH = 1.002
_MOST_ROWS = 1e9


class Side(NamedTuple):
    """The zones that grow from one end of a curve, and the floors that bound them."""

    cuts: Cuts  # counted in the rows that a guarantee may rest on
    limits: Mapping[str, float]
    risk: float | None  # the chance that each floor may fail
    margin: float = 1.0  # for a refit, by which the rows count as fewer

    @property
    def rules_out(self) -> bool:
        """Whether its zones lie below the cuts."""
        return any(name in RULING_OUT for name in self.limits)

    def allowed(self) -> Array:
        """Mark the cuts whose zones meet every floor, and hold some rows."""
        allowed = np.full(len(self.cuts.tp), bool(self.limits))
        for name, limit in self.limits.items():
            allowed &= self._meets(name, limit)
        allowed[-1 if self.rules_out else 0] = False
        return allowed

    def _meets(self, name: str, limit: float) -> Array:
        if name in ("min_tpr", "max_fpr"):
            level = None if self.risk is None else 1 - self.risk
            cuts = _scaled(self.cuts, 1 / self.margin)
            return Constraints({name: limit}, level).meets(cuts)[name]
        fp, tp, n_negative, n_positive, prevalence = self.cuts
        odds = 1.0
        if prevalence is not None:  # the floor moves to the rows' own class balance
            odds = n_positive / n_negative * (1 - prevalence) / prevalence
        hits, errors, order = tp, fp, slice(None)
        if name == "min_npv":
            hits, errors, odds = n_negative - fp, n_positive - tp, 1 / odds
            order = slice(None, None, -1)
        floor = limit * odds / (limit * odds + 1 - limit)
        if self.risk is None:
            return hits >= floor * (hits + errors) * (1 - 1e-12)
        return certified(hits[order], errors[order], floor, self.risk)[order]

    def nearest_floor(self, name: str) -> float | None:
        """Return the strictest value of a floor, to three decimals, that is met."""

        def value(strictness: int) -> float:
            return (strictness if name.startswith("min") else 1000 - strictness) / 1000

        def is_met(strictness: int) -> bool:
            limits = {**self.limits, name: value(strictness)}
            return bool(self._replace(limits=limits).allowed().any())

        found = 999 - bisect_left(range(999, 0, -1), True, key=is_met)
        return value(found) if found else None

    def rows_needed(self) -> float | None:
        """Return how many times these rows a guarantee needs, if any number does."""
        if not self._replace(risk=None).allowed().any():
            return None
        factor, n_rows = 1.0, self.cuts.n_negative + self.cuts.n_positive
        while (factor := factor * 1.2) * n_rows < _MOST_ROWS:
            if self._replace(cuts=_scaled(self.cuts, factor)).allowed().any():
                return factor
        return None


def certified(hits: Array, errors: Array, floor: float, risk: float) -> Array:
    """Mark the growing zones whose share of hits is surely `floor` or more.

    Zones get the exact binomial test in a fixed sequence, which ends at its first
    failure (Learn then Test). The risk is split among several starts. A sequence that
    reaches the next start hands its part on, as in Wiens's fallback procedure.
    """
    sizes, n_starts = hits + errors, _N_STARTS
    if (n_rows := sizes[-1]) < 4 * math.log(risk / n_starts, floor):
        n_starts = 1  # they would lie too close together to be worth their price
    part, passed = risk / n_starts, np.zeros(len(sizes), dtype=bool)
    # Which zones are tested rests on their sizes alone, and never on their outcomes.
    fewest = math.log(part, floor)
    first = max(fewest, min(_ROOM_FOR_ERRORS * fewest, _LATEST_FIRST_START * n_rows))
    tested = _candidates(sizes)
    places = sizes[tested].searchsorted(np.geomspace(first, n_rows / 2, n_starts))
    pvalues = betainc(hits[tested].clip(1e-9), errors[tested] + 1, floor)
    level = 0.0
    for start, stop in pairwise([*places, len(tested)]):
        level += part
        run = np.logical_and.accumulate(pvalues[start:stop] <= level)
        passed[tested[start:stop]] = run
        level = level if run.all() else 0.0
    return passed


def _candidates(sizes: Array) -> Array:
    """Return the zones to test. Those that grow from the other end get the same."""
    steps = np.arange(len(sizes))
    count = int(math.log(len(sizes)) / math.log(_GROWTH)) + 2
    if len(sizes) <= 2 * count:
        return steps
    near = np.geomspace(1, steps[-1], count).astype(np.intp)
    return np.unique([near, steps[-1] - near])


def _scaled(cuts: Cuts, factor: float) -> Cuts:
    fp, tp, n_negative, n_positive = (factor * count for count in cuts[:4])
    return Cuts(fp, tp, n_negative, n_positive, cuts.deployed_prevalence)
