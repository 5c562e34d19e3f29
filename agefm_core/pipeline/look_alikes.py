"""The decoys' embeddings, and which of the decoys are of a face's age, sex and skin."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from agefm_core.arrays import Pixels
from agefm_core.faces.detection import Detection
from agefm_core.models import decoys
from agefm_core.models.recogniser import Recogniser
from agefm_core.models.specs import RECOGNISERS, Protocol
from agefm_core.models.traits import APPEARANCE_FROM, appearance, fit_reader, read_traits
from agefm_core.models.weights import WeightFile

DECOY_FACES = Path(decoys.__file__).with_name("decoys.npz")  # written by benchmarks/decoy_faces.py
NEAREST = 32  # of the look-alikes: they stand for the strangers of a face's kind
Sheets = tuple[WeightFile, ...]


class Strangers(NamedTuple):
    """How one recogniser sees a face's nearest look-alikes."""

    mean: Tensor  # of their embeddings: what the face shares with its kind
    usual: float  # their median similarity to the face
    high: float  # the similarity that a tenth of them exceed


@cache
def _table() -> dict[str, Any]:
    with np.load(DECOY_FACES) as table:
        return dict(table)


def decoy_names() -> list[str]:
    return _table()["name"].tolist()


@cache
def decoy_portraits(sheets: Sheets) -> dict[str, tuple[Pixels, Detection]]:
    photos, rows = dict(decoys.decoy_photos(sheets)), (_table()[key] for key in ("box", "landmarks", "corners"))
    faces = (Detection(box, 1.0, *points) for box, *points in zip(*rows, strict=True))
    return {name: (photos[name], face) for name, face in zip(decoy_names(), faces, strict=True) if name in photos}


def embed_decoys(sheets: Sheets, recogniser: Recogniser, protocol: Protocol) -> Tensor:
    return recogniser.embed([recogniser.crop(*face, protocol) for face in decoy_portraits(sheets).values()])


@cache
def decoy_embeddings(sheets: Sheets, recogniser: Recogniser, protocol: Protocol) -> Tensor:
    """Those of the usual recognisers come with the table, which saves each worker several seconds."""
    shipped = _shipped(recogniser.name, recogniser, protocol)
    return embed_decoys(sheets, recogniser, protocol) if shipped is None else shipped


def _shipped(key: str, recogniser: Recogniser, protocol: Protocol) -> Tensor | None:
    is_usual = protocol == "aligned" and recogniser.spec.without_thresholds() == RECOGNISERS.get(recogniser.name)
    return torch.from_numpy(_table()[key]).float() if is_usual and key in _table() else None


class LookAlikes:
    """Only the `surrogates` have a part in choosing them."""

    def __init__(self, sheets: Sheets, surrogates: Sequence[Recogniser], protocol: Protocol) -> None:
        self._sheets, self._surrogates, self._protocol = sheets, surrogates, protocol
        self._traits = torch.from_numpy(_table()["traits"])
        self._by_appearance = any(one.name == APPEARANCE_FROM.name for one in surrogates)
        if self._by_appearance:
            self._reader = torch.from_numpy(_table()["reader"])
        else:
            self._reader = fit_reader(torch.cat(list(map(self.embeddings, surrogates)), 1), self._traits)

    def embeddings(self, recogniser: Recogniser) -> Tensor:
        return decoy_embeddings(self._sheets, recogniser, self._protocol)

    def of(self, faces: Sequence[Mapping[str, Tensor]], arcface_crops: Sequence[Pixels]) -> Tensor:
        """For each face's embeddings and crop, the rows of all decoys: the nearest in age, sex and skin first."""
        if self._by_appearance:
            features = appearance(arcface_crops, str(self._surrogates[0].device))
        else:
            features = torch.stack([torch.cat([face[one.name] for one in self._surrogates]) for face in faces])
        traits = read_traits(self._reader, features, arcface_crops)
        return (traits[:, None] - self._traits).norm(dim=2).argsort(stable=True)

    def strangers(self, recogniser: Recogniser, embedding: Tensor, rows: Tensor, turn: float) -> Strangers:
        """The nearest of `rows`. For a profile, other profiles if they resemble it more: the decoys are frontal."""
        groups = [self.embeddings(recogniser)[rows[:NEAREST]]]
        if turn > 0.5 and (profiles := _shipped(f"{recogniser.name} profiles", recogniser, self._protocol)) is not None:
            groups += profiles.unbind()
        nearest = max(groups, key=lambda group: float(recogniser.similarity(group, embedding).median()))
        usual, high = np.quantile(recogniser.similarity(nearest, embedding).numpy(), (0.5, 0.9)).tolist()
        # A user's threshold holds for every face, and so do those of the papers' protocol.
        if recogniser.spec.fixed_threshold is not None or self._protocol != "aligned":
            usual = high = -np.inf
        return Strangers(nearest.mean(0), usual, high)
