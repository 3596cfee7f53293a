"""The pictures of a report's page, each with its text alternative."""

import base64
from collections.abc import Callable
from functools import partial
from io import BytesIO
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from skroc._costs.predictions import Columns
from skroc._plot.base import CurveDisplay
from skroc._plot.canvas import Axes, new_figure, off_screen
from skroc._plot.probabilities import NetBenefitDisplay, ReliabilityDisplay
from skroc._plot.report import ReportDisplay, draw_run_chart, fits_run_chart
from skroc._plot.roc import ROCDisplay
from skroc._plot.rule import describe_regions, describe_zones, draw_regions, draw_zones
from skroc._results.calibration import CalibrationSection
from skroc._results.decisions import NetBenefitSection
from skroc._results.measure_key import BRIER, MeasureKey
from skroc._results.plot_data import Regions, Zones
from skroc._results.rankings import FoldSection, TestSetSection
from skroc._results.results import Results
from skroc._results.table import EstimateTable
from skroc._roc.curve import ROCCurve, curve_from_tally
from skroc._roc.tally import count_scores
from skroc._validation.arrays import Array
from skroc._validation.messages import join_words
from skroc._validation.types import Label

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from skroc._report.report import Report

# In inches. Narrow enough that the text can still be read on a phone.
_WIDTH = 5.4
_HEIGHT = 3.9
# One for each curve, to tell the models apart where colour cannot.
_LINE_STYLES = ("-", "--", "-.", ":")


class Picture(NamedTuple):
    """A PNG in base 64, and what it shows."""

    data: str
    description: str


def page_pictures(
    report: "Report", results: Results, measures_over_time: list[MeasureKey], lead: int
) -> dict[str, Picture]:
    """Draw the pictures that a report allows, keyed by their names in the template.

    Of many models, the `lead` is always among those that are drawn.
    """
    with off_screen():
        pictures = {
            "rule": _rule_picture(results.rule_picture),
            "run": _run_chart(results, measures_over_time),
            "forest": _forest_plot(report),
            "roc": _roc_picture(results, lead),
        } | _risk_pictures(results.table, lead)
    return {name: picture for name, picture in pictures.items() if picture is not None}


def _rule_picture(rule: Zones | Regions | None) -> Picture | None:
    if rule is None:
        return None
    if isinstance(rule, Zones):
        return _draw(partial(draw_zones, rule), describe_zones(rule))
    return _draw(partial(draw_regions, rule), describe_regions(rule))


def _run_chart(results: Results, measures: list[MeasureKey]) -> Picture | None:
    if not fits_run_chart(results.table, measures):
        return None
    figure = new_figure((_WIDTH, 0.7 + 1.4 * len(measures)))
    draw_run_chart(results, measures, figure.subplots(len(measures), sharex=True))
    titles = join_words(map(results.table.title, measures))
    description = f"{titles}, over time. The tables below hold the same figures."
    return _encode(figure, description)


def _forest_plot(report: "Report") -> Picture:
    description = "The main figures with their intervals, which the tables hold too."
    return _encode(ReportDisplay(report).plot().figure_, description)


def _roc_picture(results: Results, lead: int) -> Picture | None:
    table = results.table
    description = (
        "The ROC curve: the share of positive rows flagged, against the share of "
        "negative ones flagged, as the cut moves. The nearer the top left, the better."
    )
    section = table.sections[0]
    if isinstance(section, TestSetSection) and section.labels.positive is not None:
        is_positive = section.labels.is_positive
        curves = _curves(
            table, is_positive, section.scores, section.units.weights, lead
        )
        return _overlay(ROCDisplay, curves, section.n_models, description)

    roc = results.roc_picture
    if roc is None:
        return None
    auc = MeasureKey("ranking", "auc")
    if auc in table and isinstance(table.section(auc), FoldSection):
        description += (
            " It pools the rows of all folds, so its area can differ a little from the "
            "tables' AUC, which is the mean over the folds."
        )
    display = partial(
        ROCDisplay, threshold=roc.threshold, greater_is_positive=roc.greater_is_positive
    )
    return _overlay(display, {roc.name: roc.curve}, 1, description)


def _risk_pictures(table: EstimateTable, lead: int) -> dict[str, Picture]:
    """Draw the reliability curve and, if no rule was chosen, the decision curve."""
    section = table.section(BRIER) if BRIER in table else None
    if not isinstance(section, CalibrationSection):
        return {}
    if section.is_positive.all() or not section.is_positive.any():
        return {}

    curves = _curves(
        table, section.is_positive, section.risks, section.units.weights, lead
    )
    # Bands take the rows to be independent and counted, and several would be a blur.
    are_plain_rows = section.units.is_counted and not section.is_reweighted
    level = table.level if are_plain_rows and len(curves) == 1 else None

    reliability = _overlay(
        partial(ReliabilityDisplay, confidence_level=level),
        curves,
        section.n_models,
        "How often each predicted risk came true. Right risks follow the dotted "
        "diagonal; under it they are too high, and over it too low.",
    )
    if table.decisions is not None:
        return {"reliability": reliability}

    thresholds = _threshold_grid(table, section.risks[0])
    benefit = _overlay(
        partial(NetBenefitDisplay, confidence_level=level, thresholds=thresholds),
        curves,
        section.n_models,
        "The net benefit of acting from each risk upward: positives found, minus "
        "false positives weighted by that risk's odds. The highest line is the best "
        "policy.",
    )
    return {"reliability": reliability, "benefit": benefit}


def _threshold_grid(table: EstimateTable, risks: Array) -> Array:
    """Return thresholds that cover most of the risks, and all that the user gave."""
    highest = max(np.quantile(risks, 0.95), 0.01)
    for section in table.sections:
        if isinstance(section, NetBenefitSection):
            highest = max(*section.thresholds, highest)
    return np.linspace(0, min(1.2 * highest, 0.99), 50)[1:]


def _curves(
    table: EstimateTable,
    is_positive: Array,
    columns: Columns,
    weights: Array,
    lead: int,
) -> dict[Label, ROCCurve]:
    """Return the curves of the lead and the first others. A lone one needs no name."""
    others = [model for model in range(len(columns)) if model != lead]
    curves = {}
    for model in sorted([lead, *others[: len(_LINE_STYLES) - 1]]):
        tally = count_scores(is_positive, columns[model], weights)
        name = table.models[model] if others else None
        curves[name] = curve_from_tally(tally, (0, 1), 1)
    return curves


def _overlay(
    make_display: Callable[..., CurveDisplay],
    curves: dict[Label, ROCCurve],
    n_models: int,
    description: str,
) -> Picture:
    """Draw several models' curves on the same axes."""

    def draw(ax: Axes) -> None:
        for (name, curve), style in zip(curves.items(), _LINE_STYLES, strict=False):
            make_display(curve, name=name, linestyle=style).plot(ax)

    if n_models > len(curves):
        description += f" Only {len(curves)} of {n_models:,} models are drawn."
    return _draw(draw, description)


def _draw(draw: Callable[[Axes], object], description: str) -> Picture:
    figure = new_figure((_WIDTH, _HEIGHT))
    draw(figure.subplots())
    return _encode(figure, description)


def _encode(figure: "Figure", description: str) -> Picture:
    png = BytesIO()
    # Without matplotlib's version in it, the same picture is the same bytes.
    figure.savefig(png, format="png", dpi=200, metadata={"Software": None})
    return Picture(base64.b64encode(png.getvalue()).decode(), description)
