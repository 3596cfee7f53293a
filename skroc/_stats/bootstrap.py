"""A stratified, paired bootstrap that sorts once and then only reweights."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from tqdm.auto import tqdm

from skroc._persistence.records import stored_as
from skroc._roc.metric import Metric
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

# Counts held by one batch of draws: enough to vectorise, and few enough for the cache.
_BATCH_CELLS = 1 << 15


@stored_as("resampling")
class Resampling(NamedTuple):
    """How many draws to make, and how."""

    n_resamples: int
    seed: int
    n_jobs: int | None
    verbose: bool

    @classmethod
    def checked(
        cls, n_resamples: int, random_state: Any, n_jobs: int | None, verbose: int
    ) -> "Resampling":
        """Check the arguments of `confidence_interval` that say so."""
        n_draws = check_count("n_resamples", n_resamples, 2, MAX_RESAMPLES)
        return cls(n_draws, check_seed(random_state), n_jobs, check_verbose(verbose))


class _Stratum:
    """Units that are drawn together, and how often each one was observed."""

    def __init__(self, observed: Array) -> None:
        self.observed, self.total = observed, int(observed.sum())
        # A multinomial costs about 8 plain picks a unit, so it serves heavy units.
        is_light = self.total <= 8 * len(observed)
        self.urn = np.repeat(np.arange(len(observed)), observed) if is_light else None

    def resample(self, rng: np.random.Generator, n_draws: int) -> Array:
        """Return how often each unit comes up in each draw."""
        if self.urn is None:
            return rng.multinomial(self.total, self.observed / self.total, n_draws)
        n_units = len(self.observed)
        picks = self.urn[rng.integers(self.total, size=(n_draws, self.total))]
        picks[1:] += n_units * np.arange(1, n_draws)[:, None]
        counts = np.bincount(picks.ravel(), minlength=n_draws * n_units)
        return counts.reshape(n_draws, n_units)


class _Urns(NamedTuple):
    """What is drawn, and where each draw lands on each model's curve."""

    strata: list[_Stratum]
    unit_of_row: Array | None  # None if the units are the rows
    row_weights: Array | None
    slots: list[Array]  # for each model and row: its step, after all others if positive


def bootstrap(
    metric: Metric,
    positive: Array,
    units: Units,
    models: Sequence[RankedRows],
    plan: Resampling,
) -> Array:
    """Return each model's metric on each draw, with shape (n_models, n_resamples)."""
    note(
        VARIANCE,
        f"The variance is that of {plan.n_resamples:,} bootstrap draws of the "
        f"independent units within each class, with the seed {plan.seed}.",
    )
    weights, groups = units.weights, units.ids
    if units.is_sampled and groups is None:
        groups = np.arange(len(positive))  # a row is drawn with its whole weight
    slots = [model.steps + positive * len(model.negatives) for model in models]
    if groups is None:
        urns = _distinct_rows(slots, positive, weights)
    else:
        urns = _whole_groups(slots, positive, weights, groups)
    # Batches and their seeds depend on the data alone, and so not on n_jobs.
    size = max(_BATCH_CELLS // len(urns.slots[0]), 1)
    starts = range(0, plan.n_resamples, size)
    widths = [len(model.negatives) for model in models]
    # The draws estimate the error at a fixed class balance.
    p = metric.prevalence_of(models[0].negatives, models[0].positives)
    with tqdm(
        total=plan.n_resamples, desc="Bootstrap", unit="draw", disable=not plan.verbose
    ) as bar:

        def draw_batch(start: int) -> Array:
            rng = np.random.default_rng([plan.seed, start])
            counts = _draw(urns, rng, min(size, plan.n_resamples - start))
            values = [
                metric.of_steps(*_count_steps(counts, slot, width), p)
                for slot, width in zip(urns.slots, widths, strict=True)
            ]
            bar.update(len(counts))
            return np.array(values)

        # NumPy releases the GIL, and threads need no copies of the data.
        batches = Parallel(plan.n_jobs, require="sharedmem")(
            map(delayed(draw_batch), starts)
        )
    return np.concatenate(batches, axis=1)


def _distinct_rows(slots: list[Array], positive: Array, weights: Array) -> _Urns:
    """Pool rows that no model tells apart, so that order and repeats do not matter."""
    first, inverse = distinct_rows(slots)
    counts = np.bincount(inverse, weights).round().astype(np.int64)
    strata = np.split(counts, [np.count_nonzero(~positive[first])])
    return _Urns(
        list(map(_Stratum, strata)), None, None, [slot[first] for slot in slots]
    )


def _whole_groups(
    slots: list[Array], positive: Array, weights: Array, groups: Array
) -> _Urns:
    """Draw negative, positive and mixed groups apart, so that no draw lacks a class."""
    groups = np.unique(groups, return_inverse=True)[1]
    kind = (np.bincount(groups, ~positive) > 0) + 2 * (
        np.bincount(groups, positive) > 0
    )
    place = np.argsort(np.argsort(kind, kind="stable"))
    strata = [_Stratum(np.ones(n, dtype=np.int64)) for n in np.bincount(kind) if n]
    return _Urns(strata, place[groups], weights, slots)


def _draw(urns: _Urns, rng: np.random.Generator, n_draws: int) -> Array:
    """Return the weight of each row in each draw."""
    counts = np.hstack([stratum.resample(rng, n_draws) for stratum in urns.strata])
    if urns.unit_of_row is not None:
        counts = counts[:, urns.unit_of_row]
    return counts if urns.row_weights is None else counts * urns.row_weights


def _count_steps(counts: Array, slots: Array, n_steps: int) -> tuple[Array, Array]:
    places = slots + 2 * n_steps * np.arange(len(counts))[:, None]
    totals = np.bincount(places.ravel(), counts.ravel(), 2 * n_steps * len(counts))
    totals = totals.reshape(len(counts), 2, n_steps)
    return totals[:, 0], totals[:, 1]
