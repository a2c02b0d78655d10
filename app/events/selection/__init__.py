"""Choosing a wave's invitees. Mathematics only, free of HTTP and SQL."""
