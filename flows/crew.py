"""The actors of an evaluation."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property

from agefm.infra.pool import Pool, WorkerFailed
from agefm.infra.progress import progress
from agefm.infra.ray_cluster import ray_cluster
from agefm.infra.shards import Shards
from agefm.schemas.errors import RunStopped
from agefm.schemas.outcome import Entry
from agefm.schemas.settings import Settings
from agefm.tasks.stages import Step


class Crew(ExitStack):
    """Sized for `photos`. The actors start only when there is work for them."""

    def __init__(self, photos: int, settings: Settings, shown: bool) -> None:
        super().__init__()
        self._photos, self._settings, self._shown = photos, settings, shown

    @cached_property
    def _pool(self) -> Pool:
        self.enter_context(ray_cluster())
        return self.enter_context(Pool(self._photos, self._settings.workers))

    def attempt(
        self, label: str, entries: Sequence[Entry], task: Callable[..., None], *args: object
    ) -> Iterator[tuple[Entry, WorkerFailed]]:
        """Calls `task(step, *args)` for each shard. Yields the photos on which it kept failing."""
        if not entries:
            return
        size, patience = self._pool.size, self._settings.patience
        shards = Shards(entries, len(entries), size.workers, size.smallest_shard)
        with progress(label, len(entries), self._shown) as advance:
            for shard, error in self._pool.map(lambda worker, part: task(Step(worker, part, patience), *args), shards):
                if error:
                    yield shard.entries[0], error
                advance(len(shard.entries))

    def run(self, label: str, entries: Sequence[Entry], task: Callable[..., None], *args: object) -> None:
        """For work whose failure would bias the figures."""
        for entry, error in self.attempt(label, entries, task, *args):
            raise RunStopped(f"{label} failed on {entry.path}. {error}")
