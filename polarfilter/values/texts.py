"""The plain text of any value, and the forms in which texts are compared."""

import polars as pl

from polarfilter.values.callbacks import evaluate, spread

_UPPER = pl.col("text").str.to_uppercase()
_ODD = ~pl.col("text").str.contains("^[A-Za-z0-9]+(?: [A-Za-z0-9]+)*$")
# Whatever is not a letter, a digit or a mark on one. A lone space is left out, since it would only replace itself.
_GAP = r"(?:^[^\p{L}\p{N}]|[^\p{L}\p{M}\p{N} ]| [^\p{L}\p{N}])[^\p{L}\p{N}]*"
# Marks, the parts of Hangul, and the blocks in which NFC replaces a character by another.
_MAY_COMPOSE = (
    r"[\p{M}\u0374-\u0387\u0958-\u0fff\u1100-\u11ff\u1f71-\u2001\u2126-\u212b\u2329\u232a\u2adc\uf900-\ufb4e"
    r"\U00010000-\U0001d1c0\U0002f800-\U0002fa1d]"
)


def plain(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """A single value as a person would write it: 404, 2.5, true, 2024-03-01T10:00:00. NaN has no text."""
    if dtype.is_float():
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if isinstance(dtype, pl.Decimal) and dtype.scale:
        return values.cast(pl.String).str.strip_chars_end("0").str.strip_suffix(".")
    if isinstance(dtype, pl.Datetime):
        return values.dt.to_string("%Y-%m-%dT%H:%M:%S%.f" + ("%:z" if dtype.time_zone else ""))
    if dtype in (pl.Time, pl.Duration):
        return values.dt.to_string("%H:%M:%S%.f" if dtype == pl.Time else "iso")
    if dtype == pl.Binary:
        return values.map_batches(_decoded, pl.String, is_elementwise=True)
    return values if dtype == pl.String else values.cast(pl.String)


def json_text(values: pl.Expr) -> pl.Expr:
    encoded = pl.struct(v=values).struct.json_encode().str.strip_prefix('{"v":').str.strip_suffix("}")
    return pl.when(values.is_not_null()).then(encoded)


def _decoded(values: pl.Series) -> pl.Series:
    try:
        return values.cast(pl.String)
    except pl.exceptions.ComputeError:  # Polars has no cast that passes over invalid UTF-8.
        return pl.Series([None if x is None else x.decode(errors="replace") for x in values], dtype=pl.String)


def fold(text: pl.Expr) -> pl.Expr:
    """Text without case. Lower-casing alone would keep ß from SS, and ς from σ."""
    return text.str.to_lowercase().str.to_uppercase()


def is_wide(text: pl.Expr) -> pl.Expr:
    """Whether a text is more than ASCII."""
    return text.str.len_bytes() > text.str.len_chars()


def composed(text: pl.Expr) -> pl.Expr:
    """Text in Unicode's composed form, NFC. Only the texts that it may change pay for the algorithm."""
    wide = pl.when(text.str.contains(_MAY_COMPOSE)).then(text.str.normalize("NFC")).otherwise(text)
    return pl.when(is_wide(text)).then(wide).otherwise(text)


def normalized(texts: pl.Series) -> pl.Series:
    """Texts without case or accents, whose runs of letters and digits are parted by single spaces.

    >>> normalized(pl.Series(["KIM, Jong-Un", " José  Straße ", "?!"])).to_list()
    ['KIM JONG UN', 'JOSE STRASSE', '']
    """
    upper, odd = texts.to_frame("text").select_seq(_UPPER, odd=_ODD)
    if not odd.any():
        return upper
    cleaned = _unaccented(texts.filter(odd)).str.replace_all(_GAP, " ").str.strip_chars(" ")
    return spread(cleaned.str.to_uppercase(), odd).fill_null(upper)


def _unaccented(texts: pl.Series) -> pl.Series:
    """Only the texts that are not ASCII pay for Unicode's algorithm."""
    wide = texts.str.len_bytes() > texts.str.len_chars()
    if not wide.any():
        return texts
    bare = evaluate(texts.filter(wide).str.normalize("NFKD"), fold).str.replace_all(r"[\u0300-\u036f]", "")
    for stroked, letter in ("ØO", "ŁL", "ĐD"):
        bare = bare.str.replace_all(stroked, letter, literal=True)
    return spread(bare.str.normalize("NFC"), wide).fill_null(texts)


def words(text: pl.Expr) -> pl.Expr:
    """The runs of characters that are not whitespace."""
    # A `when` between two lists would reserve the size of one long list for every row, so it chooses between texts.
    spaced = pl.when(text.str.contains(r"[^\S ]")).then(text.str.replace_all(r"\s", " ")).otherwise(text)
    return spaced.str.split(" ").list.filter(pl.element() != "")


def utf16_length(text: pl.Expr) -> pl.Expr:
    # A character that takes two units takes three bytes more than one.
    may_be_longer = text.str.len_bytes() >= text.str.len_chars() + 3
    pairs = pl.when(may_be_longer).then(text.str.count_matches(r"[\U00010000-\U0010ffff]")).otherwise(0)
    return text.str.len_chars() + pairs
