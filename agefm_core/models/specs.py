"""One frozen spec for each recogniser: weights, crop, normalisation and thresholds."""

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Literal

from agefm_core.models import catalogue
from agefm_core.models.weights import WeightFile

if TYPE_CHECKING:
    from agefm_core.faces.geometry import Alignment

# "aligned" finds and aligns each face, as deployed systems do. "whole-frame" resizes the FFHQ crop, as the papers do.
Protocol = Literal["aligned", "whole-frame"]
Channels = tuple[float, float, float]


@dataclass(frozen=True)
class RecogniserSpec:
    name: str
    weights: WeightFile
    loader: str  # module:function under agefm_core.networks
    size: int = 112
    alignment: "Alignment" = "arcface"
    mean: Channels = (0.5, 0.5, 0.5)  # of RGB from 0 to 1
    std: Channels = (0.5, 0.5, 0.5)
    metric: Literal["cosine", "euclidean"] = "cosine"  # a Euclidean model's similarity is 1 - distance
    prefers_bfloat16: bool = True
    say: float = 1  # its weight among the surrogates: more accurate models teach more that carries over

    def threshold(self, protocol: Protocol = "aligned") -> float:
        """The similarity that 1% of pairs of strangers exceed."""
        return _calibration()[protocol][self.name]


@cache
def _calibration() -> dict[str, dict[str, float]]:
    return json.loads(files("agefm_core.models").joinpath("thresholds.json").read_text())


RECOGNISERS = {
    spec.name: spec
    for spec in (
        RecogniserSpec(
            "facenet",
            catalogue.FACENET,
            "facenet:load",
            size=160,
            std=(128 / 255, 128 / 255, 128 / 255),
            say=0.7,
        ),
        RecogniserSpec(
            "mobilefacenet",
            catalogue.MOBILEFACENET,
            "mobilefacenet:load",
            mean=(0.485, 0.456, 0.406),
            std=(0.229, 0.224, 0.225),
        ),
        RecogniserSpec("edgeface-xs", catalogue.EDGEFACE_XS, "edgeface:load_xs", say=1.4),
        RecogniserSpec("edgeface-xxs", catalogue.EDGEFACE_XXS, "edgeface:load_xxs", prefers_bfloat16=False, say=1.4),
        RecogniserSpec(
            "dlib",
            catalogue.DLIB_RESNET,
            "dlib_resnet:load",
            size=150,
            alignment="dlib",
            mean=(122.782 / 255, 117.001 / 255, 104.298 / 255),
            std=(256 / 255, 256 / 255, 256 / 255),
            metric="euclidean",
            say=0.5,
        ),
    )
}
