"""Small pieces of Polars expressions that need care."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence

import polars as pl

from polarfilter.unstable import without_columns

PRIVATE = "__polarfilter_"
_FEW_TEXTS = 8


def _is_pattern(name: str) -> bool:
    return name == "*" or (name.startswith("^") and name.endswith("$"))


def frame_of(columns: Mapping[str, pl.Series], height: int) -> pl.DataFrame:
    """A frame that keeps its height even without columns. From a list, Polars would rename a column called ""."""
    return pl.DataFrame(columns) if columns else without_columns(height)


def column(name: str) -> pl.Expr:
    """The column of exactly this name, which `pl.col` would take for a pattern if it looked like one."""
    return pl.selectors.by_name(name).as_expr() if _is_pattern(name) else pl.col(name)


def with_schema(frame: pl.DataFrame, schema: Mapping[str, pl.DataType]) -> pl.DataFrame:
    """The schema's columns in its order, with nulls for those that the frame lacks."""
    absent = [pl.lit(None, dtype).alias(name) for name, dtype in schema.items() if name not in frame.schema]
    return frame.with_columns(absent).select(map(column, schema))


def member(struct: pl.Expr, names: Sequence[str], name: str) -> pl.Expr:
    """The field of exactly this name, in a struct whose fields are `names`."""
    if _is_pattern(name):
        return struct.struct.rename_fields([str(at) for at in range(len(names))]).struct.field(str(names.index(name)))
    return struct.struct.field(name)


def balanced(combine: Callable[[pl.Expr, pl.Expr], pl.Expr], terms: Sequence[pl.Expr]) -> pl.Expr:
    """Combine terms in a shallow tree.

    A chain of thousands overflows Polars' stack, and `any_horizontal` stops `when` from skipping rows.
    """
    if len(terms) == 1:
        return terms[0]
    half = len(terms) // 2
    return combine(balanced(combine, terms[:half]), balanced(combine, terms[half:]))


def either(terms: Iterable[pl.Expr | None]) -> pl.Expr | None:
    """True where any term is. None stands for a term that cannot be true."""
    possible = [term for term in terms if term is not None]
    return balanced(operator.or_, possible) if possible else None


def every(terms: Sequence[pl.Expr]) -> pl.Expr:
    return balanced(operator.and_, terms) if terms else pl.lit(True)


def never(values: pl.Expr) -> pl.Expr:
    """False for every row. Unlike None, it says that the question suits the column."""
    return values.is_null() & False


def or_false(term: pl.Expr | None) -> pl.Expr:
    return pl.lit(False) if term is None else term


def or_null(text: pl.Expr | None) -> pl.Expr:
    return pl.lit(None, pl.String) if text is None else text


def least(terms: Iterable[pl.Expr | None]) -> pl.Expr:
    """The smallest of some list positions, nulls aside."""
    possible = [term.cast(pl.UInt32) for term in terms if term is not None]
    return pl.min_horizontal(possible) if possible else pl.lit(None, pl.UInt32)


def first_true(terms: Iterable[pl.Expr | None]) -> pl.Expr:
    """The position of the first term that is true, or null."""
    return least(pl.when(term).then(at) for at, term in enumerate(terms) if term is not None)


def is_among(values: pl.Expr, entries: pl.Series) -> pl.Expr:
    if len(entries) == 1 and entries.dtype in (pl.String, pl.Int64, pl.Float64, pl.Boolean):
        return values.eq(entries[0])
    if 1 < len(entries) <= _FEW_TEXTS and entries.dtype == pl.String and values.meta.is_column():
        return balanced(operator.or_, [values.eq(entry) for entry in entries])  # over twice as fast as `is_in`
    return values.is_in(entries.implode())


def position(values: pl.Expr, entries: pl.Series, numbers: pl.Series | None = None) -> pl.Expr:
    """Where each value first stands among the entries, or null. Entries count from 0 unless they have `numbers`."""
    first = entries.is_first_distinct() & entries.is_not_null()
    if not first.any():
        return pl.lit(None, pl.UInt32)
    positions = first.arg_true() if numbers is None else numbers.filter(first)
    return values.replace_strict(entries.filter(first), positions, default=None, return_dtype=pl.UInt32)
