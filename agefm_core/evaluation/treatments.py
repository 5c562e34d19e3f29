"""What sharing sites and trackers do to a photo. Each says where the face lies afterwards."""

import io
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import torch
from PIL import Image

from agefm_core.arrays import Pixels
from agefm_core.device.dispatch import dispatch
from agefm_core.evaluation.reader import Portrait
from agefm_core.faces.geometry import frame_of, window_of
from agefm_core.models.generator import load_generator
from agefm_core.models.packs import Pack
from agefm_core.models.recogniser import default_device
from agefm_core.models.specs import GeneratorSpec

BLUR = 0.01  # sigma, as a share of the face's size, so that large and small faces get the same blur
LARGEST_PURIFIED = 160  # pixels a side; more than any recogniser's crop holds


def as_jpeg(rgb: Pixels, quality: int) -> bytes:
    file = io.BytesIO()
    Image.fromarray(rgb).save(file, "JPEG", quality=quality, subsampling="4:2:0")
    return file.getvalue()


def jpeg(portrait: Portrait, quality: int) -> Portrait:
    return portrait._replace(rgb=np.asarray(Image.open(io.BytesIO(as_jpeg(portrait.rgb, quality)))))


def half_size(portrait: Portrait) -> Portrait:
    rgb, face = portrait
    box, landmarks, corners = ((xy / 2 - 0.25).astype(np.float32) for xy in (face.box, face.landmarks, face.corners))
    return Portrait(
        np.asarray(Image.fromarray(rgb).reduce(2)), replace(face, box=box, landmarks=landmarks, corners=corners)
    )


def blur(portrait: Portrait) -> Portrait:
    return portrait._replace(rgb=np.asarray(cv2.GaussianBlur(portrait.rgb, (0, 0), BLUR * portrait.face.size)))


def greyscale(portrait: Portrait) -> Portrait:
    return portrait._replace(rgb=np.asarray(Image.fromarray(portrait.rgb).convert("L").convert("RGB")))


def purify(portrait: Portrait, generator: GeneratorSpec) -> Portrait:
    """An autoencoder round trip of the head."""
    rgb = portrait.rgb.copy()
    head = rgb[window_of(frame_of(portrait.face, "face"), *rgb.shape[:2])]
    size = head.shape[1::-1]
    shrink = min(1, LARGEST_PURIFIED / max(size))
    width, height = (8 * max(1, round(side * shrink / 8)) for side in size)
    reduced = np.asarray(Image.fromarray(head).resize((width, height)))
    (restored,) = dispatch(_round_trips, (generator,), [reduced], default_device())
    head[:] = np.asarray(Image.fromarray(restored).resize(size))
    return portrait._replace(rgb=rgb)


@torch.no_grad()
def _round_trips(spec: GeneratorSpec, heads: list[Pixels], device: str) -> list[Pixels]:
    generator = load_generator(spec, device)
    restored = (generator.decode(generator.encode([head]))[0] for head in heads)
    return [one.permute(1, 2, 0).mul(255).round().byte().cpu().numpy() for one in restored]


def treatments_for(pack: Pack) -> dict[str, Callable[[Portrait], Portrait]]:
    treatments: dict[str, Callable[[Portrait], Portrait]] = {
        **{f"jpeg-{quality}": partial(jpeg, quality=quality) for quality in (90, 75, 50)},
        "half-size": half_size,
        "blur": blur,
        "greyscale": greyscale,
    }
    if pack.purifier:
        treatments["purifier"] = partial(purify, generator=pack.purifier)
    return treatments
