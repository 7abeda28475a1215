"""What every reader offers: batches of rows, each with the view of it that rules get."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol, Self

import polars as pl

from polarfilter.files.finding import InputFile
from polarfilter.files.options import ReadOptions
from polarfilter.values.layout import Column, Layout, Spelling, Wanted


class Rows(Protocol):
    """Rows in the form closest to their file, so that writing them changes nothing."""

    def __len__(self) -> int: ...

    def filter(self, mask: pl.Series, /) -> Self: ...

    def gather(self, rows: pl.Series, /) -> Self: ...


class Batch(NamedTuple):
    rows: Rows
    view: pl.DataFrame
    layout: Layout


class Piece(NamedTuple):
    """A batch that any thread may load."""

    start: int
    size: int
    load: Callable[[], Batch]


class Source(ABC):
    """One input file."""

    def __init__(self, file: InputFile, options: ReadOptions, wanted: Wanted) -> None:
        self.file, self.options, self.wanted = file, options, wanted
        self.title: list[str] = []  # lines above the header

    @property
    @abstractmethod
    def layout(self) -> Layout: ...

    @abstractmethod
    def pieces(self) -> Iterator[Piece]: ...

    def views(self) -> Iterator[Piece]:
        """Pieces whose rows are not to be written, so that they need hold only the columns which rules read."""
        return self.pieces()

    @classmethod
    @abstractmethod
    def schemas(cls, sources: Sequence[Self]) -> list[Any]:
        """An Arrow schema for each file. Text is read whole for this, so that types fit every row."""

    @abstractmethod
    def table(self, rows: Any, schema: pl.Schema) -> Any:
        """Rows as a Polars frame or an Arrow table. Text takes the types of `schema`."""

    def estimated_rows(self) -> int | None:
        return None

    def typed_layout(self, schema: pl.Schema, records: bool = False) -> Layout:
        spelling = Spelling(date_format=self.options.date_format)
        return Layout(tuple(Column(name, dtype, spelling) for name, dtype in schema.items()), records)
