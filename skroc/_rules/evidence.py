"""How many independent rows a guarantee may rest on, under groups or order in time."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from skroc._cv.held_out import HeldOut
from skroc._persistence.records import stored_as
from skroc._roc.constraints import Constraints
from skroc._roc.operating_point import Cuts
from skroc._roc.tally import Tally
from skroc._rules.calibration import Calibrator, calibrate, calibrate_classes
from skroc._stats.cross_validated import held_out_units
from skroc._stats.design import Segments, Units
from skroc._stats.design_effect import DesignEffect, design_effect_of, widest
from skroc._validation.arrays import (
    Array,
    effective_size,
    is_whole,
    rescale_weights,
    weights_or_ones,
)
from skroc._validation.messages import counted

# Few rows lie beyond a cautious cut, so their likeness is taken at its greatest over
# these quantiles of the scores.
_QUANTILES = (0.1, 0.5, 0.9)
_ROWS_OF = {"max_fpr": [0], "min_tpr": [1]}  # any other limit involves all three

# Beyond this many rows nothing is left to smooth, and the fits lose precision.
_MOST_ROWS = 1e9
# A refitted model has errors of its own, which the folds' scores do not show. So a
# guarantee counts their rows as this many times fewer. Without that, a floor at 95%
# failed in up to 12% of runs on real data.
REFIT_VARIANCE = 4 / 3


@stored_as("dependence")
class Dependence(NamedTuple):
    """The widening of a rate among the negatives, the positives, and all rows."""

    df: Array
    effect: Array
    greatest: Array  # the effect if each group's rows were all alike

    @classmethod
    def of(cls, held: HeldOut) -> "Dependence | None":
        """Measure it, unless the rows are independent."""
        if held.groups is None and not held.is_ordered:
            return None
        units, none = held_out_units(held, False), np.zeros(len(held.rows))
        of_all = design_effect_of(units, none, held.codes)
        if held.positive is None:
            return cls(*np.repeat([*of_all, of_all.effect], 3, axis=1))
        by_class = Segments(1 * held.is_positive, 2)
        greatest = np.r_[
            design_effect_of(units, none, held.codes, by_class).effect, of_all.effect
        ]
        of_rates = [_of_rate(held.take(by_class.codes == k)) for k in (0, 1)]
        df, effect = np.hstack([*of_rates, _greatest(held, _of_zones(held))])
        return cls(df, effect, greatest)

    def rows_per_trial(self, limits: Iterable[str], risk: float) -> float:
        """Return how many rows count as one, where each limit may fail at this risk."""
        level = max(1 - 2 * risk, 0.5)  # a limit is one-sided
        found = DesignEffect(self.df, self.effect).rows_per_trial(level)
        found = np.fmin(found, self.greatest)
        each = (found[_ROWS_OF.get(name, slice(None))].max() for name in limits)
        return float(max(each, default=1.0))

    def at_worst(self) -> "Dependence":
        """Take each group's rows as all alike, for a rule that is no cut of a score."""
        return self._replace(effect=self.greatest)


def _greatest(held: HeldOut, influences: Iterable[Array]) -> DesignEffect:
    """Return the widest of some figures' widenings, passing over flat ones."""
    units = held_out_units(held, False)
    varying = list(filter(np.any, influences)) or [np.zeros(len(held.rows))]
    return widest(design_effect_of(units, own, held.codes) for own in varying)


def _of_rate(one_class: HeldOut) -> DesignEffect:
    cuts = np.quantile(one_class.scores, _QUANTILES)
    flags = (one_class.scores >= cut for cut in cuts)
    weights = held_out_units(one_class, False).weights
    return _greatest(one_class, (f - np.average(f, weights=weights) for f in flags))


def design_effect_of_rates(
    held: HeldOut, is_sampled: bool, threshold: float
) -> DesignEffect:
    """Return the widening of the FPR and of the TPR at a threshold."""
    units, by_class = (
        held_out_units(held, is_sampled),
        Segments(1 * held.is_positive, 2),
    )
    is_flagged = held.scores >= threshold
    rates = by_class.totals(units.weights * is_flagged) / by_class.totals(units.weights)
    return design_effect_of(
        units, is_flagged - rates[by_class.codes], held.codes, by_class
    )


def _of_zones(held: HeldOut) -> Iterable[Array]:
    """Yield the influences on the share flagged, the precision and the NPV."""
    weights = held_out_units(held, False).weights
    for cut in np.quantile(held.scores, _QUANTILES):
        is_flagged = held.scores >= cut
        yield is_flagged - np.average(is_flagged, weights=weights)
        for zone in filter(np.any, (is_flagged, ~is_flagged)):
            share = np.average(held.is_positive, weights=weights * zone)
            yield zone * (held.is_positive - share)


@stored_as("evidence")
class Evidence(NamedTuple):
    """All that a rule without a budget needs."""

    response_method: str
    seed: int
    trained_prevalence: float | None  # as the model saw it, or a frozen one is given it
    risks: Calibrator | None = None  # None without held-out rows
    tally: Tally | None = None  # of two classes, with each row counted once
    n_effective: float = 0.0
    counts_rows: bool = True  # whether the weights are whole numbers
    has_groups: bool = False
    is_sampled: bool = False  # whether they are sampling weights
    # What the negatives and the positives are each worth, where one size will not do.
    sizes: tuple[float, float] | None = None
    extremes: Array | None = None  # the least and greatest score, in the scores' type
    is_for_another: bool = False  # whether another model than these is in use
    is_coarse: bool = False  # whether that is the mean of models with few scores each
    recent: HeldOut | None = None  # rows without outcomes, on which caps are priced
    sign: int = 1  # -1 if the scores are the negatives of a column's values
    # The mean score on the rows of `trained_prevalence`, and their effective number.
    mean_score: tuple[float, float] | None = None
    dependence: Dependence | None = None  # None for independent rows

    def of(self, held: HeldOut) -> "Evidence":
        """Pool these rows' scores, in place of any others."""
        _require_usable(held)
        first = np.unique(held.rows, return_index=True)[1]
        weights = None if held.weights is None else held.weights[first]
        pooled = weights_or_ones(rescale_weights(held.weights), len(held.codes))
        groups = [0] if held.groups is None else held.groups[first]
        units = Units.of(len(first), weights, None, is_sampled=self.is_sampled)
        found = self._replace(
            n_effective=units.size()
            if self.is_sampled
            else effective_size(weights, len(first)),
            counts_rows=is_whole(weights),
            has_groups=bool(np.bincount(groups).max() > 1),
        )
        if held.positive is None:
            are_probabilities = self.response_method == "predict_proba"
            mixture = calibrate_classes(
                held.scores,
                are_probabilities,
                held.codes,
                pooled / pooled.sum(),
                found.n_effective,
            )
            return found._replace(risks=Calibrator("softmax", mixture, None))
        if self.is_sampled:
            is_positive = held.is_positive[first]
            found = found._replace(
                sizes=(units.size(~is_positive), units.size(is_positive))
            )
        return found._replace(tally=count_each_row_once(held, held.tally())).calibrated(
            held.positive
        )

    def calibrated(self, positive: int) -> "Evidence":
        """Add the risks that follow from the tally."""
        return self._replace(risks=self.calibration(positive))

    def calibration(self, positive: int, *, is_monotone: bool = True) -> Calibrator:
        """Fit the risks to the tally."""
        assert self.tally is not None
        curve = calibrate(rows := self.as_rows(), is_monotone=is_monotone)
        risks = Calibrator("curve", curve, positive, _share(rows))
        if self.sizes is None:
            return risks
        knots, share = curve[0], _share(self.tally)
        shifted = np.array([knots, risks.reweighted(knots, share)[:, positive]])
        return Calibrator("curve", shifted, positive, share)

    def cuts_for_limits(
        self, tally: Tally, prevalence: float | None, limits: Constraints
    ) -> Cuts:
        """Return a tally's cuts, counted in the rows that a guarantee may rest on."""
        if limits.confidence_level is None:
            return tally.cuts(prevalence)
        effect = self.rows_per_trial(limits.limits, limits.risk)
        if self.is_for_another:
            fewer = self.counted(tally, prevalence, effect * REFIT_VARIANCE)
            # Where that leaves no cut, the rows as they are may still allow one.
            if np.all(list(limits.meets(fewer).values()), axis=0).any():
                return fewer
        return self.counted(tally, prevalence, effect)

    def rows_per_trial(self, limits: Iterable[str], risk: float | None) -> float:
        """Return how many rows count as one, in a guarantee on some limits."""
        if self.dependence is None or risk is None:
            return 1.0
        return self.dependence.rows_per_trial(limits, risk)

    def at_worst(self) -> "Evidence":
        """Take each group's rows as all alike, for a rule that is no cut of a score."""
        return self._replace(dependence=self.dependence and self.dependence.at_worst())

    def counted(
        self, tally: Tally, prevalence: float | None, margin: float = 1
    ) -> Cuts:
        """Return a tally's cuts in effective rows, and fewer still by a margin."""
        if self.sizes is not None:
            tally, prevalence = _resized(tally, self.sizes), prevalence or _share(tally)
        elif self.is_sampled:
            tally = tally.scaled(self.n_effective, tally.total)
        return tally.scaled(1, margin).cuts(prevalence)

    def as_rows(self) -> Tally:
        """Return the tally, with weights that add up to its effective size."""
        assert self.tally is not None
        if self.sizes is not None:
            return _resized(self.tally, self.sizes)
        return self.tally.scaled(min(self.n_effective, _MOST_ROWS), self.tally.total)


def count_each_row_once(held: HeldOut, tally: Tally) -> Tally:
    """Scale a tally to one pass, since a row that is tested again is not new data."""
    first = np.unique(held.rows, return_index=True)[1]
    if len(first) == len(held.rows):
        return tally
    weights = weights_or_ones(rescale_weights(held.weights), len(held.codes))
    return tally.scaled(1, weights.sum() / weights[first].sum())


def _share(tally: Tally) -> float:
    return float(tally.positives.sum() / tally.total)


def _resized(tally: Tally, sizes: tuple[float, float]) -> Tally:
    negatives, positives = (
        side / side.sum() * size for side, size in zip(tally[2:], sizes, strict=True)
    )
    return tally._replace(negatives=negatives, positives=positives)


def _require_usable(held: HeldOut) -> None:
    scores = held.scores
    if not np.can_cast(scores.dtype, float) and (scores.astype(float) != scores).any():
        raise ValueError(
            "The model's scores have more digits than a float threshold can tell "
            "apart. Have it return float64, or ranks."
        )
    counts = np.bincount(held.codes, minlength=len(held.classes))
    if np.count_nonzero(counts) < 2:
        found = zip(counts, held.classes, strict=True)
        raise ValueError(
            "The test rows of cv hold fewer than two classes: "
            f"{', '.join(f'{counted(n)} of {label!r}' for n, label in found)}. Use "
            "stratified folds."
        )
