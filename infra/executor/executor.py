"""Runs a task on every shard of some photos. Each command's flow has one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from datetime import datetime
from functools import cached_property, partial
from typing import TypeVar

from agefm.infra.executor.handles import Worker, WorkerFailed
from agefm.infra.executor.pool import Pool
from agefm.infra.executor.progress import progress, warn
from agefm.infra.executor.shard_handle import ShardHandle
from agefm.infra.executor.shards import Shard, Shards
from agefm.infra.services.ray_cluster import ray_cluster
from agefm.infra.storage.base import Storage
from agefm.schemas.errors import RunStopped
from agefm.schemas.outcome import Entry
from agefm.schemas.settings import Settings
from agefm_core.models.packs import pack_for
from agefm_core.models.weights import WeightFile

T = TypeVar("T")


class Executor(ExitStack):
    """Sized for `photos`. The actors start only when there is work.

    Each gets `models`, and must see the file `shared`, which proves that it has the driver's DEST. `split` and
    `deadline` are the pool's.
    """

    def __init__(
        self,
        photos: int,
        settings: Settings,
        shared: tuple[Storage, str],
        models: Sequence[WeightFile],
        shown: bool,
        split: bool = False,
        deadline: datetime | None = None,
    ) -> None:
        super().__init__()
        self._photos, self._settings, self._shown = photos, settings, shown
        self._shared, self._models, self._split, self._deadline = shared, models, split, deadline

    @cached_property
    def pool(self) -> Pool:
        self.enter_context(ray_cluster())
        extra_bytes = pack_for(self._settings.options).working_bytes
        pool = Pool(self._photos, self._settings.workers, self._split, self._deadline, extra_bytes)
        pool.placement.announce = partial(warn, shown=self._shown)
        return self.enter_context(pool)

    def map(
        self, label: str, entries: Iterable[Entry], total: int, task: Callable[[ShardHandle], T]
    ) -> Iterator[tuple[Shard, T | WorkerFailed]]:
        """Yields each shard as it ends. A failure is that of a lone photo which has had its tries."""
        if not total:
            return
        storage, file = self._shared

        def work(worker: Worker, shard: Shard) -> T:
            worker.must_see(storage, [file])
            if fault := worker.gpu_fault():
                self.pool.placement.note(f"The node {worker.node.name} works on its CPUs. {fault}")
            worker.provide(self._models)
            return task(ShardHandle(worker, shard, self._settings.patience))

        shards = Shards(entries, total, self.pool.size.workers, self.pool.size.smallest_shard)
        with progress(label, total, self._shown) as advance:
            for shard, result in self.pool.map(work, shards):
                yield shard, result
                advance(len(shard.entries))
                shard.entries = ()  # Prefect holds on to some of what its tasks were given

    def attempt(
        self, label: str, entries: Sequence[Entry], task: Callable[..., None], *args: object
    ) -> Iterator[tuple[Entry, WorkerFailed]]:
        """Calls `task(shard, *args)` for each shard. Yields the photos on which it kept failing."""
        for shard, error in self.map(label, entries, len(entries), lambda shard: task(shard, *args)):
            if error:
                yield shard.entries[0], error

    def run(self, label: str, entries: Sequence[Entry], task: Callable[..., None], *args: object) -> None:
        """For work whose failure would bias the figures."""
        for entry, error in self.attempt(label, entries, task, *args):
            raise RunStopped(f"{label} failed on {entry.path}. {error}")
