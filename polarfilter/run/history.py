"""The first pass of a run into folders with `unique` rules, which also reads the kept rows of gone sources."""

from collections.abc import Callable, Container
from dataclasses import replace
from datetime import datetime
from itertools import groupby

from polarfilter.adapters.files import Files
from polarfilter.engine.repeats import repeats_of
from polarfilter.files import storage
from polarfilter.files.finding import InputFile
from polarfilter.files.formats import split_name
from polarfilter.options import RunOptions
from polarfilter.rules import Rules
from polarfilter.run.folder import Folder


def mark_repeats(files: Files, rules: Rules, now_for: Callable[[InputFile], datetime], history: Files | None) -> None:
    """Each source is judged as of its own `now`."""
    runs = groupby(files.sources, lambda source: now_for(source.file))
    parts = [files.only(list(sources), replace(files.options, now=now)) for now, sources in runs]
    files.repeats = repeats_of([(part, part.options) for part in parts], rules, history=history)


def earlier_rows(files: Files, kept: Folder, superseded: Container[str], options: RunOptions) -> Files | None:
    """Retried rows come after every kept row, whether or not its source has gone."""
    listed, usual = {file.path for file in files.listed}, files.sources[0].file.format
    # No output has a title or a document around its records, and one of another format has nothing of the dialect.
    as_written = files.only([], replace(options, skip_rows=None, records=None, retry=False))
    converted = files.only([], replace(as_written.options, separator=None, encoding=None, comment=None, escape=None))
    sources = []
    for relative, entry in sorted(kept.entries.items()):
        is_earlier = entry.source not in superseded and entry.source not in listed
        if is_earlier and (options.retry or not storage.stamp(entry.source)):
            path, format = f"{kept.path}/{relative}", split_name(relative)[1] or usual
            original = usual if options.input_format else split_name(entry.source)[1] or usual
            reader = as_written if format == original or {format, original} == {"json", "jsonl"} else converted
            sources.append(reader.open(InputFile(path, path, format, stamp=storage.stamp(path))))
    return replace(as_written, sources=sources, where=None) if sources else None
