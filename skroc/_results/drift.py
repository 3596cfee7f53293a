"""Whether new rows still look like the held-out ones, in their scores and outcomes.

Both sections keep their numbers by *slot*: 0 is all rows, and k + 1 is segment k.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import chdtrc, gammaincinv

from skroc._persistence.records import stored_as
from skroc._results.measure_key import SCORE_SHIFT, MeasureKey
from skroc._results.section import Estimates, StandardErrorSection
from skroc._stats.design import Design, Segments, distinct_rows
from skroc._stats.forecast import CalibrationVariance, Forecast
from skroc._stats.intervals import critical_value
from skroc._stats.method_notes import ESTIMATE, LIMITS, note
from skroc._validation.arrays import Array, Numbers, kish_size
from skroc._validation.labels import Labels


class _MonitoringSection(StandardErrorSection):
    """One model's new rows, set against its held-out rows."""

    n_models = 1

    def variance_falls_with_rows(self, measure: MeasureKey) -> bool:
        """Return False: the variance also rests on the held-out rows."""
        return False

    def width(self, measure: MeasureKey) -> float:
        """Return the length of a measure's range."""
        return np.inf

    def errors(
        self, measure: MeasureKey, model: int, segments: Array | None
    ) -> Estimates:
        """Return the estimates in some segments, or on all rows."""
        slots = np.zeros(1, dtype=np.intp) if segments is None else segments + 1
        value, low, high, std_error, size = self.interval_fields(
            measure, slots, self.level
        )
        return Estimates(
            value=value,
            low=low,
            high=high,
            std_error=std_error,
            size=size,
            optimism=np.zeros(len(slots)),
            df=np.full(len(slots), np.inf),
            test_std_error=std_error,
        )

    def interval_fields(
        self, measure: MeasureKey, slots: Array, level: float
    ) -> list[Array]:
        """Return the fields of an `Interval`, and then the effective sample size."""
        raise NotImplementedError


@stored_as("score shift section")
@dataclass
class ScoreShiftSection(_MonitoringSection):
    """The population stability index (PSI), against the held-out rows.

    Below, a and b are the shares of the new and the held-out rows in each of k bins,
    and n and m are their effective sizes.
    """

    shares: Array  # slot by decile
    sizes: Array  # the independent units in each slot
    reference_shares: Array
    reference_size: float
    level: float

    def __post_init__(self) -> None:
        self.titles = {SCORE_SHIFT: "Score shift (PSI)"}
        self.has_segments = len(self.sizes) > 1

    @classmethod
    def of(
        cls,
        design: Design,
        weights: Array,
        deciles: Array,
        reference_shares: Array,
        reference_size: float,
    ) -> "ScoreShiftSection":
        """Count the new rows in each decile of the held-out scores."""
        n_bins = len(reference_shares)
        by_split = [
            np.bincount(split.codes * n_bins + deciles, weights, split.count * n_bins)
            for split in _whole_and_segments(design)
        ]
        counts = np.concatenate(by_split).reshape(-1, n_bins)
        return cls(
            shares=counts / counts.sum(axis=1, keepdims=True),
            sizes=sizes_by_slot(design, weights),
            reference_shares=reference_shares,
            reference_size=reference_size,
            level=design.level,
        )

    def interval_fields(
        self, measure: MeasureKey, slots: Array, level: float
    ) -> list[Array]:
        """Return PSI = sum((a - b) ln(a / b)), with limits for the population PSI.

        With no shift, X = PSI / (1/n + 1/m) is chi-square on k - 1 degrees of freedom
        (Yurdakul and Naranjo, 2020). With a shift it is noncentral, and sqrt(X) is
        about normal, with variance 1 and mean sqrt(noncentrality + k - 2).
        """
        note(
            ESTIMATE,
            "The bins are the deciles of the held-out scores.",
        )
        note(
            LIMITS,
            "The intervals use a noncentral chi-square (Yurdakul and Naranjo, 2020).",
            "Yurdakul and Naranjo (2020). Statistical properties of the population "
            "stability index. Journal of Risk Model Validation 14, 89-100.",
        )
        reference = self.reference_shares
        sizes = self.sizes[slots]
        shares = self.shares[slots]
        half_a_row = np.minimum(0.5 / sizes[:, None], reference)
        shares = np.where(shares > 0, shares, half_a_row)
        terms = (shares - reference) * np.log(shares / reference)
        psi = np.sum(terms, axis=1).round(15)

        scale = 1 / sizes + 1 / self.reference_size
        margins = np.array([[-1], [1]]) * critical_value(level)
        root_limits = (np.sqrt(psi / scale) + margins).clip(0)
        noncentrality = (root_limits**2 - max(len(reference) - 2, 0)).clip(0)
        low, high = scale * noncentrality
        std_error = 2 * np.sqrt(scale * psi)
        return [psi, low, np.maximum(high, psi), std_error, sizes]

    def pvalues(self) -> Array:
        """Test each slot for no shift, by Pearson's test of homogeneity.

        With few rows that does better than the PSI. For the pooled shares p,
        X^2 = sum((a - b)^2 / p) / (1/n + 1/m), on k - 1 degrees of freedom.
        """
        n = self.sizes[:, None]
        m = self.reference_size
        pooled = (n * self.shares + m * self.reference_shares) / (n + m)
        terms = (self.shares - self.reference_shares) ** 2 / pooled / (1 / n + 1 / m)
        df = max(len(self.reference_shares) - 1, 1)
        return chdtrc(df, terms.sum(axis=1))


def _whole_and_segments(design: Design) -> list[Segments]:
    whole = Segments.single(len(design.counts))
    return [whole] if design.segments is None else [whole, design.segments]


def sizes_by_slot(design: Design, weights: Array) -> Array:
    """Return the effective sample size of all rows, and then of each segment."""
    splits = _whole_and_segments(design)
    return np.concatenate([_effective_sizes(design, weights, s) for s in splits])


def _effective_sizes(design: Design, weights: Array, segments: Segments) -> Array:
    """Return each segment's sum(w)^2 / sum(w^2), over rows or groups (Kish, 1965)."""
    if design.groups is None or segments.are_groups:
        squares = segments.totals(weights**2 / design.counts)
    else:
        first, units = distinct_rows([segments.codes, design.groups])
        by_group = np.bincount(units, weights) ** 2
        squares = np.bincount(segments.codes[first], by_group, segments.count)
    return kish_size(segments.totals(weights), squares)


@stored_as("risk check section")
@dataclass
class RiskCheckSection(_MonitoringSection):
    """The outcomes that are known, over the number that the calibrated risks expect."""

    measures: list[MeasureKey]
    descriptions: list[str]  # their titles
    # For each measure, by slot: observed, expected, and their difference's variance.
    totals: list[Array]
    has_segments: bool
    level: float

    def __post_init__(self) -> None:
        self.titles = dict(zip(self.measures, self.descriptions, strict=True))
        self._totals = dict(zip(self.measures, self.totals, strict=True))

    @classmethod
    def of(
        cls,
        design: Design,
        forecast: Forecast,
        calibration: CalibrationVariance | None,
        labels: Labels,
        *,
        is_beside_calibration: bool,
    ) -> "RiskCheckSection":
        """Count the positives, overall and by action; or else those of each class.

        Beside the calibration of the model's own probabilities, which has the usual
        name, the overall ratio takes another.
        """
        splits = [forecast.split(None)]
        if design.segments is not None:
            splits.append(forecast.split(design.segments.count))
        titles: dict[MeasureKey, str] = {}
        totals: dict[MeasureKey, Array] = {}

        def add(measure: MeasureKey, suffix: str, code: int, mask: Array) -> None:
            titles[measure] = f"Observed / calibrated risk{suffix}"
            by_split = [
                _observed_and_expected(forecast, calibration, split, code, mask)
                for split in splits
            ]
            totals[measure] = np.hstack(by_split)

        key = partial(MeasureKey.of, "monitoring", "observed_over_expected")
        if labels.positive is None or not labels.is_positive_known:
            for code, label in enumerate(labels.classes):
                add(key(label), f", {label}", code, forecast.is_known)
        else:
            overall = key()
            if is_beside_calibration:
                overall = MeasureKey("monitoring", "observed_over_calibrated")
            add(overall, "", labels.positive, forecast.is_known)
            for action, label in enumerate(forecast.table.actions):
                mask = forecast.is_known & (forecast.actions[0] == action)
                add(key(label), f", given {label}", labels.positive, mask)

        return cls(
            measures=list(titles),
            descriptions=list(titles.values()),
            totals=list(totals.values()),
            has_segments=design.segments is not None,
            level=design.level,
        )

    def interval_fields(
        self, measure: MeasureKey, slots: Array, level: Numbers
    ) -> list[Array]:
        """Return observed / expected, with limits that hold 1 if the risks are right.

        With the dispersion d = variance / expected, x = observed / d is taken as a
        Poisson count. Its limits are the lower quantile of Gamma(x) and the upper one
        of Gamma(x + 1) (Garwood, 1936).
        """
        note(
            LIMITS,
            "The intervals are Poisson (Garwood, 1936), and allow for the "
            "calibration's error.",
            "Garwood (1936). Fiducial limits for the Poisson distribution. Biometrika "
            "28, 437-442.",
        )
        observed, expected, variance = self._totals[measure][:, slots]
        dispersion = variance / expected
        count = observed / dispersion
        tail = (1 - level) / 2
        count_low = np.where(count == 0, 0, gammaincinv(count, tail))
        count_high = gammaincinv(count + 1, 1 - tail)

        low = count_low * dispersion / expected
        high = count_high * dispersion / expected
        size = expected / dispersion
        return [observed / expected, low, high, 1 / np.sqrt(size), size]

    def why_undefined(self, measure: MeasureKey) -> str | None:
        """Say when an estimate is NaN."""
        return "no such row has an outcome"

    def is_ratio(self, measure: MeasureKey) -> bool:
        """Return True: 1 means that the risks are right."""
        return True


def _observed_and_expected(
    forecast: Forecast,
    calibration: CalibrationVariance | None,
    segments: Segments,
    code: int,
    mask: Array,
) -> Array:
    """Return one class's observed and expected weight in some cells, by segment.

    A third row holds the variance of their difference, if the risks are right.
    """
    observed = segments.totals(mask * forecast.outcomes[code])
    expected = segments.totals(mask * forecast.weights * forecast.risks[code])
    gradient = np.outer(np.arange(len(forecast.risks)) == code, mask)
    from_outcomes, loadings = forecast.variance_components(
        gradient, segments, calibration, mask
    )
    variance = from_outcomes + np.sum(loadings**2, axis=1)
    return np.array([observed, expected, variance])
