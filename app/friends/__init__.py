"""Friendships and friend requests, and the record of who has blocked or dismissed whom."""
