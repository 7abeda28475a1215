import random

import polars as pl
import pytest

import polarfilter as pf
from polarfilter.conditions import patterns, regex_backtracking, regex_syntax


def matching(pattern, texts, **options):
    return pf.Filter(pf.keep(pf.field("value").regex(pattern, **options))).apply(texts)


@pytest.mark.parametrize(
    ("pattern", "matched", "unmatched"),
    [
        (r"[a-z&&[^b]](?=c)", ["ac"], ["bc", "&]c"]),
        (r"^[\w.-]{1,255}$", ["ab", "é.-"], ["ab\n", "a b"]),
        (r"^a(?!b)$", ["a"], ["a\n"]),
        (r"\<a\>(?!!)", ["b a"], ["ba", "a!"]),
        (r"^a++a(?!b)", ["aa"], ["a"]),
        (r"(?i)(?<x.y>k)\k<x.y>ß", ["kKẞ"], ["kkss"]),
        (r"(?>a+)a|(b)\1", ["bb"], ["aa"]),
        (r"\x{1F600}(?=[[:alpha:]])", ["😀a"], ["😀é"]),
        ("(?x) a # (\n (?! b )", ["ac"], ["ab"]),
    ],
)
def test_backtracking_has_polars_meaning(pattern, matched, unmatched):
    assert matching(pattern, matched + unmatched) == matched


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        (r"price{e}(?!x)", "must open a count"),
        (r"a{,3}", "must open a count"),
        (r"a\Z", "unrecognized escape"),
        (r"(?R)(?|a)", "no such kind of group"),
        (r"(a)\2", "group"),
        (["(a", "b)"], "never closed"),
        (["a)(b", "c"], "has no"),
        (["[a", "b]"], "never closed"),
        (r"(((a{99}){99}){99}){99}", "million"),
        ("(?=a)" + "(" * 30 + "a" + "+)" * 30, "million"),
    ],
)
def test_refused(pattern, message):
    with pytest.raises(pf.RuleError, match=message):
        matching(pattern, [])


@pytest.mark.parametrize(("syntax", "form"), [("javascript", "/{}/"), ("python_fallback", "{}")])
def test_every_syntax_limits_repeats(syntax, form):
    with pytest.raises(pf.RuleError, match="million"):
        matching(form.format("(((a{99}){99}){99}){99}"), [], syntax=syntax)


def test_a_long_text_gets_no_more_time(monkeypatch):
    monkeypatch.setattr(regex_backtracking, "SECONDS_A_VALUE", 0.05)
    with pytest.raises(pf.RuleError, match=r"\(over 0.05 s\) on a text of 999,999 characters; anchor it.*\Z"):
        matching(r"(\w+ )+(?=!)", ["ab " * 333_333])


def test_procesio_keeps_pythons_meaning(tmp_path):
    rules = pf.load({"MatchType": "RegEx", "FilterExpression": r"^(?!b)a{,2}$"})
    rules.save(tmp_path / "rules.yaml")
    for loaded in (rules, pf.load(tmp_path / "rules.yaml")):
        assert loaded.apply(["aa\n", "aaa"]) == ["aa\n"]


@pytest.mark.parametrize(("version", "lenient", "kept"), [(1, True, ["a\n"]), (1, False, []), (2, True, [])])
def test_a_config_converted_to_version_1_keeps_pythons_meaning(version, lenient, kept):
    rule = {"keep": {"field": "value", "regex": "^(?!b)a$"}, "lenient": lenient}
    assert pf.load({"version": version, "rules": [rule]}).apply(["a\n"]) == kept


@pytest.mark.parametrize("letter", [r"\w", r"\p{L}"])
def test_a_union_holds_few_unicode_classes(letter):
    listed = [f"^{number}-{letter}+$" for number in range(100)]
    unions, _ = patterns._unions(listed, "")
    assert 1 < max(union.count(letter) for union in unions) < 40
    values = [f"{number}-é" for number in range(102)]
    assert pf.Filter(pf.drop(pf.field("value").regex(listed))).apply(values) == values[100:]


def test_a_long_list_of_every_kind():
    patterns = [f"^h{number}[.](com|org)$" for number in range(2000)] + ["x(?!y)", "(?x) z # note", "(?-i)Q"]
    texts = ["H0.com", "h1999.org", "x", "z", "Q", "h2000.com", "xy", "q"]
    assert matching(patterns, texts, ignore_case=True) == texts[:5]


ATOMS = [
    *"abkÉßſİı-]}.^$",
    *(f"\\{escape}" for escape in [*".nwWdsSbB<>Az", "b{start-half}", "b{end}", "pL", "P{Ll}", "x41", "u{e9}"]),
    *("[ab]", "[^a]", "[]a]", "[a-z&&[^b]]", r"[\w--\d]", "[a-c~~b-k]", "[[:upper:]]", "[^[:^alpha:]é]", r"[\s.-]"),
    *("[a&&b]", "[+-[]", "(?i)", "(?-i)", "(?m)", "(?s)"),
]
REPEATS = ["", "", "", "", "*", "+", "?", "*?", "++", "{2}", "{0,2}", "{ 1, }", " "]
OPENINGS = ["(", "(?:", "(?i:", "(?m:", "(?mR:", "(?s:", "(?R:", "(?U:", "(?x:", "(?-u:"]


def random_pattern(rng, depth=0):
    pieces = []
    for _ in range(rng.randint(1, 3)):
        is_group = depth < 2 and rng.random() < 0.3
        atom = f"{rng.choice(OPENINGS)}{random_pattern(rng, depth + 1)})" if is_group else rng.choice(ATOMS)
        pieces.append(atom + rng.choice(REPEATS) + "|" * (rng.random() < 0.05))
    return "".join(pieces)


def test_the_two_engines_agree():
    rng, compared = random.Random(0), 0
    texts = [
        "".join(rng.choices("aabkKAéÉßẞſsiİı1٣_ -.][}\n\r\x1c\u0301\u212a", k=rng.randrange(5))) for _ in range(200)
    ]
    for _ in range(500):
        pattern = random_pattern(rng)
        expected = pl.Series(texts).str.contains(pattern, strict=False)
        if not expected.has_nulls():
            compared += 1
            actual = regex_backtracking.search(pl.Series(texts), regex_syntax.translate(pattern), "rule")
            assert pl.Series(texts).filter(actual != expected).to_list() == [], pattern
    assert compared > 300
