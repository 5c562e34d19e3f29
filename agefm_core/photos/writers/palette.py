"""Photos with few colours: palettes and 1-bit scans."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from agefm_core.photos.bands import by_bands
from agefm_core.photos.pixels import colours_in
from agefm_core.photos.writers.draft import Draft

Colours = NDArray[np.uint8]  # ... x RGBA
_SLOTS = 256


def compact_image(draft: Draft) -> Image.Image:
    """The source's own compact storage where that is exact. A palette too small for the change is given up."""
    image, origin = draft.image(), draft.origin
    if origin.palette is not None:
        # A palette file cannot carry a grey profile.
        if not (draft.channels == 1 and draft.metadata.icc) and len(palette := colours_in(image, _SLOTS)):
            return _indexed(_look_up(image, palette)[..., 0], palette)
        draft.changes.append("palette replaced by full colour")
    elif origin.bits == 1 and image.mode == "L" and not draft.edited:
        return image.convert("1", dither=Image.Dither.NONE)
    elif origin.bits < 8:
        draft.changes.append(f"{origin.bits}-bit samples widened to 8")
    return image


def gif_image(draft: Draft) -> Image.Image:
    """The source's colours stay exact. New ones take the free slots and are dithered, so their average survives."""
    assert draft.origin.palette is not None
    image, palette = draft.image(), draft.origin.palette
    solid, clear = palette[palette[:, 3] > 0], palette[palette[:, 3] == 0]
    rgba = np.asarray(image.convert("RGBA"))
    index, missing = np.moveaxis(_look_up(image, palette), 2, 0)
    new = (missing > 0) & (rgba[..., 3] > 0)
    if new.any():
        added = _summarise(rgba[new], _SLOTS - len(palette))
        slots = np.concatenate([np.flatnonzero(palette[:, 3]), len(palette) + np.arange(len(added))])
        palette, solid = np.vstack([palette, added]), np.vstack([solid, added])
        index, missing = np.moveaxis(_look_up(image, palette), 2, 0)
        if (inexact := new & (missing > 0)).any():
            choices = _indexed(index[:1, :1], solid)
            index[inexact] = slots[np.asarray(image.convert("RGB").quantize(palette=choices))[inexact]]
            draft.changes.append("changed pixels dithered to the 256 colours of a GIF")
    if len(clear):
        index[rgba[..., 3] == 0] = palette[:, 3].argmin()
    indexed = _indexed(index, palette)
    indexed.info = {"transparency": int(palette[:, 3].argmin())} if len(clear) else {}
    return indexed


def _summarise(colours: Colours, count: int) -> Colours:
    """At most `count` opaque colours that stand for these."""
    distinct = np.unique(_packed(colours)).view(np.uint8).reshape(-1, 4)
    if len(distinct) <= count or count == 0:
        return distinct[:count]
    reduced = Image.fromarray(colours[None, :, :3]).quantize(count).convert("RGBA")
    return _summarise(np.asarray(reduced)[0], count)


def _look_up(image: Image.Image, palette: Colours) -> NDArray[np.uint8]:
    """For each pixel its index, and 1 if the palette lacks its colour. Pillow's own matching is approximate."""
    keys = _packed(palette)
    order = keys.argsort()

    def look_up(rows: slice) -> NDArray[np.uint8]:
        pixels = _packed(np.asarray(image.crop((0, rows.start, image.width, rows.stop)).convert("RGBA")))
        index = order[np.searchsorted(keys[order], pixels).clip(max=len(keys) - 1)]
        return np.dstack([index, keys[index] != pixels]).astype(np.uint8)

    return by_bands(image.height, image.width, look_up)


def _packed(colours: Colours) -> NDArray[np.uint32]:
    return np.ascontiguousarray(colours).view(np.uint32)[..., 0]


def _indexed(index: NDArray[np.uint8], palette: Colours) -> Image.Image:
    image = Image.fromarray(np.ascontiguousarray(index))
    image.putpalette(palette[:, :3].tobytes())
    if palette[:, 3].min() < 255:
        image.info["transparency"] = palette[:, 3].tobytes()
    return image
