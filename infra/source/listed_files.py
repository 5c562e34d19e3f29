"""The files of SOURCE that a key list names, in the form that a listing gives them."""

import os
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import islice

from agefm.infra.source.key_list import Key, read_keys
from agefm.infra.storage import names
from agefm.infra.storage.base import Listed, Storage, Unreachable
from agefm.infra.storage.local import LocalStorage
from agefm_core.errors import UsageError


def listed_files(storage: Storage, address: str, prune: Callable[[str], bool]) -> Iterator[Listed]:
    bucket = None if isinstance(storage, LocalStorage) else storage.uri.split("/")[2]

    @lru_cache(4096)
    def is_behind_link(folder: str) -> bool:
        return bool(folder) and storage.relative(storage.resolve(folder)) != folder

    def name_of(key: Key) -> str | None:
        if key.bucket:  # an inventory covers the whole bucket, of which SOURCE is a part
            if key.bucket != bucket:
                raise UsageError(f"The key list {address} is of another bucket than {storage.uri}.")
            return storage.relative(f"s3://{bucket}/{key.key}")
        name: str | None = key.key.removeprefix("./")
        if "://" in key.key:
            name = storage.relative(key.key)
        elif key.key.startswith("/"):
            folder, file = os.path.split(key.key)
            name = storage.relative(f"{os.path.realpath(folder).rstrip('/')}/{file}")
        if name in ("", "."):
            return None
        if name is None or not names.is_safe(name.removesuffix("/")) or is_behind_link(name.rpartition("/")[0]):
            raise UsageError(
                f"The key list {address} has {names.without_secrets(key.key)!r}, which is not a plain path inside "
                f"{storage.uri}: give keys relative to it, with no .. and no link to a folder."
            )
        return name

    keys = read_keys(address, bucket)
    while batch := list(islice(keys, 1000)):
        unknown = []
        for key in batch:
            name = name_of(key)
            if not name or name.endswith("/") or prune(name[: name.rfind("/") + 1]):
                continue
            if bucket and key.size is not None and key.etag:
                yield Listed(name, key.size, key.etag)
            else:
                unknown.append(name)
        yield from storage.map(partial(look_up, storage), unknown)


def look_up(storage: Storage, name: str) -> Listed:
    try:
        return storage.stat(name)
    except Unreachable:
        raise
    except (FileNotFoundError, NotADirectoryError) as error:
        return Listed(name, kind="missing", error=error.strerror or "")
    except OSError:  # it may well be there, and reading it gives the cause
        return Listed(name)
