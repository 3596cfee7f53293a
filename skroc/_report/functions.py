"""The reports on rows that the user brings: decisions, rankings and risks."""

from __future__ import annotations  # keeps ArrayLike short in help()

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skroc._costs.check_decisions import CostArguments, check_decisions
from skroc._costs.predictions import Predictions
from skroc._report.build import build_report
from skroc._report.inputs import ReportInput, RiskCuts
from skroc._report.report import Report
from skroc._roc.ranking_metrics import make_metrics
from skroc._stats.bootstrap import Resampling
from skroc._stats.design import Design
from skroc._stats.many_aucs import column_checksums
from skroc._stats.ranking_intervals import RankingMethod
from skroc._validation.arrays import Array, apply_sign, check_numbers, check_scores
from skroc._validation.dask import computes_dask
from skroc._validation.frames import column_names
from skroc._validation.messages import listed
from skroc._validation.options import (
    check_flag,
    check_prevalence,
    check_proportion,
    conflict_error,
)
from skroc._validation.scores import (
    check_grades,
    check_risks,
    check_scores_of_models,
    check_thresholds,
    ensure_shape,
    is_table,
)
from skroc._validation.types import CostMatrix, Label, Seed

# Up to this many columns are copied, so that a report cannot change with its input.
_MOST_COPIED = 16


@computes_dask
def decision_report(
    y_true: ArrayLike,
    y_pred: Any,
    *,
    by: ArrayLike | None = None,
    fp_cost: ArrayLike | None = None,
    fn_cost: ArrayLike | None = None,
    tp_cost: ArrayLike | None = None,
    tn_cost: ArrayLike | None = None,
    cost_matrix: CostMatrix | None = None,
    labels: ArrayLike | None = None,
    pos_label: Label = None,
    abstain_label: Label = None,
    prevalence: float | None = None,
    sample_weight: ArrayLike | None = None,
    weight_type: str | None = None,
    groups: ArrayLike | None = None,
    method: str = "auto",
    confidence_level: float = 0.95,
) -> Report:
    """Estimate the performance of fixed decisions, with confidence intervals.

    The rules must have been fixed without these rows. For a threshold that was chosen
    on them, use the classifier's ``report``, which allows for that.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        True labels.
    y_pred : array-like of shape (n_samples,), mapping or DataFrame
        One rule's decisions, or a named column for each of several. In a mapping, one
        label stands for all rows.
    by : array-like of shape (n_samples,), optional
        Splits the rows into segments, which are also reported apart.
    fp_cost, fn_cost, tp_cost, tn_cost, cost_matrix, labels, pos_label
        As in :func:`cost_loss`.
    abstain_label : str or int, optional
        The decision that leaves a row undecided. There are then no costs, unless
        `cost_matrix` has a column for it.
    prevalence : float, optional
        Reweight the two classes, once over all rows, so that positives have this share.
    sample_weight : array-like of shape (n_samples,), optional
        Weights of 0 or more, which need `weight_type`.
    weight_type : {"counts", "sampling"}, optional
        Whether a weight of 20 means 20 observed rows, or one row that stands for 20.
    groups : array-like of shape (n_samples,), optional
        The patient or customer behind each row, if one has several.
    method : {"auto", "exact"}, default="auto"
        Score intervals, which for a share of counted rows are Wilson's; or for such a
        share, Clopper and Pearson's.
    confidence_level : float, default=0.95
        The probability that each interval holds its true value.

    Returns
    -------
    Report
        With every measure, ``cost`` and ``total_cost``. More than two classes have
        ``accuracy``, ``recall[label]`` and ``precision[label]``. Other actions have
        ``share[action]``, its class mix as ``share[label|action]`` and, for two
        classes, its likelihood ratio as ``lr[action]``. With abstentions there is
        ``abstain_rate``; ``precision``, ``npv`` and ``accuracy`` are among the decided
        rows; and to ``tpr`` and ``fpr`` an undecided row is no error.

    References
    ----------
    Lang (2008). Score and profile likelihood confidence intervals for contingency
    table parameters.

    Examples
    --------
    >>> from skroc import decision_report
    >>> y, new = [0, 0, 0, 1, 1, 1], [0, 0, 1, 1, 1, 1]
    >>> report = decision_report(y, {"new": new, "nobody": 0}, fn_cost=5)
    >>> round(report.compare("total_cost").difference)
    -14
    """
    named = _named_columns(y_pred, "y_pred")
    columns = dict(zip(_argument_names("y_pred", named), named.values(), strict=True))
    costs = fp_cost, fn_cost, tp_cost, tn_cost
    prevalence = check_prevalence(prevalence)
    predictions = check_decisions(
        y_true,
        columns,
        CostArguments(*costs, cost_matrix, labels, pos_label, abstain_label),
        sample_weight,
        prevalence,
        may_be_scalar=columns if isinstance(y_pred, Mapping) else (),
        depends_on_positive=True,
    )
    level = check_proportion("confidence_level", confidence_level)
    design = Design.checked(predictions.labels, weight_type, groups)
    design = design.for_report(predictions.labels.n_rows, by, prevalence, level)
    inputs = ReportInput(
        title="Decisions",
        predictions=replace(predictions, models=list(named)).take(design.rows),
        design=design,
        method=method,
    )
    return Report(build_report(inputs))


@computes_dask
def ranking_report(
    y_true: ArrayLike,
    y_score: Any,
    *,
    metric: str | Sequence[str] = "auc",
    by: ArrayLike | None = None,
    method: str = "auto",
    confidence_level: float = 0.95,
    pos_label: Label = None,
    greater_is_positive: bool | Mapping[Any, bool] = True,
    sample_weight: ArrayLike | None = None,
    weight_type: str | None = None,
    groups: ArrayLike | None = None,
    multi_class: str = "ovr",
    average: str = "macro",
    labels: ArrayLike | None = None,
    n_resamples: int = 2000,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    verbose: int = 0,
    **options: Any,
) -> Report:
    """Compare the rankings of many models, markers or segments on one test set.

    A score's direction is never guessed. One whose AUC is significantly below 0.5
    brings an alert, and is left out of the printed differences.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        True labels.
    y_score : array-like of shape (n_samples,), mapping or DataFrame
        One column of scores, or a named one for each model. For more than two classes,
        a mapping of each model to its column per class. Over 16 columns are not copied.
    metric : str or list of str, default="auc"
        As in :func:`confidence_interval`.
    by : array-like of shape (n_samples,), optional
        Splits the rows into segments or cohorts, which are also reported apart.
    greater_is_positive : bool or mapping of name to bool, default=True
        False where low values point to the positive class: for all columns, or for
        those that a mapping names, as in ``{"albumin": False}``.
    sample_weight, weight_type, groups
        As in :func:`decision_report`.
    method, confidence_level, pos_label, multi_class, average, labels
        As in :func:`confidence_interval`.
    n_resamples, random_state, n_jobs
        As there, but seeded by default, so that a report repeats.
    verbose : int, default=0
        Show a progress bar over the columns and the segments if above 0.
    **options
        The metrics' options, such as `max_fpr` or `at_fpr`. Each goes to the metrics
        that have it.

    Returns
    -------
    Report

    References
    ----------
    DeLong, DeLong and Clarke-Pearson (1988). Comparing the areas under two or more
    correlated ROC curves.

    Examples
    --------
    >>> from skroc import ranking_report
    >>> y = [0, 0, 0, 0, 1, 1, 0, 1, 1, 1]
    >>> scores = {"a": range(10), "b": [3, 1, 4, 1, 5, 9, 2, 6, 5, 0]}
    >>> report = ranking_report(y, scores)
    >>> report.interval("auc", "a").estimate, round(report.compare("auc").difference, 2)
    (0.92, 0.12)
    """
    resampling = Resampling.checked(n_resamples, random_state, n_jobs, verbose)
    procedures = {
        name: RankingMethod.checked(
            chosen, method, confidence_level, resampling, multi_class, average
        )
        for name, chosen in make_metrics(metric, options).items()
    }
    predictions, checksums = _check_score_columns(
        y_true, y_score, pos_label, sample_weight, labels
    )
    low_is_positive = _models_to_negate(greater_is_positive, predictions)
    if low_is_positive:
        predictions = _negated(predictions, low_is_positive)
        if checksums is not None:
            checksums = column_checksums(predictions.scores)
    level = check_proportion("confidence_level", confidence_level)
    prevalence = options.get("prevalence")
    design = Design.checked(predictions.labels, weight_type, groups)
    design = design.for_report(predictions.labels.n_rows, by, prevalence, level)
    if checksums is None or not isinstance(design.rows, slice):
        predictions = predictions.take(design.rows)
        checksums = None  # the scores are copies now
    inputs = ReportInput(
        title="Rankings",
        predictions=predictions,
        design=design,
        procedures=procedures,
        positive_name=_positive_name(pos_label),
        low_is_positive=low_is_positive,
        checksums=checksums,
    )
    return Report(build_report(inputs))


@computes_dask
def risk_report(
    y_true: ArrayLike,
    y_prob: Any,
    *,
    thresholds: ArrayLike | None = None,
    grades: Mapping[Any, float] | None = None,
    by: ArrayLike | None = None,
    metric: str | Sequence[str] = "auc",
    method: str = "auto",
    confidence_level: float = 0.95,
    pos_label: Label = None,
    prevalence: float | None = None,
    sample_weight: ArrayLike | None = None,
    weight_type: str | None = None,
    groups: ArrayLike | None = None,
    n_resamples: int = 2000,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    verbose: int = 0,
    **options: Any,
) -> Report:
    """Estimate the discrimination, calibration and net benefit of predicted risks.

    The risks must have been made without these rows. Calibration that is clearly off
    is among the report's ``alerts``.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        True labels, of two classes.
    y_prob : array-like of shape (n_samples,), mapping or DataFrame
        The positive class's probability, or a named column of it for each model.
    thresholds : float or array-like, optional
        Risks in [0, 1) at which one would act, for the net benefit.
    grades : mapping of name to float, optional
        Each grade's highest risk, rising, as in ``{"A": 0.02, "B": 0.1, "C": 1}``.
    prevalence : float, optional
        The share of positives that the risks are for, if the rows were sampled by
        class. The rows are reweighted to it, and the risks are left as they are.
    by, metric, method, confidence_level, pos_label, sample_weight, weight_type, groups
        As in :func:`ranking_report`.
    n_resamples, random_state, n_jobs, verbose, **options
        Likewise. They are for the metrics.

    Returns
    -------
    Report
        With the metrics, ``brier``, ``observed_over_expected``,
        ``calibration_intercept`` and ``calibration_slope``. A threshold t adds
        ``net_benefit[t]``, and its lead over treating all, ``net_benefit_over_all[t]``.
        A grade g adds ``share[g]``, its mean risk ``expected[g]``, and ``observed[g]``.

    References
    ----------
    Cox (1958). Two further applications of a model for binary regression.

    Vickers and Elkin (2006). Decision curve analysis.

    Examples
    --------
    >>> from skroc import risk_report
    >>> y, risks = [0, 0, 1, 0, 1, 1], [0.1, 0.3, 0.3, 0.6, 0.8, 0.9]
    >>> risk_report(y, risks, thresholds=[0.2]).interval("net_benefit[0.2]").estimate
    0.4166...
    """
    level = check_proportion("confidence_level", confidence_level)
    prevalence = check_prevalence(prevalence)
    resampling = Resampling.checked(n_resamples, random_state, n_jobs, verbose)
    procedures = {
        name: RankingMethod.checked(
            chosen.at_prevalence(prevalence), method, level, resampling
        )
        for name, chosen in make_metrics(metric, options).items()
    }
    named = _named_columns(y_prob, "y_prob")
    columns = dict(zip(_argument_names("y_prob", named), named.values(), strict=True))
    labels, scores = check_scores_of_models(y_true, columns, pos_label, sample_weight)
    risks = list(map(check_risks, scores, columns))
    design = Design.checked(labels, weight_type, groups)
    design = design.for_report(labels.n_rows, by, prevalence, level)
    predictions = Predictions(
        labels=labels, models=list(named), scores=risks, are_probabilities=True
    ).take(design.rows)

    given = [] if thresholds is None else check_thresholds(thresholds)
    cuts = RiskCuts(
        # To the digits of the measures' names, so that no two share one.
        thresholds=sorted({float(f"{threshold:.12g}") for threshold in given}),
        grades={} if grades is None else check_grades(grades, list(predictions.scores)),
    )
    inputs = ReportInput(
        title="Risks",
        predictions=predictions,
        design=design,
        procedures=procedures,
        risk_cuts=cuts,
        positive_name=_positive_name(pos_label),
    )
    return Report(build_report(inputs))


def _models_to_negate(greater_is_positive: object, rows: Predictions) -> list[Hashable]:
    """Return the models whose low scores are positive."""
    if isinstance(greater_is_positive, Mapping):
        unknown = set(greater_is_positive) - set(rows.models)
        if unknown:
            raise ValueError(
                f"greater_is_positive names {listed(sorted(unknown, key=str))}, but "
                f"y_score has the columns {listed(rows.models)}."
            )
        for name, flag in greater_is_positive.items():
            check_flag(f"greater_is_positive[{name!r}]", flag)
        low = [name for name in rows.models if not greater_is_positive.get(name, True)]
    else:
        check_flag("greater_is_positive", greater_is_positive)
        low = [] if greater_is_positive else list(rows.models)
    if low and rows.labels.positive is None:
        raise conflict_error(
            "greater_is_positive=False",
            "a column for each class",
            "no single class is positive. If low values point to a class, negate them",
        )
    return low


def _negated(rows: Predictions, names: list[Hashable]) -> Predictions:
    negated = set(names)
    scores = [
        # Checked again, since a wide frame's integers may be unsigned.
        apply_sign(check_numbers(column, "y_score"), -1) if name in negated else column
        for name, column in zip(rows.models, rows.scores, strict=True)
    ]
    return replace(rows, scores=scores)


def _positive_name(pos_label: object) -> str:
    return repr(str(pos_label)) if isinstance(pos_label, str) else "positive"


def _named_columns(values: Any, argument: str) -> dict[Hashable, Any]:
    """Return each model's column, from a vector, a mapping or a frame."""
    if isinstance(values, Mapping) or len(column_names(values)):
        return {name: values[name] for name in _model_names(values, argument)}
    values = ensure_shape(values, argument)
    if is_table(values):
        raise ValueError(
            f"{argument} has shape {values.shape}, which could be a column for each "
            "model or for each class. Name the models, in a mapping or a data frame. "
            "For two classes, pass the positive one's column."
        )
    return {"model": values}


def _model_names(values: object, argument: str) -> list[Hashable]:
    names = list(column_names(values))
    if not names or len(set(names)) < len(names) or None in names:
        raise ValueError(
            f"{argument} must give each model a name of its own; got {listed(names)}."
        )
    return names


def _argument_names(argument: str, models: Collection[Hashable]) -> list[str]:
    """Return what an error calls each model's column."""
    if list(models) == ["model"]:
        return [argument]
    return [f"{argument}[{name!r}]" for name in models]


def _check_score_columns(
    y_true: ArrayLike,
    y_score: Any,
    pos_label: object,
    sample_weight: ArrayLike | None,
    classes: ArrayLike | None,
) -> tuple[Predictions, Array | None]:
    """Return the checked rows, with checksums if the columns are too many to copy."""
    if _is_wide_block(y_score):
        # Taking thousands of columns out of pandas one by one would cost most.
        models = _model_names(y_score, "y_score")
        columns = y_score.to_numpy().T
    else:
        named = _named_columns(y_score, "y_score")
        models = list(named)
        columns = list(named.values())
    names = _argument_names("y_score", models)
    check = partial(
        check_scores_of_models,
        y_true,
        pos_label=pos_label,
        sample_weight=sample_weight,
        labels=classes,
        allows_multiclass=True,
    )
    if len(models) <= _MOST_COPIED or is_table(ensure_shape(columns[0], names[0])):
        labels, scores = check(dict(zip(names, columns, strict=True)))
        return Predictions(labels=labels, models=models, scores=scores), None

    labels, _ = check({names[0]: columns[0]})
    n_rows = labels.n_rows
    if isinstance(columns, list):
        columns = [
            column
            if _is_numeric_vector(column, n_rows)
            else check_scores(column, n_rows, name)
            for column, name in zip(columns, names, strict=True)
        ]
    checksums = column_checksums(columns)
    # A missing or infinite score shows in its column's sum.
    for model in np.flatnonzero(~np.isfinite(checksums.astype(float))):
        check_scores(columns[model], n_rows, names[model])
    return Predictions(labels=labels, models=models, scores=columns), checksums


def _is_wide_block(frame: Any) -> bool:
    """Recognise a frame with many columns, all of one of NumPy's numeric types."""
    if not hasattr(frame, "columns") or not hasattr(frame, "dtypes"):
        return False
    dtypes = set(frame.dtypes)
    is_numeric = all(isinstance(d, np.dtype) and d.kind in "biuf" for d in dtypes)
    return len(dtypes) == 1 and is_numeric and frame.shape[1] > _MOST_COPIED


def _is_numeric_vector(column: object, n_rows: int) -> bool:
    if type(column) is not np.ndarray:
        return False
    return column.shape == (n_rows,) and column.dtype.kind in "biuf"
