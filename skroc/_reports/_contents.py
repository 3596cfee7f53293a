"""What a report holds."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from .._curve._measures import ALIASES
from .._curve._roc import ROCCurve, curve_from_tally
from .._curve._tally import count_scores
from .._inputs._arrays import Array
from .._inputs._messages import listed
from .._inputs._options import check_choice
from .._inputs._storing import storable
from ._costs import CostRows
from ._decisions import DecisionRows
from ._rankings import RankingRows
from ._section import Section


@storable
@dataclass
class Contents:
    """A report's sections, and the words that go with them."""

    title: str
    models: list[Any]
    segments: list[Any]
    sections: list[Section]
    shown: list[str]  # the few measures that most readers want
    facts: list[str]  # which rule, and which rows
    methods: list[str]
    # For a picture: a few ROC curves by name, and the options of their display.
    curves: dict[Any, ROCCurve] = field(default_factory=dict)
    curve_options: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.owners = {name: own for own in self.sections for name in own.titles}
        self.titles = {
            name: title for own in self.sections for name, title in own.titles.items()
        }
        self.level = self.sections[0].level
        self.decisions = next(
            (s for s in self.sections if isinstance(s, DecisionRows)), None
        )

    def measure(self, name: Any) -> str:
        """Return a measure's own name, given any of its names."""
        own = name
        if isinstance(name, str) and name not in self.owners:
            own = ALIASES.get(name, name)
        check_choice("measure", own, self.owners)
        return own

    def model(self, name: Any, measure: str | None = None) -> int:
        """Return a model's number. None is the first."""
        number = 0 if name is None else _find("model", name, self.models)
        if measure is not None and number >= self.owners[measure].n_models:
            raise ValueError(
                f"The model {name!r} has no {measure}: it is only decisions."
            )
        return number

    def segment(self, name: Any, measure: str | None = None) -> int | None:
        """Return a segment's number. None is all rows."""
        if name is not None:
            self.require_segments(measure)
        return None if name is None else _find("segment", name, self.segments)

    def require_segments(self, measure: str | None) -> None:
        """Refuse a question about segments that there are no figures for."""
        if not self.segments:
            raise ValueError("This report has no segments. Make it with by=...")
        if measure is not None and self.owners[measure].segments is None:
            raise ValueError(f"The {measure} is the same in every segment.")

    def table(self, measure: str) -> Array:
        """Return estimates and limits, by model, for all rows and each segment."""
        section = self.owners[measure]
        parts = [False, True] if section.segments else [False]
        return np.concatenate([section.table(measure, part) for part in parts], axis=2)

    def drawn_curves(self) -> dict[Any, ROCCurve]:
        """Return the curves to draw: those given, or a few models' on a test set."""
        rankings = self.sections[0]
        if (
            not isinstance(rankings, RankingRows)
            or rankings.rows.multi_class
            or len(self.models) > 6
        ):
            return self.curves
        positive, units, columns, *_ = rankings.rows
        names = self.models if len(self.models) > 1 else [None]
        tallies = (count_scores(positive, column, units.weights) for column in columns)
        return {
            n: curve_from_tally(t, (0, 1), 1)
            for n, t in zip(names, tallies, strict=True)
        }

    def apparent(self, measure: str, model: int, segment: int | None) -> float | None:
        """Return the final rule's figure on the rows that chose it, if it has one."""
        section = self.owners[measure]
        if self.decisions is None or not isinstance(section, DecisionRows | CostRows):
            return None
        values = self.decisions.variant_values(
            partial(section.value, measure), model, segment is not None
        )
        return float(values[0, segment or 0]) if len(values) else None

    def confusion(self, model: int, segment: int | None) -> dict[Any, dict[Any, float]]:
        """Return the rows of each true class that got each action, as counted."""
        if (section := self.decisions) is None:
            raise ValueError("This report is of rankings, and so holds no decisions.")
        rows = section.rows(section.actions[model], segment is not None)
        counts = rows.totals(section.counts)[:, segment or 0].reshape(
            len(section.classes), -1
        )
        return {
            label: dict(zip(rows.table.actions, own, strict=True))
            for label, own in zip(section.classes, counts.tolist(), strict=True)
        }


def _find(what: str, name: Any, names: list[Any]) -> int:
    if isinstance(name, np.datetime64):
        name = name.astype("M8[us]").item()
    if not isinstance(name, Hashable) or name not in names:
        raise ValueError(
            f"{what}={name!r} is not among this report's: {listed(names)}."
        )
    return names.index(name)
