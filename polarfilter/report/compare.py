"""What a change of rules would newly keep and newly reject."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

import polars as pl

from polarfilter.adapters.table import Table
from polarfilter.engine.judge import Judge
from polarfilter.engine.tally import SAMPLES, by_rule
from polarfilter.engine.verdict import sampled_paths
from polarfilter.report.display import Shown, line, table


@dataclass
class Change:
    change: str  # "newly kept" or "newly rejected"
    rule: str  # the old rule that rejected the rows, or the new one that does
    rows: int = 0
    samples: list[dict[str, Any]] = field(default_factory=list)


class Comparison(Shown):
    """The rows on which two filters differ, by rule.

    >>> old, new = (pf.Filter(pf.keep(pf.field("value").range(limit), name="limit")) for limit in ("<10", "<5"))
    >>> comparison = old.compare(new, [1, 7, 12])
    >>> comparison.newly_kept, comparison.newly_rejected, comparison.changes[0].samples[0]["row"]
    (0, 1, 1)
    """

    template = "compare"

    def __init__(self, old: Judge, new: Judge, data: Table) -> None:
        self.rows = self.kept_before = 0
        changes: dict[tuple[str, int], Change] = {}
        for chunk in data.chunks():
            before, after = (judge.plan(chunk.layout) for judge in (old, new))
            for plan in (before, after):
                plan.survey.refuse_ambiguous(chunk)
            was, now = before.mask(chunk.view), after.mask(chunk.view)
            self.rows, self.kept_before = self.rows + len(was), self.kept_before + int(was.sum())
            for kind, plan, rows in (
                ("newly kept", before, chunk.filter(now & ~was)),
                ("newly rejected", after, chunk.filter(was & ~now)),
            ):
                first = plan.first_failure(rows.view)
                for number, count in by_rule(first).items():
                    change = changes.setdefault((kind, number), Change(kind, plan.program.names[number]))
                    change.rows += count
                    if wanted := SAMPLES - len(change.samples):
                        change.samples += rows.gather((first == number).arg_true().head(wanted)).samples(
                            sampled_paths(plan, number)
                        )
        self.changes = [changes[key] for key in sorted(changes)]
        self.newly_kept, self.newly_rejected = (
            sum(found.rows for found in self.changes if found.change == kind)
            for kind in ("newly kept", "newly rejected")
        )
        self.kept_after = self.kept_before + self.newly_kept - self.newly_rejected

    def to_dict(self) -> dict[str, Any]:
        """Everything, as plain data.

        >>> pf.Filter().compare(pf.Filter(), [1]).to_dict()["changes"]
        []
        """
        names = ("rows", "kept_before", "kept_after", "newly_kept", "newly_rejected")
        return {name: getattr(self, name) for name in names} | {"changes": list(map(asdict, self.changes))}

    def to_frame(self) -> pl.DataFrame:
        """One row for each kind of change and rule.

        >>> pf.Filter().compare(pf.Filter(pf.drop(pf.field("value").equals(1), name="one")), [1]).to_frame().rows()
        [('newly rejected', 'one', 1)]
        """
        schema = {"change": pl.String, "rule": pl.String, "rows": pl.Int64}
        return pl.DataFrame([(found.change, found.rule, found.rows) for found in self.changes], schema, orient="row")

    def terminal(self) -> Iterator[Any]:
        yield line(
            f"{self.rows:,} rows: {self.newly_kept:,} newly kept, {self.newly_rejected:,} newly rejected", "bold"
        )
        if self.changes:
            yield table(["change", "rule", ">rows"], ([found.change, found.rule, found.rows] for found in self.changes))
        for found in self.changes:
            yield line(f"{found.change}, {found.rule}:")
            for sample in found.samples:
                yield line(
                    f"  {sample.get('file', '')} row {sample['row']}: "
                    + ", ".join(f"{k}={'null' if v is None else v}" for k, v in sample["values"].items())
                )
