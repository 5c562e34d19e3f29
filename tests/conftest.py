import os
from pathlib import Path

import pytest

from tests.support.faulty_proxy import proxy  # noqa: F401
from tests.support.s3_server import bucket, s3_server  # noqa: F401


def folder_from(variable, what):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} does not name a folder with {what}")
    return Path(os.environ[variable]).resolve()


@pytest.fixture(scope="session")
def model_dir():
    return folder_from("AGEFM_MODEL_DIR", "the standard pack")


@pytest.fixture(scope="session")
def data_dir():
    return folder_from("AGEFM_TEST_DATA", "the labelled test photos")


@pytest.fixture(scope="session")
def parity_dir():
    return folder_from("AGEFM_TEST_PARITY", "the parity vectors")
