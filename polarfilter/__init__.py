"""Filter tables by declarative rules, on Polars."""

from polarfilter.builder import Field, drop, field, keep, only_fields, record_size, sql, where
from polarfilter.conditions.base import Condition
from polarfilter.errors import DataError, PolarfilterError, RuleError, TooManyRejected
from polarfilter.filter import Filter, load
from polarfilter.report.compare import Comparison
from polarfilter.report.summary import Report
from polarfilter.report.tune import Tuning
from polarfilter.rules import Rule

__all__ = [
    "Comparison",
    "Condition",
    "DataError",
    "Field",
    "Filter",
    "PolarfilterError",
    "Report",
    "Rule",
    "RuleError",
    "TooManyRejected",
    "Tuning",
    "drop",
    "field",
    "keep",
    "load",
    "only_fields",
    "record_size",
    "sql",
    "where",
]
