"""Ray actors, and the loop that keeps each one busy with one shard."""

import contextvars
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any, Self, TypeVar

import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError

from agefm.infra.bench import Bench
from agefm.infra.capacity import Capacity, capacity
from agefm.infra.shards import Shard, Shards
from agefm.schemas.errors import RunStopped
from agefm_core.errors import UsageError
from agefm_core.options import Options

T = TypeVar("T")
_POLL_SECONDS = 0.1
# In a row, for each worker.
_MOST_FAILED_LOADS = 4
_MOST_FAILED_SHARDS = 50  # well above what it takes to corner a few bad photos
_ACTOR_ENVIRONMENT = {
    # Threads that spin while they wait are many times slower on a machine with other work.
    "OMP_WAIT_POLICY": "PASSIVE",
    # Batches shrink as faces pass. Keeping each size's kernels, and freed memory, makes a step 30% cheaper.
    "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "8192",
    "LRU_CACHE_CAPACITY": "8192",
    "MALLOC_MMAP_THRESHOLD_": str(1 << 27),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
}


class WorkerFailed(Exception):
    """A call died, hung or raised. The shard may be at fault."""

    def __init__(self, cause: str, message: str) -> None:
        super().__init__(message)
        self.cause = cause


class LoadFailed(WorkerFailed):
    """The same before any photo was touched, so the shard is not at fault."""


class Worker:
    """The driver's handle on one actor."""

    def __init__(self, size: Capacity) -> None:
        self._size = size
        self._start()

    def _start(self) -> None:
        needs: dict[str, Any] = {"num_cpus": self._size.threads, "num_gpus": self._size.gpus}
        actor_class: Any = ray.remote(**needs, runtime_env={"env_vars": _ACTOR_ENVIRONMENT})(Bench)
        self._actor = actor_class.remote(max(1, self._size.threads))
        self._started = self._actor.call.remote(bool)

    def is_placed(self) -> bool:
        """False while the cluster has no room for it."""
        return bool(ray.wait([self._started], timeout=0)[0])

    def call(self, function: Callable[..., T], *args: Any, timeout: float | None = None) -> T:
        """Runs `function(bench, *args)` in the actor. Its module must not be slow to import."""
        try:
            return ray.get(self._actor.call.remote(function, *args), timeout=timeout)
        except GetTimeoutError:
            raise WorkerFailed("timeout", f"The worker gave no answer in {timeout:.0f} s.") from None
        except RayTaskError as error:
            if isinstance(error.cause, UsageError | OSError):
                raise error.cause from None
            raise WorkerFailed("error", f"{type(error.cause).__name__}: {error.cause}") from error
        except RayError as error:
            raise WorkerFailed("worker_died", "The worker died, perhaps for lack of memory.") from error

    def load(self, options: Options, target: bytes | None, experiment: Mapping[str, Any] | None = None) -> None:
        try:
            self.call(Bench.load, options, target, experiment)
        except WorkerFailed as error:
            raise LoadFailed(error.cause, str(error)) from error

    def kill(self) -> None:
        ray.kill(self._actor)

    def restart(self) -> None:
        self.kill()
        self._start()


class Pool:
    """Sized for `photos`. Leaving the `with` block ends the actors and waits for the work in flight to unwind."""

    def __init__(self, photos: int, most_workers: int | None = None) -> None:
        self.size = capacity([node["Resources"] for node in ray.nodes() if node["Alive"]], photos, most_workers)
        self._workers = [Worker(self.size) for _ in range(self.size.workers)]
        self._threads = ThreadPoolExecutor(self.size.workers)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self._workers:
            worker.kill()
        self._threads.shutdown()

    def map(self, work: Callable[[Worker, Shard], T], shards: Shards) -> Iterator[tuple[Shard, T | WorkerFailed]]:
        """Yields results as they come. A failure is yielded only for a lone photo that has had its tries."""
        busy: dict[Future[T], tuple[Worker, Shard]] = {}
        idle = list(self._workers)
        failures: Counter[bool] = Counter()
        while shards or busy:
            for worker in list(idle):
                if shards and worker.is_placed():
                    idle.remove(worker)
                    shard = shards.take()
                    # The copied context makes the thread's tasks part of this flow run.
                    busy[self._threads.submit(contextvars.copy_context().run, work, worker, shard)] = worker, shard
            if not busy:
                time.sleep(_POLL_SECONDS)
            for future in wait(busy, _POLL_SECONDS, FIRST_COMPLETED).done:
                worker, shard = busy.pop(future)
                idle.append(worker)
                if not isinstance(error := future.exception(), WorkerFailed):
                    failures.clear()
                    yield shard, future.result()
                    continue
                is_load = isinstance(error, LoadFailed)
                failures[is_load] += 1
                if failures[is_load] >= (_MOST_FAILED_LOADS if is_load else _MOST_FAILED_SHARDS) * len(self._workers):
                    raise RunStopped(f"{'No worker can load the models' if is_load else 'Every shard fails'}. {error}")
                worker.restart()  # even after a plain exception, since one can leave CUDA unusable
                if is_load:
                    shards.put_back(shard)
                elif not shards.retry(shard):
                    yield shard, error
