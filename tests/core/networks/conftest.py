from functools import cache

import cv2
import pytest
import torch
from skimage import data

from agefm_core.models import catalogue
from agefm_core.models.weights import locate
from agefm_core.networks.generators import taef2
from agefm_core.networks.recognisers import dlib_resnet, edgeface, facenet, mobilefacenet

NETWORKS = {
    "facenet": (facenet.load, catalogue.FACENET),
    "mobilefacenet": (mobilefacenet.load, catalogue.MOBILEFACENET),
    "edgeface_xs": (edgeface.load_xs, catalogue.EDGEFACE_XS),
    "edgeface_xxs": (edgeface.load_xxs, catalogue.EDGEFACE_XXS),
    "dlib": (dlib_resnet.load, catalogue.DLIB_RESNET),
    "encoder": (taef2.load_encoder, catalogue.TAEF2_ENCODER),
    "decoder": (taef2.load_decoder, catalogue.TAEF2_DECODER),
}


@pytest.fixture(params=NETWORKS)
def name(request):
    return request.param


@pytest.fixture
def loader(name):
    return NETWORKS[name][0]


@pytest.fixture(scope="session")
def path_of(request):
    def find(name):
        file = NETWORKS[name][1]
        if not file.package:
            request.getfixturevalue("model_dir")
        return locate(file)

    return find


@pytest.fixture(scope="package")
def network(path_of):
    return cache(lambda name: NETWORKS[name][0](path_of(name)))


@pytest.fixture(scope="session")
def face():
    """The astronaut's face at a given side, as a batch of one in [0, 1]."""

    def at(side):
        pixels = cv2.resize(data.astronaut()[50:190, 155:295], (side, side), interpolation=cv2.INTER_AREA)
        return torch.from_numpy(pixels).permute(2, 0, 1)[None].contiguous() / 255

    return at
