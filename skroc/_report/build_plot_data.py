"""A fitted classifier's rule and some rows, laid out for a plot or a report's page."""

import math
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from skroc._costs.cost_table import CostTable
from skroc._costs.predictions import Predictions
from skroc._costs.pricing import deployment_weights, reweight_to_prevalence
from skroc._cv.response import score_units
from skroc._plot.canvas import describe_class
from skroc._report.inputs import ReportInput
from skroc._results.plot_data import Plane, Regions, RocPicture, Zones
from skroc._roc.curve import curve_from_tally
from skroc._roc.tally import count_scores
from skroc._rules.abstention import predict_with_error_probability
from skroc._rules.calibration import Calibrator
from skroc._rules.fitted_rule import FittedRule
from skroc._rules.policy import Policy
from skroc._rules.rounding import WrittenCut
from skroc._rules.rule_types import LeastCost, RuleDefinition, ScoreCuts
from skroc._rules.snapshot import ClassifierSnapshot
from skroc._validation.arrays import Array, weights_or_ones

# A zone's name, its share of the rows, and the index of its shading.
_Zone: TypeAlias = tuple[str, float, int]

# Rows of each class: enough for a steady histogram, and for a page's scatter plot.
_MAX_HISTOGRAM_ROWS = 20_000
_MAX_SCATTER_ROWS = 400


def roc_picture(classifier: ClassifierSnapshot, rows: Predictions) -> RocPicture | None:
    """Return the ROC curve, if all rows have outcomes and both classes occur."""
    labels = rows.labels
    if labels.positive is None or not labels.codes.min() == 0 < labels.codes.max():
        return None
    tally = count_scores(labels.is_positive, rows.scores[0], labels.weights)
    curve = curve_from_tally(tally, labels.classes, labels.classes[labels.positive])

    name, sign = score_units(classifier.estimator)
    threshold = classifier.rule.threshold
    if threshold:  # 0 is left alone, or it would be printed as -0
        threshold = sign * threshold
    return RocPicture(
        curve=curve, name=name, threshold=threshold, greater_is_positive=sign > 0
    )


def rule_picture(
    model: ClassifierSnapshot, inputs: ReportInput
) -> Zones | Regions | None:
    """Return the picture for a report's page, if two dimensions can hold the rule."""
    policy = model.policy
    rows = inputs.predictions
    prevalence = inputs.design.prevalence
    if policy.abstains or isinstance(model.rule.decision_rule, ScoreCuts):
        return score_zones(model, rows, prevalence)
    if len(policy.classes) > 3:
        return None

    regions = action_regions(model, rows, prevalence, _MAX_SCATTER_ROWS)
    if not policy.is_flagging:
        return regions
    return regions._replace(labels=[name for name, _ in _zone_styles(policy, [0, 1])])


def _action_shares(rows: Predictions, prevalence: float | None) -> Array:
    """Return the share of the rows that the first rule gives each action."""
    weights = deployment_weights(rows.labels, prevalence)
    totals = np.bincount(rows.actions[0], weights, len(rows.costs.actions))
    return totals / totals.sum()


def _subsample(rows: Predictions, max_per_class: int) -> Predictions:
    """Draw some rows of each class, from the commonest class to the rarest."""
    labels = rows.labels
    codes = range(-1, len(labels.classes))  # -1 is for the rows without an outcome
    by_class = [np.flatnonzero(labels.codes == code) for code in codes]

    rng = np.random.default_rng(0)
    kept = []
    for members in sorted(by_class, key=len, reverse=True):
        if len(members) > max_per_class:
            members = rng.choice(members, max_per_class, replace=False)
        kept.append(members)
    return rows.take(np.concatenate(kept))


def score_zones(
    model: ClassifierSnapshot, rows: Predictions, prevalence: float | None
) -> Zones:
    """Lay out a rule of cuts on the score, or on the confidence among more classes."""
    definition = model.definition
    rule = definition.decision_rule
    policy = model.policy
    shares = _action_shares(rows, prevalence).tolist()
    sample = _subsample(rows, _MAX_HISTOGRAM_ROWS)
    if isinstance(rule, LeastCost):
        histogram = _confidence_histogram(policy, rule, sample)
        cuts, zones = _confidence_cuts(rule, shares)
    else:
        histogram = _score_histogram(model, sample)
        cuts, zones = _score_cuts(policy, rule, definition.sign, shares)

    # A zone of no width is left out.
    edges = [-math.inf, *cuts, math.inf]
    shown = [k for k in range(len(zones)) if edges[k] < edges[k + 1]]
    zones = [zones[k] for k in shown]
    cuts = [edges[k] for k in shown[1:]]
    written = [_written(definition, cut) for cut in cuts]
    return histogram._replace(
        cuts=cuts,
        cut_labels=[cut.value for cut in written],
        spans=_spans(written),
        names=[name for name, _, _ in zones],
        sizes=[share for _, share, _ in zones],
        shadings=[shading for _, _, shading in zones],
    )


def _written(definition: RuleDefinition, cut: float) -> WrittenCut:
    """Write a cut that is in the picture's units."""
    if isinstance(definition.decision_rule, LeastCost):
        return definition.written_confidence(cut)
    return definition.written(definition.sign * cut)


def _spans(cuts: list[WrittenCut]) -> list[str]:
    """Say which scores lie in each zone, from left to right."""
    if not cuts:
        return []

    def condition(cut: WrittenCut, *, is_right: bool) -> str:
        return f"{cut.operator(is_reached=is_right == (cut.sign > 0))} {cut.value}"

    between = [
        f"{condition(left, is_right=True)} and {condition(right, is_right=False)}"
        for left, right in pairwise(cuts)
    ]
    first = condition(cuts[0], is_right=False)
    return [first, *between, condition(cuts[-1], is_right=True)]


def _confidence_histogram(policy: Policy, rule: LeastCost, rows: Predictions) -> Zones:
    """Bin the predicted class's probability, apart for right and wrong predictions."""
    codes = rows.labels.codes
    predicted, error_risks = predict_with_error_probability(
        policy, rule.calibrator, rows.scores[0]
    )
    if codes.min() < 0:
        sides = ["", "these rows"]
        is_up = np.ones(len(codes), dtype=bool)
    else:
        sides = ["it is right", "it is wrong"]
        is_up = predicted != codes
    weights = weights_or_ones(rows.labels.weights, len(codes))
    name = "Probability of the most probable class"
    return Zones.of(name, sides, 1 - error_risks, is_up, weights)


def _score_histogram(model: ClassifierSnapshot, rows: Predictions) -> Zones:
    """Bin the scores by class or, with outcomes missing, against the held-out ones."""
    labels = rows.labels
    assert labels.positive is not None
    definition = model.definition
    held_out = model.held_out
    n_rows = len(labels.codes)
    values = definition.sign * rows.scores[0].astype(float)
    weights = weights_or_ones(labels.weights, n_rows)

    if labels.codes.min() >= 0:
        order = [1 - labels.positive, labels.positive]
        sides = [describe_class(labels.classes[code]) for code in order]
        is_up = labels.codes == labels.positive
    elif held_out is None:
        sides = ["", "these rows"]
        is_up = np.ones(n_rows, dtype=bool)
    else:
        sides = ["the rows that it was chosen on", "these rows"]
        held_out_weights = reweight_to_prevalence(
            held_out.weights, held_out.codes, held_out.positive, model.policy.prevalence
        )
        values = np.r_[values, definition.sign * held_out.scores.astype(float)]
        weights = np.r_[weights, held_out_weights]
        is_up = np.arange(len(values)) < n_rows
    return Zones.of(definition.score, sides, values, is_up, weights)


def _confidence_cuts(
    rule: LeastCost, shares: list[float]
) -> tuple[list[float], list[_Zone]]:
    """Return the confidence from which a row is decided, and the zones either side."""
    # Abstaining is the last action. A row is decided if its risk of error costs less.
    abstention_price = rule.prices[-1] if rule.prices else 0
    cut = 1 - abstention_price
    if not 0 < cut <= 1:
        cut = math.copysign(math.inf, cut - 1)
    undecided = shares[-1]
    return [cut], [("undecided", undecided, 1), ("decided", 1 - undecided, 0)]


def _score_cuts(
    policy: Policy, rule: ScoreCuts, sign: int, shares: list[float]
) -> tuple[list[float], list[_Zone]]:
    """Return the cuts and the zones, rising in the score's own units."""
    cuts = [sign * threshold for threshold in rule.thresholds]
    styles = _zone_styles(policy, rule.actions)
    zones = [
        (name, shares[action], shading)
        for action, (name, shading) in zip(rule.actions, styles, strict=True)
    ]
    return cuts[::sign], zones[::sign]


def _zone_styles(policy: Policy, actions: list[int]) -> list[tuple[str, int]]:
    """Return the name and the shading of each action's zone."""
    if not policy.is_binary_decision or policy.positive is None:
        labels = policy.table.actions
        return [(str(labels[action]), k) for k, action in enumerate(actions)]
    styles = {
        1 - policy.positive: ("ruled out" if policy.abstains else "not flagged", 0),
        2: ("undecided", 1),  # the action after the two classes
        policy.positive: ("ruled in" if policy.abstains else "flagged", 2),
    }
    return [styles[action] for action in actions]


def action_regions(
    model: ClassifierSnapshot,
    rows: Predictions,
    prevalence: float | None,
    max_per_class: int,
) -> Regions:
    """Lay out some rows of each class as points, with the region of each action."""
    definition = model.definition
    sample = _subsample(rows, max_per_class)
    regions = Regions(
        codes=sample.labels.codes.astype(np.intp),
        actions=sample.actions[0],
        classes=rows.labels.classes,
        labels=rows.costs.actions,
        shares=_action_shares(rows, prevalence),
        n_rows=len(rows.labels.codes),
        x=definition.sign * sample.scores[0].astype(float),
        x_label=definition.score,
    )
    if rows.labels.positive is None:
        return _with_risk_axes(regions, model.rule, sample.costs)
    if sample.costs.varying:
        return _with_amount_axis(regions, model.rule, sample.costs, definition.sign)
    return regions._replace(
        plane=Plane(model.rule.decision_rule, sample.costs, definition.sign)
    )


def _with_amount_axis(
    regions: Regions, fitted: FittedRule, table: CostTable, sign: int
) -> Regions:
    """Set the score against the first cost that varies."""
    first_cell = next(iter(table.varying))
    name, amounts = table.varying[first_cell]
    _, source = fitted.policy.table.varying.get(first_cell, (name, None))
    y = np.broadcast_to(amounts, len(regions.x)).astype(float)
    regions = regions._replace(y=y, y_label=source if isinstance(source, str) else name)

    # The regions can be drawn if every cost is linear in it, as shares of a loan are.
    design_matrix = np.column_stack([np.ones(len(y)), y])
    lines = {}
    for cell, (name, amounts) in table.varying.items():
        line = np.linalg.lstsq(design_matrix, np.broadcast_to(amounts, len(y)))[0]
        if not np.allclose(design_matrix @ line, amounts):
            return regions
        lines[cell] = name, line
    plane = Plane(fitted.decision_rule, table._replace(varying=lines), sign)
    return regions._replace(plane=plane)


def _with_risk_axes(regions: Regions, fitted: FittedRule, table: CostTable) -> Regions:
    """Place three classes' risks in a triangle, and more by that of the true class."""
    rule = fitted.decision_rule
    assert isinstance(rule, LeastCost)
    risks = rule.calibrator(regions.x)
    if len(regions.classes) > 3:
        true_class_risks = risks[np.arange(len(risks)), regions.codes]
        return regions._replace(
            x=true_class_risks, x_label="Risk of the row's own class"
        )

    # The triangle's points are risks already, and must not be calibrated again.
    rule_on_risks = rule._replace(calibrator=Calibrator("as_given", None, None))
    return regions._replace(
        x=risks[:, 1] + risks[:, 2] / 2,
        x_label="Risks of the three classes",
        y=risks[:, 2],
        y_label="",
        plane=None if table.varying else Plane(rule_on_risks, table, None),
    )
