"""YuNet and CenterFace as others use them: upright, at full size, with no second look."""

from collections.abc import Callable
from functools import partial

import numpy as np

from agefm_core.arrays import Pixels
from agefm_core.faces import centerface, yunet
from agefm_core.faces.candidate import Candidate, distinct
from agefm_core.faces.detection import Detection
from agefm_core.faces.geometry import usual_corners
from agefm_core.faces.views import GRAIN, Pyramid, to_xy

Find = Callable[[Pixels], list[Detection]]
_OVERLAP = 128  # pixels, so that no face of the scenes is cut in every tile


def plain_detectors(tiled: bool) -> dict[str, Find]:
    """Tiles keep a large photo within the memory and the cache."""
    networks = {
        "YuNet": (yunet.detect, 0.6),
        "CenterFace": (centerface.detect, 0.2),
    }
    return {name: partial(_find, detect, least, tiled) for name, (detect, least) in networks.items()}


def _find(detect: Callable[..., list[list[Candidate]]], least: float, tiled: bool, rgb: Pixels) -> list[Detection]:
    if tiled:
        photo = Pyramid(rgb)
        seen = [
            one.in_photo(view) for view in photo.tiles(1, _OVERLAP) for one in detect([photo.render(view)], least)[0]
        ]
    else:
        (seen,) = detect([np.pad(rgb, [(0, -len(rgb) % GRAIN), (0, -rgb.shape[1] % GRAIN), (0, 0)])], least)
    points = ((one, to_xy(one.landmarks)) for one in distinct(seen))
    return [Detection(one.box, one.confidence, xy, usual_corners(xy).astype(np.float32)) for one, xy in points]
