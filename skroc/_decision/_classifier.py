"""The meta-estimator that turns a model's scores into the cheapest decisions."""

from __future__ import annotations  # keeps ArrayLike short in help()

import copy
from collections.abc import Callable, Collection
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, clone
from sklearn.exceptions import DataConversionWarning
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, indexable
from sklearn.utils.validation import check_is_fitted

from .._curve._roc import with_pos_label
from .._folds._estimator import CrossValidated
from .._folds._loop import Fold, feature_attributes, is_pairwise, take_rows
from .._folds._rescaling import reference_rows, rescale_folds
from .._folds._response import PROBABILITIES_FIRST, Reader, check_model, training_labels
from .._folds._routing import Routed, find_groups, route
from .._inputs._arrays import Array
from .._inputs._costs import (
    DEFAULT_COSTS,
    Costs,
    CostSource,
    column_names,
    given_costs,
    is_fixed,
    read_costs,
    require_column,
    warn_if_matrix_is_misread,
    warn_of_doubtful_costs,
)
from .._inputs._dask import computes_dask
from .._inputs._labels import Target, check_target, warn_of_spellings
from .._inputs._messages import listed, warn
from .._inputs._options import check_flag, check_seed, refuse_together
from .._inputs._positive import positive_class
from ._decider import DeciderMixin
from ._evidence import Evidence, gather_evidence
from ._policy import POLICY_PARAMETERS, Policy, check_policy
from ._rule import make_rule, refuse_improper, require_probabilities

_COST_REQUESTS = dict.fromkeys(DEFAULT_COSTS, True)


class CostSensitiveThresholdClassifier(DeciderMixin, ClassifierMixin, CrossValidated):  # type: ignore[misc]
    """A classifier that makes the cheapest decisions its scores allow.

    The wrapped model is scored out of fold, a threshold is chosen on those scores,
    and the model is refitted on all rows. With costs per row or more than two
    classes, each row gets the action with the least expected cost.

    Parameters
    ----------
    estimator : classifier, regressor or outlier detector
        A model or pipeline that gives scores. A regressor's are its ``predict``. A
        ``FrozenEstimator`` is never refitted, and all rows tune its threshold.
    fp_cost, fn_cost, tp_cost, tn_cost : float, str or callable
        The cost of each outcome: a number, the name of a column of X, or a function
        of X. A gain is a negative `tp_cost` or `tn_cost`. As a pipeline's last step
        the classifier sees scaled columns, so wrap the pipeline to read raw ones.
    cost_matrix : array-like, DataFrame or nested mapping, optional
        Costs for any number of classes: rows true, columns predicted. An array is in
        the order of `classes_`. The other two are matched by label.
    prevalence : float, optional
        The share of positives where the model will be used, if y's differs.
    min_tpr, max_fpr, min_precision, max_positive_rate : float, optional
        Limits that the threshold must meet on the held-out rows.
    confidence_level : float, optional
        The probability that all the limits hold on new data. It is exact for a
        ``FrozenEstimator`` or ``refit=False``, and approximate after a refit.
    method : {"auto", "smoothed", "calibrated", "empirical", "bayes"}, default="auto"
        ``"empirical"`` is the exact optimum of the held-out rows, which is noisy.
        ``"calibrated"`` applies Elkan's rule to probabilities calibrated on them.
        ``"smoothed"`` blends that with the optimum's mean over bootstrap draws.
        ``"bayes"`` applies Elkan's rule to the model's own probabilities, with no
        folds. ``"auto"`` is smoothed if there is one threshold, else calibrated.
    pos_label : label, optional
        The class that is flagged. By default, the greater label.
    response_method : {"auto", "predict_proba", "decision_function"}, default="auto"
        Where the scores come from. ``"auto"`` prefers probabilities.
    cv : int, float, splitter or iterable, default=5
        A number of stratified, shuffled folds, grouped if `groups` is given; the
        share of rows to hold out once; or any scikit-learn splitter.
    groups : str or callable, optional
        The name of a column of X, or a function of X, that gives each row's group.
        Unlike the argument of `fit`, it follows the rows through any search.
    refit : bool, default=True
        Whether to refit on all rows. False keeps the model of a single split.
    store_curve : bool, default=True
        False makes the pickle small, and gives up :meth:`retune` and :meth:`plot`.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the shuffling and the smoothing.
    n_jobs : int, optional
        Folds to fit at once, through joblib.
    verbose : int, default=0
        Show a progress bar over the folds if above 0.

    Attributes
    ----------
    threshold_ : float or None
        Rows are flagged when the positive class's score is at least this. ``inf``
        flags nobody and ``-inf`` everybody. None if there is no single threshold.
    operating_point_ : OperatingPoint or None
        Counts, rates and cost at the threshold, on the held-out rows that chose it.
    curve_ : ROCCurve or None
        The pooled held-out curve. Repeated splits count each row once on average.
    estimator_ : classifier
        The fitted model.
    classes_ : ndarray
        The sorted labels.
    method_, response_method_ : str
        What ``"auto"`` came to.
    array_costs_ : tuple of str
        The costs that were passed to `fit` as arrays, which `predict` needs too.
    n_features_in_, feature_names_in_
        Those of the wrapped model, if it has them.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skroc import CostSensitiveThresholdClassifier
    >>> X, y = make_classification(2000, class_sep=0.5, random_state=0)
    >>> model = CostSensitiveThresholdClassifier(LogisticRegression(), fn_cost=4)
    >>> point = model.fit(X, y).operating_point_
    >>> model.threshold_ < 0.5 and point.cost < model.curve_.at(0.5, fn_cost=4).cost
    True
    >>> model.retune(min_tpr=0.99).operating_point_.tpr >= 0.99
    True
    """

    # Arrays under these names can only be meant for this classifier.
    __metadata_request__fit: ClassVar = _COST_REQUESTS
    __metadata_request__predict: ClassVar = _COST_REQUESTS
    __metadata_request__score: ClassVar = _COST_REQUESTS

    def __init__(
        self,
        estimator: Any,
        *,
        fp_cost: CostSource = 1.0,
        fn_cost: CostSource = 1.0,
        tp_cost: CostSource = 0.0,
        tn_cost: CostSource = 0.0,
        cost_matrix: Any = None,
        prevalence: float | None = None,
        min_tpr: float | None = None,
        max_fpr: float | None = None,
        min_precision: float | None = None,
        max_positive_rate: float | None = None,
        confidence_level: float | None = None,
        method: str = "auto",
        pos_label: Any = None,
        response_method: str = "auto",
        cv: Any = 5,
        groups: str | Callable[[Any], Any] | None = None,
        refit: bool = True,
        store_curve: bool = True,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.fp_cost = fp_cost
        self.fn_cost = fn_cost
        self.tp_cost = tp_cost
        self.tn_cost = tn_cost
        self.cost_matrix = cost_matrix
        self.prevalence = prevalence
        self.min_tpr = min_tpr
        self.max_fpr = max_fpr
        self.min_precision = min_precision
        self.max_positive_rate = max_positive_rate
        self.confidence_level = confidence_level
        self.method = method
        self.pos_label = pos_label
        self.response_method = response_method
        self.cv = cv
        self.groups = groups
        self.refit = refit
        self.store_curve = store_curve
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @computes_dask
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        fp_cost: ArrayLike | None = None,
        fn_cost: ArrayLike | None = None,
        tp_cost: ArrayLike | None = None,
        tn_cost: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Choose the rule on held-out scores, then fit the model on all rows.

        Parameters
        ----------
        X : array-like of length n_samples
            Passed to the wrapped model as it is.
        y : array-like of shape (n_samples,)
            Class labels.
        sample_weight : array-like of shape (n_samples,), optional
            Weighs the threshold, and the model if it takes weights.
        groups : array-like of shape (n_samples,), optional
            Rows that must stay in the same fold.
        fp_cost, fn_cost, tp_cost, tn_cost : array-like of shape (n_samples,), optional
            A cost per row, which :meth:`predict` will then need too.
        **params
            Passed to the wrapped model's ``fit``, or routed if routing is on.

        Returns
        -------
        self
        """
        arrays = given_costs(fp_cost, fn_cost, tp_cost, tn_cost)
        groups = find_groups(self, X, groups)
        target = check_target(X, y, sample_weight, groups)
        _warn_if_column(y)
        policy = self._check_policy(target.classes, arrays, X, y)
        check_model(self.estimator, self.response_method)
        routed = route(self, target.weights, groups, params, **arrays)
        seed = check_seed(self.random_state)
        read = Reader(
            target.classes.tolist(),
            policy.positive,
            self.response_method,
            PROBABILITIES_FIRST,
        )

        model, folds = self._train(X, target, routed, policy, read, seed)
        evidence = gather_evidence(
            folds,
            target,
            policy.positive,
            read.method(model),
            seed,
            not routed.drops_weights,
        )
        fitted = {
            "estimator_": model,
            "classes_": target.classes,
            "_columns_": column_names(X),
        }
        if not self.refit and is_pairwise(model):
            fitted["_kernel_columns_"] = folds[0].train
        if policy.method == "bayes" and not folds:
            require_probabilities(policy, evidence.response_method)
            rows = reference_rows(len(target.codes), 1, None, seed)
            refuse_improper(read(model, take_rows(model, indexable(X)[0], rows)))
        return self._adopt(
            fitted | feature_attributes(model) | self._decide(policy, evidence, arrays)
        )

    def retune(self, **params: Any) -> Self:
        """Return a fitted copy under other costs or constraints, without training.

        Parameters
        ----------
        **params
            New costs, `cost_matrix`, `prevalence`, constraints, `confidence_level`,
            `method` or `store_curve`. The rest stay as they are.

        Returns
        -------
        CostSensitiveThresholdClassifier
            Equal to a fresh fit with those parameters. It shares `estimator_` with
            the original, which does not change.
        """
        check_is_fitted(self)
        if others := set(params) - {*POLICY_PARAMETERS, "store_curve"}:
            raise ValueError(
                f"retune cannot change {listed(sorted(others))}, only "
                f"{', '.join(POLICY_PARAMETERS)} and store_curve. For the rest, use "
                "set_params and fit."
            )
        if self._evidence_ is None:
            raise ValueError("retune needs a model fitted with store_curve=True.")
        tuned = copy.copy(self).set_params(estimator=clone(self.estimator), **params)
        arrays = dict.fromkeys(name for name in self.array_costs_ if name not in params)
        policy = tuned._check_policy(self.classes_, arrays)
        columns = vars(self).get("_columns_", getattr(self, "feature_names_in_", None))
        for name, source in policy.costs.items():
            if name in params and isinstance(source, str) and columns is not None:
                require_column(list(columns), source, name)
        if policy.positive != self._rule.positive:
            raise ValueError("pos_label was changed after fit. Fit again.")
        decided = tuned._decide(policy, Evidence(**self._evidence_), arrays)
        return tuned._adopt(vars(tuned) | decided)

    def _check_policy(
        self, classes: Array, arrays: dict[str, Any], X: Any = None, y: Any = None
    ) -> Policy:
        """Check the parameters, and the costs of the rows of X if it is given."""
        check_flag("refit", self.refit)
        check_flag("store_curve", self.store_curve)
        policy = check_policy(self.get_params(deep=False), classes.tolist(), arrays)
        if X is not None and (fixed := [n for n in arrays if is_fixed(arrays[n])]):
            raise ValueError(
                f"fit takes {fixed[0]} as an array. Give one number to the constructor."
            )
        is_frozen = isinstance(self.estimator, FrozenEstimator)
        if policy.method == "bayes" and not (self.refit or is_frozen):
            raise refuse_together("refit=False", "method='bayes'", "it makes no split")
        # Those that need X count as 0 without it.
        costs = Costs(*(c if is_fixed(c) else 0 for c in policy.costs.values()))
        if X is not None and policy.per_row:
            costs = read_costs(policy.costs | arrays, X)
        if policy.matrix is None:
            warn_of_doubtful_costs(policy.costs | arrays, costs)
        warn_if_matrix_is_misread(self.cost_matrix, y, labels := classes.tolist())
        warn_of_spellings(labels, "y")
        if policy.positive is not None:
            is_unread = X is None and policy.per_row
            has_sides = policy.matrix is None and (is_unread or not costs.is_symmetric)
            quiet = not (has_sides or policy.prevalence or policy.constraints.limits)
            positive_class(labels, self.pos_label, quiet=quiet, y=y)
        return policy

    def _train(
        self,
        X: Any,
        target: Target,
        routed: Routed,
        policy: Policy,
        read: Reader,
        seed: int,
    ) -> tuple[Any, list[Fold]]:
        """Return the model to keep, and held-out scores that are on its scale."""
        labels = training_labels(self.estimator, target, read.positive)
        is_frozen = isinstance(self.estimator, FrozenEstimator)
        if (is_frozen or policy.method == "bayes") and not (
            isinstance(self.cv, Integral) and self.cv == 5
        ):
            cause = "a FrozenEstimator" if is_frozen else "method='bayes'"
            warn(
                f"cv={self.cv!r:.60} has no effect, since {cause} needs no folds. Leave it out."
            )
        if is_frozen:
            check_is_fitted(self.estimator.estimator)
            rows = np.arange(len(labels))
            return self.estimator, [Fold(rows, read(self.estimator, X), {})]
        if policy.method == "bayes":
            return clone(self.estimator).fit(X, labels, **routed.fit), []
        splits = self._split_rows(X, target, routed, seed)
        if not self.refit:
            if splits.n_splits > 1:
                raise refuse_together(
                    "refit=False",
                    f"a cv of {splits.n_splits} splits",
                    "only a single split, such as cv=0.25, has one model to keep",
                )
            folds = self._score_folds(X, target, splits, routed, read, keep_model=True)
            return folds[0].model, folds
        rows = reference_rows(len(labels), splits.n_splits, target.weights, seed)
        folds = self._score_folds(X, target, splits, routed, read, reference=rows)
        model = clone(self.estimator).fit(X, labels, **routed.fit)
        final = read(model, take_rows(model, indexable(X)[0], rows))
        return model, rescale_folds(
            folds, rows, final, read.method(model), target.weights
        )

    def _decide(
        self, policy: Policy, evidence: Evidence, arrays: Collection[str]
    ) -> dict[str, Any]:
        """Return the fitted attributes that follow from a policy."""
        rule, curve = make_rule(policy, evidence), evidence.curve
        if (
            curve is not None
            and rule.pos_label is None
            and isinstance(curve.pos_label, str | bytes)
        ):
            curve = with_pos_label(curve, None)  # so that it warns when that matters
        return {
            "threshold_": rule.threshold,
            "operating_point_": rule.operating_point(evidence.curve),
            "curve_": curve if self.store_curve else None,
            "method_": policy.method,
            "response_method_": evidence.response_method,
            "array_costs_": tuple(arrays),
            "_rule_": rule._asdict(),
            "_evidence_": evidence._asdict() if self.store_curve else None,
        }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.cost_matrix is not None
        return tags


def _warn_if_column(y: Any) -> None:
    """Warn as scikit-learn's conventions demand. The result is the same."""
    if len(getattr(y, "shape", None) or np.asarray(y, dtype=object).shape) == 2:
        warn(
            "A column-vector y was passed when a 1d array was expected. It is read as "
            "one label per row.",
            DataConversionWarning,
        )
