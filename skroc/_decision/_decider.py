"""What a fitted classifier does with its rule: decide, score and draw."""

from __future__ import annotations  # keeps ArrayLike short in help()

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import _safe_indexing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._curve._operating import OperatingPoint
from .._curve._roc import ROCCurve
from .._folds._response import read_scores
from .._inputs._arrays import Array
from .._inputs._costs import (
    DEFAULT_COSTS,
    Costs,
    given_costs,
    is_fixed,
    read_costs,
    refuse_costs_beside_matrix,
    warn_of_doubtful_costs,
)
from .._inputs._dask import computes_dask
from .._inputs._labels import refuse_many_classes
from .._inputs._options import check_choice, check_prevalence
from .._inputs._positive import positive_class
from .._metrics._cost import cost_loss
from .._plot._decision import DecisionDisplay
from ._rule import Rule
from ._thresholds import signed_margin


def _model_has(name: str) -> Any:
    return available_if(
        lambda self: hasattr(getattr(self, "estimator_", self.estimator), name)
    )


def _has_one_threshold(self: Any) -> bool:
    if hasattr(self, "threshold_"):
        return self.threshold_ is not None
    n_classes = len(self.cost_matrix) if hasattr(self.cost_matrix, "__len__") else 2
    return n_classes == 2 and all(is_fixed(getattr(self, n)) for n in DEFAULT_COSTS)


class DeciderMixin:
    """The methods of the classifier that need nothing but its fitted state."""

    estimator_: Any
    classes_: Array
    threshold_: Any
    curve_: ROCCurve | None
    response_method_: str
    array_costs_: tuple[str, ...]
    _rule_: dict[str, Any]

    @computes_dask
    def predict(
        self,
        X: Any,
        *,
        fp_cost: ArrayLike | None = None,
        fn_cost: ArrayLike | None = None,
        tp_cost: ArrayLike | None = None,
        tn_cost: ArrayLike | None = None,
    ) -> Array:
        """Return the cheapest label for each row.

        Parameters
        ----------
        X : array-like of length n_samples
            Passed to the wrapped model as it is.
        fp_cost, fn_cost, tp_cost, tn_cost : array-like of shape (n_samples,), optional
            These rows' costs, for a model with costs per row.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        rule, arrays = self._rule, given_costs(fp_cost, fn_cost, tp_cost, tn_cost)
        if arrays and self._has_row_costs:
            warn_of_doubtful_costs(Costs(0, 0)._asdict(), self._costs(X, arrays))
        if arrays and not self._has_row_costs:
            raise ValueError(
                f"predict got {', '.join(arrays)}, but the model was fitted with fixed "
                "costs. Pass arrays to fit as well, or use retune for new fixed costs."
            )
        scores = self._scores(X)
        if rule.positive is None:
            return self.classes_[rule.cheapest_classes(scores, self.response_method_)]
        if self.threshold_ is None:
            flagged = rule.flags(scores, self._costs(X, arrays))
        else:
            flagged = scores >= self.threshold_
        return self.classes_[np.where(flagged, rule.positive, 1 - rule.positive)]

    @_model_has("predict_proba")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        """Return the wrapped model's probabilities for X, unchanged."""
        check_is_fitted(self)
        return self.estimator_.predict_proba(self._model_input(X))

    @available_if(_has_one_threshold)  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Array:
        """Return the score less the threshold, above 0 for ``classes_[1]``.

        It exists only with a single threshold. If that is infinite, the values are
        finite stand-ins with the same order and sign.
        """
        scores = self._scores(X)
        margin = signed_margin(scores, self.threshold_)
        is_second = scores >= self.threshold_
        if self._rule.positive == 0:
            margin, is_second = -margin, ~is_second
        tiny = np.finfo(np.float64).tiny  # for a score right on the threshold
        return np.where(is_second, np.maximum(margin, tiny), np.minimum(margin, 0))

    @computes_dask
    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        fp_cost: ArrayLike | None = None,
        fn_cost: ArrayLike | None = None,
        tp_cost: ArrayLike | None = None,
        tn_cost: ArrayLike | None = None,
    ) -> float:
        """Return minus the mean cost per row, at `prevalence` if that is set.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.
        fp_cost, fn_cost, tp_cost, tn_cost : array-like of shape (n_samples,), optional
            These rows' costs, in place of the model's own.

        Returns
        -------
        float
        """
        arrays = given_costs(fp_cost, fn_cost, tp_cost, tn_cost)
        return -self._decisions_and_cost(self._rule, X, y, sample_weight, arrays)[1]

    @computes_dask
    def evaluate(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        fp_cost: ArrayLike | None = None,
        fn_cost: ArrayLike | None = None,
        tp_cost: ArrayLike | None = None,
        tn_cost: ArrayLike | None = None,
        prevalence: float | str | None = None,
    ) -> OperatingPoint:
        """Return the counts, rates and cost of the decisions on a test set.

        Parameters
        ----------
        X, y, sample_weight, fp_cost, fn_cost, tp_cost, tn_cost
            As in :meth:`score`. There must be two classes.
        prevalence : float or "observed", optional
            The share of positives to restate the rows at. ``"observed"`` describes
            them as they are. By default, the model's own `prevalence`.

        Returns
        -------
        OperatingPoint
        """
        rule, arrays = self._rule, given_costs(fp_cost, fn_cost, tp_cost, tn_cost)
        refuse_many_classes(self.classes_.tolist(), "The model", ", or use score")
        if isinstance(prevalence, str):
            check_choice("A text prevalence", prevalence, ["observed"])
            prevalence = None
        else:
            prevalence = check_prevalence(prevalence) or rule.prevalence
        label = positive_class(self.classes_.tolist(), rule.pos_label)
        rule = rule._replace(prevalence=prevalence, pos_label=label)
        y_pred, cost = self._decisions_and_cost(rule, X, y, sample_weight, arrays)
        decisions = ROCCurve.from_predictions(
            y, y_pred == label, pos_label=label, sample_weight=sample_weight
        )
        point = decisions.at(1, prevalence=prevalence)
        threshold = np.nan if self.threshold_ is None else self.threshold_
        return replace(point, threshold=threshold, cost=cost)

    def plot(self, *, ax: Any = None) -> DecisionDisplay:
        """Draw the held-out scores, the ROC and the cost of each threshold.

        Parameters
        ----------
        ax : sequence of three matplotlib Axes, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        DecisionDisplay
        """
        rule = self._rule
        if self.threshold_ is None or self.curve_ is None:
            raise ValueError(
                "plot shows one threshold on held-out scores, so it needs two classes, "
                "fixed costs, store_curve=True and a method other than 'bayes'. With "
                "costs per row, try ROCDisplay.from_curve(model.curve_)."
            )
        return DecisionDisplay.from_curve(
            self.curve_,
            threshold=self.threshold_,
            prevalence=rule.prevalence,
            constraints=rule.constraints,
            ax=ax,
            **{name: np.float64(cost) for name, cost in rule.costs.items()},
        )

    def _display_options(self) -> dict[str, Any]:
        """Tell a display's `from_estimator` how this model decides."""
        rule = self._rule
        options = {"pos_label": rule.pos_label}
        if self.threshold_ is not None:
            options |= rule.costs
            options |= {"threshold": self.threshold_, "prevalence": rule.prevalence}
        return options

    def _decisions_and_cost(
        self,
        rule: Rule,
        X: Any,
        y: ArrayLike,
        weights: ArrayLike | None,
        arrays: dict[str, Any],
    ) -> tuple[Array, float]:
        y_pred = self.predict(X, **(arrays if self._has_row_costs else {}))
        if rule.positive is None:
            refuse_costs_beside_matrix(arrays, rule.matrix)
            prices: dict[str, Any] = {"cost_matrix": rule.matrix}
        else:
            prices = {
                n: np.float64(c) for n, c in self._costs(X, arrays)._asdict().items()
            }
            prices.update(pos_label=rule.pos_label, prevalence=rule.prevalence)
        cost = cost_loss(
            y, y_pred, labels=self.classes_, sample_weight=weights, **prices
        )
        return y_pred, cost

    @property
    def operating_point_(self) -> OperatingPoint | None:
        """Counts, rates and cost at the threshold, on the held-out rows."""
        if "operating_point_" not in vars(self):
            check_is_fitted(self)
        if (point := vars(self)["operating_point_"]) is not None:
            positive_class(self.classes_.tolist(), self._rule.pos_label)
        return point

    @property
    def _rule(self) -> Rule:
        check_is_fitted(self)
        return Rule(**self._rule_)

    @property
    def _has_row_costs(self) -> bool:
        return self._rule.positive is not None and self.threshold_ is None

    def _scores(self, X: Any) -> Array:
        positive, classes = self._rule.positive, self.classes_.tolist()
        return read_scores(
            self.estimator_,
            self._model_input(X),
            self.response_method_,
            classes,
            positive,
        )

    def _model_input(self, X: Any) -> Any:
        """Keep those columns of a precomputed kernel that a split's model knows."""
        columns = vars(self).get("_kernel_columns_")
        if columns is None or np.shape(X)[1] == len(columns):
            return X
        return _safe_indexing(X, columns, axis=1)

    def _costs(self, X: Any, arrays: dict[str, Any]) -> Costs:
        if missing := [name for name in self.array_costs_ if name not in arrays]:
            raise ValueError(
                f"The model was fitted with an array for {', '.join(missing)}, so it "
                f"needs these rows' costs too: pass {missing[0]}=... In a search or "
                "cross_validate, that takes "
                "sklearn.set_config(enable_metadata_routing=True)."
            )
        return read_costs(self._rule.costs | arrays, X)
