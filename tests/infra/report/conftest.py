import shutil

import pytest

from tests.infra.audit.conftest import result  # noqa: F401

QUIET = "--disable-background-networking --disable-component-update --disable-sync --no-first-run --disable-quic"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not shutil.which("chromium"):
        pytest.skip("chromium is not on PATH")
    # For the module only: while Playwright runs, its event loop would get in Prefect's way.
    with (
        playwright.sync_playwright() as driver,
        driver.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET.split()) as launched,
    ):
        yield launched
