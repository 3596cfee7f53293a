"""Intervals, tests and bands: arrays in, numbers out."""
