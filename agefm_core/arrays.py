"""Names for the kinds of array that pass between modules."""

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]  # height x width x 3, RGB, upright
Floats = NDArray[np.float32]
