"""Plumbing that both servers share. Nothing here knows the domain."""
