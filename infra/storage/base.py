from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Literal, NamedTuple

from agefm_core.errors import UsageError

PRIVATE = ".agefm/"  # work in progress, which no reader needs


class Unreachable(OSError):
    """The service failed, whatever the file. It stops the run, where another OSError may fail one photo."""


class Listed(NamedTuple):
    name: str
    size: int = 0
    version: str = ""
    kind: Literal["file", "folder_link", "special", "error"] = "file"
    error: str = ""


class Storage(ABC):
    """A tree of files. Names are relative to `uri`, with forward slashes, and are never read as patterns."""

    uri: str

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

    def exists(self, name: str) -> bool:
        try:
            self.stat(name)
        except FileNotFoundError:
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
