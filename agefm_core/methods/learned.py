"""Gives faces an attempt by the step rule, in one pass of fixed shape."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from agefm_core.device.batched import Pass, run_batched
from agefm_core.faces.geometry import frame_of, side_of, turn_of
from agefm_core.faces.paste import FaceEdit
from agefm_core.methods.age_plus import allowance_on, pull_on
from agefm_core.methods.face_batch import (
    beside_pupils,
    crop_frame,
    cropped,
    pupils_of,
    reach_of,
    sharpness_of,
)
from agefm_core.methods.face_state import FaceState
from agefm_core.methods.method import Descent
from agefm_core.methods.step_rule import Guide, Scene, descend, for_size, masks_of, resolution_of
from agefm_core.models.recogniser import Recogniser, are_static, as_images, load_recogniser
from agefm_core.models.specs import RecogniserSpec
from agefm_core.models.weights import WeightFile, locate
from agefm_core.networks import stepper
from agefm_core.networks.tuning import has_bfloat16

_FACE_COLUMNS, _GUIDE_COLUMNS = 10, 4
_DOUBT, _FURTHEST = 1.1, (0.22, 0.42, 0.15, 0.15)
_HIDDEN_WEIGHT = 0.75
_STRIDES = 1.1673 ** -np.arange(1.0, 5)


@cache
def load_stepper(file: WeightFile, device: str) -> stepper.Stepper:
    dtype = torch.bfloat16 if has_bfloat16(torch.device(device)) else torch.float32
    return stepper.load(locate(file)).to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]


def run_descent(faces: Sequence[FaceState], plans: Sequence[Descent], guides: Sequence[Recogniser], seed: int) -> None:
    """Each face starts afresh on its own plan. The plans must have the same weights, rounds and looks."""
    specs, first = tuple(guide.spec for guide in guides), plans[0]
    rows = [_row(face, plan, specs, seed) for face, plan in zip(faces, plans, strict=True)]
    key, columns = (first.weights, specs), list(zip(*rows, strict=True))
    results = run_batched(_descent, key, columns, str(guides[0].device))
    for face, change, flow, similarities in zip(faces, *results, strict=True):
        change = change.astype(np.float32) + (0 if face.asked is None else face.asked)
        face.edit = FaceEdit(change, flow.astype(np.float32), as_light=True)
        face.looks_done = bool((similarities <= [face.limits[spec.name].first for spec in specs]).all())
        face.attempts += 1


def _row(face: FaceState, plan: Descent, specs: Sequence[RecogniserSpec], seed: int) -> list[Any]:
    assert face.target and face.region is not None and face.skin is not None
    canvas = face.canvas if face.asked is None else (face.canvas + face.asked).round().clip(0, 255).astype(np.uint8)
    views = _views(face, plan, len(specs) * plan.looks, seed)
    pupils, turn = pupils_of(face.frame, face.detection), turn_of(face.detection)
    pull, allowance = plan.towards_target * pull_on(turn), plan.allowance * allowance_on(turn)
    sizes = side_of(face.frame), face.detection.size
    row = [canvas, face.region, face.skin, pupils, face.is_blurred, *sizes, pull, allowance, views]
    for spec in specs:
        aims = _owner(face, spec.name), face.target.embeddings[spec.name], face.kind[spec.name]
        row += [crop_frame(face, spec.alignment), *(aim.numpy() for aim in aims)]
    return row


def _owner(face: FaceState, recogniser: str) -> Tensor:
    own = face.original[recogniser]
    if (hidden := face.hidden.get(recogniser)) is None:
        return own
    return normalize(own + _HIDDEN_WEIGHT * normalize(hidden - (hidden @ own) * own, dim=0), dim=0)


def _views(face: FaceState, plan: Descent, guides: int, seed: int) -> NDArray:
    """The crop's distortions for each round and guide. Every other one is mirrored.

    They reach as far as the two detectors differ on this face, which shows how unsure a tracker's alignment will be.
    Which way they differ is not used.
    """
    reach = np.array([plan.views.zoom, plan.views.turn, plan.views.shift, plan.views.shift])
    if second := face.detection.second:
        (cos, _, x), (sin, _, y), _ = np.linalg.inv(frame_of(face.detection, "arcface")) @ frame_of(second, "arcface")
        apart = np.abs([np.hypot(cos, sin) - 1, np.arctan2(sin, cos), *[np.hypot(x, y) / 2**0.5] * 2])
        reach = np.maximum(reach, _DOUBT * apart).clip(max=_FURTHEST)
    # An additive recurrence covers the range more evenly than random draws.
    count = np.arange(plan.rounds * guides).reshape(plan.rounds, guides)
    zoom, turn, x, y = np.moveaxis(
        (2 * ((count[..., None] + 101 * seed + face.attempts) * _STRIDES % 1) - 1) * reach, -1, 0
    )
    cos, sin = (1 + zoom) * np.cos(turn), (1 + zoom) * np.sin(turn)
    mirror = 1 - 2 * (np.add.outer(range(plan.rounds), range(guides)) % 2)
    entries = [cos * mirror, -sin, x, sin * mirror, cos, y, 0 * x, 0 * x, 1 + 0 * x]
    return np.stack(entries, -1).reshape(plan.rounds, guides, 3, 3)


def _descent(weights: WeightFile, specs: tuple[RecogniserSpec, ...], device: str) -> Pass:
    network, recognisers = load_stepper(weights, device), [load_recogniser(spec, device) for spec in specs]

    def run(*columns: Tensor) -> list[Tensor]:
        canvas, region, skin, pupils, is_blurred, side, size, pull, allowance, views = columns[:_FACE_COLUMNS]
        images, region, skin = as_images(canvas).contiguous(), region[:, None], skin[:, None]
        masks = masks_of(region, skin, beside_pupils(pupils, stepper.SIZE))
        scene = Scene(images, *masks, sharpness_of(images, region, is_blurred), resolution_of(side))
        guides = []
        for index in range(views.shape[2]):
            at = index // (views.shape[2] // len(specs))
            frame, *aims = columns[_FACE_COLUMNS + at * _GUIDE_COLUMNS :][:_GUIDE_COLUMNS]
            frames = torch.cat([frame[:, None] @ views[:, :, index], frame[:, None]], 1)  # at the end the plain one
            guides.append(Guide(recognisers[at], partial(_view, frames, specs[at].size), *aims))
        pull, allowance = for_size(size, pull, allowance)
        allowance = allowance.view(-1, 1, 1, 1) * reach_of(region * (0.3 + 0.7 * skin))
        light, flow = descend(network, scene, guides, pull, allowance, views.shape[1])
        moved = scene.moved(flow)
        after = (moved * (1 + scene.gain(light))).clamp(0, 1)
        saved = images + scene.held(after - images)
        seen = [
            one.recogniser.similarity(one.recogniser(one.crop(saved, -1)), one.owner)
            for one in guides[:: len(guides) // len(specs)]
        ]
        fields = (field.permute(0, 2, 3, 1).half() for field in (255 * (after - moved), scene.shift(flow)))
        return [*fields, torch.stack(seen, 1)]

    return Pass(run, are_static(specs))


def _view(frames: Tensor, size: int, images: Tensor, count: int) -> Tensor:
    return cropped(images, frames[:, count], size)
