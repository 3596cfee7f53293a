"""Differences, ratios and joint tests, between segments or between models."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import ndtr

from .._inference._amounts import combined_margins
from .._inference._families import homogeneity_test, invert_margins, wald_test
from .._inference._limits import critical_value, if_few, paired_test
from .._inference._results import Interval, JointTest
from .._inputs._arrays import Array
from .._inputs._options import MAX_PAIRS
from ._section import Section


def _correlations(section: Section, measure: str, model: int) -> Any:
    """Return the sparse correlations between segments that share groups, or None."""
    with np.errstate(divide="ignore", invalid="ignore"):
        found = section.unit_influences(measure, model)
    if found is None or section.segments is None:
        return None
    (units, influence), (codes, count) = found, section.segments
    assert units.ids is not None
    values = np.nan_to_num(units.weights * influence, posinf=0, neginf=0) / np.sqrt(
        units.copies[units.ids]
    )
    totals = sparse.csr_array(
        (values, (codes, units.ids)), shape=(count, len(units.copies))
    )
    norms = np.sqrt(totals.power(2).sum(axis=1))
    totals = sparse.diags_array(1 / np.where(norms > 0, norms, np.inf)) @ totals
    return totals @ totals.T


def _correlation(section: Section, measure: str, model: int, a: Array, b: Array) -> Any:
    matrix = _correlations(section, measure, model)
    return 1.0 * (a == b) if matrix is None else np.ravel(matrix[a, b])


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def compare_segments(
    section: Section, measure: str, model: int, a: Array, b: Array
) -> Array:
    """Return a row for each field of these pairs' `Comparison`."""
    found = section.estimates(measure, model, True)
    difference = found.value[a] - found.value[b]
    rho = _correlation(section, measure, model, a, b)
    if (own := found.margins) is None:
        # Welch's test, as in pROC. A perfect ranking shows no spread but proves none,
        # so there the interval's own width stands in.
        stand_in = (found.high - found.low) / critical_value(section.level)
        errors = np.where(found.std_error <= 1e-15, stand_in, found.std_error)
        degrees = if_few(found.freedom, found.size - 1)
        freedom = (errors[a] ** 2 + errors[b] ** 2) ** 2 / (
            errors[a] ** 4 / degrees[a] + errors[b] ** 4 / degrees[b]
        )
        optimism = found.optimism + 0 * found.value
        std_error = combined_margins(errors[a], errors[b], -rho)
        return np.array(
            paired_test(
                difference, std_error, section.level, optimism[a] - optimism[b], freedom
            )
        )

    def margins(z: Any, which: Any) -> Array:  # for two shares, Newcombe's interval
        return combined_margins(own(z, a[which]), own(z, b[which])[::-1], -rho[which])

    difference[np.isinf(difference)] = np.nan
    below, above = margins(critical_value(section.level), slice(None))
    z = invert_margins(difference, margins)
    z[np.isnan(below + above)] = np.nan
    return np.array(
        [difference, difference - below, difference + above, z, 2 * ndtr(-np.abs(z))]
    )


def ratio_of_segments(
    section: Section, measure: str, model: int, a: int, b: int
) -> Interval:
    """Return the first segment's figure over the second's."""
    found = section.estimates(measure, model, True)
    (rho,) = _correlation(section, measure, model, np.array([a]), np.array([b]))
    top, bottom = (Interval(*(values[at] for values in found[:4])) for at in (a, b))
    return ratio_of(top, bottom, rho, section.level)


@np.errstate(divide="ignore", invalid="ignore")
def ratio_of(top: Interval, bottom: Interval, rho: float, level: float) -> Interval:
    """Return a ratio, with Katz's interval on the log scale."""
    if min(top.estimate, bottom.estimate) < 0:
        raise ValueError(
            f"A ratio needs figures of 0 or more; got {top.estimate:.4g} and "
            f"{bottom.estimate:.4g}. Use compare, for their difference."
        )
    pair = np.array([top, bottom], dtype=float)
    ratio, relative = pair[0, 0] / pair[1, 0], pair[:, 3] / pair[:, 0]
    error = combined_margins(relative[0], relative[1], -rho)
    if (relative > 1e-15).all():
        low, high = ratio * np.exp(np.array([-1, 1]) * critical_value(level) * error)
    elif not pair[:, 0].all():  # a share of none has no logarithm
        low, high = max(top.low, 0) / pair[1, 2], top.high / pair[1, 1].clip(0)
    else:  # a share of all has no spread, but its limits do
        own, other = np.abs(np.log(pair[:, 1:3].clip(0) / pair[:, :1]))
        low, high = ratio * np.exp(np.array([-1, 1]) * np.hypot(own, other[::-1]))
    return Interval(*map(float, (ratio, low, high, ratio * error)))


def joint_test_of_models(
    section: Section, measure: str, segment: int | None
) -> JointTest:
    """Test that all models are alike, from the variances of their differences."""
    first, second = np.triu_indices(count := section.n_models, 1)
    tests, variances = section.paired(measure, first, second, segment)
    if count > 2 and not np.isfinite(variances).all():
        return JointTest(np.nan, np.nan)
    # A model that repeats an earlier one counts once.
    is_new = ~np.isin(np.arange(count), second[(variances == 0) & (tests[0] == 0)])
    kept, count = is_new[first] & is_new[second], int(is_new.sum())
    tests, variances = tests[:, kept], variances[kept]
    if count < 2:
        return JointTest(0.0, 1.0)
    if count == 2:
        return JointTest(float(tests[3, 0] ** 2), float(tests[4, 0]))
    variances = paired_variances(tests, variances, section.level)
    first, second = np.triu_indices(count, 1)
    between = np.zeros((count, count))
    between[first, second] = between[second, first] = variances
    # The covariance of each other model's difference from the first.
    covariance = (between[0, 1:, None] + between[0, 1:] - between[1:, 1:]) / 2
    return wald_test(tests[0, : count - 1], covariance, section.freedom(segment))


def paired_variances(tests: Array, variances: Array, level: float) -> Array:
    """Replace a variance of 0, which proves no certainty, by that of the interval."""
    std_errors = (tests[2] - tests[1]) / (2 * critical_value(level))
    return np.where(variances <= 1e-30, std_errors**2, variances)


def joint_test_of_segments(section: Section, measure: str, model: int) -> JointTest:
    """Test that all the segments that have an interval are alike."""
    found = section.estimates(measure, model, True)
    (kept,) = np.nonzero(np.isfinite(found.value + found.std_error))
    if len(kept) < 2:
        return JointTest(np.nan, np.nan)
    if len(kept) == 2:
        tests = compare_segments(section, measure, model, kept[:1], kept[1:])
        return JointTest(float(tests[3, 0] ** 2), float(tests[4, 0]))
    # A small segment that looks extreme also looks sure of itself. So none is given
    # less variance than its size would have if all segments were alike.
    variances, sizes = found.std_error[kept] ** 2, found.size[kept]
    pooled = np.sum(variances * sizes**2) / max(np.sum(sizes - 1), 1)
    variances = np.maximum(variances, pooled / sizes)
    values = (found.value - found.optimism)[kept]
    if not variances.all():
        return JointTest(0.0, 1.0) if np.ptp(values) == 0 else JointTest(np.nan, np.nan)
    matrix = _correlations(section, measure, model)
    if matrix is None or matrix.nnz <= matrix.shape[0]:
        return homogeneity_test(values, variances)
    refuse_many_pairs(len(kept), "segments that share groups")
    covariance = matrix[kept][:, kept].toarray() * np.outer(*[np.sqrt(variances)] * 2)
    np.fill_diagonal(covariance, variances)
    covariance = (
        covariance[1:, 1:] - covariance[:1, 1:] - covariance[1:, :1] + covariance[0, 0]
    )
    return wald_test(values[1:] - values[0], covariance, section.freedom(None))


def refuse_many_pairs(count: int, what: str) -> None:
    """Refuse more pairs than can be held."""
    if (n_pairs := count * (count - 1) // 2) > MAX_PAIRS:
        raise ValueError(
            f"{count:,} {what} make {n_pairs:,} pairs, above the limit of "
            f"{MAX_PAIRS:,}. Make a report of fewer, or use compare for one pair."
        )
