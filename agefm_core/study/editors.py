"""The networks that edit a face, behind one call, and the way of their picture back into the photo."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from agefm_core.arrays import Pixels
from agefm_core.device.dispatch import dispatch
from agefm_core.evaluation.reader import Portrait
from agefm_core.faces.ffhq import ffhq_crop
from agefm_core.faces.geometry import (
    Frame,
    crop,
    fit_similarity,
    frame_of,
    relative_to,
    side_of,
    square_to_pixels,
    window_of,
)
from agefm_core.faces.region import changeable_region
from agefm_core.methods import paper
from agefm_core.models.directions import attribute_offset
from agefm_core.models.generator import load_generator
from agefm_core.models.packs import pack_for
from agefm_core.models.recogniser import default_device, to_tensor
from agefm_core.networks.generators import attgan, stgan
from agefm_core.networks.tuning import has_bfloat16
from agefm_core.options import Options
from agefm_core.pipeline.method_choice import plain_method_for
from agefm_core.study.edits import AttributeEdit
from agefm_core.study.releases import Release

_CELEBA_SHAPE = (218, 178)
_CELEBA_POINTS = np.array([[69.0, 111], [108, 111], [88, 136], [72, 152], [105, 152]])  # in its aligned photos
_CELEBA_SIDE = 170
_CELEBA_CORNERS = {"attgan": (4, 24), "stgan": (3, 26)}  # of each release's crop


class Editor:
    source: str | Release  # from which the process with the GPU makes its own: the options as JSON, or a release
    size: int
    takes_ffhq: bool  # it was trained on crops that are filled in beyond the photo's edge
    roundness, feather = paper.CANVAS.roundness, paper.CANVAS.feather

    def frame(self, portrait: Portrait) -> Frame:
        raise NotImplementedError

    def draw(self, picture: Pixels, edits: Sequence[AttributeEdit], labels: dict[str, bool]) -> Tensor:
        """A picture for each edit, RGB from 0 to 1."""
        raise NotImplementedError

    def edited(self, portrait: Portrait, edits: Sequence[AttributeEdit], labels: dict[str, bool]) -> Iterator[Pixels]:
        """The photo with each picture in place of its crop, so that none of the original's detail is left there."""
        photo, frame = portrait.rgb, self.frame(portrait)
        given = ffhq_crop(*portrait, self.size) if self.takes_ffhq else crop(photo, frame, self.size)
        (pictures,) = dispatch(_draw, (self.source,), [(given, edits, labels)], default_device())
        window = window_of(frame, *photo.shape[:2])
        side = min(self.size, round(side_of(frame)))
        to_window = (relative_to(window) @ frame @ np.linalg.inv(square_to_pixels(side)))[:2]
        shape = photo[window].shape[1::-1]
        region = changeable_region(frame, (), (len(photo), len(photo[0])), side, self.roundness, self.feather)
        share = cv2.warpAffine(region, to_window, shape)
        for picture in pictures:
            picture = cv2.resize(picture, (side, side), interpolation=cv2.INTER_AREA)
            spread = cv2.warpAffine(picture, to_window, shape, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
            result = photo.copy()
            result[window] = cv2.blendLinear(spread, photo[window], share, 1 - share)
            yield result


class DirectionEditor(Editor):
    """The pack's generator, on the crop that the chosen method gives it."""

    def __init__(self, options: Options) -> None:
        method, spec = plain_method_for(options), pack_for(options).generator
        assert spec and method.latent
        self.source = options.model_dump_json()
        self._generator, self.takes_ffhq = load_generator(spec, default_device()), bool(spec.ffhq_size)
        canvas = paper.CANVAS if self.takes_ffhq else method.canvas
        self._alignment, self.roundness, self.feather = canvas.alignment, canvas.roundness, canvas.feather
        self.size = spec.ffhq_size or method.latent.size
        self._offset = cache(lambda edit: attribute_offset(edit.options(options), self._alignment, self.size))

    def frame(self, portrait: Portrait) -> Frame:
        return frame_of(portrait.face, self._alignment)

    def draw(self, picture: Pixels, edits: Sequence[AttributeEdit], labels: dict[str, bool]) -> Tensor:
        code = self._generator.encode([picture])
        residual = self._generator.residuals([picture], code)
        codes = [code + code.new_tensor(self._offset(edit)) if edit.amount else code for edit in edits]
        batches = torch.cat(codes).split(self._generator.faces_per_pass)
        repeated = (None if residual is None else residual.expand(len(batch), -1, -1, -1) for batch in batches)
        return torch.cat(list(map(self._generator.decode, batches, repeated)))


class ToggleEditor(Editor):
    """AttGAN or STGAN."""

    def __init__(self, release: Release) -> None:
        self.source = self._release = release
        training = release.training
        self.size, self._device = training.img_size, torch.device(default_device())
        self.takes_ffhq = training.data == "CelebA-HQ"  # which was aligned by the same rule
        self._dtype = torch.bfloat16 if has_bfloat16(self._device) else torch.float32
        layout = attgan.Layout(
            len(training.attributes),
            training.shortcut_layers,
            training.inject_layers,
            training.enc_dim,
            training.dec_dim,
            training.enc_layers,
        )
        network = (attgan if release.kind == "attgan" else stgan).load(release.checkpoint, layout)
        self._network = network.to(self._device, self._dtype, memory_format=torch.channels_last)

    def frame(self, portrait: Portrait) -> Frame:
        if self.takes_ffhq:
            return frame_of(portrait.face, "ffhq")
        left, top = _CELEBA_CORNERS[self._release.kind]
        in_celeba = np.array([[1, 0, left], [0, 1, top], [0, 0, 1]]) @ square_to_pixels(_CELEBA_SIDE)
        if portrait.rgb.shape[:2] == _CELEBA_SHAPE:  # aligned already, just as in training
            return in_celeba
        return fit_similarity(_CELEBA_POINTS, portrait.face.landmarks) @ in_celeba

    def draw(self, picture: Pixels, edits: Sequence[AttributeEdit], labels: dict[str, bool]) -> Tensor:
        own = [labels[name] for name in self._release.training.attributes]
        conditions = [self._release.condition(own, None if edit == edit.control else edit.name) for edit in edits]
        image = (to_tensor([picture], self._device) * 2 - 1).to(self._dtype)
        features = [torch.cat([feature] * len(edits)) for feature in self._network.encode(image)]
        return self._network.decode(features, image.new_tensor(np.stack(conditions))).float() / 2 + 0.5


@cache
def load_editor(source: str | Release) -> Editor:
    return DirectionEditor(Options.model_validate_json(source)) if isinstance(source, str) else ToggleEditor(source)


@torch.no_grad()
def _draw(source: str | Release, jobs: list[tuple[Any, ...]], _: str) -> list[Pixels]:
    drawn = (load_editor(source).draw(*job) for job in jobs)
    return [(pictures * 255).round().byte().permute(0, 2, 3, 1).contiguous().cpu().numpy() for pictures in drawn]
