"""Readers for what watches and phones export. The format is told from the content, and nothing is held whole."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from client_sdk._errors import ReadError
from client_sdk._readers import containers
from client_sdk._readers.containers import NotATrack, Source
from client_sdk._records import Record
from client_sdk.tables import Hints

OnError = Callable[[ReadError], None]


def read_files(
    path: str | os.PathLike[str], hints: Hints, on_error: OnError | None = None
) -> Iterator[Iterator[Record]]:
    """Yield the records of each track file at a path. Other files in a folder or zip are passed over."""
    found, why_not = False, "it holds no GPX, TCX, FIT, GeoJSON, CSV or Google Timeline file"

    def guarded(source: Source) -> Iterator[Record]:
        nonlocal found, why_not
        try:
            with containers.explained(source.name):
                yield from _records(source, hints)
            found = True
        except NotATrack as error:
            why_not = why_not if source.is_member else str(error)
        except ReadError as error:
            if on_error is None or not source.is_member:
                raise
            on_error(error)

    yield from map(guarded, containers.sources(Path(path).expanduser()))
    if not found:
        raise ReadError(f"{Path(path).name}: {why_not}")


def _records(source: Source, hints: Hints) -> Iterator[Record]:
    from client_sdk._readers import fit_files, json_files, table_files, xml_files

    with source.open() as stream:
        head = stream.peek(containers.HEAD_BYTES)
        if head[8:12] == b".FIT":
            yield from fit_files.read(stream)
            return
        text = head.removeprefix(b"\xef\xbb\xbf").lstrip()
        if text.startswith((b"<", b"{", b"[")):
            stream.read(len(head) - len(text))
            yield from (xml_files if text.startswith(b"<") else json_files).read(stream, text)
            return
    yield from table_files.read(source, hints)
