"""`valid`, which runs a named check."""

import inspect
from collections.abc import Iterator
from typing import Any

import polars as pl

from polarfilter.conditions.checks import internet, kinds, places, spelling  # noqa: F401  They register their checks.
from polarfilter.conditions.checks.check import CHECKS, Check
from polarfilter.conditions.field import FieldTest, Lists
from polarfilter.errors import Fault, RuleError, quoted, suggest, unknown
from polarfilter.values.scope import Scope
from polarfilter.values.value import NULL, Value


class Valid(FieldTest):
    """The value passes a named check. Each check takes only its own options."""

    key = argument = "valid"
    valid: str

    algorithm: str | None = None
    case_sensitive: bool | None = None
    delimiter: str | None = None
    ignore_whitespace: bool | None = None
    locale: str | None = None
    region: str | None = None
    require_hyphen: bool | None = None
    require_tld: bool | None = None
    trailing_dot: bool | None = None
    underscores: bool | None = None
    value: Any = None
    version: int | str | None = None
    zones: bool | None = None

    @property
    def _check(self) -> Check:
        return CHECKS[self.valid]

    def faults(self) -> Iterator[Fault]:
        if self.valid not in CHECKS:
            yield Fault(unknown("check", self.valid, CHECKS), (self.key,))
        elif faults := list(self._option_faults()):
            yield from faults
        else:
            try:
                self._check.function(NULL, **self.own_options())
            except (ValueError, RuleError) as error:
                yield Fault(str(error), tuple(self.own_options())[:1])

    def _option_faults(self) -> Iterator[Fault]:
        _, *parameters = inspect.signature(self._check.function).parameters.values()
        names, given = [parameter.name for parameter in parameters], self.own_options()
        for name in given:
            if name not in names:
                yield Fault(f"{self.valid} has no option {quoted(name)}{suggest(name, names)}", (name,))
        for parameter in parameters:
            if parameter.default is parameter.empty and parameter.name not in given:
                yield Fault(f"{self.valid} needs {quoted(parameter.name)}")

    @property
    def passes_null(self) -> bool:
        return self._check.passes_null

    @property
    def list_mode(self) -> Lists:
        return self.lists or ("whole" if self._check.judges_lists else "any")

    def cost(self, scope: Scope) -> float:
        return self._check.nanoseconds * len(self.field)

    def test(self, value: Value, scope: Scope) -> pl.Expr | None:
        return self._check.function(value, **self.own_options())

    def describe(self) -> str:
        return super().describe().replace(f" valid {self.valid}", f" is a valid {self.valid}", 1)
