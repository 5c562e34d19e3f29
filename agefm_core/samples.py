"""Public-domain sample photos that arrive with scikit-image and matplotlib."""

from importlib.metadata import distribution
from pathlib import Path

_FILES = {
    "astronaut": ("scikit-image", "skimage/data/astronaut.png"),
    "hopper": ("matplotlib", "matplotlib/mpl-data/sample_data/grace_hopper.jpg"),
    "coffee": ("scikit-image", "skimage/data/coffee.png"),
    "chelsea": ("scikit-image", "skimage/data/chelsea.png"),
}
PORTRAITS = ("astronaut", "hopper")
FACELESS = ("coffee", "chelsea")


def sample_path(name: str) -> Path:
    package, file = _FILES[name]
    return Path(str(distribution(package).locate_file(file)))
