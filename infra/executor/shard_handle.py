"""The driver's handle on a shard that a worker holds. The pixels stay in the actor."""

import copy
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, TypeVar

from agefm.infra.executor.actor import ShardActor
from agefm.infra.executor.handles import Worker, WorkerFailed
from agefm.infra.executor.patience import Patience
from agefm.infra.executor.shards import FULL_PHOTOS, Shard
from agefm.infra.source.listing import Source
from agefm.infra.storage import names
from agefm.schemas.outcome import Entry
from agefm_core.options import Options

T = TypeVar("T")
_UNEVEN = ("commit", "fid")  # stages that wait for storage, or whose work is not that of the shard's size


class ShardHandle:
    """The stages run on a chunk of the shard at a time, so that a hang is noticed soon and has few suspects."""

    def __init__(self, worker: Worker, shard: Shard, patience: Patience) -> None:
        self.worker, self._shard, self._patience = worker, shard, patience
        self.name = shard.name
        self.faces = 0
        self.seconds: dict[str, float] = {}  # by stage
        self._chunks = [slice(at, at + FULL_PHOTOS) for at in range(0, len(shard.entries), FULL_PHOTOS)]
        self._chunk_faces = [0] * len(self._chunks)

    @property
    def entries(self) -> Sequence[Entry]:
        return self._shard.entries

    def call(self, stage: str, function: Callable[..., T], *args: Any) -> T:
        """Runs `function(actor, *args)` in the actor, on the clock of `stage`."""
        return self._timed(stage, self.entries, self.faces, function, *args)

    def align(
        self, source: Source, options: Options, target: bytes | None, experiment: Mapping[str, Any] | None
    ) -> Self:
        self.worker.must_see(source.storage, (names.unescape(entry.path) for entry in self.entries))
        self.worker.load(options, target, experiment)
        for chunk, photos in enumerate(self._chunks):
            self._chunk_faces[chunk] = self._on_chunk(chunk, ShardActor.align, source, self.entries[photos])
        self.faces = sum(self._chunk_faces)
        return copy.copy(self)

    def advance(self, stage: Callable[[ShardActor, int], None]) -> Self:
        """Runs one of the actor's stages. Returns another handle, as Prefect draws its arrows by identity."""
        self.seconds.setdefault(stage.__name__, 0)
        for chunk, faces in enumerate(self._chunk_faces):
            if faces or stage is ShardActor.score:  # which also collects the photos without a face
                self._on_chunk(chunk, stage)
        return copy.copy(self)

    def _on_chunk(self, chunk: int, stage: Callable[..., T], *args: Any) -> T:
        try:
            entries, faces = self.entries[self._chunks[chunk]], self._chunk_faces[chunk]
            return self._timed(stage.__name__, entries, faces, stage, *args, chunk)
        except WorkerFailed as error:
            error.suspects = self._chunks[chunk]
            raise

    def _timed(self, stage: str, entries: Sequence[Entry], faces: int, function: Callable[..., T], *args: Any) -> T:
        load, started, worker = len(entries) + faces, time.monotonic(), self.worker
        size = load + sum(entry.size for entry in entries) / 1e6
        # A last try gets all the time, so that a photo is not failed for being slow.
        is_unusual = self._shard.is_last_try or stage in _UNEVEN
        work = (
            None if is_unusual else (function, worker.node, worker.model and worker.model_handle, entries[0].is_refused)
        )
        result = worker.call(function, *args, timeout=self._patience.seconds(work, load, size))
        self._patience.note(work, size, seconds := time.monotonic() - started)
        self.seconds[stage] = self.seconds.get(stage, 0) + seconds
        return result
