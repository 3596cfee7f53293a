"""From rows or fitted models to a report: one builder, and the calls that feed it."""
