import errno
import io
import os
import stat
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from agefm.infra.storage.base import PRIVATE, Listed, Storage

_SCRATCH = PRIVATE + "scratch"
_ABANDONED_SECONDS = 60
_NOT_THERE = (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG)


class LocalStorage(Storage):
    def __init__(self, path: str) -> None:
        self.uri = os.path.realpath(Path(path).expanduser())
        self._root = Path(self.uri)

    def kind(self) -> Literal["file", "folder"] | None:
        return "folder" if self._root.is_dir() else "file" if self._root.exists() else None

    def walk(self, folder: str = "", prune: Callable[[str], bool] = lambda name: False) -> Iterator[Listed]:
        folders = [folder] if (self._root / folder).is_dir() else []
        while folders:
            current = folders.pop()
            try:
                with os.scandir(self._root / current) as children:
                    for child in children:
                        name = current + child.name
                        if not child.is_dir(follow_symlinks=False):
                            yield self._describe(name)
                        elif not prune(name + "/"):
                            folders.append(name + "/")
            except OSError as error:
                if current == folder:
                    raise
                yield Listed(current.rstrip("/"), kind="error", error=error.strerror or "")

    def _describe(self, name: str) -> Listed:
        try:
            return self.stat(name)
        except OSError as error:
            return Listed(name, kind="error", error=error.strerror or "")

    def stat(self, name: str) -> Listed:
        info = os.stat(os.path.join(self.uri, name))  # noqa: PTH116, PTH118  (pathlib doubles the time of a listing)
        if stat.S_ISREG(info.st_mode):
            # ctime too, because editors can put mtime back.
            return Listed(name, info.st_size, f"{info.st_mtime_ns}-{info.st_ctime_ns}")
        return Listed(name, kind="folder_link" if stat.S_ISDIR(info.st_mode) else "special")

    def resolve(self, name: str) -> str:
        return os.path.realpath(self._root / name)

    def read(self, name: str, limit: int | None = None) -> bytes:
        with (self._root / name).open("rb") as stream:
            return stream.read(limit)

    def open(self, name: str) -> io.BufferedReader:
        return (self._root / name).open("rb")

    def write(self, name: str, data: bytes, replace: bool = True) -> None:
        scratch = self._prepare(f"{_SCRATCH}/{uuid.uuid4().hex}")
        try:
            with scratch.open("xb") as stream:
                stream.write(data)
                stream.flush()
                os.fsync(stream.fileno())
            path = self._prepare(name)
            if not replace and os.path.lexists(path):
                raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), name)
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)

    def delete(self, name: str) -> None:
        try:
            self._contained(name).unlink()
        except OSError as error:
            if error.errno not in _NOT_THERE:
                raise

    def move(self, name: str, new_name: str) -> None:
        self._contained(name).rename(self._prepare(new_name))

    @contextmanager
    def lock(self) -> Iterator[Callable[[], None]]:
        # The kernel releases this lock when its holder dies.
        lock = FileLock(self._prepare(PRIVATE + "lock"))
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise self.busy() from None
        try:
            for file in (self._root / _SCRATCH).glob("*"):
                with suppress(FileNotFoundError):  # a new one may be of a writer that needs no lock
                    if time.time() - file.stat().st_mtime > _ABANDONED_SECONDS:
                        file.unlink()
            yield lambda: None
        finally:
            lock.release()

    def _contained(self, name: str) -> Path:
        path = self._root / name
        if (
            path.name == ".."
            or not path.is_relative_to(self._root)
            or os.path.realpath(path.parent) != str(path.parent)
        ):
            raise OSError(errno.ELOOP, "a link or .. in this path could lead elsewhere", str(path))
        return path

    def _prepare(self, name: str) -> Path:
        path = self._contained(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path
