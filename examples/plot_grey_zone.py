"""
A grey zone for a marker
========================

The cell nuclei in a needle biopsy of the breast are larger in cancer. One cut on their
perimeter rules it out, another rules it in, and the samples between need a closer look.
With 95% confidence, at least 95% of each verdict is right. Without the guarantee more
are decided, but each floor then fails on new patients about half the time.
"""

from pathlib import Path

from sklearn.datasets import load_breast_cancer

from skroc import ScoreColumn, SelectiveClassifier

biopsies = load_breast_cancer(as_frame=True)
X, y = biopsies.data, biopsies.target_names[biopsies.target]
model = SelectiveClassifier(
    ScoreColumn("worst perimeter"),
    min_npv=0.95,
    min_precision=0.95,
    confidence_level=0.95,
    pos_label="malignant",
).fit(X, y)
print(model.report())
print(model.retune(confidence_level=None).rule_)

Path("figures").mkdir(exist_ok=True)
model.plot().figure_.savefig("figures/grey_zone.png")
