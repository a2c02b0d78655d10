"""Cloaked visits, as the anonymizer delivers them."""
