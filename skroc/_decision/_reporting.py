"""Reports on fitted models: on a test set, or on the rows that they held out."""

from __future__ import annotations  # keeps types short in help()

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._curve._metric import Metric
from .._curve._metric_options import make_metrics
from .._curve._roc import curve_from_tally
from .._curve._tally import count_scores, first_of_run
from .._folds._estimator import CrossValidated, held_out_of
from .._folds._held_out import HeldOut
from .._folds._response import score_units
from .._folds._routing import find_groups
from .._inference._bootstrap import Resampling
from .._inference._procedure import Procedure
from .._inference._results import Interval
from .._inference._sample import ScoredRows
from .._inference._units import Units
from .._inputs._arrays import Array, check_weight_type
from .._inputs._cost_table import CostTable
from .._inputs._costs import read_source
from .._inputs._dask import computes_dask
from .._inputs._decisions import (
    Decisions,
    decision_column,
    read_baseline,
    restated_weights,
)
from .._inputs._labels import encode_labels
from .._inputs._messages import counted
from .._inputs._options import check_restatement, check_share, refuse_together
from .._inputs._positive import positive_class
from .._reports._building import (
    METHOD_NOTES,
    Design,
    check_design,
    check_segments,
    decision_contents,
    warn_of_lacking_segments,
)
from .._reports._calibration import CalibrationRows
from .._reports._contents import Contents
from .._reports._rankings import FoldRankings, RankingRows
from .._reports._report import Report
from .._reports._section import Section
from .._reports._threshold import Thresholds
from .._rules._cross_fitting import blocks_of, cross_fit
from .._rules._policy import Policy
from .._rules._thresholds import threshold_interval
from ._fitted import Fitted, fitted_of

_RANKINGS = ("auc", "auk", "h_measure")
# Rows times draws that a report's bootstrap may cost. It makes 200 to 2,000 draws.
_RESAMPLED_ROWS = 4_000_000


def report_on_test_set(
    model: Any, given: Mapping[str, Any], arrays: dict[str, Any]
) -> Report:
    """Describe a classifier's decisions on labelled rows that it has not seen."""
    fitted, X = fitted_of(model), given["X"]
    scores, policy = fitted.scores(model.estimator_, X), fitted.policy
    prevalence = _prevalence(policy, given["prevalence"], None)
    rows = fitted.decisions(
        scores, X, given["y"], given["sample_weight"], arrays, prevalence
    )
    rows = _with_baseline(
        rows,
        read_baseline(given["baseline"], policy.table.actions, X),
        len(scores),
        slice(None),
    )
    given = {
        **given,
        "by": _column_of(given["by"], X, "by"),
        "groups": find_groups(model, X, _column_of(given["groups"], X, "groups")),
    }
    design, kept = check_design(len(scores), rows.weights, given)
    contents = decision_contents(
        "The rule on a test set", rows := rows.take(kept), design, given
    )
    sections = _score_sections(
        rows, [scores[kept].copy()], [fitted], design, contents.level
    )
    sections.insert(0, _rankings(rows, [scores[kept].copy()], design, contents.level))
    return _finish(
        model, contents, sections, ["ranking", "auto"], False, scores[kept], rows
    )


def report_on_held_out(
    models: Mapping[Any, Any], given: Mapping[str, Any], title: str
) -> Report:
    """Describe the cross-fitted decisions of classifiers that share their folds."""
    records, fits = (
        _paired_records(models),
        [fitted_of(model) for model in models.values()],
    )
    first, held = next(iter(models.values())), records[0]
    policy, is_sampled = fits[0].policy, _is_sampled(first, held, given)
    table = _shared_costs(list(models), fits, records, given["prevalence"])
    crossed = [
        cross_fit(fit.policy, vars(model)["_evidence_"], own, fit.kind)
        for model, fit, own in zip(models.values(), fits, records, strict=True)
    ]
    used = np.all([own.is_decided for own in crossed], axis=0)
    actions = {name: own.actions for name, own in zip(models, crossed, strict=True)}
    prevalence = _prevalence(policy, given["prevalence"], policy.prevalence)
    rows = Decisions(
        policy.classes,
        policy.positive,
        table,
        held.codes,
        actions,
        held.weights,
        prevalence,
    )
    rows = _with_baseline(rows, given.get("baseline"), held.n_rows, held.rows).take(
        used
    )
    design = _held_out_design(held.take(used), given["by"], is_sampled)
    contents = decision_contents(
        title, rows, design, given, [own.variants[:, used] for own in crossed]
    )
    contents.facts[0] = _describe_held_out(
        held, design, contents.facts[0], int(np.sum(~used))
    )
    if any(model.refit == "ensemble" for model in models.values()):
        contents.facts.append(
            "These figures are those of single fold models, so they tend to understate an ensemble."
        )
    contents.methods.append(METHOD_NOTES["validated"])

    repeats, blocks = blocks_of(held)
    scores = [own.scores[used] for own in records]
    sections = _score_sections(rows, scores, fits, design, contents.level)
    if held.fold[-1] == 0:  # one fixed model scored them all, so they are a test set
        sections.insert(0, _rankings(rows, scores, design, contents.level))
    else:
        # Tiny folds bias every metric but the AUC, so they are merged as for the rules.
        is_merged = (
            np.bincount(repeats[first_of_run(held.fold)]).max() > blocks.max() + 1
        )
        folds = repeats * (blocks.max() + 1) + blocks if is_merged else held.fold
        order = np.argsort(folds[used], kind="stable")
        merged = [own._replace(fold=folds).take(used).take(order) for own in records]
        segments = design.segments and design.segments._replace(
            codes=design.segments.codes[order]
        )
        metrics = _default_metrics(rows)
        sections.insert(
            0,
            FoldRankings(
                _procedures(metrics, contents.level, 0),
                list(metrics),
                segments,
                merged,
                is_sampled,
            ),
        )
    methods = ["ranking" if held.fold[-1] == 0 else "folds", "auto"]
    if len(models) == 1:
        return _finish(first, contents, sections, methods, is_sampled, scores[0], rows)
    contents.facts += [f"{name}: {model.rule_}." for name, model in models.items()]
    return _report(contents, sections, methods)


@computes_dask
def cv_report(
    models: Mapping[Any, Any],
    *,
    metric: str | Sequence[str] | None = None,
    by: ArrayLike | None = None,
    prevalence: float | str | None = None,
    weight_type: str | None = None,
    confidence_level: float = 0.95,
    **options: Any,
) -> Report:
    """Say which of several cross-validated models is best, without any further fit.

    Classifiers are compared on their decisions, each fold's by a rule that was chosen
    on the other folds, and on their rankings. Aggregators have rankings only.

    Parameters
    ----------
    models : mapping of name to fitted classifier or aggregator
        All on the same rows and the same splits, and classifiers under the same costs.
        A number as `cv` gives the two kinds different splits, so to mix them pass both
        the same splitter.
    metric : str or list of str, optional
        The metrics of the rankings, as in :func:`confidence_interval`. By default the
        AUC, AUK and H.
    by : array-like of shape (n_samples,), optional
        The segment of each row that the models were fitted on.
    prevalence : float or "observed", optional
        The share of positives to restate the rows at. By default, the classifiers' own.
    weight_type, confidence_level
        As in :func:`decision_report`.
    **options
        The metrics' options.

    Returns
    -------
    Report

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
    given = {
        "by": by,
        "prevalence": prevalence,
        "weight_type": weight_type,
        "method": "auto",
        "confidence_level": confidence_level,
    }
    is_mapping = isinstance(models, Mapping) and len(models) and None not in models
    if not (is_mapping and all(isinstance(m, CrossValidated) for m in models.values())):
        raise ValueError(
            "models must map each name to a fitted CostSensitiveThresholdClassifier or "
            "ROCAggregator. For a search, pass its best_estimator_."
        )
    records, first = _paired_records(models), next(iter(models.values()))
    held, level = records[0], check_share("confidence_level", confidence_level)
    is_sampled = _is_sampled(first, held, given)
    are_classifiers = all(hasattr(model, "rule_") for model in models.values())
    own = fitted_of(first).policy.prevalence if are_classifiers else None
    restated = _prevalence(held, prevalence, own)
    if len(held.classes) == 2:
        positive_class(
            held.classes,
            fitted_of(first).policy.pos_label
            if hasattr(first, "rule_")
            else first.pos_label,
        )
    names = (
        (_RANKINGS if held.positive is not None or not are_classifiers else "auc")
        if metric is None
        else metric
    )
    metrics = make_metrics(names, {"options": options})
    takers = [name for name, m in metrics.items() if "prevalence" in m.options()]
    if restated and not (takers or are_classifiers):
        raise refuse_together(
            "prevalence", f"metric={metric!r}", "it does not depend on it"
        )
    metrics |= {name: replace(metrics[name], prevalence=restated) for name in takers}  # type: ignore[call-arg]
    design = _held_out_design(held, by, is_sampled)
    rankings = FoldRankings(
        _procedures(metrics, level, 0),
        list(metrics),
        design.segments,
        records,
        is_sampled,
    )
    if are_classifiers:
        contents = report_on_held_out(
            models, given, "Models across folds"
        ).__skroc_display__()
        if metric is None and not options:
            return Report(contents)
        if design.names != contents.segments:
            raise ValueError(
                "A segment lies wholly in the first ordered fold. Leave out metric or by."
            )
        sections = [
            rankings if isinstance(s, FoldRankings | RankingRows) else s
            for s in contents.sections
        ]
        shown = [name for name in contents.shown if name not in _RANKINGS] + list(
            metrics
        )
        return Report(replace(contents, sections=sections, shown=shown))
    warn_of_lacking_segments(held.codes, design.segments)
    facts = [
        _describe_held_out(
            held, design, design.describe(f"{len(held.classes)} classes", restated), 0
        )
    ]
    methods = [METHOD_NOTES["folds"], METHOD_NOTES["auto"]]
    return Report(
        Contents(
            "Models across folds",
            list(models),
            design.names,
            [rankings],
            list(metrics),
            facts,
            methods,
        )
    )


def _paired_records(models: Mapping[Any, Any]) -> list[HeldOut]:
    records = []
    for name, model in models.items():
        who = "The model" if len(models) == 1 else f"The model {name!r}"
        if (held := held_out_of(model)) is None:
            cause = "was stored by skroc 1.0.0, which did not keep"
            if not model.store_curve:
                cause = "has store_curve=False, and so did not keep"
            elif model.method_ == "bayes":
                cause = "has method='bayes', which does not make"
            raise ValueError(
                f"{who} {cause} held-out rows. Fit it again, or pass a test set to its report."
            )
        records.append(held)
        if difference := records[0].first_difference(held):
            raise ValueError(
                f"{who} was fitted with other {difference} than {next(iter(models))!r}, so "
                "they cannot be paired. Fit all on the same rows and the same splits."
            )
    return records


def _shared_costs(
    names: list[Any], fits: list[Fitted], records: list[HeldOut], prevalence: Any
) -> CostTable:
    """Return the held-out rows' costs, which must be the same for every model."""
    tables = [
        held.priced(fit.policy.table, "A report")
        for fit, held in zip(fits, records, strict=True)
    ]
    for name, table, fit in zip(names[1:], tables[1:], fits[1:], strict=True):
        is_same = table.actions == tables[0].actions and np.array_equal(
            table.dense(), tables[0].dense()
        )
        if not is_same or (
            prevalence is None and fit.policy.prevalence != fits[0].policy.prevalence
        ):
            raise ValueError(
                f"The models {names[0]!r} and {name!r} have different "
                f"{'prevalence' if is_same else 'costs'}, so their costs do not compare. "
                "Give both the same with retune."
            )
    return tables[0]


def _is_sampled(model: Any, held: HeldOut, given: Mapping[str, Any]) -> bool:
    weight_type = given["weight_type"] or getattr(model, "weight_type", None)
    return check_weight_type(weight_type, held.weights, required=True)


def _prevalence(
    labels: Policy | HeldOut, given: Any, default: float | None
) -> float | None:
    prevalence = check_restatement(given, default)
    if prevalence is not None and labels.positive is None:
        raise refuse_together(
            "prevalence", "several classes", "no single one is positive"
        )
    return prevalence


def _column_of(source: Any, X: Any, name: str) -> Any:
    return (
        read_source(source, X, name)
        if isinstance(source, str) or callable(source)
        else source
    )


def _with_baseline(
    rows: Decisions, baseline: Any, n_rows: int, places: Any
) -> Decisions:
    if baseline is None:
        return rows
    if callable(baseline):
        raise ValueError(
            "baseline is a function, but there is no X here. Pass its decisions."
        )
    column = decision_column(baseline, "baseline", n_rows, may_repeat=True)
    codes = encode_labels(column, rows.table.actions, "baseline")[places]
    return rows._replace(actions=rows.actions | {"baseline": codes})


def _held_out_design(held: HeldOut, by: Any, is_sampled: bool) -> Design:
    """Count each row once, however often it was tested."""
    if isinstance(by, str) or callable(by):
        raise ValueError(
            f"by={by!r} needs X, which a model does not keep. Pass the column itself, "
            "with a value for each row that the model was fitted on."
        )
    n_tests = np.bincount(held.rows)
    is_repeated = n_tests.max() > 1
    units = Units.of(
        len(held.rows),
        held.weights,
        held.groups,
        held.rows if is_repeated else None,
        is_sampled,
    )
    share = np.count_nonzero(n_tests) / len(held.rows)
    counts = restated_weights(held.weights, held.codes, None, None) * share
    units = units._replace(weights=units.weights * share)
    return Design(counts, units, *check_segments(by, held.n_rows, held.rows))


def _describe_held_out(
    held: HeldOut, design: Design, text: str, n_left_out: int
) -> str:
    n_folds = int(held.fold[-1]) + 1
    if held.groups is None and design.units.ids is not None:  # only repeats
        text = f"{counted(round(design.counts.sum()))}; {text.partition('; ')[2]}"
    text = f"Held out{f' in {n_folds} folds' * (n_folds > 1)}: {text}"
    if n_left_out:
        text += f" Another {n_left_out:,} are left out, since no rule could be chosen without them."
    return text


def _default_metrics(rows: Decisions) -> dict[str, Metric]:
    if rows.positive is None:
        return make_metrics("auc", {})
    return make_metrics(_RANKINGS, {"prevalence": rows.prevalence})


def _procedures(
    metrics: Mapping[str, Metric], level: float, n_rows: int
) -> list[Procedure]:
    plan = Resampling(
        int(np.clip(_RESAMPLED_ROWS // max(n_rows, 1), 200, 2000)), 0, None, False
    )
    return [Procedure(metric, "auto", level, plan) for metric in metrics.values()]


def _rankings(
    rows: Decisions, scores: list[Array], design: Design, level: float
) -> Section:
    scored = ScoredRows(rows.codes, design.units, scores, "ovr")
    if rows.positive is not None:
        scored = ScoredRows(rows.codes == rows.positive, design.units, scores)
    metrics = _default_metrics(rows)
    return RankingRows(
        _procedures(metrics, level, len(rows.codes)),
        list(metrics),
        design.segments,
        scored,
    )


def _score_sections(
    rows: Decisions,
    scores: list[Array],
    fits: list[Fitted],
    design: Design,
    level: float,
) -> list[Section]:
    """Return the calibration, if the scores are said to be probabilities and can be."""
    are_probabilities = all(fit.response_method == "predict_proba" for fit in fits)
    if (
        rows.positive is None
        or not are_probabilities
        or not 0 <= np.min(scores) <= np.max(scores) <= 1
    ):
        return []
    units = design.restated(rows.codes, rows.positive, rows.prevalence)
    return [
        CalibrationRows(
            rows.codes == rows.positive,
            scores,
            units,
            rows.prevalence is not None,
            design.segments,
            level,
        )
    ]


def _finish(
    model: Any,
    contents: Contents,
    sections: list[Section],
    methods: list[str],
    is_sampled: bool,
    scores: Array,
    rows: Decisions,
) -> Report:
    """Add one classifier's rule, its threshold and its curve."""
    fitted, evidence, held = (
        fitted_of(model),
        vars(model)["_evidence_"],
        held_out_of(model),
    )
    policy, (name, sign) = fitted.policy, score_units(model.estimator_)
    if policy.is_flagging:
        positive_class(
            policy.classes,
            policy.pos_label,
            quiet=contents.title == "Models across folds",
        )
    contents.facts.insert(0, f"Rule: {model.rule_}.")
    if isinstance(policy.objective, str) and policy.objective not in (
        *contents.shown,
        "cost",
    ):
        contents.shown.insert(0, policy.objective)
    if model.threshold_ is not None:
        found = Interval(model.threshold_, math.nan, math.nan, math.nan)
        if evidence is not None:
            if held is not None and (is_sampled or evidence.has_groups):
                units = Units.of(
                    len(held.rows), held.weights, held.groups, held.rows, is_sampled
                )
                evidence = evidence._replace(
                    sizes=(units.size(~held.is_positive), units.size(held.is_positive))
                )
            found = threshold_interval(
                policy, evidence, model.threshold_, contents.level
            )
        low, high = (sign * limit for limit in found[1:3][::sign])
        sections.append(
            Thresholds(
                [Interval(sign * found.estimate, low, high, found.std_error)],
                contents.level,
            )
        )
        contents.shown.append("threshold")
        methods.append("threshold")
    if rows.positive is not None and np.ptp(rows.codes):
        tally = count_scores(rows.codes == rows.positive, scores, rows.weights)
        contents.curves[name] = curve_from_tally(
            tally, policy.classes, policy.classes[rows.positive]
        )
        contents.curve_options = {
            "threshold": model.threshold_ and sign * model.threshold_,
            "greater_is_positive": sign > 0,
        }
    return _report(contents, sections, methods)


def _report(contents: Contents, sections: list[Section], methods: list[str]) -> Report:
    methods += ["calibration"] * any(isinstance(s, CalibrationRows) for s in sections)
    return Report(
        replace(
            contents,
            sections=contents.sections + sections,
            shown=sorted([*contents.shown, "auc"], key="threshold".__eq__),
            methods=contents.methods + [METHOD_NOTES[name] for name in methods],
        )
    )
