"""The estimator that averages ROC curves over cross-validation folds."""

from __future__ import annotations  # keeps ArrayLike short in help()

import copy
from collections.abc import Callable, Mapping, Sequence
from itertools import compress, count
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.utils import indexable
from sklearn.utils.validation import check_is_fitted

from skroc._cv.fold_loop import Fold, require_one_response, score_fitted
from skroc._cv.held_out import HeldOut, held_out_of
from skroc._cv.response import (
    MARGINS_FIRST,
    PROBABILITIES_FIRST,
    ScoreReader,
    check_labels,
    check_model,
)
from skroc._cv.routing import find_groups, route
from skroc._cv.splits import SplitFilter, keeping_groups_whole, last_window, make_splits
from skroc._cv.wrapped_models import check_direction, check_searches, pos_label_of
from skroc._estimators.base import CrossValidated, run_folds, split_rows
from skroc._estimators.curve_averaging import (
    METHODS,
    SHARED_THRESHOLD_METHODS,
    average,
    average_classes,
    fold_aucs,
)
from skroc._plot.averaged_roc import AveragedROCDisplay
from skroc._roc.curve import (
    ROCCurve,
    curve_against_rest,
    curve_from_tally,
    tally_of,
    with_sign,
)
from skroc._roc.metric import Metric
from skroc._roc.ranking_metrics import make_metric, named_options
from skroc._roc.tally import Tally, running_share
from skroc._rules.fitted import FitSetup
from skroc._stats.cross_validated import (
    band_across_folds,
    compare_across_folds,
    interval_across_folds,
)
from skroc._stats.result_types import Band, Comparison, Interval
from skroc._validation.arrays import (
    Array,
    apply_sign,
    as_array,
    as_column,
    check_scores,
    check_weight_type,
    shared_weight_type,
)
from skroc._validation.dask import computes_dask
from skroc._validation.labels import (
    Labels,
    check_target,
    encode_segments,
    is_reordered,
    known_positive,
    needs_pos_label,
    refuse_many_classes,
    refuse_twin_spellings,
    rows_by_group,
)
from skroc._validation.messages import listed, warn
from skroc._validation.options import (
    check_choice,
    check_seed,
    check_share,
    is_number,
    refuse_together,
)
from skroc._validation.scores import check_multiclass, is_table


class ROCAggregator(CrossValidated):
    """The average of a model's ROC curves over cross-validation folds.

    Parameters
    ----------
    estimator : classifier, regressor or outlier detector, optional
        The model to cross-validate. Only :meth:`fit` needs it.
    method : {"vertical", "threshold", "pooled", "diagonal"}, default="vertical"
        ``"vertical"`` averages the TPR at each FPR, as if each fold's model had its
        own threshold. ``"threshold"`` averages both rates at each shared threshold.
        ``"pooled"`` makes one curve of all rows, and suits tiny folds. ``"diagonal"``
        averages at each FPR + TPR, and so treats both classes alike.
    cv : int, splitter or iterable, default=5
        A number of stratified, shuffled folds, grouped if `groups` is given: those of
        :class:`CostSensitiveThresholdClassifier`. Or any scikit-learn splitter.
    groups : str or callable, optional
        The name of a column of X, or a function of X, that gives each row's group.
        Unlike the argument of `fit`, it follows the rows through any search.
    pos_label : label, optional
        The positive one of two classes. By default the model's own, or else 1 among
        booleans, {0, 1} and {-1, 1}. Among other numbers it is the greater, if the
        model learns its direction from y. Otherwise it is needed.
    response_method : {"auto", "predict_proba", "decision_function"}, default="auto"
        ``"auto"`` prefers margins, as the scorers do. It prefers probabilities where
        scores are compared across folds or classes: for ``"threshold"``,
        ``"pooled"``, and more than two classes.
    weight_type : {"counts", "sampling"}, optional
        Whether a weight of 20 means 20 observed rows, or one row that stands for 20.
        Intervals, tests and bands need it, here or in their own call.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the shuffling.
    n_jobs : int, optional
        Folds to fit at once, through joblib.
    verbose : int, default=0
        Show a progress bar over the folds if above 0.

    Attributes
    ----------
    fpr_, tpr_ : ndarray
        The averaged curve. With more than two classes, the macro average.
    fpr_std_, tpr_std_ : ndarray
        The folds' standard deviation at each point. This is their spread, and no
        confidence band: see :meth:`band`.
    thresholds_ : ndarray or None
        The threshold at each point, for two classes and ``"threshold"`` or
        ``"pooled"``. For a :class:`ScoreColumn`, it is in the column's own units.
    auc_ : float
        The area under (`fpr_`, `tpr_`).
    fold_aucs_ : ndarray of shape (n_folds,)
        Each fold's AUC, or its macro average. NaN where its training or its test rows
        lack a class.
    fold_names_ : list
        The label of each fold in :meth:`from_predictions`, else its number.
    curves_ : list of ROCCurve, or None
        Each fold's curve, or None for one whose training rows lack a class. With more
        than two classes they are in `per_class_`.
    per_class_ : dict or None
        With more than two classes, a fitted aggregator for each against the rest.
    classes_ : ndarray
        The sorted labels.
    pos_label_ : label or None
        The class that was taken as positive. None for more than two.
    n_features_in_, feature_names_in_
        Those of the wrapped model, if it has them.

    References
    ----------
    Fawcett (2006). An introduction to ROC analysis.

    Chen and Samuelson (2014). The average receiver operating characteristic curve in
    multireader multicase imaging studies.

    LeDell, Petersen and van der Laan (2015). Computationally efficient confidence
    intervals for cross-validated area under the ROC curve estimates.

    Examples
    --------
    >>> from skroc import ROCAggregator
    >>> y = [1, 0, 1, 0, 1, 1, 0, 0]
    >>> scores = [0.9, 0.8, 0.7, 0.6, 0.4, 0.3, 0.2, 0.1]
    >>> folds = [0, 0, 0, 0, 1, 1, 1, 1]
    >>> ROCAggregator.from_predictions(y, scores, folds=folds).auc_
    0.875
    >>> ROCAggregator.from_predictions(y, scores, folds=folds, method="pooled").auc_
    0.6875
    """

    _held_out_: HeldOut
    _stored_as = "aggregator"

    def __init__(
        self,
        estimator: Any = None,
        *,
        method: str = "vertical",
        cv: Any = 5,
        groups: str | Callable[[Any], Any] | None = None,
        pos_label: Any = None,
        response_method: str = "auto",
        weight_type: str | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.cv = cv
        self.groups = groups
        self.pos_label = pos_label
        self.response_method = response_method
        self.weight_type = weight_type
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @computes_dask
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Cross-validate the model, and average its curves.

        Parameters
        ----------
        X : array-like of length n_samples
            Passed to the wrapped model as it is.
        y : array-like of shape (n_samples,)
            Class labels.
        sample_weight : array-like of shape (n_samples,), optional
            Weighs the curves, and the model if it takes weights.
        groups : array-like of shape (n_samples,), optional
            Rows that belong together, for the folds and for the intervals.
        **params
            Passed to the wrapped model's ``fit``, or routed if routing is on.

        Returns
        -------
        self
        """
        groups = find_groups(self.groups, X, groups)
        target = check_target(X, y, sample_weight, groups)
        check_model(self.estimator, self.response_method)
        read = self._reader(target, self.estimator, y)
        check_direction(self.estimator, read)
        routed = route(self, target.weights, groups, params)
        seed = check_seed(self.random_state)
        watch = SplitFilter(self.estimator, target, ranks_each_class=True)
        splits = split_rows(self, X, target, routed, seed)
        splits, window = last_window(splits, target.n_rows)
        folds = run_folds(self, X, target, watch.watching(splits), routed, read)
        watch.report()
        fitted = self._aggregate(
            target,
            folds,
            read.positive,
            watch.is_kept,
            is_ordered=window is not None,
            seed=seed,
        )
        return self._adopt(fitted)

    @classmethod
    @computes_dask
    def from_cv_results(
        cls,
        cv_results: Mapping[str, Any],
        X: Any,
        y: ArrayLike,
        *,
        method: str = "vertical",
        pos_label: Any = None,
        response_method: str = "auto",
        sample_weight: ArrayLike | None = None,
        weight_type: str | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Average the models that ``cross_validate`` has fitted already.

        Parameters
        ----------
        cv_results : dict
            From ``cross_validate(..., return_estimator=True, return_indices=True)``.
        X, y, sample_weight, groups
            The data that it was given.
        method, pos_label, response_method, weight_type
            As in the constructor.

        Returns
        -------
        ROCAggregator
        """
        if not (
            isinstance(cv_results, Mapping)
            and {"estimator", "indices"} <= set(cv_results)
        ):
            raise ValueError(
                "cv_results needs the keys 'estimator' and 'indices'. Call "
                "cross_validate with return_estimator=True and return_indices=True."
            )
        self = cls(
            method=method,
            pos_label=pos_label,
            response_method=response_method,
            weight_type=weight_type,
        )
        target = check_target(X, y, sample_weight, groups)
        models, indices = cv_results["estimator"], cv_results["indices"]
        read = self._reader(target, models[0], y)
        check_labels(models[0], read.classes)
        check_direction(models[0], read)
        pairs = zip(indices["train"], indices["test"], strict=True)
        splits = make_splits(pairs, X, target.codes, {})
        splits, window = last_window(splits, target.n_rows)
        _refuse_unused_rows([*indices["train"], *indices["test"]], target.n_rows)
        watch = SplitFilter(models[0], target, ranks_each_class=True)
        kept = list(watch.watching(keeping_groups_whole(splits, target, groups)).pairs)
        watch.report()
        (X,) = indexable(X)
        folds = []
        for model, (train, test) in zip(
            compress(models, watch.is_kept), kept, strict=True
        ):
            check_searches(model, read)
            folds.append(score_fitted(model, X, train, test, read))
        fitted = self._aggregate(
            target, folds, read.positive, watch.is_kept, is_ordered=window is not None
        )
        return self._adopt(fitted)

    @classmethod
    @computes_dask
    def from_predictions(
        cls,
        y_true: ArrayLike,
        y_score: ArrayLike,
        *,
        folds: ArrayLike,
        method: str = "vertical",
        pos_label: Any = None,
        sample_weight: ArrayLike | None = None,
        weight_type: str | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Average stored out-of-fold predictions.

        Parameters
        ----------
        y_true : array-like of shape (n_samples,)
            Class labels.
        y_score : array-like of shape (n_samples,) or (n_samples, n_classes)
            The positive class's scores, or a column for each sorted class.
        folds : array-like of shape (n_samples,)
            A fold label for each row. The folds are taken in sorted order, and keep
            their labels in `fold_names_`.
        method, pos_label, weight_type
            As in the constructor.
        sample_weight : array-like of shape (n_samples,), optional
            Weights of 0 or more.
        groups : array-like of shape (n_samples,), optional
            The patient or case behind each row. **If the predictions come from
            repeated splits, pass each row's identity here**, or the intervals will
            count the repeats as new data.

        Returns
        -------
        ROCAggregator
        """
        self = cls(method=method, pos_label=pos_label, weight_type=weight_type)
        labels = as_column(y_true, "y_true")
        target = check_target(labels, labels, sample_weight, groups, "y_true")
        if is_table(as_array(y_score, "y_score"), 3):
            scores = check_multiclass(labels, y_score)[1]
        else:
            advice = ", or pass a column of scores per class"
            refuse_many_classes(target.classes, "y_true", advice)
            scores = check_scores(y_score, len(labels))
        numbers, names = encode_segments(folds, len(labels), name="folds")
        scored = [Fold(rows, scores[rows], {}) for rows in rows_by_group(numbers)]
        positive = self._reader(target, None, y_true).positive
        is_scored = [True] * len(scored)
        return self._adopt(self._aggregate(target, scored, positive, is_scored, names))

    @property
    def pos_label_(self) -> Any:
        """The class that was taken as positive."""
        check_is_fitted(self)
        held = self._held_out_
        return None if held.positive is None else held.classes[held.positive]

    def confidence_interval(
        self,
        metric: str = "auc",
        confidence_level: float = 0.95,
        *,
        method: str = "auto",
        weight_type: str | None = None,
        max_fpr: float | None = None,
        normalize: bool = False,
        severity_ratio: float | None = None,
        cost_prior: str | tuple[float, float] | None = None,
        prevalence: float | None = None,
        **options: Any,
    ) -> Interval:
        """Say how sure the mean of the folds' values is.

        The interval is for the mean true metric of the folds' fitted models, whatever
        the method of averaging. Repeats of the same rows do not narrow it. H and the
        average precision are biased upward on small folds, and have that taken off.

        Parameters
        ----------
        metric, confidence_level, weight_type
            As in :func:`confidence_interval`.
        method : {"auto", "influence"}, default="auto"
            ``"influence"`` is the symmetric interval of R's cvAUC, for the full AUC.
            ``"auto"`` covers better: it corrects that variance for small and
            overlapping folds, takes the one between folds where that is larger, and
            works on the logit scale.
        max_fpr, normalize, severity_ratio, cost_prior, prevalence, **options
            The metric's options.

        Returns
        -------
        Interval
        """
        own = named_options(max_fpr, normalize, severity_ratio, cost_prior, prevalence)
        chosen = self._metric(metric, own | options)
        check_choice("method", method, ("auto", "influence"))
        if method == "influence" and not chosen.is_full_auc:
            raise refuse_together(
                "method='influence'", "this metric", "it is for the full AUC"
            )
        level = check_share("confidence_level", confidence_level)
        return interval_across_folds(
            chosen, self._held_out_, method, level, self._is_sampled(weight_type)
        )

    def compare(
        self,
        other: ROCAggregator,
        metric: str = "auc",
        confidence_level: float = 0.95,
        *,
        weight_type: str | None = None,
        max_fpr: float | None = None,
        normalize: bool = False,
        severity_ratio: float | None = None,
        cost_prior: str | tuple[float, float] | None = None,
        prevalence: float | None = None,
        **options: Any,
    ) -> Comparison:
        """Test whether this model beats another on the same folds.

        Parameters
        ----------
        other : ROCAggregator
            Fitted on the same rows, with the same splits.
        metric, confidence_level, weight_type
            As in :func:`confidence_interval`.
        max_fpr, normalize, severity_ratio, cost_prior, prevalence, **options
            The metric's options.

        Returns
        -------
        Comparison
            For this model less the other.
        """
        if not isinstance(other, ROCAggregator):
            raise ValueError(
                f"other must be a ROCAggregator; got {type(other).__name__}."
            )
        own = named_options(max_fpr, normalize, severity_ratio, cost_prior, prevalence)
        chosen = self._metric(metric, own | options)
        theirs = held_out_of(other)
        assert theirs is not None
        if difference := self._held_out_.first_difference(theirs):
            raise ValueError(
                f"The two aggregators were fitted with different {difference}, so they "
                "cannot be paired. Fit both on the same data and the same splits, with "
                "a fixed random_state."
            )
        level = check_share("confidence_level", confidence_level)
        weight_type = shared_weight_type(
            [self.weight_type, other.weight_type], weight_type, theirs.weights
        )
        return compare_across_folds(
            chosen, self._held_out_, theirs, level, self._is_sampled(weight_type)
        )[0]

    def band(
        self,
        confidence_level: float = 0.95,
        *,
        simultaneous: bool = True,
        weight_type: str | None = None,
    ) -> Band:
        """Bound the mean true curve of the folds' models.

        Parameters
        ----------
        confidence_level, simultaneous, weight_type
            As in :func:`band`.

        Returns
        -------
        Band
        """
        check_is_fitted(self)
        if (held := self._held_out_).positive is None:
            raise ValueError(
                "A band is for one class against the rest. Use "
                f"per_class_[label].band(), with one of {listed(held.classes)}."
            )
        # Small folds flatten the ends of their average, which the pool does not.
        pooled_fpr, pooled_tpr = running_share(held.tally().steps)
        curves = [(self.fpr_, self.tpr_), (pooled_fpr, pooled_tpr)]
        return band_across_folds(
            curves, held, confidence_level, simultaneous, self._is_sampled(weight_type)
        )

    def plot(
        self,
        *,
        ax: Any = None,
        name: str | None = None,
        color: Any = None,
        linestyle: Any = None,
        band: Band | bool | None = None,
        show_folds: bool = True,
        interval: Interval | bool | None = False,
    ) -> AveragedROCDisplay:
        """Draw the averaged curve, over its spread or a band.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. Several models can share one.
        name, color, linestyle, band, show_folds, interval
            As in :class:`AveragedROCDisplay`.

        Returns
        -------
        AveragedROCDisplay
        """
        return AveragedROCDisplay(
            self,
            name=name,
            color=color,
            linestyle=linestyle,
            band=band,
            show_folds=show_folds,
            interval=interval,
        ).plot(ax)

    def _reader(self, target: Labels, model: Any, y: Any) -> ScoreReader:
        check_choice("method", self.method, METHODS)
        check_weight_type(
            self.weight_type, target.weights if self.weight_type else None
        )
        classes = target.classes
        refuse_twin_spellings(classes, "y")
        is_shared = self.method in SHARED_THRESHOLD_METHODS or len(classes) > 2
        preferred = PROBABILITIES_FIRST if is_shared else MARGINS_FIRST
        if len(classes) > 2:
            if self.pos_label is not None:
                raise refuse_together(
                    "pos_label",
                    f"the {len(classes)} classes {listed(classes)}",
                    "each gets its own curve, in per_class_",
                )
            return ScoreReader(classes, None, self.response_method, preferred)
        given = (
            pos_label_of(model, classes) if self.pos_label is None else self.pos_label
        )
        label = known_positive(classes, given)
        # scikit-learn's common checks fit on labels such as 1 and 2.
        may_take_greater = (
            model is not None and is_number(classes[1]) and not is_reordered(y, classes)
        )
        if label is None and not may_take_greater:
            raise ValueError(needs_pos_label("A ROC curve", classes))
        positive = 1 if label is None else classes.index(label)
        return ScoreReader(classes, positive, self.response_method, preferred, label)

    def _aggregate(
        self,
        target: Labels,
        folds: Sequence[Fold],
        positive: int | None,
        is_scored: list[bool],
        names: list[Any] | None = None,
        *,
        is_ordered: bool = False,
        seed: int = 0,
    ) -> dict[str, Any]:
        """Return the fitted attributes. `folds` are those splits that `is_scored`."""
        if self.method in SHARED_THRESHOLD_METHODS:
            require_one_response(folds, f"method={self.method!r}")
        held = HeldOut.collect(target, positive, (fold[:2] for fold in folds))
        held = held._replace(is_ordered=is_ordered)
        signs: dict[Any, int | None] = {}
        remaining = iter(folds)
        for name, has_scores in zip(names or count(), is_scored, strict=False):
            if not has_scores:
                signs[name] = None
            elif len(target.with_weight((fold := next(remaining)).rows)):
                signs[name] = fold.units[1]
        setup = FitSetup.of(self.estimator, self.cv, target.groups is not None, seed)
        fitted = self._describe(held, target.class_array, signs, setup)
        n_lacking = int(np.isnan(fitted["fold_aucs_"]).sum()) - is_scored.count(False)
        if n_lacking:
            _warn_of_lacking_folds(n_lacking, len(signs), self.method)
        return fitted | folds[0].features

    def _describe(
        self,
        held: HeldOut,
        classes: Array,
        signs: dict[Any, int | None],
        setup: FitSetup,
    ) -> dict[str, Any]:
        """Return what follows from the held-out rows.

        `signs` has that of each fold's scores by its name, or None if it gave none.
        """
        places = [k for k, sign in enumerate(signs.values()) if sign is not None]
        curves: list[ROCCurve | None] | None = None
        per_class = None
        if held.positive is None:
            per_class = {
                label: copy.copy(self)._adopt(
                    self._describe(side, classes, signs, setup)
                )
                for label, side in zip(held.classes, held.sides(), strict=True)
            }
            parts = per_class.values()
            mean = average_classes(
                [(p.fpr_, p.tpr_) for p in parts],
                [[tally_of(p.curves_[k]) for k in places] for p in parts],
            )
            aucs = np.mean([part.fold_aucs_ for part in parts], axis=0)
        else:
            tallies = [fold.tally() for fold in held.folds()]
            kept_signs = [sign for sign in signs.values() if sign is not None]
            curves, aucs = [None] * len(signs), np.full(len(signs), np.nan)
            for place, tally, sign in zip(places, tallies, kept_signs, strict=True):
                curves[place] = with_sign(_curve_of(held, tally), sign)
            aucs[places] = fold_aucs(tallies)
            mean = average(tallies, self.method)
            if mean.thresholds is not None:
                mean = mean._replace(
                    thresholds=apply_sign(mean.thresholds, kept_signs[0])
                )
        return {f"{name}_": value for name, value in mean._asdict().items()} | {
            "auc_": float(np.trapezoid(mean.tpr, mean.fpr)),
            "fold_aucs_": aucs,
            "fold_names_": list(signs),
            "curves_": curves,
            "per_class_": per_class,
            "classes_": classes,
            "_held_out_": held,
            "_setup_": setup,
        }

    def _metric(self, name: str, arguments: Mapping[str, Any]) -> Metric:
        check_is_fitted(self)
        metric, held = make_metric(name, **arguments), self._held_out_
        if metric.own_prevalence and held.positive is None:
            raise refuse_together(
                "prevalence", "several classes", "each has its own share"
            )
        return metric

    def _is_sampled(self, weight_type: str | None) -> bool:
        return check_weight_type(
            weight_type or self.weight_type, self._held_out_.weights
        )


# The display's own constructors cross-validate, without importing this module.
AveragedROCDisplay._aggregator_class = ROCAggregator


def _curve_of(held: HeldOut, tally: Tally) -> ROCCurve:
    assert held.positive is not None
    label, counts_rows = held.classes[held.positive], held.weights is None
    if len(held.classes) > 2:
        return curve_against_rest(tally, label, counts_rows=counts_rows)
    return curve_from_tally(tally, held.classes, label, counts_rows=counts_rows)


def _refuse_unused_rows(parts: Sequence[Any], n_rows: int) -> None:
    used = np.bincount(np.concatenate(parts))
    if used.all() and len(used) < n_rows:
        raise ValueError(
            f"cv_results covers only the first {len(used):,} of the {n_rows:,} rows. "
            "Pass the very X and y that cross_validate was given."
        )


def _warn_of_lacking_folds(n_lacking: int, n_folds: int, method: str) -> None:
    fate = "still count in the rates that they have"
    if 2 * n_lacking > n_folds:
        fate += (
            ". With folds this small, as in leave-one-out, the pooled curve has a "
            "downward bias that can be severe, since each model sees fewer rows of "
            "the very class that it is tested on"
        )
    if method not in SHARED_THRESHOLD_METHODS:
        fate = "are left out of the average"
    warn(
        f"{n_lacking} of {n_folds} folds hold only one class of a curve's two. They "
        f"are NaN in fold_aucs_, and {fate}. Stratified folds avoid this.",
        UndefinedMetricWarning,
    )
