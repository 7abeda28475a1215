"""The digests by which `resume` knows that a file need not be done, or even opened, again."""

from collections.abc import Sequence
from hashlib import sha256

from polarfilter.adapters.files import Files
from polarfilter.files import storage
from polarfilter.files.finding import InputFile
from polarfilter.files.read.remembered import Outline
from polarfilter.options import RunOptions
from polarfilter.rules import Rules
from polarfilter.run.folder import Folder
from polarfilter.run.outputs import Output

# A change in any other option has `resume` do every file again.
_WITHOUT_BEARING = {
    "where",
    "exclude",
    "allow_empty",
    "now",
    "report",
    "malformed",
    "max_rejected",
    "min_rows",
    "verbose",
    "resume",
    "gone",
    "scheduler",
    "progress",
}


def digest(*parts: object) -> str:
    return sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()[:32]


def _bearing(options: RunOptions) -> dict[str, object]:
    return {name: getattr(options, name) for name in options.given() if name not in _WITHOUT_BEARING}


def _version(file: InputFile) -> str | None:
    """An object store keeps times only to the second."""
    return file.version if storage.is_remote(file.path) else None


def fingerprint_of(files: Files, rules: Rules, options: RunOptions) -> str:
    """Changes with whatever, beside a file itself, decides its outputs."""
    return digest(rules.identity(), files.identity(), _bearing(options), bool(options.report))


def key_of(fingerprint: str, file: InputFile, groups: range | None, relative: str, kept: bool) -> str:
    """Changes with whatever decides one output."""
    return digest(fingerprint, file.path, file.stamp, _version(file), groups, relative, kept, file.malformed or None)


def checks_of(files: Files, rules: Rules, options: RunOptions, outputs: Sequence[Output]) -> str:
    """Changes with whatever a file's columns are checked against."""
    where = files.where and files.where.identity()
    return digest(rules.identity(), where, _bearing(options), [output.kept for output in outputs])


def basis_of(checks: str, file: InputFile) -> str:
    return digest(checks, file.path, file.stamp, _version(file))


def recall(rules: Rules, options: RunOptions, outputs: Sequence[Output], files: Files) -> dict[str, Outline]:
    """By path, the outlines of the files that an earlier run has checked just as this one would."""
    entries = {entry.basis: entry for entry in Folder(outputs[0]).peek().entries.values()}
    checks, outlines = checks_of(files, rules, options, outputs), {}
    for file in files.listed:
        entry = entries.get(basis_of(checks, file))
        # The types in which SQL sees cells follow from the cells of every file.
        is_needed = files.projection.typed and file.format in ("csv", "tsv")
        if entry and entry.outline and file.stamp and not is_needed:
            outlines[file.path] = entry.outline
    return outlines
