"""DEST/facepp/: every reply, stored as it comes, so that no comparison is paid for twice."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime
from typing import NamedTuple, Self

from pydantic import ValidationError

from agefm.infra.dest import layout
from agefm.infra.facepp.account import Account
from agefm.infra.facepp.client import Client
from agefm.infra.storage.base import Storage
from agefm.schemas.facepp import FaceppSettings, FaceppSummary, Reply
from agefm.schemas.recipe import key_of
from agefm_core.errors import PhotoError, UsageError

_MOST_THREADS = 32


class Picture(NamedTuple):
    identity: object  # JSON that changes whenever the crop would
    crop: Callable[[], bytes | None]  # None for a face that cannot be shown alone


Pair = tuple[Picture, Picture]


class Replies:
    """Leaving the `with` block waits for the calls in flight, and stores their replies."""

    def __init__(
        self, dest: Storage, account: Account, settings: FaceppSettings, deadline: datetime | None = None
    ) -> None:
        self._dest, self._client = dest, Client(account, settings.facepp_rate, settings.facepp_max_calls, deadline)
        self._width = min(_MOST_THREADS, math.ceil(2 * settings.facepp_rate))  # keeps the rate up to 2 s a call
        self._threads = ThreadPoolExecutor(self._width)
        self._flying: deque[tuple[str, Future[Reply | None]]] = deque()
        self._is_proven = False  # until then calls go one by one, so that bad keys cost one upload
        self.summary = FaceppSummary()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.halted.set()
        self._threads.shutdown()
        self.summary.calls, self.summary.error = self._client.calls, self._client.error

    @property
    def has_stopped(self) -> bool:
        return self._client.has_stopped

    def to(self, pairs: Iterable[Pair], advance: Callable[[int], None] = lambda count: None) -> list[Reply | None]:
        """None for each comparison that is left for a later run."""
        found: dict[str, Reply | None] = {}
        files = []
        for pair in pairs:
            files.append(name := f"{layout.FACEPP}{key_of([picture.identity for picture in pair])}.json")
            if name not in found:
                found |= self._land(leave=self._width - 1 if self._is_proven else 0)
                found[name] = self._stored(name) or self._start(name, pair)
            advance(1)
        found |= self._land(leave=0)
        self.summary.waiting += sum(found[name] is None for name in files)
        return [found[name] for name in files]

    def _stored(self, name: str) -> Reply | None:
        try:
            return Reply.model_validate_json(self._dest.read(name))
        except FileNotFoundError:
            return None
        except ValidationError:
            raise UsageError(f"{self._dest.resolve(name)} is damaged: delete it, and it is asked again.") from None

    def _start(self, name: str, pair: Pair) -> Reply | None:
        """Crops in this thread, so that one photo at a time is in memory. Returns a reply that needed no call."""
        if self.has_stopped:
            return None
        try:
            first, second = (picture.crop() for picture in pair)
        except PhotoError:
            self.summary.unusable += 1
            return None
        if not (first and second):
            return Reply(status="crowded")
        self._flying.append((name, self._threads.submit(self._ask, name, first, second)))
        return None

    def _ask(self, name: str, first: bytes, second: bytes) -> Reply | None:
        if reply := self._client.compare(first, second):
            self._dest.write(name, reply.model_dump_json().encode())
            self._is_proven = True
        return reply

    def _land(self, leave: int) -> Iterator[tuple[str, Reply | None]]:
        while len(self._flying) > leave:
            name, future = self._flying.popleft()
            yield name, future.result()
