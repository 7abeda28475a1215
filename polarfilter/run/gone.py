"""Sources that have gone since their outputs were written."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence

from polarfilter.adapters.files import Files
from polarfilter.errors import RuleError
from polarfilter.files import storage
from polarfilter.files.finding import partition_keys
from polarfilter.options import flag
from polarfilter.run.folder import Folder


def gone_sources(folders: Sequence[Folder], files: Files, choice: str | None) -> list[str]:
    """The paths of those whose outputs the `choice` is about. Without one, their rows must not be back."""
    stamps = [{entry.source: entry.source_stamp for entry in folder.entries.values()} for folder in folders]
    absent = {path for earlier in stamps for path in earlier} - {file.path for file in files.listed}
    gone = files.would_read(sorted(absent))
    if choice == "delete":
        rewritten = {old for earlier in stamps for old, _ in _maybe_rewritten(earlier, files)}
        return sorted(rewritten | {path for path in gone if _has_gone(path, files)})
    if choice is None:
        advice = (
            f"give {flag('gone')} delete to remove the outputs of gone sources, or {flag('gone')} keep to keep them"
        )
        for earlier in stamps:
            refuse_rewritten(earlier, files, advice)
    return gone


def refuse_rewritten(earlier: Mapping[str, storage.Stamp | None], files: Files, advice: str) -> None:
    for old, new in _maybe_rewritten(earlier, files):
        raise RuleError(f"{old} has gone, and {new} is new, so the same rows may be back under another name; {advice}")


def _is_in_table(path: str, files: Files) -> bool:
    return files.delta_table is not None and storage.is_within(path, files.delta_table)


def _has_gone(path: str, files: Files) -> bool:
    """For a path that is not listed. What a table's log has dropped stays in its folder until that is vacuumed."""
    if _is_in_table(path, files):
        is_pruned = len(files.sources) < len(files.listed)
        return not is_pruned or any(_place(path, files) == _place(source.file.path, files) for source in files.sources)
    return not storage.stamp(path)


def _place(path: str, files: Files) -> str:
    """A file's directory. In a table only the partition counts, since the other folders have random names."""
    directory = posixpath.dirname(path)
    return repr(partition_keys(directory)) if _is_in_table(path, files) else directory


def _maybe_rewritten(earlier: Mapping[str, storage.Stamp | None], files: Files) -> Iterator[tuple[str, str]]:
    """Each gone source that shares its directory, or its size and time, with a new one; and the name of that."""
    listed, chosen = {file.path for file in files.listed}, [source.file for source in files.sources]
    by_place = {_place(file.path, files): file for file in chosen if file.path not in earlier}
    # A file that was moved over another is new too.
    by_stamp = {file.stamp: file for file in chosen if file.stamp != earlier.get(file.path)}
    for path, stamp in earlier.items():
        twin = by_stamp.get(stamp) if stamp else None
        successor = twin or by_place.get(_place(path, files))
        # An update can move a table's rows to another partition.
        if successor is None and _is_in_table(path, files):
            successor = next(iter(by_place.values()), None)
        if successor is None or path in listed or (stamp and not stamp.size):
            continue
        # A file that is still there may have become a second name of the new one.
        if _has_gone(path, files) or storage.identity(path) == storage.identity(successor.path):
            yield path, successor.name
