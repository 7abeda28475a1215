"""Addresses are read as the standard library reads them."""

import ipaddress
import random

import polars as pl
import pytest
import reference
from mutations import mutated

import polarfilter as pf
from polarfilter.values import addresses


def spelling(rng, number, bits):
    if bits == 32:
        dotted = str(ipaddress.IPv4Address(number))
        return dotted if rng.random() < 0.7 else spelling(rng, 0xFFFF << 32 | number, 128)
    groups = [f"{number >> shift & 0xFFFF:0{rng.randint(1, 4)}{rng.choice('xX')}}" for shift in range(112, -1, -16)]
    if rng.random() < 0.3:
        groups[6:] = [str(ipaddress.IPv4Address(number & 0xFFFFFFFF))]
    zeros = [
        (a, b) for a in range(len(groups)) for b in range(a + 1, len(groups) + 1) if not "".join(groups[a:b]).strip("0")
    ]
    a, b = rng.choice(zeros) if zeros and rng.random() < 0.8 else (None, None)
    return ":".join(groups) if a is None else ":".join(groups[:a]) + "::" + ":".join(groups[b:])


@pytest.mark.parametrize("count", [1, 3, 200])
@pytest.mark.parametrize("seed", range(4))
def test_addresses_in_any_spelling(seed, count, either_way):
    rng = random.Random(seed)

    def number(bits):
        return sum(rng.choice([0, 0, 1, 0xFFFF, rng.randrange(65536)]) << shift for shift in range(0, bits, 16))

    blocks = [
        (number(bits), bits, rng.randint(bits // 2 * (count > 3), bits)) for bits in rng.choices([32, 128], k=count)
    ]
    entries = [
        f"{(ipaddress.IPv4Address if bits == 32 else ipaddress.IPv6Address)(start)}/{length}"
        for start, bits, length in blocks
    ]
    values = [spelling(rng, start ^ 1 << rng.randrange(bits), bits) for start, bits, _ in rng.choices(blocks, k=120)]
    values += [mutated(rng, value, "0123456789:.fg ") for value in values]
    first = [next((entry for entry in entries if reference.in_network(value, entry)), None) for value in values]
    assert pf.Filter(pf.drop(pf.field("value").in_network(entries))).why(values).select("row", "matched").rows() == [
        (at, entry) for at, entry in enumerate(first) if entry
    ]
    valid = [
        value for value in values if reference.in_network(value, "::/0") or reference.in_network(value, "0.0.0.0/0")
    ]
    assert pf.Filter(pf.keep(pf.field("value").valid("ip"))).apply(values) == valid


def test_ipv4_is_read_as_the_standard_library_reads_it(either_way):
    def number(text):
        try:
            return int(ipaddress.IPv4Address(text))
        except ValueError:
            return None

    rng = random.Random(0)
    octets = ["0", "1", "9", "10", "99", "100", "199", "200", "249", "250", "255"] * 4
    octets += ["00", "01", "001", "256", "260", "300", "999", "1000", ""]
    texts = [".".join(rng.choices(octets, k=rng.choice([4] * 10 + [1, 3, 5]))) for _ in range(5000)]
    texts += [mutated(rng, text, "0125./:- \n\0é٣®") for text in texts] + [None]
    assert addresses.ipv4_numbers(pl.Series(texts)).to_list() == list(map(number, texts))


@pytest.mark.parametrize("entries", [["10.0.0.0/8"], ["0.0.0.0/7", "100.64.0.0/10"], ["9.0.0.9-10.1.0.0"]])
def test_first_octets_rule_out_no_address(entries):
    rng = random.Random(0)
    numbers = [rng.choice([0, 1, 2, 9, 10, 11, 100, 101]) << 24 | rng.randrange(2**24) for _ in range(300)]
    values = [spelling(rng, number, 32) for number in numbers]
    values += [mutated(rng, value, "019:./ ") for value in values]
    assert pf.Filter(pf.keep(pf.field("value").in_network(entries))).apply(values) == [
        value for value in values if any(reference.in_network(value, entry) for entry in entries)
    ]
