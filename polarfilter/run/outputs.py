"""Where a run writes."""

import os
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Self

from polarfilter.errors import DataError, RuleError
from polarfilter.files import storage
from polarfilter.files.finding import InputFile, partition_keys
from polarfilter.files.formats import named_format, split_name
from polarfilter.files.table_formats import is_delta_table
from polarfilter.files.write.replacing import locked
from polarfilter.options import Format, PathLike, flag


@dataclass(frozen=True)
class Output:
    """A file, a folder, a Delta table or standard output, for the kept rows or for the rejected ones."""

    name: str
    kept: bool
    is_folder: bool = False
    format: Format | None = None  # None where each file keeps the format of its input
    is_table: bool = False

    @classmethod
    def of(cls, path: PathLike, kept: bool, format: str | None) -> Self:
        """The format is meant for the kept rows, so the name of a file of rejected ones wins over it."""
        name, as_table = storage.as_path(path), (format or "").lower() == "delta"
        given = named_format(format) if format and not as_table else None
        if name == storage.STANDARD:
            if as_table:
                raise RuleError("a Delta table cannot go to standard output")
            return cls(name, kept, format=given)
        is_folder = name.endswith(("/", os.sep)) or storage.is_folder(name)
        _, by_name, codec = split_name(name)
        if as_table and (kept or is_folder or not by_name):
            return cls(name, kept, format="parquet", is_table=True)
        if is_folder and not (kept and given) and is_delta_table(name):
            return cls(name, kept, format="parquet", is_table=True)
        if is_folder:
            return cls(name, kept, True, given)
        if given or by_name:
            return cls(name, kept, format=(given or by_name) if kept else (by_name or given))
        if codec or storage.stamp(name) or storage.is_special(name):
            raise DataError(f"{name}: the name does not tell the format; give {flag('output_format')}")
        # `pathlib` drops the slash of "out/".
        return cls(name, kept, True)

    def format_for(self, file: InputFile) -> Format:
        return self.format or ("parquet" if file.format == "xlsx" else file.format)

    def compression_for(self, given: str | None) -> str | None:
        """A table's rows are staged only to be read again. On a disk, time counts for more than their size."""
        return "lz4" if self.is_table and not storage.is_remote(self.name) else given

    @contextmanager
    def held(self, staging: str) -> Iterator[bool]:
        """Lock a folder or table, and make room in it for `staging`. Whatever that leaves empty is removed again."""
        path = storage.real(self.name)
        made = [staging, posixpath.dirname(staging), *([] if os.path.exists(path) else [path])]
        with storage.blaming(self.name):
            storage.make_parent(staging)
        with locked(path, self.name) as is_locked:
            try:
                yield is_locked
            finally:
                for empty in made:
                    with suppress(OSError):
                        os.rmdir(empty)

    def relative(self, file: InputFile, part: int | None = None) -> str:
        """A file's place in this folder. A partition key that the folder's own path has is not repeated."""
        own_keys = partition_keys(storage.absolute(self.name))
        *folders, name = file.relative.split("/")
        folders = [folder for folder in folders if not partition_keys(folder).keys() & own_keys]
        stem, format, _ = split_name(name)
        extension = name[len(stem) :] if format == self.format_for(file) else f".{self.format_for(file)}"
        number = "" if part is None else f"-part-{part:05}"
        return posixpath.join(*folders, f"{'stdin' if stem == storage.STANDARD else stem}{number}{extension}")

    def inside(self, relative: str, file: InputFile) -> Self:
        """The output of one file in this folder."""
        return replace(self, name=posixpath.join(self.name, relative), is_folder=False, format=self.format_for(file))
