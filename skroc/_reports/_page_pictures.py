"""The pictures of a report's page, each with its text alternative."""

import base64
from collections.abc import Callable
from functools import partial
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np

from .._curve._roc import ROCCurve, curve_from_tally
from .._curve._tally import count_scores
from .._inference._units import Units
from .._inputs._arrays import Array
from .._inputs._messages import in_a_row
from .._plot._canvas import new_axes, new_figure, off_screen
from .._plot._forest import ReportDisplay
from .._plot._net_benefit import NetBenefitDisplay
from .._plot._reliability import ReliabilityDisplay
from .._plot._roc import ROCDisplay
from .._plot._run import are_times, draw_run, is_run
from ._calibration import Calibration
from ._contents import Contents
from ._rankings import TestSetRankings
from ._risk_bands import NetBenefits

# In inches. Narrow enough that its text can still be read on a phone.
_WIDTH, _HEIGHT = 5.4, 3.9
_MOST_CURVES = 4


class Picture(NamedTuple):
    """A PNG in base 64, and what it shows."""

    data: str
    description: str


def page_pictures(
    report: Any, contents: Contents, measures: list[str]
) -> dict[str, Picture]:
    """Draw those that the report allows, by their place on the page.

    `measures` are those that are followed over time.
    """
    pictures = {}
    if contents.picture is not None:
        pictures["rule"] = _drawn(contents.picture.draw, contents.picture.description())
    with off_screen():
        if are_times(contents) and is_run(contents, measures):
            figure = new_figure((_WIDTH, 0.7 + 1.4 * len(measures)))
            draw_run(contents, measures, figure.subplots(len(measures), sharex=True))
            titles = in_a_row(contents.titles[measure].strip() for measure in measures)
            text = f"{titles}, over time. The tables below hold the same figures."
            pictures["run"] = _saved(figure, text)
        text = "The main figures with their intervals, which the tables hold too."
        pictures["forest"] = _saved(ReportDisplay(report).plot().figure_, text)
    return pictures | _of_rankings(contents) | _of_risks(contents)


def _drawn(draw: Callable[[Any], object], description: str) -> Picture:
    with off_screen():
        draw(ax := new_axes(size=(_WIDTH, _HEIGHT)))
    return _saved(ax.figure, description)


def _saved(figure: Any, description: str) -> Picture:
    figure.savefig(png := BytesIO(), format="png", dpi=200, metadata={"Software": None})
    return Picture(base64.b64encode(png.getvalue()).decode(), description)


def _curves(
    contents: Contents, positive: Array, columns: Any, units: Units
) -> dict[Any, ROCCurve]:
    """Return the first few models' curves. A lone one needs no name."""
    names = contents.models[:_MOST_CURVES] if len(columns) > 1 else [None]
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


def _of_rankings(contents: Contents) -> dict[str, Picture]:
    section, curves = contents.sections[0], contents.curves
    text = (
        "The ROC curve: the share of positive cases caught, against the share of "
        "negative ones flagged, as the cut moves. The nearer the top left, the better."
    )
    n_models = len(curves)
    if isinstance(section, TestSetRankings) and section.rows.multi_class is None:
        positive, units, columns, *_ = section.rows
        curves, n_models = _curves(contents, positive, columns, units), len(columns)
    elif curves and not isinstance(contents.owners.get("auc"), TestSetRankings | None):
        text += (
            " It pools the rows of all folds, so its area can differ a little from the "
            "tables' AUC, which is the mean over the folds."
        )
    if not curves:
        return {}
    return {
        "roc": _overlaid(ROCDisplay, curves, n_models, text, **contents.curve_options)
    }


def _of_risks(contents: Contents) -> dict[str, Picture]:
    section = contents.owners.get("brier")
    if not isinstance(section, Calibration) or np.ptp(1 * section.is_positive) == 0:
        return {}
    curves = _curves(contents, section.is_positive, section.risks, section.units)
    # Bands take the rows to be independent and counted, and several would be a blur.
    has_band = section.units.is_counted and not section.is_restated and len(curves) == 1
    level = contents.level if has_band else None
    overlaid = partial(
        _overlaid, curves=curves, n_models=section.n_models, confidence_level=level
    )
    text = (
        "How often each predicted risk came true. Right risks follow the dotted "
        "diagonal; under it they are too high, and over it too low."
    )
    pictures = {"reliability": overlaid(ReliabilityDisplay, text=text)}
    if contents.decisions is None:
        given = [
            own.thresholds[-1]
            for own in contents.sections
            if isinstance(own, NetBenefits)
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
