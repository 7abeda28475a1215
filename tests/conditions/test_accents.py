"""Tests that compose few rows give the results that they would if every row were composed."""

import random
import sys
import unicodedata

import polars as pl
import pytest
import reference
from mutations import mutated

import polarfilter as pf
from polarfilter.conditions.accents import gains_no_match

VALUE = pf.field("value")
# Marks, what composing replaces or takes apart, and the parts of Hangul.
ODD = "\u0301\u0323\u0338\u0344\u212a\u037e\u1fef\u0958\u2adc\u2000\u1100\u1161é"


def kept(condition, frame):
    rules = pf.Filter(pf.keep(condition))
    values = rules.apply(frame)["value"].to_list()
    assert rules.apply(frame.lazy()).collect()["value"].to_list() == values
    return values


@pytest.mark.parametrize("ignore_case", [False, True])
def test_a_pattern_is_found_in_the_composed_text(ignore_case):
    rng = random.Random(ignore_case)
    pieces = [*"aaek=1 K;.|", "[a-k]", "[A-Z]", "[^a]", r"\d", r"\s", r"\w", r"\S", r"\W", r"\b", "(a|=)", r"(.+)"]
    frame = pl.DataFrame(
        {"value": ["".join(rng.choices("aaek=1 " * 2 + ODD, k=rng.randrange(6))) for _ in range(4000)]}
    )
    composed, spared = frame["value"].str.normalize("NFC"), 0
    for _ in range(150):
        middle = [rng.choice(pieces) + rng.choice(["", "", "", "+", "+", "*", "?", "{2}"]) for _ in range(3)]
        middle[1] = rng.choice([middle[1], ".+", ".*", r"\w+", r"\S+"])
        pattern = rng.choice(["^", ""]) + "".join(middle[rng.randrange(2) :]) + rng.choice(["$", ""])
        found = composed.str.contains("(?i)" * ignore_case + pattern, strict=False)
        if not found.has_nulls() and gains_no_match(pattern):
            spared += 1
            assert kept(VALUE.regex(pattern, ignore_case=ignore_case), frame) == list(frame["value"].filter(found))
    assert spared > 15


def test_a_character_is_of_the_same_classes_as_its_parts():
    changing = [char for char in map(chr, range(sys.maxunicode)) if not unicodedata.is_normalized("NFD", char)]
    whole = pl.Series(changing)
    parts = whole.str.normalize("NFD")
    for members in (r"\w", r"\S", "."):
        assert whole.str.contains(f"^{members}$").equals(parts.str.contains(f"^{members}+$"))
    assert not (whole + parts).str.contains(r"\d").any()
    assert set(parts.filter(parts.str.contains(r"^[\x00-\x7f\s]+$|\s"))) == set("K;`\u2002\u2003")


@pytest.mark.parametrize("count", [1, 30, 2500])
@pytest.mark.parametrize("key", ["starts_with", "contains"])
def test_an_accent_undoes_the_match_of_a_last_letter(key, count):
    rng = random.Random(count)
    entries = ["".join(rng.choices("abe=1", k=rng.randint(8, 12))) for _ in range(count)]
    values = [rng.choice(entries) + "".join(rng.choices("a\u0301\u0338é", k=rng.randrange(3))) for _ in range(60)]
    assert kept(getattr(VALUE, key)(entries), pl.DataFrame({"value": [*values, None]})) == [
        value
        for value, text in zip(values, map(reference.composed, values), strict=True)
        if (text.startswith(tuple(entries)) if key == "starts_with" else any(entry in text for entry in entries))
    ]


@pytest.mark.parametrize("algorithm", ["levenshtein", "jaro_winkler", "token_sort", "token_set"])
def test_a_watchlist_scores_the_composed_text(algorithm, either_way):
    rng = random.Random(algorithm)
    entries = ["".join(rng.choices("aeéK;≠가ạ ", k=size)) for size in (3, 5, 8, 13, 50)]
    values = [mutated(rng, unicodedata.normalize(rng.choice(["NFC", "NFD"]), entry), ODD) for entry in entries * 60]
    values += [entry.replace("K", "\u212a").replace(";", "\u037e") for entry in entries]
    assert kept(VALUE.fuzzy(entries, 0.85, algorithm=algorithm, normalize=False), pl.DataFrame({"value": values})) == [
        value
        for value in values
        if any(reference.score(value, entry, algorithm, False) >= 0.85 - 1e-9 for entry in entries)
    ]


def test_a_lenient_rule_scores_the_text_as_it_is_stored(either_way):
    condition, values = VALUE.fuzzy("e", 0.5, normalize=False), ["e\u0301"] * 20
    assert pf.Filter(pf.keep(condition)).apply(values) == []
    assert pf.Filter(pf.keep(condition.as_lenient())).apply(values) == values


@pytest.mark.parametrize(
    "test", [{"equals": "a,é"}, {"regex": "^a,.$"}, {"fuzzy": "a,é", "threshold": 1, "normalize": False}]
)
def test_a_joined_list_is_composed(test):
    rows = [{"value": ["a", "e\u0301"]}]
    assert pf.load([{"keep": {"field": "value", "lists": "joined", **test}}]).apply(rows) == rows
