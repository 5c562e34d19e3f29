"""DINOv2-small as timm builds it, with the makers' weights: RGB in [0, 1] at any size in, 384 values out."""

from collections import defaultdict
from pathlib import Path

import timm
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from timm.layers import resample_abs_pos_embed
from torch import Tensor, nn
from torchvision.transforms import InterpolationMode, Normalize, Resize

from agefm_core.networks.checkpoint import frozen, read_state, reading

SIDE, PATCH = 224, 14
TIMM_NAMES = {
    "embeddings.cls_token": "cls_token",
    "embeddings.position_embeddings": "pos_embed",
    "embeddings.patch_embeddings.projection": "patch_embed.proj",
    "encoder.layer": "blocks",
    "attention.attention.query": "attn.qkv",
    "attention.attention.key": "attn.qkv",
    "attention.attention.value": "attn.qkv",
    "attention.output.dense": "attn.proj",
    "layer_scale1.lambda1": "ls1.gamma",
    "layer_scale2.lambda1": "ls2.gamma",
    "layernorm": "norm",
}


def _for_timm(state: dict[str, Tensor]) -> dict[str, Tensor]:
    del state["embeddings.mask_token"]  # used only in training
    parts = defaultdict(list)
    # timm joins query, key and value in one layer, in that order.
    for key in sorted(state, key=lambda key: (".value." in key, ".key." in key)):
        name = key
        for theirs, timms in TIMM_NAMES.items():
            name = name.replace(theirs, timms)
        parts[name].append(state[key])
    mapped = {name: torch.cat(tensors) for name, tensors in parts.items()}
    mapped["pos_embed"] = resample_abs_pos_embed(mapped["pos_embed"], [SIDE // PATCH] * 2, antialias=False)
    return mapped


def load(path: Path) -> nn.Module:
    """The whole image is resized, with no centre crop. The feature is the class token."""
    network = timm.create_model("vit_small_patch14_dinov2", img_size=SIDE)
    with reading(path, "DINOv2-small"):
        network.load_state_dict(_for_timm(read_state(path)))
    resize = Resize((SIDE, SIDE), InterpolationMode.BICUBIC)
    return frozen(nn.Sequential(resize, Normalize(IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD), network))
