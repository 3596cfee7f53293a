"""The figures that outcomes are expected to show, where some or all are missing."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from .._inference._likeliest import value_and_gradient
from .._inference._limits import critical_value, paired_test
from .._inference._notes import ESTIMATE, LIMITS, note
from .._inference._results import Comparison
from .._inputs._arrays import Array
from .._inputs._storing import storable
from ._decisions import DecisionFigures
from ._figures import Figure
from ._forecast import Forecast, RiskError
from ._influence import Errors, InfluenceSection
from ._section import Tests


@storable
@dataclass
class ExpectedFigures(InfluenceSection):
    """Those of a section's measures that depend on the outcomes."""

    decisions: DecisionFigures  # of the same rows, with their expected counts
    kinds: Forecast
    priced: Forecast  # the same, or single rows if their costs vary
    error: RiskError | None

    def __post_init__(self) -> None:
        decisions = self.decisions
        self.level, self.n_models = decisions.level, decisions.n_models
        self.has_segments = decisions.has_segments
        self.titles = {
            name: _expected(title)
            for name, title in decisions.titles.items()
            if decisions.figure(name, False).reads_outcomes
        }

    def _figure(self, measure: str, by_segment: bool) -> Figure:
        figure = self.decisions.figure(measure, by_segment)
        if figure.cells is None:  # the amounts are held here, and set the range
            return figure._replace(
                range=Figure.of_cost(self.priced.table, None, None).range
            )
        return figure

    def width(self, measure: str) -> float:
        """Return the length of a measure's range."""
        figure = self._figure(measure, False)
        return float(np.ptp(figure.ends(np.zeros(1, dtype=np.intp))))

    def why_undefined(self, measure: str) -> str | None:
        """Say when a figure is NaN."""
        return self.decisions.why_undefined(measure)

    def _slopes(
        self, measure: str, model: int, by_segment: bool
    ) -> tuple[Forecast, Array, Array]:
        """Return the rows, each segment's figure, and its slopes by class and kind."""
        note(
            ESTIMATE,
            "A row without an outcome counts in each class by its calibrated risk.",
        )
        figure = self._figure(measure, by_segment)
        rows = self.priced if figure.cells is None else self.kinds
        segments = rows.split(self._n_segments(by_segment))
        classes = range(len(rows.outcomes))
        tallies = [figure.tallies(rows.of_class(k, segments), model) for k in classes]
        weighted = sum(own * rows.outcomes[k] for k, own in enumerate(tallies))
        totals = np.array([segments.totals(own) for own in np.asarray(weighted)])
        gradient = value_and_gradient(figure.formula, totals)[1][:, segments.codes]
        slopes = np.array([np.sum(gradient * own, axis=0) for own in tallies])
        return rows, figure.estimate(totals), slopes

    def _n_segments(self, by_segment: bool) -> int | None:
        return int(self.kinds.segments.max()) + 1 if by_segment else None

    def _errors(
        self, rows: Forecast, slopes: Array, by_segment: bool
    ) -> tuple[Array, Array]:
        segments = rows.split(self._n_segments(by_segment))
        return rows.errors(slopes, segments, self.error, ~rows.is_known)

    def errors(self, measure: str, model: int, segments: Array | None) -> Errors:
        """Return a rule's figure, with limits for what the outcomes will show."""
        note(LIMITS, "The limits are z standard errors either side, within the range.")
        by_segment = segments is not None
        rows, value, slopes = self._slopes(measure, model, by_segment)
        chance, loadings = self._errors(rows, slopes, by_segment)
        std_error = np.sqrt(chance + np.sum(loadings**2, axis=1))
        reach = np.outer([-1, 1], critical_value(self.level) * std_error)
        ends = self._figure(measure, by_segment).ends(np.arange(len(value)))
        size = self.kinds.split(self._n_segments(by_segment)).totals(self.kinds.weights)
        limits = np.clip(value + reach, *ends)
        fields = value.clip(*ends), *limits, std_error, size, 0, np.inf
        found = np.array(np.broadcast_arrays(*fields))
        return Errors(*(found if segments is None else found[:, segments]))

    def pair(
        self, measure: str, first: int, second: int, segment: int | None
    ) -> tuple[Comparison, float, float]:
        """Test two rules on the same rows, with the same risks."""
        by_segment, at = segment is not None, segment or 0
        slopes_of = partial(self._slopes, measure, by_segment=by_segment)
        (rows, a, of_a), (_, b, of_b) = slopes_of(first), slopes_of(second)
        chance, loadings = self._errors(rows, of_a - of_b, by_segment)
        variance, width = chance[at] + loadings[at] @ loadings[at], self.width(measure)
        test = paired_test(a[at] - b[at], np.sqrt(variance), self.level, width)
        return test, variance, np.inf

    def compare_segments(
        self, measure: str, model: int, first: Array, second: Array
    ) -> Tests:
        """Test pairs of segments, which share the calibration's error."""
        rows, value, slopes = self._slopes(measure, model, True)
        chance, loadings = self._errors(rows, slopes, True)
        variances = chance[first] + chance[second]
        variances += sum((own[first] - own[second]) ** 2 for own in loadings.T)
        gaps, width = value[first] - value[second], self.width(measure)
        tests = paired_test(gaps, np.sqrt(variances), self.level, width)
        return Tests(np.array(tests), variances, np.full(len(first), np.inf))


def _expected(title: str) -> str:
    if title.startswith(" "):  # a line under its action's
        return f"  expected {title.strip()}"
    is_name = title[:2].isupper() or "'" in title or title[1].isdigit()
    return f"Expected {title if is_name else title[0].lower() + title[1:]}"
