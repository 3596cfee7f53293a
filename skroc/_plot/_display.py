"""The ways to build a display, which all displays of one curve share."""

from __future__ import annotations  # keeps ArrayLike short in help()

import inspect
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .._curve._cost_space import check_curve
from .._curve._operating import OperatingPoint
from .._curve._roc import ROCCurve
from .._folds._response import (
    PROBABILITIES_FIRST,
    choose_response,
    input_of_last_step,
    last_step,
    model_classes,
    read_scores,
)
from .._inputs._costs import DEFAULT_COSTS, check_fixed_costs, given_costs
from .._inputs._labels import positive_class, refuse_many_classes, refuse_unknown_labels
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
        curve = ROCCurve.from_predictions(
            y_true, y_score, pos_label=pos_label, sample_weight=sample_weight
        )
        return cls.from_curve(curve, ax=ax, **options)

    @classmethod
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

        A :class:`CostSensitiveThresholdClassifier` brings its own positive class,
        threshold, costs and prevalence.
        """
        check_is_fitted(estimator)
        classes = model_classes(estimator)
        refuse_many_classes(classes, "The model")
        if hasattr(decider := last_step(estimator), "_display_options"):
            own = decider._display_options()
            label = positive_class(classes, own["pos_label"])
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
        positive = classes.index(positive_class(sorted(classes), pos_label))
        scores = read_scores(estimator, X, method, classes, positive)
        curve = ROCCurve.from_predictions(
            y, scores, pos_label=pos_label, sample_weight=sample_weight
        )
        refuse_unknown_labels(curve._shard.classes, classes, "y")
        return cls.from_curve(curve, ax=ax, **options)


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
        return self.curve._cuts(self.prevalence).mean_cost(costs)
