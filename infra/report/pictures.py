"""Cuts the sampled faces out of their files. Nothing but a released copy is opened unless originals are asked for."""

import base64
import io
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from PIL import Image

from agefm.infra.dest.verified import original_pixels, published_pixels
from agefm.infra.report.sample import Card
from agefm.infra.storage import names
from agefm.infra.storage.base import Storage
from agefm.schemas.manifest import BOX
from agefm_core.arrays import Pixels
from agefm_core.errors import PhotoError

_LONGEST_SIDE = 320


def add_pictures(cards: Iterable[Card], dest: Storage, source: Storage | None) -> None:
    """With a `source`, it adds the originals."""
    by_photo = defaultdict(list)
    for card in cards:
        by_photo[card.photo["part"], card.photo["path"]].append(card)
    for its in by_photo.values():
        photo = its[0].photo
        is_released = all(card.is_released for card in its) and photo["output_sha256"] != photo["source_sha256"]
        if is_released and names.is_safe(photo["output_path"]):
            _add(its, "after", published_pixels, dest, "The copy is missing, or is not the file that was checked.")
        if source and names.is_safe(photo["path"]):
            _add(its, "before", original_pixels, source, "The original has changed, or cannot be read.")


def _add(cards: Sequence[Card], side: str, read: Callable[..., Pixels], storage: Storage, excuse: str) -> None:
    try:
        pixels = read(storage, cards[0].photo)
    except (PhotoError, OSError):
        for card in cards:
            card.absent.append(excuse)
    else:
        for card in cards:
            setattr(card, side, _cut(pixels, [card.face[side] for side in BOX]))


def _cut(pixels: Pixels, box: list[float | None]) -> str | None:
    """The box and no margin, where a face that the detector missed could be."""
    height, width = pixels.shape[:2]
    left, top, right, bottom = np.nan_to_num(np.array(box, float)).clip(0, [width, height] * 2).round().astype(int)
    if right <= left or bottom <= top:
        return None
    face, buffer = Image.fromarray(pixels[top:bottom, left:right]), io.BytesIO()
    face.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE), Image.Resampling.LANCZOS)
    face.save(buffer, "JPEG", quality=92, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()
