"""Estimates of decisions and their costs, and of net benefit and grades."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
from scipy import sparse

from skroc._costs.pricing import reweight_to_prevalence
from skroc._persistence.records import stored_as
from skroc._results.action_shares import (
    Measures,
    action_shares,
    flagging_layout,
    number_cells,
    share_measure,
    table_measures,
    with_keys,
)
from skroc._results.measure_key import MEAN_COST, TOTAL_COST, MeasureKey, decision_key
from skroc._results.section import (
    PairedTests,
    Pilot,
    Position,
    Section,
    difference_variances,
)
from skroc._roc.confusion_measures import (
    MEASURES,
    net_benefit,
    net_benefit_over_treat_all,
)
from skroc._stats.count_tables import (
    Cells,
    Patterns,
    SegmentTables,
    TableStatistic,
)
from skroc._stats.intervals import clopper_pearson, mcnemar
from skroc._stats.method_notes import ESTIMATE, note
from skroc._stats.result_types import Interval
from skroc._stats.score_tests import (
    CorrectedValues,
    Tabulation,
    confidence_limits,
    difference_test,
    score_ratio_limits,
    score_statistics,
)
from skroc._validation.arrays import Array
from skroc._validation.types import Label

_COST_TITLES = {MEAN_COST: "Mean cost", TOTAL_COST: "Total cost"}
# Most measures share their tables, but with many classes each needs different ones.
_MAX_CACHED_TABLES = 24


@stored_as("decision section")
@dataclass
class DecisionSection(Section):
    """Several rules' actions on the same labelled rows.

    Each measure has a score interval (Lang, 2008): see `_stats/score_solver.py`.
    """

    classes: list[Label]
    positive: int | None
    rows: Cells
    counted: Cells  # the same with the user's weights as counts, as they are shown
    constants: list[int | None]  # the action of each rule that has only one
    # For each rule that was chosen on these rows, signed counts that undo its optimism.
    corrections: list[Cells | None]
    has_apparent: list[bool]
    has_segments: bool
    prevalence: float | None
    level: float
    is_counted: bool  # whether counts of rows are binomial
    is_exact: bool  # whether a binomial share gets Clopper and Pearson's limits
    n_sampled: float | None  # the number of rows, if they have sampling weights
    are_segments_groups: bool  # whether each segment lies within one group
    has_shares: bool = False  # of each action, even if the actions are the classes
    abstention: int | None = None  # the action that leaves a row undecided
    is_priced: bool = True
    possible: list[int] | None = None  # the first rule's only actions, if known

    def __post_init__(self) -> None:
        self.n_models = len(self.constants)
        self.is_flagging = self.positive is not None and self.actions == self.classes

        self.measures, self._layout = self._measures_and_layout()
        if self.has_shares:
            shares = action_shares(self.actions, self._layout)
            added = {key: shares[key] for key in shares if key not in self.measures}
            self.measures = added | self.measures
        self.titles = {key: measure.title for key, measure in self.measures.items()}
        if self.is_priced:
            self.titles |= _COST_TITLES

        self._segment_tables = lru_cache(_MAX_CACHED_TABLES)(self._make_segment_tables)

    def _measures_and_layout(self) -> tuple[Measures, Array]:
        """Return the measures, and the argument that each class and action adds to."""
        if self.positive is not None and self.is_flagging:
            is_flag = np.arange(2) == self.positive
            return with_keys(MEASURES), flagging_layout(self.positive, is_flag)
        measures = table_measures(
            self.classes, self.actions, self.positive, self.abstention
        )
        return measures, number_cells(len(self.classes), len(self.actions))

    @property
    def actions(self) -> list[Label]:
        """The labels that the models can give a row."""
        return self.rows.table.actions

    def is_share(self, measure: MeasureKey) -> bool:
        """Tell whether a measure is a share of some rows."""
        return measure in self.measures and bool(self.measures[measure].cells)

    def is_ratio(self, measure: MeasureKey) -> bool:
        """Tell whether a measure is a ratio, for which 1 means no difference."""
        if measure not in self.measures:
            return False
        return self.measures[measure].range == (0, math.inf)

    def why_undefined(self, measure: MeasureKey) -> str | None:
        """Say when an estimate is NaN."""
        if self.is_share(measure):
            return None
        return "a class or a decision has no rows"

    def confusion(self, model: int, segment: int | None) -> Array:
        """Return the weight of the rows, as class by action."""
        cells = self.counted
        if segment is not None:
            cells = cells.take(cells.segments == segment)
        matrix = np.zeros(self._layout.shape)
        np.add.at(matrix, (cells.codes, cells.actions[model]), cells.counts)
        return matrix

    def estimates(
        self, measure: MeasureKey, models: Array, segments: Array | None
    ) -> Array:
        """Return each rule's interval and apparent value."""
        by_rule = [self._estimate(measure, rule, segments) for rule in models.tolist()]
        return np.stack(by_rule, axis=1)

    def _estimate(
        self, measure: MeasureKey, rule: int, segments: Array | None
    ) -> Array:
        tabulation = self._tabulate(measure, [rule], by_segment=segments is not None)
        index = np.zeros(1, dtype=np.intp) if segments is None else segments
        values = self._corrected_values(tabulation, [rule]).take(0, index)

        exact = None
        if self.is_exact and tabulation.statistic.is_binomial:
            hits, misses = tabulation.totals[0][:, index]
            exact = clopper_pearson(hits, misses, self.level)
        low, high = confidence_limits(tabulation, index, values, self.level, exact)

        std_error = np.sqrt(tabulation.variances()[index])
        std_error[~np.isfinite(values.estimate)] = np.nan
        return np.array([values.estimate, low, high, std_error, values.apparent])

    def compare_models(
        self, measure: MeasureKey, first: Array, second: Array, segment: int | None
    ) -> PairedTests:
        """Test pairs of rules on the same rows."""
        pairs = np.column_stack([first, second]).tolist()
        tests = [self._compare_rules(measure, pair, segment) for pair in pairs]
        return PairedTests(
            table=np.hstack([test.table for test in tests]),
            variances=np.hstack([test.variances for test in tests]),
            df=np.hstack([test.df for test in tests]),
        )

    def _compare_rules(
        self, measure: MeasureKey, pair: list[int], segment: int | None
    ) -> PairedTests:
        """Return the score test, or for counted shares McNemar's (1947) exact one."""
        tabulation = self._tabulate(measure, pair, by_segment=segment is not None)
        index = np.array([segment or 0])
        values = self._corrected_values(tabulation, pair)
        first = values.take(0, index)
        second = values.take(1, index)
        table, df = difference_test(tabulation, index[None], first, second, self.level)
        difference, low, high, statistic, pvalue = table[:, 0]

        is_paired_binomial = (
            self.is_counted
            and tabulation.statistic.has_fixed_denominator
            and first.optimism == second.optimism == 0
        )
        if is_paired_binomial and np.isfinite(difference):
            statistic, pvalue = mcnemar(*_discordant_counts(tabulation, segment or 0))

        return PairedTests(
            table=np.array([difference, low, high, statistic, pvalue])[:, None],
            variances=np.where(
                np.isnan(difference), np.nan, tabulation.variances()[index]
            ),
            df=np.minimum(df, tabulation.n_rows()[index] - 1),
        )

    def compare_segments(
        self, measure: MeasureKey, model: int, first: Array, second: Array
    ) -> PairedTests:
        """Test pairs of segments."""
        tabulation = self._tabulate(measure, [model], by_segment=True)
        values = self._corrected_values(tabulation, [model])
        table, df = difference_test(
            tabulation,
            np.array([first, second]),
            values.take(0, first),
            values.take(0, second),
            self.level,
        )
        variances = difference_variances(
            tabulation.variances(), tabulation.correlations(), first, second
        )
        return PairedTests(table=table, variances=variances, df=df)

    def ratio_limits(
        self,
        measure: MeasureKey,
        sides: list[Position],
        intervals: list[Interval],
        tests: PairedTests,
    ) -> tuple[float, float]:
        """Return the score limits of the ratio of two rules, or of two segments."""
        top, bottom = sides
        top_index = np.array([top.segment or 0])
        bottom_index = np.array([bottom.segment or 0])
        if top.segment == bottom.segment:
            rules = [top.model, bottom.model]
            segments = np.array([top_index])
        else:
            rules = [top.model]
            segments = np.array([top_index, bottom_index])

        tabulation = self._tabulate(measure, rules, by_segment=top.segment is not None)
        values = self._corrected_values(tabulation, rules)
        numerator = values.take(0, top_index)
        denominator = values.take(-1, bottom_index)
        return score_ratio_limits(
            tabulation, segments, numerator, denominator, self.level
        )

    def segment_t_statistics(
        self, measure: MeasureKey, model: int, segments: Array, common: float
    ) -> tuple[Array, Array]:
        """Test segments against one value, each with the variance that it implies."""
        tabulation = self._tabulate(measure, [model], by_segment=True)
        values = self._corrected_values(tabulation, [model]).take(0, segments)
        scores = score_statistics(tabulation, segments, common + values.optimism)
        design_effect = tabulation.design_effect(segments[None])
        t_statistics, _ = design_effect.test(scores)
        return t_statistics, design_effect.df

    def correlations(self, measure: MeasureKey, model: int) -> sparse.csr_array | None:
        """Return the correlations between the segments, if they share groups."""
        return self._tabulate(measure, [model], by_segment=True).correlations()

    def interval_width_at(
        self, measure: MeasureKey, models: list[int], factor: float
    ) -> float:
        """Return the width of one rule's interval, or of a pair's difference.

        It is for `factor` times as many rows, all independent, and without optimism.
        """
        cells = self.rows.independent()._replace(counts=factor * self.rows.counts)
        scaled = replace(self, rows=cells, corrections=[None] * self.n_models)
        if len(models) == 1:
            table = scaled._estimate(measure, models[0], None)
        else:
            table = scaled._compare_rules(measure, models, None).table
        _, low, high, _, _ = table
        return float(np.ptp([low, high]))

    def pilot_error(self, measure: MeasureKey, models: list[int]) -> Pilot | None:
        """Return the standard error without the groups, and their design effect."""
        if self.rows.groups is None and self.rows.blocks is None:
            return None
        tabulation = self._tabulate(measure, models, by_segment=False)
        design_effect = tabulation.design_effect(np.zeros((1, 1), dtype=np.intp))
        (variance,) = tabulation.sandwich_variances(None)
        return Pilot(std_error=float(np.sqrt(variance)), design_effect=design_effect)

    def statistic(self, measure: MeasureKey, by_segment: bool) -> TableStatistic:
        """Return a measure as a function of totals."""
        if measure not in _COST_TITLES:
            return TableStatistic.of_measure(
                self.measures[measure], self._layout, self.prevalence, self.positive
            )

        mean = TableStatistic.of_cost(self.rows.table, self.prevalence, self.positive)
        if measure == MEAN_COST:
            return mean

        cells = _for_segments(self.counted, by_segment)
        weights = reweight_to_prevalence(
            cells.counts, cells.codes, self.positive, self.prevalence
        )
        return mean._replace(multipliers=np.bincount(cells.segments, weights))

    def _tabulate(
        self, measure: MeasureKey, rules: list[int], *, by_segment: bool
    ) -> Tabulation:
        """Return a measure on the tables of one rule or of a pair."""
        statistic = self.statistic(measure, by_segment)
        if self.n_sampled is not None:
            note(
                ESTIMATE,
                "The sampling weights enter by their effective counts (Kish, 1965).",
                "Kish (1965). Survey Sampling. Wiley.",
            )
        choices = [self._possible_actions(rule) for rule in rules]
        patterns = statistic.extreme_patterns(self.rows.table, choices)
        has_amounts = statistic.is_cost and bool(self.rows.table.varying)
        tables = self._segment_tables(tuple(rules), by_segment, has_amounts, patterns)
        return Tabulation(statistic, tables, self.n_sampled)

    def _possible_actions(self, rule: int) -> list[int]:
        constant = self.constants[rule]
        if constant is not None:
            return [constant]
        if rule == 0 and self.possible:
            return self.possible
        return list(range(len(self.actions)))

    def _make_segment_tables(
        self,
        rules: tuple[int, ...],
        by_segment: bool,
        has_amounts: bool,
        patterns: Patterns,
    ) -> SegmentTables:
        cells = self.rows if has_amounts else self.rows.without_amounts()
        cells = cells._replace(actions=cells.actions[list(rules)])
        cells = _for_segments(cells, by_segment)
        if by_segment and self.are_segments_groups:
            cells = cells._replace(groups=None)  # within one group, rows are the units
        n_segments = int(cells.segments.max()) + 1
        return SegmentTables(cells.pooled(), patterns, n_segments)

    def _corrected_values(
        self, tabulation: Tabulation, rules: list[int]
    ) -> CorrectedValues:
        """Return the estimates and the apparent values, as rule by segment.

        An estimate is the apparent value minus its optimism (Efron, 1983). The totals
        are what is corrected, so that the measures stay consistent with each other.
        """
        n_segments = tabulation.segments.count
        corrected_totals = tabulation.totals.copy()
        for k, rule in enumerate(rules):
            correction = self.corrections[rule]
            if correction is None:
                continue
            _note_optimism()
            cells = _for_segments(correction, n_segments > 1)
            (change,) = tabulation.totals_of(cells, tabulation.contributions_of(cells))
            corrected_totals[k] += change

        statistic = tabulation.statistic
        estimates = np.array([statistic.estimate(t) for t in corrected_totals])
        apparent = np.array([statistic.estimate(t) for t in tabulation.totals])
        # A correction must neither make an undefined value defined, nor the reverse.
        estimates = np.where(np.isnan(estimates + apparent), apparent, estimates)
        bounds = statistic.bounds(np.arange(n_segments))
        return CorrectedValues(
            estimate=estimates.clip(*bounds), apparent=apparent.clip(*bounds)
        )


def _note_optimism() -> None:
    note(
        ESTIMATE,
        "The rule's optimism (Efron, 1983) was cross-validated and subtracted.",
        "Efron (1983). Estimating the error rate of a prediction rule. Journal "
        "of the American Statistical Association 78, 316-331.",
    )


def _for_segments(cells: Cells, by_segment: bool) -> Cells:
    """Keep the segments or merge them, and keep the blocks of time that match."""
    if cells.blocks is not None:
        overall, within_segments = cells.blocks
        blocks = within_segments if by_segment else overall
        cells = cells._replace(blocks=blocks[None])
    if by_segment:
        return cells
    return cells._replace(segments=np.zeros_like(cells.segments))


def _discordant_counts(tabulation: Tabulation, segment: int) -> tuple[float, float]:
    """Count the rows in only the first rule's numerator, and in only the second's."""
    counts = tabulation.cells.counts * (tabulation.cells.segments == segment)
    (first_hits, _), (second_hits, _) = tabulation.contributions
    return counts @ (first_hits > second_hits), counts @ (first_hits < second_hits)


@stored_as("net benefit section")
@dataclass
class NetBenefitSection(DecisionSection):
    """The net benefit of flagging the risks of t or more, for each threshold t.

    It is (TP - FP * t / (1 - t)) / n (Vickers and Elkin, 2006). Each row's action is
    the number of thresholds that its risk reaches.
    """

    thresholds: list[float] = field(default_factory=list)

    def _measures_and_layout(self) -> tuple[Measures, Array]:
        n_bands = len(self.thresholds) + 1
        measures = {}
        for k, risk in enumerate(self.thresholds):
            layout = flagging_layout(1, np.arange(n_bands) > k)
            by_family = {
                "net_benefit": net_benefit(risk),
                "net_benefit_over_all": net_benefit_over_treat_all(risk),
            }
            for family, measure in by_family.items():
                key = decision_key(family, f"{risk:.12g}")
                measures[key] = measure._replace(layout=layout)
        return measures, number_cells(2, n_bands)

    def statistic(self, measure: MeasureKey, by_segment: bool) -> TableStatistic:
        """Return a measure as a function of totals."""
        note(
            ESTIMATE,
            "The net benefit is that of decision curve analysis (Vickers and Elkin, "
            "2006).",
            "Vickers and Elkin (2006). Decision curve analysis. Medical Decision "
            "Making 26, 565-574.",
        )
        return super().statistic(measure, by_segment)


@stored_as("grade section")
@dataclass
class GradeSection(DecisionSection):
    """Each grade's share and observed rate. A row's action is its grade."""

    def _measures_and_layout(self) -> tuple[Measures, Array]:
        cells = number_cells(2, len(self.actions))
        measures = {}
        for grade, (negatives, positives) in zip(self.actions, cells.T, strict=True):
            in_grade = [negatives, positives]
            measures[decision_key("share", grade)] = share_measure(
                f"Share in grade {grade}", in_grade, cells
            )
            measures[decision_key("observed", grade)] = share_measure(
                f"  observed rate in grade {grade}", positives, in_grade
            )
        return measures, cells


def thresholds_reached(risks: Array, thresholds: list[float]) -> Array:
    """Count them for each row, in the risks' own precision, as `risks >= t` does."""
    return np.array(thresholds, risks.dtype).searchsorted(risks, "right")


def assign_grades(risks: Array, grades: Mapping[Label, float]) -> Array:
    """Return each row's grade: the first whose highest risk it does not exceed."""
    return np.array(list(grades.values()), risks.dtype).searchsorted(risks, "left")
