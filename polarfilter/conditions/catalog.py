"""Every test, by the key that a rule file gives it."""

from polarfilter.conditions.between import Between
from polarfilter.conditions.compare import IsNull, Length, Range
from polarfilter.conditions.equals import Equals
from polarfilter.conditions.likeness.fuzzy import Fuzzy
from polarfilter.conditions.likeness.keyed import SameWords, Similar
from polarfilter.conditions.likeness.phonetic import SoundsLike
from polarfilter.conditions.model import Test
from polarfilter.conditions.network import InNetwork
from polarfilter.conditions.patterns import Regex
from polarfilter.conditions.sql import Sql
from polarfilter.conditions.structure import AnyItem, EveryItem, OnlyFields, RecordSize, Size
from polarfilter.conditions.text import Contains, EndsWith, PartOf, StartsWith
from polarfilter.conditions.valid import Valid

_ALL: list[type[Test]] = [
    Equals, StartsWith, EndsWith, Contains, PartOf, Regex, Range, Between, InNetwork, IsNull, Length, Valid,
    SoundsLike, Fuzzy, Similar, SameWords, Size, AnyItem, EveryItem, Sql, RecordSize, OnlyFields,
]  # fmt: skip
TESTS = {test.key: test for test in _ALL}
