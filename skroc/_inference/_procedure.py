"""From a ranked sample to an interval or a paired test."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._curve._metric import Metric
from .._inputs._arrays import Array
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
from ._bands import with_order_statistics
from ._bootstrap import Resampling, bootstrap
from ._limits import (
    Spread,
    freedom_of,
    guarded_interval,
    if_few,
    paired_std_error,
    paired_test,
    plain_interval,
)
from ._results import Comparison, Interval
from ._sample import Sample, ScoredRows

# The optimism is itself rough, so a lower limit allows for this share more of it.
_DOUBT = 0.5


class Estimate(NamedTuple):
    """A metric, or the first model's less the second's, with its errors."""

    value: float
    spread: Spread
    optimism: float
    draws: Any
    steps: Sequence[Array] = ()  # of the first model's curve, where it was resampled


@storable
class Procedure(NamedTuple):
    """A metric, and how its uncertainty is found."""

    metric: Metric
    method: str
    level: float
    plan: Resampling
    # A family of tests goes far into the tails, where few rows make the normal too
    # thin.
    is_for_family: bool = False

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
        # A draw has twice the sample's noise, and so 2 ** power times its bias.
        power = metric.bias_power
        optimism = float(draws.mean() - value) / (2**power - 1) if power else 0.0
        spread = sample.spread(float(draws.var(ddof=1)), slope)
        return Estimate(value, spread, optimism, draws, sample.models[0][1:])

    def interval(self, found: Estimate) -> Interval:
        """Return the interval of one model's estimate, or of an array of them."""
        value, spread, optimism, draws, steps = found
        if self.method == "delong":
            return plain_interval(self.metric, value, spread.variance, self.level)
        if self.method == "auto" and draws is None:
            return guarded_interval(self.metric, value, spread, self.level)
        if self.method == "auto":
            # The bootstrap's variance lacks Bessel's correction, and rests on few rows.
            freedom, optimism = freedom_of(spread[1:3]), max(optimism, 0)
            wider = spread._replace(
                variance=spread.variance * (1 + 1 / freedom), freedom=freedom
            )
            interval = guarded_interval(
                self.metric, value, wider, self.level, optimism, _DOUBT * optimism
            )
            interval = interval._replace(std_error=float(spread.std_error))
            return with_order_statistics(
                interval, self.metric, steps, spread, self.level
            )
        low, high = np.quantile(
            draws, [(1 - self.level) / 2, (1 + self.level) / 2]
        ).tolist()
        if optimism > 0:
            # The draws lie above the estimate, which in turn lies above the truth.
            shift = float(draws.mean() - value)
            low, high = max(low - shift - optimism, 0.0), max(high - shift, value)
        return Interval(value, low, high, math.sqrt(spread.variance))

    def test(self, found: Estimate) -> Comparison:
        """Test a difference, or an array of them, against 0."""
        difference, spread, optimism, draws, _ = found
        std_error, freedom = np.sqrt(spread.variance), math.inf
        if self.method == "auto":
            std_error = paired_std_error(self.metric, spread)
            if self.is_for_family:
                freedom = if_few(freedom_of(spread[1:3]))
            if draws is not None:
                # The bootstrap's variance is only as good as the rarer class.
                freedom = max(min(spread.n_negative, spread.n_positive) - 1, 1)
        return paired_test(difference, std_error, self.level, optimism, freedom)
