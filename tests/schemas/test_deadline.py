import time
from datetime import UTC, datetime, timedelta

import pytest

import agefm
from agefm.schemas.settings import Settings
from agefm_core.errors import UsageError


@pytest.fixture(autouse=True)
def in_new_york():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "America/New_York")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("start", "deadline", "hours"),
    [
        ("2026-06-01T22:00-04:00", "8h", 8),
        ("2026-06-01T22:00-04:00", " 1H 30min ", 1.5),
        ("2026-06-01T22:00-04:00", timedelta(hours=2), 2),
        ("2026-06-01T22:00-04:00", "06:00", 8),
        ("2026-06-01T05:00-04:00", "6:00", 1),
        ("2026-06-01T06:00-04:00", "06:00", 24),
        ("2026-06-01T22:00-04:00", "06:00 europe/berlin", 2),
        ("2026-06-01T22:00-04:00", "2026-06-02 01:00", 3),
        ("2026-06-01T22:00-04:00", "2026-06-02T06:00Z", 4),
        # The nights in which the clocks change.
        ("2026-03-07T22:00-05:00", "06:00", 7),
        ("2026-10-31T22:00-04:00", "06:00", 9),
        ("2026-10-31T22:00-04:00", "8h", 8),
        ("2026-10-24T22:00+02:00", "06:00 Europe/Berlin", 9),
    ],
)
def test_deadlines(start, deadline, hours):
    start = datetime.fromisoformat(start).astimezone(UTC)
    assert Settings.load(deadline=deadline).deadline_after(start) - start == timedelta(hours=hours)


@pytest.mark.parametrize(
    "deadline", ["", "8", 360, "0h", "-1h", "25:00", "6pm", "6:00 pm", "06:00 Mars/Base", "20260602", "9" * 30 + "h"]
)
def test_anything_else_is_refused_with_advice(deadline):
    with pytest.raises(UsageError, match=r"deadline cannot be .*(give a time of day|no time|not a time zone)"):
        Settings.load(deadline=deadline)


def test_a_toml_time_needs_no_quotes(tmp_path):
    (tmp_path / "night.toml").write_text("deadline = 06:00:00")
    assert Settings.load(tmp_path / "night.toml").deadline == "06:00:00"


def test_a_deadline_that_has_passed_is_a_wrong_call(tmp_path):
    with pytest.raises(UsageError, match="has passed"):
        agefm.protect(tmp_path, tmp_path / "out", deadline="2020-01-01 06:00")
