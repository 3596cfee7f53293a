"""What reports and plots read of a fitted estimator, which they cannot import."""

from dataclasses import dataclass
from numbers import Integral
from typing import NamedTuple

from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator

from skroc._cv.ensemble import FoldEnsemble
from skroc._cv.held_out import HeldOut
from skroc._cv.out_of_bag import is_out_of_bag
from skroc._cv.response import is_search, last_step
from skroc._cv.splits import make_splitter
from skroc._persistence.records import stored_as
from skroc._rules.evidence import Evidence
from skroc._rules.fitted_rule import FittedRule
from skroc._rules.policy import Policy
from skroc._rules.reference import HeldOutReference
from skroc._rules.rule_types import RuleDefinition


@stored_as("fit setup")
class FitSetup(NamedTuple):
    """How an estimator was fitted, noted at `fit`, since its parameters may change."""

    model: str | None  # the class of the last step; None if scores were given
    splitter: str | None  # its class; None for splits that were given as a list
    shuffle_seed: int | None  # the splitter's, if it has one
    seed: int
    is_frozen: bool
    is_out_of_bag: bool

    @classmethod
    def of(
        cls, estimator: BaseEstimator | None, cv: object, has_groups: bool, seed: int
    ) -> "FitSetup":
        """Describe the parameters of a fit."""
        splitter = None
        if not is_out_of_bag(cv):
            splitter = make_splitter(cv, grouped=has_groups, seed=seed)
        shuffle_seed = getattr(splitter, "random_state", None)
        return cls(
            model=None if estimator is None else _model_name(estimator),
            splitter=type(splitter).__name__ if hasattr(splitter, "split") else None,
            shuffle_seed=int(shuffle_seed)
            if isinstance(shuffle_seed, Integral)
            else None,
            seed=seed,
            is_frozen=isinstance(estimator, FrozenEstimator),
            is_out_of_bag=is_out_of_bag(cv),
        )


def _model_name(estimator: BaseEstimator) -> str:
    step = last_step(estimator)
    if is_search(step):
        return f"{_model_name(step.estimator)}, tuned by {type(step).__name__}"
    return type(step).__name__


@dataclass(frozen=True, kw_only=True)
class ModelSnapshot:
    """What a report or a plot may read of any of our fitted estimators."""

    setup: FitSetup
    held_out: HeldOut | None
    weight_type: str | None


@dataclass(frozen=True, kw_only=True)
class ClassifierSnapshot(ModelSnapshot):
    """What they may read of a classifier, which also has a model and a rule."""

    estimator: BaseEstimator
    rule: FittedRule
    evidence: Evidence | None  # None with store_curve=False
    summary: HeldOutReference | None  # which then takes the place of the rows
    groups: object  # the parameter: a column's name, a function of X, or None

    @property
    def policy(self) -> Policy:
        """What the rule was chosen for."""
        return self.rule.policy

    @property
    def definition(self) -> RuleDefinition:
        """The rule in the user's labels and units."""
        return self.rule.definition(self.estimator)

    def reference(self) -> HeldOutReference | None:
        """Return the yardstick for new rows, unless the model has none."""
        if self.held_out is None or self.evidence is None:
            return self.summary
        return HeldOutReference.of(self.rule, self.evidence, self.held_out)

    @property
    def is_ensemble(self) -> bool:
        """Whether the model is the mean of the folds' models."""
        return isinstance(self.estimator, FoldEnsemble)


def snapshot_of(candidate: object) -> ModelSnapshot | None:
    """Return what one of our estimators has learnt, or None for anything else."""
    snapshot = getattr(candidate, "_snapshot", None)
    return None if snapshot is None else snapshot()
