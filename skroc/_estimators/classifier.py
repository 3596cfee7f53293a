"""What the two classifiers share: folds, evidence, retuning, the rule and reports."""

from __future__ import annotations  # keeps ArrayLike short in help()

import copy
from collections.abc import Collection, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, clone
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skroc._costs.cost_matrix import refuse_misread_matrix
from skroc._costs.outcome_costs import costs_among, given_costs
from skroc._costs.predictions import Predictions
from skroc._cv.ensemble import kernel_columns
from skroc._cv.fold_loop import feature_attributes
from skroc._cv.response import PROBABILITIES_FIRST, ScoreReader, check_model
from skroc._cv.routing import find_groups, route
from skroc._cv.wrapped_models import check_direction, pos_label_of
from skroc._estimators.base import CrossValidated
from skroc._estimators.training import check_refit, gather_evidence, train
from skroc._report.held_out import report_on_held_out
from skroc._report.inputs import ReportOptions
from skroc._report.new_rows import report_on_new_rows
from skroc._report.report import Report
from skroc._roc.curve import ROCCurve
from skroc._rules.evidence import Evidence
from skroc._rules.fitted import (
    FitSetup,
    FittedClassifier,
    FittedRule,
    fingerprint_of,
    fit_rule,
    recent_rows,
)
from skroc._rules.policy import Policy
from skroc._rules.rule import Rule
from skroc._validation.arrays import Array, check_weight_type
from skroc._validation.dask import computes_dask
from skroc._validation.frames import column_names, require_column
from skroc._validation.labels import (
    NoPositiveClassError,
    check_target,
    label_array,
    refuse_twin_spellings,
)
from skroc._validation.messages import listed, warn
from skroc._validation.options import check_choice, check_flag, check_seed


def _model_has(name: str) -> Any:
    return available_if(
        lambda self: hasattr(getattr(self, "estimator_", self.estimator), name)
    )


class DecisionClassifier(ClassifierMixin, CrossValidated):  # type: ignore[misc]
    """A model, and a rule from its held-out scores. A subclass gives the policy."""

    response_method: str
    confidence_level: float | None
    store_curve: bool
    _evidence_: Evidence | None

    _stored_as = "classifier"
    _tunable: ClassVar[tuple[str, ...]]  # the parameters that need no training

    @property
    def _fitted_rule(self) -> FittedRule:
        if "_fitted_" not in vars(self):  # the full check would slow one row's predict
            check_is_fitted(self)
        return vars(self)["_fitted_"]

    def _snapshot(self) -> FittedClassifier:
        """Return what reports and plots read. See `fitted_model_of`."""
        return FittedClassifier(
            rule=self._fitted_rule,
            estimator=self.estimator_,
            evidence=self._evidence_,
            held_out=self._held_out_,
            setup=self._setup_,
            weight_type=self.weight_type,
            groups=self.groups,
        )

    def _policy(
        self, params: dict[str, Any], classes: list[Any], arrays: Collection[str]
    ) -> Policy:
        """Check the parameters. `arrays` names the costs that come with the rows."""
        raise NotImplementedError

    def _rule_attributes(
        self, fitted: FittedRule, evidence: Evidence
    ) -> dict[str, Any]:
        """Return the subclass's own fitted attributes."""
        raise NotImplementedError

    def _fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        groups: Any,
        arrays: dict[str, Any],
        params: dict[str, Any],
    ) -> Self:
        groups = find_groups(self.groups, X, groups)
        target = check_target(X, y, sample_weight, groups)
        _warn_if_column(y)
        policy = self._check_policy(target.class_array, arrays)
        costs = policy.table.replaced(arrays, policy.positive).read(X, target.n_rows)
        costs.refuse_doubtful_cells(policy.classes)
        refuse_misread_matrix(vars(self).get("cost_matrix"), y, policy.classes)
        refuse_twin_spellings(policy.classes, "y")
        is_sampled = self._is_sampled(target.weights)
        check_model(self.estimator, self.response_method)
        routed = route(self, target.weights, groups, params, **arrays)
        seed = check_seed(self.random_state)
        read = ScoreReader(
            policy.classes,
            policy.positive,
            self.response_method,
            PROBABILITIES_FIRST,
            policy.pos_label,
        )
        check_direction(self.estimator, read)

        needs_folds = policy.method != "bayes"
        trained = train(self, X, target, routed, read, needs_folds, seed)
        evidence = gather_evidence(trained, X, target, routed, read, seed, is_sampled)
        model, held, kernel, *_ = trained
        held = held and held.with_costs(policy.table, costs)
        decided = fit_rule(
            policy,
            evidence,
            held,
            self.store_curve,
            columns=list(column_names(X)),
            kernel=kernel,
            n_rows=target.n_rows,
            fingerprint=fingerprint_of(X, target.codes),
        )
        fitted = {
            "estimator_": model,
            "classes_": target.class_array,
            "_setup_": FitSetup.of(self.estimator, self.cv, groups is not None, seed),
        }
        return self._adopt_rule(fitted | feature_attributes(model) | decided, evidence)

    def _retune(
        self,
        params: dict[str, Any],
        X: Any = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        fitted = self._fitted_rule
        if others := set(params) - {*self._tunable, "store_curve"}:
            raise ValueError(
                f"retune cannot change {listed(sorted(others))}, only "
                f"{', '.join(self._tunable)} and store_curve. For the rest, use "
                "set_params and fit."
            )
        if self._evidence_ is None:
            raise ValueError("retune needs a model fitted with store_curve=True.")
        given = {
            name: params.pop(name)
            for name in fitted.array_costs
            if X is not None and np.ndim(params.get(name, 0))
        }
        tuned = copy.copy(self).set_params(estimator=clone(self.estimator), **params)
        arrays = dict.fromkeys(
            name for name in fitted.array_costs if name not in params
        )
        policy = tuned._check_policy(self.classes_, arrays)
        for name, source in policy.table.varying.values():
            if isinstance(source, str) and fitted.columns is not None:
                require_column(fitted.columns, source, name)
        if policy.positive != fitted.policy.positive:
            raise ValueError("pos_label was changed after fit. Fit again.")
        # A function that is passed again may return other amounts than it did.
        sources = [*costs_among(params).values()]
        if params.get("cost_matrix") is not None:
            sources += [source for _, source in policy.table.varying.values()]
        if (held := self._held_out_) is not None:
            tuned._is_sampled(held.weights)
            held = held.without_amounts_of(sources)
        recent = self._evidence_.recent
        recent = recent and recent.without_amounts_of(sources)
        if X is not None:
            recent = recent_rows(
                fitted, policy, self.estimator_, X, sample_weight, given
            )
        evidence = self._evidence_._replace(
            recent=recent and recent.keeping_costs(policy.table)
        )
        decided = fit_rule(
            policy, evidence, held, tuned.store_curve, **fitted.of_rows()
        )
        return tuned._adopt_rule(vars(tuned) | decided, evidence)

    def _adopt_rule(self, attributes: dict[str, Any], evidence: Evidence) -> Self:
        own = self._rule_attributes(attributes["_fitted_"], evidence)
        return self._adopt(attributes | own)

    @computes_dask
    def predict_risk(self, X: Any) -> Array:
        """Return each class's probability, calibrated out of fold.

        They are at `prevalence` if that is set. With ``method="bayes"`` they are the
        model's own. Do not pass them to the rule's ``decide``, which takes the model's
        scores and would calibrate them again.

        Parameters
        ----------
        X : array-like of length n_samples
            Passed to the wrapped model as it is.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        fitted = self._fitted_rule
        scores = fitted.scores(self.estimator_, X)
        return fitted.least_cost().risks.reweighted(scores, fitted.policy.prevalence)

    @_model_has("predict_proba")  # type: ignore[untyped-decorator]
    @computes_dask
    def predict_proba(self, X: Any) -> Array:
        """Return the wrapped model's probabilities for X, unchanged."""
        fitted = self._fitted_rule
        own = kernel_columns(X, fitted.kernel, fitted.n_rows)
        return self.estimator_.predict_proba(own)

    @computes_dask
    def report(
        self,
        X: Any = None,
        y: ArrayLike | None = None,
        *,
        missing: str = "raise",
        baseline: Any = None,
        metric: str | Sequence[str] | None = None,
        by: Any = None,
        prevalence: float | str | None = None,
        sample_weight: ArrayLike | None = None,
        weight_type: str | None = None,
        groups: Any = None,
        method: str = "auto",
        confidence_level: float = 0.95,
        fp_cost: ArrayLike | None = None,
        fn_cost: ArrayLike | None = None,
        tp_cost: ArrayLike | None = None,
        tn_cost: ArrayLike | None = None,
        **options: Any,
    ) -> Report:
        """Say what the rule will do on new rows, and how sure that is.

        With X and y, it describes that test set. With X alone, it counts the actions,
        and gives the figures that the calibrated risks lead one to expect. On new rows,
        its ``alerts`` name broken limits, shifted scores and risks that are wrong.

        Without rows, it needs no test set and no further fit: it takes the rule's
        figures on the held-out scores, less their optimism. Those scores are the folds'
        models', which saw fewer rows than the final one, so it errs on the cautious
        side, and more so for an ensemble.

        Parameters
        ----------
        X, y : optional
            Rows that the model has not seen, and their outcomes if there are any.
        missing : {"raise", "expected"}, default="raise"
            With ``"expected"``, a row whose y is None or NaN counts by its risk.
        baseline : label, array-like, fitted model or mapping of them, optional
            Other policies to compare with, all at this model's costs: one decision for
            all rows, or each row's, or a model's. Without X, a model must be a
            classifier with the same splits, such as one from :meth:`retune`.
        metric : str or list of str, optional
            The metrics of the ranking, as in :func:`confidence_interval`. By default
            the AUC, AUK and H.
        by : array-like, optional
            Each row's segment. With X, this and `baseline` and `groups` may also be the
            name of a column, or a function of X.
        prevalence : float or "observed", optional
            The share of positives to restate the rows at. ``"observed"`` leaves them
            as they are. The held-out rows are by default at the model's own
            `prevalence`. If it has one, a test set needs this argument.
        sample_weight, groups, fp_cost, fn_cost, tp_cost, tn_cost : array-like, optional
            Those of the test set. The held-out rows have their own. A rule that
            abstains has no costs.
        weight_type, method, confidence_level
            As in :func:`decision_report`.
        **options
            The metrics' options.

        Returns
        -------
        Report
            Its models are ``"model"`` and the baselines. Beside the measures of
            :func:`decision_report` it has the metrics,
            ``threshold`` and, where the scores are from ``predict_proba``, ``brier``,
            ``observed_over_expected``, ``calibration_intercept`` and
            ``calibration_slope``. New rows have ``score_shift``. Where outcomes are
            missing, there are no metrics, and ``observed_over_expected`` sets the known
            ones against :meth:`predict_risk`, overall and by action.
        """
        arrays = given_costs(fp_cost, fn_cost, tp_cost, tn_cost)
        check_choice("missing", missing, ("raise", "expected"))
        if X is None and (y is not None or missing == "expected"):
            raise ValueError(
                "y and missing are for the rows of X. Pass both X and y for a test "
                "set, X alone for rows without outcomes, or neither for the held-out "
                "rows."
            )
        if (policy := self._fitted_rule.policy).has_sides:
            policy.require_positive("A report")
        request = ReportOptions(
            baseline=baseline,
            metric=metric,
            metric_options=options,
            by=by,
            prevalence=prevalence,
            weight_type=weight_type,
            method=method,
            confidence_level=confidence_level,
        )
        of_rows = {"sample_weight": sample_weight, "groups": groups} | arrays
        if X is not None:
            expects = y is None or missing == "expected"
            return report_on_new_rows(
                self._snapshot(), X, y, sample_weight, groups, arrays, request, expects
            )
        if unused := [name for name, value in of_rows.items() if value is not None]:
            raise ValueError(
                f"{unused[0]} is for a test set, X and y. The held-out rows have those "
                "of fit."
            )
        title = "The rule, validated on held-out rows"
        return report_on_held_out({"model": self._snapshot()}, title, request)

    @property
    def curve_(self) -> ROCCurve | None:
        """The pooled held-out curve."""
        self._fitted_rule.policy.require_positive("curve_", NoPositiveClassError)
        return vars(self)["curve_"]

    @property
    def rule_(self) -> Rule:
        """The rule, which decides without the model."""
        return Rule(self._fitted_rule.definition(self.estimator_))

    @property
    def actions_(self) -> Array:
        """What `predict` returns."""
        policy = self._fitted_rule.policy
        return (
            self.classes_
            if policy.table.actions == policy.classes
            else label_array(policy.table.actions)
        )

    def __skroc_display__(self) -> dict[str, Any]:
        """Tell a display's `from_estimator` how this model decides."""
        policy = self._fitted_rule.policy
        policy.require_positive("A display")
        return {"pos_label": policy.pos_label}

    def _check_policy(self, classes: Array, arrays: Collection[str]) -> Policy:
        check_flag("store_curve", self.store_curve)
        params, labels = self.get_params(deep=False), classes.tolist()
        if params["pos_label"] is None and len(labels) == 2:
            params["pos_label"] = pos_label_of(self.estimator, labels)
        policy = self._policy(params, labels, arrays)
        check_refit(self, policy.method)
        return policy

    def _is_sampled(self, weights: Array | None) -> bool:
        """Read `weight_type`. Without it, only a guarantee needs to know."""
        is_needed = self.weight_type is not None or self.confidence_level is not None
        purpose = (
            "confidence_level" if self.weight_type is None else "weight_type='counts'"
        )
        return is_needed and check_weight_type(
            self.weight_type, weights, purpose=purpose
        )

    def _predictions(
        self, X: Any, y: Any, weights: Any, arrays: dict[str, Any]
    ) -> Predictions:
        fitted = self._fitted_rule
        scores = fitted.scores(self.estimator_, X)
        return fitted.predictions_for(scores, X, y, weights, arrays)


def _warn_if_column(y: Any) -> None:
    """Warn as scikit-learn's conventions demand. The result is the same."""
    if len(getattr(y, "shape", None) or np.asarray(y, dtype=object).shape) == 2:
        warn(
            "A column-vector y was passed when a 1d array was expected. It is read as "
            "one label per row.",
            DataConversionWarning,
        )
