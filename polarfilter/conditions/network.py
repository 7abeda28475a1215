"""`in_network`: a short list of blocks is one regex; a long one is a sorted table of ranges."""

import ipaddress
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Annotated

import polars as pl

from polarfilter.conditions.address_table import Segments, parse
from polarfilter.conditions.entries import ENTRIES_SCHEMA, Entries, validator
from polarfilter.conditions.listed import ListTest
from polarfilter.errors import Fault, quoted
from polarfilter.unstable import bin_intervals
from polarfilter.values import addresses
from polarfilter.values.addresses import MAPPED, Block
from polarfilter.values.callbacks import spread
from polarfilter.values.exprs import either, or_false
from polarfilter.values.scope import Scope
from polarfilter.values.value import Value

MOST_BLOCKS_IN_A_REGEX = 40
_MOST_FIRST_OCTETS = 3
_FIRST, _LAST = pl.col("first"), pl.col("last")


def _without_notes(lines: pl.Series) -> pl.Series:
    return lines.str.replace(r"\s*(?:[#;!]|//).*", "")


class InNetwork(ListTest):
    """The address lies in a CIDR block or a `first-last` range, or equals an address.

    `::ffff:1.2.3.4` also counts as 1.2.3.4 unless `mapped` is false. With `zones`, IPv6 text may end in `%eth0`.
    """

    key = "in_network"
    entries: Annotated[Entries, validator(_without_notes), ENTRIES_SCHEMA]
    mapped: bool = True
    zones: bool = False

    nanoseconds = 40
    has_text_entries = False

    @cached_property
    def _parsed(self) -> pl.DataFrame:
        return parse(self.entries.texts)

    def faults(self) -> Iterator[Fault]:
        wrong = self._parsed.filter(_FIRST.is_null() | _LAST.is_null())["entry"]
        messages = (
            (at, f"{quoted(self.entries.values[at])} is not a CIDR block, an address or a first-last range")
            for at in wrong
        )
        return self.entries.faults(messages, self.key)

    def _family(self, bits: int) -> pl.DataFrame:
        own, other = (self._parsed.filter((pl.col("bits") == bits) == same) for same in (True, False))
        if not self.mapped:
            return own
        if bits == 128:
            return pl.concat([own, other.with_columns(_FIRST + MAPPED, _LAST + MAPPED)])
        mapped = other.filter(_FIRST >= MAPPED, _LAST < MAPPED + 2**32)
        return pl.concat([own, mapped.with_columns(_FIRST - MAPPED, _LAST - MAPPED)])

    @cached_property
    def _tables(self) -> dict[tuple[int, bool], Segments]:
        return {}

    def _table(self, bits: int, named: bool) -> Segments:
        if (bits, named) not in self._tables:
            self._tables[bits, named] = Segments(self._family(bits), named)
        return self._tables[bits, named]

    def _blocks(self, bits: int) -> list[Block]:
        """The ranges of one family as CIDR blocks."""
        address = ipaddress.IPv4Address if bits == 32 else ipaddress.IPv6Address
        return [
            (int(block[0]), int(block[-1]))
            for first, last in self._family(bits).select(_FIRST, _LAST).iter_rows()
            for block in ipaddress.summarize_address_range(address(first), address(last))
        ]

    @cached_property
    def _pattern(self) -> str | None:
        if len(self.entries) > MOST_BLOCKS_IN_A_REGEX:
            return None
        four, six = self._blocks(32), self._blocks(128)
        if max(len(four), len(six)) > MOST_BLOCKS_IN_A_REGEX:
            return None
        return f"^{addresses.pattern(four, six, self.zones)}$"

    def _matches_pattern(self, text: pl.Expr, pattern: str) -> pl.Expr:
        """Comparing text costs a fifteenth of a regex, so a few first octets rule most rows out beforehand."""
        octets = {octet for first, last in self._blocks(32) for octet in range(first >> 24, (last >> 24) + 1)}
        if len(octets) > _MOST_FIRST_OCTETS or (self._parsed["bits"] == 128).any():
            return text.str.contains(pattern)
        dotted = (text.is_between(pl.lit(f"{octet}."), pl.lit(f"{octet}/")) for octet in sorted(octets))
        # A mapped address starts with 0 or a colon.
        possible = or_false(either([*dotted, text < "1", text >= ":"]))
        return pl.when(possible).then(text.str.contains(pattern)).otherwise(False)

    def _locate(self, texts: pl.Series, named: bool) -> pl.Series:
        four, numbers = self._table(32, named), addresses.ipv4_numbers(texts)
        labels = four.label(four.segment(numbers))
        if numbers.has_nulls():
            six, others = self._table(128, named), texts.filter(numbers.is_null())
            wide = addresses.ipv6_numbers(others.str.replace("(?s)%.*", "") if self.zones else others)
            labels = labels.fill_null(spread(six.label(six.segment(wide)), numbers.is_null()))
        return labels

    def _locate_numbers(self, numbers: pl.Series, named: bool) -> pl.Series:
        small = numbers.cast(pl.UInt32, strict=False)
        four, six = self._table(32, named), self._table(128, named)
        return four.label(four.segment(small)).zip_with(small.is_not_null(), six.label(six.segment(numbers)))

    def _integers(self, value: Value) -> pl.Expr | None:
        """A whole number is an IPv4 address below 2**32, and an IPv6 address from there on."""
        if value.untyped:
            return value.expr.cast(pl.UInt128, strict=False)
        if value.kind != "number":
            return None
        whole = value.expr if value.dtype.is_integer() else pl.when(value.expr == value.expr.floor()).then(value.expr)
        return whole.cast(pl.UInt128, strict=False)

    def test(self, value: Value, scope: Scope) -> pl.Expr | None:
        terms = []
        if value.kind == "text" and self._pattern:
            terms.append(self._matches_pattern(value.plain(), self._pattern))
        elif value.kind == "text":
            terms.append(value.batched(value.plain(), partial(self._locate, named=False), pl.Boolean(), costly=False))
        if (integers := self._integers(value)) is not None:
            four, six = (self._table(bits, False).edges for bits in (32, 128))
            inside = [bin_intervals(integers, edges) % 2 == 1 if len(edges) else pl.lit(False) for edges in (four, six)]
            terms.append(pl.when(integers < 2**32).then(inside[0]).when(integers.is_not_null()).then(inside[1]))
        return either(terms)

    def find(self, value: Value, scope: Scope) -> pl.Expr | None:
        terms = []
        if value.kind == "text":
            terms.append(value.batched(value.plain(), partial(self._locate, named=True), pl.UInt32(), costly=False))
        if (integers := self._integers(value)) is not None:
            terms.append(value.batched(integers, partial(self._locate_numbers, named=True), pl.UInt32(), costly=False))
        return pl.coalesce(terms) if terms else None

    @property
    def reading(self) -> str | None:
        return "address"

    def reads(self, value: Value) -> pl.Expr | None:
        integers = self._integers(value)
        text = addresses.is_address(value.plain(), self.zones) if value.kind == "text" else None
        return either([text, None if integers is None else integers.is_not_null()])

    def objection(self, value: Value) -> str | None:
        return "in_network needs text or integers" if value.dtype.is_float() else None
