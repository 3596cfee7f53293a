"""Do the main job with an installed skroc that has no extras."""

from importlib import metadata, resources, util

from sklearn.datasets import load_breast_cancer
from sklearn.naive_bayes import GaussianNB

import skroc

X, y = load_breast_cancer(return_X_y=True)
model = skroc.CostSensitiveThresholdClassifier(GaussianNB(), fn_cost=5).fit(X, y)
interval = skroc.ROCAggregator(GaussianNB()).fit(X, y).confidence_interval()

assert "Sensitivity" in str(model.report())
assert "matplotlib is not installed" in model.report().to_html()
assert skroc.Rule.from_json(model.rule_.to_json()) == model.rule_
assert -model.score(X, y) < 0.2
assert 0.95 < interval.low < interval.high < 1
assert "site-packages" in skroc.__file__
assert skroc.__version__ == metadata.version("skroc")
assert resources.files("skroc").joinpath("py.typed").is_file()
assert util.find_spec("matplotlib") is None
assert util.find_spec("dask") is None
print("skroc", skroc.__version__, interval)
