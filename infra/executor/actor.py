"""What lives inside an actor: the models, and the pixels of one shard. The driver imports it without torch."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from agefm.infra.executor.gpu import DynamicBatcher, RemoteAttacker, on_gpu
from agefm.infra.executor.oom_backoff import OomBackoff
from agefm.infra.source.listing import Source
from agefm.infra.storage.base import Storage, Unreachable, write_output
from agefm.schemas.outcome import Entry, Outcome
from agefm_core.arrays import Floats, Pixels
from agefm_core.options import Options
from agefm_core.results import PhotoResult

if TYPE_CHECKING:
    from agefm_core.pipeline.experiment import Experiment
    from agefm_core.pipeline.protector import Protector
    from agefm_core.pipeline.state import PhotoBatch


class ShardActor:
    def __init__(self, threads: int, device: str | None = None) -> None:
        self._threads, self._device = threads, device
        self._protectors: dict[tuple[str, bytes | None, Experiment], Protector] = {}
        self._inception: Callable[..., Floats] | None = None
        self._backoff = OomBackoff()  # one for all protectors, since they share the memory
        self._gpu: Any = None
        self.batcher = DynamicBatcher()
        self.batches: list[PhotoBatch] = []  # the shard, in the chunks that came with each `align`
        self._opened: list[list[int]] = []  # for each chunk, where its photos are among the outcomes
        self.outcomes: list[Outcome] = []  # in the order of the shard; after `score`, with their checked bytes

    @property
    def batch(self) -> Any:
        """The whole shard."""
        from agefm_core.pipeline.state import PhotoBatch

        return PhotoBatch([state for batch in self.batches for state in batch.photos])

    def call(self, function: Callable[..., Any], *args: Any) -> Any:
        return function(self, *args)

    def limit_threads(self) -> None:
        import cv2
        import torch

        cv2.setNumThreads(self._threads)
        torch.set_num_threads(self._threads)

    def load(
        self, options: Options, target: bytes | None, experiment: Mapping[str, Any] | None = None, gpu: Any = None
    ) -> None:
        """Chooses the protector for the stages that follow. Each is made once.

        `experiment` holds an Experiment's fields, and `gpu` is the model actor to send faces to.
        """
        from agefm_core.pipeline.experiment import Experiment
        from agefm_core.pipeline.protector import Protector

        self.limit_threads()
        key = (options.model_dump_json(), target, Experiment(**experiment or {}))
        if key not in self._protectors:
            made: Any = Protector(options, target, self._device, key[2])
            made.attacker = RemoteAttacker(made.attacker, self._backoff)
            self._protectors[key] = made
        self.protector = self._protectors[key]
        cast(RemoteAttacker, self.protector.attacker).gpu = self._gpu = gpu

    def align(self, source: Source, entries: Sequence[Entry], chunk: int = 0) -> int:
        """Takes on a chunk of a shard. The first replaces the shard before. Returns its number of faces."""
        if not chunk:
            self.batches, self.outcomes, self._opened = [], [], []
        files, instructions = [], {}
        self._opened.append([])
        for entry, data in zip(entries, source.storage.map(partial(_read, source), entries), strict=True):
            if isinstance(data, PhotoResult):
                self.outcomes.append(Outcome(entry, data))
            else:
                files.append((entry.path, data))
                self._opened[-1].append(len(self.outcomes))
                self.outcomes.append(Outcome(entry, PhotoResult("failed"), digest := hashlib.sha256(data).hexdigest()))
                if entry.decided and entry.decided[0] == digest:
                    instructions[entry.path] = entry.decided[1]
        self.batches.append(self.protector.align(files, instructions))
        return self.batches[-1].face_count

    def parse(self, chunk: int) -> None:
        self.protector.parse(self.batches[chunk])

    def mask(self, chunk: int) -> None:
        self.protector.mask(self.batches[chunk])

    def invert(self, chunk: int) -> None:
        self.protector.invert(self.batches[chunk])

    def attack(self, chunk: int) -> None:
        self.protector.attack(self.batches[chunk])

    def score(self, chunk: int = 0) -> None:
        for at, result in zip(self._opened[chunk], self.protector.score(self.batches[chunk]), strict=True):
            self.outcomes[at] = _scored(self.outcomes[at], result)

    def inception_features(self) -> tuple[Floats, Floats] | None:
        """Of the released faces before and after, or None if there are none."""
        pairs = self.batch.crop_pairs()
        if not len(pairs[0]):
            return None
        return on_gpu(self._gpu, ShardActor._features, *pairs) if self._gpu else self._features(*pairs)

    def _features(self, original: Pixels, protected: Pixels) -> tuple[Floats, Floats]:
        from agefm_core.metrics.features import load_features

        self._inception = self._inception or load_features("inception", self.protector.device)
        return self._inception(original), self._inception(protected)

    def verdicts(self) -> list[Outcome]:
        """The outcomes without their bytes, which stay here."""
        return [replace(outcome, result=replace(outcome.result, data=None)) for outcome in self.outcomes]

    def publish(self, dest: Storage, outputs: Mapping[str, str]) -> dict[str, str]:
        """Writes the checked bytes of each path under its output name. Returns why, for those it could not."""
        copies = {each.entry.path: each.result.data for each in self.outcomes if each.result.data is not None}
        paths = [path for path in copies if path in outputs]  # the committer may withhold one
        reasons = dest.map(lambda path: write_output(dest, outputs[path], copies[path]), paths)
        return {path: why for path, why in zip(paths, reasons, strict=True) if why}


def _read(source: Source, entry: Entry) -> bytes | PhotoResult:
    try:
        return source.read(entry.path)
    except Unreachable:
        raise
    except OSError as error:
        return PhotoResult("failed", "unreadable", f"The file cannot be read: {error.strerror}.")


def _scored(outcome: Outcome, result: PhotoResult) -> Outcome:
    if result.data is None:
        return replace(outcome, result=result)
    digest = hashlib.sha256(result.data).hexdigest()
    return replace(outcome, result=result, output_sha256=digest, output_bytes=len(result.data))
