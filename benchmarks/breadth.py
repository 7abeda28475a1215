"""Every mode, validator and algorithm, in rows a second, worst first."""

import itertools
from functools import partial

import polars as pl

import polarfilter as pf
from benchmarks.harness import best, header, row
from benchmarks.workloads import cleaning_rules, total
from polarfilter.formats.procesio import ALGORITHMS
from polarfilter.formats.teraslice.validators import NAMES

c = pl.col
# The column that suits a validator, if not `name`, and its arguments.
COLUMNS = {
    "ip": "isIP isCIDR inIPRange isRoutableIP isNonRoutableIP",
    "amount": "isNumber isInteger inNumberRange",
    "pair": "isArray isNumberTuple some every",
    "day": "isValidDate isISO8601 isRFC3339",
    "shape": "isGeoJSON isGeoShapePoint isGeoShapePolygon isGeoShapeMultiPolygon",
    "digits": "isISSN isHash isBase64",
    "email": "isEmail",
    "url": "isURL",
    "phone": "isISDN",
    "zip": "isPostalCode",
    "point": "isGeoPoint",
    "json": "isJSON",
    "host": "isFQDN",
    "uuid": "isUUID",
    "surname": "isAlpha isAlphanumeric",
}
ARGUMENTS = {
    "some": {"fn": "isInteger"},
    "every": {"fn": "isNumber"},
    "inNumberRange": {"min": 5, "max": 50},
    "equals": {"value": "James Johnson"},
    "contains": {"value": "son"},
    "isLength": {"min": 5, "max": 12},
    "isHash": {"algo": "crc32"},
    "isPostalCode": {"locale": "any"},
    "inIPRange": {"min": "10.0.0.5", "max": "77.1.2.3"},
}


def table(bench, rows):
    generator = bench.generator(3)
    day = pl.from_epoch(pl.lit(generator.integers(10**9, rows)) + 10**9)
    digits = pl.lit(generator.integers(10**8, rows)).cast(pl.String).str.zfill(8)
    return generator.table(rows).with_columns(
        ip6=generator.ipv6(rows),
        pair=pl.concat_list("amount", "status"),
        day=day.dt.to_string("%Y-%m-%dT%H:%M:%SZ"),
        prose_day=day.dt.to_string("%d %b %Y %H:%M"),
        full_day=day.dt.to_string("%A, %B %-d, %Y %-I:%M %p"),
        shape=pl.struct(type=pl.lit("Point"), coordinates=pl.concat_list("amount", "status")),
        digits=digits,
        phone=pl.format(
            "{}{}",
            generator.pick(["+1 212 5", "+44 20 7", "+49 30 1", "+33 6 1"], rows),
            digits.str.head(pl.lit(generator.pick([6, 7], rows))),
        ),
        zip=digits.str.head(5),
        point=pl.format("{},{}", "amount", "status"),
        json=pl.struct("id", "name").struct.json_encode(),
        host=c("url").str.split("/").list.get(2),
        uuid=digits + "-e89b-42d3-a456-426614174000",
    )


def configs():
    def op(field, **keys):
        return {"_op": "filter", "field": field, **keys}

    def match(kind, text="James Johnson", **keys):
        return {"FieldMatches": [{"FieldName": "name", "MatchType": kind, "FilterExpression": text, **keys}]}

    def native(field, **test):
        return [{"keep": {"field": field, **test}}]

    for name in NAMES:
        field = next((column for column, names in COLUMNS.items() if name in names.split()), "name")
        yield (
            f"Teraslice {name}",
            op([field], filter_by="validator", validation_function=name, validation_function_args=ARGUMENTS.get(name)),
        )
    for mode, field, value in (
        ("match", "name", "Ann Lee"),
        ("regex", "name", "/^j.*son$/i"),
        ("ip_range", "ip", "10.0.0.0/8"),
        ("size", "name", 24),
    ):
        yield f"Teraslice {mode}", op(field, filter_by=mode, value=value)
    yield "Teraslice size of the record", op("doc", filter_by="size", value=900)
    yield "Teraslice required fields", {"_op": "filter_by_required_fields", "required_fields": ["country", "name"]}
    yield "Teraslice unknown fields", {"_op": "filter_by_unknown_fields", "known_fields": ["id"]}
    yield "Teraslice by date", {"_op": "filter_by_date", "date_field": "day", "limit_past": "2010"}
    for mode, key, value in (
        ("PREFIX", "name", "Ja"),
        ("SUFFIX", "name", "son"),
        ("CONTAINS", "name", "es J"),
        ("EXCEPT", "name", "Ann Lee"),
        ("NUMBER", "digits", ">5&<5e7"),
        ("IP", "ip", "10.0.0.0/8"),
    ):
        yield f"CKafka {mode}", [{"Key": key, "MatchMode": mode, "Value": value}]
    for kind in ("Exact", "Similar", "Contains", "RegEx", "SimilarWordMatch"):
        yield f"PROCESIO {kind}", match(kind, SimilarFirstNwords=1, SimilarLastNwords=1)
    for distance in (3, 4):
        yield f"PROCESIO Soundex {distance}", match("Soundex", SoundexDistance=distance)
    for name in ALGORITHMS.keys() - {"Levenshtein", "ChapmanMeanDeviation"}:
        yield f"PROCESIO {name}", match("Fuzzy", FuzzyAlgorithm=name, FuzzyThreshold=0.8)
    for name in ("levenshtein", "damerau_levenshtein", "jaro", "jaro_winkler", "token_sort", "token_set"):
        yield f"fuzzy {name}", native("name", fuzzy="James Johnson", threshold=0.8, algorithm=name)
    for check, field in (("email", "email"), ("url", "url"), ("uuid", "uuid"), ("ip", "ip6"), ("phone", "phone")):
        yield f"valid {check}", native(field, valid=check)
    yield "regex with look-around", native("name", regex="^(?!Ja).*son$")
    yield "contains, ignoring case", native("name", contains="SON", ignore_case=True)
    yield "in_network, IPv6", native("ip6", in_network="2001:8000::/18")
    yield "sounds_like, word by word", native("name", sounds_like="James Johnson", min_score=3)
    yield "between, ISO text", native("day", between=["2010-01-01", None])
    yield "between, dates in words", native("prose_day", between=["2010-01-01", None])
    yield "between, dates in full", native("full_day", between=["2010-01-01", None])
    yield "sql", [{"keep": {"sql": "amount * 2 > status"}}]


def breadth(bench):
    rows = bench.rows // 5
    distinct = table(bench, rows)
    repetitive = distinct[bench.generator(5).integers(1000, rows)]
    results = []
    for name, config in bench.chosen(dict(configs())).items():
        rules = pf.load(config)
        rules.apply(distinct)
        results.append(
            [
                *(
                    rows / best(lambda rules=rules, frame=frame: total(rules.apply(frame.lazy())), 2)
                    for frame in (distinct, repetitive)
                ),
                name,
            ]
        )
    header("Test", "million rows a second", "with 1,000 distinct rows")
    for speed, repeated, name in sorted(results):
        row(name, f"{speed / 1e6:,.2f}", f"{repeated / 1e6:,.1f}")


def interfaces(bench):
    """The cleaning rules through each kind of data."""
    frame, rules = bench.generator(3).table(bench.rows // 5), cleaning_rules(bench)[0]
    kinds = {
        "DataFrame": frame,
        "Arrow table": frame.to_arrow(),
        "pandas": frame.to_pandas(),
        "list of dicts": frame.to_dicts(),
    }
    calls = {f"`split`, {name}": partial(rules.split, data) for name, data in kinds.items()}
    for source, target in itertools.product(("parquet", "csv", "jsonl"), repeat=2):
        calls[f"`run`, {source} to {target}"] = partial(
            rules.run, bench.file(source, len(frame)), bench.out / f"kept.{target}", bench.out / f"rejected.{target}"
        )
    header("Interface", "million rows a second")
    for speed, name in sorted((len(frame) / best(call), name) for name, call in calls.items()):
        row(name, f"{speed / 1e6:.2f}")
