"""One file, or some row groups of it, filtered into the staging areas of output folders."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice

import polars as pl

from polarfilter.adapters.files import Files
from polarfilter.files import storage
from polarfilter.files.finding import InputFile
from polarfilter.files.read.remembered import RememberedSource
from polarfilter.files.read.source import FileSource
from polarfilter.files.write.sink import Sink
from polarfilter.options import RunOptions
from polarfilter.rules import Rules
from polarfilter.run.loop import Watcher, filter_files
from polarfilter.run.manifest import Entry
from polarfilter.run.outputs import Output
lazy from polarfilter.files.read.untyped import Typing


@dataclass(eq=False)
class Task:
    """The work of one file in a run that goes file by file. `Mirror` makes it, and any worker can do it."""

    file: InputFile
    groups: range | None
    now: datetime
    places: Sequence[tuple[str, str]]  # for each folder, its output's place there and its key
    staged: Mapping[Output, str]  # each of its outputs, with the stem of its names in the staging area
    repeats: pl.DataFrame | None  # what `unique` rules have found in the file
    typing: Typing | None = None  # given when the file has to be converted again

    def run(
        self,
        files: Files,
        rules: Rules,
        options: RunOptions,
        watch: Watcher,
        source: FileSource | None = None,
        shared: Mapping[Output, Sink] = {},
    ) -> Entry:
        """Safe to run twice, even at once: each attempt writes under a name of its own, and then records that name."""
        if source is None or isinstance(source, RememberedSource):
            source = files.open(self.file)
        source.restrict(self.groups, self.typing)
        options, attempt = replace(options, now=self.now), os.urandom(4).hex()
        places = {output: f"{stem}.{attempt}" for output, stem in self.staged.items()}
        files = files.only([source], options)
        files.repeats = {} if self.repeats is None else {source.name: self.repeats}
        try:
            for output, place in places.items():
                storage.reserve(place, output.name)
            counts = filter_files(files, rules, options, places, watch, shared)
        except BaseException:
            for place in places.values():
                storage.remove(place)
            raise
        converts = any(source.is_converted_to(output.format_for(self.file)) for output in places)
        now = self.now if files.is_relative(rules) else None
        entry = Entry(self.file.path, self.file.stamp, counts, now, source.typing if converts else None, attempt)
        entry = replace(entry, digests=tuple(map(storage.seal, places.values())))
        for stem in islice(self.staged.values(), 1):  # One record serves all the folders.
            storage.write_bytes(f"{stem}.json", json.dumps(entry.to_json()).encode())
        return entry
