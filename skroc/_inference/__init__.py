"""Intervals, paired tests and bands."""
