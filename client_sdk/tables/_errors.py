"""What goes wrong in reading a table."""

_LONGEST_QUOTE = 80


class TableError(ValueError):
    """A table cannot be read as it stands. The message is one line that says where, why and what to do."""


class NotANumber(TableError):
    """A cell in a column of numbers holds something else."""


def quoted(cell: str) -> str:
    """A cell as messages show it: short, and on one line."""
    if len(cell) > _LONGEST_QUOTE:
        cell = cell[: _LONGEST_QUOTE - len("...")] + "..."
    return repr(cell)
