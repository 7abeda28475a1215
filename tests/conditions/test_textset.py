"""Long lists of literal texts."""

import random

import pytest
import reference
from mutations import mutated

import polarfilter as pf
from polarfilter.conditions import parts, textset


@pytest.mark.parametrize("key", ["equals", "starts_with", "ends_with", "contains"])
def test_long_lists_of_texts(key, either_way):
    rng = random.Random(key)
    entries = ["".join(rng.choices("abcdé", k=rng.randint(5, 20))) for _ in range(2500)]
    values = [mutated(rng, rng.choice(entries), "abcdé") for _ in range(150)]
    first = [next((entry for entry in entries if reference.matches({}, key, value, entry)), None) for value in values]
    why = pf.load([{"drop": {"field": "value", key: entries}}]).why(values)
    assert why.select("row", "matched").rows() == [(at, entry) for at, entry in enumerate(first) if entry]


@pytest.mark.parametrize("key", ["contains", "part_of", "similar"])
@pytest.mark.parametrize("seed", range(5))
def test_stems_lose_no_match(key, seed, monkeypatch):
    monkeypatch.setattr(textset, "LONGEST_SET", 0)
    monkeypatch.setattr(parts, "MOST_PARTS", 0)
    rng = random.Random(seed)
    alphabet = "0123456789" if key == "similar" else "abcdefgé李\0"
    texts = ["".join(rng.choices(alphabet, k=rng.randint(1 + seed, 70))) for _ in range(60)]
    pieces = [text[rng.randrange(3) :][: rng.randint(1 + seed, 70)] for text in texts]
    others = [mutated(rng, piece, alphabet) for piece in pieces + texts]
    entries, values = (pieces, [*texts, *others, ""]) if key == "contains" else (texts, [*pieces, *others, ""])
    rules = pf.load([{"drop": {"field": "value", key: entries}}])
    for batch in (values, values[:1], [""], ["z" * 200]):
        first = [next((x for x in entries if reference.matches({}, key, value, x)), None) for value in batch]
        assert rules.why(batch).select("row", "matched").rows() == [
            (at, entry) for at, entry in enumerate(first) if entry is not None
        ]


@pytest.mark.parametrize("sizes", [1, 3, 5])
@pytest.mark.parametrize("key", ["starts_with", "ends_with"])
def test_texts_that_share_a_stem(key, sizes):
    rng = random.Random(sizes)
    stems = ["".join(rng.choices("abé", k=rng.randint(9, 14))) for _ in range(30)]
    entries = [stem + "".join(rng.choices("abé", k=rng.randrange(9))) for stem in stems * sizes]
    values = [mutated(rng, entry + "ab"[: rng.randrange(3)], "abé") for entry in rng.choices(entries, k=300)] + stems
    if key == "ends_with":
        entries, values = ([text[::-1] for text in texts] for texts in (entries, values))
    assert pf.load([{"keep": {"field": "value", key: entries}}]).apply([*values, None]) == [
        value for value in values if any(reference.matches({}, key, value, entry) for entry in entries)
    ]
