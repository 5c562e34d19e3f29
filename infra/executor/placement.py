"""Which actors run on which nodes. It follows the cluster as nodes come and go."""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import ray

from agefm.infra.executor.capacity import capacity, photos_in_memory
from agefm.infra.executor.handles import ActorHandle, ModelActor, Node, Worker
from agefm.infra.executor.shards import SMALLEST_SHARD

_PLACING_SECONDS = 120  # after which a node counts as taken by another job


class Placement:
    """Each GPU gets a model actor, and the other cores get workers. With `own_gpus`, none uses another node's GPU."""

    def __init__(self, photos: int, most_workers: int | None, own_gpus: bool, extra_bytes: int) -> None:
        self._photos, self._own_gpus, self._extra_bytes = photos, own_gpus, extra_bytes
        self.workers: list[Worker] = []
        self.models: list[ModelActor] = []
        self.notes: list[str] = []  # for the user
        self.announce: Callable[[str], None] = lambda note: None
        self._noting = threading.Lock()
        self._staffed: set[str] = set()
        self._with_gpus: set[str] = set()
        tables = [_for_workers(node["Resources"]) for node in _live_nodes()]
        self.size = capacity(tables, photos, most_workers, extra_bytes)
        useful = max(1, math.ceil(photos / SMALLEST_SHARD))
        self.most = min(useful, most_workers or useful)
        self.review()

    def review(self) -> None:
        nodes = {_node(node): node["Resources"] for node in _live_nodes()}
        for lost in {actor.node for actor in self.actors} - nodes.keys():
            self.dismiss((actor for actor in self.actors if actor.node == lost), f"The node {lost.name} was lost.")
        for node, table in sorted(nodes.items(), key=lambda item: (-item[1].get("GPU", 0), -item[1].get("CPU", 0))):
            self._hold_gpus(node)
            if table.get("CPU", 0) >= 1:
                self._staff(node, _for_workers(table))

    @property
    def actors(self) -> list[ActorHandle]:
        return [*self.workers, *self.models]

    def placed(self) -> tuple[int, int]:
        """The numbers of workers and of model actors that are at work."""
        return sum(worker.is_placed() for worker in self.workers), sum(model.is_placed() for model in self.models)

    def dismiss(self, actors: Iterable[ActorHandle], note: str | None = None) -> None:
        for actor in actors:
            actor.dismiss()
        self.workers = [worker for worker in self.workers if not worker.is_dismissed]
        self.models = [model for model in self.models if not model.is_dismissed]
        if note:
            self.note(note)

    def note(self, text: str) -> None:
        with self._noting:
            if text not in self.notes:
                self.notes.append(text)
                self.announce(text)

    def model_for(self, worker: Worker, busy: Iterable[Worker]) -> ModelActor | None:
        """The GPU with the fewest shards. Another node's must have under half as many, since faces would travel."""
        shards = Counter(other.model for other in busy)
        placed = (
            model for model in self.models if model.is_placed() and (model.node == worker.node or not self._own_gpus)
        )
        return min(
            placed, key=lambda model: (shards[model] + 1) * (1 if model.node == worker.node else 2.1), default=None
        )

    def is_waiting_for_gpus(self) -> bool:
        return any(map(_is_coming, self.models)) and not any(model.is_placed() for model in self.models)

    def _staff(self, node: Node, table: Mapping[str, float]) -> None:
        if node.id not in self._staffed and (room := self.most - sum(map(_is_coming, self.workers))) > 0:
            self._staffed.add(node.id)
            size = capacity([table], self._photos, room, self._extra_bytes)
            most_photos = photos_in_memory(table.get("memory", 0) / size.workers - self._extra_bytes)
            self.workers += [Worker(node, size.threads, most_photos) for _ in range(size.workers)]

    def _hold_gpus(self, node: Node) -> None:
        if node.id not in self._with_gpus and (room := self.most - sum(map(_is_coming, self.models))) > 0:
            self._with_gpus.add(node.id)
            self.models += [ModelActor(node, number) for number in range(min(room, node.gpus))]


def _for_workers(table: Mapping[str, float]) -> Mapping[str, float]:
    cores = table.get("CPU", 0)
    return {**table, "CPU": max(min(cores, 1), cores - table.get("GPU", 0))}


def _is_coming(actor: ActorHandle) -> bool:
    return actor.is_placed() or time.monotonic() - actor.started_at < _PLACING_SECONDS


def _node(record: Mapping[str, Any]) -> Node:
    return Node(record["NodeID"], record["NodeManagerHostname"], int(record["Resources"].get("GPU", 0)))


def _live_nodes() -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"]]
