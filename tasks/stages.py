"""One Prefect task for each stage of a shard. They pass a reference along; the pixels stay in the actor."""

import copy
import time
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from prefect import task
from prefect.cache_policies import NO_CACHE

from agefm.infra import names
from agefm.infra.bench import Bench
from agefm.infra.pool import Worker, WorkerFailed
from agefm.infra.shards import Shard
from agefm.infra.source import Source
from agefm_core.options import Options

P = ParamSpec("P")
T = TypeVar("T")
SHARDS_SHOWN = 300
_SPARE_PHOTOS = 5  # gives a small shard time for one-off costs

# What is done is known from the manifest alone, so Prefect neither caches nor stores results.
plain_task = task(cache_policy=NO_CACHE, persist_result=False)


def shard_task(function: Callable[Concatenate["Step", P], T]) -> Callable[Concatenate["Step", P], T]:
    """A task for the first shards of a queue, and a plain function after those: more would swamp Prefect's server."""
    shown: Any = task(cache_policy=NO_CACHE, persist_result=False, task_run_name="{step.label}")(function)

    @wraps(function)
    def run(step: "Step", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return (shown if int(step.shard.name) <= SHARDS_SHOWN else function)(step, *args, **kwargs)

    return run


class Step:
    """A shard on a worker, and how far it has come."""

    def __init__(self, worker: Worker, shard: Shard, patience: float) -> None:
        self.worker = worker
        self.shard = shard
        self.label = f"shard-{shard.name}"
        self.faces = 0
        self.seconds: dict[str, float] = {}
        size = worker.photos_a_call
        self.pieces = [slice(at, at + size) for at in range(0, len(shard.entries), size)]
        self.piece_faces = [0] * len(self.pieces)
        self._patience = patience

    def call(self, stage: str, function: Callable[..., T], *args: Any) -> T:
        """Runs `function(bench, *args)` in the actor, on the clock of `stage`."""
        return self._timed(stage, len(self.shard.entries) + self.faces, function, *args)

    def call_on_piece(self, piece: int, stage: str, function: Callable[..., T], *args: Any) -> T:
        """Runs `function(bench, *args, piece)`. However large the shard, a hang is noticed in the time of a piece."""
        try:
            load = len(self.shard.entries[self.pieces[piece]]) + self.piece_faces[piece]
            return self._timed(stage, load, function, *args, piece)
        except WorkerFailed as error:
            error.suspects = self.pieces[piece]
            raise

    def _timed(self, stage: str, load: int, function: Callable[..., T], *args: Any) -> T:
        started = time.monotonic()
        result = self.worker.call(function, *args, timeout=self._patience * (_SPARE_PHOTOS + load))
        self.seconds[stage] = self.seconds.get(stage, 0) + time.monotonic() - started
        return result

    def advanced(self, stage: str) -> "Step":
        for piece, faces in enumerate(self.piece_faces):
            if faces:
                self.call_on_piece(piece, stage, Bench.advance, stage)
        self.seconds.setdefault(stage, 0)
        return copy.copy(self)  # Prefect draws its arrows by the identity of results


@shard_task
def align(
    step: Step, source: Source, options: Options, target: bytes | None, experiment: Mapping[str, Any] | None = None
) -> Step:
    entries = step.shard.entries
    step.worker.must_see(source.storage, (names.unescape(entry.path) for entry in entries))
    step.worker.load(options, target, experiment)
    for piece, photos in enumerate(step.pieces):
        step.piece_faces[piece] = step.call_on_piece(piece, "align", Bench.align, source, entries[photos])
    step.faces = sum(step.piece_faces)
    return copy.copy(step)


@shard_task
def parse(step: Step) -> Step:
    return step.advanced("parse")


@shard_task
def mask(step: Step) -> Step:
    return step.advanced("mask")


@shard_task
def invert(step: Step) -> Step:
    return step.advanced("invert")


@shard_task
def attack(step: Step) -> Step:
    return step.advanced("attack")


@shard_task
def score(step: Step) -> Step:
    for piece in range(len(step.pieces)):
        step.call_on_piece(piece, "score", Bench.score)
    return copy.copy(step)


def run_stages(
    step: Step, source: Source, options: Options, target: bytes | None, experiment: Mapping[str, Any] | None = None
) -> Step:
    """Leaves the checked results in the worker's `Bench.outcomes`."""
    return score(attack(invert(mask(parse(align(step, source, options, target, experiment))))))
