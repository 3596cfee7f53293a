"""The pictures of a report's page, each with its text alternative."""

import base64
from collections.abc import Callable, Sequence
from functools import cache, partial
from importlib.util import find_spec
from io import BytesIO
from typing import Any, NamedTuple, Protocol

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from skroc._plot.canvas import new_axes, new_figure, off_screen
from skroc._plot.report import ReportDisplay, draw_run, is_run
from skroc._plot.risk import NetBenefitDisplay, ReliabilityDisplay
from skroc._plot.roc import ROCDisplay
from skroc._plot.rule import describe_regions, describe_zones, draw_regions, draw_zones
from skroc._render.methods import Methods
from skroc._render.summary import (
    Differences,
    RankingSummary,
    RiskSummary,
    Summary,
    summary_of_rules,
    time_in_words,
)
from skroc._render.tables import (
    UNADJUSTED,
    Grid,
    about_counts,
    counts,
    differences,
    figures,
    limits_in_words,
    n_labels,
    number,
)
from skroc._results.calibration import CALIBRATION_TITLES, CalibrationSection
from skroc._results.decisions import NetBenefitSection
from skroc._results.drift import RiskCheckSection
from skroc._results.measure_key import BRIER, SCORE_SHIFT, MeasureKey, decision_key
from skroc._results.plot_data import Zones
from skroc._results.rankings import FoldSection, TestSetSection
from skroc._results.results import Results
from skroc._results.table import EstimateTable
from skroc._roc.curve import ROCCurve, curve_from_tally
from skroc._roc.tally import count_scores
from skroc._stats.design import Units
from skroc._stats.result_types import Interval
from skroc._validation.arrays import Array
from skroc._validation.messages import join_words

# In inches. Narrow enough that its text can still be read on a phone.
_WIDTH, _HEIGHT = 5.4, 3.9
_MOST_CURVES = 4

# Tables of up to three times as many lines are shown whole.
_PAGE_LINES, _NOTEBOOK_LINES = 100, 30
_MOST_SEGMENTS, _MOST_COUNTED, _MOST_LABELS = 12, 5, 12


class Picture(NamedTuple):
    """A PNG in base 64, and what it shows."""

    data: str
    description: str


def page_pictures(
    report: Any, results: Results, measures: list[MeasureKey]
) -> dict[str, Picture]:
    """Draw those that the report allows, by their place on the page.

    `measures` are those that are followed over time.
    """
    table, rule = results.table, results.rule_picture
    pictures = {}
    if isinstance(rule, Zones):
        pictures["rule"] = _drawn(partial(draw_zones, rule), describe_zones(rule))
    elif rule is not None:
        pictures["rule"] = _drawn(partial(draw_regions, rule), describe_regions(rule))
    with off_screen():
        if is_run(table, measures):
            figure = new_figure((_WIDTH, 0.7 + 1.4 * len(measures)))
            draw_run(results, measures, figure.subplots(len(measures), sharex=True))
            titles = join_words(table.title(measure) for measure in measures)
            text = f"{titles}, over time. The tables below hold the same figures."
            pictures["run"] = _saved(figure, text)
        text = "The main figures with their intervals, which the tables hold too."
        pictures["forest"] = _saved(ReportDisplay(report).plot().figure_, text)
    return pictures | _of_rankings(results) | _of_risks(table)


def _drawn(draw: Callable[[Any], object], description: str) -> Picture:
    with off_screen():
        draw(ax := new_axes(size=(_WIDTH, _HEIGHT)))
    return _saved(ax.figure, description)


def _saved(figure: Any, description: str) -> Picture:
    figure.savefig(png := BytesIO(), format="png", dpi=200, metadata={"Software": None})
    return Picture(base64.b64encode(png.getvalue()).decode(), description)


def _curves(
    table: EstimateTable, positive: Array, columns: Any, units: Units
) -> dict[Any, ROCCurve]:
    """Return the first few models' curves. A lone one needs no name."""
    names = table.models[:_MOST_CURVES] if len(columns) > 1 else [None]
    return {
        name: curve_from_tally(count_scores(positive, column, units.weights), (0, 1), 1)
        for name, column in zip(names, columns, strict=False)
    }


def _overlaid(
    kind: Any, curves: dict[Any, ROCCurve], n_models: int, text: str, **options: Any
) -> Picture:
    def draw(ax: Any) -> None:
        # Dashes tell the models apart where colour cannot.
        for (name, curve), dashes in zip(
            curves.items(), ["-", "--", "-.", ":"], strict=False
        ):
            kind(curve, name=name, linestyle=dashes, **options).plot(ax)

    if n_models > len(curves):
        text += f" Only the first {len(curves)} of {n_models:,} models are drawn."
    return _drawn(draw, text)


def _of_rankings(results: Results) -> dict[str, Picture]:
    table, roc = results.table, results.roc_picture
    section = table.sections[0]
    text = (
        "The ROC curve: the share of positive cases caught, against the share of "
        "negative ones flagged, as the cut moves. The nearer the top left, the better."
    )
    if isinstance(section, TestSetSection) and section.labels.positive is not None:
        is_positive = section.labels.is_positive
        curves = _curves(table, is_positive, section.scores, section.units)
        return {"roc": _overlaid(ROCDisplay, curves, section.n_models, text)}
    if roc is None:
        return {}
    auc = MeasureKey("ranking", "auc")
    if auc in table and isinstance(table.section(auc), FoldSection):
        text += (
            " It pools the rows of all folds, so its area can differ a little from the "
            "tables' AUC, which is the mean over the folds."
        )
    picture = _overlaid(
        ROCDisplay,
        {roc.name: roc.curve},
        1,
        text,
        threshold=roc.threshold,
        greater_is_positive=roc.greater_is_positive,
    )
    return {"roc": picture}


def _of_risks(table: EstimateTable) -> dict[str, Picture]:
    section = table.section(BRIER) if BRIER in table else None
    if (
        not isinstance(section, CalibrationSection)
        or np.ptp(1 * section.is_positive) == 0
    ):
        return {}
    curves = _curves(table, section.is_positive, section.risks, section.units)
    # Bands take the rows to be independent and counted, and several would be a blur.
    has_band = (
        section.units.is_counted and not section.is_reweighted and len(curves) == 1
    )
    level = table.level if has_band else None
    overlaid = partial(
        _overlaid, curves=curves, n_models=section.n_models, confidence_level=level
    )
    text = (
        "How often each predicted risk came true. Right risks follow the dotted "
        "diagonal; under it they are too high, and over it too low."
    )
    pictures = {"reliability": overlaid(ReliabilityDisplay, text=text)}
    if table.decisions is None:
        given = [
            own.thresholds[-1]
            for own in table.sections
            if isinstance(own, NetBenefitSection)
        ]
        top = max([*given, np.quantile(section.risks[0], 0.95), 0.01])
        thresholds = np.linspace(0, min(1.2 * top, 0.99), 50)[1:]
        text = (
            "The net benefit of acting from each risk upward: true cases found, less "
            "false alarms at that risk's odds. The highest line is the best policy."
        )
        pictures["benefit"] = overlaid(
            NetBenefitDisplay, text=text, thresholds=thresholds
        )
    return pictures


class Reported(Protocol):
    """What the page asks of a report, beyond its table."""

    def ratio(self, measure: str, *, segments: Sequence[Any], model: Any) -> Interval:
        """Return one segment's figure over another's."""


class Table(NamedTuple):
    """Rows of text, of which the first is the heading."""

    caption: str
    grid: Grid
    notes: Sequence[str] = ()

    @property
    def n_labels(self) -> int:
        """The columns of words, which come before those of numbers."""
        return n_labels(self.grid)


@cache
def _templates() -> Environment:
    return Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def html_tables(results: Results, tests: Differences) -> str:
    """Return what a notebook shows."""
    tables = _main_tables(results, tests, _NOTEBOOK_LINES)
    template = _templates().get_template("notebook.html")
    return template.render(results=results, tables=tables)


def html_page(
    report: Reported, results: Results, tests: Differences, methods: Methods
) -> str:
    """Return a whole page."""
    table = results.table
    summary = _summary(results, tests)
    can_draw = find_spec("matplotlib") is not None
    followed = summary.by_segment() + ([SCORE_SHIFT] if SCORE_SHIFT in table else [])
    calibration = [
        measure
        for measure in table.measures
        if measure in CALIBRATION_TITLES
        or isinstance(table.section(measure), RiskCheckSection)
    ]
    rest = [measure for measure in table.measures if measure not in results.printed]
    tables = _main_tables(results, tests, _PAGE_LINES) + _count_tables(table)
    if rest:
        tables.append(Table("Other measures", *figures(table, rest, _PAGE_LINES)))
    with np.errstate(all="ignore"):
        return (
            _templates()
            .get_template("page.html")
            .render(
                results=results,
                has_brier=BRIER in table,
                summary=summary,
                can_draw=can_draw,
                pictures=page_pictures(report, results, followed) if can_draw else {},
                segments=_segment_tables(report, summary),
                is_run=table.is_over_time,
                calibration=_overall(table, calibration),
                grades=_grade_table(summary),
                tables=tables,
                methods=methods.lines,
                references=methods.references,
            )
        )


def _summary(results: Results, tests: Differences) -> Summary:
    if results.table.decisions is not None:
        return summary_of_rules(results, tests, results.table.decisions)
    has_risks = BRIER in results.printed
    return (RiskSummary if has_risks else RankingSummary)(results, tests)


def _main_tables(results: Results, tests: Differences, most: int) -> list[Table]:
    table = results.table
    tables = [Table("Main measures", *figures(table, results.printed, most))]
    if len(grid := differences(table, tests)) > 1:
        tables.append(Table("Differences", grid, [UNADJUSTED]))
    return tables


def _count_tables(table: EstimateTable) -> list[Table]:
    if (section := table.decisions) is None:
        return []
    if len(section.actions) > _MOST_LABELS:
        return [Table("Counts", [], ["They are left out, since there are so many."])]
    notes = about_counts(table)
    if (n_more := len(table.models) - _MOST_COUNTED) > 0:
        notes.append(f"Those of {n_more:,} more rules are left out.")
    *others, last = (counts(table, k) for k in range(len(table.models))[:_MOST_COUNTED])
    return [*(Table("Counts", grid) for grid in others), Table("Counts", last, notes)]


def _overall(table: EstimateTable, measures: list[MeasureKey]) -> Table | None:
    """Return some measures on all rows."""
    if not measures:
        return None
    return Table("On all cases", *figures(table, measures, _NOTEBOOK_LINES, False))


def _grade_table(summary: Summary) -> Table | None:
    mean_risks = [key for key in summary.table.measures if key.family == "expected"]
    if not mean_risks:
        return None
    grid = [["Grade", "Share of cases", "Mean risk", "Observed rate"]]
    for mean_risk in mean_risks:
        (grade,) = mean_risk.arguments
        if risk := summary.card(mean_risk).value:
            share = summary.card(decision_key("share", grade)).value
            observed = summary.stated(decision_key("observed", grade))
            grid.append([grade, share, risk, observed])
    return Table("Each grade's risk, and what happened", grid)


def _segment_tables(report: Reported, summary: Summary) -> list[Table]:
    """Set the largest segments against the very largest; or else show the latest."""
    table, sizes = summary.table, summary.table.segment_sizes
    if sizes is None:
        return []
    names, by_size = table.segments, np.argsort(-sizes, kind="stable").tolist()
    shown, largest, which = (
        sorted(by_size[:_MOST_SEGMENTS]),
        by_size[0],
        "more segments, none larger,",
    )
    heading = ["Segment", "Cases", "Figure", "Ratio"]
    if is_run := table.is_over_time:
        shown, which = list(range(len(names)))[-2 * _MOST_SEGMENTS :], "earlier periods"
    notes = []
    if n_hidden := len(names) - len(shown):
        notes = [f"{n_hidden:,} {which} are left out."]

    def ratio(measure: MeasureKey, segment: int) -> str:
        pair = [
            table.interval(measure, summary.model, k)[0] for k in (segment, largest)
        ]
        if segment == largest or not (pair[0] >= 0 and pair[1] > 0):
            return "1 (the largest)" if segment == largest else ""
        value, low, high, _ = report.ratio(
            measure.name,
            segments=(names[segment], names[largest]),
            model=table.models[summary.model],
        )
        limits = limits_in_words(low, high, "{:.2f}".format if high < 10 else number)
        return f"{value:.2f} ({limits})" if limits else f"{value:.2f}"

    tables = []
    for measure in summary.by_segment():
        grid = [heading[:3] if is_run else heading]
        for k in shown:
            if summary.card(measure, segment=k).value:
                row = [
                    time_in_words(names[k]),
                    f"{sizes[k]:,.0f}",
                    summary.stated(measure, k),
                ]
                grid.append(row if is_run else [*row, ratio(measure, k)])
        lacking = len(shown) + 1 - len(grid)
        own = [f"In {lacking:,} of them it is undefined."] if lacking else []
        tables.append(Table(summary.caption(measure), grid, notes + own))
    return tables
