"""One frozen spec for each recogniser and generator: weights, crop, normalisation and thresholds."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Literal

from agefm_core.errors import UsageError
from agefm_core.models import catalogue
from agefm_core.models.choices import Calibrated
from agefm_core.models.weights import WeightFile, digest

if TYPE_CHECKING:
    from agefm_core.faces.geometry import Alignment

# "aligned" finds and aligns each face, as deployed systems do. "whole-frame" resizes the FFHQ crop, as the papers do.
Protocol = Literal["aligned", "whole-frame"]
Channels = tuple[float, float, float]
ONNX = "onnx"  # in place of a loader


@dataclass(frozen=True)
class RecogniserSpec:
    name: str
    weights: WeightFile
    loader: str  # module:function under agefm_core.networks.recognisers
    size: int = 112
    alignment: "Alignment" = "arcface"
    mean: Channels = (0.5, 0.5, 0.5)  # of RGB from 0 to 1
    std: Channels = (0.5, 0.5, 0.5)
    metric: Literal["cosine", "euclidean"] = "cosine"  # a Euclidean model's similarity is 1 - distance
    prefers_bfloat16: bool = True
    say: float = 1  # its weight among the surrogates: more accurate models teach more that carries over
    bgr: bool = False  # an ONNX model's order of channels; `mean` and `std` stay in RGB's
    published_threshold: float | None = None  # its authors', which holds for whole frames only
    calibrated: Calibrated | None = None  # from the settings
    fixed_threshold: float | None = None  # from the settings, for either protocol

    def threshold(self, protocol: Protocol = "aligned") -> float:
        """The similarity that 1% of pairs of strangers exceed."""
        if self.fixed_threshold is not None:
            return self.fixed_threshold
        if self.calibrated:
            if self.calibrated.fingerprint != self.fingerprint():
                raise UsageError(
                    f"[calibrated.{self.name}] was measured with another file or other preprocessing: "
                    f"remove that table, then {_CALIBRATE}"
                )
            return self.calibrated.aligned if protocol == "aligned" else self.calibrated.whole_frame
        if self.ships_calibrated:
            return _calibration()[protocol][self.name]
        if self.published_threshold is None:
            raise UsageError(f"{self.name} has no threshold yet: {_CALIBRATE}")
        if protocol == "aligned":
            raise UsageError(
                f"The published threshold of {self.name} holds only for `agefm evaluate --protocol whole-frame`, "
                f"not for aligned faces: {_CALIBRATE}"
            )
        return self.published_threshold

    @property
    def span(self) -> float:
        """The range of its similarities, against a cosine's."""
        return 1 if self.metric == "cosine" else 0.5

    @property
    def ships_calibrated(self) -> bool:
        return self.name in _calibration()["aligned"]

    def without_thresholds(self) -> "RecogniserSpec":
        """What decides the loaded network, so that specs which differ only in thresholds share it."""
        return replace(self, calibrated=None, fixed_threshold=None)

    def fingerprint(self) -> str:
        """Changes with the file's content and with the input that it is given."""
        numbers = [round(value * 255, 3) for value in (*self.mean, *self.std)]
        facts = json.dumps([digest(self.weights), self.size, self.alignment, self.bgr, numbers])
        return hashlib.sha256(facts.encode()).hexdigest()[:16]


_CALIBRATE = (
    "run `agefm models calibrate DATASET` with the same --pack or --config, and add its output to the settings."
)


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
        RecogniserSpec("sface-int8", catalogue.SFACE_INT8, "sface:load", std=(128 / 255, 128 / 255, 128 / 255)),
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
        # AMT-GAN's files and thresholds, which the AGE-FTM paper uses.
        RecogniserSpec("irse50", catalogue.IRSE50, "ir_resnet:load_irse50", published_threshold=0.241045),
        RecogniserSpec("ir152", catalogue.IR152, "ir_resnet:load_ir152", published_threshold=0.166788),
        RecogniserSpec(
            "facenet-vggface2", catalogue.FACENET_VGGFACE2, "facenet:load_any", size=160, published_threshold=0.409131
        ),
        RecogniserSpec("mobileface", catalogue.MOBILEFACE, "mobileface:load", published_threshold=0.301611),
        RecogniserSpec("auraface", catalogue.AURAFACE, ONNX),
        RecogniserSpec("sface", catalogue.SFACE, ONNX, mean=(0, 0, 0), std=(1 / 255, 1 / 255, 1 / 255)),
        RecogniserSpec("deepface-arcface", catalogue.DEEPFACE_ARCFACE, ONNX, mean=(0, 0, 0), std=(1, 1, 1), bgr=True),
        RecogniserSpec(
            "deepface-vgg-face",
            catalogue.DEEPFACE_VGG_FACE,
            ONNX,
            size=224,
            alignment="face",
            mean=(0, 0, 0),
            std=(1, 1, 1),
            bgr=True,
        ),
    )
}
GUARD_PROBES = ("mobilefacenet", "edgeface-xs")  # the guard is also built on the first


@dataclass(frozen=True)
class GeneratorSpec:
    name: str
    weights: tuple[WeightFile, ...]
    directions: tuple[WeightFile, ...] = ()  # each is named after its attribute
    ffhq_size: int | None = None  # it takes only FFHQ crops of this side; None takes any crop
    working_bytes: int = 0  # what one face's gradient holds, where that is gigabytes

    @property
    def files(self) -> tuple[WeightFile, ...]:
        return (*self.weights, *self.directions)


_INTERFACEGAN = (catalogue.AGE_DIRECTION, catalogue.SMILE_DIRECTION)
GENERATORS = {
    spec.name: spec
    for spec in (
        GeneratorSpec("taef2", (catalogue.TAEF2_ENCODER, catalogue.TAEF2_DECODER)),
        GeneratorSpec("hfgi", (catalogue.HFGI,), _INTERFACEGAN, ffhq_size=256, working_bytes=6 << 30),
        GeneratorSpec("e4e", (catalogue.E4E,), _INTERFACEGAN, ffhq_size=256, working_bytes=6 << 30),
    )
}
HAIR_PARSERS = {"mediapipe": catalogue.HAIR, "bisenet": catalogue.BISENET}
