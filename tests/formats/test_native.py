"""Rule files, and the mistakes in them."""

import json
from datetime import date
from pathlib import Path

import polars as pl
import pytest

import polarfilter as pf

MISTAKES = """\
rules:
  - name: one
    keep: {field: a, equal: 1}
  - drop:
      field: a
      regex: [fine, "(open"]
  - kep: {field: a, equals: 1}
  - drop: {field: a, in_network: 10.0.0.0/33}
  - drop: {field: a, range: ">=1&"}
  - drop: {field: a, fuzzy: x, treshold: 0.8}
  - drop: {field: a, fuzzy: x, threshold: 80, algorithm: jaro_winker}
  - drop: {field: a, valid: emial}
  - drop: {field: a, between: [5, 1]}
  - drop: {field: a, valid: email, region: US}
"""


def faults(source, **options):
    with pytest.raises(pf.RuleError) as raised:
        pf.load(source, **options)
    return str(raised.value).splitlines()


def test_every_mistake_is_reported_with_its_line(here):
    Path("rules.yaml").write_text(MISTAKES)
    expected = [
        (3, 'the closest is "equals"'),
        (6, '"(open" is not a valid regex'),
        (7, 'the closest is "keep"'),
        (8, '"10.0.0.0/33" is not a CIDR block'),
        (9, "as a comparison"),
        (10, 'the closest is "threshold"'),
        (11, "less than or equal to 1"),
        (11, 'the closest is "jaro_winkler"'),
        (12, 'the closest is "email"'),
        (13, "above the high bound"),
        (14, 'no option "region"'),
    ]
    for fault, (line, cause) in zip(faults("rules.yaml"), expected, strict=True):
        assert fault.startswith(f"rules.yaml:{line}: rules[")
        assert cause in fault


def test_json_has_lines_too(here):
    Path("rules.json").write_text(
        json.dumps(
            {"rules": [{"keep": {"field": "a", "equals": 1}}, {"keep": {"field": "a", "range": "x"}}]}, indent="\t"
        )
    )
    assert faults("rules.json")[0].startswith("rules.json:12: rules[1].keep.range:")


def test_every_misfit_is_reported_before_a_row_is_read(here):
    Path("rules.yaml").write_text(
        "- keep: {field: emial, valid: email}\n- keep: {field: day, in_network: 10.0.0.0/8}\n"
        "- keep: {field: o.nme, equals: 1}\n"
        "- keep: {sql: day + 'x' > 1}\n- keep: {field: n, equals: abc}\n"
    )
    frame = pl.LazyFrame({"email": ["a"], "day": [date.min], "o": [{"name": 1}], "n": [1]}).map_batches(
        lambda _: pytest.fail("a row was read")
    )
    with pytest.raises(pf.RuleError) as raised:
        pf.load("rules.yaml").apply(frame)
    causes = ['the closest is "email"', '"day" is Date', 'the closest is "name"', "does not fit", "can never be true"]
    for line, (fault, cause) in enumerate(zip(raised.value.faults, causes, strict=True), 1):
        assert fault.place.startswith(f"rules.yaml:{line}:")
        assert cause in fault.message


def test_an_absent_column_may_be_null():
    rules = pf.Filter(pf.drop(pf.field("b").equals(1)), pf.keep(pf.field("b").is_null()), pf.keep(pf.sql("b is null")))
    assert len(rules.apply(pl.DataFrame({"a": [1, 2]}), missing="null")) == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "there are no rules"),
        ("rules:\n- keep: {field: a, equals: 1, equals: 2}", '2: "equals" is given twice'),
        ('{"rules": [],\n"rules": []}', '2: "rules" is given twice'),
        ("rules: !!python/object/apply:os.getcwd []", "is not allowed"),
        ("rules:\n\t- keep: {}", "indent with spaces"),
        ("rules: []\n---\nrules: []", "one document"),
        ("rules: &a [*a]", "no anchor"),
        ("rules: " + "[" * 5000, "nested more than 100"),
        ("[" * 100_000, "nested more than 100"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)), "aliases expand"),
        ("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200)), "nested more than 100"),
        ("#" * (16 * 2**20 + 1), "at most 16 MB"),
        ("rules:\n- {name: a, keep: {field: a, equals: 1}}\n- {name: a, keep: {field: a, equals: 2}}", "already named"),
        ("rules:\n- keep: {field: a, equals: 1, contains: x}", "one test"),
        ("rules:\n- keep: {field: a, equals: null}", "is_null"),
        ("rules:\n- keep: {field: a, regex: '(?=a)(a{9999}){9999}'}", "million"),
        ("rules:\n- keep: {equals: 1}", 'needs "field"'),
        ('[{"keep": {"field": "a", "equals": "\\ud800"}}]', "surrogate"),
        ("version: 3\nrules: []", "upgrade"),
        ("colour: red", "fits no rule format"),
        ("rules: []\nFieldMatches: []", "fits native and procesio"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_documents(text, cause, here):
    Path("rules.yaml").write_text(text)
    assert cause in "\n".join(faults("rules.yaml"))


def test_anchors_a_byte_order_mark_and_crlf(here):
    text = "\ufeffrules:\n- drop: &base {field: a, equals: x}\n- drop: {<<: *base, equals: y}\n"
    Path("rules.yaml").write_bytes(text.replace("\n", "\r\n").encode())
    assert pf.load("rules.yaml").apply([{"a": "x"}, {"a": "y"}, {"a": "z"}]) == [{"a": "z"}]


@pytest.mark.parametrize(
    "text",
    [
        "",
        " a",
        "1",
        "1.10",
        "true",
        "null",
        "a: b",
        "#",
        "é\n\t'\"",
        "*x",
        "- a",
        "\x00\x85\u2028",
        "~",
        "<<",
        "0x1",
        "a,b",
    ],
)
def test_any_text_survives_saving(text, tmp_path):
    rules = pf.Filter(
        pf.keep(pf.field(text or "a").equals([text, 1, 1.0, True, 1e-7, 1e22, date.max]), name=text or None)
    )
    for name in ("rules.yaml", "rules.json"):
        rules.save(tmp_path / name)
        assert pf.load(tmp_path / name) == rules


def test_equality_tells_one_from_true():
    assert len({pf.Filter(pf.keep(pf.field("a").equals(value))) for value in (1, 1, True, "1")}) == 3


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("list.txt", b"\xef\xbb\xbf# note\r\n\r\nab \r\n   \r\n007", {}),
        ("list.txt", "ab\n007\né".encode("cp1252"), {"encoding": "cp1252"}),
        ("list.csv", b"Watchlist\n\nid; word \n1;ab\n2;\n3;007\n", {"column": "word"}),
        ("list.jsonl", b'{"word": "ab"}\n{"word": null}\n{"word": "007"}\n', {"column": "word"}),
    ],
)
def test_list_files(name, content, options, here):
    Path("in/lists").mkdir(parents=True)
    Path("in/lists", name).write_bytes(content)
    Path("in/rules.json").write_text(
        json.dumps([{"keep": {"field": "value", "contains": {"file": f"lists/{name}", **options}}}])
    )
    rules = pf.load("in/rules.json")
    assert rules.apply(["cab", "x", "", "a note", "0071", "7"]) == ["cab", "0071"]
    rules.save("moved.yaml")
    assert f"in/lists/{name}" in Path("moved.yaml").read_text()
    assert pf.load("moved.yaml") == rules


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"10.0.0.0/8\n\n# x\nnonsense\n", "list.txt:4:"),
        (b"# only this\n", "allow_empty"),
        (b"ok\n\xe9\n", "list.txt:2: the text is not UTF-8"),
        (None, "no such file"),
    ],
)
def test_bad_list_files(content, cause, here):
    if content:
        Path("list.txt").write_bytes(content)
    assert cause in faults([{"drop": {"field": "ip", "in_network": {"file": "list.txt"}}}])[0]


@pytest.mark.parametrize(
    "test", ["equals", "contains", "in_network", "regex", "similar", "sounds_like", "same_words", "part_of"]
)
def test_an_empty_list_may_be_allowed(test, here):
    Path("list.txt").write_text("")
    rules = pf.load([{"keep": {"field": "value", test: {"file": "list.txt", "allow_empty": True}}}])
    assert rules.split(["a", None]) == ([], ["a", None])
    assert len(rules.why(["a"])) == 1


def test_builder_mistakes(tmp_path):
    condition = pf.field("a").equals(1)
    with pytest.raises(TypeError, match="&"):
        _ = condition and condition
    with pytest.raises(pf.RuleError, match="not row-wise"):
        pf.where(pl.col("a") > pl.col("a").mean())
    with pytest.raises(pf.RuleError, match="cannot be saved"):
        pf.Filter(pf.keep(pf.where(pl.col("a") > 1))).save(tmp_path / "rules.yaml")
    with pytest.raises(pf.RuleError, match="takes a condition"):
        pf.keep(pl.col("a") > 1)
    assert not list(tmp_path.iterdir())


def test_default_names_are_unique():
    rule = pf.drop(pf.field("value").equals(1))
    assert [found.name for found in pf.Filter(rule, rule).report([1]).rules] == [
        "drop value equals 1",
        "drop value equals 1 #2",
    ]


def test_the_schema_refuses_what_loading_does(validator):
    validator.check_schema(validator.schema)
    assert validator.is_valid({"rules": [{"keep": {"not": {"field": ["a"], "fuzzy": {"file": "x"}, "threshold": 1}}}]})
    for condition in (
        {"field": "a", "equal": 1},
        {"field": "a", "fuzzy": "x"},
        {"field": "a", "valid": "emial"},
        {"equals": 1},
    ):
        assert not validator.is_valid({"rules": [{"keep": condition}]})


def test_a_list_file_may_spell_numbers_and_days_as_a_table_does(here):
    frame = pl.DataFrame({"n": [1234.5, 7.5, 3.0], "d": [date(2024, 3, 25), date(2024, 4, 3), date(2024, 1, 1)]})
    for name in frame.columns:
        document = [{"keep": {"field": name, "equals": {"file": "list.csv", "column": name}}}]
        Path("list.csv").write_text("n;d\n1.234,5;25.03.2024\n7,5;3 April 2024\n")
        assert pf.load(document).apply(frame).equals(frame.head(2))
        Path("list.csv").write_text("n;d\n3;2024-01-01\n1,234;03/04/2024\n")
        with pytest.raises(pf.RuleError, match=r"list\.csv:3: .* is ambiguous"):
            pf.load(document).apply(frame)


def test_a_day_finds_cells_in_any_spelling(here):
    Path("in.csv").write_text("id;d\n1;n/a\n2;04.03.2024\n3;2024-03-04 10:00\n4;2024-01-01\n")
    day, other = (pf.drop(pf.field("d").equals(text)) for text in ("2024-03-04", "x"))
    for rules in (pf.Filter(day), pf.Filter(other, day), pf.Filter(pf.drop(pf.sql("d >= DATE '2024-03-01'")))):
        assert rules.apply("in.csv").collect()["id"].to_list() == [1, 4]
