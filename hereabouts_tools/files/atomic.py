"""Output files that are whole or absent."""

import gzip
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to append to, which takes the place of `path` if all goes well."""
    # /dev/stdout leads to a regular file when output is redirected, and that file must not be swapped.
    if (path.exists() and not path.is_file()) or re.match(r"/dev/(std|fd/)|/proc/", str(path)):
        yield path
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.tmp")
    try:
        try:
            draft.touch(target.stat().st_mode & 0o777 if target.exists() else 0o666, exist_ok=False)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def appending(path: Path) -> Iterator[BufferedIOBase]:
    """The same as an open file, which is gzipped if the name ends in .gz."""
    with replacing(path) as target, (gzip.GzipFile if path.suffix.lower() == ".gz" else open)(target, "ab") as file:
        yield file
