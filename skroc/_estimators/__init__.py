"""The three estimators: two classifiers, and the aggregator."""
