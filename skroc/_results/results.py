"""All that a report holds: its table, its alerts, and what is said of its rows."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self, TypeAlias

from skroc._persistence.records import stored_as
from skroc._results.measure_key import MeasureKey
from skroc._results.plot_data import Regions, RocPicture, Zones
from skroc._results.table import EstimateTable
from skroc._validation.types import Label

AlertKind: TypeAlias = Literal[
    "action_shift",
    "biased_costs",
    "broken_limit",
    "contradicted_risks",
    "miscalibration",
    "no_guarantee",
    "reversed_score",
    "score_shift",
    "training_rows",
    "unmet_floor",
]


@stored_as("alert")
class Alert(str):
    """A sentence on what needs attention, which also says what it is about.

    :attr:`Report.alerts` lists them. In a report that was stored before alerts had
    attributes, they are all None.

    Attributes
    ----------
    kind : str
        ``"broken_limit"``, ``"unmet_floor"``, ``"no_guarantee"``, ``"score_shift"``,
        ``"action_shift"``, ``"contradicted_risks"``, ``"miscalibration"``,
        ``"reversed_score"``, ``"biased_costs"`` or ``"training_rows"``.
    measure : str or None
        The measure that it is about, if there is just one.
    segment : label or None
        The segment that it is about, if it is about that one alone.

    Examples
    --------
    >>> from skroc import risk_report
    >>> (alert,) = risk_report([0, 0, 0, 1] * 100, [0.6] * 400).alerts
    >>> alert.kind, alert.measure, "too high" in alert
    ('miscalibration', 'observed_over_expected', True)
    """

    # The constructor's arguments, which `stored_as` writes as it does a named tuple's.
    _fields = ("text", "kind", "measure", "segment")
    kind: AlertKind | None
    measure: str | None
    segment: Label

    def __new__(
        cls,
        text: str,
        kind: AlertKind | None = None,
        measure: str | None = None,
        segment: Label = None,
    ) -> Self:
        """Give a sentence its attributes."""
        alert = super().__new__(cls, text)
        alert.kind = kind
        alert.measure = measure
        alert.segment = segment
        return alert

    @property
    def text(self) -> str:
        """The sentence, as a plain string."""
        return str(self)


@stored_as("fact")
class Fact(NamedTuple):
    """A sentence above the table. The page shows a rule and segments in other ways."""

    text: str
    topic: Literal["rows", "rule", "segments"] = "rows"


@stored_as("results")
@dataclass(frozen=True, kw_only=True)
class Results:
    """What `build_report` makes, and what text, pages and plots read."""

    title: str
    table: EstimateTable
    printed: list[MeasureKey]  # the few measures that most readers want
    compared: list[MeasureKey]  # whose differences are printed, if not the usual ones
    facts: list[Fact]
    alerts: list[Alert]
    checks: list[AlertKind]  # the alerts that were looked for
    reversed_models: list[int]  # whose AUC is significantly below a half
    # How the paragraph on methods opens, and the sources that it cites.
    background: list[str]
    references: list[str]
    limits: dict[str, float]  # the rule's caps and floors, by the measure's name

    # For the page.
    positive_name: str  # what a report of scores calls the positive class
    rule_picture: Zones | Regions | None
    roc_picture: RocPicture | None
    # The baselines of a stored report, if they cannot be compared with its model.
    incomparable: list[Label] = field(default_factory=list)
