import io
import os
from collections.abc import Callable
from typing import Any


class RangeReader(io.RawIOBase):
    """A file that can be read and sought, over a function that fetches the bytes from `first` to `last`."""

    def __init__(self, fetch: Callable[[int, int], bytes], size: int) -> None:
        self._fetch, self._size, self._position = fetch, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        end = min(self._position + len(buffer), self._size)
        data = self._fetch(self._position, end - 1) if end > self._position else b""
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
