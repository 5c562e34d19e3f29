"""AttGAN and STGAN against the arrays that their own code gave for the same seeded weights."""

import json

import numpy as np
import torch

from agefm_core.networks import attgan, stgan
from tests.networks.test_agreement import fill


def seeded(parity_dir, name):
    keys = json.loads((parity_dir / f"{name}.keys.json").read_text())
    weights, inputs = ({key: fill(key, *rule) for key, rule in keys[part].items()} for part in ("weights", "inputs"))
    return weights, inputs, keys["arrays"]


def check(network, inputs, arrays, file):
    actual = {}
    for name in arrays.keys() - {"output"}:
        module = network.get_submodule(name.replace("encoder", "enc_layers").replace("decoder", "dec_layers"))
        module.register_forward_hook(lambda _, __, out, name=name: actual.update({name: out}))
    actual["output"] = network(**inputs)
    with np.load(file) as saved:
        for name, (shape, step) in arrays.items():
            array = actual[name][0] if isinstance(actual[name], tuple) else actual[name]
            assert list(array.shape) == shape
            assert np.abs(array.flatten()[::step].numpy() - saved[name]).max() < 1e-4 * np.abs(saved[name]).max(), name


def test_attgan_reproduces_the_parity_vectors(parity_dir, tmp_path):
    weights, inputs, arrays = seeded(parity_dir, "attgan")
    torch.save({"G": weights}, tmp_path / "weights.0.pth")
    check(attgan.load(tmp_path / "weights.0.pth", attgan.Layout()), inputs, arrays, parity_dir / "attgan.npz")


def test_stgan_reproduces_the_parity_vectors(parity_dir):
    weights, inputs, arrays = seeded(parity_dir, "stgan")
    variables = {name: tensor.numpy() for name, tensor in weights.items()}
    network = stgan.from_variables(variables, attgan.Layout(shortcuts=4, injections=4))
    check(network, inputs, arrays, parity_dir / "stgan.npz")
