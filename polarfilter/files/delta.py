"""The log of a Delta table, which says what files it has and how their rows are to be read."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import quote, unquote

import pyarrow as pa
lazy import deltalake
lazy from deltalake.exceptions import DeltaError

from polarfilter.errors import DataError
from polarfilter.files import storage
from polarfilter.files.finding import InputFile

_READER_FEATURES = {
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantType",  # Writers switch it on unasked. A column of that type is refused.
}


@dataclass(frozen=True, kw_only=True)
class DeltaFile(InputFile):
    """A Parquet file of a table's current version, with what only the log knows of it."""

    schema: pa.Schema  # of the table
    is_mapped: bool = False  # whether files have a column under the name that its field's metadata gives
    partition_values: Mapping[str, pa.Scalar]
    undeleted: pa.BooleanArray | None = None  # its deletion vector, which may end before the file does

    @property
    def partitions(self) -> dict[str, str | None]:
        """The names of a table's folders mean nothing."""
        return {}

    def refuse_if_changed(self) -> None:
        """A table's files are never written again."""


@contextmanager
def blaming_table(name: str) -> Iterator[None]:
    if find_spec("deltalake") is None:
        raise DataError(f"{name}: a Delta table needs an extra: pip install 'polarfilter[delta]'")
    try:
        with storage.blaming(name):
            yield
    except Exception as error:
        # `deltalake` raises some of its errors as a bare `Exception`.
        if type(error) is not Exception and not isinstance(error, DeltaError):
            raise
        # The cause may come on a later line, and in colour.
        text = re.sub(r"\x1b\[[\d;]*m|↳", "", str(error))
        raise DataError(f"{name}: in this Delta table: {storage.cause(OSError(' '.join(text.split())))}") from None


def storage_options(path: str) -> dict[str, str]:
    return storage.object_store(path).delta_options() if storage.is_remote(path) else {}


def location(path: str) -> str:
    """A path as `deltalake` takes it, which would read a `%` or `#` as part of a URL."""
    path = storage.absolute(path)
    return quote(path, safe="/:") if storage.is_remote(path) else Path(path).as_uri()


def open_table(name: str) -> deltalake.DeltaTable:
    with blaming_table(name):
        return deltalake.DeltaTable(location(name), storage_options=storage_options(name))


def table_schema(table: deltalake.DeltaTable) -> pa.Schema:
    return pa.schema(table.schema().to_arrow())


def _arrow_table(stream: object) -> pa.Table:
    """`pa.table` would import pandas, which takes a fifth of a second."""
    return pa.RecordBatchReader.from_stream(stream).read_all()


def _column_mapping(table: deltalake.DeltaTable) -> str:
    return table.metadata().configuration.get("delta.columnMapping.mode", "none").lower()


def _refuse_unknown_features(name: str, table: deltalake.DeltaTable) -> None:
    features = [
        feature
        for feature in table.protocol().reader_features or ()
        if feature.removesuffix("-preview") not in _READER_FEATURES
    ]
    if _column_mapping(table) == "id":
        features.append("column mapping by id")
    if re.search(r'[tT]ype":"variant"', table.schema().to_json()):
        features.append("a column of the type variant")
    if features:
        raise DataError(f"{name}: this Delta table has {', '.join(features)}, which is not supported")


def _path(uri: str, folder: str) -> str:
    """The log names a file by a URI, which is absolute in a shallow clone."""
    path = unquote(re.sub("^file:(//)?", "", uri))
    return re.sub("^s3a:", "s3:", path) if re.match(r"/|\w+://", path) else f"{folder}/{path}"


def table_files(name: str) -> list[DeltaFile]:
    """The files of the current version, oldest first. A table with none gets an empty one, to carry its columns."""
    table, folder = open_table(name), storage.absolute(name)
    with blaming_table(name):
        _refuse_unknown_features(name, table)
        schema, keys = table_schema(table), table.metadata().partition_columns
        is_mapped = _column_mapping(table) == "name"
        actions = _arrow_table(table.get_add_actions())
        vectors = _deletion_vectors(table, folder)
    files = []
    for at in range(len(actions)):
        path = _path(actions["path"][at].as_py(), folder)
        is_inside = storage.is_within(path, folder)
        relative = path.removeprefix(f"{folder}/") if is_inside else posixpath.basename(path)
        undeleted = vectors.pop(path, None)
        # A deletion changes the rows and not the file, so it counts as a nanosecond for each row.
        modified = actions["modification_time"][at].as_py() * 10**6 + (undeleted.false_count if undeleted else 0)
        files.append(
            DeltaFile(
                posixpath.join(name, relative) if is_inside else path,
                path,
                "parquet",
                relative,
                storage.Stamp(actions["size_bytes"][at].as_py(), modified),
                table=folder,
                schema=schema,
                is_mapped=is_mapped,
                partition_values={key: actions["partition"][at][key] for key in keys},
                undeleted=undeleted,
            )
        )
    if vectors:
        raise DataError(f"{name}: this Delta table has a deletion vector for {min(vectors)}, which it does not list")
    if not files:
        path, stamp = f"{folder}/empty.parquet", storage.Stamp(0, 0)
        return [
            DeltaFile(name, path, "parquet", "empty.parquet", stamp, table=folder, schema=schema, partition_values={})
        ]
    return sorted(files, key=lambda file: (file.stamp and file.stamp.modified // 10**6, file.path))


def _deletion_vectors(table: deltalake.DeltaTable, folder: str) -> dict[str, pa.BooleanArray]:
    if "deletionVectors" not in (table.protocol().reader_features or ()):
        return {}
    vectors = _arrow_table(table.deletion_vectors())
    # The table's own URI has its links resolved.
    uris = [uri.removeprefix(table.table_uri.rstrip("/") + "/") for uri in vectors["filepath"].to_pylist()]
    return {_path(uri, folder): mask.values for uri, mask in zip(uris, vectors["selection_vector"], strict=True)}
