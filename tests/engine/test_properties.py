"""Optimised equals unoptimised equals the naive reference, over random rules and dirty data."""

import json
import pickle
import random
from collections import Counter

import polars as pl
import pytest
import reference
from random_rules import SCHEMA, row, rule_list

import polarfilter as pf
from polarfilter.conditions import network, textset
from polarfilter.conditions.base import AllOf, Not
from polarfilter.engine import query
from polarfilter.values.schema import Schema
from polarfilter.values.scope import Scope


@pytest.fixture(params=["short", "long"])
def list_lengths(request, monkeypatch):
    """Treat every list and every frame as small, then as large."""
    if request.param == "long":
        for module, name in ((textset, "LONGEST_SET"), (network, "MOST_BLOCKS_IN_A_REGEX"), (query, "SMALL")):
            monkeypatch.setattr(module, name, 0)


@pytest.mark.parametrize("seed", range(15))
def test_every_interface_agrees_with_the_reference(seed, either_way, list_lengths, request, tmp_path):
    rng = random.Random(f"{seed}{request.node.name}")
    mixed = seed % 3 == 0
    rows, written = [row(rng, at, mixed) for at in range(120)], rule_list(rng)
    rules = pf.load({"rules": written})
    failed = [reference.failed(written, found) for found in rows]
    kept, first = (
        [at for at, names in enumerate(failed) if not names],
        [(at, names[0]) for at, names in enumerate(failed) if names],
    )

    frame = None if mixed else pl.DataFrame(rows, {"id": pl.Int64} | SCHEMA)
    for data in [rows] if mixed else [rows, frame, frame.lazy()]:
        passed, rejected = (part if data is rows else part.lazy().collect().to_dicts() for part in rules.split(data))
        assert [found["id"] for found in passed] == kept
        assert [(found["id"], found["_rejected_by"]) for found in rejected] == first
    data = rows if mixed else frame
    assert [found["_rejected_by"] for found in rules.split(rows, reasons="all")[1]] == list(filter(None, failed))
    assert rules.why(data).select("row", "rule").rows() == [
        (at, name) for at, names in enumerate(failed) for name in names
    ]
    for found in rules.report(data).rules:
        assert found.rejected == Counter(name for _, name in first)[found.name]
        assert (found.fails, found.only) == (sum(found.name in names for names in failed), failed.count([found.name]))
    if not mixed:
        unoptimised = AllOf(tuple(Not(rule.fails) for rule in rules.rules)).expr(Scope(Schema.of(frame.schema)))
        assert frame.filter(unoptimised)["id"].to_list() == kept
        assert frame.with_columns(keep=rules.expr(frame.schema))["keep"].to_list() == [not names for names in failed]
        frame.write_parquet(tmp_path / "in.parquet", row_group_size=7)
        assert rules.apply(tmp_path / "in.parquet").collect()["id"].to_list() == kept


@pytest.mark.parametrize("seed", range(20))
def test_rules_survive_saving_and_pickling(seed, tmp_path, validator):
    written = {"rules": rule_list(random.Random(seed))}
    rules = pf.load(written)
    for name in ("rules.yaml", "rules.json"):
        rules.save(tmp_path / name)
        assert pf.load(tmp_path / name) == rules
    validator.validate(json.loads((tmp_path / "rules.json").read_text()))
    assert pickle.loads(pickle.dumps(rules)) == rules
