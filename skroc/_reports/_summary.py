"""A report in plain words: its finding, its key figures, and counts out of 1,000."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._plot._run import are_times
from ._contents import Contents
from ._layout import limits_in_words, number

Differences: TypeAlias = Mapping[str, Mapping[str, Any]]
MOST_NAMED, _MOST_SCANNED = 6, 60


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


def percent(share: float) -> str:
    """Write a share with the few digits that keep it from looking like 0 or 100%."""
    if not 1e-9 < (nearest := min(abs(share), abs(1 - share))) < 0.1:
        return f"{share:z.0%}"
    return f"{share:.{np.clip(-math.floor(math.log10(nearest)) - 2, 1, 4)}%}"


class Summary:
    """What any report can say. Its subclasses know the kinds of report."""

    def __init__(self, contents: Contents, tests: Differences) -> None:
        self.contents, self.tests = contents, tests
        self.model = 0  # the one that the words are about

    def finding(self) -> list[str]:
        """Return two or three sentences, which claim no more than the limits allow."""
        raise NotImplementedError

    def key_figures(self) -> dict[str, str]:
        """Return a few measures, with the words that follow each one's value."""
        raise NotImplementedError

    def by_segment(self) -> list[str]:
        """Return the measures in which a gap between segments matters most."""
        raise NotImplementedError

    def frequencies(self) -> list[str]:
        """Return the key figures again, as counts of cases."""
        return []

    def caption(self, measure: str) -> str:
        """Name a measure above its table."""
        return self.contents.titles[measure].strip()

    def value(self, measure: str) -> float:
        """Return an estimate on all rows."""
        return self.contents.figure(measure, self.model, None)[0]

    def card(self, measure: str, words: str = "", segment: int | None = None) -> Card:
        """Write a figure and its limits, a share in percent."""
        value, low, high, *_ = self.contents.figure(measure, self.model, segment)
        write = percent if self.contents.is_share(measure) else number
        if math.isnan(value):
            return Card("", words, "")
        return Card(write(value), words, limits_in_words(low, high, write))

    def cards(self) -> list[Card]:
        """Return the key figures that have an estimate."""
        cards = [self.card(*pair) for pair in self.key_figures().items()]
        return [card for card in cards if card.value]

    def stated(self, measure: str, segment: int | None = None) -> str:
        """Write a figure for a sentence, with its limits in brackets."""
        value, _, limits = self.card(measure, segment=segment)
        return f"{value} ({limits})" if limits else value or "an unknown share"

    def leads(self, measure: str) -> list[Lead]:
        """Set the model against each other one that the report has tested it with."""
        own, found = self.contents.models[self.model], []
        columns = self.tests.get(self.contents.titles.get(measure, ""), {})
        for a, b, gap, low, high, _, pvalue in zip(*columns.values(), strict=True):
            if own in (a, b) and not math.isnan(gap):
                is_clear = pvalue < 1 - self.contents.level and (low > 0 or high < 0)
                lead = (b, gap, low, high) if a == own else (a, -gap, -high, -low)
                found.append(Lead(*lead, is_clear))
        return found

    def against_others(self, measure: str, subject: str) -> list[str]:
        """Return a clause for each rival, on one measure."""
        if not (leads := self.leads(measure)):
            return []
        is_share, clauses = self.contents.is_share(measure), []

        def size(gap: float) -> str:
            return f"{100 * abs(gap):.1f}" if is_share else number(abs(gap))

        for other, gap, low, high, is_clear in leads:
            unit = " points" if is_share else ""
            if other in self.contents.incomparable:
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
        contents, clauses = self.contents, []
        if len(contents.segments) > _MOST_SCANNED or not contents.segments:
            return []
        gaps = {}
        for measure in self.by_segment():
            values, low, high = contents.table(measure, [self.model])[
                :3, self.model, 1:
            ]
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
            verb = "went" if are_times(contents) else "runs"
            clauses.append(f"the {subject} {verb} from {first} to {last}")
        return clauses

    def _place(self, segment: int) -> str:
        name = time_in_words(self.contents.segments[segment])
        return f"in {name}" if are_times(self.contents) else f"in segment '{name}'"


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
