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

from skroc._costs.cost_matrix import refuse_ambiguous_matrix
from skroc._costs.outcome_costs import costs_among, given_costs
from skroc._costs.predictions import Predictions
from skroc._cv.ensemble import kernel_columns
from skroc._cv.fold_loop import feature_attributes
from skroc._cv.positive_class import check_direction, pos_label_of
from skroc._cv.response import PROBABILITIES_FIRST, ScoreReader, check_model
from skroc._cv.routing import find_groups, route
from skroc._estimators.base import CrossValidated
from skroc._estimators.training import check_refit, gather_evidence, train
from skroc._persistence.records import State
from skroc._report.held_out import report_on_held_out
from skroc._report.inputs import ReportOptions
from skroc._report.new_rows import report_on_new_rows
from skroc._report.report import Report
from skroc._roc.curve import ROCCurve
from skroc._rules.evidence import Evidence
from skroc._rules.fitted_rule import (
    FittedRule,
    RuleFit,
    fingerprint_rows,
    fit_rule,
    recent_rows,
)
from skroc._rules.policy import Policy
from skroc._rules.public_rule import Rule
from skroc._rules.reference import HeldOutReference, summarize_held_out
from skroc._rules.snapshot import ClassifierSnapshot
from skroc._validation.arrays import Array, check_weight_type
from skroc._validation.dask import computes_dask
from skroc._validation.frames import column_names, require_column
from skroc._validation.labels import (
    NoPositiveClassError,
    check_target,
    label_array,
    refuse_spelling_variants,
)
from skroc._validation.messages import listed, warn
from skroc._validation.options import check_choice, check_flag
from skroc._validation.types import Features, Label


def _has_probabilities(classifier: DecisionClassifier) -> bool:
    model = getattr(classifier, "estimator_", classifier.estimator)
    return hasattr(model, "predict_proba")


class DecisionClassifier(ClassifierMixin, CrossValidated):  # type: ignore[misc]
    """A model, and a rule from its held-out scores. A subclass gives the policy."""

    response_method: str
    confidence_level: float | None
    refit: bool | str
    store_curve: bool
    _evidence_: Evidence | None
    _summary_: HeldOutReference | None

    _stored_as = "classifier"
    _tunable: ClassVar[tuple[str, ...]]  # the parameters that need no training

    @property
    def _fitted_rule(self) -> FittedRule:
        if "_fitted_" not in vars(self):  # the full check would slow one row's predict
            check_is_fitted(self)
        return vars(self)["_fitted_"]

    def _snapshot(self) -> ClassifierSnapshot:
        """Return what reports and plots read, which cannot import the estimators."""
        return ClassifierSnapshot(
            rule=self._fitted_rule,
            estimator=self.estimator_,
            evidence=self._evidence_,
            summary=self._summary_,
            held_out=self._held_out_,
            setup=self._setup_,
            weight_type=self.weight_type,
            groups=self.groups,
        )

    def _policy(
        self, params: dict[str, Any], classes: list[Label], arrays: Collection[str]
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
        X: Features,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
        arrays: dict[str, ArrayLike],
        params: dict[str, object],
    ) -> Self:
        """Check the input, train the model, and choose the rule on held-out scores."""
        groups = find_groups(self.groups, X, groups)
        labels = check_target(X, y, sample_weight, groups)
        _warn_if_column(y)
        policy = self._check_policy(labels.class_array, arrays)
        costs = policy.table.replaced(arrays, policy.positive).read(X, labels.n_rows)
        costs.refuse_negated_or_scaled(policy.classes)
        refuse_ambiguous_matrix(getattr(self, "cost_matrix", None), y, policy.classes)
        refuse_spelling_variants(policy.classes, "y")
        is_sampled = self._is_sampled(labels.weights)

        check_model(self.estimator, self.response_method)
        routed = route(self, labels.weights, groups, params, **arrays)
        reader = ScoreReader(
            classes=policy.classes,
            positive=policy.positive,
            response_method=self.response_method,
            preferred=PROBABILITIES_FIRST,
            pos_label=policy.pos_label,
        )
        task = self._fit_task(X, labels, routed, reader)
        check_direction(self.estimator, reader)
        trained = train(task, self.refit, needs_folds=policy.method != "bayes")

        evidence = gather_evidence(task, trained, is_sampled=is_sampled)
        held_out = trained.held_out
        if held_out is not None:
            held_out = held_out.with_costs(policy.table, costs)
        rule_fit = fit_rule(
            policy,
            evidence,
            held_out,
            self.store_curve,
            columns=list(column_names(X)),
            kernel=trained.kernel_columns,
            n_rows=labels.n_rows,
            fingerprint=fingerprint_rows(X, labels.codes),
        )
        model_attributes = {
            "estimator_": trained.model,
            "classes_": labels.class_array,
            "_setup_": task.setup(),
            **feature_attributes(trained.model),
        }
        return self._adopt_rule(model_attributes, rule_fit)

    def _retune(
        self,
        params: dict[str, Any],
        X: Features = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Return a copy whose rule is chosen again, on the evidence that was kept."""
        rule = self._fitted_rule
        untunable = set(params) - {*self._tunable, "store_curve"}
        if untunable:
            raise ValueError(
                f"retune cannot change {listed(sorted(untunable))}, only "
                f"{', '.join(self._tunable)} and store_curve. For the rest, use "
                "set_params and fit."
            )
        if self._evidence_ is None:
            raise ValueError("retune needs a model fitted with store_curve=True.")

        # An array beside X holds those rows' costs, and is no new parameter.
        costs_of_rows = {}
        for name in rule.array_costs:
            if X is not None and np.ndim(params.get(name, 0)):
                costs_of_rows[name] = params.pop(name)
        tuned = copy.copy(self).set_params(estimator=clone(self.estimator), **params)
        array_costs = [name for name in rule.array_costs if name not in params]
        policy = tuned._check_new_policy(array_costs)

        # A function that is passed again may return other amounts than it did.
        new_sources = list(costs_among(params).values())
        if params.get("cost_matrix") is not None:
            new_sources += [source for _, source in policy.table.varying.values()]
        held_out = self._held_out_
        recent = self._evidence_.recent
        if held_out is not None:
            tuned._is_sampled(held_out.weights)  # a new guarantee needs `weight_type`
            held_out = held_out.without_amounts_of(new_sources)
        if X is not None:
            recent = recent_rows(
                rule, policy, self.estimator_, X, sample_weight, costs_of_rows
            )
        elif recent is not None:
            recent = recent.without_amounts_of(new_sources)
        if recent is not None:
            recent = recent.keeping_costs(policy.table)

        evidence = self._evidence_._replace(recent=recent)
        rule_fit = fit_rule(
            policy, evidence, held_out, tuned.store_curve, **rule.training_row_fields()
        )
        return tuned._adopt_rule(vars(tuned), rule_fit)

    def _check_new_policy(self, array_costs: Collection[str]) -> Policy:
        """Check a fitted copy's new parameters against what it was fitted on."""
        rule = self._fitted_rule
        policy = self._check_policy(self.classes_, array_costs)
        for name, source in policy.table.varying.values():
            if isinstance(source, str) and rule.columns is not None:
                require_column(rule.columns, source, name)
        if policy.positive != rule.policy.positive:
            raise ValueError("pos_label was changed after fit. Fit again.")
        return policy

    def _adopt_rule(self, model_attributes: State, fit: RuleFit) -> Self:
        """Set every fitted attribute: the model's, the rule's and the subclass's."""
        summary = None
        if not self.store_curve and fit.held_out is not None:
            # Of weights of unknown type, sampling weights cannot overstate certainty.
            is_sampled = (
                fit.held_out.weights is not None and self.weight_type != "counts"
            )
            summary = summarize_held_out(
                fit.rule, fit.evidence, fit.held_out, is_sampled
            )
        rule_attributes = {
            "_summary_": summary,
            "curve_": fit.curve if self.store_curve else None,
            "_evidence_": fit.evidence if self.store_curve else None,
            "_held_out_": fit.held_out if self.store_curve else None,
            "response_method_": fit.evidence.response_method,
            "_fitted_": fit.rule,
        }
        subclass_attributes = self._rule_attributes(fit.rule, fit.evidence)
        return self._adopt(model_attributes | rule_attributes | subclass_attributes)

    @computes_dask
    def predict_risk(self, X: Features) -> Array:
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
        return fitted.least_cost().calibrator.reweighted(
            scores, fitted.policy.prevalence
        )

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    @computes_dask
    def predict_proba(self, X: Features) -> Array:
        """Return the wrapped model's probabilities for X, unchanged."""
        fitted = self._fitted_rule
        model_input = kernel_columns(X, fitted.kernel, fitted.n_rows)
        return self.estimator_.predict_proba(model_input)

    @computes_dask
    def report(
        self,
        X: Features = None,
        y: ArrayLike | None = None,
        *,
        missing: str = "raise",
        baseline: object = None,
        metric: str | Sequence[str] | None = None,
        by: object = None,
        prevalence: float | str | None = None,
        sample_weight: ArrayLike | None = None,
        weight_type: str | None = None,
        groups: object = None,
        method: str = "auto",
        confidence_level: float = 0.95,
        fp_cost: ArrayLike | None = None,
        fn_cost: ArrayLike | None = None,
        tp_cost: ArrayLike | None = None,
        tn_cost: ArrayLike | None = None,
        **options: Any,
    ) -> Report:
        """Estimate the rule's performance on new rows, with confidence intervals.

        With X and y, it describes that test set. With X alone, it counts the actions,
        and gives the figures that the calibrated risks lead one to expect. On new rows,
        its ``alerts`` name broken limits, shifted scores and risks that are wrong.

        Without rows, it needs no test set and no further fit: it takes the rule's
        figures on the held-out scores, minus their optimism. Those scores come from
        models that saw fewer rows than the final one, so it errs on the cautious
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
            the AUC, AUK and H. Beside the rule's own rates, ``"tpr"`` and
            ``"specificity"`` are named ``tpr_at_fpr`` and ``specificity_at_tpr``.
        by : array-like, optional
            Each row's segment. With X, this and `baseline` and `groups` may also be the
            name of a column, or a function of X.
        prevalence : float or "observed", optional
            The share of positives to reweight the rows to. ``"observed"`` leaves them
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
        policy = self._fitted_rule.policy
        if policy.is_binary_decision:
            policy.require_positive("A report")
        report_options = ReportOptions(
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
            expects_missing = y is None or missing == "expected"
            return report_on_new_rows(
                self._snapshot(),
                X,
                y,
                sample_weight,
                groups,
                arrays,
                report_options,
                expects_missing,
            )
        unused = [name for name, value in of_rows.items() if value is not None]
        if unused:
            raise ValueError(
                f"{unused[0]} is for a test set, X and y. The held-out rows have those "
                "of fit."
            )
        title = "The rule, validated on held-out rows"
        return report_on_held_out({"model": self._snapshot()}, title, report_options)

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
        if policy.table.actions == policy.classes:
            return self.classes_
        return label_array(policy.table.actions)

    def __skroc_display__(self) -> dict[str, Any]:
        """Tell a display's `from_estimator` how this model decides."""
        policy = self._fitted_rule.policy
        policy.require_positive("A display")
        return {"pos_label": policy.pos_label}

    def _check_policy(self, classes: Array, arrays: Collection[str]) -> Policy:
        check_flag("store_curve", self.store_curve)
        params = self.get_params(deep=False)
        labels = classes.tolist()
        if params["pos_label"] is None and len(labels) == 2:
            params["pos_label"] = pos_label_of(self.estimator, labels)
        policy = self._policy(params, labels, arrays)
        check_refit(self.refit, self.estimator, policy.method)
        return policy

    def _is_sampled(self, weights: Array | None) -> bool:
        """Read `weight_type`. Without it, only a guarantee needs to know."""
        if self.weight_type is not None:
            return check_weight_type(
                self.weight_type, weights, purpose="weight_type='counts'"
            )
        if self.confidence_level is not None:
            return check_weight_type(None, weights, purpose="confidence_level")
        return False

    def _predictions(
        self,
        X: Features,
        y: ArrayLike,
        weights: ArrayLike | None,
        arrays: dict[str, ArrayLike],
    ) -> Predictions:
        fitted = self._fitted_rule
        scores = fitted.scores(self.estimator_, X)
        return fitted.predictions_for(scores, X, y, weights, arrays)


def _warn_if_column(y: ArrayLike) -> None:
    """Warn as scikit-learn's conventions demand. The result is the same."""
    shape = getattr(y, "shape", None) or np.asarray(y, dtype=object).shape
    if len(shape) == 2:
        warn(
            "A column-vector y was passed when a 1d array was expected. It is read as "
            "one label per row.",
            DataConversionWarning,
        )
