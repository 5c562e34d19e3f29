"""A loaded recogniser: crops in, embeddings and similarities out."""

import logging
from collections.abc import Sequence
from functools import cache
from importlib import import_module

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from agefm_core.arrays import Pixels
from agefm_core.faces.detection import Detection
from agefm_core.faces.geometry import Alignment, crop, frame_of
from agefm_core.gpu import GPU, gpu_fault, has_gpu
from agefm_core.models.sanity_check import checked_onnx_model, sample_inputs
from agefm_core.models.specs import ONNX, Protocol, RecogniserSpec
from agefm_core.models.weights import locate
from agefm_core.networks.recognisers.onnx_network import OnnxNetwork
from agefm_core.networks.tuning import tuned


@cache
def default_device() -> str:
    if not (torch.cuda.is_available() or has_gpu()):
        return "cpu"
    if fault := gpu_fault():
        logging.getLogger(__name__).warning("Working on the CPU: %s", fault)
    return "cpu" if fault else GPU


def faces_per_pass(device: torch.device) -> int:
    """Small batches stay in a CPU's cache; a GPU needs large ones."""
    return 16 if device.type == "cpu" else 128


def to_tensor(crops: Sequence[Pixels], device: torch.device) -> Tensor:
    """N x 3 x H x W, from 0 to 1."""
    return torch.from_numpy(np.stack(crops)).to(device).permute(0, 3, 1, 2).float() / 255


@cache
def _mean_and_std(spec: RecogniserSpec, device: torch.device) -> Tensor:
    return torch.tensor([spec.mean, spec.std], device=device).view(2, 1, 3, 1, 1)


def normalised(spec: RecogniserSpec, images: Tensor) -> Tensor:
    mean, std = _mean_and_std(spec, images.device)
    return (images - mean) / std


@cache
def load_network(spec: RecogniserSpec, device: str) -> nn.Module:
    if spec.loader == ONNX:
        samples = torch.from_numpy(sample_inputs(spec)[:, 0]).to(device)
        return OnnxNetwork(checked_onnx_model(spec, torch.get_num_threads()), spec.bgr, samples)
    module, function = spec.loader.split(":")
    network = getattr(import_module(f"agefm_core.networks.recognisers.{module}"), function)(locate(spec.weights))
    return tuned(network, device, spec.prefers_bfloat16)


class Recogniser:
    def __init__(self, spec: RecogniserSpec, device: str) -> None:
        self.spec = spec
        self.name = spec.name
        self.device = torch.device(device)
        self.network = load_network(spec.without_thresholds(), device)

    def __call__(self, images: Tensor) -> Tensor:
        """Differentiable embeddings of aligned crops, RGB from 0 to 1."""
        embeddings = self.features(images)
        return functional.normalize(embeddings) if self.spec.metric == "cosine" else embeddings

    def features(self, images: Tensor) -> Tensor:
        """The embeddings before they are normalised."""
        return self.network(normalised(self.spec, images))

    def require_gradient(self) -> None:
        """Converts an ONNX model now, so that one which cannot be a surrogate is refused before any photo."""
        if isinstance(self.network, OnnxNetwork):
            self.network.converted()

    def alignment(self, protocol: Protocol) -> Alignment:
        return self.spec.alignment if protocol == "aligned" else "ffhq"

    def crop(self, photo: Pixels, face: Detection, protocol: Protocol = "aligned") -> Pixels:
        return crop(photo, frame_of(face, self.alignment(protocol)), self.spec.size)

    @torch.no_grad()
    def embed(self, crops: Sequence[Pixels]) -> Tensor:
        step = faces_per_pass(self.device)
        return torch.cat([self(to_tensor(crops[at : at + step], self.device)) for at in range(0, len(crops), step)])

    def similarity(self, first: Tensor, second: Tensor) -> Tensor:
        """Row against row."""
        if self.spec.metric == "cosine":
            return (first * second).sum(-1)
        return 1 - torch.linalg.vector_norm(first - second, dim=-1)


@cache
def load_recogniser(spec: RecogniserSpec, device: str) -> Recogniser:
    """Takes a spec of `pack_for(options).recognisers`."""
    return Recogniser(spec, device)
