"""A lock for storage that has none: a small file that its holder keeps renewing."""

import errno
import json
import os
import socket
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from agefm.infra.storage.base import PRIVATE, Storage
from agefm.infra.storage.liveness import is_running, pid_space, renewing

NAME = PRIVATE + "lease.json"
RENEW_SECONDS = 30
EXPIRE_SECONDS = 300


@contextmanager
def lease(storage: Storage) -> Iterator[Callable[[], None]]:
    mine = {"token": uuid.uuid4().hex, "host": socket.gethostname(), "pid": os.getpid(), "pids": pid_space()}

    def sign(replace: bool) -> None:
        storage.write(NAME, json.dumps(mine | {"renewed": time.time()}).encode(), replace)

    def check() -> None:
        if storage.read_json(NAME).get("token") != mine["token"]:
            raise OSError(errno.EBUSY, "another run has taken the lock", storage.uri)

    def renew() -> None:
        check()
        sign(replace=True)

    busy = storage.busy(f"wait for it to end, or if it has died, try again in {EXPIRE_SECONDS // 60} minutes")
    if storage.exists(NAME):
        if _is_alive(storage.read_json(NAME)):  # a damaged lease is nobody's
            raise busy
        storage.delete(NAME)
    storage.delete(PRIVATE + "probe")  # keys that may not delete would otherwise fail only at the first commit
    try:
        sign(replace=False)
    except FileExistsError:
        raise busy from None
    try:
        with renewing(renew, RENEW_SECONDS):
            yield check
    finally:
        with suppress(OSError):  # it expires by itself
            check()
            storage.delete(NAME)


def _is_alive(holder: dict[str, Any]) -> bool:
    renewed = holder.get("renewed", 0)
    has_died = is_running(holder.get("pid", 0), holder.get("pids", ""), renewed) is False
    return not has_died and time.time() - renewed < EXPIRE_SECONDS
