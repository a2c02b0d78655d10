"""Reads the manual's code, so that tests run what its readers see."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
FENCED = re.compile(r"^```(\S*)[^\n]*\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def code_blocks(page: str, language: str) -> list[str]:
    """The fenced blocks in `language` of a Markdown page, in order. `page` is relative to the repository's root."""
    text = (ROOT / page).read_text(encoding="utf-8")
    return [code for found, code in FENCED.findall(text) if found == language]
