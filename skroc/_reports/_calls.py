"""The reports on rows that the user brings."""

from __future__ import annotations  # keeps ArrayLike short in help()

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._curve._metric_options import make_metrics
from .._inference._procedure import Procedure
from .._inputs._arrays import count_rows
from .._inputs._dask import computes_dask
from .._inputs._decisions import check_decisions
from .._inputs._options import check_seed
from ._building import (
    Design,
    check_design,
    check_segments,
    decision_contents,
    warn_of_lacking_segments,
)
from ._columns import check_score_columns, named_columns
from ._contents import Contents
from ._method_notes import METHOD_NOTES
from ._rankings import RankingRows
from ._report import Report


@computes_dask
def decision_report(
    y_true: ArrayLike,
    y_pred: Any,
    *,
    by: ArrayLike | None = None,
    fp_cost: ArrayLike = 1.0,
    fn_cost: ArrayLike = 1.0,
    tp_cost: ArrayLike = 0.0,
    tn_cost: ArrayLike = 0.0,
    cost_matrix: Any = None,
    labels: ArrayLike | None = None,
    pos_label: Any = None,
    prevalence: float | None = None,
    sample_weight: ArrayLike | None = None,
    weight_type: str | None = None,
    groups: ArrayLike | None = None,
    method: str = "auto",
    confidence_level: float = 0.95,
) -> Report:
    """Say what some decisions do, and how sure that is.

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
    prevalence : float, optional
        Reweigh the two classes, once over all rows, so that positives have this share.
    sample_weight : array-like of shape (n_samples,), optional
        Weights of 0 or more, which need `weight_type`.
    weight_type : {"counts", "sampling"}, optional
        Whether a weight of 20 means 20 observed rows, or one row that stands for 20.
    groups : array-like of shape (n_samples,), optional
        The patient or customer behind each row, if one has several.
    method : {"auto", "exact"}, default="auto"
        For a share of counted rows, Wilson's interval or Clopper and Pearson's.
    confidence_level : float, default=0.95
        The probability that each interval holds its true value.

    Returns
    -------
    Report
        With every measure, ``cost`` and ``total_cost``. More than two classes have
        ``accuracy``, ``recall[label]`` and ``precision[label]``. Other actions have
        ``share[action]``, and its class mix as ``share[label|action]``.

    Examples
    --------
    >>> from skroc import decision_report
    >>> y, new = [0, 0, 0, 1, 1, 1], [0, 0, 1, 1, 1, 1]
    >>> report = decision_report(y, {"new": new, "nobody": 0}, fn_cost=5)
    >>> round(report.compare("total_cost").difference)
    -14
    """
    named = named_columns(y_pred, "y_pred")
    is_mapping = isinstance(y_pred, Mapping)
    keys = {
        f"y_pred[{n!r}]" if list(named) != ["model"] else "y_pred": n for n in named
    }
    decided = {key: named[name] for key, name in keys.items()}
    given = locals()
    rows = check_decisions(decided, given, keys if is_mapping else (), is_sided=True)
    design, kept = check_design(len(rows.codes), rows.weights, given)
    rows = rows.take(kept)
    rows = rows._replace(actions={keys[key]: own for key, own in rows.actions.items()})
    return Report(decision_contents("Decisions", rows, design, given))


@computes_dask
def ranking_report(
    y_true: ArrayLike,
    y_score: Any,
    *,
    metric: str | Sequence[str] = "auc",
    by: ArrayLike | None = None,
    method: str = "auto",
    confidence_level: float = 0.95,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    weight_type: str | None = None,
    groups: ArrayLike | None = None,
    multi_class: str = "ovr",
    average: str = "macro",
    labels: ArrayLike | None = None,
    n_resamples: int = 2000,
    random_state: Any = 0,
    n_jobs: int | None = None,
    verbose: int = 0,
    **options: Any,
) -> Report:
    """Compare the rankings of many models, markers or segments on one test set.

    A score is never turned round. One whose whole interval lies below chance is
    marked in print. Pairs are tested only on demand.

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

    Examples
    --------
    >>> from skroc import ranking_report
    >>> y = [0, 0, 0, 0, 1, 1, 0, 1, 1, 1]
    >>> scores = {"a": range(10), "b": [3, 1, 4, 1, 5, 9, 2, 6, 5, 0]}
    >>> report = ranking_report(y, scores)
    >>> report.interval("auc", "a").estimate, round(report.compare("auc").difference, 2)
    (0.92, 0.12)
    """
    given = locals() | {"random_state": check_seed(random_state)}
    metrics = make_metrics(metric, given)
    procedures = [
        Procedure.checked(own, given)._replace(is_for_family=True)
        for own in metrics.values()
    ]
    names, rows, kept, checksums = check_score_columns(y_score, given)
    rows.require_spread()
    for procedure in procedures:
        procedure.check_rows(rows)
    segments, segment_names = check_segments(by, count_rows(y_true), kept)
    warn_of_lacking_segments(rows.codes, segments)
    # The user's own weights may change later, and are not needed again.
    rows = rows._replace(units=rows.units.take(np.arange(len(rows.codes))))
    section = RankingRows(procedures, list(metrics), segments, rows, checksums)
    if checksums is not None:
        section.table(next(iter(metrics)), False)
    counts = rows.units.weights
    what = f"{rows.codes.max() + 1} classes, {multi_class} with a {average} average"
    if rows.multi_class is None:
        n_positive = (
            np.sum(rows.codes) if rows.units.is_sampled else counts @ rows.codes
        )
        what = f"{n_positive:,.0f} of them positive"
    design = Design(counts, rows.units, segments, segment_names)
    methods = [
        METHOD_NOTES["ranking"],
        METHOD_NOTES["auto"]
        if method == "auto"
        else f"The intervals are by method={method!r}.",
    ]
    facts = [design.describe(what, options.get("prevalence"))]
    return Report(
        Contents(
            "Rankings", names, segment_names, [section], list(metrics), facts, methods
        )
    )
