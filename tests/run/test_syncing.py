"""Whatever a step of publishing relies on has reached the disk before that step."""

import os
import sys
from pathlib import Path

import pytest

import polarfilter as pf

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="names an open file by /proc")

LARGE = pf.Filter(pf.keep(pf.field("n").range(">1")))


@pytest.fixture
def steps(here, monkeypatch):
    """Each sync and move, with its paths."""
    taken, fsync, replace = [], os.fsync, os.replace

    def syncing(descriptor):
        fsync(descriptor)
        taken.append(("sync", os.path.relpath(os.readlink(f"/proc/self/fd/{descriptor}"))))

    def moving(source, target):
        replace(source, target)
        taken.append(("move", os.path.relpath(source), os.path.relpath(target)))

    monkeypatch.setattr(os, "fsync", syncing)
    monkeypatch.setattr(os, "replace", moving)
    for day in "12":
        Path(f"in/day={day}").mkdir(parents=True)
        Path(f"in/day={day}/a.csv").write_text("n\n1\n2\n")
    return taken


def moved_to(steps, target):
    return next(at for at, step in enumerate(steps) if step[2:] == (target,))


def test_a_file_is_synced_before_its_move_and_its_folders_after(steps):
    LARGE.run("in", "new/er/kept.csv")
    at = moved_to(steps, "new/er/kept.csv")
    assert ("sync", steps[at][1]) in steps[:at]
    assert {("sync", "new/er"), ("sync", "new"), ("sync", ".")} <= set(steps[at:])


def test_a_folder_is_synced_step_by_step(steps):
    LARGE.run("in", "out/")
    commit, manifest = (moved_to(steps, f"out/.polarfilter/{name}.json") for name in ("next", "manifest"))
    success = steps.index(("sync", "out/_SUCCESS"))
    for day in "12":
        at = moved_to(steps, f"out/day={day}/a.csv")
        assert {("sync", steps[at][1]), ("sync", "out/.polarfilter/staged")} <= set(steps[:commit])
        assert {("sync", "out"), ("sync", "out/.polarfilter")} <= set(steps[commit:at])
        assert {("sync", f"out/day={day}"), ("sync", "out")} <= set(steps[at:manifest])
    assert ("sync", steps[manifest][1]) in steps[:manifest]
    assert ("sync", "out/.polarfilter") in steps[manifest:success]


@pytest.mark.parametrize("rows", [1, 50_000])
def test_a_staged_file_is_either_synced_or_checked(rows, steps):
    Path("in/day=1/a.csv").write_text("n\n" + "2\n" * rows)
    with pytest.raises(pf.TooManyRejected):
        LARGE.run("in", "out/", max_rejected=0)
    for path in Path("out/.polarfilter/staged").iterdir():
        if path.suffix != ".json" and ("sync", str(path)) not in steps:
            path.write_bytes(bytes(path.stat().st_size))
    assert LARGE.run("in", "out/", resume=True).resumed == (rows > 1)
    assert Path("out/day=1/a.csv").read_text() == "n\n" + "2\n" * rows


def test_a_sync_that_fails_while_the_file_is_being_written_fails_the_run(here, monkeypatch):
    failures = [OSError(5, "Input/output error")]

    def failing_once(descriptor):
        if failures:
            raise failures.pop()

    monkeypatch.setattr("polarfilter.files.stores.disk._SYNC_BYTES", 1)
    monkeypatch.setattr(os, "fsync", failing_once)
    Path("rows.csv").write_text("n\n1\n")
    with pytest.raises(pf.DataError, match=r"late\.csv: .*Input/output error"):
        pf.Filter().run("rows.csv", "late.csv")
    assert not Path("late.csv").exists()
