"""A made-up school archive, protected by the real flow with the stand-in for the pixel work, and its page."""

import io
import sys
import zlib
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import httpx
import pytest
from PIL import Image

from agefm.infra.dest.reader import open_result
from agefm.infra.review.server import serving
from agefm.infra.review.session import Session
from agefm.infra.storage import open_storage
from tests.infra.report.conftest import browser  # noqa: F401
from tests.support import runs

ODD_NAME = "<img src=x onerror=alert(1)> & #1?.jpg"
# By path, the stand-in's word for what becomes of the photo, and its face's confidence and SSIM.
PHOTOS = {
    "class/weak.jpg": ("weak", 1, 0.9),
    "class/broken.jpg": ("bad", 1, 1),
    "grounds/lawn.jpg": ("view", 1, 1),
    "grounds/Schülerin.tif": ("view", 1, 1),
    "play/stubborn.jpg": ("stubborn", 1, 0.95),
    "play/statue.jpg": ("plain", 0.6, 0.97),
    "play/marked.jpg": ("plain", 1, 0.8),
    ODD_NAME: ("plain", 1, 0.99),
}
# In place of `agefm`: the same flow in a process of its own, which waits for the file `go` before its first shard.
STAND_IN = f"""
import sys, time, pathlib
sys.path.insert(0, {str(Path(__file__).parents[3])!r})
from tests.infra.review.conftest import protect
_, command, source, dest, flag = sys.argv
root = pathlib.Path(dest).parent
assert (command, source, flag) == ("protect", str(root / "in"), "--decided")
def wait():
    while not (root / "go").exists():
        time.sleep(0.05)
protect(root, before_shard=wait, decided=True)
"""


def picture(name, size=(200, 100), format="JPEG", **options):
    colour = tuple(zlib.crc32(name.encode()).to_bytes(4)[:3])
    Image.new("RGB", size, colour).save(file := io.BytesIO(), format, **options)
    return file.getvalue() + name.encode()


def protect(root, **settings):
    """Every face is at 0,0,50,50, and every copy is half the size of its original."""
    real = runs.followed

    def followed(name, data, options, instructions):
        word, confidence, ssim = PHOTOS.get(name, ("plain", 1, 0.99))
        result = real(name, word.encode(), options, instructions)
        faces = tuple(replace(face, confidence=confidence, ssim=ssim) for face in result.faces)
        return replace(result, faces=faces, data=result.data and picture(f"{result.data} {name}", (100, 50)))

    with patch.object(runs, "followed", followed):
        return runs.night(root, **settings)


def fill(root):
    source = open_storage(f"{root}/in")
    for path in PHOTOS:
        source.write(path, picture(path, format="TIFF" if path.endswith(".tif") else "JPEG"))
    protect(root)
    return root


@pytest.fixture
def school(tmp_path):
    return fill(tmp_path)


@contextmanager
def served(dest, agefm=(sys.executable, "-c", STAND_IN), found=None):
    session = Session(open_result(str(dest)), agefm, "Ms Okafor", found)
    session.index.refresh_soon().join()
    with serving(session) as address, httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
        yield client


@pytest.fixture
def serve():
    """Gives a client of a new server, whose `base_url` is the page's address."""
    with ExitStack() as servers:
        yield lambda *args, **options: servers.enter_context(served(*args, **options))
