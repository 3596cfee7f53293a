"""From scores and costs to decisions."""
