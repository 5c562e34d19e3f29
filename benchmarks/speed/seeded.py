"""Seeded weights and made-up faces, for a machine with no model files and no photos. They prove a speed only."""

import math
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import torch
from torch import Tensor

from agefm_core.faces.detection import Detection
from agefm_core.faces.geometry import crop, frame_of
from agefm_core.methods.face_state import FaceState, Limits, Target
from agefm_core.models import weights
from agefm_core.models.packs import pack_for
from agefm_core.networks.checkpoint import Checkpoint
from agefm_core.networks.generators import hfgi
from agefm_core.networks.recognisers import facenet
from agefm_core.options import Options
from agefm_core.pipeline.attack import Attacker
from agefm_core.pipeline.ensemble import ensemble_for
from agefm_core.pipeline.experiment import Experiment
from agefm_core.pipeline.method_choice import method_for

_SIDE = 512
_FACE = Detection(
    np.float32([176, 150, 336, 360]),
    1.0,
    np.float32([[220, 230], [292, 230], [256, 272], [228, 312], [284, 312]]),
    np.float32([[308, 230], [276, 232], [204, 230], [236, 232], [256, 286]]),
)


def _take(_: Checkpoint, key: str, *shape: int) -> Tensor:
    return (
        torch.ones(shape) if key.endswith("running_var") else torch.randn(shape) / math.prod(shape[1:] or (4,)) ** 0.5
    )


def _hfgi(_: Path, consults: bool) -> hfgi.Hfgi:
    parts = {
        f"{part}.any.num_batches_tracked": torch.zeros(()) for part in ("encoder", "decoder", "grid_align", "residue")
    }
    return hfgi.Hfgi(parts, torch.zeros(512), consults).eval()


def use_seeded_weights() -> None:
    """For the rest of the process. dlib's network arrives with the install, and stays as it is."""
    torch.manual_seed(0)
    replacements = {
        "networks.generators.taef2.read_state": lambda _: {},
        "networks.checkpoint.Checkpoint.take": _take,
        "networks.recognisers.facenet.load": lambda _: facenet.from_state({}),
        "networks.generators.hfgi.load": _hfgi,
        "pipeline.attack.load_hair_parser": lambda *_: lambda canvas: np.ones(canvas.shape[:2], bool),
        "pipeline.plain_steps.attribute_offset": lambda *_: None,
    }
    replacements["networks.recognisers.sface._dequantised"] = lambda _: {}
    for module in ("facenet", "mobilefacenet", "edgeface", "ir_resnet", "mobileface"):
        replacements[f"networks.recognisers.{module}.read_state"] = lambda _: {}
    for module in ("recogniser", "generator"):
        replacements[f"models.{module}.locate"] = lambda file: weights.locate(file) if file.package else Path()
    for name, replacement in replacements.items():
        patch(f"agefm_core.{name}", replacement).start()


def lenient_attacker(options: Options, device: str) -> Attacker:
    """Passes every face at its first attempt, since a seeded model's verdict means nothing."""
    options, experiment = (
        options.model_copy(update={"thresholds": dict.fromkeys(pack_for(options).roles, 2)}),
        Experiment(),
    )
    return Attacker(options, experiment, ensemble_for(options, experiment, method_for(options), device), device)


def made_up_faces(attacker: Attacker, count: int) -> list[FaceState]:
    random, canvas, ensemble = np.random.default_rng(0), attacker.method.canvas, attacker.ensemble
    photos = [cv2.resize(random.integers(256, size=(48, 48, 3), dtype=np.uint8), (_SIDE, _SIDE)) for _ in range(count)]
    embedded = ensemble.embed([ensemble.crops(photo, _FACE) for photo in photos])
    frame, faces = frame_of(_FACE, canvas.alignment), []
    for index, (photo, original) in enumerate(zip(photos, embedded, strict=True)):
        pixels = crop(photo, frame, canvas.size)
        face = FaceState(_FACE, frame, pixels, pixels, [], (_SIDE, _SIDE), index, original)
        face.limits = dict.fromkeys(original, Limits(2, 2, 2))
        face.kind = {name: 0 * embedding for name, embedding in original.items()}
        face.target = Target("made up", embedded[index - 1])
        if side := attacker.plain.generator and attacker.plain.generator.spec.ffhq_size:
            face.ffhq_crop = crop(photo, frame_of(_FACE, "ffhq"), side)
        faces.append(face)
    return faces
