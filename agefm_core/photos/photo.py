"""A decoded photo: its own samples, and the 8-bit RGB view that detectors and recognisers get."""

import numpy as np
from numpy.typing import NDArray

from agefm_core.arrays import Floats, Pixels
from agefm_core.photos.bands import Samples, bands, by_bands, full_scale, to_8_bits
from agefm_core.photos.metadata import Metadata
from agefm_core.photos.origin import Origin

COVER_GREY = 128
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


class Photo:
    """`colour` is upright grey, RGB or CMYK; `opacity` is height x width at the same depth. Neither is copied.

    `Photo(rgb)` wraps an array that is already in memory. Change a photo only through its methods.
    """

    def __init__(
        self,
        colour: Samples,
        opacity: Samples | None = None,
        origin: Origin | None = None,
        metadata: Metadata | None = None,
    ) -> None:
        self.colour, self.opacity = colour, opacity
        self.origin, self.metadata = origin or Origin(), metadata or Metadata()
        self.height, self.width, channels = colour.shape
        self.format = self.origin.format
        self.is_grey, self.is_cmyk = channels == 1, channels == 4
        self.already_protected = self.metadata.protected
        self.edited = False
        self.white = _white_level(colour)
        self.rgb: Pixels = colour
        if channels != 3 or colour.dtype != np.uint8:
            self.rgb = by_bands(self.height, self.width, lambda rows: self._view(colour[rows]))

    @property
    def alpha(self) -> NDArray[np.uint8] | None:
        return None if self.opacity is None else to_8_bits(self.opacity)

    def add(self, top: int, left: int, change: Floats) -> None:
        """Add an RGB change, in units of 1/255 of white, to the samples under it."""
        if not np.isfinite(change).all():
            raise ValueError("The change is not finite.")
        colour, rgb = (array[self._window(top, left, change)] for array in (self.colour, self.rgb))
        for rows in bands(*change.shape[:2]):
            if self.is_cmyk:
                colour[rows] = _inks_for(np.rint(rgb[rows] + change[rows]).clip(0, 255), rgb[rows], colour[rows])
            else:
                step = change[rows] @ _LUMA[:, None] if self.is_grey else change[rows]
                colour[rows] = np.rint(colour[rows] + step * (self.white / 255)).clip(0, self.white)
            rgb[rows] = self._view(colour[rows])
        self.edited = True

    def overwrite(self, top: int, left: int, change: Floats) -> None:
        """As `add`, but nothing of the changed samples lives on in the black ink or below the top 8 bits."""
        window = self._window(top, left, change)
        wanted = self.rgb[window] + change
        self._paint_grey(window, np.asarray(change.any(2)))
        self.add(top, left, wanted - self.rgb[window])

    def fill(self, top: int, left: int, mask: NDArray[np.bool_]) -> None:
        """Cover the masked pixels with opaque grey."""
        window = self._window(top, left, mask)
        self._paint_grey(window, mask)
        if self.opacity is not None:
            self.opacity[window][mask] = full_scale(self.opacity)
        self.edited = True

    def _paint_grey(self, window: tuple[slice, slice], mask: NDArray[np.bool_]) -> None:
        cover = np.array(self._cover(), self.colour.dtype).reshape(1, 1, -1)
        np.copyto(self.colour[window], cover, where=mask[..., None])
        np.copyto(self.rgb[window], self._view(cover), where=mask[..., None])

    def _cover(self) -> list[int]:
        if self.is_cmyk:
            return [0, 0, 0, 255 - COVER_GREY]
        channels, palette = self.colour.shape[2], self.origin.palette
        if self.format == "gif" and palette is not None and len(palette) == 256:  # no slot is free for grey
            colours = palette[palette[:, 3] > 0, :channels].astype(int)
            return list(colours[((colours - COVER_GREY) ** 2).sum(axis=1).argmin()])
        return [round(COVER_GREY * self.white / 255)] * channels

    def _window(self, top: int, left: int, patch: NDArray) -> tuple[slice, slice]:
        bottom, right = top + patch.shape[0], left + patch.shape[1]
        if top < 0 or left < 0 or bottom > self.height or right > self.width:
            raise ValueError(f"Rows {top}:{bottom}, columns {left}:{right} are not inside the photo.")
        return slice(top, bottom), slice(left, right)

    def _view(self, colour: Samples) -> Pixels:
        if self.is_cmyk:  # without a profile, as Pillow and OpenCV hand it to a recogniser
            light = 255 - colour.astype(np.uint16)
            return ((light[..., :3] * light[..., 3:] + 127) // 255).astype(np.uint8)
        view = to_8_bits(colour, self.white)
        return view.repeat(3, axis=2) if self.is_grey else view


def _white_level(colour: Samples) -> int:
    """Scanners store 8 to 14 bits unscaled in 16. Such a photo looks black, yet anybody can brighten its faces."""
    if colour.dtype == np.uint8:
        return 255
    bits = int(colour.max()).bit_length()
    return 65535 if bits > 14 else 2 ** max(bits, 8) - 1


def _inks_for(wanted: Floats, shown: Pixels, inks: Samples) -> NDArray:
    """The inks that show as `wanted`. Black stays as it is unless it is too dark for that colour."""
    light = np.maximum(255 - inks[..., 3:], wanted.max(axis=2, keepdims=True))
    new = 255 - np.dstack([np.rint(wanted * 255 / np.maximum(light, 1)), light])
    return np.where((wanted == shown).all(axis=2, keepdims=True), inks, new)
