"""A classifier's report on new rows, with all their outcomes, or some, or none."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skroc._costs.pricing import Decisions, reweight_to_prevalence
from skroc._cv.held_out import HeldOut, held_out_of
from skroc._cv.routing import find_groups
from skroc._report.alerts import (
    Limit,
    broken_limits,
    contradicted_risks,
    shifted_scores,
)
from skroc._report.baselines import (
    decisions_on,
    describe_pricing,
    named_baselines,
    with_baseline,
)
from skroc._report.build import build_expected, forecast_of
from skroc._report.held_out import (
    ReportOptions,
    add_fit,
    build_with_metrics,
    constant_models,
    with_rule,
)
from skroc._report.predictions import Predictions
from skroc._report.reference import (
    HeldOutReference,
    refuse_informed_baselines,
    telling_amounts,
)
from skroc._report.report import Report
from skroc._results.drift import RiskCheckSection, ScoreShiftSection
from skroc._results.results import Contents
from skroc._rules.budgets import name_of_cap
from skroc._rules.fitted import Decider, FittedRule, fingerprint_of, fitted_of
from skroc._rules.policy import Policy
from skroc._stats.design import Design
from skroc._stats.forecast import Forecast, Risked
from skroc._validation.arrays import Array
from skroc._validation.frames import read_source
from skroc._validation.options import refuse_together, require_target_prevalence

_FITTED_ROWS = (
    "These are the very rows that were passed to fit, so the figures are too good. "
    "Call report() without rows, or pass rows that the model has not seen."
)
_ASSUMPTION = (
    "Expected figures are not observed. They count each row without an outcome by its "
    "calibrated risk, and assume that the risk at each score is still what it was on "
    "the held-out rows, in every segment and at every amount."
)
_UNCHECKED = (
    "Only the known outcomes test that. Rows that never get one, such as declined "
    "loans, cannot be checked, and outcomes that arrive early may not be typical."
)
_ENSEMBLE = " An ensemble also spreads its scores less than its held-out members did."
_NO_REFERENCE = (
    "The model kept no held-out rows, so the expected figures have no limits, and no "
    "shift of the scores can be seen. For those, fit with store_curve=True and a "
    "method other than 'bayes'."
)


def report_on_new_rows(
    model: Decider,
    X: Any,
    y: ArrayLike | None,
    sample_weight: ArrayLike | None,
    groups: Any,
    costs: dict[str, Any],
    request: ReportOptions,
    expects_missing: bool,
) -> Report:
    """Describe a classifier's decisions on the rows of X."""
    fitted, held = fitted_of(model), held_out_of(model)
    scores, policy = fitted.scores(model.estimator_, X), fitted.policy
    prevalence, n_rows = request.restatement(policy.positive, None), len(scores)
    missing = "expected" if expects_missing else "advise"
    rows = fitted.decisions(scores, X, y, sample_weight, costs, prevalence, missing)
    if prevalence is not None:
        policy.require_positive("prevalence")
    if rows.codes.min() >= 0:
        require_target_prevalence(request.prevalence, policy.prevalence)
    rows = rows._replace(constants=constant_models({"model": model}))
    is_fitted_on = _is_fitted_on(fitted, held, X, rows.codes)
    baselines = named_baselines(request.baseline, rows.actions)
    for name, baseline in baselines.items():
        decided = decisions_on(baseline, policy.table.actions, X, costs)
        rows = with_baseline(rows, name, decided, n_rows, slice(None))

    by = _column_of(request.by, X, "by")
    groups = find_groups(model, X, _column_of(groups, X, "groups"))
    design = Design.checked(n_rows, rows.weights, request.weight_type, groups)
    design = design.for_report(n_rows, by, prevalence, request.level)
    rows, scores = rows.take(design.rows), scores[design.rows]
    predictions = Predictions(
        list(rows.actions),
        rows.codes,
        rows.positive,
        rows,
        scores=[scores.copy()],
        are_probabilities=fitted.response_method == "predict_proba",
        shows_shares=bool(policy.caps),
    )
    reference = held and HeldOutReference.of(fitted, held, vars(model)["_evidence_"])
    kinds = None
    if is_expected := rows.codes.min() < 0:
        refuse_informed_baselines(baselines, rows, scores, model)
        risked = _risked(model, scores, rows, reference)
        contents, kinds = _expected(design, predictions, risked, request)
        if held and reference and (biases := telling_amounts(fitted, held, reference)):
            costs_withheld = dict.fromkeys(["cost", "total_cost"], biases[0])
            contents = replace(contents, withheld=contents.withheld | costs_withheld)
            contents.alerts += biases
    else:
        where = "the rows that it was fitted on" if is_fitted_on else "a test set"
        contents = build_with_metrics(
            f"The rule on {where}", design, predictions, request
        )
    contents.facts += describe_pricing(baselines, "model") if rows.is_priced else []
    add_fit(contents, "model", model, held)
    limits = _limits(policy)
    contents.limits = {limit.measure: limit.value for limit in limits}
    caveat = _about_prevalence(policy, design, is_expected)
    contents.alerts += (
        [_FITTED_ROWS] if is_fitted_on else broken_limits(contents, limits, caveat)
    )
    if reference and not is_fitted_on:
        risked = risked if is_expected else _risked(model, scores, rows, reference)
        contents = _watched(contents, model, design, rows, risked, kinds, reference)
    # The threshold's interval rests on the fit's weights. If nobody has said what they
    # are, sampling weights are the reading that cannot overstate the certainty.
    is_sampled = held is not None and held.weights is not None
    is_sampled &= (model.weight_type or request.weight_type) != "counts"
    return Report(with_rule(contents, model, rows, predictions.scores[0], is_sampled))


def _is_fitted_on(
    fitted: FittedRule, held: HeldOut | None, X: Any, codes: Array
) -> bool:
    """Know the rows of `fit` by any of their outcomes. Without any, they do no harm."""
    if codes.max() < 0:
        return False
    if held is not None and held.n_rows == len(codes):
        own = np.full(len(codes), -1)
        own[held.rows] = held.codes
        codes = np.where(codes < 0, own, codes)
    return fitted.fingerprint == fingerprint_of(X, codes)


def _about_prevalence(policy: Policy, design: Design, is_expected: bool) -> str:
    """Say so where an alert may come from the rows' class balance alone."""
    if design.prevalence not in (None, policy.prevalence):
        return f" This is at prevalence={design.prevalence:g}, which retune takes too."
    if design.prevalence is not None or policy.prevalence is None:
        return ""
    remedy = "sample_weight" if is_expected else f"prevalence={policy.prevalence:g}"
    return f" If these rows were sampled by class, pass {remedy} instead."


def _column_of(source: Any, X: Any, name: str) -> Any:
    if isinstance(source, str) or callable(source):
        return read_source(source, X, name)
    return source


def _risked(
    model: Decider, scores: Array, rows: Decisions, reference: HeldOutReference | None
) -> Risked:
    fitted = fitted_of(model)
    risks = fitted.least_cost().risks.reweighted(scores, fitted.policy.prevalence).T
    if reference is None:
        return Risked(risks, rows.codes, np.zeros(len(scores), dtype=np.intp), None)
    return Risked(risks, rows.codes, reference.bins_of(scores, risks), reference.error)


def _expected(
    design: Design, predictions: Predictions, risked: Risked, request: ReportOptions
) -> tuple[Contents, Forecast]:
    """Describe rows of which some or all lack their outcomes."""
    other = "rows without outcomes"
    if design.prevalence is not None:
        reason = "they count by their risks, which already set the share of positives"
        raise refuse_together("prevalence", other, reason)
    if request.metric is not None or request.options:
        option = "metric" if request.metric is not None else min(request.options)
        raise refuse_together(option, other, "a ranking is judged by outcomes alone")
    title, facts = "Expected figures: the rule on rows without outcomes", [_ASSUMPTION]
    if risked.codes.max() >= 0:
        title = "Partly expected figures: the rule on rows with some outcomes missing"
        facts.append(_UNCHECKED)
    contents, kinds = build_expected(title, design, predictions, risked, request.method)
    contents.facts[1:1] = facts if risked.error else [*facts, _NO_REFERENCE]
    return contents, kinds


def _watched(
    contents: Contents,
    model: Decider,
    design: Design,
    rows: Decisions,
    risked: Risked,
    kinds: Forecast | None,
    reference: HeldOutReference,
) -> Contents:
    """Set the rows against the held-out ones. Missing outcomes bring `kinds`."""
    fitted, is_expected = fitted_of(model), kinds is not None
    policy, weights = fitted.policy, design.weights
    caveat = _about_prevalence(policy, design, is_expected)
    if design.prevalence is not None:
        # The rows' own class balance means nothing, so they get that of the risks.
        balance = policy.prevalence or fitted.least_cost().risks.base_rate
        weights = reweight_to_prevalence(weights, rows.codes, rows.positive, balance)
        caveat = ""
    deciles = reference.deciles[risked.bins]
    shift = ScoreShiftSection.of(
        design, weights, deciles, reference.shares, reference.size
    )
    spread = _ENSEMBLE if model.refit == "ensemble" else ""
    contents.alerts += shifted_scores(contents, shift, caveat + spread)
    sections, shown = [*contents.sections, shift], list(contents.shown)
    shown += ["score_shift"] if is_expected else []
    if risked.codes.max() >= 0:
        if kinds is None:
            kinds = forecast_of(design, rows, risked, weights).pooled()
        if not rows.is_positive_known:
            rows = rows._replace(positive=None)  # so that each class is checked
        with np.errstate(all="ignore"):
            # The model's own probabilities may have a figure of the usual name.
            check = RiskCheckSection.of(
                design, kinds, risked.error, rows, contents.owners
            )
        contents.alerts += contradicted_risks(contents, check, caveat)
        sections.append(check)
        shown += list(check.titles) if is_expected else []
    return replace(contents, sections=sections, shown=shown)


def _limits(policy: Policy) -> list[Limit]:
    """Return the caps and floors, each with the measure that it bounds."""
    chance = ""
    if policy.constraints.confidence_level is None:
        chance = " Chance in the fit can do this too, unless confidence_level is set."
    reprice = f"Price it again on recent rows, with retune(X=rows).{chance}"
    if policy.caps:
        return [
            Limit(
                name_of_cap(policy, action),
                f"share[{policy.table.actions[action]}]",
                cap,
                False,
                reprice,
            )
            for action, cap in policy.caps
        ]
    refit = f"Choose the rule again, with a fit on recent outcomes.{chance}"
    return [
        Limit(
            option,
            option[4:],
            value,
            option.startswith("min"),
            reprice if option == "max_positive_rate" else refit,
        )
        for option, value in policy.constraints.limits.items()
    ]
