"""A fitted classifier's rule, and what it makes of new rows."""

import math
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.utils import indexable

from skroc._costs.cost_table import CostTable
from skroc._costs.predictions import Predictions
from skroc._cv.ensemble import FoldEnsemble, kernel_columns
from skroc._cv.fold_loop import take_rows
from skroc._cv.held_out import HeldOut
from skroc._cv.response import follows_positive, read_scores, score_units
from skroc._cv.splits import make_splitter
from skroc._persistence.records import stored_as
from skroc._roc.curve import curve_from_tally
from skroc._roc.operating_point import OperatingPoint
from skroc._rules.abstention import warn_of_floors
from skroc._rules.calibration import Calibrator
from skroc._rules.choose import (
    choose_risks,
    choose_rule,
    refuse_other_base_rate,
    refuse_unkept_limits,
)
from skroc._rules.definition import (
    DecisionRule,
    LeastCost,
    RuleDefinition,
    ScoreCuts,
    for_doubles,
)
from skroc._rules.evidence import Dependence, Evidence
from skroc._rules.policy import Policy, balanced
from skroc._validation.arrays import (
    Array,
    apply_sign,
    check_weights,
    count_rows,
    refuse_empty,
)
from skroc._validation.labels import Labels, encode_outcomes
from skroc._validation.messages import counted, warn
from skroc._validation.options import refuse_together

# Knots of the risk curve that a small pickle keeps, where no decision rests on it.
_FEWEST_KNOTS = 24
# With fewer rows under a cap, its share on new rows is off by a third or more.
_FEWEST_PLACES = 10
_HASHED_ROWS, _HASHED_VALUES = 32, 1000


@stored_as("fitted rule")
class FittedRule(NamedTuple):
    """All that a classifier has learnt, but for its model and its held-out rows."""

    policy: Policy
    kind: DecisionRule
    notes: list[str]
    risks: Calibrator | None  # None if a stored model lacks them
    response_method: str
    is_float32: bool
    columns: list[Any] | None = None  # the names in X
    kernel: Array | None = None  # the model's own columns of a precomputed kernel
    fingerprint: str | None = None  # of the rows that it was fitted on
    n_rows: int | None = None  # None if a stored model lacks it
    no_guarantee: str | None = None  # why a stored model's `confidence_level` gave none

    def of_rows(self) -> dict[str, Any]:
        """Return the fields that describe the rows of `fit`, whatever the policy."""
        names = "columns", "kernel", "fingerprint", "n_rows"
        return {name: getattr(self, name) for name in names}

    @property
    def threshold(self) -> float | None:
        """The one threshold of a policy that has one, on scores that rise with risk."""
        if self.policy.has_threshold and isinstance(self.kind, ScoreCuts):
            return self.kind.thresholds[0]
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
        if not (self.policy.is_flagging and isinstance(self.kind, ScoreCuts)):
            return None
        if self.kind.thresholds:
            return self.kind.thresholds[0]
        return -math.inf if self.kind.actions == [self.policy.positive] else math.inf

    def scores(self, model: BaseEstimator, X: Any) -> Array:
        """Return the positive class's scores, or a column per class."""
        classes, positive, *_ = self.policy
        return read_scores(
            model,
            kernel_columns(X, self.kernel, self.n_rows),
            self.response_method,
            classes,
            positive,
        )

    def costs(self, X: Any, arrays: dict[str, Any]) -> CostTable:
        """Read the costs of the rows of X, with `arrays` in place of the policy's."""
        policy = self.policy
        if arrays and policy.abstains:
            raise ValueError(
                f"A SelectiveClassifier has no costs; got {min(arrays)}. To price its "
                "decisions, use decision_report with abstain_label and cost_matrix."
            )
        flag = policy.positive if policy.is_flagging else None
        if not (table := policy.table.replaced(arrays, flag)).varying:
            return table
        return table.read(X, count_rows(X))

    def costs_to_decide_by(self, X: Any, arrays: dict[str, Any]) -> CostTable:
        """Read the costs, refusing arrays that a rule for fixed costs would ignore."""
        if arrays and not self.policy.table.varying:
            raise ValueError(
                f"predict got {', '.join(arrays)}, but the model was fitted with fixed "
                "costs. Pass arrays to fit as well, or use retune for new fixed costs."
            )
        return self.costs(X, arrays)

    def least_cost(self) -> LeastCost:
        """Return the rule of the least expected cost, without any cap."""
        if self.risks is None:
            raise ValueError(
                "This model was stored with store_curve=False, and without its risks. "
                "Fit it again."
            )
        return LeastCost(self.risks, self.policy.prevalence, self.policy.is_flagging)

    def undecided(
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
            self.undecided(codes, weights, costs),
            scores=[scores],
            are_probabilities=self.response_method == "predict_proba",
        )
        actions = self.kind.decide(scores, costs)
        return scored.with_decisions("model", actions, is_constant=self.is_constant)

    def predictions_for(
        self,
        scores: Array,
        X: Any,
        y: Any,
        weights: Any,
        arrays: dict[str, Any],
        missing: str = "refuse",
    ) -> Predictions:
        """Check the rest of the user's rows, and decide. See `encode_outcomes`."""
        policy, costs = self.policy, self.costs(X, arrays)
        positive = policy.positive
        if arrays and positive is not None and not costs.four(positive).is_symmetric:
            policy.require_positive(min(arrays))
        codes = encode_outcomes(y, policy.classes, len(scores), missing)
        return self.predictions(
            scores, codes, check_weights(weights, len(codes)), costs
        )

    def _possible_actions(self) -> list[int] | None:
        """Return the only actions that the rule can take, where that is plain."""
        if isinstance(self.kind, ScoreCuts):
            return sorted(self.kind.actions)
        if not (self.policy.abstains and self.kind.prices):
            return None
        *classes, undecided = range(len(self.kind.prices))
        doubt = self.kind.prices[-1]
        return [undecided] if doubt < 0 else classes if doubt >= 1 else None

    def definition(self, model: BaseEstimator) -> RuleDefinition:
        """Return the rule in the user's labels and units."""
        classes, positive, _, table, *_ = self.policy
        (name, sign), kind = score_units(model), self.kind
        if name is None and self.response_method == "predict_proba":
            name = "predict_proba" if positive is None else f"P({classes[positive]})"
        elif name is None:
            is_negated = positive == 0 and not follows_positive(model, classes)
            name = f"-{self.response_method}" if is_negated else self.response_method
        if isinstance(kind, ScoreCuts):
            table = CostTable(table.actions, np.zeros_like(table.fixed), {})
            if self.is_float32:
                kind = kind._replace(thresholds=list(map(for_doubles, kind.thresholds)))
        return RuleDefinition(
            classes, positive, table, kind, name, sign, self.notes, self.policy.abstains
        )


@stored_as("fit setup")
class FitSetup(NamedTuple):
    """How an estimator was fitted, noted at `fit`, since its parameters may change."""

    estimator: str | None  # the wrapped model's repr; None if scores were given
    splitter: str | None  # its repr; None for splits that were given as a list
    seed: int
    is_frozen: bool

    @classmethod
    def of(
        cls, estimator: BaseEstimator | None, cv: object, has_groups: bool, seed: int
    ) -> "FitSetup":
        """Describe the parameters of a fit."""
        splitter = make_splitter(cv, grouped=has_groups, seed=seed)
        return cls(
            estimator=None if estimator is None else repr(estimator),
            splitter=repr(splitter) if hasattr(splitter, "split") else None,
            seed=seed,
            is_frozen=isinstance(estimator, FrozenEstimator),
        )


@dataclass(frozen=True, kw_only=True)
class FittedModel:
    """What a report or a plot may read of any of our fitted estimators."""

    setup: FitSetup
    held_out: HeldOut | None
    weight_type: str | None


@dataclass(frozen=True, kw_only=True)
class FittedClassifier(FittedModel):
    """The same of a classifier, which also has a model and a rule."""

    estimator: BaseEstimator
    rule: FittedRule
    evidence: Evidence | None  # None with store_curve=False
    groups: object  # the parameter: a column's name, a function of X, or None

    @property
    def policy(self) -> Policy:
        """What the rule was chosen for."""
        return self.rule.policy

    @property
    def definition(self) -> RuleDefinition:
        """The rule in the user's labels and units."""
        return self.rule.definition(self.estimator)

    @property
    def is_ensemble(self) -> bool:
        """Whether the model is the mean of the folds' models."""
        return isinstance(self.estimator, FoldEnsemble)


def fitted_model_of(candidate: object) -> FittedModel | None:
    """Return what one of our estimators has learnt, or None for anything else."""
    snapshot = getattr(candidate, "_snapshot", None)
    return None if snapshot is None else snapshot()


def fit_rule(
    policy: Policy,
    evidence: Evidence,
    held: HeldOut | None,
    store_curve: bool,
    **known: Any,
) -> dict[str, Any]:
    """Return the classifier's fitted attributes that follow from a policy."""
    policy = balanced(policy, held) if policy.is_balanced else policy
    risks = choose_risks(policy, evidence)
    refuse_other_base_rate(policy, evidence)
    if policy.constraints.confidence_level is not None and held is not None:
        evidence = evidence._replace(dependence=Dependence.of(held))
    refuse_unkept_limits(policy, evidence)
    kind, notes = _choose(policy, evidence, held)
    if policy.abstains and held is not None and notes:
        warn_of_floors(policy, evidence, held)
    if policy.has_threshold and not store_curve:
        risks = risks.thinned(_FEWEST_KNOTS)
    is_float32 = evidence.extremes is not None and evidence.extremes.dtype == np.float32
    curve = None
    if evidence.tally is not None:
        is_weighted = held is not None and held.weights is not None
        curve = curve_from_tally(
            evidence.tally,
            policy.classes,
            policy.pos_label,
            sign=evidence.sign,
            counts_rows=not is_weighted,
        )
    kept = {
        "curve_": curve,
        "_evidence_": evidence,
        "_held_out_": held and held.keeping_costs(policy.table),
    }
    return (kept if store_curve else dict.fromkeys(kept)) | {
        "response_method_": evidence.response_method,
        "_fitted_": FittedRule(
            policy,
            kind,
            notes,
            risks,
            evidence.response_method,
            is_float32,
            **known,
        ),
    }


def _choose(
    policy: Policy, evidence: Evidence, held: HeldOut | None
) -> tuple[DecisionRule, list[str]]:
    """Choose the rule. If a guarantee fails on few rows, say why they are so few."""
    try:
        return choose_rule(policy, evidence, held)
    except ValueError as error:
        limits = policy.constraints
        known = evidence if policy.has_threshold else evidence.at_worst()
        if (effect := known.rows_per_trial(limits.limits, limits.risk)) == 1:
            raise
        raise ValueError(
            f"{error} The rows of a group, or of a stretch of time, may be alike, "
            f"so every {effect:.3g} of them count as one here."
        ) from None


def held_out_point(fitted: FittedRule, evidence: Evidence) -> OperatingPoint | None:
    """Describe a single threshold under fixed costs, on the held-out rows."""
    policy, threshold, tally = fitted.policy, fitted.threshold, evidence.tally
    if threshold is None or tally is None or policy.table.varying:
        return None
    index = int(np.count_nonzero(tally.scores >= threshold))
    own = apply_sign(threshold, evidence.sign)
    return tally.cuts(policy.prevalence).point(index, own, policy.costs, evidence.sign)


def recent_rows(
    fitted: FittedRule,
    policy: Policy,
    model: BaseEstimator,
    X: Any,
    sample_weight: ArrayLike | None,
    arrays: dict[str, Any],
) -> HeldOut:
    """Score the rows on which caps will be priced. Their labels are stand-ins."""
    limits = policy.constraints.limits
    if not (policy.caps or "max_positive_rate" in limits):
        raise ValueError(
            "retune(X=...) prices the caps again, but there is none. Set "
            "max_positive_rate or max_action_rate. Other limits need a new fit."
        )
    refuse_empty("X", n_rows := count_rows(X))
    weights = check_weights(sample_weight, n_rows, "X")
    if weights is not None and policy.constraints.confidence_level is not None:
        raise refuse_together(
            "sample_weight", "confidence_level", "the guarantee counts these rows"
        )
    caps = [cap for _, cap in policy.caps] or [limits["max_positive_rate"]]
    if (cap := min(filter(None, caps), default=1)) * n_rows < _FEWEST_PLACES:
        warn(
            f"X has {counted(n_rows)}, of which a cap of {cap:g} lets in "
            f"{int(cap * n_rows)}, so its price is mostly chance. Pass at least "
            f"{math.ceil(_FEWEST_PLACES / cap):,} rows."
        )
    codes = np.zeros(n_rows, dtype=np.intp)
    target = Labels(classes=policy.classes, codes=codes, weights=weights)
    scored = np.arange(n_rows), fitted.scores(model, X)
    costs = fitted._replace(policy=policy).costs(X, arrays)
    return HeldOut.collect(target, policy.positive, [scored]).with_costs(
        policy.table, costs
    )


def fingerprint_of(X: Any, codes: Array) -> str:
    """Hash the labels and a few rows, which is enough to know them again."""
    rows = np.unique(np.linspace(0, len(codes) - 1, _HASHED_ROWS).astype(np.intp))
    values = np.asarray(take_rows(None, indexable(X)[0], rows), dtype="O").ravel()
    text = str(values[:: len(values) // _HASHED_VALUES + 1].tolist())
    return sha256(codes.astype(np.int32).tobytes() + text.encode()).hexdigest()
