"""Joining and leaving communities, by their own routes or by `community` on a user. Leaving reaches into events."""
