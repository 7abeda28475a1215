"""Judges one chunk: the mask, the reasons and the counts."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from polarfilter.conditions.base import AllOf
from polarfilter.engine.chunk import Chunk
from polarfilter.engine.plan import Plan
from polarfilter.engine.readings import paths_of
from polarfilter.engine.tally import SAMPLES, Tally, by_rule
from polarfilter.optimize.passes import simplify
from polarfilter.values.paths import Path

_MOST_CELLS = 30_000_000
_MOST_SAMPLED_FIELDS = 8


class Verdict(NamedTuple):
    mask: pl.Series
    first: pl.Series  # for each rejected row, the number of its rule
    tally: Tally


class Counting:
    """Counts chunk after chunk, and stops taking samples of a rule once it has enough from earlier rows."""

    def __init__(self, detailed: bool) -> None:
        self.detailed = detailed
        self.total = Tally()

    def judge(self, plan: Plan, chunk: Chunk) -> Verdict:
        tally = Tally(chunk.view.height)
        plan.survey.count(chunk, tally)
        mask = plan.mask(chunk.view)
        rejected = replace(chunk, view=plan.narrowed(chunk.view)).filter(~mask)
        first = self._in_detail(plan, chunk, rejected, tally) if self.detailed else plan.first_failure(rejected.view)
        tally.first = by_rule(first)
        warned = [number for number, rule in enumerate(plan.program.rules.rules) if rule.mode == "warn"]
        if warned:
            outcomes = plan.outcomes("warned", lambda: [plan.program.fails[number] for number in warned]).run(
                chunk.view
            )
            for number, fails in zip(warned, outcomes, strict=True):
                self._note(plan, chunk, number, fails, tally)
        return Verdict(mask, first, tally)

    def _note(self, plan: Plan, chunk: Chunk, number: int, fails: pl.Series, tally: Tally) -> None:
        tally.fails[number] += int(fails.sum())
        if (
            tally.fails[number]
            and max(len(tally.samples.get(number, ())), len(self.total.samples.get(number, ()))) < SAMPLES
        ):
            found = chunk.gather(fails.arg_true().head(SAMPLES)).samples(sampled_paths(plan, number))
            tally.samples[number] = (tally.samples.get(number, []) + found)[:SAMPLES]

    def _in_detail(self, plan: Plan, chunk: Chunk, rejected: Chunk, tally: Tally) -> pl.Series:
        """Only rejected rows fail any rule, so the rules are tried one by one on those alone."""
        import numpy as np

        rules, enforced = plan.program.rules.rules, np.array(plan.program.enforced, np.uint32)
        firsts, step = [pl.Series(dtype=pl.UInt32)], _MOST_CELLS // max(len(enforced), 1)
        for start in range(0, rejected.view.height, step):
            part = (
                rejected
                if rejected.view.height <= step
                else rejected.gather(pl.int_range(start, min(start + step, rejected.view.height), eager=True))
            )
            outcomes = plan.failures.run(part.view)
            table = np.stack([fails.to_numpy() for fails in outcomes], axis=1)
            first = enforced[table.argmax(axis=1)]
            firsts.append(pl.Series(first))
            only = by_rule(pl.Series(first[table.sum(axis=1) == 1]))
            covers = {}
            for at in np.flatnonzero(table.any(axis=0)).tolist():
                number = int(enforced[at])
                self._note(plan, part, number, outcomes[at], tally)
                covers[number] = (
                    []
                    if only[number]
                    else [other for other in enforced[table[table[:, at]].all(axis=0)].tolist() if other != number]
                )
            tally.add(Tally(only=only, covers=covers))
        exempting = {
            number: AllOf((rule.breaks, rule.unless)) for number, rule in enumerate(rules) if rule.unless is not None
        }
        for number, saved in zip(
            exempting,
            plan.outcomes("saved", lambda: list(map(simplify, exempting.values()))).run(chunk.view),
            strict=True,
        ):
            tally.saved[number] = int(saved.sum())
        paths = sorted(plan.program.rules.wanted.paths, key=str)
        nulls = dict(
            zip(
                paths,
                plan.query("nulls", lambda scope: [scope.value(path).is_null() for path in paths]).run(chunk.view),
                strict=True,
            )
        )
        counts = {path: int(found.sum()) for path, found in nulls.items()}
        if any(counts.values()):
            tally.nulls = +Counter(
                {number: sum(counts[path] for path in paths_of(rule)) for number, rule in enumerate(rules)}
            )
        return pl.concat(firsts)


def sampled_paths(plan: Plan, number: int) -> list[Path]:
    """A rule's own fields, then those of the other rules."""
    rules = plan.program.rules
    return list(dict.fromkeys([*paths_of(rules.rules[number]), *sorted(rules.wanted.paths, key=str)]))[
        :_MOST_SAMPLED_FIELDS
    ]
