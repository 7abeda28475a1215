"""The Filter that users hold."""

from annotationlib import Format
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from inspect import Parameter, signature
from pathlib import Path
from typing import Any, cast, overload
lazy from concurrent.futures import Executor

import polars as pl

from polarfilter.errors import DataError, RuleError, plural, printable, quoted
from polarfilter.kernels.loader import expecting
from polarfilter.options import Options, PathLike, Paths, RunOptions, SplitOptions
from polarfilter.rules import Rule, Rules
lazy from polarfilter.adapters.adapter import Adapter
lazy from polarfilter.adapters.dispatch import adapt
lazy from polarfilter.adapters.files import Files
lazy from polarfilter.adapters.frames import Lazy
lazy from polarfilter.builder import field, keep
lazy from polarfilter.engine.plan import Plan
lazy from polarfilter.files import storage
lazy from polarfilter.files.write.replacing import write_whole
lazy from polarfilter.formats import loading, native
lazy from polarfilter.report import why
lazy from polarfilter.report.compare import Comparison
lazy from polarfilter.report.display import Text, html
lazy from polarfilter.report.explain import explain
lazy from polarfilter.report.summary import Report
lazy from polarfilter.report.tune import Tuning
lazy from polarfilter.run.outputs import Output
lazy from polarfilter.run.reporting import Reporter
lazy from polarfilter.run.review import write_review
lazy from polarfilter.run.run import run
lazy from polarfilter.values.schema import Schema

_MOST_SHOWN = 50


def _takes[Method: Callable[..., Any]](options: type[Options]) -> Callable[[Method], Method]:
    """Show the options in place of `**keywords`, for help and for completion in notebooks."""

    def sign(method: Method) -> Method:
        own = signature(method, annotation_format=Format.STRING)
        named = [parameter for parameter in own.parameters.values() if parameter.kind != Parameter.VAR_KEYWORD]
        named += [Parameter(one.name, Parameter.KEYWORD_ONLY, default=one.default) for one in fields(options)]
        method.__signature__ = own.replace(parameters=named)  # type: ignore[attr-defined]
        return method

    return sign


class Filter:
    """An ordered list of rules. A row is kept when it passes them all.

    Every call takes `missing="null"` to read an absent column as null, and `now=` to fix relative dates.

    >>> pf.Filter(pf.keep(pf.field("amount").between(1, 500), name="plausible"), pf.drop(pf.field("ip").is_null()))
    Filter of 2 rules
      plausible: keep amount between [1, 500]
      drop ip is null
    """

    def __init__(self, *rules: Rule) -> None:
        for rule in rules:
            if not isinstance(rule, Rule):
                raise RuleError(
                    f"a Filter takes rules from pf.keep, pf.drop or pf.unique, one to an argument, not {quoted(rule)}"
                )
        self._rules = Rules(rules)

    @property
    def rules(self) -> tuple[Rule, ...]:
        """The rules in written order, from which other filters can be made.

        >>> len(pf.Filter(*pf.load("examples/rules.yaml").rules[:2]).rules)
        2
        """
        return self._rules.rules

    @property
    def migrated(self) -> tuple[str, ...]:
        """What was read under a new name, if the rules came from a converted config of version 1.

        >>> pf.load("examples/rules.yaml").migrated
        ()
        """
        return self._rules.migrated

    @property
    def params(self) -> dict[str, object]:
        """The values of the rule file's parameters.

        >>> pf.load({"params": {"limit": 500, "day": None}, "rules": []}, params={"day": "2024-03-01"}).params
        {'limit': 500, 'day': '2024-03-01'}
        """
        return dict(self._rules.params)

    @contextmanager
    def _source(self, data: Any, options: Options, *others: Filter) -> Iterator[Adapter]:
        """The data as a source that the rules fit."""
        projection = self._rules.projection
        for other in others:
            projection |= other._rules.projection
        source = adapt(data, projection, options)
        for one in (self, *others):
            source.check(one._rules, options)
        try:
            with expecting(source.estimated_rows() or 0):
                yield source
        except pl.exceptions.PolarsError as error:  # Such as a cast in SQL that some value fails.
            raise DataError(str(error).splitlines()[0]) from None

    @overload
    def apply(self, data: Paths, **keywords: Any) -> pl.LazyFrame: ...
    @overload
    def apply[Data](self, data: Data, **keywords: Any) -> Data: ...
    @_takes(Options)
    def apply(self, data: Any, **keywords: Any) -> Any:
        """The kept rows, as the type that was given. Paths and lazy frames give a lazy frame.

        >>> pl.DataFrame({"n": [1, 5]}).pipe(pf.Filter(pf.keep(pf.field("n").range(">2"))).apply)["n"].to_list()
        [5]
        """
        options = Options.of(keywords)
        with self._source(data, options) as source:
            return source.apply(self._rules, options)

    @overload
    def split(self, data: Paths, **keywords: Any) -> tuple[pl.LazyFrame, pl.LazyFrame]: ...
    @overload
    def split[Data](self, data: Data, **keywords: Any) -> tuple[Data, Data]: ...
    @_takes(SplitOptions)
    def split(self, data: Any, **keywords: Any) -> tuple[Any, Any]:
        """The kept and the rejected rows. Those gain `_rejected_by`: the first rule failed, or all with `reasons`.

        >>> pf.Filter(pf.keep(pf.field("n").range(">2"), name="large")).split([{"n": 1}, {"n": 5}])
        ([{'n': 5}], [{'n': 1, '_rejected_by': 'large'}])
        """
        options = SplitOptions.of(keywords)
        with self._source(data, options) as source:
            return source.split(self._rules, options)

    @_takes(Options)
    def expr(self, schema: Mapping[str, Any] | pl.DataFrame | pl.LazyFrame, **keywords: Any) -> pl.Expr:
        """An expression for your own query: true for the kept rows, false for the others, never null.

        >>> frame = pl.DataFrame({"n": [1, 5, None]})
        >>> frame.select(pf.Filter(pf.keep(pf.field("n").range(">2"))).expr(frame.schema)).to_series().to_list()
        [False, True, False]
        """
        frame = schema if isinstance(schema, pl.DataFrame | pl.LazyFrame) else pl.DataFrame(schema=schema)
        options = Options.of(keywords)
        with self._source(frame.lazy(), options) as source:
            return cast(Lazy, source).expr(self._rules, options)

    @_takes(Options)
    def check(self, data: Any, **keywords: Any) -> None:
        """Raise a `RuleError` that lists every way in which the rules do not fit the data's columns.

        >>> pf.Filter(pf.keep(pf.field("emial").valid("email"))).check("examples/orders.csv")
        Traceback (most recent call last):
        polarfilter.errors.RuleError: rule "keep emial is a valid email": no column "emial"; the closest is "email"
        """
        with self._source(data, Options.of(keywords)):
            return

    @_takes(Options)
    def report(self, data: Any, **keywords: Any) -> Report:
        """What each rule does to the data, from one streaming pass.

        >>> pf.load("examples/rules.yaml").report("examples/orders.csv").kept
        2
        """
        options = Options.of(keywords)
        with self._source(data, options) as source:
            return Report(self._rules, options, source.count(self._rules, options), detailed=True)

    @_takes(Options)
    def why(self, data: Any, *, warnings: bool = False, **keywords: Any) -> pl.DataFrame:
        """For each rejected row (from 0) and each rule that it fails: row, rule, field, value, matched, score.

        With `warnings`, the rows that fail `warn` rules are there too.

        >>> rules = pf.Filter(pf.drop(pf.field("value").fuzzy("Smith", threshold=0.8), name="watch"))
        >>> rules.why(["Lee", "Smyth"]).rows()
        [(1, 'watch', 'value', 'Smyth', 'Smith', 0.8)]
        """
        options = Options.of(keywords)
        with self._source(data, options) as source:
            findings = (lines for _, _, lines in why.findings(source, self._rules, options, warnings))
            return pl.concat([pl.DataFrame(schema=why.schema_of(self._rules)), *findings])

    @_takes(Options)
    def review(
        self,
        source: Paths,
        output: PathLike,
        *,
        output_format: str | None = None,
        warnings: bool = False,
        **keywords: Any,
    ) -> int:
        """Write the findings of `why` to a file, each after the columns of its row. Returns how many there are.

        >>> pf.load("examples/rules.yaml").review("examples/orders.csv", tmp_path / "review.csv")
        3
        """
        options = Options.of(keywords)
        with self._source(source, options) as files:
            if not isinstance(files, Files):
                raise TypeError("review takes paths; for data in memory, use why")
            return write_review(files, self._rules, options, Output.of(output, True, output_format), warnings)

    @_takes(Options)
    def tune(self, data: Any, rule: str, *, truth: str | None = None, **keywords: Any) -> Tuning:
        """Rows matched against threshold for a `fuzzy`, `sounds_like` or `same_name` rule, and the borderline pairs.

        `truth` names a column that says whether each row should match, for precision and recall.

        >>> rules = pf.Filter(pf.drop(pf.field("value").sounds_like("Smith"), name="watch"))
        >>> rules.tune(["Smyth", "Smart", "Lee"], "watch").table["matched"].to_list()
        [3, 3, 2, 1, 1]
        """
        options = Options.of(keywords)
        # As a rule, the column is read and checked like any other.
        answers = [] if truth is None else [Filter(keep(field(truth).is_null(), name="truth"))]
        with self._source(data, options, *answers) as source:
            return Tuning(source, self._rules, options, rule, truth)

    @_takes(Options)
    def compare(self, other: Filter, data: Any, **keywords: Any) -> Comparison:
        """The rows that changing from this filter to `other` would newly keep and newly reject.

        >>> pf.Filter().compare(pf.Filter(pf.drop(pf.field("value").equals(1))), [1, 2]).newly_rejected
        1
        """
        if not isinstance(other, Filter):
            raise TypeError(f"compare takes the other Filter and then the data, not a {type(other).__name__} first")
        options = Options.of(keywords)
        with self._source(data, options, other) as source:
            return Comparison(source, self._rules, other._rules, options)

    @_takes(Options)
    def explain(self, data: Any, **keywords: Any) -> str:
        """What was merged, in what order the tests run, and which fall back to Python.

        >>> print(pf.Filter(pf.keep(pf.field("value").starts_with("a"))).explain(["a"]))
        1 rule
        <BLANKLINE>
        A row is kept if, in order of evaluation:
          value starts_with "a"  [native]
        """
        options = Options.of(keywords)
        with self._source(data, options) as source:
            # JSON records have no schema until some have been read.
            schemas = source.schemas() or [batch.schema for batch in source.head] or [Schema()]
            return Text(explain(Plan.of(self._rules, schemas[0], options)))

    @_takes(RunOptions)
    def run(
        self,
        source: PathLike | Sequence[PathLike] | pl.LazyFrame | pl.DataFrame | Any,
        output: PathLike | None = None,
        rejected: PathLike | None = None,
        *,
        executor: Executor | Any | None = None,
        **keywords: Any,
    ) -> Report:
        """Filter files, or a frame, into files or folders, streaming. The keywords are the flags of `polarfilter run`.

        Outputs appear whole or not at all. Without any, this is a dry run that only reports.

        >>> pf.load("examples/rules.yaml").run("examples/orders.csv", tmp_path / "kept.parquet").kept
        2
        """
        with Reporter(keywords.get("report"), self._rules) as reporter:
            options = reporter.options = RunOptions.of(keywords)
            paths = {True: output, False: rejected}
            outputs = [Output.of(path, kept, options.output_format) for kept, path in paths.items() if path is not None]
            return run(source, outputs, reporter, executor)

    def to_yaml(self) -> str:
        """The native rule file, with the paths of list files relative to the working folder.

        >>> print(pf.Filter(pf.keep(pf.field("n").range(">2"))).to_yaml())
        version: 2
        rules:
          - keep: {field: n, range: '>2'}
        <BLANKLINE>
        """
        return loading.dump(self._rules, Path.cwd())

    def save(self, path: PathLike) -> None:
        """Write the native rule file: JSON if the path ends in `.json`, and otherwise YAML.

        >>> rules = pf.Filter(pf.keep(pf.field("n").range(">2")))
        >>> rules.save(tmp_path / "rules.yaml")
        >>> pf.load(tmp_path / "rules.yaml") == rules
        True
        """
        if storage.is_remote(name := storage.as_path(path)):
            raise DataError(f"{name}: rules are saved only to a disk; copy the file from there with its lists")
        path = Path(name)
        text = loading.dump(self._rules, path.absolute().parent, as_json=path.suffix.lower() == ".json")
        write_whole(str(path), text.encode())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Filter) and self._rules == other._rules

    def __hash__(self) -> int:
        return hash(self._rules)

    def __repr__(self) -> str:
        shown = [
            f"{rule.name}: " * bool(rule.name) + rule.describe() + " (warn)" * (rule.mode == "warn")
            for rule in self.rules[:_MOST_SHOWN]
        ]
        more = [f"and {len(self.rules) - len(shown):,} more"] * (len(self.rules) > len(shown))
        return "\n  ".join([f"Filter of {plural(len(self.rules), 'rule')}", *map(printable, shown), *more])

    def _repr_html_(self) -> str:
        return html(
            "filter", rules=list(zip(self._rules.names, self.rules[:_MOST_SHOWN], strict=False)), total=len(self.rules)
        )


def load(
    source: PathLike | Mapping[str, Any] | Sequence[Any] | Filter,
    *,
    params: Mapping[str, object] | None = None,
    format: str | None = None,
    skip_op: str | Iterable[str] = (),
    encoding: str | None = None,
) -> Filter:
    """A filter from a YAML or JSON file, from its parsed content, or from what `suggest` gives.

    The format is recognised unless it is named: `native`, `teraslice`, `ckafka` or `procesio`. `skip_op` names
    ops of a Teraslice job to pass over. `params` gives values to the file's parameters.

    >>> pf.load([{"Key": "size", "MatchMode": "NUMBER", "Value": ">=1&<8"}]).apply([{"size": 3}, {"size": 9}])
    [{'size': 3}]
    """
    if isinstance(source, Filter):
        source = native.to_document(source._rules, Path.cwd())
    skipped = [skip_op] if isinstance(skip_op, str) else list(skip_op or ())
    loaded = Filter()
    loaded._rules = loading.load(source, format, skipped, encoding, params or {})
    return loaded
