"""From the paths, folders and globs that a user gives, to files."""

import fnmatch
import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple
from urllib.parse import unquote

from polarfilter.errors import DataError
from polarfilter.files import storage
from polarfilter.files.options import Format, ReadOptions, format_of, split_name

_WILDCARD = re.compile(r"[*?[]")
_PARTITION = re.compile(r"([^=]+)=(.*)")
_NOT_DATA = (".md", ".log", ".crc", ".yaml", ".yml", ".html", ".pdf")


@dataclass(frozen=True)
class InputFile:
    name: str  # as the user would write it
    path: str
    format: Format
    relative: str = ""  # its place in a mirrored folder
    stamp: storage.Stamp | None = None  # None for a pipe

    @property
    def partitions(self) -> dict[str, str | None]:
        """The keys and values of the `key=value` folders above the file."""
        found = filter(None, map(_PARTITION.fullmatch, self.path.split("/")[:-1]))
        return {
            unquote(key[1]): None if key[2] in ("__HIVE_DEFAULT_PARTITION__", "") else unquote(key[2]) for key in found
        }


class Root(NamedTuple):
    """One input as given: a folder, and which of the files below it are meant."""

    folder: str
    pattern: tuple[str, ...] = ("**",)
    file: str | None = None

    def covers(self, path: str) -> bool:
        if self.file is not None:
            return path == storage.absolute(self.file)
        folder = storage.absolute(self.folder)
        return storage.is_within(path, folder) and _matches(path[len(folder) :].strip("/").split("/"), self.pattern)


def root_of(given: str) -> Root:
    """A path that exists is never a glob."""
    if storage.is_special(given) or storage.stamp(given):
        return Root(posixpath.dirname(given) or ".", file=given)
    if storage.is_folder(given):
        return Root(given)
    parts = given.replace(os.sep, "/").rstrip("/").split("/")
    for at, part in enumerate(parts):
        if _WILDCARD.search(part) and not storage.is_folder("/".join(parts[: at + 1])):
            return Root("/".join(parts[:at]) or ("/" if at else "."), tuple(parts[at:]))
    raise DataError(f"{given}: no such file or folder")


def _matches(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    """Whether a glob names this file, or a folder above it."""
    if not pattern or not parts:
        return not pattern
    if pattern[0] == "**":
        return any(_matches(parts[skip:], pattern[1:]) for skip in range(len(parts)))
    return fnmatch.fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])


def _is_hidden(part: str) -> bool:
    return part.startswith((".", "~$")) or (part.startswith("_") and "=" not in part)


def _listed(root: Root, options: ReadOptions) -> Iterator[tuple[str, storage.Stamp | None]]:
    if root.file is not None:
        yield root.file, None if storage.is_special(root.file) else storage.stamp(root.file)
        return
    shallow = len(root.pattern) == 1 and split_name(root.pattern[0])[1] is not None
    for inner, stamp in sorted(storage.walk(root.folder, recursive=not shallow).items()):
        parts = inner.split("/")
        notes = parts[-1].lower().endswith(_NOT_DATA) or parts[-1].lower().startswith(("readme", "license"))
        if notes and not options.input_format and not split_name(inner)[1]:
            continue
        if not any(map(_is_hidden, parts)) and _matches(parts, root.pattern):
            yield inner if root.folder == "." else f"{root.folder.rstrip('/')}/{inner}", stamp


def find(roots: Sequence[Root], options: ReadOptions) -> list[InputFile]:
    """Every file once, in the order given and then by name."""
    if not roots:
        raise DataError("no input was given")
    levels = zip(*(storage.absolute(root.folder).split("/") for root in roots), strict=False)
    top = [names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels)]
    kept_above = [part for part in top if _PARTITION.fullmatch(part)]
    files: dict[str, InputFile] = {}
    for root in roots:
        listed = list(_listed(root, options))
        if not listed:
            raise DataError(f"{posixpath.join(root.folder, *root.pattern).removesuffix('/**')}: found no input file")
        for name, stamp in listed:
            path = name if name == storage.STANDARD else storage.absolute(name)
            below = [name] if name == storage.STANDARD else path.split("/")[len(top) :]
            relative = "/".join(part for part in (*kept_above, *below) if part and part != "s3:")
            format = format_of(name, options.input_format, "--input-format")
            files.setdefault(path, InputFile(name, path, format, relative, stamp))
    return list(files.values())
