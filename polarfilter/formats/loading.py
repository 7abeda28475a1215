"""Reads a rule document of any format, and writes the native one."""

import json
import os
from collections.abc import Collection, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

from polarfilter.conditions.entries import Bare
from polarfilter.errors import Fault, RuleError, unknown
from polarfilter.formats import ckafka, native, procesio, yaml_text
from polarfilter.formats.document import LARGEST_FILE, Document, check_depth, json_lines, too_deep
from polarfilter.formats.teraslice import job as teraslice
from polarfilter.rules import RuleSet

FORMATS: dict[str, Any] = {"native": native, "teraslice": teraslice, "ckafka": ckafka, "procesio": procesio}


def load(source: Any, format: str | None = None, skip_op: Collection[str] = (), encoding: str | None = None) -> RuleSet:
    if isinstance(source, str | os.PathLike):
        document = _read(Path(source).expanduser(), encoding)
    else:
        check_depth(source, "")
        document = Document(source)
    if not isinstance(document.data, Mapping | list | tuple):
        raise RuleError(
            Fault(
                f"{'there are no rules' if document.data is None else 'these are not rules'}; {_expected()}",
                (),
                document.name,
            )
        )
    name = format or _recognise(document)
    if name not in FORMATS:
        raise RuleError(unknown("format", name, FORMATS))
    rules: RuleSet = (
        teraslice.translate(document, skip_op) if name == "teraslice" else FORMATS[name].translate(document)
    )
    return rules


def _expected() -> str:
    return "expected one of:" + "".join(f"\n  {name}: {module.EXPECTED}" for name, module in FORMATS.items())


def _recognise(document: Document) -> str:
    fitting = [name for name, module in FORMATS.items() if module.recognises(document.data)]
    if len(fitting) == 1:
        return fitting[0]
    cause = (
        f"this fits {' and '.join(fitting)}, so name one with --format (format=)"
        if fitting
        else "this fits no rule format"
    )
    raise RuleError(Fault(f"{cause}; {_expected()}", (), document.name))


def _number(text: str) -> float | Bare:
    return float(text) if Decimal(repr(float(text))) == Decimal(text) else Bare(text)


def _read(path: Path, encoding: str | None) -> Document:
    name = str(path)
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
        if len(content) > LARGEST_FILE:
            raise RuleError(f"{name}: a rule file may be at most {LARGEST_FILE >> 20} MB; put long lists in files")
        text = content.decode(encoding or "utf-8").removeprefix("\ufeff")
    except (OSError, LookupError) as error:
        raise RuleError(f"{name}: {getattr(error, 'strerror', error)}") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise RuleError(
            f"{name}:{line}: the text is not {encoding or 'UTF-8'}; save it as UTF-8, or load it with encoding="
        ) from None
    try:
        return Document(json.loads(text, parse_float=_number), name, json_lines(text, name), path.parent)
    except RecursionError:
        raise too_deep(name) from None
    except (ValueError, ArithmeticError) as error:
        if path.suffix.lower() == ".json":
            raise RuleError(
                f"{name}:{getattr(error, 'lineno', 1)}: invalid JSON: {getattr(error, 'msg', error)}"
            ) from None
    data, lines = yaml_text.parse(text, name)
    return Document(data, name, lines, path.parent)


def dump(rules: RuleSet, folder: Path, as_json: bool = False) -> str:
    """The native rule file, to be kept in `folder`."""
    document = native.to_document(rules, folder)
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n" if as_json else yaml_text.dump(document)
