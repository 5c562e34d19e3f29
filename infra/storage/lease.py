"""A lock for storage that has none: a small file that its holder keeps renewing."""

import errno
import json
import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil

from agefm.infra.storage.base import PRIVATE, Storage

NAME = PRIVATE + "lease.json"
RENEW_SECONDS = 30
EXPIRE_SECONDS = 300


@contextmanager
def lease(storage: Storage) -> Iterator[Callable[[], None]]:
    mine = {"token": uuid.uuid4().hex, "host": socket.gethostname(), "pid": os.getpid()}
    released = threading.Event()

    def sign(replace: bool) -> None:
        storage.write(NAME, json.dumps(mine | {"renewed": time.time()}).encode(), replace)

    def check() -> None:
        if _holder(storage).get("token") != mine["token"]:
            raise OSError(errno.EBUSY, "another run has taken the lock", storage.uri)

    def keep_renewing() -> None:
        while not released.wait(RENEW_SECONDS):
            with suppress(OSError):  # the next commit reports a lease that was lost meanwhile
                check()
                sign(replace=True)

    busy = storage.busy(f"wait for it to end, or if it has died, try again in {EXPIRE_SECONDS // 60} minutes")
    if holder := _holder(storage):
        if _is_alive(holder):
            raise busy
        storage.delete(NAME)
    try:
        sign(replace=False)
    except FileExistsError:
        raise busy from None
    renewer = threading.Thread(target=keep_renewing, daemon=True)
    renewer.start()
    try:
        yield check
    finally:
        released.set()
        renewer.join()
        with suppress(OSError):  # it expires by itself
            check()
            storage.delete(NAME)


def _holder(storage: Storage) -> dict[str, Any]:
    try:
        return json.loads(storage.read(NAME))
    except FileNotFoundError:
        return {}


def _is_alive(holder: dict[str, Any]) -> bool:
    if holder["host"] == socket.gethostname() and not psutil.pid_exists(holder["pid"]):
        return False
    return time.time() - holder["renewed"] < EXPIRE_SECONDS
