"""Timings of the SDK."""
