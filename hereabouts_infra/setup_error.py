"""Apart from the settings, so that the file commands can raise it without loading pydantic."""


class SetupError(Exception):
    """A server or a command cannot start as it is set up."""
