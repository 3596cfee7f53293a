"""Whether new rows still look like the held-out ones, in their scores and outcomes."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import chdtrc, gammaincinv

from skroc._persistence.records import stored_as
from skroc._results.measure_key import SCORE_SHIFT, MeasureKey
from skroc._results.section import Estimates, InfluenceSection
from skroc._stats.design import Design, Segments, distinct_rows
from skroc._stats.forecast import CalibrationVariance, Forecast
from skroc._stats.intervals import critical_value
from skroc._stats.method_notes import ESTIMATE, LIMITS, note
from skroc._validation.arrays import Array, Numbers, kish_size
from skroc._validation.labels import Labels


class _OfOneModel(InfluenceSection):
    """Figures that are held for all rows, and then for each segment."""

    n_models = 1

    def shrinks(self, measure: MeasureKey) -> bool:
        """Say no: it rests on the held-out rows."""
        return False

    def width(self, measure: MeasureKey) -> float:
        """Return the length of a measure's range."""
        return np.inf

    def errors(
        self, measure: MeasureKey, model: int, segments: Array | None
    ) -> Estimates:
        """Return the figure in some segments, or on all rows."""
        places = np.zeros(1, dtype=np.intp) if segments is None else segments + 1
        optimism, df = np.zeros(len(places)), np.full(len(places), np.inf)
        figures = self.figures(measure, places, self.level)
        return Estimates(*[*figures, optimism, df, figures[3]])

    def figures(self, measure: MeasureKey, places: Array, level: float) -> list[Array]:
        """Return an `Interval`'s fields, and the rows behind it."""
        raise NotImplementedError


@stored_as("score shift section")
@dataclass
class ScoreShiftSection(_OfOneModel):
    """The population stability index, against the held-out rows."""

    shares: Array  # place by decile
    sizes: Array  # the independent units in each place
    held_shares: Array
    held_size: float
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
        held_shares: Array,
        held_size: float,
    ) -> "ScoreShiftSection":
        """Count the new rows in each decile of the held-out scores."""
        n_bins, tables, sizes = len(held_shares), [], []
        for segments in filter(None, [Segments.single(len(weights)), design.segments]):
            cells = segments.codes * n_bins + deciles
            tables.append(np.bincount(cells, weights, segments.count * n_bins))
            sizes.append(_sizes(design, weights, segments))
        table = np.concatenate(tables).reshape(-1, n_bins)
        shares = table / table.sum(axis=1, keepdims=True)
        return cls(shares, np.concatenate(sizes), held_shares, held_size, design.level)

    def figures(self, measure: MeasureKey, places: Array, level: float) -> list[Array]:
        """Return the index, with limits for that of the two populations."""
        note(
            ESTIMATE,
            "It is the sum of (a - b) ln(a / b) over the deciles of the held-out "
            "scores, with half a row in an empty one. With more than two classes, the "
            "rows are ranked by their likeliest class and its risk.",
        )
        note(
            LIMITS,
            "Divided by 1/n + 1/m it is a noncentral chi-square, whose root is taken "
            "as normal. Rows within a group count as one.",
            "Yurdakul and Naranjo (2020). Statistical properties of the population "
            "stability index. Journal of Risk Model Validation 14, 89-100.",
        )
        new, sizes, held = self.shares[places], self.sizes[places], self.held_shares
        new = np.where(new > 0, new, np.minimum(0.5 / sizes[:, None], held))
        value = np.sum((new - held) * np.log(new / held), axis=1).round(15)
        scale = 1 / sizes + 1 / self.held_size
        roots = np.sqrt(value / scale) + np.c_[[-1, 1]] * critical_value(level)
        low, high = scale * (roots.clip(0) ** 2 - max(len(held) - 2, 0)).clip(0)
        std_error = 2 * np.sqrt(scale * value)
        return [value, low, np.maximum(high, value), std_error, sizes]

    def pvalues(self) -> Array:
        """Test each place for no shift. Pearson's statistic suits few rows best."""
        n_new, n_held = self.sizes[:, None], self.held_size
        both = (n_new * self.shares + n_held * self.held_shares) / (n_new + n_held)
        terms = (self.shares - self.held_shares) ** 2 / both / (1 / n_new + 1 / n_held)
        return chdtrc(max(len(self.held_shares) - 1, 1), terms.sum(axis=1))


def _sizes(design: Design, weights: Array, segments: Segments) -> Array:
    """Return Kish's effective number of rows or groups in each segment."""
    totals = segments.totals(weights)
    if design.groups is None or segments.are_groups:
        return kish_size(totals, segments.totals(weights**2 / design.counts))
    first, units = distinct_rows([segments.codes, design.groups])
    squares = np.bincount(units, weights) ** 2
    return kish_size(
        totals, np.bincount(segments.codes[first], squares, segments.count)
    )


@stored_as("risk check section")
@dataclass
class RiskCheckSection(_OfOneModel):
    """The outcomes that are known, against the calibrated risks."""

    measures: list[MeasureKey]
    descriptions: list[str]  # their titles
    # For each measure, by place: the observed, the expected, and the gap's variance.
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
        kinds: Forecast,
        error: CalibrationVariance | None,
        labels: Labels,
        *,
        is_beside_calibration: bool,
    ) -> "RiskCheckSection":
        """Count the positives, overall and by action; or else those of each class.

        Beside the calibration of the model's own probabilities, which has the usual
        name, the overall ratio takes another.
        """
        key = partial(MeasureKey.of, "monitoring", "observed_over_expected")
        title, classes = "Observed / calibrated risk", labels.classes
        parts = {
            (key(label), f"{title}, {label}"): (code, kinds.is_known)
            for code, label in enumerate(classes)
        }
        if labels.positive is not None and labels.is_positive_known:
            overall = key()
            if is_beside_calibration:
                overall = MeasureKey("monitoring", "observed_over_calibrated")
            parts = {(overall, title): (labels.positive, kinds.is_known)}
            for action, label in enumerate(kinds.table.actions):
                rows = kinds.is_known & (kinds.actions[0] == action)
                parts[key(label), f"{title}, given {label}"] = labels.positive, rows

        splits = [kinds.split(None)]
        splits += [kinds.split(design.segments.count)] if design.segments else []
        totals = []
        for code, rows in parts.values():
            slopes, found = np.outer(np.arange(len(classes)) == code, rows), []
            for segments in splits:
                chance, loadings = kinds.errors(slopes, segments, error, rows)
                found.append(
                    [
                        segments.totals(rows * kinds.outcomes[code]),
                        segments.totals(rows * kinds.weights * kinds.risks[code]),
                        chance + np.sum(loadings**2, axis=1),
                    ]
                )
            totals.append(np.hstack(found))
        measures, titles = map(list, zip(*parts, strict=True))
        return cls(measures, titles, totals, len(splits) > 1, design.level)

    def figures(
        self, measure: MeasureKey, places: Array, level: Numbers
    ) -> list[Array]:
        """Return the ratio, with limits that hold 1 if the risks are right."""
        note(
            LIMITS,
            "It is for the rows with an outcome, under the calibrated risks. The "
            "variance of their gap is that of the outcomes at those risks, "
            "plus the calibration's binomial error in each decile of the held-out "
            "scores. The limits are Garwood's for a Poisson count of that dispersion.",
            "Garwood (1936). Fiducial limits for the Poisson distribution. Biometrika "
            "28, 437-442.",
        )
        observed, expected, variance = self._totals[measure][:, places]
        dispersion, tail = variance / expected, (1 - level) / 2
        count = observed / dispersion
        low = np.where(count == 0, 0, gammaincinv(count, tail))
        limits = np.array([low, gammaincinv(count + 1, 1 - tail)]) * dispersion
        size = expected / dispersion
        return [observed / expected, *limits / expected, 1 / np.sqrt(size), size]

    def why_undefined(self, measure: MeasureKey) -> str | None:
        """Say when a figure is NaN."""
        return "no such row has an outcome"

    def is_ratio(self, measure: MeasureKey) -> bool:
        """Say yes: 1 means that the risks are right."""
        return True
