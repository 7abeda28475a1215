"""Which sources a run adds to Delta tables."""

from collections.abc import Sequence
from dataclasses import replace

from polarfilter.adapters.files import Files
from polarfilter.engine.repeats import repeats_of
from polarfilter.errors import RuleError
from polarfilter.files.delta import table_files
from polarfilter.options import RunOptions, flag
from polarfilter.rules import Rules
from polarfilter.run.gone import refuse_rewritten
from polarfilter.run.resuming import digest
from polarfilter.run.table import Appended, Table


def _as_appended(files: Files, rules: Rules) -> dict[str, Appended]:
    """By path. A pipe cannot be known again, and neither can the stand-in for an empty table."""
    choice = digest(files.where and files.where.identity(), sorted(rules.params.items()))[:16]
    read = {source.file.path for source in files.sources}
    return {
        file.path: Appended(file.stamp, choice)
        for file in files.listed
        if file.path in read and file.stamp and file.stamp.size
    }


def to_append(files: Files, rules: Rules, tables: Sequence[Table], options: RunOptions) -> Files:
    """Cells that look like numbers tonight stay as they were written, where a table's column is text."""
    files = replace(files, kept_as_text=frozenset(name for table in tables for name in table.text_columns()))
    return _not_yet_appended(files, rules, tables, options) if options.resume else files


def _not_yet_appended(files: Files, rules: Rules, tables: Sequence[Table], options: RunOptions) -> Files:
    """The sources that `resume` leaves, with their repeats marked. Rows that were appended cannot be taken back."""
    first, last, current = tables[0], tables[-1], _as_appended(files, rules)
    done = first.record.sources
    advice = f"give {flag('delta_mode')} overwrite to do every source again"
    for path, appended in current.items():
        if path not in done and path in last.record.sources:
            raise RuleError(f"{path} is in {last.name} already, but not in {first.name}; {advice}")
        if done.get(path, appended).stamp != appended.stamp:
            raise RuleError(f"{path} has changed since it was appended to {first.name}; {advice}")
        if done.get(path, appended).choice != appended.choice:
            raise RuleError(f"{path} was appended with another {flag('where')} or other parameters; {advice}")
    if not options.gone:
        stamps = {path: appended.stamp for path, appended in done.items()}
        refuse_rewritten(stamps, files, f"{advice}, or {flag('gone')} keep to append the new ones")
    files = replace(files, sources=[source for source in files.sources if source.file.path not in done])
    if rules.unique and files.sources and first.output.kept and first.table:
        history = replace(files.only([], replace(options, retry=False)), where=None, partitions=(), fitted={})
        history.sources = [history.open(file) for file in table_files(first.name)]
        files.repeats = repeats_of([(files, options)], rules, history=history)
    return files


def prepare_tables(tables: Sequence[Table], files: Files, rules: Rules) -> None:
    """An input with nothing new makes no commit, except to empty a table that it overwrites."""
    for table in tables:
        if files.filled or (table.table and table.options.delta_mode == "overwrite"):
            table.prepare(_as_appended(files, rules))
