"""Exporting and erasing all that the app holds about one person."""
