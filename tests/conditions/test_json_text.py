"""The regex for JSON accepts only what the parser does."""

import json
import random

from mutations import mutated

import polarfilter as pf


def is_json(text):
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


def test_json_of_any_depth():
    rng = random.Random(0)

    def value(depth):
        items = [value(depth - 1) for _ in range(rng.randrange(3) if depth else 0)]
        scalar = rng.choice([0, -10, 2.5e-30, True, None, "", 'é"\n/', "\ud800"])
        return rng.choice([items, {str(at): item for at, item in enumerate(items)}]) if depth else scalar

    texts = [json.dumps(value(rng.randrange(6)), indent=rng.choice([None, 1])) for _ in range(2000)]
    texts += [mutated(rng, text, '[]{},:"\\u01.e+- \t\n\x0b\x1f\x7f٣é') for text in texts * 4]
    assert pf.Filter(pf.keep(pf.field("value").valid("json"))).apply(texts) == list(filter(is_json, texts))
