"""The ways to build a display, which all displays of one curve share."""

from __future__ import annotations  # keeps ArrayLike short in help()

import inspect
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from skroc._costs.outcome_costs import DEFAULT_COSTS, check_fixed_costs, given_costs
from skroc._cv.response import (
    PROBABILITIES_FIRST,
    ScoreReader,
    choose_response,
    input_of_last_step,
    last_step,
    model_classes,
    read_scores,
    score_units,
)
from skroc._cv.wrapped_models import pos_label_of
from skroc._plot.canvas import Axes, new_axes, plain
from skroc._roc.cost_curves import check_curve
from skroc._roc.curve import (
    ROCCurve,
    classes_of,
    curve_against_rest,
    tally_of,
    with_sign,
)
from skroc._roc.operating_point import Objective, OperatingPoint, check_objective
from skroc._roc.tally import count_scores
from skroc._validation.arrays import Array, apply_sign, check_scores, count_rows
from skroc._validation.dask import computes_dask
from skroc._validation.labels import Labels, positive_class, refuse_unknown_labels
from skroc._validation.messages import listed
from skroc._validation.options import (
    check_flag,
    check_target_prevalence,
    require_target_prevalence,
)
from skroc._validation.scores import check_multiclass, is_table, shaped


class Display:
    """Something that can be drawn on one axes."""

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or on a new figure, and set `ax_` and `figure_`."""
        ax = new_axes() if ax is None else ax
        self._draw(ax)
        self.ax_, self.figure_ = ax, ax.figure
        return self

    def _draw(self, ax: Axes) -> None:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


@dataclass(eq=False, repr=False)
class CurveDisplay(Display):
    """A display of one `ROCCurve`."""

    curve: ROCCurve
    per_class_: dict[Any, Any] | None = field(default=None, init=False)

    _needs_threshold = _needs_probabilities = False

    def __post_init__(self) -> None:
        self.curve = check_curve(self.curve, type(self).__name__)

    @classmethod
    def from_curve(cls, curve: ROCCurve, *, ax: Any = None, **options: Any) -> Self:
        """Draw a :class:`ROCCurve`, with the constructor's `options`."""
        return cls(curve, **options).plot(ax)

    @classmethod
    @computes_dask
    def from_predictions(
        cls,
        y_true: ArrayLike,
        y_score: ArrayLike,
        *,
        pos_label: Any = None,
        sample_weight: ArrayLike | None = None,
        greater_is_positive: bool = True,
        ax: Any = None,
        **options: Any,
    ) -> Self:
        """Draw labelled scores, with the constructor's `options`.

        With ``greater_is_positive=False``, low scores are the positive ones. Where the
        display needs risks, they are then those of the negative class.
        """
        check_flag("greater_is_positive", greater_is_positive)
        if not greater_is_positive:
            scores = check_scores(y_score, count_rows(y_score))
            y_score = 1 - scores if cls._needs_probabilities else -scores
        sign = 1 if greater_is_positive or cls._needs_probabilities else -1
        if is_table(y_score := shaped(y_score, "y_score"), 3):
            labels, table = check_multiclass(y_true, y_score, None, sample_weight)
            return cls._from_table(labels, table, pos_label, ax, options, sign)
        curve = ROCCurve.from_predictions(
            y_true, y_score, pos_label=pos_label, sample_weight=sample_weight
        )
        return cls._from_rows(
            with_sign(curve, sign), y_true, y_score, sample_weight, ax, options
        )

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
        own positive class, threshold and costs. If it has a `prevalence`, a picture
        that depends on one needs ``prevalence=``, a number or ``"observed"``.
        """
        check_is_fitted(estimator)
        classes = model_classes(estimator, y)
        if len(classes) > 2:
            scores = ScoreReader(classes, None, response_method, PROBABILITIES_FIRST)(
                estimator, X
            )
            labels, table = check_multiclass(y, scores, classes, sample_weight)
            return cls._from_table(labels, table, pos_label, ax, options)
        accepted = inspect.signature(cls).parameters
        if hasattr(decider := last_step(estimator), "__skroc_display__"):
            own = decider.__skroc_display__()
            if pos_label not in (None, own["pos_label"]) or response_method != "auto":
                raise ValueError(
                    "The model decides by its own pos_label and response_method, so "
                    "leave both out. To draw other scores, pass model.estimator_."
                )
            pos_label = own["pos_label"]
            if "prevalence" in accepted and cls._reads_prevalence(own | options):
                require_target_prevalence(
                    options.get("prevalence"), own.get("prevalence")
                )
            if not ("objective" in own and {*options} & {*DEFAULT_COSTS}):
                options = {
                    name: own[name] for name in own if name in accepted
                } | options
            else:
                options = {
                    n: own[n]
                    for n in ("threshold", "prevalence")
                    if n in own and n in accepted
                } | options
            if cls._needs_threshold and not {"threshold", *DEFAULT_COSTS} & {*options}:
                raise ValueError(
                    f"{cls.__name__} shows one threshold, but with costs per row each "
                    "row has its own, and other actions have several. Use the model's "
                    "plot, or ROCDisplay."
                )
            # The wrapped model's own scores are the ones that `threshold_` cuts.
            X, estimator = input_of_last_step(estimator, X), decider.estimator_
            response_method = decider.response_method_
        if "prevalence" in options:
            options["prevalence"] = check_target_prevalence(options["prevalence"], None)
        method = choose_response(estimator, response_method, PROBABILITIES_FIRST)
        if method != "predict_proba" and cls._needs_probabilities:
            raise ValueError(
                f"{cls.__name__} needs predict_proba, but the scores come from "
                f"{method}."
            )
        name, sign = score_units(estimator)
        if name is not None and "score_name" in accepted:
            options = {"score_name": name} | options
        pos_label = pos_label_of(estimator, classes) if pos_label is None else pos_label
        pos_label = positive_class(classes, pos_label)
        scores = read_scores(estimator, X, method, classes, classes.index(pos_label))
        curve = ROCCurve.from_predictions(
            y, scores, pos_label=pos_label, sample_weight=sample_weight
        )
        refuse_unknown_labels(classes_of(curve), classes, "y")
        return cls._from_rows(
            with_sign(curve, sign), y, scores, sample_weight, ax, options
        )

    @classmethod
    def _reads_prevalence(cls, options: dict[str, Any]) -> bool:
        """Tell whether the class balance changes the picture, under these options."""
        return True

    @classmethod
    def _from_rows(
        cls,
        curve: ROCCurve,
        y: Any,
        scores: Any,
        weights: Any,
        ax: Any,
        options: dict[str, Any],
    ) -> Self:
        """Draw a curve whose rows are still at hand."""
        return cls.from_curve(curve, ax=ax, **options)

    @classmethod
    def _from_table(
        cls,
        labels: Labels,
        scores: Array,
        pos_label: Any,
        ax: Any,
        options: dict[str, Any],
        sign: int = 1,
    ) -> Self:
        """Draw each of several classes against the rest, or `pos_label` alone."""
        drawn = labels.classes
        if pos_label is not None:
            drawn = [positive_class(labels.classes, pos_label)]
        elif "name" not in inspect.signature(cls).parameters:
            raise ValueError(
                f"{cls.__name__} shows one class against the rest, but there are "
                f"{len(drawn)}: {listed(drawn)}. Choose one with pos_label."
            )
        displays = {}
        for label in drawn:
            column = labels.classes.index(label)
            curve = curve_against_rest(
                count_scores(labels.codes == column, scores[:, column], labels.weights),
                label,
                counts_rows=labels.weights is None,
            )
            name = " ".join(
                str(p) for p in (options.get("name"), label) if p is not None
            )
            own = options | ({"name": name} if pos_label is None else {})
            y = np.where(labels.codes == column, *classes_of(curve))
            display = cls._from_rows(
                with_sign(curve, sign),
                y,
                scores[:, column],
                labels.weights,
                ax,
                own,
            )
            displays[label] = display
            ax = display.ax_
        if pos_label is None:
            ax.set_ylabel(ax.get_ylabel().partition(" (positive: ")[0])
            display.per_class_ = displays
        return display


@dataclass(eq=False, repr=False, kw_only=True)
class ScaleDisplay(CurveDisplay):
    """A display that shows scores, and so must know their name and their direction."""

    score_name: str | None = None
    greater_is_positive: bool | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.greater_is_positive is None:
            self.greater_is_positive = self.curve.greater_is_positive
        check_flag("greater_is_positive", self.greater_is_positive)
        if self.greater_is_positive and not self.curve.greater_is_positive:
            raise ValueError(
                "greater_is_positive is True, but the curve's low values are positive."
            )
        # Drawing is laid out on scores that rise with the risk, and then mirrored.
        self._sign = 1 if self.greater_is_positive else -1
        self._rising = with_sign(self.curve, 1)
        self.curve = with_sign(self.curve, self._sign)

    def _axis_name(self, of_thresholds: bool) -> str:
        if self.score_name is None:
            return "Threshold" if of_thresholds else "Score"
        return plain(
            f"Threshold on {self.score_name}" if of_thresholds else self.score_name
        )


@dataclass(eq=False, repr=False, kw_only=True)
class ThresholdDisplay(ScaleDisplay):
    """A display of a curve under an objective, with one threshold singled out."""

    _needs_threshold = True

    threshold: float | None = None
    fp_cost: float | None = None
    fn_cost: float | None = None
    tp_cost: float | None = None
    tn_cost: float | None = None
    prevalence: float | None = None
    objective: Objective = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.costs = given_costs(self.fp_cost, self.fn_cost, self.tp_cost, self.tn_cost)
        self._costs = check_fixed_costs(self.costs)
        costs = list(self.costs) if self.threshold is None else []
        self.objective = check_objective(self.objective, costs, self._named_limits())

    def _named_limits(self) -> list[str]:
        """Name the limits that settle what ``objective="auto"`` comes to."""
        return []

    def _point(self, **limits: Any) -> OperatingPoint:
        """Return the outcome at the user's or the best threshold, on rising scores."""
        options: dict[str, Any] = self.costs | {"prevalence": self.prevalence}
        if self.threshold is None:
            return self._rising.best(objective=self.objective, **options, **limits)
        point = self.curve.at(self.threshold, **options)
        rising = apply_sign(point.threshold, self._sign)
        return replace(point, threshold=rising, greater_is_positive=True)

    def _mean_costs(self) -> Any:
        return tally_of(self.curve).cuts(self.prevalence).mean_cost(self._costs)
