"""Noised profiles, and what each says about its owner."""
