"""What a report of rankings or of risks comes to, in plain words."""

import numpy as np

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
        self.model = int(np.nan_to_num(values, nan=-np.inf).argmax())
        self.has_rivals = len(contents.models) > 1

    def finding(self) -> list[str]:
        """Say how well it ranks, and whether that is clearly best."""
        title = self.contents.titles[self.metric]
        clauses = self.against_others(self.metric, f"its {title}")
        if self.has_rivals and not clauses:
            clauses = ["the highest of so many is flattered by chance"]
        return [
            self._ranking(),
            self._against_guessing(),
            *sentence(clauses + self.over_time()),
        ]

    def _ranking(self) -> str:
        contents, title = self.contents, self.contents.titles[self.metric]
        opening, stated = "The score", self.stated(self.metric)
        if self.has_rivals:
            opening = (
                f"Of {len(contents.models):,} models, {contents.models[self.model]!r} "
                f"has the highest {title} on these cases: it"
            )
        if self.metric != "auc":
            return f"{opening} reaches {stated} in {title}."
        return (
            f"{opening} puts a positive case above a negative one in {stated} of such "
            "pairs."
        )

    def _against_guessing(self) -> str:
        _, low, high, *_ = self.contents.figure(self.metric, self.model, None)
        if not np.isfinite(chance := self.contents.chance(self.metric)):
            return "Higher is better."
        level = percent(chance) if self.metric == "auc" else number(chance)
        if high < chance:
            return (
                f"That is below the {level} of guessing, so the score may be reversed."
            )
        # The best of many can pass guessing by luck, which its own limits do not show.
        if low > chance and len(self.contents.models) <= MOST_NAMED:
            return f"That is clearly more than the {level} of guessing."
        if low > chance:
            return f"Guessing would give {level}."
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

    def finding(self) -> list[str]:
        """Say how well they rank, whether they are right, and where they are of use."""
        contents = self.contents
        name, title = contents.models[self.model], contents.titles[self.metric]
        prefix = f"For {name!r}," if self.has_rivals else "The"
        verdict = "no clear fault shows in its risks"
        if any(alert.startswith(prefix) for alert in contents.alerts):
            verdict = "its risks are clearly off, as the alerts say"
        elif any(alert.endswith("more figures.") for alert in contents.alerts):
            verdict = "the alerts name only the first of many faults"
        _, low, high, *_ = contents.figure("observed_over_expected", self.model, None)
        if np.isfinite(low + high):
            ratio = self.value("observed_over_expected")
            verdict += (
                f": for each 100 positive cases foretold, {100 * ratio:,.0f} occurred "
                f"({100 * low:,.0f} to {100 * high:,.0f})"
            )
        clauses = self._utility() + self.against_others(self.metric, f"its {title}")
        return [
            self._ranking(),
            *sentence([verdict]),
            *sentence(clauses + self.over_time()),
        ]

    def _thresholds(self) -> list[str]:
        names = [m for m in self.contents.owners if m.startswith("net_benefit[")]
        return [name.removeprefix("net_benefit[")[:-1] for name in names]

    def _utility(self) -> list[str]:
        """Name the thresholds at which it beats both of the plain policies."""
        is_useful = {}
        for risk in self._thresholds():
            names = f"net_benefit[{risk}]", f"net_benefit_over_all[{risk}]"
            lows = [self.contents.figure(name, self.model, None)[1] for name in names]
            is_useful[f"{100 * float(risk):g}%"] = min(lows) > 0
        useful = [risk for risk, own in is_useful.items() if own]
        others = [risk for risk in is_useful if risk not in useful]
        policies = "better than acting on every case, and than acting on none"
        if not useful:
            text = f"at no threshold is it clear that acting on it is {policies}"
            return [text] if others else []
        text = f"at a threshold of {in_a_row(useful, MOST_NAMED)}, acting on it is "
        text += policies
        if others:
            text += f", which is not clear at {in_a_row(others, MOST_NAMED)}"
        return [text]

    def key_figures(self) -> dict[str, str]:
        """Return the metrics, and the two plainest figures of calibration."""
        return super().key_figures() | {
            "observed_over_expected": "positives for each one foretold; 1 is ideal",
            "calibration_slope": "is the slope: under 1, the risks are too extreme",
        }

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
            f"Of {base:,} cases, the risks foretell {base * expected:,.0f} positive "
            f"ones, and there are {base * observed:,.0f}."
        ]
        for risk in self._thresholds()[:3]:
            own = base * self.value(f"net_benefit[{risk}]")
            of_all = own - base * self.value(f"net_benefit_over_all[{risk}]")
            lines.append(
                f"Acting from a risk of {100 * float(risk):g}% is worth as much as "
                f"finding {own:z,.0f} of them with no false alarm; acting on every "
                f"case, {of_all:z,.0f}."
            )
        return lines
