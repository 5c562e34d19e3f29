"""An audit takes no lock. A run that writes meanwhile raises no alarm, and hides no damage."""

import threading
from itertools import count

import pytest

from agefm.infra.audit import commits, ranges
from agefm.infra.audit.full import audit
from agefm.infra.dest.manifest import OldRow
from agefm.infra.storage.local import LocalStorage
from agefm_core.errors import UsageError
from tests.infra.audit.results import FIRST, SECOND, Result, protected

OLD = [OldRow("a.png", "first", "photos/a.png"), *(OldRow(path, "second", f"photos/{path}") for path in SECOND)]
NEW = {"a.png": protected(), "new.png": protected()} | dict.fromkeys(SECOND, SECOND["bad.png"])


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(commits, "_POLL_SECONDS", 0.01)
    monkeypatch.setattr(
        ranges, "RangeChecks", type("RangeChecks", (), {"check": lambda *_: []})
    )  # a value is never in flux
    monkeypatch.setattr("os.fsync", lambda _: None)


def failed(record):
    return {check.name: check.examples for check in record.failed}


def redo(result, midway=lambda: None):
    result.run({}).commit("third", NEW, OLD, midway)


@pytest.mark.parametrize("damaged", [False, True])
def test_a_whole_commit_may_fall_before_any_read_of_the_audit(tmp_path, monkeypatch, damaged):
    monkeypatch.setattr("agefm.infra.dest.reader._THREADS", 1)
    for moment in count():
        result, calls = Result(tmp_path / str(moment)).run({"first": FIRST, "second": SECOND}), count()
        if damaged:
            result.storage.write("photos/trip/group.png", result.storage.read("photos/trip/group.png")[::-1])
            result.storage.write("photos/stray.png", b"x")

        def interrupted(method, result=result, calls=calls, moment=moment):
            def call(storage, *args, **kwargs):
                if storage is not result.storage and next(calls) == moment:
                    redo(result)
                return method(storage, *args, **kwargs)

            return call

        with monkeypatch.context() as patch:
            for name in ("read", "walk"):
                patch.setattr(LocalStorage, name, interrupted(getattr(LocalStorage, name)))
            record = audit(result.dest)
        assert {check.name: check.findings for check in record.failed} == (
            {"hashes": 1, "unlisted": 1} if damaged else {}
        ), moment
        if next(calls) <= moment:
            break
    assert moment > 20


def test_the_audit_may_start_after_any_write_of_a_commit(tmp_path, monkeypatch):
    for moment in count():
        result, calls = Result(tmp_path / str(moment)).run({"first": FIRST, "second": SECOND}).run({}), count()
        records, waiting = [], threading.Event()

        def run_audit(result=result, records=records, waiting=waiting):
            records.append(audit(result.dest))
            waiting.set()

        auditor = threading.Thread(target=run_audit)

        def paused(method, calls=calls, moment=moment, auditor=auditor, waiting=waiting):
            def call(*args):
                method(*args)
                if next(calls) == moment:
                    auditor.start()
                    assert waiting.wait(60)

            return call

        monkeypatch.setattr(commits.time, "sleep", lambda _, waiting=waiting: waiting.set())
        for name in ("write", "delete", "move"):
            setattr(result.storage, name, paused(getattr(result.storage, name)))
        with result.storage.lock():
            result.commit("third", NEW, OLD)
        if not auditor.ident:
            break
        auditor.join()
        assert failed(records[0]) == {}, moment
    assert moment > 10


def test_what_a_dead_run_left_is_a_finding(root):
    result = Result(root).run({"first": FIRST})

    def look():
        assert failed(audit(result.dest)) == {
            "unlisted": ["photos/new.png: No row lists this file"],
            "commits": [".agefm/journal/second.json was left open"],
        }

    result.commit("second", {"new.png": protected()}, midway=look)


def test_a_commit_that_never_ends_leaves_no_verdict(result, monkeypatch):
    monkeypatch.setattr(commits, "PATIENCE_SECONDS", 0)
    with result.storage.lock(), pytest.raises(UsageError, match="no verdict"):
        result.commit("third", {}, midway=lambda: audit(result.dest))
