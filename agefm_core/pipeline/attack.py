"""The stages that work on cropped faces alone: parse, mask, invert and attack."""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch

from agefm_core.faces.masks import contrast_mask, load_hair_parser, texture_mask
from agefm_core.faces.region import changeable_region
from agefm_core.faces.skin import skin_weights
from agefm_core.methods import age_plus, paper
from agefm_core.methods.face_batch import FaceBatch
from agefm_core.methods.face_state import FaceState
from agefm_core.methods.learned import run_descent
from agefm_core.methods.method import Method
from agefm_core.methods.optimiser import run_attempt
from agefm_core.models.directions import attribute_offset
from agefm_core.models.generator import load_generator
from agefm_core.models.packs import pack_for
from agefm_core.models.recogniser import faces_per_pass
from agefm_core.models.specs import Protocol
from agefm_core.options import Options
from agefm_core.pipeline.ensemble import Ensemble
from agefm_core.pipeline.experiment import Experiment


def plain_method_for(options: Options, protocol: Protocol = "aligned") -> Method:
    """Without the step rule, so with the generator wherever the pack has one."""
    if options.method != "age-plus":
        return paper.METHODS[options.method]
    method = age_plus.plain(options.strength, has_generator=pack_for(options).generator is not None)
    # The canvas has to hold all that the recognisers see.
    return method if protocol == "aligned" else replace(method, canvas=replace(method.canvas, alignment="ffhq"))


def method_for(options: Options, experiment: Experiment = Experiment()) -> Method:  # noqa: B008
    pack = pack_for(options)
    rule = replace(pack, roles=experiment.roles(pack.roles)).usable_step_rule
    if rule and options.method == "age-plus" and experiment.protocol == "aligned":
        return age_plus.learned(options.strength, rule, has_attributes=bool(options.attributes))
    return plain_method_for(options, experiment.protocol)


class Attacker:
    def __init__(self, options: Options, method: Method, ensemble: Ensemble, device: str) -> None:
        pack = pack_for(options)
        self.method, self.ensemble, self.seed, self.device = method, ensemble, options.seed, torch.device(device)
        self.hair_parser = self.generator = self.attribute = None
        if pack.hair_parser and method.mask == "hair":
            self.hair_parser = load_hair_parser(pack.hair_parser, device)
        if pack.generator and method.latent:
            self.generator = load_generator(pack.generator, device)
            offset = attribute_offset(options, method.canvas.alignment, method.latent.size)
            self.attribute = None if offset is None else torch.from_numpy(offset).to(device)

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
        if faces and self.generator and self.method.latent:
            size = (self.method.latent.size,) * 2
            crops = [np.asarray(cv2.resize(s.canvas, size, interpolation=cv2.INTER_AREA), np.uint8) for s in faces]
            crops = [s.ffhq_crop for s in faces if s.ffhq_crop is not None] or crops
            latents = self.generator.encode(crops)
            residuals = self.generator.residuals(crops, latents)
            for index, face in enumerate(faces):
                face.latent, face.residual = latents[index], None if residuals is None else residuals[index]

    def can_try_again(self, face: FaceState) -> bool:
        return face.attempts < len(self.method.attempts) and face.changed_before <= 0

    def attack(self, faces: Sequence[FaceState]) -> None:
        """Gives each face one more attempt, and further ones for as long as it looks set to fail."""
        waiting = set(faces)
        step = self.generator.faces_per_pass if self.generator else faces_per_pass(self.device)
        for attempt in range(len(self.method.attempts)):
            due = [face for face in faces if face in waiting and face.attempts == attempt]
            passes = math.ceil(len(due) / step)  # of even size, since a small last one costs more a face
            for group in (due[start::passes] for start in range(passes)):
                batch = FaceBatch(
                    group,
                    self.device,
                    self.ensemble.protocol,
                    self.generator,
                    self.attribute,
                    self.method.canvas.as_light,
                )
                if descent := self.method.attempts[attempt].descent:
                    images = run_descent(self.method, descent, batch, self.ensemble.surrogates, self.seed)
                else:
                    images = run_attempt(self.method, batch, self.ensemble.surrogates, self.seed)
                waiting -= {face for face in group if not self.can_try_again(face)}
                if waiting.intersection(group):
                    forecast = self.ensemble.likely_to_pass(batch, images)
                    waiting -= {face for face, is_done in zip(group, forecast, strict=True) if is_done}
