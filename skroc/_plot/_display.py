"""The ways to build a display, which all displays of one curve share."""

import inspect
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .._curve import OperatingPoint, ROCCurve, check_curve
from .._folds import (
    PROBABILITIES_FIRST,
    choose_response,
    last_step,
    model_classes,
    read_scores,
)
from .._inputs import (
    DEFAULT_COSTS,
    check_fixed_costs,
    given_costs,
    positive_class,
    refuse_many_classes,
    refuse_unknown_labels,
)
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
            if pos_label not in (None, own["pos_label"]) or response_method != "auto":
                raise ValueError(
                    "The model decides by its own pos_label and response_method, so "
                    "leave both out. To draw other scores, pass model.estimator_."
                )
            pos_label, response_method = own["pos_label"], decider.response_method_
            accepted = inspect.signature(cls).parameters
            options = {name: own[name] for name in own if name in accepted} | options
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
