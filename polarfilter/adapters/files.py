"""Files, folders and globs: found, checked against the rules, and read as one table."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Self

import polars as pl

from polarfilter.adapters.adapter import Adapter
from polarfilter.engine.checking import check, check_each_file
from polarfilter.engine.counts import Counts
from polarfilter.engine.result import evaluate
from polarfilter.errors import DataError, RuleError
from polarfilter.files import finding, storage
from polarfilter.files.dataset import Dataset, by_format
from polarfilter.files.finding import EMPTY_ADVICE, InputFile, Root
from polarfilter.files.formats import named_format, split_name
from polarfilter.files.partitions import partition_columns
from polarfilter.files.read.headless import headless_hints, refuse_headless_parts
from polarfilter.files.read.opening import can_stream, open_source, spooled
from polarfilter.files.read.remembered import Outline, RememberedSource
from polarfilter.files.read.source import FileSource
from polarfilter.files.renames import renames
from polarfilter.files.table_formats import is_delta_table
from polarfilter.options import Format, Options, Paths, RunOptions, SplitOptions, column_taken, flag
from polarfilter.rules import Rules
from polarfilter.source import Batch, Loader
from polarfilter.values.schema import Column, Projection, Schema
lazy from polarfilter.adapters.delta import find_in_table
lazy from polarfilter.adapters.scans import lazy_rows
lazy from polarfilter.adapters.where import chosen_paths, where_rules
lazy from polarfilter.files.read.empty import EmptySource
lazy from polarfilter.files.read.frame import FrameSource
lazy from polarfilter.files.read.rejected import open_rejected
lazy from polarfilter.files.screening import Screening


@dataclass(eq=False, kw_only=True)
class Files(Dataset, Adapter):
    """The input of a call on paths: the files that `where` chooses, and all that a worker needs to open one."""

    options: Options
    projection: Projection
    renames: Mapping[str, str] = field(default_factory=dict)
    repeats: Mapping[str | None, pl.DataFrame] = frozendict()
    headers: Mapping[str, tuple[str, ...]] = frozendict()  # by path, each file's own spelling of its columns
    roots: Sequence[Root] = ()
    listed: Sequence[InputFile] = ()  # with those that `where` passes over
    empty: Sequence[InputFile] = ()  # chosen, and left out of the sources, since they have not even columns
    pruning: Rules | None = None  # the part of `where` that chooses files
    where: Rules | None = None  # the part that chooses rows

    @classmethod
    def find(
        cls,
        paths: Paths,
        projection: Projection,
        options: Options,
        written_as: Sequence[Format | None] | None = None,
        screening: Screening | None = None,
        recall: Callable[[Files], Mapping[str, Outline]] | None = None,
    ) -> Self:
        """A pipe is copied to a file first, unless one pass is enough for it to be `written_as` these formats."""
        given = [paths] if isinstance(paths, str | os.PathLike) else paths
        roots = [finding.root_of(storage.as_path(path), options.exclude) for path in given]
        chosen: Sequence[InputFile]
        listed: Sequence[InputFile]
        folders = [root.folder for root in roots if root.file is None and root.pattern == ("**",)]
        if table := next(filter(is_delta_table, folders), None):
            partitions: tuple[Column, ...] = ()
            pruning, (listed, chosen, where) = None, find_in_table(roots, table, options)
        else:
            chosen = listed = finding.find(roots, options)
            paths = [file.path for file in listed]
            partitions = partition_columns(paths, options)
            pruning, where = (None, None) if options.where is None else where_rules(options.where, partitions)
            if pruning:
                chosen = list(compress(listed, chosen_paths(paths, pruning, partitions, options)))
        _refuse_idle_options(listed, options)
        if not chosen and not options.allow_empty:
            cause = f"for {flag('where')} {options.where}" if listed else f"that {flag('exclude')} leaves"
            raise DataError(f"found no input file {cause}; {EMPTY_ADVICE}")
        if where:
            projection |= where.projection
        one_pass = written_as is not None and not projection.typed and len(chosen) == 1
        chosen = [
            file if file.stamp or (one_pass and can_stream(file, written_as or ())) else spooled(file)
            for file in chosen
        ]
        # One file that is named outright comes back with just its own columns.
        keeps_keys = len(roots) > 1 or roots[0].file is None
        files = cls(
            (),
            partitions,
            keeps_keys,
            options=options,
            projection=projection,
            roots=roots,
            listed=listed,
            pruning=pruning,
            where=where,
        )
        usable = chosen if screening is None or not chosen else screening.usable(chosen, files.open)
        files._open_all(usable, recall(files) if recall else {})
        return files

    @classmethod
    def of_frame(cls, data: object, rules: Rules, options: RunOptions) -> Self:
        """The caller's frame as the one input of a run."""
        for name, option in options.given().items():
            if option.formats or name in ("resume", "retry", "malformed"):
                raise RuleError(f"{flag(name)} is only for files, and the input is a frame")
        source = FrameSource(data, options, rules.projection)
        if rules.unique:
            source.spool()
        return cls([source], options=options, projection=rules.projection, listed=[source.file])

    def _open_all(self, chosen: Sequence[InputFile], outlines: Mapping[str, Outline]) -> None:
        sources = self._opened(chosen, outlines)
        if outlines and any(source.header and source.header.has_figures for source in sources):
            # Only the headers of the other files tell whether such a line is a row.
            self._open_all(chosen, {})
            return
        self.empty = [source.file for source in sources if source.is_empty]
        self.sources = [source for source in sources if not source.is_empty] or [self._stand_in()]
        headers = [tuple(source.schema.by_name) for source in self.sources]
        self.headers = {source.file.path: header for source, header in zip(self.sources, headers, strict=True)}
        projection = self.projection.expanded({name for header in headers for name in header})
        self.renames = renames(headers, projection.names)
        if self.renames:
            self.sources = self._opened([source.file for source in self.sources], outlines)
        refuse_headless_parts(self.sources)
        for kind, alike in by_format(self.sources).items():
            self.fitted = {**self.fitted, **kind.sql_types(alike, projection.typed)}

    def _stand_in(self) -> FileSource:
        """The source of an empty input. Outputs that name no format take the one that it would have had."""
        # A run that rejects no JSON record leaves an empty file.
        if not (self.options.allow_empty or (isinstance(self.options, RunOptions) and self.options.retry)):
            others = f", and so are the other {len(self.empty) - 1:,}" if len(self.empty) > 1 else ""
            raise DataError(f"{self.empty[0].name}: this input is empty{others}; {EMPTY_ADVICE}")
        named = self.options.input_format or split_name(self.roots[0].pattern[-1])[1] or "csv"
        format = self.listed[0].format if self.listed else named_format(named)
        return EmptySource(InputFile("", "", format), self.options, self.projection, {})

    def _opened(self, chosen: Sequence[InputFile], outlines: Mapping[str, Outline]) -> list[FileSource]:
        def with_schema(file: InputFile) -> FileSource:
            if file.path in outlines:
                return RememberedSource(file, outlines[file.path], self.renames)
            source = self.open(file)
            source.schemas()  # A footer is read when it is first asked for.
            return source

        return storage.each(with_schema, chosen, chosen[0].path) if chosen else []

    def open(self, file: InputFile) -> FileSource:
        if file.stamp and not file.stamp.size and not file.table:
            return EmptySource(file, self.options, self.projection, {})
        if isinstance(self.options, RunOptions) and self.options.retry:
            return open_rejected(file, self.options, self.projection, self.renames)
        return open_source(file, self.options, self.projection, self.renames)

    @property
    def filled(self) -> list[FileSource]:
        """The sources, without the stand-in for an empty input."""
        return [source for source in self.sources if not source.is_empty]

    @property
    def delta_table(self) -> str | None:
        """The path of the input, if it is a Delta table."""
        return self.listed[0].table if self.listed else None

    def only(self, sources: Sequence[FileSource], options: Options) -> Self:
        """Some of the files, as they are written into a folder, whose paths hold the partition keys."""
        return replace(
            self,
            sources=sources,
            options=options,
            keeps_keys=False,
            roots=(),
            listed=(),
            empty=(),
            repeats={},
            headers={},
        )

    def would_read(self, paths: Sequence[str]) -> list[str]:
        """Those of some paths that would be part of this input, if files were there."""
        covered = [path for path in paths if any(root.covers(path) for root in self.roots)]
        if self.pruning is None or not covered:
            return covered
        return list(compress(covered, chosen_paths(covered, self.pruning, self.partitions, self.options)))

    def identity(self) -> object:
        """Changes with whatever the input as a whole decides about the rows of each file."""
        typed_keys = [key for key in self.partitions if key.name in self.projection.typed]
        return (
            self.where and self.where.identity(),
            typed_keys,
            sorted(self.fitted.items()),
            sorted(self.renames.items()),
            *([self.polars_schema] if self.delta_table else []),
        )

    def is_relative(self, rules: Rules) -> bool:
        return rules.is_relative or bool(self.where and self.where.is_relative)

    def can_be_copied(self, format: Format, compression: str | None) -> bool:
        is_one_whole_file = len(self.sources) == 1 and not self.where and not (self.keeps_keys and self.partitions)
        return is_one_whole_file and self.sources[0].can_be_copied(format, compression)

    def estimated_rows(self) -> int:
        """Text is taken to have a hundred bytes a row."""
        return sum(source.estimated_rows() or (source.file.stamp or [0])[0] // 100 for source in self.sources)

    def schemas(self) -> list[Schema]:
        opened = [source for source in self.sources if not isinstance(source, RememberedSource)]
        if len(opened) < len(self.sources):
            names = dict.fromkeys(self.renames.get(name, name) for header in self.headers.values() for name in header)
            return [schema.with_nulls(names) for schema in replace(self, sources=opened).schemas()]
        if self.has_records:
            # A field that the tables lack may still be in the records.
            return [schema.with_nulls(self.projection.names) for schema in super().schemas()]
        return super().schemas()

    def check(self, rules: Rules, options: Options) -> None:
        try:
            self._check(rules, options)
        except RuleError as error:
            raise RuleError(*error.faults, *headless_hints(self.sources, self.projection.names)) from None

    def _check(self, rules: Rules, options: Options) -> None:
        keys = {key.name for key in self.partitions}
        if self.where:
            check(self.where, self.schemas(), options)
            check_each_file(self.where, self.sources, keys, options)
        check(rules, self.schemas(), options)
        # Of one file, the schema or the counts tell the same.
        if len(self.listed) > 1:
            check_each_file(rules, self.sources, keys, options)

    def _load(self, source: FileSource, load: Loader[FileSource]) -> Batch[FileSource]:
        batch = super()._load(source, load)
        if self.where is None:
            return batch
        with storage.blaming(source.name):
            return batch.filter(evaluate(self.where, batch, self.options).mask)

    def count(self, rules: Rules, options: Options) -> Counts:
        return super().count(rules, options).add(Counts(titles=self.titles, footers=self.footers))

    def apply(self, rules: Rules, options: Options) -> pl.LazyFrame:
        return lazy_rows(self, rules, options, kept=True)

    def split(self, rules: Rules, options: SplitOptions) -> tuple[pl.LazyFrame, pl.LazyFrame]:
        kept = self.apply(rules, options)  # First, since the pass that filters text also finds its types.
        if options.reason_column in {*self.arrow_schema.names, *self.names()}:
            raise column_taken(options.reason_column)
        return kept, lazy_rows(self, rules, options, kept=False)


def _refuse_idle_options(files: Iterable[InputFile], options: Options) -> None:
    formats = {file.format for file in files}
    for name, option in options.given().items():
        if option.formats and formats and formats.isdisjoint(option.formats):
            kinds = ", ".join(option.formats)
            raise RuleError(f"{flag(name)} is only for {kinds}, and the input is {', '.join(sorted(formats))}")
