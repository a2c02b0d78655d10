"""A read-only console over what the app server knows. Pages are rendered on the server, with no script."""
