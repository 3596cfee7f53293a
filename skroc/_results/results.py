"""The threshold as a figure of its own."""

import datetime
import math
import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from skroc._persistence.records import stored_as
from skroc._plot.rule import Regions, Zones
from skroc._results.decisions import DecisionSection
from skroc._results.section import Section
from skroc._roc.curve import ROCCurve
from skroc._roc.measures import ALIASES
from skroc._stats.method_notes import MethodNote, note, taking_notes
from skroc._validation.arrays import Array
from skroc._validation.messages import listed
from skroc._validation.options import check_choice

_REFERENCES = {
    "calibration_slope": 1.0,
    "balanced_accuracy": 0.5,
    **dict.fromkeys(["calibration_intercept", "youden", "mcc", "kappa", "auk"], 0.0),
    **dict.fromkeys(["h_measure", "net_benefit", "net_benefit_over_all"], 0.0),
}


@stored_as("threshold section")
@dataclass
class ThresholdSection(Section):
    """One model's threshold, in the units of its scores."""

    interval: Array  # the fields of an `Interval`
    notes: list[MethodNote]  # of the code that found them
    level: float

    def __post_init__(self) -> None:
        self.titles = {"threshold": "Threshold"}
        self.n_models, self.has_segments = 1, False

    def shrinks(self, measure: str) -> bool:
        """Say no: it rests on the held-out rows."""
        return False

    def estimates(self, measure: str, models: Array, segments: Array | None) -> Array:
        """Return the interval."""
        for step, text, references in self.notes:
            note(step, text, *references)
        return self.interval[:, None, None]


@stored_as("estimates of a measure")
class Column(NamedTuple):
    """One measure's part of the table, by model and by place.

    Place 0 is all rows, and the segments follow it.
    """

    values: Array  # an `Interval`'s fields, and then the apparent figure
    is_known: Array
    notes: list[MethodNote]  # from the code that computed them


@stored_as("results")
@dataclass
class Contents:
    """Each figure is computed when it is first wanted, and from then on is kept."""

    title: str
    models: list[Any]
    segments: list[Any]
    sections: list[Section]
    shown: list[str]  # the few measures that most readers want
    facts: list[str]  # which rule, and which rows
    alerts: list[str] = field(default_factory=list)
    setting: list[str] = field(default_factory=list)  # what only the methods state
    # For a picture: a few ROC curves by name, and the options of their display.
    curves: dict[Any, ROCCurve] = field(default_factory=dict)
    curve_options: dict[str, Any] = field(default_factory=dict)
    columns: dict[str, Column] = field(default_factory=dict)
    differences: dict[str, dict[str, Any]] | None = None  # the tests that are printed
    methods: str | None = None
    limits: dict[str, float] = field(default_factory=dict)  # the rule's, by measure
    is_expected: bool = False  # whether some rows count by their risks
    measures: list[str] | None = None  # once stored, so that no later release adds any
    n_rows: float = 0.0  # that were observed
    compared: list[str] | None = None  # the measures whose differences are printed
    sizes: Array | None = None  # each segment's observed rows
    # For the page: the rule in plain words and as a picture, and the baselines in a
    # stored report whose expected figures cannot be set against the model's.
    rule: str | None = None
    picture: Zones | Regions | None = None
    incomparable: list[Any] = field(default_factory=list)
    positive: str = "positive"  # what a report of scores calls that class
    references: list[str] = field(default_factory=list)  # for the `setting`
    # The measures that would mislead here, each with the reason.
    withheld: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.owners = {
            name: own
            for own in self.sections
            for name in own.titles
            if name not in self.withheld
        }
        self.shown = [name for name in self.shown if name not in self.withheld]
        if self.measures is not None:
            self.owners = {name: self.owners[name] for name in self.measures}
        self.titles = {name: own.titles[name] for name, own in self.owners.items()}
        self.level = self.sections[0].level
        first = self.sections[0]
        self.decisions = first if isinstance(first, DecisionSection) else None

    def measure(self, name: Any) -> str:
        """Return a measure's own name, given any of its names."""
        own = name
        if isinstance(name, str) and name not in self.owners:
            own = ALIASES.get(name, name)
            if found := re.fullmatch(r"(net_benefit\w*)\[(\d*\.?\d+(e-\d+)?)\]", name):
                own = f"{found[1]}[{float(found[2]):.12g}]"  # however it was written
        if isinstance(own, str) and own in self.withheld:
            raise ValueError(self.withheld[own])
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
        if name is None:
            return None
        self.require_segments(measure)
        return _find("segment", name, self.segments)

    def require_segments(self, measure: str | None) -> None:
        """Refuse a question about segments that there are no figures for."""
        if not self.segments:
            raise ValueError("This report has no segments. Make it with by=...")
        if measure is not None and not self.owners[measure].has_segments:
            raise ValueError(f"The {measure} is the same in every segment.")

    def shape(self, measure: str) -> tuple[int, int]:
        """Return how many models and places a measure has."""
        section = self.owners[measure]
        return section.n_models, 1 + (len(self.segments) if section.has_segments else 0)

    def table(
        self,
        measure: str,
        models: Iterable[int] | None = None,
        places: Iterable[int] | None = None,
    ) -> Array:
        """Return a `Column`'s values, of which at least those named are filled in."""
        shape = self.shape(measure)
        if measure not in self.columns:
            empty = np.full((5, *shape), np.nan), np.zeros(shape, dtype=bool)
            self.columns[measure] = Column(*empty, [])
        values, is_known, notes = self.columns[measure]
        each_model, each_place = (
            np.arange(size) if named is None else np.unique(list(named))
            for named, size in zip((models, places), shape, strict=True)
        )
        for part in each_place[each_place == 0], each_place[each_place > 0]:
            is_new = ~is_known[np.ix_(each_model, part)]
            if not is_new.any():
                continue
            new_models, part = each_model[is_new.any(axis=1)], part[is_new.any(axis=0)]
            segments = part - 1 if part[0] else None
            # An empty cell or a one-class segment makes NaN, which is the answer.
            with taking_notes() as taken, np.errstate(all="ignore"):
                found = self.owners[measure].estimates(measure, new_models, segments)
            values[: len(found), new_models[:, None], part] = found
            is_known[np.ix_(new_models, part)] = True
            notes[:] = sorted(taken.union(notes))
        return values

    def figure(self, measure: str, model: int, segment: int | None) -> list[float]:
        """Return one `Interval`'s fields, and the apparent figure."""
        place = 0 if segment is None else segment + 1
        return self.table(measure, [model], [place])[:, model, place].tolist()

    def has_apparent(self, measure: str, model: int) -> bool:
        """Tell whether a figure is that of a rule which was validated on these rows."""
        if self.decisions is None or self.owners[measure] is not self.decisions:
            return False
        return self.decisions.has_apparent[model]

    def is_share(self, measure: str) -> bool:
        """Tell whether a measure is a share of some rows, or of pairs of them."""
        section = self.decisions or self.owners[measure]
        known = section.measures if isinstance(section, DecisionSection) else {}
        is_counted = measure in known and bool(known[measure].cells)
        return is_counted or measure == "auc" or measure.startswith("expected[")

    def chance(self, measure: str) -> float:
        """Return the value below which a score is perhaps reversed."""
        return self.owners[measure].chance(measure)

    def is_ratio(self, measure: str) -> bool:
        """Tell whether a measure is a ratio, for which 1 means no difference."""
        section = self.decisions or self.owners[measure]
        known = section.measures if isinstance(section, DecisionSection) else {}
        if measure in known:
            return known[measure].range == (0, math.inf)
        return measure.startswith("observed_over_")

    def reference(self, measure: str) -> float | None:
        """Return the value of guessing, or of risks that are right, if there is one."""
        if self.is_ratio(measure):
            return 1.0
        if math.isfinite(chance := self.chance(measure)):
            return chance
        return _REFERENCES.get(measure.partition("[")[0])

    def confusion(self, model: int, segment: int | None) -> dict[Any, dict[Any, float]]:
        """Return the rows of each true class that got each action, as counted."""
        if (section := self.decisions) is None:
            raise ValueError("This report is of rankings, and so holds no decisions.")
        counts = section.confusion(model, segment).tolist()
        return {
            label: dict(zip(section.rows.table.actions, own, strict=True))
            for label, own in zip(section.classes, counts, strict=True)
        }


def _find(what: str, name: Any, names: list[Any]) -> int:
    if isinstance(name, Hashable):
        comparable = names if name in names else [*map(_moment, names)]
        for own in (name, _moment(name)):
            if own in comparable:
                return comparable.index(own)
    raise ValueError(f"{what}={name!r} is not among this report's: {listed(names)}.")


def _moment(name: Any) -> Any:
    """Write a date as its midnight, and NumPy's times as Python's."""
    if isinstance(name, np.datetime64) or type(name) is datetime.date:
        return np.array(name, dtype="M8[us]").item()
    return name
