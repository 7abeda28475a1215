"""A whole run: check everything, filter into staging, and publish only if all went well."""

import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext
from functools import partial
from typing import Any

from polarfilter.adapters.dispatch import is_frame
from polarfilter.adapters.files import Files
from polarfilter.engine.checking import idle_faults
from polarfilter.engine.counts import Counts
from polarfilter.engine.gates import gates
from polarfilter.errors import RuleError, TooManyRejected
from polarfilter.files import storage
from polarfilter.files.write.replacing import replacing
from polarfilter.kernels.loader import expecting
from polarfilter.options import RunOptions
from polarfilter.report.summary import Report
from polarfilter.rules import Rules
from polarfilter.run.loop import Watcher, filter_files
from polarfilter.run.outputs import Output
from polarfilter.run.progress import log_file, logging_to_stderr, progress_bar
from polarfilter.run.refusals import refuse_conflicts, refuse_harm, refuse_idle_options
from polarfilter.run.reporting import Reporter
from polarfilter.run.staging import Staging
lazy from polarfilter.files.screening import Screening
lazy from polarfilter.run.appending import prepare_tables, to_append
lazy from polarfilter.run.executors import connected
lazy from polarfilter.run.mirror import Mirror
lazy from polarfilter.run.resuming import recall


def run(source: Any, outputs: Sequence[Output], reporter: Reporter, executor: Any) -> Report:
    rules, options = reporter.rules, reporter.options
    refuse_conflicts(rules, outputs, options, executor)
    with ExitStack() as stack:
        screening = None if options.malformed is None else stack.enter_context(Screening())
        files = _find(source, rules, outputs, options, screening)
        _check(files, outputs, reporter, executor)
        # The report goes into place last, since it says that the run is done.
        staged_page = stack.enter_context(replacing(reporter.page)) if reporter.page else None
        staging = stack.enter_context(Staging(outputs, options).held())
        if options.malformed and screening:
            malformed = storage.as_path(options.malformed)
            with storage.blaming(malformed), storage.create(staging.add(malformed)) as stream:
                screening.copy_to(stream)
        workers = stack.enter_context(connected(options.scheduler)) if options.scheduler else executor
        unread = to_append(files, rules, staging.tables, options) if options.delta_mode == "append" else files

        counts, mirror = _filter(unread, reporter, staging, workers)
        gated = mirror.unpublished_counts() if mirror else counts
        counts.damaged = gated.damaged = screening.damaged if screening else {}
        report = _report(files, counts, rules, options)
        report.gates = gates(rules, gated, options.max_rejected, options.min_rows)
        report.resumed = len(files.sources) - len(unread.sources)
        if mirror:
            mirror.describe(report)
        if failed := [gate.message for gate in report.gates if not gate.passed]:
            raise TooManyRejected(f"{'; '.join(failed)}; no output was written", reporter.stamped(report, "stopped"))

        reporter.stamped(report, "done")
        if staging.tables:
            prepare_tables(staging.tables, unread, rules)
        if mirror:
            report.replaced, report.withdrawn = mirror.replaced, mirror.withdrawn
            mirror.prepare(staging.run)
        if staged_page:
            storage.write_bytes(staged_page, reporter.content(report))
        staging.publish()
    return report


def _find(
    source: Any, rules: Rules, outputs: Sequence[Output], options: RunOptions, screening: Screening | None
) -> Files:
    if is_frame(source):
        return Files.of_frame(source, rules, options)
    if rules.unique or screening or options.retry:  # Each of these takes a pass of its own.
        return Files.find(source, rules.projection, options, screening=screening)
    outlines = partial(recall, rules, options, outputs) if options.resume else None
    return Files.find(source, rules.projection, options, [output.format for output in outputs], recall=outlines)


def _check(files: Files, outputs: Sequence[Output], reporter: Reporter, executor: Any) -> None:
    rules, options = reporter.rules, reporter.options
    others = [Output(storage.as_path(path), kept=False) for path in (options.report, options.malformed) if path]
    reporter.is_harmless = False
    refuse_harm([*outputs, *others], files, rules)
    reporter.is_harmless = True
    refuse_idle_options(outputs, files, options)
    if (executor or options.scheduler) and not all(file.stamp for file in files.listed):
        raise RuleError("workers read files, and cannot read a pipe or a frame")
    files.check(rules, options)
    if not all(output.kept for output in outputs):
        files.check_reason_column(options)


def _filter(files: Files, reporter: Reporter, staging: Staging, workers: Any) -> tuple[Counts, Mirror | None]:
    """Filter into staging: file by file if there are folders or workers, and otherwise in one pass."""
    rules, options = reporter.rules, reporter.options
    with (
        expecting(files.estimated_rows()),
        logging_to_stderr() if options.verbose else nullcontext(),
        progress_bar(files, options.progress) as advance,
    ):
        watch = _watcher(reporter, staging, advance)
        if staging.folders or workers:
            mirror = Mirror(files, rules, options, staging.folders, workers)
            return mirror.filter(staging.places, watch), mirror
        if not files.sources:
            return Counts(), None
        files.mark_repeats(rules, options)
        counts = filter_files(files, rules, options, staging.places, watch)
        counts.malformed = {source.name: len(source.file.malformed or ()) for source in files.sources}
        for source in files.filled:
            log_file(source.name, *counts.files.get(source.name, (0, 0)))
        return counts, None


def _watcher(reporter: Reporter, staging: Staging, advance: Callable[[int], None]) -> Watcher:
    """Moves the progress bar, and lets rows go to standard output once nothing can stop the run but an error."""
    rules, options, lock = reporter.rules, reporter.options, threading.Lock()
    is_gated = bool(gates(rules, Counts(), options.max_rejected, options.min_rows))

    def watch(counts: Counts) -> None:
        advance(counts.rows)
        with lock:
            reporter.so_far.add(counts)
            if staging.standard and not is_gated and not idle_faults(rules, reporter.so_far, options, least=1):
                staging.standard.release()

    return watch


def _report(files: Files, counts: Counts, rules: Rules, options: RunOptions) -> Report:
    """It lists every file that was chosen, also those that gave no rows. An idle rule is an error."""
    if faults := idle_faults(rules, counts, options):
        raise RuleError(*faults)
    names = [source.name for source in files.filled] + [file.name for file in files.empty]
    counts.files = {name: counts.files.get(name, (0, 0)) for name in names}
    report = Report(rules, options, counts, detailed=bool(options.report))
    report.now = options.now.isoformat() if files.is_relative(rules) else None
    return report
