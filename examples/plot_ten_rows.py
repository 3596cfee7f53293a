"""
Ten rows: a ROC curve by hand
=============================

Lower the threshold past one score at a time. The curve steps up for each positive and
to the right for each negative. Of the 25 pairs of a positive and a negative, 23 are in
the right order, so the AUC is 0.92.
"""

from pathlib import Path

import pandas as pd

from skroc import DecisionDisplay, ROCCurve

y_true = [0, 0, 0, 0, 1, 1, 0, 1, 1, 1]
y_score = [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
curve = ROCCurve.from_predictions(y_true, y_score)

print(pd.DataFrame(curve.to_dict()).to_string(index=False))
print(f"AUC {curve.auc():.2f}")
print(curve.at(0.5))

Path("figures").mkdir(exist_ok=True)
DecisionDisplay.from_curve(curve, fn_cost=2).figure_.savefig("figures/ten_rows.png")
