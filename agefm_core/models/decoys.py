"""Synthetic faces to steer towards, so that no real person is impersonated. From David Beniaguev's SFHQ."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from PIL import Image

from agefm_core.arrays import Pixels
from agefm_core.models import catalogue
from agefm_core.models.weights import WeightFile, locate

# Rows, columns, and the cells left out: repeats, and faces that look under age (model-labelled).
_PLAIN_SHEETS = {
    catalogue.DECOY_SHEET_4X8.name: (4, 8, {(2, 0), (2, 1), (3, 4)}),
    catalogue.DECOY_SHEET_3X6.name: (3, 6, {(0, 1), (0, 2), (0, 3), (0, 4), (1, 0), (1, 2), (1, 3), (2, 1)}),
}
# Of the sheets with captions, in pixels: the cells' tops, their lefts and their side.
_SMALL_CELLS = (np.linspace(146, 1663, 6), np.linspace(13, 3382, 13), 268)
_LARGE_CELLS = (np.linspace(147, 1609, 5), np.linspace(11, 3331, 11), 322)


def decoy_photos(sheets: tuple[WeightFile, ...]) -> Iterator[tuple[str, Pixels]]:
    """Each decoy's name and portrait."""
    for sheet in sheets:
        with Image.open(locate(sheet)) as image:
            cells = (_plain if sheet.name in _PLAIN_SHEETS else _captioned)(sheet.name, image.convert("RGB"))
        yield from ((f"sfhq-{name}", np.ascontiguousarray(cell)) for name, cell in cells)


def _plain(sheet: str, image: Image.Image) -> Iterator[tuple[str, Pixels]]:
    rows, columns, left_out = _PLAIN_SHEETS[sheet]
    for row, band in enumerate(np.array_split(np.asarray(image.reduce(2)), rows)):
        for column, cell in enumerate(np.array_split(band, columns, axis=1)):
            if (row, column) not in left_out:
                yield f"{rows}x{columns}-r{row + 1}c{column + 1}", cell


def _captioned(sheet: str, image: Image.Image) -> Iterator[tuple[str, Pixels]]:
    topic, pixels = sheet.removeprefix("SFHQ_variability_").removesuffix(".jpg").lower(), np.asarray(image)
    tops, lefts, side = _LARGE_CELLS if topic in ("expression", "hair_style") else _SMALL_CELLS
    for (row, top), (column, left) in product(*(enumerate(map(round, edges), 1) for edges in (tops, lefts))):
        yield f"{topic.replace('_', '-')}-r{row}c{column}", pixels[top : top + side, left : left + side]
