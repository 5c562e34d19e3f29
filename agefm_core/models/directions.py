"""Attribute directions in a generator's latent space. Imports no torch, so that a request can be checked early.

The latent code is a grid, so a direction fits only crops of the alignment and size that it was fitted on.
"""

import hashlib
import io
import json
import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from agefm_core.arrays import Floats
from agefm_core.errors import UsageError
from agefm_core.options import Options

SHIPPED = Path(__file__).with_name("directions.npz")
FORMAT_VERSION = 1
PAPER_ATTRIBUTES = {"smile": 0.5}
_GUIDED_BY_DEFAULT = ("age", "age-tma", "age-ftm")

Direction = dict[str, Floats]  # by `canvas_name`


def canvas_name(alignment: str, size: int) -> str:
    return f"{alignment}-{size}"


def directions_file(directions: Mapping[str, Direction], credit: str = "") -> bytes:
    about = np.array(json.dumps({"format_version": FORMAT_VERSION, "credit": credit}))
    arrays = {f"{canvas}/{name}": grid for name, grids in directions.items() for canvas, grid in grids.items()}
    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, about=about, **{k: v.astype(np.float16) for k, v in arrays.items()})
    return buffer.getvalue()


def read_directions(path: Path) -> dict[str, Direction]:
    directions: dict[str, Direction] = {}
    try:
        with np.load(io.BytesIO(path.read_bytes())) as file:
            version = int(json.loads(file["about"].item())["format_version"])
            for canvas, name in (key.split("/", 1) for key in file.files if key != "about"):
                grid = np.asarray_chkfinite(file[f"{canvas}/{name}"], np.float32)
                directions.setdefault(name, {})[canvas] = grid
    except OSError as error:
        raise UsageError(f"The directions file {path} cannot be read: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise UsageError(f"{path} is damaged, or is not a file that `agefm models directions` wrote.") from error
    if version > FORMAT_VERSION:
        raise UsageError(f"{path} was written by a newer agefm (format {version}): upgrade agefm.")
    return directions


def requested_directions(options: Options) -> dict[str, Direction]:
    """Each attribute that has an effect, times its amount. Refuses an unknown one."""
    amounts = options.attributes or (PAPER_ATTRIBUTES if options.method in _GUIDED_BY_DEFAULT else {})
    known = read_directions(SHIPPED) if amounts else {}
    if options.directions:
        known |= read_directions(Path(options.directions))
    if unknown := sorted(amounts.keys() - known.keys()):
        raise UsageError(
            f"There is no direction for the attribute {unknown[0]}, only for {', '.join(sorted(known))}: "
            "`agefm models directions` fits others."
        )
    return {
        name: {canvas: amount * grid for canvas, grid in known[name].items()}
        for name, amount in sorted(amounts.items())
        if amount
    }


def directions_digest(options: Options) -> str | None:
    """Changes whenever the edit that the options ask for does."""
    grids = [grid.tobytes() for direction in requested_directions(options).values() for grid in direction.values()]
    return hashlib.sha256(b"".join(grids)).hexdigest() if grids else None


def attribute_offset(options: Options, alignment: str, size: int) -> Floats | None:
    """What the requested attributes add to the latent code of a crop with this alignment and size."""
    canvas, directions = canvas_name(alignment, size), requested_directions(options)
    for name, direction in directions.items():
        if canvas not in direction:
            raise UsageError(f"The direction for {name} was not fitted on {canvas} crops: fit it again.")
    return np.sum([direction[canvas] for direction in directions.values()], axis=0) if directions else None
