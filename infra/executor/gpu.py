"""The two ends of the line between CPU workers and a GPU. Crops and tiles travel, never files."""

import copy
import time
from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING, Any

from agefm.infra.executor.oom_backoff import OomBackoff, joined
from agefm_core.device.dispatch import Key, Work

if TYPE_CHECKING:
    from agefm.infra.executor.actor import ShardActor


class GpuError(Exception):
    """The model actor died or raised. The worker that called it is sound."""


class Router:
    """Does an actor's network work: in the model actor `gpu`, or else on its own device."""

    def __init__(self, device: Callable[[], str]) -> None:
        self._device = device
        self.gpu: Any = None
        self.gpu_seconds = 0.0  # for which its work has kept that GPU busy
        self._backoffs: defaultdict[Key, OomBackoff] = defaultdict(OomBackoff)

    def __call__(self, work: Work, key: Key, items: Any, _: str = "") -> Any:
        if self.gpu is None:
            return self._backoffs[work, key].run(lambda some: work(*key, some, self._device()), items)
        results, seconds = on_gpu(self.gpu, _merged, work, key, items)
        self.gpu_seconds += seconds
        return copy.deepcopy(results)  # or their arrays would keep their place in Ray's object store


def on_gpu(gpu: Any, function: Callable[..., Any], *args: Any) -> Any:
    import ray

    try:
        return ray.get(gpu.call.remote(function, *args))
    except ray.exceptions.RayTaskError as error:
        raise GpuError(f"{type(error.cause).__name__}: {error.cause}") from None
    except ray.exceptions.RayError:
        raise GpuError("The model actor died.") from None


class DynamicBatcher:
    """Joins the calls that queue up while the GPU is busy into one batch. The busier it is, the fuller they get."""

    def __init__(self) -> None:
        self._waiting: defaultdict[Key, deque[tuple[Any, Future[tuple[Any, float]]]]] = defaultdict(deque)
        self.thread = ThreadPoolExecutor(1, "gpu")  # always the same one, since torch tunes kernels for each thread

    def run(self, key: Key, work: Callable[[Any], Any], items: Any) -> tuple[Any, float]:
        """A result for each item, and their share of the batch's seconds."""
        done: Future[tuple[Any, float]] = Future()
        self._waiting[key].append((items, done))
        self.thread.submit(self._drain, key, work)
        return done.result()

    def _drain(self, key: Key, work: Callable[[Any], Any]) -> None:
        queue, started = self._waiting[key], time.monotonic()
        if not (calls := [queue.popleft() for _ in range(len(queue))]):
            return
        try:
            results = work(joined([items for items, _ in calls]))
        except BaseException as error:
            for _, done in calls:
                done.set_exception(error)
        else:
            each = (time.monotonic() - started) / len(results)
            for items, done in calls:
                done.set_result((results[: len(items)], each * len(items)))
                results = results[len(items) :]


def _merged(actor: "ShardActor", work: Work, key: Key, items: Any) -> tuple[Any, float]:
    """Runs in the model actor."""
    return actor.batcher.run((work, key), partial(actor.router, work, key), items)
