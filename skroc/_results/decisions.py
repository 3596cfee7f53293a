"""The estimates of decisions and their costs, net benefit and grades among them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skroc._costs.pricing import reweight_to_prevalence
from skroc._persistence.records import stored_as
from skroc._results.measure_key import MEAN_COST, TOTAL_COST, MeasureKey, decision_key
from skroc._results.section import (
    PairedTests,
    Pilot,
    Position,
    Section,
    difference_variances,
)
from skroc._roc.measures import (
    CLASS_MEASURES,
    MEASURES,
    Measure,
    lead_over_all,
    net_benefit,
    share_of_cells,
)
from skroc._stats.count_tables import (
    BINS_PER_DOUBLING,
    Cells,
    SegmentTables,
    TableStatistic,
)
from skroc._stats.intervals import clopper_pearson, mcnemar
from skroc._stats.method_notes import ESTIMATE, note
from skroc._stats.result_types import Interval
from skroc._stats.score_tests import (
    CorrectedValues,
    Tabulation,
    difference_test,
    limits,
    ratio_limits,
    statistics,
)
from skroc._validation.arrays import Array

# The limits of a figure of all the classes cost the cube of their number.
_MOST_CLASSES = 100

_COSTS = {MEAN_COST: "Mean cost", TOTAL_COST: "Total cost"}
# Layouts of rows kept for the next measure. With many classes each has its own.
_LAYOUTS_KEPT = 24


class ActionTable(NamedTuple):
    """What the rows and the columns stand for."""

    classes: list[Any]
    actions: list[Any]
    positive: int | None
    abstention: int | None  # the action that leaves a row undecided

    @property
    def cells(self) -> Array:
        """The number of each cell, by class and action."""
        shape = len(self.classes), len(self.actions)
        return np.arange(np.prod(shape)).reshape(shape)

    def measures(self) -> dict[MeasureKey, Measure]:
        """Return all that describe it."""
        if self.actions == self.classes:
            whole = CLASS_MEASURES if len(self.classes) <= _MOST_CLASSES else {}
            accuracy, *of_each = self._of_classes("").items()
            return dict([accuracy, *_keyed(whole).items(), *of_each])
        if self.abstention is None:
            return self._of_actions()
        cells = self.cells
        undecided = _share("Share undecided", cells[:, self.abstention], cells)
        found = {decision_key("abstain_rate"): undecided}
        if self.positive is None:
            return found | self._of_classes(" among the decided")
        return self._of_actions() | found | self._of_zones()

    def _decided(self) -> Array:
        """Return the cells whose action is a class, by true and predicted class."""
        return self.cells[:, [self.actions.index(label) for label in self.classes]]

    def _of_classes(self, among: str) -> dict[MeasureKey, Measure]:
        cells = self._decided()
        found = {
            decision_key("accuracy"): _share(
                f"Accuracy{among}", cells.diagonal(), cells
            )
        }
        for k, label in enumerate(self.classes):
            found[decision_key("recall", label)] = _share(
                f"Recall of {label}{among}", cells[k, k], cells[k]
            )
            found[decision_key("precision", label)] = _share(
                f"Precision of {label}", cells[k, k], cells[:, k]
            )
        return found

    def _of_zones(self) -> dict[MeasureKey, Measure]:
        """An undecided row is neither missed nor falsely flagged."""
        order = slice(None, None, 1 if self.positive else -1)
        (tn, fp), (fn, tp) = decided = self._decided()[order, order]
        negatives, positives = self.cells[order]
        measures = {
            "accuracy": _share("Accuracy among the decided", [tp, tn], decided),
            "precision": _share("Precision (PPV) among the decided", tp, [tp, fp]),
            "npv": _share("NPV among the decided", tn, [tn, fn]),
            "tpr": _share(
                "Sensitivity: positives not ruled out",
                positives[positives != fn],
                positives,
            ),
            "fpr": _share("False positive rate: negatives ruled in", fp, negatives),
            "specificity": _share(
                "Specificity: negatives not ruled in",
                negatives[negatives != fp],
                negatives,
            ),
        }
        return _keyed(measures)

    def _of_actions(self) -> dict[MeasureKey, Measure]:
        found = {}
        for k, words in self._in_words().items():
            action, given = self.actions[k], self.cells[:, k]
            found[decision_key("share", action)] = _share(
                f"Share {words}", given, self.cells
            )
            for label, cell in zip(self.classes, given, strict=True):
                title = f"  {label} among those {words}"
                found[decision_key("share", label, action)] = _share(title, cell, given)
            if self.positive is not None:
                is_given = np.arange(len(self.actions)) == k
                found[decision_key("lr", action)] = MEASURES["lr_positive"]._replace(
                    title=f"  likelihood ratio if {words}",
                    layout=flagging_layout(self.positive, is_given),
                )
        return found

    def _in_words(self) -> dict[int, str]:
        """Say what each action does to a row. Zones come in rising order."""
        if self.abstention is None or self.positive is None:
            return {k: f"given {action}" for k, action in enumerate(self.actions)}
        sides = 1 - self.positive, self.positive
        low, high = (self.actions.index(self.classes[k]) for k in sides)
        return {low: "ruled out", self.abstention: "undecided", high: "ruled in"}


def flagging_layout(positive: int, is_flag: Array) -> Array:
    """Say whether each of two classes, under each action, is a tp, fp, fn or tn."""
    is_negative = np.arange(2)[:, None] != positive
    return is_negative + 2 * ~is_flag


def shares_of_actions(actions: list[Any], cells: Array) -> dict[MeasureKey, Measure]:
    """Return each action's share of all rows. `cells` is by class and action."""
    return {
        decision_key("share", action): _share(f"Share given {action}", given, cells)
        for action, given in zip(actions, cells.T, strict=True)
    }


def _keyed(measures: Mapping[str, Measure]) -> dict[MeasureKey, Measure]:
    return {decision_key(name): measure for name, measure in measures.items()}


def _share(title: str, part: Any, whole: Any) -> Measure:
    return share_of_cells(title, np.ravel(part).tolist(), np.ravel(whole).tolist())


@stored_as("decision section")
@dataclass
class DecisionSection(Section):
    """Several rules' actions on the same labelled rows."""

    classes: list[Any]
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

    def _measures(self) -> tuple[dict[MeasureKey, Measure], Array]:
        """Return the measures, and their argument for each class and action."""
        if self.positive is not None and self.is_flagging:
            is_flag = np.arange(2) == self.positive
            return _keyed(MEASURES), flagging_layout(self.positive, is_flag)
        actions = self.rows.table.actions
        table = ActionTable(self.classes, actions, self.positive, self.abstention)
        return table.measures(), table.cells

    @property
    def actions(self) -> list[Any]:
        """The labels that the models can give a row."""
        return self.rows.table.actions

    def is_share(self, measure: MeasureKey) -> bool:
        """Tell whether a measure is a share of some rows."""
        return measure in self.measures and bool(self.measures[measure].cells)

    def is_ratio(self, measure: MeasureKey) -> bool:
        """Tell whether a measure is a ratio, for which 1 means no difference."""
        return measure in self.measures and self.measures[measure].range == (
            0,
            math.inf,
        )

    def width_at(self, measure: MeasureKey, models: list[int], factor: float) -> float:
        """Return the width of one rule's interval, or a pair's, on more rows apart."""
        rows = self.rows.independent()._replace(counts=factor * self.rows.counts)
        more = replace(self, rows=rows, corrections=[None] * self.n_models)
        first, *second = np.array(models)[:, None]
        if second:
            return float(
                np.ptp(more.compare_models(measure, first, second[0], None)[0][1:3])
            )
        return float(np.ptp(more.estimates(measure, first, None)[1:3]))

    def of_independent_rows(
        self, measure: MeasureKey, models: list[int]
    ) -> Pilot | None:
        """Return the error without the groups, and what they do to it."""
        if self.rows.groups is None and self.rows.blocks is None:
            return None
        counted = self._tabulate(measure, models, False)
        design_effect = counted.design_effect(np.zeros((1, 1), dtype=np.intp))
        return Pilot(float(np.sqrt(counted.sandwich(None)[0])), design_effect)

    def why_undefined(self, measure: MeasureKey) -> str | None:
        """Say when a figure is NaN."""
        if self.is_share(measure):
            return None
        return "a class or a decision has no rows"

    def estimates(
        self, measure: MeasureKey, models: Array, segments: Array | None
    ) -> Array:
        """Return each rule's interval and apparent figure."""
        found = [self._estimates(measure, model, segments) for model in models.tolist()]
        return np.stack(found, axis=1)

    def _estimates(
        self, measure: MeasureKey, model: int, segments: Array | None
    ) -> Array:
        counted = self._tabulate(measure, [model], segments is not None)
        at = np.zeros(1, dtype=np.intp) if segments is None else segments
        values = self._values(counted, [model]).take(0, at)
        exact = None
        if self.is_exact and counted.statistic.is_binomial:
            hits, misses = counted.totals[0][:, at]
            exact = clopper_pearson(hits, misses, self.level)
        low, high = limits(counted, at, values, self.level, exact)
        std_error = np.sqrt(counted.variances()[at])
        std_error[~np.isfinite(values.estimate)] = np.nan
        return np.array([values.estimate, low, high, std_error, values.apparent])

    def compare_models(
        self, measure: MeasureKey, first: Array, second: Array, segment: int | None
    ) -> PairedTests:
        """Test pairs of rules on the same rows."""
        pairs = np.c_[first, second].tolist()
        found = [self._compare_rules(measure, pair, segment) for pair in pairs]
        return PairedTests(*map(np.hstack, zip(*found, strict=True)))

    def _compare_rules(
        self, measure: MeasureKey, pair: list[int], segment: int | None
    ) -> PairedTests:
        counted = self._tabulate(measure, pair, segment is not None)
        at = np.array([segment or 0])
        values = self._values(counted, pair)
        a, b = values.take(0, at), values.take(1, at)
        table, df = difference_test(counted, at[None], a, b, self.level)
        is_plain = self.is_counted and a.optimism == b.optimism == 0
        if is_plain and counted.statistic.is_of_fixed_rows and np.isfinite(table[0]):
            counts = counted.rows.counts * (counted.rows.segments == at)
            gaps = counted.tallies[0, 0] - counted.tallies[1, 0]
            table[3:, 0] = mcnemar(counts @ (gaps > 0), counts @ (gaps < 0))
        variances = np.where(np.isnan(table[0]), np.nan, counted.variances()[at])
        return PairedTests(table, variances, np.minimum(df, counted.n_rows()[at] - 1))

    def compare_segments(
        self, measure: MeasureKey, model: int, first: Array, second: Array
    ) -> PairedTests:
        """Test pairs of segments."""
        counted = self._tabulate(measure, [model], True)
        values = self._values(counted, [model])
        a, b = values.take(0, first), values.take(0, second)
        table, df = difference_test(
            counted, np.array([first, second]), a, b, self.level
        )
        errors = counted.variances(), counted.correlations()
        return PairedTests(table, difference_variances(*errors, first, second), df)

    def ratio_limits(
        self,
        measure: MeasureKey,
        sides: list[Position],
        figures: list[Interval],
        tests: PairedTests,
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
        self, measure: MeasureKey, model: int, segments: Array, common: float
    ) -> tuple[Array, Array]:
        """Test segments against one value, each with the variance that it implies."""
        counted = self._tabulate(measure, [model], True)
        null = common + self._values(counted, [model]).take(0, segments).optimism
        design_effect = counted.design_effect(segments[None])
        return design_effect.test(statistics(counted, segments, null))[
            0
        ], design_effect.df

    def correlations(self, measure: MeasureKey, model: int) -> sparse.csr_array | None:
        """Return the correlations between the segments, if they share groups."""
        return self._tabulate(measure, [model], True).correlations()

    def confusion(self, model: int, segment: int | None) -> Array:
        """Return the weight of each class and action."""
        rows, counts = self.counted, np.zeros(self._layout.shape)
        if segment is not None:
            rows = rows.take(rows.segments == segment)
        np.add.at(counts, (rows.codes, rows.actions[model]), rows.counts)
        return counts

    def statistic(self, measure: MeasureKey, by_segment: bool) -> TableStatistic:
        """Return a measure as a function of totals."""
        restating = self.prevalence, self.positive
        if measure not in _COSTS:
            return TableStatistic.of_measure(
                self.measures[measure], self._layout, *restating
            )
        statistic = TableStatistic.of_cost(self.rows.table, *restating)
        if self.rows.table.varying:
            note(
                ESTIMATE,
                "Each row's amount is a cell of its own. A row that could have "
                "occurred has the size-biased mean amount of the rows given the same "
                "actions.",
            )
        if measure == MEAN_COST:
            return statistic
        note(ESTIMATE, "The total is the mean times the rows' weight, taken as fixed.")
        rows = self.counted
        sizes = reweight_to_prevalence(
            rows.counts, rows.codes, self.positive, self.prevalence
        )
        return statistic._replace(sizes=np.bincount(rows.segments * by_segment, sizes))

    def _tabulate(
        self, measure: MeasureKey, rules: list[int], by_segment: bool
    ) -> Tabulation:
        statistic = self.statistic(measure, by_segment)
        if statistic.prevalence is not None:
            note(
                ESTIMATE,
                "The two classes are reweighted once, over all rows, to a prevalence "
                f"of {statistic.prevalence:g}.",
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
        cells = statistic.possible_cells(self.rows.table, choices)
        has_amounts = measure in _COSTS and bool(self.rows.table.varying)
        kinds = self._kinds(tuple(rules), by_segment, has_amounts, cells)
        return Tabulation(statistic, kinds, self.n_sampled)

    def _lay_out(
        self,
        rules: Sequence[int],
        by_segment: bool,
        has_amounts: bool,
        cells: Sequence[Sequence[int]],
    ) -> SegmentTables:
        rows = self.rows if has_amounts else self.rows.without_amounts()
        rows = _within(rows._replace(actions=rows.actions[list(rules)]), by_segment)
        if by_segment and self.are_segments_groups:
            rows = rows._replace(groups=None)
        return SegmentTables(
            rows.pooled(), np.array(cells), int(rows.segments.max()) + 1
        )

    def _values(self, counted: Tabulation, rules: list[int]) -> CorrectedValues:
        """Return each rule's estimates and apparent figures, in every segment."""
        statistic, totals = counted.statistic, counted.totals.copy()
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
            np.array([statistic.estimate(own) for own in table])
            for table in (totals, counted.totals)
        )
        # No correction can give a figure to no rows, or take it from some.
        estimates = np.where(np.isnan(estimates + apparent), apparent, estimates)
        ends = statistic.ends(np.arange(counted.segments.count))
        return CorrectedValues(estimates.clip(*ends), apparent.clip(*ends))


def _within(rows: Cells, by_segment: bool) -> Cells:
    """Keep the segments or join them, and keep the blocks of time that go with that."""
    if rows.blocks is not None:
        rows = rows._replace(blocks=rows.blocks[[int(by_segment)]])
    return rows if by_segment else rows._replace(segments=np.zeros_like(rows.segments))


@stored_as("net benefit section")
@dataclass
class NetBenefitSection(DecisionSection):
    """Each row's action is the number of thresholds that its risk reaches."""

    thresholds: list[float] = field(default_factory=list)

    def _measures(self) -> tuple[dict[MeasureKey, Measure], Array]:
        bands, found = np.arange(len(self.thresholds) + 1), {}
        for k, risk in enumerate(self.thresholds):
            layout = flagging_layout(1, bands > k)
            for name, measure in [
                ("net_benefit", net_benefit(risk)),
                ("net_benefit_over_all", lead_over_all(risk)),
            ]:
                found[decision_key(name, f"{risk:.12g}")] = measure._replace(
                    layout=layout
                )
        return found, np.array([bands, bands + len(bands)])

    def statistic(self, measure: MeasureKey, by_segment: bool) -> TableStatistic:
        """Return a measure as a function of totals."""
        note(
            ESTIMATE,
            "Risks of t or more are flagged, and the net benefit is (TP - FP t / "
            "(1 - t)) / n.",
            "Vickers and Elkin (2006). Decision curve analysis. Medical Decision "
            "Making 26, 565-574.",
        )
        return super().statistic(measure, by_segment)


@stored_as("grade section")
@dataclass
class GradeSection(DecisionSection):
    """Each row's action is its grade."""

    def _measures(self) -> tuple[dict[MeasureKey, Measure], Array]:
        grades, found = self.rows.table.actions, {}
        cells = np.arange(2 * len(grades)).reshape(2, -1)
        for grade, own in zip(grades, cells.T.tolist(), strict=True):
            found[decision_key("share", grade)] = share_of_cells(
                f"Share in grade {grade}", own, cells.ravel().tolist()
            )
            found[decision_key("observed", grade)] = share_of_cells(
                f"  observed rate in grade {grade}", own[1:], own
            )
        return found, cells


def thresholds_reached(risks: Array, thresholds: list[float]) -> Array:
    """Count them for each row, in the risks' own precision, as `risks >= t` does."""
    return np.array(thresholds, risks.dtype).searchsorted(risks, "right")


def grade_of(risks: Array, grades: Mapping[Any, float]) -> Array:
    """Return each row's grade: the first whose highest risk it does not pass."""
    return np.array(list(grades.values()), risks.dtype).searchsorted(risks, "left")
