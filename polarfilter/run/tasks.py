"""One file, or some row groups of it, filtered into the staging areas of output folders."""

import json
import secrets
from dataclasses import dataclass, replace
from typing import NamedTuple

from polarfilter.engine.tally import Tally
from polarfilter.files import storage
from polarfilter.files.dataset import Dataset
from polarfilter.files.finding import InputFile
from polarfilter.files.read.opening import reads_alike
from polarfilter.files.read.parquet import ParquetSource
from polarfilter.files.read.source import Source
from polarfilter.files.read.untyped import Typing, UntypedSource
from polarfilter.files.write.target import Target
from polarfilter.run.job import Job, Sinks, Watcher


class Staged(NamedTuple):
    relative: str  # its name inside the output folder
    target: Target

    @property
    def data(self) -> str:
        return str(self.target.path)

    @property
    def key(self) -> str:
        """Changes with the input, the rules, their lists and the options."""
        return self.data.rpartition("/")[2]

    @property
    def record(self) -> str:
        """Holds the tally. It is written last, so it also says that the data is whole."""
        return f"{self.data}.done"


@dataclass(frozen=True)
class Task:
    file: InputFile
    groups: range | None
    outputs: tuple[Staged | None, ...]  # for kept rows, and for rejected ones
    typing: Typing | None = None  # given when the file has to be converted again

    @property
    def converts(self) -> bool:
        return any(staged and not reads_alike(self.file.format, staged.target.format) for staged in self.outputs)

    def run(
        self,
        job: Job,
        watch: Watcher,
        source: Source | None = None,
        sinks: Sinks = (None, None),
    ) -> Tally:
        """Safe to run twice, even at once: each attempt writes under a name of its own, and the results are equal."""
        source = source or job.reader.open(self.file)
        if self.groups is not None and isinstance(source, ParquetSource):
            source.restrict(self.groups)
        if self.typing and isinstance(source, UntypedSource):
            source.evidence = self.typing["used"]
        attempt = f".{secrets.token_hex(4)}"
        kept, rejected = (
            replace(staged.target, path=staged.data + attempt) if staged else sink
            for staged, sink in zip(self.outputs, sinks, strict=True)
        )
        outputs = list(filter(None, self.outputs))
        try:
            tally = job.filter(Dataset([source], job.reader.whole.partitions), False, kept, rejected, watch)
        except BaseException:
            for staged in outputs:
                storage.remove(staged.data + attempt)
            raise
        if self.converts and isinstance(source, UntypedSource) and (found := source.evidence) is not None:
            tally.typing = self.typing or Typing(reader=type(source).__name__, own=found, used=found)
        for staged in outputs:
            storage.move(staged.data + attempt, staged.data)
            storage.write_bytes(staged.record + attempt, json.dumps(tally.to_json()).encode())
            storage.move(staged.record + attempt, staged.record)
        return tally
