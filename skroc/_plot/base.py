"""The base class of the displays of one ROC curve."""

from __future__ import annotations  # keeps ArrayLike short in help()

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from skroc._costs.outcome_costs import DEFAULT_COSTS
from skroc._cv.positive_class import pos_label_of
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
from skroc._plot.canvas import Axes, new_axes
from skroc._roc.cost_curves import check_curve
from skroc._roc.curve import ROCCurve, classes_of, curve_against_rest, with_sign
from skroc._roc.tally import count_scores
from skroc._validation.arrays import Array, check_scores, count_rows
from skroc._validation.dask import computes_dask
from skroc._validation.labels import Labels, positive_class, refuse_unknown_labels
from skroc._validation.messages import listed
from skroc._validation.options import (
    check_flag,
    check_target_prevalence,
    require_target_prevalence,
)
from skroc._validation.scores import check_multiclass, ensure_shape, is_table
from skroc._validation.types import Features, Label


@dataclass(eq=False, repr=False)
class CurveDisplay:
    """A display of one `ROCCurve`, built from the curve, from scores or from a model.

    A subclass lists all of its options, and implements `_draw`. It overrides the class
    variables below where they do not describe it.
    """

    curve: ROCCurve
    per_class_: dict[Label, Self] | None = field(default=None, init=False)

    # The options that a fitted model fills in, unless the user gives them.
    _options_from_model: ClassVar[frozenset[str]] = frozenset({"prevalence"})
    # Whether a model without a single threshold is refused.
    _needs_threshold: ClassVar[bool] = False
    # Whether the scores must be probabilities.
    _needs_probabilities: ClassVar[bool] = False
    # Whether several classes can share the axes, told apart by the option `name`.
    _overlays_classes: ClassVar[bool] = True
    # The y label that they then share, if the usual one names the positive class.
    _overlay_ylabel: ClassVar[str | None] = None

    def __post_init__(self) -> None:
        self.curve = check_curve(self.curve, type(self).__name__)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on `ax`, or on a new figure, and set `ax_` and `figure_`."""
        if ax is None:
            ax = new_axes()
        self._draw(ax)
        self.ax_ = ax
        self.figure_ = ax.figure
        return self

    def _draw(self, ax: Axes) -> None:
        raise NotImplementedError

    @classmethod
    def from_curve(
        cls, curve: ROCCurve, *, ax: Axes | None = None, **options: Any
    ) -> Self:
        """Draw a :class:`ROCCurve`, with the constructor's `options`."""
        return cls(curve, **options).plot(ax)

    @classmethod
    @computes_dask
    def from_predictions(
        cls,
        y_true: ArrayLike,
        y_score: ArrayLike,
        *,
        pos_label: Label | None = None,
        sample_weight: ArrayLike | None = None,
        greater_is_positive: bool = True,
        ax: Axes | None = None,
        **options: object,
    ) -> Self:
        """Draw labelled scores, with the constructor's `options`.

        With ``greater_is_positive=False``, low scores are the positive ones. Where the
        display needs risks, they are then those of the negative class.
        """
        check_flag("greater_is_positive", greater_is_positive)
        sign = 1
        if not greater_is_positive:
            scores = check_scores(y_score, count_rows(y_score))
            if cls._needs_probabilities:
                y_score = 1 - scores
            else:
                y_score = -scores
                sign = -1

        y_score = ensure_shape(y_score, "y_score")
        if is_table(y_score, 3):
            labels, table = check_multiclass(y_true, y_score, None, sample_weight)
            return cls._plot_one_vs_rest(labels, table, pos_label, ax, options)

        curve = ROCCurve.from_predictions(
            y_true, y_score, pos_label=pos_label, sample_weight=sample_weight
        )
        curve = with_sign(curve, sign)
        return cls._from_rows(curve, y_true, y_score, sample_weight, options).plot(ax)

    @classmethod
    @computes_dask
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        X: Features,
        y: ArrayLike,
        *,
        pos_label: Label | None = None,
        sample_weight: ArrayLike | None = None,
        response_method: str = "auto",
        ax: Axes | None = None,
        **options: object,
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
            reader = ScoreReader(classes, None, response_method, PROBABILITIES_FIRST)
            scores = reader(estimator, X)
            labels, table = check_multiclass(y, scores, classes, sample_weight)
            return cls._plot_one_vs_rest(labels, table, pos_label, ax, options)

        final_step = last_step(estimator)
        if hasattr(final_step, "__skroc_display__"):
            rule = final_step.__skroc_display__()
            if pos_label not in (None, rule["pos_label"]) or response_method != "auto":
                raise ValueError(
                    "The model decides by its own pos_label and response_method, so "
                    "leave both out. To draw other scores, pass model.estimator_."
                )
            options = cls._with_rule_options(options, rule)
            pos_label = rule["pos_label"]
            # The wrapped model's scores are the ones that `threshold_` cuts.
            X = input_of_last_step(estimator, X)
            estimator = final_step.estimator_
            response_method = final_step.response_method_
        if "prevalence" in options:
            options["prevalence"] = check_target_prevalence(options["prevalence"], None)

        method = choose_response(estimator, response_method, PROBABILITIES_FIRST)
        if cls._needs_probabilities and method != "predict_proba":
            raise ValueError(
                f"{cls.__name__} needs predict_proba, but the scores come from "
                f"{method}."
            )
        score_name, sign = score_units(estimator)
        if score_name is not None and "score_name" in cls._options_from_model:
            options.setdefault("score_name", score_name)
        if pos_label is None:
            pos_label = pos_label_of(estimator, classes)
        pos_label = positive_class(classes, pos_label)

        scores = read_scores(estimator, X, method, classes, classes.index(pos_label))
        curve = ROCCurve.from_predictions(
            y, scores, pos_label=pos_label, sample_weight=sample_weight
        )
        refuse_unknown_labels(classes_of(curve), classes, "y")
        curve = with_sign(curve, sign)
        return cls._from_rows(curve, y, scores, sample_weight, options).plot(ax)

    @classmethod
    def _uses_prevalence(cls, options: Mapping[str, object]) -> bool:
        """Tell whether the class balance changes the picture, under these options."""
        return True

    @classmethod
    def _with_rule_options(
        cls, options: dict[str, object], rule: dict[str, Any]
    ) -> dict[str, object]:
        """Fill in the user's `options` from those of a fitted decision rule."""
        if cls._uses_prevalence(rule | options):
            require_target_prevalence(options.get("prevalence"), rule.get("prevalence"))

        inherited = cls._options_from_model
        if options.keys() & DEFAULT_COSTS.keys():
            inherited = inherited - {"objective"}  # the user's costs replace it
        options = {name: rule[name] for name in rule if name in inherited} | options

        has_threshold = bool(options.keys() & {"threshold", *DEFAULT_COSTS})
        if cls._needs_threshold and not has_threshold:
            raise ValueError(
                f"{cls.__name__} shows one threshold, but with costs per row each "
                "row has its own, and other actions have several. Use the model's "
                "plot, or ROCDisplay."
            )
        return options

    @classmethod
    def _from_rows(
        cls,
        curve: ROCCurve,
        y: ArrayLike,
        scores: ArrayLike,
        weights: ArrayLike | None,
        options: Mapping[str, Any],
    ) -> Self:
        """Build the display. Those with intervals also read the rows behind `curve`."""
        return cls(curve, **options)

    @classmethod
    def _plot_one_vs_rest(
        cls,
        labels: Labels,
        scores: Array,
        pos_label: Label | None,
        ax: Axes | None,
        options: dict[str, object],
    ) -> Self:
        """Draw each of several classes against the rest, or `pos_label` alone."""
        if pos_label is not None:
            pos_label = positive_class(labels.classes, pos_label)
            return cls._against_rest(pos_label, labels, scores, options).plot(ax)
        if not cls._overlays_classes:
            raise ValueError(
                f"{cls.__name__} shows one class against the rest, but there are "
                f"{len(labels.classes)}: {listed(labels.classes)}. Choose one with "
                "pos_label."
            )

        model_name = options.get("name")
        displays = {}
        for label in labels.classes:
            name = str(label) if model_name is None else f"{model_name!s} {label!s}"
            class_options = options | {"name": name}
            display = cls._against_rest(label, labels, scores, class_options)
            displays[label] = display.plot(ax)
            ax = display.ax_

        if cls._overlay_ylabel is not None:
            display.ax_.set_ylabel(cls._overlay_ylabel)
        display.per_class_ = displays
        return display

    @classmethod
    def _against_rest(
        cls,
        label: Label,
        labels: Labels,
        scores: Array,
        options: dict[str, object],
    ) -> Self:
        """Build the display of one class against the rest, from its column."""
        column = labels.classes.index(label)
        is_positive = labels.codes == column
        class_scores = scores[:, column]
        tally = count_scores(is_positive, class_scores, labels.weights)
        curve = curve_against_rest(tally, label, counts_rows=labels.weights is None)
        y = np.where(is_positive, *classes_of(curve))
        return cls._from_rows(curve, y, class_scores, labels.weights, options)
