"""A classifier's report on new rows, with all their outcomes, or some, or none."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skroc._cv.routing import find_groups
from skroc._report.baselines import (
    decisions_on,
    named_baselines,
    refuse_informed_baselines,
    with_baseline,
)
from skroc._report.build import build_report
from skroc._report.inputs import ReportInput, ReportOptions
from skroc._report.report import Report
from skroc._rules.fitted_rule import fingerprint_rows
from skroc._rules.snapshot import ClassifierSnapshot
from skroc._stats.design import Design
from skroc._validation.arrays import Array
from skroc._validation.frames import read_source
from skroc._validation.labels import Labels
from skroc._validation.options import conflict_error, require_target_prevalence
from skroc._validation.types import Features


def report_on_new_rows(
    classifier: ClassifierSnapshot,
    X: Features,
    y: ArrayLike | None,
    sample_weight: ArrayLike | None,
    groups: object,
    costs: dict[str, ArrayLike],
    options: ReportOptions,
    expects_missing: bool,
) -> Report:
    """Describe a classifier's decisions on the rows of X."""
    rule = classifier.rule
    policy = classifier.policy
    scores = rule.scores(classifier.estimator, X)
    prevalence = options.target_prevalence(policy.positive, None)
    missing = "expected" if expects_missing else "advise"
    predictions = rule.predictions_for(scores, X, y, sample_weight, costs, missing)
    labels = predictions.labels
    if prevalence is not None:
        policy.require_positive("prevalence")
    if labels.codes.min() >= 0:
        require_target_prevalence(options.prevalence, policy.prevalence)
    are_training_rows = _are_training_rows(classifier, X, labels.codes)

    baselines = named_baselines(options.baseline, predictions.models)
    for name, baseline in baselines.items():
        decisions = decisions_on(baseline, policy.table.actions, X, costs)
        predictions = with_baseline(
            predictions, name, decisions, labels.n_rows, slice(None)
        )

    by = _column_of(options.by, X, "by")
    row_groups = find_groups(classifier.groups, X, _column_of(groups, X, "groups"))
    design = Design.checked(labels, options.weight_type, row_groups)
    design = design.for_report(labels.n_rows, by, prevalence, options.level)
    predictions = predictions.take(design.rows)

    procedures = {}
    if predictions.labels.codes.min() < 0:
        refuse_informed_baselines(baselines, predictions, classifier)
        _refuse_options_that_need_outcomes(options, prevalence)
    else:
        procedures = options.procedures(predictions, prevalence)

    inputs = ReportInput(
        title=_title(predictions.labels, are_training_rows),
        predictions=predictions,
        design=design,
        procedures=procedures,
        unprinted_metrics=options.unprinted_metrics(predictions),
        method=options.method,
        rows="training" if are_training_rows else "new",
        models={"model": classifier},
        baselines=baselines,
        has_sampled_fit=_has_sampled_fit(classifier, options),
    )
    return Report(build_report(inputs))


def _title(labels: Labels, are_training_rows: bool) -> str:
    if labels.codes.max() < 0:
        return "Expected figures: the rule on rows without outcomes"
    if labels.codes.min() < 0:
        return "Partly expected figures: the rule on rows with some outcomes missing"
    if are_training_rows:
        return "The rule on the rows that it was fitted on"
    return "The rule on a test set"


def _are_training_rows(
    classifier: ClassifierSnapshot, X: Features, codes: Array
) -> bool:
    """Know the rows of `fit` by any of their outcomes. Without any, they do no harm."""
    if codes.max() < 0:
        return False
    held_out = classifier.held_out
    if held_out is not None and held_out.n_rows == len(codes):
        codes_of_fit = np.full(len(codes), -1)
        codes_of_fit[held_out.rows] = held_out.codes
        codes = np.where(codes < 0, codes_of_fit, codes)
    return classifier.rule.fingerprint == fingerprint_rows(X, codes)


def _column_of(source: Any, X: Features, name: str) -> Any:
    """Return an argument that may be a column itself, or its name, or a function."""
    if isinstance(source, str) or callable(source):
        return read_source(source, X, name)
    return source


def _refuse_options_that_need_outcomes(
    options: ReportOptions, prevalence: float | None
) -> None:
    rows = "rows without outcomes"
    if prevalence is not None:
        reason = "they count by their risks, which already set the share of positives"
        raise conflict_error("prevalence", rows, reason)
    if options.names_metrics:
        option = "metric" if options.metric is not None else min(options.metric_options)
        raise conflict_error(option, rows, "a ranking is judged by outcomes alone")


def _has_sampled_fit(classifier: ClassifierSnapshot, options: ReportOptions) -> bool:
    """Read the weights of `fit`, on which the threshold's interval rests.

    If nobody has said what they are, sampling weights cannot overstate the certainty.
    """
    held_out = classifier.held_out
    is_weighted = held_out is not None and held_out.weights is not None
    return is_weighted and (classifier.weight_type or options.weight_type) != "counts"
