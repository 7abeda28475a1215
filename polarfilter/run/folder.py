"""An output folder. Its files are staged, and published together; a manifest says which ones are ours."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from polarfilter.engine.tally import Tally
from polarfilter.errors import DataError
from polarfilter.files import storage
from polarfilter.files.output import write_whole
from polarfilter.run.tasks import Staged, Task

SUCCESS = "_SUCCESS"


class Folder:
    def __init__(self, name: str) -> None:
        self.name, self.path = name.rstrip("/"), storage.real(name)
        self.staging = f"{self.path}/.polarfilter/staged"
        self._manifest = f"{self.path}/.polarfilter/manifest.json"

    @contextmanager
    def held(self) -> Iterator["Folder"]:
        """Read the folder's state, and keep other runs on this machine out of it."""
        local = not storage.is_remote(self.path)
        existed = not local or os.path.exists(self.path)
        with storage.blaming(self.name):
            storage.make_parent(self.staging)
            lock = os.open(self.path, os.O_RDONLY) if local and sys.platform != "win32" else None
        try:
            if lock is not None:
                _lock(lock, self.name)
            self._present = storage.walk(self.path)
            stored = self._read(self._manifest) if ".polarfilter/manifest.json" in self._present else {}
            self._files: dict[str, dict[str, Any]] = stored.get("files", {})
            self.finished_now: str | None = stored.get("now")
            self.unfinished_now: str | None = (
                self._read(f"{self.staging}/now") if ".polarfilter/staged/now" in self._present else None
            )
            yield self
        finally:
            for empty in [self.staging, os.path.dirname(self.staging), *[self.path] * (not existed)] if local else ():
                with suppress(OSError):
                    os.rmdir(empty)
            if lock is not None:
                os.close(lock)

    @staticmethod
    def _read(path: str) -> Any:
        try:
            return json.loads(storage.read_bytes(path))
        except ValueError:
            raise DataError(f"{path}: this record of an earlier run is damaged; empty the output folder") from None

    def _is_ours(self, relative: str) -> bool:
        """Whether a file is as we left it. A copy of the folder has other times, so only its size counts."""
        return self._present[relative].size in self._files.get(relative, {}).get("sizes", ())

    def check(self, outputs: Sequence[tuple[Task, Staged]], is_input: Callable[[str], bool]) -> None:
        """Refuse to replace a file that is someone else's, or that came from outside this run's input."""
        sources: dict[str, str] = {}
        for task, staged in outputs:
            name, relative = staged.target.name, staged.relative
            if sources.setdefault(relative, task.file.name) != task.file.name:
                raise DataError(f"{name}: both {sources[relative]} and {task.file.name} would be written here")
            if relative in self._present and not self._is_ours(relative):
                raise DataError(
                    f"{name}: polarfilter did not write this file, and will not replace it; choose another folder"
                )
            if relative in self._present and not is_input(source := self._files[relative]["source"]):
                raise DataError(
                    f"{name}: this holds the rows of {source}, which is not part of this input; choose another folder"
                )

    def finished(self, task: Task, staged: Staged) -> Tally | None:
        """The tally of a task whose output is staged or published already."""
        if all(path.removeprefix(f"{self.path}/") in self._present for path in (staged.data, staged.record)):
            return Tally.from_json(self._read(staged.record))
        entry, stamp = self._files.get(staged.relative, {}), self._present.get(staged.relative)
        return (
            Tally.from_json(entry["tally"])
            if stamp and entry.get("key") == task.key and entry["stamp"] == list(stamp)
            else None
        )

    def begin(self, now: str | None, resume: bool) -> None:
        if not resume:
            storage.remove_folder(self.staging)
        if now:
            write_whole(f"{self.staging}/now", json.dumps(now).encode())

    def publish(
        self, outputs: Sequence[tuple[Task, Staged, Tally]], superseded: Callable[[str], bool], now: str | None
    ) -> None:
        """Move staged files into place, and remove our earlier outputs of sources that are `superseded`."""
        staged_files, present = storage.walk(self.staging), storage.walk(self.path)
        self._present = present
        moving = [(task, staged) for task, staged, _ in outputs if os.path.basename(staged.data) in staged_files]
        current = {staged.relative for _, staged, _ in outputs}
        stale = [
            relative
            for relative, entry in self._files.items()
            if relative not in current and superseded(entry["source"])
        ]
        # Claimed first, so that a run which is killed half-way leaves no file that the next takes for a stranger's.
        for task, staged in moving:
            sizes = [
                *self._files.get(staged.relative, {}).get("sizes", ()),
                staged_files[os.path.basename(staged.data)].size,
            ]
            self._files[staged.relative] = {"source": task.file.path, "sizes": sizes}
        self._save(now)
        if moving or stale:
            storage.remove(f"{self.path}/{SUCCESS}")
        for _, staged in moving:
            storage.move(staged.data, f"{self.path}/{staged.relative}")
        for relative in stale:
            if (
                relative in present
                and list(present[relative]) == self._files[relative].get("stamp", list(present[relative]))
                and self._is_ours(relative)
            ):
                self._remove(relative)
            del self._files[relative]
        stamps = storage.walk(self.path)
        for task, staged, tally in outputs:
            stamp = stamps[staged.relative]
            self._files[staged.relative] = {
                "source": task.file.path,
                "sizes": [stamp.size],
                "stamp": list(stamp),
                "key": task.key,
                "tally": tally.to_json(),
            }
        self._save(now)
        storage.remove_folder(self.staging)

    def _remove(self, relative: str) -> None:
        storage.remove(f"{self.path}/{relative}")
        if not storage.is_remote(self.path):
            with suppress(OSError):
                os.removedirs(os.path.dirname(f"{self.path}/{relative}"))

    def _save(self, now: str | None) -> None:
        write_whole(self._manifest, json.dumps({"version": 1, "now": now, "files": self._files}).encode())

    def mark_complete(self) -> None:
        storage.write_bytes(f"{self.path}/{SUCCESS}", b"")


def _lock(descriptor: int, name: str) -> None:
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise DataError(f"{name}: another run is writing to this folder") from None
    except OSError:  # Some network file systems have no locks.
        return
