"""The exact limits of a binomial share."""

import numpy as np
from scipy.special import betaincinv

from skroc._validation.arrays import Array, Numbers


def binomial_lower_limit(hits: Numbers, trials: Numbers, tail: Numbers) -> Array:
    """Return Clopper and Pearson's (1934) one-sided lower limit of a share.

    That is the `tail` quantile of Beta(hits, trials - hits + 1), or 0 without a hit.
    The counts need not be whole.
    """
    limit = betaincinv(hits, np.subtract(trials, hits) + 1, tail)
    return np.where(np.less_equal(hits, 0), 0.0, limit)


def binomial_upper_limit(hits: Numbers, trials: Numbers, tail: Numbers) -> Array:
    """Return the upper limit: 1 - the lower limit of the share of misses."""
    return 1 - binomial_lower_limit(np.subtract(trials, hits), trials, tail)
