"""SOURCE: which files it has, and which of them need no opening."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

from agefm.infra.source.listed_files import listed_files, look_up
from agefm.infra.source.patterns import Patterns
from agefm.infra.storage import names, open_storage
from agefm.infra.storage.base import Listed, Storage
from agefm.infra.storage.local import LocalStorage
from agefm.schemas.outcome import Entry
from agefm_core.errors import PhotoError, UsageError
from agefm_core.photos.formats import skip_reason_from_name
from agefm_core.photos.limits import check_file_size
from agefm_core.results import PhotoResult


class Source:
    """A folder, an S3 prefix or one file. It is only ever read, and is small enough to send to an actor."""

    def __init__(
        self, address: str, include: Sequence[str] = (), exclude: Sequence[str] = (), keys: str | None = None
    ) -> None:
        self.storage = open_storage(address)
        self.uri = self.storage.uri
        self.only: str | None = None
        self.keys = keys and open_storage(keys).uri  # a list that stands in for the listing
        kind = self.storage.kind()
        if kind is None:
            raise UsageError(f"{address} does not exist.")
        if kind == "file":
            if keys:
                raise UsageError(f"{address} is a file, and a key list needs a folder or a prefix as SOURCE.")
            if isinstance(self.storage, LocalStorage):  # a link keeps its own name
                folder, self.only = str(Path(address).parent), Path(address).name
            else:
                folder, _, self.only = self.uri.rpartition("/")
            self.storage = open_storage(folder)
        self.include, self.exclude = (Patterns(patterns, self.storage, address) for patterns in (include, exclude))

    def entries(self, dest: Storage | None = None) -> Iterator[Entry]:
        """Every file, wanted or not, but for a `dest` that lies inside."""
        inner = dest and self.storage.relative(dest.uri)

        def is_in_dest(folder: str) -> bool:
            return bool(inner) and folder.startswith(f"{inner}/")

        if self.only:
            yield _entry(self.storage.stat(self.only))
        elif self.keys:
            yield from map(_entry, listed_files(self.storage, self.keys, is_in_dest))
        else:
            yield from map(_entry, self.storage.walk(prune=is_in_dest))

    def look_up(self, paths: Iterable[str]) -> Iterator[Entry]:
        return map(_entry, self.storage.map(partial(look_up, self.storage), map(names.unescape, paths)))

    def wants(self, entry: Entry) -> bool:
        # A folder that could not be listed may hold included files.
        included = not self.include or self.include.matches(entry.path) or is_unlisted(entry)
        return not self.exclude.matches(entry.path) and included

    def read(self, path: str) -> bytes:
        return self.storage.read(names.unescape(path))

    def sha256(self, path: str, size: int) -> str:
        return self.storage.sha256(names.unescape(path), size)

    def check(self, dest: Storage | None = None) -> None:
        """Stops early when there is nothing to read, as with a disk that is not mounted or a key that may only list."""
        first = list(islice(filter(self.wants, self.entries(dest)), 5))
        if not first:
            chosen = " that the include and exclude patterns leave" if self.include or self.exclude else ""
            raise UsageError(
                f"The key list {self.keys} names no files of {self.uri}{chosen}."
                if self.keys
                else f"{self.uri} holds no files{chosen}."
            )
        denials: list[PermissionError] = []
        for entry in (entry for entry in first if (entry.size or not entry.version) and not entry.verdict):
            try:
                self.storage.read(names.unescape(entry.path), limit=1)
            except PermissionError as error:
                denials.append(error)
            except FileNotFoundError:  # it fails alone
                continue
            else:
                return
        if len(denials) > 1:
            raise denials[0]


def read_file(address: str) -> bytes:
    source = Source(address)
    if source.only is None:
        raise UsageError(f"{address} is a folder, and one photo is needed.")
    return source.storage.read(source.only)


def is_unlisted(entry: Entry) -> bool:
    return entry.verdict is not None and entry.verdict.cause == "unlisted"


def is_missing(entry: Entry) -> bool:
    return entry.verdict is not None and entry.verdict.cause == "missing"


def _entry(file: Listed) -> Entry:
    return Entry(names.escape(file.name), file.size, file.version, _verdict(file))


def _verdict(file: Listed) -> PhotoResult | None:
    if file.kind == "missing":
        return PhotoResult("failed", "missing", f"The key list names a file that is not in SOURCE: {file.error}.")
    if file.kind == "error":
        return PhotoResult("failed", "unlisted", f"This folder or link cannot be opened: {file.error}.")
    if file.kind == "folder_link":
        return PhotoResult("skipped", "folder_link", "Links to folders are not followed.")
    if file.kind == "special":
        return PhotoResult("skipped", "special_file", "This is a pipe, a socket or a device.")
    if not names.is_safe(file.name):
        return PhotoResult("failed", "unsafe_path", "The key has an empty, . or .. part and cannot name an output.")
    if names.is_litter(file.name):
        return PhotoResult("skipped", "litter", "A file manager left this file.")
    if other := skip_reason_from_name(file.name):
        return PhotoResult("skipped", other.cause, other.message)
    try:
        check_file_size(file.size)
    except PhotoError as error:
        return PhotoResult("failed", error.cause, error.message)
    return None
