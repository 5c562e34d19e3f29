"""What an evaluation runs inside an actor. Each function takes the actor's `Bench` first."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from agefm.infra import names
from agefm.infra.bench import Bench
from agefm.infra.source import Source
from agefm.infra.storage.base import Storage
from agefm.schemas.evaluation import EvaluationSettings
from agefm_core.arrays import Floats
from agefm_core.evaluation.examiner import Examiner, Specimen
from agefm_core.evaluation.scoring import Reading
from agefm_core.evaluation.similarity import Vectors
from agefm_core.experiment import central_face
from agefm_core.faces.detection import Detection
from agefm_core.metrics.features import FeatureName
from agefm_core.models.packs import pack_for
from agefm_core.results import FaceResult


class Exhibit(NamedTuple):
    """Where a specimen's two files lie."""

    files: Storage
    output: str
    source: Source
    path: str
    face: Detection
    in_full: bool = True

    def read(self) -> Specimen:
        copy = self.files.read(names.unescape(self.output))
        return Specimen(copy, self.source.read(self.path), self.face, self.in_full)


def core_seconds(bench: Bench) -> float:
    return time.process_time()


def labelled_results(bench: Bench) -> dict[str, FaceResult]:
    """For each photo of the scored shard, the result of the face that its label refers to."""
    results = {}
    for job in bench.batch.jobs:
        if job.subjects and job.result.faces:
            faces = [subject.detection for subject in job.subjects]
            results[job.name] = job.result.faces[faces.index(central_face(faces, job.result.width, job.result.height))]
    return results


def references(
    bench: Bench, settings: EvaluationSettings, source: Source, paths: Sequence[str], recognisers: Sequence[str]
) -> list[tuple[Detection, Vectors] | None]:
    return _examiner(bench, settings).references([source.read(path) for path in paths], recognisers)


def targets(bench: Bench, settings: EvaluationSettings, target: bytes | None) -> dict[str, Vectors]:
    return _examiner(bench, settings).targets(target)


def examine(
    bench: Bench, settings: EvaluationSettings, exhibits: list[Exhibit], everyone: list[str], judges: list[str]
) -> list[Reading]:
    return _examiner(bench, settings).examine([exhibit.read() for exhibit in exhibits], everyone, judges)


def features(
    bench: Bench, settings: EvaluationSettings, name: FeatureName, exhibits: list[Exhibit]
) -> list[Floats | None]:
    return _examiner(bench, settings).features(name, [exhibit.read() for exhibit in exhibits])


def _examiner(bench: Bench, settings: EvaluationSettings) -> Examiner:
    bench.limit_threads()
    return Examiner(pack_for(settings.options), settings.protocol)
