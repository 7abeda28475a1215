"""Expressions that are built once for a schema, and run on any number of frames."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from polarfilter.values.exprs import PRIVATE
from polarfilter.values.scope import Scope

# Below this, the steps of a staged query cost more than the rows they skip.
SMALL = 5_000
# Above this, the streaming engine's threads gain more than starting them costs.
LARGE = 260_000


@dataclass(frozen=True)
class Query:
    """Some expressions, in a staged form for large frames and an inline one for small. `Plan.query` makes it."""

    scope: Callable[[bool], Scope]  # a new one, staged or not
    build: Callable[[Scope], Sequence[pl.Expr]]

    def _compile(self, staged: bool) -> tuple[Scope, dict[str, pl.Expr]]:
        scope = self.scope(staged)
        return scope, {f"{PRIVATE}result_{at}": expr for at, expr in enumerate(self.build(scope))}

    @cached_property
    def _staged(self) -> tuple[Scope, dict[str, pl.Expr]]:
        return self._compile(staged=True)

    @cached_property
    def _inline(self) -> tuple[Scope, dict[str, pl.Expr]]:
        scope, results = self._compile(staged=False)
        return self._staged if scope.needs_stages else (scope, results)

    def as_expr(self) -> pl.Expr | None:
        """The only result as one expression, unless that would work the same things out many times."""
        scope, results = self._inline
        return None if scope.staged else next(iter(results.values()))

    def filter(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        """The rows for which the only result is true."""
        scope, results = self._staged
        [name] = results
        return scope.prepare(frame).with_columns(**results).drop(scope.bound).filter(name).drop(name)

    def run(self, columns: pl.DataFrame, out_of: int = 0) -> list[pl.Series]:
        """Rows that were picked `out_of` many lie far apart in memory, so fewer of them repay threads."""
        scope, results = self._inline if columns.height < SMALL else self._staged
        if columns.height > (LARGE // 8 if out_of > LARGE else LARGE):
            return scope.prepare(columns.lazy()).with_columns(**results).select(list(results)).collect().get_columns()
        return list(map(scope.prepare(columns).with_columns(**results).get_column, results))
