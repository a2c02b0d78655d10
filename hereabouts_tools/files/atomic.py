"""Output files that are whole or absent."""

import gzip
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

_OPEN_DESCRIPTOR = re.compile(r"/dev/(std|fd/)|/proc/")
_PERMISSION_BITS = 0o777
_NEW_FILE_MODE = 0o666  # as `open` makes a file, before the umask


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to append to, which takes the place of `path` if all goes well."""
    # /dev/stdout leads to a regular file when output is redirected, and that file must not be swapped.
    is_device_or_pipe = path.exists() and not path.is_file()
    if is_device_or_pipe or _OPEN_DESCRIPTOR.match(str(path)):
        yield path
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.tmp")
    try:
        try:
            mode = target.stat().st_mode & _PERMISSION_BITS if target.exists() else _NEW_FILE_MODE
            draft.touch(mode, exist_ok=False)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def appending(path: Path) -> Iterator[BufferedIOBase]:
    """Like `replacing`, but yield an open file, which is gzipped if the name ends in .gz."""
    opener = gzip.GzipFile if path.suffix.lower() == ".gz" else open
    with replacing(path) as target, opener(target, "ab") as file:
        yield file
