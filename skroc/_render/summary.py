"""Which figures lead a report's page. The words are in `templates/finding.html`."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from skroc._render.tables import Bracketed, Differences, format_limits, number
from skroc._results.calibration import CalibrationSection
from skroc._results.comparisons import (
    Difference,
    compared_measures,
    defined_differences,
)
from skroc._results.measure_key import (
    BRIER,
    CALIBRATION_SLOPE,
    MEAN_COST,
    OBSERVED_OVER_EXPECTED,
    TOTAL_COST,
    MeasureKey,
    decision_key,
)
from skroc._results.rankings import RankingSection
from skroc._results.results import Results
from skroc._results.table import EstimateTable, title_in_sentence
from skroc._validation.types import Label

Subject: TypeAlias = Literal[
    "flags", "zones", "abstentions", "actions", "classes", "rankings", "risks"
]
Side: TypeAlias = Literal["higher", "lower", "unclear"]

# For each kind of rule: the rates in the finding, and then those of further cards.
_RATES: dict[Subject, tuple[list[str], list[str]]] = {
    "flags": (["positive_rate", "tpr"], ["precision", "fpr"]),
    "zones": (["abstain_rate", "tpr", "fpr"], ["npv", "precision"]),
    "abstentions": (["abstain_rate", "accuracy"], []),
    "actions": ([], []),
    "classes": (["accuracy", "balanced_accuracy"], []),
}
_MAX_ACTIONS_IN_FINDING = 8
_MAX_SEGMENT_MEASURES = 3


class KeyFigure(NamedTuple):
    """An estimate of the page's model, with what its sentence needs."""

    measure: MeasureKey
    action: Label  # if it is the share of one
    title: str
    estimate: Bracketed
    is_share: bool
    is_expected: bool


class Rival(NamedTuple):
    """Another model, and its estimate."""

    name: Label
    only_action: Label  # if it is an unnamed baseline of one label
    value: str


class Verdict(NamedTuple):
    """The rivals against which the page's model comes out alike, in one measure."""

    figure: KeyFigure
    value: str
    side: Side
    rivals: list[Rival]


@dataclass
class Summary:
    """The model that a page is about, and its leading figures."""

    results: Results
    tests: Differences

    @property
    def table(self) -> EstimateTable:
        """The report's estimates."""
        return self.results.table

    @cached_property
    def subject(self) -> Subject:
        """What the report's models give each row."""
        decisions = self.table.decisions
        if decisions is None:
            return "risks" if BRIER in self.results.printed else "rankings"
        if decisions.is_flagging:
            return "flags"
        if decisions.abstention is not None:
            return "abstentions" if decisions.positive is None else "zones"
        return "classes" if decisions.actions == decisions.classes else "actions"

    @cached_property
    def ranked(self) -> list[int]:
        """The scores that are set against each other: all but the reversed ones."""
        if self.table.decisions is not None:
            return []
        every = np.arange(len(self.table.models))
        return np.setdiff1d(every, self.results.reversed_models).tolist()

    @cached_property
    def leaders(self) -> list[int]:
        """Those of them that are highest in the first metric."""
        if not self.ranked:
            return []
        estimates = self.table.values(self.results.printed[0], slots=[0])[0, :, 0]
        values = np.nan_to_num(estimates[self.ranked], nan=-np.inf)
        return np.compress(values >= values.max() - 1e-12, self.ranked).tolist()

    @cached_property
    def model(self) -> int:
        """The first rule, or the leading score."""
        if self.subject == "risks" and self.leaders:
            # Recalibrated risks rank alike, and then the more accurate ones lead.
            return min(
                self.leaders, key=lambda k: self.table.interval(BRIER, k).estimate
            )
        return self.leaders[0] if self.leaders else 0

    @property
    def positive_name(self) -> str:
        """The positive class, so that it can stand before "rows", or after "are"."""
        decisions = self.table.decisions
        if decisions is None or decisions.positive is None:
            return self.results.positive_name
        label = decisions.classes[decisions.positive]
        if isinstance(label, str):
            return repr(label)
        is_implied = label == 1 and decisions.classes[0] in (0, -1)
        return "positive" if is_implied else f"class {label}"

    @property
    def has_costs(self) -> bool:
        """Whether there are costs, which do more than count the errors."""
        decisions = self.table.decisions
        if decisions is None or MEAN_COST not in self.results.printed:
            return False
        return not decisions.rows.table.is_zero_one

    @property
    def is_reweighted(self) -> bool:
        """Whether the classes were reweighted to a prevalence."""
        if self.table.decisions is not None:
            return self.table.decisions.prevalence is not None
        if self.subject == "risks":
            section = self.table.section(BRIER)
            return isinstance(section, CalibrationSection) and section.is_reweighted
        section = self.table.section(self.lead[0])
        assert isinstance(section, RankingSection)
        return bool(section.procedures[self.lead[0].family].metric.fixed_prevalence)

    @cached_property
    def _actions(self) -> dict[MeasureKey, Label]:
        """The commonest actions that are not classes, by the key of their share."""
        if self.table.decisions is None or self.subject != "actions":
            return {}
        actions = self.table.decisions.actions
        counts = self.table.decisions.confusion(self.model, None).sum(axis=0)
        commonest = np.argsort(-counts, kind="stable")[:_MAX_ACTIONS_IN_FINDING]
        return {
            decision_key("share", actions[k]): actions[k] for k in sorted(commonest)
        }

    @property
    def n_other_actions(self) -> int:
        """How many actions the finding leaves out."""
        if self.table.decisions is None or not self._actions:
            return 0
        return len(self.table.decisions.actions) - len(self._actions)

    @cached_property
    def lead(self) -> list[MeasureKey]:
        """The measures in the finding."""
        if self.table.decisions is None:
            of_risks = [OBSERVED_OVER_EXPECTED, CALIBRATION_SLOPE]
            return self.results.printed[:1] + of_risks * (self.subject == "risks")
        rates, _ = _RATES[self.subject]
        measures = [key for key in map(decision_key, rates) if key in self.table]
        return [*measures, *self._actions, *[MEAN_COST] * self.has_costs]

    @property
    def cards(self) -> list[MeasureKey]:
        """The key measures. Actions have a table instead."""
        if self.table.decisions is None:
            metrics = [key for key in self.results.printed if key.source == "ranking"]
            return metrics + self.lead[1:]
        rates, further = _RATES[self.subject]
        costs = [MEAN_COST, TOTAL_COST] * self.has_costs
        measures = map(decision_key, rates + further)
        return [key for key in measures if key in self.table] + costs

    @property
    def segment_measures(self) -> list[MeasureKey]:
        """Any measure under a limit, then the leading ones, and the cost."""
        limited = [self.table.find_measure(name) for name in self.results.limits]
        usual = dict.fromkeys([*limited, *self.lead, *self.cards])
        chosen = [key for key in usual if key not in (MEAN_COST, TOTAL_COST)]
        return chosen[:_MAX_SEGMENT_MEASURES] + [MEAN_COST] * self.has_costs

    def figures(
        self, measures: list[MeasureKey], segment: int | None = None
    ) -> list[KeyFigure]:
        """Return those of some estimates that are defined."""
        defined = [key for key in measures if self.is_defined(key, segment)]
        return [self._figure(key, segment) for key in defined]

    def _figure(self, measure: MeasureKey, segment: int | None = None) -> KeyFigure:
        is_of_decisions = measure.source == "decisions"
        return KeyFigure(
            measure=measure,
            action=self._actions.get(measure),
            title=title_in_sentence(self.table.title(measure)),
            estimate=self.formatted(measure, segment),
            is_share=self._is_share_of_rows(measure),
            is_expected=is_of_decisions
            and self.table.section(measure) is not self.table.decisions,
        )

    def _is_share_of_rows(self, measure: MeasureKey) -> bool:
        return measure.source != "ranking" and self.table.is_share(measure)

    def is_defined(self, measure: MeasureKey, segment: int | None = None) -> bool:
        """Tell whether a measure has an estimate."""
        return not math.isnan(
            self.table.interval(measure, self.model, segment).estimate
        )

    def formatted(self, measure: MeasureKey, segment: int | None = None) -> Bracketed:
        """Write an estimate with its limits in brackets, and a share in percent."""
        estimate, low, high, _ = self.table.interval(measure, self.model, segment)
        if not self._is_share_of_rows(measure):
            return Bracketed(number(estimate), format_limits(low, high))
        # A narrow interval needs more decimals, or its limits would read alike.
        width = high - low if high > low else 1.0
        decimals = int(np.clip(-math.floor(math.log10(50 * width)), 0, 4))

        def write(share: float) -> str:
            return percent(share, decimals)

        return Bracketed(write(estimate), format_limits(low, high, write))

    @cached_property
    def verdicts(self) -> list[Verdict]:
        """How the model compares with each one that it was tested against."""
        measures = [key for key in compared_measures(self.results) if key != TOTAL_COST]
        verdicts = []
        for measure in measures[:2]:
            by_side: dict[Side, list[Rival]] = {
                "higher": [],
                "lower": [],
                "unclear": [],
            }
            for difference in self._differences(measure):
                rival = self._rival(measure, difference.b)
                by_side[self._side(difference)].append(rival)
            value = self._point(measure, self.model)
            verdicts += [
                Verdict(self._figure(measure), value, side, rivals)
                for side, rivals in by_side.items()
                if rivals
            ]
        return verdicts

    @property
    def n_uncompared(self) -> int:
        """How many other models the finding says nothing of."""
        named = {rival.name for verdict in self.verdicts for rival in verdict.rivals}
        return len(self.table.models) - 1 - len(named)

    def _differences(self, measure: MeasureKey) -> list[Difference]:
        pairs = self.tests.get(self.table.indented_title(measure))
        name = self.table.models[self.model]
        differences = [
            pair if pair.a == name else pair.reversed()
            for pair in (defined_differences(pairs) if pairs else [])
            if name in (pair.a, pair.b)
        ]
        return [one for one in differences if one.b not in self.results.incomparable]

    def _side(self, difference: Difference) -> Side:
        """Take a side only if the interval does, and the test after Holm's too."""
        if not difference.adjusted_pvalue < 1 - self.table.level:
            return "unclear"
        if difference.low > 0:
            return "higher"
        return "lower" if difference.high < 0 else "unclear"

    def _rival(self, measure: MeasureKey, name: Label) -> Rival:
        model = self.table.models.index(name)
        decisions = self.table.decisions
        only_action = None
        if decisions is not None and name == "baseline":
            constant = decisions.constants[model]
            only_action = None if constant is None else decisions.actions[constant]
        return Rival(name, only_action, self._point(measure, model))

    def _point(self, measure: MeasureKey, model: int) -> str:
        estimate = self.table.interval(measure, model).estimate
        return (
            percent(estimate, 1)
            if self._is_share_of_rows(measure)
            else number(estimate)
        )


def percent(share: float, decimals: int = 0) -> str:
    """Write a share, with more decimals if it would look like 0 or 100%."""
    distance = min(abs(share), abs(1 - share))
    if distance <= 1e-9:
        return f"{share:z.0%}"
    if distance < 0.1:
        decimals = max(decimals, 1, min(-math.floor(math.log10(distance)) - 2, 7))
    return f"{share:.{decimals}%}"
