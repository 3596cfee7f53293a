"""From scores and costs to decisions."""

from ._classifier import CostSensitiveThresholdClassifier

__all__ = ["CostSensitiveThresholdClassifier"]
