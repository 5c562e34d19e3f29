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
from pathlib import Path
from typing import Any

import psutil

from agefm.infra.storage.base import PRIVATE, Storage

NAME = PRIVATE + "lease.json"
RENEW_SECONDS = 30
EXPIRE_SECONDS = 300


@contextmanager
def lease(storage: Storage) -> Iterator[Callable[[], None]]:
    mine = {"token": uuid.uuid4().hex, "host": socket.gethostname(), "pid": os.getpid(), "pids": _pid_space()}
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
    if storage.exists(NAME):
        if _is_alive(_holder(storage)):
            raise busy
        storage.delete(NAME)
    storage.delete(PRIVATE + "probe")  # keys that may not delete would otherwise fail only at the first commit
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
        return dict(json.loads(storage.read(NAME)))
    except (FileNotFoundError, ValueError, TypeError):  # a damaged lease is nobody's
        return {}


def _is_alive(holder: dict[str, Any]) -> bool:
    is_here = holder.get("host") == socket.gethostname() and holder.get("pids", _pid_space()) == _pid_space()
    if is_here and not _is_running(holder["pid"]):
        return False
    return time.time() - holder.get("renewed", 0) < EXPIRE_SECONDS


def _is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _pid_space() -> str:
    """Containers and cloned machines can share a host name, and still not see each other's processes."""
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip() + Path("/proc/self/ns/pid").readlink().name
    return ""
