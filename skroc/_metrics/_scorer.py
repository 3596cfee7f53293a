"""Callables that score a fitted model, as scikit-learn's searches expect.

They are not made with `make_scorer`. Those scorers share cached predictions within
a scoring dict without regard to `pos_label`, so that one can turn another's scores
round. They also cannot pass costs on to `predict`.
"""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.utils.metadata_routing import MetadataRequest
from sklearn.utils.validation import check_is_fitted

from .._folds._response import (
    MARGINS_FIRST,
    PROBABILITIES_FIRST,
    choose_response,
    follows_positive,
    last_step,
    model_classes,
    read_scores,
    refuse_pairwise_margins,
)
from .._folds._routing import routing_is_on
from .._inputs._abstention import refuse_unpriced_abstention
from .._inputs._arrays import as_array, count_rows
from .._inputs._cost_matrix import read_matrix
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
from .._inputs._messages import listed, warn, warn_one_class
from .._inputs._positive import positive_class
from .._inputs._storing import LAST_UNMARKED_FORMAT, PICKLE_FORMAT, migrated, pack
from .._inputs._tables import is_table


class Scorer:
    """A metric with its options, and its requests for metadata."""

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
            # The full AUC is the same for either class, if the scores follow it.
            is_full_auc = self._name == "make_auc_scorer" and not {
                "max_fpr",
                "min_tpr",
            } & {*options}
            quiet = is_full_auc and not follows_positive(estimator, classes)
            options["pos_label"] = _positive_label(
                options, estimator, classes, y_true, quiet
            )
            positive = classes.index(options["pos_label"])
        preferred = PROBABILITIES_FIRST if positive is None else MARGINS_FIRST
        method = choose_response(estimator, response, preferred)
        scores = read_scores(estimator, X, method, classes, positive)
        refuse_pairwise_margins(estimator, X, method, scores, classes)
        return self._metric(labels, scores, labels=classes, **options)


def _positive_label(
    options: dict[str, Any], estimator: Any, classes: list[Any], y: Any, quiet: bool
) -> Any:
    """Return the scorer's positive class, warning if the model has another."""
    classes, own = sorted(classes), options.get("pos_label")
    models_own = getattr(last_step(estimator), "pos_label", None)
    if own is None and not quiet and models_own not in (None, classes[1]):
        warn(
            f"The model has pos_label={models_own!r}, but the scorer has none, and so "
            f"takes {classes[1]!r} as the positive class. Pass pos_label to the scorer."
        )
    quiet = quiet or models_own is not None
    return positive_class(classes, own, quiet=quiet, y=None if quiet else y)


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
            options["pos_label"] = _positive_label(
                options, model, classes, y_true, False
            )
        if "cost_matrix" in options:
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
