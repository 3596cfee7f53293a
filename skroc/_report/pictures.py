"""A fitted classifier's rule and some rows, laid out for a plot or a report's page."""

import math

import numpy as np

from skroc._costs.cost_table import CostTable
from skroc._costs.predictions import Predictions
from skroc._costs.pricing import reweight_to_prevalence, weights_in_use
from skroc._cv.response import score_units
from skroc._plot.canvas import of_class
from skroc._report.inputs import ReportInput
from skroc._results.plot_data import Plane, Regions, RocPicture, Zones
from skroc._roc.curve import curve_from_tally
from skroc._roc.tally import count_scores
from skroc._rules.abstention import doubts_of
from skroc._rules.calibration import Calibrator
from skroc._rules.definition import LeastCost, ScoreCuts
from skroc._rules.fitted import FittedClassifier, FittedRule
from skroc._rules.policy import Policy
from skroc._validation.arrays import Array, weights_or_ones

# Of each class. Enough for a steady histogram, and for a page's marks.
_MOST_BINNED, _MOST_STORED = 20_000, 400


def roc_picture(classifier: FittedClassifier, rows: Predictions) -> RocPicture | None:
    """Return the ROC curve of rows that all have outcomes, of both classes."""
    labels = rows.labels
    if labels.positive is None or not labels.codes.min() == 0 < labels.codes.max():
        return None
    tally = count_scores(labels.is_positive, rows.scores[0], labels.weights)
    curve = curve_from_tally(tally, labels.classes, labels.classes[labels.positive])
    name, sign = score_units(classifier.estimator)
    threshold = classifier.rule.threshold
    return RocPicture(curve, name, threshold and sign * threshold, sign > 0)


def rule_picture(
    model: FittedClassifier, inputs: ReportInput
) -> Zones | Regions | None:
    """Return the picture for a report's page, if two dimensions can hold the rule."""
    policy, rows, prevalence = (
        model.policy,
        inputs.predictions,
        inputs.design.prevalence,
    )
    if policy.abstains or isinstance(model.rule.kind, ScoreCuts):
        return score_zones(model, rows, prevalence)
    if len(policy.classes) > 3:
        return None
    regions = action_regions(model, rows, prevalence, _MOST_STORED)
    if not policy.is_flagging:
        return regions
    return regions._replace(
        labels=[name for name, _ in _named_zones(policy, [0, 1]).values()]
    )


def _shares(rows: Predictions, prevalence: float | None) -> Array:
    """Return the share of the rows that the first rule gives each action."""
    weights = weights_in_use(rows.labels, prevalence)
    totals = np.bincount(rows.actions[0], weights, len(rows.costs.actions))
    return totals / totals.sum()


def _sample(rows: Predictions, most: int) -> Array:
    """Draw up to so many rows of each class, from the commonest to the rarest."""
    rng, kept = np.random.default_rng(0), []
    classes = (
        np.flatnonzero(rows.labels.codes == k)
        for k in range(-1, len(rows.labels.classes))
    )
    for own in sorted(classes, key=len, reverse=True):
        kept.append(own if len(own) <= most else rng.choice(own, most, replace=False))
    return np.concatenate(kept)


def score_zones(
    model: FittedClassifier, rows: Predictions, prevalence: float | None
) -> Zones:
    """Lay out a rule of cuts on the score, or on the confidence among more classes."""
    fitted = model.rule
    policy, kind, definition = (
        fitted.policy,
        fitted.kind,
        model.definition,
    )
    sizes, kept = _shares(rows, prevalence).tolist(), _sample(rows, _MOST_BINNED)
    rows = rows.take(kept)
    scores = rows.scores[0]
    weights = weights_or_ones(rows.labels.weights, len(rows.labels.codes))
    if isinstance(kind, LeastCost):
        likeliest, doubts = doubts_of(policy, kind.risks, scores)
        score, values = "Probability of the likeliest class", 1 - doubts
        sides, is_up = ["it is right", "it is wrong"], likeliest != rows.labels.codes
        cut = 1 - (kind.prices or [0])[-1]
        cuts = [cut if 0 < cut <= 1 else math.copysign(math.inf, cut - 1)]
        parts = [("undecided", sizes[-1], 1), ("decided", 1 - sizes[-1], 0)]
    else:
        assert rows.labels.positive is not None
        score, sign = definition.score, definition.sign
        sides = [
            of_class(rows.labels.classes[k])
            for k in (1 - rows.labels.positive, rows.labels.positive)
        ]
        values, is_up = (
            sign * scores.astype(float),
            rows.labels.codes == rows.labels.positive,
        )
        cuts = [sign * threshold for threshold in kind.thresholds][::sign]
        named = _named_zones(policy, kind.actions)
        parts = [(name, sizes[a], look) for a, (name, look) in named.items()][::sign]
    if (
        rows.labels.codes.min() < 0
    ):  # with outcomes missing, the held-out rows are the foil
        sides, is_up = ["", "these rows"], np.ones(len(values), dtype=bool)
        if (held := model.held_out) is not None and isinstance(kind, ScoreCuts):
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


def action_regions(
    model: FittedClassifier, rows: Predictions, prevalence: float | None, most: int
) -> Regions:
    """Lay out up to `most` rows of each class, with the region of each action."""
    fitted, kept = model.rule, _sample(rows, most)
    some, definition = rows.take(kept), model.definition
    regions = Regions(
        some.labels.codes.astype(np.intp),
        some.actions[0],
        rows.labels.classes,
        rows.costs.actions,
        _shares(rows, prevalence),
        len(rows.labels.codes),
        definition.sign * some.scores[0].astype(float),
        definition.score,
    )
    if rows.labels.positive is None:
        return _of_classes(regions, fitted, some.costs)
    if not some.costs.varying:
        return regions._replace(plane=Plane(fitted.kind, some.costs, definition.sign))
    return _against_amount(regions, fitted, some.costs, definition.sign)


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
