"""Seeded scenes: photos from LFW, made hard in one way each, on a mosaic of photographs without people."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from math import ceil
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from agefm_core.arrays import Floats, Pixels

LFW_CENTRE, LFW_FACE = 125 + 127j, 105  # where the labelled face lies in a funnelled frame, and its size
CELL = 200  # pixels for each face. Packed closer, small faces read as a crowd and are far easier to find.
_PANEL = 400  # pixels on a side of the mosaic's pieces
_BACKGROUNDS = {
    "scikit-image": [
        f"skimage/data/{name}" for name in ("coffee.png", "rocket.jpg", "motorcycle_left.png", "grass.png")
    ],
    "scikit-learn": [f"sklearn/datasets/images/{name}" for name in ("china.jpg", "flower.jpg")],
}
Random = np.random.Generator


def _masked(frame: Floats, random: Random) -> Floats:
    outline = np.array([(80, 131), (125, 123), (170, 131), (165, 170), (140, 193), (110, 193), (85, 170)])
    colour = [(165, 200, 225), (235, 235, 235), (35, 35, 40)][random.integers(3)]
    mask = cv2.GaussianBlur(cv2.fillConvexPoly(np.zeros((250, 250), np.float32), outline, 1), (0, 0), 1)[..., None]
    pleats = 1 - 0.06 * np.sin(np.arange(250, dtype=np.float32) / 2.5)[:, None, None]
    return frame + mask * (pleats * np.array(colour, np.float32) - frame)


def _covered(frame: Floats, random: Random) -> Floats:
    """A third of the face lies behind something, from one side."""
    columns = slice(0, 108) if random.integers(2) else slice(142, 250)
    frame[:, columns] = background(250, 250, random)[:, columns]
    return frame


@dataclass(frozen=True)
class Kind:
    size: float  # of the face, in pixels
    turned: bool = False  # by any angle
    spoil: Callable[[Floats, Random], Floats] = lambda frame, random: frame
    grey: bool = False  # the whole scene
    at_edge: bool = False  # the photo's edge cuts off a third of the face


KINDS = {
    **{f"{size} px": Kind(size) for size in (10, 12, 14, 20, 40)},
    **{f"{size} px, any turn": Kind(size, turned=True) for size in (20, 28, 60)},
    "48 px, 8% contrast": Kind(48, spoil=lambda frame, _: 0.08 * frame + 0.92 * frame.mean((0, 1))),
    "48 px, 10% light": Kind(48, spoil=lambda frame, _: 0.1 * frame),
    "60 px, blurred": Kind(60, spoil=lambda frame, _: np.asarray(cv2.GaussianBlur(frame, (0, 0), LFW_FACE / 20))),
    "60 px, masked": Kind(60, spoil=_masked),
    "60 px, a third covered": Kind(60, spoil=_covered),
    "60 px, cut by the edge": Kind(60, at_edge=True),
    "14 px, grey photo": Kind(14, grey=True),
    "28 px, any turn, grey photo": Kind(28, turned=True, grey=True),
}


@dataclass(frozen=True)
class Head:
    """Point p of the person's photo lies at `centre + step * (p - LFW_CENTRE)` in the scene."""

    photo: Path
    kind: str
    centre: complex
    step: complex

    @property
    def size(self) -> float:
        return abs(self.step) * LFW_FACE


def read(path: Path) -> Pixels:
    return np.array(Image.open(path).convert("RGB"))


@cache
def _photographs() -> list[Pixels]:
    files = (distribution(package).locate_file(file) for package, files in _BACKGROUNDS.items() for file in files)
    return [read(Path(str(file))) for file in files]


def background(height: int, width: int, random: Random) -> Pixels:
    def panel() -> Pixels:
        photo, side = _photographs()[random.integers(len(_photographs()))], random.integers(_PANEL // 3, _PANEL)
        top, left = random.integers(np.array(photo.shape[:2]) - side + 1)
        return np.asarray(cv2.resize(photo[top : top + side, left : left + side], (_PANEL, _PANEL)))

    rows = [np.hstack([panel() for _ in range(ceil(width / _PANEL))]) for _ in range(ceil(height / _PANEL))]
    return np.ascontiguousarray(np.vstack(rows)[:height, :width])


def _sides(megapixels: float) -> tuple[int, int]:
    return round((megapixels * 1e6 * 4 / 3) ** 0.5), round((megapixels * 1e6 * 3 / 4) ** 0.5)


def room(megapixels: float, at_edge: bool) -> int:
    """How many faces a scene holds."""
    width, height = _sides(megapixels)
    return (2 if at_edge else width // CELL) * (height // CELL)


def scene(wanted: Sequence[tuple[Path, str]], megapixels: float, random: Random) -> tuple[Pixels, list[Head]]:
    """Each (photo, kind) in a cell of its own, chosen at random."""
    width, height = _sides(megapixels)
    rgb = background(height, width, random)
    columns, rows = width // CELL, height // CELL
    free = [(int(at % columns), int(at // columns)) for at in random.permutation(columns * rows)]
    heads = []
    for photo, name in sorted(wanted, key=lambda one: not KINDS[one[1]].at_edge):
        kind = KINDS[name]
        column, row = next(at for at in free if not kind.at_edge or at[0] in (0, columns - 1))
        free.remove((column, row))
        centre = complex((column + 0.5) * width / columns, (row + 0.5) * height / rows) + complex(
            *random.uniform(-12, 12, 2)
        )
        if kind.at_edge:
            centre = complex(width - kind.size / 7 if column else kind.size / 7, centre.imag)
        turn = np.exp(2j * np.pi * random.random()) if kind.turned else 1
        heads.append(Head(photo, name, centre, complex(turn * kind.size / LFW_FACE)))
        _paste(rgb, kind.spoil(read(photo).astype(np.float32), random), heads[-1])
    if any(KINDS[head.kind].grey for head in heads):
        rgb = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)[..., None].repeat(3, axis=2)
    return rgb, heads


def _paste(rgb: Pixels, frame: Floats, head: Head) -> None:
    """The whole frame, since a cut-out head gives itself away by its outline. Turned in full detail, then shrunk."""
    fade = ((125 - abs(np.arange(250, dtype=np.float32) - 124.5)) / 25).clip(max=1)
    opacity, reach = np.outer(fade, fade), ceil(1.7 * head.size)
    left, top = round(head.centre.real) - reach, round(head.centre.imag) - reach
    factor = ceil(1 / abs(head.step))
    step = head.step * factor
    shift = (head.centre - complex(left, top) + 0.5 + 0.5j) * factor - 0.5 - 0.5j - step * LFW_CENTRE
    matrix = np.array([[step.real, -step.imag, shift.real], [step.imag, step.real, shift.imag]])
    fine = cv2.warpAffine(np.dstack([frame * opacity[..., None], opacity]), matrix, (2 * reach * factor,) * 2)
    layer = cv2.resize(fine, (2 * reach,) * 2, interpolation=cv2.INTER_AREA)[max(0, -top) :, max(0, -left) :]
    under = rgb[max(0, top) : top + 2 * reach, max(0, left) : left + 2 * reach]
    layer = layer[: under.shape[0], : under.shape[1]]
    under[:] = (layer[..., :3] + (1 - layer[..., 3:]) * under).round().clip(0, 255)
