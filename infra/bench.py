"""What lives inside an actor: the models, and the pixels of one shard. The driver imports it without torch."""

import errno
import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from agefm.infra.source import Source
from agefm.infra.storage.base import Storage, Unreachable
from agefm.schemas.outcome import Entry, Outcome
from agefm_core.arrays import Floats
from agefm_core.options import Options
from agefm_core.results import PhotoResult

if TYPE_CHECKING:
    from agefm_core.experiment import Experiment
    from agefm_core.protector import Protector

# Errors that come from one file's name. Any other, such as a full disk, would fail every photo and stops the run.
_NAME_ERRORS = (errno.ENAMETOOLONG, errno.ENOTDIR, errno.EISDIR, errno.EEXIST, errno.EILSEQ, errno.EINVAL, errno.ELOOP)


class Bench:
    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._protectors: dict[tuple[str, bytes | None, Experiment], Protector] = {}
        self._inception: Callable[..., Floats] | None = None
        self.batch: Any = None
        self.outcomes: list[Outcome] = []  # in the order of the shard; after `score`, with their checked bytes

    def call(self, function: Callable[..., Any], *args: Any) -> Any:
        return function(self, *args)

    def limit_threads(self) -> None:
        import cv2
        import torch

        cv2.setNumThreads(self._threads)
        torch.set_num_threads(self._threads)

    def load(self, options: Options, target: bytes | None, experiment: Mapping[str, Any] | None = None) -> None:
        """Chooses the protector for the stages that follow. Each is made once. `experiment` holds its fields."""
        from agefm_core.experiment import Experiment
        from agefm_core.protector import Protector

        self.limit_threads()
        key = (options.model_dump_json(), target, Experiment(**experiment or {}))
        if key not in self._protectors:
            self._protectors[key] = Protector(options, target, experiment=key[2])
        self.protector = self._protectors[key]

    def align(self, source: Source, entries: Sequence[Entry]) -> int:
        self.batch, self.outcomes, files = None, [], []
        for entry in entries:
            try:
                data = source.read(entry.path)
            except Unreachable:
                raise
            except OSError as error:
                result = PhotoResult("failed", "unreadable", f"The file cannot be read: {error.strerror}.")
                self.outcomes.append(Outcome(entry, result))
            else:
                files.append((entry.path, data))
                self.outcomes.append(Outcome(entry, PhotoResult("failed"), hashlib.sha256(data).hexdigest()))
        self.batch = self.protector.align(files)
        return self.batch.face_count

    def advance(self, stage: str) -> None:
        getattr(self.protector, stage)(self.batch)

    def score(self) -> None:
        results = iter(self.protector.score(self.batch))
        self.outcomes = [_scored(each, next(results)) if each.source_sha256 else each for each in self.outcomes]

    def inception_features(self) -> tuple[Floats, Floats] | None:
        """Of the released faces before and after, or None if there are none."""
        from agefm_core.metrics.features import load_features

        original, protected = self.batch.crop_pairs()
        if not len(original):
            return None
        self._inception = self._inception or load_features("inception", self.protector.device)
        return self._inception(original), self._inception(protected)

    def verdicts(self) -> list[Outcome]:
        """The outcomes without their bytes, which stay here."""
        return [replace(outcome, result=replace(outcome.result, data=None)) for outcome in self.outcomes]

    def publish(self, dest: Storage, outputs: Mapping[str, str]) -> dict[str, str]:
        """Writes the checked bytes of each path under its output name. Returns why, for those it could not."""
        refused = {}
        for outcome in self.outcomes:
            if outcome.result.data is not None:
                try:
                    dest.write(outputs[outcome.entry.path], outcome.result.data, replace=False)
                except OSError as error:
                    if error.errno not in _NAME_ERRORS:
                        raise
                    refused[outcome.entry.path] = f"The output cannot be written: {error.strerror}."
        return refused


def _scored(outcome: Outcome, result: PhotoResult) -> Outcome:
    if result.data is None:
        return replace(outcome, result=result)
    digest = hashlib.sha256(result.data).hexdigest()
    return replace(outcome, result=result, output_sha256=digest, output_bytes=len(result.data))
