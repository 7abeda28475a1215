"""A run that goes file by file: into mirrored folders, on workers, or picking up an earlier run."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from hashlib import sha256
from typing import Any

from polarfilter.adapters.files import Files
from polarfilter.engine.judge import instant
from polarfilter.engine.tally import Tally
from polarfilter.files import storage
from polarfilter.files.columnar import ParquetSource
from polarfilter.files.output import Target
from polarfilter.files.source import Source, in_order
from polarfilter.run.destinations import Destination, refuse_overwriting
from polarfilter.run.folder import Folder
from polarfilter.run.job import Job, Sink, Watcher
from polarfilter.run.tasks import Staged, Task

# On a cluster, a Parquet file is divided into parts of about this many rows.
PART_ROWS = 4_000_000

Side = tuple[Destination, Folder] | None


class Mirror:
    def __init__(
        self, job: Job, files: Files, sides: tuple[Side, Side], compression: str | None, executor: Any
    ) -> None:
        self.job, self.files, self.sides, self.compression, self.executor = job, files, sides, compression, executor
        self.folders = [side[1] for side in sides if side]
        self.tallies: dict[int, Tally] = {}
        self._plan()
        refuse_overwriting(
            [staged.target.name for side in (0, 1) for _, staged in self._outputs(side)],
            [file.path for file in files.found],
        )
        for side, folder in self._folders():
            folder.check(self._outputs(side), self._is_input)

    def _folders(self) -> Iterator[tuple[int, Folder]]:
        return ((at, side[1]) for at, side in enumerate(self.sides) if side)

    def _outputs(self, side: int) -> list[tuple[Task, Staged]]:
        return [(task, staged) for task in self.tasks if (staged := (task.kept, task.rejected)[side])]

    def _is_input(self, path: str) -> bool:
        return any(root.covers(path) for root in self.files.roots)

    @property
    def _now(self) -> str | None:
        return self.job.judge.now.isoformat() if self.job.judge.rules.is_relative else None

    def _plan(self) -> None:
        job, judge, reader = self.job, self.job.judge, self.job.reader
        rules = [
            (name, rule.action, rule.mode, rule.fails.identity())
            for name, rule in zip(judge.rules.names, judge.rules.rules, strict=True)
        ]
        where = reader.where and reader.where.rules.rules[0].condition.identity()
        typed = (
            [key for key in reader.whole.partitions if key.name in reader.wanted.typed],
            sorted(reader.whole.fitted.items()),
        )
        settings = (
            judge.missing,
            judge.reasons,
            judge.reason_column,
            self._now,
            reader.options,
            job.detailed,
            job.provenance,
            self.compression,
        )
        digest = sha256(repr((rules, where, typed, settings)).encode(errors="backslashreplace")).hexdigest()
        self.sources, self.tasks = [], []
        for source in self.files.dataset.sources:
            parts = self._parts(source)
            for at, groups in enumerate(parts):
                file = source.file
                names = [side and side[0].relative(file, at if len(parts) > 1 else None) for side in self.sides]
                key = sha256(
                    repr((digest, file.path, file.stamp, groups, names)).encode(errors="backslashreplace")
                ).hexdigest()[:32]
                staged = [
                    Staged(
                        name,
                        Target(
                            f"{side[1].name}/{name}",
                            f"{side[1].staging}/{key}",
                            side[0].format_for(file),
                            self.compression,
                        ),
                    )
                    if side and name
                    else None
                    for side, name in zip(self.sides, names, strict=True)
                ]
                self.sources.append(source)
                self.tasks.append(Task(file, groups, key, *staged))

    def _parts(self, source: Source) -> Sequence[range | None]:
        if self.executor is None or not isinstance(source, ParquetSource) or source.estimated_rows() < 2 * PART_ROWS:
            return [None]
        ends, rows = [0], 0
        for at, count in enumerate(counts := source.row_counts(), 1):
            rows += count
            if rows >= PART_ROWS or at == len(counts):
                ends, rows = [*ends, at], 0
        return list(map(range, ends, ends[1:]))

    def _finished(self) -> dict[int, Tally]:
        found = {}
        for at, task in enumerate(self.tasks):
            tallies = [
                folder.finished(task, staged)
                for side, folder in self._folders()
                if (staged := (task.kept, task.rejected)[side])
            ]
            if tallies[0] and all(tallies):
                found[at] = tallies[0]
        return found

    def resume(self, now_is_given: bool) -> None:
        """An earlier run's `now` is taken over only to finish or repeat that run; new files need a new one."""
        fresh, folder = self.job, self.folders[0]
        if self._now and not now_is_given and (earlier := folder.unfinished_now or folder.finished_now):
            self.job = replace(fresh, judge=replace(fresh.judge, now=instant(earlier)))
            self._plan()
            if not folder.unfinished_now and len(self._finished()) < len(self.tasks):
                self.job = fresh
                self._plan()
        self.tallies = self._finished()

    def filter(self, sinks: tuple[Sink | None, Sink | None], watch: Watcher) -> Tally:
        for folder in self.folders:
            folder.begin(self._now, resume=bool(self.tallies))
        for tally in self.tallies.values():
            watch(tally)
        pending = [at for at in range(len(self.tasks)) if at not in self.tallies]

        def work(at: int) -> Tally:
            return self.tasks[at].run(self.job, watch, self.sources[at], sinks)

        if self.executor is not None:
            from polarfilter.run.executors import distribute

            for at, tally in distribute(
                self.executor,
                self.job,
                [self.tasks[at] for at in pending],
                self.folders[0].staging if self.folders else None,
            ):
                self.tallies[pending[at]] = tally
                watch(tally)
        elif any(sinks):
            self.tallies.update(zip(pending, map(work, pending), strict=True))
        else:
            with closing(in_order(work, pending)) as tallies:
                self.tallies.update(zip(pending, tallies, strict=True))
        total = Tally()
        for at in range(len(self.tasks)):
            total.add(self.tallies[at])
        return total

    def files_done(self) -> int:
        waiting = {task.file.path for at, task in enumerate(self.tasks) if at not in self.tallies}
        return len(self.files.files) - len(waiting)

    def publish(self) -> None:
        read, found = {file.path for file in self.files.files}, {file.path for file in self.files.found}

        def superseded(source: str) -> bool:
            """Read again under another name, or gone from the input. With --where, unread files are left alone."""
            return source in read or (
                source not in found and len(read) == len(found) and self._is_input(source) and not storage.stamp(source)
            )

        for side, folder in self._folders():
            folder.publish(
                [(task, staged, self.tallies[at]) for at, (task, staged) in enumerate(self._outputs(side))],
                superseded,
                self._now,
            )
