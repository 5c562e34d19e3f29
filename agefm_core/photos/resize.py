"""Smaller copies, and the way back to the original's pixels, in which every box is kept."""

from dataclasses import replace

import cv2
import numpy as np

from agefm_core.photos.bands import Samples, full_scale
from agefm_core.photos.photo import Photo

Shape = tuple[int, int]  # height, width


def reduced(photo: Photo, max_side: int | None) -> Photo:
    """The photo itself if it is small enough."""
    height, width = shape = _reduced_shape((photo.height, photo.width), max_side)
    if shape == (photo.height, photo.width):
        return photo
    colour, opacity = (
        (_averaged(photo.colour, shape), None) if photo.opacity is None else _with_opacity(photo, photo.opacity, shape)
    )
    changes = [*photo.origin.changes, f"reduced to {width} x {height} pixels"]
    origin = replace(photo.origin, bits=max(photo.origin.bits, 8), reduced=True, changes=changes)
    panorama = photo.metadata.panorama and photo.metadata.panorama.scaled(width / photo.width)
    small = Photo(np.atleast_3d(colour), opacity, origin, replace(photo.metadata, panorama=panorama))
    small.edited = photo.edited
    return small


def enlarged(copy: Photo, original: Shape) -> Photo:
    """A reduced copy spread over its original's pixels. It shows no more than it did, and the original's boxes fit.

    Any other copy is returned as it is.
    """
    shape = copy.height, copy.width
    if shape == original or shape != _reduced_shape(original, max(shape)):
        return copy
    return Photo(cv2.resize(copy.rgb, original[::-1], interpolation=cv2.INTER_CUBIC))


def _reduced_shape(shape: Shape, max_side: int | None) -> Shape:
    scale = min(1, max_side / max(shape)) if max_side else 1
    return max(1, round(shape[0] * scale)), max(1, round(shape[1] * scale))


def _averaged(samples: Samples, shape: Shape) -> Samples:
    return cv2.resize(samples, shape[::-1], interpolation=cv2.INTER_AREA)


def _with_opacity(photo: Photo, opacity: Samples, shape: Shape) -> tuple[Samples, Samples]:
    """Each colour counts by its opacity, so that hidden ones do not bleed into an outline."""
    weight = _averaged(opacity.astype(np.float32), shape)
    planes = (np.multiply(plane, opacity, dtype=np.float32) for plane in np.moveaxis(photo.colour, 2, 0))
    colour = np.dstack([_averaged(plane, shape) / np.maximum(weight, 1e-6) for plane in planes])
    opaque = full_scale(opacity)
    if photo.format == "gif":  # which has nothing between clear and opaque
        weight = np.rint(weight / opaque) * opaque
    return np.rint(colour).clip(0, opaque).astype(opacity.dtype), np.rint(weight).clip(0, opaque).astype(opacity.dtype)
