"""The one owner of what a run has written and not yet published."""

import io
import os
import sys
import threading
from collections.abc import Buffer, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import BinaryIO, Self, cast
lazy import tempfile

from polarfilter.errors import DataError
from polarfilter.files import storage
from polarfilter.files.write.replacing import replacing
from polarfilter.options import RunOptions
from polarfilter.run.outputs import Output
lazy from polarfilter.run.folder import Folder
lazy from polarfilter.run.table import Table


class Staging:
    """Gives each output a place to be written. Whatever is not published while it is `held` is discarded."""

    def __init__(self, outputs: Sequence[Output], options: RunOptions | None = None) -> None:
        self.run = os.urandom(8).hex()
        self.outputs, self.options = outputs, options or RunOptions()
        self.tables: list[Table] = []
        self.folders: list[Folder] = []
        self.places: dict[Output, str | BinaryIO] = {}  # of the outputs that are not folders
        self.standard: StandardOutput | None = None
        self._files = ExitStack()  # which go into place when it closes

    @contextmanager
    def held(self) -> Iterator[Self]:
        """Keep other runs from every output."""
        with self._files, ExitStack() as stack:
            for output in self.outputs:
                if output.is_folder:
                    self.folders.append(stack.enter_context(Folder(output).held()))
                elif output.is_table:
                    self.tables.append(stack.enter_context(Table(output, int(self.run, 16) // 2, self.options).held()))
                    self.places[output] = self.tables[-1].staged
                elif output.name == storage.STANDARD:
                    self.standard = stack.enter_context(StandardOutput())
                    self.places[output] = cast(BinaryIO, self.standard)
                else:
                    self.places[output] = self.add(output.name)
            self._recover()
            yield self

    def _recover(self) -> None:
        """Finish the publishing that a killed run began."""
        for table in self.tables:
            table.recover({run for other in self.tables for run in other.record.runs})
        decided = {folder.committed.run if folder.committed else folder.run for folder in self.folders}
        for folder in self.folders:
            if folder.prepared and folder.prepared.run in decided:
                folder.commit()
        for folder in self.folders:
            if folder.committed:
                folder.publish()
                folder.mark_complete()

    def add(self, path: str) -> str:
        """The place of one more file, which is published with the outputs."""
        return self._files.enter_context(replacing(path))

    def publish(self) -> None:
        """Every folder is prepared by now. The first commit decides for all, so kept and rejected rows go together."""
        for table in self.tables[1:]:
            table.keeps_staged = table.is_prepared
        for table in self.tables:
            if table.is_prepared:
                table.commit(table.run)
        if self.standard:
            self.standard.release()
        for folder in self.folders:
            if folder.prepared:
                folder.commit()
        for folder in self.folders:
            if folder.committed:
                folder.publish()
            else:
                folder.clear_staging()
        self._files.close()
        for folder in self.folders:
            folder.mark_complete()


class StandardOutput(io.RawIOBase):
    """Holds what is written until `release`, so that a run which is going to fail writes nothing."""

    _is_broken = False

    def __init__(self) -> None:
        if sys.stdout is None:
            raise DataError("standard output is closed")
        self._held = tempfile.SpooledTemporaryFile(2**24)  # noqa: SIM115
        self._lock = threading.Lock()

    def writable(self) -> bool:
        return True

    def write(self, data: Buffer) -> int:
        with self._lock:
            return self._send(data) if self._held.closed else self._held.write(data)

    def _send(self, data: Buffer) -> int:
        """An unbuffered stream may take only a part."""
        whole = rest = memoryview(data).cast("B")
        try:
            while rest:
                rest = rest[sys.stdout.buffer.write(rest) :]
        except BrokenPipeError:
            self._is_broken = True
            raise
        return len(whole)

    def release(self) -> None:
        with self._lock:
            if not self._held.closed:
                self._held.seek(0)
                while block := self._held.read(2**20):
                    self._send(block)
                self._held.close()
            sys.stdout.buffer.flush()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._held.close()
        if self._is_broken and isinstance(error, Exception):
            raise BrokenPipeError from None  # A library may have reported it as its own failure.
