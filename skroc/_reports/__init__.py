"""Estimates with intervals, as a table, text and HTML."""
