"""Probabilities from scores of any kind, learnt on held-out rows."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression, minimize
from scipy.special import expit, log_softmax, ndtri, softmax

from skroc._persistence.records import stored_as
from skroc._roc.tally import Tally, interpolate
from skroc._validation.arrays import Array

# The bends that the log odds may take, as (size, length along the normal scores):
# from almost none to sharp. Each is weighed by how well it explains the labels.
_BENDS = ((0.1, 1.0), (0.3, 1.0), (1.0, 1.0), (0.5, 0.5), (2.0, 0.25))
_MOST_BINS = 256
# The prior spreads of the intercept and of the slope: wide enough to be no limit.
_INTERCEPT_SPREAD, _SLOPE_SPREAD = 30.0, 3.0
# A weak normal prior keeps a softmax fit finite for separable or absent classes.
_SOFTMAX_PENALTY = 0.01
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(15)
# What may be added to a class's probability before its logarithm is taken. A forest's
# 0 is not "impossible", but a well-founded 1e-6 must not be raised to its floor.
_FLOORS = (1e-1, 1e-2, 1e-3, 1e-4, 1e-6, 1e-12)
# No risk is quite certain, so an action that cannot lose always wins.
LEAST_RISK, GREATEST_RISK = 1e-300, 1 - 1e-16


@stored_as("calibrator")
class Calibrator(NamedTuple):
    """How scores become each class's probability."""

    kind: str  # "curve" for two classes, "softmax" for more, or "as_given"
    parameters: Array | None
    positive: int | None
    base_rate: float | None = None  # the prevalence at which they are right

    def __call__(self, scores: Array) -> Array:
        """Return a column per class, at the base rate."""
        if self.parameters is None:
            risks = scores if self.positive is None else scores.astype(np.float64)
        elif self.kind == "softmax":
            risks = _class_probabilities(scores, self.parameters)
        else:
            knots, probabilities = self.parameters
            # The slopes of np.interp overflow between scores such as 0 and 1e-320.
            inside = scores.astype(np.float64).clip(knots[0], knots[-1])
            risks = interpolate(inside, knots, probabilities)
        if self.positive is None:
            return risks
        risks = risks.clip(LEAST_RISK, GREATEST_RISK)
        return np.array([1 - risks, risks][:: 1 if self.positive else -1]).T

    def reweighted(self, scores: Array, prevalence: float | None) -> Array:
        """Return a column per class, at a prevalence if one is given."""
        if prevalence is None:
            return self(scores)
        odds = self(scores) * self.at_prevalence(np.ones((2, 1)), prevalence).T
        return odds / odds.sum(axis=1, keepdims=True)

    def thinned(self, most: int) -> "Calibrator":
        """Keep only so many knots of a curve: each time, the one missed most."""
        if (
            self.kind != "curve"
            or self.parameters is None
            or self.parameters.shape[1] <= most
        ):
            return self
        (knots, risks), kept = self.parameters, [0, self.parameters.shape[1] - 1]
        while len(kept) < most:
            errors = np.abs(interpolate(knots, knots[kept], risks[kept]) - risks)
            errors[kept] = -1
            kept = sorted([*kept, int(errors.argmax())])
        return self._replace(parameters=self.parameters[:, kept])

    def at_prevalence(self, costs: Array, prevalence: float | None) -> Array:
        """Fold a change of prevalence into each class's costs, as Elkan does."""
        if prevalence is None or self.base_rate is None:
            return costs
        new, old = (
            np.array([[1 - p], [p]])[:: 1 if self.positive else -1]
            for p in (prevalence, self.base_rate)
        )
        return costs * new / old


def calibrate(tally: Tally, *, is_monotone: bool = True) -> Array:
    """Return rising scores, and under them the probability of a positive at each.

    The log odds are a straight line in the normal scores of the ranks, plus smooth
    bends where the data call for them. Only ranks enter, so margins, probabilities
    and the saturated output of naive Bayes are all treated alike.
    """
    scores = tally.scores[::-1].astype(np.float64)
    negatives, positives = tally.negatives[::-1], tally.positives[::-1]
    last_negative = np.flatnonzero(negatives)[-1]
    if not positives[: last_negative + 1].any():
        # A smooth fit on ranks would blur a clean gap between the classes.
        return np.array([scores[last_negative : last_negative + 2], [0.0, 1.0]])
    sizes = negatives + positives
    ranks = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
    z = ndtri(ranks.clip(1e-9, 1 - 1e-9))
    starts = np.unique(np.searchsorted(z, np.linspace(z[0], z[-1], _MOST_BINS)))
    rows, hits = np.add.reduceat(sizes, starts), np.add.reduceat(positives, starts)
    centres = np.add.reduceat(sizes * z, starts) / rows
    fits: list[_Fit] = []
    for bend in _BENDS:
        start = fits[0].coefficients if fits else np.zeros(2)  # the straightest line
        fits.append(_fit_log_odds(centres, hits, rows, z[starts], start, *bend))
    probabilities = softmax([fit.log_evidence for fit in fits]) @ [
        fit.probabilities for fit in fits
    ]
    if is_monotone:
        probabilities = isotonic_regression(probabilities, weights=rows).x
    return np.array([scores[starts], probabilities])


class _Fit(NamedTuple):
    probabilities: Array
    log_evidence: float
    coefficients: Array


def _fit_log_odds(
    z: Array,
    hits: Array,
    rows: Array,
    wanted: Array,
    start: Array,
    size: float,
    length: float,
) -> _Fit:
    """Fit a logistic model with standard normal priors, by Newton's method."""
    peaks = np.arange(wanted[0] - length, wanted[-1] + 1.5 * length, length / 1.5)

    def features(z: Array) -> Array:
        bumps = np.exp(-(((z[:, None] - peaks) / length) ** 2))
        bumps *= size / np.linalg.norm(bumps, axis=1, keepdims=True)
        return np.column_stack(
            [np.full(len(z), _INTERCEPT_SPREAD), _SLOPE_SPREAD * z, bumps]
        )

    def loss(beta: Array) -> float:
        log_odds = X @ beta
        return rows @ np.logaddexp(0, log_odds) - hits @ log_odds + beta @ beta / 2

    X = features(z)
    beta, prior = np.zeros(X.shape[1]), np.eye(X.shape[1])
    beta[:2] = start[:2]
    least = loss(beta)
    for _ in range(100):
        p = expit(X @ beta)
        hessian = (X.T * (rows * p * (1 - p))) @ X + prior
        gradient = X.T @ (rows * p - hits) + beta
        step = np.linalg.solve(hessian, gradient)
        if gradient @ step < 1e-8:
            break
        while (
            found := loss(beta - step)
        ) > least:  # a full step overshoots near separation
            step /= 2
        beta, least = beta - step, found
    # Laplace's approximation of the marginal likelihood.
    log_evidence = -least - np.linalg.slogdet(hessian)[1] / 2
    # The posterior mean, not the mode. In a tail with few rows the two differ many
    # times over, and lopsided costs put the threshold just there.
    at = features(wanted)
    spread = np.sqrt(np.vecdot(at, at @ np.linalg.inv(hessian)))
    risks = expit((at @ beta)[:, None] + spread[:, None] * _NODES)
    return _Fit(risks @ _NODE_WEIGHTS / _NODE_WEIGHTS.sum(), log_evidence, beta)


def _class_logits(scores: Array, floor: float) -> Array:
    """Return logits from a column of scores per class. A floor of 0 marks margins."""
    scores = scores.astype(np.float64)
    return np.log(scores.clip(0) + floor) if floor else scores


def calibrate_classes(
    scores: Array, are_probabilities: bool, codes: Array, shares: Array, n_rows: float
) -> Array:
    """Return a mixture of softmax fits: in each row a weight, floor, slope and offsets.

    The fits differ in their floor, and each is weighed by its likelihood.
    """
    floors = _FLOORS if are_probabilities and scores.min() >= 0 else (0.0,)
    fits = [
        _fit_softmax(_class_logits(scores, f), codes, shares, n_rows) for f in floors
    ]
    weights = softmax([-min(n_rows, 1e15) * loss for loss, _ in fits])
    mixture = np.column_stack([weights, floors, [fitted for _, fitted in fits]])
    return mixture[weights > 1e-9]


def _fit_softmax(
    logits: Array, codes: Array, shares: Array, n_rows: float
) -> tuple[float, Array]:
    """Return the mean loss, and a shared slope followed by an offset per class."""
    spread = np.sqrt(np.average(logits.var(axis=1), weights=shares)) or 1.0
    logits = (logits - logits.mean(axis=1, keepdims=True)) / spread
    truth = codes[:, None] == np.arange(logits.shape[1])
    penalty = _SOFTMAX_PENALTY / n_rows

    def loss(parameters: Array) -> tuple[float, Array]:
        log_p = log_softmax(parameters[0] * logits + parameters[1:], axis=1)
        error = shares[:, None] * (np.exp(log_p) - truth)
        gradient = np.append((error * logits).sum(), error.sum(axis=0))
        value = penalty * parameters @ parameters / 2 - shares @ log_p[truth]
        return value, gradient + penalty * parameters

    start = np.append(1.0, np.zeros(logits.shape[1]))
    bounds = [(0, None)] + [(None, None)] * logits.shape[1]  # never turn scores round
    options = {"ftol": 1e-14, "gtol": 1e-9}
    fitted = minimize(loss, start, jac=True, bounds=bounds, options=options)
    return fitted.fun, np.append(fitted.x[0] / spread, fitted.x[1:])


def _class_probabilities(scores: Array, mixture: Array) -> Array:
    """Apply the result of `calibrate_classes`."""
    # All the fits at once, since one row's decision must be quick.
    scores = scores.astype(np.float64)
    weights, floors, slopes = mixture.T[:3, :, None, None]
    logits = np.log(scores.clip(0) + floors) if floors[0] else scores
    logits = slopes * logits + mixture[:, None, 3:]
    odds = np.exp(logits - logits.max(axis=2, keepdims=True))
    return (weights * (odds / odds.sum(axis=2, keepdims=True))).sum(axis=0)
