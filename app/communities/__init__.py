"""Who belongs to which community."""
