"""Folders, zips and gzips, opened as streams that refuse to swell without limit."""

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

HEAD_BYTES = 1 << 16
MOST_SWELLING = 250
"""Real tracks shrink to a fiftieth at best, and a bomb to a thousandth."""
MOST_MEMBERS = 200_000

_ALWAYS_ALLOWED = 32 << 20
_DEEPEST_ZIP = 2


class NotATrack(Exception):
    """A file is in none of the formats."""


@dataclass
class _Meter:
    """The bytes read from one file on disk, and the bytes that they have been unpacked to."""

    packed: int = 0
    unpacked: int = 0

    def took(self, size: int) -> None:
        self.packed += size

    def gave(self, size: int) -> None:
        self.unpacked += size
        if self.unpacked > _ALWAYS_ALLOWED + MOST_SWELLING * self.packed:
            raise ValueError(f"it unpacks to more than {MOST_SWELLING} times its size, as only a zip bomb does")


class _Counted(io.RawIOBase):
    def __init__(self, inner: IO[bytes] | gzip.GzipFile, count: Callable[[int], None]) -> None:
        self._inner, self._count = inner, count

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
    opener: Opener
    meter: _Meter

    @contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        """The file's content, gunzipped if need be."""
        with ExitStack() as opened:
            stream = self._buffered(opened.enter_context(self.opener()))
            if stream.peek(2)[:2] == b"\x1f\x8b":
                stream = self._buffered(opened.enter_context(gzip.GzipFile(fileobj=stream)))
            yield stream

    def _buffered(self, inner: IO[bytes] | gzip.GzipFile) -> io.BufferedReader:
        return io.BufferedReader(_Counted(inner, self.meter.gave), HEAD_BYTES)


def sources(path: Path) -> Iterator[Source]:
    with explained(path.name):
        files = sorted(each for each in path.rglob("*") if each.is_file()) if path.is_dir() else [path]
    for file in files:
        meter = _Meter()
        name = str(file.relative_to(path)) if file != path else path.name
        yield from _unzipped(Source(name, file != path, partial(_from_disk, file, meter), meter), depth=0)


@contextmanager
def _from_disk(path: Path, meter: _Meter) -> Iterator[IO[bytes]]:
    with path.open("rb") as file, io.BufferedReader(_Counted(file, meter.took)) as counted:
        yield counted


def _unzipped(source: Source, depth: int) -> Iterator[Source]:
    if source.is_member and Path(source.name).name.startswith("."):
        return
    with explained(source.name), source.opener() as stream:
        if stream.read(4) not in (b"PK\x03\x04", b"PK\x05\x06"):
            yield source
            return
        if depth == _DEEPEST_ZIP:
            raise ValueError(f"zips lie more than {_DEEPEST_ZIP} deep")
        with zipfile.ZipFile(stream) as archive:
            members, size = archive.infolist(), stream.seek(0, io.SEEK_END)
            if len(members) > MOST_MEMBERS:
                raise ValueError(f"it holds more than {MOST_MEMBERS:,} files")
            _Meter(size).gave(sum(each.file_size for each in members))
            for member in sorted((each for each in members if not each.is_dir()), key=lambda each: each.filename):
                name = f"{source.name}/{member.filename}"
                yield from _unzipped(Source(name, True, partial(archive.open, member), source.meter), depth + 1)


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
