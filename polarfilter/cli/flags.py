"""The arguments and flags that several commands take."""

from typing import Annotated

from typer import Argument, Option

Rules = Annotated[str, Argument(metavar="RULES", help="A rule file, or a Teraslice, CKafka or PROCESIO config.")]


Inputs = Annotated[
    list[str], Argument(metavar="INPUT...", help="Files, folders, globs or s3:// paths; - is standard input.")
]


OutputFormat = Annotated[
    str | None, Option(metavar="FORMAT", help="The format to write, where the path does not tell it.")
]


def loading(
    format: Annotated[
        str | None, Option(metavar="NAME", help="native, teraslice, ckafka or procesio. By default it is recognised.")
    ] = None,
    skip_op: Annotated[
        list[str] | None, Option(metavar="NAME", help="Pass over this op of a Teraslice job. Repeatable.")
    ] = None,
) -> None:
    """The flags of every command that loads rules."""


def reading(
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
