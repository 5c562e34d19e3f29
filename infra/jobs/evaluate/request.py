"""A request to evaluate, checked before any work starts."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import PurePosixPath

from agefm.infra.dest import layout
from agefm.infra.dest.destination import Destination
from agefm.infra.facepp.account import check_facepp
from agefm.infra.jobs.downloads import fetch_missing
from agefm.infra.source.dataset import people_in, person_of, photos_in
from agefm.infra.source.listing import Source, read_file
from agefm.schemas.errors import as_usage_error
from agefm.schemas.evaluation import EvaluationSettings
from agefm.schemas.outcome import Entry
from agefm.schemas.recipe import key_of
from agefm_core.errors import UsageError
from agefm_core.evaluation.labels import labels_for
from agefm_core.evaluation.runs import plan_runs
from agefm_core.evaluation.scoring import MEASURE_VERSION
from agefm_core.hashing import sha256
from agefm_core.models import weights
from agefm_core.models.packs import pack_for
from agefm_core.pipeline.request import check_request, target_face


class EvaluationRequest:
    """Making one checks the paths, the labels and the choice of runs. It writes nothing and downloads nothing."""

    def __init__(self, dataset: str, dest: str, settings: EvaluationSettings) -> None:
        self.settings, self.pack = settings, pack_for(settings.options)
        if bool(settings.labels) != bool(settings.by):
            raise UsageError("--labels FILE and --by COLUMN go together.")
        if settings.second_target and not settings.target:
            raise UsageError("--second-target is another photo of the person in --target: give both.")
        hold_out = [*settings.hold_out, *(self.pack.roles if settings.leave_one_out else ())]
        self.runs = plan_runs(
            settings.options, settings.methods, settings.strengths, hold_out, settings.protocol, bool(settings.images)
        )
        with as_usage_error():
            self.source = Source(dataset, settings.include, settings.exclude)
            self.strangers = Source(settings.distractors) if settings.distractors else None
            self.images = Source(settings.images) if settings.images else None
            self.dest = Destination(dest, layout.EVALUATION_MARKER)
            self.dest.check_apart_from(self.source, self.strangers, self.images)
            self.people = self._paired_people()
            self.distractors = photos_in(self.strangers) if self.strangers else []
            self.target = read_file(settings.target) if settings.target else None
            # ASR is fairer against a photo that the method never saw.
            self.judged_target = read_file(settings.second_target) if settings.second_target else self.target
            self.firsts = [photos[0] for photos in self.people.values()]
            self.seconds = [photos[1] for photos in self.people.values()]
            self.linked = self.seconds[: settings.linked]
            self.groups: dict[str, str] = {}
            if settings.labels and settings.by:
                self.groups = labels_for([entry.path for entry in self.firsts], read_file(settings.labels), settings.by)
            self.given = self._given(self.images) if self.images else {}

    def prepare(self, announce: bool = False) -> None:
        check_facepp(self.settings)
        fetch_missing(self.pack.files, announce)
        protocol = self.settings.protocol
        check_request(self.settings.options.model_copy(update={"method": "age-plus"}), None, protocol)  # all runs share
        for run in self.runs:
            if run.protects:
                check_request(run.options, self.target, protocol)
        if self.judged_target is not None:
            target_face(self.pack, self.judged_target)
        with as_usage_error():
            if shared := [path for path, digest in self.digests.items() if digest in self._distractor_digests]:
                raise UsageError(f"{shared[0]} is among the distractors too, which must all be other people.")

    @cached_property
    def digests(self) -> dict[str, str]:
        paths = (entry.path for photos in self.people.values() for entry in photos)
        return {path: sha256(self.source.read(path)) for path in paths}

    @cached_property
    def models(self) -> list[str]:
        return sorted(map(weights.digest, self.pack.files))

    @cached_property
    def thresholds(self) -> dict[str, float]:
        return {name: spec.threshold(self.settings.protocol) for name, spec in self.pack.recognisers.items()}

    @cached_property
    def measuring_key(self) -> str:
        """Changes with anything that a saved file is measured by or against."""
        target = self.judged_target and sha256(self.judged_target)
        photos = [self.digests, sorted(self._distractor_digests), target]
        added = [
            spec.fingerprint() for name, spec in self.pack.recognisers.items() if name in self.settings.recognisers
        ]
        return key_of([photos, self.models, self.thresholds, self.settings.protocol, MEASURE_VERSION, *added])

    @cached_property
    def _distractor_digests(self) -> set[str]:
        return {sha256(self.strangers.read(entry.path)) for entry in self.distractors} if self.strangers else set()

    def _paired_people(self) -> dict[str, list[Entry]]:
        everyone = people_in(self.source)
        paired = [(person, photos) for person, photos in everyone.items() if len(photos) > 1]
        if len(paired) < (wanted := self.settings.people or 2):
            raise UsageError(
                f"Of the {len(everyone)} people in {self.source.uri}, {len(paired)} have two or more photos, "
                f"and this takes {wanted}: one photo is protected, and compared with the others."
            )
        return dict(paired[: self.settings.people])

    def _given(self, images: Source) -> dict[str, str]:
        """Another tool's output for each photo that has one."""
        folders: dict[PurePosixPath, list[str]] = {}
        for entry in photos_in(images):
            folders.setdefault(PurePosixPath(entry.path).parent, []).append(entry.path)
        given: dict[str, str] = {}
        for path in (entry.path for entry in (*self.firsts, *self.linked)):
            originals = [entry.path for entry in self.people[person_of(path)]]
            near = folders.get(PurePosixPath(path).parent, ())
            found = [name for name in near if _made_from(name, originals) == _stem(path)]
            if len(found) > 1:  # some tools write beside the original
                found = [name for name in found if images.read(name) != self.source.read(path)] or found[:1]
            if len(found) > 1:
                raise UsageError(f"Both {found[0]} and {found[1]} in {images.uri} could be made from {path}: keep one.")
            given |= dict.fromkeys([path], found[0]) if found else {}
        if not any(entry.path in given for entry in self.firsts):
            raise UsageError(f"{images.uri} must have DATASET's folders and names, such as {self.firsts[0].path}.")
        return given


def _stem(path: str) -> str:
    return PurePosixPath(path).stem


def _made_from(output: str, originals: Sequence[str]) -> str | None:
    """The longest stem that the output's name is, or starts with as in 1_cloaked.png."""
    starts = (_stem(path) for path in originals)
    fitting = (stem for stem in starts if f"{_stem(output)}.".startswith((f"{stem}.", f"{stem}_", f"{stem}-")))
    return max(fitting, key=len, default=None)
