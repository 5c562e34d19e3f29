"""The driver's handles on actors: workers, which hold shards, and model actors, which hold GPUs for them."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import ray
from ray.exceptions import GetTimeoutError, OutOfMemoryError, RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from agefm.infra.executor import model_sync
from agefm.infra.executor.actor import ShardActor
from agefm.infra.executor.gpu import GpuError
from agefm.infra.executor.oom_backoff import is_out_of_memory
from agefm.infra.executor.shards import MOST_PHOTOS
from agefm.infra.storage.base import Listed, Storage, Unreachable
from agefm_core.errors import UsageError
from agefm_core.gpu import gpu_fault, has_gpu
from agefm_core.models.packs import files_for
from agefm_core.models.weights import WeightFile
from agefm_core.options import Options
from agefm_core.process import WORKER_ENVIRONMENT

T = TypeVar("T")
_LOAD_SECONDS = 1800
_CALLS_A_GPU_MERGES = 64
_sending = threading.Lock()


class WorkerFailed(Exception):
    """A call died, hung or raised. The shard may be at fault."""

    def __init__(self, cause: str, message: str) -> None:
        super().__init__(message)
        self.cause = cause
        self.suspects: slice | None = None  # the shard's photos that the call was about, if it was not about all


class LoadFailed(WorkerFailed):
    """The same before any photo was touched, so the shard is not at fault."""


class Unseen(LoadFailed):
    """The worker's node does not have the driver's SOURCE or DEST."""


class GpuFailed(WorkerFailed):
    """The worker's model actor failed, perhaps over another worker's faces. With the cause no_gpu, it did not load."""


class Node(NamedTuple):
    id: str
    name: str
    gpus: int  # as Ray counts them


class ActorHandle:
    def __init__(self, node: Node, threads: int, device: str | None = None, **needs: Any) -> None:
        self.node, self._needs, self._arguments = node, needs, (max(1, threads), device)
        self.failures = 0  # in a row, and not for a photo's sake
        self.is_dismissed = False
        self._loading = threading.RLock()  # a model actor is loaded by whichever of its workers' threads is first
        self._start()

    def _start(self) -> None:
        place = NodeAffinitySchedulingStrategy(self.node.id, soft=False)
        options = {"scheduling_strategy": place, "runtime_env": {"env_vars": WORKER_ENVIRONMENT}, **self._needs}
        actor_class: Any = ray.remote(**options)(ShardActor)
        self.handle = actor_class.remote(*self._arguments)
        self.started_at = time.monotonic()
        self._starting = self.handle.call.remote(bool)
        self._places: dict[str, str] = {}  # where the node has each of the driver's files
        self._own_options: dict[str, Options] = {}

    def is_placed(self) -> bool:
        """False while its node has no room for it."""
        if self._starting and ray.wait([self._starting], timeout=0)[0]:
            self._starting = None
        return self._starting is None

    def call(self, function: Callable[..., T], *args: Any, timeout: float | None = None) -> T:
        """Runs `function(actor, *args)` in the actor. Its module must not be slow to import."""
        try:
            return ray.get(self.handle.call.remote(function, *args), timeout=timeout)
        except GetTimeoutError:
            self.kill()  # at once, so that it cannot publish after its commit has been undone
            raise WorkerFailed("timeout", f"The worker gave no answer in {timeout:.0f} s.") from None
        except RayTaskError as error:
            if isinstance(error.cause, UsageError | OSError):
                raise error.cause from None
            if isinstance(error.cause, GpuError):
                raise GpuFailed("error", str(error.cause)) from error
            cause = "out_of_memory" if is_out_of_memory(error.cause) else "error"
            raise WorkerFailed(cause, f"{type(error.cause).__name__}: {error.cause}") from error
        except OutOfMemoryError as error:
            raise WorkerFailed("out_of_memory", "Ray ended the worker because its node ran out of memory.") from error
        except RayError as error:
            raise WorkerFailed("worker_died", "The worker died, perhaps for lack of memory.") from error

    def provide(self, files: Iterable[WeightFile]) -> None:
        """Makes the driver's copies of these models the ones that the actor finds."""
        with self._loading:
            model_files = self._send(model_sync.pack_files(files))
            if models := {model_file: self._places[model_file.path] for model_file in model_files}:
                is_shared = all(self._places[model_file.path] == model_file.path for model_file in model_files)
                folders = model_sync.model_folders() if is_shared else None
                self.call(model_sync.prefer, models, folders, timeout=_LOAD_SECONDS)

    def _send(self, model_files: list[model_sync.ModelFile]) -> list[model_sync.ModelFile]:
        """Returns those that are new to this actor."""
        new = [model_file for model_file in model_files if model_file.path not in self._places]
        for model_file in new:
            place = self.call(model_sync.find, model_file, timeout=_LOAD_SECONDS)
            if place is None:
                with _sending:  # or every worker of a new node would fetch its own copy
                    place = self.call(model_sync.find, model_file, timeout=_LOAD_SECONDS) or self.call(
                        model_sync.keep, model_file, Path(model_file.path).read_bytes(), timeout=_LOAD_SECONDS
                    )
            self._places[model_file.path] = place
        return new

    def _localised(self, options: Options) -> Options:
        """Provides the files of the options, and names them as the actor finds them."""
        if (key := options.model_dump_json()) not in self._own_options:
            self.provide(files_for(options))
            self._send(model_sync.named_files(options))
            self._own_options[key] = model_sync.relocated(options, self._places)
        return self._own_options[key]

    def kill(self) -> None:
        ray.kill(self.handle)

    def restart(self) -> None:
        if not self.is_dismissed:
            self.kill()
            with self._loading:  # which the kill has cut short
                self._start()

    def dismiss(self) -> None:
        self.is_dismissed = True
        self.kill()


class ModelActor(ActorHandle):
    """Holds one GPU, and runs the networks for many workers. It reserves no core: placement leaves it one."""

    def __init__(self, node: Node, number: int) -> None:
        self.name = f"{node.name} GPU {number}"
        self.fault: str | None = None  # why torch cannot use this GPU
        self.busy_seconds = 0.0  # with the shards that are done
        self.first_used_at: float | None = None
        super().__init__(node, 1, None, num_cpus=0, num_gpus=1, max_concurrency=_CALLS_A_GPU_MERGES)

    def _start(self) -> None:
        super()._start()
        self._is_checked = False
        self._prepared: set[str] = set()

    def ready(self, files: Iterable[WeightFile]) -> Any:
        """The handle to send work to."""
        with self._loading:
            if not self._is_checked:
                self.fault, self._is_checked = self.fault or self.call(_gpu_fault, timeout=_LOAD_SECONDS), True
            if self.fault:  # or it would do the work of the whole node on one core
                raise WorkerFailed("no_gpu", self.fault)
            self.provide(files)
            self.first_used_at = self.first_used_at or time.monotonic()
            return self.handle

    def prepare(self, options: Options, experiment: Mapping[str, Any] | None) -> None:
        with self._loading:
            if (key := f"{options.model_dump_json()} {experiment}") not in self._prepared:
                self.call(ShardActor.prepare_gpu, self._localised(options), experiment, timeout=_LOAD_SECONDS)
                self._prepared.add(key)

    @property
    def busy_share(self) -> float:
        return min(1, self.busy_seconds / (time.monotonic() - self.first_used_at)) if self.first_used_at else 0


class Worker(ActorHandle):
    def __init__(self, node: Node, threads: int, most_photos: int = MOST_PHOTOS) -> None:
        super().__init__(node, threads, "cpu", num_cpus=threads)
        self.most_photos = most_photos  # in a shard
        self.seconds_a_photo: float | None = None
        self.model: ModelActor | None = None  # for the shard in hand
        self.model_handle: Any = None  # as it was then, since a restart makes another
        self._seen: set[str] = set()
        self._gpu_checked: Any = None  # the handle, since a restart makes another

    def attach(self, files: Sequence[WeightFile]) -> None:
        """Provides the files, and points the worker at its GPU for the shard in hand."""
        with _failing_as(GpuFailed, "no_gpu"):
            gpu = self.model and self.model.ready(files)
        with _failing_as(LoadFailed):
            self.call(ShardActor.attach, gpu, timeout=_LOAD_SECONDS)
        self.provide(files)

    def load(self, options: Options, target: bytes | None, experiment: Mapping[str, Any] | None = None) -> None:
        if self.model:
            with _failing_as(GpuFailed, "no_gpu"):
                self.model.prepare(options, experiment)
        with _failing_as(LoadFailed):
            self.call(ShardActor.load, self._localised(options), target, experiment, timeout=_LOAD_SECONDS)

    def note_gpu_time(self) -> None:
        """Its shard is done, and stays so if the worker dies now."""
        if self.model:
            with suppress(WorkerFailed):
                self.model.busy_seconds += self.call(ShardActor.gpu_seconds, timeout=_LOAD_SECONDS)

    def gpu_fault(self) -> str | None:
        """Why it works on the CPU though its node has a GPU. Each of its processes tells once."""
        if self._gpu_checked is self.handle or self.node.gpus:  # a model actor checks its own
            return None
        with _failing_as(LoadFailed):
            fault = self.call(_uncounted_gpu, timeout=_LOAD_SECONDS)
        self._gpu_checked = self.handle
        return fault

    def must_see(self, storage: Storage, names: Iterable[str]) -> None:
        """Checks that `storage` is the same place on the worker's node, by the first of `names` that is a file."""
        for name in () if storage.uri in self._seen else names:
            if (here := _stat(None, storage, name)) is None:
                continue
            try:
                there = self.call(_stat, storage, name, timeout=_LOAD_SECONDS)
            except WorkerFailed as error:
                raise LoadFailed(error.cause, str(error)) from error
            except Unreachable:
                there = None  # the driver's next look raises, if this is an outage for all
            if there == here:
                self._seen.add(storage.uri)
                return
            if _stat(None, storage, name) == here:  # and it did not just change
                raise Unseen("unseen", f"It cannot see {storage.uri}, or has other files there.")


@contextmanager
def _failing_as(kind: type[WorkerFailed], cause: str | None = None) -> Iterator[None]:
    try:
        yield
    except (WorkerFailed, OSError) as error:
        failure = GpuFailed if isinstance(error, GpuFailed) else kind
        raise failure(cause or getattr(error, "cause", "error"), str(error)) from error


def _gpu_fault(_: object) -> str | None:
    return gpu_fault()


def _uncounted_gpu(_: object) -> str | None:
    return "It has a GPU that Ray does not count. docs/cluster.md says what Ray needs." if has_gpu() else None


def _stat(_: object, storage: Storage, name: str) -> Listed | None:
    try:
        return storage.stat(name)
    except Unreachable:
        raise
    except OSError:
        return None
