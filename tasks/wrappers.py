"""Turns functions into Prefect tasks. What is done is known from DEST alone, so Prefect caches and stores nothing."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from prefect import task
from prefect.cache_policies import NO_CACHE

from agefm.infra.executor.shard_handle import ShardHandle

P = ParamSpec("P")
T = TypeVar("T")
SHARDS_SHOWN = 300

plain_task = task(cache_policy=NO_CACHE, persist_result=False)


def shard_task(function: Callable[Concatenate[ShardHandle, P], T]) -> Callable[Concatenate[ShardHandle, P], T]:
    """A task for the first shards of a queue, and a plain function after those: more would swamp Prefect's server."""
    shown: Any = plain_task(function).with_options(task_run_name=f"{function.__name__}-{{shard.name}}")

    @wraps(function)
    def run(shard: ShardHandle, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return (shown if int(shard.name) <= SHARDS_SHOWN else function)(shard, *args, **kwargs)

    return run
