"""Timings of every route, SDK call and command, each beside its peer or its ceiling."""
