"""A rule in a real database, row for row against `predict`."""

import json
import os
import re
import sqlite3

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pymysql
import pytest
import sqlglot
from scipy.special import expit, softmax
from sklearn.frozen import FrozenEstimator

from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import Rule, ScoreColumn
from tests.helpers import Probabilities, binormal
from tests.rules.test_actions import matrix

Y, SCORES = binormal(0, 300)
RNG = np.random.default_rng(0)
LOSS = RNG.lognormal(6, 1, 300).round() * (np.arange(300) % 9 > 0)
TYPES = {"f8": "DOUBLE PRECISION", "f4": "REAL", "i8": "BIGINT"}
ODD = ["it's", 'a"b', "a.b c", "x -- y", "/* z */", "q\\", "semi;colon", "é\n%s ?"]


class Database:
    def __init__(self, dialect, connection, schema):
        self.dialect, self.connection, self.schema = dialect, connection, schema

    def quoted(self, name):
        mark = "`" if self.dialect == "mysql" else '"'
        return mark + name.replace(mark, 2 * mark) + mark

    def run(self, statement):
        cursor = (
            self.connection.cursor() if self.dialect == "mysql" else self.connection
        )
        result = cursor.execute(statement)
        return cursor if self.dialect == "mysql" else result

    def load(self, frame, table):
        types = TYPES | ({"f4": "FLOAT"} if self.dialect == "mysql" else {})
        columns = ", ".join(
            f"{self.quoted(name)} {types.get(dtype.str[1:], types['f8'])}"
            for name, dtype in frame.dtypes.items()
        )
        table = self.quoted(table)
        self.run(f"DROP TABLE IF EXISTS {table}")
        self.run(f"CREATE TEMPORARY TABLE {table} ({columns})")
        cells = zip(*(frame[name].tolist() for name in frame), strict=True)
        # Text keeps NaN apart from NULL. SQLite is given the very doubles.
        if self.dialect == "sqlite":
            marks = ", ".join("?" * frame.shape[1])
            self.connection.executemany(f"INSERT INTO {table} VALUES ({marks})", cells)
            return
        rows = (
            ", ".join("NULL" if c is None else f"'{c!r}'" for c in r) for r in cells
        )
        self.run(f"INSERT INTO {table} VALUES ({'), ('.join(rows)})")

    def decide(self, rule, frame, score, table="loans", name="action"):
        self.load(frame := frame.assign(id=np.arange(len(frame))), table)
        query = rule.to_sql(
            (self.schema, table), score, dialect=self.dialect, name=name
        )
        found = self.run(f"SELECT * FROM ({query}) AS q ORDER BY id")
        assert [column[0] for column in found.description] == [*frame, name]
        return [row[-1] for row in found.fetchall()]


def server(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is not set.")
    return os.environ[variable]


@pytest.fixture(scope="module", params=["sqlite", "duckdb", "postgres", "mysql"])
def database(request):
    if request.param == "postgres":
        address = server("SKROC_TEST_POSTGRES")
        connection, schema = psycopg.connect(address, autocommit=True), "pg_temp"
    elif request.param == "mysql":
        socket, schema = server("SKROC_TEST_MARIADB"), "test"
        connection = pymysql.connect(unix_socket=socket, user="root", database=schema)
    else:
        module = sqlite3 if request.param == "sqlite" else duckdb
        connection, schema = module.connect(":memory:"), "temp"
    yield Database(request.param, connection, schema)
    connection.close()


def around(thresholds, dtype):
    """Return the values on either side of each threshold, and on it."""
    on = np.array([t for t in thresholds or () if np.isfinite(t)], dtype=dtype)
    return np.r_[on, np.nextafter(on, dtype(np.inf)), np.nextafter(on, dtype(-np.inf))]


@pytest.mark.parametrize(("dtype", "sign"), [(np.float64, -1), (np.float32, 1)])
@pytest.mark.parametrize(
    "options",
    [
        {"fn_cost": 3},
        {"fn_cost": 1e9},
        {"fp_cost": 1e9},
        {"max_fpr": 0.1, "objective": "tpr", "confidence_level": 0.9},
        {"cost_matrix": matrix()},
        {"fp_cost": 200, "fn_cost": "loss"},
        {"fp_cost": "loss", "fn_cost": "loss", "prevalence": 0.2, "pos_label": 0},
        {"fp_cost": 200, "fn_cost": "loss", "max_positive_rate": 0.1},
        {"cost_matrix": matrix(), "max_action_rate": {"review": 0}},
        {
            "cost_matrix": matrix(500),
            "max_action_rate": {"review": 0.1},
            "prevalence": 0.1,
        },
        {"cost_matrix": {0: {0: 0, 1: 9, "ask": 2}, 1: {0: "loss", 1: 0, "ask": 2}}},
    ],
    ids=lambda options: "-".join(options),
)
def test_each_kind_of_rule(database, options, dtype, sign):
    X = pd.DataFrame({"score": (sign * SCORES).round(1).astype(dtype), "loss": LOSS})
    column = ScoreColumn("score", greater_is_positive=sign > 0)
    y = 1 - Y if "pos_label" in options else Y
    model = Classifier(column, cv=2, **options).fit(X, y)
    edges = np.r_[
        around(model.rule_.thresholds, dtype), np.linspace(-9, 9, 99, dtype=dtype)
    ]
    X = pd.concat([X, pd.DataFrame({"score": edges, "loss": 300.0})])
    X["loss"] = X["loss"].astype(np.int64)
    expected = model.predict(X).tolist()
    if "ask" in model.rule_.actions:
        expected = list(map(str, expected))
    assert database.decide(model.rule_, X, "score") == expected


@pytest.mark.parametrize("labels", [[False, True], [-1, 1], [0.0, 1.0], ["no", "yes"]])
def test_ties_of_expected_costs_and_labels_of_each_type(database, labels):
    risks, losses = np.meshgrid(np.arange(11) / 10, [0, 1, 1.5, 4, 9, 1 / 9])
    X = pd.DataFrame({"p": risks.ravel(), "loss": losses.ravel()})
    y = np.array(labels)[np.arange(len(X)) % 2]
    options = {"fn_cost": "loss", "method": "bayes", "pos_label": labels[1]}
    model = Classifier(Probabilities(), **options).fit(X, y)
    assert database.decide(model.rule_, X, "p") == model.predict(X).tolist()


class ClassMargins(Probabilities):
    predict_proba = property()

    def decision_function(self, X):
        return 500 * np.asarray(X)

    def predict(self, X):
        return self.classes_[np.argmax(X, axis=1)]


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (Probabilities, {}),
        (Probabilities, {"method": "bayes"}),
        (Probabilities, {"max_action_rate": {"b": 0.1}}),
        (ClassMargins, {}),
    ],
)
def test_more_classes(database, kind, options):
    codes = np.arange(300) % 3
    risks = softmax(np.random.default_rng(1).normal(np.eye(3)[codes]), axis=1).round(1)
    X, y = pd.DataFrame(risks, columns=["p a", "p b", "p c"]), np.array([*"abc"])[codes]
    costs = (
        [[0, 1, 2], [3, 0, 1], [6, 3, 0]] if "method" not in options else 1 - np.eye(3)
    )
    model = Classifier(kind(), cost_matrix=costs, **options).fit(X, y)
    table = X * (500 if kind is ClassMargins else 1)
    for score in [*X], {"c": "p c", "a": "p a", "b": "p b"}:
        assert database.decide(model.rule_, table, score) == model.predict(X).tolist()
    with pytest.raises(ValueError, match="Reorder them"):
        model.rule_.to_sql("t", ["p c", "p a", "p b"])


@pytest.mark.parametrize(
    "options", [{}, {"fn_cost": 1e9}, {"fn_cost": "loss"}, {"cost_matrix": matrix()}]
)
def test_what_is_no_number_gets_no_action(database, options):
    X = pd.DataFrame({"score": SCORES, "loss": LOSS}).round()
    rule = Classifier(ScoreColumn("score"), cv=2, **options).fit(X, Y).rule_
    bad = [None, float("nan"), float("inf"), float("-inf")]
    bad += ["?"] * (database.dialect == "sqlite")
    if database.dialect == "mysql":  # which cannot store the others
        bad = [None]
    for column in ["score", "loss"][: 1 + (rule.thresholds is None)]:
        rows = pd.DataFrame(
            {"score": 0.5, "loss": 9.0} | {column: pd.Series(bad, dtype=object)}
        )
        assert database.decide(rule, rows, "score") == [None] * len(bad)


@pytest.mark.parametrize("text", ODD)
def test_names_and_labels_stay_text(database, text):
    loss, score, actions = f"{text} loss", f"{text} score", [text, f"not {text}"]
    X = pd.DataFrame({score: SCORES.round(), loss: LOSS})
    costs = {
        0: dict(zip(actions, [0, 200], strict=True)),
        1: dict(zip(actions, [loss, 0], strict=True)),
    }
    model = Classifier(ScoreColumn(score), cost_matrix=costs, cv=2).fit(X, Y)
    found = database.decide(model.rule_, X, score, table=text, name=text)
    assert found == model.predict(X).tolist()


def test_every_threshold_is_read_to_its_last_bit(database):
    X = pd.DataFrame({"score": SCORES})
    model = Classifier(FrozenEstimator(ScoreColumn("score").fit(X, Y))).fit(X, Y)
    # SQLite 3.40 misreads the shortest digits of the first two.
    for threshold in [0.9442662, 0.6694716, *expit(SCORES[:9]), 1.7e18, -1e-30]:
        model = model.retune(threshold=threshold)
        rows = pd.DataFrame({"score": around([threshold], np.float64)})
        assert database.decide(model.rule_, rows, "score") == [1, 1, 0]


def test_a_misspelt_column_is_an_error(database):
    X = pd.DataFrame({"score": SCORES})
    rule = Classifier(ScoreColumn("score")).fit(X, Y).rule_
    with pytest.raises(
        (sqlite3.Error, duckdb.Error, psycopg.Error, pymysql.Error), match="scor"
    ):
        database.decide(rule, X, "scor")


TINY = [0.0, -0.0, 5e-324, 1e-323, 3e-320, 1e-300, 1e-160]


@pytest.mark.parametrize("factor", [1e-30, 0.3, 7])
@pytest.mark.parametrize("prevalence", [None, 0.01])
def test_tiny_scores_times_tiny_amounts(database, factor, prevalence):
    X = pd.DataFrame({"p": expit(SCORES) ** 400, "loss": LOSS})
    new = pd.DataFrame([(p, a) for p in [*TINY, 0.5, 1] for a in [*TINY, 0.2, 1e9]])
    new.columns = X.columns
    queue = {0: {"a": 0, "b": factor}, 1: {"a": "loss", "b": 0}}
    for costs in {"fp_cost": factor, "fn_cost": "loss"}, {"cost_matrix": queue}:
        rule = (
            Classifier(Probabilities(), prevalence=prevalence, **costs).fit(X, Y).rule_
        )
        document = json.loads(rule.to_json())
        # A stored rule may have a knot at 0, and a wide stretch after it.
        document["risks"]["parameters"] = [[0.0, 30.0], [0.0, 0.001]]
        for tested in rule, Rule.from_json(json.dumps(document)):
            expected = tested.decide(new["p"], new).tolist()
            assert database.decide(tested, new, "p") == expected


@pytest.mark.parametrize(
    ("kind", "method"), [(Probabilities, "bayes"), (ClassMargins, "auto")]
)
def test_tiny_scores_of_more_classes(database, kind, method):
    codes = np.arange(300) % 3
    X = pd.DataFrame(softmax(RNG.normal(np.eye(3)[codes]), axis=1), columns=[*"pqr"])
    costs = {
        0: {"a": 0, "b": 0, "c": 1},
        1: {"a": 0.3, "b": 0, "c": 0.1},
        2: {"a": 0, "b": 0.01, "c": 0},
    }
    rule = Classifier(kind(), cost_matrix=costs, method=method).fit(X, codes).rule_
    new = pd.DataFrame([(1.0, q, r) for q in TINY for r in TINY], columns=X.columns)
    assert database.decide(rule, new, [*X]) == rule.decide(new).tolist()


def many_classes(n_classes, **options):
    codes = np.arange(40 * n_classes) % n_classes
    logits = np.random.default_rng(2).normal(2 * np.eye(n_classes)[codes])
    X = pd.DataFrame(softmax(logits, axis=1)).add_prefix("p")
    costs = (1 - np.eye(n_classes)) * (1 + np.arange(n_classes) % 3)[:, None]
    return Classifier(Probabilities(), cost_matrix=costs, **options).fit(X, codes), X


@pytest.mark.parametrize("options", [{}, {"max_action_rate": {2: 0.05}}])
def test_costs_that_repeat_are_added_up_once(database, options):
    model, X = many_classes(7, **options)
    assert database.decide(model.rule_, X, [*X]) == model.predict(X).tolist()


def test_the_query_grows_in_proportion_to_the_classes():
    def size_per_class(n_classes):
        model, X = many_classes(n_classes)
        document = json.loads(model.rule_.to_json())
        _, *fit = document["risks"]["parameters"][0]
        document["risks"]["parameters"] = [[1.0, *fit]]  # one fit, whatever the data
        rule = Rule.from_json(json.dumps(document))
        return len(rule.to_sql("t", [*X])) / n_classes

    assert size_per_class(40) < 1.1 * size_per_class(10)


@pytest.mark.parametrize("dialect", ["duckdb", "postgres", "sqlite", "mysql", "tsql"])
@pytest.mark.parametrize(
    "options",
    [
        {"fn_cost": "loss"},
        {"fp_cost": "loss", "fn_cost": "loss", "prevalence": 0.1},
        {
            "cost_matrix": matrix(),
            "max_action_rate": {"review": 0.1},
            "prevalence": 0.1,
        },
    ],
)
def test_a_rule_with_costs_per_row_is_short_enough_to_review(dialect, options):
    X = pd.DataFrame({"score": SCORES, "loss": LOSS})
    rule = Classifier(ScoreColumn("score"), **options).fit(X, Y).rule_
    assert len(rule.to_sql("loans", "score", dialect=dialect)) < 8000


def test_tsql_has_numbers_for_booleans_and_marks_unicode_text():
    def outcomes(y, **options):
        model = Classifier(ScoreColumn(0), **options).fit(SCORES[:, None], y)
        query = model.rule_.to_sql("t", "x", dialect="tsql")
        return re.search(r"THEN (\S+) ELSE (\S+) END ELSE", query).groups()

    assert outcomes(Y == 1) == ("1", "0")
    labels = np.where(Y, "отказ", "it's")
    assert outcomes(labels, pos_label="отказ") == ("N'отказ'", "N'it''s'")


@pytest.mark.parametrize(
    "dialect", ["bigquery", "databricks", "snowflake", "trino", "tsql"]
)
def test_other_dialects_give_one_select_that_parses(dialect):
    X = pd.DataFrame({"score": SCORES.round(), "loss": LOSS})
    rule = Classifier(ScoreColumn("score"), cost_matrix=matrix()).fit(X, Y).rule_
    query = rule.to_sql(("a", "b", "it's"), "score", dialect=dialect)
    assert query == Rule.from_json(rule.to_json()).to_sql(
        ("a", "b", "it's"), "score", dialect=dialect
    )
    (select,) = sqlglot.parse(query, dialect)
    assert [part.name for part in select.find(sqlglot.exp.Table).parts] == [
        "a",
        "b",
        "it's",
    ]


def test_what_sql_cannot_hold_is_refused():
    X = pd.DataFrame({"score": SCORES, "loss": LOSS})
    model = Classifier(ScoreColumn("score"), cv=2)
    with pytest.raises(ValueError, match="fn_cost is an array, which SQL cannot hold"):
        model.fit(X, Y, fn_cost=LOSS).rule_.to_sql("t", "score")
    with pytest.raises(ValueError, match="a function.*Put its values in a column"):
        model.retune(fn_cost=lambda X: X["loss"]).rule_.to_sql("t", "score")
    rule = model.fit(X, Y).rule_
    for arguments, options, message in [
        ((("a", "b", "c", "d"), "score"), {}, "table must be"),
        (("", "score"), {}, "table must be"),
        (("t", ["a", "b"]), {}, "score must be the name of one column"),
        (("t", "score"), {"name": "Score"}, "a column that the rule reads"),
        (("t", "score"), {"dialect": "duck"}, "duck"),
    ]:
        with pytest.raises(ValueError, match=message):
            rule.to_sql(*arguments, **options)
