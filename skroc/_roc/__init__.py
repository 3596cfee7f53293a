"""The ROC curve and all that follows from its counts. No estimators, no plots."""
