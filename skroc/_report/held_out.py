"""Fitted models' reports on their own held-out rows: `report()` and `cv_report`."""

from __future__ import annotations  # keeps ArrayLike short in help()

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from skroc._costs.cost_table import CostTable, refuse_unpriced_abstention
from skroc._costs.predictions import Predictions
from skroc._cv.held_out import HeldOut
from skroc._cv.score_column import ScoreColumn
from skroc._report.baselines import is_model, named_baselines, with_baseline
from skroc._report.build import build_report
from skroc._report.inputs import Correction, ReportInput, ReportOptions
from skroc._report.report import Report
from skroc._roc.tally import first_of_run
from skroc._rules.optimism import assign_blocks, optimism_correction
from skroc._rules.snapshot import ClassifierSnapshot, ModelSnapshot, snapshot_of
from skroc._stats.design import Design
from skroc._validation.arrays import (
    Array,
    check_weight_type,
    shared_weight_type,
    weights_or_ones,
)
from skroc._validation.dask import computes_dask
from skroc._validation.labels import encode_labels, label_array
from skroc._validation.messages import listed
from skroc._validation.options import conflict_error


@computes_dask
def cv_report(
    models: Mapping[Any, BaseEstimator],
    *,
    baseline: object = None,
    metric: str | Sequence[str] | None = None,
    by: ArrayLike | None = None,
    prevalence: float | str | None = None,
    weight_type: str | None = None,
    method: str = "auto",
    confidence_level: float = 0.95,
    **options: Any,
) -> Report:
    """Compare several cross-validated models, without any further fit.

    Classifiers are compared on their decisions, corrected for optimism, and on
    their rankings. Aggregators have rankings only.

    Parameters
    ----------
    models : mapping of name to fitted classifier or aggregator
        All on the same rows and the same splits, and classifiers under the same costs.
        The same `cv` and `random_state` give both kinds the same splits.
    baseline : label, array-like, fitted classifier or mapping of them, optional
        Other policies to compare classifiers with, at the first one's costs: one
        decision for all the rows that they were fitted on, or each row's, or those of
        a classifier with the same splits.
    metric : str or list of str, optional
        The metrics of the rankings, as in :func:`confidence_interval`. By default the
        AUC, AUK and H.
    by : array-like of shape (n_samples,), optional
        The segment of each row that the models were fitted on.
    prevalence : float or "observed", optional
        The share of positives to reweight the rows to. By default, the classifiers'.
    weight_type, method, confidence_level
        As in :func:`decision_report`.
    **options
        The metrics' options.

    Returns
    -------
    Report

    References
    ----------
    Efron (1983). Estimating the error rate of a prediction rule.

    LeDell, Petersen and van der Laan (2015). Computationally efficient confidence
    intervals for cross-validated area under the ROC curve estimates.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.dummy import DummyClassifier
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skroc import CostSensitiveThresholdClassifier, cv_report
    >>> X, y = make_classification(300, random_state=0)
    >>> fitted = {
    ...     name: CostSensitiveThresholdClassifier(model, fn_cost=3).fit(X, y)
    ...     for name, model in [("bayes", GaussianNB()), ("blind", DummyClassifier())]
    ... }
    >>> cv_report(fitted).compare("cost", models=("bayes", "blind")).high < 0
    True
    """
    fitted: dict[Hashable, ModelSnapshot] = {}
    if isinstance(models, Mapping):
        for name, model in models.items():
            snapshot = snapshot_of(model)
            if name is not None and snapshot is not None:
                fitted[name] = snapshot
    if not fitted or len(fitted) < len(models):
        raise ValueError(
            "models must map each name to a fitted CostSensitiveThresholdClassifier, "
            "SelectiveClassifier or ROCAggregator. For a search, pass its "
            "best_estimator_."
        )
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
    return report_on_held_out(fitted, "Models across folds", report_options)


def report_on_held_out(
    models: Mapping[Hashable, ModelSnapshot], title: str, options: ReportOptions
) -> Report:
    """Describe classifiers or aggregators that share their folds."""
    records = _paired_records(models)
    classifiers = {
        name: model
        for name, model in models.items()
        if isinstance(model, ClassifierSnapshot)
    }
    # Beside an aggregator, a classifier too is judged by its ranking alone.
    has_decisions = len(classifiers) == len(models)
    policies = [model.policy for model in classifiers.values()]
    for policy in policies:
        if policy.is_binary_decision or not has_decisions:
            policy.require_positive("A report")
    default_prevalence = policies[0].prevalence if has_decisions else None
    prevalence = options.target_prevalence(records[0].positive, default_prevalence)
    if prevalence is not None and has_decisions:
        policies[0].require_positive("prevalence")
    design = _design(models, records[0], options, prevalence)

    corrections: dict[int, Correction | None] = {}
    if has_decisions:
        baselines = named_baselines(options.baseline, models)
        predictions, corrections = _decide_and_correct(
            classifiers, baselines, records, options
        )
        folds = _folds_of_classifiers(classifiers.values(), records)
    else:
        _refuse_options_for_decisions(options)
        baselines = {}
        predictions = Predictions(labels=records[0].labels, models=list(models))
        folds = records

    inputs = ReportInput(
        title=title,
        predictions=predictions,
        design=design,
        procedures=options.procedures(predictions, prevalence),
        unprinted_metrics=options.unprinted_metrics(predictions),
        method=options.method,
        rows="held out",
        models=models,
        baselines=baselines,
        folds=folds,
        corrections=corrections,
        has_sampled_fit=design.is_sampled,
    )
    return Report(build_report(inputs))


def _paired_records(models: Mapping[Hashable, ModelSnapshot]) -> list[HeldOut]:
    """Return each model's held-out rows, which must be the same rows."""
    records = []
    for name, model in models.items():
        who = "The model" if len(models) == 1 else f"The model {name!r}"
        if model.held_out is None:
            raise ValueError(
                f"{who} {_why_no_held_out_rows(model)} held-out rows. Fit it again, or "
                "pass a test set to its report."
            )
        records.append(model.held_out)
        difference = records[0].first_difference(model.held_out)
        if difference:
            raise ValueError(
                f"{who} was fitted with other {difference} than "
                f"{next(iter(models))!r}, so they cannot be paired. Fit all on the "
                "same rows and the same splits."
            )
    return records


def _why_no_held_out_rows(model: ModelSnapshot) -> str:
    assert isinstance(model, ClassifierSnapshot)
    if model.evidence is None:
        return "has store_curve=False, and so did not keep"
    if model.policy.method == "bayes":
        return "has method='bayes', which does not make"
    return "was stored without its"


def _design(
    models: Mapping[Hashable, ModelSnapshot],
    held_out: HeldOut,
    options: ReportOptions,
    prevalence: float | None,
) -> Design:
    """Read the weights by the call's `weight_type`, or else by the models'."""
    if isinstance(options.by, str) or callable(options.by):
        raise ValueError(
            f"by={options.by!r} needs X, which a model does not keep. Pass the column "
            "itself, with a value for each row that the model was fitted on."
        )
    of_models = [model.weight_type for model in models.values()]
    weight_type = shared_weight_type(of_models, options.weight_type, held_out.weights)
    design = Design(
        rows=held_out.rows,
        weights=weights_or_ones(held_out.weights, len(held_out.rows)),
        is_sampled=check_weight_type(weight_type, held_out.weights),
        groups=held_out.groups,
        is_ordered=held_out.is_ordered,
    )
    return design.for_report(held_out.n_rows, options.by, prevalence, options.level)


def _refuse_options_for_decisions(options: ReportOptions) -> None:
    if options.baseline is not None or options.method != "auto":
        option = "method" if options.baseline is None else "baseline"
        raise conflict_error(option, "an aggregator", "that makes no decisions")


def _decide_and_correct(
    classifiers: Mapping[Hashable, ClassifierSnapshot],
    baselines: Mapping[Hashable, object],
    records: list[HeldOut],
    options: ReportOptions,
) -> tuple[Predictions, dict[int, Correction | None]]:
    """Decide the held-out rows by each rule, and find each classifier's optimism."""
    first_name, first = next(iter(classifiers.items()))
    held_out = records[0]
    costs = _shared_costs(classifiers, records, options.prevalence is not None)
    predictions = replace(
        first.rule.empty_predictions(held_out.codes, held_out.weights, costs),
        scores=[record.scores for record in records],
        are_probabilities=all(
            model.rule.response_method == "predict_proba"
            for model in classifiers.values()
        ),
    )

    corrections = {}
    for index, name in enumerate([*classifiers, *baselines]):
        if name in baselines and not is_model(baselines[name]):
            predictions = with_baseline(
                predictions, name, baselines[name], held_out.n_rows, held_out.rows
            )
            continue
        model = classifiers.get(name) or _baseline_classifier(
            name, baselines[name], costs
        )
        record = _paired_records({first_name: first, name: model})[-1]
        actions, corrections[index] = _decide_held_out(model, record, name, costs)
        predictions = predictions.with_decisions(
            name, actions, is_constant=model.rule.is_constant
        )
    return predictions, corrections


def _baseline_classifier(
    name: Hashable, baseline: object, costs: CostTable
) -> ClassifierSnapshot:
    model = snapshot_of(baseline)
    if not isinstance(model, ClassifierSnapshot):
        raise ValueError(
            f"The baseline {name!r} is a model, but there is no X here for it to "
            "decide on. Pass X and y, or a fitted classifier with the same splits."
        )
    refuse_unpriced_abstention(baseline, costs.actions)
    return model


def _shared_costs(
    classifiers: Mapping[Hashable, ClassifierSnapshot],
    records: list[HeldOut],
    is_prevalence_given: bool,
) -> CostTable:
    """Return the held-out rows' costs, which must be the same for every model."""
    names = list(classifiers)
    policies = [model.policy for model in classifiers.values()]
    tables = [
        record.priced(policy.table, "A report")
        for policy, record in zip(policies, records, strict=True)
    ]
    for name, table, policy in zip(names[1:], tables[1:], policies[1:], strict=True):
        if table.actions != tables[0].actions:
            what = f"actions, {listed(tables[0].actions)} and {listed(table.actions)}"
        elif not np.array_equal(table.dense(), tables[0].dense()):
            what = "costs"
        elif policy.prevalence != policies[0].prevalence and not is_prevalence_given:
            what = "prevalence"
        else:
            continue
        raise ValueError(
            f"The models {names[0]!r} and {name!r} have different {what}, so their "
            "costs do not compare. Give both the same with retune."
        )
    return tables[0]


def _decide_held_out(
    model: ClassifierSnapshot, held_out: HeldOut, name: Hashable, costs: CostTable
) -> tuple[Array, Correction | None]:
    """Return a rule's actions, as positions in `costs`, and their correction."""
    policy = model.policy
    own_costs = held_out.priced(policy.table, "A report")
    own_actions = model.rule.decision_rule.decide(held_out.scores, own_costs)
    action_labels = label_array(policy.table.actions)
    positions = encode_labels(action_labels, costs.actions, f"The rule of {name!r}")
    if not policy.is_tuned:
        return positions[own_actions], None

    assert model.evidence is not None
    rows, moved, shares = optimism_correction(
        policy, model.evidence, held_out, own_actions
    )
    return positions[own_actions], Correction(rows, positions[moved], shares)


def _folds_of_classifiers(
    classifiers: Iterable[ClassifierSnapshot], records: list[HeldOut]
) -> list[HeldOut]:
    """Return the folds to average metrics over, or none if one model scored all."""
    held_out = records[0]
    are_columns = all(isinstance(model.estimator, ScoreColumn) for model in classifiers)
    if held_out.fold[-1] == 0 or are_columns:
        return []
    # Many small folds bias all but the AUC, so they are merged as the rules merge them.
    repeats, blocks = assign_blocks(held_out)
    n_blocks = blocks.max() + 1
    folds_per_repeat = np.bincount(repeats[first_of_run(held_out.fold)])
    if folds_per_repeat.max() <= n_blocks:
        return records
    return [record._replace(fold=repeats * n_blocks + blocks) for record in records]
