"""Packs: sets of models that work together, and each recogniser's role."""

from dataclasses import dataclass

from agefm_core.models import catalogue
from agefm_core.models.specs import RECOGNISERS
from agefm_core.models.weights import WeightFile
from agefm_core.options import Options, PackName
from agefm_core.results import Role


@dataclass(frozen=True)
class Pack:
    name: PackName
    detector: str  # the module under agefm_core.faces whose `load` takes `detector_files`
    detector_files: tuple[WeightFile, ...]
    roles: dict[str, Role]
    hair_parser: WeightFile | None = None
    generator: tuple[WeightFile, WeightFile] | None = None  # encoder, decoder
    decoy_sheets: tuple[WeightFile, ...] = ()
    clear_confidence: float | None = None  # the detector's, below which a face is indistinct; None counts all as clear

    @property
    def files(self) -> tuple[WeightFile, ...]:
        recognisers = (RECOGNISERS[name].weights for name in self.roles)
        parser = (self.hair_parser,) if self.hair_parser else ()
        return (*self.detector_files, *parser, *(self.generator or ()), *recognisers, *self.decoy_sheets)


PACKS: dict[PackName, Pack] = {
    "standard": Pack(
        "standard",
        "yunet",
        (catalogue.YUNET, catalogue.DLIB_5_POINTS),
        {
            "facenet": "surrogate",
            "mobilefacenet": "surrogate",
            "edgeface-xs": "surrogate",
            "dlib": "surrogate",
            "edgeface-xxs": "held_out",
        },
        catalogue.HAIR,
        (catalogue.TAEF2_ENCODER, catalogue.TAEF2_DECODER),
        (catalogue.DECOY_SHEET_4X8, catalogue.DECOY_SHEET_3X6),
        clear_confidence=0.9,
    ),
    "builtin": Pack(
        "builtin", "dlib_faces", (catalogue.DLIB_5_POINTS, catalogue.DLIB_68_POINTS), {"dlib": "surrogate"}
    ),
}


def files_for(options: Options) -> tuple[WeightFile, ...]:
    return PACKS[options.pack].files
