"""A fitted rule's zones along the score, or its regions in a plane."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import distance_transform_edt

from skroc._plot.canvas import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PURPLE,
    SKY,
    VERMILION,
    Axes,
    describe_class,
    draw_legend,
    draw_legend_above,
    escape_text,
    format_number,
    label_axes,
    legend_entry,
    new_axes,
    new_figure,
    thin_line,
    wrap_text,
)
from skroc._results.plot_data import Plane, Regions, Zones
from skroc._validation.arrays import Array
from skroc._validation.types import Label

# A zone's colour and hatching.
_ZONE_STYLES = (
    ("#FFFFFF", ""),  # left alone
    ("#E4E4E4", "///"),  # in between
    ("#FBEFD9", ""),  # acted on
    ("#E3F1EA", ""),  # any other
)

_GRID_HEIGHT = 300
_GRID_WIDTH = 600
_MARKERS = "oXs^Dv"
_ACTION_COLORS = (SKY, ORANGE, PURPLE, GREEN, BLUE, VERMILION, GREY)

# The accuracy of fewer rows is mostly chance, and would set the scale.
_MIN_COVERAGE = 0.02


class ActionDisplay:
    """The region of each action, with the held-out rows by true class.

    The classifier's ``plot`` draws it where there is no single threshold. Where two
    numbers do not settle a row's action, each row's mark shows its own instead. Of
    more than 2,000 rows in a class it draws a sample, and its title says so.

    Attributes
    ----------
    ax_, figure_
        Where it was drawn.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skroc import CostSensitiveThresholdClassifier
    >>> X, y = make_classification(200, random_state=0)
    >>> costs = {
    ...     0: {"pass": 0, "review": 1, "stop": 4},
    ...     1: {"pass": 9, "review": 1, "stop": 0},
    ... }
    >>> model = CostSensitiveThresholdClassifier(
    ...     LogisticRegression(), cost_matrix=costs
    ... )
    >>> display = model.fit(X, y).plot()
    """

    def __init__(self, regions: Regions) -> None:
        self._regions = regions

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on `ax`, or on a new figure, and set `ax_` and `figure_`."""
        if ax is None:
            ax = new_axes()
        title = f"Held-out rows{_describe_sample(self._regions)}"
        ax.set_title(wrap_text(title), loc="left", fontsize="medium")
        draw_regions(self._regions, ax)
        self.ax_ = ax
        self.figure_ = ax.figure
        return self


class CoverageCurve(NamedTuple):
    """The accuracy against the coverage, which is the share of rows decided."""

    coverages: Array  # rising, as ever less confident rows are decided
    accuracies: Array
    rule_coverage: float
    rule_accuracy: float
    min_accuracy: float | None


class AbstentionDisplay:
    """The zones on the held-out scores, and the accuracy against the share decided.

    :meth:`SelectiveClassifier.plot` draws it. The line takes the rows in the order of
    their calibrated confidence. A rule with a floor on each side need not lie on it.

    Attributes
    ----------
    ax_ : ndarray of two Axes
        The panels.
    figure_ : Figure
        The figure.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skroc import SelectiveClassifier
    >>> X, y = make_classification(200, random_state=0)
    >>> model = SelectiveClassifier(LogisticRegression(), min_accuracy=0.98)
    >>> display = model.fit(X, y).plot()
    """

    def __init__(self, zones: Zones, trade_off: CoverageCurve) -> None:
        self._zones = zones
        self._trade_off = trade_off

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def plot(self, ax: Sequence[Axes] | Array | None = None) -> Self:
        """Draw on two axes, or on a new figure, and set `ax_` and `figure_`."""
        if ax is None:
            ax = new_figure((11.5, 4.4)).subplots(1, 2, width_ratios=[1.3, 1])
        axes = np.ravel(ax)
        if len(axes) != 2:
            raise ValueError(f"ax must hold two axes, one per panel; got {len(axes)}.")
        zones_ax, coverage_ax = axes

        draw_zones(self._zones, zones_ax)
        zones_ax.set_title("Held-out rows", loc="left", fontsize="medium")
        _draw_coverage_curve(self._trade_off, coverage_ax)
        self.ax_ = axes
        self.figure_ = zones_ax.figure
        return self


def _draw_coverage_curve(curve: CoverageCurve, ax: Axes) -> None:
    shown = thin_line(curve.coverages)
    shown = shown[curve.coverages[shown] >= _MIN_COVERAGE]
    label = "the most confident rows"
    ax.plot(
        curve.coverages[shown], curve.accuracies[shown], color=BLUE, lw=1.8, label=label
    )
    if curve.min_accuracy is not None:
        label = f"floor {curve.min_accuracy:g}"
        ax.axhline(curve.min_accuracy, color=GREY, ls="--", lw=1, label=label)
    if curve.rule_coverage:
        x, y = curve.rule_coverage, curve.rule_accuracy
        label = f"the rule: {x:.0%} decided, {y:.1%} right"
        ax.plot(x, y, "o", color=INK, label=label, clip_on=False)

    ax.set_xlim(0, 1)
    label_axes(ax, "Share decided", "Accuracy among the decided")
    draw_legend(ax, "best")


# Zones along one score


def describe_zones(zones: Zones) -> str:
    """Say in words what the picture shows."""
    lower_name, upper_name = zones.sides
    sizes = "; ".join(
        f"{label}, {size:.0%} of the rows"
        for label, size in zip(_zone_labels(zones), zones.sizes, strict=True)
    )
    sides = f"Above the line: {upper_name}."
    if lower_name:
        sides += f" Below it: {lower_name}. Each is scaled to its own total."
    return f"The spread of {zones.score}. {sides} From left to right: {sizes}."


def _zone_labels(zones: Zones) -> list[str]:
    """Name each zone with its ends, so that no reader needs its colour."""
    if not zones.cuts:
        return zones.names
    named = zip(zones.spans, zones.names, strict=True)
    return [f"{span}: {name}" for span, name in named]


def draw_zones(zones: Zones, ax: Axes) -> None:
    """Draw one histogram up and the other down, with each zone shaded behind."""
    if zones.is_log:
        ax.set_xscale("log")
    left = min([zones.edges[0], *zones.cuts])
    right = max([zones.edges[-1], *zones.cuts])
    _shade_zones(zones, ax, left, right)

    lower_shares, upper_shares = zones.shares
    lower_name, upper_name = zones.sides
    depth = _draw_histogram(ax, zones.edges, lower_shares, lower_name, is_up=False)
    height = _draw_histogram(ax, zones.edges, upper_shares, upper_name, is_up=True)
    margin = 0.12 * (height + depth)
    for index, cut in enumerate(zones.cuts):
        # Neighbours are written at two heights, so that they do not overlap.
        label_y = -depth - margin * (1.2 + 0.7 * (index % 2))
        _draw_cut(ax, cut, zones.cut_labels[index], label_y)
    ax.axhline(0, color=INK, linewidth=0.8)

    ax.set_xlim(left, right)
    ax.yaxis.set_major_formatter(lambda share, _: f"{100 * abs(share):.3g}%")
    if zones.is_log:
        ax.xaxis.set_major_formatter(lambda score, _: format_number(score))
    label_axes(ax, escape_text(zones.score), "Share of each kind of row")
    bottom = -depth - (2.7 if len(zones.cuts) > 1 else 2.0) * margin
    is_wide = ax.bbox.width > 5.5 * ax.figure.dpi
    draw_legend_above(ax, bottom, height + margin, n_columns=3 if is_wide else 1)


def _shade_zones(zones: Zones, ax: Axes, left: float, right: float) -> None:
    ends = [left, *zones.cuts, right]
    for index, name in enumerate(_zone_labels(zones)):
        color, hatch = _ZONE_STYLES[zones.shadings[index] % len(_ZONE_STYLES)]
        ax.axvspan(
            ends[index],
            ends[index + 1],
            facecolor=color,
            hatch=hatch,
            edgecolor="0.75",
            lw=0.6,
            label=legend_entry(name, f"{zones.sizes[index]:.0%}"),
        )


def _draw_histogram(
    ax: Axes, edges: Array, shares: Array, name: str, *, is_up: bool
) -> float:
    """Draw a named histogram on one side of zero, and return the height it takes."""
    sign = 1 if is_up else -1
    color = VERMILION if is_up else BLUE
    height = max(shares.max(), 0.05)
    ax.stairs(sign * shares, edges, fill=True, color=color, alpha=0.85)
    ax.text(
        0.01,
        sign * height * 1.04,
        wrap_text(name),
        transform=ax.get_yaxis_transform(),
        va="bottom" if is_up else "top",
        color=color,
        weight="bold",
        parse_math=False,
        bbox={"facecolor": "white", "linewidth": 0, "pad": 1},
    )
    return height


def _draw_cut(ax: Axes, cut: float, label: str, label_y: float) -> None:
    ax.axvline(cut, color=INK, linestyle="--", linewidth=1.2)
    ax.annotate(
        label,
        (cut, label_y),
        ha="center",
        va="top",
        fontsize="small",
        bbox={"facecolor": "white", "edgecolor": INK, "linewidth": 0.6, "pad": 2},
    )


# Regions in a plane


def describe_regions(regions: Regions) -> str:
    """Say in words what the picture shows."""
    axes = " and ".join(filter(None, [regions.x_label, regions.y_label]))
    shares = "; ".join(
        f"{action}, {share:.0%}"
        for action, share in zip(regions.labels, regions.shares, strict=True)
    )
    return (
        f"Each mark is a row, placed by {axes}{_describe_sample(regions)}. "
        f"Of all rows: {shares}."
    )


def _describe_sample(regions: Regions) -> str:
    """Return a remark that not every row is drawn, or else nothing."""
    if len(regions.x) == regions.n_rows:
        return ""
    oversampling = ", with more of any rare class" if np.ptp(regions.codes) else ""
    return f" (a sample of {len(regions.x):,} of {regions.n_rows:,}{oversampling})"


def draw_regions(regions: Regions, ax: Axes) -> None:
    """Draw the rows, and behind them the regions."""
    y = regions.y
    if y is None:  # a jittered strip for each class
        jitter = np.random.default_rng(0).uniform(-0.33, 0.33, len(regions.x))
        y = regions.codes + jitter
        names = [wrap_text(str(label), 20) for label in regions.classes]
        ax.set_yticks(range(len(names)), names, parse_math=False)

    n_actions = len(regions.labels)
    colors = [_ACTION_COLORS[k % len(_ACTION_COLORS)] for k in range(n_actions)]
    size = float(np.clip(3000 / len(regions.x), 5, 25))
    for action, color in enumerate(colors):
        label = legend_entry(regions.labels[action], f"{regions.shares[action]:.0%}")
        if regions.plane is None:  # there are no regions, so each row shows its action
            rows = regions.actions == action
            _scatter(ax, regions.x[rows], y[rows], size, color, action, label)
        else:
            ax.fill([], [], color=color, alpha=0.35, linewidth=0, label=label)
    if regions.plane is not None:
        _scatter_classes(regions, ax, y, size)

    if regions.y_label:
        label_axes(ax, escape_text(regions.x_label), escape_text(regions.y_label))
    else:
        _draw_simplex(ax, regions.classes, regions.x_label)
    # The regions fill the axes, and so must wait until their limits are set.
    if regions.plane is not None:
        _fill_regions(ax, regions.plane, regions.labels, colors, min(y.min(), 0))
    bottom, top = ax.get_ylim()
    draw_legend_above(ax, bottom, top, n_columns=3)


def _scatter_classes(regions: Regions, ax: Axes, y: Array, size: float) -> None:
    """Draw the rows by true class.

    Each class was sampled separately, and the rarest is drawn last and boldest.
    """
    for rank, code in enumerate(dict.fromkeys(regions.codes.tolist())):
        if regions.y is None:
            label = None  # the axis names the classes
        elif code < 0:
            label = "no outcome yet"
        else:
            label = escape_text(describe_class(regions.classes[code]))
        rows = regions.codes == code
        if rank == 0:
            _scatter(ax, regions.x[rows], y[rows], size, "0.55", rank, label)
        else:
            color = INK if rank % 2 else VERMILION
            _scatter(ax, regions.x[rows], y[rows], 1.5 * size, color, rank, label)


def _scatter(
    ax: Axes,
    x: Array,
    y: Array,
    size: float,
    color: str,
    marker_index: int,
    label: str | None,
) -> None:
    marker = _MARKERS[marker_index % len(_MARKERS)]
    style = {"color": color, "marker": marker, "linewidths": 0}
    ax.scatter(x, y, size, alpha=0.7, zorder=2, **style)
    if label is not None:  # the legend's marker has one size, however small the dots
        ax.scatter([], [], 25, label=label, **style)


def _fill_regions(
    ax: Axes, plane: Plane, names: Sequence[Label], colors: list[str], min_y: float
) -> None:
    """Colour a grid over the axes by the action that the rule takes at each point."""
    from matplotlib.colors import ListedColormap

    left, right = ax.get_xlim()
    bottom, top = ax.get_ylim()
    x, y = np.meshgrid(
        np.linspace(left, right, _GRID_WIDTH), np.linspace(bottom, top, _GRID_HEIGHT)
    )
    heights = y.ravel()
    if plane.sign is not None:
        heights = heights.clip(min_y)  # or the margin would have negative costs
    actions = plane.decide(x.ravel(), heights).reshape(x.shape)
    ax.imshow(
        np.ma.masked_less(actions, 0),
        extent=(left, right, bottom, top),
        origin="lower",
        aspect="auto",
        interpolation="nearest",
        zorder=0,
        cmap=ListedColormap(colors),
        vmin=-0.5,
        vmax=len(colors) - 0.5,
        alpha=0.35,
    )

    # Each region is named where it is widest, so that no reader needs its colour.
    for action in np.unique(actions[actions >= 0]):
        to_border = distance_transform_edt(np.pad(actions == action, 1))[1:-1, 1:-1]
        centre = np.unravel_index(to_border.argmax(), to_border.shape)
        ax.text(
            x[centre],
            y[centre],
            wrap_text(str(names[action]), 20),
            ha="center",
            va="center",
            fontsize="small",
            weight="bold",
            parse_math=False,
            bbox={"facecolor": "white", "alpha": 0.85, "linewidth": 0, "pad": 1.5},
        )


def _draw_simplex(ax: Axes, classes: Sequence[Label], xlabel: str) -> None:
    """Draw the triangle of three classes' probabilities, and name its corners."""
    corners = [
        (0, -0.03, "left", "top"),
        (1, -0.03, "right", "top"),
        (0.5, 1.02, "center", "bottom"),
    ]
    for label, (x, y, ha, va) in zip(classes, corners, strict=True):
        text = wrap_text(f"P({label}) = 1", 30)
        ax.text(x, y, text, ha=ha, va=va, fontsize="small", parse_math=False)
    ax.plot([0, 1, 0.5, 0], [0, 0, 1, 0], color=GREY, linewidth=0.8)
    ax.set(xlim=(-0.03, 1.03), ylim=(-0.12, 1.12), xticks=[], yticks=[], xlabel=xlabel)
    ax.spines[:].set_visible(False)
