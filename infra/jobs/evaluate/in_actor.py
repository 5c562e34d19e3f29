"""What an evaluation runs inside an actor. Each function takes the actor's `ShardActor` first."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from agefm.infra.executor.actor import ShardActor
from agefm.infra.source.listing import Source
from agefm.infra.storage import names
from agefm.infra.storage.base import Storage
from agefm.schemas.evaluation import EvaluationSettings
from agefm_core.arrays import Floats
from agefm_core.evaluation.evaluator import CopyPair, Evaluator
from agefm_core.evaluation.runs import EvaluationRun
from agefm_core.evaluation.scoring import Reading
from agefm_core.evaluation.similarity import Vectors
from agefm_core.faces.detection import Detection
from agefm_core.metrics.features import FeatureName
from agefm_core.models.packs import pack_for
from agefm_core.pipeline.experiment import central_face
from agefm_core.results import FaceResult


class CopyRef(NamedTuple):
    """Where a copy and its original lie."""

    files: Storage
    output: str
    source: Source
    path: str
    face: Detection
    in_full: bool = True

    def read(self) -> CopyPair:
        copy = self.files.read(names.unescape(self.output))
        return CopyPair(copy, self.source.read(self.path), self.face, self.in_full)


def core_seconds(actor: ShardActor) -> float:
    return time.process_time()


def labelled_results(actor: ShardActor) -> dict[str, FaceResult]:
    """For each photo of the scored shard, the result of the face that its label refers to."""
    results = {}
    for state in actor.batch.photos:
        if state.judged and state.result.faces:
            found = state.judged
            results[state.name] = state.result.faces[
                found.index(central_face(found, state.result.width, state.result.height))
            ]
    return results


def references(
    actor: ShardActor, settings: EvaluationSettings, source: Source, paths: Sequence[str], recognisers: Sequence[str]
) -> list[tuple[Detection, Vectors] | None]:
    return _evaluator(actor, settings).references([source.read(path) for path in paths], recognisers)


def targets(actor: ShardActor, settings: EvaluationSettings, target: bytes | None) -> dict[str, Vectors]:
    return _evaluator(actor, settings).targets(target)


def evaluate(
    actor: ShardActor, settings: EvaluationSettings, copy_refs: list[CopyRef], run: EvaluationRun
) -> list[Reading]:
    """The actor has loaded the run's protector, if it has one."""
    pairs, protect = [copy_ref.read() for copy_ref in copy_refs], actor.protector.protect if run.protects else None
    return _evaluator(actor, settings).evaluate(pairs, [*run.roles], run.unseen, protect)


def features(
    actor: ShardActor, settings: EvaluationSettings, name: FeatureName, copy_refs: list[CopyRef]
) -> list[Floats | None]:
    return _evaluator(actor, settings).features(name, [copy_ref.read() for copy_ref in copy_refs])


def _evaluator(actor: ShardActor, settings: EvaluationSettings) -> Evaluator:
    actor.limit_threads()
    return Evaluator(pack_for(settings.options), settings.protocol)
