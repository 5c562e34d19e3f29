"""One Prefect task for each stage of a shard. The work itself is in agefm_core.pipeline.protector."""

from collections.abc import Mapping
from typing import Any

from agefm.infra.executor.actor import ShardActor
from agefm.infra.executor.shard_handle import ShardHandle
from agefm.infra.source.listing import Source
from agefm.tasks.wrappers import shard_task
from agefm_core.options import Options


@shard_task
def align(
    shard: ShardHandle, source: Source, options: Options, target: bytes | None, experiment: Mapping[str, Any] | None
) -> ShardHandle:
    """Decodes each photo, finds its faces and crops them."""
    return shard.align(source, options, target, experiment)


@shard_task
def parse(shard: ShardHandle) -> ShardHandle:
    """Finds the pixels that belong to each face."""
    return shard.advance(ShardActor.parse)


@shard_task
def mask(shard: ShardHandle) -> ShardHandle:
    """Finds where a change would show least."""
    return shard.advance(ShardActor.mask)


@shard_task
def invert(shard: ShardHandle) -> ShardHandle:
    """Encodes each face with the generator."""
    return shard.advance(ShardActor.invert)


@shard_task
def attack(shard: ShardHandle) -> ShardHandle:
    """Changes each face until the surrogates lose it."""
    return shard.advance(ShardActor.attack)


@shard_task
def score(shard: ShardHandle) -> ShardHandle:
    """Pastes the changes back, encodes each photo and checks those bytes."""
    return shard.advance(ShardActor.score)
