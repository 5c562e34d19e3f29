"""Cuts a stream of files into shards: small ones for small runs, and smaller ones toward the end."""

import math
from collections import deque
from collections.abc import Iterable, Sequence

from agefm.schemas.outcome import Entry

SMALLEST_SHARD, USUAL_PHOTOS = 2, 16
FULL_PHOTOS = 64  # enough that the few faces which need another attempt still make a batch
MOST_PHOTOS = 1024
MOST_BYTES = 1 << 30
_SHARDS_IN_A_BIG_RUN = 400


class Shard:
    """Not a dataclass, so that Prefect does not walk through its entries at every task."""

    def __init__(self, name: str, entries: Sequence[Entry], is_last_try: bool = False) -> None:
        self.name = name
        self.entries = entries
        self.is_last_try = is_last_try


def photos_per_shard(total: int) -> int:
    return min(max(FULL_PHOTOS, math.ceil(total / _SHARDS_IN_A_BIG_RUN)), MOST_PHOTOS)


class Shards:
    """A queue that is true while it has shards."""

    def __init__(self, entries: Iterable[Entry], total: int, workers: int = 1) -> None:
        self._entries = iter(entries)
        self._next = next(self._entries, None)
        self._left, self._workers = total, workers
        self._largest = photos_per_shard(total)
        self._made = 0
        self._retries: deque[Shard] = deque()

    def __bool__(self) -> bool:
        return bool(self._retries) or self._next is not None

    def take(self, most: int = MOST_PHOTOS, workers: int | None = None) -> Shard:
        """A new shard has up to `most` photos. Give `workers` where their number has changed."""
        if self._retries:
            return self._retries.popleft()
        self._workers = workers or self._workers
        # Each shard is a part of a worker's fair share of the rest, so that all workers end together.
        share = self._left if self._workers == 1 else math.ceil(self._left / (2 * self._workers - 1))
        size = min(most, self._largest, max(SMALLEST_SHARD, share))
        entries: list[Entry] = []
        room = MOST_BYTES
        while self._next and len(entries) < size and (self._next.size <= room or not entries):
            if entries and entries[0].is_refused != self._next.is_refused:  # refused photos have options of their own
                break
            entries.append(self._next)
            room -= self._next.size
            self._next = next(self._entries, None)
        self._left -= len(entries)
        return self._shard(entries)

    def put_back(self, shard: Shard) -> None:
        self._retries.append(shard)

    def retry(self, shard: Shard, suspects: slice | None = None) -> bool:
        """Queues a failed shard again, which corners a bad photo: each suspect alone, and the rest in halves.

        False once a lone photo has failed twice.
        """
        if shard.is_last_try:
            return False
        rest, suspects = list(shard.entries), suspects or slice(0)
        alone = [[entry] for entry in rest[suspects]]
        del rest[suspects]
        smaller = filter(None, [*alone, rest[: len(rest) // 2], rest[len(rest) // 2 :]])
        self._retries.extend(self._shard(some, is_last_try=len(shard.entries) == 1) for some in smaller)
        return True

    def _shard(self, entries: Sequence[Entry], is_last_try: bool = False) -> Shard:
        self._made += 1
        return Shard(f"{self._made:06d}", entries, is_last_try)
