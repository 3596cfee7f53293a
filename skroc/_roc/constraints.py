"""Limits on a threshold's rates, met on the sample or with stated confidence."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from skroc._persistence.records import stored_as
from skroc._roc.binomial import binomial_lower_limit
from skroc._roc.operating_point import Cuts
from skroc._validation.arrays import Array
from skroc._validation.options import check_share

CONSTRAINT_NAMES = ("min_tpr", "max_fpr", "min_precision", "max_positive_rate")

# The measure that each limit bounds, and whether it is a floor, and not a cap.
BOUNDED_RATES = {
    "min_tpr": ("tpr", True),
    "max_fpr": ("fpr", False),
    "min_precision": ("precision", True),
    "max_positive_rate": ("positive_rate", False),
    "min_npv": ("npv", True),
    "min_accuracy": ("accuracy", True),
}
# A rate that misses its limit only by rounding meets it.
_ROUNDING = 1e-12


@stored_as("constraints")
@dataclass(frozen=True)
class Constraints:
    """The limits that the user set, by name."""

    limits: dict[str, float]
    confidence_level: float | None

    @classmethod
    def checked(
        cls,
        options: Mapping[str, Any],
        names: Sequence[str] = CONSTRAINT_NAMES,
        interval: str = "[0, 1]",
    ) -> "Constraints":
        """Check the limits and the confidence level, among other arguments."""
        limits = {
            name: check_share(name, options[name], interval)
            for name in names
            if options.get(name) is not None
        }
        if (confidence_level := options.get("confidence_level")) is not None:
            confidence_level = check_share("confidence_level", confidence_level)
            if confidence_level < 0.5:
                raise ValueError(
                    f"confidence_level={confidence_level:g} would let the limits fail "
                    f"more often than not. Did you mean {1 - confidence_level:g}?"
                )
            if not limits:
                raise ValueError(
                    "confidence_level says how surely a constraint must hold, so it "
                    f"needs one of {', '.join(names)}."
                )
        return cls(limits, confidence_level)

    @property
    def options(self) -> dict[str, float]:
        """The keywords that `checked` would take."""
        level = self.confidence_level
        return self.limits | ({} if level is None else {"confidence_level": level})

    @property
    def how_surely(self) -> str:
        """The words that follow a limit, if it comes with a guarantee."""
        level = self.confidence_level
        return f" at {100 * level:g}% confidence" if level else ""

    @property
    def risk(self) -> float | None:
        """The chance that each limit may fail, under a guarantee."""
        return None if self.confidence_level is None else self._risk

    def only(self, name: str) -> "Constraints":
        """Keep one limit, with its part of the risk."""
        level = None if self.confidence_level is None else 1 - self._risk
        return Constraints({name: self.limits[name]}, level)

    def allowed(self, cuts: Cuts) -> Array:
        """Mark the cuts that meet every limit, or raise if none does."""
        meets = self.meets(cuts)
        allowed = _all_of(list(meets.values()), len(cuts.fp))
        if not allowed.any():
            raise ValueError(self._explain_failure(cuts, meets))
        return allowed

    def meets(self, cuts: Cuts) -> dict[str, Array]:
        """Mark the cuts that meet each limit."""
        return {
            name: self._reaches(
                name, cuts, _direction(name) * limit - _ROUNDING * limit
            )
            for name, limit in self.limits.items()
        }

    def _reaches(self, name: str, cuts: Cuts, goal: float) -> Array:
        """Mark the cuts whose signed rate is `goal` or more, as surely as was asked."""
        may_reach = _direction(name) * cuts.measure(BOUNDED_RATES[name][0]) >= goal
        if self.confidence_level is None:
            return may_reach
        # The exact bound is slow, and lies between the rate itself and Hoeffding's.
        reaches = self._bound(name, cuts, _hoeffding_share) >= goal
        doubtful = may_reach & ~reaches
        reaches[doubtful] = (
            self._bound(name, cuts.take(doubtful), binomial_lower_limit) >= goal
        )
        return reaches

    @property
    def _risk(self) -> float:
        """The chance that each limit may fail: an equal part of the whole."""
        return (1 - (self.confidence_level or 0)) / len(self.limits)

    def _bound(self, name: str, cuts: Cuts, least: Callable[..., Array]) -> Array:
        """Return the cautious bound on a rate, negated where the limit is a cap."""
        (fp, tp, n_negative, n_positive, _), risk = cuts, self._risk
        if name == "min_tpr":
            return least(tp, n_positive, risk)
        if name == "max_fpr":
            return least(n_negative - fp, n_negative, risk) - 1
        if name == "min_precision":
            # Precision is not monotone, so many cuts get a chance to pass by luck.
            # Halving the risk makes up for that in simulation.
            share = least(tp, tp + fp, risk / 2)
            bound = cuts._replace(fp=(tp + fp) * (1 - share), tp=(tp + fp) * share)
            return bound.measure("precision")
        if cuts.deployed_prevalence is None:
            n_rows = n_negative + n_positive
            return least(n_rows - (fp + tp), n_rows, risk) - 1
        return -cuts._replace(
            fp=n_negative * (1 - least(n_negative - fp, n_negative, risk / 2)),
            tp=n_positive * (1 - least(n_positive - tp, n_positive, risk / 2)),
        ).measure("positive_rate")

    def _best_reachable(self, name: str, cuts: Cuts) -> float:
        """Return the greatest signed rate, or bound on it, among some cuts."""
        rates = _direction(name) * cuts.measure(BOUNDED_RATES[name][0])
        if self.confidence_level is not None:
            surely = np.fmax.reduce(
                self._bound(name, cuts, _hoeffding_share), initial=-1
            )
            rates = self._bound(name, cuts.take(rates >= surely), binomial_lower_limit)
        return float(np.fmax.reduce(rates, initial=-np.inf))

    def _explain_failure(self, cuts: Cuts, meets: dict[str, Array]) -> str:
        asked = " and ".join(f"{name}={limit:g}" for name, limit in self.limits.items())
        sure = f" at confidence_level={self.confidence_level}"
        sure = sure if self.confidence_level else ""
        ways = []
        for name in meets:
            others = [met for other, met in meets.items() if other != name]
            best = self._best_reachable(name, cuts.take(_all_of(others, len(cuts.fp))))
            if math.isfinite(best):
                # Rounded to the safe side, so that the value named does work.
                ways.append(f"{name}={abs(math.floor(best * 1e4 + 1e-8)) / 1e4:g}")
        nearest = (
            f"The nearest that can be met, changing one limit, is {' or '.join(ways)}."
            if ways
            else "Loosen more than one of them."
        )
        return (
            f"No threshold meets {asked}{sure}, on {cuts.n_positive:g} positives and "
            f"{cuts.n_negative:g} negatives. {nearest}{self._rows_needed(cuts)}"
        )

    def _rows_needed(self, cuts: Cuts) -> str:
        """Say how many rows an order statistic needs, where there are fewer."""
        if self.confidence_level is None:
            return ""
        for name, share, held, rows in [
            ("min_tpr", self.limits.get("min_tpr", 0), cuts.n_positive, "positives"),
            (
                "max_fpr",
                1 - self.limits.get("max_fpr", 1),
                cuts.n_negative,
                "negatives",
            ),
        ]:
            if 0 < share < 1 and held < (needed := math.log(self._risk, share)):
                return f" This {name} needs at least {math.ceil(needed)} {rows}."
        return ""


def _direction(name: str) -> int:
    return 1 if BOUNDED_RATES[name][1] else -1


def _all_of(masks: list[Array], length: int) -> Array:
    return np.logical_and.reduce([np.ones(length, dtype=bool), *masks])


def _hoeffding_share(count: Array, total: Any, risk: float) -> Array:
    """Return a quick bound on a share, which is never above Clopper and Pearson's."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.fmax(count / total - np.sqrt(-math.log(risk) / (2 * total)), 0)
