"""What a study runs inside an actor. Each function takes the actor's `Bench` first."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from agefm.infra.bench import Bench
from agefm.infra.source import Source
from agefm_core.evaluation.similarity import Vectors
from agefm_core.faces.detection import Detection
from agefm_core.options import Options
from agefm_core.study.edits import Edit
from agefm_core.study.releases import Release

if TYPE_CHECKING:
    from agefm_core.study.studio import Sitting, Studio

_loaded: list["Studio"] = []  # an actor serves one study


class Job(NamedTuple):
    options: Options
    releases: Sequence[Release]
    source: Source
    photos: Sequence[tuple[str, Sequence[Edit], dict[str, bool], Detection | None]]  # a `Sitting`, by path


def read(bench: Bench, job: Job) -> list[tuple[Detection | None, dict[Edit, Vectors]]]:
    studio, sittings = _begin(bench, job)
    return studio.read(sittings)


def sheet(bench: Bench, job: Job) -> bytes:
    studio, sittings = _begin(bench, job)
    return studio.sheet(sittings)


def _begin(bench: Bench, job: Job) -> tuple["Studio", list["Sitting"]]:
    from agefm_core.study.studio import Sitting, Studio

    bench.limit_threads()
    if not _loaded:
        _loaded.append(Studio(job.options, job.releases))
    return _loaded[0], [Sitting(job.source.read(path), *rest) for path, *rest in job.photos]  # type: ignore[arg-type]
