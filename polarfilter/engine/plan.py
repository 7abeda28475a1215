"""The rules compiled for one schema."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from itertools import accumulate

import polars as pl

from polarfilter.conditions.accents import AccentTest
from polarfilter.conditions.base import CHEAP, AllOf, Condition, Group, in_stages
from polarfilter.conditions.listed import ListTest
from polarfilter.engine.query import SMALL, Query
from polarfilter.engine.readings import Reading, readings
from polarfilter.optimize.merging import MergedRules
from polarfilter.optimize.passes import order
from polarfilter.options import Options
from polarfilter.rules import Rules
from polarfilter.source import Batch, Source
from polarfilter.unstable import bin_intervals
from polarfilter.values.exprs import PRIVATE, every, frame_of, least
from polarfilter.values.schema import Schema, Spelling
from polarfilter.values.scope import Scope

_MOST_PLANS = 64
_SAMPLE = 256


class Plan:
    """The queries that say which rows the rules keep, and why not the others. `Plan.of` makes one for each schema.

    Whatever does not fit the schema is false in a plan, so `check` comes first.
    """

    def __init__(self, rules: Rules, schema: Schema, now: datetime, spelling: Spelling) -> None:
        self.rules, self.schema, self.now, self.spelling = rules, schema, now, spelling
        self.checked: set[str] = set()  # the values of `missing` under which the rules are known to fit
        self._queries: dict[str, Query] = {}

    @classmethod
    def of(cls, rules: Rules, schema: Schema, options: Options) -> Plan:
        spelling = Spelling(options.decimal_comma, date_format=options.date_format)
        key = (schema, spelling, options.now if rules.is_relative else None)
        plan: Plan | None = rules.plans.get(key)
        if plan is None:
            if len(rules.plans) >= _MOST_PLANS:
                rules.plans.clear()
            plan = rules.plans[key] = cls(rules, schema, options.now, spelling)
        return plan

    def scope(self, staged: bool = False) -> Scope:
        return Scope(self.schema, self.now, staged, self.rules.owners, self.rules.repeat_columns, self.spelling)

    def query(self, name: str, build: Callable[[Scope], Sequence[pl.Expr]]) -> Query:
        """A query that is kept for as long as the plan."""
        return self._queries.setdefault(name, Query(self.scope, build))

    def outcomes(self, name: str, conditions: Iterable[Condition]) -> Query:
        """A query that gives a column of true and false for each condition."""
        terms = list(conditions)
        return self.query(name, lambda scope: [order(term, scope).expr(scope).fill_null(False) for term in terms])

    @cached_property
    def keeps(self) -> Condition:
        """True for the kept rows, with its terms in the order of evaluation."""
        return order(self.rules.keeps, self.scope())

    @cached_property
    def readings(self) -> list[Reading]:
        return readings(self.rules, self.scope())

    @property
    def has_spellings(self) -> bool:
        """Whether rules read text whose spelling only the data can settle, in `evaluate`."""
        return any(reading.has_spelling for reading in self.readings)

    @cached_property
    def _read_again(self) -> dict[str, pl.Expr]:
        """By label, the transformed fields that spellings and counts look at, apart from the query of the mask."""
        scope = Scope(replace(self.schema, computed=frozendict()), self.now)
        tests = (one.test for one in self.readings if one.test is not None and one.test.transform)
        values = (value for test in tests for _, value in test.values(scope))
        return {value.label: value.expr for value in values if value.original and value.label != value.original.label}

    def with_transformed[From: Source](self, batch: Batch[From]) -> Batch[From]:
        """With a column for each such field, so that it is computed once."""
        if not self._read_again or batch.schema.computed:
            return batch
        names = {label: f"{PRIVATE}transformed_{at}" for at, label in enumerate(self._read_again)}
        columns = batch.columns.with_columns(expr.alias(names[label]) for label, expr in self._read_again.items())
        return replace(batch, columns=columns, schema=replace(batch.schema, computed=frozendict(names)))

    @cached_property
    def _terms(self) -> tuple[Condition, ...]:
        return self.keeps.terms if isinstance(self.keeps, AllOf) else (self.keeps,)

    @cached_property
    def _cheap(self) -> tuple[Condition, ...]:
        scope = self.scope()
        return tuple(term for term in self._terms if term.cost(scope) <= CHEAP)

    @cached_property
    def _stages(self) -> tuple[pl.Expr, Query | None]:
        """A plain predicate that Polars can push into a scan, and the query of the other terms."""
        leading = len(self._cheap)
        if self._terms and not leading and not isinstance(first := self._terms[0], Group):
            # A field that the predicate transformed would have to be transformed again for the others.
            leading = 0 if any(leaf.transformed_fields() for leaf in first.leaves()) else 1
            # A Parquet scan runs a bare test of text while it decodes, which it cannot do with a `when` around it.
            if isinstance(first, AccentTest) and (steps := first.in_two_steps(self.scope())):
                others = AllOf(self._terms[1:])
                return steps[0], self.query("rest", lambda scope: [(steps[1] & others.expr(scope)).fill_null(False)])
        predicate, rest = AllOf(self._terms[:leading]), AllOf(self._terms[leading:])
        return predicate.expr(self.scope()), self.outcomes("rest", [rest]) if rest.terms else None

    def narrowed(self, columns: pl.DataFrame) -> pl.DataFrame:
        """Without the columns that no rule reads, which filtering would only copy."""
        names = columns.columns if self.schema.records else self.rules.projection.among(columns.columns)
        # Those that were computed for the rules stay.
        names = list(dict.fromkeys([*names, *(name for name in columns.columns if name.startswith(PRIVATE))]))
        return frame_of({name: columns.get_column(name) for name in names}, columns.height)

    def mask(self, columns: pl.DataFrame) -> pl.Series:
        """True for the kept rows. If the cheap terms leave few, it pays to copy those out for the others."""
        if columns.height >= 10 * SMALL:
            predicate, rest = self._stages
            columns = self.narrowed(columns)
            if rest and columns.gather_every(columns.height // _SAMPLE).filter(predicate).height <= _SAMPLE // 4:
                [mask] = self.query("leading", lambda _: [predicate.fill_null(False)]).run(columns)
                [passed] = rest.run(columns.filter(mask), out_of=columns.height)
                return mask.scatter(mask.arg_true().filter(~passed), False)
        return self.outcomes("keeps", [self.keeps]).run(columns)[0]

    def filter(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        """The same stages as in `mask`, as a lazy query."""
        predicate, rest = self._stages
        return rest.filter(frame.filter(predicate)) if rest else frame.filter(predicate)

    def expr(self, callback: pl.Expr) -> pl.Expr:
        """True for the kept rows, given a `callback` that gives their mask, for what one expression cannot do.

        The cheap terms stand apart, in a form that Polars can weigh against statistics.
        """
        scope = self.scope()
        settled = [term for term in self._cheap if not any(list(leaf.parsed_texts(scope)) for leaf in term.leaves())]
        terms = [term.total(scope) for term in settled]
        if self.has_spellings or len(terms) < len(self._terms):
            inline = None if self.has_spellings else self.outcomes("keeps", [self.keeps]).as_expr()
            terms.append(callback if inline is None else inline)
        return every(terms)

    def failures(self, rejected: pl.DataFrame) -> list[pl.Series]:
        """For each rule that rejects, whether each row fails it."""
        return self.outcomes("failures", (self.rules.fails[number] for number in self.rules.enforced)).run(rejected)

    def first_failure(self, rejected: pl.DataFrame) -> pl.Series:
        """For rows that are known to be rejected, the number of the first rule that each fails."""
        return self._first_failure.run(rejected)[0] if rejected.height else pl.Series(dtype=pl.UInt32)

    @cached_property
    def _first_failure(self) -> Query:
        # Each stage refers to the one before it twice, so inline the expression would double with each.
        return Query(lambda _: self.scope(staged=True), lambda scope: [_first_number(self.rules, scope)])


def _first_number(rules: Rules, scope: Scope) -> pl.Expr:
    last = max(rules.enforced, default=0)
    # A rejected row that fails no other rule fails the last.
    others = [merged for merged in rules.merged if merged.numbers != [last]]
    cheap = [merged for merged in others if merged.fails.cost(scope) <= CHEAP]
    costly = [merged for merged in others if merged.fails.cost(scope) > CHEAP]
    first = least([pl.lit(last), *(_number_within(merged, scope) for merged in cheap)])
    for stage in in_stages(costly):
        first = scope.bind(first)
        undecided = scope.narrow(first > stage[0].numbers[0])
        first = least([first, *(pl.when(undecided).then(_number_within(merged, scope)) for merged in stage)])
    return first


def _number_within(merged: MergedRules, scope: Scope) -> pl.Expr:
    """The number of the first of some merged rules that each row fails. The entry that matches tells it."""
    test = merged.test
    if isinstance(test, ListTest) and len(merged.numbers) > 2:
        entry = least(test.first_entry(value, scope, test.each) for _, value in test.values(scope))
        ends = list(accumulate(len(rule.entries) for rule in merged.breaks if isinstance(rule, ListTest)))
        number = bin_intervals(entry, ends).replace_strict(dict(enumerate(merged.numbers)), default=None)
    else:
        rules = zip(merged.numbers, merged.breaks, strict=True)
        number = least(pl.when(order(breaks, scope).expr(scope)).then(at) for at, breaks in rules)
    return number if merged.unless is None else pl.when(merged.unless.negated(scope)).then(number)
