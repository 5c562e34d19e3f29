import pytest


@pytest.fixture(params=["local", "s3"])
def root(request, tmp_path):
    """An empty place in each kind of storage."""
    return str(tmp_path) if request.param == "local" else f"s3://{request.getfixturevalue('bucket')}/a [b]"
