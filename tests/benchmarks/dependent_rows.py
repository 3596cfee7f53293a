"""Measure a guarantee on rows that come in groups.

    python tests/benchmarks/dependent_rows.py

Scores are normal, and 1.5 higher for a positive, so a cut's true sensitivity is known.
"""

from functools import partial

import numpy as np
from reporting import print_table
from scipy.special import ndtr

from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import ScoreColumn

SHIFT, PREVALENCE, FLOOR, N_RUNS = 1.5, 0.4, 0.9, 1000


def in_groups(rng, n_groups, sizes, correlation, shares_outcome=True):
    groups = np.arange(n_groups).repeat(sizes(rng, n_groups))
    y = rng.random(len(groups)) < PREVALENCE
    if shares_outcome:
        y = (rng.random(n_groups) < PREVALENCE)[groups]
    shared = np.sqrt(correlation) * rng.normal(size=n_groups)[groups]
    own = np.sqrt(1 - correlation) * rng.normal(size=len(groups))
    return SHIFT * y + shared + own, y, {"groups": groups}


def tens(rng, n_groups):
    return np.full(n_groups, 10)


def uneven(rng, n_groups):
    return np.ceil(rng.lognormal(1, 1, n_groups)).astype(int)


DESIGNS = {
    "200 groups of 10, rows all but equal": partial(
        in_groups, n_groups=200, sizes=tens, correlation=0.98
    ),
    "200 groups of 10, correlation 0.5": partial(
        in_groups, n_groups=200, sizes=tens, correlation=0.5
    ),
    "200 groups of 10, no correlation": partial(
        in_groups, n_groups=200, sizes=tens, correlation=0
    ),
    "400 uneven groups, rows all but equal": partial(
        in_groups, n_groups=400, sizes=uneven, correlation=0.98
    ),
    "100 groups of 10 with both classes, rows all but equal": partial(
        in_groups, n_groups=100, sizes=tens, correlation=0.98, shares_outcome=False
    ),
}


def threshold_of(scores, y, **design):
    model = Classifier(
        ScoreColumn(0),
        min_tpr=FLOOR,
        confidence_level=0.95,
        method="empirical",
        cv=2,
    )
    try:
        return model.fit(scores[:, None], y, **design).threshold_
    except ValueError:
        return np.nan


def summary(thresholds):
    cuts = thresholds[~np.isnan(thresholds)]
    if not len(cuts):
        return dict.fromkeys(["fails", "specificity"], "") | {"refused": "100%"}
    return {
        "fails": f"{np.mean(ndtr(SHIFT - cuts) < FLOOR):.1%}",
        "specificity": f"{np.mean(ndtr(cuts)):.2f}",
        "refused": f"{1 - len(cuts) / len(thresholds):.0%}",
    }


def measure(name):
    rng, told, untold = np.random.default_rng(0), [], []
    for _ in range(N_RUNS):
        scores, y, design = DESIGNS[name](rng)
        told.append(threshold_of(scores, y, **design))
        untold.append(threshold_of(scores, y))
    ignored = {"fails, if ignored": summary(np.array(untold))["fails"]}
    return {"": name} | summary(np.array(told)) | ignored


if __name__ == "__main__":
    print_table(f"min_tpr={FLOOR} at 95%", [measure(name) for name in DESIGNS])
