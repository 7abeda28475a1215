"""Parquet's codecs.

cramjam decompresses, because it says how many bytes it made. Arrow hands back stale memory for a page that is shorter
than its header claims.
"""

from collections.abc import Buffer, Callable

import cramjam
import pyarrow as pa

from polarfilter.pages.spec import CODECS

IDS = {name: number for number, name in CODECS.items() if name not in ("lzo", "lz4_hadoop")}
UNCOMPRESSED = IDS["uncompressed"]
# The levels at which Polars writes, except that zstd is at its fastest.
LEVELS = {"gzip": 6, "brotli": 1, "zstd": 1}


def _copy(page: memoryview, into: memoryview) -> int:
    if len(page) == len(into):
        into[:] = page
    return len(page)


def _lz4(page: memoryview, into: memoryview) -> int:
    return cramjam.lz4.decompress_block_into(page, into, output_len=len(into))


_DECOMPRESSORS: dict[int, Callable[[memoryview, memoryview], int]] = {
    UNCOMPRESSED: _copy,
    IDS["snappy"]: cramjam.snappy.decompress_raw_into,
    IDS["gzip"]: cramjam.gzip.decompress_into,
    IDS["brotli"]: cramjam.brotli.decompress_into,
    IDS["zstd"]: cramjam.zstd.decompress_into,
    IDS["lz4"]: _lz4,
}


def decompress(codec: int, page: memoryview, into: memoryview) -> None:
    """Fill `into` exactly, or raise ValueError."""
    try:
        size = _DECOMPRESSORS[codec](page, into) if into else 0
    except cramjam.DecompressionError as error:
        raise ValueError(f"a page cannot be decompressed ({error})") from None
    if size != len(into):
        raise ValueError("a page is not of the size that its header gives")


def compress(compression: str, page: Buffer) -> bytes:
    if compression == "uncompressed":
        return bytes(page)
    codec = pa.Codec("lz4_raw" if compression == "lz4" else compression, LEVELS.get(compression))
    # Arrow's buffer has room for the worst case, so a copy is much smaller to hold.
    return bytes(codec.compress(page).to_pybytes())
