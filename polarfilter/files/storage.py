"""Files on a local disk or in S3, by one set of functions."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa
from pyarrow import fs

from polarfilter.errors import DataError, RuleError

S3 = "s3://"
STANDARD = "-"
_LARGEST_S3_COPY = 5 * 10**9
_SECRETS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")


class Stamp(NamedTuple):
    """What tells one version of a file from another."""

    size: int
    modified: int


def is_remote(path: str) -> bool:
    return path.startswith(S3)


def as_path(path: str | os.PathLike[str]) -> str:
    path = os.fspath(path)
    if not path:
        raise RuleError("a path is empty; if it comes from a shell variable, that is not set")
    if url := re.match(r"([a-z][a-z0-9+]+)://", path):
        if url[0] != S3:
            raise DataError(f"{url[0]} is not supported; use a local path or {S3}")
        if re.match(r"s3://[^/]*[:@]", path):
            raise DataError(f"an {S3} path cannot hold credentials; set them in the environment or an AWS profile")
    return os.path.expanduser(path)


def absolute(path: str) -> str:
    return path.rstrip("/") if is_remote(path) else os.path.abspath(path).replace(os.sep, "/")


def real(path: str) -> str:
    return path.rstrip("/") if is_remote(path) else os.path.realpath(path).replace(os.sep, "/")


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


@cache
def _s3(settings: frozenset[tuple[str, str]]) -> Any:
    """A client for each state of the environment, from which it takes its endpoint, region and credentials."""
    given = dict(settings)
    # Named outright, so that Arrow is sure to reach the same server as Polars' scans.
    return fs.S3FileSystem(
        endpoint_override=given.get("AWS_ENDPOINT_URL_S3") or given.get("AWS_ENDPOINT_URL"),
        region=given.get("AWS_REGION") or given.get("AWS_DEFAULT_REGION"),
    )


def _locate(path: str) -> tuple[Any, str]:
    if is_remote(path):
        settings = frozenset(item for item in os.environ.items() if item[0].startswith("AWS_"))
        return _s3(settings), path.removeprefix(S3).rstrip("/")
    return fs.LocalFileSystem(), absolute(path)


def cause(error: BaseException) -> str:
    """The first line of a library's message, without any credential that a server echoed."""
    line = (str(error).strip() or type(error).__name__).splitlines()[0]
    for secret in filter(None, map(os.environ.get, _SECRETS)):
        line = line.replace(secret, "***")
    return line


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Turn a library's failure into one line that names the file."""
    try:
        yield
    except BrokenPipeError:
        raise
    except (OSError, pa.ArrowException, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise DataError(f"{name}: {cause(error)}") from None


def _info(path: str) -> Any:
    system, inner = _locate(path)
    with blaming(path):
        return system.get_file_info(inner)


def is_folder(path: str) -> bool:
    return bool(_info(path).type == fs.FileType.Directory)


def is_special(path: str) -> bool:
    """Whether this is a pipe or a device."""
    return path == STANDARD or (not is_remote(path) and _info(path).type == fs.FileType.Unknown)


def stamp(path: str) -> Stamp | None:
    """None unless a file is there."""
    info = _info(path)
    return Stamp(info.size, info.mtime_ns) if info.type == fs.FileType.File else None


def walk(folder: str, recursive: bool = True) -> dict[str, Stamp]:
    """The files in a folder, by their path inside it."""
    system, inner = _locate(folder)
    with blaming(folder):
        found = system.get_file_info(fs.FileSelector(inner, allow_not_found=True, recursive=recursive))
    return {info.path[len(inner) :].lstrip("/"): Stamp(info.size, info.mtime_ns) for info in found if info.is_file}


def open_random(path: str) -> Any:
    system, inner = _locate(path)
    return system.open_input_file(inner)


def open_stream(path: str) -> Any:
    """For reading from start to end, which a pipe allows too."""
    return open_random(path) if is_remote(path) else open(path, "rb")


def read_bytes(path: str) -> bytes:
    with blaming(path), open_random(path) as file:
        return bytes(file.read())


def create(path: str) -> Any:
    system, inner = _locate(path)
    make_parent(path)
    return system.open_output_stream(inner, compression=None)


def write_bytes(path: str, data: bytes) -> None:
    with blaming(path), create(path) as file:
        file.write(data)


def make_parent(path: str) -> None:
    if not is_remote(path):
        os.makedirs(os.path.dirname(absolute(path)), exist_ok=True)


def copy(source: str, target: str) -> None:
    if is_remote(source) or is_remote(target):
        with open_random(source) as reading, create(target) as writing:
            shutil.copyfileobj(reading, writing, 2**23)
    else:
        make_parent(target)
        shutil.copyfile(source, target)


def move(source: str, target: str) -> None:
    """Put a file in place at once, replacing any that is there."""
    with blaming(target):
        if not is_remote(target):
            make_parent(target)
            with suppress(FileNotFoundError):
                shutil.copymode(target, source)
            os.replace(source, target)
            return
        system, inner = _locate(source)
        if _info(source).size > _LARGEST_S3_COPY:
            copy(source, target)
        else:
            system.copy_file(inner, _locate(target)[1])
        remove(source)


def remove(path: str) -> None:
    system, inner = _locate(path)
    with blaming(path), suppress(FileNotFoundError):
        system.delete_file(inner)


def remove_folder(path: str) -> None:
    system, inner = _locate(path)
    with blaming(path), suppress(FileNotFoundError):
        system.delete_dir(inner)
