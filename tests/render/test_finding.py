"""The page's finding says only what its tables hold."""

import datetime
import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.svm import LinearSVC

from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import (
    ScoreColumn,
    SelectiveClassifier,
    decision_report,
    ranking_report,
    risk_report,
)
from tests.render.test_html import (
    CODES,
    RISKS,
    SCORES,
    X,
    finding_of,
    page_of,
    report_of,
    without_pictures,
    words_of,
)

NUMBER = re.compile(r"(?<![\w.-])-?\d[\d,]*(?:\.\d+)?(?:e[-+]\d+)?%?(?![\w-])")
VERDICT = re.compile(
    r"Its ([^,]+), [^ ]+, is (higher|lower) than that of (.*?)\.(?: |$)"
)
MEASURES = {
    "cost per row": "cost",
    "rate of errors": "cost",
    "sensitivity": "tpr",
    "specificity": "specificity",
    "share undecided": "abstain_rate",
    "accuracy among the decided": "accuracy",
    "AUC": "auc",
    "AUK": "auk",
    "Brier score": "brier",
}
KINDS = [
    "flags",
    "classes",
    "abstentions",
    "rankings",
    "risks",
    "cut",
    "queue",
    "zones",
]


def finding(report):
    return finding_of(without_pictures(report))


def random_report(rng, kind):
    n = int(rng.choice([60, 300, 3000]))
    y = 1 * (np.arange(n) % rng.choice([2, 5, 12]) == 0)
    shifts = rng.choice([-1, 0, 1, 1.1, 2], rng.integers(1, 5))
    scores = {
        name: rng.normal(shift * y) for name, shift in zip("abcd", shifts, strict=False)
    }
    periods = pd.period_range("2025-11", periods=3, freq="M")
    by = [None, rng.choice(["north", "south"], n), periods[rng.integers(3, size=n)]]
    options = {"by": by[rng.integers(3)]}
    cost = float(rng.choice([1, 3, 5000]))
    if kind == "rankings":
        metric = rng.choice(["auc", "auk"])
        return ranking_report(y, scores, metric=metric, n_resamples=20, **options)
    if kind == "risks":
        risks = {name: expit(values - 1) for name, values in scores.items()}
        return risk_report(y, risks, thresholds=0.2, **options)
    if kind == "flags":
        rules = {name: 1 * (values > 0.5) for name, values in scores.items()}
        prevalence = rng.choice([None, 0.05])
        return decision_report(y, rules, fn_cost=cost, prevalence=prevalence, **options)
    if kind in ("classes", "abstentions"):
        y = np.arange(n) % 3
        other = {"classes": (y + 1) % 3, "abstentions": -1}[kind]
        rules = {name: np.where(s > -0.5, y, other) for name, s in scores.items()}
        return decision_report(
            y, rules, abstain_label=-1 if kind != "classes" else None, **options
        )

    rows = pd.DataFrame(
        {"s": rng.normal(1.5 * y), "loss": cost * rng.integers(1, 9, n)}
    )
    queue = {
        0: {"go": 0, "ask": cost, "no": 2 * cost},
        1: {"go": "loss", "ask": cost, "no": 0},
    }
    model = {
        "cut": Classifier(ScoreColumn("s"), fn_cost=cost, method="empirical"),
        "queue": Classifier(ScoreColumn("s"), cost_matrix=queue),
        "zones": SelectiveClassifier(ScoreColumn("s"), min_tpr=0.9, max_fpr=0.1),
    }[kind].fit(rows, y)
    options["baseline"] = {"flat": model.actions_[0]}
    new = rows.assign(s=rng.normal(1.5 * y))
    arguments = [(), (new,), (new, y)][rng.integers(3)]
    return model.report(*arguments, **options)


def is_among(text, figures):
    """Tell whether some figure rounds to a written number."""
    digits, _, exponent = text.rstrip("%").replace(",", "").partition("e")
    scale = 10.0 ** int(exponent or 0) / (100 if text.endswith("%") else 1)
    half_step = 0.5001 * 10.0 ** -len(digits.partition(".")[2])
    return np.any(np.abs(figures / scale - float(digits)) <= half_step)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize("seed", range(48))
def test_each_number_is_a_figure_and_each_lead_is_compares(seed):
    report = random_report(np.random.default_rng(seed), KINDS[seed % len(KINDS)])
    text = finding(report)
    subject = re.search(r"(?:reversed|scores), '(\w)'|those of '(\w)'", text)
    model = report.models[0] if subject is None else subject[1] or subject[2]
    table = pd.DataFrame(report.to_dict())

    # Each sentence's numbers must come from its own model and period.
    for sentence in re.split(r"(?<=\.) (?=[A-Z])", text):
        latest = sentence.startswith("In the latest period, 2026-01:")
        rows = (
            table[table["segment"].astype(str) == "2026-01"]
            if latest
            else table[table["segment"].isna()]
        )
        if " that of " not in sentence:
            rows = rows[rows["model"] == model]
        figures = rows[["estimate", "low", "high"]].to_numpy()
        for written in NUMBER.findall(sentence):
            assert is_among(written.rstrip(","), figures), (written, sentence)
    assert NUMBER.search(text)

    for words, side, rivals in VERDICT.findall(text):
        measure = MEASURES[words.removeprefix("expected ")]
        for rival in re.findall(r"'(\w+)'", rivals):
            test = report.compare(measure, models=(model, rival))
            assert test.low > 0 if side == "higher" else test.high < 0
            assert test.pvalue < 0.05


def test_a_clear_lead_is_claimed_and_an_unclear_one_is_not():
    report, text = report_of("cut"), finding_of(page_of("cut"))
    nobody = report.interval("cost", "nobody").estimate
    assert VERDICT.findall(text) == [
        ("cost per row", "lower", f"'nobody', at {nobody:.3f}")
    ]
    assert "do not show whether its cost per row" in text


def test_a_baseline_of_one_label_is_called_by_what_it_does():
    text = finding_of(page_of("queue"))
    assert "giving every row 'approve'" in text
    assert "baseline" not in text


def test_a_run_over_time_leads_with_its_latest_period():
    assert finding_of(page_of("year")).startswith("In the latest period, 2026-12: 0%")
    assert "the expected cost per row is" in finding_of(page_of("year"))
    months = pd.Categorical(["2026-01", "2025-12"] * 600, ["2026-01", "2025-12"], True)
    assert "period, 2026-01:" in finding(decision_report(CODES, CODES, by=months))


@pytest.mark.parametrize(
    ("names", "is_time"),
    [
        (["2025-01", "2025-12"], True),
        (["2025/01/31", "2025/02/01"], True),
        (["2025-01-31 10:00", "2025-01-31 11:00"], True),
        (["2025Q4", "2026Q1"], True),
        (["2025-W09", "2025-W10"], True),
        (["2025M01", "2025M02"], True),
        ([datetime.date(2025, 1, 1), datetime.date(2025, 2, 1)], True),
        (np.array(["2025-01", "2025-02"], dtype="M8[M]"), True),
        (["110001", "560034"], False),
        (["201001", "201010"], False),
        (["2000-001", "2000-002"], False),
        (["1234-01", "1234-02"], False),
        (["2025-13", "2025-14"], False),
        ([1, 2], False),
        ([2025, 2026], False),
    ],
)
def test_only_dates_and_periods_are_time(names, is_time):
    model = Classifier(ScoreColumn("score")).fit(X, CODES)
    page = without_pictures(model.report(X, by=np.repeat(names, 600)))
    assert ("Over time" in page, "latest period" in page) == (is_time, is_time)


def test_the_page_words_the_rule_as_the_rule_does():
    model = Classifier(LinearSVC(), fn_cost=3, pos_label=0).fit(X[["score"]], CODES)
    assert "-decision_function" in str(model.rule_)
    assert str(model.rule_) in words_of(without_pictures(model.report(metric="auc")))


def test_no_all_clear_is_given_but_the_checks_are_named():
    words = words_of(page_of("risks"))
    assert not re.search(r"[Nn]o (clear )?fault|well calibrated", words)
    assert re.search(
        "looked for .* off in level, slope or shape.*It looked for no", words
    )


def test_only_the_full_auc_has_a_half_for_guessing():
    partial = ranking_report(CODES, SCORES, max_fpr=0.1, n_resamples=20)
    assert "pairs" not in words_of(without_pictures(partial), stop="<h2>Full")
    assert "the partial AUC to FPR 0.1 is" in finding(partial)


def test_a_reversed_marker_is_neither_crowned_nor_beaten():
    noise = np.sin(np.arange(1200))
    markers = {"low": -SCORES, "weak": SCORES + 2 * noise}
    page = without_pictures(ranking_report(CODES, markers))
    assert not re.search("highest|higher|'low'", finding_of(page))
    assert "Not compared above: 1 other model." in words_of(page)
    turned = ranking_report(CODES, markers, greater_is_positive={"low": False})
    assert "'low' has the highest AUC" in finding(turned)


def test_of_risks_that_rank_alike_the_more_accurate_lead():
    text = finding(risk_report(CODES, {"low": RISKS / 3, "right": RISKS}))
    assert "'right' shares the highest AUC" in text
    assert "lower than that of 'low'" in text


def test_actions_and_rivals_that_are_left_out_are_counted():
    tiers = [f"tier {letter}" for letter in "abcdefghijk"]
    costs = {
        label: dict.fromkeys(tiers, 1 - label) | {"tier a": label} for label in (0, 1)
    }
    decided = np.repeat(tiers, [100] * 10 + [200])
    page = without_pictures(decision_report(CODES, decided, cost_matrix=costs))
    assert "17% (15% to 19%) of all rows get 'tier k'" in finding_of(page)
    assert "3 more actions, none of them commoner" in words_of(page)
    assert all(tier in words_of(page, "<h2>Key", "<h2>Full") for tier in tiers)

    rules = {k: 1 * (k / 9 < SCORES) for k in range(20)}
    page = without_pictures(decision_report(CODES, rules, fn_cost=3))
    assert "Not compared above: 19 other models." in words_of(page)


def test_the_page_says_where_it_did_not_look():
    model = Classifier(ScoreColumn("score")).fit(X, CODES)
    numbered = without_pictures(model.report(X, by=np.arange(1200) // 100))
    assert "all rows together, and not at each segment" in words_of(numbered)
    assert "In each period it looked only for a limit" in words_of(page_of("year"))


def test_a_metric_at_another_prevalence_and_an_unusual_positive_class_are_named():
    options = {"metric": "auk", "prevalence": 0.01, "n_resamples": 20, "pos_label": 1}
    page = without_pictures(ranking_report(2 - CODES, SCORES, **options))
    assert "at the prevalence given below" in finding_of(page)
    assert "The positive class is 1." in words_of(page)
