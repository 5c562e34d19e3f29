"""Small seeded checkpoints in the folders that the two releases use."""

import json
from pathlib import Path

import torch
from torch import nn

from agefm_core.study.releases import ATTRIBUTES

TINY_STGAN = Path(__file__).parent / "stgan-tiny"


def tiny_attgan(folder, epoch=49, **setting):
    """Of width 2, with one shortcut and no injection."""
    torch.manual_seed(epoch)
    network = nn.Module()
    network.enc_layers, network.dec_layers = nn.ModuleList(), nn.ModuleList()

    def add(to, *layers):
        to.append(nn.ModuleDict({"layers": nn.Sequential(*layers)}))

    for inputs, outputs in [(3, 2), (2, 4), (4, 8), (8, 16), (16, 32)]:
        add(network.enc_layers, nn.Conv2d(inputs, outputs, 4, 2, 1, bias=False), nn.BatchNorm2d(outputs))
    for inputs, outputs in [(45, 32), (48, 16), (16, 8), (8, 4)]:
        add(network.dec_layers, nn.ConvTranspose2d(inputs, outputs, 4, 2, 1, bias=False), nn.BatchNorm2d(outputs))
    add(network.dec_layers, nn.ConvTranspose2d(4, 3, 4, 2, 1))
    (folder / "checkpoint").mkdir(parents=True, exist_ok=True)
    torch.save({"G": network.state_dict(), "D": {}}, folder / f"checkpoint/weights.{epoch}.pth")
    usual = {"attrs": ATTRIBUTES, "img_size": 128, "enc_dim": 2, "dec_dim": 2, "shortcut_layers": 1, "inject_layers": 0}
    (folder / "setting.txt").write_text(json.dumps(usual | setting))
    return folder
