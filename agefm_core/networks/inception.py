"""pytorch-fid's Inception network: RGB in [0, 1] at any size in, 2,048 values out."""

from pathlib import Path
from unittest import mock

from pytorch_fid import inception
from torch import Tensor, nn

from agefm_core.networks.checkpoint import frozen, read_state, reading


class PooledInception(inception.InceptionV3):
    def forward(self, images: Tensor) -> Tensor:
        return super().forward(images)[0].flatten(1)


def load(path: Path) -> nn.Module:
    # pytorch-fid takes no weights as an argument: its constructor downloads them, unverified, through this name.
    with (
        reading(path, "FID's Inception network"),
        mock.patch.object(inception, "load_state_dict_from_url", return_value=read_state(path)),
    ):
        return frozen(PooledInception())
