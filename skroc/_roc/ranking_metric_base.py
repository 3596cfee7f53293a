"""The base class of the ranking metrics: a value, a range and an influence function."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from skroc._roc.sorting import SortedKeys, auc_from_keys, sort_with_labels
from skroc._roc.tally import RankedRows, Tally, count_scores, rank_rows, running_share
from skroc._validation.arrays import Array, Numbers, Scores, rescale_weights
from skroc._validation.messages import warn_one_class

METRICS: dict[str, type["Metric"]] = {}

# A curve of two steps, with one class on each, is the best or the worst ranking.
_RANKED_FIRST = np.array([1.0, 0.0])
_RANKED_LAST = np.array([0.0, 1.0])


@dataclass
class ScoredRows:
    """Checked rows of two classes, sorted when a metric first needs it."""

    is_positive: Array
    scores: Array
    weights: Array | None

    @cached_property
    def packed(self) -> SortedKeys | None:
        """The quick sort, which needs unweighted rows of both classes."""
        n_positive = np.count_nonzero(self.is_positive)
        if self.weights is not None or not 0 < n_positive < len(self.scores):
            return None
        return sort_with_labels(self.scores, self.is_positive)

    @cached_property
    def corners(self) -> tuple[Array, Array]:
        """The negatives and the positives between the curve's corners."""
        assert self.packed is not None
        return self.packed.corners()

    @cached_property
    def tally(self) -> Tally:
        """Each class's weight at each score."""
        return count_scores(
            self.is_positive, self.scores, rescale_weights(self.weights)
        )


@dataclass(frozen=True)
class Metric:
    """A metric together with its checked options, which are a subclass's fields.

    A subclass implements `evaluate_steps` and `step_influences`. Once it has a `name`,
    it is offered by intervals, tests, fold averages and reports.

    Throughout, `negatives` and `positives` are each class's weight on each step of
    the curve, from the highest score down, and `p` is a prevalence.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    condition: ClassVar[str] = ""  # what follows the title where no bound is named
    # The effective binomial sample size, per row of the rarer class. It is 1 for a
    # metric that depends on a few cuts, as a rate does, and about 3 for a whole area.
    trials_per_row: ClassVar[float] = 1
    # An upward bias falls as n ** -bias_power, and 0 means that there is none. It is
    # 2/3 for a best threshold in hindsight, by cube-root asymptotics.
    bias_power: ClassVar[float] = 0
    # Whether it is the AUC, or a rescaling of it: unbiased at any size, with DeLong's
    # variance and a faster sum.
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
        """Make the metric from the options that the user set."""
        return cls(**options)

    def evaluate_steps(
        self, negatives: Array, positives: Array, p: Numbers | None = None
    ) -> Array:
        """Evaluate on one curve or a stack of them, at the prevalence `p` if given."""
        raise NotImplementedError

    def step_influences(
        self, negatives: Array, positives: Array
    ) -> tuple[Array, Array]:
        """Return the influence of a negative and a positive on each step, uncentred."""
        raise NotImplementedError

    def range(self, p: float) -> tuple[float, float]:
        """Return the worst and the best ranking's value, at a sample's prevalence."""
        p = self.fixed_prevalence or p
        worst = self.evaluate_steps(_RANKED_FIRST, _RANKED_LAST, p)
        best = self.evaluate_steps(_RANKED_LAST, _RANKED_FIRST, p)
        return float(worst), float(best)

    def bounds(self, p: float) -> tuple[float, float]:
        """Return the values that confidence limits are clipped to."""
        return self.range(p)

    @property
    def width(self) -> float:
        """How far apart two models' values can be, at any prevalence."""
        lowest, highest = self.bounds(1e-9)
        return float(highest - lowest)

    @property
    def fixed_prevalence(self) -> float | None:
        """The prevalence that the user gave."""
        return getattr(self, "prevalence", None)

    def at_prevalence(self, prevalence: float | None) -> "Metric":
        """Return the metric at a prevalence, if it depends on one."""
        if "prevalence" not in self.options():
            return self
        return replace(self, prevalence=prevalence)  # type: ignore[call-arg]

    def prevalence_of(
        self, negatives: Array, positives: Array, p: Numbers | None = None
    ) -> Numbers:
        """Return `p`, else the prevalence that the user gave, else each curve's."""
        if p is not None:
            return p
        if self.fixed_prevalence:
            return self.fixed_prevalence
        n_positive = positives.sum(axis=-1)
        return n_positive / (n_positive + negatives.sum(axis=-1))

    def evaluate_curve(self, negatives: Array, positives: Array) -> float:
        """Evaluate on one curve, which may lack a class."""
        if not (negatives.any() and positives.any()):
            return warn_one_class(f"the {self.title}{self.condition}")
        return float(self.evaluate_steps(negatives, positives))

    def evaluate_rows(
        self, positive: Array, scores: Array, weights: Array | None
    ) -> float:
        """Evaluate on checked rows, by the fastest exact way."""
        return self.evaluate_scored(ScoredRows(positive, scores, weights))

    def evaluate_scored(self, rows: ScoredRows) -> float:
        """Evaluate on rows whose sort other metrics may share."""
        if not self.needs_only_corners or rows.packed is None:
            return self.evaluate_curve(rows.tally.negatives, rows.tally.positives)
        if self.is_full_auc:
            return float(self.from_auc(auc_from_keys(rows.packed.keys)))
        return self.evaluate_curve(*rows.corners)

    def as_tpr_at_fpr(
        self, negatives: Array, positives: Array
    ) -> tuple[Array, Array, float] | None:
        """Return a curve's steps and an FPR, if the metric is its height there."""
        return None

    def from_auc(self, area: Scores) -> Scores:
        """Convert an AUC, for a metric that `is_full_auc`."""
        return area

    def rank(self, positive: Array, scores: Array, weights: Array | None) -> RankedRows:
        """Assign the rows to as few steps as this metric needs."""
        return rank_rows(
            positive, scores, weights, only_corners=self.needs_only_corners
        )

    def row_influences(self, ranked: RankedRows, positive: Array) -> Array:
        """Return each row's influence: the derivative in its share of its class.

        The influences average 0 within each class. For the AUC they are DeLong's
        placement values minus the AUC (DeLong, DeLong and Clarke-Pearson, 1988).
        """
        class_weights = ranked.negatives, ranked.positives
        centred = [
            influence - influence @ weights / weights.sum()
            for influence, weights in zip(
                self.step_influences(*class_weights), class_weights, strict=True
            )
        ]
        # Interleaved by class, so that a single look-up serves all the rows.
        return np.column_stack(centred).ravel()[2 * ranked.steps + positive]

    def prevalence_derivative(self, ranked: RankedRows) -> float:
        """Return the derivative in the sample's prevalence, by central differences."""
        if "prevalence" not in self.options() or self.fixed_prevalence:
            return 0.0
        p = self.prevalence_of(ranked.negatives, ranked.positives)
        delta = 1e-4 * p * (1 - p)
        above = self.evaluate_steps(ranked.negatives, ranked.positives, p + delta)
        below = self.evaluate_steps(ranked.negatives, ranked.positives, p - delta)
        return float((above - below) / (2 * delta))


def mid_rates(steps: Array) -> Array:
    """Return a class's rate at the middle of each step."""
    rates = running_share(steps)
    return (rates[1:] + rates[:-1]) / 2
