"""Callables that score a fitted model, as scikit-learn's searches expect.

They are not made with `make_scorer`. Those scorers share cached predictions within
a scoring dict without regard to `pos_label`, so that one can reverse another's
scores. They also cannot pass costs on to `predict`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import MetadataRequest
from sklearn.utils.validation import check_is_fitted

from skroc._costs.check_decisions import read_baseline
from skroc._costs.cost_matrix import read_matrix, refuse_ambiguous_matrix
from skroc._costs.cost_table import refuse_unpriced_abstention
from skroc._costs.outcome_costs import (
    DEFAULT_COSTS,
    Costs,
    costs_among,
    is_fixed,
    read_cost,
)
from skroc._cv.positive_class import points_at_positive, pos_label_of
from skroc._cv.response import (
    MARGINS_FIRST,
    PROBABILITIES_FIRST,
    choose_response,
    last_step,
    model_classes,
)
from skroc._cv.routing import routing_is_on
from skroc._persistence.records import State, dump_state, load_state
from skroc._roc.ranking_metric_base import Metric
from skroc._roc.ranking_metrics import make_metric
from skroc._scoring.functions import (
    auk_score,
    cost_loss,
    h_measure_score,
    rate_metric_name,
    rate_score,
    roc_auc_score,
    savings_score,
)
from skroc._scoring.shared_scores import SharedScores
from skroc._validation.arrays import (
    Array,
    as_array,
    as_column,
    check_weights,
    count_rows,
    rescale_weights,
)
from skroc._validation.dask import computes_dask
from skroc._validation.labels import known_positive, missing_pos_label_message
from skroc._validation.messages import listed, warn_one_class
from skroc._validation.scores import is_table
from skroc._validation.types import Features, Label

# The options that say how scores are read, and leave the metric as it is.
_READING_OPTIONS = {"multi_class", "average", "response_method"}

_SCORE_FUNCTIONS: dict[str, Callable[..., float]] = {
    "auc": roc_auc_score,
    "auk": auk_score,
    "h_measure": h_measure_score,
    "rate": rate_score,
    "cost": cost_loss,
    "savings": savings_score,
}


class Scorer:
    """A metric with its options, for any `scoring` argument of scikit-learn.

    :func:`make_auc_scorer` and the other ``make_*_scorer`` functions return one. Call
    it as ``scorer(estimator, X, y_true, sample_weight=None)``. Higher is better.

    Examples
    --------
    >>> from skroc import Scorer, ScoreColumn, make_auc_scorer
    >>> X, y = [[1], [2], [3], [4]], [0, 1, 0, 1]
    >>> scorer = make_auc_scorer()
    >>> isinstance(scorer, Scorer), scorer(ScoreColumn(0).fit(X, y), X, y)
    (True, 0.75)
    """

    # While one of our estimators fits the search that holds this scorer, the position
    # of its positive class. A wrapper may recode the labels, but keeps their order.
    _borrowed: int | None = None

    def __init__(self, metric: str, options: dict[str, Any]) -> None:
        self._metric = metric
        self._kwargs = options
        self._requests: dict[str, bool | str | None] = {"sample_weight": None}
        if self._scores_decisions:
            # An array must be asked for before it may override a cost that was set.
            for cost in DEFAULT_COSTS:
                is_set = cost in options or "cost_matrix" in options
                self._requests[cost] = None if is_set else True

    @computes_dask
    def __call__(
        self,
        estimator: BaseEstimator,
        X: Features,
        y_true: ArrayLike,
        sample_weight: ArrayLike | None = None,
        **costs: ArrayLike | None,
    ) -> float:
        """Score a fitted model on X. A scorer of costs also takes them as arrays."""
        return self._score(SharedScores(estimator, X), y_true, sample_weight, **costs)

    def _score(
        self,
        shared: SharedScores,
        y_true: ArrayLike,
        sample_weight: ArrayLike | None = None,
        **costs: ArrayLike | None,
    ) -> float:
        unknown = set(costs) - set(self._requests)
        if unknown:
            raise TypeError(f"{self!r} got the unexpected keyword {min(unknown)!r}.")
        _refuse_stand_in(shared.model)
        if self._scores_decisions:
            cost_arrays = costs_among(costs)
            return self._score_decisions(
                shared.model, shared.X, y_true, sample_weight, cost_arrays
            )
        return self._score_ranking(shared, y_true, sample_weight)

    @property
    def _scores_decisions(self) -> bool:
        return self._metric in ("cost", "savings")

    # scikit-learn's tuner reads `_kwargs`, `_sign` and `_score_func` off any scorer.
    @property
    def _sign(self) -> int:
        return -1 if self._metric == "cost" else 1

    def _score_func(self, *args: object, **kwargs: object) -> float:
        # LogisticRegressionCV rebuilds a scorer whose function shows it takes `labels`.
        return _SCORE_FUNCTIONS[self._metric](*args, **kwargs)

    def __getstate__(self) -> State:
        return dump_state("scorer", vars(self))

    def __setstate__(self, state: State) -> None:
        vars(self).update(load_state("scorer", state))

    @contextmanager
    def _using_positive_class(self, position: int, label: Label) -> Iterator[None]:
        """Score this class while a search is fitted, and name it from then on."""
        self._borrowed = position
        yield
        del self._borrowed
        self._kwargs = {"pos_label": label} | self._kwargs

    def _known_positive(self, model: BaseEstimator, classes: list[Any]) -> Label | None:
        """Return the class that the scorer, the model or their estimator names."""
        label = self._kwargs.get("pos_label", pos_label_of(model, classes))
        if label is None and self._borrowed is not None:
            return sorted(classes)[self._borrowed]
        return known_positive(classes, label)

    def set_score_request(self, **requests: bool | str | None) -> Self:
        """Ask for metadata: True, False, or the name under which it will arrive."""
        if not routing_is_on():
            raise RuntimeError(
                "set_score_request is only available when metadata routing is enabled: "
                "call sklearn.set_config(enable_metadata_routing=True)."
            )
        unknown = set(requests) - set(self._requests)
        if unknown:
            raise ValueError(
                f"{self!r} cannot use {listed(unknown)}, only {listed(self._requests)}."
            )
        self._requests = {**self._requests, **requests}
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        """Return what this scorer asks for."""
        request = MetadataRequest(owner=repr(self))
        for name, alias in self._requests.items():
            request.score.add_request(param=name, alias=alias)
        return request

    # The name by which the tuner of scikit-learn 1.7 asks.
    _get_metadata_request = get_metadata_routing

    def _accept_sample_weight(self) -> bool:
        """Answer a search, which asks this when routing is off."""
        return True

    def __repr__(self) -> str:
        options = (f"{name}={value!r}" for name, value in self._kwargs.items())
        return f"make_{self._metric}_scorer({', '.join(options)})"

    def _score_ranking(
        self, shared: SharedScores, y_true: ArrayLike, sample_weight: ArrayLike | None
    ) -> float:
        estimator = shared.model
        check_is_fitted(estimator)
        options = {**self._kwargs, "sample_weight": sample_weight}
        response_method = options.pop("response_method", "auto")
        y = as_array(y_true, "y_true")
        if is_table(y):
            scores = _multilabel_scores(estimator, shared.X, response_method)
            return self._score_func(y, scores, **options)

        classes = model_classes(estimator, y)
        if len(classes) < 2:
            if hasattr(estimator, "classes_"):
                raise ValueError(
                    f"The model was fitted on one class, {listed(classes)}. In "
                    "cross-validation, use stratified folds."
                )
            return warn_one_class("the metric")

        if len(classes) > 2:
            method = choose_response(estimator, response_method, PROBABILITIES_FIRST)
            scores = shared.scores(method, classes, None)
            return self._score_func(y, scores, labels=classes, **options)

        pos_label = self._known_positive(estimator, classes)
        if pos_label is None:
            pos_label = self._default_positive(estimator, classes, y, sample_weight)
        method = choose_response(estimator, response_method, MARGINS_FIRST)
        rows = shared.rows(method, classes, pos_label, y, sample_weight)
        return self._ranking_metric().evaluate_scored(rows)

    def _ranking_metric(self) -> Metric:
        not_of_metric = {*_READING_OPTIONS, "pos_label"}
        options = {k: v for k, v in self._kwargs.items() if k not in not_of_metric}
        is_rate = self._metric == "rate"
        name = rate_metric_name(options.get("at_tpr")) if is_rate else self._metric
        return make_metric(name, **options)

    def _default_positive(
        self,
        model: BaseEstimator,
        classes: list[Any],
        y: Array,
        sample_weight: ArrayLike | None,
    ) -> Label:
        """Choose a class for a model that has learnt its direction, or refuse."""
        has_metric_options = bool(self._kwargs.keys() - _READING_OPTIONS)
        if points_at_positive(model, classes) or has_metric_options:
            raise ValueError(missing_pos_label_message(repr(self), classes))
        lesser, greater = sorted(classes)
        if self._metric == "auc":
            return greater  # the full AUC is the same for either class

        # The AUK and H are meant for a rare positive class.
        is_lesser = as_column(y, "y_true") == lesser
        weights = rescale_weights(check_weights(sample_weight, len(is_lesser)))
        return lesser if np.average(is_lesser, weights=weights) < 0.5 else greater

    def _score_decisions(
        self,
        estimator: BaseEstimator,
        X: Features,
        y_true: ArrayLike,
        sample_weight: ArrayLike | None,
        cost_arrays: dict[str, ArrayLike],
    ) -> float:
        options = {**self._kwargs, **cost_arrays}
        for name, source in costs_among(options).items():
            if not is_fixed(source):
                options[name] = read_cost(name, source, X, count_rows(X))
        costs = Costs(**costs_among(options))

        # The model is judged as it will be used: with the arrays it was fitted for.
        final_step = last_step(estimator)
        predict_params = {
            name: cost_arrays[name]
            for name in getattr(final_step, "array_costs_", ())
            if name in cost_arrays
        }
        model = getattr(estimator, "best_estimator_", estimator)
        y_pred = model.predict(X, **predict_params)
        classes = model_classes(model) if hasattr(model, "classes_") else []

        if "cost_matrix" not in options:
            refuse_unpriced_abstention(final_step, classes)
        if len(classes) == 2 and ("prevalence" in options or not costs.is_symmetric):
            options["pos_label"] = self._known_positive(model, classes)
        if "cost_matrix" in options:
            refuse_ambiguous_matrix(options["cost_matrix"], y_true, classes)
            options["cost_matrix"] = read_matrix(options["cost_matrix"], X)
        if "baseline" in options:
            actions = getattr(final_step, "actions_", classes)
            options["baseline"] = read_baseline(options["baseline"], list(actions), X)

        return self._sign * self._score_func(
            y_true,
            y_pred,
            **options,
            labels=classes if len(classes) > 1 else None,
            sample_weight=sample_weight,
        )


def _multilabel_scores(
    model: BaseEstimator, X: Features, response_method: str
) -> Array:
    """Return a column of scores for each label."""
    method = choose_response(model, response_method, MARGINS_FIRST)
    scores = getattr(model, method)(X)
    if isinstance(scores, list):  # a table of probabilities for each label
        return np.column_stack([table[:, -1] for table in scores])
    return scores


def _refuse_stand_in(model: object) -> None:
    """Refuse the stand-in that ridge's leave-one-out scores, with another X and y."""
    is_from_ridge = type(model).__module__.startswith("sklearn.linear_model")
    if is_from_ridge and not hasattr(model, "fit"):
        raise ValueError(
            "With cv=None, RidgeClassifierCV scores a stand-in for the model, on "
            "labels that are not y's. Give it a number of folds as cv."
        )
