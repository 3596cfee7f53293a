"""The release, which reports name in their methods."""

__version__ = "1.2.0"
