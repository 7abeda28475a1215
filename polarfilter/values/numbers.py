"""Reading numbers from a rule's values, and from cells as people write them."""

import re
from collections.abc import Callable
from decimal import Decimal
from functools import partial

import polars as pl

from polarfilter.values import callbacks

NUMBER = r"[+-]?[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]{1,9})?"
EXACT_FLOATS = 2**53

_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺₪₫₴₦₱฿￥])"
# What may stand around the digits.
BEFORE = rf"^\s*(?:[(+−-]|{_CURRENCY}\s*){{0,2}}"
AFTER = rf"(?:\s*(?:[)%−-]|{_CURRENCY})){{0,2}}\s*$"
PLAIN_BEFORE, PLAIN_AFTER = r"^\s*[+-]?", r"\s*$"

# `1,234` is a thousand or a little over one; the others can be read one way only.
COMMA_THOUSAND = "[1-9][0-9]{0,2},[0-9]{3}"
AMBIGUOUS = f"{BEFORE}{COMMA_THOUSAND}{AFTER}"
COMMA_DECIMAL = (
    rf"{BEFORE}(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[.\s'’][0-9]{{3}})+),[0-9]+(?:[eE][+-]?[0-9]+)?"
    rf"|[1-9][0-9]{{0,2}}(?:\.[0-9]{{3}}){{2,}}){AFTER}"
)
GROUPED = rf"{PLAIN_BEFORE}[1-9][0-9]{{0,2}}(?:[,\s'’][0-9]{{3}})+(?:\.[0-9]+)?{PLAIN_AFTER}"
DOTTED_THOUSAND = rf"{BEFORE}[1-9][0-9]{{0,2}}\.[0-9]{{3}}{AFTER}"

_DIGITS = r"[.,]?[0-9](?:[0-9.,\s'’]*[0-9])?"
_MONEY = rf"(?:{_CURRENCY}\s*{_DIGITS}|{_DIGITS}\s*{_CURRENCY})"
_NEGATIVE = r"\(\s*X\s*\)|[−-]\s*X|X\s*[−-]"
_NEGATIVE_AMOUNT = (
    rf"^\s*(?:{_NEGATIVE.replace('X', _MONEY)}|(?:{_CURRENCY}\s*)?(?:{_NEGATIVE.replace('X', _DIGITS)})"
    rf"|(?:{_NEGATIVE.replace('X', _DIGITS)})\s*{_CURRENCY})\s*$"
)
_POSITIVE_AMOUNT = rf"^\s*\+?{_MONEY}\s*$"
PERCENTAGE = rf"^\s*(?:[+−-]?{_DIGITS}\s*%|\(\s*{_DIGITS}\s*(?:%\s*\)|\)\s*%))\s*$"
_MAY_BE_AMOUNT = rf"[(０-９]|{_CURRENCY}|[−-]\s*$"
_FULL_WIDTH = {chr(ord(plain) + 0xFEE0): plain for plain in "0123456789.+-"}
ZERO = r"^\s*0(?:[.,]0+)?\s*$"
WITHOUT_PERCENT = rf"^\s*[(+−-]?{_DIGITS}[)−-]?\s*$"


def exact(value: object) -> Decimal | None:
    """The number that a rule's value stands for, if any. A float means the digits it was written with."""
    if isinstance(value, str):
        return Decimal(value) if re.fullmatch(NUMBER, value) else None
    return Decimal(repr(value)) if isinstance(value, int | float) and not isinstance(value, bool) else None


def percentage(value: object) -> Decimal | None:
    """The share that a rule's value such as "12%" stands for."""
    number = exact(value[:-1].rstrip()) if isinstance(value, str) and value.endswith("%") else None
    return None if number is None else number.scaleb(-2)


def without_signs(text: pl.Expr) -> pl.Expr:
    """An amount as accounts write it, such as `($5.00)` or `5.00-`, with no sign but a minus in front."""
    digits = text.str.replace_all(r"^[^0-9.,]+|[^0-9]+$", "")
    is_negative, is_positive = text.str.contains(_NEGATIVE_AMOUNT), text.str.contains(_POSITIVE_AMOUNT)
    return pl.when(is_negative).then("-" + digits).when(is_positive).then(digits).otherwise(text)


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


def read_cell(text: pl.Expr, dtype: pl.DataType, decimal_comma: bool | None, amounts: bool = True) -> pl.Expr:
    """The number in a cell as people write it: `1.5`, `1,5`, `1.234,50`, ` 1 234 `; with `amounts`, `($5)`, `５`."""
    respelled = partial(_read_respelled, dtype=dtype, decimal_comma=decimal_comma, amounts=amounts)
    if decimal_comma:
        return respelled(text)
    # Few cells need respelling, and merely planning that expression takes as long as casting a batch.
    return text.map_batches(partial(_cast_or, respelled, dtype), dtype, is_elementwise=True)


def _cast_or(otherwise: Callable[[pl.Expr], pl.Expr], dtype: pl.DataType, texts: pl.Series) -> pl.Series:
    texts = texts.alias("text")  # Polars takes some names for patterns.
    numbers = texts.cast(dtype, strict=False)
    if numbers.null_count() == texts.null_count():
        return numbers
    unread = numbers.is_null() & texts.is_not_null()
    others = callbacks.over(texts.filter(unread), partial(callbacks.evaluate, build=otherwise), dtype)
    return numbers.scatter(unread.arg_true(), others)


def _read_respelled(text: pl.Expr, dtype: pl.DataType, decimal_comma: bool | None, amounts: bool) -> pl.Expr:
    respelled = respell(text, decimal_comma).cast(dtype, strict=False)
    if not amounts:
        return respelled
    amount = _respelled_once(without_signs(text.str.replace_many(_FULL_WIDTH)), decimal_comma).cast(dtype, strict=False)
    return pl.when(text.str.contains(_MAY_BE_AMOUNT)).then(amount).otherwise(respelled)


def read_percentage(text: pl.Expr, decimal_comma: bool | None) -> pl.Expr:
    """`12%` as 0.12. Of bare numbers only zero is read, since 12 might stand for 12% or for 1200%."""
    number = _respelled_once(without_signs(text.str.replace(r"\s*%", "")), decimal_comma)
    # An exponent rounds once, as the rule's bound does. Dividing would round twice.
    share = (number + "e-2").cast(pl.Float64, strict=False)
    return pl.when(text.str.contains(f"{PERCENTAGE}|{ZERO}")).then(share)


def _respelled_once(text: pl.Expr, decimal_comma: bool | None) -> pl.Expr:
    """`respell` names its text many times, and Polars would work out a costly one for each."""
    respelled = respell(pl.field("text"), decimal_comma)
    return pl.struct(text=text).struct.with_fields(text=respelled).struct.field("text")
