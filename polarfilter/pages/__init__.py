"""Copies chosen rows from Parquet to Parquet, page by page, without decoding their values.

A `Reader` cuts a file into `Slice`s. `split` turns a slice into one part for each `Output`, and a `Writer` makes
a file of such parts. The schema is copied as it stands, so every physical and logical type survives.
`thrift`, `spec`, `schema` and `footer` describe the format, and can be imported without the rest.
"""

lazy from polarfilter.pages.column import Column
lazy from polarfilter.pages.groups import Output, Part, split
lazy from polarfilter.pages.reader import Reader, Slice
lazy from polarfilter.pages.writer import Writer

KERNELS = "polarfilter.pages.kernels"  # `loader.ready` must have loaded them before `split` or `Writer.write`

__all__ = ["KERNELS", "Column", "Output", "Part", "Reader", "Slice", "Writer", "split"]
