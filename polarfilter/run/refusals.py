"""The mistakes in options and outputs that stop a run before it writes anything."""

import posixpath
from collections.abc import Iterable, Sequence
from itertools import combinations

from polarfilter.adapters.files import Files
from polarfilter.errors import DataError, RuleError, quoted
from polarfilter.files import storage
from polarfilter.files.finding import partition_keys
from polarfilter.files.formats import split_name
from polarfilter.files.table_formats import refuse_table_format
from polarfilter.options import RunOptions, flag
from polarfilter.rules import Rules
from polarfilter.run.outputs import Output


def refuse_conflicts(rules: Rules, outputs: Sequence[Output], options: RunOptions, executor: object) -> None:
    """Raise if the options and the outputs do not go together."""
    if rules.require_rejected and outputs and all(output.kept for output in outputs):
        cause = "these rules send rejected rows to a dead letter queue, so they must be written"
        raise RuleError(f"{cause}: give {flag('rejected')}")
    if options.malformed is not None:
        _refuse_misplaced_malformed(storage.as_path(options.malformed), outputs)
        if options.retry:
            raise RuleError(f"{flag('retry')} reads what a run wrote, so it takes no {flag('malformed')}")
    if options.retry:
        refuse_replacing_kept(output for output in outputs if not output.is_folder)
    all_folders = all(output.is_folder for output in outputs)
    if options.resume and not (outputs and (all_folders or all(output.is_table for output in outputs))):
        raise RuleError(f"{flag('resume')} needs outputs that are folders, or all Delta tables; end their paths in /")
    if options.retry and options.delta_mode == "overwrite" and any(one.kept and one.is_table for one in outputs):
        raise RuleError(f"{flag('retry')} never replaces kept rows; give {flag('delta_mode')} append")
    if executor and options.scheduler:
        raise RuleError("give a scheduler or an executor, not both")
    if (executor or options.scheduler) and not all_folders:
        raise RuleError("workers read files and write folders; end each output's path in /")


def _refuse_misplaced_malformed(path: str, outputs: Sequence[Output]) -> None:
    _, format, codec = split_name(path)
    if codec or format not in (None, "jsonl", "json") or path.endswith("/") or path == storage.STANDARD:
        raise RuleError(f"{path}: {flag('malformed')} writes one file of JSON Lines, such as malformed.jsonl")
    for output in outputs:
        if output.is_folder and storage.is_within(storage.real(path), storage.real(output.name)):
            raise RuleError(
                f"{path}: this lies in {output.name}, whose readers would take it for rows; write elsewhere"
            )


def refuse_idle_options(outputs: Sequence[Output], files: Files, options: RunOptions) -> None:
    formats = {output.format_for(source.file) for output in outputs for source in files.sources}
    codecs = {split_name(output.name)[2] for output in outputs}
    needs: dict[str, str] = {}
    if all(output.kept for output in outputs):
        names = ("reasons", "provenance") if options.retry else ("reasons", "provenance", "reason_column")
        needs |= dict.fromkeys(names, f"rejected rows; give {flag('rejected')}")
    if not any(output.is_table for output in outputs):
        needs["delta_mode"] = f"Delta tables; give {flag('output_format')} delta"
    if not any(output.is_folder for output in outputs) and not (options.resume and options.gone == "keep"):
        needs["gone"] = "output folders; end their paths in /"
    if not outputs:
        needs["output_format"] = "outputs, and this run has none"
    if files.listed and "parquet" not in formats and options.compression not in codecs:
        needs["compression"] = "Parquet outputs; to compress text, end its name in .gz or .zst"
    for name in options.given():
        if name in needs:
            raise RuleError(f"{flag(name)} is only for {needs[name]}")


def refuse_overwriting(paths: Sequence[str], files: Files, rules: Rules) -> None:
    inputs = [*(file.path for file in files.listed), *rules.files, *rules.list_files()]
    inputs += filter(None, [files.delta_table])
    protected = {storage.identity(path): path for path in inputs if path != storage.STANDARD}
    for path in paths:
        if path != storage.STANDARD and storage.identity(path) in protected:
            raise DataError(
                f"{path}: this output is the input {protected[storage.identity(path)]}; write somewhere else"
            )


def refuse_replacing_kept(outputs: Iterable[Output]) -> None:
    for output in outputs:
        if output.kept and output.name != storage.STANDARD and storage.stamp(output.name):
            raise DataError(f"{output.name}: {flag('retry')} never replaces kept rows; write somewhere else")


def refuse_harm(outputs: Sequence[Output], files: Files, rules: Rules) -> None:
    """Raise if an output would replace an input or another output, or be read by the next run."""
    for one, other in combinations(outputs, 2):
        outer, inner = sorted([storage.real(one.name), storage.real(other.name)])
        are_folders = (one.is_folder or one.is_table) and (other.is_folder or other.is_table)
        nested = are_folders and storage.is_within(inner, outer)
        if nested or storage.identity(one.name) == storage.identity(other.name):
            raise DataError(f"{one.name} and {other.name}: two outputs cannot share a place")
    refuse_overwriting([output.name for output in outputs], files, rules)
    roots = [root._replace(folder=storage.real(root.folder)) for root in files.roots if root.file is None]
    parents = []
    for output in outputs:
        if output.name == storage.STANDARD:
            continue
        written = storage.real(output.name)
        if output.is_folder:
            _refuse_merging_partitions(output, files)
            written += f"/{output.relative(files.sources[0].file)}"
        parents.append(posixpath.dirname(written))
        if (output.is_table or split_name(written)[1]) and any(root.covers(written) for root in roots):
            cause = "this output lies inside the input, so the next run would read it"
            raise DataError(f"{output.name}: {cause}; write somewhere else")
    refuse_table_format(*parents)


def _refuse_merging_partitions(folder: Output, files: Files) -> None:
    for key in partition_keys(storage.absolute(folder.name)):
        if len({source.file.partitions.get(key) for source in files.sources}) > 1:
            raise RuleError(f"{folder.name}: this path has one value of {quoted(key)}, and the input has several")
