"""Rule files that 0.2.0 wrote with `save` and `convert`. `kept.jsonl` holds the rows that it kept under each rule."""

import json
from functools import cache
from pathlib import Path

import pytest

import polarfilter as pf
from polarfilter.formats import loading, yaml_text

RELEASED = Path(__file__).parents[1] / "released/rules"
ROWS, KEPT = (
    list(map(json.loads, (RELEASED / name).read_bytes().splitlines())) for name in ("rows.jsonl", "kept.jsonl")
)
# The values that a saved rule keeps now, where 0.2.0 was wrong.
CORRECTED = {
    "empty": [None, ""],
    "cidr": ["0.0.0.0/0", "10.0.0.0/8"],
    "email": ["bob@a.org"],
    "rfc3339": ["2021-02-28T00:00:00Z", "2024-03-10T00:00:01Z"],
}


@cache
def rules_of(file):
    return {rule.name: rule for rule in pf.load(RELEASED / file).rules}


@pytest.mark.parametrize("case", KEPT, ids=lambda case: f"{case['file']}: {case['rule']}")
def test_a_released_rule_keeps_its_rows(case):
    # PROCESIO refuses lists and objects.
    rows = [row for row in ROWS if case["file"] != "procesio.yaml" or not isinstance(row["v"], list | dict)]
    rule = rules_of(case["file"])[case["rule"]]
    if not rule.lenient:  # Text is now read as a cell is: 03/04/2024 is an error, and 999,1 a number.
        rows = [row for row in rows if row["v"] not in ("03/04/2024", "999,1")]
    kept = pf.Filter(rule).apply(rows, now="2024-03-10")
    if case["rule"] in CORRECTED:
        assert [row["v"] for row in kept] == CORRECTED[case["rule"]]
    else:
        assert [row["id"] for row in kept] == [row["id"] for row in rows if row["id"] in case["kept"]]


@pytest.mark.parametrize("file", sorted({case["file"] for case in KEPT}))
def test_a_released_file_is_saved_as_version_2(file, tmp_path, validator):
    rules = pf.load(RELEASED / file)
    rules.save(tmp_path / "rules.json")
    saved = json.loads((tmp_path / "rules.json").read_text())
    assert saved["version"] == 2
    assert pf.load(tmp_path / "rules.json") == rules
    assert loading.load(tmp_path / "rules.json").migrated == ()
    assert bool(loading.load(RELEASED / file).migrated) == (file == "teraslice.yaml")
    validator.validate(saved)
    validator.validate(yaml_text.parse((RELEASED / file).read_text(), file)[0])


@pytest.mark.parametrize(
    ("top", "rule", "kept"),
    [
        ({"lenient": True}, {}, [42]),
        ({"lenient": True, "version": 1}, {}, [42]),
        ({}, {"lenient": True}, [42]),
        ({"lenient": True}, {"lenient": False}, []),
        ({"lenient": True, "version": 2}, {}, []),
        ({"version": 1}, {}, []),
    ],
)
def test_only_lenient_rules_of_version_1_are_migrated(top, rule, kept):
    assert pf.load(top | {"rules": [rule | {"keep": {"field": "value", "valid": "empty"}}]}).apply([42]) == kept


def test_each_migration_is_named(here):
    Path("rules.yaml").write_text(
        "lenient: true\nrules:\n"
        "- keep: {not: {field: a, any_item: {field: value, valid: date}}}\n"
        "  unless: {any: [{field: a, valid: ip}, {field: a, between: [now-6M, now+1day]}]}\n"
    )
    assert loading.load("rules.yaml").migrated == (
        "rules.yaml:3: rules[0].keep.not.any_item.valid: date is read as teraslice_date",
        "rules.yaml:4: rules[0].unless.any[1].between: now-6M is read as now-6min",
    )
