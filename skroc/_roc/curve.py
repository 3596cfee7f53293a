"""The public ROC curve."""

from __future__ import annotations  # keeps ArrayLike short in help()

import math
from bisect import bisect
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skroc._costs.outcome_costs import check_fixed_costs, given_costs
from skroc._persistence.records import State, dump_state, load_state
from skroc._roc.confusion_measures import check_measures
from skroc._roc.constraints import Constraints
from skroc._roc.operating_point import (
    Cuts,
    Objective,
    OperatingPoint,
    best_cut,
    check_objective,
    require_limit,
)
from skroc._roc.ranking_metrics import kappa_terms, make_metric
from skroc._roc.streaming import (
    Shard,
    count_chunks,
    count_predictions,
    merge_shards,
    thin,
)
from skroc._roc.tally import Tally, hull_starts, running_share, running_total
from skroc._validation.arrays import Array, apply_sign, as_column, check_weight_type
from skroc._validation.labels import positive_class, positive_or_greater
from skroc._validation.messages import counted
from skroc._validation.options import (
    check_count,
    check_prevalence,
    check_proportion,
    conflict_error,
    is_number,
)
from skroc._validation.types import Label


class ROCCurve:
    """The false and true positives at every distinct score.

    Build one with :meth:`from_predictions`, :meth:`from_chunks` or :meth:`merge`.
    A row is flagged when ``score >= threshold``, unless :attr:`greater_is_positive`
    is False. The arrays run from flagging nobody, at (0, 0), to flagging everybody,
    at (1, 1). A curve is immutable.

    Examples
    --------
    >>> from skroc import ROCCurve
    >>> curve = ROCCurve.from_predictions([0, 1, 0, 1], [0.1, 0.3, 0.4, 0.8])
    >>> curve
    ROCCurve(2 positives, 2 negatives, 5 points, AUC 0.75)
    >>> curve.tpr
    array([0. , 0.5, 0.5, 1. , 1. ])
    >>> curve.best(fp_cost=1, fn_cost=2).threshold
    0.3
    """

    _shard: Shard

    def __init__(self, shard: Shard) -> None:
        if not isinstance(shard, Shard):
            raise TypeError("Build a curve with ROCCurve.from_predictions.")
        with np.errstate(over="ignore"):
            total = shard.tally.total
        if total == 0:
            raise ValueError("The input is empty: 0 rows have a weight above zero.")
        if total == np.inf:
            raise ValueError("sample_weight sums to infinity. Divide it by a constant.")
        for column in shard.tally:
            _read_only(column)
        self.__dict__["_shard"] = shard

    @classmethod
    def from_predictions(
        cls,
        y_true: ArrayLike,
        y_score: ArrayLike,
        *,
        pos_label: Label | None = None,
        sample_weight: ArrayLike | None = None,
        max_points: int | None = None,
    ) -> ROCCurve:
        """Count labelled scores.

        Dask arrays and series are counted on the workers, and only counts travel.

        Parameters
        ----------
        y_true : array-like of shape (n_samples,)
            Labels of two classes. One class is allowed, for :meth:`merge`.
        y_score : array-like of shape (n_samples,)
            Scores that are higher for the positive class.
        pos_label : label, optional
            The positive class. Booleans, {0, 1} and {-1, 1} need none.
        sample_weight : array-like of shape (n_samples,), optional
            Weights of 0 or more.
        max_points : int, optional
            Coarsen as :meth:`from_chunks` does. By default the curve is exact.

        Returns
        -------
        ROCCurve
        """
        _check_max_points(max_points)
        shard = count_predictions(y_true, y_score, sample_weight, pos_label, max_points)
        return cls._from_shard(shard, max_points)

    @classmethod
    def from_chunks(
        cls,
        pairs: Iterable[Sequence[ArrayLike | None]],
        *,
        max_points: int = 65536,
        pos_label: Label | None = None,
        verbose: int = 0,
    ) -> ROCCurve:
        """Count rows that do not fit in memory, a chunk at a time.

        The curve is exact while the distinct scores fit in `max_points`. Beyond
        that, neighbouring scores are pooled in a way that does not depend on the
        order of the chunks. Every point kept lies on the exact curve, and
        :attr:`auc_bounds` holds the exact AUC.

        Parameters
        ----------
        pairs : iterable of tuples
            ``(y_true, y_score)`` or ``(y_true, y_score, sample_weight)``. A chunk
            may hold one class, or no rows.
        max_points : int, default=65536
            The size of the curve, which also bounds the memory used.
        pos_label : label, optional
            The positive class. Booleans, {0, 1} and {-1, 1} need none.
        verbose : int, default=0
            Show a progress bar if above 0.

        Returns
        -------
        ROCCurve
        """
        _check_max_points(max_points)
        shard = count_chunks(pairs, pos_label, max_points, verbose)
        return cls._from_shard(shard, max_points)

    @classmethod
    def merge(cls, curves: Iterable[ROCCurve]) -> ROCCurve:
        """Return the curve of all the rows behind several curves.

        Parameters
        ----------
        curves : iterable of ROCCurve
            Curves of separate rows. Any of them may hold one class.

        Returns
        -------
        ROCCurve
            Exact, unless one of `curves` was coarsened.
        """
        curves = list(curves) if isinstance(curves, Iterable) else []
        if not curves or not all(isinstance(curve, ROCCurve) for curve in curves):
            raise ValueError("curves must be a list of one or more ROCCurve objects.")
        return cls._from_shard(merge_shards([curve._shard for curve in curves]), None)

    @classmethod
    def _from_shard(cls, shard: Shard, max_points: int | None) -> ROCCurve:
        """Make a curve of the user's scores, which must point at a known class."""
        positive_class(shard.classes, shard.pos_label)  # raises if it is ambiguous
        return cls(shard._replace(tally=thin(shard.tally, max_points)))

    @cached_property
    def thresholds(self) -> Array:
        """Infinity, then each distinct score in falling order.

        Where low values are positive, they rise from minus infinity.
        """
        falling = np.concatenate([[np.inf], self._tally.scores])
        return _read_only(apply_sign(falling, self._shard.sign))

    @cached_property
    def fp(self) -> Array:
        """The negatives flagged at each threshold, or their weight."""
        return _read_only(running_total(self._tally.negatives))

    @cached_property
    def tp(self) -> Array:
        """The positives flagged at each threshold, or their weight."""
        return _read_only(running_total(self._tally.positives))

    @cached_property
    def fpr(self) -> Array:
        """The false positive rate at each threshold. NaN without negatives."""
        return _read_only(running_share(self._tally.negatives))

    @cached_property
    def tpr(self) -> Array:
        """The true positive rate at each threshold. NaN without positives."""
        return _read_only(running_share(self._tally.positives))

    @cached_property
    def kappa(self) -> Array:
        """Cohen's kappa at each threshold."""
        numerator, denominator = kappa_terms(self.fpr, self.tpr, self.prevalence)
        return _read_only(numerator / denominator)

    @property
    def prevalence(self) -> float:
        """The share of positives."""
        return float(self.tp[-1] / (self.tp[-1] + self.fp[-1]))

    @property
    def pos_label(self) -> Any:
        """The label of the positive class."""
        return positive_or_greater(self._shard.classes, self._shard.pos_label)

    @property
    def greater_is_positive(self) -> bool:
        """False for a :class:`ScoreColumn` that flags ``score <= threshold``."""
        return self._shard.sign > 0

    @property
    def auc_bounds(self) -> tuple[float, float]:
        """Limits that hold the exact AUC. They are equal unless rows were pooled."""
        area = self.auc()
        is_pooled = self._tally.scores != self._tally.ceilings
        # Only the order within a pooled step is unknown. Its pairs were counted
        # half, and may truly be all concordant or all discordant.
        run, rise = np.diff(running_share(self._tally.steps))[:, is_pooled]
        margin = run @ rise / 2
        if is_pooled.any():
            margin += 1e-12  # room for rounding
        low, high = np.clip([area - margin, area + margin], 0, 1).tolist()
        return low, high

    def auc(
        self, *, max_fpr: float | None = None, min_tpr: float | None = None
    ) -> float:
        """Return the area under the curve. See :func:`roc_auc_score`."""
        return self._evaluate("auc", max_fpr=max_fpr, min_tpr=min_tpr)

    def auk(self, *, normalize: bool = False, prevalence: float | None = None) -> float:
        """Return the area under Cohen's kappa. See :func:`auk_score`."""
        return self._evaluate("auk", normalize=normalize, prevalence=prevalence)

    def h_measure(
        self,
        *,
        severity_ratio: float | None = None,
        cost_prior: str | tuple[float, float] | None = None,
        prevalence: float | None = None,
    ) -> float:
        """Return Hand's H-measure. See :func:`h_measure_score`."""
        return self._evaluate(
            "h_measure",
            severity_ratio=severity_ratio,
            cost_prior=cost_prior,
            prevalence=prevalence,
        )

    def convex_hull(self) -> ROCCurve:
        """Return the curve of only those thresholds that are best for some costs."""
        hull = self._tally.pooled(hull_starts(*self._tally.steps))
        return ROCCurve(self._shard._replace(tally=hull))

    def summary(self) -> dict[str, float]:
        """Return the main statistics.

        Returns
        -------
        dict
            ``auc``; ``gini``, which is 2 AUC - 1; ``hull_auc``; ``ks``, the
            greatest gap between TPR and FPR, in either direction; ``auk``; and
            ``h_measure`` under its default prior.
        """
        area = self.auc()
        if math.isnan(area):  # one class, of which one warning is enough
            names = ("auc", "gini", "hull_auc", "ks", "auk", "h_measure")
            return dict.fromkeys(names, area)
        return {
            "auc": area,
            "gini": 2 * area - 1,
            "hull_auc": self.convex_hull().auc(),
            "ks": float(np.abs(self.tpr - self.fpr).max()),
            "auk": self.auk(),
            "h_measure": self.h_measure(),
        }

    def to_dict(self) -> dict[str, Array]:
        """Return a copy of the curve's arrays, as columns for pandas or polars."""
        names = ("thresholds", "fp", "tp", "fpr", "tpr", "kappa")
        return {name: getattr(self, name).copy() for name in names}

    def at(
        self,
        threshold: float,
        *,
        fp_cost: float | None = None,
        fn_cost: float | None = None,
        tp_cost: float | None = None,
        tn_cost: float | None = None,
        prevalence: float | None = None,
    ) -> OperatingPoint:
        """Describe the outcome of flagging the scores that reach a threshold.

        Parameters
        ----------
        threshold : float
            Any number. If it falls among the scores that a coarsened curve has
            pooled, it moves to the next stricter one kept, and the result says so.
        fp_cost, fn_cost, tp_cost, tn_cost : float, optional
            The cost of each outcome. By default, `cost` is the error rate.
        prevalence : float, optional
            The share of positives in use, for precision, flagged share and cost.

        Returns
        -------
        OperatingPoint
        """
        costs = check_fixed_costs(given_costs(fp_cost, fn_cost, tp_cost, tn_cost))
        cuts = self._tally.cuts(check_prevalence(prevalence))
        index, threshold = self._cut_at(threshold)
        return cuts.point(index, threshold, costs, self._shard.sign)

    def table(
        self,
        *,
        thresholds: ArrayLike | None = None,
        positive_rates: ArrayLike | None = None,
        measures: Sequence[str] = (
            "positive_rate",
            "tpr",
            "fpr",
            "precision",
            "lift",
            "cost",
        ),
        fp_cost: float | None = None,
        fn_cost: float | None = None,
        tp_cost: float | None = None,
        tn_cost: float | None = None,
        prevalence: float | None = None,
    ) -> dict[str, Array]:
        """Return a strategy or decile table, as columns for pandas or polars.

        Parameters
        ----------
        thresholds : array-like, optional
            One for each row of the table. By default, all of the curve's.
        positive_rates : array-like, optional
            Shares to flag, in place of `thresholds`. Each gets the loosest threshold
            that flags no more. Ties can leave it short: see ``positive_rate``.
        measures : list of str
            The columns that follow ``threshold`` and the four counts.
        fp_cost, fn_cost, tp_cost, tn_cost, prevalence
            As in :meth:`at`.

        Returns
        -------
        dict
        """
        costs = check_fixed_costs(given_costs(fp_cost, fn_cost, tp_cost, tn_cost))
        names = check_measures(measures)
        cuts = self._tally.cuts(check_prevalence(prevalence))
        if thresholds is not None and positive_rates is not None:
            raise conflict_error("thresholds", "positive_rates", "each sets the rows")

        if thresholds is not None:
            indices, row_thresholds = self._cuts_at(thresholds)
        elif positive_rates is not None:
            indices = _cuts_at_rates(cuts, positive_rates)
            row_thresholds = self.thresholds[indices]
            names = {"positive_rate": "positive_rate"} | names
        else:
            indices = np.arange(len(cuts.fp))
            row_thresholds = self.thresholds.copy()

        cuts = cuts.take(indices)
        return {
            "threshold": row_thresholds,
            "tp": cuts.tp,
            "fp": cuts.fp,
            "fn": cuts.fn,
            "tn": cuts.tn,
            **cuts.columns(names, costs),
        }

    def best(
        self,
        *,
        objective: Objective = "auto",
        fp_cost: float | None = None,
        fn_cost: float | None = None,
        tp_cost: float | None = None,
        tn_cost: float | None = None,
        prevalence: float | None = None,
        min_tpr: float | None = None,
        max_fpr: float | None = None,
        min_precision: float | None = None,
        max_positive_rate: float | None = None,
        confidence_level: float | None = None,
        weight_type: str | None = None,
    ) -> OperatingPoint:
        """Return the best of :attr:`thresholds` that meets the constraints.

        Of equally good thresholds, the one that flags least is taken. For an objective
        other than the cost, one that adds only true positives to that is preferred.

        Parameters
        ----------
        objective : str or callable, default="auto"
            ``"cost"``, a measure such as ``"youden"`` or ``"f1"``, or a function
            ``f(tp, fp, fn, tn)`` of arrays of shares, which is maximised. ``"auto"``
            is the cost if one is given, or no limit is. Otherwise it is
            ``"specificity"`` under `min_tpr` alone, and else ``"tpr"``.
        fp_cost, fn_cost, tp_cost, tn_cost : float, optional
            The cost of each outcome, as in :func:`cost_loss`.
        prevalence : float, optional
            The share of positives in use, if it differs from the curve's.
        min_tpr, max_fpr, min_precision, max_positive_rate : float, optional
            Limits on the rates at the threshold.
        confidence_level : float, optional
            The probability that all the limits hold on new data.
        weight_type : {"counts"}, optional
            With `confidence_level`, it confirms that the curve's weights count rows.

        Returns
        -------
        OperatingPoint
        """
        named_costs = given_costs(fp_cost, fn_cost, tp_cost, tn_cost)
        costs = check_fixed_costs(named_costs)
        constraints = Constraints.checked(
            {
                "min_tpr": min_tpr,
                "max_fpr": max_fpr,
                "min_precision": min_precision,
                "max_positive_rate": max_positive_rate,
                "confidence_level": confidence_level,
            }
        )
        objective = check_objective(objective, list(named_costs), constraints.limits)
        require_limit(objective, constraints.limits)
        self._tally.require_both_classes("Choosing a threshold")
        check_weight_type(weight_type, None)
        if confidence_level is not None:
            require_count_weights(self, weight_type, "confidence_level")

        cuts = self._tally.cuts(check_prevalence(prevalence))
        index = best_cut(objective, cuts, costs, constraints.allowed(cuts))
        return cuts.point(index, self.thresholds.item(index), costs, self._shard.sign)

    @property
    def _tally(self) -> Tally:
        return self._shard.tally

    def _cut_at(self, threshold: float) -> tuple[int, float]:
        """Return the cut at a threshold, and the threshold, moved off a pooled step."""
        if not is_number(threshold) or math.isnan(threshold):
            raise ValueError(f"threshold must be a number; got {threshold!r}.")
        scores = self._tally.scores
        cut = apply_sign(threshold, self._shard.sign)
        with np.errstate(over="ignore"):
            # Not `searchsorted`, so that NumPy compares here exactly as it does in
            # the user's `y_score >= threshold`.
            index = bisect(scores, False, key=lambda score: not score >= cut)
            is_inside_step = index < len(scores) and self._tally.ceilings[index] >= cut
        if is_inside_step:
            return index, self.thresholds.item(index)
        return index, threshold

    def _cuts_at(self, thresholds: ArrayLike) -> tuple[Array, Array]:
        """Apply `_cut_at` to each of some thresholds."""
        values = as_column(thresholds, "thresholds").tolist()
        located = [self._cut_at(value) for value in values]
        indices = np.array([index for index, _ in located], dtype=int)
        return indices, np.array([threshold for _, threshold in located])

    def _evaluate(self, name: str, **options: object) -> float:
        metric = make_metric(name, **options)
        return metric.evaluate_curve(*self._tally.steps)

    def __repr__(self) -> str:
        tally = self._tally
        area = f", AUC {self.auc():.4g}" if tally.has_both_classes else ""
        points = counted(len(tally.scores) + 1, "point")
        direction = "" if self.greater_is_positive else "; low values are positive"
        return f"ROCCurve({tally.describe()}, {points}{area}{direction})"

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A ROCCurve is immutable: {name} cannot be set.")

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"A ROCCurve is immutable: {name} cannot be deleted.")

    def __getstate__(self) -> State:
        shard = self._shard
        tally = shard.tally
        is_exact = np.array_equal(tally.scores, tally.ceilings)
        state = {
            "scores": tally.scores,
            "ceilings": None if is_exact else tally.ceilings,
            "negatives": tally.negatives,
            "positives": tally.positives,
            "classes": shard.classes,
            "pos_label": shard.pos_label,
            "sign": shard.sign,
            "counts_rows": shard.counts_rows,
        }
        return dump_state("curve", state)

    def __setstate__(self, state: State) -> None:
        state = load_state("curve", state)
        ceilings = state["scores"] if state["ceilings"] is None else state["ceilings"]
        shard = Shard(
            Tally(state["scores"], ceilings, state["negatives"], state["positives"]),
            classes=state["classes"],
            pos_label=state["pos_label"],
            sign=state["sign"],
            counts_rows=state["counts_rows"],
        )
        ROCCurve.__init__(self, shard)


def tally_of(curve: ROCCurve) -> Tally:
    """Return a curve's counts, in which a higher score is always more positive."""
    return curve._shard.tally


def classes_of(curve: ROCCurve) -> tuple[Any, ...]:
    """Return the sorted labels behind a curve."""
    return curve._shard.classes


def with_sign(curve: ROCCurve, sign: int) -> ROCCurve:
    """Return the same counts, as those of scores (1) or of negated scores (-1)."""
    if sign == curve._shard.sign:
        return curve
    return ROCCurve(curve._shard._replace(sign=sign))


def require_count_weights(
    curve: ROCCurve, weight_type: str | None, purpose: str
) -> None:
    """Refuse to take a curve's weights for observed rows, unless the user says so."""
    if not curve._shard.counts_rows and weight_type != "counts":
        raise ValueError(
            f"{purpose} depends on how many rows were observed, but the curve has "
            "weights. Pass weight_type='counts' if a weight of 20 means 20 observed "
            "rows. For sampling weights, use a call that takes the rows themselves."
        )
    curve._tally.require_counts(purpose)


def curve_from_tally(
    tally: Tally,
    classes: Sequence[Label],
    pos_label: Label | None,
    *,
    sign: int = 1,
    counts_rows: bool = True,
) -> ROCCurve:
    """Give checked counts their labels."""
    return ROCCurve(Shard(tally, tuple(classes), pos_label, sign, counts_rows))


def curve_against_rest(tally: Tally, label: Label, *, counts_rows: bool) -> ROCCurve:
    """Label the counts of one of several classes against the others."""
    # The rest need a name that sorts beside the label, for ROCCurve.merge.
    classes = str(label), f"not {label}"
    return curve_from_tally(tally, classes, str(label), counts_rows=counts_rows)


def _cuts_at_rates(cuts: Cuts, positive_rates: ArrayLike) -> Array:
    """Return, for each rate, the last cut that flags no more, but for rounding."""
    rates = [
        check_proportion("Each of positive_rates", rate, "[0, 1]") * (1 + 1e-12)
        for rate in as_column(positive_rates, "positive_rates").tolist()
    ]
    return cuts.measure("positive_rate").searchsorted(rates, "right") - 1


def _read_only(array: Array) -> Array:
    array.flags.writeable = False
    return array


def _check_max_points(max_points: int | None) -> None:
    if max_points is not None:
        check_count("max_points", max_points, 2)
