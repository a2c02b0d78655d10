"""The `hereabouts` command."""
