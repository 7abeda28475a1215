"""Parses the command line, and turns errors into messages and exit statuses."""

import atexit
import gc
import io
import os
import signal
import sys
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Buffer, Sequence
from contextlib import suppress
from typing import NoReturn
lazy from importlib.metadata import version

lazy from polars.exceptions import PolarsError

from polarfilter.cli.commands import COMMANDS
from polarfilter.cli.flags import with_values_attached
from polarfilter.errors import PolarfilterError, RuleError, TooManyRejected, printable, unknown
lazy from polarfilter.report.display import show

_STATUSES: dict[type, int] = {RuleError: 2, TooManyRejected: 3}
# Those that most jobs import, and that work with lazy imports.
_LAZY_PACKAGES = {*sys.stdlib_module_names, "numpy", "polarfilter", "polars", "pyarrow", "pydantic", "ruamel"}


def main() -> NoReturn:
    # A scheduler's SIGTERM then unwinds as Ctrl-C does, which removes temporary files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    _shorten_start_up()
    # A closed descriptor would be given to the next file that is opened, and messages would be written into that.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)
    encoding = sys.stderr.encoding if sys.stderr else None
    sys.stderr = io.TextIOWrapper(_Messages(2, "w", closefd=False), encoding, "backslashreplace", write_through=True)
    statuses: list[int] = []
    atexit.register(_leave, statuses)  # The first to be registered runs last.
    try:
        statuses.append(execute(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    sys.exit(statuses[0])


def _leave(statuses: list[int]) -> None:
    """Once a command has finished, spare Python taking every module apart, which is a fifth of a small run."""
    for status in statuses:
        if sys.stdout:
            sys.stdout.flush()
        os._exit(status)


def _shorten_start_up() -> None:
    """These settings hold for a whole process, so only the command may choose them."""
    sys.set_lazy_imports_filter(_may_be_lazy)
    sys.set_lazy_imports("all")
    gc.set_threshold(500_000)  # Imports make many objects and no garbage.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy starts threads that spin, and we give them no work.
    # The allocators of Arrow and Polars would return memory that the next batch needs.
    os.environ.setdefault("MIMALLOC_PURGE_DELAY", "5000")
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:5000")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # The search for them reads every installed package.


def _may_be_lazy(importer: str | None, *_: object) -> bool:
    # That module looks up its own imports in `globals()`, where they would be placeholders.
    return importer != "pyarrow.compute" and str(importer).partition(".")[0] in _LAZY_PACKAGES


class _Messages(io.FileIO):
    """Standard error. The exit status tells what became of the outputs, so a message that is lost is no failure."""

    def write(self, data: Buffer, /) -> int:
        with suppress(OSError):
            super().write(data)
        return memoryview(data).nbytes


def execute(arguments: Sequence[str]) -> int:
    """Run a command, and give its exit status."""
    name = arguments[0] if arguments else None
    if name not in COMMANDS:
        return _without_command(name)
    function, declare, example = COMMANDS[name]
    parser = ArgumentParser(
        f"polarfilter {name}",
        description=function.__doc__,
        epilog=f"Example: polarfilter {name} {example}",
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    declare(parser)
    keywords = vars(parser.parse_intermixed_args(with_values_attached(parser, arguments[1:])))
    try:
        if sys.stdout is None and name not in ("run", "check") and not keywords.get("output"):
            raise OSError("standard output is closed")
        function(**keywords)
        if sys.stdout:
            sys.stdout.flush()
    except BrokenPipeError:
        _discard_output()
        # The reader has what it wanted. That is a failure only if it cost another output.
        return int(sum(map(bool, map(keywords.get, ("output", "rejected", "report")))) > 1)
    except (PolarfilterError, OSError, PolarsError) as error:
        _report(error)
        return _STATUSES.get(type(error), 1)
    return 0


def _discard_output() -> None:
    """Python would try to flush it again on exit, and change the status when that fails."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _report(error: Exception) -> None:
    if isinstance(error, TooManyRejected):
        show(error.report, sys.stderr)
    for message in error.faults if isinstance(error, RuleError) else [error]:
        # Polars appends its own query to an error that a callback raised.
        lines = str(message).split("\n\nThis error occurred")[0].split("\n")
        print("error:", "\n".join(map(printable, lines)), file=sys.stderr)
    try:
        if sys.stdout:
            sys.stdout.flush()
    except OSError:
        _discard_output()


def _without_command(argument: str | None) -> int:
    if argument == "--version":
        print(f"polarfilter {version('polarfilter')}")
        return 0
    if argument not in (None, "-h", "--help"):
        _report(RuleError(unknown("command", argument, COMMANDS)))
        return 2
    print("usage: polarfilter [--help] [--version] COMMAND ...\n")
    print("Filter Parquet, Arrow, CSV and JSON Lines tables by rules.\n")
    for name, command in COMMANDS.items():
        print(f"  {name:9} {str(command.function.__doc__).splitlines()[0]}")
    print(f"\nExample: polarfilter run {COMMANDS['run'].example}")
    return 0 if argument else 2
