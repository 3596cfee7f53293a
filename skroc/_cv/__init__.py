"""Out-of-fold scores: splits, the fold loop, and reading scores off any model."""
