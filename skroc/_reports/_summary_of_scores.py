"""What a report of rankings or of risks comes to, in plain words."""

import numpy as np

from .._inference._limits import critical_value
from .._inputs._messages import in_a_row
from ._calibration import Calibration
from ._contents import Contents
from ._layout import number
from ._summary import MOST_NAMED, Differences, Summary, base_for, percent, sentence


class RankingSummary(Summary):
    """Scores, of which the words take the one with the highest first metric."""

    def __init__(self, contents: Contents, tests: Differences) -> None:
        super().__init__(contents, tests)
        self.metric = contents.shown[0]
        values = contents.table(self.metric, places=[0])[0, :, 0]
        values = np.nan_to_num(values, nan=-np.inf)
        (self._best,) = np.nonzero(values >= values.max() - 1e-12)
        self.model = int(self._best[0])
        self.has_rivals, self.kind = len(contents.models) > 1, contents.positive

    def finding(self) -> list[str]:
        """Say how well it ranks, and whether that is clearly best."""
        title = self.contents.titles[self.metric]
        clauses = self.against_others(self.metric, f"its {title}")
        if self.has_rivals and not clauses:
            clauses = ["the highest of so many is flattered by chance"]
        return [
            self._ranking(),
            self._against_guessing(),
            *sentence(clauses + self.across_segments()),
        ]

    def _ranking(self) -> str:
        contents, title = self.contents, self.contents.titles[self.metric]
        opening, stated = "The score", self.stated(self.metric)
        if self.has_rivals:
            verb = "has" if len(self._best) == 1 else "shares"
            opening = (
                f"Of {len(contents.models):,} models, {contents.models[self.model]!r} "
                f"{verb} the highest {title} on these cases: it"
            )
        if self.metric != "auc":
            return f"{opening} reaches {stated} in {title}."
        return (
            f"{opening} ranks a {self.kind} case above another kind in {stated} of "
            "such pairs."
        )

    def _against_guessing(self) -> str:
        value, low, high, *_ = self.contents.figure(self.metric, self.model, None)
        if not np.isfinite(chance := self.contents.chance(self.metric)):
            return "Higher is better."
        level = percent(chance) if self.metric == "auc" else number(chance)
        if high < chance:
            return (
                f"That is below the {level} of guessing, so the score may be reversed."
            )
        # The best of several can pass guessing by luck, so Bonferroni widens it.
        alpha = (1 - self.contents.level) / len(self.contents.models)
        widening = critical_value(1 - alpha) / critical_value(self.contents.level)
        if value - widening * (value - low) > chance:
            return f"That is clearly more than the {level} of guessing."
        return (
            f"These cases do not show that this is more than the {level} of guessing."
        )

    def key_figures(self) -> dict[str, str]:
        """Return the metrics."""
        section = self.contents.owners[self.metric]
        words = {"auc": "of the pairs of a positive and a negative are in order (AUC)"}
        return {name: words.get(name, title) for name, title in section.titles.items()}

    def by_segment(self) -> list[str]:
        """Return the first metric."""
        return [self.metric]


class RiskSummary(RankingSummary):
    """Probabilities, which can also be right or wrong, and worth acting on or not."""

    def __init__(self, contents: Contents, tests: Differences) -> None:
        super().__init__(contents, tests)
        # Recalibrated risks rank alike, and then the more accurate ones lead.
        errors = contents.table("brier", places=[0])[0, self._best, 0]
        self.model = int(self._best[errors.argmin()])

    def finding(self) -> list[str]:
        """Say how well they rank, whether they are right, and where they are of use."""
        clauses = self._utility()
        if len(self._best) < len(self.contents.models):
            title = self.contents.titles[self.metric]
            clauses += self.against_others(self.metric, f"its {title}")
        clauses += self.against_others("brier", "the error of its risks (Brier score)")
        return [
            self._ranking(),
            *sentence([self._calibration()]),
            *sentence(clauses + self.across_segments()),
        ]

    def _calibration(self) -> str:
        contents = self.contents
        name = contents.models[self.model]
        opening = (
            f"For {name!r}, the risks are " if self.has_rivals else "The risks are "
        )
        faults = [
            alert.removeprefix(opening).rpartition(": ")[0]
            for alert in contents.alerts
            if alert.startswith(opening)
        ]
        if faults:
            more = ", and the alerts name more faults" if faults[2:] else ""
            return f"its risks are {in_a_row(faults[:2])}{more}"
        if any(alert.endswith("more figures.") for alert in contents.alerts):
            return "the alerts name only the first of many faults in the risks"
        text = "no clear fault shows in its risks"
        ratio, low, high, *_ = contents.figure(
            "observed_over_expected", self.model, None
        )
        if not np.isfinite(low + high):
            return text
        return (
            f"{text}: for each 100 {self.kind} cases foretold, {100 * ratio:,.0f} "
            f"occurred ({100 * low:,.0f} to {100 * high:,.0f})"
        )

    def _thresholds(self) -> list[str]:
        names = [m for m in self.contents.owners if m.startswith("net_benefit[")]
        return [name.removeprefix("net_benefit[")[:-1] for name in names]

    def _utility(self) -> list[str]:
        """Say at which thresholds it beats both of the plain policies, or loses."""
        verdicts: dict[str, list[str]] = {}
        for risk in self._thresholds():
            names = f"net_benefit[{risk}]", f"net_benefit_over_all[{risk}]"
            figures = [self.contents.figure(name, self.model, None) for name in names]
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
            f"at a threshold of {in_a_row(own, MOST_NAMED)}, acting on it is {verdict}"
            for verdict, own in sorted(verdicts.items())
        ]

    def key_figures(self) -> dict[str, str]:
        """Return the metrics, and the two plainest figures of calibration."""
        return super().key_figures() | {
            "observed_over_expected": f"{self.kind} cases for each one foretold",
            "calibration_slope": "is the slope of outcomes on risks; 1 is ideal",
        }

    def caption(self, measure: str) -> str:
        """Name a measure above its table."""
        if measure == "observed_over_expected":
            return f"Number of {self.kind} cases for each one foretold"
        return super().caption(measure)

    def by_segment(self) -> list[str]:
        """Return the first metric, and the level of the risks."""
        return [self.metric, "observed_over_expected"]

    def frequencies(self) -> list[str]:
        """Count the positives that were foretold, and what acting on them gains."""
        section = self.contents.owners["brier"]
        assert isinstance(section, Calibration)
        observed, expected, *_ = np.ravel(section.rate(self.model, False, None, 0.95))
        base = base_for([observed, expected])
        lines = [
            f"Of {base:,} cases, the risks foretell {base * expected:,.0f} {self.kind} "
            f"ones, and there are {base * observed:,.0f}."
        ]
        for risk in self._thresholds()[:3]:
            own = base * self.value(f"net_benefit[{risk}]")
            of_all = own - base * self.value(f"net_benefit_over_all[{risk}]")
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
