"""From a policy and held-out scores to a rule. No estimators, no plots."""
