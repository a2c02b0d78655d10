"""Noised profiles, and the statistics drawn from them."""
