"""The parity vectors' seeded weights, as checkpoints in their authors' containers. They recognise nobody."""

import json
import zlib
from contextlib import contextmanager

import numpy as np
import torch

from agefm_core.models import catalogue

FILES = {
    "hfgi": catalogue.HFGI,
    "bisenet": catalogue.BISENET,
    "irse50": catalogue.IRSE50,
    "ir152": catalogue.IR152,
    "facenet": catalogue.FACENET_VGGFACE2,
    "mobileface": catalogue.MOBILEFACE,
}


def fill(key, shape, dtype, mean, std):
    noise = np.random.default_rng(zlib.crc32(key.encode())).standard_normal(shape)
    return torch.from_numpy(np.asarray(np.asarray(mean) + std * noise).astype(dtype))


class Parity:
    def __init__(self, folder, name):
        self.keys = json.loads((folder / f"{name}.keys.json").read_text())
        self.inputs = {key: fill(key, *rule) for key, rule in self.keys["inputs"].items()}
        self.actual, self._saved = {}, folder / f"{name}.npz"

    def weights(self):
        return {key: fill(key, *rule) for key, rule in self.keys["weights"].items()}

    @contextmanager
    def watching(self, network, prefix=""):
        """Keeps the last output of each layer that has an array of its name."""
        hooks = [
            layer.register_forward_hook(lambda _, __, out, key=prefix + name: self.actual.update({key: out}))
            for name, layer in network.named_modules()
            if prefix + name in self.keys["arrays"]
        ]
        yield
        for hook in hooks:
            hook.remove()

    def check(self, without=()):
        with np.load(self._saved) as saved:
            for name, (shape, step) in self.keys["arrays"].items():
                if name not in without:
                    assert list(self.actual[name].shape) == shape, name
                    error = np.abs(self.actual[name].flatten()[::step].numpy() - saved[name]).max()
                    assert error < 1e-4 * np.abs(saved[name]).max(), name


def write_checkpoints(parity_dir, folder):
    for name, file in FILES.items():
        state = Parity(parity_dir, name).weights()
        if name == "hfgi":
            options = {"start_from_latent_avg": True, "stylegan_size": 1024, "checkpoint_path": None}
            state = {"latent_avg": state.pop("latent_avg"), "state_dict": state, "opts": options}
        torch.save(state, folder / file.name)
