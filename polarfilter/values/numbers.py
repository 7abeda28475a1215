"""Reading numbers from a rule's values, and from cells as people write them."""

import re
from decimal import Decimal

import polars as pl

NUMBER = r"[+-]?[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]{1,9})?"
EXACT_FLOATS = 2**53

# `1,234` is a thousand or a little over one; the others can be read one way only.
AMBIGUOUS = r"^\s*[+-]?[1-9][0-9]{0,2},[0-9]{3}\s*$"
COMMA_DECIMAL = (
    r"^\s*[+-]?(?:(?:[0-9]+|[1-9][0-9]{0,2}(?:[.\s'’][0-9]{3})+),[0-9]+(?:[eE][+-]?[0-9]+)?"
    r"|[1-9][0-9]{0,2}(?:\.[0-9]{3}){2,})\s*$"
)
GROUPED = r"^\s*[+-]?[1-9][0-9]{0,2}(?:[,\s'’][0-9]{3})+(?:\.[0-9]+)?\s*$"
DOTTED_THOUSAND = r"^\s*[+-]?[1-9][0-9]{0,2}\.[0-9]{3}\s*$"


def exact(value: object) -> Decimal | None:
    """The number that a rule's value stands for, if any. A float means the digits it was written with."""
    if isinstance(value, str):
        return Decimal(value) if re.fullmatch(NUMBER, value) else None
    return Decimal(repr(value)) if isinstance(value, int | float) and not isinstance(value, bool) else None


def respell(text: pl.Expr, decimal_comma: bool | None) -> pl.Expr:
    """A cell's number without its grouping marks, and with a decimal point. Null where that would be a guess."""
    text = text.str.replace("\N{MINUS SIGN}", "-", literal=True)
    as_comma = text.str.replace_all(r"[.\s'’]", "").str.replace(",", ".", literal=True)
    as_point = text.str.replace_all(r"[,\s'’]", "")
    settled = {None: pl.lit(None), True: as_comma, False: as_point}[decimal_comma]
    return (
        pl.when(text.str.contains(f"{AMBIGUOUS}|{DOTTED_THOUSAND}" if decimal_comma else AMBIGUOUS))
        .then(settled)
        .when(text.str.contains(COMMA_DECIMAL))
        .then(as_comma)
        .when(text.str.contains(GROUPED))
        .then(as_point)
        .otherwise(text.str.strip_chars())
    )


def read_cell(text: pl.Expr, dtype: pl.DataType, decimal_comma: bool | None, plain: pl.Expr | None = None) -> pl.Expr:
    """The number in a cell as people write it: `1.5`, `1,5`, `1.234,50`, ` 1 234 `.

    `plain` is the text simply cast, if the caller has that as a column.
    """
    respelled = respell(text, decimal_comma).cast(dtype, strict=False)
    if decimal_comma:
        return respelled
    plain = text.cast(dtype, strict=False) if plain is None else plain
    return pl.when(plain.is_null() & text.is_not_null()).then(respelled).otherwise(plain)
