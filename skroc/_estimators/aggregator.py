"""The estimator that averages ROC curves over cross-validation folds."""

from __future__ import annotations  # keeps ArrayLike short in help()

import copy
from collections.abc import Callable, Mapping, Sequence
from itertools import compress
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import indexable
from sklearn.utils.validation import check_is_fitted

from skroc._cv.fold_loop import Fold, require_one_response, score_fitted
from skroc._cv.held_out import HeldOut
from skroc._cv.positive_class import check_direction, check_searches, pos_label_of
from skroc._cv.response import (
    MARGINS_FIRST,
    PROBABILITIES_FIRST,
    ScoreReader,
    check_labels,
    check_model,
)
from skroc._cv.routing import find_groups, route
from skroc._cv.splits import (
    SplitFilter,
    detect_time_order,
    keeping_groups_whole,
    make_splits,
)
from skroc._estimators.base import CrossValidated
from skroc._estimators.curve_averaging import (
    METHODS,
    SHARED_THRESHOLD_METHODS,
    average_classes,
    average_folds,
    warn_of_one_class_folds,
)
from skroc._persistence.records import State
from skroc._plot.averaged_roc import AveragedROCDisplay
from skroc._plot.canvas import Axes
from skroc._roc.curve import tally_of
from skroc._roc.ranking_metric_base import Metric
from skroc._roc.ranking_metrics import make_metric, named_options
from skroc._roc.tally import running_share
from skroc._rules.snapshot import FitSetup
from skroc._stats.cross_validated import (
    band_across_folds,
    compare_across_folds,
    interval_across_folds,
)
from skroc._stats.result_types import Band, Comparison, Interval
from skroc._validation.arrays import (
    Array,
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
    missing_pos_label_message,
    refuse_many_classes,
    refuse_spelling_variants,
    rows_by_group,
)
from skroc._validation.messages import listed
from skroc._validation.options import (
    check_choice,
    check_proportion,
    conflict_error,
    is_number,
)
from skroc._validation.scores import check_multiclass, is_table
from skroc._validation.types import Features, Label, Seed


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
        estimator: BaseEstimator | None = None,
        *,
        method: str = "vertical",
        cv: object = 5,
        groups: str | Callable[[Features], ArrayLike] | None = None,
        pos_label: Label = None,
        response_method: str = "auto",
        weight_type: str | None = None,
        random_state: Seed = 0,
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
        X: Features,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **params: object,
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
        labels = check_target(X, y, sample_weight, groups)
        check_model(self.estimator, self.response_method)
        reader = self._reader(labels, self.estimator, y)
        check_direction(self.estimator, reader)
        routed = route(self, labels.weights, groups, params)
        task = self._fit_task(X, labels, routed, reader)

        splits, window = detect_time_order(task.split(), labels.n_rows)
        usable = SplitFilter(self.estimator, labels, ranks_each_class=True)
        folds, _ = task.run_folds(usable.watching(splits))
        usable.warn_of_left_out()
        by_name = _by_split(folds, usable.is_kept)
        is_ordered = window is not None
        return self._aggregate(labels, reader.positive, by_name, is_ordered, task.seed)

    @classmethod
    @computes_dask
    def from_cv_results(
        cls,
        cv_results: Mapping[str, Any],
        X: Features,
        y: ArrayLike,
        *,
        method: str = "vertical",
        pos_label: Label = None,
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
        keys = set(cv_results) if isinstance(cv_results, Mapping) else set()
        if not {"estimator", "indices"} <= keys:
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
        labels = check_target(X, y, sample_weight, groups)
        models = cv_results["estimator"]
        indices = cv_results["indices"]
        reader = self._reader(labels, models[0], y)
        check_labels(models[0], reader.classes)
        check_direction(models[0], reader)

        pairs = zip(indices["train"], indices["test"], strict=True)
        splits, window = detect_time_order(
            make_splits(pairs, X, labels.codes, {}), labels.n_rows
        )
        _refuse_unused_rows([*indices["train"], *indices["test"]], labels.n_rows)
        splits = keeping_groups_whole(splits, labels, groups)
        usable = SplitFilter(models[0], labels, ranks_each_class=True)
        usable_pairs = list(usable.watching(splits).pairs)
        usable.warn_of_left_out()

        (X,) = indexable(X)
        folds = []
        usable_models = compress(models, usable.is_kept)
        for model, (train, test) in zip(usable_models, usable_pairs, strict=True):
            check_searches(model, reader)
            folds.append(score_fitted(model, X, train, test, reader))
        by_name = _by_split(folds, usable.is_kept)
        return self._aggregate(labels, reader.positive, by_name, window is not None)

    @classmethod
    @computes_dask
    def from_predictions(
        cls,
        y_true: ArrayLike,
        y_score: ArrayLike,
        *,
        folds: ArrayLike,
        method: str = "vertical",
        pos_label: Label = None,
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
        column = as_column(y_true, "y_true")
        labels = check_target(column, column, sample_weight, groups, "y_true")
        if is_table(as_array(y_score, "y_score"), 3):
            _, scores = check_multiclass(column, y_score)
        else:
            advice = ", or pass a column of scores per class"
            refuse_many_classes(labels.classes, "y_true", advice)
            scores = check_scores(y_score, labels.n_rows)
        fold_indices, names = encode_segments(folds, labels.n_rows, name="folds")
        by_name = {
            name: Fold(rows, scores[rows], {})
            for name, rows in zip(names, rows_by_group(fold_indices), strict=True)
        }
        return self._aggregate(
            labels, self._reader(labels, None, y_true).positive, by_name
        )

    @property
    def pos_label_(self) -> Label:
        """The class that was taken as positive."""
        check_is_fitted(self)
        held_out = self._held_out_
        return (
            None if held_out.positive is None else held_out.classes[held_out.positive]
        )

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
        """Compute a confidence interval for a metric's mean over the folds.

        The interval is for the mean true metric of the folds' fitted models, whatever
        the method of averaging. Repeats of the same rows do not narrow it. H and the
        average precision are biased upward on small folds, and are corrected for that.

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
        named = named_options(
            max_fpr, normalize, severity_ratio, cost_prior, prevalence
        )
        chosen_metric = self._metric(metric, named | options)
        check_choice("method", method, ("auto", "influence"))
        if method == "influence" and not chosen_metric.is_full_auc:
            raise conflict_error(
                "method='influence'", "this metric", "it is for the full AUC"
            )
        level = check_proportion("confidence_level", confidence_level)
        return interval_across_folds(
            chosen_metric, self._held_out_, method, level, self._is_sampled(weight_type)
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
            For this model minus the other.
        """
        if not isinstance(other, ROCAggregator):
            raise ValueError(
                f"other must be a ROCAggregator; got {type(other).__name__}."
            )
        named = named_options(
            max_fpr, normalize, severity_ratio, cost_prior, prevalence
        )
        chosen_metric = self._metric(metric, named | options)
        check_is_fitted(other)
        other_held_out = other._held_out_
        difference = self._held_out_.first_difference(other_held_out)
        if difference:
            raise ValueError(
                f"The two aggregators were fitted with different {difference}, so they "
                "cannot be paired. Fit both on the same data and the same splits, with "
                "a fixed random_state."
            )
        level = check_proportion("confidence_level", confidence_level)
        weight_type = shared_weight_type(
            [self.weight_type, other.weight_type], weight_type, other_held_out.weights
        )
        is_sampled = self._is_sampled(weight_type)
        comparison, _, _ = compare_across_folds(
            chosen_metric, self._held_out_, other_held_out, level, is_sampled
        )
        return comparison

    def band(
        self,
        confidence_level: float = 0.95,
        *,
        simultaneous: bool = True,
        weight_type: str | None = None,
    ) -> Band:
        """Compute a confidence band for the mean true curve of the folds' models.

        Parameters
        ----------
        confidence_level, simultaneous, weight_type
            As in :func:`band`.

        Returns
        -------
        Band
        """
        check_is_fitted(self)
        held_out = self._held_out_
        if held_out.positive is None:
            raise ValueError(
                "A band is for one class against the rest. Use "
                f"per_class_[label].band(), with one of {listed(held_out.classes)}."
            )
        # Small folds flatten the ends of their average, which the pool does not.
        pooled_fpr, pooled_tpr = running_share(held_out.tally().steps)
        curves = [(self.fpr_, self.tpr_), (pooled_fpr, pooled_tpr)]
        return band_across_folds(
            curves,
            held_out,
            confidence_level,
            simultaneous,
            self._is_sampled(weight_type),
        )

    def plot(
        self,
        *,
        ax: Axes | None = None,
        name: str | None = None,
        color: object = None,
        linestyle: object = None,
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

    def _reader(
        self, labels: Labels, model: BaseEstimator | None, y: ArrayLike
    ) -> ScoreReader:
        """Check the parameters, and settle which class's scores are read, and how."""
        check_choice("method", self.method, METHODS)
        if self.weight_type is not None:
            check_weight_type(self.weight_type, labels.weights)
        classes = labels.classes
        refuse_spelling_variants(classes, "y")
        if len(classes) > 2:
            if self.pos_label is not None:
                raise conflict_error(
                    "pos_label",
                    f"the {len(classes)} classes {listed(classes)}",
                    "each gets its own curve, in per_class_",
                )
            return ScoreReader(classes, None, self.response_method, PROBABILITIES_FIRST)

        given = (
            pos_label_of(model, classes) if self.pos_label is None else self.pos_label
        )
        label = known_positive(classes, given)
        # scikit-learn's common checks fit on labels such as 1 and 2.
        are_plain_numbers = is_number(classes[1]) and not is_reordered(y, classes)
        if label is None and (model is None or not are_plain_numbers):
            raise ValueError(missing_pos_label_message("A ROC curve", classes))
        positive = 1 if label is None else classes.index(label)
        shares_thresholds = self.method in SHARED_THRESHOLD_METHODS
        preferred = PROBABILITIES_FIRST if shares_thresholds else MARGINS_FIRST
        return ScoreReader(classes, positive, self.response_method, preferred, label)

    def _aggregate(
        self,
        labels: Labels,
        positive: int | None,
        by_name: Mapping[Label, Fold | None],
        is_ordered: bool = False,
        seed: int = 0,
    ) -> Self:
        """Average the folds. One is None if its training rows lacked a class."""
        folds = [fold for fold in by_name.values() if fold is not None]
        if self.method in SHARED_THRESHOLD_METHODS:
            require_one_response(folds, f"method={self.method!r}")
        scored = [(fold.rows, fold.scores) for fold in folds]
        held_out = HeldOut.collect(labels, positive, scored)._replace(
            is_ordered=is_ordered
        )

        # The sign of each fold's scores. A fold whose rows all weigh 0 is none at all.
        signs: dict[Label, int | None] = {}
        for name, fold in by_name.items():
            if fold is None:
                signs[name] = None
            elif len(labels.rows_with_weight(fold.rows)):
                _, signs[name] = fold.units
        shared = {
            "classes_": labels.class_array,
            "fold_names_": list(signs),
            "_setup_": FitSetup.of(
                self.estimator, self.cv, labels.groups is not None, seed
            ),
        }
        fitted = self._averaged(held_out, list(signs.values()), shared)

        n_untrained = len(by_name) - len(folds)
        n_one_class = int(np.isnan(fitted["fold_aucs_"]).sum()) - n_untrained
        if n_one_class:
            warn_of_one_class_folds(n_one_class, len(signs), self.method)
        return self._adopt(fitted | folds[0].features)

    def _averaged(
        self, held_out: HeldOut, signs: list[int | None], shared: State
    ) -> State:
        """Return the fitted attributes, beside those that all classes' curves share."""
        curves = None
        per_class = None
        if held_out.positive is not None:
            mean, curves, aucs = average_folds(held_out, signs, self.method)
        else:
            per_class = {
                label: copy.copy(self)._adopt(self._averaged(side, signs, shared))
                for label, side in zip(held_out.classes, held_out.sides(), strict=True)
            }
            parts = per_class.values()
            mean = average_classes(
                [(part.fpr_, part.tpr_) for part in parts],
                [list(map(tally_of, filter(None, part.curves_))) for part in parts],
            )
            aucs = np.mean([part.fold_aucs_ for part in parts], axis=0)
        return shared | {
            "fpr_": mean.fpr,
            "tpr_": mean.tpr,
            "fpr_std_": mean.fpr_std,
            "tpr_std_": mean.tpr_std,
            "thresholds_": mean.thresholds,
            "auc_": float(np.trapezoid(mean.tpr, mean.fpr)),
            "fold_aucs_": aucs,
            "curves_": curves,
            "per_class_": per_class,
            "_held_out_": held_out,
        }

    def _metric(self, name: str, arguments: Mapping[str, Any]) -> Metric:
        check_is_fitted(self)
        metric = make_metric(name, **arguments)
        if metric.fixed_prevalence and self._held_out_.positive is None:
            raise conflict_error(
                "prevalence", "several classes", "each has its own share"
            )
        return metric

    def _is_sampled(self, weight_type: str | None) -> bool:
        return check_weight_type(
            weight_type or self.weight_type, self._held_out_.weights
        )


def _by_split(folds: list[Fold], is_kept: list[bool]) -> dict[Label, Fold | None]:
    """Number the splits, of which those that were left out have no fold."""
    remaining = iter(folds)
    return {
        index: next(remaining) if kept else None for index, kept in enumerate(is_kept)
    }


def _refuse_unused_rows(parts: Sequence[Array], n_rows: int) -> None:
    used = np.bincount(np.concatenate(parts))
    if used.all() and len(used) < n_rows:
        raise ValueError(
            f"cv_results covers only the first {len(used):,} of the {n_rows:,} rows. "
            "Pass the very X and y that cross_validate was given."
        )
