"""The actors of an evaluation."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property

from agefm.infra.destination import Destination
from agefm.infra.pool import Pool, Worker, WorkerFailed
from agefm.infra.progress import progress
from agefm.infra.ray_cluster import ray_cluster
from agefm.infra.shards import Shard, Shards
from agefm.schemas.errors import RunStopped
from agefm.schemas.outcome import Entry
from agefm.schemas.settings import Settings
from agefm.tasks.stages import Step
from agefm_core.models.packs import pack_for
from agefm_core.models.weights import WeightFile


class Crew(ExitStack):
    """Sized for `photos`. The actors start only when there is work. Each gets `models`, and must see `dest`."""

    def __init__(
        self, photos: int, settings: Settings, dest: Destination, models: Sequence[WeightFile], shown: bool
    ) -> None:
        super().__init__()
        self._dest, self._models = dest, models
        self._photos, self._settings, self._shown = photos, settings, shown

    @cached_property
    def _pool(self) -> Pool:
        self.enter_context(ray_cluster())
        extra_bytes = pack_for(self._settings.options).working_bytes
        return self.enter_context(Pool(self._photos, self._settings.workers, extra_bytes=extra_bytes))

    def attempt(
        self, label: str, entries: Sequence[Entry], task: Callable[..., None], *args: object
    ) -> Iterator[tuple[Entry, WorkerFailed]]:
        """Calls `task(step, *args)` for each shard. Yields the photos on which it kept failing."""
        if not entries:
            return

        def work(worker: Worker, shard: Shard) -> None:
            worker.must_see(self._dest.storage, [self._dest.marker_name])
            worker.provide(self._models)
            task(Step(worker, shard, self._settings.patience), *args)

        size = self._pool.size
        shards = Shards(entries, len(entries), size.workers, size.smallest_shard)
        with progress(label, len(entries), self._shown) as advance:
            for shard, error in self._pool.map(work, shards):
                if error:
                    yield shard.entries[0], error
                advance(len(shard.entries))

    def run(self, label: str, entries: Sequence[Entry], task: Callable[..., None], *args: object) -> None:
        """For work whose failure would bias the figures."""
        for entry, error in self.attempt(label, entries, task, *args):
            raise RunStopped(f"{label} failed on {entry.path}. {error}")
