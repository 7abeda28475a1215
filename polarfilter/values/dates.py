"""Reading dates and times from text. Text without a zone is UTC."""

from functools import partial

import polars as pl

from polarfilter.options import NUMBERED_DATES
from polarfilter.values import numbers
from polarfilter.values.callbacks import evaluate, over
from polarfilter.values.date_forms import MONTHS, formatted, usual
from polarfilter.values.schema import Spelling

INSTANT, _DURATION = pl.Datetime("us"), pl.Duration("us")

_MONTH_NUMBERS = {
    spelled: str(number)
    for number, name in enumerate(MONTHS, 1)
    for spelled in (name, name[:3], name[:4], str(number), f"{number:02}")
}
_ZONES = {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}

YEAR, MONTH, DAY, MONTH_NAME = "(?<y>[0-9]{4})", "(?<m>[0-9]{1,2})", "(?<d>[0-9]{1,2})", r"(?<m>[a-z]{3,9})\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?"
_LATE_DAY = "(?<d>1[3-9]|[23][0-9])"
CLEAR_DAYS = [
    f"{YEAR}[/.]{MONTH}[/.]{DAY}",
    rf"{_WEEKDAY}{MONTH_NAME}\s+{DAY}(?:st|nd|rd|th)?,?\s+{YEAR}",
    rf"{_WEEKDAY}{DAY}(?:st|nd|rd|th|\.)?[\s-]+{MONTH_NAME},?[\s-]+{YEAR}",
]
_MONTH_FIRST, _DAY_FIRST = f"{MONTH}[/-]{DAY}[/-]{YEAR}", f"{DAY}[/-]{MONTH}[/-]{YEAR}"
_ORDERS = {
    True: [_DAY_FIRST],
    False: [_MONTH_FIRST],
    None: [f"{MONTH}[/-]{_LATE_DAY}[/-]{YEAR}", f"{_LATE_DAY}[/-]{MONTH}[/-]{YEAR}"],
}
# In 3/3/2024 the order does not matter. Of these twelve groups, those that take no part give empty text.
_TWICE = "|".join(f"0?(?<n{number}>{number})[/-]0?{number}" for number in range(1, 13))
_WHICH = "".join(f"${{n{number}}}" for number in range(1, 13))
_SAME_EITHER_WAY = (f"(?:{_TWICE})[/-]{YEAR}", f"${{y}}-{_WHICH}-{_WHICH}")
_ISO_DAY = r"^(?<y>[0-9]{4})-(?<m>[0-9]{1,2}|[a-z]+)-(?<d>[0-9]{1,2})(?:(?:t|,?\s+):)?$"
_CLOCK = (
    r"^(?<h>[0-9]{1,2}):(?<min>[0-5][0-9])(?::(?<s>[0-5][0-9])(?:[.,](?<f>[0-9]+))?)?\s*(?<half>[ap]m)?"
    r"\s*(?:z|utc?|gmt|(?<zone>[ecmp][sd]t))?(?:(?<sign>[+-])(?<zh>[01][0-9]|2[0-3]):?(?<zm>[0-5][0-9])?)?"
    r"(?:\s*\([^)]*\))?$"
)

# A date whose day and month might be either way round, or whose year might be.
AMBIGUOUS = (
    r"^\s*(?:(?:0?[1-9]|1[0-2])[/-](?:0?[1-9]|1[0-2])[/-][0-9]{4}"
    r"|[0-9]{1,2}[/.-](?:[0-9]{1,2}|[A-Za-z]{3})[/.-][0-9]{2})(?:[ T,]|$)"
)
PROVES_DAY_FIRST = r"^\s*(?:1[3-9]|2[0-9]|3[01])[/-](?:0?[1-9]|1[0-2])[/-][0-9]{4}\b"
PROVES_MONTH_FIRST = r"^\s*(?:0?[1-9]|1[0-2])[/-](?:1[3-9]|2[0-9]|3[01])[/-][0-9]{4}\b"

# A spreadsheet's days from 1927 to 2119, or seconds or milliseconds since 1970.
LIKE_A_NUMBER = r"^\s*(?:[1-7][0-9]{4}|-?[0-9]{9,13})(?:[.,][0-9]+)?\s*$"
_LATEST_MICROSECOND = 253_402_300_800 * 10**6  # The end of the year 9999.


def read_number(number: pl.Expr, date_format: str) -> pl.Expr:
    """The instant that a float counts up to, in one of the `NUMBERED_DATES`."""
    if date_format == "excel":
        # Excel has a 29 February 1900, which is day 60. It shows nothing finer than milliseconds.
        days = pl.when(number >= 61).then(number - 25_569).when(number.is_between(1, 60, "left")).then(number - 25_568)
        microseconds = (days * 86_400_000).round() * 1000
    else:
        microseconds = (number * {"epoch_s": 10**6, "epoch_ms": 10**3}[date_format]).round()
    return pl.when(microseconds.abs() < _LATEST_MICROSECOND).then(microseconds).cast(pl.Int64).cast(INSTANT)


def read(text: pl.Expr, spelling: Spelling) -> pl.Expr:
    """The instant that a text spells, or null."""
    if spelling.date_format:
        if spelling.date_format in NUMBERED_DATES:
            number = numbers.read_cell(text, pl.Float64(), spelling.decimal_comma, amounts=False)
            given = read_number(number, spelling.date_format)
        else:
            given = formatted(text, spelling.date_format)
        return pl.when(given.is_null()).then(usual(text, [], _general(text, []))).otherwise(given)
    forms = [*CLEAR_DAYS, rf"{DAY}\.{MONTH}\.{YEAR}", "(?<y>[12][0-9]{3})(?<m>[0-9]{2})(?<d>[0-9]{2})"]
    rewrites = [(form, "${y}-${m}-${d}") for form in (*forms, *_ORDERS[spelling.day_first])]
    days = ["%d.%m.%Y", "%Y/%m/%d", "%d %b %Y"]
    if spelling.day_first is None:
        rewrites.append(_SAME_EITHER_WAY)
    else:
        days.append("%d/%m/%Y" if spelling.day_first else "%m/%d/%Y")
    return usual(text, days, _general(text, rewrites))


def read_forms(text: pl.Expr, rewrites: list[tuple[str, str]], allowed: pl.Expr) -> pl.Expr:
    """The instant in ISO text, or in `allowed` text whose day one of the replacements turns into ISO's order."""
    return usual(text, [], _general(text, rewrites, allowed))


def read_time(text: pl.Expr) -> pl.Expr:
    text = text.str.strip_chars()
    return pl.coalesce(
        text.str.to_time(form, strict=False) for form in ("%H:%M:%S%.f", "%H:%M", "%I:%M %p", "%I:%M:%S %p")
    )


def _general(text: pl.Expr, rewrites: list[tuple[str, str]], allowed: pl.Expr | bool = True) -> pl.Expr:
    read_all = partial(over, function=partial(_instants, rewrites=rewrites), dtype=INSTANT, costly=False)
    return (
        pl.when(text.str.contains("[0-9]{4}") & allowed).then(text).map_batches(read_all, INSTANT, is_elementwise=True)
    )


def _instants(texts: pl.Series, rewrites: list[tuple[str, str]]) -> pl.Series:
    """Instants seldom repeat, but days and times of day do, so these are read apart. A colon stands for the time."""
    before, after = texts.str.splitn(":", 2).struct.unnest()
    days = before.str.strip_chars_end("0123456789")
    clocks = texts.str.strip_prefix(pl.lit(days)).zip_with(after.is_not_null(), pl.Series(["0:00"]))
    days = (days + ":").zip_with(after.is_not_null(), texts)
    return over(days, partial(_days, rewrites=rewrites), INSTANT) + over(clocks, _clocks, _DURATION)


def _days(texts: pl.Series, rewrites: list[tuple[str, str]]) -> pl.Series:
    def parts(text: pl.Expr) -> pl.Expr:
        text = text.str.strip_chars().str.to_lowercase()
        for form, order in rewrites:
            text = text.str.replace(f"^{form}(?<rest>[t\\s,]|$)", order + "${rest}")
        return text.str.extract_groups(_ISO_DAY)

    month = pl.col("m").replace_strict(_MONTH_NUMBERS, default=None)
    day = formatted(pl.concat_str("y", month, "d", separator="-"), "%Y-%m-%d")
    return evaluate(texts, parts).struct.unnest().select(day).to_series()


def _clocks(texts: pl.Series) -> pl.Series:
    """How long after midnight in UTC."""

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64, strict=False).fill_null(0)

    half = pl.col("half")
    hour = (
        pl.when(half.is_null()).then(number("h")).when(number("h") <= 12).then(number("h") % 12 + 12 * (half == "pm"))
    )
    fraction = pl.col("f").str.pad_end(6, "0").str.head(6).cast(pl.Int64, strict=False).fill_null(0)
    clock = ((hour * 60 + number("min")) * 60 + number("s")) * 10**6 + fraction
    offset = (number("zh") * 60 + number("zm")) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    offset += 60 * pl.col("zone").replace_strict(_ZONES, default=0, return_dtype=pl.Int64)
    since = pl.when(pl.col("h").is_not_null() & (clock <= 86_400 * 10**6)).then(clock - offset * 60 * 10**6)
    parts = texts.str.strip_chars_end().str.to_lowercase().str.extract_groups(_CLOCK)
    return parts.struct.unnest().select(since.cast(_DURATION)).to_series()
