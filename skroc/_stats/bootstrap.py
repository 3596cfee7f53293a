"""A stratified, paired bootstrap that sorts once and then only reweights.

A row's cell is its class and its step on a model's curve. A resample changes how much
weight each row has, but not its cell, so each resampled curve is one `bincount`.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from joblib import Parallel, delayed
from tqdm.auto import tqdm

from skroc._persistence.records import stored_as
from skroc._roc.ranking_metric_base import Metric
from skroc._roc.tally import RankedRows
from skroc._stats.design import Units, distinct_rows
from skroc._stats.method_notes import VARIANCE, note
from skroc._validation.arrays import Array
from skroc._validation.options import (
    MAX_RESAMPLES,
    check_count,
    check_seed,
    check_verbose,
)
from skroc._validation.types import Seed

# The counts in one batch of draws: enough to vectorise, and few enough for the cache.
_BATCH_COUNTS = 1 << 15
# A multinomial draw costs about this many uniform picks for each unit.
_MULTINOMIAL_COST = 8

# Given a generator and n_draws, returns weights of shape (n_draws, n_rows).
_Sampler: TypeAlias = Callable[[np.random.Generator, int], Array]


@stored_as("resampling")
class Resampling(NamedTuple):
    """How many draws to make, and how."""

    n_resamples: int
    seed: int
    n_jobs: int | None
    verbose: bool

    @classmethod
    def checked(
        cls, n_resamples: int, random_state: Seed, n_jobs: int | None, verbose: int
    ) -> "Resampling":
        """Check the user's options for the bootstrap."""
        return cls(
            n_resamples=check_count("n_resamples", n_resamples, 2, MAX_RESAMPLES),
            seed=check_seed(random_state),
            n_jobs=n_jobs,
            verbose=check_verbose(verbose),
        )


def bootstrap(
    metric: Metric,
    is_positive: Array,
    units: Units,
    curves: Sequence[RankedRows],
    resampling: Resampling,
) -> Array:
    """Return each model's metric on each draw, with shape (n_models, n_resamples).

    A draw takes the independent units of each class with replacement (Efron, 1979).
    All the models share the draws, so their differences are paired.
    """
    n_resamples = resampling.n_resamples
    note(
        VARIANCE,
        f"The variance is from {n_resamples:,} stratified bootstrap draws (seed "
        f"{resampling.seed}).",
    )
    # The negatives' cells come first, and then the positives'.
    cells = [curve.steps + is_positive * len(curve.negatives) for curve in curves]
    if units.ids is not None:
        sample = _group_sampler(units.ids, is_positive, units.weights)
    elif units.is_sampled:  # a row is drawn with its whole weight, like a group
        sample = _group_sampler(np.arange(len(is_positive)), is_positive, units.weights)
    else:
        sample, cells = _pooled_row_sampler(cells, is_positive, units.weights)

    # Batches and their seeds depend on the data alone, and so not on n_jobs.
    batch_size = max(_BATCH_COUNTS // len(cells[0]), 1)
    # The draws estimate the error at a fixed class balance.
    prevalence = metric.prevalence_of(curves[0].negatives, curves[0].positives)
    bar = tqdm(
        total=n_resamples, desc="Bootstrap", unit="draw", disable=not resampling.verbose
    )

    def evaluate_batch(start: int) -> Array:
        rng = np.random.default_rng([resampling.seed, start])
        weights = sample(rng, min(batch_size, n_resamples - start))
        values = []
        for model_cells, curve in zip(cells, curves, strict=True):
            steps = _sum_by_step(weights, model_cells, len(curve.negatives))
            values.append(metric.evaluate_steps(*steps, prevalence))
        bar.update(len(weights))
        return np.array(values)

    with bar:
        # NumPy releases the GIL, and threads need no copies of the data.
        batches = Parallel(resampling.n_jobs, require="sharedmem")(
            delayed(evaluate_batch)(start)
            for start in range(0, n_resamples, batch_size)
        )
    return np.concatenate(batches, axis=1)


def _pooled_row_sampler(
    cells: list[Array], is_positive: Array, weights: Array
) -> tuple[_Sampler, list[Array]]:
    """Pool the rows that no model tells apart. Return their sampler and their cells.

    The draws then depend neither on the order of the rows, nor on whether a repeated
    row is written out or given a count.
    """
    first, pools = distinct_rows(cells)
    counts = np.bincount(pools, weights).round().astype(np.int64)
    n_negative_pools = np.count_nonzero(~is_positive[first])
    sample = _stratified_sampler(np.split(counts, [n_negative_pools]))
    return sample, [model_cells[first] for model_cells in cells]


def _group_sampler(groups: Array, is_positive: Array, weights: Array) -> _Sampler:
    """Draw negative, positive and mixed groups apart, so that no draw lacks a class."""
    _, groups = np.unique(groups, return_inverse=True)
    has_negative = np.bincount(groups, ~is_positive) > 0
    has_positive = np.bincount(groups, is_positive) > 0
    strata = has_negative + 2 * has_positive
    sample_groups = _stratified_sampler(
        [np.ones(size, dtype=np.int64) for size in np.bincount(strata) if size]
    )
    # The draws list the groups stratum by stratum.
    column_of_group = np.argsort(np.argsort(strata, kind="stable"))
    column_of_row = column_of_group[groups]

    def sample(rng: np.random.Generator, n_draws: int) -> Array:
        return sample_groups(rng, n_draws)[:, column_of_row] * weights

    return sample


def _stratified_sampler(counts_by_stratum: Sequence[Array]) -> _Sampler:
    """Draw each stratum in turn, and put their counts side by side."""
    samplers = [_multinomial_sampler(counts) for counts in counts_by_stratum]

    def sample(rng: np.random.Generator, n_draws: int) -> Array:
        return np.hstack([sampler(rng, n_draws) for sampler in samplers])

    return sample


def _multinomial_sampler(counts: Array) -> _Sampler:
    """Resample units with replacement, given how often each one was observed."""
    n_units = len(counts)
    total = int(counts.sum())
    if total > _MULTINOMIAL_COST * n_units:
        return lambda rng, n_draws: rng.multinomial(total, counts / total, n_draws)
    urn = np.repeat(np.arange(n_units), counts)

    def sample(rng: np.random.Generator, n_draws: int) -> Array:
        picks = urn[rng.integers(total, size=(n_draws, total))]
        # An offset for each draw lets one bincount count them all.
        picks[1:] += n_units * np.arange(1, n_draws)[:, None]
        drawn = np.bincount(picks.ravel(), minlength=n_draws * n_units)
        return drawn.reshape(n_draws, n_units)

    return sample


def _sum_by_step(weights: Array, cells: Array, n_steps: int) -> tuple[Array, Array]:
    """Return the negatives' and the positives' weight, by draw and by step."""
    n_draws = len(weights)
    n_cells = 2 * n_steps
    offset_cells = cells + n_cells * np.arange(n_draws)[:, None]
    totals = np.bincount(offset_cells.ravel(), weights.ravel(), n_cells * n_draws)
    totals = totals.reshape(n_draws, 2, n_steps)
    return totals[:, 0], totals[:, 1]
