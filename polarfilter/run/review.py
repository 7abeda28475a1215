"""Writes rejected rows beside the findings of `why`, for a person to go through."""

import polars as pl

from polarfilter.adapters.files import Files
from polarfilter.errors import RuleError
from polarfilter.files import storage
from polarfilter.files.write.opening import open_sink
from polarfilter.options import Options
from polarfilter.report.why import findings, schema_of
from polarfilter.rules import Rules
from polarfilter.run.outputs import Output
from polarfilter.run.refusals import refuse_harm
from polarfilter.run.staging import Staging


def write_review(files: Files, rules: Rules, options: Options, output: Output, warnings: bool) -> int:
    """Returns the number of findings. A finding's column gains an underscore if the input has its name."""
    if output.is_folder or output.is_table:
        raise RuleError(f"{output.name}: a review is one file; end its name in .csv, .parquet or the like")
    refuse_harm([output], files, rules)
    taken = {*files.arrow_schema.names, *(key.name for key in files.partitions)}
    schema = schema_of(rules)
    names = {name: _free(name, taken) for name in schema}
    added, written = pl.Schema({names[name]: dtype for name, dtype in schema.items()}), 0
    with Staging([output]).held() as staging:
        format = output.format_for(files.sources[0].file)
        with open_sink(output.name, staging.places[output], format, files, added, for_review=True) as sink:
            for batch, positions, lines in findings(files, rules, options, warnings, with_rows=True):
                if len(lines):
                    with storage.blaming(output.name):
                        sink.write(sink.encode(batch, positions, lines.rename(names)))
                written += len(lines)
        staging.publish()
    return written


def _free(name: str, taken: set[str]) -> str:
    return _free(f"_{name}", taken) if name in taken else name
