"""A run that goes file by file: into mirrored folders, on workers, or picking up an earlier run."""

from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import datetime
from hashlib import sha256
from typing import Any

from polarfilter.adapters.files import Files
from polarfilter.engine.counts import Counts
from polarfilter.errors import DataError, RuleError, quoted
from polarfilter.files.finding import InputFile
from polarfilter.files.read.remembered import Outline
from polarfilter.files.write.sink import Sink
from polarfilter.options import RunOptions, flag
from polarfilter.report.summary import Report
from polarfilter.rules import Rules
from polarfilter.run.folder import Folder
from polarfilter.run.gone import gone_sources
from polarfilter.run.loop import Places, Watcher, sink_for
from polarfilter.run.manifest import Entry
from polarfilter.run.outputs import Output
from polarfilter.run.progress import log_file
from polarfilter.run.refusals import refuse_overwriting, refuse_replacing_kept
from polarfilter.run.resuming import basis_of, checks_of, digest, fingerprint_of, key_of
from polarfilter.run.tasks import Task
from polarfilter.threads import in_order
lazy from polarfilter.run.executors import distribute
lazy from polarfilter.run.history import earlier_rows, mark_repeats
lazy from polarfilter.run.retyping import Types, pooled_types, retyped, widened

# On a cluster, a Parquet file is divided into parts of about this many rows.
PART_ROWS = 4_000_000


class Mirror:
    """Divides a run into `tasks`, and keeps the entries of those that are `done`."""

    def __init__(
        self, files: Files, rules: Rules, options: RunOptions, folders: Sequence[Folder], executor: Any
    ) -> None:
        self.files, self.rules, self.options, self.folders, self.executor = files, rules, options, folders, executor
        self.sources = {source.file.path: source for source in files.filled}
        self.chosen = [*(source.file for source in files.filled), *files.empty]
        self.earlier = {entry.source: entry for folder in reversed(folders) for entry in folder.entries.values()}
        gone = gone_sources(folders, files, options.gone)
        self.gone, self.withdrawn = ([], gone) if options.gone == "delete" else (gone, [])
        self.superseded = {file.path for file in self.chosen if file.stamp}.union(self.withdrawn)
        if rules.unique:
            kept = next((folder for folder in folders if folder.output.kept), None)
            history = earlier_rows(files, kept, self.superseded, options) if kept else None
            mark_repeats(files, rules, self._now_for, history)
        self.tasks = list(self._tasks())
        self.done = {task: entry for task in self.tasks if (entry := self._finished(task))}
        self.published = {task for task, entry in self.done.items() if not entry.attempt}
        self.pending = [task for task in self.tasks if task not in self.done]
        self.types: Types = {}
        self._refuse_clashes()

    def _tasks(self) -> Iterator[Task]:
        fingerprint = fingerprint_of(self.files, self.rules, self.options)
        for source in self.sources.values():
            self._refuse_other_params(source.file)
            parts = source.parts(PART_ROWS) if self.executor else [None]
            for at, groups in enumerate(parts):
                yield self._task(fingerprint, source.file, groups, at if len(parts) > 1 else None)

    def _task(self, fingerprint: str, file: InputFile, groups: range | None, part: int | None) -> Task:
        # A row of another file can make a repeat of one of this.
        if (repeats := self.files.repeats.get(file.name)) is not None:
            fingerprint += sha256(b"".join(marks.to_numpy().tobytes() for marks in repeats)).hexdigest()
        places, staged = [], {}
        for folder in self.folders:
            relative = folder.output.relative(file, part)
            key = key_of(fingerprint, file, groups, relative, folder.output.kept)
            places.append((relative, key))
            staged[folder.output.inside(relative, file)] = f"{folder.staging}/{key}"
        return Task(file, groups, self._now_for(file), places, staged, repeats)

    def _finished(self, task: Task) -> Entry | None:
        """Kept and rejected rows go together only if they were judged at one moment, and got the same types."""
        if not (self.options.resume and task.file.stamp):
            return None
        sides = list(zip(self.folders, task.places, strict=True))
        record = self.folders[0].record(task.places[0][1])
        if record and all(folder.has_staged(replace(record, key=key)) for folder, (_, key) in sides):
            return record
        entries = [folder.published(*place) for folder, place in sides]
        forms = [entry and (entry.now, entry.typing) for entry in entries]
        return entries[0] if all(form == forms[0] for form in forms) else None

    def _unchanged(self, file: InputFile) -> Entry | None:
        """The earlier entry of a source that is still the same, in a run that resumes."""
        entry = self.earlier.get(file.path)
        return entry if self.options.resume and entry and file.stamp and not entry.has_changed(file) else None

    def _now_for(self, file: InputFile) -> datetime:
        """An unchanged source keeps its first `now`, or its rows would age out of the output."""
        entry = self._unchanged(file)
        return entry.now if entry and entry.now else self.options.now

    def _params(self, file: InputFile) -> dict[str, str]:
        return {name: digest(file.path, value) for name, value in self.rules.params.items()}

    def _refuse_other_params(self, file: InputFile) -> None:
        """Skipping the file would mix two sets of values in one folder, and redoing it would judge it by today's."""
        entry = self._unchanged(file)
        for name, value in self._params(file).items():
            if entry and entry.params.get(name, value) != value:
                advice = f"give that value or another folder, or leave out {flag('resume')} to do every file again"
                raise RuleError(f"{file.name} was done with another value of the parameter {quoted(name)}; {advice}")

    def _refuse_clashes(self) -> None:
        written: dict[str, str] = {}
        for task in self.tasks:
            for output in task.staged:
                if (first := written.setdefault(output.name, task.file.name)) != task.file.name:
                    raise DataError(f"{output.name}: both {first} and {task.file.name} would be written here")
        # An earlier output that is not written again is removed, as when the format has changed.
        outdated = [name for folder in self.folders for name in folder.outputs_of(self.superseded)]
        refuse_overwriting([*written, *outdated], self.files, self.rules)
        if self.options.retry:
            refuse_replacing_kept(output for task in self.pending for output in task.staged)
        redone = {task.file.path: task.file.name for task in self.pending}
        for side, folder in enumerate(self.folders):
            if folder.output.kept and not self.options.retry:
                folder.refuse_doubling_retried(redone)
            for task in self.tasks:
                folder.refuse_replacing(task.places[side][0], self.superseded)

    def filter(self, places: Places, watch: Watcher) -> Counts:
        """The `places` are those of the outputs that are not folders, and so are shared by all the tasks."""
        with ExitStack() as stack:
            shared = {
                output: stack.enter_context(sink_for(output, place, self.files, self.options))
                for output, place in places.items()
            }
            for folder in self.folders:
                if folder.has_leftovers and not self.done:
                    folder.clear_staging()
            for task, entry in self.done.items():
                watch(entry.counts)
                log_file(task.file.name, entry.counts.rows, entry.counts.rejected, is_skipped=True)
            with closing(self._run(self.pending, shared, watch)) as finished:
                for task, entry in finished:
                    self.done[task] = entry
                    log_file(task.file.name, entry.counts.rows, entry.counts.rejected)
        if any(entry.typing for entry in self.done.values()):
            self._convert_again()
        return self._counts(self.tasks)

    def _run(self, tasks: list[Task], shared: Mapping[Output, Sink], watch: Watcher) -> Generator[tuple[Task, Entry]]:
        def work(task: Task) -> tuple[Task, Entry]:
            return task, task.run(self.files, self.rules, self.options, watch, self.sources[task.file.path], shared)

        if self.executor:
            call = (self.files.only([], self.options), self.rules, self.options)
            return distribute(self.executor, call, tasks, self.folders[0].staging if self.folders else None, watch)
        # A single output file takes its rows in order.
        return (work(task) for task in tasks) if shared else in_order(work, tasks)

    def _convert_again(self) -> None:
        """A folder is read as one table, so its files need the same types."""
        staying = [entry for entry in self.earlier.values() if entry.source not in self.superseded]
        self.types = pooled_types([*staying, *(self.done[task] for task in self.tasks)])
        for task, entry in self.done.items():
            task.typing, task.now = widened(entry, self.types), entry.now or task.now
        self.done.update(self._run([task for task in self.tasks if task.typing], {}, lambda _: None))

    def _counts(self, tasks: Iterable[Task]) -> Counts:
        total = Counts()
        for task in tasks:
            counts = self.done[task].counts
            total.add(replace(counts, files={task.file.name: (counts.rows, counts.rejected)}))
            total.malformed[task.file.name] = len(task.file.malformed or ())
        return total

    def unpublished_counts(self) -> Counts:
        """Those of the files that this run would publish, which are all that its gates judge."""
        return self._counts(task for task in self.tasks if task not in self.published)

    def describe(self, report: Report) -> None:
        """Add what is true of the run even if a gate stops it."""
        report.resumed = len(self.sources) - len({task.file.path for task in self.pending})
        report.gone = self.gone
        if moments := [entry.now for entry in self.done.values() if entry.now]:
            report.now = max(moments).isoformat()

    @property
    def replaced(self) -> list[str]:
        """The sources that have changed since their outputs were written."""
        return [file.path for file in self.chosen if (entry := self.earlier.get(file.path)) and entry.has_changed(file)]

    def _outline(self, file: InputFile) -> Outline:
        source = self.sources[file.path]
        ends = [groups.stop for groups in source.parts(PART_ROWS) if groups]
        return Outline(self.files.headers.get(file.path, ()), [0, *ends] if ends else [], source.estimated_rows())

    def prepare(self, run: str) -> None:
        checks = checks_of(self.files, self.rules, self.options, [folder.output for folder in self.folders])
        for side, folder in enumerate(self.folders):
            entries = {}
            for task in self.tasks:
                entry, (relative, key) = self.done[task], task.places[side]
                if entry.attempt:
                    entries[relative] = replace(
                        entry,
                        key=key,
                        retry=self.options.retry,
                        params=self._params(task.file),
                        digests=(entry.digests[side],),
                        outline=self._outline(task.file),
                        basis=basis_of(checks, task.file),
                    )
                else:
                    entries[relative] = folder.entries[relative]
            if self.types:
                entries |= retyped(folder, self.superseded, self.types)
            folder.prepare(entries, self.superseded, run)
