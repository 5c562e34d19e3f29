"""One Prefect task for each stage of a shard. They pass a reference along; the pixels stay in the actor."""

import copy
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from prefect import task
from prefect.cache_policies import NO_CACHE

from agefm.infra.bench import Bench
from agefm.infra.pool import Worker
from agefm.infra.shards import Shard
from agefm.infra.source import Source
from agefm_core.options import Options

T = TypeVar("T")
_SPARE_PHOTOS = 5  # gives a small shard time for one-off costs

# What is done is known from the manifest alone, so Prefect neither caches nor stores results.
plain_task = task(cache_policy=NO_CACHE, persist_result=False)
shard_task = task(cache_policy=NO_CACHE, persist_result=False, task_run_name="{step.label}")


class Step:
    """A shard on a worker, and how far it has come."""

    def __init__(self, worker: Worker, shard: Shard, patience: float) -> None:
        self.worker = worker
        self.shard = shard
        self.label = f"shard-{shard.name}"
        self.faces = 0
        self.seconds: dict[str, float] = {}
        self._patience = patience

    def call(self, stage: str, function: Callable[..., T], *args: Any) -> T:
        """Runs `function(bench, *args)` in the actor, on the clock of `stage`."""
        started = time.monotonic()
        timeout = self._patience * (_SPARE_PHOTOS + len(self.shard.entries) + self.faces)
        result = self.worker.call(function, *args, timeout=timeout)
        self.seconds[stage] = self.seconds.get(stage, 0) + time.monotonic() - started
        return result

    def advanced(self, stage: str) -> "Step":
        self.call(stage, Bench.advance, stage)
        return copy.copy(self)  # Prefect draws its arrows by the identity of results


@shard_task
def align(
    step: Step, source: Source, options: Options, target: bytes | None, experiment: Mapping[str, Any] | None = None
) -> Step:
    step.worker.load(options, target, experiment)
    step.faces = step.call("align", Bench.align, source, step.shard.entries)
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
    step.call("score", Bench.score)
    return copy.copy(step)


def run_stages(
    step: Step, source: Source, options: Options, target: bytes | None, experiment: Mapping[str, Any] | None = None
) -> Step:
    """Leaves the checked results in the worker's `Bench.outcomes`."""
    return score(attack(invert(mask(parse(align(step, source, options, target, experiment))))))
