"""Loss as a function of the costs, and the costs at which each model is cheapest."""

from collections.abc import Hashable, Iterable, Mapping
from itertools import combinations, compress
from typing import Any, NamedTuple

import numpy as np
from scipy.interpolate import PPoly

from skroc._roc.curve import ROCCurve, tally_of
from skroc._validation.arrays import Array
from skroc._validation.options import check_choice, check_prevalence


class CostRange(NamedTuple):
    """A range of costs, and the models that are cheapest throughout it.

    Attributes
    ----------
    low, high : float
        The ends of the range, as ``fp_cost / (fp_cost + fn_cost)``.
    models : tuple
        The name of the cheapest model, or several names if they tie.

    Examples
    --------
    >>> from skroc import ROCCurve, cheapest_ranges
    >>> y_true = [0, 0, 0, 0, 1, 1, 0, 1, 1, 1]
    >>> y_score = [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
    >>> cheapest_ranges({"only": ROCCurve.from_predictions(y_true, y_score)})
    [CostRange(low=0.0, high=1.0, models=('only',))]
    """

    low: float
    high: float
    models: tuple[Hashable, ...]


def check_curve(curve: object, purpose: str) -> ROCCurve:
    """Refuse anything but a curve with both classes."""
    if not isinstance(curve, ROCCurve):
        raise ValueError(
            f"{purpose} needs a ROCCurve; got {type(curve).__name__}. Build one with "
            "ROCCurve.from_predictions."
        )
    tally_of(curve).require_both_classes(purpose)
    return curve


def cost_curve(
    curve: ROCCurve, *, kind: str = "optimal", prevalence: float | None = None
) -> PPoly:
    """Return a model's loss as an exact function of the costs.

    With c = ``fp_cost / (fp_cost + fn_cost)``, prevalence p and q = 1 - p, the loss
    is 2 (c q FPR + (1 - c) p (1 - TPR)). At c = 1/2 it is the error rate.

    Parameters
    ----------
    curve : ROCCurve
        The model's curve.
    kind : {"optimal", "rate_driven", "brier"}, default="optimal"
        How the threshold follows c. ``"optimal"`` takes the best one in hindsight.
        ``"rate_driven"`` flags the share 1 - c of the rows. ``"brier"`` flags
        ``score >= c``, and needs probabilities.
    prevalence : float, optional
        The share of positives in use. With 0.5, the optimal curve at 1 - x is the
        cost curve of Drummond and Holte at x.

    Returns
    -------
    scipy.interpolate.PPoly
        Call it with c for the loss. ``.integrate(0, 1)`` is the mean over all costs.

    References
    ----------
    Drummond and Holte (2006). Cost curves.

    Flach, Hernández-Orallo and Ferri (2011). A coherent interpretation of AUC.

    Examples
    --------
    >>> from skroc import ROCCurve, cost_curve
    >>> curve = ROCCurve.from_predictions([0, 1, 0, 1], [0.1, 0.3, 0.4, 0.8])
    >>> float(cost_curve(curve)(0.5))
    0.25
    >>> print(f"{cost_curve(curve, kind='brier').integrate(0, 1):.3f}")  # Brier score
    0.175
    """
    check_choice("kind", kind, ("optimal", "rate_driven", "brier"))
    curve = check_curve(curve, "A cost curve")
    p = check_prevalence(prevalence) or curve.prevalence
    if kind == "optimal":
        curve = curve.convex_hull()

    # The errors as shares of all rows. They are reversed, to run from c = 0, where
    # all rows are flagged.
    fp = ((1 - p) * curve.fpr)[::-1]
    fn = (p * (1 - curve.tpr))[::-1]

    # The values of c at which the threshold passes from one point to the next.
    if kind == "rate_driven":
        breakpoints = (1 - p - fp + fn)[1:-1]  # the share that is not flagged
    elif kind == "optimal":
        hull_risks, _ = hull_segments(curve, p)
        breakpoints = hull_risks[::-1]
    else:
        breakpoints = _probabilities(curve)[::-1]
    edges = np.concatenate([[0], breakpoints, [1]])
    return _piecewise_loss(edges, fp, fn, is_rate_driven=kind == "rate_driven")


def _piecewise_loss(
    edges: Array, fp: Array, fn: Array, *, is_rate_driven: bool
) -> PPoly:
    """Write the loss 2 (fn + c (fp - fn)) in powers of c - start, between the edges."""
    edges = np.maximum.accumulate(edges.clip(0, 1))
    pieces = np.flatnonzero(np.diff(edges))  # those that have some width
    starts = edges[pieces]
    gap = (fp - fn)[pieces]

    constant = fn[pieces] + starts * gap
    if is_rate_driven:
        # The errors move along a piece too: fn rises linearly, and fp - fn falls by
        # as much as c rises.
        fn_slope = np.diff(fn)[pieces] / np.diff(edges)[pieces]
        linear = gap + fn_slope - starts
        quadratic = np.full(len(pieces), -1.0)
    else:
        linear = gap
        quadratic = np.zeros(len(pieces))
    coefficients = 2 * np.array([quadratic, linear, constant])
    return PPoly(coefficients, np.append(starts, 1), extrapolate=False)


def require_greater_is_positive(curve: ROCCurve, purpose: str) -> None:
    """Refuse to read a column whose low values are positive as risks."""
    if not curve.greater_is_positive:
        raise ValueError(
            f"{purpose} needs the positive class's probabilities, but in this curve "
            "low values are positive."
        )


def _probabilities(curve: ROCCurve) -> Array:
    require_greater_is_positive(curve, "kind='brier'")
    scores = curve.thresholds[1:].astype(np.float64)
    if scores[-1] < 0 or scores[0] > 1:
        raise ValueError(
            "kind='brier' needs probabilities, but the scores run from "
            f"{scores[-1]:.4g} to {scores[0]:.4g}. Use predict_proba."
        )
    return scores


def hull_segments(hull: ROCCurve, prevalence: float) -> tuple[Array, Array]:
    """Return each hull segment's share of positives, and its share of all rows.

    These are also the costs that the AUC implies, and the weight that it gives each
    (Hand, 2009).
    """
    negatives, positives = tally_of(hull).steps
    positive_mass = prevalence * (positives / positives.sum())
    mass = positive_mass + (1 - prevalence) * (negatives / negatives.sum())
    return positive_mass / mass, mass


def cheapest_ranges(
    curves: Mapping[Any, ROCCurve],
    *,
    kind: str = "optimal",
    prevalence: float | None = None,
) -> list[CostRange]:
    """Find the costs at which each model is the cheapest.

    The ranges describe this sample. A narrow one may well be noise.

    Parameters
    ----------
    curves : mapping of name to ROCCurve
        The models, on the same test rows.
    kind, prevalence
        See :func:`cost_curve`.

    Returns
    -------
    list of CostRange
        Adjoining ranges of ``fp_cost / (fp_cost + fn_cost)``, from 0 to 1.

    Examples
    --------
    >>> from skroc import ROCCurve, cheapest_ranges
    >>> y = [0, 0, 1, 1]
    >>> curves = {
    ...     "strict": ROCCurve.from_predictions(y, [0, 0, 0, 1]),
    ...     "lenient": ROCCurve.from_predictions(y, [0, 1, 1, 1]),
    ... }
    >>> [(round(r.high, 3), r.models) for r in cheapest_ranges(curves)]
    [(0.5, ('lenient',)), (1.0, ('strict',))]
    """
    if not isinstance(curves, Mapping) or not curves:
        raise ValueError("curves must map each model's name to its ROCCurve.")
    for curve in curves.values():
        check_curve(curve, "A cost curve")
    losses = [
        cost_curve(curve, kind=kind, prevalence=prevalence) for curve in curves.values()
    ]
    if prevalence is None:
        _require_same_prevalence(curves.values())

    # One point decides each piece. It is off centre, since two curves may just touch
    # in the middle.
    edges = _edges_of_pieces(losses)
    probes = edges[:-1] + 0.382 * np.diff(edges)
    values = np.array([loss(probes) for loss in losses])
    is_cheapest = values <= values.min(axis=0) * (1 + 1e-11) + 1e-15

    # Neighbouring pieces with the same cheapest models make one range.
    has_changed = (is_cheapest[:, 1:] != is_cheapest[:, :-1]).any(axis=0)
    starts = np.flatnonzero(np.append(True, has_changed))
    ends = np.append(starts[1:], len(edges) - 1)
    return [
        CostRange(
            low=float(edges[start]),
            high=float(edges[end]),
            models=tuple(compress(curves, is_cheapest[:, start])),
        )
        for start, end in zip(starts, ends, strict=True)
    ]


def _require_same_prevalence(curves: Iterable[ROCCurve]) -> None:
    prevalences = [curve.prevalence for curve in curves]
    if np.ptp(prevalences) > 1e-9:
        raise ValueError(
            f"The curves differ in prevalence, from {min(prevalences):.4g} to "
            f"{max(prevalences):.4g}, so their losses do not compare. Use the same "
            "test rows, or pass prevalence."
        )


def _edges_of_pieces(losses: list[PPoly]) -> Array:
    """Cut [0, 1] wherever a cost curve bends, or two of them cross."""
    edges = np.unique(np.concatenate([loss.x for loss in losses]))
    crossings = [_crossings(a, b, edges) for a, b in combinations(losses, 2)]
    edges = np.unique(np.concatenate([edges, *crossings]))
    edges = np.append(edges[:-1][np.diff(edges) > 1e-9], 1)  # slivers are rounding
    edges[0] = 0
    return edges


def _crossings(first: PPoly, second: PPoly, edges: Array) -> Array:
    """Return where two curves of one kind meet. Their difference is linear in parts."""
    starts = edges[:-1]
    with np.errstate(divide="ignore", invalid="ignore"):
        gap = second(starts) - first(starts)
        offsets = gap / (first(starts, nu=1) - second(starts, nu=1))
    is_inside = (offsets > 0) & (offsets < np.diff(edges))
    return (starts + offsets)[is_inside]
