"""What lives inside an actor: the models, and the pixels of one shard. The driver imports it without torch."""

import hashlib
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from agefm.infra.executor.gpu import DynamicBatcher, Router
from agefm.infra.source.listing import Source
from agefm.infra.storage.base import Storage, Unreachable, write_output
from agefm.schemas.outcome import Entry, Outcome
from agefm_core.arrays import Floats
from agefm_core.device.dispatch import route_to
from agefm_core.options import Options
from agefm_core.process import starting_up
from agefm_core.results import PhotoResult

if TYPE_CHECKING:
    from agefm_core.pipeline.experiment import Experiment
    from agefm_core.pipeline.protector import Protector
    from agefm_core.pipeline.state import PhotoBatch


class ShardActor:
    def __init__(self, threads: int, device: str | None = None) -> None:
        self._threads, self._device = threads, device
        self._protectors: dict[tuple[str, bytes | None, Experiment], Protector] = {}
        self.router, self.batcher = Router(lambda: self.device), DynamicBatcher()
        self.batches: list[PhotoBatch] = []  # the shard, in the chunks that came with each `align`
        self._opened: list[list[int]] = []  # for each chunk, where its photos are among the outcomes
        self.outcomes: list[Outcome] = []  # in the order of the shard; after `score`, with their checked bytes

    @property
    def batch(self) -> Any:
        """The whole shard."""
        from agefm_core.pipeline.state import PhotoBatch

        return PhotoBatch([state for batch in self.batches for state in batch.photos])

    @property
    def device(self) -> str:
        from agefm_core.models.recogniser import default_device

        return self._device or default_device()

    def call(self, function: Callable[..., Any], *args: Any) -> Any:
        return function(self, *args)

    def limit_threads(self) -> None:
        with nullcontext() if "torch" in sys.modules else starting_up():
            import cv2
            import torch

        cv2.setNumThreads(self._threads)
        torch.set_num_threads(self._threads)

    def attach(self, gpu: Any) -> None:
        """`gpu` is the model actor that does this worker's network work from now on, or None."""
        self.router.gpu, self.router.gpu_seconds = gpu, 0
        route_to(self.router)

    def gpu_seconds(self) -> float:
        return self.router.gpu_seconds

    def load(self, options: Options, target: bytes | None, experiment: Mapping[str, Any] | None = None) -> None:
        """Chooses the protector for the stages that follow. `experiment` has an Experiment's fields."""
        self.limit_threads()
        from agefm_core.pipeline.experiment import Experiment
        from agefm_core.pipeline.protector import Protector

        key = (options.model_dump_json(), target, Experiment(**experiment or {}))
        if key not in self._protectors:
            self._protectors[key] = Protector(options, target, self.device, key[2])
        self.protector = self._protectors[key]

    def prepare_gpu(self, options: Options, experiment: Mapping[str, Any] | None) -> None:
        """In a model actor: loads the networks, and sets up their batch sizes while the workers read their photos."""
        self.attach(None)
        self.batcher.thread.submit(self.load, options, None, experiment).result()
        self.batcher.thread.submit(self.protector.warm_up)  # an error would recur in a worker's call, which reports it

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
        from agefm_core.metrics.features import features_of

        before, after = self.batch.crop_pairs()
        if not len(before):
            return None
        return features_of("inception", before, self.device), features_of("inception", after, self.device)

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
