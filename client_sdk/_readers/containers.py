"""Folders, zips and gzips, opened as streams that refuse to expand without limit."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

from client_sdk._errors import ReadError

HEAD_BYTES = 64 * 1024
"""How much of a file is looked at to tell its format."""
MOST_EXPANSION = 250
"""Real tracks shrink to a fiftieth at best, and a bomb to a thousandth."""
MOST_MEMBERS = 200_000

_ALWAYS_ALLOWED_BYTES = 32 * 1024 * 1024  # a small file may expand by any ratio
_DEEPEST_ZIP = 2  # some exports are a zip of zips
_GZIP_SIGNATURE = b"\x1f\x8b"
_ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")  # with files, and empty


class NotATrack(Exception):
    """A file is in none of the formats."""


@dataclass
class _ExpansionMeter:
    """The bytes read from one file on disk, and the bytes that they have been unpacked to."""

    packed: int = 0
    unpacked: int = 0

    def add_packed(self, size: int) -> None:
        self.packed += size

    def add_unpacked(self, size: int) -> None:
        self.unpacked += size
        if self.unpacked > _ALWAYS_ALLOWED_BYTES + MOST_EXPANSION * self.packed:
            raise ValueError(f"it unpacks to more than {MOST_EXPANSION} times its size, as only a zip bomb does")


class _CountingStream(io.RawIOBase):
    """Passes a stream through, and tells `count` the size of each read."""

    def __init__(self, inner: IO[bytes] | gzip.GzipFile, count: Callable[[int], None]) -> None:
        self._inner = inner
        self._count = count

    def readinto(self, buffer: Any) -> int:
        data = self._inner.read(len(buffer))
        self._count(len(data))
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._inner.seek(offset, whence)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True


Opener = Callable[[], AbstractContextManager[IO[bytes]]]


@dataclass(frozen=True)
class Source:
    name: str
    is_member: bool
    """Whether it is one file of a folder or zip, and not the file that was named."""
    opener: Opener
    meter: _ExpansionMeter

    @contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        """The file's content, gunzipped if need be."""
        with ExitStack() as opened:
            stream = self._buffered(opened.enter_context(self.opener()))
            if stream.peek(2).startswith(_GZIP_SIGNATURE):
                stream = self._buffered(opened.enter_context(gzip.GzipFile(fileobj=stream)))
            yield stream

    def _buffered(self, inner: IO[bytes] | gzip.GzipFile) -> io.BufferedReader:
        return io.BufferedReader(_CountingStream(inner, self.meter.add_unpacked), HEAD_BYTES)


def sources(path: Path) -> Iterator[Source]:
    """The file at a path, or each file in that folder. A zip is replaced by its files."""
    with explained(path.name):
        is_folder = path.is_dir()
        files = sorted(entry for entry in path.rglob("*") if entry.is_file()) if is_folder else [path]
    for file in files:
        meter = _ExpansionMeter()
        name = str(file.relative_to(path)) if is_folder else path.name
        source = Source(name, is_member=is_folder, opener=partial(_from_disk, file, meter), meter=meter)
        yield from _unzipped(source, depth=0)


@contextmanager
def _from_disk(path: Path, meter: _ExpansionMeter) -> Iterator[IO[bytes]]:
    with path.open("rb") as file, io.BufferedReader(_CountingStream(file, meter.add_packed)) as counted:
        yield counted


def _unzipped(source: Source, depth: int) -> Iterator[Source]:
    if source.is_member and Path(source.name).name.startswith("."):
        return
    with explained(source.name), source.opener() as stream:
        if stream.read(4) not in _ZIP_SIGNATURES:
            yield source
            return
        if depth == _DEEPEST_ZIP:
            raise ValueError(f"zips lie more than {_DEEPEST_ZIP} deep")
        with zipfile.ZipFile(stream) as archive:
            members = archive.infolist()
            if len(members) > MOST_MEMBERS:
                raise ValueError(f"it holds more than {MOST_MEMBERS:,} files")
            # The sizes that the zip states show most bombs at once. The source's meter catches one that lies.
            stated = _ExpansionMeter(packed=stream.seek(0, io.SEEK_END))
            stated.add_unpacked(sum(member.file_size for member in members))
            files = [member for member in members if not member.is_dir()]
            for file in sorted(files, key=lambda member: member.filename):
                name = f"{source.name}/{file.filename}"
                inner = Source(name, is_member=True, opener=partial(archive.open, file), meter=source.meter)
                yield from _unzipped(inner, depth + 1)


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Turn whatever a parser raises into one line that names the file."""
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile):
        raise ReadError(f"{name}: it is cut short or damaged; export or copy it again") from None
    except OSError as error:
        raise ReadError(f"{name}: cannot be read ({error.strerror})") from None
    except (ValueError, RuntimeError) as error:
        raise ReadError(f"{name}: {error}") from None
