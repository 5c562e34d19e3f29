"""Reads a cohort's originals and reconstructions, then scores each edit against them. Embeddings stay in memory."""

from collections.abc import Mapping, Sequence

import numpy as np

from agefm.infra.executor.shard_handle import ShardHandle
from agefm.infra.jobs.study import in_actor
from agefm.infra.jobs.study.request import StudyRequest
from agefm.infra.jobs.study.store import Probe, StudyStore
from agefm.schemas.outcome import Entry
from agefm_core.arrays import Floats
from agefm_core.evaluation.similarity import Vectors, similarities
from agefm_core.faces.detection import Detection
from agefm_core.study.edits import ORIGINAL, AttributeEdit

_SHEET_ROWS = 6
_DIGITS = 4  # finer than the networks' own rounding, and the files shrink by half


class CohortScorer:
    """One cohort, and what it still lacks."""

    def __init__(self, request: StudyRequest, store: StudyStore, at: int) -> None:
        self.request, self._photos, self._pairs = request, request.design.cohorts[at].photos, request.design.pairs(at)
        self.places = {request.photos[photo]: place for place, photo in enumerate(self._photos)}
        self.missing = {entry: edits for entry, at in self.places.items() if (edits := store.missing(self._photos[at]))}
        editors = {edit.editor for edits in self.missing.values() for edit in edits} | {ORIGINAL.editor}
        self.controls = [edit for edit in request.edits if edit == edit.control and edit.editor in editors]
        self.faces: dict[Entry, Detection] = {}
        self._has = {edit: np.zeros(len(self._photos), bool) for edit in self.controls}
        self._vectors: dict[tuple[AttributeEdit, str], Floats] = {}

    def enrol(self, entry: Entry, face: Detection, readings: Mapping[AttributeEdit, Vectors]) -> None:
        self.faces[entry] = face
        for edit, vectors in readings.items():
            self._has[edit][self.places[entry]] = True
            for name, vector in vectors.items():
                if (edit, name) not in self._vectors:  # setdefault settles a race between two workers' threads
                    self._vectors.setdefault((edit, name), np.zeros((len(self._photos), len(vector)), np.float32))
                self._vectors[edit, name][self.places[entry]] = vector

    def probes(self, entry: Entry, edited: Mapping[AttributeEdit, Vectors]) -> dict[AttributeEdit, Probe]:
        """The photo's missing edits against its references. A photo without a face is in no pair."""
        place, edits, recognisers = self.places[entry], self.missing[entry], list(self.request.pack.roles)
        references = self._pairs.references_of(place)
        references = references[self._has[ORIGINAL][references] & (entry in self.faces)]
        readings = dict(edited)
        for control in self.controls:
            if self._has[control][place]:
                readings[control] = {name: self._vectors[control, name][place] for name in recognisers}
        scores = np.full((len(edits), 2, len(recognisers), len(references)), np.nan, np.float32)
        for control in self.controls:
            rows = [at for at, edit in enumerate(edits) if edit in readings and control in (ORIGINAL, edit.control)]
            seen = self._has[control][references]
            for column, name in enumerate(recognisers if rows and seen.any() else ()):
                probes = np.stack([readings[edits[at]][name] for at in rows])
                found = similarities(name, probes, self._vectors[control, name][references])
                scores[rows, int(control != ORIGINAL), column] = np.where(seen, found.round(_DIGITS), np.nan)
        photo, others = int(self._photos[place]), self._photos[references]
        return {
            edit: Probe(
                photo, "found" if edit in readings else "lost" if entry in self.faces else "unusable", others, own
            )
            for edit, own in zip(edits, scores, strict=True)
        }


def draw_edits(shard: ShardHandle, request: StudyRequest) -> None:
    """Comes first, so that a checkpoint that does not load or a pointless edit shows at once."""
    firsts = np.unique(request.design.person, return_index=True)[1][:_SHEET_ROWS]
    job = _job(request, {request.photos[photo]: request.edits for photo in firsts}, {})
    request.dest.storage.write("edits.jpg", shard.call("draw", in_actor.sheet, job))


def read_references(shard: ShardHandle, cohort: CohortScorer) -> None:
    job = _job(cohort.request, dict.fromkeys(shard.entries, cohort.controls), {})
    for entry, (face, readings) in zip(shard.entries, shard.call("read", in_actor.read, job), strict=True):
        if face:
            cohort.enrol(entry, face, readings)


def score_edits(shard: ShardHandle, cohort: CohortScorer, store: StudyStore) -> None:
    usable = (entry for entry in shard.entries if entry in cohort.faces)
    wanted = {entry: [edit for edit in cohort.missing[entry] if edit != edit.control] for entry in usable}
    found = shard.call("edit", in_actor.read, _job(cohort.request, wanted, cohort.faces))
    edited = {entry: readings for entry, (_, readings) in zip(wanted, found, strict=True)}
    store.add([cohort.probes(entry, edited.get(entry, {})) for entry in shard.entries])


def _job(
    request: StudyRequest, wanted: Mapping[Entry, Sequence[AttributeEdit]], faces: Mapping[Entry, Detection]
) -> in_actor.StudyCall:
    photos = [(entry.path, edits, request.labels_of(entry), faces.get(entry)) for entry, edits in wanted.items()]
    return in_actor.StudyCall(request.options, [*request.releases.values()], request.source, photos)
