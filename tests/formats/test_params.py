import json
import pickle
from datetime import UTC, date, datetime

import polars as pl
import pytest

import polarfilter as pf
from polarfilter.cli.application import execute
from polarfilter.formats.params import Argument

DAYS = [date(2024, 3, day) for day in (1, 2, 25)]
TABLE = pl.DataFrame(
    {
        "id": [0, 1, 2],
        "n": [7, 300, -5],
        "price": [1.1, 2.5, 1e-7],
        "code": ["007", "7", "300"],
        "name": ["O'Neil\\", "x' OR '1'='1", "read_csv('a')"],
        "day": DAYS,
        "seen": [datetime(2024, 3, day.day, tzinfo=UTC) for day in DAYS],
        "dmy": [f"{day:%d/%m/%Y}" for day in DAYS],
        "ok": [True, False, True],
    }
)
X = {"param": "x"}


def load(condition, default=None, **params):
    return pf.load({"params": {"x": default}, "rules": [{"keep": condition}]}, params=params)


@pytest.mark.parametrize(
    ("condition", "default", "value", "expected"),
    [
        ({"field": "n", "between": [1, X]}, 500, None, [0, 1]),
        ({"field": "n", "between": [1, X]}, 500, Argument("10"), [0]),
        ({"field": "n", "range": X}, None, Argument(">7"), [1]),
        ({"field": X, "equals": 300}, "n", Argument("code"), [2]),
        ({"field": X, "equals": 300}, None, ["n", "code"], [1, 2]),
        ({"field": "code", "equals": X}, None, Argument("007"), [0]),
        ({"field": "code", "equals": X}, "", Argument("7"), [1]),
        ({"field": "code", "equals": X}, ["a"], Argument("007, 300"), [0, 2]),
        ({"field": "name", "equals": X}, None, Argument("{file: absent.txt}"), []),
        ({"field": "name", "contains": X}, None, Argument("null"), []),
        ({"field": "name", "contains": "neil", "ignore_case": X}, False, Argument("true"), [0]),
        ({"field": "day", "between": [X, None]}, None, DAYS[1], [1, 2]),
        ({"sql": "n > :x"}, 5, "7", [1]),
        ({"sql": "n-:x = 12"}, 0, None, []),
        ({"sql": "n -:x = 12"}, None, Argument("-5"), [0]),
        ({"sql": "code = :x"}, None, Argument("007"), [0]),
        ({"sql": "n = :x"}, None, Argument("007"), [0]),
        ({"sql": "n > :x"}, None, Argument("007"), [1]),
        ({"sql": "starts_with(code, :x)"}, None, Argument("00"), [0]),
        ({"sql": "price = :x"}, None, Argument("2.50"), [1]),
        ({"sql": "price <= :x"}, None, 1e-7, [2]),
        ({"sql": "price < :x"}, None, float("inf"), [0, 1, 2]),
        ({"sql": "ok = :x"}, None, Argument("false"), [1]),
        *(({"sql": "name = :x"}, None, Argument(name), [at]) for at, name in enumerate(TABLE["name"])),
        *(({"sql": f"{day} <= :x"}, None, Argument("2024-03-02"), [0, 1]) for day in ("day", "seen", "dmy")),
        ({"sql": "day = :x"}, None, DAYS[2], [2]),
        ({"sql": "day BETWEEN :x AND :x"}, None, DAYS[2], [2]),
        ({"sql": "day > DATE '2024-03-25' - INTERVAL :x"}, None, "2 days", [2]),
        ({"sql": "n IN (:x)"}, None, [7, -5], [0, 2]),
        ({"sql": "code IN :x"}, ["a"], Argument("007,300"), [0, 2]),
        ({"sql": "name LIKE :x"}, None, "O%", [0]),
        ({"sql": "n::text <> ':y' /* :z */ AND n = :x"}, None, 7, [0]),
    ],
)
def test_a_parameter_is_a_value(tmp_path, condition, default, value, expected):
    rules = load(condition, default, x=value)
    TABLE.write_csv(tmp_path / "in.csv")
    rules.save(tmp_path / "saved.yaml")
    for same in (rules, pf.load(tmp_path / "saved.yaml"), pickle.loads(pickle.dumps(rules))):
        assert same.apply(TABLE)["id"].to_list() == expected
    assert rules.apply(tmp_path / "in.csv").collect()["id"].cast(int).to_list() == expected


@pytest.mark.parametrize(
    ("condition", "default", "params", "message"),
    [
        ({"sql": X}, "true", {}, "cannot be SQL"),
        ({"field": "a", "regex": X}, "a", {}, "cannot be a regex"),
        ({"field": "a", "regex": {"file": X}}, "a", {}, "cannot be a regex"),
        ({"sql": "a ~ :x"}, "a", {}, "cannot be a regex"),
        ({"sql": "a !~* :x"}, "a", {}, "cannot be a regex"),
        ({"sql": "regexp_like(a, '^' || :x)"}, "a", {}, "cannot be a regex"),
        ({"all": X}, [], {}, "cannot be the whole of `all`"),
        ({"field": "a", "equals": X}, 1, {"x": {"file": "a.txt"}}, "one value or a list"),
        ({"field": "a", "equals": X}, 1, {"x": [{"file": "a.txt"}]}, "expected text"),
        ({"field": "a", "equals": X}, None, {}, "give --param x=VALUE"),
        ({"field": "a", "equals": X}, 1, {"y": 1}, 'unknown parameter "y"; choose from x'),
        ({"field": "a", "equals": {"param": "y"}}, 1, {}, r'rules\[0\].keep.equals: unknown parameter "y"'),
        ({"sql": "a = :y"}, 1, {}, 'unknown parameter "y"'),
        ({"sql": "a = :x"}, [1], {}, "is a list"),
        ({"sql": "a > :x"}, 1, {"x": Argument("1 OR true")}, "its default is a number"),
    ],
)
def test_faults(condition, default, params, message):
    with pytest.raises(pf.RuleError, match=message):
        load(condition, default, **params)


def test_a_rule_takes_parameters_for_its_own_options(validator):
    rule = {"unique": {"field": X, "keep": {"param": "which"}}, "max_rejected": {"param": "most"}}
    document = {"params": {"x": "ok", "which": "first", "most": 0.02}, "rules": [rule]}
    validator.validate(document)
    rules = pf.load(document, params={"which": "last", "most": Argument("50%")})
    assert (rules.apply(TABLE)["id"].to_list(), rules.rules[0].max_rejected) == ([1, 2], 0.5)


COMMON = """
params: {field: n, low: 0}
rules:
  - name: large
    description: Small ones <b>cost</b> too much.
    keep: {field: {param: field}, between: [{param: low}, null]}
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "team").mkdir()
    (tmp_path / "team/common.yaml").write_text(COMMON)
    TABLE.write_csv("in.csv")

    def write(text, name="rules.yaml"):
        (tmp_path / name).write_text(text if isinstance(text, str) else json.dumps(text))
        return name

    return write


def test_a_file_is_included_twice_and_saved_flat(write, validator):
    write("rules: [{include: common.yaml, params: {field: id, low: 1}}]", "team/ids.yaml")
    document = {
        "params": {"top": 300},
        "rules": [
            {"include": {"file": "team/common.yaml"}},
            {"include": "team/ids.yaml"},
            {"name": "large", "keep": {"field": "n", "between": [None, {"param": "top"}]}},
        ],
    }
    validator.validate(document)
    rules = pf.load(write(document), params={"low": 5})
    report = rules.report(TABLE)
    assert [(rule.name, rule.rejected) for rule in report.rules] == [("large #2", 1), ("large #3", 1), ("large", 0)]
    assert report.to_dict()["params"] == {"top": 300, "field": "n", "low": 5}
    assert "Small ones &lt;b&gt;cost" in report.to_html()
    assert "Small ones <b>cost" in repr(report)
    rules.save("flat.yaml")
    assert pf.load("flat.yaml") == rules


@pytest.mark.parametrize(
    ("include", "other", "message"),
    [
        ("other.yaml", "rules: [{include: ./rules.yaml}]", "include each other: rules.yaml -> ./other.yaml"),
        ("other.yaml", "rules:\n  - keep: {field: a, equal: 1}", r"other.yaml:2: rules\[0\].keep.equal: unknown key"),
        ("absent.yaml", "", r"rules.yaml:1: rules\[0\].include: .*absent.yaml: No such file"),
        ("{file: team/common.yaml, params: {lwo: 1}}", "", 'rules.yaml:1.*"lwo"; the closest is "low"'),
        ("{preset: ../x}", "", "unknown preset"),
        ("{param: x}", "", "cannot be the rules to include"),
        ("{file: {param: x}}", "", "cannot be the rules to include"),
    ],
)
def test_faults_of_includes(write, include, other, message):
    write(other, "other.yaml")
    with pytest.raises(pf.RuleError, match=message):
        pf.load(write(f"rules: [{{include: {include}}}]\nparams: {{x: a}}"))


def test_includes_cannot_multiply_without_bound(write):
    for level in range(15):
        write({"rules": [{"include": f"{level + 1}.yaml"}] * 10}, f"{level}.yaml")
    write("rules: []", "15.yaml")
    with pytest.raises(pf.RuleError, match="at most 1,000 includes") as caught:
        pf.load("0.yaml")
    assert len(caught.value.faults) == 1


def test_an_output_cannot_replace_an_included_file(write):
    write({"rules": []}, "other.json")
    with pytest.raises(pf.DataError, match=r"other\.json"):
        pf.load(write("rules: [{include: other.json}]")).run("in.csv", report="other.json")


def test_resume_redoes_for_an_included_change_and_stops_for_other_values(write, tmp_path, capsys):
    command = ["run", write("rules: [{include: team/common.yaml}]"), "in.csv", "-o", "out/", "--resume", "--param"]
    assert execute([*command, "low=123"]) == execute([*command, "low=123"]) == 0
    assert "Resumed: 1 of 1" in capsys.readouterr().err
    assert '"123"' not in (tmp_path / "out/.polarfilter/manifest.json").read_text()
    assert execute([*command, "low=0"]) == 2
    assert 'another value of the parameter "low"' in capsys.readouterr().err
    assert pl.read_csv("out/in.csv")["id"].to_list() == [1]
    write(COMMON.replace("keep", "drop"), "team/common.yaml")
    assert execute([*command, "low=123"]) == 0
    assert pl.read_csv("out/in.csv")["id"].to_list() == [0, 2]


@pytest.mark.parametrize(("param", "status"), [("low=8", 0), ("high=8", 2), ("low", 2)])
def test_compare_takes_the_parameters_of_either_file(write, param, status):
    assert execute(["compare", write("rules: []"), "team/common.yaml", "in.csv", "--param", param]) == status
    assert execute(["compare", "team/common.yaml", "rules.yaml", "in.csv", "--param", param]) == status


def test_a_preset_that_misfits_is_one_fault_in_the_users_file(tmp_path):
    (path := tmp_path / "rules.yaml").write_text("rules:\n  - include: {preset: gopher_quality}\n")
    with pytest.raises(pf.RuleError) as caught:
        pf.load(path).check(pl.DataFrame({"body": ["a"]}))
    assert str(caught.value) == f'{path}:2: rules[0].include.params.field: no column "text"; choose from body'
