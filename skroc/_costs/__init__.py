"""Costs as one table of class by action, and what decisions cost under it."""
