"""An output folder: its staged files, its manifest, and the steps that publish them."""

import json
import os
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Self

from polarfilter.errors import DataError
from polarfilter.files import storage
from polarfilter.files.write.replacing import write_whole
from polarfilter.run.manifest import Entry, Manifest
from polarfilter.run.outputs import Output

_SUCCESS = "_SUCCESS"
_STAGING = ".polarfilter/staged"
# The next manifest goes by these names in turn.
_PREPARED, _COMMITTED, _PUBLISHED = f"{_STAGING}/next.json", ".polarfilter/next.json", ".polarfilter/manifest.json"


class Folder:
    """An output folder that `Staging` holds. `entries` are the files in it that earlier runs published."""

    def __init__(self, output: Output) -> None:
        self.output, self.path = output, storage.real(output.name)
        self.staging = f"{self.path}/{_STAGING}"

    @contextmanager
    def held(self) -> Iterator[Self]:
        """Keep other runs out, and read the folder's state."""
        with self.output.held(self.staging):
            self._present = storage.walk(self.path)
            self._take(self._manifest(_PUBLISHED) or Manifest())
            self.prepared, self.committed = self._manifest(_PREPARED), self._manifest(_COMMITTED)
            yield self

    def peek(self) -> Manifest:
        """The published manifest, without holding the folder. Whatever is wrong with it shows once that is held."""
        with suppress(DataError, ValueError, KeyError, TypeError):
            return Manifest.from_bytes(storage.read_bytes(f"{self.path}/{_PUBLISHED}"))
        return Manifest()

    def _manifest(self, relative: str) -> Manifest | None:
        path = f"{self.path}/{relative}"
        try:
            return Manifest.from_bytes(storage.read_bytes(path)) if relative in self._present else None
        except ValueError, KeyError, TypeError:
            raise DataError(f"{path}: this is damaged, or of a later release; upgrade, or empty the folder") from None

    def _take(self, manifest: Manifest) -> None:
        self.run, self._published = manifest.run, manifest
        self.entries = {relative: entry for relative, entry in manifest.entries.items() if relative in self._present}

    def is_ours(self, relative: str, entry: Entry | None) -> bool:
        if entry is None or relative not in self._present:
            return False
        return entry.stamp == self._present[relative] or storage.digest(f"{self.path}/{relative}") in entry.digests

    def _name(self, relative: str) -> str:
        return f"{self.output.name.rstrip('/')}/{relative}"

    def outputs_of(self, sources: Container[str]) -> list[str]:
        return [self._name(relative) for relative, entry in self.entries.items() if entry.source in sources]

    def refuse_replacing(self, relative: str, superseded: Container[str]) -> None:
        """Raise if a file is there that is someone else's, or whose source this run does not supersede."""
        entry = self.entries.get(relative)
        if relative in self._present and not self.is_ours(relative, entry):
            cause = "polarfilter did not write this file, and will not replace it"
        elif entry and entry.source not in superseded:
            cause = f"this holds the rows of {entry.source}, which is not part of this input"
        else:
            return
        raise DataError(f"{self._name(relative)}: {cause}; choose another folder")

    def refuse_doubling_retried(self, redone: Mapping[str, str]) -> None:
        """A source that is done again may now keep rows that `retry` has put here. `redone` has names by path."""
        at_risk = [
            (entry.stamp.modified, redone[entry.source])
            for entry in self.entries.values()
            if entry.source in redone and entry.counts.rejected and entry.stamp
        ]
        if not at_risk:
            return
        written, source = min(at_risk)
        for relative, entry in self.entries.items():
            has_retried_rows = entry.retry and entry.counts.rows > entry.counts.rejected
            if has_retried_rows and self._present[relative].modified >= written:
                raise DataError(
                    f"{self._name(relative)} holds retried rows, which doing {source} again may "
                    "double; remove it first, or leave that source out"
                )

    def record(self, key: str) -> Entry | None:
        """What a task of an earlier run recorded, once it had staged its outputs."""
        relative = f"{_STAGING}/{key}.json"
        if relative in self._present:
            with suppress(ValueError):  # The run was killed as it wrote the record.
                return Entry.from_json(json.loads(storage.read_bytes(f"{self.path}/{relative}")))
        return None

    def has_staged(self, entry: Entry) -> bool:
        """A small file is not synced until it is to be published, so a power cut may have spoilt it."""
        if self._staged_stamp(entry) is None:
            return False
        return storage.is_remote(self.path) or storage.digest(self.staged(entry)) in entry.digests

    def _staged_stamp(self, entry: Entry) -> storage.Stamp | None:
        return self._present.get(self.staged(entry).removeprefix(f"{self.path}/"))

    @property
    def has_leftovers(self) -> bool:
        return any(relative.startswith(_STAGING) for relative in self._present)

    def published(self, relative: str, key: str) -> Entry | None:
        """The entry of an output that is in place already."""
        entry = self.entries.get(relative)
        return entry if entry and entry.key == key and self.is_ours(relative, entry) else None

    def prepare(self, entries: Mapping[str, Entry], superseded: Container[str], run: str) -> None:
        """Write the next manifest, if it differs: these entries, and earlier ones that are not `superseded`."""
        following = {relative: entry for relative, entry in self.entries.items() if entry.source not in superseded}
        following.update(entries)
        self.prepared = None if following == self._published.entries else Manifest(following, run)
        if self.prepared:
            storage.sync([self.staged(entry) for entry in entries.values() if entry.attempt], self.path)
            write_whole(f"{self.path}/{_PREPARED}", self.prepared.to_bytes())

    def staged(self, entry: Entry) -> str:
        return f"{self.staging}/{entry.key}.{entry.attempt}"

    def commit(self) -> None:
        """From here on, a run that is killed is published by the next."""
        # An object stays under both names until the staging area is cleared. To commit it again does no harm.
        storage.put_in_place(f"{self.path}/{_PREPARED}", f"{self.path}/{_COMMITTED}")
        self.prepared, self.committed = None, self.prepared

    def publish(self) -> None:
        """Make the files agree with the committed manifest. Every step can be done again."""
        assert self.committed
        following, self._present = dict(self.committed.entries), storage.walk(self.path)
        moving = {relative: entry for relative, entry in following.items() if entry.attempt}
        stale = [relative for relative in self.entries if relative not in following]
        if (moving or stale) and _SUCCESS in self._present:
            storage.remove(f"{self.path}/{_SUCCESS}")
        storage.sync([self.path, os.path.dirname(self.staging)], self.path)
        staged = []
        for relative, entry in list(moving.items()):
            if stamp := self._staged_stamp(entry):
                staged.append((self.staged(entry), f"{self.path}/{relative}", stamp.size))
            elif not self.is_ours(relative, entry):  # Someone has removed the staged file.
                del moving[relative]
                following[relative] = replace(self.entries.get(relative, entry), attempt="")
        storage.each(lambda move: storage.put_in_place(*move), staged, self.path)
        storage.each(self._withdraw, stale, self.path)
        storage.sync_names((f"{self.path}/{relative}" for relative in (*moving, *stale)), self.path)
        self._present = storage.walk(self.path)
        for relative, entry in moving.items():
            following[relative] = replace(entry, attempt="", stamp=self._present[relative])
        manifest = Manifest(following, self.committed.run)
        write_whole(f"{self.path}/{_PUBLISHED}", manifest.to_bytes())
        self._take(manifest)
        self.clear_staging()
        storage.remove(f"{self.path}/{_COMMITTED}")
        self.committed = None

    def _withdraw(self, relative: str) -> None:
        """Remove an earlier output, unless someone has changed it."""
        if self.is_ours(relative, self.entries[relative]):
            storage.remove(f"{self.path}/{relative}")
            with suppress(OSError):
                os.removedirs(os.path.dirname(f"{self.path}/{relative}"))

    def clear_staging(self) -> None:
        storage.remove_folder(self.staging)
        self._present = {
            relative: stamp for relative, stamp in self._present.items() if not relative.startswith(_STAGING)
        }

    def mark_complete(self) -> None:
        storage.write_bytes(f"{self.path}/{_SUCCESS}", b"")
        storage.sync([f"{self.path}/{_SUCCESS}", self.path], self.path)
