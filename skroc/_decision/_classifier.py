"""The meta-estimator that turns a model's scores into the cheapest decisions."""

from __future__ import annotations  # keeps ArrayLike short in help()

import copy
from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, clone
from sklearn.exceptions import DataConversionWarning
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, _safe_indexing, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._curve._operating import OperatingPoint
from .._curve._roc import curve_from_tally
from .._curve._tally import Tally
from .._folds._estimator import CrossValidated
from .._folds._held_out import HeldOut
from .._folds._loop import Fold, feature_attributes, is_pairwise, take_rows
from .._folds._rescaling import reference_rows, rescale_folds
from .._folds._response import (
    PROBABILITIES_FIRST,
    Reader,
    check_model,
    read_scores,
    training_labels,
)
from .._folds._routing import Routed, find_groups, route
from .._inputs._arrays import (
    Array,
    as_column,
    check_length,
    check_weights,
    count_rows,
    tame_weights,
)
from .._inputs._cost_table import CostTable, warn_if_matrix_is_misread
from .._inputs._costs import (
    DEFAULT_COSTS,
    Costs,
    CostSource,
    column_names,
    given_costs,
    is_fixed,
    require_column,
    warn_of_doubtful_costs,
)
from .._inputs._dask import computes_dask
from .._inputs._decisions import Decisions, mean_costs
from .._inputs._labels import (
    Target,
    check_target,
    encode_labels,
    refuse_many_classes,
    warn_of_spellings,
)
from .._inputs._messages import listed, warn
from .._inputs._options import (
    check_choice,
    check_flag,
    check_prevalence,
    check_seed,
    refuse_together,
)
from .._inputs._positive import positive_class
from .._rules._choosing import choose_rule, refuse_improper, single_cut
from .._rules._evidence import Evidence
from .._rules._kinds import LeastCost, ScoreCuts
from .._rules._policy import POLICY_PARAMETERS, Policy, check_policy
from .._rules._thresholds import signed_margin
from ._migration import migrate

_COST_REQUESTS = dict.fromkeys(DEFAULT_COSTS, True)


def _model_has(name: str) -> Any:
    return available_if(
        lambda self: hasattr(getattr(self, "estimator_", self.estimator), name)
    )


def _has_one_threshold(self: Any) -> bool:
    if hasattr(self, "threshold_"):
        return self.threshold_ is not None
    n_classes = len(self.cost_matrix) if hasattr(self.cost_matrix, "__len__") else 2
    return n_classes == 2 and all(is_fixed(getattr(self, n)) for n in DEFAULT_COSTS)


class CostSensitiveThresholdClassifier(ClassifierMixin, CrossValidated):  # type: ignore[misc]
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

    _policy_: Policy
    _rule_: ScoreCuts | LeastCost
    _evidence_: Evidence | None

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
        weights = None if routed.drops_weights else tame_weights(target.weights)
        share = np.average(target.codes == policy.positive, weights=weights)
        evidence, held = Evidence(read.method(model), seed, float(share)), None
        if folds:
            held = HeldOut.collect(
                target, policy.positive, (fold[:2] for fold in folds)
            )
            evidence = evidence.of(held)
        fitted = feature_attributes(model) | self._decide(policy, evidence, held)
        if policy.method == "bayes" and not folds:
            rows = reference_rows(len(target.codes), 1, None, seed)
            refuse_improper(read(model, take_rows(model, indexable(X)[0], rows)))
        is_kernel = not self.refit and is_pairwise(model)
        return self._adopt(
            fitted
            | {
                "estimator_": model,
                "classes_": target.classes,
                "_columns_": column_names(X),
                "_kernel_columns_": folds[0].train if is_kernel else None,
            }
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
        for name, source in policy.table.varying.values():
            if (
                name in params
                and isinstance(source, str)
                and self._columns_ is not None
            ):
                require_column(list(self._columns_), source, name)
        if policy.positive != self._policy_.positive:
            raise ValueError("pos_label was changed after fit. Fit again.")
        return tuned._adopt(
            vars(tuned) | tuned._decide(policy, self._evidence_, self._held_out_)
        )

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
        policy, arrays = self._policy, given_costs(fp_cost, fn_cost, tp_cost, tn_cost)
        if arrays and not policy.table.varying:
            raise ValueError(
                f"predict got {', '.join(arrays)}, but the model was fitted with fixed "
                "costs. Pass arrays to fit as well, or use retune for new fixed costs."
            )
        return self.classes_[self._actions(X, self._costs(X, arrays))]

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
        if self._policy_.positive == 0:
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
        rows = self._decisions(X, y, sample_weight, arrays, self._policy.prevalence)
        return -mean_costs(rows)[0]["model"]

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
        policy, arrays = self._policy, given_costs(fp_cost, fn_cost, tp_cost, tn_cost)
        refuse_many_classes(self.classes_.tolist(), "The model", ", or use score")
        if isinstance(prevalence, str):
            check_choice("A text prevalence", prevalence, ["observed"])
            prevalence = None
        else:
            prevalence = check_prevalence(prevalence) or policy.prevalence
        positive_class(policy.classes, policy.pos_label)
        rows = self._decisions(X, y, sample_weight, arrays, prevalence)
        cells = 2 * (rows.codes == rows.positive) + (
            rows.actions["model"] == rows.positive
        )
        tn, fp, fn, tp = np.bincount(cells, rows.weights, minlength=4).astype(float)
        tally = Tally(*np.array([[1.0, 0.0]] * 2), np.r_[fp, tn], np.r_[tp, fn])
        threshold = np.nan if self.threshold_ is None else self.threshold_
        point = tally.cuts(prevalence).point(1, threshold, Costs())
        return replace(point, cost=mean_costs(rows)[0]["model"])

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the held-out scores, the ROC and the cost of each threshold.

        Parameters
        ----------
        ax : sequence of three matplotlib Axes, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        DecisionDisplay
        """
        policy = self._policy
        if self.threshold_ is None or self.curve_ is None:
            raise ValueError(
                "plot shows one threshold on held-out scores, so it needs two classes, "
                "fixed costs, store_curve=True and a method other than 'bayes'. With "
                "costs per row, try ROCDisplay.from_curve(model.curve_)."
            )
        from .._plot._decision import DecisionDisplay

        options = self.__skroc_display__() | {"constraints": policy.constraints.options}
        del options["pos_label"]
        return DecisionDisplay.from_curve(self.curve_, ax=ax, **options)

    def __skroc_display__(self) -> dict[str, Any]:
        """Tell a display's `from_estimator` how this model decides."""
        options = {"pos_label": (policy := self._policy).pos_label}
        if self.threshold_ is not None:
            options |= policy.costs._asdict()
            options |= {"threshold": self.threshold_, "prevalence": policy.prevalence}
        return options

    @property
    def operating_point_(self) -> OperatingPoint | None:
        """Counts, rates and cost at the threshold, on the held-out rows."""
        if "operating_point_" not in vars(self):
            check_is_fitted(self)
        if (point := vars(self)["operating_point_"]) is not None:
            positive_class(self.classes_.tolist(), self._policy_.pos_label)
        return point

    @property
    def _policy(self) -> Policy:
        if "_policy_" not in vars(self):
            check_is_fitted(self)
        return self._policy_

    def _scores(self, X: Any) -> Array:
        classes, positive, *_ = self._policy
        X = self._model_input(X)
        return read_scores(self.estimator_, X, self.response_method_, classes, positive)

    def _model_input(self, X: Any) -> Any:
        """Keep those columns of a precomputed kernel that a split's model knows."""
        columns = self._kernel_columns_
        if columns is None or np.shape(X)[1] == len(columns):
            return X
        return _safe_indexing(X, columns, axis=1)

    def _costs(self, X: Any, arrays: dict[str, Any]) -> CostTable:
        """Read the costs of the rows of X, with `arrays` in place of our own."""
        policy = self._policy
        if not (table := policy.table.replaced(arrays, policy.positive)).varying:
            return table
        table = table.read(X, count_rows(X))
        if arrays and policy.positive is not None:
            warn_of_doubtful_costs(
                dict.fromkeys(DEFAULT_COSTS), table.four(policy.positive)
            )
        return table

    def _actions(self, X: Any, table: CostTable) -> Array:
        # A threshold_ that was set by hand is obeyed.
        has_own = self.threshold_ is not None
        rule = single_cut(self._policy_, self.threshold_) if has_own else self._rule_
        return rule.decide(self._scores(X), table)

    def _decisions(
        self,
        X: Any,
        y: Any,
        weights: Any,
        arrays: dict[str, Any],
        prevalence: float | None,
    ) -> Decisions:
        """Decide on labelled rows."""
        (classes, positive, label, *_), table = self._policy, self._costs(X, arrays)
        if arrays and positive is not None and not table.four(positive).is_symmetric:
            positive_class(classes, label)
        actions, truth = self._actions(X, table), as_column(y, "y_true")
        check_length("X", len(actions), len(truth))
        codes = encode_labels(truth, classes, "y_true")
        weights = check_weights(weights, len(truth))
        return Decisions(
            classes, positive, table, codes, {"model": actions}, weights, prevalence
        )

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
        warn_if_matrix_is_misread(self.cost_matrix, y, policy.classes)
        warn_of_spellings(policy.classes, "y")
        if policy.positive is None:
            return policy
        has_sides = bool(policy.prevalence or policy.constraints.limits)
        if self.cost_matrix is None:
            table = policy.table._replace(varying={})  # without X, those count as 0
            if X is not None:
                table = policy.table.replaced(arrays, policy.positive).read(
                    X, count_rows(X)
                )
            costs = table.four(policy.positive)
            warn_of_doubtful_costs(vars(self) | arrays, costs)
            has_sides |= not costs.is_symmetric or bool(
                X is None and policy.table.varying
            )
        positive_class(policy.classes, self.pos_label, quiet=not has_sides, y=y)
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
            warn(f"cv={self.cv!r:.60} has no effect, since {cause} needs no folds.")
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
        self, policy: Policy, evidence: Evidence, held: HeldOut | None
    ) -> dict[str, Any]:
        """Return the fitted attributes that follow from a policy."""
        rule, curve, point = choose_rule(policy, evidence), None, None
        threshold = rule.thresholds[0] if isinstance(rule, ScoreCuts) else None
        if evidence.tally is not None:
            curve = curve_from_tally(evidence.tally, policy.classes, policy.pos_label)
            if threshold is not None:
                index = np.count_nonzero(evidence.tally.scores >= threshold)
                cuts = evidence.tally.cuts(policy.prevalence)
                point = cuts.point(int(index), threshold, policy.costs)
        varying = policy.table.varying.values()
        kept = {"curve_": curve, "_evidence_": evidence, "_held_out_": held}
        return (kept if self.store_curve else dict.fromkeys(kept)) | {
            "threshold_": threshold,
            "operating_point_": point,
            "method_": policy.method,
            "response_method_": evidence.response_method,
            "array_costs_": tuple(name for name, source in varying if source is None),
            "_policy_": policy,
            "_rule_": rule,
        }

    def _migrate(self, state: dict[str, Any]) -> dict[str, Any]:
        return migrate(state)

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
