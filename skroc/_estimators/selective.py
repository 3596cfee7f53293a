"""The meta-estimator that decides the rows it is sure of, and leaves the rest."""

from __future__ import annotations  # keeps ArrayLike short in help()

import math
from collections.abc import Callable, Collection
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from skroc._costs.pricing import deployment_weights
from skroc._cv.response import score_units
from skroc._estimators.base_classifier import DecisionClassifier
from skroc._estimators.rule_plots import draw_abstentions
from skroc._persistence.records import State
from skroc._plot.canvas import Axes
from skroc._plot.rule import AbstentionDisplay
from skroc._rules.evidence import Evidence
from skroc._rules.fitted_rule import FittedRule
from skroc._rules.policy import SELECTIVE_PARAMETERS, Policy, check_selective_policy
from skroc._rules.rule_types import ScoreCuts
from skroc._validation.arrays import Array
from skroc._validation.dask import computes_dask
from skroc._validation.labels import NoPositiveClassError
from skroc._validation.types import Features, Label, Seed


class SelectiveClassifier(DecisionClassifier):
    """A classifier that decides as many rows as some floors allow, and no others.

    With two classes, one cut rules the positive class out, another rules it in, and
    the rows between are left undecided. A side without a floor is not used. With
    `min_accuracy`, rows of any number of classes are decided from the most confident
    down. With no floor at all, every row gets its most probable class.

    Parameters
    ----------
    estimator : classifier, regressor or outlier detector
        A model or pipeline that gives scores, a ``FrozenEstimator``, or a
        :class:`ScoreColumn`.
    min_precision, max_fpr : float, optional
        For ruling in: the least share of positives among the rows ruled in, and the
        greatest share of all negatives that may be.
    min_npv, min_tpr : float, optional
        For ruling out: the least share of negatives among the rows ruled out, and the
        least share of all positives that must not be.
    min_accuracy : float, optional
        The least share of the decided rows that are right. It stands alone.
    confidence_level : float, optional
        The probability that all the floors hold together on new rows. It is exact for
        a frozen model, a column or ``refit=False``, and approximate after a refit.
        Without it they hold on the held-out rows, and on new ones about half the time.
    abstain_label : str or int, optional
        What `predict` gives an undecided row. By default ``"abstain"`` beside text
        labels and -1 beside others; or, if that is a class, ``"abstain_"`` or -2.
    prevalence : float, optional
        The share of positives where the model will be used, if y's differs.
    pos_label : label, optional
        The class that is ruled in or out. Booleans, {0, 1} and {-1, 1} need none.
    response_method, cv, groups, weight_type, refit, store_curve
        As in :class:`CostSensitiveThresholdClassifier`.
    random_state, n_jobs, verbose
        Likewise.

    Attributes
    ----------
    rule_ : Rule
        The rule, as a sentence, JSON and SQL.
    thresholds_ : tuple of two floats, or None
        Rule out below the first, and in from the second, in the score's own units.
        Where low values are positive, out is above the first, and in is up to the
        second. A side that decides nothing is infinite. None for more classes.
    abstain_label_ : label
        The label of an undecided row.
    classes_, actions_ : ndarray
        The sorted labels; and those followed by `abstain_label_`.
    estimator_, curve_, response_method_, n_features_in_, feature_names_in_
        As in :class:`CostSensitiveThresholdClassifier`.

    References
    ----------
    Chow (1970). On optimum recognition error and reject tradeoff.

    Angelopoulos, Bates, Candès, Jordan and Lei (2021). Learn then Test.

    Tong, Feng and Li (2018). Neyman-Pearson classification algorithms and NP receiver
    operating characteristics.

    Examples
    --------
    >>> from skroc import ScoreColumn, SelectiveClassifier
    >>> X, y = [[k] for k in range(12)], [0, 0, 0, 0, 1, 0, 1, 0, 1, 1, 1, 1]
    >>> model = SelectiveClassifier(ScoreColumn(0), min_npv=0.9, min_precision=0.9)
    >>> print(model.fit(X, y).rule_)
    Rule out class 1 when column 0 < 3.5; rule in when column 0 >= 7.5; else no ...
    >>> model.predict([[2], [5], [9]])
    array([ 0, -1,  1])
    """

    _tunable = SELECTIVE_PARAMETERS

    def __init__(
        self,
        estimator: BaseEstimator,
        *,
        min_precision: float | None = None,
        min_npv: float | None = None,
        min_tpr: float | None = None,
        max_fpr: float | None = None,
        min_accuracy: float | None = None,
        confidence_level: float | None = None,
        abstain_label: str | int | None = None,
        prevalence: float | None = None,
        pos_label: Label = None,
        response_method: str = "auto",
        cv: object = None,
        groups: str | Callable[[Features], ArrayLike] | None = None,
        weight_type: str | None = None,
        refit: bool | str = True,
        store_curve: bool = True,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.min_precision = min_precision
        self.min_npv = min_npv
        self.min_tpr = min_tpr
        self.max_fpr = max_fpr
        self.min_accuracy = min_accuracy
        self.confidence_level = confidence_level
        self.abstain_label = abstain_label
        self.prevalence = prevalence
        self.pos_label = pos_label
        self.response_method = response_method
        self.cv = cv
        self.groups = groups
        self.weight_type = weight_type
        self.refit = refit
        self.store_curve = store_curve
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @computes_dask
    def fit(
        self,
        X: Features,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **params: object,
    ) -> Self:
        """Fit the model on all rows, and choose its zones on out-of-fold scores.

        Where a floor cannot be met, that side decides nothing. A warning then gives
        the best floor that can, and about how many rows a guarantee would need.

        Parameters
        ----------
        X, y, sample_weight, groups, **params
            As in :meth:`CostSensitiveThresholdClassifier.fit`.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight, groups, {}, params)

    def retune(self, **params: object) -> Self:
        """Return a fitted copy under other floors, without training.

        Parameters
        ----------
        **params
            New floors, `confidence_level`, `abstain_label`, `prevalence` or
            `store_curve`. The rest stay as they are; None takes a floor away.

        Returns
        -------
        SelectiveClassifier
            Equal to a fresh fit with those parameters. A guarantee is for floors that
            were set without a look at the outcomes, not for the best of many tries.
        """
        return self._retune(params)

    @computes_dask
    def predict(self, X: Features) -> Array:
        """Return each row's class, or `abstain_label_` where the rule is unsure."""
        fitted = self._fitted_rule
        scores = fitted.scores(self.estimator_, X)
        return self.actions_[fitted.decision_rule.decide(scores, fitted.policy.table)]

    @computes_dask
    def score(
        self, X: Features, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return the share of all rows that are decided rightly, at any `prevalence`.

        An undecided row earns nothing, so under the same floors a search prefers the
        model that decides more. The floors themselves are not checked.
        """
        predictions = self._predictions(X, y, sample_weight, {})
        labels = predictions.labels
        weights = deployment_weights(labels, self._fitted_rule.policy.prevalence)
        is_right = predictions.actions[0] == labels.codes
        return float(np.average(is_right, weights=weights))

    def plot(self, *, ax: Axes | None = None) -> AbstentionDisplay:
        """Draw the zones on the held-out scores, and accuracy against share decided.

        Parameters
        ----------
        ax : two matplotlib Axes, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        AbstentionDisplay
        """
        return draw_abstentions(self._snapshot(), ax)

    @property
    def thresholds_(self) -> tuple[float, float] | None:
        """Where ruling out ends, and where ruling in starts."""
        policy = self._fitted_rule.policy
        cuts = self._fitted_rule.decision_rule
        if not isinstance(cuts, ScoreCuts) or policy.positive is None:
            return None
        policy.require_positive("thresholds_", NoPositiveClassError)
        # The zones rise: ruled out, undecided, ruled in. Any of them may be absent.
        edges = [-math.inf, *cuts.thresholds, math.inf]
        rule_out = edges[1] if 1 - policy.positive in cuts.actions else -math.inf
        rule_in = edges[-2] if policy.positive in cuts.actions else math.inf
        _, sign = score_units(self.estimator_)
        return sign * rule_out, sign * rule_in

    def _policy(
        self, params: dict[str, Any], classes: list[Label], arrays: Collection[str]
    ) -> Policy:
        return check_selective_policy(params, classes)

    def _rule_attributes(self, fitted: FittedRule, evidence: Evidence) -> State:
        return {"abstain_label_": fitted.policy.table.actions[-1]}
