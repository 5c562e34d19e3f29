"""Draws a preview: for each photo the whole of it and its largest face, as it is and at each strength."""

import io
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageOps

from agefm.infra.jobs.in_process.preview import Preview
from agefm_core.photos.decode import decode
from agefm_core.results import PhotoResult

SIDE, GAP, CAPTION = 400, 12, 30  # pixels
_AROUND = 0.75  # from a face's centre to the close-up's edge, in face sizes


def preview_sheet(preview: Preview) -> bytes:
    """A PNG file, since JPEG would add marks of its own."""
    rows = []
    for at, (path, original) in enumerate(preview.originals.items()):
        results = {strength: results[at] for strength, results in preview.results.items()}
        whole = _image(original)
        boxes = (face.box for result in results.values() for face in result.faces)
        box = max(boxes, key=lambda box: box[3] - box[1], default=(0, 0, *whole.size))
        name = path.encode("ascii", "replace").decode()[-38:]  # Pillow's own font has little beyond ASCII
        tiles: list[tuple[str, Image.Image | None]]
        tiles = [(name, ImageOps.contain(whole, (SIDE, SIDE))), ("Original", _close_up(whole, box, whole.width))]
        for strength, result in results.items():
            copy = _close_up(_image(result.data), box, whole.width) if result.data else None
            tiles.append((f"{strength.capitalize()}: {_outcome(result)}", copy))
        rows.append(tiles)
    sheet = Image.new("RGB", (GAP + (SIDE + GAP) * len(rows[0]), GAP + (SIDE + GAP + CAPTION) * len(rows)), "white")
    for row, tiles in enumerate(rows):
        for column, (caption, tile) in enumerate(tiles):
            left, top = GAP + column * (SIDE + GAP), GAP + row * (SIDE + GAP + CAPTION)
            ImageDraw.Draw(sheet).text((left, top + 2), caption, "black", font_size=18)
            if tile:
                sheet.paste(tile, (left, top + CAPTION))
    sheet.save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def _outcome(result: PhotoResult) -> str:
    return {"weak": "failed the check"}.get(result.status, result.status.replace("_", " "))


def _image(file: bytes) -> Image.Image:
    return Image.fromarray(decode(file).rgb)


def _close_up(image: Image.Image, box: Sequence[float], original_width: int) -> Image.Image:
    left, top, right, bottom = (side * image.width / original_width for side in box)  # a web copy is smaller
    x, y, half = (left + right) / 2, (top + bottom) / 2, _AROUND * max(right - left, bottom - top)
    return image.crop((x - half, y - half, x + half, y + half)).resize((SIDE, SIDE), Image.Resampling.LANCZOS)
