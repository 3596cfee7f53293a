"""
A sensitivity floor that holds on new patients
==============================================

A screening test must find 90% of the cases. The threshold that just does so in a study
falls short on new patients about half of the time. With ``confidence_level=0.95`` it
falls short in at most 5% of studies. Here 500 studies are simulated, so that the true
sensitivity of every threshold is known.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import norm
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from skroc import CostSensitiveThresholdClassifier

rng = np.random.default_rng(0)


def run_study(n_patients=600):
    """A marker is normal, with mean 1.5 in the cases and 0 in the others."""
    is_case = rng.random(n_patients) < 0.25
    return rng.normal(1.5 * is_case).reshape(-1, 1), is_case


model = LogisticRegression().fit(*run_study())


def true_sensitivity(classifier):
    marker = (classifier.threshold_ - model.intercept_[0]) / model.coef_[0, 0]
    return norm.sf(marker, loc=1.5)


plain, sure = [], []
for _ in range(500):
    classifier = CostSensitiveThresholdClassifier(
        FrozenEstimator(model),
        min_tpr=0.9,
        method="empirical",
        response_method="decision_function",
    ).fit(*run_study())
    plain.append(true_sensitivity(classifier))
    sure.append(true_sensitivity(classifier.retune(confidence_level=0.95)))

# %%
figure, ax = plt.subplots(layout="constrained")
for name, values, color in [
    ("min_tpr=0.9", plain, "#D55E00"),
    ("with confidence_level=0.95", sure, "#0072B2"),
]:
    label = f"{name}: holds in {np.mean(np.array(values) >= 0.9):.0%} of studies"
    print(label)
    ax.hist(values, np.linspace(0.8, 1, 41), color=color, alpha=0.6, label=label)
ax.axvline(0.9, color="black", linestyle="--")
ax.set(xlabel="True sensitivity at the chosen threshold", ylabel="Studies")
figure.legend(loc="outside upper center", frameon=False)
Path("figures").mkdir(exist_ok=True)
figure.savefig("figures/sensitivity_floor.png")
