"""A rule as one SELECT. It repeats `decide`'s arithmetic, step for step, in doubles."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import TypeAlias

from sqlglot import exp

from skroc._rules.calibration import MAX_RISK, MIN_RISK
from skroc._rules.json import require_portable
from skroc._rules.rule_types import RISK_RANGE, LeastCost, RuleDefinition, ScoreCuts
from skroc._rules.sql_query import (
    LEAST_DOUBLE,
    Query,
    Term,
    as_double,
    case,
    greatest_of,
    least_of,
    total,
)
from skroc._validation.arrays import Array

_Cost: TypeAlias = Term | float  # a column, or a fixed amount

# So that no exponential underflows, which is an error in PostgreSQL.
_MIN_EXPONENT = -600.0
# Comparing each pair needs no LEAST, which older SQL Servers lack, but grows fast.
_MAX_ACTIONS_IN_PAIRS = 4


def write_sql(
    rule: RuleDefinition,
    table: Sequence[str],
    score_columns: Sequence[str],
    dialect: str,
    name: str,
) -> str:
    """Return the query. `table` holds the parts of the table's name."""
    require_portable(rule, "SQL", takes_arrays=False)
    cost_columns = [column for _, column in rule.table.varying.values()]
    if name.casefold() in map(str.casefold, [*score_columns, *cost_columns]):
        raise ValueError(
            f"name={name!r} is a column that the rule reads. Give the action another."
        )

    query = Query(dialect)
    columns = list(dict.fromkeys([*score_columns, *cost_columns]))
    if isinstance(rule.decision_rule, ScoreCuts):
        action = _by_cuts(query, rule, rule.decision_rule, as_double(score_columns[0]))
    else:
        inputs = query.add_step("input", map(as_double, columns))
        by_column = dict(zip(columns, inputs, strict=True))
        scores = [by_column[column] for column in score_columns]
        action = _LeastCostTerms(query, rule, by_column).action(scores)
    is_valid = _is_valid(query, rule, columns, score_columns)
    return query.select(table, is_valid, action, name).sql(dialect)


def _is_valid(
    query: Query, rule: RuleDefinition, columns: list[str], score_columns: Sequence[str]
) -> Term:
    """Return the test that `decide` would accept the row."""
    checks = [query.is_finite(column) for column in columns]
    for cost, column in rule.table.varying.values():
        if cost in ("fp_cost", "fn_cost"):  # `predict` refuses a negative one
            checks.append(as_double(column) >= query.double(0))
    if rule.takes_probabilities:  # `decide` refuses percentages
        low, high = map(query.double, RISK_RANGE)
        checks += [as_double(name).between(low, high) for name in score_columns]
    return exp.and_(*checks)


def _by_cuts(query: Query, rule: RuleDefinition, cuts: ScoreCuts, score: Term) -> Term:
    """Return the action of the highest threshold that a score reaches."""
    lowest, *labels = (query.label(rule.table.actions, k) for k in cuts.actions)
    branches = []
    for threshold, label in zip(cuts.thresholds, labels, strict=True):
        if threshold == -math.inf:
            return label
        if threshold < math.inf:
            cut = query.double(rule.sign * threshold)
            branches.append((score >= cut if rule.sign > 0 else score <= cut, label))
    return case(branches[::-1], lowest)


class _LeastCostTerms:
    """The steps from a row's scores to its risks, its expected costs and its action."""

    def __init__(
        self, query: Query, definition: RuleDefinition, inputs: dict[str, Term]
    ) -> None:
        assert isinstance(definition.decision_rule, LeastCost)
        self.query = query
        self.definition = definition
        self.rule = definition.decision_rule
        self.costs: list[list[_Cost]] = definition.table.fixed.tolist()
        for (true_class, action), (_, column) in definition.table.varying.items():
            self.costs[true_class][action] = inputs[column]
        # Then the risks are the user's own numbers, which may be tiny, or tie exactly.
        self.are_scores_risks = (
            definition.positive is None and self.rule.calibrator.parameters is None
        )

    def action(self, scores: list[Term]) -> Term:
        """Return the action with the least expected cost and price."""
        query = self.query
        risks = self._risks(scores)
        prices = self.rule.prices or [0.0] * len(self.definition.table.actions)
        if self.rule.flags and not any(prices):
            return self._flag(risks)

        if self.rule.prevalence is not None:
            weighted = [
                query.scaled(risk, self._class_weight(code), MIN_RISK)
                for code, risk in enumerate(risks)
            ]
            risks = query.add_step("moved", (w / total(weighted) for w in weighted))
        totals = [
            cost + query.double(price) if price else cost
            for cost, price in zip(self._expected_costs(risks), prices, strict=True)
        ]
        return self._argmin(query.add_step("total", totals))

    def _expected_costs(self, risks: list[Term]) -> list[Term]:
        """Return each action's expected cost, in as few terms as the costs allow.

        Where a class costs the same under most actions, that part is added up once,
        and an action has only its differences. Rounding could then break an exact tie
        otherwise than `decide` does, so uncalibrated risks keep every term.
        """
        by_action = list(zip(*self.costs, strict=True))
        is_fixed = not self.definition.table.varying
        if len(risks) == 2 or self.are_scores_risks or not is_fixed:
            return [self._dot(risks, costs) for costs in by_action]

        fixed = self.definition.table.fixed
        usual = [Counter(row).most_common(1)[0][0] for row in fixed.tolist()]
        (shared,) = self.query.add_step("usual", [self._dot(risks, usual)])
        expected: list[Term] = []
        for costs, differences in zip(fixed.T, fixed.T - usual, strict=True):
            if sum(differences != 0) + 1 < sum(costs != 0):
                expected.append(shared + self._dot(risks, differences.tolist()))
            else:
                expected.append(self._dot(risks, costs.tolist()))
        return expected

    def _dot(self, risks: list[Term], costs: Sequence[_Cost]) -> Term:
        """Return the sum of each risk times its cost, without the costs of 0."""
        least_risk = LEAST_DOUBLE if self.are_scores_risks else MIN_RISK
        terms = []
        for risk, cost in zip(risks, costs, strict=True):
            if not isinstance(cost, float):
                terms.append(self.query.product(risk, cost))
            elif cost:
                terms.append(self.query.scaled(risk, cost, least_risk))
        return total(terms or [self.query.double(0)])

    def _argmin(self, totals: list[Term]) -> Term:
        """Return the action with the least total, and of equal ones the first."""
        tests: list[Term]
        if len(totals) > _MAX_ACTIONS_IN_PAIRS:
            (least,) = self.query.add_step("least", [least_of(totals)])
            tests = [cost <= least for cost in totals[:-1]]
        else:
            tests = [
                exp.and_(*(cost <= later for later in totals[action + 1 :]))
                for action, cost in enumerate(totals[:-1])
            ]
        branches = [(test, self._label(action)) for action, test in enumerate(tests)]
        return case(branches, self._label(len(totals) - 1))

    def _flag(self, risks: list[Term]) -> Term:
        """Decide between two classes. A tie is flagged, unless nothing is at stake."""
        positive = self.definition.positive
        assert positive is not None
        cells = [(code, action) for action in (0, 1) for code in (0, 1)]
        regrets = [self._regret(code, action) for code, action in cells]
        # Those that vary get a step, since each is used twice or more.
        varying = [
            k for k, regret in enumerate(regrets) if not isinstance(regret, float)
        ]
        if varying:
            terms = [exp.convert(regrets[k]) for k in varying]
            for k, name in zip(
                varying, self.query.add_step("regret", terms), strict=True
            ):
                regrets[k] = name

        expected = self._dot(risks, regrets[:2]), self._dot(risks, regrets[2:])
        is_flagged: Term = expected[positive] <= expected[1 - positive]
        if not any(isinstance(regret, float) and regret > 0 for regret in regrets):
            stakes = (self._term(regret) > 0 for regret in regrets)
            is_flagged = exp.and_(is_flagged, exp.or_(*stakes))
        return case([(is_flagged, self._label(positive))], self._label(1 - positive))

    def _regret(self, code: int, action: int) -> _Cost:
        """Return what an action costs a class beyond the other action, reweighted."""
        cost = self.costs[code][action]
        other = self.costs[code][1 - action]
        new_share, old_share = self._class_shares(code)
        if isinstance(cost, float) and isinstance(other, float):
            return max(cost - other, 0.0) * new_share / old_share
        regret = self.query.clip(self._term(cost) - self._term(other), 0)
        if self.rule.prevalence is None:
            return regret
        return self.query.scaled(regret, new_share) / self.query.double(old_share)

    def _class_shares(self, code: int) -> tuple[float, float]:
        """Return a class's share in use and at the base rate, or else 1 and 1."""
        new_share = self.rule.prevalence
        old_share = self.rule.calibrator.base_rate
        if new_share is None or old_share is None:
            return 1.0, 1.0
        if code == self.definition.positive:
            return new_share, old_share
        return 1 - new_share, 1 - old_share

    def _class_weight(self, code: int) -> float:
        new_share, old_share = self._class_shares(code)
        return new_share / old_share

    def _risks(self, scores: list[Term]) -> list[Term]:
        """Return each class's risk, at the base rate."""
        query = self.query
        parameters = self.rule.calibrator.parameters
        if self.definition.positive is None:
            return scores if parameters is None else self._softmax(scores, parameters)

        risk = scores[0] if self.definition.sign > 0 else -scores[0]
        if parameters is not None:
            (risk,) = query.add_step("curve", [self._interpolate(risk, parameters)])
        (risk,) = query.add_step("risk", [query.clip(risk, MIN_RISK, MAX_RISK)])
        complement = query.double(1) - risk
        return [complement, risk] if self.definition.positive else [risk, complement]

    def _interpolate(self, score: Term, curve: Array) -> Term:
        """Return a line of CASE for each stretch between two knots."""
        double = self.query.double
        points = curve.T.tolist()
        first_knot, last_risk = points[0]
        branches = [(score < double(first_knot), double(last_risk))]
        for (start, low), (end, high) in pairwise(points):
            width = end - start
            rise = high - low
            last_risk = low + rise  # rounded as `interpolate` rounds it
            if not width:
                continue
            risk = double(low)
            if rise:
                # The score from which a step along the line is big enough for a double.
                visible = start + 2 * LEAST_DOUBLE / rise * max(width, 1)
                if self.query.raises_on_underflow and visible > start:
                    branches.append((score < double(min(visible, end)), risk))
                risk += (score - double(start)) / double(width) * double(rise)
            branches.append((score < double(end), risk))
        return case(branches, double(last_risk))

    def _softmax(self, scores: list[Term], mixture: Array) -> list[Term]:
        """Add up the mixture's fits, each with a weight, floor, slope and offsets."""
        query = self.query
        n_classes = len(scores)

        def by_fit(terms: list[Term]) -> list[list[Term]]:
            return [terms[k : k + n_classes] for k in range(0, len(terms), n_classes)]

        logits = query.add_step(
            "logit",
            (
                self._logit(score, floor, slope, offset)
                for _, floor, slope, *offsets in mixture.tolist()
                for score, offset in zip(scores, offsets, strict=True)
            ),
        )
        maxima = query.add_step("top", map(greatest_of, by_fit(logits)))
        odds = query.add_step(
            "odds",
            (
                exp.Exp(this=query.clip(logit - maximum, _MIN_EXPONENT))
                for fit_logits, maximum in zip(by_fit(logits), maxima, strict=True)
                for logit in fit_logits
            ),
        )
        sums = query.add_step("sum", map(total, by_fit(odds)))
        fits = list(zip(mixture[:, 0].tolist(), by_fit(odds), sums, strict=True))

        def risk_of(code: int) -> Term:
            return total(
                query.scaled(fit_odds[code] / fit_sum, weight, MIN_RISK)
                for weight, fit_odds, fit_sum in fits
            )

        return query.add_step("risk", map(risk_of, range(n_classes)))

    def _logit(self, score: Term, floor: float, slope: float, offset: float) -> Term:
        query = self.query
        if not floor:
            return query.scaled(score, slope) + query.double(offset)
        logarithm = exp.Ln(this=query.clip(score, 0) + query.double(floor))
        return logarithm * query.double(slope) + query.double(offset)

    def _term(self, cost: _Cost) -> Term:
        return self.query.double(cost) if isinstance(cost, float) else cost

    def _label(self, action: int) -> Term:
        return self.query.label(self.definition.table.actions, action)
