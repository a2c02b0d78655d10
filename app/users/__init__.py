"""Accounts and friendships."""
