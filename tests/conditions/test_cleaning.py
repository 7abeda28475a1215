"""`transform`, `whole_words`, `optional`, `every_field`, `{matching: GLOB}` and `passes`."""

import json
import pickle
import random

import polars as pl
import pytest
import reference

import polarfilter as pf
from polarfilter.conditions import whole_words
from polarfilter.engine import query
from polarfilter.run import loop
from polarfilter.values import transforms

EMAILS = {"field": {"matching": "*_email"}, "valid": "email"}
PEOPLE = [
    {"id": 0, "home_email": "a@b.org", "note": "x", "work_email": " C@D.org "},
    {"id": 1, "home_email": "a@b.org", "note": "x", "work_email": " Nope"},
    {"id": 2, "home_email": None, "note": "x", "work_email": "c@d.org"},
    {"id": 3, "home_email": "nope", "note": "x", "work_email": None},
]


def keeping(condition):
    return pf.load({"rules": [{"keep": condition}]})


def ids(rows):
    return [row["id"] for row in rows] if isinstance(rows, list) else rows.lazy().collect()["id"].to_list()


@pytest.fixture(params=["inline", "staged"])
def either_form(request, monkeypatch):
    if request.param == "staged":
        monkeypatch.setattr(query, "SMALL", 0)


@pytest.mark.parametrize(
    ("steps", "text", "expected"),
    [
        ("trim", "\u00a0 a b\t\n", "a b"),
        ("lower", "ÉCOLE Ж", "école ж"),
        ("squeeze", "  a \t b\nc ", " a b c "),
        ("ascii", "Łódź Straße Москва 北京 ½", "Lodz Strasse Moskva BeiJing 1/2"),
        ("digits", "+1 (202) 555-0123", "12025550123"),
        (["ascii", "digits"], "٤2３", "423"),
        ("host", "HTTPS://user:pw@Shop.Example.com:8080/a?b=c@d", "shop.example.com"),
        ("host", "mailto:ada@example.org", "example.org"),
        ("host", "http://[2001:db8::1]:80/", "[2001:db8::1]"),
        ({"extract": "[0-9]+"}, "ab 12 34", "12"),
        ({"extract": "#([0-9]+)-([0-9]+)"}, "1 #2-3", "2"),
        ({"extract": "[0-9]+"}, "ab", None),
        (["lower", {"extract": "[a-z]+"}], "12AB", "ab"),
    ],
)
def test_each_step(steps, text, expected):
    steps = pf.field("value", transform=steps).is_null().transform
    assert pl.select(transforms.transform_text(pl.lit(text), steps)).item() == expected


@pytest.mark.parametrize(
    ("condition", "passing", "failing"),
    [
        ({"transform": ["trim", "lower"], "equals": " Red"}, ["RED ", [" red"], ["x", ["Red"]]], ["re d", None, 5]),
        ({"transform": "trim", "equals": ""}, ["", "  "], ["a", None]),
        ({"transform": "digits", "equals": "(202) 555"}, ["202-555", 202555], ["202", "x", True]),
        ({"transform": "digits", "length": 3}, ["1-2-3", -123], ["1-2", 12]),
        ({"transform": "trim", "range": "<0"}, [-1.5, " -2 "], [1, "x"]),
        ({"transform": "lower", "regex": r"^\D+$"}, ["AB"], ["12"]),
        ({"transform": {"extract": "id=(.*)"}, "equals": "7"}, ["id=7"], ["7"]),
        ({"transform": {"extract": "[0-9]+"}, "is_null": True}, ["x", None], ["x1", 1]),
        ({"transform": "host", "in_network": "10.0.0.0/8"}, ["http://10.1.2.3:80/"], ["http://11.0.0.1/10.0.0.1"]),
        ({"transform": "host", "ends_with": ".RU"}, ["http://a.ru/x"], ["http://a.com/x.ru", "guru"]),
        ({"transform": "ascii", "fuzzy": "Горбачев", "threshold": 0.8}, ["Gorbachov"], ["Yeltsin"]),
        ({"transform": "trim", "every_item": {"field": "value", "equals": "a"}}, [[" a", "a "]], [[" a", "b"]]),
        ({"optional": True, "range": ">0"}, [None, "", 1, "2"], [" ", 0, "x", []]),
        ({"optional": True, "transform": "trim", "valid": "email"}, [None, " ", " a@b.org"], ["a", 5]),
        ({"optional": True, "transform": "digits", "length": 2}, [None, " ", "1-2"], ["call me", "1"]),
        ({"optional": True, "transform": "host", "equals": "a.org"}, ["", "x@a.org"], ["/no/host"]),
        ({"whole_words": True, "contains": "ass"}, ["ass", "an ass.", "class ass", "❤️ass"], ["class", "assé", "ass_"]),
        ({"whole_words": True, "contains": ["кот", "कम"]}, ["мой кот!", "कम है"], ["который", "कमी"]),
        ({"whole_words": True, "contains": ["c++", ".net"]}, ["c++11", "asp.net"], ["abc++", ".network"]),
        ({"whole_words": True, "contains": ["猫", "cat"]}, ["我的猫很好", "这是cat吗"], ["cats"]),
        ({"whole_words": True, "ignore_case": True, "contains": "große tat"}, ["GROSSE TAT!"], ["große taten"]),
    ],
)
def test_what_passes(condition, passing, failing, either_form, tmp_path, validator):
    written = {"rules": [{"keep": {"field": "value", **condition}}]}
    rules = pf.load(written)
    assert rules.apply(passing + failing) == passing
    assert [value for value in passing + failing if isinstance(value, str) and rules.apply([value])] == [
        value for value in passing if isinstance(value, str)
    ]
    validator.validate(written)
    rules.save(tmp_path / "rules.yaml")
    for copy in (pf.load(tmp_path / "rules.yaml"), pickle.loads(pickle.dumps(rules))):
        assert copy == rules
        assert copy.apply(passing + failing) == passing


@pytest.mark.parametrize("longest", [0, 8000])
def test_whole_words_agree_with_the_reference(longest, monkeypatch):
    monkeypatch.setattr(whole_words, "LONGEST_REGEX", longest)
    rng = random.Random(longest)
    texts = ["".join(rng.choices("aaéб猫 .+_1", k=rng.randrange(7))) for _ in range(300)]
    for _ in range(10):
        entries = rng.sample([text for text in texts if 0 < len(text) < 4], 3)
        rules = pf.Filter(
            *(pf.drop(pf.field("value").contains(x, whole_words=True), name=str(at)) for at, x in enumerate(entries))
        )
        first = [[str(at) for at, x in enumerate(entries) if reference.has_words(text, x)][:1] for text in texts]
        assert rules.split(pl.DataFrame({"value": texts}))[1]["_rejected_by"].to_list() == [x[0] for x in first if x]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"keep": {"field": "a", "equals": 1, "transform": "trm"}}, r'transform: unknown step "trm".*"trim"'),
        ({"keep": {"field": "a", "equals": 1, "transform": "extract"}}, "{extract: REGEX}"),
        ({"keep": {"field": "a", "equals": 1, "transform": {"extract": "("}}}, "unclosed group"),
        (
            {"keep": {"field": "a", "equals": ["1", "n/a"], "transform": "digits"}},
            r'equals\[1\]: nothing is left of "n/a"',
        ),
        ({"keep": {"field": "a", "equals": "x", "whole_words": True}}, 'unknown key "whole_words"'),
        ({"keep": {"field": "a", "is_null": False, "optional": True}}, "is_null cannot"),
        ({"keep": {"field": ["a", "b"], "equals": 1, "join": "", "every_field": True}}, "every_field has no use"),
        ({"keep": {"field": {"matches": "a*"}, "equals": 1}}, "field: .*{matching:"),
        ({"keep": {"field": {"matching": "z*"}, "equals": 1}}, r'keep.field: no column matches "z\*"'),
        ({"keep": {"field": "o", "is_null": False, "transform": "trim"}}, "transform needs text"),
        ({"drop": {"field": "a", "equals": 1, "optional": True}}, r"rules\[0\].drop.*under drop"),
        ({"keep": {"all": [{"not": {"field": "a", "equals": 1, "optional": True}}]}}, "under not"),
        (
            {"keep": {"field": "a", "equals": 1}, "unless": {"field": "a", "equals": 1, "optional": True}},
            "under unless",
        ),
        ({"drop": {"field": "a", "any_item": {"field": "value", "equals": 1, "optional": True}}}, "under drop"),
    ],
)
def test_faults(rule, message):
    with pytest.raises(pf.RuleError, match=message):
        pf.load({"rules": [rule]}).apply(pl.DataFrame({"a": ["1"], "b": ["2"], "o": [{"k": 1}]}))


@pytest.mark.parametrize("kind", ["dicts", "frame", "lazy", "arrow", "pandas", "parquet", "ipc", "csv", "ndjson"])
@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({}, [0, 1, 2]),
        ({"every_field": True, "transform": "trim"}, [0]),
        ({"every_field": True, "optional": True, "transform": "trim"}, [0, 2]),
    ],
)
def test_matching_wherever_columns_come_from(kind, options, kept, here):
    frame, rules = pl.DataFrame(PEOPLE), keeping(EMAILS | options)
    in_memory = {
        "dicts": PEOPLE,
        "frame": frame,
        "lazy": frame.lazy(),
        "arrow": frame.to_arrow(),
        "pandas": frame.to_pandas(),
    }
    data = in_memory.get(kind, f"in.{kind}")
    if kind not in in_memory:
        getattr(frame, f"write_{kind}")(data)
        assert rules.run(data, "out.parquet").kept == len(kept)
    passed = rules.apply(data)
    assert ids(pl.DataFrame(passed) if kind in ("arrow", "pandas") else passed) == kept
    assert rules.why(data)["row"].to_list() == [at for at in range(4) if at not in kept]
    assert rules.report(data).rules[0].nulls == 2


@pytest.mark.parametrize("kind", ["parquet", "csv", "ndjson"])
def test_a_glob_picks_among_the_columns_of_each_file(kind, here):
    rules = keeping(EMAILS | {"every_field": True})
    (here / "in").mkdir()
    for name, columns in {
        "a": {"id": [0, 1], "home_email": ["a@b.org", "x"]},
        "b": {"id": [2, 3], "home_email": ["a@b.org"] * 2, "work_email": ["x", "a@b.org"]},
    }.items():
        getattr(pl.DataFrame(columns), f"write_{kind}")(f"in/{name}.{kind}")
    rules.run("in", "out.parquet")
    assert ids(rules.apply("in")) == ids(pl.read_parquet("out.parquet")) == [0, 3]
    getattr(pl.DataFrame({"id": [4]}), f"write_{kind}")(f"in/c.{kind}")
    with pytest.raises(pf.RuleError, match=rf"c\.{kind}: .*\*_email"):
        rules.run("in", "out.parquet")
    assert rules.run("in", "out.parquet", missing="null").kept == 2


def test_a_record_is_judged_by_its_own_keys(here):
    """So its neighbours in a batch cannot change its outcome."""
    good = "a@b.org"
    records = [{"a_email": good}, {"a_email": good, "b_email": None}, {"b_email": "x"}, {}, {"c_email": good}]
    records = [{"id": at} | record for at, record in enumerate(records)]
    rules = keeping(EMAILS | {"every_field": True})
    assert ids(rules.apply(records)) == [0, 4]
    assert ids(keeping({"field": {"matching": "*_email"}, "is_null": True}).apply(records)) == [1, 3]
    assert rules.why(records)["field"].to_list() == ["b_email", "b_email", "*_email"]
    assert keeping(EMAILS).why(records).select("field", "value").rows() == [("b_email", "x"), ("*_email", None)]
    for last in records:
        (here / "in.jsonl").write_text("\n".join(map(json.dumps, [records[0]] * 3000 + [last])))
        assert rules.run("in.jsonl", "out.jsonl").kept == 3000 + (last["id"] in (0, 4))
    (here / "in.jsonl").write_text("\n".join(map(json.dumps, [records[1] | {"b_email": good}, *records[:4]] * 1000)))
    assert rules.run("in.jsonl", "out.jsonl").kept == 2000
    (here / "in.jsonl").write_text('{"id": 1}')
    with pytest.raises(pf.RuleError, match="occurs in no record"):
        rules.run("in.jsonl", "out.jsonl")


def test_rules_on_every_field_are_not_merged():
    rules = pf.Filter(*(pf.drop(pf.field("a", "b", every_field=True).equals(x)) for x in "xy"))
    assert rules.apply([{"a": "x", "b": "y"}, {"a": "y", "b": "y"}]) == [{"a": "x", "b": "y"}]


def test_a_composite_key_takes_the_steps_part_by_part(here):
    (here / "keys.csv").write_text("x,y\nA,B\n")
    key = pf.field("a", "b", transform="lower", optional=True).equals({"file": "keys.csv", "column": ["x", "y"]})
    rows = [{"a": "a", "b": "B"}, {"a": "z", "b": None}, {"a": "B", "b": "A"}]
    assert pf.Filter(pf.keep(key)).why(rows).select("row", "field", "value").rows() == [(2, "a, b", "B, A")]


def test_why_shows_the_field_to_blame_as_it_is():
    every = pf.field(matching="*_email", every_field=True, optional=True, transform=["trim", "lower"])
    listed = pf.field({"matching": "*_email"}, transform=["trim", "lower"]).equals("C@d.ORG")
    rules = pf.Filter(pf.keep(every.valid("email")), pf.drop(listed))
    assert rules.why(pl.DataFrame(PEOPLE)).select("field", "value", "matched").rows() == [
        ("work_email", " C@D.org ", "C@d.ORG"),
        ("work_email", " Nope", None),
        ("work_email", "c@d.org", "C@d.ORG"),
        ("home_email", "nope", None),
    ]
    assert "every *_email (optional, trim, lower) is a valid email" in rules.explain(PEOPLE)


@pytest.mark.parametrize(
    "options", [{}, {"every_field": True}, {"every_field": True, "optional": True}, {"optional": True}]
)
def test_tune_counts_the_rows_that_match(options):
    names = ["Smith", "Смит", "Jones", "", None]
    rows = [{"a": a, "b": b} for a in names for b in names] + [{"a": "Smith"}]
    test = pf.field(matching="?", transform="ascii", **options).fuzzy("smith", 0.8)
    rules = pf.Filter(pf.keep(test, name="near"))
    assert rules.tune(rows, "near").matched == len(rules.apply(rows))


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_unreadable_values_and_spellings_are_those_that_the_test_sees(kind, here):
    frame = pl.DataFrame({"a_price": ["EUR 1,5", "EUR 1,250", "EUR x"], "b_price": ["1.5", "1,250", "2"]})
    getattr(frame, f"write_{kind}")(f"in.{kind}")
    price = pf.field(matching="*_price", transform={"extract": r"\S+$"}, every_field=True)
    rules = pf.Filter(pf.keep(price.range(">1.3")), pf.drop(pf.field("a_price", transform="digits").range("<0")))
    assert [(rule.rejected, rule.unreadable) for rule in rules.report(f"in.{kind}").rules] == [(2, 1), (0, 0)]
    pl.DataFrame({"a_price": ["X"] * 100}).write_csv("words.csv")
    with pytest.raises(pf.RuleError, match=r'none of the 100 values of "\*_price \(lower\)" reads as a number'):
        pf.Filter(pf.keep(pf.field(matching="*_price", transform="lower").range(">0"))).run("words.csv", "out.csv")


@pytest.mark.parametrize("lazy", [False, True])
def test_a_transformed_field_is_computed_once(lazy, monkeypatch):
    sizes = []
    monkeypatch.setattr(transforms, "_transliterated", lambda texts: sizes.append(len(texts)) or texts)
    text, other = pf.field("text", transform="ascii"), pf.field("other").regex("z")
    rules = pf.Filter(pf.keep(text.length(">0")), pf.keep(other | text.contains("a")), pf.keep(other | text.regex("b")))
    frame = pl.DataFrame({"text": ["ab"] * 6000, "other": "x"})
    assert rules.apply(frame.lazy() if lazy else frame).lazy().collect().height == 6000
    assert sum(size for size in sizes if size > 1) == 6000  # Polars tries a callback on one row first.


@pytest.mark.parametrize(("kind", "output"), [("parquet", "parquet"), ("csv", "parquet"), ("ndjson", "csv")])
def test_a_field_that_is_read_as_a_number_is_transformed_once_too(kind, output, monkeypatch, here):
    sizes = []
    monkeypatch.setattr(transforms, "_transliterated", lambda texts: sizes.append(len(texts)) or texts)
    getattr(pl.DataFrame({"n": ["1", "2", "x"] * 2000}), f"write_{kind}")(f"in.{kind}")
    rules = pf.Filter(pf.keep(pf.field("n", transform="ascii").range("<2")))
    assert rules.run(f"in.{kind}", f"out.{output}", rejected="rejected.parquet").kept == 2000
    assert sum(size for size in sizes if size > 1) == 6000
    assert getattr(pl, f"read_{output}")(f"out.{output}").columns == ["n"]
    assert pl.read_parquet("rejected.parquet").columns == ["n", "_rejected_by"]


@pytest.mark.parametrize("rows", [10, 60_000])
@pytest.mark.parametrize("lazy", [False, True])
def test_a_function_sees_only_undecided_values(rows, lazy):
    seen = []

    def is_even(numbers):
        seen.extend(numbers)
        return numbers % 2 == 0

    frame = pl.DataFrame({"id": range(rows), "n": [None, *range(1, rows)]})
    rules = pf.Filter(pf.keep(pf.field("n").passes(is_even)), pf.drop(pf.field("id").equals([2, 3])))
    assert ids(rules.apply(frame.lazy() if lazy else frame)) == list(range(4, rows, 2))
    assert sorted(seen) == [1, *range(4, rows)]


def test_rows_that_were_judged_ahead_get_their_reasons(here, monkeypatch):
    monkeypatch.setattr(loop, "_FEW_ROWS", 0)
    pl.DataFrame({"n": ["#1", "#2", "#3"]}).write_parquet("in.parquet")
    digits = pf.field("n", transform="digits")
    rules = pf.Filter(pf.keep(digits.range(">1"), name="low"), pf.keep(digits.range("<3"), name="high"))
    rules.run("in.parquet", "out.parquet", rejected="rejected.parquet")
    assert pl.read_parquet("rejected.parquet").rows() == [("#1", "low"), ("#3", "high")]


def test_batches_under_way_at_the_first_rejection_are_judged_once(here):
    sizes, rows = [], 2**21

    def is_positive(numbers):
        sizes.append(len(numbers))
        return numbers > 0

    pl.select(n=pl.int_range(rows).clip(0, 1)).write_parquet("in.parquet", row_group_size=2**16)
    rules = pf.Filter(pf.keep(pf.field("n").passes(is_positive)))
    assert rules.run("in.parquet", "out.parquet").kept == rows - 1
    assert (sum(sizes), len(sizes) > 2) == (rows, True)


def test_a_function_gets_typed_cells_and_survives_pickling(here):
    (here / "in.csv").write_text("id,n,tag\n0,9, A\n1,10, B\n2,11, A\n")
    large, tagged = (
        pf.field(matching="n*").passes(lambda n: n > 9),
        pf.field("tag", transform="trim").passes(lambda x: x == "A"),
    )
    rules = pickle.loads(pickle.dumps(pf.Filter(pf.keep(large), pf.keep(tagged))))
    assert ids(rules.apply("in.csv")) == [2]
    assert rules.why("in.csv").select("field", "value").rows() == [("n", "9"), ("tag", " B")]
    with pytest.raises(pf.RuleError, match="cannot be saved"):
        rules.save("rules.yaml")


@pytest.mark.parametrize("function", [lambda n: n, lambda n: True, lambda n: [True], "n > 1"])
def test_a_function_must_give_a_boolean_for_each_value(function):
    with pytest.raises(pf.RuleError, match="boolean"):
        pf.Filter(pf.keep(pf.field("value").passes(function))).apply([1, 2])
