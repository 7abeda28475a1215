"""The types that fit cells of text without losing anything."""

from collections.abc import Iterable

import polars as pl

from polarfilter.values import dates, numbers
from polarfilter.values.callbacks import evaluate
from polarfilter.values.layout import PLAIN, Spelling
from polarfilter.values.value import Value

_MOMENT = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-5][0-9](?:\.[0-9]{1,6})?"
# A leading zero or plus sign marks a code or a phone number, and a float would round a longer number.
_SHAPES: dict[pl.DataType, str] = {
    pl.Int64(): r"^(?:0|-?[1-9][0-9]*)$",
    pl.Float64(): r"^-?(?:(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?(?:[eE][+-]?[0-9]{1,2})?|NaN|inf)$",
    pl.Boolean(): r"^(?i:true|false)$",
    pl.Date(): r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$",
    dates.INSTANT: _MOMENT + "$",
    pl.Datetime("us", "UTC"): _MOMENT + r"(?:Z|\+00:?00)$",
}
_TOO_PRECISE = r"[1-9](?:\.?[0-9]){16,}\.?[1-9]"

Fits = tuple[pl.DataType, ...] | None  # None until a cell has been seen


def typed(cells: pl.Expr, dtype: pl.DataType, spelling: Spelling = PLAIN) -> pl.Expr:
    if dtype.is_numeric():
        return numbers.read_cell(cells, dtype, spelling.decimal_comma)
    if dtype.is_temporal():
        return dates.read(cells, spelling).cast(dtype)
    return Value(cells, pl.String()).boolean().expr if dtype == pl.Boolean else cells


def fitting(cells: pl.Series, spelling: Spelling = PLAIN) -> Fits:
    """The types that hold every one of these cells."""
    cells = cells.drop_nulls()
    if cells.is_empty():
        return None

    def fits(dtype: pl.DataType, cells: pl.Series) -> bool:
        plain = cells
        if dtype.is_numeric() and spelling.decimal_comma is not None:
            plain = evaluate(cells, lambda text: numbers.respell(text, spelling.decimal_comma))
        if not plain.str.contains(_SHAPES[dtype]).fill_null(False).all():
            return False
        if dtype.is_float():
            return not plain.str.contains(_TOO_PRECISE).any()
        return not evaluate(cells, lambda text: typed(text, dtype, spelling)).has_nulls()

    return tuple(dtype for dtype in _SHAPES if fits(dtype, cells.head(8)) and (len(cells) <= 8 or fits(dtype, cells)))


def narrow(fits: Iterable[Fits]) -> Fits:
    seen = [types for types in fits if types is not None]
    return tuple(dtype for dtype in seen[0] if all(dtype in types for types in seen)) if seen else None


def best(fits: Fits) -> pl.DataType:
    return fits[0] if fits else pl.String()
