"""A rule as one SELECT. It repeats `decide`'s arithmetic, step for step, in doubles."""

import math
import operator
import sys
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import TypeAlias

from skroc._rules.calibration import MAX_RISK, MIN_RISK
from skroc._rules.json import require_portable
from skroc._rules.rule_types import RISK_RANGE, LeastCost, RuleDefinition, ScoreCuts
from skroc._validation.arrays import Array
from skroc._validation.labels import label_array

try:
    from sqlglot import exp
except ImportError as error:
    raise ImportError(
        "to_sql needs SQLGlot. Install skroc with its 'sql' extra, skroc[sql]."
    ) from error

Term: TypeAlias = exp.Expr

# Where SELECT * can leave columns out, steps are subqueries around the table, which is
# quickest. Elsewhere they go into a subquery for each row.
_CAN_EXCLUDE = ("bigquery", "clickhouse", "databricks", "duckdb", "snowflake")
# PostgreSQL raises an error where a double underflows.
_MIN_EXPONENT = -600.0
_ROWS_ALIAS = "skroc_rows"
_STEPS_ALIAS = "skroc_steps"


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

    query = _QueryBuilder(rule, dialect)
    action = query.action(score_columns)
    is_valid = query.is_valid(score_columns, cost_columns)
    return query.select(table, is_valid, action, name).sql(dialect)


class _QueryBuilder:
    """The terms of one rule, and the steps that name those which are used twice."""

    def __init__(self, rule: RuleDefinition, dialect: str) -> None:
        self.rule = rule
        self.dialect = dialect
        self.steps: list[dict[str, Term]] = []

    def action(self, score_columns: Sequence[str]) -> Term:
        """Return the row's action, and record the steps that it needs."""
        scores = [_as_double(column) for column in score_columns]
        if isinstance(self.rule.decision_rule, ScoreCuts):
            return self._by_cuts(self.rule.decision_rule, scores[0])
        return self._by_least_cost(self.rule.decision_rule, scores)

    def is_valid(
        self, score_columns: Sequence[str], cost_columns: Sequence[str]
    ) -> Term:
        """Return the test that `decide` would accept the row."""
        columns = dict.fromkeys([*score_columns, *cost_columns])
        checks = [self._is_finite(column) for column in columns]
        for cost, column in self.rule.table.varying.values():
            if cost in ("fp_cost", "fn_cost"):  # `predict` refuses a negative one
                checks.append(_as_double(column) >= self._double(0))
        if self.rule.takes_probabilities:  # `decide` refuses percentages
            low, high = map(self._double, RISK_RANGE)
            checks += [_as_double(name).between(low, high) for name in score_columns]
        return exp.and_(*checks)

    def select(
        self, table: Sequence[str], is_valid: Term, action: Term, name: str
    ) -> exp.Select:
        """Put the steps together, beside the table's own columns."""
        source = _table(table)
        table_columns = exp.Star()
        if self.steps and self.dialect in _CAN_EXCLUDE:
            for step in self.steps:
                source = _subquery(_select_with(step, source), _ROWS_ALIAS)
            temporary = [exp.column(alias) for step in self.steps for alias in step]
            table_columns = exp.Star(except_=temporary)
        elif self.steps:
            action = self._as_scalar_subquery(action)

        checked_action = _case([(is_valid, action)], exp.null())
        new_column = checked_action.as_(name, quoted=True, copy=False)
        return _select([table_columns, new_column], source)

    def _as_scalar_subquery(self, action: Term) -> Term:
        """Nest the steps inside the action, as a subquery for each row."""
        first_step, *later_steps = self.steps
        inner = exp.Select(expressions=_aliased(first_step))
        for step in later_steps:
            inner = _select_with(step, self._fenced(inner))
        return exp.Subquery(this=_select([action], self._fenced(inner)))

    def _fenced(self, step: exp.Select) -> Term:
        """Keep a planner from copying a step's terms to every place that uses them."""
        if self.dialect in ("postgres", "sqlite"):
            step = step.limit(1, copy=False).offset(0, copy=False)
        return _subquery(step, _STEPS_ALIAS)

    def _by_cuts(self, cuts: ScoreCuts, score: Term) -> Term:
        """Return the action of the highest threshold that a score reaches."""
        branches = []
        for threshold, action in zip(cuts.thresholds, cuts.actions[1:], strict=True):
            if threshold == -math.inf:
                return self._label(action)
            if threshold < math.inf:
                cut = self._double(self.rule.sign * threshold)
                reaches = score >= cut if self.rule.sign > 0 else score <= cut
                branches.append((reaches, self._label(action)))
        return _case(branches[::-1], self._label(cuts.actions[0]))

    def _by_least_cost(self, rule: LeastCost, scores: list[Term]) -> Term:
        """Return the action with the least expected cost and price."""
        risks = self._risks(rule, scores)
        costs = self._costs()
        prices = rule.prices or [0.0] * len(self.rule.table.actions)
        if rule.flags and not any(prices):
            return self._flag(rule, risks, costs)

        if rule.prevalence is not None:
            weighted = [
                self._reweighted(rule, code, self._double(1)) * risk
                for code, risk in enumerate(risks)
            ]
            risks = self._add_step(term / _sum(weighted) for term in weighted)

        def total_of(action: int) -> Term:
            terms = (risk * row[action] for risk, row in zip(risks, costs, strict=True))
            return _sum(terms) + self._double(prices[action])

        return self._argmin(self._add_step(map(total_of, range(len(prices)))))

    def _argmin(self, totals: list[Term]) -> Term:
        """Return the action with the least total, and of equal ones the first."""
        branches = []
        for action, total in enumerate(totals[:-1]):
            is_least = exp.and_(*(total <= later for later in totals[action + 1 :]))
            branches.append((is_least, self._label(action)))
        return _case(branches, self._label(len(totals) - 1))

    def _flag(
        self, rule: LeastCost, risks: list[Term], costs: list[list[Term]]
    ) -> Term:
        """Decide between two classes. A tie is flagged, unless nothing is at stake."""
        positive = self.rule.positive
        assert positive is not None
        negative = 1 - positive

        def expected_regret(action: int) -> Term:
            regrets = [self._clip(row[action] - row[1 - action], 0) for row in costs]
            return _sum(
                risks[code] * self._reweighted(rule, code, regret)
                for code, regret in enumerate(regrets)
            )

        is_cheaper = expected_regret(positive) <= expected_regret(negative)
        has_stake = exp.or_(*(first.neq(second) for first, second in costs))
        is_flagged = exp.and_(is_cheaper, has_stake)
        return _case([(is_flagged, self._label(positive))], self._label(negative))

    def _reweighted(self, rule: LeastCost, code: int, amount: Term) -> Term:
        """Scale one class's amount, as `Calibrator.reweight_costs` does."""
        new_share = rule.prevalence
        old_share = rule.calibrator.base_rate
        if new_share is None or old_share is None:
            return amount
        if code != self.rule.positive:
            new_share = 1 - new_share
            old_share = 1 - old_share
        return amount * self._double(new_share) / self._double(old_share)

    def _costs(self) -> list[list[Term]]:
        costs = [list(map(self._double, row)) for row in self.rule.table.fixed]
        for (true_class, action), (_, column) in self.rule.table.varying.items():
            costs[true_class][action] = _as_double(column)
        return costs

    def _risks(self, rule: LeastCost, scores: list[Term]) -> list[Term]:
        """Return each class's risk, at the base rate."""
        parameters = rule.calibrator.parameters
        if self.rule.positive is None:
            return scores if parameters is None else self._softmax(scores, parameters)

        risk = scores[0] if self.rule.sign > 0 else -scores[0]
        if parameters is not None:
            risk = self._interpolate(risk, parameters)
        (risk,) = self._add_step([risk])
        (risk,) = self._add_step([self._clip(risk, MIN_RISK, MAX_RISK)])
        complement = self._double(1) - risk
        return [complement, risk] if self.rule.positive else [risk, complement]

    def _interpolate(self, score: Term, curve: Array) -> Term:
        """Interpolate between knots, which nested CASEs find by binary search."""
        knots, risks = curve.tolist()

        def between(low: int, high: int) -> Term:
            if risks[low] == risks[high]:
                return self._double(risks[low])
            if high - low > 1:
                middle = (low + high) // 2
                is_below = score < self._double(knots[middle])
                return _case([(is_below, between(low, middle))], between(middle, high))
            if knots[low] == knots[high]:
                return self._double(risks[high])
            width = self._double(knots[high] - knots[low])
            rise = self._double(risks[high] - risks[low])
            fraction = (score - self._double(knots[low])) / width
            return self._double(risks[low]) + fraction * rise

        last_risk = risks[-1]
        if len(risks) > 1:  # rounded as `interpolate` rounds it
            last_risk = risks[-2] + (risks[-1] - risks[-2])
        ends = [
            (score >= self._double(knots[-1]), self._double(last_risk)),
            (score < self._double(knots[0]), self._double(risks[0])),
        ]
        return _case(ends, between(0, len(knots) - 1))

    def _softmax(self, scores: list[Term], mixture: Array) -> list[Term]:
        """Add up the mixture's fits, each with a weight, floor, slope and offsets."""
        n_classes = len(scores)

        def by_fit(terms: list[Term]) -> list[list[Term]]:
            return [terms[k : k + n_classes] for k in range(0, len(terms), n_classes)]

        logits = self._add_step(
            self._logit(score, floor, slope, offset)
            for _, floor, slope, *offsets in mixture.tolist()
            for score, offset in zip(scores, offsets, strict=True)
        )
        maxima = self._add_step(
            exp.Greatest(this=first, expressions=rest, ignore_nulls=True)
            for first, *rest in by_fit([logit.copy() for logit in logits])
        )
        odds = self._add_step(
            exp.Exp(this=self._clip(logit - maximum, _MIN_EXPONENT))
            for fit_logits, maximum in zip(by_fit(logits), maxima, strict=True)
            for logit in fit_logits
        )

        def risk_of(code: int) -> Term:
            return _sum(
                self._double(weight) * (fit_odds[code] / _sum(fit_odds))
                for weight, fit_odds in zip(mixture[:, 0], by_fit(odds), strict=True)
            )

        return self._add_step(map(risk_of, range(n_classes)))

    def _logit(self, score: Term, floor: float, slope: float, offset: float) -> Term:
        if floor:
            score = exp.Ln(this=self._clip(score, 0) + self._double(floor))
        return self._double(slope) * score + self._double(offset)

    def _add_step(self, terms: Iterable[Term]) -> list[Term]:
        """Compute some terms in a step of their own, and return their names."""
        prefix = f"skroc_{len(self.steps)}"
        step = {f"{prefix}_{index}": term for index, term in enumerate(terms)}
        self.steps.append(step)
        return [exp.column(alias) for alias in step]

    def _clip(self, value: Term, low: float, high: float | None = None) -> Term:
        branches: list[tuple[Term, Term]] = [
            (value < self._double(low), self._double(low))
        ]
        if high is not None:
            branches.append((value > self._double(high), self._double(high)))
        return _case(branches, value)

    def _is_finite(self, column: str) -> Term:
        """Test for a finite value. It fails for NaN, even where that sorts highest."""
        value = _as_double(column)
        is_finite = exp.Abs(this=value) <= self._double(sys.float_info.max)
        if self.dialect == "sqlite":  # whose columns can hold text, which casts to 0
            return exp.and_(is_finite, value.eq(_column(column)))
        return is_finite

    def _double(self, value: float) -> Term:
        """Write a constant, which as a bare literal would be read as a decimal."""
        # SQLite can misread the shortest digits by a last bit, but not these.
        digits = f"{value:.19g}" if self.dialect == "sqlite" else repr(float(value))
        return exp.cast(exp.Literal.string(digits), "DOUBLE")

    def _label(self, action: int) -> Term:
        """Write an action. Classes beside actions in words become text too."""
        labels = self.rule.table.actions
        if any(isinstance(label, str) for label in labels):
            return exp.Literal.string(str(labels[action]))
        return exp.convert(label_array(labels).tolist()[action])  # True beside -1 is 1


def _table(parts: Sequence[str]) -> Term:
    *qualifiers, name = (exp.to_identifier(part, quoted=True) for part in parts)
    namespace = dict(zip(("db", "catalog"), reversed(qualifiers), strict=False))
    return exp.Table(this=name, **namespace).as_(_ROWS_ALIAS)


def _column(name: str) -> Term:
    # Without its table, SQLite would read a misspelt name as text.
    return exp.column(exp.to_identifier(name, quoted=True), _ROWS_ALIAS)


def _as_double(column: str) -> Term:
    """Read a column as doubles, so that integers never divide as such."""
    return exp.cast(_column(column), "DOUBLE")


# Unless told not to, SQLGlot's builders copy the whole of a curve at each call.
def _select(terms: list[Term], source: Term) -> exp.Select:
    return exp.Select(expressions=terms).from_(source, copy=False)


def _select_with(step: dict[str, Term], source: Term) -> exp.Select:
    """Select all the columns of a source, and a step's new ones."""
    return _select([exp.Star(), *_aliased(step)], source)


def _subquery(query: exp.Select, alias: str) -> Term:
    return query.subquery(alias, copy=False)


def _aliased(step: dict[str, Term]) -> list[Term]:
    return [term.as_(alias, copy=False) for alias, term in step.items()]


def _sum(terms: Iterable[Term]) -> Term:
    return reduce(operator.add, terms)


def _case(branches: Sequence[tuple[Term, Term]], otherwise: Term) -> Term:
    if not branches:
        return otherwise
    ifs = [exp.If(this=test, true=result) for test, result in branches]
    return exp.Case(ifs=ifs, default=otherwise)
