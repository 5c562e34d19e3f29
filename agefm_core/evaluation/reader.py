"""Finds the face that a data set's label refers to, and embeds it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from agefm_core.arrays import Pixels
from agefm_core.errors import PhotoError
from agefm_core.evaluation.similarity import Vectors
from agefm_core.faces.detection import SMALLEST_FACE, Detection
from agefm_core.faces.search import FaceFinder
from agefm_core.models.recogniser import default_device, load_recogniser
from agefm_core.models.specs import RECOGNISERS, Protocol, RecogniserSpec
from agefm_core.photos.decode import decode
from agefm_core.pipeline.ensemble import Crops
from agefm_core.pipeline.experiment import central_face

Specs = Mapping[str, RecogniserSpec]  # a pack's `recognisers`


class Portrait(NamedTuple):
    rgb: Pixels
    face: Detection


def labelled_face(finder: FaceFinder, rgb: Pixels) -> Detection | None:
    faces = [face for face in finder.find(rgb) if face.size >= SMALLEST_FACE]
    return central_face(faces, rgb.shape[1], rgb.shape[0]) if faces else None


def pixels_of(file: bytes) -> Pixels | None:
    try:
        return decode(file).rgb
    except PhotoError:
        return None


def portrait_of(finder: FaceFinder, file: bytes) -> Portrait | None:
    """None for a file that is no photo or shows no face."""
    rgb = pixels_of(file)
    face = None if rgb is None else labelled_face(finder, rgb)
    return None if rgb is None or face is None else Portrait(rgb, face)


def crops_of(portrait: Portrait, recognisers: Iterable[str], protocol: Protocol, specs: Specs = RECOGNISERS) -> Crops:
    return {name: load_recogniser(specs[name], default_device()).crop(*portrait, protocol) for name in recognisers}


def embed(faces: Sequence[Crops], specs: Specs = RECOGNISERS) -> list[Vectors]:
    """In one batch for each recogniser. The faces need not have crops for the same ones."""
    vectors: list[Vectors] = [{} for _ in faces]
    for name in dict.fromkeys(name for face in faces for name in face):
        rows = [row for row, face in enumerate(faces) if name in face]
        column = load_recogniser(specs[name], default_device()).embed([faces[row][name] for row in rows])
        for row, vector in zip(rows, column.numpy(), strict=True):
            vectors[row][name] = vector
    return vectors
