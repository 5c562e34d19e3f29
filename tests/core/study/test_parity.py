"""AttGAN and STGAN against the arrays that their own code gave for the same seeded weights."""

import torch
from torch import nn

from agefm_core.networks.generators import attgan, stgan
from tests.core.networks.seeded import Parity


def test_attgan_reproduces_the_parity_vectors(parity_dir, tmp_path):
    parity = Parity(parity_dir, "attgan")
    torch.save({"G": parity.weights()}, tmp_path / "weights.0.pth")
    network = attgan.load(tmp_path / "weights.0.pth", attgan.Layout())
    with parity.watching(network):
        parity.actual["output"] = network(**parity.inputs)
    parity.check()


def test_stgan_reproduces_the_parity_vectors(parity_dir):
    parity = Parity(parity_dir, "stgan")
    variables = {name: tensor.numpy() for name, tensor in parity.weights().items()}
    network = stgan.from_variables(variables, attgan.Layout(shortcuts=4, injections=4))
    with parity.watching(
        nn.ModuleDict({"encoder": network.enc_layers, "decoder": network.dec_layers, "stu": network.stu})
    ):
        parity.actual["output"] = network(**parity.inputs)
    for unit in range(4):
        parity.actual[f"stu.{unit}"], _ = parity.actual[f"stu.{unit}"]
    parity.check()
