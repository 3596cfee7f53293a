"""How a report's rows were drawn and are split up, checked once."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._inputs._arrays import Array, Rows, check_weight_type
from .._inputs._labels import check_groups, encode_segments, twin_spellings
from .._inputs._messages import warn
from ._units import Segments, Units, distinct_rows


@dataclass(frozen=True)
class Design:
    """What is known of some rows, all of which weigh something, but their outcomes."""

    rows: Rows  # their places among the user's, which recur under repeated splits
    weights: Array  # as the user gave them
    is_sampled: bool
    groups: Array | None
    segments: Segments | None = None
    names: list[Any] = field(default_factory=list)  # of the segments
    prevalence: float | None = None
    level: float = 0.95
    is_ordered: bool = False  # whether the rows follow one another, as in time

    @classmethod
    def checked(
        cls,
        n_rows: int,
        weights: Array | None,
        weight_type: str | None,
        groups: ArrayLike | None,
    ) -> "Design":
        """Check `weight_type` and `groups`, and drop the rows of weight 0."""
        ids = check_groups(groups, n_rows)
        is_sampled = check_weight_type(weight_type, weights)
        if weights is None:
            return cls(slice(None), np.ones(n_rows), is_sampled, ids)
        rows = slice(None) if weights.all() else np.flatnonzero(weights)
        kept = None if ids is None else ids[rows]
        return cls(rows, weights[rows].copy(), is_sampled, kept)

    def for_report(
        self, n_rows: int, by: ArrayLike | None, prevalence: float | None, level: float
    ) -> "Design":
        """Add the rest. `by` has a value for each of the user's `n_rows`."""
        if self.groups is not None and np.ptp(self.groups) == 0:
            raise ValueError(
                "groups has one value, but an interval needs two groups or more."
            )
        design = replace(self, prevalence=prevalence, level=level)
        if by is None:
            return design
        codes, names = encode_segments(by, n_rows)
        if twins := twin_spellings(names, "by"):
            warn(f"{twins} They are two segments. If they are one, unify the spelling.")
        is_used = np.bincount(codes[self.rows], minlength=len(names)) > 0
        names = list(compress(names, is_used))
        codes = (np.cumsum(is_used) - 1)[codes[self.rows]]
        segments = Segments(codes, len(names))
        if self.groups is not None:
            n_pairs = len(distinct_rows([codes, self.groups])[0])
            segments = segments._replace(are_groups=n_pairs == len(names))
        return replace(design, segments=segments, names=names)

    @cached_property
    def shares(self) -> Array | None:
        """Under repeated splits, the part of its row that each test stands for."""
        if isinstance(self.rows, slice) or (tests := np.bincount(self.rows)).max() == 1:
            return None
        return 1 / tests[self.rows]

    @property
    def counts(self) -> Array:
        """The observed rows that each row stands for."""
        counts = np.ones(len(self.weights)) if self.is_sampled else self.weights
        return counts if self.shares is None else counts * self.shares

    @property
    def is_counted(self) -> bool:
        """Whether each count of rows is a plain binomial one."""
        is_dependent = self.groups is not None or self.is_ordered
        return not (is_dependent or self.is_sampled) and self.shares is None

    @cached_property
    def units(self) -> Units:
        """The independent units, of which a row that is tested again is one."""
        again = None if self.shares is None else np.asarray(self.rows)
        n_rows = len(self.weights)
        units = Units.of(n_rows, self.weights, self.groups, again, self.is_sampled)
        units = units._replace(is_ordered=self.is_ordered)
        if self.shares is None:
            return units
        return units._replace(weights=units.weights * self.shares)
