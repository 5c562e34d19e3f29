"""Signs of life in storage: renewing one, and telling whether the process that left one still runs."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil


def pid_space() -> str:
    """The same only for processes that can see each other, which a host's name does not prove. Empty without /proc."""
    with suppress(OSError):
        return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()} {Path('/proc/self/ns/pid').readlink()}"
    return ""


def is_running(pid: int, space: str, noted_at: float) -> bool | None:
    """None where this process cannot see that one."""
    if not space or space != pid_space():
        return None
    try:
        process = psutil.Process(pid)
        # A younger process has merely been given the same id.
        return process.status() != psutil.STATUS_ZOMBIE and process.create_time() <= noted_at + 1
    except psutil.NoSuchProcess:
        return False


@contextmanager
def renewing(renew: Callable[[], None], seconds: float) -> Iterator[None]:
    ended = threading.Event()

    def keep_renewing() -> None:
        while not ended.wait(seconds):
            with suppress(OSError):  # the next commit reports storage that stays away, or a lease that was lost
                renew()

    thread = threading.Thread(target=keep_renewing, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
