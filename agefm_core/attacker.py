"""The stages that work on cropped faces alone: parse, mask, invert and attack."""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch

from agefm_core.faces.masks import contrast_mask, load_hair_parser, texture_mask
from agefm_core.faces.region import changeable_region
from agefm_core.methods import paper
from agefm_core.methods.age_plus import age_plus
from agefm_core.methods.method import Method
from agefm_core.methods.optimiser import run_attempt
from agefm_core.methods.scene import Scene
from agefm_core.methods.subject import Subject
from agefm_core.models.directions import attribute_offset
from agefm_core.models.generator import load_generator
from agefm_core.models.packs import pack_for
from agefm_core.models.recogniser import faces_per_pass
from agefm_core.models.specs import Protocol
from agefm_core.options import Options
from agefm_core.panel import Panel


def method_for(options: Options, protocol: Protocol = "aligned") -> Method:
    if options.method != "age-plus":
        return paper.METHODS[options.method]
    method = age_plus(options.strength, has_generator=pack_for(options).generator is not None)
    # The canvas has to hold all that the recognisers see.
    return method if protocol == "aligned" else replace(method, canvas=replace(method.canvas, alignment="ffhq"))


class Attacker:
    def __init__(self, options: Options, method: Method, panel: Panel, device: str) -> None:
        pack = pack_for(options)
        self.method, self.panel, self.seed, self.device = method, panel, options.seed, torch.device(device)
        self.hair_parser = self.generator = self.attribute = None
        if pack.hair_parser and method.mask == "hair":
            self.hair_parser = load_hair_parser(pack.hair_parser, device)
        if pack.generator and method.latent:
            self.generator = load_generator(pack.generator, device)
            offset = attribute_offset(options, method.canvas.alignment, method.latent.size)
            self.attribute = None if offset is None else torch.from_numpy(offset).to(device)

    def parse(self, subjects: Sequence[Subject]) -> None:
        """Which pixels belong to each face, and which of them are hair."""
        canvas = self.method.canvas
        for subject in subjects:
            subject.region = changeable_region(
                subject.frame, subject.neighbours, subject.photo_size, canvas.size, canvas.roundness, canvas.feather
            )
            if self.hair_parser:
                subject.hair = self.hair_parser(subject.canvas)

    def mask(self, subjects: Sequence[Subject]) -> None:
        for subject in subjects:
            if self.method.mask == "contrast":
                subject.mask = contrast_mask(subject.canvas)
            elif self.method.mask == "none":
                subject.mask = np.ones_like(subject.canvas, np.float32)
            elif self.method.mask:
                hair = True if subject.hair is None else subject.hair[..., None]
                subject.mask = (texture_mask(subject.canvas) & hair).astype(np.float32)

    def invert(self, subjects: Sequence[Subject]) -> None:
        if subjects and self.generator and self.method.latent:
            size = (self.method.latent.size,) * 2
            crops = [np.asarray(cv2.resize(s.canvas, size, interpolation=cv2.INTER_AREA), np.uint8) for s in subjects]
            crops = [s.ffhq_crop for s in subjects if s.ffhq_crop is not None] or crops
            latents = self.generator.encode(crops)
            residuals = self.generator.residuals(crops, latents)
            for index, subject in enumerate(subjects):
                subject.latent, subject.residual = latents[index], None if residuals is None else residuals[index]

    def can_try_again(self, subject: Subject) -> bool:
        return subject.attempts < len(self.method.attempts)

    def attack(self, subjects: Sequence[Subject]) -> None:
        """Gives each face one more attempt, and further ones for as long as it looks set to fail."""
        waiting = set(subjects)
        step = self.generator.faces_per_pass if self.generator else faces_per_pass(self.device)
        for attempt in range(len(self.method.attempts)):
            due = [subject for subject in subjects if subject in waiting and subject.attempts == attempt]
            passes = math.ceil(len(due) / step)  # of even size, since a small last one costs more a face
            for group in (due[start::passes] for start in range(passes)):
                scene = Scene(
                    group, self.device, self.panel.protocol, self.generator, self.attribute, self.method.canvas.as_light
                )
                images = run_attempt(self.method, scene, self.panel.surrogates, self.seed)
                if self.can_try_again(group[0]):
                    forecast = self.panel.likely_to_pass(scene, images)
                    waiting -= {subject for subject, is_done in zip(group, forecast, strict=True) if is_done}
