"""Putting the schema's names and values into English sentences."""

from collections.abc import Sequence


def spaced(name: str) -> str:
    return name.replace("_", " ")


def listed(items: Sequence[str], conjunction: str = "and") -> str:
    """Such as `a, b and c`."""
    if len(items) <= 1:
        return "".join(items)
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}"


def either(values: Sequence[str]) -> str:
    return listed([spaced(value) for value in values], "or")
