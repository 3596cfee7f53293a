"""ROC curves averaged over folds."""

__all__ = []
