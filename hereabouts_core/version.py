"""The release. Every pyproject.toml reads it from here."""

__version__ = "0.1.0"
