import errno
import hashlib
import io
import json
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any, Literal, NamedTuple, TypeVar

from agefm_core.errors import UsageError

PRIVATE = ".agefm/"  # work in progress, which no reader needs
_MOST_BYTES_AT_ONCE = 16 << 20
# Errors that come from one file's name. Any other, such as a full disk, would fail every photo and stops the run.
_NAME_ERRORS = (errno.ENAMETOOLONG, errno.ENOTDIR, errno.EISDIR, errno.EEXIST, errno.EILSEQ, errno.EINVAL, errno.ELOOP)
Item = TypeVar("Item")
Result = TypeVar("Result")


class Unreachable(OSError):
    """The service failed, whatever the file. It stops the run, where another OSError may fail one photo."""


class Listed(NamedTuple):
    name: str
    size: int = 0
    version: str = ""
    kind: Literal["file", "folder_link", "special", "error", "missing"] = "file"
    error: str = ""


class Storage(ABC):
    """A tree of files. Names are relative to `uri`, with forward slashes, and are never read as patterns."""

    uri: str
    overlap = 1  # how many requests are worth having in flight

    @abstractmethod
    def kind(self) -> Literal["file", "folder"] | None:
        """What is at `uri`."""

    @abstractmethod
    def walk(self, folder: str = "", prune: Callable[[str], bool] = lambda name: False) -> Iterator[Listed]:
        """Streams everything below `folder` (empty, or ending in a slash), less the folders `prune` picks."""

    @abstractmethod
    def stat(self, name: str) -> Listed: ...

    @abstractmethod
    def read(self, name: str, limit: int | None = None) -> bytes: ...

    @abstractmethod
    def open(self, name: str) -> io.BufferedReader:
        """For reading a file that may not fit in memory."""

    @abstractmethod
    def write(self, name: str, data: bytes, replace: bool = True) -> None:
        """The file appears whole or not at all."""

    @abstractmethod
    def delete(self, name: str) -> None:
        """A file that is not there is no error."""

    @abstractmethod
    def move(self, name: str, new_name: str) -> None: ...

    @abstractmethod
    def lock(self) -> AbstractContextManager[Callable[[], None]]:
        """Keeps other runs out. Yields a function that raises if the lock has been lost."""

    def map(self, request: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Like the built-in, with `overlap` calls at a time. None is still running when it ends or raises."""
        if self.overlap == 1:
            yield from map(request, items)
            return
        pool = ThreadPoolExecutor(self.overlap)
        pending: deque[Future[Result]] = deque()
        try:
            for item in items:
                pending.append(pool.submit(request, item))
                if len(pending) == 2 * self.overlap:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

    def each(self, request: Callable[[Item], object], items: Iterable[Item]) -> int:
        """`map` for its effects. Returns the number of items."""
        return sum(1 for _ in self.map(request, items))

    def folders_with(self, folder: str, file_name: str) -> list[str]:
        """The subfolders that hold a file of this name, sorted: the ids of runs or audits, oldest first."""
        found = (file.name.split("/") for file in self.walk(folder))
        return sorted(parts[1] for parts in found if parts[2:] == [file_name])

    def read_json(self, name: str) -> dict[str, Any]:
        """Empty where the file is missing or damaged."""
        try:
            return dict(json.loads(self.read(name)))
        except (FileNotFoundError, ValueError, TypeError):
            return {}

    def sha256(self, name: str, size: int) -> str:
        if size <= _MOST_BYTES_AT_ONCE:  # one request on S3, where a stream takes two
            return hashlib.sha256(self.read(name)).hexdigest()
        with self.open(name) as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    def exists(self, name: str) -> bool:
        try:
            self.stat(name)
        except (FileNotFoundError, NotADirectoryError):
            return False
        return True

    def resolve(self, name: str) -> str:
        """The full address that a name leads to."""
        return f"{self.uri.rstrip('/')}/{name}"

    def relative(self, uri: str) -> str | None:
        """The name of a full address in this tree: empty for the tree itself, None for one outside."""
        root = self.uri.rstrip("/") + "/"
        return uri[len(root) :] if (uri + "/").startswith(root) else None

    def busy(self, advice: str = "wait for it to end, or stop it") -> UsageError:
        return UsageError(f"Another run is writing to {self.uri}: {advice}.")


def write_output(storage: Storage, name: str, data: bytes) -> str | None:
    """Returns why, if the name cannot be used."""
    try:
        storage.write(name, data, replace=False)
    except OSError as error:
        if error.errno not in _NAME_ERRORS:
            raise
        return f"The output cannot be written: {error.strerror}."
    return None
