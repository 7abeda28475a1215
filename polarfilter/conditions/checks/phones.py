"""Phone numbers by libphonenumber. Its parser takes 40 µs a number, so plain numbers are judged from its tables."""

from functools import cache, partial
from typing import Any

import phonenumbers
import polars as pl

from polarfilter.errors import quoted, suggest
from polarfilter.values.callbacks import each, evaluate, spread
from polarfilter.values.exprs import either, or_false

_TYPES = (
    "premium_rate",
    "toll_free",
    "shared_cost",
    "voip",
    "personal_number",
    "pager",
    "uan",
    "voicemail",
    "fixed_line",
    "mobile",
)
# Letters, extensions and other scripts' digits are the parser's business.
_PLAIN = r"^\+?[0-9 ().-]{0,60}$"
_NO_DIGITS = r"^\D*$"


def region_named(region: str | None) -> str | None:
    if region is not None and region.upper() not in phonenumbers.SUPPORTED_REGIONS:
        raise ValueError(f"unknown region {quoted(region)}{suggest(region, sorted(phonenumbers.SUPPORTED_REGIONS))}")
    return region and region.upper()


def is_valid(text: str, region: str | None) -> bool:
    try:
        return phonenumbers.is_valid_number(phonenumbers.parse(text, region))
    except phonenumbers.NumberParseException:
        return False


def _regions(code: int) -> list[Any]:
    lookup = phonenumbers.PhoneMetadata.metadata_for_region_or_calling_code
    return [lookup(code, region) for region in phonenumbers.COUNTRY_CODE_TO_REGION_CODE[code]]


def _fits(number: pl.Expr, description: Any) -> pl.Expr | None:
    if description is None or not description.national_number_pattern:
        return None
    found = number.str.contains(f"^(?:{description.national_number_pattern})$")
    return (
        found & number.str.len_bytes().is_in(list(description.possible_length))
        if description.possible_length
        else found
    )


def _starts(number: pl.Expr, pattern: str | None) -> pl.Expr:
    return number.str.contains(f"^(?:{pattern})") if pattern else pl.lit(False)


@cache
def _is_national_number(code: int) -> pl.Expr:
    """Whether the column `text` holds a valid number under a country code: the first region to claim it decides."""
    number, regions, verdict = pl.col("text"), _regions(code), pl.lit(False)
    for region in reversed(regions):
        valid = or_false(_fits(number, region.general_desc)) & or_false(
            either(_fits(number, getattr(region, kind)) for kind in _TYPES)
        )
        if region.leading_digits and len(regions) > 1:
            verdict = pl.when(_starts(number, region.leading_digits)).then(valid).otherwise(verdict)
        else:
            verdict = pl.when(valid).then(True).otherwise(verdict)
    return verdict


def _national(numbers: pl.Series, code: int, home: Any) -> pl.Series:
    """True or false; or null where the parser might strip a national prefix that decides it."""

    def valid(texts: pl.Series) -> pl.Series:
        return texts.to_frame("text").with_columns(text=_is_national_number(code)).to_series()

    found = valid(numbers)
    prefixed = evaluate(numbers, partial(_starts, pattern=home.national_prefix_for_parsing))
    if not prefixed.any():
        return found
    if home.national_prefix_transform_rule:
        return found.set(prefixed, None)
    stripped = spread(
        valid(numbers.filter(prefixed).str.replace(f"^(?:{home.national_prefix_for_parsing})", "")), prefixed
    )
    viable = evaluate(numbers, lambda number: number.str.contains(f"^(?:{home.general_desc.national_number_pattern})$"))
    certain = (
        pl.when(~prefixed)
        .then(found)
        .when(~found & ~stripped)
        .then(False)
        .when(stripped & ~viable & (len(_regions(code)) == 1 or code == 1))
        .then(True)
    )
    return pl.select(certain).to_series()


def are_valid(texts: pl.Series, region: str | None) -> pl.Series:
    codes = [str(code) for code in phonenumbers.COUNTRY_CODE_TO_REGION_CODE]
    table = pl.DataFrame({"text": texts}).with_row_index().filter(pl.col("text").str.contains(_PLAIN))
    table = table.with_columns(
        digits=pl.col("text").str.replace_all("[^0-9]+", ""), plus=pl.col("text").str.starts_with("+")
    )
    digits = pl.col("digits")
    verdicts = pl.repeat(False, len(texts), eager=True).set(~texts.str.contains(_NO_DIGITS), None)
    code = pl.coalesce(pl.when(digits.str.head(size).is_in(codes)).then(digits.str.head(size)) for size in (1, 2, 3))
    for (prefix,), part in table.filter("plus").with_columns(code=code).partition_by("code", as_dict=True).items():
        if prefix is not None and len(part) > 20:
            verdicts.scatter(
                part["index"], _national(part["digits"].str.slice(len(prefix)), int(prefix), _regions(int(prefix))[0])
            )
        elif prefix is None and region is None:
            verdicts.scatter(part["index"], False)
    local = table.filter(~pl.col("plus"))
    if region is None:
        verdicts.scatter(local["index"], False)
    elif home := phonenumbers.PhoneMetadata.metadata_for_region(region):
        local = local.filter(~_starts(digits, f"{home.international_prefix}|{home.country_code}"))
        verdicts.scatter(local["index"], _national(local["digits"], home.country_code or 0, home))
    unsure = verdicts.is_null()
    return (
        verdicts.fill_null(spread(each(partial(is_valid, region=region), pl.Boolean())(texts.filter(unsure)), unsure))
        if unsure.any()
        else verdicts
    )
