"""For each rejected row and each rule that it fails, the value to blame and what it matched."""

from collections.abc import Iterator

import polars as pl

from polarfilter.conditions.base import AllOf, AnyOf, Condition, Not
from polarfilter.conditions.field import FieldTest, ListTest
from polarfilter.conditions.scored import MATCH, ScoredTest
from polarfilter.engine.chunk import Chunk
from polarfilter.engine.plan import Plan
from polarfilter.engine.tally import Tally
from polarfilter.optimize.passes import push_negations
from polarfilter.values.callbacks import over
from polarfilter.values.exprs import PRIVATE, least, or_null
from polarfilter.values.value import Value

SCHEMA = pl.Schema(
    {
        "row": pl.Int64,
        "rule": pl.String,
        "field": pl.String,
        "value": pl.String,
        "matched": pl.String,
        "score": pl.Float64,
    }
)
_AT = f"{PRIVATE}at"
_EVIDENCE = pl.Schema({"at": pl.Int64, **{name: SCHEMA[name] for name in ("field", "value", "matched", "score")}})


def why(plan: Plan, chunk: Chunk, numbers: pl.Series) -> tuple[pl.Series, pl.DataFrame]:
    """The position in the chunk of each finding's row, and the findings, by row and then by rule."""
    plan.survey.count(chunk, Tally())  # It refuses ambiguous spellings.
    rejected = Chunk(plan.narrowed(chunk.view), chunk.layout).filter(~plan.mask(chunk.view))
    found = [pl.DataFrame(schema={**_EVIDENCE, "rule": pl.String})]
    for number, fails in zip(plan.program.enforced, plan.failures.run(rejected.view), strict=True):
        if fails.any():
            evidence = _witness(plan, push_negations(plan.program.rules.rules[number].breaks), rejected.filter(fails))
            found.append(evidence.with_columns(rule=pl.lit(plan.program.names[number])))
    findings = pl.concat(found).sort("at", maintain_order=True)
    return findings["at"], findings.with_columns(row=numbers.gather(findings["at"])).select(SCHEMA.names())


def _witness(plan: Plan, condition: Condition, rows: Chunk) -> pl.DataFrame:
    """One finding for each row, in all of which the condition is true."""
    if isinstance(condition, AllOf) and condition.terms:
        # Every term is true, so the one with most to tell speaks.
        return _witness(plan, max(condition.terms, key=_eloquence), rows)
    if isinstance(condition, FieldTest) and len(condition.field) > 1 and condition.join is None:
        condition = AnyOf(tuple(condition.changed(field=(name,)) for name in condition.field))
    if isinstance(condition, AnyOf):
        found = []
        for term in condition.terms:
            holds = rows.column(term.expr(plan.scope()).fill_null(False))
            found += [_witness(plan, term, rows.filter(holds))] if holds.any() else []
            rows = rows.filter(~holds)
        return pl.concat(found)
    test, scope = condition.term if isinstance(condition, Not) else condition, plan.scope()
    values = (
        test.values(scope)
        if isinstance(test, FieldTest)
        else [(path.name, scope.value(path)) for path in sorted(test.wanted().paths, key=str)]
    )
    shown = [rows.shown(value) for _, value in values]
    columns = {"at": rows.numbers(), "field": ", ".join(name for name, _ in values) or None}
    if shown:
        columns["value"] = (
            shown[0]
            if len(shown) == 1
            else pl.select(pl.concat_str([x.fill_null("null") for x in shown], separator=", ")).to_series()
        )
    if isinstance(test, ScoredTest):
        best = closest(test, [value for _, value in values], rows, test.lowest if test is condition else 0)
        columns |= {"score": best["score"], "matched": best["matched"] if test is condition else None}
    elif isinstance(test, ListTest) and test is condition:
        columns["matched"] = test.entries.texts.gather(
            rows.column(least(test.first_entry(value, scope, test.each) for _, value in values))
        )
    return pl.DataFrame({name: columns.get(name) for name in _EVIDENCE}).cast(_EVIDENCE)


def _eloquence(term: Condition) -> tuple[bool, bool]:
    return any(isinstance(leaf, ScoredTest) for leaf in term.leaves()), not isinstance(term, Not) and any(
        isinstance(leaf, ListTest) for leaf in term.leaves()
    )


def _texts(value: Value, rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Each single text in a value, beside the position `at` of its row."""
    for part in value.parts():
        if part.kind == "list":
            items = rows.select(pl.col(_AT), part.as_list().alias("item")).explode("item")
            yield from _texts(Value(pl.col("item"), part.item().dtype), items)
        else:
            yield rows.select(at=pl.col(_AT), text=or_null(part.text()))


def closest(test: ScoredTest, values: list[Value], rows: Chunk, lowest: float) -> pl.DataFrame:
    """For each row, its best `text`, the entry that this `matched`, and their `score`; null below `lowest`."""
    texts = pl.concat([found for value in values for found in _texts(value, rows.view.with_row_index(_AT))])
    scored = texts["text"] if test.entries.values else texts["text"].clear(len(texts))
    texts = texts.hstack(over(scored, lambda batch: test.closest(batch, lowest).to_struct(), MATCH).struct.unnest())
    if len(values) > 1 or values[0].dtype.is_nested():
        best = texts.sort("score", descending=True, nulls_last=True, maintain_order=True).unique("at", keep="first")
        texts = pl.DataFrame({"at": pl.int_range(rows.view.height, dtype=pl.UInt32, eager=True)}).join(
            best, "at", "left", maintain_order="left"
        )
    return texts.select("text", "score", matched=test.entries.texts.gather(texts["entry"]))
