"""The ways to build a display, which all displays of one curve share."""

from __future__ import annotations  # keeps ArrayLike short in help()

import inspect
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .._curve._cost_space import check_curve
from .._curve._operating import OperatingPoint
from .._curve._roc import ROCCurve, classes_of, curve_against_rest, tally_of
from .._curve._tally import count_scores
from .._folds._response import (
    PROBABILITIES_FIRST,
    Reader,
    choose_response,
    input_of_last_step,
    last_step,
    model_classes,
    read_scores,
)
from .._inputs._costs import DEFAULT_COSTS, check_fixed_costs, given_costs
from .._inputs._dask import computes_dask
from .._inputs._labels import refuse_unknown_labels
from .._inputs._messages import listed
from .._inputs._positive import positive_class
from .._inputs._tables import ScoreTable, check_multiclass, is_table, shaped
from ._canvas import new_axes


class Display:
    """Something that can be drawn on one axes."""

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or on a new figure, and set `ax_` and `figure_`."""
        ax = new_axes() if ax is None else ax
        self._draw(ax)
        self.ax_, self.figure_ = ax, ax.figure
        return self

    def _draw(self, ax: Any) -> None:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


class CurveDisplay(Display):
    """A display of one `ROCCurve`."""

    _needs_threshold = False
    per_class_: dict[Any, Any] | None = None

    def __init__(self, curve: ROCCurve) -> None:
        self.curve = check_curve(curve, type(self).__name__)

    @classmethod
    def from_curve(cls, curve: ROCCurve, *, ax: Any = None, **options: Any) -> Self:
        """Draw a :class:`ROCCurve`, with the constructor's `options`."""
        return cls(curve, **options).plot(ax)

    @classmethod
    def from_predictions(
        cls,
        y_true: ArrayLike,
        y_score: ArrayLike,
        *,
        pos_label: Any = None,
        sample_weight: ArrayLike | None = None,
        ax: Any = None,
        **options: Any,
    ) -> Self:
        """Draw labelled scores, with the constructor's `options`."""
        if is_table(y_score := shaped(y_score, "y_score"), 3):
            table = computes_dask(check_multiclass)(
                y_true, y_score, None, sample_weight
            )
            return cls._from_table(table, pos_label, ax, options)
        curve = ROCCurve.from_predictions(
            y_true, y_score, pos_label=pos_label, sample_weight=sample_weight
        )
        return cls.from_curve(curve, ax=ax, **options)

    @classmethod
    @computes_dask
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: ArrayLike,
        *,
        pos_label: Any = None,
        sample_weight: ArrayLike | None = None,
        response_method: str = "auto",
        ax: Any = None,
        **options: Any,
    ) -> Self:
        """Draw a fitted model's scores on X, with the constructor's `options`.

        With more than two classes each is drawn against the rest, and `per_class_`
        holds their displays. A :class:`CostSensitiveThresholdClassifier` brings its
        own positive class, threshold, costs and prevalence.
        """
        check_is_fitted(estimator)
        classes = model_classes(estimator, y)
        if len(classes) > 2:
            scores = Reader(classes, None, response_method, PROBABILITIES_FIRST)(
                estimator, X
            )
            table = check_multiclass(y, scores, classes, sample_weight)
            return cls._from_table(table, pos_label, ax, options)
        if hasattr(decider := last_step(estimator), "__skroc_display__"):
            own = decider.__skroc_display__()
            label = positive_class(classes, own["pos_label"], quiet=True)
            if pos_label not in (None, label) or response_method != "auto":
                raise ValueError(
                    "The model decides by its own pos_label and response_method, so "
                    "leave both out. To draw other scores, pass model.estimator_."
                )
            pos_label = own["pos_label"] if pos_label is None else pos_label
            accepted = inspect.signature(cls).parameters
            options = {name: own[name] for name in own if name in accepted} | options
            if cls._needs_threshold and not {"threshold", *DEFAULT_COSTS} & {*options}:
                raise ValueError(
                    f"{cls.__name__} shows one threshold, but with costs per row each "
                    "row has its own. Use ROCDisplay, or the model's evaluate."
                )
            # The wrapped model's own scores are the ones that `threshold_` cuts.
            X, estimator = input_of_last_step(estimator, X), decider.estimator_
            response_method = decider.response_method_
        method = choose_response(estimator, response_method, PROBABILITIES_FIRST)
        positive = classes.index(positive_class(sorted(classes), pos_label, quiet=True))
        scores = read_scores(estimator, X, method, classes, positive)
        curve = ROCCurve.from_predictions(
            y, scores, pos_label=pos_label, sample_weight=sample_weight
        )
        refuse_unknown_labels(classes_of(curve), classes, "y")
        return cls.from_curve(curve, ax=ax, **options)

    @classmethod
    def _from_table(
        cls, table: ScoreTable, pos_label: Any, ax: Any, options: dict[str, Any]
    ) -> Self:
        """Draw each of several classes against the rest, or `pos_label` alone."""
        labels = table.classes
        if pos_label is not None:
            labels = [positive_class(table.classes, pos_label)]
        elif "name" not in inspect.signature(cls).parameters:
            raise ValueError(
                f"{cls.__name__} shows one class against the rest, but there are "
                f"{len(labels)}: {listed(labels)}. Choose one with pos_label."
            )
        displays = {}
        for label in labels:
            column = table.classes.index(label)
            curve = curve_against_rest(
                count_scores(
                    table.members[:, column], table.scores[:, column], table.weights
                ),
                label,
            )
            name = " ".join(
                str(p) for p in (options.get("name"), label) if p is not None
            )
            own = options | ({"name": name} if pos_label is None else {})
            displays[label] = display = cls.from_curve(curve, ax=ax, **own)
            ax = display.ax_
        if pos_label is None:
            ax.set_ylabel(ax.get_ylabel().partition(" (positive: ")[0])
            display.per_class_ = displays
        return display


class ThresholdDisplay(CurveDisplay):
    """A display of a curve under costs, with one threshold singled out."""

    _needs_threshold = True

    def __init__(
        self,
        curve: ROCCurve,
        *,
        threshold: float | None = None,
        fp_cost: float | None = None,
        fn_cost: float | None = None,
        tp_cost: float | None = None,
        tn_cost: float | None = None,
        prevalence: float | None = None,
    ) -> None:
        super().__init__(curve)
        self.threshold = threshold
        self.costs = given_costs(fp_cost, fn_cost, tp_cost, tn_cost)
        self.prevalence = prevalence

    def _point(self) -> OperatingPoint:
        """Return the outcome at the user's threshold, else at the cheapest one."""
        if self.threshold is None:
            return self.curve.best(**self.costs, prevalence=self.prevalence)
        return self.curve.at(self.threshold, **self.costs, prevalence=self.prevalence)

    def _mean_costs(self) -> Any:
        costs = check_fixed_costs(*(DEFAULT_COSTS | self.costs).values())
        return tally_of(self.curve).cuts(self.prevalence).mean_cost(costs)
