"""The `polarfilter` command."""

import gc
import inspect
import json
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from typing import Annotated, Any

import typer
from polars.exceptions import PolarsError
from typer import Argument, Option

from polarfilter.errors import PolarfilterError, RuleError, TooManyRejected, plural, printable
from polarfilter.filter import Filter, load
from polarfilter.report import display

app = typer.Typer(
    help="Filter Parquet, Arrow, CSV and JSON Lines tables by rules.",
    epilog="Example: polarfilter run rules.yaml orders.parquet -o kept.parquet --rejected rejected.parquet",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)

Rules = Annotated[str, Argument(metavar="RULES", help="A rule file, or a Teraslice, CKafka or PROCESIO config.")]
Inputs = Annotated[
    list[str], Argument(metavar="INPUT...", help="Files, folders, globs or s3:// paths; - is standard input.")
]
OutputFormat = Annotated[
    str | None, Option(metavar="FORMAT", help="The format to write, where the path does not tell it.")
]


def _loading(
    format: Annotated[
        str | None, Option(metavar="NAME", help="native, teraslice, ckafka or procesio. By default it is recognised.")
    ] = None,
    skip_op: Annotated[
        list[str] | None, Option(metavar="NAME", help="Pass over this op of a Teraslice job. Repeatable.")
    ] = None,
) -> None:
    """The flags of every command that loads rules."""


def _reading(
    where: Annotated[
        str | None, Option(metavar="SQL", help="Read only these rows; other partitions are not opened.")
    ] = None,
    missing: Annotated[str, Option(metavar="error|null", help="What a field that the input lacks is.")] = "error",
    now: Annotated[str | None, Option(metavar="TIME", help="The moment that relative dates count from.")] = None,
    input_format: Annotated[
        str | None, Option(metavar="FORMAT", help="parquet, arrow, csv, tsv, jsonl, json or xlsx.")
    ] = None,
    separator: Annotated[
        str | None, Option(metavar="CHAR", help="The CSV separator. By default it is found from the header.")
    ] = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="The encoding of text input, if not UTF-8.")] = None,
    skip_rows: Annotated[int | None, Option(metavar="N", help="The number of lines above the header.")] = None,
    null_values: Annotated[
        list[str] | None,
        Option(metavar="TEXT", help="Cells that rules read as null, such as NA. Repeatable, or separated by commas."),
    ] = None,
    decimal_comma: Annotated[bool | None, Option(help="Whether 1,234 has decimals, or is over a thousand.")] = None,
    date_format: Annotated[
        str | None, Option(metavar="FORMAT", help="How dates are written, such as %d/%m/%Y.")
    ] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")] = None,
) -> None:
    """The flags of every command that reads data."""


def command(example: str, *shared: Callable[..., None]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Register a command. The `shared` flags reach it as keywords."""

    def register(function: Callable[..., None]) -> Callable[..., None]:
        @wraps(function)
        def guarded(**arguments: Any) -> None:
            if "null_values" in arguments:
                arguments["null_values"] = [
                    text for given in arguments["null_values"] or () for text in given.split(",")
                ]
            with _exit_status(only_output=not arguments.get("rejected") and not arguments.get("report")):
                function(**arguments)

        parameters = [
            found
            for source in (function, *shared)
            for found in inspect.signature(source).parameters.values()
            if found.kind != found.VAR_KEYWORD
        ]
        guarded.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        guarded.__annotations__ = {found.name: found.annotation for found in parameters}
        return app.command(epilog=f"Example: polarfilter {function.__name__} {example}".strip())(guarded)

    return register


@contextmanager
def _exit_status(only_output: bool) -> Iterator[None]:
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has what it wanted. That is a failure only if it cost another output.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit(0 if only_output else 1) from None
    except (PolarfilterError, OSError, PolarsError) as error:
        if isinstance(error, TooManyRejected):
            _show(error.report, stderr=True)
        # Polars appends its own query to an error that a callback raised.
        messages = map(str, error.faults) if isinstance(error, RuleError) else [str(error)]
        for message in messages:
            print(
                "error:",
                "\n".join(map(printable, message.split("\n\nThis error occurred")[0].split("\n"))),
                file=sys.stderr,
            )
        raise typer.Exit(
            3 if isinstance(error, TooManyRejected) else 2 if isinstance(error, RuleError) else 1
        ) from None


def _show(result: Any, stderr: bool = False) -> None:
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    Console(file=stream, width=None if stream.isatty() else 200).print(result)


def _load(path: str, options: dict[str, Any]) -> Filter:
    return load(path, format=options.pop("format"), skip_op=options.pop("skip_op") or ())


@contextmanager
def _as_files(inputs: list[str], options: dict[str, Any]) -> Iterator[list[Any]]:
    """The inputs as paths, for commands that may read them twice."""
    from polarfilter.files import storage
    from polarfilter.files.dataset import spooled
    from polarfilter.files.finding import InputFile
    from polarfilter.files.options import format_of

    with ExitStack() as stack:
        pipes = {
            name: InputFile(name, name, format_of(name, options["input_format"], "--input-format"))
            for name in inputs
            if storage.is_special(storage.as_path(name))
        }
        yield [_Given(stack.enter_context(spooled(pipes[name])).path if name in pipes else name) for name in inputs]


class _Given(os.PathLike[str]):
    """A path just as it was typed; `pathlib` would fold the slashes of `s3://`."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __fspath__(self) -> str:
        return self.text


@command("rules.yaml orders.parquet -o kept.parquet --rejected rejected.parquet", _reading, _loading)
def run(
    rules: Rules,
    inputs: Inputs,
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="PATH", help="Kept rows: a file, a folder/ or -. Without it, a dry run."),
    ] = None,
    rejected: Annotated[
        str | None, Option(metavar="PATH", help="Rejected rows, with their reason: a file, a folder/ or -.")
    ] = None,
    report: Annotated[str | None, Option(metavar="PATH", help="Write the full report, as .json or .html.")] = None,
    max_rejected: Annotated[
        str | None, Option(metavar="SHARE", help="Above this share, such as 5%, write no output and exit 3.")
    ] = None,
    reasons: Annotated[
        Any, Option(metavar="first|all", parser=str, help="Name the first rule that a row fails, or all.")
    ] = "first",
    reason_column: Annotated[str, Option(metavar="NAME", help="The column that holds the reason.")] = "_rejected_by",
    provenance: Annotated[
        bool, Option("--provenance", help="Add the source file and row number to rejected rows.")
    ] = False,
    resume: Annotated[
        bool, Option("--resume", help="Skip files that an earlier run finished with the same rules.")
    ] = False,
    output_format: OutputFormat = None,
    compression: Annotated[
        str | None, Option(metavar="CODEC", help="For Parquet: zstd, snappy, gzip, brotli, lz4 or uncompressed.")
    ] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    progress: Annotated[bool | None, Option(help="Show a progress bar. By default, only on a terminal.")] = None,
    **options: Any,
) -> None:
    """Filter files into kept and rejected rows.

    Exit status: 0 done, 1 bad data or I/O, 2 bad rules or usage, 3 over --max-rejected.
    """
    outcome = _load(rules, options).run(
        inputs, output, rejected, report=report, max_rejected=max_rejected, reasons=reasons,
        reason_column=reason_column, provenance=provenance, resume=resume, output_format=output_format,
        compression=compression, scheduler=scheduler, progress=progress, **options,
    )  # fmt: skip
    _show(outcome, stderr=True)


@command("rules.yaml orders.parquet", _reading, _loading)
def check(
    rules: Rules,
    inputs: Annotated[
        list[str] | None, Argument(metavar="[INPUT...]", help="Files whose columns the rules must fit.")
    ] = None,
    **options: Any,
) -> None:
    """Report every fault in the rules, and against the input's columns."""
    loaded = _load(rules, options)
    if inputs:
        with _as_files(inputs, options) as paths:
            loaded.check(paths, **options)
    print(printable(f"{rules}: {plural(len(loaded.rules), 'rule')}, no faults"), file=sys.stderr)


@command("rules.yaml orders.parquet", _reading, _loading)
def explain(rules: Rules, inputs: Inputs, **options: Any) -> None:
    """Show what was merged, the order of evaluation, and what falls back to Python."""
    loaded = _load(rules, options)
    with _as_files(inputs, options) as paths:
        print(loaded.explain(paths, **options))


@command('rules.yaml orders.parquet --where "id = 42"', _reading, _loading)
def why(
    rules: Rules,
    inputs: Inputs,
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="PATH", help="Write a review file: the input's columns and the findings."),
    ] = None,
    output_format: OutputFormat = None,
    limit: Annotated[int, Option(metavar="N", min=0, help="Print at most this many findings.")] = 1000,
    **options: Any,
) -> None:
    """Show why each row is rejected: the rule, the value, what it matched, and the score."""
    loaded = _load(rules, options)
    with _as_files(inputs, options) as paths:
        if output:
            count = loaded.review(paths, output, output_format=output_format, **options)
            print(printable(f"{output}: {plural(count, 'finding')}"), file=sys.stderr)
            return
        found = loaded.why(paths, **options)
    rows = (
        (str(row), *texts, None if score is None else f"{score:.3g}")
        for row, *texts, score in found.head(limit).iter_rows()
    )
    _show(
        display.table([">row", "rule", "field", "value", "matched", ">score"], rows)
        if len(found)
        else "No row is rejected."
    )
    if len(found) > limit:
        print(
            f"{len(found) - limit:,} more findings; narrow them with --where, or write them all with -o",
            file=sys.stderr,
        )


@command("rules.yaml stricter.yaml orders.parquet", _reading, _loading)
def compare(
    old: Annotated[str, Argument(metavar="OLD", help="The rules in use.")],
    new: Annotated[str, Argument(metavar="NEW", help="The rules after the change.")],
    inputs: Inputs,
    **options: Any,
) -> None:
    """Show the rows that a change of rules would newly keep and newly reject."""
    before, after = _load(old, dict(options)), _load(new, options)
    with _as_files(inputs, options) as paths:
        _show(before.compare(after, paths, **options))


@command("job.json > rules.yaml", _loading)
def convert(rules: Rules, **options: Any) -> None:
    """Print any rule format as native YAML."""
    sys.stdout.buffer.write(_load(rules, options).to_yaml().encode())


@command("> polarfilter.schema.json")
def schema() -> None:
    """Print the JSON Schema of the rule file, for editors."""
    from polarfilter.formats.schema import json_schema

    print(json.dumps(json_schema(), indent=2))


def main() -> None:
    # A scheduler's SIGTERM then unwinds as Ctrl-C does, which removes temporary files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    gc.freeze()  # Collecting what the imports made would take a tenth of a small run.
    app(prog_name="polarfilter")
