"""The public ROC curve."""

from __future__ import annotations  # keeps ArrayLike short in help()

import math
from bisect import bisect
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._inputs._arrays import Array, as_column
from .._inputs._costs import check_fixed_costs, given_costs
from .._inputs._dask import is_dask
from .._inputs._messages import counted
from .._inputs._options import (
    check_count,
    check_prevalence,
    check_share,
    is_number,
    refuse_together,
)
from .._inputs._positive import positive_class
from .._inputs._storing import PICKLE_FORMAT, refuse_newer
from ._areas import kappa_terms
from ._constraints import CONSTRAINT_NAMES, Constraints
from ._hull import hull_starts
from ._measures import check_measures
from ._merging import Shard, count_shard, merge_shards, thin
from ._metric_options import make_metric
from ._objective import Objective, best_cut, check_objective, require_limit
from ._operating import OperatingPoint, negated_column, of_negated_column
from ._streaming import count_chunks, count_on_workers
from ._tally import Tally, running_share, running_total


class ROCCurve:
    """The false and true positives at every distinct score.

    Build one with :meth:`from_predictions`, :meth:`from_chunks` or :meth:`merge`.
    A row is flagged when ``score >= threshold``. The arrays run from flagging
    nobody, at (0, 0), to flagging everybody, at (1, 1). A curve is immutable.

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
        pos_label: Any = None,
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
            The positive class. By default, the greater label.
        sample_weight : array-like of shape (n_samples,), optional
            Weights of 0 or more.
        max_points : int, optional
            Coarsen as :meth:`from_chunks` does. By default the curve is exact.

        Returns
        -------
        ROCCurve
        """
        _check_max_points(max_points)
        columns = {"y_true": y_true, "y_score": y_score}
        if sample_weight is not None:
            columns["sample_weight"] = sample_weight
        if any(map(is_dask, columns.values())):
            shard = count_on_workers(columns, pos_label, max_points)
        else:
            shard = count_shard(
                **columns, pos_label=pos_label, max_points=max_points, partial=False
            )
        return cls(shard._replace(tally=thin(shard.tally, max_points)))

    @classmethod
    def from_chunks(
        cls,
        pairs: Iterable[Any],
        *,
        max_points: int = 65536,
        pos_label: Any = None,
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
            The positive class. By default, the greater label in all the chunks.
        verbose : int, default=0
            Show a progress bar if above 0.

        Returns
        -------
        ROCCurve
        """
        _check_max_points(max_points)
        shard = count_chunks(pairs, pos_label, max_points, verbose)
        return cls(shard._replace(tally=thin(shard.tally, max_points)))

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
        merged = cls(merge_shards([curve._shard for curve in curves]))
        first, *others = set(map(negated_column, curves))
        return of_negated_column(merged, None if others else first)

    @cached_property
    def thresholds(self) -> Array:
        """Infinity, then each distinct score in falling order."""
        return _read_only(np.concatenate([[np.inf], self._tally.scores]))

    @cached_property
    def fp(self) -> Array:
        """The negatives flagged at each threshold, or their weight."""
        return _read_only(running_total(tally_of(self).negatives))

    @cached_property
    def tp(self) -> Array:
        """The positives flagged at each threshold, or their weight."""
        return _read_only(running_total(tally_of(self).positives))

    @cached_property
    def fpr(self) -> Array:
        """The false positive rate at each threshold. NaN without negatives."""
        return _read_only(running_share(tally_of(self).negatives))

    @cached_property
    def tpr(self) -> Array:
        """The true positive rate at each threshold. NaN without positives."""
        return _read_only(running_share(tally_of(self).positives))

    @cached_property
    def kappa(self) -> Array:
        """Cohen's kappa at each threshold."""
        curve = settled(self)
        return _read_only(
            np.divide(*kappa_terms(curve.fpr, curve.tpr, curve.prevalence))
        )

    @property
    def prevalence(self) -> float:
        """The share of positives."""
        curve = settled(self)
        return float(curve.tp[-1] / (curve.tp[-1] + curve.fp[-1]))

    @property
    def pos_label(self) -> Any:
        """The label of the positive class."""
        return positive_class(self._shard.classes, self._shard.pos_label, quiet=True)

    @property
    def auc_bounds(self) -> tuple[float, float]:
        """Limits that hold the exact AUC. They are equal unless rows were pooled."""
        area = self.auc()
        is_pooled = self._tally.scores != self._tally.ceilings
        # Only the order within a pooled step is unknown. Its pairs were counted
        # half, and may truly be all right or all wrong.
        run, rise = np.diff(running_share(self._tally.steps))[:, is_pooled]
        slack = run @ rise / 2
        slack += 1e-12 * is_pooled.any()  # room for rounding
        low, high = np.clip([area - slack, area + slack], 0, 1).tolist()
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
        curve = ROCCurve(self._shard._replace(tally=hull))
        return of_negated_column(curve, negated_column(self))

    def summary(self) -> dict[str, float]:
        """Return the headline figures.

        Returns
        -------
        dict
            ``auc``; ``gini``, which is 2 AUC - 1; ``hull_auc``; ``ks``, the
            greatest gap between TPR and FPR, in either direction; ``auk``; and
            ``h_measure`` under its default prior.
        """
        names = ("auc", "gini", "hull_auc", "ks", "auk", "h_measure")
        if math.isnan(area := self.auc()):
            return dict.fromkeys(names, area)
        curve = settled(self)
        values = (
            area,
            2 * area - 1,
            self.convex_hull().auc(),
            float(np.abs(curve.tpr - curve.fpr).max()),
            curve.auk(),
            curve.h_measure(),
        )
        return dict(zip(names, values, strict=True))

    def to_dict(self) -> dict[str, Array]:
        """Return a copy of the curve's arrays, as columns for pandas or polars."""
        names = ("thresholds", "fp", "tp", "fpr", "tpr", "kappa")
        curve = settled(self)
        return {name: getattr(curve, name).copy() for name in names}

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
        """Describe the outcome of flagging ``score >= threshold``.

        Parameters
        ----------
        threshold : float
            Any number. If it falls among the scores that a coarsened curve has
            pooled, it moves up to the next threshold kept, and the result says so.
        fp_cost, fn_cost, tp_cost, tn_cost : float, optional
            The cost of each outcome. By default, `cost` is the error rate.
        prevalence : float, optional
            The share of positives in use, for precision, flagged share and cost.

        Returns
        -------
        OperatingPoint
        """
        costs = check_fixed_costs(given_costs(fp_cost, fn_cost, tp_cost, tn_cost))
        cuts = tally_of(self).cuts(check_prevalence(prevalence))
        index, threshold = self._cut_at(threshold)
        point = cuts.point(index, threshold, costs)
        return of_negated_column(point, negated_column(self))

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
            Shares to flag, in place of `thresholds`. Each gets the lowest threshold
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
        cuts = tally_of(self).cuts(check_prevalence(prevalence))
        index, shown = np.arange(len(cuts.fp)), self.thresholds
        if thresholds is not None and positive_rates is not None:
            raise refuse_together("thresholds", "positive_rates", "each sets the rows")
        if thresholds is not None:
            found = [
                self._cut_at(t) for t in as_column(thresholds, "thresholds").tolist()
            ]
            index = np.array([i for i, _ in found], int)
            shown = np.array([t for _, t in found])
        elif positive_rates is not None:
            rates = [
                check_share("Each of positive_rates", rate, "[0, 1]") * (1 + 1e-12)
                for rate in as_column(positive_rates, "positive_rates").tolist()
            ]
            index = cuts.measure("positive_rate").searchsorted(rates, "right") - 1
            shown, names = shown[index], {"positive_rate": "positive_rate"} | names
        cuts = cuts.take(index)
        counts = {
            "tp": cuts.tp,
            "fp": cuts.fp,
            "fn": cuts.n_positive - cuts.tp,
            "tn": cuts.n_negative - cuts.fp,
        }
        return {"threshold": shown.copy(), **counts, **cuts.columns(names, costs)}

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
    ) -> OperatingPoint:
        """Return the best of :attr:`thresholds` that meets the constraints.

        Of equally good thresholds, the one that flags least is taken.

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
            The probability that all the limits hold on new data. Weights must then
            be whole numbers, and are read as counts of rows.

        Returns
        -------
        OperatingPoint
        """
        given = given_costs(fp_cost, fn_cost, tp_cost, tn_cost)
        costs = check_fixed_costs(given)
        limits = min_tpr, max_fpr, min_precision, max_positive_rate
        named = dict(zip(CONSTRAINT_NAMES, limits, strict=True))
        constraints = Constraints.checked(
            named | {"confidence_level": confidence_level}
        )
        objective = check_objective(objective, list(given), constraints.limits)
        require_limit(objective, constraints.limits)
        tally = tally_of(self)
        tally.require_both_classes("Choosing a threshold")
        if confidence_level is not None:
            tally.require_counts("confidence_level")
        cuts = tally.cuts(check_prevalence(prevalence))
        index = best_cut(objective, cuts, costs, constraints.allowed(cuts))
        point = cuts.point(index, self.thresholds.item(index), costs)
        return of_negated_column(point, negated_column(self))

    @property
    def _tally(self) -> Tally:
        return self._shard.tally

    def _cut_at(self, threshold: Any) -> tuple[int, Any]:
        """Return the cut at a threshold, and the threshold, moved off a pooled step."""
        if not is_number(threshold) or math.isnan(threshold):
            raise ValueError(f"threshold must be a number; got {threshold!r}.")
        scores, ceilings, _, _ = self._tally
        # NumPy compares here as it does in the user's own `y_score >= threshold`.
        with np.errstate(over="ignore"):
            index = bisect(scores, False, key=lambda score: not score >= threshold)
            if index < len(scores) and ceilings[index] >= threshold:
                threshold = self.thresholds.item(index)
        return index, threshold

    def _evaluate(self, name: str, **options: Any) -> float:
        metric = make_metric(name, **options)
        return metric.of_curve(*tally_of(self, quiet=metric.is_full_auc).steps)

    def __repr__(self) -> str:
        tally = self._tally
        area = f", AUC {self.auc():.4g}" if tally.has_both_classes else ""
        points = counted(len(tally.scores) + 1, "point")
        column = negated_column(self)
        units = (
            f"; low {column} is positive, so thresholds are negated" if column else ""
        )
        return f"ROCCurve({tally.describe()}, {points}{area}{units})"

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"A ROCCurve is immutable: {name} cannot be set.")

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"A ROCCurve is immutable: {name} cannot be deleted.")

    def __getstate__(self) -> dict[str, Any]:
        # Only arrays and built-in types, so that our own can change under a pickle.
        tally, classes, pos_label = self._shard
        is_exact = np.array_equal(tally.scores, tally.ceilings)
        return {
            **tally._asdict(),
            "ceilings": None if is_exact else tally.ceilings,
            "classes": classes,
            "pos_label": pos_label,
            "negated_column": negated_column(self),
            "format": PICKLE_FORMAT,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        refuse_newer(state["format"], "curve")
        ceilings = state["scores"] if state["ceilings"] is None else state["ceilings"]
        tally = Tally(state["scores"], ceilings, state["negatives"], state["positives"])
        ROCCurve.__init__(self, Shard(tally, state["classes"], state["pos_label"]))
        of_negated_column(self, state.get("negated_column"))


def tally_of(curve: ROCCurve, *, quiet: bool = False) -> Tally:
    """Return a curve's counts, for a result that depends on its positive class."""
    positive_class(curve._shard.classes, curve._shard.pos_label, quiet=quiet)
    return curve._shard.tally


def classes_of(curve: ROCCurve) -> tuple[Any, ...]:
    """Return the sorted labels behind a curve."""
    return curve._shard.classes


def settled(curve: ROCCurve) -> ROCCurve:
    """Warn once if the positive class is in doubt, and return a curve that will not."""
    tally, classes, pos_label = curve._shard
    if pos_label is None and len(classes) == 2 and not is_number(classes[-1]):
        return curve_from_tally(tally, classes, positive_class(classes, None))
    return curve


def curve_from_tally(tally: Tally, classes: Sequence[Any], pos_label: Any) -> ROCCurve:
    """Give checked counts their labels."""
    return ROCCurve(Shard(tally, tuple(classes), pos_label))


def curve_against_rest(tally: Tally, label: Any) -> ROCCurve:
    """Label the counts of one of several classes against the others."""
    # The rest need a name that sorts beside the label, for ROCCurve.merge.
    return curve_from_tally(tally, (str(label), f"not {label}"), str(label))


def _read_only(array: Array) -> Array:
    array.flags.writeable = False
    return array


def _check_max_points(max_points: int | None) -> None:
    if max_points is not None:
        check_count("max_points", max_points, 2)
