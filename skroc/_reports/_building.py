"""From checked rows to a report's sections, and the sentences that describe them."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from .._inference._units import Units
from .._inputs._arrays import Array, check_weight_type
from .._inputs._decisions import Decisions, restated_weights
from .._inputs._labels import check_groups, encode_segments
from .._inputs._messages import counted, warn
from .._inputs._options import check_choice, check_share, refuse_together
from ._contents import Contents
from ._costs import CostRows
from ._decisions import DecisionRows
from ._method_notes import METHOD_NOTES
from ._outcomes import Outcomes
from ._section import Segments

_FLAGGING = ["tpr", "specificity", "precision", "npv", "positive_rate"]


class Design(NamedTuple):
    """How a report's rows were sampled, and how they are split up."""

    counts: Array  # each row's weight, in the user's units
    units: Units
    segments: Segments | None
    names: list[Any]

    def restated(
        self, codes: Array, positive: int | None, prevalence: float | None
    ) -> Units:
        """Return the units with the classes reweighted once, over all rows."""
        if prevalence is not None and np.ptp(codes) == 0:
            raise ValueError(
                "prevalence needs both classes, but the rows hold only one."
            )
        return self.units._replace(
            weights=restated_weights(self.units.weights, codes, positive, prevalence)
        )

    def describe(self, what: str, prevalence: float | None = None) -> str:
        """Say how many rows there are, and how they are read."""
        units, n_rows = self.units, len(self.counts)
        text = f"{counted(n_rows)}"
        if units.is_sampled:
            text += (
                f" with sampling weights, worth {units.size():,.0f} independent ones"
            )
        elif units.ids is not None:
            text += f" in {counted(units.number(), 'independent group')}"
        elif self.counts.sum() != n_rows:
            text = counted(self.counts.sum())
        text += f"; {what}."
        return text + f" Restated at a prevalence of {prevalence or 0:g}." * bool(
            prevalence
        )


def check_segments(
    by: Any, n_rows: int, kept: Any
) -> tuple[Segments | None, list[Any]]:
    """Return the segments of the rows that are kept, and their names."""
    if by is None:
        return None, []
    codes, names = encode_segments(by, n_rows)
    is_used = np.bincount(codes := codes[kept], minlength=len(names)) > 0
    if not is_used.all():
        codes, names = (np.cumsum(is_used) - 1)[codes], list(compress(names, is_used))
    return Segments(codes, len(names)), names


def check_design(
    n_rows: int, weights: Array | None, given: Mapping[str, Any]
) -> tuple[Design, Any]:
    """Check `groups`, `by` and `weight_type`. Also return which rows weigh anything."""
    groups = check_groups(given["groups"], n_rows)
    is_sampled = check_weight_type(given["weight_type"], weights, required=True)
    kept: Any = slice(None) if weights is None or weights.all() else weights > 0
    counts = np.ones(n_rows) if weights is None else weights[kept].copy()
    units = Units.of(
        len(counts),
        counts,
        None if groups is None else groups[kept],
        is_sampled=is_sampled,
    )
    if units.ids is not None and units.number() < 2:
        raise ValueError(
            "groups has one value, but an interval needs two groups or more."
        )
    return Design(counts, units, *check_segments(given["by"], n_rows, kept)), kept


def decision_contents(
    title: str,
    rows: Decisions,
    design: Design,
    given: Mapping[str, Any],
    variants: Sequence[Array | None] = (),
) -> Contents:
    """Describe decisions, on rows that all weigh something."""
    check_choice("method", given["method"], ("auto", "exact"))
    if (is_exact := given["method"] == "exact") and not design.units.is_counted:
        raise refuse_together(
            "method='exact'",
            "groups, repeated splits or sampling weights",
            "it is for counts of independent rows",
        )
    codes, actions = rows.codes.astype(np.intp), list(rows.actions.values())
    outcomes = Outcomes(
        codes,
        actions[0],
        design.restated(codes, rows.positive, rows.prevalence),
        Segments.single(len(codes)),
        rows.table.take(np.arange(len(codes))),  # a copy, which the user cannot change
        None if rows.prevalence is None else rows.positive,
    )
    level = check_share("confidence_level", given["confidence_level"])
    section = DecisionRows(
        rows.classes,
        rows.positive,
        outcomes,
        actions,
        design.counts,
        design.segments,
        level,
        is_exact,
        list(variants),
    )
    errors = 1 - np.eye(*rows.table.fixed.shape)
    has_costs = bool(rows.table.varying) or not np.array_equal(rows.table.fixed, errors)
    shown = [*_FLAGGING] if section.is_flagging else list(section.titles)
    if rows.positive is not None:  # the other class's share is only the rest
        shown = [
            m
            for m in shown
            if not m.startswith(f"share[{rows.classes[1 - rows.positive]}|")
        ]
    if has_costs or not section.is_flagging:
        shown = ["cost", "total_cost", *shown]
    what = f"{len(rows.classes)} classes"
    if rows.positive is not None:
        what = (
            f"{design.counts @ (codes == rows.positive):,.0f} of the positive class, "
            f"{rows.classes[rows.positive]!r}"
        )
    facts = [design.describe(what, rows.prevalence)]
    if has_costs and section.is_flagging and rows.positive is not None:
        costs = rows.table.four(rows.positive)._asdict().items()
        named = (
            f"{n} {'per row' if np.ndim(c) else f'{c:g}'}"
            for n, c in costs
            if np.any(c)
        )
        facts.append(f"Costs: {', '.join(named)}.")
    elif has_costs and rows.table.fixed.size <= 16:
        facts += _costs_by_class(rows)
    if design.segments is not None and len(design.names) <= 12:
        sizes = zip(design.names, design.segments.totals(design.counts), strict=True)
        facts.append(
            f"Segments: {', '.join(f'{name} ({n:,.0f})' for name, n in sizes)}."
        )
    methods = [
        METHOD_NOTES[n] for n in ("shares", *["exact"] * is_exact, "others", "cost")
    ]
    return Contents(
        title,
        list(rows.actions),
        design.names,
        [section, CostRows(section)],
        shown,
        facts,
        methods,
    )


def _costs_by_class(rows: Decisions) -> list[str]:
    table, facts = rows.table, []
    for k, label in enumerate(rows.classes):
        named = (
            f"{action} "
            + ("per row" if (k, a) in table.varying else f"{table.fixed[k, a]:g}")
            for a, action in enumerate(table.actions)
        )
        facts.append(f"Costs if {label!r}: {', '.join(named)}.")
    return facts


def warn_of_lacking_segments(codes: Array, segments: Segments | None) -> None:
    """Warn once of all the segments that have no curve."""
    if segments is None:
        return
    pairs = np.bincount(
        segments.codes * (width := int(codes.max()) + 1) + codes,
        minlength=segments.count * width,
    )
    if n_lacking := int(np.sum(np.count_nonzero(pairs.reshape(-1, width), axis=1) < 2)):
        warn(
            f"{n_lacking:,} of {segments.count:,} segments hold only one class, so "
            "their metrics are NaN.",
            UndefinedMetricWarning,
        )
