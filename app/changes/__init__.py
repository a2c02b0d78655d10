"""The feed from which the backend learns what happened."""
