"""Random nights of the real flow, against a model that knows only the rules of a rerun."""

import shutil
import tempfile
from pathlib import Path
from unittest.mock import patch

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from agefm.infra.dest.destination import Destination
from agefm.infra.dest.refusals import stronger
from agefm.schemas.errors import RunStopped
from agefm_core.options import Options
from tests.support.failing_storage import Crash, Failing
from tests.support.results import assert_rows_are_true, consistent, published
from tests.support.runs import night, refuse, result_of

NAMES = st.sampled_from(["a.jpg", "b.jpg", "c.jpg", "d/e.jpg", "d/f.jpg", "g.jpg"])
CONTENTS = st.sampled_from([b"face 1", b"face 2", b"face 3", b"stubborn", b"weak 1", b"view 1", b"bad 1"])
CHOICES = {
    "seed": st.integers(0, 1),
    "keep_faceless": st.booleans(),
    "on_weak": st.sampled_from(["withhold", "cover", "keep"]),
    "format": st.sampled_from(["jpeg", "png"]),
    "strength": st.sampled_from(["balanced", "strong"]),
    "recognisers": st.sampled_from([{}, {"mobileface": "held_out"}]),
}
FLAGS = st.lists(st.sampled_from(sorted(CHOICES)), max_size=2).flatmap(
    lambda names: st.fixed_dictionaries({name: CHOICES[name] for name in names})
)
FAULTS = st.none() | st.tuples(st.integers(4, 45), st.booleans())


class Archive(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp())
        self.dest = self.root / "out"
        self.files, self.hidden, self.remembered = {}, set(), {}
        self.refused, self.refused_copies = set(), set()
        self.may_go = set()  # the next night may finish what a stopped one began
        self.last = None  # the files and options of the last night, if it finished
        self.no_sync = patch("os.fsync")
        self.no_sync.start()

    def teardown(self):
        self.no_sync.stop()
        shutil.rmtree(self.root)

    @initialize(contents=st.lists(CONTENTS, min_size=4, max_size=4))
    def start(self, contents):
        for name, content in zip(("a.jpg", "b.jpg", "d/e.jpg", "d/f.jpg"), contents, strict=True):
            self.write(name, content)
        (self.root / "in/always.jpg").write_bytes(b"always")
        self.protect({}, False, False, None)

    @rule(name=NAMES, content=CONTENTS)
    def write(self, name, content):
        self.remove(name)
        (self.root / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / "in" / name).write_bytes(content)
        self.files[name] = content

    @rule(name=NAMES)
    def remove(self, name):
        (self.root / "in" / name).unlink(missing_ok=True)
        self.files.pop(name, None)
        self.hidden.discard(name)

    @rule(old=NAMES, new=NAMES)
    def rename(self, old, new):
        if content := self.files.get(old):
            self.remove(old)
            self.write(new, content)

    @rule(name=NAMES)
    def hide_or_show(self, name):
        if name in self.hidden:
            self.write(name, self.files[name])
        elif name in self.files:
            (self.root / "in" / name).unlink()
            (self.root / "in" / name).symlink_to("a disk that is away")
            self.hidden.add(name)

    @precondition(lambda self: self.last)
    @rule(data=st.data())
    def evaluation_matches(self, data):
        copies = {name: copy for name, copy in self.copies().items() if not copy.startswith((b"plain", b"covered"))}
        if name := data.draw(st.sampled_from(sorted(copies.keys() - {"always.jpg"}) or [None])):
            refuse(self.root, name)
            self.refused.add(source_of(copies[name]))
            self.refused_copies.add(copies[name])

    @rule(flags=FLAGS, prune=st.booleans(), exclude=st.booleans(), fault=FAULTS)
    def protect(self, flags, prune, exclude, fault):
        before, last, self.last = self.copies(), self.last, None
        options = Options(**self.remembered | flags)
        wanted = {name: content for name, content in self.files.items() if not (exclude and name.startswith("d/"))}
        dest = fault and Failing(self.dest, *fault)
        try:
            done = night(self.root, dest, prune=prune, exclude=["in\\d "] * exclude, **flags)
        except (Crash, OSError, RunStopped):
            assert fault
            done = None
        assert_rows_are_true(self.dest)
        after = self.copies()
        for name, copy in before.items():  # a copy goes only for a reason
            content = source_of(copy)
            is_pruned = prune and name not in wanted
            is_other = name in wanted and name not in self.hidden and wanted[name] != content
            is_against = name in wanted and (content in self.refused or self.expected(name, content, options) is None)
            if is_pruned or is_other or is_against:
                self.may_go.add(name)
            assert name in after or name in self.may_go, name
        assert not {name for name, copy in after.items() if copy in self.refused_copies and before.get(name) != copy}
        if not done:
            if self.has_remembered(options):
                self.remembered |= flags
            return
        self.remembered |= flags
        self.may_go = set()
        self.check_finished(done, before, after, wanted, options, prune, last)
        self.last = (
            {name: content for name, content in wanted.items() if name not in self.hidden},
            options,
            {*self.refused_copies},
        )

    @rule(on_weak=CHOICES["on_weak"], data=st.data())
    def quiet_night_and_evaluation(self, on_weak, data):
        """Makes covers and repeated refusals common."""
        self.protect({"on_weak": on_weak}, False, False, None)
        self.evaluation_matches(data)

    def check_finished(self, done, before, after, wanted, options, prune, last):
        photos = consistent(self.dest)
        readable = {name: content for name, content in wanted.items() if name not in self.hidden}
        for name, content in readable.items():
            assert after.get(name) == self.expected(name, content, options), name
        assert not (prune and after.keys() - {*wanted, "always.jpg"})
        statuses = [row["status"] for row in photos.values()]
        assert done.summary.statuses == {status: statuses.count(status) for status in done.summary.statuses}
        assert not done.summary.set_aside
        if not last:
            return
        assert sum(done.summary.removed.values()) == len(before.keys() - after.keys())
        files, earlier, refused_then = last
        for name in readable.keys() & done.opened:  # nothing is opened only to give the copy that it has
            content = readable[name]
            left = (at for at, old in files.items() if old == content and at not in self.hidden)
            has_moved = any(at not in self.files or wanted.get(at, content) != content for at in left)
            if (files.get(name) == content or has_moved) and refused_then == self.refused_copies:
                copy = self.expected(name, content, options)
                assert copy is None or copy != self.expected(name, content, earlier), name

    def expected(self, name, content, options):
        is_refused = content in self.refused
        result = result_of(name, content, stronger(options) if is_refused else options)
        return result.data if result.status != "weak" and result.data not in self.refused_copies else None

    def has_remembered(self, options):
        stored = Destination(str(self.dest)).last_settings
        return Options(**{name: stored[name] for name in stored.keys() - {"exclude"}}) == options

    def copies(self):
        """By the name of their source. While a photo is converted it can have two, and then either will do."""
        return {name.replace(".png", ".jpg"): copy for name, copy in published(self.dest).items()}


def source_of(copy):
    return copy.removesuffix(b" as png").rpartition(
        b"one" if b"one" in copy else b"two" if b"two" in copy else b"plain "
    )[2]


TestArchive = Archive.TestCase
TestArchive.settings = settings(
    derandomize=True,
    max_examples=30,
    stateful_step_count=25,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
