"""A report's table of estimates, by measure, model and segment."""

import datetime
import math
import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from skroc._persistence.records import stored_as
from skroc._results.decisions import DecisionSection
from skroc._results.expected import ExpectedSection
from skroc._results.measure_key import MeasureKey
from skroc._results.section import Section
from skroc._roc.confusion_measures import ALIASES
from skroc._stats.method_notes import MethodNote, taking_notes
from skroc._stats.result_types import Interval
from skroc._validation.arrays import Array, refuse_empty
from skroc._validation.messages import listed
from skroc._validation.options import check_choice
from skroc._validation.types import Label

# A month, day, moment, week, quarter or half, written so that it sorts as time does.
# Bare digits may be a postcode or a branch, so the year needs a mark after it.
_PERIOD = re.compile(
    r"""(1[89]|2[01])\d\d (
        ([-/_]|[-_ ]?M) (0[1-9]|1[0-2]) ([-/_] (0[1-9]|[12]\d|3[01]) ([T ]\d\d.*)?)?
        | [-/_ ]? (W[0-5]\d | Q[1-4] | H[12])
    )""",
    re.VERBOSE,
)
# A net benefit as a user may type it, with any spelling of the threshold.
_NET_BENEFIT_NAME = re.compile(
    r"(?P<family>net_benefit\w*)\[(?P<threshold>\d*\.?\d+(e-\d+)?)\]"
)
# The value of guessing, or of perfect calibration, where a family has a fixed one.
_REFERENCE_VALUES = {
    "auk": 0.0,
    "balanced_accuracy": 0.5,
    "calibration_intercept": 0.0,
    "calibration_slope": 1.0,
    "h_measure": 0.0,
    "kappa": 0.0,
    "mcc": 0.0,
    "net_benefit": 0.0,
    "net_benefit_over_all": 0.0,
    "youden": 0.0,
}


@stored_as("estimates of a measure")
class Column(NamedTuple):
    """One measure's part of the table, by model and by slot."""

    values: Array  # an `Interval`'s four fields, and then the apparent estimate
    is_known: Array  # whether each has been computed
    notes: list[MethodNote]  # from the code that computed them


@stored_as("estimate table")
@dataclass(kw_only=True)
class EstimateTable:
    """Each estimate is computed by its section when first read, and then kept.

    A measure's estimates lie in *slots*: slot 0 is for all rows, and slot k + 1 for
    segment k.
    """

    models: list[Label]
    segments: list[Label]
    sections: list[Section]
    n_rows: float  # that were observed
    segment_sizes: Array | None
    # The names of measures that would mislead here, each with the reason.
    withheld: dict[str, str] = field(default_factory=dict)
    # By default all of the sections'. They are stored, so no later release adds any.
    measures: list[MeasureKey] = field(default_factory=list)
    columns: dict[str, Column] = field(default_factory=dict)  # by the measure's name

    def __post_init__(self) -> None:
        # Expected estimates take over the keys of the observed ones they stand for.
        sections = {key: section for section in self.sections for key in section.titles}
        if not self.measures:
            self.measures = [key for key in sections if key.name not in self.withheld]
        self._sections = {key: sections[key] for key in self.measures}
        self._keys = {key.name: key for key in self.measures}

        for key in self.measures:
            if self._keys[key.name] != key:
                raise ValueError(
                    f"Two measures would both be named {key.name!r}. Rename the class, "
                    "action or grade that it holds."
                )

    def __contains__(self, measure: MeasureKey) -> bool:
        return measure in self._sections

    @property
    def level(self) -> float:
        """The confidence level."""
        return self.sections[0].level

    @property
    def decisions(self) -> DecisionSection | None:
        """The section on the models' decisions, if they made any."""
        first = self.sections[0]
        return first if isinstance(first, DecisionSection) else None

    @cached_property
    def is_expected(self) -> bool:
        """Whether some rows have no outcome, and count by their risks."""
        return any(isinstance(section, ExpectedSection) for section in self.sections)

    @cached_property
    def is_over_time(self) -> bool:
        """Whether the segments follow one another in time."""
        return len(self.segments) > 1 and all(map(_is_time, self.segments))

    @property
    def latest_period(self) -> int:
        """The last segment in time, which an ordered categorical may put anywhere."""
        return max(range(len(self.segments)), key=lambda k: str(self.segments[k]))

    def section(self, measure: MeasureKey) -> Section:
        """Return the section that computes a measure."""
        return self._sections[measure]

    def title(self, measure: MeasureKey) -> str:
        """Return a measure's name in words."""
        return self.indented_title(measure).strip()

    def indented_title(self, measure: MeasureKey) -> str:
        """Return the title as a table prints it, indented below its action or grade."""
        return self._sections[measure].titles[measure]

    def shape(self, measure: MeasureKey) -> tuple[int, int]:
        """Return how many models and slots a measure has."""
        section = self._sections[measure]
        n_segments = len(self.segments) if section.has_segments else 0
        return section.n_models, 1 + n_segments

    def find_measure(self, name: str) -> MeasureKey:
        """Return the measure that a user means, by any of its names."""
        if isinstance(name, str) and name not in self._keys:
            name = _canonical_name(name)
        if isinstance(name, str) and name in self.withheld:
            raise ValueError(self.withheld[name])
        check_choice("measure", name, self._keys)
        return self._keys[name]

    def find_measures(self, names: str | Iterable[str]) -> list[MeasureKey]:
        """Return the measures that a user means by one name or several."""
        names = [names] if isinstance(names, str) else list(names)
        refuse_empty("measures", len(names))
        return [self.find_measure(name) for name in names]

    def find_model(self, name: Label, measure: MeasureKey | None = None) -> int:
        """Return a model's index. None is the first."""
        index = 0 if name is None else _index_of("model", name, self.models)
        if measure is not None and index >= self._sections[measure].n_models:
            raise ValueError(
                f"The model {name!r} has no {measure.name}: it is only decisions."
            )
        return index

    def find_segment(
        self, name: Label, measure: MeasureKey | None = None
    ) -> int | None:
        """Return a segment's index. None is all rows."""
        if name is None:
            return None
        self.require_segments(measure)
        return _index_of("segment", name, self.segments)

    def require_segments(self, measure: MeasureKey | None = None) -> None:
        """Refuse a question about segments that there are no estimates for."""
        if not self.segments:
            raise ValueError("This report has no segments. Make it with by=...")
        if measure is not None and not self._sections[measure].has_segments:
            raise ValueError(f"The {measure.name} is the same in every segment.")

    def values(
        self,
        measure: MeasureKey,
        models: Iterable[int] | None = None,
        slots: Iterable[int] | None = None,
    ) -> Array:
        """Return an array of `Column` field by model by slot.

        At least the given models and slots are computed; by default, all.
        """
        n_models, n_slots = self.shape(measure)
        if measure.name not in self.columns:
            values = np.full((len(Interval._fields) + 1, n_models, n_slots), np.nan)
            is_known = np.zeros((n_models, n_slots), dtype=bool)
            self.columns[measure.name] = Column(values, is_known, notes=[])

        model_indices = np.arange(n_models) if models is None else np.unique([*models])
        wanted = np.arange(n_slots) if slots is None else np.unique([*slots])
        # A section estimates either all rows or some segments, in one call.
        self._fill(measure, model_indices, wanted[wanted == 0])
        self._fill(measure, model_indices, wanted[wanted > 0])
        return self.columns[measure.name].values

    def _fill(self, measure: MeasureKey, models: Array, slots: Array) -> None:
        column = self.columns[measure.name]
        is_missing = ~column.is_known[np.ix_(models, slots)]
        if not is_missing.any():
            return
        models = models[is_missing.any(axis=1)]
        slots = slots[is_missing.any(axis=0)]
        segments = None if slots[0] == 0 else slots - 1

        # An empty cell or a one-class segment makes NaN, which is the answer.
        with taking_notes() as notes, np.errstate(all="ignore"):
            estimates = self._sections[measure].estimates(measure, models, segments)

        column.values[: len(estimates), models[:, None], slots] = estimates
        column.is_known[np.ix_(models, slots)] = True
        column.notes[:] = sorted(notes.union(column.notes))

    def interval(
        self, measure: MeasureKey, model: int = 0, segment: int | None = None
    ) -> Interval:
        """Return one estimate with its limits."""
        interval, _ = self._cell(measure, model, segment)
        return interval

    def apparent(self, measure: MeasureKey, model: int, segment: int | None) -> float:
        """Return one estimate before its correction for optimism."""
        _, apparent = self._cell(measure, model, segment)
        return apparent

    def _cell(
        self, measure: MeasureKey, model: int, segment: int | None
    ) -> tuple[Interval, float]:
        slot = 0 if segment is None else segment + 1
        values = self.values(measure, [model], [slot])[:, model, slot]
        estimate, low, high, std_error, apparent = values.tolist()
        return Interval(estimate, low, high, std_error), apparent

    def notes(self, measure: MeasureKey) -> list[MethodNote]:
        """Return the steps of the method behind all of a measure's estimates."""
        self.values(measure)
        return self.columns[measure.name].notes

    def has_apparent(self, measure: MeasureKey, model: int) -> bool:
        """Tell whether an estimate is of a rule that was validated on these rows."""
        decisions = self.decisions
        if decisions is None or self._sections[measure] is not decisions:
            return False
        return decisions.has_apparent[model]

    def is_share(self, measure: MeasureKey) -> bool:
        """Tell whether a measure is a share of some rows, or of pairs of them."""
        return self._sections[measure].is_share(measure)

    def is_ratio(self, measure: MeasureKey) -> bool:
        """Tell whether a measure is a ratio, for which 1 means no difference."""
        return self._sections[measure].is_ratio(measure)

    def chance(self, measure: MeasureKey) -> float:
        """Return the value below which a score is perhaps reversed."""
        return self._sections[measure].chance(measure)

    def reference(self, measure: MeasureKey) -> float | None:
        """Return the value of guessing, or of perfect calibration, if there is one."""
        if self.is_ratio(measure):
            return 1.0
        chance = self.chance(measure)
        if math.isfinite(chance):
            return chance
        return _REFERENCE_VALUES.get(measure.family)

    def confusion(
        self, model: int, segment: int | None
    ) -> dict[Label, dict[Label, float]]:
        """Return the rows of each true class that got each action, as counted."""
        decisions = self.decisions
        if decisions is None:
            raise ValueError("This report is of rankings, and so holds no decisions.")
        counts = decisions.confusion(model, segment).tolist()
        return {
            label: dict(zip(decisions.actions, of_class, strict=True))
            for label, of_class in zip(decisions.classes, counts, strict=True)
        }


def _is_time(segment: Label) -> bool:
    is_period = type(segment).__name__ == "Period"  # pandas may not be installed
    if is_period or isinstance(segment, datetime.date):
        return True
    return isinstance(segment, str) and _PERIOD.fullmatch(segment) is not None


def _canonical_name(name: str) -> str:
    """Resolve an alias, and respell a threshold such as [.20] as [0.2]."""
    match = _NET_BENEFIT_NAME.fullmatch(name)
    if match is None:
        return ALIASES.get(name, name)
    return f"{match['family']}[{float(match['threshold']):.12g}]"


def _index_of(what: str, name: object, names: list[Label]) -> int:
    """Find a name. A date equals its midnight, and NumPy's times equal Python's."""
    if isinstance(name, Hashable):
        comparable = names if name in names else list(map(_as_datetime, names))
        for spelling in (name, _as_datetime(name)):
            if spelling in comparable:
                return comparable.index(spelling)
    raise ValueError(f"{what}={name!r} is not among this report's: {listed(names)}.")


def _as_datetime(name: Label) -> Label:
    if isinstance(name, np.datetime64) or type(name) is datetime.date:
        return np.array(name, dtype="M8[us]").item()
    return name


def title_in_sentence(title: str) -> str:
    """Write a measure's title as within a sentence, where only names keep a capital."""
    first_word, *_ = title.split()
    is_name = first_word.endswith("'s") or first_word in ("Brier", "Gini")
    is_common = first_word[1:].islower() and first_word.isalpha() and not is_name
    return title[0].lower() + title[1:] if is_common else title
