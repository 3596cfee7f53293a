"""Several scorers as one callable, so that they share one prediction."""

from collections import defaultdict
from typing import Any

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.metrics import check_scoring
from sklearn.utils import Bunch
from sklearn.utils.metadata_routing import (
    MetadataRequest,
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
)

from skroc._cv.routing import routing_is_on
from skroc._scoring.scorers import Scorer
from skroc._scoring.shared_scores import SharedScores
from skroc._validation.dask import computes_dask
from skroc._validation.messages import warn
from skroc._validation.types import Features


class ScorerDict(dict[str, Any]):
    """A scoring dict that is also callable, and then predicts and sorts only once.

    :func:`make_roc_scorers` returns one, and ``cross_validate`` and the searches take
    it as it is. Nothing is kept from one call to the next.

    A metric that fails gives NaN under its own key, with a warning that holds the
    error, since scikit-learn cannot take a callable that fails in only some folds. So
    `error_score` does not reach it: for that, pass ``dict(scorers)``. ``scorers |
    others`` is a plain dict too, which ``ScorerDict(...)`` makes callable again.

    Examples
    --------
    >>> from skroc import ScoreColumn, make_roc_scorers
    >>> X, y = [[1], [2], [3], [4]], [0, 0, 1, 1]
    >>> make_roc_scorers()(ScoreColumn(0).fit(X, y), X, y)
    {'auc': 1.0, 'auk': 0.5, 'h_measure': 1.0}
    """

    @computes_dask
    def __call__(
        self, estimator: BaseEstimator, X: Features, y_true: ArrayLike, **params: Any
    ) -> dict[str, float]:
        """Score a fitted model on X by each scorer. `params` are such as weights."""
        routed = self._route(params) if params and routing_is_on() else None
        shared = SharedScores(estimator, X)
        results = {}
        for name, scorer in self._scorers().items():
            metadata = params if routed is None else routed[name].score
            try:
                if isinstance(scorer, Scorer):
                    results[name] = scorer._score(shared, y_true, **metadata)
                else:
                    results[name] = scorer(estimator, X, y_true, **metadata)
            except Exception as error:
                warn(
                    f"Scoring failed, so {name} is NaN. {type(error).__name__}: {error}"
                )
                results[name] = float("nan")
        return results

    def _scorers(self) -> dict[str, Any]:
        """Return the scorers, with scikit-learn's own in place of their names."""
        return {
            name: scorer if callable(scorer) else check_scoring(scoring=scorer)
            for name, scorer in self.items()
        }

    def _route(self, params: dict[str, Any]) -> Bunch:
        """Give each scorer what it has asked for."""
        mapping = MethodMapping().add(caller="score", callee="score")
        router = MetadataRouter(owner=type(self).__name__)
        router.add(method_mapping=mapping, **self._scorers())
        router.validate_metadata(method="score", params=params)
        return router.route_params(caller="score", params=params)

    def get_metadata_routing(self) -> MetadataRequest:
        """Return what the scorers ask for, as one request.

        A router's refusal would come only while scoring, and there turn into NaN.
        """
        wishes = defaultdict(set)
        for scorer in self._scorers().values():
            for name, alias in get_routing_for_object(scorer).score.requests.items():
                if isinstance(alias, str):
                    wishes[alias].add(True)
                else:
                    wishes[name].add(alias)
        request = MetadataRequest(owner=repr(self))
        for name, wanted in wishes.items():
            alias = None if None in wanted else True in wanted
            request.score.add_request(param=name, alias=alias)
        return request

    def _accept_sample_weight(self) -> bool:
        """Answer a search, which asks this when routing is off."""
        return True
