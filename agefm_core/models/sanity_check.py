"""A recogniser that no hash vouches for must tell the sample faces apart before it may judge anyone. No torch."""

from collections.abc import Callable, Iterator
from functools import cache

import cv2
import numpy as np
from PIL import Image

from agefm_core.arrays import Floats, Pixels
from agefm_core.errors import ModelError
from agefm_core.faces.detection import Detection
from agefm_core.faces.geometry import crop, frame_of
from agefm_core.models.onnx_model import OnnxModel
from agefm_core.models.specs import RecogniserSpec
from agefm_core.models.weights import locate
from agefm_core.samples import sample_path

# A detector's landmarks, then its corners, so that the trial needs no detector.
_POINTS = {
    "astronaut": [203, 106, 244, 106, 222, 128, 205, 144, 240, 145, 255, 104, 237, 104, 195, 101, 211, 104, 224, 134],
    "hopper": [227, 193, 305, 192, 267, 236, 234, 273, 303, 274, 322, 191, 291, 192, 207, 196, 239, 194, 270, 252],
}
LEAST_GAP = 0.2  # the standard pack's models reach 0.59 or more, and at most 0.04 on pixels of the wrong scale


def _views(face: Pixels) -> Iterator[Pixels]:
    """One person, changed in ways that mislead whatever goes by colour, light or place."""
    grey = face.mean(2, keepdims=True).repeat(3, axis=2)
    yield face
    yield face[:, ::-1]
    yield grey.astype(np.uint8)
    yield (face[:, ::-1] * (0.55, 0.6, 0.7)).astype(np.uint8)
    yield (255 * (cv2.GaussianBlur(face, (0, 0), len(face) / 100) / 255) ** 0.6).astype(np.uint8)


def sample_inputs(spec: RecogniserSpec) -> Floats:
    """Person x view x RGB x row x column, normalised."""
    people = []
    for name, points in _POINTS.items():
        landmarks, corners = np.array(points, np.float32).reshape(2, 5, 2)
        frame = frame_of(Detection(np.zeros(4, np.float32), 1, landmarks, corners), spec.alignment)
        with Image.open(sample_path(name)) as photo:
            people.append(list(_views(crop(np.asarray(photo.convert("RGB")), frame, spec.size))))
    return np.moveaxis((np.array(people) / 255 - spec.mean) / spec.std, -1, 2).astype(np.float32)


def gap(spec: RecogniserSpec, embed: Callable[[Floats], Floats]) -> float:
    """The least cosine between two views of one person, less the most between two people."""
    inputs = sample_inputs(spec)
    vectors = embed(np.concatenate(inputs))
    with np.errstate(all="ignore"):
        vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    person = np.arange(len(vectors)) // inputs.shape[1]
    cosines, same = vectors @ vectors.T, person[:, None] == person
    return float(np.nan_to_num(cosines[same].min() - cosines[~same].max()))


def sanity_check(spec: RecogniserSpec, embed: Callable[[Floats], Floats], remedy: str) -> None:
    if (found := gap(spec, embed)) < LEAST_GAP:
        raise ModelError(
            f"{spec.name} cannot tell the sample faces apart (the gap between one person's cosines and two people's "
            f"is {found:.2f}, and must be {LEAST_GAP}): {remedy}."
        )


def checked_onnx_model(spec: RecogniserSpec, threads: int = 1) -> OnnxModel:
    return _tried(spec.without_thresholds(), threads)


@cache
def _tried(spec: RecogniserSpec, threads: int) -> OnnxModel:
    model, table = OnnxModel(locate(spec.weights), threads), f"[recognisers.{spec.name}]"
    if any(side not in (None, spec.size) for side in model.sides):
        rows, columns = model.sides
        remedy = f"set size = {rows} in {table}" if rows == columns else "only square crops are supported"
        raise ModelError(f"{model.path} takes pictures of {columns}x{rows} pixels, not {spec.size}: {remedy}.")
    remedy = f"check mean, std, channels and crop in {table} against its makers' code, and that it is a face recogniser"
    sanity_check(spec, lambda images: model(images[:, ::-1] if spec.bgr else images), remedy)
    return model
