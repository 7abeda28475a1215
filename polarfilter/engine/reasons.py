"""Which rules a rejected row fails. This costs in proportion to the rejected rows alone."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate

import polars as pl

from polarfilter.conditions.base import CHEAP, in_stages
from polarfilter.conditions.listed import ListTest
from polarfilter.engine.plan import Plan
from polarfilter.engine.program import Program
from polarfilter.engine.query import Query
from polarfilter.optimize.bundles import Bundle
from polarfilter.optimize.passes import order
from polarfilter.values.exprs import frame_of, least
from polarfilter.values.scope import Scope


def _rule_within(found: Bundle, scope: Scope) -> pl.Expr:
    """The number of the first rule of a bundle that each row fails."""
    if isinstance(test := found.merged, ListTest) and len(found.numbers) > 2:
        entry = least(test.first_entry(value, scope, test.each) for _, value in test.values(scope))
        ends = list(accumulate(len(rule.entries) for rule in found.breaks if isinstance(rule, ListTest)))
        number = entry.bin_intervals(ends, labels=False).replace_strict(dict(enumerate(found.numbers)), default=None)
    else:
        rules = zip(found.numbers, found.breaks, strict=True)
        number = least(pl.when(order(breaks, scope).expr(scope)).then(at) for at, breaks in rules)
    return number if found.unless is None else pl.when(found.unless.negated(scope)).then(number)


def _first_number(program: Program, scope: Scope) -> list[pl.Expr]:
    last = max(program.enforced, default=0)
    cheap: list[Bundle] = []
    costly: list[Bundle] = []
    for found in program.bundles:
        if found.numbers != [last]:  # A rejected row that fails no other rule fails the last.
            (cheap if found.fails.cost(scope) <= CHEAP else costly).append(found)
    first = least([pl.lit(last), *(_rule_within(found, scope) for found in cheap)])
    for stage in in_stages(costly):
        first = scope.bind(first)
        undecided = scope.narrow(first > stage[0].numbers[0])
        first = least([first, *(pl.when(undecided).then(_rule_within(found, scope)) for found in stage)])
    return [first]


def _first(plan: Plan) -> Query:
    return plan.query("first", partial(_first_number, plan.program), always_staged=True)


def failures(plan: Plan) -> Query:
    """For each rule that rejects, whether a row fails it."""
    return plan.outcomes("failures", lambda: [plan.program.fails[number] for number in plan.program.enforced])


def first_failure(plan: Plan, rejected: pl.DataFrame) -> pl.Series:
    """For rows that are known to be rejected, the number of the first rule that each fails."""
    return _first(plan).run(rejected)[0] if rejected.height else pl.Series(dtype=pl.UInt32)


def _listed(program: Program, columns: Sequence[str]) -> pl.Expr:
    """The names of the rules whose columns of `failures` are true."""
    names = zip(columns, program.names.gather(program.enforced), strict=True)
    failed = [pl.when(pl.col(column)).then(pl.lit(name)) for column, name in names]
    return pl.concat_list(failed or [pl.lit(None, pl.String)]).list.drop_nulls()


def reasons(plan: Plan, rejected: pl.DataFrame, all_failed: bool) -> pl.Series:
    """For rows that are known to be rejected, the name of the first rule that each fails, or of all."""
    if not all_failed:
        return plan.program.names.gather(first_failure(plan, rejected))
    failed = frame_of(failures(plan).run(rejected), height=rejected.height)
    return failed.with_columns(reasons=_listed(plan.program, failed.columns))["reasons"]


def rejected_rows(plan: Plan, frame: pl.LazyFrame, column: str, all_failed: bool) -> pl.LazyFrame:
    """The rejected rows, with their reasons in a new column."""
    frame, [keep] = plan.keeping.attach(frame)
    frame, results = (failures(plan) if all_failed else _first(plan)).attach(frame.filter(~pl.col(keep)).drop(keep))
    if all_failed:
        reason = _listed(plan.program, results)
    else:
        names = dict(enumerate(plan.program.names))
        reason = pl.col(results[0]).replace_strict(names, default=None, return_dtype=pl.String)
    return frame.with_columns(reason.alias(column)).drop(results)
