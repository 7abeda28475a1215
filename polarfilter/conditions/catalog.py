"""Every test, by the key that a rule file gives it."""

from polarfilter.conditions.compare import Between, IsNull, Length, Range
from polarfilter.conditions.equals import Equals
from polarfilter.conditions.field import Test
from polarfilter.conditions.fuzzy import Fuzzy
from polarfilter.conditions.likeness import SameWords, Similar
from polarfilter.conditions.network import InNetwork
from polarfilter.conditions.patterns import Regex
from polarfilter.conditions.phonetic import SoundsLike
from polarfilter.conditions.sql import Sql
from polarfilter.conditions.structure import AnyItem, EveryItem, OnlyFields, RecordSize, Size
from polarfilter.conditions.text import Contains, EndsWith, PartOf, StartsWith
from polarfilter.conditions.valid import Valid

_ALL: list[type[Test]] = [
    Equals, StartsWith, EndsWith, Contains, PartOf, Regex, Range, Between, InNetwork, IsNull, Length, Valid,
    SoundsLike, Fuzzy, Similar, SameWords, Size, AnyItem, EveryItem, Sql, RecordSize, OnlyFields,
]  # fmt: skip
TESTS = {test.key: test for test in _ALL}
