"""Runs a task on every shard of some photos. Each command's flow has one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from datetime import datetime
from functools import cached_property, partial
from typing import TypeVar

from agefm.infra.executor.handles import Worker, WorkerFailed
from agefm.infra.executor.model_sync import named_files
from agefm.infra.executor.patience import Patience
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

    Each gets `models`, and must see the file `shared`, which proves that it has the driver's DEST.
    """

    def __init__(
        self,
        photos: int,
        settings: Settings,
        shared: tuple[Storage, str],
        models: Sequence[WeightFile],
        shown: bool,
        deadline: datetime | None = None,
    ) -> None:
        super().__init__()
        self._photos, self._settings, self._shown = photos, settings, shown
        self._shared, self._models, self._deadline = shared, models, deadline

    @cached_property
    def pool(self) -> Pool:
        self.enter_context(ray_cluster())
        extra_bytes = pack_for(self._settings.options).working_bytes
        own_gpus = bool(named_files(self._settings.options))  # each node has the user's files in a place of its own
        pool = Pool(self._photos, self._settings.workers, own_gpus, self._deadline, extra_bytes)
        pool.placement.announce = partial(warn, shown=self._shown)
        return self.enter_context(pool)

    def map(
        self, label: str, entries: Iterable[Entry], total: int, task: Callable[[ShardHandle], T]
    ) -> Iterator[tuple[Shard, T | WorkerFailed]]:
        """Yields each shard as it ends. A failure is that of a lone photo which has had its tries."""
        if not total:
            return
        (storage, file), patience = self._shared, Patience(self._settings.patience)

        def work(worker: Worker, shard: Shard) -> T:
            worker.must_see(storage, [file])
            if fault := worker.gpu_fault():
                self.pool.placement.note(f"The node {worker.node.name} works on its CPUs. {fault}")
            worker.attach(self._models)
            result = task(ShardHandle(worker, shard, patience))
            worker.note_gpu_time()
            return result

        shards = Shards(entries, total, self.pool.size.workers)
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
