"""Where expressions are built: it finds fields, and keeps what has been computed already."""

from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

import polars as pl

from polarfilter.errors import quoted, suggest
from polarfilter.values.exprs import PRIVATE, column, either, or_false
from polarfilter.values.paths import Glob, Path
from polarfilter.values.schema import HAS_KEY, PLAIN, RECORD, Column, Schema, Spelling
from polarfilter.values.value import NULL, Value

_MOST_REUSES = 4


class NoColumn(LookupError):
    """The table lacks the column in which a field would lie."""


class NoStep(LookupError):
    """The column is there, but the rest of the path is not."""


@dataclass
class Scope:
    """The fields of one schema.

    A `staged` scope turns intermediate results into columns, so that each is computed once and later tests can
    skip rows. Otherwise everything stays inside one expression.
    """

    schema: Schema
    now: datetime = field(default_factory=lambda: datetime.now(UTC))
    staged: bool = False
    owners: Mapping[int, str] = field(default_factory=dict)  # the rule of each test, by id
    repeat_columns: Mapping[int, str] = field(default_factory=dict)  # of each `unique` test, by id
    spelling: Spelling = PLAIN  # of text, unless the schema knows better
    item: Value | None = None  # inside a list, the one field `value`
    gate: pl.Expr | None = field(default=None, init=False)  # true for the rows whose outcome is still open
    steps: list[list[pl.Expr]] = field(default_factory=list, init=False)
    must_skip: bool = field(default=False, init=False)  # whether some test may see only undecided rows
    # The counts of tokens that rules ask for, by the label of the value.
    token_counts: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set), init=False)
    _columns: dict[str, Value] = field(default_factory=dict, init=False, repr=False, compare=False)
    _reuses: int = field(default=0, init=False)
    _depths: dict[str, int] = field(default_factory=dict, init=False)
    _shared: ChainMap[tuple[str, str], pl.Expr] = field(default_factory=ChainMap, init=False)

    def find(self, path: Path) -> Value:
        value, spelling = self._follow(path), self.schema.spellings.get(path.name)
        return replace(value, spelling=spelling) if spelling else value

    @property
    def _roots(self) -> Mapping[str, object]:
        return {"value": None} if self.item else self.schema.by_name

    def _follow(self, path: Path) -> Value:
        if self.schema.records:
            own = self.schema.by_name.get(path.column)
            return self._value(own) if own else NULL
        roots = self._roots
        first, *steps = (path.name,) if path.name in roots else path.steps
        if first not in roots:
            raise NoColumn(f"no column {quoted(path.name)}{suggest(first, roots)}")
        value = self.item or self._value(self.schema.by_name[first])
        for step in steps:
            if value.kind == "null":
                break
            if (inner := value.step(step, path.syntax)) is None:
                hint = suggest(step, value.members()) or f", which is {value.dtype}"
                raise NoStep(f"no {quoted(step)} in {quoted(path.name)}{hint}")
            value = inner
        return value

    def value(self, path: Path) -> Value:
        """A field, which is null where the table lacks it."""
        try:
            return self.find(path)
        except NoColumn, NoStep:
            return NULL

    def expanded(self, paths: Iterable[Path]) -> list[Path]:
        """With the columns that each glob picks in its place. JSON keys have no order, and are sorted."""
        names = sorted(self._roots) if self.schema.records else self._roots
        return list(dict.fromkeys(picked for path in paths for picked in path.among(names)))

    def fields(self, path: Path) -> list[tuple[str, Value]]:
        """Each field that a path stands for, with its name. A row in which a glob picks nothing has one null."""
        if not isinstance(path, Glob):
            return [(path.name, self.value(path))]
        fields = []
        for picked in self.expanded([path]):
            has_key = HAS_KEY + picked.name
            present = column(has_key) if has_key in self.schema.by_name else None
            fields.append((picked.name, replace(self.value(picked), present=present)))
        if all(value.present is not None for _, value in fields):
            fields.append((path.name, replace(NULL, present=~or_false(either(value.present for _, value in fields)))))
        return fields

    def record(self) -> Value:
        """The whole row, without partition keys."""
        if self.schema.records:
            return self.value(Path(RECORD, "key"))
        fields = {own.name: own.dtype for own in self.schema.columns if not own.partition}
        return Value(pl.struct(map(column, fields)), pl.Struct(fields), RECORD, context=self) if fields else NULL

    def _value(self, own: Column) -> Value:
        if own.name not in self._columns:  # Thousands of rules may each ask many times.
            root = replace(NULL, spelling=own.spelling if own.untyped else self.spelling, context=self)
            self._columns[own.name] = replace(root.derive(own.name, column(own.name), own.dtype), untyped=own.untyped)
        return self._columns[own.name]

    def inside(self, item: Value) -> Scope:
        return Scope(Schema(), self.now, owners=self.owners, item=item)

    def bind(self, expr: pl.Expr) -> pl.Expr:
        """The result of an expression, as a column where the scope is staged."""
        if not self.staged:
            return expr
        name = f"{PRIVATE}{len(self._depths)}"
        needed = [self._depths[root] for root in expr.meta.root_names() if root in self._depths]
        depth = self._depths[name] = max(needed, default=-1) + 1
        if depth == len(self.steps):
            self.steps.append([])
        self.steps[depth].append(expr.alias(name))
        return pl.col(name)

    def share(self, key: tuple[str, str], build: Callable[[], pl.Expr]) -> pl.Expr:
        if name := self.schema.computed.get("\0".join(key)):
            return pl.col(name)
        if key not in self._shared:
            reading = build()
            self._shared[key] = self.bind(reading if self.gate is None else pl.when(self.gate).then(reading))
        else:
            self._reuses += 1
        return self._shared[key]

    @property
    def needs_stages(self) -> bool:
        """Whether rows must be skipped, or readings are used so often that Polars must not work each out again."""
        return not self.staged and (self.must_skip or self._reuses > _MOST_REUSES)

    def narrow(self, undecided: pl.Expr) -> pl.Expr:
        """From here to the end of the enclosing `branch`, only these rows matter."""
        undecided = self.bind(undecided)
        if self.staged:
            self.gate = undecided
        return undecided

    @contextmanager
    def branch(self) -> Iterator[None]:
        """Readings made in a branch lack rows that others may need, so they end with it."""
        gate, shared = self.gate, self._shared
        self._shared = shared.new_child()
        try:
            yield
        finally:
            self.gate, self._shared = gate, shared

    def prepare[Frame: (pl.DataFrame, pl.LazyFrame)](self, frame: Frame) -> Frame:
        """Add the columns that the expressions built here refer to."""
        for step in self.steps:
            frame = frame.with_columns(step)
        return frame

    @property
    def bound(self) -> list[str]:
        return list(self._depths)
