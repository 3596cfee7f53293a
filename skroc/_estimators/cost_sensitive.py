"""The meta-estimator that turns a model's scores into the cheapest decisions."""

from __future__ import annotations  # keeps ArrayLike short in help()

import copy
from collections.abc import Callable, Collection, Mapping, Sized
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from skroc._costs.cost_matrix import matrix_labels, matrix_rows
from skroc._costs.outcome_costs import (
    DEFAULT_COSTS,
    Costs,
    CostSource,
    costs_among,
    given_costs,
    is_fixed,
)
from skroc._costs.predictions import Predictions
from skroc._costs.pricing import deployment_weights, mean_costs
from skroc._cv.response import score_units
from skroc._estimators.base_classifier import DecisionClassifier
from skroc._estimators.rule_plots import draw_actions, draw_threshold
from skroc._persistence.records import State
from skroc._plot.canvas import Axes
from skroc._plot.rule import ActionDisplay
from skroc._plot.threshold import DecisionDisplay
from skroc._roc.operating_point import Cuts, Objective, OperatingPoint, objective_values
from skroc._roc.tally import Tally
from skroc._rules.choose import rule_from_threshold
from skroc._rules.evidence import Evidence
from skroc._rules.fitted_rule import FittedRule, held_out_point
from skroc._rules.policy import (
    LIMIT_PARAMETERS,
    POLICY_PARAMETERS,
    Policy,
    check_policy,
)
from skroc._rules.threshold import signed_margin
from skroc._validation.arrays import Array, apply_sign
from skroc._validation.dask import computes_dask
from skroc._validation.labels import NoPositiveClassError
from skroc._validation.messages import listed
from skroc._validation.options import (
    check_target_prevalence,
    conflict_error,
    require_target_prevalence,
)
from skroc._validation.types import CostMatrix, Features, Label, Seed

_COST_REQUESTS = dict.fromkeys(DEFAULT_COSTS, True)


def _has_one_threshold(classifier: CostSensitiveThresholdClassifier) -> bool:
    """Answer alike before and after `fit`, since wrappers ask at both times."""
    if "_fitted_" in vars(classifier):
        return classifier._fitted_rule.cut is not None
    if not all(map(is_fixed, costs_among(vars(classifier)).values())):
        return False
    matrix = classifier.cost_matrix
    if matrix_labels(matrix) is None:
        return not isinstance(matrix, Sized) or len(matrix) == 2
    rows = matrix_rows(matrix)
    cells = [cell for row in rows.values() for cell in row]
    return len(rows) == 2 and all(
        action in rows and is_fixed(cost) for action, cost in cells
    )


class CostSensitiveThresholdClassifier(DecisionClassifier):
    """A classifier whose decision threshold minimises the expected cost.

    The wrapped model is scored out of fold, a threshold is chosen on those scores,
    and the model is refitted on all rows. With costs per row, more than two classes
    or other actions, each row gets the action with the least expected cost.

    Most uses need only `estimator`, the two errors' costs and `pos_label`. After
    `estimator`, the parameters are listed in four groups:

    - **Costs:** `fp_cost`, `fn_cost`, `tp_cost`, `tn_cost`, `cost_matrix`,
      `pos_label`, `prevalence`.
    - **Limits:** `min_tpr`, `max_fpr`, `min_precision`, `max_positive_rate`,
      `max_action_rate`, `confidence_level`.
    - **The choice of rule:** `objective`, `threshold`, `method`, `response_method`.
    - **Fitting:** `cv`, `groups`, `weight_type`, `refit`, `store_curve`,
      `random_state`, `n_jobs`, `verbose`.

    Parameters
    ----------
    estimator : classifier, regressor or outlier detector
        A model or pipeline that gives scores. A regressor's scores are its
        predictions. A ``FrozenEstimator`` is never refitted, and all rows tune its
        threshold.

    fp_cost, fn_cost, tp_cost, tn_cost : float, str or callable, optional
        The cost of a false positive, a false negative, a true positive and a true
        negative: a number, the name of a column of X, or a function of X. None means
        1 for an error, and 0 for a correct decision. A gain is a negative `tp_cost` or
        `tn_cost`, and needs both errors' costs. As a pipeline's last step the
        classifier sees scaled columns, so wrap the pipeline to read raw ones.
    cost_matrix : array-like, DataFrame or nested mapping, optional
        Costs for any number of classes: rows true, columns predicted. An array is in
        the order of `classes_`. The other two are matched by label. Their columns may
        be other actions, such as "review", and their cells columns or functions of X.
    pos_label : label, optional
        The positive class, which is flagged. By default the wrapped model's own, or
        else 1 among booleans, {0, 1} and {-1, 1}. With other labels it is required
        wherever the result depends on it.
    prevalence : float, optional
        The share of positives where the model will be used, if y's differs.

    min_tpr, max_fpr, min_precision, max_positive_rate : float, optional
        Limits that the rule must meet on the held-out rows. Beside costs they only
        exclude thresholds. With costs per row, `max_positive_rate` flags the rows that
        save most.
    max_action_rate : mapping of action to float, optional
        The greatest share of rows that may get each of some actions.
    confidence_level : float, optional
        The probability that all the limits hold on new data. It is exact for a
        ``FrozenEstimator`` or ``refit=False``, approximate after a refit, and refused
        with ``cv="oob"``.

    objective : str or callable, default="auto"
        What the threshold optimises: ``"cost"``, a measure such as ``"f1"`` or
        ``"youden"``, or a function ``f(tp, fp, fn, tn)`` of arrays of shares, which is
        maximised. ``"auto"`` is the cost if one is given, or no limit is. Otherwise it
        is ``"specificity"`` under `min_tpr` alone, and else ``"tpr"``. More than two
        classes can have ``"balanced_accuracy"``.
    threshold : float, optional
        A fixed threshold, in the scores' own units. It is not tuned, though the folds
        still validate it, and the costs or the objective then serve `score` alone. It
        cannot be combined with a limit, or with costs per row.
    method : {"auto", "smoothed", "calibrated", "empirical", "bayes"}, default="auto"
        ``"empirical"`` is the exact optimum of the held-out rows, which is noisy.
        ``"calibrated"`` applies Elkan's rule to probabilities calibrated on them.
        ``"smoothed"`` blends that with the optimum's mean over bootstrap draws.
        ``"bayes"`` applies Elkan's rule to the model's own probabilities, with no
        folds. ``"auto"`` is smoothed if there is one threshold, else calibrated.
    response_method : {"auto", "predict_proba", "decision_function"}, default="auto"
        Where the scores come from. ``"auto"`` prefers probabilities.

    cv : int, float, splitter, iterable or "oob", optional
        A number of stratified, shuffled folds, grouped if `groups` is given; the
        share of rows to hold out once; or any scikit-learn splitter. None means 5.
        For rows in time order, pass a ``TimeSeriesSplit``. ``"oob"`` takes the
        out-of-bag scores of a forest or of bagging, and so needs only one fit.
    groups : str or callable, optional
        The name of a column of X, or a function of X, that gives each row's group.
        Unlike the argument of `fit`, it follows the rows through any search.
    weight_type : {"counts", "sampling"}, optional
        Whether a weight of 20 means 20 observed rows, or one row that stands for 20.
        The smoothing depends on it, and `confidence_level` and :meth:`report` need it.
    refit : bool or "ensemble", default=True
        True refits on all rows. False keeps the model of a single split.
        ``"ensemble"`` averages the folds' models, which gains what bagging does, and
        makes `predict` cost one call for each fold.
    store_curve : bool, default=True
        False keeps a binned summary in place of the held-out rows. That gives up
        :meth:`retune`, :meth:`plot` and the report on those rows.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the shuffling and the smoothing.
    n_jobs : int, optional
        Models to fit at once, through joblib: the folds' and the final one.
    verbose : int, default=0
        Show a progress bar over the fits if above 0.

    Attributes
    ----------
    rule_ : Rule
        The rule, as a sentence and as JSON.
    threshold_ : float or None
        Rows are flagged when the positive class's score is at least this. ``inf``
        flags nobody and ``-inf`` everybody. None if there is no single threshold.
        A :class:`ScoreColumn` where low is positive is flagged up to this value. It is
        read-only: to change it, use ``retune(threshold=...)``.
    operating_point_ : OperatingPoint or None
        Counts, rates and cost at the threshold, on the held-out rows that chose it.
    curve_ : ROCCurve or None
        The pooled held-out curve. Repeated splits count each row once on average.
    estimator_ : classifier
        The fitted model.
    classes_ : ndarray
        The sorted labels.
    actions_ : ndarray
        What `predict` returns: `classes_`, unless `cost_matrix` names other actions.
    method_, response_method_ : str
        What ``"auto"`` came to.
    array_costs_ : tuple of str
        The costs that were passed to `fit` as arrays, which `predict` needs too.
    n_features_in_, feature_names_in_
        Those of the wrapped model, if it has them.

    References
    ----------
    Elkan (2001). The foundations of cost-sensitive learning.

    Tong, Feng and Li (2018). Neyman-Pearson classification algorithms and NP receiver
    operating characteristics.

    Efron (1983). Estimating the error rate of a prediction rule.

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

    _tunable = POLICY_PARAMETERS

    def __init__(
        self,
        estimator: BaseEstimator,
        *,
        threshold: float | None = None,
        objective: Objective = "auto",
        fp_cost: CostSource | None = None,
        fn_cost: CostSource | None = None,
        tp_cost: CostSource | None = None,
        tn_cost: CostSource | None = None,
        cost_matrix: CostMatrix | None = None,
        prevalence: float | None = None,
        min_tpr: float | None = None,
        max_fpr: float | None = None,
        min_precision: float | None = None,
        max_positive_rate: float | None = None,
        max_action_rate: Mapping[Any, float] | None = None,
        confidence_level: float | None = None,
        method: str = "auto",
        pos_label: Label = None,
        response_method: str = "auto",
        cv: object = None,
        groups: str | Callable[[Features], ArrayLike] | None = None,
        weight_type: str | None = None,
        refit: bool | str = True,
        store_curve: bool = True,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.threshold = threshold
        self.objective = objective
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
        self.max_action_rate = max_action_rate
        self.confidence_level = confidence_level
        self.method = method
        self.pos_label = pos_label
        self.response_method = response_method
        self.cv = cv
        self.groups = groups
        self.weight_type = weight_type
        self.refit = refit
        self.store_curve = store_curve
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @computes_dask
    def fit(
        self,
        X: Features,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        fp_cost: ArrayLike | None = None,
        fn_cost: ArrayLike | None = None,
        tp_cost: ArrayLike | None = None,
        tn_cost: ArrayLike | None = None,
        **params: object,
    ) -> Self:
        """Fit the model on all rows, and choose its rule on out-of-fold scores.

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
        fixed = [name for name, cost in arrays.items() if is_fixed(cost)]
        if fixed:
            raise ValueError(
                f"fit takes {fixed[0]} as an array. Give one number to the constructor."
            )
        return self._fit(X, y, sample_weight, groups, arrays, params)

    @computes_dask
    def retune(
        self,
        *,
        X: Features = None,
        sample_weight: ArrayLike | None = None,
        **params: object,
    ) -> Self:
        """Return a fitted copy under other costs or constraints, without training.

        Parameters
        ----------
        X : array-like of length n_samples, optional
            Recent rows, on which the caps are priced in place of the held-out ones.
            They need no outcomes. The copy keeps their scores and costs, so a later
            `retune` prices on them too. A cost that `fit` got as an array is passed
            for these rows by its name.
        sample_weight : array-like of shape (n_samples,), optional
            The weights of the rows of X, if they are a sample.
        **params
            A new `threshold`, `objective`, costs, `cost_matrix`, `prevalence`, limits,
            caps, `confidence_level`, `method` or `store_curve`. The rest stay as they
            are, but a `threshold` clears the limits. None takes a cost or a limit away.

        Returns
        -------
        CostSensitiveThresholdClassifier
            Equal to a fresh fit with those parameters. It shares `estimator_` with
            the original, which does not change. The model keeps no X, so a cost
            function that is passed here has no amounts for the held-out rows, and
            whatever would need them is refused.
        """
        if X is None and sample_weight is not None:
            raise ValueError("sample_weight is for the rows of X. Pass X too, or fit.")
        if params.get("threshold") is None:
            return self._retune(params, X, sample_weight)
        is_alone = X is None and set(params) == {"threshold"}
        params = dict.fromkeys(LIMIT_PARAMETERS) | params
        fitted = self._fitted_rule
        if self._evidence_ is None and is_alone:
            return self._with_threshold(fitted, params)
        return self._retune(params, X, sample_weight)

    def _with_threshold(self, fitted: FittedRule, params: dict[str, Any]) -> Self:
        """Give a model that kept no held-out rows a threshold, which needs none."""
        tuned = copy.copy(self).set_params(**params)
        policy = tuned._check_new_policy(fitted.array_costs)
        _, sign = score_units(self.estimator_)
        cut = rule_from_threshold(policy, fitted.response_method, sign)
        fitted = fitted._replace(
            policy=policy, decision_rule=cut, notes=[], no_guarantee=None
        )
        return tuned._adopt(
            vars(tuned) | {"_fitted_": fitted, "operating_point_": None}
        )

    @computes_dask
    def predict(
        self,
        X: Features,
        *,
        fp_cost: ArrayLike | None = None,
        fn_cost: ArrayLike | None = None,
        tp_cost: ArrayLike | None = None,
        tn_cost: ArrayLike | None = None,
    ) -> Array:
        """Return the label, or other action, that the rule gives each row.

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
        fitted = self._fitted_rule
        arrays = given_costs(fp_cost, fn_cost, tp_cost, tn_cost)
        costs = fitted.costs_to_decide_by(X, arrays)
        scores = fitted.scores(self.estimator_, X)
        return self.actions_[fitted.decision_rule.decide(scores, costs)]

    @computes_dask
    def expected_costs(
        self,
        X: Features,
        *,
        fp_cost: ArrayLike | None = None,
        fn_cost: ArrayLike | None = None,
        tp_cost: ArrayLike | None = None,
        tn_cost: ArrayLike | None = None,
    ) -> Array:
        """Return what each action is expected to cost, under :meth:`predict_risk`.

        Without a single threshold or a cap, `predict` takes the least of these. A tie
        goes to the first of `actions_`; but between two classes it is flagged, unless
        neither class has anything at stake. A smoothed threshold can differ from the
        least near the cut, and a cap adds a price to its action.

        Parameters
        ----------
        X, fp_cost, fn_cost, tp_cost, tn_cost
            As in :meth:`predict`.

        Returns
        -------
        ndarray of shape (n_samples, n_actions)
        """
        fitted = self._fitted_rule
        arrays = given_costs(fp_cost, fn_cost, tp_cost, tn_cost)
        costs = fitted.costs_to_decide_by(X, arrays)
        scores = fitted.scores(self.estimator_, X)
        return fitted.least_cost().expected(scores, costs)

    @available_if(_has_one_threshold)  # type: ignore[untyped-decorator]
    @computes_dask
    def decision_function(self, X: Features) -> Array:
        """Return the score minus the threshold, above 0 for ``classes_[1]``.

        It exists where fixed costs decide between two classes. If the threshold is
        infinite, the values are finite stand-ins with the same order and sign.
        """
        fitted = self._fitted_rule
        assert fitted.cut is not None
        scores = fitted.scores(self.estimator_, X)
        margin = signed_margin(scores, fitted.cut)
        is_second = scores >= fitted.cut
        if fitted.policy.positive == 0:
            margin = -margin
            is_second = ~is_second
        tiny = np.finfo(np.float64).tiny  # for a score right on the threshold
        return np.where(is_second, np.maximum(margin, tiny), np.minimum(margin, 0))

    @computes_dask
    def score(
        self,
        X: Features,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        fp_cost: ArrayLike | None = None,
        fn_cost: ArrayLike | None = None,
        tp_cost: ArrayLike | None = None,
        tn_cost: ArrayLike | None = None,
    ) -> float:
        """Return minus the mean cost per row, or the objective, at any `prevalence`.

        Higher is better, so an objective that is minimised is negated. The limits are
        not checked: to search under one, use :func:`make_rate_scorer`.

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
        policy = self._fitted_rule.policy
        predictions = self._predictions(X, y, sample_weight, arrays)
        objective = policy.objective
        if objective == "cost":
            return -_mean_cost(predictions, policy.prevalence)
        if arrays:
            raise conflict_error(
                min(arrays), f"objective={objective!r}", "no cost enters it"
            )
        if policy.positive is None:
            return _balanced_accuracy(predictions)
        return float(
            objective_values(
                objective, _confusion(predictions, policy.prevalence), Costs()
            )[0]
        )

    @computes_dask
    def evaluate(
        self,
        X: Features,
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
            The share of positives to reweight the rows to. ``"observed"`` describes
            them as they are. A model that has a `prevalence` needs one or the other.

        Returns
        -------
        OperatingPoint
        """
        policy = self._fitted_rule.policy
        arrays = given_costs(fp_cost, fn_cost, tp_cost, tn_cost)
        if not policy.is_flagging:
            raise ValueError(
                "evaluate is for flagging one of two classes, but the model chooses "
                f"among {listed(policy.table.actions)}. Use report, or use score."
            )
        policy.require_positive("evaluate")
        require_target_prevalence(prevalence, policy.prevalence)
        target_prevalence = check_target_prevalence(prevalence, None)
        predictions = self._predictions(X, y, sample_weight, arrays)
        threshold = np.nan if self.threshold_ is None else self.threshold_
        _, sign = score_units(self.estimator_)
        point = _confusion(predictions, target_prevalence).point(
            0, threshold, Costs(), sign
        )
        return replace(point, cost=_mean_cost(predictions, target_prevalence))

    def plot(self, *, ax: Axes | None = None) -> DecisionDisplay | ActionDisplay:
        """Draw the rule on the held-out rows.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw: three for a single threshold, else one. By default, a new
            figure.

        Returns
        -------
        DecisionDisplay or ActionDisplay
            The scores, the ROC and the cost or objective of each threshold; or else
            the region of each action.
        """
        model = self._snapshot()
        if model.policy.is_binary_decision:
            model.policy.require_positive("plot")
        if model.rule.threshold is None:
            return draw_actions(model, ax)
        options = self.__skroc_display__()
        del options["pos_label"]
        return draw_threshold(model, self.curve_, options, ax)

    @property
    def threshold_(self) -> float | None:
        """The one threshold, in the scores' own units."""
        fitted = self._fitted_rule
        if fitted.threshold is None:
            return None
        fitted.policy.require_positive("threshold_", NoPositiveClassError)
        _, sign = score_units(self.estimator_)
        return apply_sign(fitted.threshold, sign)

    @threshold_.setter
    def threshold_(self, value: float) -> None:
        raise AttributeError(
            f"threshold_ is read-only. Use model = model.retune(threshold={value!r})."
        )

    @property
    def operating_point_(self) -> OperatingPoint | None:
        """Counts, rates and cost at the threshold, on the held-out rows."""
        policy = self._fitted_rule.policy
        point = vars(self)["operating_point_"]
        if point is not None:
            policy.require_positive("operating_point_", NoPositiveClassError)
        return point

    def __skroc_display__(self) -> dict[str, Any]:
        """Tell a display's `from_estimator` how this model decides."""
        policy = self._fitted_rule.policy
        options = super().__skroc_display__()
        if self.threshold_ is None:
            return options
        if policy.objective != "cost":
            options["objective"] = policy.objective
        elif not policy.table.varying:
            options |= policy.costs._asdict()
        return options | {"threshold": self.threshold_, "prevalence": policy.prevalence}

    def _policy(
        self, params: dict[str, Any], classes: list[Label], arrays: Collection[str]
    ) -> Policy:
        return check_policy(params, classes, arrays)

    def _rule_attributes(self, fitted: FittedRule, evidence: Evidence) -> State:
        return {
            "operating_point_": held_out_point(fitted, evidence),
            "method_": fitted.policy.method,
            "array_costs_": fitted.array_costs,
        }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        is_balanced = self.objective == "balanced_accuracy"
        tags.classifier_tags.multi_class = self.cost_matrix is not None or is_balanced
        return tags


def _mean_cost(predictions: Predictions, prevalence: float | None) -> float:
    (cost,), _ = mean_costs(predictions, prevalence)
    return cost


def _confusion(predictions: Predictions, prevalence: float | None) -> Cuts:
    """Return the one cut that the model's flags amount to."""
    labels = predictions.labels
    is_flagged = predictions.actions[0] == labels.positive
    cells = 2 * labels.is_positive + is_flagged
    tn, fp, fn, tp = np.bincount(cells, labels.weights, minlength=4).astype(float)
    flags = np.array([1.0, 0.0])
    tally = Tally(flags, flags, np.array([fp, tn]), np.array([tp, fn]))
    return tally.cuts(prevalence).take([1])


def _balanced_accuracy(predictions: Predictions) -> float:
    """Average the recalls of the classes that have rows, as scikit-learn does."""
    codes = predictions.labels.codes
    weights = deployment_weights(predictions.labels, None)
    sizes = np.bincount(codes, weights)
    hits = np.bincount(codes, weights * (predictions.actions[0] == codes))
    return float(np.mean(hits[sizes > 0] / sizes[sizes > 0]))
