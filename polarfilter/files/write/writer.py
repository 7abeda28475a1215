"""What the writers of every format share."""

from abc import ABC, abstractmethod
from typing import Any

import polars as pl

from polarfilter.errors import column_taken
from polarfilter.files.dataset import Dataset
from polarfilter.files.read.source import Source


class Writer(ABC):
    """Writes some rows of a dataset, and after their own columns the partition `keys` and the `added` ones.

    `encode` may run on any thread; `write` takes its results in order.
    """

    def __init__(self, dataset: Dataset, keys: bool, added: pl.Schema) -> None:
        self.dataset, self.added = dataset, added
        own = self.own_columns()
        self.keys = [key.name for key in dataset.partitions if keys and key.name not in own]
        for name in added:
            if name in own or name in self.keys:
                raise column_taken(name)

    @abstractmethod
    def own_columns(self) -> list[str]: ...

    @abstractmethod
    def start(self, stream: Any) -> None: ...

    @abstractmethod
    def encode(self, source: Source, rows: Any, added: pl.DataFrame) -> Any: ...

    @abstractmethod
    def write(self, encoded: Any) -> None: ...

    @abstractmethod
    def finish(self) -> None: ...

    def abandon(self) -> None:  # noqa: B027
        """Stop any work in the background."""

    def extra(self, source: Source, added: pl.DataFrame, typed: bool = True) -> pl.DataFrame:
        """The columns that follow the rows' own."""
        if not self.keys:
            return added
        return added.with_columns(self.dataset.keys(source.file, self.keys, typed))[[*self.keys, *added.columns]]

    @property
    def extra_schema(self) -> pl.Schema:
        keys = {key.name: key.fitted or pl.String() for key in self.dataset.partitions if key.name in self.keys}
        return pl.Schema({**keys, **self.added})
