"""A published AttGAN or STGAN folder: its settings, its checkpoint and how it is told to edit. Imports no torch."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from agefm_core.arrays import Floats
from agefm_core.errors import ModelError
from agefm_core.hashing import sha256_of_file

Kind = Literal["attgan", "stgan"]
ATTRIBUTES = (
    *("Bald", "Bangs", "Black_Hair", "Blond_Hair", "Brown_Hair", "Bushy_Eyebrows", "Eyeglasses", "Male"),
    *("Mouth_Slightly_Open", "Mustache", "No_Beard", "Pale_Skin", "Young"),
)
_HAIR = ({"Bald", "Bangs"}, {"Black_Hair", "Blond_Hair", "Brown_Hair", "Gray_Hair"})
_EXCLUSIVE = {"attgan": (*_HAIR, {"Mustache", "No_Beard"}), "stgan": _HAIR}
_CHECKPOINTS = {"attgan": "checkpoint/weights.*.pth", "stgan": "checkpoints/*.index"}
_PUBLISHED = {"attgan": "https://github.com/elvisyjlin/AttGAN-PyTorch", "stgan": "https://github.com/csmliu/STGAN"}


class Training(BaseModel):
    """What matters of `setting.txt`. A `Literal` holds the variants that are implemented."""

    model_config = ConfigDict(frozen=True)

    attributes: tuple[str, ...] = Field(default=ATTRIBUTES, validation_alias=AliasChoices("attrs", "atts"))
    img_size: Literal[128, 256, 384]
    enc_dim: int = 64
    dec_dim: int = 64
    enc_layers: int = 5
    shortcut_layers: int = 4
    inject_layers: int = 4
    thres_int: float = 0.5  # the size of a label as the network gets it
    data: Literal["CelebA", "CelebA-HQ"] = "CelebA"
    enc_acti: Literal["lrelu"] = "lrelu"
    dec_acti: Literal["relu"] = "relu"
    label: Literal["diff"] = "diff"
    use_stu: Literal[True] = True
    stu_state: Literal["stu", "lstate"] = "stu"
    stu_norm: Literal["none"] = "none"
    multi_inputs: Literal[1] = 1
    one_more_conv: Literal[0] = 0
    use_cropped_img: Literal[False] = False


@dataclass(frozen=True)
class Release:
    kind: Kind
    checkpoint: Path
    training: Training

    def digest(self) -> str:
        """TensorFlow's index holds a checksum of every tensor."""
        return sha256_of_file(self.checkpoint)

    def condition(self, labels: Sequence[bool], toggled: str | None) -> Floats:
        """The network's attribute input that flips one of a photo's labels, or none for a reconstruction."""
        names = self.training.attributes
        target = dict(zip(names, labels, strict=True))
        if toggled:
            for group in _EXCLUSIVE[self.kind]:
                if toggled in group and not target[toggled]:
                    target |= dict.fromkeys(group & {*names} - {toggled}, False)
            target[toggled] = not target[toggled]
        before, after = (np.where(each, 1, -1).astype(np.float32) for each in (labels, [*target.values()]))
        if self.kind == "stgan":
            return (after - before) * self.training.thres_int
        return after * np.array([1 if name == toggled else self.training.thres_int for name in names], np.float32)


def open_release(kind: Kind, address: str) -> Release:
    """Takes the latest checkpoint of the folder."""
    folder = Path(address).expanduser().absolute()
    found, setting = list(folder.glob(_CHECKPOINTS[kind])), folder / "setting.txt"
    if not found or not setting.is_file():
        raise ModelError(
            f"--{kind} takes a local folder with setting.txt and {_CHECKPOINTS[kind]}, which {address} is not. "
            f"{_PUBLISHED[kind]} links to the trained ones."
        )
    try:
        training = Training.model_validate_json(setting.read_text("utf-8-sig", errors="replace"))
    except ValidationError as error:
        problem = error.errors()[0]
        cause = ": ".join([*map(str, problem["loc"]), problem["msg"]])
        raise ModelError(f"{setting} is damaged, or describes a variant that agefm lacks ({cause}).") from error
    return Release(kind, max(found, key=lambda path: [*map(int, re.findall(r"\d+", path.name))]), training)
