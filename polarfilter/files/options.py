"""File formats, and the options that settle what a file leaves open."""

import codecs
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from polarfilter.errors import DataError, RuleError, quoted, unknown

Format = Literal["parquet", "arrow", "csv", "tsv", "jsonl", "json", "xlsx"]
FORMATS: tuple[Format, ...] = get_args(Format)
CODECS = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd"}
_ALIASES: dict[str, Format] = {
    "pq": "parquet",
    "ipc": "arrow",
    "feather": "arrow",
    "arrows": "arrow",
    "ndjson": "jsonl",
    "tab": "tsv",
}
_NAMES: dict[str, Format] = {name: name for name in FORMATS} | _ALIASES


def split_name(path: str) -> tuple[str, Format | None, str | None]:
    """A path without its extensions, its format, and its compression.

    >>> split_name("logs/day.1.CSV.gz"), split_name("notes.txt")
    (('logs/day.1', 'csv', 'gzip'), ('notes.txt', None, None))
    """
    stem, extension = posixpath.splitext(path)
    if codec := CODECS.get(extension.lower()):
        path = stem
        stem, extension = posixpath.splitext(path)
    found = _NAMES.get(extension[1:].lower())
    return stem if found else path, found, codec


def named_format(name: str) -> Format:
    if name.lower() not in _NAMES:
        raise RuleError(unknown("file format", name, FORMATS))
    return _NAMES[name.lower()]


def format_of(path: str, given: str | None, flag: str) -> Format:
    found = named_format(given) if given else split_name(path)[1]
    if found is None:
        raise DataError(f"{path}: the name does not tell the format; give {flag} ({', '.join(FORMATS)})")
    return found


@dataclass(frozen=True)
class ReadOptions:
    input_format: str | None = None
    separator: str | None = None
    encoding: str | None = None
    skip_rows: int | None = None
    null_values: Sequence[str] = ()
    decimal_comma: bool | None = None
    date_format: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        values = self.null_values or ()
        object.__setattr__(self, "null_values", (values,) if isinstance(values, str) else tuple(values))
        if self.separator in (r"\t", "tab"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and (len(self.separator.encode()) != 1 or self.separator in '"\r\n'):
            raise RuleError(f"the separator must be one ASCII character, not {quoted(self.separator)}")
        if self.skip_rows is not None and self.skip_rows < 0:
            raise RuleError("the number of rows to skip cannot be negative")
        if self.date_format is not None and "%" not in self.date_format:
            raise RuleError(f"a date format is written like %d/%m/%Y, not {quoted(self.date_format)}")
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise RuleError(f"unknown encoding {quoted(self.encoding)}; try cp1252, latin-1 or utf-16") from None
