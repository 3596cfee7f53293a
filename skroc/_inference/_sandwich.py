"""Sandwich variances of many segments' figures at once, from each row's influence."""

import numpy as np
from scipy import sparse

from .._inputs._arrays import Array
from ._units import Segments, Units, distinct_rows


def segment_variances(
    units: Units, influence: Array, segments: Segments, fixed: Array | None = None
) -> Array:
    """Return the variance of each segment's weighted total. A lone group has NaN.

    `fixed` marks the positives if a prevalence has fixed each class's total weight,
    which then brings no error of its own.
    """
    weighted = units.weights * np.nan_to_num(influence, posinf=0, neginf=0)
    totals, owners, ids = weighted, segments, np.arange(len(weighted))
    if units.ids is not None:
        first, place = distinct_rows([segments.codes, units.ids])
        totals, ids = np.bincount(place, weighted), units.ids[first]
        owners = segments._replace(codes=segments.codes[first])
    scaled = totals / units.copies[ids]
    variances = owners.totals(totals * scaled)
    if fixed is not None:
        # Each class's mean influence is taken off all its rows, in any segment.
        sizes = np.array([units.totals(side) for side in (~fixed, fixed)])
        means = np.array([segments.totals(weighted * side) for side in (~fixed, fixed)])
        means /= sizes.sum(axis=1, keepdims=True)
        shared = np.array([owners.totals(scaled * size[ids]) for size in sizes])
        products = sizes @ (sizes / units.copies).T
        variances += np.sum(means * (products @ means - 2 * shared), axis=0)
    if units.ids is not None:
        return variances.clip(0) * (1 + 1 / segment_df(units, segments))
    n_rows = units.n_pooled or units.number()
    if units.is_sampled and n_rows > 1:
        return variances.clip(0) * n_rows / (n_rows - 1)
    return variances.clip(0)


def segment_df(units: Units, segments: Segments) -> Array:
    """Return each segment's groups less one. A lone group shows no spread: NaN."""
    if units.ids is None:
        return np.full(segments.count, np.inf)
    first, _ = distinct_rows([segments.codes, units.ids])
    copies = units.copies[units.ids[first]]
    n_units = np.bincount(segments.codes[first], copies, segments.count)
    return np.where(n_units > 1, n_units - 1, np.nan)


def by_segment_and_group(
    values: Array, segments: Segments, groups: Array
) -> sparse.csr_array:
    """Add up the rows' values into a table of segments by groups."""
    values = np.nan_to_num(values, posinf=0, neginf=0)
    shape = segments.count, groups.max() + 1
    return sparse.csr_array((values, (segments.codes, groups)), shape=shape)


def segment_correlations(
    units: Units, influence: Array, segments: Segments
) -> sparse.csr_array | None:
    """Return the correlations between segments' figures, if they share any group."""
    if units.ids is None:
        return None
    values = units.weights * influence / np.sqrt(units.copies[units.ids])
    totals = by_segment_and_group(values, segments, units.ids)
    if np.bincount(totals.indices).max() == 1:
        return None
    norms = np.sqrt(totals.power(2).sum(axis=1))
    totals = sparse.diags_array(1 / np.where(norms > 0, norms, np.inf)) @ totals
    return totals @ totals.T
