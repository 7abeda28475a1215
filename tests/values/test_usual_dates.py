"""The fast reading of dates agrees with the general one."""

import random
from datetime import datetime, timedelta

import polars as pl
import pytest

from polarfilter.values import dates, javascript
from polarfilter.values.schema import Spelling


@pytest.mark.parametrize("day_first", [None, True, False, "javascript"])
def test_the_usual_spellings_of_a_date_read_as_the_general_parser_reads_them(day_first, monkeypatch):
    rng = random.Random(4)

    def number(highest):
        return rng.choice(["{:02}", "{:02}", "{}"]).format(rng.randint(0, highest))

    def spelled():
        y, m, d = rng.choice([2023, 2024, 1900, 9999]), number(13), number(32)
        name = rng.choice(["Feb", "May", "dec", "Sept"])
        day = rng.choice([f"{y}-{m}-{d}"] * 4 + [f"{d}.{m}.{y}", f"{y}/{m}/{d}", f"{d}/{m}/{y}", f"{d} {name} {y}"])
        clock = f"{rng.choice('T  ')}{number(24)}:{number(60)}"
        seconds = f":{number(60)}{rng.choice(['', '', '.5', '.123', '.123456', '.123456789'])}"
        return day + rng.choice(["", clock, clock + seconds, clock + seconds + rng.choice(["Z", "+02:00", "-0330"])])

    def read():
        if day_first == "javascript":
            return texts.select(javascript.read_date(pl.col("text"))).to_series()
        return texts.select(dates.read(pl.col("text"), Spelling(day_first=day_first))).to_series()

    texts = pl.DataFrame({"text": [spelled() for _ in range(5000)]})
    fast = read()
    monkeypatch.setattr(dates, "usual", lambda text, days, otherwise: otherwise)
    assert fast.count() > 1500
    assert texts.filter(fast.ne_missing(read()))["text"].to_list() == []


def test_any_day_goes_with_any_time_of_day():
    rng = random.Random(0)
    days = ["%A, %B %-d, %Y", "%-d %b. %Y", "%Y-%m-%d", "%Y%m%d", " %d.%m.%Y", "%a %b %-dth %Y"]
    clocks = [" %-I:%M %p", ", %H:%M:00 ", "T%-H:%M GMT+00:00 (a: b)", "  %H:%M:00,0z"]
    wrong = [" %H", " 1%H:%M", "%H:%M", " :%M", " %H:", ":", " ,", " 25:%M", " 13:%M pm"]
    texts, instants = [], []
    for _ in range(3000):
        instant = datetime(2023, 12, 1) + timedelta(days=rng.randrange(99), minutes=rng.randrange(1440))
        clock = rng.choice([*clocks * 3, *wrong, ""])
        texts.append(instant.strftime(rng.choice(days) + clock))
        instants.append(None if clock in wrong else instant if clock else instant.replace(hour=0, minute=0))
    assert pl.select(dates.read(pl.lit(pl.Series(texts)), Spelling())).to_series().to_list() == instants
