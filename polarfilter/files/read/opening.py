"""Opens an input file with the reader for its format."""

import os
import shutil
import sys
import weakref
from collections.abc import Iterable, Mapping
from dataclasses import replace
lazy import tempfile

from polarfilter.files import storage
from polarfilter.files.finding import InputFile
from polarfilter.files.read.source import FileSource
from polarfilter.options import Format, ReadOptions
from polarfilter.values.schema import Projection
lazy from polarfilter.files.read.delimited import DelimitedSource
lazy from polarfilter.files.read.delta import DeltaSource
lazy from polarfilter.files.read.ipc import IpcSource
lazy from polarfilter.files.read.json_records import JsonSource
lazy from polarfilter.files.read.parquet import ParquetSource
lazy from polarfilter.files.read.workbook import WorkbookSource


def _reader(format: Format) -> type[FileSource]:
    match format:
        case "parquet":
            return ParquetSource
        case "arrow":
            return IpcSource
        case "csv" | "tsv":
            return DelimitedSource
        case "jsonl" | "json":
            return JsonSource
        case "xlsx":
            return WorkbookSource


def open_source(
    file: InputFile, options: ReadOptions, projection: Projection, renames: Mapping[str, str] = frozendict()
) -> FileSource:
    reader = DeltaSource if file.table else _reader(file.format)
    return reader(file, options, projection, renames)


def can_stream(file: InputFile, written_as: Iterable[Format | None]) -> bool:
    """Whether a file can be read just once, from start to end. None is its own format."""
    formats = _reader(file.format).formats
    return bool(formats) and all(format is None or format in formats for format in written_as)


def temporary_file(owner: object) -> str:
    """The path of a private file, which is there for as long as its owner is."""
    descriptor, path = tempfile.mkstemp(prefix="polarfilter-")
    os.close(descriptor)
    weakref.finalize(owner, os.remove, path)
    return path


def spooled(file: InputFile) -> InputFile:
    """A pipe's contents as a file, which is there for as long as `file` is."""
    path = temporary_file(file)
    with storage.blaming(file.name), open(path, "wb") as copy:
        if file.path == storage.STANDARD:
            shutil.copyfileobj(sys.stdin.buffer, copy)
        else:
            with storage.open_stream(file.path) as pipe:
                shutil.copyfileobj(pipe, copy)
    return replace(file, path=path, stamp=storage.stamp(path))
