"""How many workers a set of machines can hold."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from agefm.infra.executor.shards import MOST_PHOTOS, SMALLEST_SHARD, USUAL_PHOTOS, photos_per_shard

_MODEL_BYTES = 2 << 30  # torch, the networks and one decoded photo
_PHOTO_BYTES = 6 << 20  # a file, its output and its faces
_PHOTOS_WORTH_A_CORE = 128  # shards shrink to this before a core is left idle for lack of memory


class Capacity(NamedTuple):
    workers: int
    threads: int


def capacity(
    nodes: Sequence[Mapping[str, float]], photos: int, most_workers: int | None = None, extra_bytes: int = 0
) -> Capacity:
    """One worker for each core that memory allows. `nodes` are Ray's resource tables."""
    nodes = [node for node in nodes if node.get("CPU", 0) >= 1] or [{"CPU": 1}]
    memory = _MODEL_BYTES + extra_bytes + _PHOTO_BYTES * min(photos_per_shard(photos), _PHOTOS_WORTH_A_CORE)
    slots = [int(max(1, min(node["CPU"], node.get("memory", 0) // memory))) for node in nodes]
    useful = math.ceil(photos / SMALLEST_SHARD)
    workers = max(1, min(sum(slots), useful, most_workers or useful))
    threads = min(int(node.get("CPU", 0)) // min(slot, workers) for node, slot in zip(nodes, slots, strict=True))
    return Capacity(workers, threads)


def photos_in_memory(memory: float) -> int:
    """The largest shard for an actor with this many bytes."""
    return int(min(MOST_PHOTOS, max(USUAL_PHOTOS, (memory - _MODEL_BYTES) // _PHOTO_BYTES)))
