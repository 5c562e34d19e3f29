"""How a photo was stored, so that its copy can be stored the same way."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from agefm_core.photos.formats import Format


@dataclass
class Origin:
    format: Format = "png"
    file_size: int = 0
    bits: int = 8  # of one sample
    lossless: bool = True
    turned: bool = False  # an orientation tag was applied to the pixels
    reduced: bool = False  # to fewer pixels than the file had
    progressive: bool = False
    subsampling: str = "4:4:4"  # of the upright photo
    tables: list[NDArray[np.int64]] = field(default_factory=list)  # JPEG quantisation: 8 x 8 a component, upright
    palette: NDArray[np.uint8] | None = None  # the colours in use, n x RGBA
    changes: list[str] = field(default_factory=list)  # what reading has already lost
