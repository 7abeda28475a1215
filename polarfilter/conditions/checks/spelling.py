"""Checks of how a text is spelled."""

import json
from typing import NoReturn

import polars as pl

from polarfilter.conditions.checks.check import check, choose, spelled
from polarfilter.values.callbacks import each
from polarfilter.values.value import Value

_HEX = "[0-9A-Fa-f]"
_FEWEST_FOR_A_REGEX = 2000  # That of JSON takes 10 ms to compile.
_ENGLISH = ["en-US", "en-AU", "en-GB", "en-HK", "en-IN", "en-NZ", "en-ZA", "en-ZM"]
_ALPHABETS = dict.fromkeys(_ENGLISH, "A-Za-z") | {
    "de-DE": "A-Za-zäöüßÄÖÜ",
    "es-ES": "A-Za-záéíñóúüÁÉÍÑÓÚÜ",
    "fr-FR": "A-Za-zàâæçéèêëïîôœùûüÿÀÂÆÇÉÈÊËÏÎÔŒÙÛÜŸ",
    "ru-RU": "А-Яа-яЁё",
}
_HASH_DIGITS = {
    "crc32": 8, "crc32b": 8, "md4": 32, "md5": 32, "ripemd128": 32, "tiger128": 32, "sha1": 40, "ripemd160": 40,
    "tiger160": 40, "tiger192": 48, "sha256": 64, "sha384": 96, "sha512": 128,
}  # fmt: skip


def _alphabet(locale: str) -> str:
    if locale not in _ALPHABETS:
        raise ValueError(f'the locale "{locale}" is not supported; choose from {", ".join(_ALPHABETS)}')
    return _ALPHABETS[locale]


@check()
def alpha(value: Value, locale: str = "en-US") -> pl.Expr | None:
    """Only letters of the locale's alphabet."""
    return spelled(value, f"[{_alphabet(locale)}]+")


@check()
def alphanumeric(value: Value, locale: str = "en-US") -> pl.Expr | None:
    """Only digits, and letters of the locale's alphabet."""
    return spelled(value, f"[0-9{_alphabet(locale)}]+", numbers=True)


@check()
def ascii_(value: Value) -> pl.Expr | None:
    """One or more ASCII characters."""
    return spelled(value, r"[\x00-\x7f]+")


@check()
def base64(value: Value) -> pl.Expr | None:
    """Padded base64 whose spare bits are zero."""
    digit = "[A-Za-z0-9+/]"
    return spelled(value, f"(?:{digit}{{4}})*(?:{digit}[AQgw]==|{digit}{{2}}[AEIMQUYcgkosw048]=)?")


@check()
def hash_(value: Value, algorithm: str) -> pl.Expr | None:
    """As many hex digits as the `algorithm` gives: `md5`, `sha1`, `sha256` and others."""
    return spelled(value, f"{_HEX}{{{choose('algorithm', algorithm, _HASH_DIGITS)}}}")


def _uuid(version: str = _HEX, variant: str = _HEX, digit: str = _HEX) -> str:
    return f"{digit}{{8}}-{digit}{{4}}-{version}{digit}{{3}}-{variant}{digit}{{3}}-{digit}{{12}}"


@check()
def uuid(value: Value, version: int | str = "loose") -> pl.Expr | None:
    """Hex digits grouped 8-4-4-4-12. `version` is 1 to 8, `nil`, `max`, or `all` for any of those."""
    versions = {str(number): _uuid(str(number), "[89abAB]") for number in range(1, 9)}
    versions |= {"nil": _uuid("0", "0", "0"), "max": _uuid("[fF]", "[fF]", "[fF]")}
    return spelled(value, choose("version", version, versions | {"all": "|".join(versions.values()), "loose": _uuid()}))


@check(100)
def issn(value: Value, require_hyphen: bool = False, case_sensitive: bool = False) -> pl.Expr | None:
    """An ISSN with the right check digit."""
    shaped = spelled(
        value, f"[0-9]{{4}}-{'?' * (not require_hyphen)}[0-9]{{3}}[0-9X{'x' * (not case_sensitive)}]", numbers=True
    )
    if shaped is None:
        return None
    text = value.plain()
    first, second = (part.cast(pl.Int32, strict=False) for part in (text.str.head(4), text.str.tail(4).str.head(3)))
    digits = pl.struct(n=first * 1000 + second).struct.with_fields(
        sum=sum(pl.field("n") // 10**at % 10 * (at + 2) for at in range(7))
    )
    total = digits.struct.field("sum") + text.str.tail(1).cast(pl.Int32, strict=False).fill_null(10)
    return pl.when(shaped).then(total % 11 == 0)


def _refuse(word: str) -> NoReturn:
    raise ValueError(word)


_STRICT = json.JSONDecoder(parse_constant=_refuse, parse_int=len)


def _parses(text: str) -> bool:
    try:
        _STRICT.decode(text)
    except ValueError, RecursionError:
        return False
    return True


_each_parses = each(_parses, pl.Boolean())


def _json(depth: int) -> str:
    """A regex for a JSON value that is nested no deeper than this, and the spaces after it."""
    space, text = r"[ \t\r\n]*", rf'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u{_HEX}{{4}})*"'
    choices = [text, r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?", "true|false|null"]
    if depth:
        inner = _json(depth - 1)
        for opening, item, closing in ((r"\[", inner, r"\]"), (r"\{", f"{text}{space}:{space}{inner}", r"\}")):
            choices.append(f"{opening}{space}(?:{item}(?:,{space}{item})*)?{closing}")
    return f"(?:{'|'.join(choices)}){space}"


def json_shaped(value: Value, shape: str) -> pl.Expr | None:
    """Whether the text is JSON of this shape. Text of another shape is spared the parser."""
    shaped = spelled(value, rf"(?s)[ \t\r\n]*(?:{shape})[ \t\r\n]*")
    if shaped is None:
        return None
    return value.batched(pl.when(shaped).then(value.plain()), _are_json, pl.Boolean())


def _are_json(texts: pl.Series) -> pl.Series:
    """A regex accepts most JSON many times as fast as the parser, which judges the rest."""
    if len(texts) < _FEWEST_FOR_A_REGEX:
        return _each_parses(texts)
    shallow = texts.str.contains(rf"^[ \t\r\n]*{_json(3)}$")
    others = (~shallow).arg_true()
    return shallow.scatter(others, _each_parses(texts[others]))


@check(600)
def json_(value: Value) -> pl.Expr | None:
    """Strict JSON text of any value."""
    return json_shaped(value, r'\[.*\]|\{.*\}|".*"|-?[0-9][0-9.eE+-]*|true|false|null')
