"""A report's estimates, computed when first read. No words but their titles."""
