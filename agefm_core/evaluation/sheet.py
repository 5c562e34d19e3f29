"""A contact sheet: a row for each method, and for each person the face and the amplified change."""

import io
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from agefm_core.arrays import Pixels
from agefm_core.evaluation.reader import Portrait, labelled_face, pixels_of, portrait_of
from agefm_core.faces.geometry import crop, frame_of
from agefm_core.faces.masks import load_hair_parser, texture_mask
from agefm_core.methods.paper import CANVAS
from agefm_core.models.packs import Pack
from agefm_core.pipeline.request import load_finder

GAIN = 5
CAPTION = 24  # pixels above each row
_TEXTURE, _HAIR_TEXTURE = (150, 150, 150), (255, 170, 0)


class Shown(NamedTuple):
    file: bytes | None
    remark: str = ""


def contact_sheet(pack: Pack, originals: Sequence[bytes], methods: Mapping[str, Sequence[Shown]]) -> bytes:
    """A JPEG file. Each method has one entry for each original."""
    side = CANVAS.size
    sheet = Image.new("RGB", (2 * side * len(originals), (side + CAPTION) * (1 + len(methods))), "white")

    def place(row: int, column: int, tiles: Sequence[Pixels], captions: Sequence[str]) -> None:
        left, top = 2 * side * column, (side + CAPTION) * row
        for at, caption in enumerate(captions):
            ImageDraw.Draw(sheet).text((left + at * side + 4, top + 4), caption, "black", font_size=15)
        for at, tile in enumerate(tiles):
            sheet.paste(Image.fromarray(tile), (left + at * side, top + CAPTION))

    for column, file in enumerate(originals):
        if original := portrait_of(load_finder(pack), file):
            before = _framed(original)
            place(0, column, [before, _masks(pack, before)], ["original", "texture mask; in hair orange"])
            for row, (label, copies) in enumerate(methods.items(), 1):
                tiles = _after(pack, original, copies[column].file)
                place(row, column, tiles, [f"{label} {copies[column].remark}", f"change x{GAIN}"][: len(tiles) or 1])
    buffer = io.BytesIO()
    sheet.save(buffer, "JPEG", quality=95, subsampling="4:4:4")
    return buffer.getvalue()


def _framed(portrait: Portrait) -> Pixels:
    return crop(portrait.rgb, frame_of(portrait.face, CANVAS.alignment), CANVAS.size)


def _masks(pack: Pack, framed: Pixels) -> Pixels:
    hair = load_hair_parser(pack.hair_parser, "cpu")(framed)[..., None] if pack.hair_parser else False
    return (texture_mask(framed).mean(2, keepdims=True) * np.where(hair, _HAIR_TEXTURE, _TEXTURE)).astype(np.uint8)


def _after(pack: Pack, original: Portrait, file: bytes | None) -> list[Pixels]:
    if file is None or (rgb := pixels_of(file)) is None:
        return []
    if rgb.shape != original.rgb.shape:
        face = labelled_face(load_finder(pack), rgb)
        return [_framed(Portrait(rgb, face))] if face else []
    after = _framed(original._replace(rgb=rgb))
    return [after, (128 + GAIN * (after.astype(int) - _framed(original))).clip(0, 255).astype(np.uint8)]
