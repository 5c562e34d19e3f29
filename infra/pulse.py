"""A run's sign of life, by which another terminal can tell whether it still runs and how fast."""

import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import psutil

from agefm.schemas.summary import Pulse

BEAT_SECONDS = 10
SILENT_SECONDS = 120  # allows for slow storage, and for clocks that differ a little
_RATE_SECONDS = 1800  # several shards of each worker, yet recent enough to follow nodes that come and go


class Rate:
    def __init__(self) -> None:
        self._marks = deque([(time.monotonic(), 0)])

    def add(self, photos: int) -> float:
        """Returns the photos a second, of late."""
        now, done = time.monotonic(), self._marks[-1][1] + photos
        while len(self._marks) > 1 and now - self._marks[1][0] > _RATE_SECONDS:
            self._marks.popleft()
        then, before = self._marks[0]
        self._marks.append((now, done))
        return (done - before) / (now - then)


def own_pulse() -> Pulse:
    process = psutil.Process()
    return Pulse(at=datetime.now(UTC), host=socket.gethostname(), pid=process.pid, pid_space=_pid_space())


def is_alive(pulse: Pulse) -> bool:
    if pulse.pid_space == _pid_space():
        try:
            process = psutil.Process(pulse.pid)
            # A younger process has merely been given the same id.
            return process.status() != psutil.STATUS_ZOMBIE and process.create_time() <= pulse.at.timestamp() + 1
        except psutil.NoSuchProcess:
            return False
    return (datetime.now(UTC) - pulse.at).total_seconds() < SILENT_SECONDS


def _pid_space() -> str:
    """Containers can share a host's name and still not see each other's processes."""
    return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()} {Path('/proc/self/ns/pid').readlink()}"


@contextmanager
def beating(beat: Callable[[], None]) -> Iterator[None]:
    ended = threading.Event()

    def keep_beating() -> None:
        while not ended.wait(BEAT_SECONDS):
            with suppress(OSError):  # the next commit reports storage that stays away
                beat()

    thread = threading.Thread(target=keep_beating, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
