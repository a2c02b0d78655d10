"""Readers for what watches and phones export. The format is told from the content, and nothing is held whole."""

import codecs
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from client_sdk._errors import ReadError
from client_sdk._readers import containers
from client_sdk._readers.containers import NotATrack, Source
from client_sdk._records import Record
from client_sdk.tables import Hints

OnError = Callable[[ReadError], None]

_FIT_SIGNATURE = b".FIT"
_FIT_SIGNATURE_OFFSET = 8


def read_files(
    path: str | os.PathLike[str], hints: Hints, on_error: OnError | None = None
) -> Iterator[Iterator[Record]]:
    """Yield the records of each track file at a path. Other files in a folder or zip are passed over."""
    found = False
    why_not = "it holds no GPX, TCX, FIT, GeoJSON, CSV or Google Timeline file"

    def records_or_nothing(source: Source) -> Iterator[Record]:
        nonlocal found, why_not
        try:
            with containers.explained(source.name):
                yield from _records(source, hints)
            found = True
        except NotATrack as error:
            if not source.is_member:
                why_not = str(error)
        except ReadError as error:
            if on_error is None or not source.is_member:
                raise
            on_error(error)

    yield from map(records_or_nothing, containers.sources(Path(path).expanduser()))
    if not found:
        raise ReadError(f"{Path(path).name}: {why_not}")


def _records(source: Source, hints: Hints) -> Iterator[Record]:
    # Their parsers are slow to import, and most apps read no file.
    from client_sdk._readers import fit_files, json_files, table_files, xml_files

    with source.open() as stream:
        head = stream.peek(containers.HEAD_BYTES)
        if head.startswith(_FIT_SIGNATURE, _FIT_SIGNATURE_OFFSET):
            yield from fit_files.read(stream)
            return
        text = head.removeprefix(codecs.BOM_UTF8).lstrip()
        if text.startswith((b"<", b"{", b"[")):
            stream.read(len(head) - len(text))  # skip the byte order mark and blank space
            read = xml_files.read if text.startswith(b"<") else json_files.read
            yield from read(stream, text)
            return
    yield from table_files.read(source, hints)
