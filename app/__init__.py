"""The untrusted app server: accounts, cloaked visits, noised profiles, ties and events."""
