"""Accounts, their tokens, and who may act for whom."""
