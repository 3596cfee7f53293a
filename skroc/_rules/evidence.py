"""The summary of the held-out scores that a rule is chosen on.

It includes how many independent rows they are worth, which a guarantee rests on.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from skroc._cv.held_out import HeldOut
from skroc._persistence.records import stored_as
from skroc._roc.constraints import Constraints
from skroc._roc.operating_point import Cuts
from skroc._roc.tally import Tally
from skroc._rules.calibration import Calibrator, calibrate_classes, fit_risk_curves
from skroc._stats.cross_validated import are_dependent, held_out_units
from skroc._stats.design import Segments, Units
from skroc._stats.design_effect import (
    DesignEffect,
    estimate_design_effect,
    widest_design_effect,
)
from skroc._validation.arrays import (
    Array,
    effective_size,
    is_whole,
    rescale_weights,
    weights_or_ones,
)
from skroc._validation.messages import counted

# A refitted model has errors of its own, which the folds' scores do not show. So a
# guarantee counts their rows as this many times fewer. Without that, a floor at 95%
# failed in up to 12% of runs on real data.
REFIT_VARIANCE_FACTOR = 4 / 3
# Beyond this many rows nothing is left to smooth, and the fits lose precision.
_MAX_EFFECTIVE_ROWS = 1e9
# Few rows lie beyond a cautious cut, so the design effect there is taken as the
# greatest of those at these quantiles of the scores.
_QUANTILES = (0.1, 0.5, 0.9)
# The entry of a `Dependence` for a limit on one class. Other limits involve all three.
_ENTRY_OF_LIMIT = {"max_fpr": 0, "min_tpr": 1}


@stored_as("dependence")
class Dependence(NamedTuple):
    """The design effects of rates, for rows that come in groups or in time order.

    Each field has three entries: for the negatives, the positives, and all rows.
    """

    df: Array
    effect: Array
    greatest: Array  # the effect if each group's rows were all alike

    @classmethod
    def of(cls, held_out: HeldOut) -> "Dependence | None":
        """Estimate the design effects, or return None for independent rows."""
        if not are_dependent(held_out):
            return None

        # Where no influence varies, the design effect takes its upper bound.
        units = held_out_units(held_out, False)
        constant = np.zeros(len(held_out.rows))
        overall_bound = estimate_design_effect(units, constant, held_out.codes)
        if held_out.positive is None:
            return cls(
                df=np.repeat(overall_bound.df, 3),
                effect=np.repeat(overall_bound.effect, 3),
                greatest=np.repeat(overall_bound.effect, 3),
            )

        by_class = _class_segments(held_out)
        class_bounds = estimate_design_effect(units, constant, held_out.codes, by_class)
        negatives = held_out.take(~held_out.is_positive)
        positives = held_out.take(held_out.is_positive)
        estimates = [
            _widest_design_effect(negatives, _flag_influences(negatives)),
            _widest_design_effect(positives, _flag_influences(positives)),
            _widest_design_effect(held_out, _zone_influences(held_out)),
        ]
        return cls(
            df=np.concatenate([estimate.df for estimate in estimates]),
            effect=np.concatenate([estimate.effect for estimate in estimates]),
            greatest=np.r_[class_bounds.effect, overall_bound.effect],
        )

    def variance_inflation(self, limits: Iterable[str], risk: float) -> float:
        """Return how many rows count as one, where each limit may fail at this risk.

        That is d * (t / z)^2 for the design effect d (Korn and Graubard, 1998), but no
        more than if each group's rows were all alike.
        """
        level = max(1 - 2 * risk, 0.5)  # a limit is one-sided
        factors = DesignEffect(self.df, self.effect).rows_per_trial(level)
        factors = np.fmin(factors, self.greatest)
        by_limit = [
            factors[_ENTRY_OF_LIMIT[name]] if name in _ENTRY_OF_LIMIT else factors.max()
            for name in limits
        ]
        return float(max(by_limit, default=1.0))


def design_effect_of_rates(
    held_out: HeldOut, is_sampled: bool, threshold: float
) -> DesignEffect:
    """Return the design effects of the FPR and of the TPR at a threshold."""
    units = held_out_units(held_out, is_sampled)
    by_class = _class_segments(held_out)
    is_flagged = held_out.scores >= threshold
    rates = by_class.totals(units.weights * is_flagged) / by_class.totals(units.weights)
    influence = is_flagged - rates[by_class.codes]
    return estimate_design_effect(units, influence, held_out.codes, by_class)


def _class_segments(held_out: HeldOut) -> Segments:
    """Return the negatives as segment 0, and the positives as segment 1."""
    return Segments(held_out.is_positive.astype(int), 2)


def _widest_design_effect(
    held_out: HeldOut, influences: Iterable[Array]
) -> DesignEffect:
    """Return the greatest design effect among the statistics whose influences vary."""
    units = held_out_units(held_out, False)
    varying = [influence for influence in influences if influence.any()]
    if not varying:
        varying = [np.zeros(len(held_out.rows))]
    return widest_design_effect(
        estimate_design_effect(units, influence, held_out.codes)
        for influence in varying
    )


def _flag_influences(held_out: HeldOut) -> Iterator[Array]:
    """Yield the rows' influences on the share flagged, at each quantile."""
    weights = held_out_units(held_out, False).weights
    for threshold in np.quantile(held_out.scores, _QUANTILES):
        is_flagged = held_out.scores >= threshold
        yield is_flagged - np.average(is_flagged, weights=weights)


def _zone_influences(held_out: HeldOut) -> Iterator[Array]:
    """Yield the influences on the share flagged, the precision and the NPV."""
    weights = held_out_units(held_out, False).weights
    is_positive = held_out.is_positive
    for threshold in np.quantile(held_out.scores, _QUANTILES):
        is_flagged = held_out.scores >= threshold
        yield is_flagged - np.average(is_flagged, weights=weights)
        for in_zone in (is_flagged, ~is_flagged):
            if in_zone.any():
                positive_share = np.average(is_positive, weights=weights * in_zone)
                yield in_zone * (is_positive - positive_share)


@stored_as("evidence")
class Evidence(NamedTuple):
    """All that choosing a rule needs of the data, unless a cap must be priced."""

    response_method: str
    seed: int
    trained_prevalence: float | None  # as the model saw it, or a frozen one is given it
    calibrator: Calibrator | None = None  # None without held-out rows
    tally: Tally | None = None  # of two classes, with each row counted once
    n_effective: float = 0.0
    counts_rows: bool = True  # whether the weights are whole numbers
    has_groups: bool = False
    is_sampled: bool = False  # whether the weights are sampling weights
    # Under sampling weights, the effective numbers of negatives and of positives.
    sizes: tuple[float, float] | None = None
    extremes: Array | None = None  # the least and greatest score, in the scores' type
    # Whether the model in use ranks rows otherwise than the folds' models did.
    differs_from_folds: bool = False
    is_coarse: bool = False  # whether it is the mean of models with few scores each
    is_out_of_bag: bool = False
    recent: HeldOut | None = None  # rows without outcomes, on which caps are priced
    sign: int = 1  # -1 if the scores are the negatives of a column's values
    # The mean score on the rows of `trained_prevalence`, and their effective number.
    mean_score: tuple[float, float] | None = None
    dependence: Dependence | None = None  # None for independent rows
    non_monotone: Calibrator | None = None  # the calibration, before it is made to rise

    def calibrated_on(self, held_out: HeldOut) -> "Evidence":
        """Return a copy that is counted and calibrated on these rows."""
        _require_usable(held_out)
        evidence = self._with_sample_sizes(held_out)
        if held_out.positive is None:
            calibrator = fit_softmax_calibrator(
                held_out, self.response_method, evidence.n_effective
            )
            return evidence._replace(calibrator=calibrator)

        tally = count_each_row_once(held_out, held_out.tally())
        evidence = evidence._replace(tally=tally)
        return evidence.with_risk_curves(held_out.positive)

    def _with_sample_sizes(self, held_out: HeldOut) -> "Evidence":
        """Record what the rows are worth, each counted once however often tested."""
        first = first_occurrences(held_out)
        weights = None if held_out.weights is None else held_out.weights[first]
        groups = [0] if held_out.groups is None else held_out.groups[first]
        evidence = self._replace(
            counts_rows=is_whole(weights),
            has_groups=bool(np.bincount(groups).max() > 1),
        )
        if not self.is_sampled:
            return evidence._replace(n_effective=effective_size(weights, len(first)))

        units = Units.of(len(first), weights, None, is_sampled=True)
        evidence = evidence._replace(n_effective=units.size())
        if held_out.positive is None:
            return evidence
        is_positive = held_out.is_positive[first]
        class_sizes = units.size(~is_positive), units.size(is_positive)
        return evidence._replace(sizes=class_sizes)

    def with_risk_curves(self, positive: int) -> "Evidence":
        """Fit the risk curves to the tally."""
        assert self.tally is not None
        effective = self.effective_tally()
        prevalence = _prevalence(self.tally)
        knots, rising, free = fit_risk_curves(effective)

        def curve(risks: Array) -> Calibrator:
            parameters = np.array([knots, risks])
            fitted = Calibrator("curve", parameters, positive, _prevalence(effective))
            if self.sizes is None:
                return fitted
            # Resizing each class changed the class balance, so move the risks back.
            moved = fitted.reweighted(knots, prevalence)[:, positive]
            return Calibrator("curve", np.array([knots, moved]), positive, prevalence)

        return self._replace(calibrator=curve(rising), non_monotone=curve(free))

    def effective_tally(self) -> Tally:
        """Return the tally, with weights that add up to its effective sample size."""
        assert self.tally is not None
        if self.sizes is not None:
            return _resize_classes(self.tally, self.sizes)
        n_rows = min(self.n_effective, _MAX_EFFECTIVE_ROWS)
        return self.tally.scaled(n_rows, self.tally.total)

    def effective_cuts(
        self, tally: Tally, prevalence: float | None, inflation: float
    ) -> Cuts:
        """Return a tally's cuts in effective rows, divided by a variance inflation."""
        if self.sizes is not None:
            prevalence = prevalence or _prevalence(tally)
            tally = _resize_classes(tally, self.sizes)
        elif self.is_sampled:
            tally = tally.scaled(self.n_effective, tally.total)
        return tally.scaled(1, inflation).cuts(prevalence)

    def cuts_for_limits(
        self, tally: Tally, prevalence: float | None, constraints: Constraints
    ) -> Cuts:
        """Return a tally's cuts, counted in the rows that a guarantee may rest on."""
        if constraints.confidence_level is None:
            return tally.cuts(prevalence)

        inflation = self.variance_inflation(constraints.limits, constraints.risk)
        if self.differs_from_folds:
            with_refit = inflation * REFIT_VARIANCE_FACTOR
            cautious = self.effective_cuts(tally, prevalence, with_refit)
            meets_all = np.all(list(constraints.meets(cautious).values()), axis=0)
            # Where that leaves no cut, the rows as they are may still allow one.
            if meets_all.any():
                return cautious
        return self.effective_cuts(tally, prevalence, inflation)

    def variance_inflation(self, limits: Iterable[str], risk: float | None) -> float:
        """Return how many rows count as one, in a guarantee on some limits."""
        if self.dependence is None or risk is None:
            return 1.0
        return self.dependence.variance_inflation(limits, risk)

    def with_worst_dependence(self) -> "Evidence":
        """Take each group's rows as all alike, for a rule that is no cut of a score."""
        if self.dependence is None:
            return self
        worst = self.dependence._replace(effect=self.dependence.greatest)
        return self._replace(dependence=worst)


def fit_softmax_calibrator(
    held_out: HeldOut, response_method: str, n_effective: float
) -> Calibrator:
    """Calibrate the scores of more than two classes."""
    weights = weights_or_ones(rescale_weights(held_out.weights), len(held_out.codes))
    mixture = calibrate_classes(
        held_out.scores,
        are_probabilities=response_method == "predict_proba",
        codes=held_out.codes,
        shares=weights / weights.sum(),
        n_rows=n_effective,
    )
    return Calibrator("softmax", mixture, None)


def first_occurrences(held_out: HeldOut) -> Array:
    """Return where each row is first tested. Repeated splits test it again."""
    # By the rows' order, and without a sort.
    n_tested = len(held_out.rows)
    first = np.full(held_out.rows.max() + 1, n_tested)
    np.minimum.at(first, held_out.rows, np.arange(n_tested))
    return first[first < n_tested]


def count_each_row_once(held_out: HeldOut, tally: Tally) -> Tally:
    """Scale a tally to one pass, since a row that is tested again is not new data."""
    first = first_occurrences(held_out)
    if len(first) == len(held_out.rows):
        return tally
    weights = weights_or_ones(rescale_weights(held_out.weights), len(held_out.codes))
    return tally.scaled(1, weights.sum() / weights[first].sum())


def _prevalence(tally: Tally) -> float:
    return float(tally.positives.sum() / tally.total)


def _resize_classes(tally: Tally, sizes: tuple[float, float]) -> Tally:
    n_negative, n_positive = sizes
    return tally._replace(
        negatives=tally.negatives / tally.negatives.sum() * n_negative,
        positives=tally.positives / tally.positives.sum() * n_positive,
    )


def _require_usable(held_out: HeldOut) -> None:
    scores = held_out.scores
    if not np.can_cast(scores.dtype, float) and (scores.astype(float) != scores).any():
        raise ValueError(
            "The model's scores have more digits than a float threshold can tell "
            "apart. Have it return float64, or ranks."
        )

    counts = np.bincount(held_out.codes, minlength=len(held_out.classes))
    if np.count_nonzero(counts) < 2:
        class_sizes = ", ".join(
            f"{counted(count)} of {label!r}"
            for count, label in zip(counts, held_out.classes, strict=True)
        )
        raise ValueError(
            f"The test rows of cv hold fewer than two classes: {class_sizes}. Use "
            "stratified folds."
        )
