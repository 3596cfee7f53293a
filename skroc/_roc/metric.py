"""What every metric of a ranking must know: its value, its range and its influence."""

from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar

import numpy as np

from skroc._roc.sorting import auc_from_keys, sort_with_labels
from skroc._roc.tally import RankedRows, count_scores, rank_rows, running_share
from skroc._validation.arrays import Array, rescale_weights
from skroc._validation.messages import warn_one_class

METRICS: dict[str, type["Metric"]] = {}
# The negatives and the positives on each step of the worst and of the best ranking.
_EXTREMES = np.eye(2), np.eye(2)[::-1]


@dataclass(frozen=True)
class Metric:
    """A metric together with its checked options, which are a subclass's fields.

    A subclass gives `of_steps` and `step_effects`. Giving it a `name` is all that it
    takes for intervals, tests, fold averages and reports to offer it.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    condition: ClassVar[str] = ""  # what follows the title where no bound is named
    # The effective binomial sample size, per row of the rarer class. It is 1 for a
    # metric that hangs on a few cuts, as a rate does, and about 3 for a whole area.
    trials_per_row: ClassVar[float] = 1
    # For a metric that is biased upward, the power of the sample size that the bias
    # falls with. It is 2/3 for a best threshold in hindsight, by cube-root asymptotics.
    bias_power: ClassVar[float] = 0
    # Whether it is unbiased at any size, with DeLong's variance and a faster sum.
    is_full_auc: ClassVar[bool] = False
    # Whether it depends on the curve's shape alone, and not on each score along it.
    needs_only_corners: ClassVar[bool] = True

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            METRICS[cls.name] = cls

    @classmethod
    def options(cls) -> list[str]:
        """Name the options that this metric takes."""
        return [option.name for option in fields(cls)]

    @classmethod
    def checked(cls, **options: Any) -> "Metric":
        """Check the options that the user set."""
        return cls(**options)

    def of_steps(self, negatives: Array, positives: Array, p: Any = None) -> Any:
        """Evaluate on one curve or a stack of them, at the prevalence `p` if given."""
        raise NotImplementedError

    def step_effects(self, negatives: Array, positives: Array) -> tuple[Array, Array]:
        """Return the influence of a negative and a positive on each step, uncentred."""
        raise NotImplementedError

    def range(self, p: Any) -> tuple[Any, Any]:
        """Return the worst and the best ranking's value, at a sample's balance."""
        p = self.own_prevalence or p
        worst, best = (self.of_steps(steps[0], steps[1], p) for steps in _EXTREMES)
        return worst, best

    def bounds(self, p: Any) -> tuple[Any, Any]:
        """Return what no confidence limit can pass."""
        return self.range(p)

    @property
    def width(self) -> float:
        """How far apart two models' values can be, at any class balance."""
        least, most = self.bounds(1e-9)
        return float(most - least)

    @property
    def own_prevalence(self) -> float | None:
        """The prevalence that the user gave."""
        return getattr(self, "prevalence", None)

    def at_prevalence(self, prevalence: float | None) -> "Metric":
        """Return the metric at a prevalence, if it depends on one."""
        if "prevalence" not in self.options():
            return self
        return replace(self, prevalence=prevalence)  # type: ignore[call-arg]

    def prevalence_of(self, negatives: Array, positives: Array, p: Any = None) -> Any:
        """Return `p`, else the prevalence that the user gave, else each curve's own."""
        if p is not None or self.own_prevalence:
            return self.own_prevalence if p is None else p
        n_positive = positives.sum(axis=-1)
        return n_positive / (n_positive + negatives.sum(axis=-1))

    def of_curve(self, negatives: Array, positives: Array) -> float:
        """Evaluate on one curve, which may lack a class."""
        if not (negatives.any() and positives.any()):
            return warn_one_class(f"the {self.title}{self.condition}")
        return float(self.of_steps(negatives, positives))

    def of_rows(self, positive: Array, scores: Array, weights: Array | None) -> float:
        """Evaluate on checked rows, by the fastest exact way."""
        is_plain = weights is None and self.needs_only_corners
        if is_plain and 0 < np.count_nonzero(positive) < len(positive):
            packed = sort_with_labels(scores, positive)
            if packed is not None and self.is_full_auc:
                return float(self.of_auc(auc_from_keys(packed.keys)))
            if packed is not None:
                return self.of_curve(*packed.corners())
        tally = count_scores(positive, scores, rescale_weights(weights))
        return self.of_curve(tally.negatives, tally.positives)

    def as_height(
        self, negatives: Array, positives: Array
    ) -> tuple[Array, Array, float] | None:
        """Return a curve and the FPR on it, if the metric is its height there."""
        return None

    def of_auc(self, area: Any) -> Any:
        """Convert an AUC, for a metric that `is_full_auc`."""
        return area

    def rank(self, positive: Array, scores: Array, weights: Array | None) -> RankedRows:
        """Place the rows on as few steps as this metric needs."""
        return rank_rows(positive, scores, weights, self.needs_only_corners)

    def row_effects(self, ranked: RankedRows, positive: Array) -> Array:
        """Return the slope in each row's share of its own class.

        The effects average 0 within each class. For the AUC they are DeLong's
        placements less the AUC.
        """
        steps = ranked.negatives, ranked.positives
        effects = [
            effect - effect @ weights / weights.sum()
            for effect, weights in zip(self.step_effects(*steps), steps, strict=True)
        ]
        return np.column_stack(effects).ravel()[2 * ranked.steps + positive]

    def prevalence_slope(self, ranked: RankedRows) -> float:
        """Return the slope in the sample's share of positives."""
        if "prevalence" not in self.options() or self.own_prevalence:
            return 0.0
        steps = ranked.negatives, ranked.positives
        p = self.prevalence_of(*steps)
        nudge = 1e-4 * p * (1 - p)
        rise = self.of_steps(*steps, p + nudge) - self.of_steps(*steps, p - nudge)
        return float(rise / (2 * nudge))


def mid_rates(steps: Array) -> Array:
    """Return a class's rate at the middle of each step."""
    rates = running_share(steps)
    return (rates[1:] + rates[:-1]) / 2
