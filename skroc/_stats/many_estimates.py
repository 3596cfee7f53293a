"""Several estimates at once: Holm's correction, joint tests and pooling."""

import math

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import chdtrc, chdtri, fdtrc, stdtrit

from skroc._stats.result_types import JointTest, Pooled
from skroc._validation.arrays import Array

# An estimated covariance makes the chi-squared test reject too often. It is kept while
# its true size, at a nominal 5%, is no more than this.
_MAX_TEST_SIZE = 0.055


def holm_adjust(pvalues: Array) -> Array:
    """Return Holm's (1979) adjusted p-values. One that is NaN is not in the family.

    The i-th smallest of m is multiplied by m - i + 1. The adjusted values are the
    running maximum of these products, capped at 1.
    """
    n_tests = np.count_nonzero(~np.isnan(pvalues))
    order = np.argsort(pvalues)[:n_tests]  # NaN sorts last
    multiplied = pvalues[order] * np.arange(n_tests, 0, -1)

    adjusted = np.full(len(pvalues), np.nan)
    adjusted[order] = np.maximum.accumulate(multiplied)
    return adjusted.clip(max=1)


def wald_test(contrasts: Array, covariance: Array, df: float) -> JointTest:
    """Test that all the contrasts c are 0, by Wald's statistic c @ pinv(V) @ c.

    It is referred to chi-squared on the rank of the covariance V, so redundant
    contrasts do not count. `df` is that of V. Where it is small beside the rank, the
    p-value is Hotelling's.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    is_nonzero = eigenvalues > max(1e-10 * eigenvalues.max(), 1e-30)
    rank = int(is_nonzero.sum())
    if rank == 0:
        return JointTest(np.nan, np.nan) if contrasts.any() else JointTest(0.0, 1.0)
    rotated = contrasts @ eigenvectors
    statistic = float(np.sum(rotated[is_nonzero] ** 2 / eigenvalues[is_nonzero]))

    if math.isinf(df):
        true_size = 0.05
    else:
        true_size = _hotelling_pvalue(chdtri(rank, 0.05), rank, df)
    if true_size <= _MAX_TEST_SIZE:
        return JointTest(statistic, float(chdtrc(rank, statistic)))
    return JointTest(statistic, _hotelling_pvalue(statistic, rank, df))


def _hotelling_pvalue(t_squared: float, rank: int, df: float) -> float:
    """Return the p-value of Hotelling's (1931) T^2, for r = `rank` contrasts.

    T^2 * (df - r + 1) / (r * df) has the distribution F(r, df - r + 1).
    """
    denominator_df = df - rank + 1
    if denominator_df <= 0:
        return math.nan
    f_statistic = t_squared * denominator_df / (rank * df)
    return float(fdtrc(rank, denominator_df, f_statistic))


def homogeneity_test(values: Array, variances: Array) -> JointTest:
    """Test that k independent estimates x, with variances v, have one true value.

    Cochran's (1954) Q = sum((x - mean)^2 / v), where the mean is weighted by 1 / v, is
    referred to chi-squared on k - 1 degrees of freedom.
    """
    mean = np.average(values, weights=1 / variances)
    statistic = float(np.sum((values - mean) ** 2 / variances))
    return JointTest(statistic, float(chdtrc(len(values) - 1, statistic)))


def random_effects(values: Array, variances: Array, level: float) -> Pooled:
    """Pool k >= 3 estimates x, with variances v, on a scale where they are normal.

    With the weights w = 1 / (v + tau^2), their mean m has the variance

        V = max(1, sum(w * (x - m)^2) / (k - 1)) / sum(w)

    The factor is Hartung and Knapp's (2001), which here may widen the interval but not
    narrow it. The limits are m +/- t(k - 1) * sqrt(V). Those for a new segment are
    m +/- t(k - 2) * sqrt(V + tau^2) (Higgins, Thompson and Spiegelhalter, 2009).
    """
    k = len(values)
    tau_squared = _reml_variance(values, variances)
    weights = 1 / (variances + tau_squared)
    mean = float(np.average(values, weights=weights))
    hartung_knapp = max(weights @ (values - mean) ** 2 / (k - 1), 1)
    variance = hartung_knapp / weights.sum()

    quantile = (1 + level) / 2
    margin = float(stdtrit(k - 1, quantile) * np.sqrt(variance))
    new_margin = float(stdtrit(k - 2, quantile) * np.sqrt(variance + tau_squared))
    return Pooled(
        estimate=mean,
        low=mean - margin,
        high=mean + margin,
        prediction_low=mean - new_margin,
        prediction_high=mean + new_margin,
        tau=math.sqrt(tau_squared),
        i_squared=_i_squared(variances, tau_squared),
    )


def _i_squared(variances: Array, tau_squared: float) -> float:
    """Return tau^2 / (tau^2 + s^2) (Higgins and Thompson, 2002).

    With u = 1 / v, the typical variance within a segment is
    s^2 = (k - 1) * sum(u) / (sum(u)^2 - sum(u^2)).
    """
    precisions = 1 / variances
    total = precisions.sum()
    typical = (len(variances) - 1) * total / (total**2 - precisions @ precisions)
    return float(tau_squared / (tau_squared + typical))


def _reml_variance(values: Array, variances: Array) -> float:
    """Return tau^2, the variance of the true values, by restricted maximum likelihood.

    It minimises sum(w * (x - m)^2) - sum(log(w)) + log(sum(w)), for the weights and the
    mean of `random_effects`.
    """

    def deviance(tau: float) -> float:
        weights = 1 / (variances + tau**2)
        residuals = values - np.average(values, weights=weights)
        return float(
            weights @ residuals**2 - np.log(weights).sum() + np.log(weights.sum())
        )

    if np.ptp(values) == 0:
        return 0.0
    # The likelihood can have two peaks, so a grid finds the higher one first.
    grid = np.ptp(values) * np.r_[0, np.geomspace(1e-4, 2, 100)]
    best = int(np.argmin([deviance(tau) for tau in grid]))
    if best == 0:
        return 0.0

    bounds = grid[best - 1], grid[min(best + 1, len(grid) - 1)]
    optimum = minimize_scalar(
        deviance, bounds=bounds, method="bounded", options={"xatol": 1e-9 * grid[best]}
    )
    return float(optimum.x) ** 2
