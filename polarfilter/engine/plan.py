"""The rules compiled for one layout: which rows are kept, and which rule rejects each of the others."""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cached_property
from itertools import accumulate

import polars as pl

from polarfilter.conditions.base import CHEAP, MOST_STAGES, AllOf, Condition, Group, Not
from polarfilter.conditions.listed import ListTest
from polarfilter.engine.query import SMALL, Query
from polarfilter.engine.readings import Survey
from polarfilter.optimize.bundles import Bundle, bundle
from polarfilter.optimize.passes import order, simplify
from polarfilter.rules import RuleSet
from polarfilter.values.exprs import every, frame_of, least
from polarfilter.values.layout import Layout
from polarfilter.values.scope import Scope


class Program:
    """What can be worked out from the rules alone, and so serves every layout."""

    def __init__(self, rules: RuleSet) -> None:
        self.rules = rules
        self.names = pl.Series(rules.names, dtype=pl.String)
        self.owners = {
            id(leaf): name for rule, name in zip(rules.rules, rules.names, strict=True) for leaf in rule.leaves()
        }
        self.enforced = [number for number, rule in enumerate(rules.rules) if rule.mode == "reject"]

    @cached_property
    def bundles(self) -> list[Bundle]:
        return bundle(self.rules.rules)

    @cached_property
    def keeps(self) -> Condition:
        return simplify(AllOf(tuple(Not(found.fails) for found in self.bundles)))

    @cached_property
    def fails(self) -> list[Condition]:
        return [simplify(rule.fails) for rule in self.rules.rules]


class Plan:
    def __init__(self, program: Program, layout: Layout, now: datetime) -> None:
        self.program, self.layout, self.now = program, layout, now
        self.keeps = order(program.keeps, self.scope())
        self._queries: dict[object, Query] = {}

    def scope(self, staged: bool = False) -> Scope:
        return Scope(self.layout, self.now, staged, self.program.owners)

    def query(self, key: object, build: Callable[[Scope], Sequence[pl.Expr]], always_staged: bool = False) -> Query:
        """A query that is kept for as long as the plan."""
        if key not in self._queries:
            self._queries[key] = Query(self.scope, build, always_staged)
        return self._queries[key]

    def outcomes(self, key: object, conditions: Callable[[], Sequence[Condition]]) -> Query:
        """A column of true and false for each condition."""
        return self.query(
            key, lambda scope: [order(condition, scope).expr(scope).fill_null(False) for condition in conditions()]
        )

    @cached_property
    def survey(self) -> Survey:
        return Survey(self.program.rules, self.scope())

    # Kept rows

    @cached_property
    def expr(self) -> pl.Expr:
        """True for the kept rows; false or null for the others."""
        return self.keeps.expr(self.scope())

    @cached_property
    def total_expr(self) -> pl.Expr:
        """`expr` without nulls. A plain comparison keeps a form that Polars can weigh against statistics."""
        terms = self.keeps.terms if isinstance(self.keeps, AllOf) else (self.keeps,)
        scope = self.scope()
        cheap = [term for term in terms if term.cost(scope) <= CHEAP]
        total = [term.total(scope) for term in cheap]
        return every(total if len(cheap) == len(terms) else [*total, self.expr.fill_null(False)])

    @property
    def _keeps(self) -> Query:
        return self.outcomes("keeps", lambda: [self.keeps])

    @cached_property
    def _stages(self) -> tuple[pl.Expr, Query | None]:
        """A plain predicate that Polars can push into a scan, and the staged rest."""
        terms = self.keeps.terms if isinstance(self.keeps, AllOf) else (self.keeps,)
        scope = self.scope()
        leading = sum(term.cost(scope) <= CHEAP for term in terms) or sum(
            not isinstance(term, Group) for term in terms[:1]
        )
        rest = AllOf(terms[leading:])
        return AllOf(terms[:leading]).expr(scope), self.outcomes("rest", lambda: [rest]) if rest.terms else None

    def _survivors(self, view: pl.DataFrame) -> pl.Series | None:
        """The rows that pass the cheap rules, if a sample shows so few that it pays to copy them out."""
        predicate, rest = self._stages
        if (
            rest is None
            or view.height < 10 * SMALL
            or self.narrowed(view).gather_every(view.height // 256).filter(predicate).height > 64
        ):
            return None
        return self.query("leading", lambda _: [predicate.fill_null(False)]).run(view)[0]

    def mask(self, view: pl.DataFrame) -> pl.Series:
        if (survivors := self._survivors(view)) is None or (rest := self._stages[1]) is None:
            return self._keeps.run(view)[0]
        passed = rest.run(self.narrowed(view).filter(survivors))[0]
        return survivors.scatter(survivors.arg_true().filter(~passed), False)

    def narrowed(self, view: pl.DataFrame) -> pl.DataFrame:
        """Without the columns that no rule reads, which filtering would only copy."""
        names = view.columns if self.layout.records else self.program.rules.wanted.among(view.columns)
        return frame_of([view.get_column(name) for name in names], view.height)

    def kept(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        predicate, rest = self._stages
        frame = frame.filter(predicate)
        if rest is None:
            return frame
        frame, [keep] = rest.attach(frame)
        return frame.filter(keep).drop(keep)

    def kept_now(self, frame: pl.DataFrame) -> pl.DataFrame:
        if frame.height < SMALL or (rest := self._stages[1]) is None:
            return frame.filter(self.expr)
        if (survivors := self._survivors(frame)) is None:
            return frame.filter(self._keeps.run(frame)[0])
        frame = frame.filter(survivors)
        return frame.filter(rest.run(frame)[0])

    # Rejected rows

    def _rule_within(self, found: Bundle, scope: Scope) -> pl.Expr:
        """The number of the first rule of a bundle that each row fails."""
        if isinstance(found.merged, ListTest) and len(found.numbers) > 2:
            test = found.merged
            entry = least(test.first_entry(value, scope, test.each) for _, value in test.values(scope))
            ends = list(accumulate(len(rule.entries) for rule in found.breaks if isinstance(rule, ListTest)))
            number = entry.bin_intervals(ends, labels=False).replace_strict(
                list(range(len(ends))), found.numbers, default=None
            )
        else:
            number = least(
                pl.when(order(test, scope).expr(scope)).then(at)
                for at, test in zip(found.numbers, found.breaks, strict=True)
            )
        return number if found.unless is None else pl.when(found.unless.negated(scope)).then(number)

    def _first_failure(self, scope: Scope) -> list[pl.Expr]:
        bundles, last = list(self.program.bundles), max(self.program.enforced, default=0)
        # A rejected row that fails no other rule fails the last.
        if bundles and bundles[-1].numbers == [last]:
            bundles.pop()
        costs = [found.fails.cost(scope) for found in bundles]
        costly = [found for found, cost in zip(bundles, costs, strict=True) if cost > CHEAP]
        first = least(
            [
                pl.lit(last),
                *(self._rule_within(found, scope) for found, cost in zip(bundles, costs, strict=True) if cost <= CHEAP),
            ]
        )
        size = len(costly) // MOST_STAGES + 1
        for start in range(0, len(costly), size):
            first = scope.bind(first)
            undecided = scope.narrow(first > costly[start].numbers[0])
            first = least(
                [
                    first,
                    *(
                        pl.when(undecided).then(self._rule_within(found, scope))
                        for found in costly[start : start + size]
                    ),
                ]
            )
        return [first]

    @property
    def _first(self) -> Query:
        return self.query("first", self._first_failure, always_staged=True)

    def first_failure(self, rejected: pl.DataFrame) -> pl.Series:
        """For rows that are known to be rejected, the number of the first rule that each fails."""
        return self._first.run(rejected)[0] if rejected.height else pl.Series(dtype=pl.UInt32)

    @property
    def failures(self) -> Query:
        """For each rule that rejects, whether a row fails it."""
        return self.outcomes("failures", lambda: [self.program.fails[number] for number in self.program.enforced])

    def _listed(self, failed: Sequence[pl.Expr]) -> pl.Expr:
        names = [
            pl.when(fails).then(pl.lit(self.program.names[number]))
            for number, fails in zip(self.program.enforced, failed, strict=True)
        ]
        return pl.concat_list(names or [pl.lit(None, pl.String)]).list.drop_nulls()

    def reasons(self, rejected: pl.DataFrame, all_failed: bool, first: pl.Series | None = None) -> pl.Series:
        if not all_failed:
            return self.program.names.gather(self.first_failure(rejected) if first is None else first)
        failed = frame_of(self.failures.run(rejected), height=rejected.height)
        return failed.with_columns(reasons=self._listed(list(map(pl.col, failed.columns))))["reasons"]

    def rejected(self, frame: pl.LazyFrame, column: str, all_failed: bool) -> pl.LazyFrame:
        frame, [keep] = self._keeps.attach(frame)
        frame, results = (self.failures if all_failed else self._first).attach(frame.filter(~pl.col(keep)).drop(keep))
        if all_failed:
            reason = self._listed(list(map(pl.col, results)))
        else:
            reason = pl.col(results[0]).replace_strict(
                dict(enumerate(self.program.names)), default=None, return_dtype=pl.String
            )
        return frame.with_columns(reason.alias(column)).drop(results)
