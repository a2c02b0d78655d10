"""Checking JSON on its way to the parser, which would hold whatever it is given."""

from itertools import accumulate
from typing import IO

from hereabouts_core.unpacking import Allowance, ExpansionMeter, TooLarge, count_json_values

# The parser keeps the path to every open level, so its memory grows with the keys' length and the depth's square.
_DEEPEST_NESTING = 100  # real exports reach 10
_CHUNK_BYTES = 16 * 1024  # a key that fills a whole chunk is refused
_LONGEST_STRING_BYTES = 4 * 1024 * 1024  # room for a photo; the parser scans an unfinished one anew with each chunk
# An entry is built whole. The base is a line of 400,000 timed positions, and an unpacked line of any length passes.
_VALUES_OF_AN_ENTRY = Allowance("JSON values in one entry", base=2_000_000, per_byte=0.25)

_ALL_BUT_QUOTES_AND_BRACKETS = bytes(byte for byte in range(256) if byte not in b'"[]{}')
_DEPTH_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")  # +1 and -1, as signed bytes


class LimitedJson:
    """A stream of JSON that raises `TooLarge` before it hands over a chunk that passes a limit."""

    def __init__(self, stream: IO[bytes], meter: ExpansionMeter) -> None:
        self._stream = stream
        self._meter = meter
        self._depth = 0
        self._is_in_string = False
        self._unfinished_escape = b""
        self._long_value_bytes = 0
        self._is_after_long_string = False
        self._entry_values = 0
        self._entry_start = meter.packed
        self.has_finished_entry = False
        """The caller sets this whenever the parser gives it an entry."""

    def read(self, size: int) -> bytes:
        chunk = self._stream.read(min(size, _CHUNK_BYTES))
        text = self._without_escaped_quotes(chunk)
        self._check_key(text)
        self._check_value(text)
        self._check_depth(text)
        self._check_entry(text)
        return chunk

    def _without_escaped_quotes(self, chunk: bytes) -> bytes:
        """Every quote that is left begins or ends a string."""
        text = self._unfinished_escape + chunk
        if b"\\" in text:
            text = text.replace(b"\\\\", b"__").replace(b'\\"', b"__")
        self._unfinished_escape = b"\\" if text.endswith(b"\\") else b""
        return text

    def _check_key(self, text: bytes) -> None:
        """A string is a key if a colon follows it."""
        if self._is_in_string and self._long_value_bytes and b'"' in text:
            self._is_after_long_string = True
            _, _, text = text.partition(b'"')
        if self._is_after_long_string and text.strip():
            self._is_after_long_string = False
            if text.lstrip().startswith(b":"):
                raise TooLarge(f"a JSON key is longer than {_CHUNK_BYTES:,} bytes")

    def _check_value(self, text: bytes) -> None:
        """Add up the chunks that lie wholly within one string or number."""
        if b'"' in text:
            self._long_value_bytes = 0
        elif self._is_in_string:
            self._long_value_bytes += len(text)
        elif b"," in text:
            self._long_value_bytes = 0
        else:
            self._long_value_bytes += len(text.strip())
        if self._long_value_bytes > _LONGEST_STRING_BYTES:
            raise TooLarge(f"a JSON string is longer than {_LONGEST_STRING_BYTES:,} bytes")
        if self._long_value_bytes > _CHUNK_BYTES and not self._is_in_string:
            raise TooLarge(f"a JSON number is longer than {_CHUNK_BYTES:,} bytes")

    def _check_depth(self, text: bytes) -> None:
        marks = text.translate(None, _ALL_BUT_QUOTES_AND_BRACKETS)
        if self._is_in_string:
            marks = b'"' + marks
        # Two quotes in a row change nothing, and most strings hold no bracket. The pieces lie in and out by turns.
        pieces = marks.replace(b'""', b"").split(b'"')
        self._is_in_string = len(pieces) % 2 == 0
        steps = memoryview(b"".join(pieces[::2]).translate(_DEPTH_STEPS)).cast("b")
        depths = list(accumulate(steps, initial=self._depth))
        if max(depths) > _DEEPEST_NESTING:
            raise TooLarge(f"the JSON is nested more than {_DEEPEST_NESTING} deep")
        self._depth = depths[-1]

    def _check_entry(self, text: bytes) -> None:
        if self.has_finished_entry:
            # This chunk is left uncounted, which spares a file of small entries all counting.
            self.has_finished_entry = False
            self._entry_values = 0
            self._entry_start = self._meter.packed
            return
        self._entry_values += count_json_values(text)
        _VALUES_OF_AN_ENTRY.check(self._entry_values, self._meter.packed - self._entry_start)
