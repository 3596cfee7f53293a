"""A report by month, or other time, as a run."""

import datetime
import re
from numbers import Real
from typing import Any

import numpy as np

from .._inputs._arrays import Array
from ._canvas import INK, PALETTE, draw_legend, label_axes, new_figure, plain, wrapped
from ._drawn import Drawn

_MOST_PANELS, _MOST_MODELS, _MOST_TICKS = 12, 4, 12
# Text that sorts as time does, such as "2026-03" or "2026Q1".
_PERIOD = re.compile(r"\d{4}[-/_ ]?(Q\d|[WM]?\d\d([-/]\d\d)?)")


def are_times(contents: Drawn) -> bool:
    """Tell whether the segments follow one another in time."""

    def is_time(name: Any) -> bool:
        if isinstance(name, Real) and not isinstance(name, bool):
            return contents.is_expected
        is_period = type(name).__name__ == "Period" or _PERIOD.fullmatch(str(name))
        return isinstance(name, datetime.date) or bool(is_period)

    return len(contents.segments) > 1 and all(map(is_time, contents.segments))


def is_run(contents: Drawn, measures: list[str]) -> bool:
    """Tell whether the segments are times, and the figures few enough to follow."""
    return (
        are_times(contents)
        and all(contents.shape(measure)[1] > 1 for measure in measures)
        and len(measures) <= _MOST_PANELS
        and len(contents.models) <= _MOST_MODELS
    )


def draw_run(contents: Drawn, measures: list[str], ax: Any) -> Array:
    """Draw each measure in a panel of its own, and return the axes."""
    if ax is None:
        figure = new_figure((6.2, 0.9 + 1.5 * len(measures)))
        ax = figure.subplots(len(measures), sharex=True)
    axes, times = np.ravel(ax), np.arange(len(contents.segments))
    for own, measure in zip(axes, measures, strict=True):
        models = range(contents.shape(measure)[0])
        table = contents.table(measure, models, times + 1)[:3, :, 1:]
        for model in models:
            value, low, high = np.where(np.isfinite(table), table, np.nan)[:, model]
            name = plain(contents.models[model]) if len(models) > 1 else None
            style = {"color": PALETTE[model], "marker": "osD^"[model], "markersize": 4}
            own.plot(times, value, label=name, **style)
            own.fill_between(times, low, high, color=PALETTE[model], alpha=0.18, lw=0)
        if (limit := contents.limits.get(measure)) is not None:
            own.axhline(limit, color=INK, ls="--", lw=1, label=f"limit {limit:g}")
        if measure.startswith("observed_over_expected"):
            own.axhline(1, color=INK, ls=":", lw=1)
        if limit is not None or (len(models) > 1 and own is axes[0]):
            draw_legend(own, "best", ncols=3)
        title = (
            f"{contents.titles[measure].strip()}, with {100 * contents.level:g}% band"
        )
        own.set_title(wrapped(title), loc="left", fontsize="medium", parse_math=False)
        own.grid(color="0.92")
        own.set_axisbelow(True)
        label_axes(own, "", "")
        shown = times[:: -(-len(times) // _MOST_TICKS)]
        labels = [str(contents.segments[k]).removesuffix(" 00:00:00") for k in shown]
        tilt = {"rotation": 45, "ha": "right"} if len(labels[-1]) > 4 else {}
        own.set_xticks(shown, labels, fontsize="small", **tilt)
    return axes
