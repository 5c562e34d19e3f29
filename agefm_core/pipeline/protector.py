"""The way of a photo: align, parse, mask, invert, attack, score."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from agefm_core.device import batched
from agefm_core.errors import NotAStillPhoto, PhotoError
from agefm_core.faces.detection import Detection
from agefm_core.faces.soften import CELLS
from agefm_core.instructions import Instructions
from agefm_core.methods.face_state import FaceState
from agefm_core.methods.learned import run_descent
from agefm_core.models.packs import pack_for
from agefm_core.models.recogniser import default_device
from agefm_core.options import Options
from agefm_core.pipeline.align import Aligner
from agefm_core.pipeline.attack import Attacker
from agefm_core.pipeline.ensemble import Aligned, ensemble_for
from agefm_core.pipeline.experiment import Experiment
from agefm_core.pipeline.method_choice import method_for
from agefm_core.pipeline.request import check_request, load_finder
from agefm_core.pipeline.save import SavedCopy, save
from agefm_core.pipeline.state import PhotoBatch, PhotoState
from agefm_core.pipeline.verdict import Saved, face_results, photo_result, unchanged_result
from agefm_core.results import PhotoResult
from agefm_core.samples import sample_path

SPARE_SAVES = 7  # beyond one for each attempt: for softening, for covers, and for faces that show only in a saved copy
NO_EXPERIMENT = Experiment()


class Protector:
    def __init__(
        self,
        options: Options,
        target: bytes | None = None,
        device: str | None = None,
        experiment: Experiment = NO_EXPERIMENT,
    ) -> None:
        check_request(options, target, experiment.protocol)
        pack, device = pack_for(options), device or default_device()
        self.options, self.experiment, self.device = options, experiment, device
        self.method = method_for(options, experiment)
        self.finder = load_finder(pack)
        self.ensemble = ensemble_for(options, experiment, self.method, device)
        self.aligner = Aligner(
            pack, self.method.canvas, self.ensemble, target, options.seed, experiment.central_face_only
        )
        self.attacker = Attacker(options, experiment, self.ensemble, device)

    def protect(self, files: Sequence[tuple[str, bytes]]) -> list[PhotoResult]:
        batch = self.align(files)
        for stage in (self.parse, self.mask, self.invert, self.attack):
            stage(batch)
        return self.score(batch)

    def warm_up(self) -> None:
        """Sets up each network of the step rule's way for every batch size, on a sample portrait."""
        if self.method.attempts[0].descent:
            batch = self.align([("sample", sample_path("astronaut").read_bytes())])
            self.parse(batch)
            for plan in filter(None, (attempt.descent for attempt in self.method.attempts)):
                run_descent(batch.faces, [plan], self.ensemble.surrogates, self.options.seed)
            batched.warm_up()

    def align(
        self, files: Sequence[tuple[str, bytes]], instructions: Mapping[str, Instructions] | None = None
    ) -> PhotoBatch:
        """Decodes each (name, bytes), finds its faces and crops them."""
        decided = instructions or {}
        batch = PhotoBatch([PhotoState(name, source, decided.get(name, Instructions())) for name, source in files])
        crops = []
        for state in batch.photos:
            with _failing_alone(state):
                photo = state.open()
                crops.append(self.aligner.add_faces(state, photo, self.aligner.faces_in(state, photo)))
                if not state.judged:
                    state.result = unchanged_result(state, photo, self.options)
        self.aligner.identify(crops)
        return batch

    def parse(self, batch: PhotoBatch) -> None:
        self.attacker.parse(batch.faces)

    def mask(self, batch: PhotoBatch) -> None:
        self.attacker.mask(batch.faces)

    def invert(self, batch: PhotoBatch) -> None:
        self.attacker.invert(batch.faces)

    def attack(self, batch: PhotoBatch) -> None:
        self.attacker.attack(batch.faces)

    def score(self, batch: PhotoBatch) -> list[PhotoResult]:
        """Saves each photo and judges the saved bytes. Faces that fail are attacked again, and the photo saved anew."""
        crops: dict[FaceState, Aligned] = {}
        saved: Saved = {}
        while waiting := [state for state in batch.photos if state.result is None]:
            copies: dict[PhotoState, SavedCopy] = {}
            for state in waiting:
                with _failing_alone(state):
                    copies[state] = save(state, self.options, self.finder, self.ensemble)
            # In a crowd, most faces read back from a later copy exactly as they did from the last.
            seen = (pair for copy in copies.values() for pair in copy.crops.items())
            new = {face: now for face, now in seen if face not in crops or _differ(crops[face], now)}
            crops |= new
            saved |= zip(new, self.ensemble.embed_aligned(list(new.values())), strict=True)
            self.attacker.attack([face for state, copy in copies.items() for face in self._judge(state, copy, saved)])
        return [state.result for state in batch.photos if state.result]

    def _judge(self, state: PhotoState, copy: SavedCopy, saved: Saved) -> list[FaceState]:
        """Gives the photo its result, or leaves it to be saved again. Returns the faces to attack before that."""
        results = face_results(state, copy, saved, self.ensemble, self.method)
        weak = [face for face, result in results.items() if result.status == "weak"]
        if state.saves < len(self.method.attempts) + SPARE_SAVES:
            failed = [face for face in state.edited if face.detection in weak]
            again = list(filter(self.attacker.can_try_again, failed))
            softer = {face.detection: 0 for face in failed if face not in again and self._may_soften(face)}
            softer |= {face: at + 1 for face, at in state.softened.items() if face in weak and at + 1 < len(CELLS)}
            state.softened |= softer
            known = len(state.judged)
            again += self._strengthen(state, weak)
            again += self._add_new_faces(state, copy.new_faces)
            if again or softer or len(state.judged) > known:
                return again
            if weak and self.options.on_weak == "cover":
                state.covered.update(weak)
                return []
        state.result = photo_result(state, copy, list(results.values()), self.options)
        return []

    def _may_soften(self, face: FaceState) -> bool:
        return not (face.is_clear and self.finder.is_sure_of(face.detection))

    def _strengthen(self, state: PhotoState, weak: list[Detection]) -> list[FaceState]:
        """The faces that have passed, and that a person wants changed further."""
        due = [face for face in state.edited if state.extra_attempts.get(face.detection) and face.detection not in weak]
        for face in due:
            state.extra_attempts[face.detection] -= 1
        return list(filter(self.attacker.can_try_again, due))

    def _add_new_faces(self, state: PhotoState, detections: list[Detection]) -> list[FaceState]:
        """Prepares faces that the detector saw only in the saved copy."""
        if not detections:
            return []
        crops = self.aligner.add_faces(state, state.open(), detections)
        self.aligner.identify([crops])
        faces = list(crops)
        for stage in (self.attacker.parse, self.attacker.mask, self.attacker.invert):
            stage(faces)
        return faces


def _differ(before: Aligned, now: Aligned) -> bool:
    return not all(np.array_equal(old[name], new[name]) for old, new in zip(before, now, strict=True) for name in old)


@contextmanager
def _failing_alone(state: PhotoState) -> Iterator[None]:
    try:
        yield
    except PhotoError as error:
        state.result = PhotoResult(
            "skipped" if isinstance(error, NotAStillPhoto) else "failed", error.cause, str(error)
        )
