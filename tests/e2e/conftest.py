import os
from pathlib import Path

import pytest

from agefm.infra.services import services


@pytest.fixture(scope="session")
def faults(tmp_path_factory):
    """The folder that arms the faults of hooks/sitecustomize.py. No process may have reached beyond this machine."""
    folder = tmp_path_factory.mktemp("faults")
    yield folder
    attempts = folder / "connections"
    assert not attempts.exists(), attempts.read_text()


@pytest.fixture
def arm(faults):
    """Arms a fault to come after so many steps, for this test alone. Returns its file."""
    before = set(faults.iterdir())

    def armed(fault, after=0):
        (faults / fault).write_bytes(b"." * after)
        return faults / fault

    yield armed
    for file in set(faults.iterdir()) - before - {faults / "connections"}:
        file.unlink(missing_ok=True)


@pytest.fixture(scope="session")
def cold_environment(faults, s3_server, tmp_path_factory):
    """What a command sees when no Prefect and no Ray are configured."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("PREFECT_", "RAY_", "DO_NOT"))}
    return kept | {
        "PYTHONPATH": str(Path(__file__).parents[1] / "support/hooks"),
        "AGEFM_TEST_FAULTS": str(faults),
        "AWS_MAX_ATTEMPTS": "2",  # so that an outage is short
        "PREFECT_HOME": str(tmp_path_factory.mktemp("prefect")),
    }


@pytest.fixture(scope="session")
def servers(cold_environment):
    """One Prefect server and one Ray for the tests in this process. Yields an environment that selects them."""
    import ray
    from prefect import settings

    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("RAY_ADDRESS", raising=False)
        for name in ("PYTHONPATH", "AGEFM_TEST_FAULTS", "AWS_MAX_ATTEMPTS"):
            patch.setenv(name, cold_environment[name])
        with settings.temporary_settings(restore_defaults=[settings.PREFECT_API_URL]), services():
            yield cold_environment | {
                "PREFECT_API_URL": settings.PREFECT_API_URL.value(),
                "PREFECT_API_AUTH_STRING": settings.PREFECT_API_AUTH_STRING.value(),
                "RAY_ADDRESS": ray.get_runtime_context().gcs_address,
                "RAY_AUTH_MODE": os.environ.get("RAY_AUTH_MODE", "token"),
                "RAY_AUTH_TOKEN": os.environ["RAY_AUTH_TOKEN"],
                "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            }
