"""The picture of an averaged ROC curve."""

from __future__ import annotations  # keeps ArrayLike short in help()

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils.validation import check_is_fitted

from skroc._cv.held_out import held_out_of
from skroc._plot.canvas import (
    INK,
    MAX_LINE_POINTS,
    MODEL_GID,
    PALETTE,
    Axes,
    ColorType,
    LineStyleType,
    find_artists,
    legend_entry,
    new_axes,
    next_line_style,
    shade,
    thin_line,
)
from skroc._plot.roc import describe_auc, draw_band, draw_roc_legend, draw_roc_space
from skroc._roc.curve import ROCCurve, tally_of
from skroc._roc.tally import running_share
from skroc._stats.cross_validated import has_fold_variance
from skroc._stats.result_types import Band, Interval
from skroc._validation.arrays import Array
from skroc._validation.messages import counted
from skroc._validation.options import check_flag
from skroc._validation.types import Features, Label

if TYPE_CHECKING:
    from skroc._estimators.aggregator import ROCAggregator

# With fewer rows of a class than this, a fold's curve is a few coarse steps.
_MIN_ROWS_PER_FOLD = 10
_MANY_FOLDS = 10
_MAX_NAMED_FOLDS = 6


class AveragedROCDisplay:
    """An averaged ROC curve, over the folds' spread or a confidence band.

    Parameters
    ----------
    aggregator : ROCAggregator
        A fitted aggregator.
    name : str, optional
        The legend's name for the model. By default, the method of averaging.
    color, linestyle : optional
        By default, a look that is not yet used on the axes.
    band : Band or bool, optional
        What to shade in place of the folds' spread: this band, the aggregator's
        default one if True, or nothing if False. Where many folds hold under 10 rows
        of a class, their spread is mostly chance, and the band is the default.
    interval : Interval or bool, default=False
        The interval of the mean AUC, for the legend. True gives the default one.
    show_folds : bool, default=True
        Draw each fold's curve faintly or, with several classes, each class's average.
        Up to 6 folds with names of their own are told apart, and tiny ones left out.

    Attributes
    ----------
    ax_, figure_
        Where it was drawn.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skroc import AveragedROCDisplay
    >>> X, y = make_classification(200, random_state=0)
    >>> display = AveragedROCDisplay.from_estimator(LogisticRegression(), X, y)
    """

    def __init__(
        self,
        aggregator: ROCAggregator,
        *,
        name: str | None = None,
        color: ColorType | None = None,
        linestyle: LineStyleType | None = None,
        band: Band | bool | None = None,
        show_folds: bool = True,
        interval: Interval | bool | None = False,
    ) -> None:
        check_is_fitted(aggregator)
        check_flag("show_folds", show_folds)
        self.aggregator = aggregator
        self.name = name
        self.color = color
        self.linestyle = linestyle
        self.show_folds = show_folds

        self._band_replaces_folds = band is None and _prefers_band(aggregator)
        if band is True or self._band_replaces_folds:
            band = aggregator.band()
        if interval is True:
            interval = aggregator.confidence_interval()
        self.band = band
        self.interval = interval

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        X: Features,
        y: ArrayLike,
        *,
        cv: int | float | str | BaseCrossValidator | Iterable[tuple[Array, Array]] = 5,
        method: str = "vertical",
        pos_label: Label | None = None,
        sample_weight: ArrayLike | None = None,
        weight_type: str | None = None,
        groups: ArrayLike | None = None,
        ax: Axes | None = None,
        **options: Any,
    ) -> Self:
        """Cross-validate as :class:`ROCAggregator` does, and draw with `options`."""
        # The aggregator's module imports this one, for its `plot`.
        from skroc._estimators.aggregator import ROCAggregator

        aggregator = ROCAggregator(
            estimator,
            cv=cv,
            method=method,
            pos_label=pos_label,
            weight_type=weight_type,
        )
        aggregator.fit(X, y, sample_weight, groups)
        return cls(aggregator, **options).plot(ax)

    @classmethod
    def from_predictions(
        cls,
        y_true: ArrayLike,
        y_score: ArrayLike,
        *,
        folds: ArrayLike,
        method: str = "vertical",
        pos_label: Label | None = None,
        sample_weight: ArrayLike | None = None,
        weight_type: str | None = None,
        groups: ArrayLike | None = None,
        ax: Axes | None = None,
        **options: Any,
    ) -> Self:
        """Average as :meth:`ROCAggregator.from_predictions` does, and draw."""
        # The aggregator's module imports this one, for its `plot`.
        from skroc._estimators.aggregator import ROCAggregator

        aggregator = ROCAggregator.from_predictions(
            y_true,
            y_score,
            folds=folds,
            method=method,
            pos_label=pos_label,
            sample_weight=sample_weight,
            weight_type=weight_type,
            groups=groups,
        )
        return cls(aggregator, **options).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on `ax`, or on a new figure, and set `ax_` and `figure_`."""
        if ax is None:
            ax = new_axes()
        aggregator = self.aggregator
        is_multiclass = bool(aggregator.per_class_)
        draw_roc_space(ax, aggregator.pos_label_)

        style = next_line_style(ax, self.color, self.linestyle)
        if is_multiclass and self.show_folds:
            self._draw_classes(ax)
            style["color"] = INK if self.color is None else self.color
            style["linewidth"] = 2.4
        points = _thin_curve(aggregator.fpr_, aggregator.tpr_)
        ax.plot(*points.T, label=self._legend_entry(), zorder=3, **style)

        if self.band is None:
            self._draw_spread(ax, style["color"])
        elif self.band is not False:
            draw_band(ax, self.band, style["color"])
        if self.show_folds and not is_multiclass and not self._band_replaces_folds:
            self._draw_folds(ax, style["color"])
        draw_roc_legend(ax, aggregator.auc_)

        self.ax_ = ax
        self.figure_ = ax.figure
        return self

    def _legend_entry(self) -> str:
        aggregator = self.aggregator
        auc = describe_auc(aggregator.auc_, self.interval)
        if self.name is None:
            method = "macro" if aggregator.per_class_ else aggregator.method
            name = method if method == "pooled" else f"{method} average"
            return legend_entry(name, auc)
        if self.name and aggregator.per_class_:
            auc = f"macro {auc}"
        return legend_entry(self.name, auc)

    def _draw_classes(self, ax: Axes) -> None:
        for label, average in self.aggregator.per_class_.items():
            style = next_line_style(ax)
            style["linewidth"] = 1.2
            entry = legend_entry(label, f"AUC {average.auc_:.3f}")
            ax.plot(*_thin_curve(average.fpr_, average.tpr_).T, label=entry, **style)

    def _draw_spread(self, ax: Axes, color: ColorType) -> None:
        """Shade one standard deviation of the folds on each side of the average."""
        aggregator = self.aggregator
        shown = thin_line(aggregator.fpr_ + aggregator.tpr_)
        mean = np.column_stack([aggregator.fpr_, aggregator.tpr_])[shown]
        up_left = np.column_stack([-aggregator.fpr_std_, aggregator.tpr_std_])[shown]
        x, y = np.vstack([mean + up_left, (mean - up_left)[::-1]]).clip(0, 1).T

        if aggregator.thresholds_ is None:
            n_folds = int(np.isfinite(aggregator.fold_aucs_).sum())
        else:  # at a threshold, a fold of one class counts too
            n_folds = sum(curve is not None for curve in aggregator.curves_)
        shade(ax, x, y, color, f"spread of {counted(n_folds, 'fold')} (±1 SD)")

    def _draw_folds(self, ax: Axes, color: ColorType) -> None:
        """Draw a few named folds each in its colour, or else all of them faintly."""
        from matplotlib.collections import LineCollection

        names = self.aggregator.fold_names_
        curves = self.aggregator.curves_
        aucs = self.aggregator.fold_aucs_
        folds = np.flatnonzero(np.isfinite(aucs))  # those with both classes

        is_only_model = len(find_artists(ax, MODEL_GID)) == 1
        has_names = names != list(range(len(curves)))
        if is_only_model and has_names and len(folds) <= _MAX_NAMED_FOLDS:
            for fold, fold_color in zip(folds, PALETTE[1:], strict=False):
                points = _fold_points(curves[fold], MAX_LINE_POINTS)
                label = legend_entry(names[fold], f"AUC {aucs[fold]:.3f}")
                ax.plot(*points.T, color=fold_color, linewidth=0.9, label=label)
        elif len(folds):
            lines = [_fold_points(curves[fold], 400) for fold in folds]
            # The more folds, the fainter each, so that together they stay a haze.
            alpha = float(np.clip(2.5 / len(lines), 0.06, 0.35))
            ax.add_collection(
                LineCollection(lines, colors=color, alpha=alpha, linewidths=0.7)
            )


def _prefers_band(aggregator: ROCAggregator) -> bool:
    """Tell whether the folds' spread is mostly chance, and a band can replace it."""
    held_out = held_out_of(aggregator)
    assert held_out is not None
    n_folds = len(aggregator.fold_aucs_)
    if held_out.positive is None or n_folds <= _MANY_FOLDS:
        return False
    n_rarest = np.bincount(held_out.codes).min()
    if n_rarest / n_folds >= _MIN_ROWS_PER_FOLD:
        return False
    return held_out.weights is None and n_rarest > 1 and has_fold_variance(held_out)


def _fold_points(curve: ROCCurve, max_points: int) -> Array:
    # Not `curve.fpr` and `curve.tpr`, which each fold's curve would then keep cached.
    fpr, tpr = running_share(tally_of(curve).steps)
    return _thin_curve(fpr, tpr, max_points)


def _thin_curve(fpr: Array, tpr: Array, max_points: int = MAX_LINE_POINTS) -> Array:
    """Return enough points to draw a ROC curve, one to a row."""
    shown = thin_line(fpr + tpr, max_points)
    return np.column_stack([fpr[shown], tpr[shown]])
