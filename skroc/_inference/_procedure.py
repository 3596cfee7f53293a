"""From a ranked sample to an interval or a paired test."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._curve._metric import Metric
from .._inputs._options import (
    MAX_RESAMPLES,
    check_choice,
    check_count,
    check_seed,
    check_share,
    check_verbose,
    refuse_together,
)
from .._inputs._storing import storable
from ._bootstrap import Resampling, bootstrap
from ._limits import (
    Spread,
    guarded_interval,
    paired_std_error,
    paired_test,
    plain_interval,
)
from ._results import Comparison, Interval
from ._sample import Sample, ScoredRows

# The bias of a minimum over thresholds grows as the variance of the noise to the power
# 2/3, by cube-root asymptotics. A bootstrap draw has twice the sample's variance, so
# the draws show only 2^(2/3) - 1 of the bias.
_OPTIMISM_FACTOR = 1 / (2 ** (2 / 3) - 1)


class Estimate(NamedTuple):
    """A metric, or the first model's less the second's, with its errors."""

    value: float
    spread: Spread
    optimism: float
    draws: Any


@storable
class Procedure(NamedTuple):
    """A metric, and how its uncertainty is found."""

    metric: Metric
    method: str
    level: float
    plan: Resampling

    @classmethod
    def checked(cls, metric: Metric, given: Mapping[str, Any]) -> "Procedure":
        """Check the arguments of `confidence_interval` that say how."""
        level = check_share("confidence_level", given["confidence_level"])
        check_choice(
            "method", method := given["method"], ("auto", "delong", "bootstrap")
        )
        plan = Resampling(
            check_count("n_resamples", given["n_resamples"], 2, MAX_RESAMPLES),
            check_seed(given["random_state"]),
            given["n_jobs"],
            check_verbose(given["verbose"]),
        )
        if method == "delong" and not metric.is_full_auc:
            other = (
                f"metric={metric.name!r}"
                if hasattr(metric, "name")
                else metric.options()[0]
            )
            raise refuse_together(
                "method='delong'", other, "it is for the full AUC. Use 'auto'"
            )
        return cls(metric, method, level, plan)

    @property
    def resamples(self) -> bool:
        """Whether the variance comes from the bootstrap, and not from DeLong."""
        return self.method == "bootstrap" or not self.metric.is_full_auc

    def check_rows(self, rows: ScoredRows) -> None:
        """Refuse what is for two classes only."""
        if rows.multi_class is not None and self.resamples:
            raise ValueError(
                "With a column of scores per class, there are intervals for the full "
                "AUC, by method='auto' or 'delong'. For the rest, take one class: pass "
                "y_true == label and that class's column."
            )

    def estimate(self, rows: ScoredRows) -> Estimate:
        """Evaluate one model, or the difference between two."""
        metric, sample = self.metric, rows.ranked(self.metric)

        def contrast(values: Any) -> Any:
            return values[0] - values[1] if len(values) == 2 else values[0]

        models = range(len(sample.models))
        value, slope = contrast(
            np.array([sample.value(metric, m) for m in models])
        ).tolist()
        if not (self.resamples and isinstance(sample, Sample)):
            influence = contrast([sample.influence(metric, m) for m in models])
            return Estimate(value, sample.spread(sample.variance(influence)), 0.0, None)
        draws = contrast(bootstrap(metric, sample, self.plan))
        optimism = _OPTIMISM_FACTOR * float(draws.mean() - value) * metric.is_optimistic
        return Estimate(
            value, sample.spread(float(draws.var(ddof=1)), slope), optimism, draws
        )

    def interval(self, found: Estimate) -> Interval:
        """Return the interval of one model's estimate, or of an array of them."""
        value, spread, optimism, draws = found
        if self.method == "delong":
            return plain_interval(self.metric, value, spread.variance, self.level)
        if self.method == "auto":
            return guarded_interval(
                self.metric, value, spread, self.level, max(optimism, 0)
            )
        low, high = np.quantile(
            draws, [(1 - self.level) / 2, (1 + self.level) / 2]
        ).tolist()
        if optimism > 0:
            # The draws lie above the estimate, which in turn lies above the truth.
            shift = optimism / _OPTIMISM_FACTOR
            low, high = max(low - shift - optimism, 0.0), max(high - shift, value)
        return Interval(value, low, high, math.sqrt(spread.variance))

    def test(self, found: Estimate) -> Comparison:
        """Test a difference, or an array of them, against 0."""
        difference, spread, optimism, draws = found
        std_error, freedom = np.sqrt(spread.variance), math.inf
        if self.method == "auto":
            std_error = paired_std_error(self.metric, spread)
            if draws is not None:
                # The bootstrap's variance is only as good as the rarer class.
                freedom = max(min(spread.n_negative, spread.n_positive) - 1, 1)
        return paired_test(difference, std_error, self.level, optimism, freedom)
