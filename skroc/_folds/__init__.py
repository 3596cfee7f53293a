"""Out-of-fold scores, for both estimators."""
