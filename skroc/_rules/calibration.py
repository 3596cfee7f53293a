"""Probabilities from scores of any kind, learnt on held-out rows."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression, minimize
from scipy.special import expit, log_softmax, ndtri, softmax

from skroc._costs.outcome_costs import Costs
from skroc._persistence.records import stored_as
from skroc._roc.tally import Tally, interpolate
from skroc._validation.arrays import Array, Numbers

# No risk is quite certain, so an action that cannot lose always wins.
MIN_RISK = 1e-300
MAX_RISK = 1 - 1e-16

# The bends that the log odds may take, from almost none to sharp. Each is the amplitude
# and the length scale of Gaussian bumps along the normal scores.
_BENDS = ((0.1, 1.0), (0.3, 1.0), (1.0, 1.0), (0.5, 0.5), (2.0, 0.25))
_MAX_BINS = 256
# The priors' standard deviations, which are wide enough to be no limit.
_INTERCEPT_PRIOR_SD = 30.0
_SLOPE_PRIOR_SD = 3.0
_MAX_NEWTON_STEPS = 100
_HERMITE_NODES, _HERMITE_WEIGHTS = np.polynomial.hermite_e.hermegauss(15)

# A weak normal prior keeps a softmax fit finite for separable or absent classes.
_SOFTMAX_PENALTY = 0.01
# What may be added to a class's probability before its logarithm is taken. A forest's
# 0 is not "impossible", but a well-founded 1e-6 must not be raised to its floor.
_FLOORS = (1e-1, 1e-2, 1e-3, 1e-4, 1e-6, 1e-12)


@stored_as("calibrator")
class Calibrator(NamedTuple):
    """How scores become each class's probability.

    ==========  ===========  ==================================
    kind        classes      parameters
    ==========  ===========  ==================================
    "curve"     two          the result of `calibrate`
    "softmax"   more         the result of `calibrate_classes`
    "as_given"  any number   None: the scores are probabilities
    ==========  ===========  ==================================
    """

    kind: str
    parameters: Array | None
    positive: int | None
    base_rate: float | None = None  # the prevalence at which the risks are right

    def __call__(self, scores: Array) -> Array:
        """Return a column per class, at the base rate."""
        if self.positive is None:
            if self.parameters is None:
                return scores
            return _apply_softmax_mixture(scores, self.parameters)

        risks = scores.astype(np.float64)
        if self.parameters is not None:
            knots, knot_risks = self.parameters
            # The slopes of np.interp overflow between scores such as 0 and 1e-320.
            risks = interpolate(risks.clip(knots[0], knots[-1]), knots, knot_risks)
        risks = risks.clip(MIN_RISK, MAX_RISK)
        return self._in_class_order(1 - risks, risks).T

    def reweighted(self, scores: Array, prevalence: float | None) -> Array:
        """Return a column per class, at a prevalence if one is given."""
        if prevalence is None:
            return self(scores)
        class_weights = self.reweight_costs(np.ones((2, 1)), prevalence).T
        weighted = self(scores) * class_weights
        return weighted / weighted.sum(axis=1, keepdims=True)

    def reweight_costs(self, costs: Array, prevalence: float | None) -> Array:
        """Fold a change of prevalence into costs that have a row per class.

        Each class's costs are multiplied by its new share over its share at the base
        rate. That gives the decisions of Elkan's (2001) adjusted probabilities.
        """
        if prevalence is None or self.base_rate is None:
            return costs
        new_shares = self._in_class_order(1 - prevalence, prevalence)
        old_shares = self._in_class_order(1 - self.base_rate, self.base_rate)
        return costs * new_shares[:, None] / old_shares[:, None]

    def error_costs(
        self, costs: Costs, prevalence: float | None
    ) -> tuple[float, float]:
        """Return the reweighted costs of a false alarm and of a miss."""
        assert self.positive is not None
        by_class = self._in_class_order(costs.false_alarm, costs.miss)
        reweighted = self.reweight_costs(by_class[:, None], prevalence)[:, 0]
        return reweighted[1 - self.positive], reweighted[self.positive]

    def _in_class_order(self, negative: Numbers, positive: Numbers) -> Array:
        return np.array([negative, positive] if self.positive else [positive, negative])


def calibrate(tally: Tally) -> Array:
    """Return two rows: rising scores, and the probability of a positive at each."""
    return fit_risk_curves(tally)[:2]


def fit_risk_curves(tally: Tally) -> Array:
    """Return three rows: rising scores, rising risks, and risks that may also fall.

        logit(p) = a + b * z + f(z)

    Here z is the normal score of a row's mid-rank, and f is a sum of Gaussian bumps.
    The model is fitted for each of `_BENDS`, and the fits are averaged by their
    marginal likelihoods. The rising risks are the isotonic regression of that
    average. Only ranks enter, so margins, probabilities and the saturated output of
    naive Bayes are all treated alike.
    """
    scores = tally.scores[::-1].astype(np.float64)
    negatives = tally.negatives[::-1]
    positives = tally.positives[::-1]
    last_negative = np.flatnonzero(negatives)[-1]
    if not positives[: last_negative + 1].any():
        # A smooth fit on ranks would blur a clean gap between the classes.
        return np.array([scores[last_negative : last_negative + 2], [0, 1], [0, 1]])

    sizes = negatives + positives
    mid_ranks = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
    z = ndtri(mid_ranks.clip(1e-9, 1 - 1e-9))

    starts = np.unique(np.searchsorted(z, np.linspace(z[0], z[-1], _MAX_BINS)))
    bin_sizes = np.add.reduceat(sizes, starts)
    bin_positives = np.add.reduceat(positives, starts)
    bin_centres = np.add.reduceat(sizes * z, starts) / bin_sizes

    risks = _average_over_bends(bin_centres, bin_positives, bin_sizes, knots=z[starts])
    rising = isotonic_regression(risks, weights=bin_sizes).x
    return np.array([scores[starts], rising, risks])


def _average_over_bends(
    z: Array, positives: Array, sizes: Array, knots: Array
) -> Array:
    """Return the risks at the knots, by Bayesian model averaging over the bends."""
    risks = []
    log_likelihoods = []
    line = np.zeros(2)
    for index, (amplitude, length_scale) in enumerate(_BENDS):
        spacing = length_scale / 1.5
        centres = np.arange(
            knots[0] - length_scale, knots[-1] + 1.5 * length_scale, spacing
        )
        X = _basis(z, centres, amplitude, length_scale)
        start = np.append(line, np.zeros(len(centres)))
        beta, hessian, log_likelihood = _fit_logistic(X, positives, sizes, start)
        if index == 0:
            line = beta[:2]  # the straightest fit is where the others start

        at_knots = _basis(knots, centres, amplitude, length_scale)
        risks.append(_posterior_mean_risks(at_knots, beta, hessian))
        log_likelihoods.append(log_likelihood)
    return softmax(log_likelihoods) @ risks


def _basis(z: Array, centres: Array, amplitude: float, length_scale: float) -> Array:
    """Return the columns 1, z and the bumps, each scaled for a N(0, 1) prior."""
    bumps = np.exp(-(((z[:, None] - centres) / length_scale) ** 2))
    bumps *= amplitude / np.linalg.norm(bumps, axis=1, keepdims=True)
    intercept = np.full(len(z), _INTERCEPT_PRIOR_SD)
    return np.column_stack([intercept, _SLOPE_PRIOR_SD * z, bumps])


def _fit_logistic(
    X: Array, positives: Array, sizes: Array, start: Array
) -> tuple[Array, Array, float]:
    """Fit a binomial logistic regression with N(0, 1) priors, by Newton's method.

    Return the posterior mode, the Hessian H of the negative log posterior L there, and
    Laplace's approximation of the log marginal likelihood, -L - log(det(H)) / 2.
    """

    def loss_at(beta: Array) -> float:
        log_odds = X @ beta
        log_loss = sizes @ np.logaddexp(0, log_odds) - positives @ log_odds
        return log_loss + beta @ beta / 2

    prior_precision = np.eye(X.shape[1])
    beta = start
    loss = loss_at(beta)
    for _ in range(_MAX_NEWTON_STEPS):
        p = expit(X @ beta)
        hessian = (X.T * (sizes * p * (1 - p))) @ X + prior_precision
        gradient = X.T @ (sizes * p - positives) + beta
        step = np.linalg.solve(hessian, gradient)
        if gradient @ step < 1e-8:
            break

        new_loss = loss_at(beta - step)
        while new_loss > loss:  # a full step overshoots near separation
            step /= 2
            new_loss = loss_at(beta - step)
        beta = beta - step
        loss = new_loss

    _, log_determinant = np.linalg.slogdet(hessian)
    return beta, hessian, -loss - log_determinant / 2


def _posterior_mean_risks(X: Array, beta: Array, hessian: Array) -> Array:
    """Average expit(X @ b) over b ~ N(beta, inv(hessian)), by Gauss-Hermite quadrature.

    In a tail with few rows the posterior mean and mode differ many times over, and
    lopsided costs put the threshold just there.
    """
    std_errors = np.sqrt(np.vecdot(X, X @ np.linalg.inv(hessian)))
    risks = expit((X @ beta)[:, None] + std_errors[:, None] * _HERMITE_NODES)
    return risks @ _HERMITE_WEIGHTS / _HERMITE_WEIGHTS.sum()


def calibrate_classes(
    scores: Array, are_probabilities: bool, codes: Array, shares: Array, n_rows: float
) -> Array:
    """Return a mixture of softmax fits: in each row a weight, floor, slope and offsets.

        p = softmax(slope * log(scores + floor) + offsets)

    The fits differ in their floor, and each is weighted by its likelihood. A floor of
    0 marks margins, of which no logarithm is taken. `shares` are the rows' weights,
    adding up to 1, and `n_rows` is their effective number.
    """
    scores = scores.astype(np.float64)
    floors = _FLOORS if are_probabilities and scores.min() >= 0 else (0.0,)

    log_likelihoods = []
    coefficients = []
    for floor in floors:
        logits = np.log(scores.clip(0) + floor) if floor else scores
        mean_loss, slope_and_offsets = _fit_softmax(logits, codes, shares, n_rows)
        log_likelihoods.append(-min(n_rows, 1e15) * mean_loss)
        coefficients.append(slope_and_offsets)

    weights = softmax(log_likelihoods)
    mixture = np.column_stack([weights, floors, coefficients])
    return mixture[weights > 1e-9]


def _fit_softmax(
    logits: Array, codes: Array, shares: Array, n_rows: float
) -> tuple[float, Array]:
    """Return the penalised log loss, and one slope followed by an offset per class."""
    n_classes = logits.shape[1]
    scale = np.sqrt(np.average(logits.var(axis=1), weights=shares)) or 1.0
    logits = (logits - logits.mean(axis=1, keepdims=True)) / scale
    one_hot = codes[:, None] == np.arange(n_classes)
    penalty = _SOFTMAX_PENALTY / n_rows

    def loss_and_gradient(parameters: Array) -> tuple[float, Array]:
        log_p = log_softmax(parameters[0] * logits + parameters[1:], axis=1)
        loss = penalty * parameters @ parameters / 2 - shares @ log_p[one_hot]
        residuals = shares[:, None] * (np.exp(log_p) - one_hot)
        gradient = np.append((residuals * logits).sum(), residuals.sum(axis=0))
        return loss, gradient + penalty * parameters

    result = minimize(
        loss_and_gradient,
        np.append(1.0, np.zeros(n_classes)),
        jac=True,
        bounds=[(0, None)] + [(None, None)] * n_classes,  # never reverse the scores
        options={"ftol": 1e-14, "gtol": 1e-9},
    )
    return result.fun, np.append(result.x[0] / scale, result.x[1:])


def _apply_softmax_mixture(scores: Array, mixture: Array) -> Array:
    """Return the probabilities under the result of `calibrate_classes`."""
    # The axes are fit, row and class. A loop over the fits would slow down the
    # decision for a single row.
    scores = scores.astype(np.float64)
    weights, floors, slopes = mixture.T[:3, :, None, None]
    offsets = mixture[:, None, 3:]
    logits = np.log(scores.clip(0) + floors) if floors[0] else scores
    logits = slopes * logits + offsets
    odds = np.exp(logits - logits.max(axis=2, keepdims=True))
    return (weights * (odds / odds.sum(axis=2, keepdims=True))).sum(axis=0)
