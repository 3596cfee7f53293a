"""Fitting the classifier's model, and scoring rows that it has not seen."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import indexable
from sklearn.utils.validation import check_is_fitted

from skroc._cv.ensemble import make_ensemble
from skroc._cv.fold_loop import Fold, is_pairwise, require_one_response, take_rows
from skroc._cv.held_out import HeldOut
from skroc._cv.rescaling import (
    match_on_window,
    ranks_alike,
    reference_rows,
    rescale_folds,
    window_rows,
)
from skroc._cv.response import (
    ScoreReader,
    last_step,
    score_units,
    searches_in,
    training_labels,
)
from skroc._cv.routing import RoutedParams
from skroc._cv.splits import SplitFilter, last_window
from skroc._cv.wrapped_models import check_searches, fit_model, scoring_of
from skroc._estimators.base import CrossValidated, run_folds, split_rows
from skroc._rules.evidence import Evidence
from skroc._scoring.scorers import Scorer
from skroc._validation.arrays import Array, effective_size, rescale_weights
from skroc._validation.labels import Labels
from skroc._validation.messages import warn
from skroc._validation.options import refuse_together

# A model with no more distinct scores than this, such as a tree, ties most rows.
_FEW_SCORES = 16


class Trained(NamedTuple):
    """The model to keep, and held-out scores that are on its scale."""

    model: BaseEstimator
    held: HeldOut | None
    columns: Array | None = None  # those of a precomputed kernel that it knows
    is_another: bool = False  # whether it ranks rows otherwise than the folds
    is_coarse: bool = False  # whether it is the mean of models with few scores each


def check_refit(owner: CrossValidated, method: str) -> None:
    """Refuse a `refit` that cannot be carried out."""
    is_ensemble = isinstance(owner.refit, str) and owner.refit == "ensemble"
    if not is_ensemble and not isinstance(owner.refit, bool | np.bool_):
        raise ValueError(
            f"refit must be True or False, or 'ensemble'; got {owner.refit!r}."
        )
    is_frozen = isinstance(owner.estimator, FrozenEstimator)
    if is_ensemble and is_frozen:
        raise refuse_together(
            "refit='ensemble'", "a FrozenEstimator", "it has no folds"
        )
    if method == "bayes" and not is_frozen and (is_ensemble or not owner.refit):
        raise refuse_together(
            f"refit={owner.refit!r}", "method='bayes'", "it makes no split"
        )


def train(
    owner: CrossValidated,
    X: Any,
    target: Labels,
    routed: RoutedParams,
    read: ScoreReader,
    needs_folds: bool,
    seed: int,
) -> Trained:
    """Fit as the classifier's `estimator`, `cv` and `refit` ask."""
    labels = training_labels(owner.estimator, target, read.positive)
    is_frozen = isinstance(owner.estimator, FrozenEstimator)
    if (is_frozen or not needs_folds) and owner.cv is not None:
        cause = "a FrozenEstimator" if is_frozen else "method='bayes'"
        raise refuse_together(
            f"cv={owner.cv!r:.60}", cause, "it needs no folds. Leave cv out"
        )

    def fit_on_all_rows() -> BaseEstimator:
        return fit_model(clone(owner.estimator), X, labels, routed.fit, read)

    if is_frozen:
        check_is_fitted(owner.estimator.estimator)
        check_searches(owner.estimator, read)
        scored = np.arange(len(labels)), read(owner.estimator, X)
        return Trained(
            owner.estimator, HeldOut.collect(target, read.positive, [scored])
        )
    if not needs_folds:
        return Trained(fit_on_all_rows(), None)

    splits, last = last_window(split_rows(owner, X, target, routed, seed), len(labels))
    window = window_rows(last, target.weights, seed) if splits.n_splits > 1 else None
    window_weights = (
        None if target.weights is None or window is None else target.weights[window]
    )
    classes = SplitFilter(owner.estimator, target)
    run = partial(
        run_folds,
        owner,
        X,
        target,
        classes.watching(splits),
        routed,
        read,
        window=window,
    )
    if owner.refit and owner.refit != "ensemble":
        rows = reference_rows(len(labels), splits.n_splits, target.weights, seed)
        folds = run(reference=rows)
        classes.report()
        trained = Trained(model := fit_on_all_rows(), None)
        final = read(model, take_rows(model, indexable(X)[0], rows))
        trained = trained._replace(is_another=not ranks_alike(folds, rows, final))
        if window is not None:
            folds = _as_the_last_fold(folds, window_weights)
        folds = rescale_folds(folds, rows, final, read.method(model), target.weights)
    elif owner.refit or splits.n_splits == 1:
        folds = run(keep_model=True)
        classes.report()
        trained = _keep(folds, target, bool(owner.refit))
        if window is not None:  # which the ensemble has not seen either
            scores = read(trained.model, take_rows(None, indexable(X)[0], window))
            folds = match_on_window(
                folds, scores, read.method(trained.model), window_weights
            )
    else:
        raise refuse_together(
            "refit=False",
            f"a cv of {splits.n_splits} splits",
            "only a single split, such as cv=0.25, has one model to keep. To keep them "
            "all, use refit='ensemble'",
        )
    held = HeldOut.collect(target, read.positive, (fold[:2] for fold in folds))
    return trained._replace(held=held._replace(is_ordered=last is not None))


def _as_the_last_fold(folds: list[Fold], weights: Array | None) -> list[Fold]:
    """Return folds that all seem to come from the last one's model."""
    last = folds[-1]
    assert last.on_window is not None
    matched = match_on_window(folds, last.on_window, str(last.method), weights)
    return [fold._replace(in_sample=last.in_sample) for fold in matched]


def _keep(folds: list[Fold], target: Labels, as_ensemble: bool) -> Trained:
    columns = [fold.train if is_pairwise(fold.model) else None for fold in folds]
    if not as_ensemble:
        return Trained(folds[0].model, None, columns[0])
    require_one_response(folds, "refit='ensemble'")
    models = [fold.model for fold in folds]
    ensemble = make_ensemble(models, columns, target.class_array, target.n_rows)
    if columns[0] is None:
        ensemble.__dict__.update(folds[0].features)
    is_another = len(folds) > 1 and score_units(ensemble)[0] is None
    is_coarse = is_another and all(
        len(np.unique(f.scores, axis=0)) <= min(_FEW_SCORES, len(f.rows) / 2)
        for f in folds
    )
    if is_another and folds[0].method == "predict_proba":
        # Probabilities that are all but 0 or 1, as from naive Bayes, act as ties too.
        scores = np.concatenate([fold.scores for fold in folds])
        low, high = np.mean(scores < 0.01), np.mean(scores > 0.99)
        is_coarse |= bool(low + high > 0.5 and min(low, high) > 0.05)
    return Trained(ensemble, None, None, is_another, is_coarse)


def gather_evidence(
    trained: Trained,
    X: Any,
    target: Labels,
    routed: RoutedParams,
    read: ScoreReader,
    seed: int,
    is_sampled: bool,
) -> Evidence:
    """Sum up what a rule can be chosen on."""
    model, share = trained.model, None
    _warn_of_search_on_costs(model)
    if read.positive is not None:
        weights = rescale_weights(routed.model_weights)
        share = float(np.average(target.codes == read.positive, weights=weights))
    evidence = Evidence(
        read.method(model),
        seed,
        share,
        is_sampled=is_sampled,
        is_for_another=trained.is_another,
        is_coarse=trained.is_coarse,
        sign=score_units(model)[1],
    )
    if trained.held is not None:
        rows, scores = trained.held.rows, trained.held.scores
        evidence = evidence.of(trained.held)
    else:
        rows = reference_rows(target.n_rows, 1, None, seed)
        scores = read(model, take_rows(model, indexable(X)[0], rows))
    weights = None if routed.model_weights is None else routed.model_weights[rows]
    is_risk = read.positive is not None and evidence.response_method == "predict_proba"
    if is_risk and (weights is None or weights.any()):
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
        if isinstance(scorer, Scorer) and scorer._judges_decisions:
            warn(
                "The search inside the classifier is scored on costs, so it has judged "
                "each model at its default cut, and not at the one that is tuned "
                "afterwards. Give it a ranking scorer, such as make_h_measure_scorer, "
                "or put the classifier inside the search."
            )
