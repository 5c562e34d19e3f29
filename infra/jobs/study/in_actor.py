"""What a study runs inside an actor. Each function takes the actor's `ShardActor` first."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from agefm.infra.executor.actor import ShardActor
from agefm.infra.source.listing import Source
from agefm_core.evaluation.similarity import Vectors
from agefm_core.faces.detection import Detection
from agefm_core.options import Options
from agefm_core.study.edits import AttributeEdit
from agefm_core.study.releases import Release

if TYPE_CHECKING:
    from agefm_core.study.edit_runner import EditJob, EditRunner

_loaded: list["EditRunner"] = []  # an actor serves one study


class StudyCall(NamedTuple):
    options: Options
    releases: Sequence[Release]
    source: Source
    photos: Sequence[tuple[str, Sequence[AttributeEdit], dict[str, bool], Detection | None]]  # an `EditJob`, by path


def read(actor: ShardActor, job: StudyCall) -> list[tuple[Detection | None, dict[AttributeEdit, Vectors]]]:
    runner, jobs = _begin(actor, job)
    return runner.read(jobs)


def sheet(actor: ShardActor, job: StudyCall) -> bytes:
    runner, jobs = _begin(actor, job)
    return runner.sheet(jobs)


def _begin(actor: ShardActor, job: StudyCall) -> tuple["EditRunner", list["EditJob"]]:
    from agefm_core.study.edit_runner import EditJob, EditRunner

    actor.limit_threads()
    if not _loaded:
        _loaded.append(EditRunner(job.options, job.releases))
    return _loaded[0], [EditJob(job.source.read(path), *rest) for path, *rest in job.photos]  # type: ignore[arg-type]
