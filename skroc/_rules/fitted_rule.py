"""A fitted classifier's rule, and what it makes of new rows."""

import math
from collections.abc import Mapping
from dataclasses import replace
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import indexable

from skroc._costs.cost_table import CostTable
from skroc._costs.predictions import Predictions
from skroc._cv.ensemble import kernel_columns
from skroc._cv.fold_loop import take_rows
from skroc._cv.held_out import HeldOut
from skroc._cv.response import follows_positive, read_scores, score_units
from skroc._persistence.records import stored_as
from skroc._roc.curve import ROCCurve, curve_from_tally
from skroc._roc.operating_point import OperatingPoint
from skroc._rules.abstention import warn_of_floors
from skroc._rules.calibration import Calibrator
from skroc._rules.choose import (
    choose_calibrator,
    choose_rule,
    refuse_other_base_rate,
    refuse_unreliable_limits,
)
from skroc._rules.evidence import Dependence, Evidence
from skroc._rules.policy import Policy, with_balanced_costs
from skroc._rules.rounding import MIN_DIGITS, digits_that_part, widen_float32_threshold
from skroc._rules.rule_types import (
    DecisionRule,
    LeastCost,
    RuleDefinition,
    ScoreCuts,
    name_of_probabilities,
)
from skroc._validation.arrays import (
    Array,
    apply_sign,
    check_weights,
    count_rows,
    refuse_empty,
)
from skroc._validation.labels import Labels, encode_outcomes
from skroc._validation.messages import counted, warn
from skroc._validation.options import conflict_error
from skroc._validation.types import Features, Label

# With fewer rows under a cap, its share on new rows is off by a third or more.
_MIN_ROWS_UNDER_CAP = 10
_HASHED_ROWS = 32
_HASHED_VALUES = 1000


@stored_as("fitted rule")
class FittedRule(NamedTuple):
    """All that a classifier has learnt, but for its model and its held-out rows."""

    policy: Policy
    decision_rule: DecisionRule
    notes: list[str]
    calibrator: Calibrator | None  # None if a stored model lacks one
    response_method: str
    is_float32: bool
    columns: list[Label] | None = None  # the names in X
    kernel: Array | None = None  # the model's own columns of a precomputed kernel
    fingerprint: str | None = None  # of the rows that it was fitted on
    n_rows: int | None = None  # None if a stored model lacks it
    no_guarantee: str | None = None  # why a stored model's `confidence_level` gave none
    digits: int = MIN_DIGITS  # with which its cuts are written

    def training_row_fields(self) -> dict[str, Any]:
        """Return the fields that describe the rows of `fit`, whatever the policy."""
        names = "columns", "kernel", "fingerprint", "n_rows"
        return {name: getattr(self, name) for name in names}

    @property
    def threshold(self) -> float | None:
        """The one threshold of a policy that has one, on scores that rise with risk."""
        if self.policy.has_threshold and isinstance(self.decision_rule, ScoreCuts):
            return self.decision_rule.thresholds[0]
        return None

    @property
    def is_constant(self) -> bool:
        """Whether it flags nobody or everybody, whatever the score."""
        return self.threshold is not None and math.isinf(self.threshold)

    @property
    def array_costs(self) -> tuple[str, ...]:
        """The costs that were passed to `fit` as arrays."""
        varying = self.policy.table.varying.values()
        return tuple(name for name, source in varying if source is None)

    @property
    def cut(self) -> float | None:
        """The score from which rows are flagged, if that is all that the rule does."""
        if not (self.policy.is_flagging and isinstance(self.decision_rule, ScoreCuts)):
            return None
        if self.decision_rule.thresholds:
            return self.decision_rule.thresholds[0]
        return (
            -math.inf
            if self.decision_rule.actions == [self.policy.positive]
            else math.inf
        )

    def scores(self, model: BaseEstimator, X: Features) -> Array:
        """Return the positive class's scores, or a column per class."""
        return read_scores(
            model,
            kernel_columns(X, self.kernel, self.n_rows),
            self.response_method,
            self.policy.classes,
            self.policy.positive,
        )

    def costs(self, X: Features, arrays: Mapping[str, object]) -> CostTable:
        """Read the costs of the rows of X, with `arrays` in place of the policy's."""
        policy = self.policy
        if arrays and policy.abstains:
            raise ValueError(
                f"A SelectiveClassifier has no costs; got {min(arrays)}. To price its "
                "decisions, use decision_report with abstain_label and cost_matrix."
            )
        flag = policy.positive if policy.is_flagging else None
        table = policy.table.replaced(arrays, flag)
        if not table.varying:
            return table
        return table.read(X, count_rows(X))

    def costs_to_decide_by(
        self, X: Features, arrays: Mapping[str, object]
    ) -> CostTable:
        """Read the costs, refusing arrays that a rule for fixed costs would ignore."""
        if arrays and not self.policy.table.varying:
            raise ValueError(
                f"predict got {', '.join(arrays)}, but the model was fitted with fixed "
                "costs. Pass arrays to fit as well, or use retune for new fixed costs."
            )
        return self.costs(X, arrays)

    def least_cost(self) -> LeastCost:
        """Return the rule of the least expected cost, without any cap."""
        if self.calibrator is None:
            raise ValueError(
                "This model was stored with store_curve=False, and without its risks. "
                "Fit it again."
            )
        return LeastCost(
            self.calibrator, self.policy.prevalence, self.policy.is_flagging
        )

    def empty_predictions(
        self, codes: Array, weights: Array | None, costs: CostTable
    ) -> Predictions:
        """Return rows with this rule's classes and actions, but no decisions yet."""
        policy = self.policy
        labels = Labels(
            classes=policy.classes,
            codes=codes,
            positive=policy.positive,
            is_positive_known=policy.is_positive_known,
            weights=weights,
        )
        return Predictions(
            labels=labels,
            possible_actions=self._possible_actions(),
            costs=costs,
            is_priced=not (policy.abstains or policy.is_balanced),
            abstention=len(policy.classes) if policy.abstains else None,
        )

    def predictions(
        self, scores: Array, codes: Array, weights: Array | None, costs: CostTable
    ) -> Predictions:
        """Decide on labelled rows, as the one model that is named "model"."""
        scored = replace(
            self.empty_predictions(codes, weights, costs),
            scores=[scores],
            are_probabilities=self.response_method == "predict_proba",
        )
        actions = self.decision_rule.decide(scores, costs)
        return scored.with_decisions("model", actions, is_constant=self.is_constant)

    def predictions_for(
        self,
        scores: Array,
        X: Features,
        y: ArrayLike | None,
        weights: ArrayLike | None,
        arrays: Mapping[str, object],
        missing: str = "refuse",
    ) -> Predictions:
        """Check the rest of the user's rows, and decide. See `encode_outcomes`."""
        policy = self.policy
        costs = self.costs(X, arrays)
        positive = policy.positive
        if (
            arrays
            and positive is not None
            and not costs.outcome_costs(positive).is_symmetric
        ):
            policy.require_positive(min(arrays))

        codes = encode_outcomes(y, policy.classes, len(scores), missing)
        checked_weights = check_weights(weights, len(codes))
        return self.predictions(scores, codes, checked_weights, costs)

    def _possible_actions(self) -> list[int] | None:
        """Return the only actions that the rule can take, where that is plain."""
        if isinstance(self.decision_rule, ScoreCuts):
            return sorted(self.decision_rule.actions)
        if not (self.policy.abstains and self.decision_rule.prices):
            return None

        *classes, abstain = range(len(self.decision_rule.prices))
        max_error = self.decision_rule.prices[abstain]
        if max_error < 0:
            return [abstain]
        if max_error >= 1:
            return classes
        return None

    def definition(self, model: BaseEstimator) -> RuleDefinition:
        """Return the rule in the user's labels and units."""
        rule = self.decision_rule
        table = self.policy.table
        if isinstance(rule, ScoreCuts):
            table = CostTable(table.actions, np.zeros_like(table.fixed), {})
            if self.is_float32:
                thresholds = list(map(widen_float32_threshold, rule.thresholds))
                rule = rule._replace(thresholds=thresholds)

        column_name, sign = score_units(model)
        return RuleDefinition(
            classes=self.policy.classes,
            positive=self.policy.positive,
            table=table,
            decision_rule=rule,
            score=self._response_name(model) if column_name is None else column_name,
            sign=sign,
            notes=self.notes,
            abstains=self.policy.abstains,
            digits=self.digits,
        )

    def _response_name(self, model: BaseEstimator) -> str:
        """Name the scores of a model that is no column, such as "P(1)"."""
        policy = self.policy
        if self.response_method == "predict_proba":
            return name_of_probabilities(policy.classes, policy.positive)
        if policy.positive == 0 and not follows_positive(model, policy.classes):
            return f"-{self.response_method}"
        return self.response_method


class RuleFit(NamedTuple):
    """A rule, with what the classifier keeps beside it unless `store_curve=False`."""

    rule: FittedRule
    evidence: Evidence
    held_out: HeldOut | None
    curve: ROCCurve | None


def fit_rule(
    policy: Policy,
    evidence: Evidence,
    held_out: HeldOut | None,
    store_curve: bool,
    *,
    columns: list[Label] | None,
    kernel: Array | None,
    fingerprint: str | None,
    n_rows: int | None,
) -> RuleFit:
    """Choose the rule that a policy asks for.

    The keyword arguments describe the rows of `fit`, and go into the `FittedRule`.
    """
    if policy.is_balanced:
        policy = with_balanced_costs(policy, held_out)
    calibrator = choose_calibrator(policy, evidence, keeps_rows=store_curve)
    refuse_other_base_rate(policy, evidence)
    if policy.constraints.confidence_level is not None and held_out is not None:
        evidence = evidence._replace(dependence=Dependence.of(held_out))
    refuse_unreliable_limits(policy, evidence)

    rule, notes = _choose_or_explain(policy, evidence, held_out)
    if policy.abstains and held_out is not None and notes:
        warn_of_floors(policy, evidence, held_out)

    is_float32 = evidence.extremes is not None and evidence.extremes.dtype == np.float32
    fitted = FittedRule(
        policy=policy,
        decision_rule=rule,
        notes=notes,
        calibrator=calibrator,
        response_method=evidence.response_method,
        is_float32=is_float32,
        columns=columns,
        kernel=kernel,
        fingerprint=fingerprint,
        n_rows=n_rows,
        digits=_digits_of_cuts(rule, evidence),
    )

    if held_out is not None:
        held_out = held_out.keeping_costs(policy.table)
    curve = _held_out_curve(policy, evidence, held_out)
    return RuleFit(fitted, evidence, held_out, curve)


def _digits_of_cuts(rule: DecisionRule, evidence: Evidence) -> int:
    """Return the digits at which no cut is rounded past a score that it was set on."""
    if not isinstance(rule, ScoreCuts):
        return MIN_DIGITS
    tallies = [evidence.tally, evidence.recent and evidence.recent.tally()]
    needed = [
        digits_that_part(threshold, evidence.sign, tally.scores[::-1])
        for threshold in rule.thresholds
        for tally in tallies
        if tally is not None
    ]
    return max(needed, default=MIN_DIGITS)


def _choose_or_explain(
    policy: Policy, evidence: Evidence, held_out: HeldOut | None
) -> tuple[DecisionRule, list[str]]:
    """Choose the rule. If a guarantee fails on few rows, say why they are so few."""
    try:
        return choose_rule(policy, evidence, held_out)
    except ValueError as error:
        if not policy.has_threshold:
            evidence = evidence.with_worst_dependence()
        constraints = policy.constraints
        inflation = evidence.variance_inflation(constraints.limits, constraints.risk)
        if inflation == 1:
            raise
        raise ValueError(
            f"{error} The rows of a group, or of a stretch of time, may be alike, "
            f"so every {inflation:.3g} of them count as one here."
        ) from None


def _held_out_curve(
    policy: Policy, evidence: Evidence, held_out: HeldOut | None
) -> ROCCurve | None:
    if evidence.tally is None:
        return None
    is_weighted = held_out is not None and held_out.weights is not None
    return curve_from_tally(
        evidence.tally,
        policy.classes,
        policy.pos_label,
        sign=evidence.sign,
        counts_rows=not is_weighted,
    )


def held_out_point(fitted: FittedRule, evidence: Evidence) -> OperatingPoint | None:
    """Describe a single threshold under fixed costs, on the held-out rows."""
    policy = fitted.policy
    if fitted.threshold is None or evidence.tally is None or policy.table.varying:
        return None
    cuts = evidence.tally.cuts(policy.prevalence)
    cut = int(np.count_nonzero(evidence.tally.scores >= fitted.threshold))
    in_user_units = apply_sign(fitted.threshold, evidence.sign)
    return cuts.point(cut, in_user_units, policy.costs, evidence.sign)


def recent_rows(
    fitted: FittedRule,
    policy: Policy,
    model: BaseEstimator,
    X: Features,
    sample_weight: ArrayLike | None,
    arrays: Mapping[str, object],
) -> HeldOut:
    """Score the rows on which caps will be priced. Their labels are stand-ins."""
    limits = policy.constraints.limits
    if not (policy.caps or "max_positive_rate" in limits):
        raise ValueError(
            "retune(X=...) prices the caps again, but there is none. Set "
            "max_positive_rate or max_action_rate. Other limits need a new fit."
        )
    n_rows = count_rows(X)
    refuse_empty("X", n_rows)
    weights = check_weights(sample_weight, n_rows, "X")
    if weights is not None and policy.constraints.confidence_level is not None:
        raise conflict_error(
            "sample_weight", "confidence_level", "the guarantee counts these rows"
        )
    _warn_of_few_rows_under_cap(policy, n_rows)

    codes = np.zeros(n_rows, dtype=np.intp)
    labels = Labels(classes=policy.classes, codes=codes, weights=weights)
    scored = np.arange(n_rows), fitted.scores(model, X)
    costs = fitted._replace(policy=policy).costs(X, arrays)
    rows = HeldOut.collect(labels, policy.positive, [scored])
    return rows.with_costs(policy.table, costs)


def _warn_of_few_rows_under_cap(policy: Policy, n_rows: int) -> None:
    caps = [cap for _, cap in policy.caps]
    if not caps:
        caps = [policy.constraints.limits["max_positive_rate"]]
    tightest = min((cap for cap in caps if cap > 0), default=1)
    if tightest * n_rows < _MIN_ROWS_UNDER_CAP:
        warn(
            f"X has {counted(n_rows)}, of which a cap of {tightest:g} lets in "
            f"{int(tightest * n_rows)}, so its price is mostly chance. Pass at least "
            f"{math.ceil(_MIN_ROWS_UNDER_CAP / tightest):,} rows."
        )


def fingerprint_rows(X: Features, codes: Array) -> str:
    """Hash the labels and a few rows, which is enough to recognise them."""
    (X,) = indexable(X)
    rows = np.unique(np.linspace(0, len(codes) - 1, _HASHED_ROWS).astype(np.intp))
    values = np.asarray(take_rows(None, X, rows), dtype=object).ravel()
    stride = len(values) // _HASHED_VALUES + 1
    text = str(values[::stride].tolist())
    return sha256(codes.astype(np.int32).tobytes() + text.encode()).hexdigest()
