"""Limits on a threshold's rates, met on the sample or with stated confidence."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from skroc._persistence.records import stored_as
from skroc._roc.binomial import binomial_lower_limit
from skroc._roc.operating_point import Cuts
from skroc._validation.arrays import Array, Numbers
from skroc._validation.options import check_proportion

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

# A one-sided confidence limit of a proportion, from its hits, trials and tail.
_LowerLimit: TypeAlias = Callable[[Array, Numbers, float], Array]


@stored_as("constraints")
@dataclass(frozen=True)
class Constraints:
    """The limits that the user set, by name.

    Internally a capped rate is negated, so that every limit is a floor on a
    "signed" rate.
    """

    limits: dict[str, float]
    confidence_level: float | None

    @classmethod
    def checked(
        cls,
        options: Mapping[str, object],
        names: Sequence[str] = CONSTRAINT_NAMES,
        interval: str = "[0, 1]",
    ) -> "Constraints":
        """Check the limits and the confidence level, among other arguments."""
        limits = {
            name: check_proportion(name, options[name], interval)
            for name in names
            if options.get(name) is not None
        }
        if options.get("confidence_level") is None:
            return cls(limits, None)

        level = check_proportion("confidence_level", options["confidence_level"])
        if level < 0.5:
            raise ValueError(
                f"confidence_level={level:g} would let the limits fail "
                f"more often than not. Did you mean {1 - level:g}?"
            )
        if not limits:
            raise ValueError(
                "confidence_level is the probability that a limit holds, so it "
                f"needs one of {', '.join(names)}."
            )
        return cls(limits, level)

    @property
    def options(self) -> dict[str, float]:
        """The keywords that `checked` would take."""
        options = dict(self.limits)
        if self.confidence_level is not None:
            options["confidence_level"] = self.confidence_level
        return options

    @property
    def confidence_phrase(self) -> str:
        """The words that follow a limit, if it comes with a guarantee."""
        level = self.confidence_level
        return f" at {100 * level:g}% confidence" if level else ""

    @property
    def risk(self) -> float | None:
        """The chance that each limit may fail under a guarantee, by Bonferroni."""
        if self.confidence_level is None:
            return None
        return (1 - self.confidence_level) / len(self.limits)

    def only(self, name: str) -> "Constraints":
        """Keep one limit, with its part of the risk."""
        level = None if self.risk is None else 1 - self.risk
        return Constraints({name: self.limits[name]}, level)

    def allowed(self, cuts: Cuts, as_typed: Mapping[str, str] | None = None) -> Array:
        """Mark the cuts that meet every limit, or raise if none does.

        `as_typed` gives the option behind a limit, where the user typed another name.
        """
        meets = self.meets(cuts)
        allowed = _all_of(list(meets.values()), len(cuts.fp))
        if not allowed.any():
            names = {name: name for name in self.limits} | dict(as_typed or {})
            raise ValueError(self._explain_failure(cuts, meets, names))
        return allowed

    def meets(self, cuts: Cuts) -> dict[str, Array]:
        """Mark the cuts that meet each limit."""
        return {name: self._meets_limit(name, cuts) for name in self.limits}

    def _meets_limit(self, name: str, cuts: Cuts) -> Array:
        """Mark the cuts that meet one limit, with the confidence that was asked for."""
        limit = self.limits[name]
        floor = _sign(name) * limit - _ROUNDING * limit
        meets_on_sample = _signed_rate(name, cuts) >= floor
        risk = self.risk
        if risk is None:
            return meets_on_sample

        # The exact bound is slow, and lies between the rate itself and Hoeffding's
        # bound. So it is computed only where those two disagree.
        meets = _signed_bound(name, cuts, risk, _hoeffding_lower_limit) >= floor
        undecided = meets_on_sample & ~meets
        exact = _signed_bound(name, cuts.take(undecided), risk, binomial_lower_limit)
        meets[undecided] = exact >= floor
        return meets

    def _best_reachable(self, name: str, cuts: Cuts) -> float:
        """Return the greatest signed rate, or bound on it, among some cuts."""
        rates = _signed_rate(name, cuts)
        risk = self.risk
        if risk is not None:
            # A cut whose very rate is below another's quick bound cannot be the best.
            quick_bounds = _signed_bound(name, cuts, risk, _hoeffding_lower_limit)
            candidates = cuts.take(rates >= np.fmax.reduce(quick_bounds, initial=-1))
            rates = _signed_bound(name, candidates, risk, binomial_lower_limit)
        return float(np.fmax.reduce(rates, initial=-np.inf))

    def _explain_failure(
        self, cuts: Cuts, meets: dict[str, Array], names: Mapping[str, str]
    ) -> str:
        asked = " and ".join(
            f"{names[name]}={limit:g}" for name, limit in self.limits.items()
        )
        if self.confidence_level:
            asked += f" at confidence_level={self.confidence_level}"
        advice = self._suggest_limits(cuts, meets, names) + self._suggest_sample_size(
            cuts
        )
        sizes = f"{cuts.n_positive:g} positives and {cuts.n_negative:g} negatives"
        if self.confidence_level and cuts.n_positive % 1:
            sizes = f"an effective sample size of {sizes}"
        return f"No threshold meets {asked}, on {sizes}. {advice}"

    def _suggest_limits(
        self, cuts: Cuts, meets: dict[str, Array], names: Mapping[str, str]
    ) -> str:
        """Say how far each limit must be loosened, if the others are kept."""
        suggestions = []
        for name in meets:
            others = [is_met for other, is_met in meets.items() if other != name]
            best = self._best_reachable(name, cuts.take(_all_of(others, len(cuts.fp))))
            if math.isfinite(best):
                # Rounded to the safe side, so that the value named does work.
                limit = abs(math.floor(best * 1e4 + 1e-8)) / 1e4
                suggestions.append(f"{names[name]}={limit:g}")

        if not suggestions:
            return "Loosen more than one of them."
        nearest = " or ".join(suggestions)
        return f"The nearest that can be met, changing one limit, is {nearest}."

    def _suggest_sample_size(self, cuts: Cuts) -> str:
        """Say how many rows an order statistic needs, where there are fewer.

        To guarantee that a share s of a class is decided rightly takes
        n >= log(risk) / log(s) rows of it (Tong, Feng and Li, 2018).
        """
        if self.risk is None:
            return ""
        min_tpr = self.limits.get("min_tpr", 0)
        min_specificity = 1 - self.limits.get("max_fpr", 1)
        for name, share, n_rows, noun in [
            ("min_tpr", min_tpr, cuts.n_positive, "positives"),
            ("max_fpr", min_specificity, cuts.n_negative, "negatives"),
        ]:
            if not 0 < share < 1:
                continue
            n_needed = math.log(self.risk, share)
            if n_rows < n_needed:
                return f" This {name} needs at least {math.ceil(n_needed)} {noun}."
        return ""


def _sign(name: str) -> int:
    _, is_floor = BOUNDED_RATES[name]
    return 1 if is_floor else -1


def _signed_rate(name: str, cuts: Cuts) -> Array:
    """Return the rate that a limit bounds, negated where the limit is a cap."""
    measure, _ = BOUNDED_RATES[name]
    return _sign(name) * cuts.measure(measure)


def _signed_bound(
    name: str, cuts: Cuts, risk: float, lower_limit: _LowerLimit
) -> Array:
    """Return a lower confidence limit of the signed rate at each cut.

    With the exact binomial limit, the last cut to pass on TPR or FPR is the order
    statistic of Tong, Feng and Li (2018).
    """
    if name == "min_tpr":
        return lower_limit(cuts.tp, cuts.n_positive, risk)
    if name == "max_fpr":
        return lower_limit(cuts.tn, cuts.n_negative, risk) - 1
    if name == "min_precision":
        return _lowest_precision(cuts, risk, lower_limit)
    return _signed_positive_rate_bound(cuts, risk, lower_limit)


def _lowest_precision(cuts: Cuts, risk: float, lower_limit: _LowerLimit) -> Array:
    # Precision is not monotone, so many cuts get a chance to pass by luck. Halving
    # the risk makes up for that in simulation.
    n_flagged = cuts.tp + cuts.fp
    precision = lower_limit(cuts.tp, n_flagged, risk / 2)
    # As counts again, so that it is reweighted to any deployed prevalence.
    worst_case = cuts._replace(fp=n_flagged * (1 - precision), tp=n_flagged * precision)
    return worst_case.measure("precision")


def _signed_positive_rate_bound(
    cuts: Cuts, risk: float, lower_limit: _LowerLimit
) -> Array:
    if cuts.deployed_prevalence is None:
        n_rows = cuts.n_negative + cuts.n_positive
        return lower_limit(n_rows - (cuts.fp + cuts.tp), n_rows, risk) - 1
    # Once reweighted, the rate is a mix of two binomial shares. Each has half the risk.
    worst_case = cuts._replace(
        fp=cuts.n_negative * (1 - lower_limit(cuts.tn, cuts.n_negative, risk / 2)),
        tp=cuts.n_positive * (1 - lower_limit(cuts.fn, cuts.n_positive, risk / 2)),
    )
    return -worst_case.measure("positive_rate")


def _hoeffding_lower_limit(hits: Array, trials: Numbers, tail: float) -> Array:
    """Return Hoeffding's (1963) limit, hits / n - sqrt(-log(tail) / (2 n)).

    It is quick to compute, and never above Clopper and Pearson's.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.fmax(hits / trials - np.sqrt(-math.log(tail) / (2 * trials)), 0)


def _all_of(masks: list[Array], length: int) -> Array:
    return np.logical_and.reduce([np.ones(length, dtype=bool), *masks])
