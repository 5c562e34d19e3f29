import pytest

from tests.audit.results import FIRST, SECOND, Result
from tests.infra.conftest import bucket, root, s3_server  # noqa: F401


@pytest.fixture
def result(tmp_path):
    return Result(tmp_path).run({"first": FIRST, "second": SECOND})
