"""From scores and costs to decisions."""

__all__ = []
