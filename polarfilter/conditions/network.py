"""`in_network`: a short list of blocks is one regex; a long one is a sorted table of ranges."""

import ipaddress
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from polarfilter.conditions.field import ListTest
from polarfilter.errors import Fault, quoted
from polarfilter.kernels.loader import compiled, earned
from polarfilter.values import addresses
from polarfilter.values.addresses import MAPPED, Block
from polarfilter.values.callbacks import built_once, spread
from polarfilter.values.exprs import either
from polarfilter.values.scope import Scope
from polarfilter.values.value import Value

MOST_BLOCKS_IN_A_REGEX = 40
_FIRST, _LAST = pl.col("first"), pl.col("last")


def parse(entries: pl.Series) -> pl.DataFrame:
    """Each entry's `first` and `last` address and its `bits`, 32 or 128; null for an invalid one."""
    parts = entries.str.strip_chars().str.splitn("/", 2).struct.unnest()
    start, length = parts.to_series(0), parts.to_series(1)
    ranged = start.str.contains("-", literal=True)
    if ranged.any():
        start, end = (half.str.strip_chars() for half in start.str.splitn("-", 2).struct.unnest())
    first, bits = _numbers(start)
    length = (
        length.cast(pl.Int64, strict=False)
        .set(~length.str.contains("^(?:0|[1-9][0-9]{0,2})$").fill_null(True), 999)
        .fill_null(bits)
    )
    host_bits = bits - length
    hosts = pl.Series([2**count - 1 for count in range(129)], dtype=pl.UInt128).gather(
        host_bits.set(host_bits < 0, None)
    )
    last = first | hosts
    first = last - hosts
    if ranged.any():
        final, its_bits = _numbers(end)
        valid = (its_bits == bits) & (final >= first) & parts.to_series(1).is_null()
        last = pl.select(pl.when(~ranged).then(last).when(valid).then(final)).to_series()
    return pl.DataFrame({"first": first, "last": last, "bits": bits}).with_row_index("entry")


def _numbers(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    six = texts.str.contains(":", literal=True).fill_null(False)
    numbers = spread(addresses.ipv4_numbers(texts.filter(~six)).cast(pl.UInt128), ~six)
    if six.any():
        numbers = numbers.fill_null(spread(addresses.ipv6_numbers(texts.filter(six)), six))
    return numbers, six.cast(pl.Int64) * 96 + 32


@dataclass(frozen=True, eq=False)
class Segments:
    """Ranges of one family, cut at sorted `edges`. An address with n edges at or below it lies in segment n."""

    ranges: pl.DataFrame
    named: bool  # whether segments tell entries apart; if not, the odd ones are inside

    @built_once
    def edges(self) -> pl.Series:
        ranges = self.ranges
        if not self.named:
            ranges = ranges.sort("first").with_columns(_LAST.cum_max())
            apart = ((_LAST.shift() < _FIRST) & (_LAST.shift() < _FIRST - 1)).fill_null(True)
            ranges = ranges.select(_FIRST.filter(apart), _LAST.filter(apart.shift(-1).fill_null(True)))
        after = ranges.select(_LAST + 1).to_series()
        edges = pl.concat(
            [ranges["first"], after.filter(after > ranges["last"])]
        )  # One past the last address wraps round.
        return edges.unique().sort() if self.named else edges.sort()

    @built_once
    def _owners(self) -> pl.Series:
        import numpy as np

        owners = np.full(len(self.edges) + 1, -1)
        ranges = self.ranges.sort("entry", descending=True)
        for entry, first, last in zip(
            ranges["entry"], self.segment(ranges["first"]), self.segment(ranges["last"]), strict=True
        ):
            owners[first : last + 1] = entry
        return pl.Series(owners).cast(pl.UInt32, strict=False)

    def segment(self, numbers: pl.Series) -> pl.Series:
        found: pl.Series = self.edges.search_sorted(numbers.cast(pl.UInt128).fill_null(0), side="right")
        return found.set(numbers.is_null(), None)

    def label(self, segments: pl.Series) -> pl.Series:
        """The first entry that holds each segment, or if not `named`, whether any does."""
        return self._owners.gather(segments) if self.named else (segments & 1) == 1

    @built_once
    def kernel_arguments(self) -> tuple[Any, Any]:
        from polarfilter.kernels import ipv4

        edges = self.edges.cast(pl.Int64).to_numpy(writable=True)
        return edges, ipv4.buckets(edges)


class InNetwork(ListTest):
    """The address lies in a CIDR block or a `first-last` range, or equals an address.

    `::ffff:1.2.3.4` also counts as 1.2.3.4 unless `mapped` is false. With `zones`, IPv6 text may end in `%eth0`.
    """

    key = "in_network"
    mapped: bool = True
    zones: bool = False

    nanoseconds = 40

    @built_once
    def _parsed(self) -> pl.DataFrame:
        return parse(self.entries.texts)

    def faults(self) -> Iterator[Fault]:
        wrong = self._parsed.filter(_FIRST.is_null() | _LAST.is_null())["entry"]
        found = (
            (at, f"{quoted(self.entries.values[at])} is not a CIDR block, an address or a first-last range")
            for at in wrong
        )
        return self.entries.faults(found, self.key)

    def _family(self, bits: int) -> pl.DataFrame:
        own, other = (self._parsed.filter((pl.col("bits") == bits) == same) for same in (True, False))
        if not self.mapped:
            return own
        if bits == 128:
            return pl.concat([own, other.with_columns(_FIRST + MAPPED, _LAST + MAPPED)])
        return pl.concat(
            [own, other.filter(_FIRST >= MAPPED, _LAST < MAPPED + 2**32).with_columns(_FIRST - MAPPED, _LAST - MAPPED)]
        )

    @built_once
    def _tables(self) -> dict[tuple[int, bool], Segments]:
        return {}

    def _table(self, bits: int, named: bool) -> Segments:
        if (bits, named) not in self._tables:
            self._tables[bits, named] = Segments(self._family(bits), named)
        return self._tables[bits, named]

    @built_once
    def _pattern(self) -> str | None:
        if len(self.entries) > MOST_BLOCKS_IN_A_REGEX:
            return None
        blocks: list[list[Block]] = []
        for bits, address in ((32, ipaddress.IPv4Address), (128, ipaddress.IPv6Address)):
            ranges = self._family(bits).select(_FIRST, _LAST).iter_rows()
            networks = (
                net
                for first, last in ranges
                for net in ipaddress.summarize_address_range(address(first), address(last))
            )
            blocks.append([(int(net[0]), int(net[-1])) for net in networks])
        return (
            f"^{addresses.pattern(blocks[0], blocks[1], self.zones)}$"
            if max(map(len, blocks)) <= MOST_BLOCKS_IN_A_REGEX
            else None
        )

    def _locate(self, texts: pl.Series, named: bool) -> pl.Series:
        four = self._table(32, named)
        if earned(len(texts) * 4e-7):
            from polarfilter.kernels import ipv4, strings

            placed = compiled(ipv4.segments)(strings.utf8(texts), *four.kernel_arguments)
            if not named and placed.min() != ipv4.NOT_IPV4:
                return pl.Series((placed & 1) == 1)
            segments = pl.Series(placed).cast(pl.UInt32, strict=False)
        else:
            segments = four.segment(addresses.ipv4_numbers(texts))
        found = four.label(segments)
        if segments.has_nulls():
            others = texts.filter(segments.is_null())
            six = self._table(128, named)
            numbers = addresses.ipv6_numbers(others.str.replace("(?s)%.*", "") if self.zones else others)
            found = found.fill_null(spread(six.label(six.segment(numbers)), segments.is_null()))
        return found

    def _locate_numbers(self, numbers: pl.Series, named: bool) -> pl.Series:
        small = numbers.cast(pl.UInt32, strict=False).is_not_null()
        four, six = self._table(32, named), self._table(128, named)
        return four.label(four.segment(numbers)).zip_with(small, six.label(six.segment(numbers)))

    def _integers(self, value: Value) -> pl.Expr | None:
        """A whole number is an IPv4 address below 2**32, and an IPv6 address from there on."""
        if value.untyped:
            return value.expr.cast(pl.UInt128, strict=False)
        if value.kind != "number":
            return None
        whole = value.expr if value.dtype.is_integer() else pl.when(value.expr == value.expr.floor()).then(value.expr)
        return whole.cast(pl.UInt128, strict=False)

    def test(self, value: Value, scope: Scope) -> pl.Expr | None:
        found = []
        if value.kind == "text" and self._pattern:
            found.append(value.plain().str.contains(self._pattern))
        elif value.kind == "text":
            found.append(value.batched(value.plain(), partial(self._locate, named=False), pl.Boolean(), costly=False))
        if (integers := self._integers(value)) is not None:
            four, six = (self._table(bits, False).edges for bits in (32, 128))
            inside = [
                integers.bin_intervals(edges, labels=False) % 2 == 1 if len(edges) else pl.lit(False)
                for edges in (four, six)
            ]
            found.append(pl.when(integers < 2**32).then(inside[0]).when(integers.is_not_null()).then(inside[1]))
        return either(found)

    def find(self, value: Value, scope: Scope) -> pl.Expr | None:
        found = []
        if value.kind == "text":
            found.append(value.batched(value.plain(), partial(self._locate, named=True), pl.UInt32(), costly=False))
        if (integers := self._integers(value)) is not None:
            found.append(value.batched(integers, partial(self._locate_numbers, named=True), pl.UInt32(), costly=False))
        return pl.coalesce(found) if found else None

    @property
    def reading(self) -> str | None:
        return "address"

    def reads(self, value: Value) -> pl.Expr | None:
        integers = self._integers(value)
        text = addresses.is_address(value.plain(), self.zones) if value.kind == "text" else None
        return either([text, None if integers is None else integers.is_not_null()])

    def objection(self, value: Value) -> str | None:
        return "in_network needs text or integers" if value.dtype.is_float() else None
