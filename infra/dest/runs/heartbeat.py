"""A run's sign of life, by which another terminal can tell whether it still runs and how fast."""

import os
import socket
import time
from collections import deque
from datetime import UTC, datetime

from agefm.infra.storage.liveness import is_running, pid_space
from agefm.schemas.summary import Heartbeat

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


def heartbeat_now() -> Heartbeat:
    return Heartbeat(at=datetime.now(UTC), host=socket.gethostname(), pid=os.getpid(), pid_space=pid_space())


def is_alive(heartbeat: Heartbeat) -> bool:
    seen = is_running(heartbeat.pid, heartbeat.pid_space, heartbeat.at.timestamp())
    return (datetime.now(UTC) - heartbeat.at).total_seconds() < SILENT_SECONDS if seen is None else seen
