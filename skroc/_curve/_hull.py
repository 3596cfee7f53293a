"""The upper convex hull of a ROC curve, by isotonic regression."""

import numpy as np
from scipy.optimize import isotonic_regression

from .._inputs._arrays import Array


def hull_starts(negatives: Array, positives: Array) -> Array:
    """Return the first step of each side of the hull, as flat indices.

    The hull pools neighbouring steps until their share of positives falls all the
    way, which is isotonic regression. Each row of a 2-D input is its own curve.
    """
    n_steps = negatives.shape[-1]
    negatives, positives = negatives.ravel(), positives.ravel()
    # A vertex needs a rise before it and a run after it. Empty steps, which
    # resampling leaves, cannot rule one out.
    only_flat, only_upright = (positives == 0) & (negatives > 0), negatives == 0
    is_start = np.ones(len(negatives), dtype=bool)
    is_start[1:] = ~(only_flat[:-1] | only_upright[1:])
    is_start[::n_steps] = True
    starts = np.flatnonzero(is_start)
    rise = np.add.reduceat(positives, starts)
    size = rise + np.add.reduceat(negatives, starts)
    starts, rise, size = starts[size > 0], rise[size > 0], size[size > 0]
    # Setting each curve below the one before keeps them apart in a single call.
    shares = rise / size - 2 * (starts // n_steps)
    fit = isotonic_regression(shares, weights=size, increasing=False)
    return starts[fit.blocks[:-1]]
