"""The entries of list files."""

import gzip
import pickle
from datetime import date
from pathlib import Path

import polars as pl
import pytest
from tables import WRITERS, filtered

import polarfilter as pf

pytestmark = pytest.mark.usefixtures("here")


def listed(name, content, **options):
    Path(name).write_text(content)
    return pf.field("id").equals({"file": name, **options})


@pytest.mark.parametrize(
    ("entries", "cells", "kept"),
    [
        ("17850.0 100.0", "17850 17850.00 1785 100 1", "17850 17850.00 100"),
        ("17850 7 0.50", "17850.0 007 7.0 70 0.5", "17850.0 7.0 0.5"),
        ("007 17850", "7 007 17850.0 17850", "007 17850"),
        ("9007199254740993.0", "9007199254740992 9007199254740993", "9007199254740993"),
        ("17850 1.5", "17850,0 1,50 1,6", "17850,0 1,50"),
    ],
)
def test_a_list_of_numbers_matches_as_numbers(entries, cells, kept):
    condition = listed("ids.csv", "\n".join(["id", *entries.split()]), column="id")
    rules = pf.Filter(pf.keep(condition | pf.field("id").equals("other")))
    lines = filtered("id;x\n" + "".join(f"{cell};x\n" for cell in cells.split()), rules).decode().split()
    assert [line.removesuffix(";x") for line in lines[1:]] == kept.split()


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("ids.txt", 'id\n"a"\n', {"format": "csv"}),
        ("ids.txt", '{"id": "a"}\n', {"format": "jsonl"}),
        ("ids.csv", "id\na\n", {"separator": ";"}),
        ("ids.txt", "a\nNA\n", {"null_values": ["NA"]}),
        ("ids.jsonl", '{"id": "a"}\n{"id": "NA"}\n', {"null_values": ["NA"]}),
    ],
)
def test_options_count_without_a_column(name, content, options):
    rules = pf.Filter(pf.keep(listed(name, content, **options)))
    assert rules.apply([{"id": "id"}, {"id": "a"}, {"id": "NA"}]) == [{"id": "a"}]


@pytest.mark.parametrize(
    ("name", "content", "options", "cause"),
    [
        ("ids.txt", "id,x\n1,2\n", {"format": "csv"}, "2 columns, so say which `column`"),
        ("ids.txt", "a\n", {"format": "cvs"}, "file format"),
        ("ids.txt", "a\n", {"separator": ";"}, "give format"),
        ("ids.csv", "id\n1\n", {"column": "id", "sheet": "x"}, "`sheet` does not apply to csv"),
        ("ids.jsonl", '{"id": 1}\n', {"column": "id", "skip_rows": 1}, "`skip_rows` does not apply to jsonl"),
    ],
)
def test_no_option_is_ignored(name, content, options, cause):
    with pytest.raises(pf.RuleError, match=cause):
        listed(name, content, **options)


@pytest.mark.parametrize(
    ("content", "comment", "entries"),
    [
        ("# title\nApt #5\npage#top\n", None, ("Apt #5", "page#top")),
        ("; title\na ; note\nb;c\n#d\n", ";", ("a", "b;c", "#d")),
        ("#tag\na # b\n0.0.0.0 a.example\n", False, ("#tag", "a # b", "0.0.0.0 a.example")),
    ],
)
def test_notes(content, comment, entries):
    assert listed("ids.txt", content, comment=comment).entries.values == entries


@pytest.mark.parametrize(
    ("name", "content", "options", "cause"),
    [
        ("ids.txt", "a\nb\t#note\n", {}, "ids.txt:2: .* comment"),
        ("ids.txt", "a ; note\n", {}, "comment"),
        ("ids.txt", "0.0.0.0 a.example # x\n", {"comment": "#"}, "in_domain"),
        ("ids.txt", "||a.example^\n", {}, "in_domain"),
        ("ids.txt", "*.a.example\n", {}, "in_domain"),
        ("ids.txt", "a\n", {"comment": True}, "a mark in quotes"),
        ("ids.txt", "a\n", {"id": "x"}, "only a table"),
        ("ids.csv", "a,b\n1,2\n", {"column": "a", "id": "c"}, 'no column "c"'),
        ("ids.csv", "a,b\n1,2\n", {"column": "a", "where": "c = 1"}, 'where: no column "c"'),
        ("ids.csv", "a,b\n1,2\n", {"column": "a", "where": "b = 1"}, "no entries where b = 1"),
        ("ids.csv", "a,b\n1,2\n", {"column": "a", "where": "sum(b) = 1"}, "row-wise"),
        ("ids.csv", "a,b\n1,2\n", {"column": ["a", "b"]}, "as many fields"),
        ("ids.jsonl", '{"a": 1}\n', {"column": "a", "where": "c is null"}, '"c" occurs in no record'),
        ("ids.jsonl", '{"a": 1}\n', {"column": "a", "id": "c"}, '"c" occurs in no record'),
    ],
)
def test_doubtful_lists_are_refused(name, content, options, cause):
    with pytest.raises(pf.RuleError, match=cause):
        listed(name, content, **options)


def test_every_file_of_a_list_counts():
    Path("a1.txt").write_text("; daily\n10.0.0.0/8 ; REF\n")
    Path("a2.txt.gz").write_bytes(gzip.compress(b"192.0.2.1#x\n"))
    Path("b.csv").write_text("::1\n")
    Path("in.csv").write_text("ip\n10.1.1.1\n192.0.2.1\n::1\n::2\n")
    pf.Filter(pf.drop(pf.field("ip").in_network({"file": ["a*", Path("b.csv")]}))).save("rules.yaml")
    pf.load("rules.yaml").run("in.csv", "out/")
    assert Path("out/in.csv").read_text() == "ip\n::2\n"
    with pytest.raises(pf.DataError, match="is the input"):
        pf.load("rules.yaml").run("in.csv", "b.csv")
    Path("a3.txt").write_text("::2\n")
    pf.load("rules.yaml").run("in.csv", "out/", resume=True)
    assert Path("out/in.csv").read_text() == "ip\n"
    Path("a3.txt").write_text("::2\nnonsense\n")
    with pytest.raises(pf.RuleError, match=r"a3\.txt:2"):
        pf.load("rules.yaml")


PEOPLE = pl.DataFrame(
    {"uid": [7, 8, 9, 10], "first": ["Ann", None, "Bo", "Cy"], "last": ["Lee", "Roy", "Wu", None], "n": [1, 20, 3, 40]}
)


@pytest.mark.parametrize("format", WRITERS)
def test_ids_and_further_columns_follow_the_chosen_rows(format):
    getattr(PEOPLE, WRITERS[format])(f"people.{format}")
    file = {"file": f"people.{format}", "column": ["first", "last"], "id": "uid", "where": "n > 2"}
    name = pf.field("a", "b", join=" ")
    assert name.equals(file).entries.with_columns(["n"]).columns["n"].to_list() == ["20", "3", "40"]
    rows = [{"a": "Ann", "b": "Lee"}, {"a": "Bo", "b": "Wu"}, {"a": "Roy", "b": None}]
    for test in (name.equals(file), name.fuzzy(file, 0.9)):
        rules = pickle.loads(pickle.dumps(pf.Filter(pf.drop(name.equals("Ann Lee")), pf.drop(test))))
        assert rules.why(rows)["matched_id"].to_list() == [None, "9", "8"]


@pytest.mark.parametrize("format", WRITERS)
def test_a_composite_key_compares_each_field_as_equals_does(format):
    Path("keys.csv").write_text("name,n,day,ref\nann,1.0,2024-03-01,A\nbo,2,2024-03-02,B\ncy,,2024-03-02,C\n")
    days = [date(2024, 3, day) for day in (1, 2, 2, 2, 1)]
    frame = pl.DataFrame({"a": ["Ann", "ann", "Bo", "cy", None], "b": [1, 2, 2, None, 1], "c": days})
    getattr(frame, WRITERS[format])(f"in.{format}")
    file = {"file": "keys.csv", "column": ["name", "n", "day"], "id": "ref"}
    pf.Filter(pf.drop(pf.field("a", "b", "c").equals(file, ignore_case=True))).save("rules.yaml")
    rules = pickle.loads(pickle.dumps(pf.load("rules.yaml")))
    assert rules.why(f"in.{format}").select("row", "matched_id").rows() == [(0, "A"), (2, "B")]
    assert rules.review(f"in.{format}", "review.csv") == 2
    assert pl.read_csv("review.csv")["matched_id"].to_list() == ["A", "B"]
    assert rules.apply(frame.lazy()).collect()["a"].to_list() == ["ann", "cy", None]


@pytest.mark.parametrize(
    ("name", "options"),
    [("out/a.csv", {}), ("out/a.csv", {"output_format": "jsonl"}), ("out/b.csv", {"gone": "delete"})],
)
def test_a_list_that_is_an_earlier_output_is_neither_replaced_nor_removed(name, options):
    Path("in").mkdir()
    Path("in/a.csv").write_text("id\n1\n")
    Path("in/b.csv").write_text("id\n1\n")
    pf.Filter(pf.drop(pf.field("id").equals(2))).run("in", "out/")
    Path("in/b.csv").unlink()
    rules = pf.Filter(pf.drop(pf.field("id").equals({"file": name, "column": "id"})))
    with pytest.raises(pf.DataError, match=f"{name}: this output is the input"):
        rules.run("in", "out/", **options)
    assert Path(name).read_text() == "id\n1\n"
    Path("c.csv").write_text("id\n1\n3\n")
    assert rules.run("c.csv", "out/").kept == 1
