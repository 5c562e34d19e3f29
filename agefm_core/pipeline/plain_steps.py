"""The stages of the methods that take plain gradient steps, which may use the generator. They run where the GPU is."""

import copy
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import torch

from agefm_core.device.batched import padded, sizes_for
from agefm_core.device.dispatch import dispatch
from agefm_core.methods.face_batch import FaceBatch
from agefm_core.methods.face_state import FaceState
from agefm_core.methods.optimiser import Fields, run_attempt
from agefm_core.models.directions import attribute_offset
from agefm_core.models.generator import load_generator
from agefm_core.models.packs import pack_for
from agefm_core.options import Options
from agefm_core.pipeline.ensemble import ensemble_for
from agefm_core.pipeline.experiment import Experiment
from agefm_core.pipeline.method_choice import method_for


class PlainSteps:
    def __init__(self, options: Options, experiment: Experiment, device: str) -> None:
        self._key, self._device, self._seed = (options.model_dump_json(), experiment), device, options.seed
        self._method, spec = method_for(options, experiment), pack_for(options).generator
        self._ensemble = ensemble_for(options, experiment, self._method, device)
        self.generator = self.attribute = None
        if spec and self._method.latent:
            self.generator = load_generator(spec, device)
            offset = attribute_offset(options, self._method.canvas.alignment, self._method.latent.size)
            self.attribute = None if offset is None else torch.from_numpy(offset).to(device)
        _latest[*self._key, device] = self

    def invert(self, faces: Sequence[FaceState]) -> None:
        if self.generator:
            self._dispatch("_invert", faces)

    def attempt(self, faces: Sequence[FaceState]) -> None:
        """The faces must have had equally many."""
        self._dispatch("_attempt", faces)

    def _dispatch(self, stage: str, faces: Sequence[FaceState]) -> None:
        if faces:
            changes = dispatch(_run, (*self._key, stage, faces[0].attempts), list(faces), self._device)
            for face, changed in zip(faces, changes, strict=True):
                vars(face).update(changed)

    def changes(self, stage: str, faces: list[FaceState]) -> list[dict[str, Any]]:
        """The fields that the stage gives each face. The faces themselves stay as they are."""
        sizes, results = sizes_for(torch.device(self._device), weight=1 if self._device == "cpu" else 2), []
        if self._device == "cpu" or (self.generator and self.generator.spec.ffhq_size):
            # Too costly to pad: here a face takes longer than a new size does.
            sizes = list(range(1, 1 + (self.generator.faces_per_pass if self.generator else sizes[-1])))
        for rows, real in padded(len(faces), sizes):
            getattr(self, stage)(batch := [copy.copy(faces[row]) for row in rows])
            for row, face in zip(rows[:real], batch, strict=False):
                results.append({name: new for name, new in vars(face).items() if new is not getattr(faces[row], name)})
        return results

    def _batch(self, faces: Sequence[FaceState]) -> FaceBatch:
        device, as_light = torch.device(self._device), self._method.canvas.as_light
        return FaceBatch(faces, device, self._ensemble.protocol, self.generator, self.attribute, as_light)

    @torch.no_grad()
    def _invert(self, faces: Sequence[FaceState]) -> None:
        edit = self._method.latent
        assert self.generator and edit
        crops = [cv2.resize(face.canvas, (edit.size, edit.size), interpolation=cv2.INTER_AREA) for face in faces]
        given = [face.ffhq_crop for face in faces if face.ffhq_crop is not None] or list(map(np.asarray, crops))
        latents = self.generator.encode(given)
        residuals = self.generator.residuals(given, latents)
        for index, face in enumerate(faces):
            face.latent = latents[index].to("cpu", copy=True)
            face.residual = None if residuals is None else residuals[index].to("cpu", copy=True)
        if self._method.attempts[0].descent:
            batch = self._batch(faces)
            field = edit.field(torch.zeros_like(batch.latent), batch, 1)
            asked = Fields(torch.zeros_like(batch.image)).plus({edit: field}, batch).edits(as_light=True)
            for face, one in zip(faces, asked, strict=True):
                face.asked = one.change

    def _attempt(self, faces: Sequence[FaceState]) -> None:
        batch = self._batch(faces)
        images = run_attempt(self._method, batch, self._ensemble.surrogates, self._seed)
        if faces[0].attempts < len(self._method.attempts):
            for face, is_done in zip(faces, self._ensemble.likely_to_pass(batch, images), strict=True):
                face.looks_done = is_done


_latest: dict[tuple[str, Experiment, str], PlainSteps] = {}


def _run(options: str, experiment: Experiment, stage: str, _: int, faces: list[FaceState], device: str) -> list[Any]:
    steps = _latest.get((options, experiment, device)) or PlainSteps(
        Options.model_validate_json(options), experiment, device
    )
    return steps.changes(stage, faces)
