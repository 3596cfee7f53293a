"""Simulate how often intervals, tests and bands are right, with known truth.

    python tests/benchmarks/interval_coverage.py [--runs 500] [part ...]

Scores are normal within each class, and labels are drawn at random, so the class
sizes vary from run to run. The truth comes from numerical integration.
"""

import argparse
import warnings

import numpy as np
from joblib import Parallel, delayed
from reporting import print_table
from scipy import stats
from sklearn.model_selection import RepeatedStratifiedKFold

import skroc

METRICS = {
    "AUC": {"metric": "auc"},
    "partial AUC": {"metric": "auc", "max_fpr": 0.2},
    "AUK": {"metric": "auk"},
    "H": {"metric": "h_measure"},
}
SIZES = [(200, 0.1), (200, 0.3), (1000, 0.1), (1000, 0.3)]
N_RESAMPLES = 500
CUTS = np.linspace(9, -9, 1801)
COST_SHARES = (np.arange(300) + 0.5) / 300


def separation(auc, spread=1.0):
    return stats.norm.ppf(auc) * np.hypot(1, spread)


def true_tpr(fpr, shift, spread=1.0):
    return stats.norm.cdf((shift + stats.norm.ppf(fpr)) / spread)


def true_metrics(shift, p, spread=1.0):
    """Integrate each definition, for negatives N(0, 1), positives N(shift, spread)."""
    f, t, q = stats.norm.sf(CUTS), stats.norm.sf(CUTS, shift, spread), 1 - p
    left = np.append(f[f < 0.2], 0.2)
    partial = np.trapezoid(np.interp(left, f, t), left)
    kappa = 2 * p * q * (t - f) / (p + (1 - 2 * p) * (p * t + q * f))
    c, prior = COST_SHARES, stats.beta.pdf(COST_SHARES, 2, 1 / p)
    blind = np.minimum(c * q, (1 - c) * p)
    loss = (np.outer(c, q * f[::3]) + np.outer(1 - c, p * (1 - t[::3]))).min(axis=1)
    return {
        "AUC": stats.norm.cdf(shift / np.hypot(1, spread)),
        "partial AUC": (1 + (partial - 0.02) / 0.18) / 2,
        "AUK": np.trapezoid(kappa, f),
        "H": 1 - (np.minimum(loss, blind) @ prior) / (blind @ prior),
    }


def draw_labels(rng, n, p):
    """Draw again in the rare case that a class could not fill five folds."""
    while (y := rng.random(n) < p).sum() < 5:
        pass
    return y.astype(int)


def covers(interval, truth):
    return interval.low <= truth <= interval.high


def holds(band, truth):
    return bool(np.all((band.low <= truth + 1e-9) & (truth <= band.high + 1e-9)))


def one_test_set(rng, n, p, auc, spread=1.0):
    y, shift = draw_labels(rng, n, p), separation(auc, spread)
    scores = rng.normal(y * shift, np.where(y, spread, 1))
    truth, seeded = (
        true_metrics(shift, p, spread),
        {"n_resamples": N_RESAMPLES, "random_state": rng},
    )
    result = {
        name: covers(
            skroc.confidence_interval(y, scores, **options, **seeded), truth[name]
        )
        for name, options in METRICS.items()
    }
    delong = skroc.confidence_interval(y, scores, method="delong")
    plain = skroc.confidence_interval(
        y, scores, metric="h_measure", method="bootstrap", **seeded
    )
    return result | {
        "AUC, delong": covers(delong, truth["AUC"]),
        "H, bootstrap": covers(plain, truth["H"]),
    }


def paired_test_set(rng, n, p, auc):
    """Two models whose errors correlate by 0.5. For power, one loses 0.05 of AUC."""
    y = draw_labels(rng, n, p)
    noise = (rng.normal(size=n) + rng.normal(size=(2, n))) / np.sqrt(2)
    first, second = noise + y * separation(auc)
    worse = noise[1] + y * separation(auc - 0.05)
    seeded = {"n_resamples": N_RESAMPLES, "random_state": rng}
    result = {
        name: skroc.compare(y, first, second, **options, **seeded).pvalue < 0.05
        for name, options in METRICS.items()
    }
    return result | {"power, AUC": skroc.compare(y, first, worse).pvalue < 0.05}


def bands(rng, n, p, auc, spread=1.0):
    import rocci

    y, shift = draw_labels(rng, n, p), separation(auc, spread)
    scores = rng.normal(y * shift, np.where(y, spread, 1))
    ours, pointwise = skroc.band(y, scores), skroc.band(y, scores, simultaneous=False)
    peer = rocci.roc_band(y, scores, random_state=int(rng.integers(2**31)), n_threads=1)
    peer_truth = true_tpr(peer.fpr, shift, spread)
    low, high = (
        np.interp(0.1, pointwise.fpr, edge) for edge in (pointwise.low, pointwise.high)
    )
    return {
        "holds": holds(ours, true_tpr(ours.fpr, shift, spread)),
        "area": np.trapezoid(ours.high - ours.low, ours.fpr),
        "rocci holds": bool(
            np.all(
                (peer.lower <= peer_truth + 1e-9) & (peer_truth <= peer.upper + 1e-9)
            )
        ),
        "rocci area": np.trapezoid(peer.upper - peer.lower, peer.fpr),
        "pointwise at FPR 0.1": bool(low <= true_tpr(0.1, shift, spread) <= high),
    }


def cross_validate_lda(X, y, mean, splits):
    """Return the aggregator, and each fold model's true separation of the classes."""
    scores, shifts = [], []
    for train, test in splits:
        centres = np.array([X[train][y[train] == k].mean(axis=0) for k in (0, 1)])
        covariance = np.atleast_2d(np.cov(X[train] - centres[y[train]], rowvar=False))
        slopes = np.linalg.solve(covariance, centres[1] - centres[0])
        scores.append((X[test] - centres.mean(axis=0)) @ slopes)
        shifts.append(slopes @ mean / np.linalg.norm(slopes))
    rows = np.concatenate([test for _, test in splits])
    folds = np.repeat(np.arange(len(splits)), [len(test) for _, test in splits])
    aggregator = skroc.ROCAggregator.from_predictions(
        y[rows], np.concatenate(scores), folds=folds, groups=rows
    )
    return aggregator, np.array(shifts)


def draw_model(rng, y, n_features, auc, splits):
    mean = np.full(n_features, separation(auc) / np.sqrt(n_features))
    X = rng.normal(size=(len(y), n_features)) + np.outer(y, mean)
    return cross_validate_lda(X, y, mean, splits)


def draw_splits(rng, y, repeats):
    seed = int(rng.integers(2**31))
    return list(
        RepeatedStratifiedKFold(n_repeats=repeats, random_state=seed).split(y, y)
    )


def width(interval):
    return interval.high - interval.low


def across_folds(rng, n, p, auc, n_features, repeats):
    """The rivals use other features, which are as good or 0.1 of AUC worse."""
    y = draw_labels(rng, n, p)
    splits = draw_splits(rng, y, repeats)
    model, shifts = draw_model(rng, y, n_features, auc, splits)
    equal, _ = draw_model(rng, y, n_features, auc, splits)
    worse, _ = draw_model(rng, y, n_features, auc - 0.1, splits)
    truth = stats.norm.cdf(shifts / np.sqrt(2)).mean()
    ours, influence = (
        model.confidence_interval(),
        model.confidence_interval(method="influence"),
    )
    band = model.band()
    return {
        "covers": covers(ours, truth),
        "influence covers": covers(influence, truth),
        "width / influence": width(ours) / width(influence)
        if width(influence)
        else np.nan,
        "band holds": holds(band, true_tpr(band.fpr, shifts[:, None]).mean(axis=0)),
        "false alarms": model.compare(equal).pvalue < 0.05,
        "power": model.compare(worse).pvalue < 0.05,
    }


def other_metrics_across_folds(rng, n, p, auc, n_features=5):
    y = draw_labels(rng, n, p)
    splits = draw_splits(rng, y, 1)
    model, shifts = draw_model(rng, y, n_features, auc, splits)
    equal, _ = draw_model(rng, y, n_features, auc, splits)
    truths = [true_metrics(shift, p) for shift in shifts]
    result = {}
    for name, options in list(METRICS.items())[1:]:
        truth = np.mean([truth[name] for truth in truths])
        result[f"{name} covers"] = covers(model.confidence_interval(**options), truth)
        result[f"{name} false alarms"] = model.compare(equal, **options).pvalue < 0.05
    return result


def repeats_width(rng, n, p, auc, n_features=5):
    y, seed = draw_labels(rng, n, p), rng.integers(2**31)
    one, twenty = (
        draw_model(
            np.random.default_rng(seed),
            y,
            n_features,
            auc,
            draw_splits(rng, y, repeats),
        )[0]
        for repeats in (1, 20)
    )
    return {
        "20 repeats / 1": width(twenty.confidence_interval())
        / width(one.confidence_interval())
    }


COLUMNS = ["rows", "prevalence", "true AUC"]
GRID = [(*size, auc) for size in SIZES for auc in (0.7, 0.8, 0.93)]
ENDS = [setting for setting in GRID if setting[2] != 0.8]
HARD = [
    (50, 0.3, 0.8, 1),
    (200, 0.3, 0.5, 1),
    (200, 0.1, 0.93, 2),
    (1000, 0.1, 0.98, 2),
]
PARTS = {
    "single": (one_test_set, COLUMNS, GRID),
    "hard": (one_test_set, [*COLUMNS, "positives' SD"], HARD),
    "paired": (paired_test_set, COLUMNS, ENDS),
    "bands": (bands, [*COLUMNS, "positives' SD"], [(*s, 1) for s in ENDS] + HARD[2:]),
    "folds": (
        across_folds,
        [*COLUMNS, "features", "repeats"],
        [(*s, d, r) for s in ENDS for d in (2, 10) for r in (1, 5)]
        + [(200, 0.3, 0.7, 20, 5), (200, 0.3, 0.7, 50, 5), (200, 0.3, 0.5, 10, 5)],
    ),
    "other": (other_metrics_across_folds, COLUMNS, ENDS),
    "repeats": (
        repeats_width,
        COLUMNS,
        [(200, 0.1, 0.93), (200, 0.3, 0.7), (1000, 0.1, 0.7)],
    ),
}


def simulate(experiment, columns, setting, runs):
    warnings.filterwarnings("ignore", module="rocci|__main__|interval_coverage")
    rng = np.random.default_rng([round(100 * value) for value in setting])
    results = [experiment(rng, *setting) for _ in range(runs)]
    row = dict(zip(columns, map(str, setting), strict=True))
    for name, first in results[0].items():
        mean = np.nanmean([result[name] for result in results])
        row[name] = (
            f"{100 * mean:.1f}" if isinstance(first, bool | np.bool_) else f"{mean:.3f}"
        )
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--runs", type=int, default=500)
    arguments = parser.parse_args()
    for part in arguments.parts:
        experiment, columns, settings = PARTS[part]
        tasks = (
            delayed(simulate)(experiment, columns, s, arguments.runs) for s in settings
        )
        print_table(part, Parallel(-1)(tasks))
