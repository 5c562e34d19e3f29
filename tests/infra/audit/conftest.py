import pytest

from tests.infra.audit.results import FIRST, SECOND, Result


@pytest.fixture
def result(tmp_path):
    return Result(tmp_path).run({"first": FIRST, "second": SECOND})
