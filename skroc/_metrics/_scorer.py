"""Callables that score a fitted model, as scikit-learn's searches expect.

They are not made with `make_scorer`. Those scorers share cached predictions within
a scoring dict without regard to `pos_label`, so that one can turn another's scores
round. They also cannot pass costs on to `predict`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from sklearn.utils.metadata_routing import MetadataRequest
from sklearn.utils.validation import check_is_fitted

from .._folds._inner_folds import routing_is_on
from .._folds._nested import points_at_positive, pos_label_of
from .._folds._response import (
    MARGINS_FIRST,
    PROBABILITIES_FIRST,
    choose_response,
    last_step,
    model_classes,
    read_scores,
    refuse_pairwise_margins,
)
from .._inputs._abstention import refuse_unpriced_abstention
from .._inputs._arrays import (
    Array,
    as_array,
    as_column,
    check_weights,
    count_rows,
    tame_weights,
)
from .._inputs._cost_matrix import read_matrix, refuse_misread_matrix
from .._inputs._costs import (
    DEFAULT_COSTS,
    Costs,
    costs_among,
    given_costs,
    is_fixed,
    read_cost,
)
from .._inputs._dask import computes_dask
from .._inputs._decisions import read_baseline
from .._inputs._messages import listed, warn_one_class
from .._inputs._positive import known_positive, needs_pos_label
from .._inputs._storing import LAST_UNMARKED_FORMAT, PICKLE_FORMAT, migrated, pack
from .._inputs._tables import is_table

# The options that say how scores are read, and leave the metric as it is.
_READING = {"multi_class", "average", "response_method"}


class Scorer:
    """A metric with its options, and its requests for metadata."""

    # While one of our estimators fits the search that holds this scorer, the position
    # of its positive class. A wrapper may recode the labels, but keeps their order.
    _borrowed: int | None = None

    def __init__(
        self,
        name: str,
        metric: Callable[..., Any],
        options: dict[str, Any],
        sign: int = 1,
    ) -> None:
        self._name = name
        # Named as scikit-learn names them, which lets its own tuner use a cost scorer.
        self._metric, self._kwargs, self._sign = metric, options, sign
        self._requests: dict[str, Any] = {"sample_weight": None}

    def _score_func(self, *args: Any, **kwargs: Any) -> Any:
        # LogisticRegressionCV rebuilds a scorer whose function shows it takes `labels`.
        return self._metric(*args, **kwargs)

    def __getstate__(self) -> dict[str, Any]:
        packed = {name: pack(value) for name, value in vars(self).items()}
        return packed | {"_format_": PICKLE_FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        found = state.pop("_format_", LAST_UNMARKED_FORMAT)
        vars(self).update(migrated("scorer", found, state))

    @contextmanager
    def _borrowing(self, position: int, label: Any) -> Iterator[None]:
        """Score this class while a search is fitted, and name it from then on."""
        self._borrowed = position
        yield
        del self._borrowed
        self._kwargs = {"pos_label": label} | self._kwargs

    def _known_positive(self, model: Any, classes: list[Any]) -> Any:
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
        if unknown := set(requests) - set(self._requests):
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
        return f"{self._name}({', '.join(options)})"


class RankingScorer(Scorer):
    """Scores a model's ranking of the rows."""

    @computes_dask
    def __call__(
        self, estimator: Any, X: Any, y_true: Any, sample_weight: Any = None
    ) -> float:
        """Return the metric of the model's scores for X."""
        _refuse_stand_in(estimator)
        check_is_fitted(estimator)
        options = {**self._kwargs, "sample_weight": sample_weight}
        response = options.pop("response_method", "auto")
        if is_table(labels := as_array(y_true, "y_true")):
            method = choose_response(estimator, response, MARGINS_FIRST)
            scores = getattr(estimator, method)(X)
            if isinstance(scores, list):  # a table of probabilities for each label
                scores = np.column_stack([table[:, -1] for table in scores])
            return self._metric(labels, scores, **options)
        classes, positive = model_classes(estimator, labels), None
        if len(classes) < 2 and hasattr(estimator, "classes_"):
            raise ValueError(
                f"The model was fitted on one class, {listed(classes)}. In "
                "cross-validation, use stratified folds."
            )
        if len(classes) < 2:
            return warn_one_class("the metric")
        if len(classes) == 2:
            label = self._known_positive(estimator, classes)
            if label is None:
                label = self._default_positive(
                    estimator, classes, labels, sample_weight
                )
            options["pos_label"] = label
            positive = classes.index(options["pos_label"])
        preferred = PROBABILITIES_FIRST if positive is None else MARGINS_FIRST
        method = choose_response(estimator, response, preferred)
        scores = read_scores(estimator, X, method, classes, positive)
        refuse_pairwise_margins(estimator, X, method, scores, classes)
        return self._metric(labels, scores, labels=classes, **options)

    def _default_positive(
        self, model: Any, classes: list[Any], labels: Array, sample_weight: Any
    ) -> Any:
        """Choose a class for a model that has learnt its direction, or refuse."""
        if points_at_positive(model, classes) or self._kwargs.keys() - _READING:
            raise ValueError(needs_pos_label(repr(self), classes))
        lesser, greater = sorted(classes)
        if self._name == "make_auc_scorer":
            return greater  # the full AUC is the same for either class
        # The AUK and H are meant for a rare positive class.
        is_lesser = as_column(labels, "y_true") == lesser
        weights = tame_weights(check_weights(sample_weight, len(is_lesser)))
        return lesser if np.average(is_lesser, weights=weights) < 0.5 else greater


def _refuse_stand_in(model: Any) -> None:
    """Refuse what ridge's leave-one-out hands a scorer, with other X and y."""
    is_of_ridge = type(model).__module__.startswith("sklearn.linear_model")
    if is_of_ridge and not hasattr(model, "fit"):
        raise ValueError(
            "With cv=None, RidgeClassifierCV scores a stand-in for the model, on "
            "labels that are not y's. Give it a number of folds as cv."
        )


class CostScorer(Scorer):
    """Scores a model's decisions by their cost, or by what they save."""

    def __init__(
        self, name: str, metric: Callable[..., Any], options: dict[str, Any], sign: int
    ) -> None:
        super().__init__(name, metric, options, sign)
        # An array must be asked for before it may override a cost that was set.
        self._requests |= {
            cost: None if cost in options or "cost_matrix" in options else True
            for cost in DEFAULT_COSTS
        }

    @computes_dask
    def __call__(
        self,
        estimator: Any,
        X: Any,
        y_true: Any,
        sample_weight: Any = None,
        *,
        fp_cost: Any = None,
        fn_cost: Any = None,
        tp_cost: Any = None,
        tn_cost: Any = None,
    ) -> float:
        """Return the score of the model's decisions for X."""
        _refuse_stand_in(estimator)
        arrays = given_costs(fp_cost, fn_cost, tp_cost, tn_cost)
        options = {**self._kwargs, **arrays}
        for name, source in costs_among(options).items():
            if not is_fixed(source):
                options[name] = read_cost(name, source, X, count_rows(X))
        costs = Costs(**costs_among(options))
        # The model is judged as it will be used: with the arrays it was fitted for.
        decider = last_step(estimator)
        wanted = getattr(decider, "array_costs_", ())
        passed = {name: arrays[name] for name in wanted if name in arrays}
        model = getattr(estimator, "best_estimator_", estimator)
        y_pred = model.predict(X, **passed)
        classes = model_classes(model) if hasattr(model, "classes_") else []
        if "cost_matrix" not in options:
            refuse_unpriced_abstention(decider, classes)
        if len(classes) == 2 and ("prevalence" in options or not costs.is_symmetric):
            options["pos_label"] = self._known_positive(model, classes)
        if "cost_matrix" in options:
            refuse_misread_matrix(options["cost_matrix"], y_true, classes)
            options["cost_matrix"] = read_matrix(options["cost_matrix"], X)
        if "baseline" in options:
            actions = getattr(decider, "actions_", classes)
            options["baseline"] = read_baseline(options["baseline"], list(actions), X)
        return self._sign * self._metric(
            y_true,
            y_pred,
            **options,
            labels=classes if len(classes) > 1 else None,
            sample_weight=sample_weight,
        )
