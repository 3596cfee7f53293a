"""Intervals, paired tests and bands."""

__all__ = []
