"""What a report of decisions comes to, in plain words."""

import math

import numpy as np

from .._inputs._messages import in_a_row
from ._contents import Contents
from ._decisions import DecisionFigures
from ._layout import limits_in_words
from ._summary import (
    MOST_NAMED,
    Differences,
    Summary,
    base_for,
    class_in_words,
    percent,
    sentence,
)


class RuleSummary(Summary):
    """Decisions of any kind. Those of flags, zones and actions refine it."""

    def __init__(
        self, contents: Contents, tests: Differences, section: DecisionFigures
    ) -> None:
        super().__init__(contents, tests)
        self.section, table = section, section.rows.table
        self.has_costs = "cost" in contents.shown and not table.counts_errors
        positive = section.positive
        self.label = None if positive is None else section.classes[positive]
        self.kind = class_in_words(self.label)
        # Nobody must take an expected figure for an observed one.
        self.are = "are expected to be" if contents.is_expected else "are"

    def finding(self) -> list[str]:
        """Say what the rule is, what it does and costs, and how it compares."""
        contents, names = self.contents, self.contents.models
        opening = (
            contents.rule or "These figures describe the decisions that were made."
        )
        if contents.rule is None and len(names) > 1:
            others = in_a_row(map(repr, names[1:]), MOST_NAMED)
            opening = f"These figures describe {names[0]!r}, beside {others}."
        effect = self._effect()
        if self.has_costs:
            cost = "an expected cost" if contents.is_expected else "a cost"
            effect += f", at {cost} of {self.stated('cost')} per case"
        effect += self._mix()
        if contents.is_expected:
            effect += (
                "; outcomes are missing, so this assumes that the risks still hold"
            )
        subjects = self._compared()
        if "cost" in contents.shown:
            cost = "cost per case" if self.has_costs else "rate of errors"
            subjects = {"cost": cost}
        hedge = "its expected" if contents.is_expected else "its"
        clauses = [
            clause
            for measure, words in subjects.items()
            for clause in self.against_others(measure, f"{hedge} {words}")
        ]
        if len(names) > 1 and not self.tests:
            clauses = ["there are too many rules to compare here"]
        if any(alert.startswith("The limit") for alert in contents.alerts):
            clauses.insert(0, "the aim is not always met, as the alerts say")
        return [opening, f"{effect}.", *sentence(clauses + self.across_segments())]

    def key_figures(self) -> dict[str, str]:
        """Return the costs, and then the figures of this kind of rule."""
        kind = "expected " if self.contents.is_expected else ""
        costs = {"cost": f"{kind}cost per case", "total_cost": f"{kind}cost in all"}
        shares = {
            m: f"of {whole} {verb}" for m, (whole, verb) in self._shares().items()
        }
        return (costs if self.has_costs else {}) | shares

    def caption(self, measure: str) -> str:
        """Name a measure above its table."""
        if measure in self._shares():
            return "Share of {} that {}".format(*self._shares()[measure])
        if measure == "cost":
            return self.key_figures()[measure].capitalize()
        return super().caption(measure)

    def by_segment(self) -> list[str]:
        """Return any figure under a limit, then the usual ones, and the cost."""
        limited = [m for m in self.contents.limits if m in self.contents.owners]
        usual = list(dict.fromkeys([*limited, *self._shares()]))
        return [*usual[:3], "cost"] if self.has_costs else usual[:3]

    def _effect(self) -> str:
        return f"Of its decisions, {self.stated('accuracy')} {self.are} right"

    def _mix(self) -> str:
        """Return a further clause, on the classes among each action's cases."""
        return ""

    def _shares(self) -> dict[str, tuple[str, str]]:
        """Return the key shares: of which cases, and what is said of them."""
        return {"accuracy": ("the decisions", f"{self.are} right")}

    def _compared(self) -> dict[str, str]:
        return {"balanced_accuracy": "balanced accuracy", "accuracy": "accuracy"}

    def frequencies(self) -> list[str]:
        """Count the right and the wrong decisions."""
        base = base_for([1 - self.value("accuracy")])
        n_right = round(base * self.value("accuracy"))
        return [f"Of {base:,} cases, {n_right:,} {self.are} given their true class."]

    def _counted(self, parts: dict[str, tuple[float, float]]) -> list[str]:
        """Count the cases and the positives that each of some verbs applies to."""
        parts = {verb: own for verb, own in parts.items() if own[0] > 0}
        base = base_for([part for s, rate in parts.values() for part in (s, s * rate)])
        # Rounding the running total keeps the parts adding up.
        totals = np.cumsum([0, *(share for share, _ in parts.values())])
        totals /= totals[-1] if abs(totals[-1] - 1) < 0.01 else 1
        counts, lines = np.diff(np.round(base * totals)), []
        for count, (verb, (_, rate)) in zip(counts, parts.items(), strict=True):
            line = f"{count:,.0f} {verb}"
            if not math.isnan(rate):
                line += f", of which {count * rate:,.0f} {self.are} {self.kind}"
            lines.append(line)
        return [f"Of {base:,} cases, {'; '.join(lines)}."]


class FlagSummary(RuleSummary):
    """Each case is flagged or not."""

    def _effect(self) -> str:
        catches = "is expected to catch" if self.contents.is_expected else "catches"
        text = f"It flags {self.stated('positive_rate')} of all cases"
        if math.isnan(self.value("tpr")):
            return text
        return f"{text} and {catches} {self.stated('tpr')} of the {self.kind} ones"

    def _shares(self) -> dict[str, tuple[str, str]]:
        return {
            "positive_rate": ("all cases", "are flagged"),
            "tpr": (f"the {self.kind} cases", f"{self.are} caught"),
            "precision": ("the flagged cases", f"{self.are} {self.kind}"),
            "fpr": ("the other cases", f"{self.are} flagged wrongly"),
        }

    def _compared(self) -> dict[str, str]:
        return {
            "tpr": f"share of the {self.kind} cases caught",
            "specificity": "share of the other cases rightly passed",
        }

    def frequencies(self) -> list[str]:
        """Count the flagged and the rest."""
        share = self.value("positive_rate")
        return self._counted(
            {
                "are flagged": (share, self.value("precision")),
                "are not flagged": (1 - share, 1 - self.value("npv")),
            }
        )


class ActionSummary(RuleSummary):
    """Each case gets an action that is not a class."""

    def _verbs(self) -> dict[str, str]:
        """Return what is said of the cases with each action, by its name."""
        actions = self.section.rows.table.actions[:MOST_NAMED]
        return {str(action): f"get {action!r}" for action in actions}

    def _effect(self) -> str:
        parts = [
            f"{self.stated(f'share[{a}]')} {verb}" for a, verb in self._verbs().items()
        ]
        return f"Of all cases, {in_a_row(parts)}"

    def _mix(self) -> str:
        rates = {
            a: rate for a in self._verbs() if not math.isnan(rate := self._rate(a))
        }
        if len(rates) < 2 or self.section.abstention is not None:
            return ""
        verbs = self._verbs()
        ends = (pick(rates, key=rates.__getitem__) for pick in (min, max))
        parts = [
            f"{self.stated(f'share[{self.label}|{a}]')} of those that {verbs[a]}"
            for a in dict.fromkeys(ends)
        ]
        return f"; {in_a_row(parts)} {self.are} {self.kind}"

    def _rate(self, action: str) -> float:
        """Return the share of positives among an action's cases, if there are any."""
        if self.label is None:
            return math.nan
        return self.value(f"share[{self.label}|{action}]")

    def _shares(self) -> dict[str, tuple[str, str]]:
        return {f"share[{a}]": ("all cases", verb) for a, verb in self._verbs().items()}

    def frequencies(self) -> list[str]:
        """Count the cases with each action, and the positives among them."""
        verbs = self._verbs().items()
        return self._counted(
            {v: (self.value(f"share[{a}]"), self._rate(a)) for a, v in verbs}
        )


class AbstentionSummary(ActionSummary):
    """Some cases are left undecided."""

    def _verbs(self) -> dict[str, str]:
        section = self.section
        if section.abstention is None or section.positive is None:
            return {}
        return {
            str(section.classes[1 - section.positive]): "are ruled out",
            str(section.rows.table.actions[section.abstention]): "are left undecided",
            str(self.label): "are ruled in",
        }

    def _effect(self) -> str:
        text = f"It leaves {self.stated('abstain_rate')} of all cases undecided"
        if not math.isnan(self.value("accuracy")):
            text += f", and {self.stated('accuracy')} of its decisions {self.are} right"
        if self.label is None or math.isnan(self.value("tpr")):
            return text
        # What a high accuracy can hide.
        value, high, low = 1 - np.array(self.contents.figure("tpr", 0, None)[:3])
        limits = limits_in_words(low, high, percent)
        missed = f"{percent(value)} ({limits})" if limits else percent(value)
        return f"{text}; {missed} of the {self.kind} cases {self.are} wrongly ruled out"

    def _shares(self) -> dict[str, tuple[str, str]]:
        shares = {"abstain_rate": ("all cases", "are left undecided")}
        if self.label is None:
            return shares | {"accuracy": ("the decisions", f"{self.are} right")}
        return shares | {
            "npv": ("the cases ruled out", f"{self.are} indeed not {self.kind}"),
            "precision": ("the cases ruled in", f"{self.are} indeed {self.kind}"),
            "tpr": (f"the {self.kind} cases", f"{self.are} ruled in or left undecided"),
        }

    def _compared(self) -> dict[str, str]:
        return {"abstain_rate": "share undecided", "accuracy": "accuracy"}

    def frequencies(self) -> list[str]:
        """Count each zone, or else the undecided and the wrong."""
        if self.label is not None:
            return super().frequencies()
        undecided = self.value("abstain_rate")
        n_decided, n_left = round(1000 * (1 - undecided)), round(1000 * undecided)
        text = f"Of 1,000 cases, {n_left:,} are left undecided"
        if not n_decided or math.isnan(accuracy := self.value("accuracy")):
            return [f"{text}."]
        n_wrong = round(n_decided * (1 - accuracy))
        return [
            f"{text}; {n_decided:,} are decided, of which {n_wrong:,} {self.are} wrong."
        ]


def summary_of_rules(
    contents: Contents, tests: Differences, section: DecisionFigures
) -> Summary:
    """Return the summary that suits the decisions."""
    kind = (
        RuleSummary if section.rows.table.actions == section.classes else ActionSummary
    )
    if section.abstention is not None:
        kind = AbstentionSummary
    return (FlagSummary if section.is_flagging else kind)(contents, tests, section)
