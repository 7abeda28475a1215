"""Replaces a file at once, or not at all."""

import os
import posixpath
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from polarfilter.errors import DataError
from polarfilter.files import storage


def _beside(path: str) -> str:
    """A hidden name in the same folder, from which a file can be moved into place at once."""
    folder, name = posixpath.split(storage.real(path))
    return f"{folder}/.{name[:150]}.polarfilter-{secrets.token_hex(4)}"


def _sweep(path: str) -> None:
    """Remove what a killed run left beside a file."""
    folder, name = posixpath.split(storage.real(path))
    for found in storage.walk(folder, recursive=False):
        if re.fullmatch(rf"\.{re.escape(name[:150])}\.polarfilter-[0-9a-f]{{8}}", found):
            storage.remove(f"{folder}/{found}")


@contextmanager
def replacing(path: str) -> Iterator[str]:
    """A path to write to, which replaces `path` if the block succeeds."""
    if storage.is_special(path) or (not storage.is_remote(path) and os.path.isdir(path)):
        raise DataError(f"{path}: this is not a regular file; for standard output give -")
    _sweep(path)
    temporary = _beside(path)
    try:
        yield temporary
        storage.move(temporary, storage.real(path))
    except BaseException:
        with suppress(DataError):
            storage.remove(temporary)
        raise


def write_whole(path: str, data: bytes) -> None:
    with replacing(path) as temporary:
        storage.write_bytes(temporary, data)
