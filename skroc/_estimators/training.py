"""Fitting a classifier's model, and scoring rows that the model has not seen."""

from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import indexable
from sklearn.utils.validation import check_is_fitted

from skroc._cv.ensemble import make_ensemble
from skroc._cv.fold_loop import Fold, is_pairwise, require_one_response, take_rows
from skroc._cv.held_out import HeldOut
from skroc._cv.out_of_bag import (
    check_out_of_bag,
    is_out_of_bag,
    keeping_out_of_bag_scores,
    out_of_bag_scores,
)
from skroc._cv.positive_class import check_searches, fit_model, scoring_of
from skroc._cv.rescaling import (
    match_on_window,
    ranks_alike,
    reference_rows,
    rescale_folds,
    window_rows,
)
from skroc._cv.response import last_step, score_units, searches_in
from skroc._cv.splits import SplitFilter, Splits, detect_time_order
from skroc._estimators.base import FitTask
from skroc._rules.evidence import Evidence
from skroc._scoring.scorers import Scorer
from skroc._validation.arrays import Array, effective_size, rescale_weights
from skroc._validation.labels import Labels
from skroc._validation.messages import warn
from skroc._validation.options import conflict_error

# A model with no more distinct scores than this, such as a tree, ties most rows.
_FEW_SCORES = 16


class Trained(NamedTuple):
    """The model to keep, and held-out scores that are on its scale."""

    model: BaseEstimator
    held_out: HeldOut | None = None
    kernel_columns: Array | None = None  # those of a precomputed kernel that it knows
    differs_from_folds: bool = False  # whether it ranks rows otherwise than they do
    is_coarse: bool = False  # whether it is the mean of models with few scores each


def check_refit(refit: object, estimator: BaseEstimator, method: str) -> None:
    """Refuse a `refit` that cannot be carried out."""
    is_ensemble = isinstance(refit, str) and refit == "ensemble"
    if not is_ensemble and not isinstance(refit, bool | np.bool_):
        raise ValueError(f"refit must be True or False, or 'ensemble'; got {refit!r}.")
    is_frozen = isinstance(estimator, FrozenEstimator)
    if is_ensemble and is_frozen:
        raise conflict_error("refit='ensemble'", "a FrozenEstimator", "it has no folds")
    if method == "bayes" and not is_frozen and (is_ensemble or not refit):
        raise conflict_error(f"refit={refit!r}", "method='bayes'", "it makes no split")


def train(task: FitTask, refit: bool | str, *, needs_folds: bool) -> Trained:
    """Fit as the classifier's `estimator`, `cv` and `refit` ask."""
    task.training_labels()  # which refuses labels that the model cannot learn
    is_frozen = isinstance(task.estimator, FrozenEstimator)
    if (is_frozen or not needs_folds) and task.cv is not None:
        cause = "a FrozenEstimator" if is_frozen else "method='bayes'"
        raise conflict_error(
            f"cv={task.cv!r:.60}", cause, "it needs no folds. Leave cv out"
        )
    if is_frozen:
        return _score_frozen(task)
    if not needs_folds:
        return Trained(task.fit_on_all_rows()())
    if is_out_of_bag(task.cv):
        return _score_out_of_bag(task, refit)

    # `last_rows` is None unless the splits are ordered, as in time.
    splits, last_rows = detect_time_order(task.split(), task.labels.n_rows)
    window = None
    if splits.n_splits > 1:
        window = window_rows(last_rows, task.labels.weights, task.seed)
    if refit and refit != "ensemble":
        trained, folds = _refit(task, splits, window)
    elif refit or splits.n_splits == 1:
        trained, folds = _keep_fold_models(
            task, splits, window, as_ensemble=bool(refit)
        )
    else:
        raise conflict_error(
            "refit=False",
            f"a cv of {splits.n_splits} splits",
            "only a single split, such as cv=0.25, has one model to keep. To keep them "
            "all, use refit='ensemble'",
        )
    scored = [(fold.rows, fold.scores) for fold in folds]
    held_out = HeldOut.collect(task.labels, task.reader.positive, scored)
    return trained._replace(
        held_out=held_out._replace(is_ordered=last_rows is not None)
    )


def _score_frozen(task: FitTask) -> Trained:
    """Take all the rows as held out, since the model was fitted on others."""
    model = task.estimator
    check_is_fitted(model.estimator)
    check_searches(model, task.reader)
    scored = np.arange(task.labels.n_rows), task.reader(model, task.X)
    return Trained(model, HeldOut.collect(task.labels, task.reader.positive, [scored]))


def _score_out_of_bag(task: FitTask, refit: bool | str) -> Trained:
    """Fit a forest once, and take each row's score from the trees that left it out."""
    check_out_of_bag(task.estimator, task.labels, refit)
    model = clone(task.estimator)
    with keeping_out_of_bag_scores(model):
        fit_model(model, task.X, task.training_labels(), task.routed.fit, task.reader)
    scores = out_of_bag_scores(model, task.labels, task.reader)
    scored = np.arange(task.labels.n_rows), scores
    held_out = HeldOut.collect(task.labels, task.reader.positive, [scored])
    return Trained(model, held_out, differs_from_folds=True)


def _score_rows(task: FitTask, model: BaseEstimator, rows: Array) -> Array:
    (X,) = indexable(task.X)
    return task.reader(model, take_rows(model, X, rows))


def _weights_of(task: FitTask, rows: Array) -> Array | None:
    return None if task.labels.weights is None else task.labels.weights[rows]


def _refit(
    task: FitTask, splits: Splits, window: Array | None
) -> tuple[Trained, list[Fold]]:
    """Fit the folds and the final model, and carry the folds' scores to its scale."""
    weights = task.labels.weights
    reference = reference_rows(task.labels.n_rows, splits.n_splits, weights, task.seed)
    usable = SplitFilter(task.estimator, task.labels)
    folds, model = task.run_folds(
        usable.watching(splits), refits=True, window=window, reference=reference
    )
    usable.warn_of_left_out()

    matched = folds
    if window is not None:
        matched = _as_the_last_fold(folds, _weights_of(task, window))
    # A fold scores no reference row if its scale cannot differ, or it trained on none.
    if any(fold.in_sample is None for fold in matched):
        return Trained(model, differs_from_folds=True), matched

    final_scores = _score_rows(task, model, reference)
    differs = not ranks_alike(folds, reference, final_scores)
    method = task.reader.method(model)
    rescaled = rescale_folds(matched, reference, final_scores, method, weights)
    return Trained(model, differs_from_folds=differs), rescaled


def _as_the_last_fold(folds: list[Fold], weights: Array | None) -> list[Fold]:
    """Return ordered folds that all seem to come from the last one's model."""
    last = folds[-1]
    assert last.on_window is not None
    matched = match_on_window(folds, last.on_window, str(last.method), weights)
    return [fold._replace(in_sample=last.in_sample) for fold in matched]


def _keep_fold_models(
    task: FitTask, splits: Splits, window: Array | None, *, as_ensemble: bool
) -> tuple[Trained, list[Fold]]:
    """Keep the one split's model, or the mean of all the folds' models."""
    usable = SplitFilter(task.estimator, task.labels)
    folds, _ = task.run_folds(usable.watching(splits), window=window, keep_model=True)
    usable.warn_of_left_out()

    columns = [fold.train if is_pairwise(fold.model) else None for fold in folds]
    if as_ensemble:
        trained = _ensemble_of(folds, columns, task.labels)
    else:
        trained = Trained(folds[0].model, kernel_columns=columns[0])
    if window is not None:  # which the ensemble has not seen either
        scores = _score_rows(task, trained.model, window)
        method = task.reader.method(trained.model)
        folds = match_on_window(folds, scores, method, _weights_of(task, window))
    return trained, folds


def _ensemble_of(
    folds: list[Fold], columns: list[Array | None], labels: Labels
) -> Trained:
    require_one_response(folds, "refit='ensemble'")
    models = [fold.model for fold in folds]
    ensemble = make_ensemble(models, columns, labels.class_array, labels.n_rows)
    if columns[0] is None:
        ensemble.__dict__.update(folds[0].features)
    column_name, _ = score_units(ensemble)
    differs = len(folds) > 1 and column_name is None
    return Trained(
        ensemble, differs_from_folds=differs, is_coarse=differs and _are_coarse(folds)
    )


def _are_coarse(folds: list[Fold]) -> bool:
    """Tell whether the folds' scores mostly tie, so that their mean falls between."""
    if all(_has_few_scores(fold) for fold in folds):
        return True
    if folds[0].method != "predict_proba":
        return False
    # Probabilities that are all but 0 or 1, as from naive Bayes, act as ties too.
    scores = np.concatenate([fold.scores for fold in folds])
    near_zero = np.mean(scores < 0.01)
    near_one = np.mean(scores > 0.99)
    return bool(near_zero + near_one > 0.5 and min(near_zero, near_one) > 0.05)


def _has_few_scores(fold: Fold) -> bool:
    n_distinct = len(np.unique(fold.scores, axis=0))
    return n_distinct <= min(_FEW_SCORES, len(fold.rows) / 2)


def gather_evidence(task: FitTask, trained: Trained, *, is_sampled: bool) -> Evidence:
    """Sum up what a rule can be chosen on."""
    model = trained.model
    positive = task.reader.positive
    model_weights = task.routed.model_weights
    _warn_of_search_on_costs(model)
    trained_prevalence = None
    if positive is not None:
        is_positive = task.labels.codes == positive
        share = np.average(is_positive, weights=rescale_weights(model_weights))
        trained_prevalence = float(share)
    _, sign = score_units(model)
    evidence = Evidence(
        response_method=task.reader.method(model),
        seed=task.seed,
        trained_prevalence=trained_prevalence,
        is_sampled=is_sampled,
        differs_from_folds=trained.differs_from_folds,
        is_coarse=trained.is_coarse,
        is_out_of_bag=is_out_of_bag(task.cv),
        sign=sign,
    )

    if trained.held_out is not None:
        rows = trained.held_out.rows
        scores = trained.held_out.scores
        evidence = evidence.calibrated_on(trained.held_out)
    else:
        rows = reference_rows(task.labels.n_rows, 1, None, task.seed)
        scores = _score_rows(task, model, rows)
    weights = None if model_weights is None else model_weights[rows]
    are_risks = positive is not None and evidence.response_method == "predict_proba"
    if are_risks and (weights is None or weights.any()):
        mean = float(np.average(scores, weights=rescale_weights(weights)))
        evidence = evidence._replace(
            mean_score=(mean, effective_size(weights, len(rows)))
        )
    return evidence._replace(extremes=np.array([scores.min(), scores.max()]))


def _warn_of_search_on_costs(model: BaseEstimator) -> None:
    """Warn if a search chose its model by the cost of a cut that nobody will use."""
    step = last_step(model)
    if hasattr(step, "retune") or hasattr(step, "best_threshold_"):
        return
    for search in searches_in(model):
        scorer = scoring_of(search)
        if isinstance(scorer, Scorer) and scorer._scores_decisions:
            warn(
                "The search inside the classifier is scored on costs, so it has judged "
                "each model at its default cut, and not at the one that is tuned "
                "afterwards. Give it a ranking scorer, such as make_h_measure_scorer, "
                "or put the classifier inside the search."
            )
