"""Synthetic faces to steer towards, so that no real person is impersonated. From David Beniaguev's SFHQ."""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from agefm_core.arrays import Pixels
from agefm_core.models import catalogue
from agefm_core.models.weights import WeightFile, locate

# Rows, columns, and the cells left out: repeats, and faces that look under age (model-labelled).
_SHEETS = {
    catalogue.DECOY_SHEET_4X8.name: (4, 8, {(2, 0), (2, 1), (3, 4)}),
    catalogue.DECOY_SHEET_3X6.name: (3, 6, {(0, 1), (0, 2), (0, 3), (0, 4), (1, 0), (1, 2), (1, 3), (2, 1)}),
}


def decoy_photos(sheets: tuple[WeightFile, ...]) -> Iterator[tuple[str, Pixels]]:
    """Each decoy's name and portrait."""
    for sheet in sheets:
        rows, columns, left_out = _SHEETS[sheet.name]
        with Image.open(locate(sheet)) as image:
            pixels = np.asarray(image.convert("RGB").reduce(2))
        for row, band in enumerate(np.array_split(pixels, rows)):
            for column, cell in enumerate(np.array_split(band, columns, axis=1)):
                if (row, column) not in left_out:
                    yield f"sfhq-{rows}x{columns}-r{row + 1}c{column + 1}", np.ascontiguousarray(cell)
