"""ROC curves averaged over folds."""
