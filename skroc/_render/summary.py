"""A report in plain words: its finding, its key figures, and counts out of 1,000."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from skroc._render.tables import limits_in_words, number
from skroc._results.calibration import CalibrationSection
from skroc._results.comparisons import PairTable
from skroc._results.decisions import DecisionSection
from skroc._results.measure_key import (
    BRIER,
    CALIBRATION_SLOPE,
    MEAN_COST,
    OBSERVED_OVER_EXPECTED,
    TOTAL_COST,
    MeasureKey,
    decision_key,
)
from skroc._results.results import Results
from skroc._stats.intervals import critical_value
from skroc._validation.messages import join_words

Differences: TypeAlias = Mapping[str, PairTable]
MOST_NAMED, _MOST_SCANNED = 6, 60

_ABSTAIN_RATE = decision_key("abstain_rate")
_ACCURACY = decision_key("accuracy")
_BALANCED_ACCURACY = decision_key("balanced_accuracy")
_FPR = decision_key("fpr")
_NPV = decision_key("npv")
_POSITIVE_RATE = decision_key("positive_rate")
_PRECISION = decision_key("precision")
_SPECIFICITY = decision_key("specificity")
_TPR = decision_key("tpr")


class Card(NamedTuple):
    """A key figure, with the words that follow it."""

    value: str
    words: str
    limits: str


class Lead(NamedTuple):
    """By how much one model's figure is above another's."""

    other: Any
    difference: float
    low: float
    high: float
    is_clear: bool  # by its interval, and after Holm's correction too


def _share_key(*arguments: object) -> MeasureKey:
    return decision_key("share", *arguments)


def percent(share: float) -> str:
    """Write a share with the few digits that keep it from looking like 0 or 100%."""
    if not 1e-9 < (nearest := min(abs(share), abs(1 - share))) < 0.1:
        return f"{share:z.0%}"
    return f"{share:.{np.clip(-math.floor(math.log10(nearest)) - 2, 1, 4)}%}"


class Summary:
    """What any report can say. Its subclasses know the kinds of report."""

    def __init__(self, results: Results, tests: Differences) -> None:
        self.results = results
        self.table = results.table
        self.tests = tests
        self.model = 0  # the one that the words are about

    def finding(self) -> list[str]:
        """Return two or three sentences, which claim no more than the limits allow."""
        raise NotImplementedError

    def key_figures(self) -> dict[MeasureKey, str]:
        """Return a few measures, with the words that follow each one's value."""
        raise NotImplementedError

    def by_segment(self) -> list[MeasureKey]:
        """Return the measures in which a gap between segments matters most."""
        raise NotImplementedError

    def frequencies(self) -> list[str]:
        """Return the key figures again, as counts of cases."""
        return []

    def caption(self, measure: MeasureKey) -> str:
        """Name a measure above its table."""
        return self.table.title(measure)

    def value(self, measure: MeasureKey) -> float:
        """Return an estimate on all rows."""
        return self.table.interval(measure, self.model, None)[0]

    def card(
        self, measure: MeasureKey, words: str = "", segment: int | None = None
    ) -> Card:
        """Write a figure and its limits, a share in percent."""
        value, low, high, *_ = self.table.interval(measure, self.model, segment)
        write = percent if self.table.is_share(measure) else number
        if math.isnan(value):
            return Card("", words, "")
        return Card(write(value), words, limits_in_words(low, high, write))

    def cards(self) -> list[Card]:
        """Return the key figures that have an estimate."""
        cards = [self.card(*pair) for pair in self.key_figures().items()]
        return [card for card in cards if card.value]

    def stated(self, measure: MeasureKey, segment: int | None = None) -> str:
        """Write a figure for a sentence, with its limits in brackets."""
        value, _, limits = self.card(measure, segment=segment)
        return f"{value} ({limits})" if limits else value or "an unknown share"

    def leads(self, measure: MeasureKey) -> list[Lead]:
        """Set the model against each other one that the report has tested it with."""
        if measure not in self.table:
            return []
        own, found = self.table.models[self.model], []
        columns = self.tests.get(self.table.indented_title(measure), {})
        for a, b, gap, low, high, _, pvalue in zip(*columns.values(), strict=True):
            if own in (a, b) and not math.isnan(gap):
                is_clear = pvalue < 1 - self.table.level and (low > 0 or high < 0)
                lead = (b, gap, low, high) if a == own else (a, -gap, -high, -low)
                found.append(Lead(*lead, is_clear))
        return found

    def against_others(self, measure: MeasureKey, subject: str) -> list[str]:
        """Return a clause for each rival, on one measure."""
        if not (leads := self.leads(measure)):
            return []
        is_share, clauses = self.table.is_share(measure), []

        def size(gap: float) -> str:
            return f"{100 * abs(gap):.1f}" if is_share else number(abs(gap))

        for other, gap, low, high, is_clear in leads:
            unit = " points" if is_share else ""
            if other in self.results.incomparable:
                clauses.append(f"{subject} cannot be set against that of {other!r} yet")
            elif is_clear:
                least, most = sorted([abs(low), abs(high)])
                lead = f"{size(gap)}{unit} ({size(least)} to {size(most)})"
                side = "higher" if gap > 0 else "lower"
                clauses.append(f"{subject} is {lead} {side} than that of {other!r}")
            else:
                clauses.append(
                    f"these cases do not show whether {subject} is higher or lower "
                    f"than that of {other!r}"
                )
        return clauses

    def across_segments(self) -> list[str]:
        """Return a clause on the figure that most clearly differs by segment."""
        table, clauses = self.table, []
        if len(table.segments) > _MOST_SCANNED or not table.segments:
            return []
        gaps = {}
        for measure in self.by_segment():
            values, low, high = table.values(measure, [self.model])[:3, self.model, 1:]
            if np.isnan(values).all():
                continue
            least, most = int(np.nanargmin(values)), int(np.nanargmax(values))
            # Two of many intervals can part by chance, but not by half a width more.
            margin = (high[least] - low[least] + high[most] - low[most]) / 4
            if margin > 0 and (gap := (low[most] - high[least]) / margin) > 1:
                gaps[measure] = gap, sorted([least, most])
        for measure in sorted(gaps, key=gaps.__getitem__, reverse=True)[:1]:
            first, last = (
                f"{self.card(measure, segment=k).value} {self._place(k)}"
                for k in gaps[measure][1]
            )
            caption = self.caption(measure)
            subject = (
                caption if caption[:2].isupper() else caption[0].lower() + caption[1:]
            )
            verb = "went" if table.is_over_time else "runs"
            clauses.append(f"the {subject} {verb} from {first} to {last}")
        return clauses

    def _place(self, segment: int) -> str:
        name = time_in_words(self.table.segments[segment])
        return f"in {name}" if self.table.is_over_time else f"in segment '{name}'"


def class_in_words(label: Any) -> str:
    """Name a class so that it can stand before "cases", or after "are"."""
    if isinstance(label, str):
        return repr(label)
    return "positive" if label is True or label == 1 else f"class {label}"


def time_in_words(name: Any) -> str:
    """Write a segment's name, and a date without its midnight."""
    return str(name).removesuffix(" 00:00:00")


def sentence(clauses: list[str]) -> list[str]:
    """Join some clauses, if there are any."""
    text = "; ".join(clauses)
    return [f"{text[0].upper()}{text[1:]}."] if text else []


def base_for(shares: list[float]) -> int:
    """Return the round number of cases of which the least of some shares is a few."""
    least = min((share for share in shares if share > 0), default=1)
    return 10 ** min(max(3, math.ceil(math.log10(3 / least))), 6)


class RuleSummary(Summary):
    """Decisions of any kind. Those of flags, zones and actions refine it."""

    def __init__(
        self, results: Results, tests: Differences, section: DecisionSection
    ) -> None:
        super().__init__(results, tests)
        self.section = section
        self.has_costs = (
            MEAN_COST in self.results.printed and not section.rows.table.counts_errors
        )
        positive = section.positive
        self.label = None if positive is None else section.classes[positive]
        self.kind = class_in_words(self.label)
        # Nobody must take an expected figure for an observed one.
        self.are = "are expected to be" if self.table.is_expected else "are"

    def finding(self) -> list[str]:
        """Say what the rule is, what it does and costs, and how it compares."""
        table, names = self.table, self.table.models
        opening = (
            self.results.rule_in_words
            or "These figures describe the decisions that were made."
        )
        if self.results.rule_in_words is None and len(names) > 1:
            others = join_words(map(repr, names[1:]), MOST_NAMED)
            opening = f"These figures describe {names[0]!r}, beside {others}."
        effect = self._effect()
        if self.has_costs:
            cost = "an expected cost" if table.is_expected else "a cost"
            effect += f", at {cost} of {self.stated(MEAN_COST)} per case"
        effect += self._mix()
        if table.is_expected:
            effect += (
                "; outcomes are missing, so this assumes that the risks still hold"
            )
        subjects = self._compared()
        if MEAN_COST in self.results.printed:
            cost = "cost per case" if self.has_costs else "rate of errors"
            subjects = {MEAN_COST: cost}
        hedge = "its expected" if table.is_expected else "its"
        clauses = [
            clause
            for measure, words in subjects.items()
            for clause in self.against_others(measure, f"{hedge} {words}")
        ]
        if len(names) > 1 and not self.tests:
            clauses = ["there are too many rules to compare here"]
        if any(alert.is_of_limit for alert in self.results.alerts):
            clauses.insert(0, "the aim is not always met, as the alerts say")
        return [opening, f"{effect}.", *sentence(clauses + self.across_segments())]

    def key_figures(self) -> dict[MeasureKey, str]:
        """Return the costs, and then the figures of this kind of rule."""
        kind = "expected " if self.table.is_expected else ""
        costs = {MEAN_COST: f"{kind}cost per case", TOTAL_COST: f"{kind}cost in all"}
        shares = {
            m: f"of {whole} {verb}" for m, (whole, verb) in self._shares().items()
        }
        return (costs if self.has_costs else {}) | shares

    def caption(self, measure: MeasureKey) -> str:
        """Name a measure above its table."""
        if measure in self._shares():
            return "Share of {} that {}".format(*self._shares()[measure])
        if measure == MEAN_COST:
            return self.key_figures()[measure].capitalize()
        return super().caption(measure)

    def by_segment(self) -> list[MeasureKey]:
        """Return any figure under a limit, then the usual ones, and the cost."""
        limited = [
            self.table.find_measure(name)
            for name in self.results.limits
            if name not in self.table.withheld
        ]
        usual = list(dict.fromkeys([*limited, *self._shares()]))
        return [*usual[:3], MEAN_COST] if self.has_costs else usual[:3]

    def _effect(self) -> str:
        return f"Of its decisions, {self.stated(_ACCURACY)} {self.are} right"

    def _mix(self) -> str:
        """Return a further clause, on the classes among each action's cases."""
        return ""

    def _shares(self) -> dict[MeasureKey, tuple[str, str]]:
        """Return the key shares: of which cases, and what is said of them."""
        return {_ACCURACY: ("the decisions", f"{self.are} right")}

    def _compared(self) -> dict[MeasureKey, str]:
        return {_BALANCED_ACCURACY: "balanced accuracy", _ACCURACY: "accuracy"}

    def frequencies(self) -> list[str]:
        """Count the right and the wrong decisions."""
        base = base_for([1 - self.value(_ACCURACY)])
        n_right = round(base * self.value(_ACCURACY))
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
        catches = "is expected to catch" if self.table.is_expected else "catches"
        text = f"It flags {self.stated(_POSITIVE_RATE)} of all cases"
        if math.isnan(self.value(_TPR)):
            return text
        return f"{text} and {catches} {self.stated(_TPR)} of the {self.kind} ones"

    def _shares(self) -> dict[MeasureKey, tuple[str, str]]:
        return {
            _POSITIVE_RATE: ("all cases", "are flagged"),
            _TPR: (f"the {self.kind} cases", f"{self.are} caught"),
            _PRECISION: ("the flagged cases", f"{self.are} {self.kind}"),
            _FPR: ("the other cases", f"{self.are} flagged wrongly"),
        }

    def _compared(self) -> dict[MeasureKey, str]:
        return {
            _TPR: f"share of the {self.kind} cases caught",
            _SPECIFICITY: "share of the other cases rightly passed",
        }

    def frequencies(self) -> list[str]:
        """Count the flagged and the rest."""
        share = self.value(_POSITIVE_RATE)
        return self._counted(
            {
                "are flagged": (share, self.value(_PRECISION)),
                "are not flagged": (1 - share, 1 - self.value(_NPV)),
            }
        )


class ActionSummary(RuleSummary):
    """Each case gets an action that is not a class."""

    def _verbs(self) -> dict[str, str]:
        """Return what is said of the cases with each action, by its name."""
        actions = self.section.actions[:MOST_NAMED]
        return {str(action): f"get {action!r}" for action in actions}

    def _effect(self) -> str:
        parts = [
            f"{self.stated(_share_key(a))} {verb}" for a, verb in self._verbs().items()
        ]
        return f"Of all cases, {join_words(parts)}"

    def _mix(self) -> str:
        rates = {
            a: rate for a in self._verbs() if not math.isnan(rate := self._rate(a))
        }
        if len(rates) < 2 or self.section.abstention is not None:
            return ""
        verbs = self._verbs()
        ends = (pick(rates, key=rates.__getitem__) for pick in (min, max))
        parts = [
            f"{self.stated(_share_key(self.label, a))} of those that {verbs[a]}"
            for a in dict.fromkeys(ends)
        ]
        return f"; {join_words(parts)} {self.are} {self.kind}"

    def _rate(self, action: str) -> float:
        """Return the share of positives among an action's cases, if there are any."""
        if self.label is None:
            return math.nan
        return self.value(_share_key(self.label, action))

    def _shares(self) -> dict[MeasureKey, tuple[str, str]]:
        return {_share_key(a): ("all cases", verb) for a, verb in self._verbs().items()}

    def frequencies(self) -> list[str]:
        """Count the cases with each action, and the positives among them."""
        verbs = self._verbs().items()
        return self._counted(
            {v: (self.value(_share_key(a)), self._rate(a)) for a, v in verbs}
        )


class AbstentionSummary(ActionSummary):
    """Some cases are left undecided."""

    def _verbs(self) -> dict[str, str]:
        section = self.section
        if section.abstention is None or section.positive is None:
            return {}
        return {
            str(section.classes[1 - section.positive]): "are ruled out",
            str(section.actions[section.abstention]): "are left undecided",
            str(self.label): "are ruled in",
        }

    def _effect(self) -> str:
        text = f"It leaves {self.stated(_ABSTAIN_RATE)} of all cases undecided"
        if not math.isnan(self.value(_ACCURACY)):
            text += f", and {self.stated(_ACCURACY)} of its decisions {self.are} right"
        if self.label is None or math.isnan(self.value(_TPR)):
            return text
        # What a high accuracy can hide.
        value, high, low = 1 - np.array(self.table.interval(_TPR, 0, None)[:3])
        limits = limits_in_words(low, high, percent)
        missed = f"{percent(value)} ({limits})" if limits else percent(value)
        return f"{text}; {missed} of the {self.kind} cases {self.are} wrongly ruled out"

    def _shares(self) -> dict[MeasureKey, tuple[str, str]]:
        shares = {_ABSTAIN_RATE: ("all cases", "are left undecided")}
        if self.label is None:
            return shares | {_ACCURACY: ("the decisions", f"{self.are} right")}
        return shares | {
            _NPV: ("the cases ruled out", f"{self.are} indeed not {self.kind}"),
            _PRECISION: ("the cases ruled in", f"{self.are} indeed {self.kind}"),
            _TPR: (f"the {self.kind} cases", f"{self.are} ruled in or left undecided"),
        }

    def _compared(self) -> dict[MeasureKey, str]:
        return {_ABSTAIN_RATE: "share undecided", _ACCURACY: "accuracy"}

    def frequencies(self) -> list[str]:
        """Count each zone, or else the undecided and the wrong."""
        if self.label is not None:
            return super().frequencies()
        undecided = self.value(_ABSTAIN_RATE)
        n_decided, n_left = round(1000 * (1 - undecided)), round(1000 * undecided)
        text = f"Of 1,000 cases, {n_left:,} are left undecided"
        if not n_decided or math.isnan(accuracy := self.value(_ACCURACY)):
            return [f"{text}."]
        n_wrong = round(n_decided * (1 - accuracy))
        return [
            f"{text}; {n_decided:,} are decided, of which {n_wrong:,} {self.are} wrong."
        ]


def summary_of_rules(
    results: Results, tests: Differences, section: DecisionSection
) -> Summary:
    """Return the summary that suits the decisions."""
    kind = RuleSummary if section.actions == section.classes else ActionSummary
    if section.abstention is not None:
        kind = AbstentionSummary
    return (FlagSummary if section.is_flagging else kind)(results, tests, section)


class RankingSummary(Summary):
    """Scores, of which the words take the one with the highest first metric."""

    def __init__(self, results: Results, tests: Differences) -> None:
        super().__init__(results, tests)
        table = results.table
        self.metric = self.results.printed[0]
        values = table.values(self.metric, places=[0])[0, :, 0]
        values = np.nan_to_num(values, nan=-np.inf)
        (self._best,) = np.nonzero(values >= values.max() - 1e-12)
        self.model = int(self._best[0])
        self.has_rivals, self.kind = len(table.models) > 1, results.positive_name

    def finding(self) -> list[str]:
        """Say how well it ranks, and whether that is clearly best."""
        title = self.table.indented_title(self.metric)
        clauses = self.against_others(self.metric, f"its {title}")
        if self.has_rivals and not clauses:
            clauses = ["the highest of so many is flattered by chance"]
        return [
            self._ranking(),
            self._against_guessing(),
            *sentence(clauses + self.across_segments()),
        ]

    def _ranking(self) -> str:
        table, title = self.table, self.table.indented_title(self.metric)
        opening, stated = "The score", self.stated(self.metric)
        if self.has_rivals:
            verb = "has" if len(self._best) == 1 else "shares"
            opening = (
                f"Of {len(table.models):,} models, {table.models[self.model]!r} "
                f"{verb} the highest {title} on these cases: it"
            )
        if self.metric.family != "auc":
            return f"{opening} reaches {stated} in {title}."
        return (
            f"{opening} ranks a {self.kind} case above another kind in {stated} of "
            "such pairs."
        )

    def _against_guessing(self) -> str:
        value, low, high, *_ = self.table.interval(self.metric, self.model, None)
        if not np.isfinite(chance := self.table.chance(self.metric)):
            return "Higher is better."
        level = percent(chance) if self.metric.family == "auc" else number(chance)
        if high < chance:
            return (
                f"That is below the {level} of guessing, so the score may be reversed."
            )
        # The best of several can pass guessing by luck, so Bonferroni widens it.
        alpha = (1 - self.table.level) / len(self.table.models)
        widening = critical_value(1 - alpha) / critical_value(self.table.level)
        if value - widening * (value - low) > chance:
            return f"That is clearly more than the {level} of guessing."
        return (
            f"These cases do not show that this is more than the {level} of guessing."
        )

    def key_figures(self) -> dict[MeasureKey, str]:
        """Return the metrics."""
        section = self.table.section(self.metric)
        words = {"auc": "of the pairs of a positive and a negative are in order (AUC)"}
        return {
            name: words.get(name.family, title)
            for name, title in section.titles.items()
        }

    def by_segment(self) -> list[MeasureKey]:
        """Return the first metric."""
        return [self.metric]


class RiskSummary(RankingSummary):
    """Probabilities, which can also be right or wrong, and worth acting on or not."""

    def __init__(self, results: Results, tests: Differences) -> None:
        super().__init__(results, tests)
        # Recalibrated risks rank alike, and then the more accurate ones lead.
        errors = self.table.values(BRIER, places=[0])[0, self._best, 0]
        self.model = int(self._best[errors.argmin()])

    def finding(self) -> list[str]:
        """Say how well they rank, whether they are right, and where they are of use."""
        clauses = self._utility()
        if len(self._best) < len(self.table.models):
            title = self.table.indented_title(self.metric)
            clauses += self.against_others(self.metric, f"its {title}")
        clauses += self.against_others(BRIER, "the error of its risks (Brier score)")
        return [
            self._ranking(),
            *sentence([self._calibration()]),
            *sentence(clauses + self.across_segments()),
        ]

    def _calibration(self) -> str:
        table = self.table
        name = table.models[self.model]
        alerts = self.results.alerts
        faults = [a.fault for a in alerts if a.model == name and a.fault is not None]
        if faults:
            more = ", and the alerts name more faults" if faults[2:] else ""
            return f"its risks are {join_words(faults[:2])}{more}"
        if any(alert.fault is None for alert in alerts):
            return "the alerts name only the first of many faults in the risks"
        text = "no clear fault shows in its risks"
        ratio, low, high, *_ = table.interval(OBSERVED_OVER_EXPECTED, self.model, None)
        if not np.isfinite(low + high):
            return text
        return (
            f"{text}: for each 100 {self.kind} cases foretold, {100 * ratio:,.0f} "
            f"occurred ({100 * low:,.0f} to {100 * high:,.0f})"
        )

    def _thresholds(self) -> list[str]:
        measures = self.table.measures
        return [key.arguments[0] for key in measures if key.family == "net_benefit"]

    def _utility(self) -> list[str]:
        """Say at which thresholds it beats both of the plain policies, or loses."""
        verdicts: dict[str, list[str]] = {}
        for risk in self._thresholds():
            names = (
                decision_key("net_benefit", risk),
                decision_key("net_benefit_over_all", risk),
            )
            figures = [self.table.interval(name, self.model, None) for name in names]
            _, low, high, *_ = np.transpose(figures)
            verdict = "not clearly the best policy"
            if low.min() > 0:
                verdict = "better than acting on every case, and than acting on none"
            elif high.min() < 0:
                verdict = (
                    f"worse than acting on {'none' if high[0] < 0 else 'every case'}"
                )
            verdicts.setdefault(verdict, []).append(f"{100 * float(risk):g}%")
        return [
            f"at a threshold of {join_words(own, MOST_NAMED)}, "
            f"acting on it is {verdict}"
            for verdict, own in sorted(verdicts.items())
        ]

    def key_figures(self) -> dict[MeasureKey, str]:
        """Return the metrics, and the two plainest figures of calibration."""
        return super().key_figures() | {
            OBSERVED_OVER_EXPECTED: f"{self.kind} cases for each one foretold",
            CALIBRATION_SLOPE: "is the slope of outcomes on risks; 1 is ideal",
        }

    def caption(self, measure: MeasureKey) -> str:
        """Name a measure above its table."""
        if measure == OBSERVED_OVER_EXPECTED:
            return f"Number of {self.kind} cases for each one foretold"
        return super().caption(measure)

    def by_segment(self) -> list[MeasureKey]:
        """Return the first metric, and the level of the risks."""
        return [self.metric, OBSERVED_OVER_EXPECTED]

    def frequencies(self) -> list[str]:
        """Count the positives that were foretold, and what acting on them gains."""
        section = self.table.section(BRIER)
        assert isinstance(section, CalibrationSection)
        observed, expected, *_ = np.ravel(section.rate(self.model, False, None, 0.95))
        base = base_for([observed, expected])
        lines = [
            f"Of {base:,} cases, the risks foretell {base * expected:,.0f} {self.kind} "
            f"ones, and there are {base * observed:,.0f}."
        ]
        for risk in self._thresholds()[:3]:
            own = base * self.value(decision_key("net_benefit", risk))
            of_all = own - base * self.value(decision_key("net_benefit_over_all", risk))
            worth, rival = (
                f"as good as finding {gain:,.0f}"
                if gain > 0
                else "no better than nothing"
                for gain in (own, of_all)
            )
            lines.append(
                f"With false alarms counted against it, acting from a risk of "
                f"{100 * float(risk):g}% is {worth}; acting on every case is {rival}."
            )
        return lines
