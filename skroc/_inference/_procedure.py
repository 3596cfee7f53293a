"""From a ranked sample to an interval or a paired test."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._curve._metric import Metric
from .._inputs._arrays import Array
from .._inputs._options import check_choice, check_share, refuse_together
from .._persistence.records import stored_as
from ._bands import with_order_statistics
from ._bootstrap import Resampling, bootstrap
from ._clusters import widening_of
from ._limits import (
    Spread,
    guarded_interval,
    if_few,
    paired_std_error,
    paired_test,
    plain_interval,
    plain_number,
    satterthwaite,
)
from ._notes import ADJUSTMENT, LIMITS, TEST, note
from ._results import Comparison, Interval
from ._sample import ClassesSample, Sample, ScoredRows
from ._units import Numbers

# The optimism is itself rough, so a lower limit allows for this share more of it.
_DOUBT = 0.5


class Estimate(NamedTuple):
    """A metric, or the first model's less the second's, with its errors."""

    value: Any  # a float, or an array for many at once
    spread: Spread
    n_units: Numbers = math.inf
    optimism: float = 0.0
    draws: Array | None = None
    steps: Sequence[Array] = ()  # of the first model's curve, where it was resampled
    # The variance by the groups, over that of independent rows, without any bounds.
    sandwich_effect: float = 1.0

    @property
    def std_error(self) -> Any:
        """The usual standard error, which under groups is the sandwich's."""
        return self.spread.std_error * np.sqrt(
            self.sandwich_effect / self.spread.effect
        )


@stored_as("ranking procedure")
class Procedure(NamedTuple):
    """A metric, and how its uncertainty is found."""

    metric: Metric
    method: str
    level: float
    plan: Resampling

    @classmethod
    def checked(
        cls, metric: Metric, method: str, confidence_level: float, plan: Resampling
    ) -> "Procedure":
        """Check the arguments of `confidence_interval` that say how."""
        level = check_share("confidence_level", confidence_level)
        check_choice("method", method, ("auto", "delong", "bootstrap"))
        if method == "delong" and not metric.is_full_auc:
            is_named = hasattr(metric, "name")
            other = f"metric={metric.name!r}" if is_named else metric.options()[0]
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
        self.check_rows(rows)
        sample = rows.ranked(self.metric)
        if self.method != "auto" or not rows.units.are_dependent:
            return self._of_units(sample)
        apart = sample._replace(units=rows.units.apart())
        found = self._of_units(apart)
        influence = self._influence(sample)
        independent = apart.variance(influence)
        ratio = sample.variance(influence) / independent if independent else 1.0
        if isinstance(sample, Sample) and (slope := self._value(sample)[1]):
            influence = influence + sample.balance_influence(slope)
        spread = found.spread.widened(widening_of(rows.units, influence, rows.codes))
        if rows.units.is_ordered:  # of which the groups' sandwich knows nothing
            ratio = max(ratio, spread.effect)
        return found._replace(spread=spread, sandwich_effect=ratio)

    def _value(self, sample: Sample | ClassesSample) -> list[float]:
        """Return the metric, and its slope in the prevalence."""
        models = range(len(sample.models))
        return _contrast(
            np.array([sample.value(self.metric, m) for m in models])
        ).tolist()

    def _influence(self, sample: Sample | ClassesSample) -> Array:
        models = range(len(sample.models))
        return _contrast([sample.influence(self.metric, model) for model in models])

    def _of_units(self, sample: Sample | ClassesSample) -> Estimate:
        """Evaluate, with the sample's units as independent."""
        metric, n_units = self.metric, sample.units.number()
        value, slope = self._value(sample)
        if not (self.resamples and isinstance(sample, Sample)):
            variance = sample.variance(self._influence(sample))
            return Estimate(value, sample.spread(variance), n_units)
        draws = _contrast(bootstrap(metric, sample, self.plan))
        optimism = 0.0
        if power := metric.bias_power:
            note(
                ADJUSTMENT,
                "The limits allow for the estimate's upward bias, taken as the draws' "
                f"mean excess over it, divided by 2^{power:.2g} - 1.",
            )
            # A draw has twice the sample's noise, and so 2 ** power times its bias.
            optimism = float(draws.mean() - value) / (2**power - 1)
        spread = sample.spread(float(draws.var(ddof=1)), slope)
        return Estimate(value, spread, n_units, optimism, draws, sample.models[0][1:])

    def interval(self, found: Estimate) -> Interval:
        """Return the interval of one model's estimate, or of an array of them."""
        value, spread, _, optimism, draws, steps, _ = found
        if self.method == "delong":
            return plain_interval(self.metric, value, spread.variance, self.level)
        if draws is None:
            interval = guarded_interval(self.metric, value, spread, self.level)
            return interval._replace(std_error=plain_number(found.std_error))
        if self.method == "auto":
            # The bootstrap's variance lacks Bessel's correction, and rests on few rows.
            note(
                ADJUSTMENT,
                "The limits take Student's t with Satterthwaite's df over the classes, "
                "and that variance times 1 + 1/df.",
            )
            df, optimism = satterthwaite(spread.sizes), max(optimism, 0)
            wider = spread._replace(variance=spread.variance * (1 + 1 / df), df=df)
            if self.metric.bias_power:
                note(ADJUSTMENT, f"The lower limit takes {1 + _DOUBT} times the bias.")
            interval = guarded_interval(
                self.metric, value, wider, self.level, optimism, _DOUBT * optimism
            )
            interval = interval._replace(std_error=float(found.std_error))
            return with_order_statistics(
                interval, self.metric, steps, spread, self.level
            )
        note(LIMITS, "The limits are percentiles of the draws.")
        tails = (1 - self.level) / 2, (1 + self.level) / 2
        low, high = np.quantile(draws, tails).tolist()
        if optimism > 0:
            # The draws lie above the estimate, which in turn lies above the truth.
            shift = float(draws.mean() - value)
            low, high = max(low - shift - optimism, 0.0), max(high - shift, value)
        return Interval(value, low, high, math.sqrt(spread.variance))

    def df(self, found: Estimate) -> Any:
        """Return the degrees of freedom of a variance, as the method counts them."""
        if self.method != "auto":
            return math.inf
        if found.draws is not None:
            # The bootstrap's variance is only as good as the rarer class.
            note(TEST, "Tests use Student's t, on the rarer class's units less one.")
            return np.minimum(
                max(min(found.spread.sizes) - 1, 1), found.spread.group_df
            )
        note(
            TEST,
            "The degrees of freedom are Satterthwaite's over the classes, and at most "
            "the independent units less one.",
        )
        of_rows = np.minimum(satterthwaite(found.spread.sizes), found.n_units - 1)
        return np.minimum(of_rows, found.spread.group_df)

    def test(self, found: Estimate) -> Comparison:
        """Test a difference, or an array of them, against 0."""
        std_error, df = np.sqrt(found.spread.variance), self.df(found)
        if self.method == "auto":
            std_error = paired_std_error(self.metric, found.spread)
        if found.draws is None:
            df = if_few(df)
        width, optimism = self.metric.width, found.optimism
        return paired_test(found.value, std_error, self.level, width, optimism, df)


def _contrast(values: Sequence[Array] | Array) -> Array:
    return values[0] - values[1] if len(values) == 2 else values[0]
