"""A loaded recogniser: crops in, embeddings and similarities out."""

import logging
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import import_module

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from agefm_core.arrays import Pixels
from agefm_core.device.batched import Pass, run_batched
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


def as_images(crops: Tensor) -> Tensor:
    """From N x H x W x 3 bytes to N x 3 x H x W, from 0 to 1."""
    return crops.permute(0, 3, 1, 2).float() / 255


def to_tensor(crops: Sequence[Pixels], device: torch.device) -> Tensor:
    return as_images(torch.from_numpy(np.stack(crops)).to(device))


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

    def embed(self, crops: Sequence[Pixels]) -> Tensor:
        return embed_together([self], [{self.name: one} for one in crops])[self.name]

    def similarity(self, first: Tensor, second: Tensor) -> Tensor:
        """Row against row."""
        if self.spec.metric == "cosine":
            return (first * second).sum(-1)
        return 1 - torch.linalg.vector_norm(first - second, dim=-1)


@cache
def load_recogniser(spec: RecogniserSpec, device: str) -> Recogniser:
    """Takes a spec of `pack_for(options).recognisers`."""
    return Recogniser(spec, device)


def embed_together(recognisers: Sequence[Recogniser], faces: Sequence[Mapping[str, Pixels]]) -> dict[str, Tensor]:
    """Each recogniser's embeddings of its own crops, on the CPU. A crop that several of them see travels once."""
    specs = tuple(one.spec.without_thresholds() for one in recognisers if one.spec.loader != ONNX)
    columns = [[face[name] for face in faces] for name in _by_crop(specs).values()]
    results = run_batched(_embedding, (specs,), columns, str(recognisers[0].device)) if specs else []
    embedded = {spec.name: torch.from_numpy(result.copy()) for spec, result in zip(specs, results, strict=True)}
    for one in (one for one in recognisers if one.name not in embedded):  # onnxruntime has only this process's cores
        embedded[one.name] = torch.cat([one(to_tensor([face[one.name]], one.device)) for face in faces]).cpu()
    return embedded


def _by_crop(specs: Sequence[RecogniserSpec]) -> dict[tuple[Alignment, int], str]:
    return {(spec.alignment, spec.size): spec.name for spec in specs}


def _embedding(specs: tuple[RecogniserSpec, ...], device: str) -> Pass:
    recognisers = [load_recogniser(spec, device) for spec in specs]

    def embed(*crops: Tensor) -> list[Tensor]:
        images = dict(zip(_by_crop(specs), map(as_images, crops), strict=True))
        return [one(images[one.spec.alignment, one.spec.size]) for one in recognisers]

    return Pass(embed)


def are_static(specs: Sequence[RecogniserSpec]) -> bool:
    """An ONNX model's verdicts come from onnxruntime, on the host."""
    return all(spec.loader != ONNX for spec in specs)
