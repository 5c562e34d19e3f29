"""The two ends of the line between CPU workers and a GPU. Only cropped faces travel, never photos."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import is_dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from agefm.infra.executor.oom_backoff import OomBackoff

if TYPE_CHECKING:
    from agefm.infra.executor.actor import ShardActor
    from agefm_core.methods.face_state import FaceState
    from agefm_core.pipeline.attack import Attacker


class GpuError(Exception):
    """The model actor died or raised. The worker that called it is sound."""


class RemoteAttacker:
    """Stands in for a protector's attacker, and runs its two costly stages here or in the model actor `gpu`."""

    def __init__(self, attacker: "Attacker", backoff: OomBackoff) -> None:
        self._attacker, self._backoff = attacker, backoff
        self.gpu: Any = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._attacker, name)

    def invert(self, faces: Sequence["FaceState"]) -> None:
        if self._attacker.generator:
            self._run("invert", faces)

    def attack(self, faces: Sequence["FaceState"]) -> None:
        self._run("attack", faces)

    def _run(self, stage: str, faces: Sequence["FaceState"]) -> None:
        if self.gpu is None:
            self._backoff.run(getattr(self._attacker, stage), faces)
        elif faces:
            changes = on_gpu(self.gpu, _merged, stage, [_packed(face) for face in faces])
            for face, changed in zip(faces, changes, strict=True):
                vars(face).update(_unpacked(changed, "cpu", own_arrays=True))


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
        self._waiting: defaultdict[str, deque[tuple[Sequence[Any], Future[None]]]] = defaultdict(deque)
        self._thread = ThreadPoolExecutor(1, "gpu")  # always the same one, since torch tunes kernels for each thread

    def run(self, name: str, stage: Callable[[Sequence[Any]], None], faces: Sequence[Any]) -> None:
        done: Future[None] = Future()
        self._waiting[name].append((faces, done))
        self._thread.submit(self._drain, name, stage)
        done.result()

    def _drain(self, name: str, stage: Callable[[Sequence[Any]], None]) -> None:
        queue = self._waiting[name]
        calls = [queue.popleft() for _ in range(len(queue))]
        try:
            stage([face for faces, _ in calls for face in faces])
        except BaseException as error:
            for _, done in calls:
                done.set_exception(error)
        else:
            for _, done in calls:
                done.set_result(None)


def _merged(actor: "ShardActor", stage: str, packed: list[Any]) -> list[dict[str, Any]]:
    """Runs in the model actor. Returns each face's fields, less the crops and masks that it came with."""
    faces = [_unpacked(each, actor.protector.device) for each in packed]
    actor.batcher.run(stage, getattr(actor.protector.attacker, stage), faces)
    return [
        _packed({name: new for name, new in vars(face).items() if new is not getattr(old, name, None)})
        for face, old in zip(faces, packed, strict=True)
    ]


class _Tensor(NamedTuple):
    """Ray moves arrays without a copy, and neither end needs the other's device."""

    array: np.ndarray
    dtype: Any


def _packed(value: Any) -> Any:
    import torch

    def pack(leaf: Any) -> Any:
        return _Tensor(leaf.detach().float().cpu().numpy(), leaf.dtype) if isinstance(leaf, torch.Tensor) else leaf

    return _mapped(pack, value)


def _unpacked(value: Any, device: str, own_arrays: bool = False) -> Any:
    """An array that is kept for long must be one's own, or it would hold its place in Ray's object store."""
    import torch

    def unpack(leaf: Any) -> Any:
        if isinstance(leaf, _Tensor):
            return torch.tensor(leaf.array, dtype=leaf.dtype, device=device)
        return leaf.copy() if own_arrays and isinstance(leaf, np.ndarray) else leaf

    return _mapped(unpack, value)


def _mapped(change: Callable[[Any], Any], value: Any) -> Any:
    """A copy of nested dataclasses and dicts, with `change` applied to the leaves. Unchanged branches are shared."""
    is_record = is_dataclass(value) and not isinstance(value, type)
    if not (is_record or isinstance(value, dict)):
        return change(value)
    old = {name: getattr(value, name) for name in value.__dataclass_fields__} if is_record else value
    new = {name: _mapped(change, item) for name, item in old.items()}
    if not is_record:
        return new
    return value if all(new[name] is old[name] for name in old) else replace(value, **new)
