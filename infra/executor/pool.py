"""The loop that keeps each worker busy with one shard, and deals with what goes wrong."""

import contextvars
import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from datetime import datetime
from typing import NamedTuple, Self, TypeVar

import ray

from agefm.infra.executor.handles import GpuFailed, LoadFailed, Unseen, Worker, WorkerFailed
from agefm.infra.executor.placement import Placement
from agefm.infra.executor.shards import USUAL_PHOTOS, Shard, Shards
from agefm.schemas.errors import RunStopped
from agefm_core.errors import UsageError

T = TypeVar("T")
_POLL_SECONDS = 0.1
_REVIEW_SECONDS = 2
_SHARD_SECONDS = 300  # about the most work that a fault costs each worker
_MOST_IDLE_SECONDS = 3600
# In a row, for each actor.
_MOST_FAILED_LOADS = 4
_MOST_FAILED_SHARDS = 50  # well above what it takes to corner a few bad photos
_MOST_GPU_FAILURES = 12  # above what it takes to corner one


class _Assignment(NamedTuple):
    worker: Worker
    shard: Shard
    started: float


class Pool:
    """Sized for `photos`. Leaving the `with` block ends the actors and waits for the work in flight to unwind.

    Workers stay on CPUs, and hand their network work to a model actor on each GPU: with `own_gpus`, only to one of
    their own node. `extra_bytes` is what a worker needs beyond the usual.
    """

    def __init__(
        self,
        photos: int,
        most_workers: int | None = None,
        own_gpus: bool = False,
        deadline: datetime | None = None,
        extra_bytes: int = 0,
    ) -> None:
        self.placement = Placement(photos, most_workers, own_gpus, extra_bytes)
        self.size = self.placement.size
        self.ends_at = deadline.timestamp() if deadline else math.inf
        self._threads = ThreadPoolExecutor(self.placement.most)  # which start only as they are needed
        self._failures = 0
        self._demand: object = None
        self._last_refusal: LoadFailed | None = None
        self._reviewed = self._worked = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.placement.dismiss(self.placement.actors)
        self._threads.shutdown()

    def map(self, work: Callable[[Worker, Shard], T], shards: Shards) -> Iterator[tuple[Shard, T | WorkerFailed]]:
        """Yields results as they come. A failure is yielded only for a lone photo that has had its tries.

        At the deadline it ends, and drops the shards in flight.
        """
        busy: dict[Future[T], _Assignment] = {}
        self._worked = time.monotonic()
        while (shards or busy) and time.time() < self.ends_at:
            self._review(bool(busy))
            for worker, shard in self._assignments(shards, [assigned.worker for assigned in busy.values()]):
                # The copied context makes the thread's tasks part of this flow run.
                future = self._threads.submit(contextvars.copy_context().run, work, worker, shard)
                busy[future] = _Assignment(worker, shard, time.monotonic())
            if not busy:
                time.sleep(_POLL_SECONDS)
            for future in wait(busy, _POLL_SECONDS, FIRST_COMPLETED).done:
                assigned = busy.pop(future)
                if not isinstance(error := future.exception(), WorkerFailed):
                    self._succeeded(assigned)
                    yield assigned.shard, future.result()
                elif not self._recover(assigned, error, shards):
                    yield assigned.shard, error
        if busy:
            self.placement.dismiss(self.placement.actors)
        for future, assigned in busy.items():
            if not isinstance(future.exception(), WorkerFailed):  # it was committed just in time
                yield assigned.shard, future.result()

    def _review(self, is_busy: bool) -> None:
        now = time.monotonic()
        if is_busy:
            self._worked = now
        if now - self._reviewed < _REVIEW_SECONDS and (self.placement.workers or not self._last_refusal):
            return
        self._reviewed = now
        self.placement.review()
        if not self.placement.workers and isinstance(self._last_refusal, Unseen):
            raise UsageError(
                f"No Ray node can do the work. {self._last_refusal} Mount it at the same path on the nodes, "
                "or use S3 and give them the AWS settings."
            )
        if not self.placement.workers and self._last_refusal:
            raise RunStopped(f"No worker can load the models. {self._last_refusal}")
        if now - self._worked > _MOST_IDLE_SECONDS:
            raise RunStopped("For an hour, no Ray node has had room for a worker.")
        if not self.placement.workers and not self._demand:
            self._demand = ray.remote(num_cpus=1)(_nothing).remote()  # what makes an autoscaler add a node

    def _assignments(self, shards: Shards, busy: list[Worker]) -> Iterator[tuple[Worker, Shard]]:
        if not shards or self.placement.is_waiting_for_gpus():
            return
        for worker in set(self.placement.workers).difference(busy):
            if shards and len(busy) < self.placement.most and worker.is_placed():
                shard = shards.take(self._most_photos(worker), len(self.placement.workers))
                # A last try shares nothing with other photos, so that only the one at fault can fail.
                worker.model = None if shard.is_last_try else self.placement.model_for(worker, busy)
                worker.model_handle = worker.model and worker.model.handle
                busy.append(worker)
                yield worker, shard

    def _most_photos(self, worker: Worker) -> int:
        """Shards grow once a worker's pace is known, and shrink toward the deadline so that little is dropped."""
        left = self.ends_at - time.time()
        if worker.seconds_a_photo is None:
            return USUAL_PHOTOS if left > _SHARD_SECONDS else 2
        usual = min(worker.most_photos, max(USUAL_PHOTOS, _SHARD_SECONDS / worker.seconds_a_photo))
        return max(1, int(min(usual, left / 2 / worker.seconds_a_photo)))

    def _succeeded(self, assigned: _Assignment) -> None:
        assigned.worker.seconds_a_photo = (time.monotonic() - assigned.started) / len(assigned.shard.entries)
        self._failures = assigned.worker.failures = 0
        if assigned.worker.model:
            assigned.worker.model.failures = 0

    def _recover(self, assigned: _Assignment, error: WorkerFailed, shards: Shards) -> bool:
        """Queues the shard again. False if its lone photo has had its tries."""
        worker, shard = assigned.worker, assigned.shard
        if worker.is_dismissed or isinstance(error, LoadFailed):
            self._blame_node(worker, error)
            shards.put_back(shard)
            return True
        if isinstance(error, GpuFailed) or error.cause == "timeout":
            self._blame_gpu(worker, error)
        if error.cause == "no_gpu":
            shards.put_back(shard)
            return True
        if isinstance(error, GpuFailed):
            return shards.retry(shard)
        self._failures += 1
        if self._failures >= _MOST_FAILED_SHARDS * len(self.placement.workers):
            raise RunStopped(f"Every shard fails. {error}")
        if error.cause == "out_of_memory" and len(shard.entries) > USUAL_PHOTOS:
            worker.most_photos = max(USUAL_PHOTOS, len(shard.entries) // 2)
        worker.restart()  # even after a plain exception, since one can leave CUDA unusable
        return shards.retry(shard, error.suspects)

    def _blame_node(self, worker: Worker, error: WorkerFailed) -> None:
        worker.failures += 1
        if worker.is_dismissed or not isinstance(error, LoadFailed):
            return
        if isinstance(error, Unseen) or worker.failures >= _MOST_FAILED_LOADS:
            self._last_refusal = error
            self.placement.dismiss([worker], f"The node {worker.node.name} was left out. {error}")
        worker.restart()

    def _blame_gpu(self, worker: Worker, error: WorkerFailed) -> None:
        model = worker.model
        if model is None or model.is_dismissed or model.handle is not worker.model_handle:
            return  # another of its workers has reported this already
        model.failures += 1
        if model.fault or model.failures >= (_MOST_FAILED_LOADS if error.cause == "no_gpu" else _MOST_GPU_FAILURES):
            self.placement.dismiss([model], f"A GPU of the node {model.node.name} was left out. {error}")
        model.restart()


def _nothing() -> None:
    pass
