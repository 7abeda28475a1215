import io
import subprocess
import sys
from types import SimpleNamespace
from unittest import mock

import jsonschema
import pytest
from buckets import bucket, s3_client  # noqa: F401

from polarfilter.cli import execute
from polarfilter.formats.schema import json_schema
from polarfilter.kernels import loader


@pytest.fixture(params=["library", "kernel"])
def either_way(request):
    """Run a test as a small job would, and as one large enough to load the kernels."""
    with loader.forcing(request.param == "kernel"):
        yield


@pytest.fixture(scope="session")
def validator():
    """Of rule files. `jsonschema.validate` would check the schema itself at each call, which takes a second."""
    return jsonschema.Draft202012Validator(json_schema())


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def cli(here):
    """The command, in this process."""

    def run(*arguments, input=b""):
        streams = {name: io.TextIOWrapper(io.BytesIO(), write_through=True) for name in ("stdout", "stderr")}
        content = input.encode() if isinstance(input, str) else input
        with mock.patch.multiple(sys, stdin=io.TextIOWrapper(io.BytesIO(content)), **streams):
            try:
                status = execute(list(map(str, arguments)))
            except SystemExit as exit:
                status = exit.code
        out, err = (stream.buffer.getvalue() for stream in streams.values())
        stdout, stderr = out.decode(errors="replace"), err.decode(errors="replace")
        return SimpleNamespace(exit_code=status, stdout=stdout, stderr=stderr, output=stdout + stderr, stdout_bytes=out)

    return run


@pytest.fixture
def process(here):
    """The command, in a process of its own."""
    return lambda *arguments, **options: subprocess.Popen(
        [sys.executable, "-m", "polarfilter", *map(str, arguments)],
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
    )
