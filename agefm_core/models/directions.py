"""Attribute directions in a generator's latent space. Imports no torch, so that a request can be checked early.

TAEF2's latent code is a grid, so a direction fits only crops of the alignment and size that it was fitted on.
StyleGAN2's belongs to the FFHQ crop, whatever the method's canvas is.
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
from agefm_core.models.packs import pack_for
from agefm_core.models.specs import GeneratorSpec
from agefm_core.models.weights import WeightFile, locate
from agefm_core.options import Options

SHIPPED = Path(__file__).with_name("directions.npz")
FORMAT_VERSION = 1
PAPER_ATTRIBUTES = {"smile": 0.5}
STYLEGAN_ATTRIBUTES = {"smile": 1.0}  # the paper names no amount; this is that of HFGI's example
_STYLEGAN_CANVAS = "stylegan2-ffhq"
_GUIDED_BY_DEFAULT = ("age", "age-tma", "age-ftm")

Direction = dict[str, Floats]  # by `canvas_name`


def canvas_name(alignment: str, size: int, generator: GeneratorSpec | None = None) -> str:
    return _STYLEGAN_CANVAS if generator and generator.ffhq_size else f"{alignment}-{size}"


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


def _interfacegan(file: WeightFile) -> Direction:
    """One row of a code. The file's hash is pinned, so its one tensor can be read without torch."""
    with zipfile.ZipFile(locate(file)) as archive:
        (entry,) = (name for name in archive.namelist() if name.startswith("archive/data/"))
        return {_STYLEGAN_CANVAS: np.tile(np.frombuffer(archive.read(entry), "<f4"), (1, 18, 1))}


def requested_directions(options: Options) -> dict[str, Direction]:
    """Each attribute that has an effect, times its amount. Refuses an unknown one."""
    published = generator.directions if (generator := pack_for(options).generator) else ()
    usual = STYLEGAN_ATTRIBUTES if published else PAPER_ATTRIBUTES
    amounts = options.attributes or (usual if options.method in _GUIDED_BY_DEFAULT else {})
    known: dict[str, Direction] = {}
    if amounts:
        known = {Path(file.name).stem: _interfacegan(file) for file in published} or read_directions(SHIPPED)
    if options.directions:
        known |= read_directions(Path(options.directions))
    if unknown := sorted(amounts.keys() - known.keys()):
        raise UsageError(
            f"There is no direction for the attribute {unknown[0]}, only for {', '.join(sorted(known))}: "
            "`agefm models directions` fits others."
        )
    for name in amounts:
        if generator and (_STYLEGAN_CANVAS in known[name]) != bool(generator.ffhq_size):
            raise UsageError(
                f"The direction for {name} was fitted for another generator than {generator.name}: fit it again."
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
    canvas, directions = canvas_name(alignment, size, pack_for(options).generator), requested_directions(options)
    for name, direction in directions.items():
        if canvas not in direction:
            raise UsageError(f"The direction for {name} was not fitted on {canvas} crops: fit it again.")
    return np.sum([direction[canvas] for direction in directions.values()], axis=0) if directions else None
