"""Batch routes, for moving an existing app's users and history in."""
