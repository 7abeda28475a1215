"""The plain text of any value, and the forms in which texts are compared."""

import polars as pl

from polarfilter.values.callbacks import spread

# What JavaScript counts as whitespace, for use inside a character class.
JS_SPACE = r"\t\n\x0b\x0c\r \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
_PLAIN = "^[!-~]+(?: [!-~]+)*$"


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


def _decoded(values: pl.Series) -> pl.Series:
    try:
        return values.cast(pl.String)
    except pl.exceptions.ComputeError:  # Polars has no cast that passes over invalid UTF-8.
        return pl.Series([None if x is None else x.decode(errors="replace") for x in values], dtype=pl.String)


def fold(text: pl.Expr) -> pl.Expr:
    """Text without case. Lower-casing alone would keep ß from SS, and ς from σ."""
    return text.str.to_lowercase().str.to_uppercase()


def normalize(text: pl.Expr) -> pl.Expr:
    """Text without case, accents or extra spaces."""
    bare = fold(text.str.normalize("NFKD")).str.replace_all(r"[\u0300-\u036f]", "").str.normalize("NFC")
    for stroked, letter in ("ØO", "ŁL", "ĐD"):
        bare = bare.str.replace_all(stroked, letter, literal=True)
    cleaned = bare.str.replace_all(r"\s{2,}|[^\S ]", " ").str.strip_chars()
    return pl.when(text.str.contains(_PLAIN)).then(text.str.to_uppercase()).otherwise(cleaned)


def normalized(texts: pl.Series) -> pl.Series:
    """`normalize`, whose slow branch is spared every plain text, however many others there are."""
    upper, odd = texts.str.to_uppercase(), ~texts.str.contains(_PLAIN)
    if not odd.any():
        return upper
    return spread(texts.filter(odd).to_frame("text").select(_NORMALIZED).to_series(), odd).fill_null(upper)


_NORMALIZED = normalize(pl.col("text"))


def words(text: pl.Expr) -> pl.Expr:
    """The runs of characters that are not whitespace."""
    tidy = text.str.contains(r"^\S+(?: \S+)*$")
    return pl.when(tidy).then(text.str.split(" ")).otherwise(text.str.extract_all(r"\S+"))


def utf16_length(text: pl.Expr) -> pl.Expr:
    return text.str.len_chars() + text.str.count_matches(r"[\U00010000-\U0010ffff]")
