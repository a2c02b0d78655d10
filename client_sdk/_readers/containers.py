"""Folders, zips and gzips, opened as streams that refuse to expand without limit."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, cast

from client_sdk._errors import ReadError
from hereabouts_core.unpacking import BUFFER_BYTES, ExpansionMeter, TooLarge, open_packed, unpacked

HEAD_BYTES = BUFFER_BYTES
"""How much of a file is looked at to tell its format."""
MOST_MEMBERS = 200_000

_DEEPEST_ZIP = 2  # some exports are a zip of zips
_MOST_DIRECTORY_BYTES = 64 * 1024 * 1024  # over 300 bytes for each of the most members
_DIRECTORY_ENTRY_SIGNATURE = b"PK\x01\x02"
# zipfile unpacks any other method, such as bzip2, with no bound on what one read gives.
_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")  # with files, and empty


class NotATrack(Exception):
    """A file is in none of the formats."""


class _ZipStream:
    """zipfile reads a zip's directory at one go, and makes an object of each entry. This checks it in between."""

    def __init__(self, inner: IO[bytes]) -> None:
        self._inner = inner
        self.seek = inner.seek
        self.tell = inner.tell
        self.seekable = inner.seekable

    def read(self, size: int = -1) -> bytes:
        if size > _MOST_DIRECTORY_BYTES:
            raise TooLarge(f"its list of files is longer than {_MOST_DIRECTORY_BYTES:,} bytes")
        data = self._inner.read(size)
        if data.count(_DIRECTORY_ENTRY_SIGNATURE) > MOST_MEMBERS:
            raise TooLarge(f"it holds more than {MOST_MEMBERS:,} files")
        return data


Opener = Callable[[], AbstractContextManager[IO[bytes]]]


@dataclass
class RecordCounts:
    """What one file on disk has given so far, over all its members."""

    points: int = 0
    stays_and_workouts: int = 0


@dataclass(frozen=True)
class Source:
    name: str
    is_member: bool
    """Whether it is one file of a folder or zip, and not the file that was named."""
    opener: Opener
    meter: ExpansionMeter
    counts: RecordCounts

    @contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        """The file's content, gunzipped if need be."""
        with self.opener() as packed, unpacked(packed, self.meter) as stream:
            yield stream


def sources(path: Path) -> Iterator[Source]:
    """The file at a path, or each file in that folder. A zip is replaced by its files."""
    with explained(path.name):
        is_folder = path.is_dir()
        files = sorted(entry for entry in path.rglob("*") if entry.is_file()) if is_folder else [path]
    for file in files:
        meter = ExpansionMeter()
        name = str(file.relative_to(path)) if is_folder else path.name
        source = Source(
            name, is_member=is_folder, opener=partial(open_packed, file, meter), meter=meter, counts=RecordCounts()
        )
        yield from _unzipped(source, depth=0)


def _unzipped(source: Source, depth: int) -> Iterator[Source]:
    if source.is_member and Path(source.name).name.startswith("."):
        return
    with explained(source.name), source.opener() as stream:
        if stream.read(4) not in _ZIP_SIGNATURES:
            yield source
            return
        if depth == _DEEPEST_ZIP:
            raise ValueError(f"zips lie more than {_DEEPEST_ZIP} deep")
        with zipfile.ZipFile(cast(IO[bytes], _ZipStream(stream))) as archive:
            members = archive.infolist()
            # The sizes that the zip states show most bombs at once. The source's meter catches one that lies.
            stated = ExpansionMeter(packed=stream.seek(0, io.SEEK_END))
            stated.add_unpacked(sum(member.file_size for member in members))
            files = [member for member in members if not member.is_dir()]
            for file in sorted(files, key=lambda member: member.filename):
                name = f"{source.name}/{file.filename}"
                inner = replace(source, name=name, is_member=True, opener=partial(_open_member, archive, file))
                yield from _unzipped(inner, depth + 1)


def _open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    if member.compress_type not in _ZIP_METHODS:
        raise ValueError("it is packed by another method than deflate; unpack the zip and read the folder")
    return archive.open(member)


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
