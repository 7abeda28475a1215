"""Vets SQL before Polars sees it. Polars would open a file named in a subquery while it parses."""

import re
from collections.abc import Iterator, Mapping
from datetime import date, timedelta
from functools import lru_cache

import polars as pl
import sqlglot
from sqlglot import exp

from polarfilter.errors import quoted
from polarfilter.values import moments
from polarfilter.values.exprs import is_row_wise
from polarfilter.values.numbers import EXACT_FLOATS

_DIALECT = "duckdb"
_REFUSED = {
    (exp.Query, exp.Table, exp.Subquery, exp.From): "it holds a subquery",
    (exp.Window,): "it holds a window",
    (exp.AggFunc,): "it holds an aggregate",
    (exp.Alias, exp.Aliases): "it has words left over after the expression",
    (exp.Star, exp.Columns, exp.Rand): "it is not the same for each row on its own",
}


@lru_cache(256)
def parse(sql: str) -> exp.Expr:
    """Raises ValueError unless this is one row-wise expression."""
    # Checked on the text too, in case the two parsers ever disagree about quotes or comments.
    if re.search(r"(?i)\bread_(csv|excel|ipc|json|ndjson|parquet)\b", sql):
        raise ValueError("it reads a file")
    try:
        tree, *more = sqlglot.parse(sql, _DIALECT)
    except (sqlglot.errors.SqlglotError, RecursionError) as error:
        raise ValueError(re.sub(r"\x1b\[\d+m", "", str(error)).split(". Line")[0].splitlines()[0]) from None
    if tree is None or more:
        raise ValueError("it must be one expression")
    if isinstance(tree.unnest(), exp.Add | exp.Sub | exp.Mul | exp.Div | exp.Mod | exp.DPipe):
        raise ValueError("it gives a value, not true or false")
    for kinds, why in _REFUSED.items():
        if tree.find(*kinds):
            raise ValueError(why)
    for function in tree.find_all(exp.Func):
        if not isinstance(function, exp.Connector | exp.Cast | exp.Case | exp.If) and not _stays_in_its_row(function):
            raise ValueError(f"{quoted(function.sql(_DIALECT))} looks at other rows")
    try:
        _compile(tree, sql, {})
    except pl.exceptions.PolarsError as error:
        raise ValueError(str(error).splitlines()[0]) from None
    return tree


def _stays_in_its_row(function: exp.Expr) -> bool:
    """Polars has aggregates that sqlglot does not know. It can judge a call only if no argument needs a type."""
    call = function.transform(
        lambda node: exp.column("x") if node.parent and isinstance(node, exp.Binary | exp.Func) else node
    )
    try:
        expr = pl.sql_expr(call.sql(_DIALECT))
        return not expr.meta.root_names() or is_row_wise(expr)
    except pl.exceptions.PolarsError:
        return True


def columns(sql: str) -> list[str]:
    return list(dict.fromkeys(found.parts[0].name for found in parse(sql).find_all(exp.Column, bfs=False)))


def conjuncts(sql: str) -> list[str]:
    tree = parse(sql).unnest()
    return [term.sql(_DIALECT) for term in tree.flatten()] if isinstance(tree, exp.And) else [sql]


def fitted(sql: str, schema: Mapping[str, pl.DataType]) -> pl.Expr:
    """The expression for these columns: NaN compares as null does, and text beside a number or date is one."""
    return _compile(parse(sql), sql, schema)


def _compile(tree: exp.Expr, sql: str, schema: Mapping[str, pl.DataType]) -> pl.Expr:
    """The text is edited in place, since sqlglot would print some functions in forms that Polars lacks."""
    edits = {
        (node.meta["start"], node.meta["end"]): written
        for found in tree.find_all(exp.Column)
        for node, written in _edits(found, None if found.table else schema.get(found.name))
        if "start" in node.meta
    }
    for (start, end), written in sorted(edits.items(), reverse=True):
        sql = sql[:start] + written + sql[end + 1 :]
    return pl.sql_expr(sql)


def _edits(found: exp.Column, dtype: pl.DataType | None) -> Iterator[tuple[exp.Expr, str]]:
    """What to write for a column of this type, and for the literals that it is compared with."""
    name, parent = found.parts[0], found.parent
    compared = list(parent.iter_expressions()) if isinstance(parent, exp.Predicate) else []
    # Unquoted, a column such as `user` would be a function to Polars.
    written = name.sql(_DIALECT, identify=True)
    shifted = parent is not None and _is_moment(parent) and not isinstance(parent, exp.Cast)
    beside_a_date = any(map(_is_moment, compared)) or (shifted and dtype == pl.String)
    if dtype is not None and (dtype == pl.String or dtype.is_numeric()) and beside_a_date:
        raise pl.exceptions.SchemaError(f"{quoted(found.name)} is not a date")  # Polars would answer false.
    if dtype == pl.String and (bounds := [other for other in compared if other.is_number]):
        large = all(bound.is_int and abs(int(bound.sql())) >= EXACT_FLOATS for bound in bounds)
        written = f"TRY_CAST({written} AS {'BIGINT' if large else 'DOUBLE'})"
        dtype = pl.Int64() if large else pl.Float64()
    if dtype is not None and dtype.is_float() and not isinstance(parent, exp.Is):
        written = f"NULLIF({written}, CAST('NaN' AS {'DOUBLE' if dtype == pl.Float64 else 'REAL'}))"
    texts = [other for other in compared if other.is_string and not isinstance(parent, exp.Like | exp.ILike)]
    if dtype in (pl.Date, pl.Datetime, pl.Time) and texts:
        yield from ((text, _moment(text, dtype)) for text in texts)
        written = f"CAST({written} AS TIMESTAMP)" if getattr(dtype, "time_zone", None) else written
    yield name, written


def _is_moment(node: exp.Expr) -> bool:
    if isinstance(node, exp.Add | exp.Sub):
        return any(isinstance(term, exp.Interval) for term in node.iter_expressions())
    if isinstance(node, exp.Cast):
        return node.to.is_type(*exp.DataType.TEMPORAL_TYPES)
    return isinstance(node, exp.CurrentDate | exp.CurrentTimestamp)


def _moment(text: exp.Expr, dtype: pl.DataType | None) -> str:
    """A quoted date as a literal. A time without an offset is in the column's zone, and is given in UTC."""
    if isinstance(dtype, pl.Datetime) and isinstance(moment := moments.parse(text.name), date):
        instant = moments.EPOCH + timedelta(microseconds=int(moments.span(moment, dtype, moments.EPOCH).low.scaleb(6)))
        return f"TIMESTAMP '{instant.replace(tzinfo=None).isoformat()}'"
    return f"{'DATE' if dtype == pl.Date else 'TIME' if dtype == pl.Time else 'TIMESTAMP'} {text.sql()}"
