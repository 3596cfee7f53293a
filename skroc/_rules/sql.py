"""A rule as one SELECT. It repeats `decide`'s arithmetic, step for step, in doubles."""

import math
import operator
import sys
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import TypeAlias

from skroc._rules.calibration import GREATEST_RISK, LEAST_RISK
from skroc._rules.definition import RISK_RANGE, LeastCost, RuleDefinition, ScoreCuts
from skroc._rules.json import require_portable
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
_LEAST_EXPONENT = -600.0
_ROWS, _STEPS = "skroc_rows", "skroc_steps"


def write_sql(
    rule: RuleDefinition,
    table: Sequence[str],
    scores: Sequence[str],
    dialect: str,
    name: str,
) -> str:
    """Return the query. `table` holds the parts of the table's name."""
    require_portable(rule, "SQL", takes_arrays=False)
    costs = [source for _, source in rule.table.varying.values()]
    if name.casefold() in map(str.casefold, [*scores, *costs]):
        raise ValueError(
            f"name={name!r} is a column that the rule reads. Give the action another."
        )
    query = _Query(rule, dialect)
    values = [query.column(score) for score in scores]
    if isinstance(rule.kind, ScoreCuts):
        action = query.by_cuts(rule.kind, values[0])
    else:
        action = query.by_least_cost(rule.kind, values)
    checks = [query.is_number(column) for column in dict.fromkeys([*scores, *costs])]
    checks += [
        query.column(source) >= query.double(0)
        for cost, source in rule.table.varying.values()
        if cost in ("fp_cost", "fn_cost")  # `predict` refuses a negative one
    ]
    if rule.reads_risks:  # `decide` refuses percentages
        low, high = map(query.double, RISK_RANGE)
        checks += [query.column(score).between(low, high) for score in scores]
    return query.select(table, exp.and_(*checks), action, name).sql(dialect)


class _Query:
    """The terms of one rule, and the steps that name those which are used twice."""

    def __init__(self, rule: RuleDefinition, dialect: str) -> None:
        self.rule, self.dialect = rule, dialect
        self.steps: list[dict[str, Term]] = []

    def double(self, value: float) -> Term:
        """Write a constant, which as a bare literal would be read as a decimal."""
        # SQLite can misread the shortest digits by a last bit, but not these.
        digits = f"{value:.19g}" if self.dialect == "sqlite" else repr(float(value))
        return exp.cast(exp.Literal.string(digits), "DOUBLE")

    def column(self, name: str) -> Term:
        """Read a column as doubles, so that integers never divide as such."""
        return exp.cast(_column(name), "DOUBLE")

    def is_number(self, name: str) -> Term:
        """Test for a finite value. It fails for NaN, even where that sorts highest."""
        value = self.column(name)
        is_finite = exp.Abs(this=value) <= self.double(sys.float_info.max)
        if self.dialect == "sqlite":  # whose columns can hold text, which casts to 0
            return exp.and_(is_finite, value.eq(_column(name)))
        return is_finite

    def label(self, action: int) -> Term:
        """Write an action. Classes beside actions in words become text too."""
        labels = self.rule.table.actions
        if any(isinstance(label, str) for label in labels):
            return exp.Literal.string(str(labels[action]))
        return exp.convert(label_array(labels).tolist()[action])  # True beside -1 is 1

    def named(self, terms: Iterable[Term]) -> list[Term]:
        """Compute some terms in a step of their own, and return their names."""
        prefix = f"skroc_{len(self.steps)}"
        self.steps.append({f"{prefix}_{k}": term for k, term in enumerate(terms)})
        return [exp.column(name) for name in self.steps[-1]]

    def by_cuts(self, cuts: ScoreCuts, score: Term) -> Term:
        """Return the action of the highest threshold that a score reaches."""
        branches = []
        for threshold, action in zip(cuts.thresholds, cuts.actions[1:], strict=True):
            if threshold == -math.inf:
                return self.label(action)
            if threshold < math.inf:
                cut = self.double(self.rule.sign * threshold)
                reaches = score >= cut if self.rule.sign > 0 else score <= cut
                branches.append((reaches, self.label(action)))
        return _case(branches[::-1], self.label(cuts.actions[0]))

    def by_least_cost(self, kind: LeastCost, scores: list[Term]) -> Term:
        """Return the action with the least expected cost and price."""
        risks, costs = self._risks(kind, scores), self._costs()
        prices = kind.prices or [0.0] * len(self.rule.table.actions)
        if kind.flags and not any(prices):
            return self._flag(kind, risks, costs)
        if kind.prevalence is not None:
            odds = [self._restated(kind, k, self.double(1)) * risks[k] for k in (0, 1)]
            risks = self.named(own / (odds[0] + odds[1]) for own in odds)
        totals = self.named(
            _sum(risk * row[action] for risk, row in zip(risks, costs, strict=True))
            + self.double(price)
            for action, price in enumerate(prices)
        )
        # Of equal totals the first is taken.
        branches = [
            (exp.and_(*(total <= later for later in totals[k + 1 :])), self.label(k))
            for k, total in enumerate(totals[:-1])
        ]
        return _case(branches, self.label(len(totals) - 1))

    def _flag(
        self, kind: LeastCost, risks: list[Term], costs: list[list[Term]]
    ) -> Term:
        """Decide between two classes. A tie is flagged, unless nothing is at stake."""
        positive = self.rule.positive
        assert positive is not None

        def regret(action: int) -> Term:
            gaps = [
                self._clipped(row[action] - row[1 - action], 0, None) for row in costs
            ]
            return _sum(risks[k] * self._restated(kind, k, gaps[k]) for k in (0, 1))

        has_stake = exp.or_(*(first.neq(second) for first, second in costs))
        is_flagged = exp.and_(regret(positive) <= regret(1 - positive), has_stake)
        return _case([(is_flagged, self.label(positive))], self.label(1 - positive))

    def _restated(self, kind: LeastCost, code: int, amount: Term) -> Term:
        if kind.prevalence is None or kind.risks.base_rate is None:
            return amount
        new, old = (
            share if code == self.rule.positive else 1 - share
            for share in (kind.prevalence, kind.risks.base_rate)
        )
        return amount * self.double(new) / self.double(old)

    def _costs(self) -> list[list[Term]]:
        costs = [list(map(self.double, row)) for row in self.rule.table.fixed]
        for (true, action), (_, source) in self.rule.table.varying.items():
            costs[true][action] = self.column(source)
        return costs

    def _risks(self, kind: LeastCost, scores: list[Term]) -> list[Term]:
        """Return each class's risk, at the base rate."""
        parameters = kind.risks.parameters
        if self.rule.positive is None:
            return scores if parameters is None else self._softmax(scores, parameters)
        risk = scores[0] if self.rule.sign > 0 else -scores[0]
        (risk,) = self.named(
            [risk if parameters is None else self._curve(risk, parameters)]
        )
        (risk,) = self.named([self._clipped(risk, LEAST_RISK, GREATEST_RISK)])
        rest = self.double(1) - risk
        return [rest, risk] if self.rule.positive else [risk, rest]

    def _clipped(self, value: Term, least: float, most: float | None) -> Term:
        branches: list[tuple[Term, Term]] = [
            (value < self.double(least), self.double(least))
        ]
        if most is not None:
            branches.append((value > self.double(most), self.double(most)))
        return _case(branches, value)

    def _curve(self, score: Term, parameters: Array) -> Term:
        """Interpolate between knots, which are searched by halves."""
        knots, risks = parameters.tolist()

        def between(low: int, high: int) -> Term:
            if risks[low] == risks[high]:
                return self.double(risks[low])
            if high - low > 1:
                middle = (low + high) // 2
                is_below = score < self.double(knots[middle])
                return _case([(is_below, between(low, middle))], between(middle, high))
            if knots[low] == knots[high]:
                return self.double(risks[high])
            way = (score - self.double(knots[low])) / self.double(
                knots[high] - knots[low]
            )
            return self.double(risks[low]) + way * self.double(risks[high] - risks[low])

        top = risks[-1] if len(risks) < 2 else risks[-2] + (risks[-1] - risks[-2])
        ends = [
            (score >= self.double(knots[-1]), self.double(top)),
            (score < self.double(knots[0]), self.double(risks[0])),
        ]
        return _case(ends, between(0, len(knots) - 1))

    def _softmax(self, scores: list[Term], mixture: Array) -> list[Term]:
        """Add up the mixture's fits, each with a weight, floor, slope and offsets."""

        def logit(score: Term, floor: float, slope: float, offset: float) -> Term:
            if floor:
                score = exp.Ln(this=self._clipped(score, 0, None) + self.double(floor))
            return self.double(slope) * score + self.double(offset)

        def by_fit(terms: list[Term]) -> list[list[Term]]:
            return [
                terms[k : k + len(scores)] for k in range(0, len(terms), len(scores))
            ]

        logits = self.named(
            logit(score, floor, slope, offset)
            for _, floor, slope, *offsets in mixture.tolist()
            for score, offset in zip(scores, offsets, strict=True)
        )
        tops = self.named(
            exp.Greatest(this=first, expressions=rest, ignore_nulls=True)
            for first, *rest in by_fit([term.copy() for term in logits])
        )
        odds = self.named(
            exp.Exp(this=self._clipped(term - top, _LEAST_EXPONENT, None))
            for terms, top in zip(by_fit(logits), tops, strict=True)
            for term in terms
        )
        return self.named(
            _sum(
                self.double(weight) * (own[k] / _sum(own))
                for weight, own in zip(mixture[:, 0], by_fit(odds), strict=True)
            )
            for k in range(len(scores))
        )

    def select(
        self, table: Sequence[str], is_valid: Term, action: Term, name: str
    ) -> exp.Select:
        """Put the steps together, beside the table's own columns."""
        *outer, last = (exp.to_identifier(part, quoted=True) for part in table)
        places = dict(zip(("db", "catalog"), outer[::-1], strict=False))
        source: Term = exp.Table(this=last, **places).as_(_ROWS)
        own = exp.Star()
        if self.steps and self.dialect in _CAN_EXCLUDE:
            for step in self.steps:
                source = _nested(_select([exp.Star(), *_aliased(step)], source), _ROWS)
            own = exp.Star(except_=[exp.column(n) for step in self.steps for n in step])
        elif self.steps:
            inner = exp.Select(expressions=_aliased(self.steps[0]))
            for step in self.steps[1:]:
                inner = _select([exp.Star(), *_aliased(step)], self._fenced(inner))
            action = exp.Subquery(this=_select([action], self._fenced(inner)))
        decided = _case([(is_valid, action)], exp.null())
        return _select([own, decided.as_(name, quoted=True, copy=False)], source)

    def _fenced(self, step: exp.Select) -> Term:
        """Keep a planner from copying a step's terms to every place that uses them."""
        if self.dialect in ("postgres", "sqlite"):
            step = step.limit(1, copy=False).offset(0, copy=False)
        return _nested(step, _STEPS)


# Unless told not to, SQLGlot's builders copy the whole of a curve at each call.
def _select(terms: list[Term], source: Term) -> exp.Select:
    return exp.Select(expressions=terms).from_(source, copy=False)


def _nested(query: exp.Select, name: str) -> Term:
    return query.subquery(name, copy=False)


def _column(name: str) -> Term:
    # Without its table, SQLite would read a misspelt name as text.
    return exp.column(exp.to_identifier(name, quoted=True), _ROWS)


def _aliased(step: dict[str, Term]) -> list[Term]:
    return [term.as_(name, copy=False) for name, term in step.items()]


def _sum(terms: Iterable[Term]) -> Term:
    return reduce(operator.add, terms)


def _case(branches: Sequence[tuple[Term, Term]], otherwise: Term) -> Term:
    if not branches:
        return otherwise
    ifs = [exp.If(this=test, true=result) for test, result in branches]
    return exp.Case(ifs=ifs, default=otherwise)
