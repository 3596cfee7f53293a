"""The page and the print, as a reader meets them."""

import base64
import html
import pickle
import re
import shutil
import struct
import subprocess
from functools import cache
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import (
    ScoreColumn,
    SelectiveClassifier,
    decision_report,
    risk_report,
)
from tests.helpers import binormal
from tests.promises import reports as stored

CODES, SCORES = binormal(0, 1200, shift=1.6)
Y, RISKS = np.where(CODES, "bad", "good"), expit(1.6 * SCORES - 2.1)
X = pd.DataFrame({"score": SCORES, "loan": 100 + np.arange(1200) % 17 * 50})
LONG = "<script>alert('$x$')</script>_" + "unbroken" * 12
REGION = np.array(["north", "north", "south", LONG])[np.arange(1200) % 4]
QUEUE = {
    "good": {"approve": 0, "review": 40, "decline": 150},
    "bad": {"approve": "loan", "review": 40, "decline": 0},
}


@cache
def report_of(kind):
    column, bad = ScoreColumn("score"), {"pos_label": "bad"}
    if kind == "cut":
        model = Classifier(column, fn_cost=4, **bad).fit(X, Y)
        near = np.where(model.threshold_ + 0.02 <= SCORES, "bad", "good")
        return model.report(baseline={"nobody": "good", LONG: near}, by=REGION)
    if kind == "grey zone":
        floors = {"min_npv": 0.95, "min_precision": 0.85, "abstain_label": LONG}
        return SelectiveClassifier(column, **floors, **bad).fit(X, Y).report()
    if kind == "risks":
        grades = {LONG: 0.2, "B": 1}
        return risk_report(
            CODES, RISKS, thresholds=[0.001, 0.3], grades=grades, by=REGION
        )
    queue = Classifier(
        column, cost_matrix=QUEUE, max_action_rate={"review": 0.1}, **bad
    )
    if kind == "queue":
        return queue.fit(X, Y).report(baseline="approve", by=REGION)
    months = np.repeat([f"2026-{month:02}" for month in range(1, 13)], 100)
    return queue.fit(X, Y).report(X.sort_values("score"), by=months)


KINDS = ["cut", "queue", "grey zone", "risks", "year"]


@cache
def page_of(kind):
    return pickle.loads(pickle.dumps(report_of(kind))).to_html()


def words_of(page, start="<body", stop="</body>"):
    part = page[page.index(start) : page.index(stop)]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", part)).split())


def without_pictures(report):
    with patch("skroc._render.html.page_pictures", return_value={}):
        return report.to_html()


def finding_of(page):
    return words_of(page, '<section class="finding"', "</section>")


@pytest.mark.parametrize("kind", KINDS)
def test_a_page_stands_alone_and_reads_from_the_top_down(kind):
    page = page_of(kind)
    assert not re.search(
        r"<script|<link|https?:|url\(", re.sub(r'base64,[^"]*', "", page)
    )
    assert 1 <= page[: page.index("</section>")].count("<p>") <= 4
    headings = re.findall(r"<h2>(\w+)", page)
    order = [
        "Alerts",
        "The",
        "Key",
        "Segments",
        "Over",
        "Calibration",
        "Is",
        "Full",
        "Methods",
    ]
    assert headings == [heading for heading in order if heading in headings]
    assert ("The" in headings) == (kind != "risks")
    assert len(re.findall(r'<img alt="[^"]{40,}"', page)) == page.count("<img") > 1
    assert not re.search(
        r"NaN|\bnan\b|\bcases?\b|\b([\d.]+) to \1\b[^.%]", words_of(page)
    )
    assert "<details>" in page


def test_segments_are_set_against_the_largest():
    ratio = report_of("cut").ratio("positive_rate", segments=("south", "north"))
    assert "{:.2f} ({:.2f} to {:.2f})".format(*ratio) in words_of(page_of("cut"))


def test_an_auc_of_pooled_folds_is_explained():
    page = Classifier(LogisticRegression()).fit(X[["score"]], CODES).report().to_html()
    assert "which is the mean over the folds" in words_of(page)


def test_many_classes_and_segments_make_a_bounded_page_that_says_so():
    rng = np.random.default_rng(0)
    y = rng.integers(10, size=4000)
    decided = np.where(rng.random(4000) < 0.7, y, rng.integers(10, size=4000))
    report = decision_report(y, decided, by=np.arange(4000) % 40)
    page = report.to_html()
    for data in re.findall(r'base64,([^"]*)', page):
        assert struct.unpack(">I", base64.b64decode(data)[20:24])[0] < 4000
    assert "28 more segments are left out, none of them larger" in words_of(page)
    assert page.count("<tr") < 400
    assert "lines are left out" in report.plot().figure_.axes[-1].get_xlabel()


def test_every_design_has_a_page_without_a_gap():
    for report in stored.make_reports().values():
        words = words_of(without_pictures(report), "<body", "<h2>Methods")
        assert not re.search(r"NaN|\bnan\b|None|unknown share", words)


def test_the_print_leaves_out_empty_rows_and_the_limits_of_constants():
    text = str(report_of("queue"))
    assert "NaN" not in text
    assert re.search(r"baseline +1\.000\n", text)
    assert f"varies ({X['loan'][CODES == 1].mean():.1f} on average)" in " ".join(
        text.split()
    )


def test_long_labels_go_on_below_and_stay_whole():
    names = [
        f"customers of the {side} region who pay monthly" for side in ("north", "south")
    ]
    rules = {
        "the rule that we use today": SCORES > 1,
        "the rule that we propose": SCORES > 0,
    }
    text = str(decision_report(CODES, rules, by=np.tile(names, 600), fn_cost=12345))
    assert max(map(len, text.splitlines())) <= 80
    table = text.split("\n\n")[1].splitlines()
    first_column = " ".join(line[: table[0].index("Measure")] for line in table)
    assert all(name in " ".join(first_column.split()) for name in names)


def test_a_plot_says_when_it_draws_a_sample():
    y, scores = binormal(0, 5000)
    rows = pd.DataFrame({"score": scores, "loan": 1 + np.arange(5000) % 7})
    for options in {"fn_cost": "loan"}, {}:
        model = Classifier(ScoreColumn("score"), **options)
        for n_rows in 500, 5000:
            ax = np.ravel(model.fit(rows[:n_rows], y[:n_rows]).plot().ax_)[0]
            assert ("a sample of" in ax.get_title("left")) == (n_rows > 500)


MEASURE_OVERFLOW = """<script>onload = () => {
  const excess = [...document.querySelectorAll("iframe")].flatMap(frame => {
    const page = frame.contentDocument, over = box => box.scrollWidth - box.clientWidth;
    const shown = [...page.querySelectorAll("body > .scrolls, .cards li")].map(over);
    page.querySelectorAll("details").forEach(own => own.open = true);
    return [Math.max(0, ...shown), over(page.documentElement)];
  });
  document.body.innerHTML = "excess " + excess.join(" ");
}</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="It needs Chromium.")
def test_nothing_overflows_a_phone_or_a_desktop(tmp_path):
    pages = [html.escape(page_of(kind)) for kind in KINDS]
    frames = [
        f'<iframe width={width} height=800 srcdoc="{page}"></iframe>'
        for page in pages
        for width in (390, 1280)
    ]
    path = tmp_path / "frames.html"
    path.write_text(
        f"<!DOCTYPE html><meta charset=utf-8>{MEASURE_OVERFLOW}{''.join(frames)}",
        "utf-8",
    )
    flags = (
        "--headless --no-sandbox --disable-gpu --disable-dev-shm-usage --no-first-run"
    )
    flags += " --disable-background-networking --disable-component-update --dump-dom"
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path}", path.as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    assert re.findall(r"<body>excess ([\d ]+)", shown) == [
        " ".join("0" * 2 * len(frames))
    ]


@pytest.mark.filterwarnings("ignore:.*cannot be met")
def test_a_floor_that_is_unmet_is_an_alert():
    floors = {"min_npv": 0.9999, "min_precision": 0.6, "confidence_level": 0.95}
    model = SelectiveClassifier(ScoreColumn("score"), **floors)
    report = model.fit(X, CODES, groups=np.arange(1200) // 3).report()
    assert "min_npv=0.9999 at 95% confidence cannot be met" in report.alerts[0]
    assert "Read the alerts" in finding_of(without_pictures(report))
    assert report.interval("share[0]")[:3] == (0, 0, 0)
    assert report.interval("tpr")[:3] == pytest.approx((1, 1, 1))


def test_a_title_is_text_and_the_kind_of_report_stays():
    with patch("skroc._render.html.page_pictures", return_value={}):
        page = report_of("year").to_html(title=LONG)
    assert page.count(html.escape(LONG).replace("&#x27;", "&#39;")) == 2
    assert "Expected figures: the rule on rows without outcomes" in page
    with pytest.raises(ValueError, match="title must be some text"):
        report_of("year").to_html(title=3)


@pytest.mark.parametrize(
    "scores", [1e100 * SCORES, 1 + 1e-15 * SCORES, np.full(1200, 1e17)]
)
def test_scores_of_any_scale_have_a_picture_and_a_sentence(scores):
    model = Classifier(ScoreColumn(0)).fit(scores[:, None], CODES)
    assert "<h2>The rule" in model.report(metric="auc").to_html()
    assert "inf" not in str(model.rule_)
