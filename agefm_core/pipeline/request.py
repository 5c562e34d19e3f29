"""Checks a request before any work starts. Imports no torch, so that a driver can afford it."""

from importlib import import_module

from agefm_core.arrays import Pixels
from agefm_core.errors import PhotoError, UsageError
from agefm_core.faces.detection import Detection
from agefm_core.faces.search import FaceFinder
from agefm_core.models.directions import requested_directions
from agefm_core.models.packs import Pack, pack_for
from agefm_core.models.sanity_check import checked_onnx_model
from agefm_core.models.specs import ONNX, Protocol
from agefm_core.options import Options
from agefm_core.photos.decode import decode

_finders: dict[str, FaceFinder] = {}


def load_finder(pack: Pack) -> FaceFinder:
    if pack.name not in _finders:
        _finders[pack.name] = import_module(f"agefm_core.faces.{pack.detector}").load(*pack.detector_files)
    return _finders[pack.name]


def target_face(pack: Pack, target: bytes) -> tuple[Pixels, Detection]:
    try:
        pixels = decode(target).rgb
    except PhotoError as error:
        raise UsageError(f"The target photo cannot be used: {error}") from None
    faces = load_finder(pack).find(pixels)
    faces = [face for face in faces if face.size > faces[0].size / 2]  # passers-by in the background do not count
    if len(faces) != 1:
        raise UsageError(f"The target photo must show exactly one clear face, but it shows {len(faces)}.")
    return pixels, faces[0]


def check_request(options: Options, target: bytes | None = None, protocol: Protocol = "aligned") -> None:
    """`protocol` is the one for which each recogniser must have a threshold."""
    pack, method = pack_for(options), options.method
    if method in ("age", "age-tma", "age-ftm") and not pack.generator:
        raise UsageError(f"The method {method} needs a generator, which the {pack.name} pack lacks.")
    if method in ("ftm", "age-ftm") and not pack.hair_parser:
        raise UsageError(f"The method {method} needs a hair parser, which the {pack.name} pack lacks.")
    if method not in ("age-plus", "tip-im") and target is None and not pack.decoy_sheets:
        raise UsageError(f"The method {method} needs a target, and the {pack.name} pack has no decoys: pass --target.")
    if method != "age-plus" and options.strength != "balanced":
        raise UsageError(f"The method {method} runs at the paper's fixed budget; only age-plus has strengths.")
    if options.attributes and not (method.startswith("age") and pack.generator):
        raise UsageError(f"Attributes need the generator, which {method} with the {pack.name} pack does not use.")
    requested_directions(options)
    if unknown := sorted(options.thresholds.keys() - pack.roles.keys()):
        raise UsageError(f"There is a threshold for {unknown[0]}, but the pack has only {', '.join(pack.roles)}.")
    for spec in pack.recognisers.values():
        if spec.loader == ONNX:
            checked_onnx_model(spec)
        spec.threshold(protocol)
    if target is not None:
        target_face(pack, target)
