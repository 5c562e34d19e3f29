"""The stages that work on cropped faces alone: parse, mask, invert and attack."""

from collections.abc import Hashable, Sequence

import numpy as np

from agefm_core.faces.masks import contrast_mask, load_hair_parser, texture_mask
from agefm_core.faces.region import changeable_region
from agefm_core.faces.skin import skin_weights
from agefm_core.methods.face_state import FaceState
from agefm_core.methods.learned import run_descent
from agefm_core.models.packs import pack_for
from agefm_core.options import Options
from agefm_core.pipeline.ensemble import Ensemble
from agefm_core.pipeline.experiment import Experiment
from agefm_core.pipeline.method_choice import method_for
from agefm_core.pipeline.plain_steps import PlainSteps

_ATTEMPTS_BEFORE_SOFTENING = 3  # the later ones disfigure a small or blurred face more than softening does


class Attacker:
    def __init__(self, options: Options, experiment: Experiment, ensemble: Ensemble, device: str) -> None:
        pack = pack_for(options)
        self.method, self.ensemble, self.seed = method_for(options, experiment), ensemble, options.seed
        self.plain = PlainSteps(options, experiment, device)
        self.hair_parser = None
        if pack.hair_parser and self.method.mask == "hair":
            self.hair_parser = load_hair_parser(pack.hair_parser, device)

    def parse(self, faces: Sequence[FaceState]) -> None:
        """Which pixels belong to each face, and which of them are skin or hair."""
        canvas = self.method.canvas
        for face in faces:
            face.region = changeable_region(
                face.frame, face.neighbours, face.photo_size, canvas.size, canvas.roundness, canvas.feather
            )
            if self.method.attempts[0].descent:
                face.skin = skin_weights(face.canvas, face.frame, face.detection)
            if self.hair_parser:
                face.hair = self.hair_parser(face.canvas)

    def mask(self, faces: Sequence[FaceState]) -> None:
        for face in faces:
            if self.method.mask == "contrast":
                face.mask = contrast_mask(face.canvas)
            elif self.method.mask == "none":
                face.mask = np.ones_like(face.canvas, np.float32)
            elif self.method.mask:
                hair = True if face.hair is None else face.hair[..., None]
                face.mask = (texture_mask(face.canvas) & hair).astype(np.float32)

    def invert(self, faces: Sequence[FaceState]) -> None:
        self.plain.invert(faces)

    def can_try_again(self, face: FaceState) -> bool:
        most = (
            len(self.method.attempts) if face.is_clear else min(len(self.method.attempts), _ATTEMPTS_BEFORE_SOFTENING)
        )
        return face.attempts < most and face.changed_before <= 0

    def attack(self, faces: Sequence[FaceState]) -> None:
        """Gives each face one more attempt, and further ones for as long as it looks set to fail."""
        waiting = list(faces)
        while waiting:
            kind = self._kind_of(min(waiting, key=lambda face: face.attempts))
            due = [face for face in waiting if self._kind_of(face) == kind]
            if plans := [plan for face in due if (plan := self.method.attempts[face.attempts].descent)]:
                run_descent(due, plans, self.ensemble.surrogates, self.seed)
            else:
                self.plain.attempt(due)
            done = {face for face in due if face.looks_done or not self.can_try_again(face)}
            waiting = [face for face in waiting if face not in done]

    def _kind_of(self, face: FaceState) -> Hashable:
        """Equal for faces whose next attempts can share a batch."""
        plan = self.method.attempts[face.attempts].descent
        return (plan.rounds, plan.looks) if plan else face.attempts
