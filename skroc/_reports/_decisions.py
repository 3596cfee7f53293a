"""The figures of decisions and money, all by the score engine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from .._curve._measures import MEASURES, Measure
from .._inference._exact import clopper_pearson, mcnemar
from .._inference._notes import ESTIMATE, note
from .._inference._results import Interval
from .._inputs._arrays import Array
from .._inputs._decisions import restated_weights
from .._persistence.records import stored_as
from ._figures import Figure
from ._kinds import Kinds
from ._outcomes import BINS_PER_DOUBLING, Outcomes
from ._scoring import Values, difference_test, limits, ratio_limits, statistics
from ._section import Pilot, Section, Side, Tests, difference_variances
from ._table_measures import Table, flagging_layout, shares_of_actions
from ._tabulation import Tabulation

_COSTS = {"cost": "Mean cost", "total_cost": "Total cost"}
# Layouts of rows kept for the next measure. With many classes each has its own.
_LAYOUTS_KEPT = 24


@stored_as("decision section")
@dataclass
class DecisionFigures(Section):
    """Several rules' actions on the same labelled rows."""

    classes: list[Any]
    positive: int | None
    rows: Outcomes
    counted: Outcomes  # the same with the user's weights as counts, as they are shown
    constants: list[int | None]  # the action of each rule that has only one
    # For each rule that was chosen on these rows, signed counts that undo its optimism.
    corrections: list[Outcomes | None]
    has_apparent: list[bool]
    has_segments: bool
    prevalence: float | None
    level: float
    is_counted: bool  # whether counts of rows are binomial
    is_exact: bool
    n_sampled: float | None  # the rows, if they have sampling weights
    are_segments_groups: bool
    has_shares: bool = False  # of each action, even if the actions are the classes
    abstention: int | None = None  # the action that leaves a row undecided
    is_priced: bool = True
    possible: list[int] | None = None  # the first rule's only actions, if known

    def __post_init__(self) -> None:
        actions = self.rows.table.actions
        self.n_models = len(self.constants)
        self.is_flagging = self.positive is not None and actions == self.classes
        self.measures, self._layout = self._measures()
        if self.has_shares:
            shares = shares_of_actions(actions, self._layout).items()
            added = {name: own for name, own in shares if name not in self.measures}
            self.measures = added | self.measures
        self.titles = {name: own.title for name, own in self.measures.items()}
        self.titles |= _COSTS if self.is_priced else {}
        self._kinds = lru_cache(_LAYOUTS_KEPT)(self._lay_out)

    def _measures(self) -> tuple[dict[str, Measure], Array]:
        """Return the measures, and their argument for each class and action."""
        if self.positive is not None and self.is_flagging:
            is_flag = np.arange(2) == self.positive
            return dict(MEASURES), flagging_layout(self.positive, is_flag)
        actions = self.rows.table.actions
        table = Table(self.classes, actions, self.positive, self.abstention)
        return table.measures(), table.cells

    def width_at(self, measure: str, models: list[int], factor: float) -> float:
        """Return the width of one rule's interval, or a pair's, on more rows apart."""
        rows = self.rows.independent()._replace(counts=factor * self.rows.counts)
        more = replace(self, rows=rows, corrections=[None] * self.n_models)
        first, *second = np.array(models)[:, None]
        if second:
            return float(
                np.ptp(more.compare_models(measure, first, second[0], None)[0][1:3])
            )
        return float(np.ptp(more.estimates(measure, first, None)[1:3]))

    def of_independent_rows(self, measure: str, models: list[int]) -> Pilot | None:
        """Return the error without the groups, and what they do to it."""
        if self.rows.groups is None and self.rows.blocks is None:
            return None
        counted = self._tabulate(measure, models, False)
        widening = counted.widening(np.zeros((1, 1), dtype=np.intp))
        return Pilot(float(np.sqrt(counted.sandwich(None)[0])), widening)

    def why_undefined(self, measure: str) -> str | None:
        """Say when a figure is NaN."""
        if measure in self.measures and self.measures[measure].cells:
            return None
        return "a class or a decision has no rows"

    def estimates(self, measure: str, models: Array, segments: Array | None) -> Array:
        """Return each rule's interval and apparent figure."""
        found = [self._estimates(measure, model, segments) for model in models.tolist()]
        return np.stack(found, axis=1)

    def _estimates(self, measure: str, model: int, segments: Array | None) -> Array:
        counted = self._tabulate(measure, [model], segments is not None)
        at = np.zeros(1, dtype=np.intp) if segments is None else segments
        values = self._values(counted, [model]).take(0, at)
        exact = None
        if self.is_exact and counted.figure.is_binomial:
            hits, misses = counted.totals[0][:, at]
            exact = clopper_pearson(hits, misses, self.level)
        low, high = limits(counted, at, values, self.level, exact)
        std_error = np.sqrt(counted.variances()[at])
        std_error[~np.isfinite(values.estimate)] = np.nan
        return np.array([values.estimate, low, high, std_error, values.apparent])

    def compare_models(
        self, measure: str, first: Array, second: Array, segment: int | None
    ) -> Tests:
        """Test pairs of rules on the same rows."""
        pairs = np.c_[first, second].tolist()
        found = [self._compare_rules(measure, pair, segment) for pair in pairs]
        return Tests(*map(np.hstack, zip(*found, strict=True)))

    def _compare_rules(
        self, measure: str, pair: list[int], segment: int | None
    ) -> Tests:
        counted = self._tabulate(measure, pair, segment is not None)
        at = np.array([segment or 0])
        values = self._values(counted, pair)
        a, b = values.take(0, at), values.take(1, at)
        table, df = difference_test(counted, at[None], a, b, self.level)
        is_plain = self.is_counted and a.optimism == b.optimism == 0
        if is_plain and counted.figure.is_of_fixed_rows and np.isfinite(table[0]):
            counts = counted.rows.counts * (counted.rows.segments == at)
            gaps = counted.tallies[0, 0] - counted.tallies[1, 0]
            table[3:, 0] = mcnemar(counts @ (gaps > 0), counts @ (gaps < 0))
        variances = np.where(np.isnan(table[0]), np.nan, counted.variances()[at])
        return Tests(table, variances, np.minimum(df, counted.n_rows()[at] - 1))

    def compare_segments(
        self, measure: str, model: int, first: Array, second: Array
    ) -> Tests:
        """Test pairs of segments."""
        counted = self._tabulate(measure, [model], True)
        values = self._values(counted, [model])
        a, b = values.take(0, first), values.take(0, second)
        table, df = difference_test(
            counted, np.array([first, second]), a, b, self.level
        )
        errors = counted.variances(), counted.correlations()
        return Tests(table, difference_variances(*errors, first, second), df)

    def ratio_limits(
        self, measure: str, sides: list[Side], figures: list[Interval], tests: Tests
    ) -> tuple[float, float]:
        """Return the limits of one figure over another."""
        (model, segment), (other_model, other_segment) = sides
        is_paired = segment == other_segment
        rules = [model, other_model] if is_paired else [model]
        counted = self._tabulate(measure, rules, segment is not None)
        at = np.array([[segment or 0], [other_segment or 0]])
        values = self._values(counted, rules)
        a, b = values.take(0, at[0]), values.take(-1, at[1])
        return ratio_limits(counted, at[:1] if is_paired else at, a, b, self.level)

    def segment_scores(
        self, measure: str, model: int, segments: Array, common: float
    ) -> tuple[Array, Array]:
        """Test segments against one value, each with the variance that it implies."""
        counted = self._tabulate(measure, [model], True)
        null = common + self._values(counted, [model]).take(0, segments).optimism
        widening = counted.widening(segments[None])
        return widening.test(statistics(counted, segments, null))[0], widening.df

    def correlations(self, measure: str, model: int) -> sparse.csr_array | None:
        """Return the correlations between the segments, if they share groups."""
        return self._tabulate(measure, [model], True).correlations()

    def confusion(self, model: int, segment: int | None) -> Array:
        """Return the weight of each class and action."""
        rows, counts = self.counted, np.zeros(self._layout.shape)
        if segment is not None:
            rows = rows.take(rows.segments == segment)
        np.add.at(counts, (rows.codes, rows.actions[model]), rows.counts)
        return counts

    def figure(self, measure: str, by_segment: bool) -> Figure:
        """Return a measure as a function of totals."""
        restating = self.prevalence, self.positive
        if measure not in _COSTS:
            return Figure.of_measure(self.measures[measure], self._layout, *restating)
        figure = Figure.of_cost(self.rows.table, *restating)
        if self.rows.table.varying:
            note(
                ESTIMATE,
                "Each row's amount is a cell of its own. A row that could have "
                "occurred has the size-biased mean amount of the rows given the same "
                "actions.",
            )
        if measure == "cost":
            return figure
        note(ESTIMATE, "The total is the mean times the rows' weight, taken as fixed.")
        rows = self.counted
        sizes = restated_weights(
            rows.counts, rows.codes, self.positive, self.prevalence
        )
        return figure._replace(sizes=np.bincount(rows.segments * by_segment, sizes))

    def _tabulate(self, measure: str, rules: list[int], by_segment: bool) -> Tabulation:
        figure = self.figure(measure, by_segment)
        if figure.prevalence is not None:
            note(
                ESTIMATE,
                "The two classes are reweighted once, over all rows, to a prevalence "
                f"of {figure.prevalence:g}.",
            )
        if self.n_sampled is not None:
            note(
                ESTIMATE,
                "Cells are split by sampling weight, in steps of a factor of "
                f"2^(1/{BINS_PER_DOUBLING}), each with Kish's effective count. A row "
                "that could have occurred has its class's size-biased mean weight.",
            )
        constants = [self.constants[rule] for rule in rules]
        if any(action is not None for action in constants):
            note(ESTIMATE, "A rule that is one label is known to give no other.")
        every = list(range(len(self.rows.table.actions)))
        choices = [
            ((rule == 0 and self.possible) or every) if own is None else [own]
            for rule, own in zip(rules, constants, strict=True)
        ]
        cells = figure.possible_cells(self.rows.table, choices)
        has_amounts = measure in _COSTS and bool(self.rows.table.varying)
        kinds = self._kinds(tuple(rules), by_segment, has_amounts, cells)
        return Tabulation(figure, kinds, self.n_sampled)

    def _lay_out(
        self,
        rules: Sequence[int],
        by_segment: bool,
        has_amounts: bool,
        cells: Sequence[Sequence[int]],
    ) -> Kinds:
        rows = self.rows if has_amounts else self.rows.without_amounts()
        rows = _within(rows._replace(actions=rows.actions[list(rules)]), by_segment)
        if by_segment and self.are_segments_groups:
            rows = rows._replace(groups=None)
        return Kinds(rows.pooled(), np.array(cells), int(rows.segments.max()) + 1)

    def _values(self, counted: Tabulation, rules: list[int]) -> Values:
        """Return each rule's estimates and apparent figures, in every segment."""
        figure, totals = counted.figure, counted.totals.copy()
        for place, rule in enumerate(rules):
            if (rows := self.corrections[rule]) is None:
                continue
            note(
                ESTIMATE,
                "The estimate is the printed rule's apparent figure on the held-out "
                "scores, less its optimism. The rule is chosen again without each "
                "fold. Each row's mean outcome under the rules that it helped to "
                "choose, less its outcome under the one that it did not, is taken off "
                "the table's totals. The interval is the union of the apparent "
                "figure's and the same shifted by the optimism, which for a ratio such "
                "as LR+ is done on the scale x / (1 + x).",
                "Efron (1983). Estimating the error rate of a prediction rule. Journal "
                "of the American Statistical Association 78, 316-331.",
                "Harrell, Lee and Mark (1996). Multivariable prognostic models. "
                "Statistics in Medicine 15, 361-387.",
            )
            rows = _within(rows, counted.segments.count > 1)
            totals[place] += counted.totals_of(rows, counted.tallies_of(rows))[0]
        estimates, apparent = (
            np.array([figure.estimate(own) for own in table])
            for table in (totals, counted.totals)
        )
        # No correction can give a figure to no rows, or take it from some.
        estimates = np.where(np.isnan(estimates + apparent), apparent, estimates)
        ends = figure.ends(np.arange(counted.segments.count))
        return Values(estimates.clip(*ends), apparent.clip(*ends))


def _within(rows: Outcomes, by_segment: bool) -> Outcomes:
    """Keep the segments or join them, and keep the blocks of time that go with that."""
    if rows.blocks is not None:
        rows = rows._replace(blocks=rows.blocks[[int(by_segment)]])
    return rows if by_segment else rows._replace(segments=np.zeros_like(rows.segments))
