"""The picture of an averaged ROC curve."""

from __future__ import annotations  # keeps ArrayLike short in help()

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from skroc._cv.held_out import held_out_of
from skroc._plot.base import Display
from skroc._plot.canvas import (
    INK,
    MODEL_LINE,
    PALETTE,
    Axes,
    along,
    artists,
    model_style,
    named,
    roc_axes,
    roc_legend,
    shade,
)
from skroc._plot.roc import describe_auc, draw_band
from skroc._roc.curve import tally_of
from skroc._roc.tally import running_share
from skroc._stats.cross_validated import has_spread_across_folds
from skroc._stats.result_types import Band, Interval
from skroc._validation.arrays import Array
from skroc._validation.messages import counted
from skroc._validation.options import check_flag

# With fewer rows of a class than this, a fold's curve is a few coarse steps.
_FEWEST_ROWS = 10
_MOST_NAMED = 6


class AveragedROCDisplay(Display):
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
    """

    _aggregator_class: ClassVar[Any]

    def __init__(
        self,
        aggregator: Any,
        *,
        name: str | None = None,
        color: Any = None,
        linestyle: Any = None,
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
        held = held_out_of(aggregator)
        assert held is not None
        rarest = np.bincount(held.codes).min() / len(aggregator.fold_aucs_)
        has_tiny_folds = held.positive is not None and rarest < _FEWEST_ROWS
        can_band = (
            held.weights is None
            and np.bincount(held.codes).min() > 1
            and has_spread_across_folds(held)
        )
        is_default = (
            band is None
            and has_tiny_folds
            and len(aggregator.fold_aucs_) > 10
            and can_band
        )
        self.band = aggregator.band() if band is True or is_default else band
        self._hides_folds = is_default
        self.interval = (
            aggregator.confidence_interval() if interval is True else interval
        )
        self.show_folds = show_folds

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: ArrayLike,
        *,
        cv: Any = 5,
        method: str = "vertical",
        pos_label: Any = None,
        sample_weight: ArrayLike | None = None,
        weight_type: str | None = None,
        groups: ArrayLike | None = None,
        ax: Any = None,
        **options: Any,
    ) -> Self:
        """Cross-validate as :class:`ROCAggregator` does, and draw with `options`."""
        aggregator = cls._aggregator_class(
            estimator,
            cv=cv,
            method=method,
            pos_label=pos_label,
            weight_type=weight_type,
        )
        return cls(aggregator.fit(X, y, sample_weight, groups), **options).plot(ax)

    @classmethod
    def from_predictions(
        cls,
        y_true: ArrayLike,
        y_score: ArrayLike,
        *,
        folds: ArrayLike,
        method: str = "vertical",
        pos_label: Any = None,
        sample_weight: ArrayLike | None = None,
        weight_type: str | None = None,
        groups: ArrayLike | None = None,
        ax: Any = None,
        **options: Any,
    ) -> Self:
        """Average as :meth:`ROCAggregator.from_predictions` does, and draw."""
        aggregator = cls._aggregator_class.from_predictions(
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

    def _draw(self, ax: Axes) -> None:
        mean, classes = self.aggregator, self.aggregator.per_class_
        roc_axes(ax, mean.pos_label_)
        style = model_style(ax, self.color, self.linestyle)
        if classes and self.show_folds:
            for label, part in classes.items():
                own = model_style(ax) | {"linewidth": 1.2}
                ax.plot(
                    *_line(part.fpr_, part.tpr_).T,
                    label=named(label, f"AUC {part.auc_:.3f}"),
                    **own,
                )
            style |= {"color": self.color or INK, "linewidth": 2.4}
        kind = "macro" if classes else mean.method
        kind += "" if kind == "pooled" else " average"
        name = kind if self.name is None else self.name
        label = named(
            name,
            "macro " * bool(classes and self.name)
            + describe_auc(mean.auc_, self.interval),
        )
        ax.plot(*_line(mean.fpr_, mean.tpr_).T, label=label, zorder=3, **style)
        if self.band is None:
            self._draw_spread(ax, style["color"])
        elif self.band is not False:
            draw_band(ax, self.band, style["color"])
        if self.show_folds and not classes and not self._hides_folds:
            self._draw_folds(ax, style["color"])
        roc_legend(ax, mean.auc_)

    def _draw_spread(self, ax: Axes, color: Any) -> None:
        mean = self.aggregator
        shown = along(mean.fpr_ + mean.tpr_)
        centre = np.column_stack([mean.fpr_, mean.tpr_])[shown]
        reach = np.column_stack([-mean.fpr_std_, mean.tpr_std_])[shown]
        outline = np.vstack([centre + reach, (centre - reach)[::-1]]).clip(0, 1)
        n_folds = int(np.isfinite(mean.fold_aucs_).sum())
        if mean.thresholds_ is not None:  # where a fold of one class counts too
            n_folds = sum(curve is not None for curve in mean.curves_)
        label = f"spread of {counted(n_folds, 'fold')} (±1 SD)"
        shade(ax, outline[:, 0], outline[:, 1], color, label)

    def _draw_folds(self, ax: Axes, color: Any) -> None:
        from matplotlib.collections import LineCollection

        mean = self.aggregator
        folds = zip(mean.fold_names_, mean.curves_, mean.fold_aucs_, strict=True)
        kept = [
            (name, tally_of(c), area) for name, c, area in folds if np.isfinite(area)
        ]
        curves = [curve for _, curve, _ in kept]
        is_alone = len(artists(ax, MODEL_LINE)) == 1
        if (
            is_alone
            and len(kept) <= _MOST_NAMED
            and mean.fold_names_ != list(range(len(mean.curves_)))
        ):
            for (name, curve, area), own in zip(kept, PALETTE[1:], strict=False):
                label = named(name, f"AUC {area:.3f}")
                ax.plot(
                    *_line(*running_share(curve.steps)).T,
                    color=own,
                    linewidth=0.9,
                    label=label,
                )
        elif curves:
            lines = [_line(*running_share(curve.steps), most=400) for curve in curves]
            # The more folds, the fainter each, so that together they stay a haze.
            alpha = float(np.clip(2.5 / len(lines), 0.06, 0.35))
            ax.add_collection(
                LineCollection(lines, colors=color, alpha=alpha, linewidths=0.7)
            )


def _line(fpr: Array, tpr: Array, *, most: int = 2000) -> Array:
    shown = along(fpr + tpr, most)
    return np.column_stack([fpr[shown], tpr[shown]])
