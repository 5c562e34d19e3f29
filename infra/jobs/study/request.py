"""A request for a study, checked before any work starts."""

from functools import cached_property
from typing import Any, get_args

from agefm.infra.dest import layout
from agefm.infra.dest.destination import Destination
from agefm.infra.jobs.downloads import fetch_missing
from agefm.infra.source.dataset import people_in, photos_in
from agefm.infra.source.listing import Source, read_file
from agefm.schemas.errors import as_usage_error
from agefm.schemas.outcome import Entry
from agefm.schemas.recipe import key_of
from agefm.schemas.study import StudySettings
from agefm_core.errors import UsageError
from agefm_core.evaluation.labels import identities_for, truths_for
from agefm_core.models.directions import directions_digest, requested_directions
from agefm_core.models.packs import pack_for
from agefm_core.models.weights import WeightFile, digest
from agefm_core.study.edits import ORIGINAL, STUDY_VERSION, AttributeEdit, plan_edits
from agefm_core.study.figures import FMRS
from agefm_core.study.pairs import Design
from agefm_core.study.releases import Kind, open_release


class StudyRequest:
    """Making one checks the paths, the labels and the edits. It writes nothing and downloads nothing."""

    def __init__(self, dataset: str, dest: str, settings: StudySettings) -> None:
        self.settings, self.options, self.pack = settings, settings.options, pack_for(settings.options)
        with as_usage_error():
            folders = {kind: folder for kind in get_args(Kind) if (folder := getattr(settings, kind))}
            self.releases = {kind: open_release(kind, folder) for kind, folder in folders.items()}
            if bool(self.releases) != bool(settings.labels):
                raise UsageError("--attgan and --stgan toggle each photo's labels, so they and --labels go together.")
            asked = settings.edits or [f"{name}:{amount}" for name, amount in settings.attributes.items() if amount]
            self.edits = plan_edits(self.options, [*self.releases.values()], asked)
            self.source = Source(dataset, settings.include, settings.exclude)
            self.dest = Destination(dest, layout.STUDY_MARKER)
            self.dest.check_apart_from(self.source)
            self.unnamed = 0  # photos that the identities file leaves out
            self.listed = self._people()
            self._check_size([*self.listed.values()])
            self._labels = self._read_labels(settings.labels) if settings.labels else {}

    @property
    def models(self) -> tuple[WeightFile, ...]:
        generator = self.pack.generator.files if self.pack.generator and any(e.amount for e in self.edits) else ()
        recognisers = (spec.weights for spec in self.pack.recognisers.values())
        return (*self.pack.detector_files, *generator, *recognisers)

    def prepare(self, announce: bool = False) -> None:
        fetch_missing(self.models, announce)
        for edit in self.edits:
            if edit.amount:
                requested_directions(edit.options(self.options))  # refuses one that was fitted for another generator

    @cached_property
    def digests(self) -> dict[Entry, str]:
        """Of the photos that take part. A copy is left out, or a photo would be compared with its own edit."""
        with as_usage_error():
            digests = self.source.storage.map(lambda entry: self.source.sha256(entry.path, entry.size), self.listed)
            firsts: dict[str, Entry] = {}
            for entry, sha256 in zip(self.listed, digests, strict=True):
                firsts.setdefault(sha256, entry)
        self._check_size([self.listed[entry] for entry in firsts.values()])
        return {entry: sha256 for sha256, entry in firsts.items()}

    @cached_property
    def photos(self) -> list[Entry]:
        return list(self.digests)

    @cached_property
    def design(self) -> Design:
        return Design([self.listed[entry] for entry in self.photos], self.settings.pairs, self.settings.seed)

    def labels_of(self, entry: Entry) -> dict[str, bool]:
        return dict(zip(self._attributes, self._labels.get(entry.path, ()), strict=True))

    def recipe(self, edit: AttributeEdit) -> dict[str, Any]:
        """All that decides an edit's scores."""
        recipe = self._shared | {"editor": edit.editor, "edit": edit.label} | self._editors[edit.editor]
        return recipe | {"direction": edit.amount and directions_digest(edit.options(self.options))}

    @cached_property
    def _shared(self) -> dict[str, Any]:
        return {
            "photos": key_of([(entry.path, self.listed[entry], sha256) for entry, sha256 in self.digests.items()]),
            "detector": list(map(digest, self.pack.detector_files)),
            "recognisers": [[name, spec.fingerprint()] for name, spec in self.pack.recognisers.items()],
            "pairs": self.settings.pairs,
            "seed": self.settings.seed,
            "study_version": STUDY_VERSION,
        }

    @cached_property
    def _editors(self) -> dict[str, dict[str, Any]]:
        editors: dict[str, dict[str, Any]] = {ORIGINAL.editor: {}}
        for kind, release in self.releases.items():
            labels = [
                sum(labels[name] << at for at, name in enumerate(release.training.attributes))
                for labels in map(self.labels_of, self.photos)
            ]
            training = release.training.model_dump()
            editors[kind] = {"weights": [release.digest()], "training": training, "labels": key_of(labels)}
        if (generator := self.pack.generator) and any(edit.amount for edit in self.edits):
            editors[generator.name] = {"weights": list(map(digest, generator.weights)), "method": self.options.method}
        return editors

    @cached_property
    def _attributes(self) -> list[str]:
        return sorted({name for release in self.releases.values() for name in release.training.attributes})

    def _people(self) -> dict[Entry, str]:
        if self.settings.identities:
            photos, people = photos_in(self.source), dict[str, list[Entry]]()
            named = identities_for([entry.path for entry in photos], read_file(self.settings.identities))
            self.unnamed = len(photos) - len(named)
            for entry in photos:
                if entry.path in named:
                    people.setdefault(named[entry.path], []).append(entry)
        else:
            people = people_in(self.source)
        wanted = {person: kept for person, own in people.items() if (kept := [*filter(self.source.wants, own)])}
        return {entry: person for person in list(wanted)[: self.settings.people] for entry in wanted[person]}

    def _check_size(self, people: list[str]) -> None:
        genuine, impostor = Design(people, self.settings.pairs, 0).possible if people else (0, 0)
        if not genuine or impostor * min(FMRS) < 1:
            raise UsageError(
                f"The {len(people)} different photos make {genuine} pairs of one person and {impostor} of strangers. "
                f"A study takes some of the first and {1 / min(FMRS):.0f} of the second: add photos."
            )

    def _read_labels(self, file: str) -> dict[str, tuple[bool, ...]]:
        paths = [entry.path for entry in self.listed]
        return dict(zip(paths, zip(*truths_for(paths, read_file(file), self._attributes), strict=True), strict=True))
