"""A fitted classifier's rule and some rows, laid out for a plot or a report's page."""

import math

import numpy as np

from skroc._costs.cost_table import CostTable
from skroc._costs.pricing import Decisions, reweight_to_prevalence
from skroc._cv.held_out import held_out_of
from skroc._plot.canvas import of_class
from skroc._plot.rule import Plane, Regions, Zones
from skroc._rules.abstention import doubts_of
from skroc._rules.calibration import Calibrator
from skroc._rules.definition import LeastCost, ScoreCuts
from skroc._rules.fitted import Decider, FittedRule, fitted_of
from skroc._rules.policy import Policy
from skroc._validation.arrays import Array, rescale_weights, weights_or_ones

# Of each class. Enough for a steady histogram, and for a page's marks.
_MOST_BINNED, _MOST_STORED = 20_000, 400


def sketch_of(model: Decider, rows: Decisions, scores: Array) -> Zones | Regions | None:
    """Return the picture for a report's page, if two dimensions can hold the rule."""
    policy, kind, *_ = fitted_of(model)
    if policy.abstains or isinstance(kind, ScoreCuts):
        return zones_of(model, rows, scores)
    if len(policy.classes) > 3:
        return None
    regions = regions_of(model, rows, scores, _MOST_STORED)
    if not policy.is_flagging:
        return regions
    return regions._replace(
        labels=[name for name, _ in _named_zones(policy, [0, 1]).values()]
    )


def _shares(rows: Decisions) -> Array:
    """Return the share of the rows that the first rule gives each action."""
    weights = rows.weights
    if rows.prevalence is not None:
        weights = reweight_to_prevalence(
            weights, rows.codes, rows.positive, rows.prevalence
        )
    actions = next(iter(rows.actions.values()))
    totals = np.bincount(actions, rescale_weights(weights), len(rows.table.actions))
    return totals / totals.sum()


def _sample(rows: Decisions, most: int) -> Array:
    """Draw up to so many rows of each class, from the commonest to the rarest."""
    rng, kept = np.random.default_rng(0), []
    classes = (np.flatnonzero(rows.codes == k) for k in range(-1, len(rows.classes)))
    for own in sorted(classes, key=len, reverse=True):
        kept.append(own if len(own) <= most else rng.choice(own, most, replace=False))
    return np.concatenate(kept)


def zones_of(model: Decider, rows: Decisions, scores: Array) -> Zones:
    """Lay out a rule of cuts on the score, or on the confidence among more classes."""
    fitted = fitted_of(model)
    policy, kind, definition = (
        fitted.policy,
        fitted.kind,
        fitted.definition(model.estimator_),
    )
    sizes, kept = _shares(rows).tolist(), _sample(rows, _MOST_BINNED)
    rows, scores = rows.take(kept), scores[kept]
    weights = weights_or_ones(rows.weights, len(rows.codes))
    if isinstance(kind, LeastCost):
        likeliest, doubts = doubts_of(policy, kind.risks, scores)
        score, values = "Probability of the likeliest class", 1 - doubts
        sides, is_up = ["it is right", "it is wrong"], likeliest != rows.codes
        cut = 1 - (kind.prices or [0])[-1]
        cuts = [cut if 0 < cut <= 1 else math.copysign(math.inf, cut - 1)]
        parts = [("undecided", sizes[-1], 1), ("decided", 1 - sizes[-1], 0)]
    else:
        assert rows.positive is not None
        score, sign = definition.score, definition.sign
        sides = [of_class(rows.classes[k]) for k in (1 - rows.positive, rows.positive)]
        values, is_up = sign * scores.astype(float), rows.codes == rows.positive
        cuts = [sign * threshold for threshold in kind.thresholds][::sign]
        named = _named_zones(policy, kind.actions)
        parts = [(name, sizes[a], look) for a, (name, look) in named.items()][::sign]
    if rows.codes.min() < 0:  # with outcomes missing, the held-out rows are the foil
        sides, is_up = ["", "these rows"], np.ones(len(values), dtype=bool)
        if (held := held_out_of(model)) is not None and isinstance(kind, ScoreCuts):
            before = reweight_to_prevalence(
                held.weights, held.codes, held.positive, policy.prevalence
            )
            values = np.r_[values, definition.sign * held.scores.astype(float)]
            weights, is_up = (
                np.r_[weights, before],
                np.arange(len(values)) < len(weights),
            )
            sides[0] = "the rows that it was chosen on"
    edges = [-math.inf, *cuts, math.inf]
    used = [k for k in range(len(parts)) if edges[k] < edges[k + 1]]
    return Zones.of(score, sides, values, is_up, weights)._replace(
        cuts=[edges[k] for k in used[1:]],
        names=[parts[k][0] for k in used],
        sizes=[parts[k][1] for k in used],
        looks=[parts[k][2] for k in used],
    )


def _named_zones(policy: Policy, actions: list[int]) -> dict[int, tuple[str, int]]:
    """Return the name and the shading of each action's zone."""
    if not policy.has_sides or policy.positive is None:
        return {a: (str(policy.table.actions[a]), k) for k, a in enumerate(actions)}
    low, high = (
        ("ruled out", "ruled in") if policy.abstains else ("not flagged", "flagged")
    )
    named = {
        1 - policy.positive: (low, 0),
        2: ("undecided", 1),
        policy.positive: (high, 2),
    }
    return {action: named[action] for action in actions}


def regions_of(model: Decider, rows: Decisions, scores: Array, most: int) -> Regions:
    """Lay out up to `most` rows of each class, with the region of each action."""
    fitted, kept = fitted_of(model), _sample(rows, most)
    some, definition = rows.take(kept), fitted.definition(model.estimator_)
    regions = Regions(
        some.codes.astype(np.intp),
        next(iter(some.actions.values())),
        rows.classes,
        rows.table.actions,
        _shares(rows),
        len(rows.codes),
        definition.sign * scores[kept].astype(float),
        definition.score,
    )
    if rows.positive is None:
        return _of_classes(regions, fitted, some.table)
    if not some.table.varying:
        return regions._replace(plane=Plane(fitted.kind, some.table, definition.sign))
    return _against_amount(regions, fitted, some.table, definition.sign)


def _against_amount(
    regions: Regions, fitted: FittedRule, table: CostTable, sign: int
) -> Regions:
    """Set the score against the first cost that varies."""
    (cell, (name, amounts)), *_ = table.varying.items()
    _, source = fitted.policy.table.varying.get(cell, (name, None))
    y = np.broadcast_to(amounts, len(regions.x)).astype(float)
    regions = regions._replace(y=y, y_label=source if isinstance(source, str) else name)
    # There are regions if all costs are straight lines in it, as shares of a loan are.
    design, lines = np.column_stack([np.ones(len(y)), y]), {}
    for cell, (name, own) in table.varying.items():
        lines[cell] = name, np.linalg.lstsq(design, np.broadcast_to(own, len(y)))[0]
        if not np.allclose(design @ lines[cell][1], own):
            return regions
    return regions._replace(
        plane=Plane(fitted.kind, table._replace(varying=lines), sign)
    )


def _of_classes(regions: Regions, fitted: FittedRule, table: CostTable) -> Regions:
    """Place three classes' risks in a triangle, and more by that of the true class."""
    rule = fitted.kind
    assert isinstance(rule, LeastCost)
    risks = rule.risks(regions.x)
    if len(regions.classes) > 3:
        own = risks[np.arange(len(risks)), regions.codes]
        return regions._replace(x=own, x_label="Risk of the row's own class")
    on_risks = rule._replace(risks=Calibrator("as_given", None, None))
    return regions._replace(
        x=risks[:, 1] + risks[:, 2] / 2,
        x_label="Risks of the three classes",
        y=risks[:, 2],
        y_label="",
        plane=None if table.varying else Plane(on_risks, table, None),
    )
