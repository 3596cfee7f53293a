"""The release, which reports name in their methods."""

__version__ = "2.0.0"
