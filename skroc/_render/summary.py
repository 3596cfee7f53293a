"""A report in plain words: its finding, its key figures, and counts out of 1,000."""

import math

import numpy as np

from skroc._render.tables import Bracketed, Differences, format_limits, number
from skroc._results.calibration import CalibrationSection
from skroc._results.comparisons import Difference, defined_differences
from skroc._results.decisions import DecisionSection, NetBenefitSection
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
from skroc._stats.result_types import Interval
from skroc._validation.arrays import Array
from skroc._validation.messages import join_words
from skroc._validation.types import Label

_MAX_NAMED = 6
_MAX_SEGMENTS_SCANNED = 60

_ABSTAIN_RATE = decision_key("abstain_rate")
_ACCURACY = decision_key("accuracy")
_BALANCED_ACCURACY = decision_key("balanced_accuracy")
_FPR = decision_key("fpr")
_NPV = decision_key("npv")
_POSITIVE_RATE = decision_key("positive_rate")
_PRECISION = decision_key("precision")
_SPECIFICITY = decision_key("specificity")
_TPR = decision_key("tpr")


def summarize(results: Results, tests: Differences) -> "Summary":
    """Return the summary that suits a report."""
    decisions = results.table.decisions
    if decisions is None:
        if BRIER in results.printed:
            return RiskSummary(results, tests)
        return RankingSummary(results, tests)
    if decisions.is_flagging:
        return FlagSummary(results, tests, decisions)
    if decisions.abstention is not None:
        return AbstentionSummary(results, tests, decisions)
    if decisions.actions != decisions.classes:
        return ActionSummary(results, tests, decisions)
    return RuleSummary(results, tests, decisions)


def _share_key(*arguments: object) -> MeasureKey:
    return decision_key("share", *arguments)


def percent(share: float) -> str:
    """Write a share with the few digits that keep it from looking like 0 or 100%."""
    distance = min(abs(share), abs(1 - share))
    if not 1e-9 < distance < 0.1:
        return f"{share:z.0%}"
    decimals = np.clip(-math.floor(math.log10(distance)) - 2, 1, 4)
    return f"{share:.{decimals}%}"


class Summary:
    """What any report can say. There is a subclass for each type of report."""

    def __init__(self, results: Results, tests: Differences) -> None:
        self.results = results
        self.table = results.table
        self.tests = tests
        self.model = 0  # the one that the words are about

    def finding(self) -> list[str]:
        """Return two or three sentences, which claim no more than the limits allow."""
        raise NotImplementedError

    def key_measures(self) -> dict[MeasureKey, str]:
        """Return a few measures, with the words that follow each one's value."""
        raise NotImplementedError

    def segment_measures(self) -> list[MeasureKey]:
        """Return the measures in which a gap between segments matters most."""
        raise NotImplementedError

    def frequencies(self) -> list[str]:
        """Return the key measures again, as counts of cases."""
        return []

    def caption(self, measure: MeasureKey) -> str:
        """Name a measure above its table."""
        return self.table.title(measure)

    def value(self, measure: MeasureKey) -> float:
        """Return an estimate on all rows."""
        return self.table.interval(measure, self.model).estimate

    def is_defined(self, measure: MeasureKey, segment: int | None = None) -> bool:
        """Tell whether a measure has an estimate."""
        interval = self.table.interval(measure, self.model, segment)
        return not math.isnan(interval.estimate)

    def formatted(self, measure: MeasureKey, segment: int | None = None) -> Bracketed:
        """Write an estimate with its limits in brackets, and a share in percent."""
        estimate, low, high, _ = self.table.interval(measure, self.model, segment)
        if math.isnan(estimate):
            return Bracketed("an unknown share")
        format_value = percent if self.table.is_share(measure) else number
        return Bracketed(format_value(estimate), format_limits(low, high, format_value))

    def cards(self) -> list[tuple[Bracketed, str]]:
        """Return the key estimates that are defined, each with the words after it."""
        return [
            (self.formatted(measure), words)
            for measure, words in self.key_measures().items()
            if self.is_defined(measure)
        ]

    def differences(self, measure: MeasureKey) -> list[Difference]:
        """Return the model's difference from each other one that it was tested with."""
        if measure not in self.table:
            return []
        pairs = self.tests.get(self.table.indented_title(measure))
        if pairs is None:
            return []
        name = self.table.models[self.model]
        return [
            pair if pair.a == name else pair.reversed()
            for pair in defined_differences(pairs)
            if name in (pair.a, pair.b)
        ]

    def _is_significant(self, difference: Difference) -> bool:
        """Tell whether a difference is clear by its interval, and after Holm's too."""
        excludes_zero = difference.low > 0 or difference.high < 0
        return excludes_zero and difference.adjusted_pvalue < 1 - self.table.level

    def against_others(self, measure: MeasureKey, subject: str) -> list[str]:
        """Return a clause for each rival, on one measure."""
        clauses = []
        for difference in self.differences(measure):
            other = difference.b
            if other in self.results.incomparable:
                clauses.append(f"{subject} cannot be set against that of {other!r} yet")
            elif self._is_significant(difference):
                size = _size_in_words(difference, self.table.is_share(measure))
                side = "higher" if difference.value > 0 else "lower"
                clauses.append(f"{subject} is {size} {side} than that of {other!r}")
            else:
                clauses.append(
                    f"these cases do not show whether {subject} is higher or lower "
                    f"than that of {other!r}"
                )
        return clauses

    def across_segments(self) -> list[str]:
        """Return a clause on the measure that most clearly differs by segment."""
        if not 0 < len(self.table.segments) <= _MAX_SEGMENTS_SCANNED:
            return []
        gaps = {}
        for measure in self.segment_measures():
            gap = self._clear_gap(measure)
            if gap is not None:
                gaps[measure] = gap
        if not gaps:
            return []

        measure = max(gaps, key=gaps.__getitem__)
        _, extremes = gaps[measure]
        first, last = (
            f"{self.formatted(measure, segment).value} {self._in_segment(segment)}"
            for segment in extremes
        )
        subject = _uncapitalized(self.caption(measure))
        verb = "went" if self.table.is_over_time else "runs"
        return [f"the {subject} {verb} from {first} to {last}"]

    def _clear_gap(self, measure: MeasureKey) -> tuple[float, list[int]] | None:
        """Return the gap between the extreme segments' intervals, and those two."""
        by_segment = self.table.values(measure, [self.model])[:, self.model, 1:]
        estimates, low, high, *_ = by_segment
        if np.isnan(estimates).all():
            return None
        lowest = int(np.nanargmin(estimates))
        highest = int(np.nanargmax(estimates))

        # Two of many intervals can part by chance, but not by half a width more.
        half_width = (high[lowest] - low[lowest] + high[highest] - low[highest]) / 4
        if not half_width > 0:
            return None
        gap = (low[highest] - high[lowest]) / half_width
        return (gap, sorted([lowest, highest])) if gap > 1 else None

    def _in_segment(self, segment: int) -> str:
        name = segment_in_words(self.table.segments[segment])
        return f"in {name}" if self.table.is_over_time else f"in segment '{name}'"


def _size_in_words(difference: Difference, is_share: bool) -> str:
    """Write a difference without its sign, and that of two shares in points."""

    def unsigned(value: float) -> str:
        return f"{100 * abs(value):.1f}" if is_share else number(abs(value))

    unit = " points" if is_share else ""
    near, far = sorted([difference.low, difference.high], key=abs)
    return f"{unsigned(difference.value)}{unit} ({unsigned(near)} to {unsigned(far)})"


def _uncapitalized(text: str) -> str:
    is_acronym = text[:2].isupper()
    return text if is_acronym else text[0].lower() + text[1:]


def class_in_words(label: Label) -> str:
    """Name a class so that it can stand before "cases", or after "are"."""
    if isinstance(label, str):
        return repr(label)
    return "positive" if label is True or label == 1 else f"class {label}"


def segment_in_words(name: Label) -> str:
    """Write a segment's name, and a date without its midnight."""
    return str(name).removesuffix(" 00:00:00")  # the user's dates may be text too


def _sentence(clauses: list[str]) -> list[str]:
    """Join some clauses, if there are any."""
    text = "; ".join(clauses)
    return [f"{text[0].upper()}{text[1:]}."] if text else []


def _round_denominator(shares: list[float]) -> int:
    """Return the round number of cases of which the smallest share is a few."""
    smallest = min((share for share in shares if share > 0), default=1)
    return 10 ** min(max(3, math.ceil(math.log10(3 / smallest))), 6)


class RuleSummary(Summary):
    """Any decisions. Those of flags, zones and actions refine it."""

    def __init__(
        self, results: Results, tests: Differences, section: DecisionSection
    ) -> None:
        super().__init__(results, tests)
        self.section = section
        self.has_costs = (
            MEAN_COST in self.results.printed and not section.rows.table.is_zero_one
        )
        positive = section.positive
        self.positive_label = None if positive is None else section.classes[positive]
        self.positive_name = class_in_words(self.positive_label)
        # Nobody must take an expected figure for an observed one.
        self.are = "are expected to be" if self.table.is_expected else "are"

    def finding(self) -> list[str]:
        """Say what the rule is, what it does and costs, and how it compares."""
        table = self.table
        names = table.models
        opening = (
            self.results.rule_in_words
            or "These figures describe the decisions that were made."
        )
        if self.results.rule_in_words is None and len(names) > 1:
            others = join_words(map(repr, names[1:]), _MAX_NAMED)
            opening = f"These figures describe {names[0]!r}, beside {others}."
        effect = self._effect()
        if self.has_costs:
            cost = "an expected cost" if table.is_expected else "a cost"
            effect += f", at {cost} of {self.formatted(MEAN_COST)} per case"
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
        return [opening, f"{effect}.", *_sentence(clauses + self.across_segments())]

    def key_measures(self) -> dict[MeasureKey, str]:
        """Return the costs, and then the rule's key shares."""
        hedge = "expected " if self.table.is_expected else ""
        costs = {MEAN_COST: f"{hedge}cost per case", TOTAL_COST: f"{hedge}cost in all"}
        shares = {
            measure: f"of {whole} {verb}"
            for measure, (whole, verb) in self._shares().items()
        }
        return (costs if self.has_costs else {}) | shares

    def caption(self, measure: MeasureKey) -> str:
        """Name a measure above its table."""
        if measure in self._shares():
            return "Share of {} that {}".format(*self._shares()[measure])
        if measure == MEAN_COST:
            return self.key_measures()[measure].capitalize()
        return super().caption(measure)

    def segment_measures(self) -> list[MeasureKey]:
        """Return any measure under a limit, then the usual ones, and the cost."""
        limited = [
            self.table.find_measure(name)
            for name in self.results.limits
            if name not in self.table.withheld
        ]
        usual = list(dict.fromkeys([*limited, *self._shares()]))
        return [*usual[:3], MEAN_COST] if self.has_costs else usual[:3]

    def _effect(self) -> str:
        return f"Of its decisions, {self.formatted(_ACCURACY)} {self.are} right"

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
        base = _round_denominator([1 - self.value(_ACCURACY)])
        n_right = round(base * self.value(_ACCURACY))
        return [f"Of {base:,} cases, {n_right:,} {self.are} given their true class."]

    def _counted(self, parts: dict[str, tuple[float, float]]) -> list[str]:
        """Count the cases and the positives that each of some verbs applies to."""
        parts = {
            verb: (share, rate) for verb, (share, rate) in parts.items() if share > 0
        }
        shares = [share for share, _ in parts.values()]
        positive_shares = [share * rate for share, rate in parts.values()]
        base = _round_denominator(shares + positive_shares)

        # Rounding the running total keeps the parts adding up.
        totals = np.cumsum([0, *shares])
        if abs(totals[-1] - 1) < 0.01:
            totals /= totals[-1]
        counts = np.diff(np.round(base * totals))

        lines = []
        for count, (verb, (_, rate)) in zip(counts, parts.items(), strict=True):
            line = f"{count:,.0f} {verb}"
            if not math.isnan(rate):
                line += (
                    f", of which {count * rate:,.0f} {self.are} {self.positive_name}"
                )
            lines.append(line)
        return [f"Of {base:,} cases, {'; '.join(lines)}."]


class FlagSummary(RuleSummary):
    """Each case is flagged or not."""

    def _effect(self) -> str:
        catches = "is expected to catch" if self.table.is_expected else "catches"
        text = f"It flags {self.formatted(_POSITIVE_RATE)} of all cases"
        if not self.is_defined(_TPR):
            return text
        tpr = self.formatted(_TPR)
        return f"{text} and {catches} {tpr} of the {self.positive_name} ones"

    def _shares(self) -> dict[MeasureKey, tuple[str, str]]:
        return {
            _POSITIVE_RATE: ("all cases", "are flagged"),
            _TPR: (f"the {self.positive_name} cases", f"{self.are} caught"),
            _PRECISION: ("the flagged cases", f"{self.are} {self.positive_name}"),
            _FPR: ("the other cases", f"{self.are} flagged wrongly"),
        }

    def _compared(self) -> dict[MeasureKey, str]:
        return {
            _TPR: f"share of the {self.positive_name} cases caught",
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
        actions = self.section.actions[:_MAX_NAMED]
        return {str(action): f"get {action!r}" for action in actions}

    def _effect(self) -> str:
        parts = [
            f"{self.formatted(_share_key(action))} {verb}"
            for action, verb in self._verbs().items()
        ]
        return f"Of all cases, {join_words(parts)}"

    def _mix(self) -> str:
        verbs = self._verbs()
        actions = [action for action in verbs if not math.isnan(self._rate(action))]
        if len(actions) < 2 or self.section.abstention is not None:
            return ""
        extremes = min(actions, key=self._rate), max(actions, key=self._rate)
        parts = []
        for action in dict.fromkeys(extremes):
            rate = self.formatted(_share_key(self.positive_label, action))
            parts.append(f"{rate} of those that {verbs[action]}")
        return f"; {join_words(parts)} {self.are} {self.positive_name}"

    def _rate(self, action: str) -> float:
        """Return the share of positives among an action's cases, if there are any."""
        if self.positive_label is None:
            return math.nan
        return self.value(_share_key(self.positive_label, action))

    def _shares(self) -> dict[MeasureKey, tuple[str, str]]:
        return {
            _share_key(action): ("all cases", verb)
            for action, verb in self._verbs().items()
        }

    def frequencies(self) -> list[str]:
        """Count the cases with each action, and the positives among them."""
        parts = {
            verb: (self.value(_share_key(action)), self._rate(action))
            for action, verb in self._verbs().items()
        }
        return self._counted(parts)


class AbstentionSummary(ActionSummary):
    """Some cases are left undecided."""

    def _verbs(self) -> dict[str, str]:
        section = self.section
        if section.abstention is None or section.positive is None:
            return {}
        return {
            str(section.classes[1 - section.positive]): "are ruled out",
            str(section.actions[section.abstention]): "are left undecided",
            str(self.positive_label): "are ruled in",
        }

    def _effect(self) -> str:
        text = f"It leaves {self.formatted(_ABSTAIN_RATE)} of all cases undecided"
        if self.is_defined(_ACCURACY):
            text += (
                f", and {self.formatted(_ACCURACY)} of its decisions {self.are} right"
            )
        if self.positive_label is None or not self.is_defined(_TPR):
            return text
        # What a high accuracy can hide.
        tpr = self.table.interval(_TPR, self.model)
        limits = format_limits(1 - tpr.high, 1 - tpr.low, percent)
        missed = Bracketed(percent(1 - tpr.estimate), limits)
        return (
            f"{text}; {missed} of the {self.positive_name} cases {self.are} wrongly "
            "ruled out"
        )

    def _shares(self) -> dict[MeasureKey, tuple[str, str]]:
        shares = {_ABSTAIN_RATE: ("all cases", "are left undecided")}
        if self.positive_label is None:
            return shares | {_ACCURACY: ("the decisions", f"{self.are} right")}
        positive = self.positive_name
        return shares | {
            _NPV: ("the cases ruled out", f"{self.are} indeed not {positive}"),
            _PRECISION: ("the cases ruled in", f"{self.are} indeed {positive}"),
            _TPR: (f"the {positive} cases", f"{self.are} ruled in or left undecided"),
        }

    def _compared(self) -> dict[MeasureKey, str]:
        return {_ABSTAIN_RATE: "share undecided", _ACCURACY: "accuracy"}

    def frequencies(self) -> list[str]:
        """Count each zone, or else the undecided and the wrong."""
        if self.positive_label is not None:
            return super().frequencies()
        undecided = self.value(_ABSTAIN_RATE)
        n_decided = round(1000 * (1 - undecided))
        n_left = round(1000 * undecided)
        text = f"Of 1,000 cases, {n_left:,} are left undecided"
        if not n_decided or not self.is_defined(_ACCURACY):
            return [f"{text}."]
        n_wrong = round(n_decided * (1 - self.value(_ACCURACY)))
        return [
            f"{text}; {n_decided:,} are decided, of which {n_wrong:,} {self.are} wrong."
        ]


class RankingSummary(Summary):
    """Scores, of which the words take the one with the highest first metric."""

    def __init__(self, results: Results, tests: Differences) -> None:
        super().__init__(results, tests)
        self.metric = results.printed[0]
        self.has_rivals = len(self.table.models) > 1
        self.positive_name = results.positive_name

        values = np.nan_to_num(self._of_all_models(self.metric), nan=-np.inf)
        (self._best,) = np.nonzero(values >= values.max() - 1e-12)
        self.model = int(self._best[0])

    def _of_all_models(self, measure: MeasureKey) -> Array:
        """Return each model's estimate on all rows."""
        estimates, *_ = self.table.values(measure, slots=[0])
        return estimates[:, 0]

    def finding(self) -> list[str]:
        """Say how well it ranks, and whether that is clearly best."""
        title = self.table.indented_title(self.metric)
        clauses = self.against_others(self.metric, f"its {title}")
        if self.has_rivals and not clauses:
            clauses = ["the highest of so many is flattered by chance"]
        return [
            self._ranking(),
            self._against_guessing(),
            *_sentence(clauses + self.across_segments()),
        ]

    def _ranking(self) -> str:
        table = self.table
        title = table.indented_title(self.metric)
        estimate = self.formatted(self.metric)
        opening = "The score"
        if self.has_rivals:
            verb = "has" if len(self._best) == 1 else "shares"
            opening = (
                f"Of {len(table.models):,} models, {table.models[self.model]!r} "
                f"{verb} the highest {title} on these cases: it"
            )
        if self.metric.family != "auc":
            return f"{opening} reaches {estimate} in {title}."
        return (
            f"{opening} ranks a {self.positive_name} case above another kind in "
            f"{estimate} of such pairs."
        )

    def _against_guessing(self) -> str:
        value, low, high, _ = self.table.interval(self.metric, self.model)
        chance = self.table.chance(self.metric)
        if not np.isfinite(chance):
            return "Higher is better."
        level = percent(chance) if self.metric.family == "auc" else number(chance)
        if high < chance:
            return (
                f"That is below the {level} of guessing, so the score may be reversed."
            )
        # The best of several can pass guessing by luck, so Bonferroni widens it.
        alpha = (1 - self.table.level) / len(self.table.models)
        inflation = critical_value(1 - alpha) / critical_value(self.table.level)
        if value - inflation * (value - low) > chance:
            return f"That is clearly more than the {level} of guessing."
        return (
            f"These cases do not show that this is more than the {level} of guessing."
        )

    def key_measures(self) -> dict[MeasureKey, str]:
        """Return the metrics."""
        section = self.table.section(self.metric)
        words = {"auc": "of the pairs of a positive and a negative are in order (AUC)"}
        return {
            measure: words.get(measure.family, title)
            for measure, title in section.titles.items()
        }

    def segment_measures(self) -> list[MeasureKey]:
        """Return the first metric."""
        return [self.metric]


class RiskSummary(RankingSummary):
    """Probabilities, which can also be right or wrong, and worth acting on or not."""

    def __init__(self, results: Results, tests: Differences) -> None:
        super().__init__(results, tests)
        # Recalibrated risks rank alike, and then the more accurate ones lead.
        brier_scores = self._of_all_models(BRIER)[self._best]
        self.model = int(self._best[brier_scores.argmin()])

    def finding(self) -> list[str]:
        """Say how well they rank, whether they are right, and where they are of use."""
        clauses = self._utility()
        if len(self._best) < len(self.table.models):
            title = self.table.indented_title(self.metric)
            clauses += self.against_others(self.metric, f"its {title}")
        clauses += self.against_others(BRIER, "the error of its risks (Brier score)")
        return [
            self._ranking(),
            *_sentence([self._calibration()]),
            *_sentence(clauses + self.across_segments()),
        ]

    def _calibration(self) -> str:
        table = self.table
        name = table.models[self.model]
        alerts = self.results.alerts
        faults = [a.fault for a in alerts if a.model == name and a.fault is not None]
        if faults:
            more = ", and the alerts name more faults" if len(faults) > 2 else ""
            return f"its risks are {join_words(faults[:2])}{more}"
        if any(alert.fault is None for alert in alerts):
            return "the alerts name only the first of many faults in the risks"
        text = "no clear fault shows in its risks"
        ratio, low, high, _ = table.interval(OBSERVED_OVER_EXPECTED, self.model)
        if not np.isfinite(low + high):
            return text
        return (
            f"{text}: for each 100 {self.positive_name} cases foretold, "
            f"{100 * ratio:,.0f} occurred ({100 * low:,.0f} to {100 * high:,.0f})"
        )

    def _net_benefits(self) -> list[tuple[float, Interval, Interval]]:
        """Return each threshold, with the gains over acting on none and on all."""
        gains = []
        for section in self.table.sections:
            if not isinstance(section, NetBenefitSection):
                continue
            keys = [key for key in section.titles if key.family == "net_benefit"]
            for threshold, key in zip(section.thresholds, keys, strict=True):
                over_all_key = decision_key("net_benefit_over_all", *key.arguments)
                over_none = self.table.interval(key, self.model)
                over_all = self.table.interval(over_all_key, self.model)
                gains.append((threshold, over_none, over_all))
        return gains

    def _utility(self) -> list[str]:
        """Say at which thresholds it beats both of the plain policies, or loses."""
        verdicts: dict[str, list[str]] = {}
        for threshold, over_none, over_all in self._net_benefits():
            if over_none.low > 0 and over_all.low > 0:
                verdict = "better than acting on every case, and than acting on none"
            elif np.minimum(over_none.high, over_all.high) < 0:
                rival = "none" if over_none.high < 0 else "every case"
                verdict = f"worse than acting on {rival}"
            else:
                verdict = "not clearly the best policy"
            verdicts.setdefault(verdict, []).append(f"{100 * threshold:g}%")
        return [
            f"at a threshold of {join_words(thresholds, _MAX_NAMED)}, "
            f"acting on it is {verdict}"
            for verdict, thresholds in sorted(verdicts.items())
        ]

    def key_measures(self) -> dict[MeasureKey, str]:
        """Return the metrics, and the two plainest measures of calibration."""
        return super().key_measures() | {
            OBSERVED_OVER_EXPECTED: f"{self.positive_name} cases for each one foretold",
            CALIBRATION_SLOPE: "is the slope of outcomes on risks; 1 is ideal",
        }

    def caption(self, measure: MeasureKey) -> str:
        """Name a measure above its table."""
        if measure == OBSERVED_OVER_EXPECTED:
            return f"Number of {self.positive_name} cases for each one foretold"
        return super().caption(measure)

    def segment_measures(self) -> list[MeasureKey]:
        """Return the first metric, and the level of the risks."""
        return [self.metric, OBSERVED_OVER_EXPECTED]

    def frequencies(self) -> list[str]:
        """Count the predicted positives, and what acting on them gains."""
        section = self.table.section(BRIER)
        assert isinstance(section, CalibrationSection)
        rate = section.rate(self.model, by_segment=False, grade=None, level=0.95)
        observed = rate.observed.item()
        expected = rate.expected.item()
        base = _round_denominator([observed, expected])
        lines = [
            f"Of {base:,} cases, the risks foretell {base * expected:,.0f} "
            f"{self.positive_name} ones, and there are {base * observed:,.0f}."
        ]
        for threshold, over_none, over_all in self._net_benefits()[:3]:
            model_gain = base * over_none.estimate
            treat_all_gain = model_gain - base * over_all.estimate
            lines.append(
                "With false alarms counted against it, acting from a risk of "
                f"{100 * threshold:g}% is {_gain_in_words(model_gain)}; acting on "
                f"every case is {_gain_in_words(treat_all_gain)}."
            )
        return lines


def _gain_in_words(gain: float) -> str:
    return f"as good as finding {gain:,.0f}" if gain > 0 else "no better than nothing"
